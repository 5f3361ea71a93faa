//! The audio-thread half of an engine.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use hearken_core::decibels::Decibels;
use hearken_core::dsp::signal::Block;
use hearken_core::time::{BLOCK_FRAMES, Frame, SampleRate};
use hearken_script::parameters::ParameterAddress;
use hearken_vm::{Host, Machine, ObjectSlot};

use crate::command_queue::{ScheduledCommand, redirect_commands};
use crate::command_ring::CommandReceiver;
use crate::event_queue::RendererOutputs;
use crate::interleave::interleave;
use crate::journal::{ObjectParameter, ObjectRequest, Setting, StopTarget};
use crate::limiter::Limiter;
use crate::messages::{Command, Garbage, ObjectCommand, ObjectParts, Probe, RendererEvent, Status};
use crate::mixer::{MASTER_BUS, Mixer, SpeakerBlocks};
use crate::profiler::ProfileCounters;
use crate::{Layout, Settings};

/// The threads of one frame normally run after all of its commands. They run early once there are this many, so that a
/// flood of short events does not reach the thread limit.
const MAX_UNSTARTED_THREAD_COUNT: usize = 8192;

type StemCallback<'a> = dyn FnMut(usize, &[Block]) + 'a;

/// Runs the scripts and renders the audio. It never allocates, frees, locks or blocks.
pub struct Renderer {
    commands: CommandReceiver,
    machine: Machine,
    mixer: Mixer,
    limiter: Limiter,
    status: Arc<Status>,
    sample_rate: SampleRate,
    layout: Layout,
    next_block_start: Frame,
    /// The limiter's latest output.
    output_block: SpeakerBlocks,
    /// The number of frames of `output_block` that have been consumed.
    output_offset: usize,
}

impl Renderer {
    pub(crate) fn new(
        settings: &Settings,
        commands: CommandReceiver,
        outputs: RendererOutputs,
        status: Arc<Status>,
        profile: Arc<ProfileCounters>,
    ) -> Self {
        Self {
            commands,
            machine: Machine::new(settings.rate, settings.objects as usize, settings.limits),
            mixer: Mixer::new(settings, outputs, profile),
            limiter: Limiter::new(settings.rate),
            status,
            sample_rate: settings.rate,
            layout: settings.layout,
            next_block_start: Frame(0),
            output_block: [[0.0; _]; _],
            output_offset: BLOCK_FRAMES,
        }
    }

    /// The sample rate of the output.
    #[doc(alias = "sample_rate")]
    #[inline]
    pub fn rate(&self) -> SampleRate {
        self.sample_rate
    }

    /// The speaker layout of the mix.
    #[inline]
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Fills `output` with the next frames, as left and right. The samples do not depend on the buffer size.
    pub fn render(&mut self, output: &mut [[f32; 2]]) {
        self.render_interleaved(output.as_flattened_mut(), 2);
    }

    /// Fills `output` with the next interleaved frames of `channel_count` samples each. The mix is downmixed if it has
    /// more channels than that, and surplus channels are silent.
    pub fn render_interleaved(&mut self, output: &mut [f32], channel_count: usize) {
        self.fill_output(output, channel_count.max(1), None);
    }

    /// Fills `output` with the next interleaved frames in the renderer's layout. `on_stem` receives the index of each
    /// bus with its next 64 frames, which run ahead of `output`.
    pub fn render_with_stems(&mut self, output: &mut [f32], mut on_stem: impl FnMut(usize, &[[f32; 64]])) {
        self.fill_output(output, self.layout.channels(), Some(&mut on_stem));
    }

    fn fill_output(
        &mut self,
        mut output: &mut [f32],
        channel_count: usize,
        mut on_stem: Option<&mut StemCallback<'_>>,
    ) {
        while output.len() >= channel_count {
            while self.output_offset == BLOCK_FRAMES {
                // The limiter delays by one block. Skipping its first output keeps frame `n` of the mix at frame `n`.
                self.output_offset = if self.next_block_start == Frame(0) { BLOCK_FRAMES } else { 0 };
                self.render_block();
                if let Some(on_stem) = &mut on_stem {
                    for bus in 0..self.mixer.bus_count() {
                        on_stem(bus, self.mixer.get_bus_output(bus, &mut [[0.0; _]; _]));
                    }
                }
            }
            let frame_count = (output.len() / channel_count).min(BLOCK_FRAMES - self.output_offset);
            let (chunk, remainder) = output.split_at_mut(frame_count * channel_count);
            interleave(&self.output_block[..self.layout.channels()], self.output_offset, chunk, channel_count);
            self.output_offset += frame_count;
            output = remainder;
        }
        output.fill(0.0);
    }

