//! The audio-thread state of sources, voices, channels and buses.
//!
//! Each block runs the sources, then the channel filters in order of insert position, then the channel strips, and then
//! the buses.

mod activity;
mod bus;
mod bus_graph;
mod call_arguments;
mod channel;
mod channel_calls;
mod channel_restart;
mod channel_strips;
mod clip_loop;
mod clip_reader;
mod clock;
mod doppler;
mod host_calls;
mod inspection;
mod midi_control;
mod midi_messages;
mod object_state;
mod object_store;
mod panning;
mod parking;
mod playhead;
mod reload;
mod sample_playback;
mod sends;
mod setup_settings;
mod source;
mod source_arrays;
mod source_calls;
mod spatializer;
mod stealing;
mod stop_all;
#[cfg(test)]
mod tests;
mod virtualization;
mod voice_history;
mod voices;

use std::sync::Arc;

pub use bus::{Bus, Snapshot, SpeakerBlocks};
use channel_strips::ChannelStrips;
use clock::{BlockTime, MixerClock};
pub use doppler::{DelayChunk, DelayChunkAllocator};
use fearless_simd::{Level, Simd};
use hearken_core::dispatch;
use hearken_core::dsp::signal::SILENCE_THRESHOLD;
use hearken_core::time::{BLOCK_FRAMES, Frame};
use hearken_dsp::graph::{Pool, PoolExtension, Voice};
use hearken_script::ir::mix;
use hearken_vm::ObjectSlot;
use inspection::ToolTaps;
pub use object_state::{ObjectMixState, ObjectResources};
use object_store::{ObjectStore, unpack_address};
use parking::ParkedObjects;
use playhead::PlaybackContext;
pub use source::get_voice_capacity;
use spatializer::OutputConfig;
use virtualization::VoiceLimiter;

use crate::event_queue::RendererOutputs;
use crate::messages::{Garbage, MAX_POOL_COUNT, MAX_SNAPSHOT_COUNT};
use crate::profiler::ProfileCounters;
use crate::streams::StreamCache;
use crate::{Layout, Perspective, Radiation, Settings};

/// The index of the master bus.
pub const MASTER_BUS: usize = 0;

/// Pools, buses and snapshots arrive boxed, and unboxing one would free memory on the audio thread.
type BoxVec<T> = Vec<Box<T>>;
type Pools = BoxVec<Pool>;

/// The number of voices at the end of the last block.
#[derive(Default)]
pub struct VoiceCounts {
    pub total: usize,
    pub virtualized: usize,
}

pub struct Mixer {
    pub simd_level: Level,
    pub profile: Arc<ProfileCounters>,
    pub outputs: RendererOutputs,
    pub voice_counts: VoiceCounts,
    clock: MixerClock,
    objects: ObjectStore,
    /// The objects that need processing, in mixing order. The others have no cost per block.
    active_objects: Vec<ObjectSlot>,
    /// The active objects that are not parked, which the current block processes.
    running_objects: Vec<ObjectSlot>,
    parked_objects: ParkedObjects,
    pools: Pools,
    snapshots: BoxVec<Snapshot>,
    voice_limiter: VoiceLimiter,
    playback: PlaybackContext,
    strips: ChannelStrips,
    tool_taps: ToolTaps,
    /// Whether an object has been reloaded in this block.
    has_pending_reloads: bool,
}

impl Mixer {
    pub fn new(settings: &Settings, outputs: RendererOutputs, profile: Arc<ProfileCounters>) -> Self {
        let object_capacity = settings.objects as usize;
        let sample_rate = f64::from(settings.rate.hertz());
        let mut mixer = Self {
            simd_level: Level::new(),
            profile,
            outputs,
            voice_counts: VoiceCounts::default(),
            clock: MixerClock::new(sample_rate),
            objects: ObjectStore::with_capacity(object_capacity),
            active_objects: Vec::with_capacity(object_capacity),
            running_objects: Vec::with_capacity(object_capacity),
            parked_objects: ParkedObjects::new(object_capacity),
            pools: Vec::with_capacity(MAX_POOL_COUNT),
            snapshots: Vec::with_capacity(MAX_SNAPSHOT_COUNT),
            voice_limiter: VoiceLimiter::new(settings.is_audible),
            playback: PlaybackContext::default(),
            strips: ChannelStrips::new(
                OutputConfig { layout: settings.layout, has_headphones: false },
                sample_rate,
                settings.is_live,
            ),
            tool_taps: ToolTaps::default(),
            has_pending_reloads: false,
        };
        let master = Bus::new(&mix::Bus::new(mix::MASTER, 0), &[], settings.layout, settings.voices);
        mixer.set_bus(MASTER_BUS, Box::new(master));
        mixer
    }

