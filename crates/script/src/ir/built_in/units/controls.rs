//! Units that produce control signals: note data, envelopes and modulators.

use super::{CONTROL, GENERATOR, PROCESSOR};
use crate::ir::plan::{Lifetime, NoteRegister};
use crate::ir::unit::{Lasts, Lowering, OutputBounds, PortKind, UnitDeclaration, UnitPort as Port};

pub const NOTES: &[UnitDeclaration] = &[
    UnitDeclaration {
        name: "Note",
        doc: "The voice's note: its MIDI `pitch`, its `frequency` including pitch bend, a `velocity` from 0 to 1, a \
              `gate` that is 1 while the key or the sustain pedal holds the note, and a `trigger` that fires when \
              the note starts.",
        inputs: &[Port::midi("midi")],
        outputs: &[
            Port::float("pitch"),
            Port::float("frequency"),
            Port::float("velocity"),
            Port::float("gate"),
            Port::trigger("trigger"),
        ],
        lowering: Lowering::NoteRegisters(&[
            NoteRegister::Pitch,
            NoteRegister::Frequency,
            NoteRegister::Velocity,
            NoteRegister::Gate,
            NoteRegister::Trigger,
        ]),
        ..GENERATOR
    },
    UnitDeclaration {
        name: "Controller",
        doc: "The value of MIDI controller `number`, from 0 to 1. The output is `start` until the script sets the \
              controller.",
        inputs: &[Port::midi("midi"), Port::float("number"), Port::float("start").or(0.0)],
        lowering: Lowering::MidiController,
        ..CONTROL
    },
];

pub const ENVELOPES: &[UnitDeclaration] = &[
    UnitDeclaration {
        name: "Adsr",
        doc: "A linear ADSR envelope. It rises to 1 when `gate` opens or `retrigger` fires, decays to `sustain`, and \
              falls to 0 when `gate` closes.",
        inputs: &[
            Port::float("gate"),
            Port::float("attack").or(0.005),
            Port::float("decay").or(0.1),
            Port::float("sustain").or(1.0),
            Port::float("release").or(0.1),
            Port::trigger("retrigger").or(0.0),
        ],
        bounds: OutputBounds::Between(0.0, 1.0),
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Envelope",
        doc: "The envelope of `Adsr` at control rate.",
        inputs: &[
            Port::float("gate"),
            Port::float("attack").or(0.005),
            Port::float("decay").or(0.1),
            Port::float("sustain").or(1.0),
            Port::float("release").or(0.1),
            Port::trigger("retrigger").or(0.0),
        ],
        lifetime_rule: Lasts::LikeFirstInput,
        bounds: OutputBounds::Between(0.0, 1.0),
        ..CONTROL
    },
    UnitDeclaration {
        name: "Gate",
        doc: "Outputs 1 for `time` after each trigger, and otherwise 0. Use it to drive an envelope from a trigger.",
        inputs: &[Port::trigger("trigger"), Port::float("time")],
        lifetime_rule: Lasts::For(Lifetime::Finite),
        bounds: OutputBounds::Between(0.0, 1.0),
        ..CONTROL
    },
    UnitDeclaration {
        name: "Decay",
        doc: "An exponential decay. It jumps to `level` at each trigger, and falls by 60 dB in `time`.",
        inputs: &[Port::trigger("trigger"), Port::float("time"), Port::float("level").or(1.0)],
        lifetime_rule: Lasts::For(Lifetime::Finite),
        ..GENERATOR
    },
    UnitDeclaration {
        name: "Sweep",
        doc: "An exponential ramp. It jumps to `from` at each trigger, and moves to `to` in `time`. `from` and `to` \
              must be positive.",
        inputs: &[Port::trigger("trigger"), Port::float("from"), Port::float("to"), Port::float("time")],
        bounds: OutputBounds::WithinInputs(&[1, 2]),
        ..CONTROL
    },
    UnitDeclaration {
        name: "Line",
        doc: "A linear ramp. It jumps to `from` at each trigger, and moves to `to` in `time`. `from` and `to` may be \
              any numbers.",
        inputs: &[Port::trigger("trigger"), Port::float("from"), Port::float("to"), Port::float("time")],
        bounds: OutputBounds::WithinInputs(&[1, 2]),
        ..CONTROL
    },
];

