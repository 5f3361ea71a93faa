//! The interface between the graph and a unit's kernel.

use std::cell::Cell;
use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x8, f32x16};
use hearken_core::dispatch;
use hearken_core::dsp::simd::{HALF_LANES, LANES, LaneCell, Lanes, iter_lanes};
use hearken_core::time::BLOCK_FRAMES;
use hearken_script::ir::object::Table;
use hearken_script::library::unit::Factory;

use super::compiled_graph::{DELAY_MARGIN_FRAMES, Stage, Wire};
use super::scalar_units::VoiceStorage;
use super::transpose::LaneBlocks;

/// One block of audio for all lanes.
pub type Buffer = [LaneCell; BLOCK_FRAMES];

/// A unit that processes one voice in each SIMD lane. Its code is generic over the instruction set and the width.
///
/// A block is split into spans wherever a note or a port changes in any lane, so `float` inputs are constant within a
/// call and a trigger always falls on its first frame. The result must not depend on the split points. An output may
/// be the same buffer as an input, so a kernel must read each frame before writing it.
///
/// Everything that is inlined into `run` is compiled for each instruction set and for two widths. Set-up code that
/// needs no vectors belongs in a function that is not inlined. Vector code must stay inlined, since `mul_add` is fused
/// only with the instruction set enabled.
pub trait LaneUnit {
    /// The number of state values for each voice. They start at 0.
    const STATE_COUNT: usize = 0;
    /// The number of further state values for each row of the unit's table.
    const STATE_COUNT_PER_ROW: usize = 0;
    /// Whether the first state value starts as the bits of a random integer.
    const IS_SEEDED: bool = false;

    /// Renders one span.
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>);
}

/// The code of a unit.
pub enum Kernel {
    /// Code that runs one voice in each SIMD lane.
    Lanes(LaneKernel),
    /// A constructor for code that runs one voice at a time.
    Process(Factory),
}

/// The entry point and the state layout of a unit that runs in SIMD lanes.
#[derive(Clone, Copy)]
pub struct LaneKernel {
    pub(super) run: fn(Level, &Stage, &mut SpanContext<'_>),
    pub(super) state_count: usize,
    pub(super) state_count_per_row: usize,
    pub(super) is_seeded: bool,
}

/// Instantiates `U` for every instruction set, with 8 and with 16 lanes. Eight lanes fill only half of an AVX-512
/// vector, so they run with AVX2 there.
pub fn create_lane_kernel<U: LaneUnit>() -> Kernel {
    #[inline(always)]
    fn run_narrowest<U: LaneUnit, S: Simd>(simd: S, stage: &Stage, span: &mut SpanContext<'_>) {
        if const { size_of::<S::f32s>() < size_of::<LaneCell>() } && span.is_narrow() {
            U::run(UnitIo::<S, f32x8<S>>::new(simd, stage, span));
        } else {
            U::run(UnitIo::<S, f32x16<S>>::new(simd, stage, span));
        }
    }
    Kernel::Lanes(LaneKernel {
        run: |level, stage, span| dispatch!(span.limit_level(level), simd => run_narrowest::<U, _>(simd, stage, span)),
        state_count: U::STATE_COUNT,
        state_count_per_row: U::STATE_COUNT_PER_ROW,
        is_seeded: U::IS_SEEDED,
    })
}

/// The storage that wires refer to, during one span.
#[derive(Clone, Copy)]
pub struct Wiring<'a> {
    pub constants: &'a [LaneCell],
    pub registers: &'a [LaneCell],
    pub buffers: &'a [Buffer],
    pub frame_count: usize,
}

impl<'a> Wiring<'a> {
    /// Returns one cell for each frame of a buffer, a single cell for a constant or a register, and none for data.
    #[inline(always)]
    pub fn get_cells(self, wire: Wire) -> &'a [LaneCell] {
        match wire {
            Wire::Constant(index) => std::slice::from_ref(&self.constants[index]),
            Wire::Register(index) => std::slice::from_ref(&self.registers[index]),
            Wire::Buffer(index) => &self.buffers[index][..self.frame_count],
            Wire::Data(_) => &[],
        }
    }
}