    pub fn starvation_count(&self) -> u64 {
        self.playback.starvation_count
    }

    pub fn world_frame(&self) -> Frame {
        self.clock.world_frame
    }

    fn layout(&self) -> Layout {
        self.strips.output_config.layout
    }

    fn activate_object(&mut self, object: ObjectSlot) {
        self.unpark_object(object);
        let Some(state) = self.objects.get_mut(object) else { return };
        state.pending.activity_scan = true;
        if !state.is_active {
            state.is_active = true;
            self.active_objects.push(object);
        }
    }

    pub fn add_object(&mut self, object: ObjectSlot, mut state: Box<ObjectMixState>, frame: Frame) {
        let time = self.clock.get_time(frame);
        let source_count = state.sources.len();
        state.slot = object;
        state.set_clock_speed(self.clock.speeds[state.clock as usize], time, &mut self.pools);
        self.objects.insert(object, state);
        for source in 0..source_count {
            self.ensure_continuous_voice(object, source, time);
        }
        self.activate_object(object);
    }

    fn update_spatialization(&mut self, object: ObjectSlot, frame: Frame) {
        if let Some(state) = self.objects.get_mut(object) {
            state.update_spatialization(self.strips.output_config, self.clock.get_time(frame));
        }
    }

    pub fn set_perspective(&mut self, object: ObjectSlot, perspective: Option<Perspective>, frame: Frame) {
        let Some(state) = self.objects.get_mut(object) else { return };
        state.perspective = perspective;
        state.update_spatialization(self.strips.output_config, self.clock.get_time(frame));
    }

    /// Attributes `metres` of the next change of the object's distance to the object's own motion.
    pub fn add_source_travel(&mut self, object: ObjectSlot, metres: f64) {
        let Some(state) = self.objects.get_mut(object) else { return };
        for spatializer in state.channels.iter_mut().filter_map(|channel| channel.spatializer.as_mut()) {
            spatializer.doppler.source_travel_metres += metres;
        }
    }

    /// The number of pages that the Doppler delay lines need.
    pub fn get_delay_page_demand(&self) -> usize {
        self.strips.doppler.page_demand
    }

    pub fn add_delay_chunk(&mut self, chunk: DelayChunk) {
        self.strips.doppler.pool.add_chunk(chunk);
    }

    pub fn set_radiation(&mut self, object: ObjectSlot, radiation: Radiation, frame: Frame) {
        let Some(state) = self.objects.get_mut(object) else { return };
        for channel in &mut state.channels {
            channel.radiation = radiation;
        }
        state.update_spatialization(self.strips.output_config, self.clock.get_time(frame));
    }

    pub fn set_priority(&mut self, object: ObjectSlot, priority: i64) {
        let Some(state) = self.objects.get_mut(object) else { return };
        for channel in &mut state.channels {
            channel.priority = priority;
        }
    }

    pub fn set_headphones(&mut self, has_headphones: bool, frame: Frame) {
        self.strips.output_config.has_headphones = has_headphones && self.layout() == Layout::Stereo;
        for slot in 0..self.objects.states.len() as u32 {
            self.update_spatialization(ObjectSlot(slot), frame);
        }
    }

    pub fn set_room_bus(&mut self, bus: usize) {
        self.strips.room_bus = Some(bus);
    }

    pub fn set_stream_cache(&mut self, cache: Box<StreamCache>) {
        self.playback.stream_cache = Some(cache);
    }

    pub fn set_pool(&mut self, index: usize, pool: Box<Pool>) {
        match self.pools.get_mut(index) {
            Some(old) => self.outputs.garbage.send(Garbage::Pool(std::mem::replace(old, pool))),
            None => self.pools.push(pool),
        }
    }

    pub fn extend_pool(&mut self, index: usize, mut extension: Box<PoolExtension>) {
        self.pools[index].grow(&mut extension);
        self.outputs.garbage.send(Garbage::PoolExtension(extension));
    }

    pub fn begin_block(&mut self, start: Frame) {
        self.clock.block_start = start;
        self.strips.doppler.begin_block(start);
    }

