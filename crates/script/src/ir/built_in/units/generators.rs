//! Units that generate audio: oscillators and noise sources.

use super::{GENERATOR, PROCESSOR, WAVE};
use crate::ir::unit::{Lasts, OutputBounds, PortKind, UnitDeclaration, UnitPort as Port};

pub const OSCILLATORS: &[UnitDeclaration] = &[
    UnitDeclaration {
        name: "Sine",
        doc: "A sine wave from -1 to 1.",
        inputs: &[Port::audio("frequency").or(440.0)],
        ..WAVE
    },
    UnitDeclaration {
        name: "Saw",
        doc: "A rising sawtooth wave from -1 to 1, anti-aliased with PolyBLEP.",
        inputs: &[Port::audio("frequency").or(440.0)],
        ..WAVE
    },
    UnitDeclaration {
        name: "Pulse",
        doc: "A pulse wave with the duty cycle `width`, anti-aliased with PolyBLEP. Its peak-to-peak amplitude is 2, \
              and its mean is 0.",
        inputs: &[Port::audio("frequency").or(440.0), Port::audio("width").or(0.5)],
        bounds: OutputBounds::Between(-2.0, 2.0),
        ..GENERATOR
    },
    UnitDeclaration {
        name: "Triangle",
        doc: "An anti-aliased triangle wave from -1 to 1.",
        inputs: &[Port::audio("frequency").or(440.0)],
        ..WAVE
    },
    UnitDeclaration {
        name: "Phasor",
        doc: "A ramp from 0 to 1 with no anti-aliasing, for driving other units.",
        inputs: &[Port::audio("frequency").or(1.0)],
        bounds: OutputBounds::Between(0.0, 1.0),
        ..GENERATOR
    },
    UnitDeclaration {
        name: "Fm",
        doc: "Two-operator FM: a sine whose phase is modulated by `index` radians by a second sine, at `ratio` times \
              `frequency`.",
        inputs: &[Port::audio("frequency").or(440.0), Port::float("ratio").or(1.0), Port::audio("index").or(1.0)],
        ..WAVE
    },
    UnitDeclaration {
        name: "Wavetable",
        doc: "A band-limited wavetable oscillator. `file` has one cycle in every 2,048 frames; a file of any other \
              length is a single cycle. `position`, from 0 to 1, interpolates through the cycles.",
        inputs: &[
            Port::new(PortKind::Clip, "file"),
            Port::audio("frequency").or(440.0),
            Port::audio("position").or(0.0),
        ],
        ..GENERATOR
    },
    UnitDeclaration {
        name: "Harmonics",
        doc: "A band-limited wavetable oscillator with one cycle for each row of `levels`, whose columns are the \
              amplitudes of the harmonics. `position`, from 0 to 1, interpolates through the rows.",
        inputs: &[
            Port::new(PortKind::Table, "levels"),
            Port::audio("frequency").or(440.0),
            Port::audio("position").or(0.0),
        ],
        ..GENERATOR
    },
];

pub const NOISES: &[UnitDeclaration] = &[
    UnitDeclaration { name: "Noise", doc: "White noise from -1 to 1, independent in every voice.", ..WAVE },
    UnitDeclaration {
        name: "PinkNoise",
        doc: "Noise with equal power in each octave, and an RMS of about 0.2.",
        ..GENERATOR
    },
    UnitDeclaration {
        name: "BrownNoise",
        doc: "Noise that falls by 6 dB per octave above 20 Hz, with an RMS of about 0.2.",
        ..GENERATOR
    },
    UnitDeclaration {
        name: "Impulses",
        doc: "Impulses of 1/48,000 s with random amplitude, sign and timing, at an average of `density` per second.",
        inputs: &[Port::audio("density").or(100.0)],
        lifetime_rule: Lasts::LikeFirstInput,
        ..WAVE
    },
    UnitDeclaration {
        name: "Pings",
        doc: "Random damped sines, for bubbles, drops or shards: `density` per second, at frequencies from `low` to \
              `high`, and at most 32 at once. A sine at `low` falls by 60 dB in `decay`, and higher ones decay \
              proportionally faster. Each glides up by `rise` octaves as it decays. With a `tilt` of 1, the \
              amplitude halves with each octave.",
        inputs: &[
            Port::audio("density"),
            Port::float("low"),
            Port::float("high"),
            Port::float("decay"),
            Port::float("rise").or(0.0),
            Port::float("tilt").or(0.0),
        ],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Grains",
        doc: "Granular synthesis: plays `density` grains of `file` per second, and at most 64 at once. Each grain \
              starts within `spread` of `position`, both as fractions of the file's length, and plays at the speed \
              ratio `pitch`.",
        inputs: &[
            Port::new(PortKind::Clip, "file"),
            Port::float("position").or(0.0),
            Port::float("length").or(0.08),
            Port::float("density").or(40.0),
            Port::float("pitch").or(1.0),
            Port::float("spread").or(0.02),
        ],
        outputs: &[Port::audio("left"), Port::audio("right")],
        ..GENERATOR
    },
];
