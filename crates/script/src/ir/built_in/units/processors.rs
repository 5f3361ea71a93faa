//! Units that process audio: filters, resonators, delays, waveshapers and spectral units.

use super::PROCESSOR;
use crate::ir::spectrum::Spectrum;
use crate::ir::unit::{Lasts, Lowering, OutputBounds, PortKind, UnitDeclaration, UnitPort as Port};

const SPECTRAL: UnitDeclaration = UnitDeclaration { outputs: &[Port::of::<Spectrum>("out")], ..PROCESSOR };

pub const FILTERS: &[UnitDeclaration] = &[
    UnitDeclaration {
        name: "LowPass",
        doc: "A two-pole low-pass filter. `resonance` is from 0 (Butterworth) to 1; Q is 0.707 / (1 - resonance), at \
              most 50.",
        inputs: &[Port::audio("in"), Port::audio("cutoff"), Port::float("resonance").or(0.0)],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "HighPass",
        doc: "A two-pole high-pass filter, with the parameters of `LowPass`.",
        inputs: &[Port::audio("in"), Port::audio("cutoff"), Port::float("resonance").or(0.0)],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "BandPass",
        doc: "A band-pass filter with a gain of 1 at `cutoff`, with the parameters of `LowPass`.",
        inputs: &[Port::audio("in"), Port::audio("cutoff"), Port::float("resonance").or(0.0)],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Notch",
        doc: "A band-stop filter with a gain of 0 at `cutoff`, with the parameters of `LowPass`.",
        inputs: &[Port::audio("in"), Port::audio("cutoff"), Port::float("resonance").or(0.0)],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "OnePole",
        doc: "A low-pass filter with a slope of 6 dB per octave.",
        inputs: &[Port::audio("in"), Port::float("cutoff")],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Ladder",
        doc: "A four-pole ladder low-pass filter, which saturates loud signals. At a `resonance` of 1 it is close to \
              self-oscillation.",
        inputs: &[Port::audio("in"), Port::audio("cutoff"), Port::float("resonance").or(0.0)],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Peak",
        doc: "A peaking equalizer. It boosts or cuts the band around `frequency` by `gain`, such as `-6::dB`, up to \
              40 dB.",
        inputs: &[Port::audio("in"), Port::audio("frequency"), Port::float("gain"), Port::float("q").or(1.0)],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "LowShelf",
        doc: "A shelving equalizer that boosts or cuts below `frequency` by `gain`, up to 40 dB. Half of the gain in \
              decibels applies at `frequency`.",
        inputs: &[Port::audio("in"), Port::audio("frequency"), Port::float("gain")],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "HighShelf",
        doc: "A shelving equalizer that boosts or cuts above `frequency` by `gain`, up to 40 dB. Half of the gain in \
              decibels applies at `frequency`.",
        inputs: &[Port::audio("in"), Port::audio("frequency"), Port::float("gain")],
        ..PROCESSOR
    },
];

pub const RESONATORS: &[UnitDeclaration] = &[
    UnitDeclaration {
        name: "Resonator",
        doc: "One resonant mode of a struck body. A unit impulse rings at `frequency` with amplitude 1, and falls by \
              60 dB in `decay`.",
        inputs: &[Port::audio("in"), Port::float("frequency"), Port::float("decay")],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Modes",
        doc: "Modal synthesis: one `Resonator` for each row of `modes`. A row has a ratio to `frequency`, and \
              optionally a level. A mode's decay time is `decay` divided by its ratio to the power `damping`. \
              `variety`, from 0 to 1, randomizes levels and tunings for each voice.",
        inputs: &[
            Port::audio("in"),
            Port::new(PortKind::Table, "modes"),
            Port::float("frequency"),
            Port::float("decay"),
            Port::float("damping").or(1.0),
            Port::float("variety").or(0.0),
        ],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "String",
        doc: "A waveguide string that `in` excites, for frequencies from 20 Hz. The fundamental falls by 60 dB in \
              `decay`. `damping`, from 0 to 1, makes the overtones decay faster.",
        inputs: &[
            Port::audio("in"),
            Port::float("frequency"),
            Port::float("decay").or(2.0),
            Port::float("damping").or(0.5),
            Port::float("longest_period").or(0.05),
        ],
        lowering: Lowering::FixedDelayMemory(4),
        ..PROCESSOR
    },
];

