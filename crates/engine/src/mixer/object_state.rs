//! The sources and channels of one sound object.

use std::sync::Arc;

use hearken_core::dsp::signal::{Gain, Ramp, SILENCE_THRESHOLD, Signal};
use hearken_core::rng::derive_seed;
use hearken_core::time::{BLOCK_FRAMES, Clock, Frame};
use hearken_dsp::graph::CompactionEvent;
use hearken_script::ir::declarations::{BusCall, HostCall, SourceCall};
use hearken_script::ir::object::{Asset, ObjectProgram, SourceSlot};
use hearken_script::ir::plan::Plan;
use hearken_script::library::Script;
use hearken_vm::ObjectSlot;

use super::activity::{iter_active, iter_active_mut};
use super::channel::{Channel, Transport};
use super::object_store::{pack_address, unpack_address};
use super::source::{Player, Source, VoiceBackend};
use super::spatializer::OutputConfig;
use super::{BlockTime, MASTER_BUS, Pools};
use crate::Perspective;
use crate::messages::RawDryBlock;

/// How long a released object's patches may ring before they are faded out.
const MAX_TAIL_SECONDS: f64 = 60.0;
const TAIL_FADE_SECONDS: f64 = 1.0;
/// An ended voice is removed from its list at once unless more voices than this would have to move.
const MAX_MOVED_VOICE_COUNT: usize = 64;
const MIN_PITCH_SCALE: f64 = 1.0 / 16.0;
const MAX_PITCH_SCALE: f64 = 4.0;

/// The engine resources that an object uses.
pub struct ObjectResources {
    /// The engine's pool index for each plan of the script.
    pub pools: Vec<usize>,
    /// The engine's index for each bus of the script.
    pub buses: Vec<usize>,
    /// The engine's index for each snapshot of the script.
    pub snapshots: Vec<usize>,
    pub seed: u64,
}

/// Fixed properties of an object's script.
#[derive(Default)]
pub(super) struct ScriptTraits {
    pub has_clips: bool,
    /// Whether the script queries its own audio, which must then be synthesized even when inaudible.
    pub observes_audio: bool,
    /// Whether the script reads a control output or a meter, either of which can change in any block.
    reads_outputs: bool,
}

impl ScriptTraits {
    fn from_program(program: &ObjectProgram) -> Self {
        let is_output_read = |call: &HostCall| {
            matches!(
                call,
                HostCall::Source(SourceCall::Read(_))
                    | HostCall::Bus(_, BusCall::Peak | BusCall::Rms | BusCall::Loudness)
            )
        };
        Self {
            has_clips: program.sources.iter().any(|source| matches!(source.asset, Asset::Audio(_))),
            observes_audio: program.host_calls.iter().any(HostCall::observes_sound),
            reads_outputs: program.host_calls.iter().any(is_output_read),
        }
    }
}

/// Independent dirty flags, each of which enables one step that a block otherwise skips.
#[derive(Default)]
pub(super) struct PendingWork {
    /// A note has a length to count down.
    pub timed_notes: bool,
    /// A voice's routing or pause state may not match its channel.
    pub voice_sync: bool,
    /// A port is ramping.
    pub port_ramps: bool,
    /// A channel is ramping, or has a spatializer tail.
    channel_ramps: bool,
    /// A clip has been queued behind another. This flag is never cleared.
    pub queued_clips: bool,
    /// A value that the script can wait for may have changed in this block.
    pub script_wake_up: bool,
    /// A source or a channel may have become active or idle.
    pub activity_scan: bool,
    /// A voice has ended, and is still in its source's list.
    ended_voices: bool,
}

impl PendingWork {
    /// Whether the next block has any step to run.
    pub fn has_block_work(&self) -> bool {
        self.timed_notes || self.voice_sync || self.port_ramps || self.channel_ramps || self.activity_scan
    }
}

#[derive(Default)]
enum Lifecycle {
    /// The script is running.
    #[default]
    Live,
    /// The script has finished. The object is destroyed when its voices have ended.
    Released {
        /// The frames since the release, or since the last clip ended if that is later.
        tail_frames: u64,
    },
}

/// The mixer's state for one object, or for the effects of one bus. The game thread allocates and drops it.
#[derive(Default)]
pub struct ObjectMixState {
    pub(super) slot: ObjectSlot,
    /// `None` for a bus.
    pub(super) script: Option<Script>,
    pub(super) traits: ScriptTraits,
    /// The engine's index for each bus of the script.
    pub(super) bus_indices: Vec<usize>,
    /// The engine's index for each snapshot of the script.
    pub(super) snapshot_indices: Vec<usize>,
    pub(super) sources: Box<[Source]>,
    pub(super) channels: Box<[Channel]>,
    pub(super) perspective: Option<Perspective>,
    pub(super) clock: Clock,
    pub(super) clock_speed: f64,
    /// The pitch ratio for the last nonzero `clock_speed`.
    pub(super) pitch_scale: f64,
    /// The number of voices of all sources and filters.
    pub(super) voice_count: usize,
    /// `voice_count` at the last activity scan.
    pub(super) scanned_voice_count: usize,
    pub(super) first_active_source: usize,
    pub(super) first_active_channel: usize,
    /// Whether the object is in the mixer's list of active objects.
    pub(super) is_active: bool,
    pub(super) pending: PendingWork,
    lifecycle: Lifecycle,
}

