//! Sixteen voices of one patch in structure-of-arrays form, and the rendering of one block for them.

use std::cell::Cell;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16, mask32x16};
use hearken_core::dsp::signal::SILENCE_THRESHOLD;
use hearken_core::dsp::simd::{LANES, LaneCell, iter_lanes};
use hearken_core::rng::derive_seed;
use hearken_core::time::BLOCK_FRAMES;
use hearken_script::ir::plan::NoteRegister;
use hearken_script::ir::unit::PortKind;

use super::compiled_graph::{CompiledGraph, Stage, StageKernel, VoiceTemplate, Wire};
use super::forecast::{Forecaster, VoiceState};
use super::gain_ramp::RampContext;
use super::kernel::{Buffer, SpanContext, Wiring};
use super::lane_masks::LaneMasks;
use super::mixdown::{Mixdown, OVERFLOW_LOUDNESS, SignalStore, SpanRouter};
use super::scalar_units::{VoiceStorage, count_audio_ports, run_scalar_unit};
use super::transpose::LaneBlocks;
use super::voice::{UNMEASURED_LOUDNESS, Voice, VoiceRoute};

/// The capacity of a batch's event queue. When the queue is full, its events take effect at the start of the block.
const MAX_EVENT_COUNT: usize = 192;
/// A block is silent if the sum of its absolute samples is less than this.
const SILENT_LOUDNESS: f32 = SILENCE_THRESHOLD * BLOCK_FRAMES as f32;
/// While a silent voice is kept alive, its forecast is repeated at this interval.
const FORECAST_INTERVAL_BLOCKS: usize = 16;

/// A sample-accurate change to a voice.
#[derive(Clone, Copy, Debug)]
pub enum VoiceEvent {
    /// The voice is not rendered before this event.
    Start,
    /// Sets a register to a value. A trigger register is set to 1, and is cleared automatically.
    SetRegister(u16, f32),
}

#[derive(Clone, Copy)]
struct ScheduledEvent {
    frame: u8,
    lane: u8,
    event: VoiceEvent,
}

/// Working memory that all batches of a pool use in turn, so that it stays in the cache.
pub struct Scratch {
    buffers: Vec<Buffer>,
    /// A copy of the registers, for restoring the lanes that must not advance while other lanes run.
    saved_registers: Vec<LaneCell>,
    rows: Vec<LaneBlocks>,
    pub mixdown: Mixdown,
    pub forecaster: Forecaster,
}

impl Scratch {
    pub fn new(graph: &CompiledGraph) -> Box<Self> {
        // A delay unit needs two sets of rows, and a scalar unit needs one for each audio port.
        let row_set_count = graph.plan.steps.iter().map(|step| count_audio_ports(step.unit)).fold(2, usize::max);
        Box::new(Self {
            // The last buffer holds an interpolated gain.
            buffers: vec![std::array::from_fn(|_| LaneCell::default()); usize::from(graph.plan.buffer_count) + 1],
            saved_registers: vec![LaneCell::default(); graph.register_count],
            rows: (0..row_set_count).map(|_| LaneBlocks::default()).collect(),
            mixdown: Mixdown::default(),
            forecaster: Forecaster::new(graph),
        })
    }
}

#[inline(always)]
fn run_stage(level: Level, stage: &Stage, span: &mut SpanContext<'_>) {
    match stage.kernel {
        StageKernel::Lanes(kernel) => (kernel.run)(level, stage, span),
        StageKernel::Scalar(index) => run_scalar_unit(level, index, stage, span),
    }
}

