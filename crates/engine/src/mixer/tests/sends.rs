//! The volumes and effects that apply to sends.

use hearken_core::decibels::Decibels;

use super::{MixFixture, measure_amplitude, measure_max_step};
use crate::Perspective;

const TONE: &str = "out = Sine(3000.0) * 0.1;";

fn measure_tone(mix: &mut MixFixture) -> f64 {
    mix.render_left(0.05);
    measure_amplitude(&mix.render_left(0.02), 3000.0 / 48_000.0) / 0.1
}

#[test]
fn volume_scales_sends_of_descendants_once() {
    for (buses, call) in [
        ("bus Hall; bus Sfx; bus Steps -> Sfx { SendTo(Hall, 0::dB); }", ""),
        ("bus Sfx; bus Hall -> Sfx; bus Steps -> Sfx { SendTo(Hall, 0::dB); }", ""),
        ("bus Sfx; bus Near -> Sfx; bus Hall; bus Steps -> Near { SendTo(Hall, 0::dB); }", ""),
        ("bus Sfx; bus Steps -> Sfx; bus Hall;", "s.SendTo(Hall, 0::dB);"),
    ] {
        for perspective in [None, Some(Perspective::default())] {
            let script = format!("{buses} soundobject {{ source s = \"p\" -> Steps; event Init() {{ {call} }} }}");
            let mut mix = MixFixture::new(TONE, &script);
            mix.fixture.engine.set_perspective(mix.objects[0].id(), perspective);
            for (volume, expected) in [(1.0, 2.0), (0.5, 0.5), (0.0, 0.0)] {
                mix.fixture.engine.set_volume("Sfx", volume).unwrap();
                let actual = measure_tone(&mut mix);
                assert!((actual - expected).abs() < 1e-3, "{buses} has a gain of {actual} at volume {volume}");
            }
            assert_eq!(mix.fixture.engine.virtual_voice_count(), 1, "{buses}");
        }
    }
}

#[test]
fn volume_change_ramps_sends() {
    let script = r#"bus Hall; bus Sfx; bus Steps -> Sfx { SendTo(Hall, 0::dB); }
        soundobject { source s = "level.wav" -> Steps; event Init() { s.Trigger(); next = 70::ms; Sfx.SetVolume(0); } }"#;
    assert!(measure_max_step(&MixFixture::new(TONE, script).render_left(0.1)) < 2e-4);
}

#[test]
fn bus_effects_and_gains_apply_once_to_room_reverberation() {
    // With a mix of 0, the reverb bus passes its input through.
    let room = r#"{ filter room = "Reverb"; room.SetMix(0); }"#;
    let sfx = r#"bus Sfx { SetGain(-6::dB); filter tone = "Equalizer"; tone.SetFrequency(3000); } bus Steps -> Sfx;"#;
    for buses in [
        format!("bus Reverberation {room} {sfx}"),
        format!("{sfx} bus Reverberation {room}"),
        format!("{sfx} bus Reverberation -> Sfx {room}"),
    ] {
        let mut mix = MixFixture::new(TONE, &format!("{buses} soundobject {{ source s = \"p\" -> Steps; }}"));
        let perspective = Perspective { gain: Decibels(-200.0), reverberation: Decibels(0.0), ..Default::default() };
        mix.fixture.engine.set_room(1.0).unwrap();
        mix.fixture.engine.set_perspective(mix.objects[0].id(), Some(perspective));
        for decibels in [0.0, -20.0] {
            mix.fixture.engine.set_bus_knob("Sfx", "tone.middle", Decibels(decibels), 0.0).unwrap();
            mix.render_left(0.05);
            let actual = 20.0 * measure_tone(&mut mix).log10();
            assert!((actual - (decibels - 6.0)).abs() < 0.05, "{buses} has {actual} dB for an effect of {decibels} dB");
        }
    }
}