pub const DELAYS: &[UnitDeclaration] = &[
    UnitDeclaration {
        name: "Comb",
        doc: "A feedback comb filter with a constant `delay`. Each echo is `feedback` times the previous one, and is \
              low-pass filtered by `damping`, from 0 to 1.",
        inputs: &[
            Port::audio("in"),
            Port::float("delay"),
            Port::float("feedback").or(0.0),
            Port::float("damping").or(0.0),
        ],
        lowering: Lowering::FixedDelayMemory(1),
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "AllPass",
        doc: "An all-pass filter with a constant `delay`. It disperses `in` over time, with a gain of 1 at every \
              frequency.",
        inputs: &[Port::audio("in"), Port::float("delay"), Port::float("feedback").or(0.5)],
        lowering: Lowering::FixedDelayMemory(1),
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Diffuser",
        doc: "Freeverb's variant of `AllPass`, which is louder and only approximately all-pass.",
        inputs: &[Port::audio("in"), Port::float("delay"), Port::float("feedback").or(0.5)],
        lowering: Lowering::FixedDelayMemory(1),
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Delay",
        doc: "Delays `in` by `time`, which may be modulated. A feedback loop may pass through this unit.",
        inputs: &[Port::audio("in"), Port::audio("time")],
        lowering: Lowering::VariableDelay,
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Reverberate",
        doc: "An algorithmic reverb with no dry signal, which falls by 60 dB in `time`. `size` and `damping` are \
              from 0 to 1; at a `damping` of 1, the decay time at 5 kHz is a tenth of `time`.",
        inputs: &[
            Port::audio("left"),
            Port::audio("right"),
            Port::float("time").or(1.6),
            Port::float("size").or(0.5),
            Port::float("damping").or(0.4),
        ],
        outputs: &[Port::audio("left"), Port::audio("right")],
        lifetime_rule: Lasts::LikeLongestInput,
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Convolve",
        doc: "Convolves `in` with one channel of the impulse response `response`, with no latency.",
        inputs: &[Port::audio("in"), Port::new(PortKind::Clip, "response"), Port::float("channel").or(0.0)],
        ..PROCESSOR
    },
];

pub const WAVESHAPERS: &[UnitDeclaration] = &[
    UnitDeclaration {
        name: "Saturate",
        doc: "A soft clipper. Quiet signals pass unchanged, and loud signals saturate towards -1 and 1.",
        inputs: &[Port::audio("in")],
        bounds: OutputBounds::Between(-1.0, 1.0),
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Fold",
        doc: "A wavefolder, which outputs the sine of `in`.",
        inputs: &[Port::audio("in")],
        bounds: OutputBounds::Between(-1.0, 1.0),
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Shape",
        doc: "A waveshaper whose transfer function interpolates linearly between the points of `curve`.",
        inputs: &[Port::audio("in"), Port::new(PortKind::Curve, "curve")],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Crush",
        doc: "A bitcrusher. It quantizes `in` to `bits` bits, and holds each sample as at the sample rate `rate`.",
        inputs: &[Port::audio("in"), Port::float("bits").or(8.0), Port::float("rate").or(8000.0)],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Compress",
        doc: "A compressor with a 6 dB knee. It attenuates `in` while `key` exceeds `threshold`. Pass `in` itself or \
              a side chain as `key`.",
        inputs: &[
            Port::audio("in"),
            Port::audio("key"),
            Port::float("threshold").or(0.125),
            Port::float("ratio").or(4.0),
            Port::float("attack").or(0.005),
            Port::float("release").or(0.15),
        ],
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Pan",
        doc: "An equal-power panner. `position` is from -1 (left) to 1 (right).",
        inputs: &[Port::audio("in"), Port::float("position")],
        outputs: &[Port::audio("left"), Port::audio("right")],
        ..PROCESSOR
    },
];

pub const SPECTRAL_UNITS: &[UnitDeclaration] = &[
    UnitDeclaration {
        name: "Fft",
        doc: "The short-time Fourier transform of `in`: the spectrum of the last 2,048 frames, updated every 512 \
              frames.",
        inputs: &[Port::audio("in")],
        ..SPECTRAL
    },
    UnitDeclaration {
        name: "Ifft",
        doc: "Converts a spectrum back to audio, with a latency of 2,048 frames. Parallel branches are delayed to \
              match.",
        inputs: &[Port::of::<Spectrum>("in")],
        latency: Spectrum::WINDOW as u32,
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "SpectralFilter",
        doc: "Scales each frequency by `gains`, a table of frequencies and gains. `shift` multiplies the table's \
              frequencies.",
        inputs: &[Port::of::<Spectrum>("in"), Port::new(PortKind::Curve, "gains"), Port::float("shift").or(1.0)],
        ..SPECTRAL
    },
    UnitDeclaration {
        name: "Freeze",
        doc: "Holds the spectrum from the moment when `gate` opens until `gate` closes.",
        inputs: &[Port::of::<Spectrum>("in"), Port::float("gate")],
        lifetime_rule: Lasts::LikeLongestInput,
        ..SPECTRAL
    },
    UnitDeclaration {
        name: "CrossSynthesis",
        doc: "Applies the spectral envelope of `modulator` to `carrier`. The envelope is measured in bands that are \
              `width` hertz wide.",
        inputs: &[Port::of::<Spectrum>("carrier"), Port::of::<Spectrum>("modulator"), Port::float("width").or(300.0)],
        lifetime_rule: Lasts::LikeShortestInput,
        ..SPECTRAL
    },
];
