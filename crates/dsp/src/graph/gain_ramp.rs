//! Interpolates a `float` that scales audio, which would otherwise step once per block and cause zipper noise.
//!
//! The gain moves linearly over each block, from its previous value to its current one. A change that a note, a trigger
//! or an immediate port change causes is intended as a step, and stays sample-accurate.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16, mask32x16};
use hearken_core::dispatch;
use hearken_core::dsp::simd::Lanes;
use hearken_core::time::BLOCK_FRAMES;
use hearken_script::ir::plan::{NoteRegister, Operand, Plan, Step};
use hearken_script::ir::unit::PortKind;

use super::compiled_graph::{Stage, StageKernel, Wire};
use super::kernel::Wiring;

/// Bounds the state of one ramp. Steps of any further sources are interpolated.
const MAX_STEP_SOURCE_COUNT: usize = 16;

// Offsets into a ramp's state registers, which continue with the previous value of each step source.
const PREVIOUS_GAIN: usize = 0;
/// The gain at the start of the block, minus the gain at its end.
const DIFFERENCE: usize = 1;
const IS_INITIALIZED: usize = 2;
const FIXED_STATE_COUNT: usize = 3;

/// A register that can make a dependent value discontinuous.
#[derive(Clone, Copy, PartialEq)]
enum StepSource {
    /// Causes a step whenever its value changes.
    Value(usize),
    /// Causes a step when its value changes without a glide.
    Port(usize),
    /// Causes a step when it fires.
    Trigger(usize),
}

/// How the value of a register can change.
#[derive(Clone, Default)]
struct Variation {
    /// Whether the value follows a modulator or a port, and so may sample a continuous curve.
    is_continuous: bool,
    /// Whether the value can change without an event.
    is_block_rate: bool,
    step_sources: Vec<StepSource>,
}

impl Variation {
    fn from_source(source: StepSource) -> Self {
        Self { is_continuous: matches!(source, StepSource::Port(_)), is_block_rate: false, step_sources: vec![source] }
    }

    fn include(&mut self, other: &Self) {
        self.is_continuous |= other.is_continuous;
        for source in &other.step_sources {
            if self.step_sources.len() < MAX_STEP_SOURCE_COUNT && !self.step_sources.contains(source) {
                self.step_sources.push(*source);
            }
        }
    }
}

/// Finds the gains of a plan that need interpolation.
pub struct GainAnalysis {
    /// Indexed by register.
    variations: Vec<Variation>,
    /// The buffer that receives an interpolated gain.
    buffer: usize,
}

impl GainAnalysis {
    pub fn new(plan: &Plan) -> Self {
        let registers = 0..usize::from(plan.register_count);
        let mut variations: Vec<_> = registers.map(StepSource::Value).map(Variation::from_source).collect();
        let note_trigger = NoteRegister::Trigger as usize;
        if let Some(variation) = variations.get_mut(note_trigger) {
            *variation = Variation::from_source(StepSource::Trigger(note_trigger));
        }
        for port in &plan.ports {
            let register = usize::from(port.register);
            match port.kind {
                PortKind::Float => variations[register] = Variation::from_source(StepSource::Port(register)),
                PortKind::Trigger => variations[register] = Variation::from_source(StepSource::Trigger(register)),
                _ => {}
            }
        }
        for step in &plan.steps {
            let mut inputs = Variation::default();
            for register in step.inputs.iter().filter_map(get_register) {
                inputs.include(&variations[register]);
            }
            for (port, output) in step.unit.outputs.iter().zip(&step.outputs) {
                let Some(register) = get_register(output) else { continue };
                let variation = match (step.unit.name, port.kind) {
                    ("Lfo" | "Drift" | "Envelope" | "Glide" | "Follower" | "Latch", _) => {
                        Variation { is_continuous: true, ..Variation::default() }
                    }
                    ("Line" | "Sweep", _) => Variation { is_continuous: true, ..inputs.clone() },
                    ("Lookup", _) | (_, PortKind::Number) => inputs.clone(),
                    (_, PortKind::Trigger) => Variation::from_source(StepSource::Trigger(register)),
                    _ => Variation::from_source(StepSource::Value(register)),
                };
                variations[register] = Variation { is_block_rate: !step.is_setup, ..variation };
            }
        }
        Self { variations, buffer: plan.buffer_count.into() }
    }

    /// Returns the ramp for `stage`, which runs `step`, if that scales audio by a continuous `float`. The state of the
    /// ramp is appended to `register_count`.
    pub fn create_ramp(&self, step: &Step, stage: &Stage, register_count: &mut usize) -> Option<Box<GainRamp>> {
        let (gain_port, gain_register) = match (step.unit.name, &step.inputs[..], step.outputs.first()?) {
            ("Multiply" | "Divide" | "Pan", [_, Operand::Register(register)], Operand::Buffer(_)) => (1, *register),
            ("Multiply" | "Divide", [Operand::Register(register), _], Operand::Buffer(_)) => (0, *register),
            _ => return None,
        };
        let variation = self.variations.get(usize::from(gain_register)).filter(|variation| variation.is_continuous)?;
        let StageKernel::Lanes(kernel) = stage.kernel else { return None };
        let mut inputs = stage.inputs.clone();
        inputs[gain_port] = Wire::Buffer(self.buffer);
        let first_state_register = *register_count;
        *register_count += FIXED_STATE_COUNT + variation.step_sources.len();
        Some(Box::new(GainRamp {
            stage: Stage {
                kernel: StageKernel::Lanes(kernel),
                unit: stage.unit,
                table: None,
                inputs,
                outputs: stage.outputs.clone(),
                state_registers: 0..0,
                delay_line: None,
                delay_range: 0..0,
                gain_ramp: None,
            },
            gain_register: gain_register.into(),
            first_state_register,
            buffer: self.buffer,
            variation: variation.clone(),
        }))
    }
}

