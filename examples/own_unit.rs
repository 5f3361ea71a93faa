//! Defines two custom units, a motor and its rotor blades, and a custom port type that connects them.

use std::error::Error;
use std::time::Duration;

use hearken::library::{Inputs, Outputs, PortType, Process, Unit, UnitPort, UnitSetup};
use hearken::{Engine, EngineSettings, Library, Project, Speaker};

const FRAMES_PER_BLOCK: f32 = 64.0;

/// The value that a `shaft` port carries.
#[derive(Clone, Copy, Default)]
struct Shaft {
    revolutions_per_second: f32,
}

impl PortType for Shaft {
    const NAME: &'static str = "shaft";
}

#[derive(Clone)]
struct Motor {
    shaft: Shaft,
    seconds_per_block: f32,
}

impl Unit for Motor {
    const NAME: &'static str = "Motor";
    const DOC: &'static str = "A shaft whose speed approaches `rpm` with a time constant of one second.";
    const INPUTS: &'static [UnitPort] = &[UnitPort::float("rpm")];
    const OUTPUTS: &'static [UnitPort] = &[UnitPort::of::<Shaft>("out")];
}

impl Process for Motor {
    fn create(setup: &UnitSetup<'_>) -> Self {
        Self { shaft: Shaft::default(), seconds_per_block: FRAMES_PER_BLOCK / setup.rate }
    }

    fn reset(&mut self, _seed: u64) {
        self.shaft = Shaft::default();
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        if inputs.starts_block {
            let speed_error = inputs.float(0) / 60.0 - self.shaft.revolutions_per_second;
            self.shaft.revolutions_per_second += speed_error * self.seconds_per_block;
        }
        if let Some(shaft) = outputs.value(0) {
            *shaft = self.shaft;
        }
    }
}

#[derive(Clone)]
struct Blades {
    /// The fraction of the period between two blade passes that has elapsed.
    phase: f32,
    sample_rate: f32,
}

impl Unit for Blades {
    const NAME: &'static str = "Blades";
    const DOC: &'static str = "Modulates the amplitude of `air` with one pulse for each blade pass.";
    const INPUTS: &'static [UnitPort] =
        &[UnitPort::audio("air"), UnitPort::of::<Shaft>("shaft"), UnitPort::float("count").or(2.0)];
    const OUTPUTS: &'static [UnitPort] = &[UnitPort::audio("out")];
}

impl Process for Blades {
    fn create(setup: &UnitSetup<'_>) -> Self {
        Self { phase: 0.0, sample_rate: setup.rate }
    }

    fn reset(&mut self, _seed: u64) {
        self.phase = 0.0;
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let revolutions_per_second = inputs.value::<Shaft>(1).map_or(0.0, |shaft| shaft.revolutions_per_second);
        let blade_pass_frequency = revolutions_per_second * inputs.float(2);
        for (output, air) in outputs.audio(0).iter_mut().zip(inputs.audio(0)) {
            self.phase = (self.phase + blade_pass_frequency / self.sample_rate).fract();
            *output = air * self.phase.powi(6);
        }
    }
}

const PATCH: &str = "patch Helicopter {
    input float rpm = 390.0;
    output audio out;
    out = Blades(LowPass(PinkNoise(), 900.0), Motor(rpm)) * 2.0;
}";
const SCRIPT: &str = r#"soundobject Helicopter { source rotor = "Helicopter" -> Master; }"#;

fn main() -> Result<(), Box<dyn Error>> {
    let mut library = Library::standard();
    library.unit::<Motor>().unit::<Blades>();
    let mut project = Project::with_library(library);
    let file = project.embed("Helicopter.gpo", PATCH).embed("helicopter.gaf", SCRIPT).compile("helicopter.gaf")?;

    let speaker = Speaker::find(Default::default());
    let (mut engine, renderer) = Engine::new(EngineSettings { rate: speaker.rate(), ..Default::default() });
    let _helicopter = engine.create(file.script("Helicopter")?)?;
    engine.update();
    let playback = speaker.play(renderer)?;
    std::thread::sleep(Duration::from_secs(5));
    if let Some(error) = playback.trouble() {
        println!("{error}");
    }
    Ok(())
}
