//! A plan bound to its kernels, at one sample rate.

use std::ops::Range;
use std::sync::Arc;

use hearken_core::dsp::simd::{LANES, LaneCell};
use hearken_core::time::{BLOCK_FRAMES, SampleRate};
use hearken_script::ir::object::Table;
use hearken_script::ir::plan::{DelayLine, Operand, Plan};
use hearken_script::ir::unit::UnitDeclaration;
use hearken_script::library::UnitSetup;
use hearken_script::library::unit::AnyProcess;

use super::gain_folding::{GainFoldedPlan, UNITY};
use super::gain_ramp::{GainAnalysis, GainRamp};
use super::kernel::{Kernel, LaneKernel};
use super::rate_compensation::compensate_sample_rate;

/// A voice ends when it has been silent for this long, plus the length of its delays, unless more sound
/// is forecast.
const SILENCE_TIMEOUT_SECONDS: f64 = 0.02;
/// The extra length of each delay buffer, which lets units process a whole block without wrapping.
pub const DELAY_MARGIN_FRAMES: usize = 3 * BLOCK_FRAMES;
/// The estimated memory of a scalar unit, per frame of its longest gap.
const BYTES_PER_GAP_FRAME: usize = 16;

/// The location of a kernel's input or output.
#[derive(Clone, Copy)]
pub enum Wire {
    /// An index into the graph's constants.
    Constant(usize),
    /// An index into a batch's registers.
    Register(usize),
    /// An index into the pool's audio buffers.
    Buffer(usize),
    /// An index into a voice's values of Rust types.
    Data(usize),
}

/// The code that a stage runs.
pub enum StageKernel {
    Lanes(LaneKernel),
    /// An index into each voice's scalar units.
    Scalar(usize),
}

/// One step of a plan, with its operands resolved.
pub struct Stage {
    pub kernel: StageKernel,
    pub unit: &'static UnitDeclaration,
    pub table: Option<Arc<Table>>,
    pub inputs: Vec<Wire>,
    pub outputs: Vec<Wire>,
    /// The registers that hold the unit's state.
    pub state_registers: Range<usize>,
    /// An index into the plan's delay lines.
    pub delay_line: Option<usize>,
    /// The unit's part of each voice's delay memory.
    pub delay_range: Range<usize>,
    /// Present if the stage scales audio by a `float` that needs interpolation.
    pub gain_ramp: Option<Box<GainRamp>>,
}

/// A plan bound to its kernels, at one sample rate.
pub struct CompiledGraph {
    /// The plan that the graph was compiled from.
    pub plan: Arc<Plan>,
    /// In hertz.
    pub(super) sample_rate: f32,
    pub(super) stages: Vec<Stage>,
    /// The number of leading stages that run only when a note or a port has changed.
    pub(super) setup_stage_count: usize,
    pub(super) constants: Vec<LaneCell>,
    /// The prototypes of each voice's scalar units.
    pub(super) scalar_units: Arc<[Box<dyn AnyProcess>]>,
    /// The signal and the gain of each audio output.
    pub(super) outputs: Vec<[Wire; 2]>,
    /// The stages that are folded into the gains of `outputs`, if any has a ramp. They run while a ramp is moving.
    pub(super) folded_stages: Vec<Stage>,
    /// Replaces `outputs` when `folded_stages` have run.
    pub(super) unfolded_outputs: Vec<[Wire; 2]>,
    pub(super) control_outputs: Vec<Wire>,
    /// The plan's registers, those of folded gains, and the units' state.
    pub(super) register_count: usize,
    /// The length of each voice's delay memory.
    pub(super) delay_frame_count: usize,
    /// The most frames that can be rendered in one pass. It is less than a block if a feedback loop is shorter.
    pub(super) max_span_frames: usize,
    pub(super) silence_timeout_frames: u32,
}