pub const MODULATORS: &[UnitDeclaration] = &[
    UnitDeclaration {
        name: "Lfo",
        doc: "A low-frequency sine oscillator from -1 to 1. `phase` is the initial phase, in cycles.",
        inputs: &[Port::float("frequency").or(1.0), Port::float("phase").or(0.0)],
        bounds: OutputBounds::Between(-1.0, 1.0),
        ..CONTROL
    },
    UnitDeclaration {
        name: "Drift",
        doc: "Smooth random modulation from -1 to 1, with `frequency` new targets per second.",
        inputs: &[Port::float("frequency").or(1.0)],
        bounds: OutputBounds::Between(-1.0, 1.0),
        ..CONTROL
    },
    UnitDeclaration {
        name: "Metro",
        doc: "A metronome. It fires immediately, and then `frequency` times per second, at the start of a block. \
              `jitter`, from 0 to 1, randomizes the intervals.",
        inputs: &[Port::float("frequency").or(1.0), Port::float("jitter").or(0.0)],
        outputs: &[Port::trigger("out")],
        ..GENERATOR
    },
    UnitDeclaration {
        name: "Random",
        doc: "A random number from `low` to `high`, drawn when each voice starts and again at each trigger.",
        inputs: &[Port::float("low").or(0.0), Port::float("high").or(1.0), Port::trigger("trigger").or(0.0)],
        bounds: OutputBounds::WithinInputs(&[0, 1]),
        lowering: Lowering::Pure,
        ..CONTROL
    },
    UnitDeclaration {
        name: "Hold",
        doc: "Sample and hold: the value of `in` when the voice started, or at the last trigger. Use it so that a \
              port's next value does not change a voice that is still sounding.",
        inputs: &[Port::float("in"), Port::trigger("trigger").or(0.0)],
        bounds: OutputBounds::WithinInputs(&[0]),
        lowering: Lowering::Pure,
        ..CONTROL
    },
    UnitDeclaration {
        name: "Lookup",
        doc: "Finds `key` in the first column of `table`, which must be increasing, and outputs that row's `column`, \
              counted from 0. It interpolates between rows.",
        inputs: &[Port::float("key"), Port::new(PortKind::Curve, "table"), Port::float("column").or(1.0)],
        lowering: Lowering::Pure,
        ..CONTROL
    },
    UnitDeclaration {
        name: "Smooth",
        doc: "Smooths `in` with the time constant `time`, in which it moves 63% of the way. The output starts at the \
              initial value of `in`.",
        inputs: &[Port::audio("in"), Port::float("time").or(0.02)],
        bounds: OutputBounds::WithinInputs(&[0]),
        ..PROCESSOR
    },
    UnitDeclaration {
        name: "Glide",
        doc: "The smoother of `Smooth` at control rate.",
        inputs: &[Port::float("in"), Port::float("time").or(0.05)],
        bounds: OutputBounds::WithinInputs(&[0]),
        ..CONTROL
    },
    UnitDeclaration {
        name: "Follower",
        doc: "An envelope follower: the peak amplitude of `in`, up to the start of the current block.",
        inputs: &[Port::audio("in"), Port::float("attack").or(0.005), Port::float("release").or(0.1)],
        lifetime_rule: Lasts::LikeFirstInput,
        ..CONTROL
    },
    UnitDeclaration {
        name: "Latch",
        doc: "The last sample of `in` before the current block.",
        inputs: &[Port::audio("in")],
        lifetime_rule: Lasts::LikeFirstInput,
        bounds: OutputBounds::WithinInputs(&[0]),
        ..CONTROL
    },
];
