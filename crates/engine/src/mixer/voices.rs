//! Starts, allocates and steals voices.

use hearken_core::rng::derive_seed;
use hearken_dsp::graph::{Voice, VoiceRoute};
use hearken_script::ir::mix::Steal;
use hearken_script::ir::plan::{Lifetime, NoteRegister};
use hearken_script::ir::unit::PortKind;
use hearken_script::music::{MidiChannelState, pitch_to_frequency};
use hearken_vm::ObjectSlot;

use super::channel::Transport;
use super::object_store::pack_address;
use super::playhead::Playhead;
use super::source::{ActiveVoice, PatchPlayer, Player, Source, VoiceBackend};
use super::stealing::find_quietest_ending_voice;
use super::{BlockTime, Mixer, Pools};

/// The MIDI pitch at which a clip plays at its recorded speed, and that a trigger passes to a patch's `Note`.
const MIDDLE_C: f64 = 60.0;
/// The channel index of a voice whose source has no channel.
const NO_CHANNEL: usize = u32::MAX as usize;

/// Identifies a voice within one object.
#[derive(Clone, Copy)]
pub struct VoiceId {
    pub source: usize,
    pub serial: u64,
}

/// The parameters of a note or a trigger.
#[derive(Clone, Copy)]
pub struct VoiceParams {
    /// As a MIDI note number.
    pub pitch: f64,
    /// In 0..=1 for a note, and `None` for a trigger.
    pub velocity: Option<f64>,
    pub gain: f32,
    pub pitch_ratio: f64,
    /// The trigger port to fire instead of the patch's first one.
    pub trigger_port: Option<u16>,
    /// For a note from a MIDI file, the state of its channel.
    pub midi_channel: Option<MidiChannelState>,
}

impl VoiceParams {
    pub fn for_trigger(gain: f32, pitch_ratio: f64, trigger_port: Option<u16>) -> Self {
        Self { pitch: MIDDLE_C, velocity: None, gain, pitch_ratio, trigger_port, midi_channel: None }
    }
}

impl ActiveVoice {
    /// Applies `params` to a new voice, or to a persistent voice that `is_retriggered`.
    fn start(
        &mut self,
        player: &Player,
        params: VoiceParams,
        is_retriggered: bool,
        time: BlockTime,
        pools: &mut Pools,
    ) {
        self.pitch = params.pitch;
        self.pitch_ratio = params.pitch_ratio;
        self.is_gate_open = params.velocity.is_some();
        self.is_sustained = false;
        self.awaits_note_off = self.is_gate_open;
        self.midi_channel = params.midi_channel;
        self.velocity = params.velocity.unwrap_or(1.0);
        let velocity = self.velocity as f32;
        // A patch applies the velocity itself.
        self.base_gain =
            if matches!(player, Player::Clips(_)) { params.gain * velocity * velocity } else { params.gain };
        self.update_mix(player, 0.0, is_retriggered, time, pools);

        match (player, &mut self.backend) {
            (Player::Patch(patch), &mut VoiceBackend::Patch { pool, lane }) => {
                self.write_pitch(patch, time.offset, pools);
                let pool = &mut pools[pool];
                let plan = &patch.plan;
                let mut set_register = |register: u16, value| pool.set_register(lane, time.offset, register, value);
                set_register(NoteRegister::Pitch as u16, params.pitch as f32);
                set_register(NoteRegister::Velocity as u16, velocity);
                set_register(NoteRegister::Gate as u16, f32::from(u8::from(self.is_gate_open)));
                set_register(NoteRegister::Trigger as u16, 1.0);
                // A note fires the first trigger port only if the patch has no MIDI port.
                let default_port = plan
                    .find_port(PortKind::Trigger)
                    .filter(|_| !self.is_gate_open || plan.find_port(PortKind::Midi).is_none());
                if let Some(port) = params.trigger_port.map(usize::from).or(default_port) {
                    set_register(plan.ports[port].register, 1.0);
                }
                pool.reset_silence_timer(lane);
                pool.voice_mut(lane).is_held =
                    plan.lifetime != Lifetime::Finite && (self.is_gate_open || plan.voices.is_none());
            }
            (_, VoiceBackend::Clip(_, playhead)) => {
                playhead.note_ratio = pitch_to_frequency(params.pitch) / pitch_to_frequency(MIDDLE_C);
            }
            _ => {}
        }
    }
}