    /// For a renderer that is not live: sends more of the reports and dry audio that did not fit in the queue, and
    /// returns whether there were any. Call it after each update, and update again until it returns `false`.
    pub fn flush(&mut self) -> bool {
        self.mixer.outputs.flush()
    }

    #[cfg(test)]
    pub(crate) fn mixer(&self) -> &Mixer {
        &self.mixer
    }

    #[cfg(test)]
    pub(crate) fn set_simd_level(&mut self, level: fearless_simd::Level) {
        self.mixer.simd_level = level;
    }

    fn render_block(&mut self) {
        let start = self.next_block_start;
        let end = start.plus(BLOCK_FRAMES as u64);
        let timer = self.mixer.profile.start_timer();
        self.commands.receive(|storage| self.mixer.outputs.garbage.send(Garbage::CommandStorage(storage)));
        self.mixer.begin_block(start);
        let had_work = self.machine.is_busy() || !self.commands.get_pending_mut().is_empty();
        let mut initial_thread_count = self.machine.thread_count();
        while let Some(ScheduledCommand { frame, command, .. }) = self.commands.pop_before(end) {
            let frame = frame.max(start);
            self.machine.advance_to(frame, &mut self.mixer);
            self.apply_command(command, frame);
            if self.machine.thread_count() >= initial_thread_count + MAX_UNSTARTED_THREAD_COUNT {
                self.machine.run_due_threads(&mut self.mixer);
                initial_thread_count = self.machine.thread_count();
            }
        }
        self.commands.publish_retired_count();
        self.machine.run_before(end, &mut self.mixer);
        let has_audio = self.mixer.render_block(|object| self.machine.wake_awaiting_threads(object));
        self.limiter.process(self.mixer.get_bus_output(MASTER_BUS, &mut [[0.0; _]; _]), &mut self.output_block);
        self.next_block_start = end;
        self.mixer.profile.finish_block(timer);
        self.publish_status(had_work || has_audio);
    }

    fn publish_status(&self, was_active: bool) {
        let Self { status, mixer, machine, next_block_start, .. } = self;
        if was_active {
            status.active_end_frame.store(next_block_start.0, Relaxed);
        }
        status.voice_count.store(mixer.voice_counts.total as u64, Relaxed);
        status.virtual_voice_count.store(mixer.voice_counts.virtualized as u64, Relaxed);
        status.starvation_count.store(mixer.starvation_count(), Relaxed);
        status.delay_page_demand.store(mixer.get_delay_page_demand() as u64, Relaxed);
        status.world_frame.store(mixer.world_frame().0, Release);
        status.thread_count.store(machine.thread_count() as u64, Relaxed);
        status.dropped_count.store(mixer.outputs.dropped_count(), Relaxed);
        status.next_frame.store(next_block_start.0, Release);
    }

    fn apply_command(&mut self, command: Command, frame: Frame) {
        let Self { machine, mixer, .. } = self;
        match command {
            Command::Object(object, command) => self.apply_object_command(object, command, frame),
            Command::Setting(setting) => self.apply_setting(setting, frame),
            Command::Reload(slots, mut payload) => {
                if let Some(ObjectParts { instance, mix_state }) = payload.parts.take() {
                    redirect_commands(self.commands.get_pending_mut(), slots, &payload.map, (Frame(0), 0));
                    mixer.unpark_object(slots.from);
                    mixer.migrate_object(slots, mix_state, &payload.map, payload.edits.is_setup_edited, frame);
                    machine.migrate_object([slots.from, slots.to], instance, &payload.map, &payload.edits, mixer);
                }
                mixer.outputs.garbage.send(Garbage::ReloadPayload(payload));
            }
            Command::StopAll(target, seconds) => {
                let slots =
                    if let StopTarget::Object(slot) = target { slot.0..slot.0 + 1 } else { 0..mixer.slot_count() };
                for object in slots.map(ObjectSlot) {
                    if mixer.stop_channels(object, target, seconds, frame) {
                        machine.stop_events(object, mixer);
                    }
                }
            }
            Command::SetGlobal(variable, value) => machine.set_global(&variable, value),
            Command::SetPool(index, pool) => mixer.set_pool(index, pool),
            Command::ExtendPool(index, extension) => mixer.extend_pool(index, extension),
            Command::SetBus(index, bus) => mixer.set_bus(index, bus),
            Command::SetSnapshot(index, snapshot) => mixer.set_snapshot(index, snapshot),
            Command::SetMeter(bus, processor) => mixer.set_meter(bus, processor),
            Command::SetMonitor(monitor) => mixer.set_monitor(monitor),
            Command::SetRoomBus(bus) => mixer.set_room_bus(bus),
            Command::SetStreamCache(cache) => mixer.set_stream_cache(cache),
            Command::AddDelayChunk(chunk) => mixer.add_delay_chunk(chunk),
            Command::MarkUpdate(index) => mixer.outputs.events.send(RendererEvent::UpdateApplied(index, frame)),
        }
    }