/// Calls `process` with the input and the output of each frame. A single input cell applies to all frames.
#[inline(always)]
pub fn for_each_frame(input: &[LaneCell], output: &[LaneCell], mut process: impl FnMut(&LaneCell, &LaneCell)) {
    if let (Ok(input), Ok(output)) = (<&Buffer>::try_from(input), <&Buffer>::try_from(output)) {
        for (inputs, outputs) in input.as_chunks::<4>().0.iter().zip(output.as_chunks::<4>().0) {
            for frame in 0..4 {
                process(&inputs[frame], &outputs[frame]);
            }
        }
    } else if let Some(last_frame) = input.len().checked_sub(1) {
        for (frame, output) in output.iter().enumerate() {
            process(&input[frame.min(last_frame)], output);
        }
    }
}

/// The state of a batch while it renders one span of a block.
pub struct SpanContext<'a> {
    pub wiring: Wiring<'a>,
    pub starts_block: bool,
    /// In hertz.
    pub sample_rate: f32,
    /// The lanes whose output is used.
    pub active_lanes: u16,
    /// The lanes that a unit keeps alive although they may be silent.
    pub busy_lanes: &'a Cell<u16>,
    pub storage: &'a mut [VoiceStorage; LANES],
    pub rows: &'a mut [LaneBlocks],
}

impl SpanContext<'_> {
    /// Returns whether only the lower 8 lanes are active.
    #[inline(always)]
    fn is_narrow(&self) -> bool {
        self.active_lanes >> HALF_LANES == 0
    }

    /// Returns AVX2 in place of AVX-512 if the span is narrow, and otherwise `level`.
    #[inline(always)]
    fn limit_level(&self, level: Level) -> Level {
        match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) if self.is_narrow() => level.as_avx2().map_or(level, Level::Avx2),
            _ => level,
        }
    }
}

/// One unit's inputs, outputs and state during one span, as vectors of the type `V`.
pub struct UnitIo<'a, S, V> {
    pub simd: S,
    /// In hertz.
    pub sample_rate: f32,
    /// Whether this span is the first of its block. Block-rate state advances only then.
    pub starts_block: bool,
    pub table: Option<&'a Table>,
    stage: &'a Stage,
    wiring: Wiring<'a>,
    active_lanes: u16,
    busy_lanes: &'a Cell<u16>,
    storage: &'a mut [VoiceStorage; LANES],
    rows: &'a mut [LaneBlocks],
    vector_type: PhantomData<V>,
}

/// One voice's delay memory and audio, during one span.
pub struct VoiceDelayLine<'a> {
    pub lane: usize,
    /// A ring buffer that is [`DELAY_MARGIN_FRAMES`] longer than the delay.
    pub ring: &'a mut [f32],
    /// The input, which the kernel overwrites with the output.
    pub samples: &'a mut [f32],
    /// The unit's second input, if that is audio: the delay in seconds at each frame.
    pub delay_times: Option<&'a [f32]>,
}

impl VoiceDelayLine<'_> {
    /// The delay that the ring buffer was allocated for.
    #[inline(always)]
    pub fn delay_frames(&self) -> usize {
        self.ring.len() - DELAY_MARGIN_FRAMES
    }
}

/// Random access to an `audio` input.
pub struct AudioInput<'a, S, V> {
    simd: S,
    cells: &'a [LaneCell],
    vector_type: PhantomData<V>,
}

impl<S: Simd, V: Lanes<S>> AudioInput<'_, S, V> {
    /// Returns the input at `frame`, or at the last frame if `frame` is past the end.
    #[inline(always)]
    pub fn get(&self, frame: usize) -> V {
        V::load(self.simd, &self.cells[frame.min(self.cells.len().saturating_sub(1))])
    }
}

