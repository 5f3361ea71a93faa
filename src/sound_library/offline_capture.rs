//! Renders a patch, or each event of a script, to obtain the packets that listeners would receive.

use std::path::Path;

use hearken_core::decibels::Decibels;
use hearken_core::text::text_file::lowercase_extension;
use hearken_core::time::{Frame, SampleRate};
use hearken_engine::{Engine, EngineError, Happening, Perspective, Settings};
use hearken_hearing::Packets;
use hearken_project::{LoadError, Project};
use hearken_script::interface::Cue;
use hearken_script::library::Script;

use super::TAKE_COUNT;

/// The time that `Init` runs before an event is started.
const SETTLING_SECONDS: f64 = 0.5;
/// The time that is captured after an event is started.
const CAPTURE_SECONDS: f64 = 4.0;
const CHUNK_FRAMES: usize = 4800;
/// An event has a sound of its own if this fraction of the energy exceeds what `Init` alone plays.
const MIN_NEW_ENERGY_FRACTION: f32 = 0.1;

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error("{location}: {message}")]
    Fault { location: String, message: String },
}

pub struct Take {
    /// The part of the sound's path that follows the file's, with a slash before each component.
    pub path_suffix: String,
    pub packets: Packets,
    /// The level at 1 m. A patch has none.
    pub level: Option<Decibels>,
}

struct Capture {
    packets: Packets,
    level: Decibels,
    /// The frame of the note or trigger that started the sound.
    onset: Option<Frame>,
}

impl Capture {
    fn differs_from(&self, baseline: &Self) -> bool {
        let scale = Decibels(baseline.level.0 - self.level.0).power() as f32;
        let scaled_baseline = baseline.packets.bands().iter().map(|packet| *packet * scale);
        let pairs = self.packets.bands().iter().zip(scaled_baseline.chain(std::iter::repeat(Default::default())));
        let new_energy: f32 = pairs.map(|(packet, baseline)| packet.above(baseline).sum()).sum();
        let total_energy: f32 = self.packets.bands().iter().map(|packet| packet.sum()).sum();
        self.onset != baseline.onset || new_energy > MIN_NEW_ENERGY_FRACTION * total_energy
    }
}

/// Runs `script`, applies `cue` at the frame `start`, and returns the first sound from that frame on.
fn capture_sound(script: &Script, cue: Option<&Cue>, start: Frame, seed: u64) -> Result<Option<Capture>, CaptureError> {
    let rate = SampleRate::STANDARD;
    let (mut engine, mut renderer) =
        Engine::new(Settings { rate, seed, objects: 4, is_live: false, ..Settings::default() });
    let object = engine.create(script)?;
    engine.set_perspective(object.id(), Some(Perspective { is_overheard: true, ..Perspective::default() }));
    if let Some(cue) = cue {
        object.cue(start, cue);
    }
    let mut blocks = Vec::new();
    let mut frames = vec![[0.0; 2]; CHUNK_FRAMES];
    while engine.now() < start.plus(rate.frames(CAPTURE_SECONDS)) {
        for report in engine.update() {
            if let Happening::Fault { message, chain } = report.what {
                let location = chain.first().map_or(script.name().to_owned(), ToString::to_string);
                return Err(CaptureError::Fault { location, message });
            }
        }
        blocks.extend(engine.dry_sound().0.iter().filter(|block| block.frame >= start).cloned());
        renderer.render(&mut frames);
    }
    // Audio that precedes the first note or trigger, such as a continuous hum, is not part of the sound.
    let onset_index = blocks.iter().position(|block| block.onset.is_some());
    let sound = Packets::of_first_sound(&blocks[onset_index.unwrap_or(0)..], rate);
    Ok(sound.map(|(packets, level)| Capture { packets, level, onset: onset_index.map(|index| blocks[index].frame) }))
}

/// Captures each public event that needs no arguments and makes a sound that `Init` alone does not.
fn capture_events(script: &Script, seed: u64) -> Result<Vec<(&str, Capture)>, CaptureError> {
    let start = Frame(SampleRate::STANDARD.frames(SETTLING_SECONDS).next_multiple_of(CHUNK_FRAMES as u64));
    let baseline = capture_sound(script, None, start, seed)?;
    let mut captures = Vec::new();
    for event in script.program().functions.iter().filter(|function| function.is_public()) {
        if let Ok(cue) = script.start_cue(&event.name, &[])
            && let Some(capture) = capture_sound(script, Some(&cue), start, seed)?
            && baseline.as_ref().is_none_or(|baseline| capture.differs_from(baseline))
        {
            captures.push((event.name.as_str(), capture));
        }
    }
    Ok(captures)
}

/// Returns up to [`TAKE_COUNT`] distinct takes of each sound in a patch or a script.
pub fn capture_takes(project: &mut Project, file: &Path) -> Result<Vec<Take>, CaptureError> {
    let is_patch = lowercase_extension(file) == "gpo";
    if is_patch && !project.is_instrument(file)? {
        return Ok(Vec::new());
    }
    let scripts = if is_patch { project.audition(file)?.scripts } else { project.compile(file)?.scripts };
    let mut takes = Vec::<Take>::new();
    let mut add_take = |path_suffix: String, Capture { packets, level, .. }: Capture| {
        if !takes.iter().any(|take| take.path_suffix == path_suffix && take.packets.bands() == packets.bands()) {
            takes.push(Take { path_suffix, packets, level: (!is_patch).then_some(level) });
        }
    };
    for script in &scripts {
        let prefix = if scripts.len() > 1 { format!("/{}", script.name()) } else { String::new() };
        for seed in 1..=TAKE_COUNT as u64 {
            if let Some(capture) = capture_sound(script, None, Frame(0), seed)? {
                add_take(if is_patch { String::new() } else { format!("{prefix}/Init") }, capture);
            }
            if !is_patch {
                for (event_name, capture) in capture_events(script, seed)? {
                    add_take(format!("{prefix}/{event_name}"), capture);
                }
            }
        }
    }
    Ok(takes)
}