impl Source {
    /// Whether the voice limit rejects a new voice, rather than steal an old one.
    fn rejects_new_voice(&self, pools: &Pools) -> bool {
        let max_count = self.voice_limit.max_count;
        match self.voice_limit.steal {
            Steal::Newest => {
                self.count_live_voices(pools) >= max_count.min(self.polyphony().unwrap_or(u32::MAX)) as usize
            }
            _ => max_count == 0,
        }
    }
}

impl Mixer {
    /// Starts a note or a trigger, and returns its serial number, or `None` if no voice plays it.
    pub(super) fn start_voice(
        &mut self,
        object: ObjectSlot,
        source_index: usize,
        params: VoiceParams,
        time: BlockTime,
    ) -> Option<u64> {
        let state = self.objects.get_mut(object)?;
        let is_needed = self.voice_limiter.is_output_audible || state.is_observed();
        let source = &mut state.sources[source_index];
        source.started_count += 1;
        let serial = source.started_count;
        let channel = source.channel.map(|channel| &mut state.channels[usize::from(channel)]);
        let is_paused = channel.as_ref().is_some_and(|channel| channel.transport == Transport::Paused);
        // A one-shot is skipped if nothing would observe it, or if it would only play when its channel resumes.
        let is_skipped = match &source.player {
            Player::Patch(patch) => patch.plan.lifetime == Lifetime::Finite && (is_paused || !is_needed),
            Player::Clips(clips) => !clips.is_looping && is_paused,
        };
        if is_skipped || source.rejects_new_voice(&self.pools) {
            return None;
        }
        if let Some(channel) = channel {
            channel.onset.get_or_insert(time.offset as u8);
            channel.last_onset_frame = time.frame();
        }
        let persistent_index = match source.polyphony() {
            None => source.voices.iter().position(|voice| !voice.is_ending(&self.pools)),
            Some(_) => None,
        };
        let index = persistent_index.or_else(|| self.add_voice(object, source_index, VoiceRoute::default(), time))?;
        let Source { player, voices, .. } = &mut self.objects.get_mut(object)?.sources[source_index];
        if let Some(pitch) = voices[index].take_indefinite_note(player) {
            self.outputs.report_note_off(object, source_index, time.frame(), pitch);
        }
        voices[index].serial = serial;
        voices[index].start(player, params, persistent_index.is_some(), time, &mut self.pools);
        Some(serial)
    }

    /// Starts the single voice of a patch that sounds for as long as its channel plays, unless that voice is running.
    pub(super) fn ensure_continuous_voice(&mut self, object: ObjectSlot, source_index: usize, time: BlockTime) {
        let Some(state) = self.objects.get_mut(object) else { return };
        let source = &state.sources[source_index];
        let Player::Patch(PatchPlayer { plan, .. }) = &source.player else { return };
        let is_playing = |channel: u16| state.channels[usize::from(channel)].transport == Transport::Playing;
        let needs_voice = plan.voices.is_none()
            && plan.inputs.is_empty()
            && plan.lifetime != Lifetime::Finite
            && source.channel.is_some_and(is_playing)
            && source.voices.iter().all(|voice| voice.is_ending(&self.pools));
        if needs_voice
            && let Some(index) = self.add_voice(object, source_index, VoiceRoute::default(), time)
            && let Some(state) = self.objects.get_mut(object)
        {
            state.sources[source_index].voices[index].voice_mut(&mut self.pools).is_held = true;
        }
    }

    /// Gives the filter at `filter_index` of each channel the voices that it needs while the channel has a signal.
    pub(super) fn ensure_filter_voices(
        &mut self,
        object: ObjectSlot,
        filter_index: usize,
        insert_position: u16,
        time: BlockTime,
    ) {
        let Some(mut next_index) = self.objects.get_mut(object).map(|state| state.first_active_channel) else { return };
        while let Some(state) = self.objects.get_mut(object)
            && let Some(channel) = state.channels.get_mut(next_index)
        {
            next_index += 1 + channel.idle_run;
            let Some(&source_index) = channel.filters.get(filter_index) else { continue };
            let input_count = channel.signal.channel_count();
            let source = &mut state.sources[usize::from(source_index)];
            let Player::Patch(PatchPlayer { plan, .. }) = &source.player else { continue };
            // A mono filter needs one voice for each channel of a stereo signal.
            let is_mono_filter = plan.inputs.len() + plan.outputs.len() == 2;
            let mut required_count = if is_mono_filter { input_count } else { input_count.min(1) };
            let mut is_running = [false; 2];
            for active_voice in &mut source.voices {
                let voice = active_voice.voice_mut(&mut self.pools);
                voice.is_held = input_count > 0;
                is_running[usize::from(voice.route.channel_offset)] = true;
            }
            // While the right voice has a tail, the signal stays stereo.
            if is_running[1] {
                channel.signal.upmix(2);
                if input_count > 0 {
                    required_count = 2;
                }
            }
            for side in (0..required_count).filter(|side| !is_running[*side]) {
                let route = VoiceRoute { outlet: 0, insert_position, channel_offset: side as u8 };
                self.add_voice(object, source_index.into(), route, time);
            }
        }
    }