impl ObjectMixState {
    /// Creates the state of a bus: one channel for each speaker pair, each with its own instance of every filter.
    ///
    /// `filters` has each filter's plan and pool. Filter `f` of pair `p` is the source at `f * pair_count + p`.
    pub fn for_bus(filters: &[(Arc<Plan>, usize)], pair_count: usize) -> Self {
        let mut sources = Vec::with_capacity(filters.len() * pair_count);
        for (plan, pool) in filters {
            for pair in 0..pair_count as u16 {
                let seed = sources.len() as u64;
                sources.push(Source::new(Player::from_patch(plan, *pool), Some(pair), seed));
            }
        }
        let create_channel = |pair: usize| {
            let filters = (pair..sources.len()).step_by(pair_count).map(|source| source as u16).collect();
            Channel { gate: Ramp::constant(1.0), filters, ..Channel::new(MASTER_BUS, Transport::Playing) }
        };
        let channels = (0..pair_count).map(create_channel).collect();
        Self { sources: sources.into(), channels, ..Self::default() }
    }

    pub fn new(script: &Script, ObjectResources { pools, buses, snapshots, seed }: ObjectResources) -> Self {
        let program = script.program();
        let create_source = |(index, declaration): (u64, &SourceSlot)| {
            let source_seed = derive_seed(seed, index);
            let player = match &declaration.asset {
                Asset::Patch(plan) => Player::from_patch(&program.plans[usize::from(*plan)], pools[usize::from(*plan)]),
                Asset::Audio(takes) => Player::from_clips(takes, source_seed),
            };
            Source::new(player, declaration.channel, source_seed)
        };
        let channels = program.channels.iter().map(|declaration| {
            let transport = if declaration.starts_playing { Transport::Playing } else { Transport::Stopped };
            Channel::new(buses[usize::from(declaration.bus)], transport)
        });
        let mut state = Self {
            script: Some(script.clone()),
            traits: ScriptTraits::from_program(program),
            clock: program.clock,
            sources: (0..).zip(&program.sources).map(create_source).collect(),
            channels: channels.collect(),
            pitch_scale: 1.0,
            bus_indices: buses,
            snapshot_indices: snapshots,
            ..Self::default()
        };
        for source in 0..state.sources.len() {
            state.include_reference_rms(source);
        }
        state.set_array_reference_rms(program);
        state
    }

    /// Raises the reference RMS of a source's channel to that of the source.
    pub(super) fn include_reference_rms(&mut self, source: usize) {
        let source = &self.sources[source];
        if let Some(channel) = source.channel {
            let channel = &mut self.channels[usize::from(channel)];
            channel.reference_rms = channel.reference_rms.max(source.reference_rms());
        }
    }

    /// Whether a listener or the script itself can observe the object's audio.
    pub(super) fn is_observed(&self) -> bool {
        self.perspective.is_some_and(|perspective| perspective.is_overheard) || self.traits.observes_audio
    }

    fn is_released(&self) -> bool {
        matches!(self.lifecycle, Lifecycle::Released { .. })
    }

    /// Whether the object can be destroyed.
    pub(super) fn is_finished(&self) -> bool {
        self.is_released() && self.voice_count == 0 && !self.channels.iter().any(Channel::has_tail)
    }

    pub(super) fn has_work(&self) -> bool {
        self.voice_count > 0
            || self.pending.port_ramps
            || self.pending.channel_ramps
            || self.is_released()
            || self.traits.reads_outputs
    }

    /// Releases all sources, after the script has finished.
    pub(super) fn release(&mut self, time: BlockTime, pools: &mut Pools) {
        if !self.is_released() {
            self.lifecycle = Lifecycle::Released { tail_frames: 0 };
        }
        self.pending.voice_sync = true;
        for source in &mut self.sources {
            source.release(time, pools);
        }
    }