/// Up to [`LANES`] voices that are rendered together.
pub struct VoiceBatch {
    /// The plan's registers, followed by those of folded gains and the state of every unit.
    registers: Box<[LaneCell]>,
    pub storage: [VoiceStorage; LANES],
    voices: [Voice; LANES],
    masks: LaneMasks,
    /// The events of this block, sorted by frame.
    events: Vec<ScheduledEvent>,
    /// The lanes whose [`VoiceEvent::Start`] has been applied.
    started_lanes: u16,
    /// The lanes whose notes or ports have changed since the set-up stages last ran.
    dirty_lanes: u16,
    /// The lanes that a unit keeps alive although they may be silent.
    busy_lanes: u16,
    /// The lanes that have exceeded the silence timeout, and are forecast to sound again.
    pub waiting_lanes: u16,
    /// The lanes in which a port glides in this block.
    pub gliding_lanes: u16,
    /// The sum of each lane's absolute output samples in this block.
    loudness: LaneCell,
    /// The `loudness` of the last block in which each lane was running.
    pub last_loudness: [f32; LANES],
    /// The number of frames for which each lane has been silent.
    pub silent_frames: [f32; LANES],
}

impl VoiceBatch {
    pub fn new(template: &VoiceTemplate) -> Box<Self> {
        Box::new(Self {
            registers: vec![LaneCell::default(); template.register_count].into(),
            storage: Default::default(),
            voices: [Voice::new(0, VoiceRoute::default(), 0.0); LANES],
            events: Vec::with_capacity(MAX_EVENT_COUNT),
            started_lanes: 0,
            dirty_lanes: 0,
            busy_lanes: 0,
            waiting_lanes: 0,
            gliding_lanes: 0,
            loudness: LaneCell::default(),
            masks: LaneMasks::default(),
            last_loudness: [UNMEASURED_LOUDNESS; LANES],
            silent_frames: [0.0; LANES],
        })
    }

    #[inline]
    pub fn voices(&self) -> &[Voice; LANES] {
        &self.voices
    }

    /// Returns the voice in `lane`, and invalidates the masks.
    #[inline]
    pub fn voice_mut(&mut self, lane: usize) -> &mut Voice {
        self.masks.occupied = 0;
        &mut self.voices[lane]
    }

    /// Removes the storage of `lane`, and invalidates the masks.
    pub fn take_storage(&mut self, lane: usize) -> VoiceStorage {
        self.masks.occupied = 0;
        std::mem::take(&mut self.storage[lane])
    }

    /// Recomputes the masks if they are invalid. `voice_count` counts the voices of this batch and all later batches.
    #[inline]
    pub fn refresh_masks(&mut self, voice_count: usize) -> &LaneMasks {
        if self.masks.occupied == 0 {
            self.masks = LaneMasks::from_voices(&self.voices[..voice_count.min(LANES)]);
        }
        &self.masks
    }

    /// Advances the gain ramps and the silence timers by one block, and returns the lanes whose voices have ended.
    #[inline(always)]
    pub fn finish_block<S: Simd>(
        &mut self,
        simd: S,
        graph: &CompiledGraph,
        voice_count: usize,
        forecaster: &mut Forecaster,
    ) -> u16 {
        self.gliding_lanes = 0;
        if !self.events.is_empty() {
            self.flush_events();
        }
        let &LaneMasks { occupied, running, held, ending, ramping, .. } = self.refresh_masks(voice_count);
        let loudness = f32x16::load_array(simd, self.loudness.take());
        let is_running = mask32x16::from_bitmask(simd, running.into());
        let is_active = loudness.simd_ge(SILENT_LOUDNESS) | mask32x16::from_bitmask(simd, self.busy_lanes.into());
        let old_silent_frames = f32x16::load_array(simd, self.silent_frames);
        let new_silent_frames = is_active.select(f32x16::splat(simd, 0.0), old_silent_frames + BLOCK_FRAMES as f32);
        let silent_frames = is_running.select(new_silent_frames, old_silent_frames);
        silent_frames.store_array(&mut self.silent_frames);
        is_running.select(loudness, f32x16::load_array(simd, self.last_loudness)).store_array(&mut self.last_loudness);
        // The negated comparison also selects NaN.
        for lane in iter_lanes(occupied & !loudness.simd_lt(OVERFLOW_LOUDNESS).to_bitmask() as u16) {
            self.clear_unit_state(graph, lane, 0);
        }
        for lane in iter_lanes(ramping & running) {
            let voice = self.voice_mut(lane);
            voice.gain.advance();
            for gain in voice.pan_gains.iter_mut().flatten() {
                gain.advance();
            }
        }
        let timed_out_lanes = silent_frames.simd_ge(graph.silence_timeout_frames as f32).to_bitmask() as u16;
        let mut ended_lanes = occupied & !held & timed_out_lanes;
        self.waiting_lanes &= ended_lanes & !ending;
        if ended_lanes & !ending != 0 {
            self.update_waiting_lanes(graph, ended_lanes & !ending, forecaster);
            ended_lanes &= !self.waiting_lanes;
        }
        for lane in iter_lanes(ending) {
            let voice = &self.voices[lane];
            ended_lanes |= u16::from(voice.is_paused || voice.gain.is_settled_at_zero()) << lane;
        }
        ended_lanes
    }