/// Converts `seconds` to frames, and snaps a result that is within rounding error of an integer.
#[inline(always)]
pub fn seconds_to_frames(seconds: f32, sample_rate: f32) -> f32 {
    let frames = seconds * sample_rate;
    let rounded = frames.round();
    if (frames - rounded).abs() <= frames * 3.0 * f32::EPSILON { rounded } else { frames }
}

/// Returns a delay `length`, which is a constant operand, in frames.
fn delay_length_to_frames(length: Operand, sample_rate: f32) -> f32 {
    match length {
        Operand::Frames(frames) => frames,
        Operand::Constant(seconds) => seconds_to_frames(seconds, sample_rate),
        _ => 0.0,
    }
}

/// Returns the most frames that a feedback loop through `line` can render before it needs its own output.
fn compute_max_loop_span(line: &DelayLine, sample_rate: f32) -> usize {
    let frames = delay_length_to_frames(line.min_length, sample_rate);
    if line.min_length == line.max_length && frames.fract() == 0.0 {
        frames as usize
    } else {
        // Cubic interpolation between two frames also reads the frame after them.
        (frames as usize).saturating_sub(1)
    }
}

/// Returns the wire for `operand`, and appends a constant operand to `constants`.
fn resolve_operand(operand: Operand, constants: &mut Vec<LaneCell>, sample_rate: f32) -> Wire {
    let value = match operand {
        Operand::Register(index) => return Wire::Register(index.into()),
        Operand::Buffer(index) => return Wire::Buffer(index.into()),
        Operand::Data(index) => return Wire::Data(index.into()),
        Operand::Constant(value) => value,
        Operand::Frames(frames) => frames / sample_rate,
    };
    constants.push(LaneCell::filled(value));
    Wire::Constant(constants.len() - 1)
}