    /// Applies the speed of the object's clock. A speed of 0 pauses the audio, and any other speed scales its pitch.
    pub(super) fn set_clock_speed(&mut self, speed: f64, time: BlockTime, pools: &mut Pools) {
        self.clock_speed = speed;
        if speed != 0.0 {
            self.pitch_scale = speed.clamp(MIN_PITCH_SCALE, MAX_PITCH_SCALE);
            for source in &mut self.sources {
                source.set_pitch_scale(self.pitch_scale, time, pools);
            }
        }
        self.pending.voice_sync = true;
        for channel in self.channels.iter_mut().filter(|channel| channel.transport == Transport::Playing) {
            channel.update_gate(speed, self.voice_count > 0, 0.0, time);
        }
    }

    /// Retargets each channel's spatializer. A channel whose object has lost its position returns to the centre.
    pub(super) fn update_spatialization(&mut self, output_config: OutputConfig, time: BlockTime) {
        for channel in &mut self.channels {
            if self.perspective.is_some() || channel.spatializer.is_some() {
                channel.spatializer.get_or_insert_default().set_targets(
                    &self.perspective.unwrap_or_default(),
                    &channel.radiation,
                    output_config,
                    self.is_active && channel.had_signal,
                    time,
                );
            }
        }
    }

    /// Does the pending work and clears the channels' signals. Returns the length of the longest filter chain.
    pub(super) fn prepare_block(&mut self, time: BlockTime, pools: &mut Pools) -> u8 {
        self.pending.script_wake_up |= self.traits.reads_outputs;
        if std::mem::take(&mut self.pending.timed_notes) {
            for (_, source) in iter_active_mut(&mut self.sources, self.first_active_source) {
                self.pending.timed_notes |= source.advance_timed_notes(self.clock_speed, time, pools);
            }
        }
        if self.is_released() {
            self.limit_tail(time, pools);
        }
        if std::mem::take(&mut self.pending.voice_sync) {
            self.sync_voices(pools);
        }
        if std::mem::take(&mut self.pending.port_ramps) {
            self.advance_port_ramps(pools);
        }
        let mut max_filter_count = 0;
        for (_, channel) in iter_active_mut(&mut self.channels, self.first_active_channel) {
            channel.signal.clear();
            max_filter_count = max_filter_count.max(channel.filters.len() as u8);
        }
        max_filter_count
    }

    /// Fades out a released object whose tail would never end, such as a frozen spectrum or an unstable feedback loop.
    fn limit_tail(&mut self, time: BlockTime, pools: &mut Pools) {
        let Lifecycle::Released { tail_frames } = &mut self.lifecycle else { return };
        let is_playing_clip = |source: &Source| matches!(source.player, Player::Clips(_)) && !source.voices.is_empty();
        let has_clip = iter_active(&self.sources, self.first_active_source).any(|(_, source)| is_playing_clip(source));
        *tail_frames = if has_clip { 0 } else { *tail_frames + BLOCK_FRAMES as u64 };
        if *tail_frames as f64 > MAX_TAIL_SECONDS * time.sample_rate {
            for source in &mut self.sources {
                source.fade_out(TAIL_FADE_SECONDS, time, pools);
            }
        }
    }

    /// Makes each voice's routing and pause state match its channel.
    ///
    /// This is deferred until the block is rendered, so that `SetSource`, `Play` and a note on the same frame have the
    /// same result in any order.
    fn sync_voices(&mut self, pools: &mut Pools) {
        let is_released = self.is_released();
        for (_, source) in iter_active_mut(&mut self.sources, self.first_active_source) {
            for active_voice in &mut source.voices {
                let voice = active_voice.voice_mut(pools);
                voice.side_chain = source.side_chain;
                if !voice.is_ending
                    && let Some(channel) = source.channel
                {
                    voice.route.outlet = pack_address(self.slot, channel.into());
                }
                let channel = self.channels.get(unpack_address(voice.route.outlet).1);
                let is_filter = voice.route.insert_position != 0;
                voice.is_paused = channel.is_none_or(|channel| channel.gate.is_settled_at_zero());
                let must_end = match channel.map_or(Transport::Stopped, |channel| channel.transport) {
                    // A filter keeps ringing while the gate closes. A note that starts after `Stop` is never heard.
                    Transport::Stopped => voice.is_paused || !is_filter && !voice.is_ending,
                    // A released object can never resume the channel.
                    Transport::Paused => voice.is_paused && is_released,
                    Transport::Playing => false,
                };
                if must_end {
                    voice.is_ending = true;
                    voice.is_paused = true;
                } else if channel.is_some_and(|channel| channel.is_dormant)
                    && !is_filter
                    && matches!(source.player, Player::Patch(_))
                    && !voice.is_paused
                {
                    // A voice that would have decayed ends, and a held voice is paused.
                    voice.is_ending |= !voice.is_held;
                    voice.is_paused = true;
                }
            }
        }
    }