    fn apply_object_command(&mut self, object: ObjectSlot, command: ObjectCommand, frame: Frame) {
        let Self { machine, mixer, .. } = self;
        mixer.unpark_object(object);
        match command {
            ObjectCommand::Create(ObjectParts { instance, mix_state }) => {
                mixer.add_object(object, mix_state, frame);
                machine.add_object(object, instance, mixer);
            }
            ObjectCommand::SetPerspective(perspective) => mixer.set_perspective(object, perspective, frame),
            ObjectCommand::MoveSource(perspective, metres) => {
                mixer.add_source_travel(object, metres);
                mixer.set_perspective(object, Some(perspective), frame);
            }
            ObjectCommand::Request(request) => match request {
                ObjectRequest::Start(event, arguments) => machine.start_thread(object, event, &arguments, mixer),
                ObjectRequest::Set(variable, value) => machine.set_shared(object, variable, value),
                ObjectRequest::SetRadiation(radiation) => mixer.set_radiation(object, radiation, frame),
                ObjectRequest::SetPriority(priority) => mixer.set_priority(object, priority),
                ObjectRequest::Release | ObjectRequest::Finish => {
                    let waits_for_threads = matches!(request, ObjectRequest::Finish);
                    machine.release_object(object, waits_for_threads, mixer);
                }
            },
            ObjectCommand::SetParameter(ObjectParameter::Memory { address, slot_count }, value) => {
                machine.write_memory(object, address, &value[..slot_count]);
            }
            ObjectCommand::SetParameter(parameter, value) => {
                mixer.set_parameter(object, parameter, f32::from_bits(value[0] as u32), frame);
            }
            ObjectCommand::Probe(probe) => self.fill_probe(object, probe),
        }
    }

    fn apply_setting(&mut self, setting: Setting, frame: Frame) {
        let Self { machine, mixer, .. } = self;
        match setting {
            Setting::Bus(bus, command) => mixer.apply_bus_command(bus, command, frame),
            Setting::Blend(snapshot, weight, seconds) => mixer.set_snapshot_weight(snapshot, weight, seconds, frame),
            Setting::SubscribeToBeats(clock) => machine.subscribe_to_beats(clock),
            Setting::Headphones(has_headphones) => mixer.set_headphones(has_headphones, frame),
            Setting::LimiterCeiling(ceiling) => self.limiter.set_ceiling(Decibels(ceiling)),
            Setting::ClockSpeed(clock, speed) => {
                machine.set_speed(clock, speed);
                mixer.set_speed(clock, speed, frame);
            }
        }
    }

    /// Fills `probe` with the state of `object`, and returns it to the game thread.
    fn fill_probe(&mut self, object: ObjectSlot, mut probe: Box<Probe>) {
        let Self { machine, mixer, .. } = self;
        for (address, value) in &mut probe.values {
            match *address {
                ParameterAddress::Shared(index) => value[0] = machine.read_shared(object, index).unwrap_or(0),
                ParameterAddress::Memory { address, slot_count } => {
                    machine.read_memory(object, address, &mut value[..slot_count]);
                }
                _ => {}
            }
        }
        let capacity = probe.suspension_points.capacity();
        probe.suspension_points.extend(machine.get_suspension_points(object).take(capacity));
        probe.thread_count = machine.get_suspension_points(object).count();
        mixer.fill_probe(object, &mut probe);
        mixer.outputs.garbage.send(Garbage::Probe(probe));
    }
}