impl CompiledGraph {
    /// Binds each step of `plan` to the kernel that `find_kernel` returns for its unit.
    ///
    /// # Errors
    ///
    /// Returns the name of the first unit that has no kernel.
    pub fn new(
        plan: Arc<Plan>,
        sample_rate: SampleRate,
        find_kernel: impl Fn(&UnitDeclaration) -> Option<Kernel>,
    ) -> Result<Self, &'static str> {
        Self::compile(plan, sample_rate, &find_kernel)
    }

    /// The body of [`Self::new`], which is not generic and so is compiled once.
    fn compile(
        plan: Arc<Plan>,
        sample_rate: SampleRate,
        find_kernel: &dyn Fn(&UnitDeclaration) -> Option<Kernel>,
    ) -> Result<Self, &'static str> {
        let hertz = sample_rate.hertz() as f32;
        let folded = GainFoldedPlan::new(compensate_sample_rate(&plan, hertz).as_ref().unwrap_or(&plan));
        let gain_analysis = GainAnalysis::new(&plan);
        let mut constants = Vec::new();
        let mut resolve = |operand: &Operand| resolve_operand(*operand, &mut constants, hertz);
        let mut register_count = usize::from(folded.register_count);
        let mut delay_frame_count = 0;
        let mut delay_ranges = vec![0..0; plan.delay_lines.len()];
        let mut stages = Vec::new();
        let mut scalar_units = Vec::new();
        for step in folded.steps.iter().chain(&folded.removed_steps) {
            let table = step.table.as_deref();
            let (kernel, state_count) = match find_kernel(step.unit).ok_or(step.unit.name)? {
                Kernel::Lanes(kernel) => {
                    let row_count = table.map_or(0, |table| table.rows().len());
                    (StageKernel::Lanes(kernel), kernel.state_count + kernel.state_count_per_row * row_count)
                }
                Kernel::Process(factory) => {
                    scalar_units.push(factory(&UnitSetup { rate: hertz, table, clip: step.clip.as_deref() }));
                    (StageKernel::Scalar(scalar_units.len() - 1), 0)
                }
            };
            // The reading and writing halves of a delay in a loop share one range.
            if let Some(line) = step.delay_line
                && delay_ranges[line].is_empty()
            {
                let delay_frames = delay_length_to_frames(plan.delay_lines[line].max_length, hertz).round().max(1.0);
                delay_ranges[line] = delay_frame_count..delay_frame_count + delay_frames as usize + DELAY_MARGIN_FRAMES;
                delay_frame_count = delay_ranges[line].end.next_multiple_of(LANES);
            }
            let mut stage = Stage {
                kernel,
                unit: step.unit,
                table: step.table.clone(),
                inputs: step.inputs.iter().map(&mut resolve).collect(),
                outputs: step.outputs.iter().map(&mut resolve).collect(),
                state_registers: register_count..register_count + state_count,
                delay_line: step.delay_line,
                delay_range: step.delay_line.map_or(0..0, |line| delay_ranges[line].clone()),
                gain_ramp: None,
            };
            register_count += state_count;
            stage.gain_ramp = gain_analysis.create_ramp(step, &stage, &mut register_count);
            stages.push(stage);
        }
        let mut folded_stages = stages.split_off(folded.steps.len());
        if folded_stages.iter().all(|stage| stage.gain_ramp.is_none()) {
            folded_stages.clear();
        }
        let loop_spans =
            plan.delay_lines.iter().filter(|line| line.is_in_loop).map(|line| compute_max_loop_span(line, hertz));
        // Sound can be in transit through every delay in series. Of each line's margin, only one block counts.
        let line_count = delay_ranges.len().min(delay_frame_count / DELAY_MARGIN_FRAMES);
        let total_delay_frames = delay_frame_count - line_count * (DELAY_MARGIN_FRAMES - BLOCK_FRAMES);
        let total_gap_frames: usize = scalar_units.iter().map(|unit| unit.gap()).sum();
        let timeout_frames =
            sample_rate.frames(SILENCE_TIMEOUT_SECONDS) as usize + total_delay_frames + total_gap_frames;
        Ok(Self {
            outputs: folded.outputs.iter().map(|(signal, gain)| [resolve(signal), resolve(gain)]).collect(),
            folded_stages,
            unfolded_outputs: plan.outputs.iter().map(|signal| [resolve(signal), resolve(&UNITY)]).collect(),
            control_outputs: plan.control_outputs.iter().map(|(_, operand)| resolve(operand)).collect(),
            setup_stage_count: folded.steps.iter().filter(|step| step.is_setup).count(),
            max_span_frames: loop_spans.fold(BLOCK_FRAMES, usize::min).max(1),
            silence_timeout_frames: timeout_frames as u32 + plan.latency,
            sample_rate: hertz,
            scalar_units: scalar_units.into(),
            plan,
            stages,
            constants,
            register_count,
            delay_frame_count,
        })
    }

    /// Returns the data from which the game thread allocates voices for this graph.
    pub fn create_voice_template(&self) -> VoiceTemplate {
        VoiceTemplate {
            plan: self.plan.clone(),
            register_count: self.register_count,
            delay_frame_count: self.delay_frame_count,
            scalar_units: self.scalar_units.clone(),
        }
    }
}

/// The sizes and prototypes that the voices of a [`CompiledGraph`] are allocated from. It stays on the game thread.
pub struct VoiceTemplate {
    /// The plan of the graph.
    pub plan: Arc<Plan>,
    pub(super) register_count: usize,
    pub(super) delay_frame_count: usize,
    pub(super) scalar_units: Arc<[Box<dyn AnyProcess>]>,
}

impl VoiceTemplate {
    /// Returns an estimate of the memory of one voice.
    pub fn bytes_per_voice(&self) -> usize {
        let unit_bytes: usize =
            self.scalar_units.iter().map(|unit| size_of_val(&**unit) + unit.gap() * BYTES_PER_GAP_FRAME).sum();
        let data_bytes: usize = self.plan.data.iter().map(|data_type| data_type.size_bytes).sum();
        (self.register_count + self.delay_frame_count) * size_of::<f32>() + unit_bytes + data_bytes
    }
}