    fn advance_port_ramps(&mut self, pools: &mut Pools) {
        for source in &mut self.sources {
            let Player::Patch(patch) = &mut source.player else { continue };
            for port in 0..patch.ports.len() {
                if patch.ports[port].is_moving() {
                    self.pending.port_ramps = true;
                    patch.ports[port].advance();
                    for voice in &source.voices {
                        voice.glide_port(patch, port, pools);
                    }
                }
            }
        }
    }

    /// Updates a source's voice list after its pool has ended or moved one of its voices.
    pub(super) fn handle_compaction(&mut self, source: usize, sequence: u64, event: CompactionEvent) {
        let Some(index) = self.sources[source].find_voice_index(sequence) else { return };
        let voices = &mut self.sources[source].voices;
        let is_near_end = voices.len() - index <= MAX_MOVED_VOICE_COUNT;
        match (event, &mut voices[index].backend) {
            (CompactionEvent::Moved { to, .. }, VoiceBackend::Patch { lane, .. }) => *lane = to,
            _ if is_near_end => _ = self.remove_voice(source, index),
            // Removing thousands of voices one by one would take quadratic time.
            _ => {
                voices[index].has_ended = true;
                self.pending.ended_voices = true;
                self.count_ended_voice(source);
            }
        }
    }

    /// Removes the voices that [`Self::handle_compaction`] has only marked.
    pub(super) fn remove_ended_voices(&mut self) {
        if std::mem::take(&mut self.pending.ended_voices) {
            for source in &mut self.sources {
                source.voices.retain(|voice| !voice.has_ended);
            }
        }
    }

    pub(super) fn remove_voice(&mut self, source: usize, index: usize) -> VoiceBackend {
        self.count_ended_voice(source);
        self.sources[source].voices.remove(index).backend
    }

    fn count_ended_voice(&mut self, source: usize) {
        self.sources[source].ended_count += 1;
        self.voice_count -= 1;
        self.pending.script_wake_up |= self.traits.observes_audio;
    }

    /// Whether the object has audio in this block, or has more to come.
    #[inline(always)]
    pub(super) fn has_audio(&self) -> bool {
        let is_channel_sounding = |channel: &Channel| {
            channel.has_tail() && channel.signal.channel_count() == 0
                || channel.signal.channels().as_flattened().iter().any(|sample| sample.abs() > SILENCE_THRESHOLD)
        };
        // A clip can contain a long silence, so it counts until it ends.
        let is_clip_running =
            |backend: &VoiceBackend| matches!(backend, VoiceBackend::Clip(voice, _) if !voice.is_paused);
        iter_active(&self.channels, self.first_active_channel).any(|(_, channel)| is_channel_sounding(channel))
            || self.traits.has_clips
                && iter_active(&self.sources, self.first_active_source)
                    .any(|(_, source)| source.voices.iter().any(|voice| is_clip_running(&voice.backend)))
    }

    /// Returns the audio for listeners: the mono sum of the heard channels, after their filters and before all gains.
    #[inline(always)]
    pub(super) fn capture_dry_block(&self, frame: Frame) -> Option<RawDryBlock> {
        if !self.perspective?.is_overheard {
            return None;
        }
        let mut sum = Signal::default();
        let mut onset: Option<u8> = None;
        let mut tag = None;
        for (_, channel) in iter_active(&self.channels, self.first_active_channel) {
            let channel_count = channel.signal.channel_count();
            if channel.is_heard && channel_count > 0 && channel.reference_rms > 0.0 {
                let scale = channel.reference_pressure / channel.get_level_reference_rms() / channel_count as f32;
                let gain = Gain::Constant(scale).multiply(&channel.gate.gain());
                for samples in channel.signal.channels() {
                    sum.add(0, 1, 0, samples, &gain);
                }
                // The first channel with an onset sets the tag. Otherwise the first channel that has a tag does.
                tag = if channel.onset.is_some() && onset.is_none() { channel.tag } else { tag.or(channel.tag) };
                if let Some(offset) = channel.onset {
                    onset = Some(onset.map_or(offset, |earliest| earliest.min(offset)));
                }
            }
        }
        Some(RawDryBlock { object: self.slot, frame, onset, tag, pressure: *sum.channels().first()? })
    }

    #[inline(always)]
    pub(super) fn finish_block(&mut self) {
        self.pending.channel_ramps = false;
        for (_, channel) in iter_active_mut(&mut self.channels, self.first_active_channel) {
            channel.had_signal = channel.signal.channel_count() > 0;
            channel.onset = None;
            let was_gate_moving = channel.gate.is_moving();
            channel.was_ramping = channel.advance_ramps();
            self.pending.channel_ramps |= channel.was_ramping || channel.has_tail();
            self.pending.activity_scan |= !channel.may_have_voices && channel.is_idle();
            self.pending.voice_sync |= was_gate_moving && channel.gate.is_settled_at_zero();
        }
    }
}