    /// Renders the current block, and returns whether it has any audio. `wake_script` is called for each object whose
    /// script may observe a change, such as a voice that has ended or looped.
    pub fn render_block(&mut self, wake_script: impl FnMut(ObjectSlot)) -> bool {
        let simd_level = self.simd_level;
        let time = self.clock.block_start_time();
        if let Some(cache) = &mut self.playback.stream_cache {
            cache.begin_block();
        }
        if std::mem::take(&mut self.has_pending_reloads) {
            self.finish_reloads(time);
        }
        self.update_bus_parameters();
        self.select_running_objects(time);

        let mut max_filter_count = 0;
        for object in &self.running_objects {
            let Some(state) = self.objects.get_mut(*object) else { continue };
            max_filter_count = max_filter_count.max(state.prepare_block(time, &mut self.pools));
            if state.traits.has_clips {
                let timer = self.profile.start_timer();
                state.render_clips(simd_level, time.sample_rate, &mut self.playback);
                self.profile.objects[object.index()].add_elapsed(timer);
            }
        }
        // Insert position 0 is the sources, and position `n` is each channel's filter with index `n - 1`.
        for insert_position in 0..=u16::from(max_filter_count) {
            if let Some(filter_index) = usize::from(insert_position).checked_sub(1) {
                for index in 0..self.running_objects.len() {
                    self.ensure_filter_voices(self.running_objects[index], filter_index, insert_position, time);
                }
            }
            for pool in 0..self.pools.len() {
                self.render_pool(pool, insert_position);
            }
        }
        let has_object_audio = dispatch!(simd_level, simd => self.process_channels(simd));
        self.process_room_sends();
        self.process_buses();
        self.tool_taps.capture_block(&mut self.objects, self.strips.output_config.layout);
        self.compact_pools();
        self.update_active_objects(wake_script);
        has_object_audio
            || self.objects.buses[MASTER_BUS].peak > SILENCE_THRESHOLD
            || self.pools.iter().any(|pool| pool.has_waiting_voice())
    }

    fn render_pool(&mut self, pool: usize, insert_position: u16) {
        if self.pools[pool].voice_count() > 0 {
            let timer = self.profile.start_timer();
            self.pools[pool].render(self.simd_level, insert_position, &mut self.objects);
            self.profile.pools[pool].add_elapsed(timer);
        }
    }

    /// Mixes the channels into their buses and sends their dry audio. Returns whether any channel has audio.
    #[inline(always)]
    fn process_channels<S: Simd>(&mut self, simd: S) -> bool {
        self.strips.process(simd, &self.running_objects, &mut self.objects);
        let is_world_running = self.clock.is_world_running();
        let mut has_audio = self.parked_objects.playing_count > 0;
        for object in &self.running_objects {
            let Some(state) = self.objects.get_mut(*object) else { continue };
            has_audio = has_audio || state.has_audio();
            if is_world_running && let Some(block) = state.capture_dry_block(self.clock.world_frame) {
                self.outputs.dry_audio.send(block);
            }
            state.finish_block();
        }
        if is_world_running {
            self.clock.world_frame = self.clock.world_frame.plus(BLOCK_FRAMES as u64);
        }
        has_audio
    }

    /// Frees the lanes of voices that have ended.
    fn compact_pools(&mut self) {
        let mut notify_owner = |voice: &Voice, event| {
            let (object, source) = unpack_address(voice.owner);
            if let Some(state) = self.objects.get_mut(object) {
                state.handle_compaction(source, voice.sequence, event);
            }
        };
        dispatch!(self.simd_level, simd => for pool in self.pools.iter_mut().filter(|pool| pool.voice_count() > 0) {
            pool.finish_block(simd, &mut notify_owner);
        });
    }

    /// Counts voices, deactivates idle objects, and returns finished objects to the game thread.
    fn update_active_objects(&mut self, mut wake_script: impl FnMut(ObjectSlot)) {
        let time = self.clock.block_start_time();
        let bus_voice_count: usize =
            self.objects.buses.iter().map(|bus| bus.state.voice_count + bus.room_send.voice_count).sum();
        let parked_voice_count = self.parked_objects.voice_count;
        self.voice_counts =
            VoiceCounts { total: bus_voice_count + parked_voice_count, virtualized: parked_voice_count };
        // A slot must not be reused while a report or a dry block that refers to it is still in a backlog.
        let can_free_slots = !self.outputs.has_backlog();
        self.active_objects.retain(|&object| {
            if self.parked_objects.contains(object) {
                return true;
            }
            let Some(state) = self.objects.get_mut(object) else { return false };
            state.remove_ended_voices();
            if std::mem::take(&mut state.pending.script_wake_up) {
                wake_script(object);
            }
            self.voice_counts.total += state.voice_count;
            let virtual_voice_count = state.count_virtual_voices(&self.pools);
            self.voice_counts.virtualized += virtual_voice_count;
            if virtual_voice_count > 0 && virtual_voice_count == state.voice_count {
                self.parked_objects.try_park(state, &self.pools, time);
            }
            let is_active = state.has_work();
            state.is_active = is_active;
            match self.objects.states[object.index()].take_if(|state| can_free_slots && state.is_finished()) {
                Some(finished) => {
                    self.outputs.garbage.send(Garbage::Object(object, finished));
                    false
                }
                None => is_active,
            }
        });
    }
}