    /// Finds which of the `timed_out_lanes` are in a silence that the patch has planned.
    #[inline(never)]
    fn update_waiting_lanes(&mut self, graph: &CompiledGraph, timed_out_lanes: u16, forecaster: &mut Forecaster) {
        for lane in iter_lanes(timed_out_lanes) {
            let silent_frames = self.silent_frames[lane];
            let is_due = (silent_frames as usize / BLOCK_FRAMES).is_multiple_of(FORECAST_INTERVAL_BLOCKS);
            if self.waiting_lanes >> lane & 1 == 0 || is_due && !self.voices[lane].is_paused {
                let delay_memory = self.storage[lane].delay_memory_mut();
                let voice = VoiceState { registers: &self.registers, lane, delay_memory, silent_frames };
                let is_waiting = forecaster.may_sound_again(graph, &voice);
                self.waiting_lanes = self.waiting_lanes & !(1 << lane) | u16::from(is_waiting) << lane;
            }
        }
    }

    /// Returns `lane` to its initial state, in which it waits for [`VoiceEvent::Start`].
    pub fn reset_lane(&mut self, graph: &CompiledGraph, lane: usize, seed: u64) {
        self.events.retain(|scheduled| usize::from(scheduled.lane) != lane);
        self.started_lanes &= !(1 << lane);
        self.last_loudness[lane] = UNMEASURED_LOUDNESS;
        self.silent_frames[lane] = 0.0;
        for register in &self.registers[..usize::from(graph.plan.register_count)] {
            register.lane(lane).set(0.0);
        }
        self.clear_unit_state(graph, lane, seed);
    }

    /// Resets and seeds the units of `lane`. Its note and ports keep their values.
    fn clear_unit_state(&mut self, graph: &CompiledGraph, lane: usize, seed: u64) {
        self.dirty_lanes |= 1 << lane;
        let storage = &mut self.storage[lane];
        storage.delay_memory_mut().fill(0.0);
        for value in &mut storage.data {
            value.reset();
        }
        for register in &self.registers[usize::from(graph.plan.register_count)..] {
            register.lane(lane).set(0.0);
        }
        for (stage_index, stage) in (0..).zip(&graph.stages) {
            match stage.kernel {
                StageKernel::Lanes(kernel) if kernel.is_seeded => {
                    let seed_bits = f32::from_bits(derive_seed(seed, stage_index) as u32);
                    self.registers[stage.state_registers.start].lane(lane).set(seed_bits);
                }
                StageKernel::Lanes(_) => {}
                StageKernel::Scalar(index) => storage.scalar_units[index].restart(derive_seed(seed, stage_index)),
            }
        }
    }

    /// Returns the value of `wire`, a constant or a register, in `lane`.
    pub fn read_control(&self, graph: &CompiledGraph, lane: usize, wire: Wire) -> f32 {
        let wiring = Wiring { constants: &graph.constants, registers: &self.registers, buffers: &[], frame_count: 0 };
        wiring.get_cells(wire)[0].lane(lane).get()
    }