    /// Adds a voice to a source, stealing one if necessary, and returns its index in the source. The outlet of `route`
    /// is replaced with the source's channel.
    fn add_voice(
        &mut self,
        object: ObjectSlot,
        source_index: usize,
        route: VoiceRoute,
        time: BlockTime,
    ) -> Option<usize> {
        let freed_lane = self.free_voice_capacity(object, source_index, time);
        let source = &self.objects.get_mut(object)?.sources[source_index];
        let outlet = pack_address(object, source.channel.map_or(NO_CHANNEL, usize::from));
        let lane = match source.pool() {
            Some(pool) => Some(freed_lane.or_else(|| self.acquire_lane(pool, outlet))?),
            None => None,
        };
        let state = self.objects.get_mut(object)?;
        let source = &mut state.sources[source_index];
        let sequence = source.added_count;
        source.added_count += 1;
        let mut voice = Voice::new(pack_address(object, source_index), VoiceRoute { outlet, ..route }, 1.0);
        voice.sequence = sequence;
        voice.side_chain = source.side_chain;
        let backend = match &mut source.player {
            Player::Clips(clips) => VoiceBackend::Clip(voice, Playhead::new(clips, time.offset)),
            Player::Patch(patch) => {
                let lane = lane?;
                let pool = &mut self.pools[patch.pool];
                let seed = derive_seed(source.seed, source.started_count * 2 + u64::from(route.channel_offset));
                pool.start_voice(lane, voice, seed, time.offset);
                for (port, value) in patch.plan.ports.iter().zip(&patch.ports) {
                    if port.kind == PortKind::Float {
                        pool.set_register(lane, time.offset, port.register, value.value());
                    }
                }
                VoiceBackend::Patch { pool: patch.pool, lane }
            }
        };
        source.voices.push(ActiveVoice {
            serial: 0,
            sequence,
            has_ended: false,
            start_frame: time.frame(),
            pitch: MIDDLE_C,
            pitch_ratio: 1.0,
            velocity: 1.0,
            base_gain: 1.0,
            midi_channel: None,
            awaits_note_off: false,
            is_gate_open: false,
            is_sustained: false,
            remaining_frames: None,
            backend,
        });
        // The next voice would cut one that is fading slowly, so that one finishes its fade now.
        if source.polyphony().is_some()
            && source.voices.len() == source.voices.capacity()
            && let Some(index) = find_quietest_ending_voice(&source.voices, &self.pools)
        {
            source.voices[index].fade_out(0.0, time, &mut self.pools);
        }
        state.voice_count += 1;
        state.pending.activity_scan = true;
        let is_open = |channel: u16| state.channels[usize::from(channel)].gate.target() > 0.0;
        state.pending.voice_sync |= !source.channel.is_some_and(is_open);
        Some(source.voices.len() - 1)
    }

    /// Makes the clip voice `follower` start exactly when `leader` ends, and makes `leader` leave its loop.
    pub(super) fn queue_voice(&mut self, object: ObjectSlot, follower: VoiceId, leader: VoiceId) {
        fn find_playhead(sources: &mut [Source], id: VoiceId) -> Option<&mut Playhead> {
            match &mut sources.get_mut(id.source)?.find_voice_mut(id.serial)?.backend {
                VoiceBackend::Clip(_, playhead) => Some(playhead),
                VoiceBackend::Patch { .. } => None,
            }
        }
        let Some(state) = self.objects.get_mut(object) else { return };
        if let Some(playhead) = find_playhead(&mut state.sources, leader) {
            playhead.is_leaving_loop = true;
        }
        if let Some(playhead) = find_playhead(&mut state.sources, follower) {
            playhead.leader = Some(leader);
        }
        state.pending.queued_clips = true;
    }
}