fn get_register(operand: &Operand) -> Option<usize> {
    if let Operand::Register(index) = operand { Some(usize::from(*index)) } else { None }
}

/// The state of a batch that its ramps need during one span.
pub struct RampContext<'a> {
    pub level: Level,
    pub wiring: Wiring<'a>,
    /// The span's offset in the block.
    pub start_frame: usize,
    pub active_lanes: u16,
    /// The lanes in which a port glides in this block.
    pub gliding_lanes: u16,
    /// Whether a note or a port has changed in an active lane.
    pub is_dirty: bool,
}

/// The interpolation of the gain of one stage.
pub struct GainRamp {
    /// The same stage, with `buffer` in place of `gain_register`.
    stage: Stage,
    gain_register: usize,
    first_state_register: usize,
    buffer: usize,
    variation: Variation,
}

impl GainRamp {
    /// Follows the gain's register, and returns whether the gain is moving in any active lane.
    #[inline]
    pub fn update(&self, context: &RampContext<'_>) -> bool {
        let moving_lanes = self.get_candidate_lanes(context);
        (moving_lanes != 0 || context.is_dirty) && self.update_state(context) & moving_lanes != 0
    }

    /// Returns the active lanes in which the gain can be moving.
    #[inline]
    fn get_candidate_lanes(&self, context: &RampContext<'_>) -> u16 {
        context.active_lanes & if self.variation.is_block_rate { u16::MAX } else { context.gliding_lanes }
    }

    /// Returns the lanes whose [`DIFFERENCE`] is not 0.
    fn update_state(&self, context: &RampContext<'_>) -> u16 {
        let registers = context.wiring.registers;
        let state = &registers[self.first_state_register..];
        dispatch!(context.level, simd => {
            let mut continuous_lanes = f32x16::load(simd, &state[IS_INITIALIZED]).simd_gt(0.0).to_bitmask() as u16;
            for (source, previous) in self.variation.step_sources.iter().zip(&state[FIXED_STATE_COUNT..]) {
                let (StepSource::Value(index) | StepSource::Port(index) | StepSource::Trigger(index)) = *source;
                let value = f32x16::load(simd, &registers[index]);
                let unchanged_lanes = value.simd_eq(f32x16::load(simd, previous)).to_bitmask() as u16;
                value.store(previous);
                continuous_lanes &= match source {
                    StepSource::Value(_) => unchanged_lanes,
                    StepSource::Port(_) => unchanged_lanes | context.gliding_lanes,
                    StepSource::Trigger(_) => value.simd_le(0.0).to_bitmask() as u16,
                };
            }
            let zero = f32x16::splat(simd, 0.0);
            let gain = f32x16::load(simd, &registers[self.gain_register]);
            let previous_gain = f32x16::load(simd, &state[PREVIOUS_GAIN]);
            // Within a block, only an event can change a `float`.
            let difference = if context.start_frame == 0 {
                mask32x16::from_bitmask(simd, continuous_lanes.into()).select(previous_gain - gain, zero)
            } else {
                gain.simd_eq(previous_gain).select(f32x16::load(simd, &state[DIFFERENCE]), zero)
            };
            gain.store(&state[PREVIOUS_GAIN]);
            difference.store(&state[DIFFERENCE]);
            f32x16::splat(simd, 1.0).store(&state[IS_INITIALIZED]);
            !(difference.simd_eq(0.0).to_bitmask() as u16)
        })
    }

    /// Writes the gain of each frame of the span to a buffer, and returns the stage that applies that buffer.
    pub fn prepare_stage(&self, context: &RampContext<'_>) -> &Stage {
        let registers = context.wiring.registers;
        dispatch!(context.level, simd => {
            let gain = f32x16::load(simd, &registers[self.gain_register]);
            let difference = f32x16::load(simd, &registers[self.first_state_register + DIFFERENCE]);
            let is_moving = mask32x16::from_bitmask(simd, self.get_candidate_lanes(context).into());
            let slope = is_moving.select(difference * (1.0 / BLOCK_FRAMES as f32), f32x16::splat(simd, 0.0));
            let mut remaining_frames = f32x16::splat(simd, (BLOCK_FRAMES - context.start_frame) as f32);
            for cell in context.wiring.get_cells(Wire::Buffer(self.buffer)) {
                remaining_frames -= 1.0;
                slope.mul_add(remaining_frames, gain).store(cell);
            }
        });
        &self.stage
    }
}