    /// Schedules `event` for `frame` of this block. Callers schedule events in frame order.
    ///
    /// A register that is set at the start frame of a voice is written at once, and takes no queue entry.
    pub fn schedule_event(&mut self, lane: usize, frame: usize, event: VoiceEvent) {
        let starts_at_frame = || {
            let last = self.events.iter().rev().find(|scheduled| usize::from(scheduled.lane) == lane);
            last.is_none_or(|last| matches!(last.event, VoiceEvent::Start) && usize::from(last.frame) == frame)
        };
        let is_before_start = self.started_lanes >> lane & 1 == 0 && matches!(event, VoiceEvent::SetRegister(..));
        if (self.events.is_empty() && frame == 0) || (is_before_start && starts_at_frame()) {
            return self.apply_event(lane, event);
        }
        if self.events.len() == MAX_EVENT_COUNT {
            self.flush_events();
        }
        let index = self.events.partition_point(|scheduled| usize::from(scheduled.frame) <= frame);
        self.events.insert(index, ScheduledEvent { frame: frame as u8, lane: lane as u8, event });
    }

    #[inline]
    fn apply_event(&mut self, lane: usize, event: VoiceEvent) {
        self.dirty_lanes |= 1 << lane;
        match event {
            VoiceEvent::Start => self.started_lanes |= 1 << lane,
            VoiceEvent::SetRegister(register, value) => self.registers[usize::from(register)].lane(lane).set(value),
        }
    }

    /// Applies all queued events, such as those of paused voices at the end of a block.
    fn flush_events(&mut self) {
        for index in 0..self.events.len() {
            self.apply_event(self.events[index].lane.into(), self.events[index].event);
        }
        self.events.clear();
    }

    /// Renders one block for `selected_lanes`, split into spans at their events. The other lanes keep their state.
    pub fn render(
        &mut self,
        level: Level,
        graph: &CompiledGraph,
        selected_lanes: u16,
        scratch: &mut Scratch,
        signals: &mut impl SignalStore,
    ) {
        let mut start = 0;
        let mut event_index = 0;
        while start < BLOCK_FRAMES {
            let mut end = BLOCK_FRAMES.min(start + graph.max_span_frames);
            while let Some(&ScheduledEvent { frame, lane, event }) = self.events.get(event_index) {
                if selected_lanes >> lane & 1 == 1 {
                    if usize::from(frame) > start {
                        end = end.min(frame.into());
                        break;
                    }
                    self.apply_event(lane.into(), event);
                }
                event_index += 1;
            }
            let active_lanes = selected_lanes & self.started_lanes;
            if active_lanes != 0 {
                self.render_span(level, graph, start..end, active_lanes, scratch, signals);
            }
            start = end;
        }
        self.events.retain(|scheduled| selected_lanes >> scheduled.lane & 1 == 0);
    }