impl<'a, S: Simd, V: Lanes<S>> UnitIo<'a, S, V> {
    #[inline(always)]
    fn new(simd: S, stage: &'a Stage, span: &'a mut SpanContext<'_>) -> Self {
        Self {
            simd,
            sample_rate: span.sample_rate,
            starts_block: span.starts_block,
            table: stage.table.as_deref(),
            stage,
            wiring: span.wiring,
            active_lanes: span.active_lanes,
            busy_lanes: span.busy_lanes,
            storage: &mut *span.storage,
            rows: &mut *span.rows,
            vector_type: PhantomData,
        }
    }

    /// The length of this span.
    #[inline(always)]
    pub fn frame_count(&self) -> usize {
        self.wiring.frame_count
    }

    /// The number of frames by which block-rate state advances in this span: a whole block, or 0.
    #[inline(always)]
    pub fn control_step_frames(&self) -> f32 {
        if self.starts_block { BLOCK_FRAMES as f32 } else { 0.0 }
    }

    /// Returns a vector with `value` in every lane.
    #[inline(always)]
    pub fn splat(&self, value: f32) -> V {
        V::splat(self.simd, value)
    }

    #[inline(always)]
    fn input_cells(&self, port: usize) -> &'a [LaneCell] {
        self.wiring.get_cells(self.stage.inputs[port])
    }

    #[inline(always)]
    fn output_cells(&self, port: usize) -> &'a [LaneCell] {
        self.wiring.get_cells(self.stage.outputs[port])
    }

    /// The `audio` input `port`.
    #[inline(always)]
    pub fn audio(&self, port: usize) -> AudioInput<'a, S, V> {
        AudioInput { simd: self.simd, cells: self.input_cells(port), vector_type: PhantomData }
    }

    /// The `float` input `port`.
    #[inline(always)]
    pub fn float(&self, port: usize) -> V {
        V::load(self.simd, &self.input_cells(port)[0])
    }

    /// The lanes in which the `trigger` input `port` fires.
    #[inline(always)]
    pub fn trigger(&self, port: usize) -> V::Mask {
        self.float(port).simd_gt(0.0)
    }

    /// The value of the `audio` input `port`, if a `float` is connected to that input.
    #[inline(always)]
    pub fn constant_input(&self, port: usize) -> Option<V> {
        if matches!(self.stage.inputs[port], Wire::Buffer(_)) { None } else { Some(self.float(port)) }
    }

    /// The state value `index`.
    #[inline(always)]
    pub fn state(&self, index: usize) -> V {
        V::load(self.simd, &self.wiring.registers[self.stage.state_registers.start + index])
    }

    #[inline(always)]
    pub fn set_state(&self, index: usize, value: V) {
        value.store(&self.wiring.registers[self.stage.state_registers.start + index]);
    }

    /// All state values, for access to one lane at a time.
    #[inline(always)]
    pub fn state_cells(&self) -> &'a [LaneCell] {
        &self.wiring.registers[self.stage.state_registers.clone()]
    }

    /// The length of each voice's ring buffer, in frames.
    #[inline(always)]
    pub fn ring_length(&self) -> usize {
        self.stage.delay_range.len()
    }

    /// Keeps the voices in `lanes` from timing out, because they may sound again although they are silent now.
    #[inline(always)]
    pub fn keep_alive(&self, lanes: V::Mask) {
        self.busy_lanes.set(self.busy_lanes.get() | lanes.to_bitmask() as u16);
    }

    /// Sets the first output, which is a `float` or a `trigger`.
    #[inline(always)]
    pub fn set_output(&self, value: V) {
        value.store(&self.output_cells(0)[0]);
    }

    /// Fills the first output with the result of `compute_frame` for each frame index.
    #[inline(always)]
    pub fn fill(&self, mut compute_frame: impl FnMut(usize) -> V) {
        for (frame, cell) in self.output_cells(0).iter().enumerate() {
            compute_frame(frame).store(cell);
        }
    }

    /// Fills the first output with successive results of `next_frame`. A `float` output has one frame.
    #[inline(always)]
    pub fn generate(&self, mut next_frame: impl FnMut() -> V) {
        let (chunks, remainder) = self.output_cells(0).as_chunks::<4>();
        for chunk in chunks {
            for cell in chunk {
                next_frame().store(cell);
            }
        }
        for cell in remainder {
            next_frame().store(cell);
        }
    }

    /// Fills the first `N` outputs from the input `port`, frame by frame.
    #[inline(always)]
    pub fn map_to_outputs<const N: usize>(&self, port: usize, mut process: impl FnMut(V) -> [V; N]) {
        let input = self.input_cells(port);
        let outputs: [&[LaneCell]; N] = std::array::from_fn(|output| self.output_cells(output));
        let Some(last_frame) = input.len().checked_sub(1) else { return };
        for frame in 0..outputs[0].len() {
            let values = process(V::load(self.simd, &input[frame.min(last_frame)]));
            for (value, output) in values.into_iter().zip(outputs) {
                value.store(&output[frame]);
            }
        }
    }

    /// Fills the first output from the input `port`, frame by frame.
    #[inline(always)]
    pub fn map(&self, port: usize, mut process: impl FnMut(V) -> V) {
        for_each_frame(
            self.input_cells(port),
            self.output_cells(0),
            #[inline(always)]
            |input, output| process(V::load(self.simd, input)).store(output),
        );
    }

    /// Fills the first output from the first two inputs, frame by frame.
    #[inline(always)]
    pub fn combine(&self, operation: impl Fn(V, V) -> V) {
        let first = self.input_cells(0);
        let second = self.input_cells(1);
        match (self.constant_input(0), self.constant_input(1)) {
            (Some(a), Some(b)) => self.set_output(operation(a, b)),
            (Some(a), None) => self.map(
                1,
                #[inline(always)]
                |b| operation(a, b),
            ),
            (None, Some(b)) => self.map(
                0,
                #[inline(always)]
                |a| operation(a, b),
            ),
            (None, None) => {
                for (output, (a, b)) in self.output_cells(0).iter().zip(first.iter().zip(second)) {
                    operation(V::load(self.simd, a), V::load(self.simd, b)).store(output);
                }
            }
        }
    }

    /// Converts the first input to the first output, one voice at a time.
    ///
    /// Voices read their delay memory at different positions, so delays vectorize along time and not across lanes.
    #[inline(always)]
    pub fn for_each_delay_line(&mut self, process: impl FnMut(VoiceDelayLine<'_>)) {
        self.for_each_padded_delay_line(1, process);
    }

    /// Works as [`Self::for_each_delay_line`], but pads `samples` with arbitrary values to a multiple of
    /// `chunk_frames`, which must divide the block length.
    #[inline(always)]
    pub fn for_each_padded_delay_line(&mut self, chunk_frames: usize, mut process: impl FnMut(VoiceDelayLine<'_>)) {
        let level = self.simd.level();
        let frame_count = self.wiring.frame_count;
        let [sample_rows, time_rows, ..] = &mut *self.rows else { return };
        // The two transposes of the samples are inlined, which saves about 5% of the instructions of a string voice.
        sample_rows.gather(self.simd, self.wiring.get_cells(self.stage.inputs[0]), self.active_lanes);
        let is_modulated = matches!(self.stage.inputs[1], Wire::Buffer(_));
        if is_modulated {
            time_rows.dispatch_gather(level, self.wiring.get_cells(self.stage.inputs[1]), self.active_lanes);
        }
        let delay_range = self.stage.delay_range.clone();
        for lane in iter_lanes(self.active_lanes) {
            process(VoiceDelayLine {
                lane,
                ring: &mut self.storage[lane].delay_memory_mut()[delay_range.clone()],
                samples: &mut sample_rows.0[lane][..frame_count.next_multiple_of(chunk_frames)],
                delay_times: is_modulated.then(|| &time_rows.0[lane][..frame_count]),
            });
        }
        if let Some(output) = self.stage.outputs.first() {
            sample_rows.scatter(self.simd, self.wiring.get_cells(*output), self.active_lanes);
        }
    }
}