    /// Renders `frames` of the block for `active_lanes`, whose registers are constant in that range.
    fn render_span(
        &mut self,
        level: Level,
        graph: &CompiledGraph,
        frames: Range<usize>,
        active_lanes: u16,
        scratch: &mut Scratch,
        signals: &mut impl SignalStore,
    ) {
        let Scratch { buffers, saved_registers, rows, mixdown, .. } = scratch;
        // Kernels write every lane, so the state of occupied lanes that are not active is saved and restored.
        let frozen_lanes = self.masks.occupied & !active_lanes;
        if frozen_lanes != 0 {
            for (saved, register) in saved_registers.iter().zip(&self.registers) {
                saved.copy_from(register);
            }
        }
        let wiring =
            Wiring { constants: &graph.constants, registers: &self.registers, buffers, frame_count: frames.len() };
        let mut router = SpanRouter {
            level,
            graph,
            wiring,
            outputs: &graph.outputs,
            voices: &self.voices,
            masks: &self.masks,
            active_lanes,
            start_frame: frames.start,
        };
        if !graph.plan.inputs.is_empty() || graph.plan.side_chain.is_some() {
            router.read_inputs(&mut rows[0], signals);
        }
        let busy_lanes = Cell::new(0);
        let mut span = SpanContext {
            wiring,
            starts_block: frames.start == 0,
            sample_rate: graph.sample_rate,
            active_lanes,
            busy_lanes: &busy_lanes,
            storage: &mut self.storage,
            rows,
        };
        let is_dirty = self.dirty_lanes & active_lanes != 0;
        let first_stage = if is_dirty { 0 } else { graph.setup_stage_count };
        let gliding_lanes = self.gliding_lanes;
        let ramps = RampContext { level, wiring, start_frame: frames.start, active_lanes, gliding_lanes, is_dirty };
        for stage in &graph.stages[first_stage..] {
            let moving_ramp = stage.gain_ramp.as_deref().filter(|ramp| ramp.update(&ramps));
            run_stage(level, moving_ramp.map_or(stage, |ramp| ramp.prepare_stage(&ramps)), &mut span);
        }
        let mut is_folded_gain_moving = false;
        for ramp in graph.folded_stages.iter().filter_map(|stage| stage.gain_ramp.as_deref()) {
            is_folded_gain_moving |= ramp.update(&ramps);
        }
        // The mixdown applies only a constant gain.
        if is_folded_gain_moving {
            for stage in &graph.folded_stages {
                run_stage(
                    level,
                    stage.gain_ramp.as_deref().map_or(stage, |ramp| ramp.prepare_stage(&ramps)),
                    &mut span,
                );
            }
            router.outputs = &graph.unfolded_outputs;
        }
        self.busy_lanes = (self.busy_lanes & !active_lanes) | (busy_lanes.get() & active_lanes);
        router.write_outputs(&self.loudness, &mut rows[0], mixdown, signals);
        if is_dirty {
            self.clear_triggers(graph);
            self.dirty_lanes &= !active_lanes;
        }
        for lane in iter_lanes(frozen_lanes) {
            for (register, saved) in self.registers.iter().zip(&*saved_registers) {
                register.lane(lane).set(saved.lane(lane).get());
            }
        }
    }

    /// Zeroes the note's trigger and every trigger port, in all lanes.
    fn clear_triggers(&self, graph: &CompiledGraph) {
        let ports = graph.plan.ports.iter().filter(|port| port.kind == PortKind::Trigger).map(|port| port.register);
        for register in ports.chain([NoteRegister::Trigger as u16]) {
            self.registers[usize::from(register)].copy_from(&LaneCell::default());
        }
    }

    /// Copies the voice in `source_lane` of `source`, or of this batch for `None`, into `lane`.
    ///
    /// This is valid only between blocks. The caller moves the voice's storage.
    pub fn copy_voice(&mut self, lane: usize, source: Option<&Self>, source_lane: usize) {
        let source = source.unwrap_or(self);
        for (register, source_register) in self.registers.iter().zip(&source.registers) {
            register.lane(lane).set(source_register.lane(source_lane).get());
        }
        let copy_bit = |mask: u16, source_mask: u16| (mask & !(1 << lane)) | (source_mask >> source_lane & 1) << lane;
        let voice = source.voices[source_lane];
        let started_lanes = copy_bit(self.started_lanes, source.started_lanes);
        let dirty_lanes = copy_bit(self.dirty_lanes, source.dirty_lanes);
        let last_loudness = source.last_loudness[source_lane];
        let silent_frames = source.silent_frames[source_lane];
        self.voices[lane] = voice;
        self.started_lanes = started_lanes;
        self.dirty_lanes = dirty_lanes;
        self.waiting_lanes &= !(1 << lane);
        self.last_loudness[lane] = last_loudness;
        self.silent_frames[lane] = silent_frames;
    }
}
