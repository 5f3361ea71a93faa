//! Takes objects whose voices are all virtual out of the per-block passes.
//!
//! The state of thousands of objects does not fit in the cache, so visiting each in every block costs far more than
//! mixing the few that are audible. A parked object is represented by a few bytes that compete under the voice limits.
//! It is unparked, and its clips skip the elapsed time, before anything reads or changes it.

use hearken_core::time::{BLOCK_FRAMES, Frame};
use hearken_vm::ObjectSlot;

use super::activity::{iter_active, iter_active_mut};
use super::object_store::ObjectStore;
use super::sample_playback::compute_speed;
use super::source::{Player, VoiceBackend};
use super::virtualization::{MAX_CANDIDATE_COUNT, VoiceCandidate};
use super::{BlockTime, Mixer, ObjectMixState, Pools};

/// Keeps the distance that a clip skips within the range of its fixed-point position.
const MAX_PARKED_BLOCKS: u64 = 256;

#[derive(Clone, Copy)]
pub struct ParkedObject {
    /// The start of the first block that is skipped.
    start_frame: Frame,
    /// The start of the block in which the object needs processing again.
    end_frame: Frame,
    pub voice_count: usize,
    has_running_clip: bool,
}

/// What the voice limits need to know of a parked object's channel.
pub struct ParkedChannel {
    /// Identifies the [`ParkedObject`] that the channel belongs to.
    start_frame: Frame,
    /// Its gain excludes the buses.
    pub candidate: VoiceCandidate,
    pub aux_bus: usize,
    pub aux_gain: f32,
}

pub struct ParkedObjects {
    /// Indexed by slot.
    objects: Vec<Option<ParkedObject>>,
    /// Includes the channels of objects that have been unparked since the start of the last block.
    pub channels: Vec<ParkedChannel>,
    /// The number of voices of all parked objects.
    pub voice_count: usize,
    /// The number of parked objects that have a running clip.
    pub playing_count: usize,
}

impl ParkedObjects {
    pub fn new(object_capacity: usize) -> Self {
        let channels = Vec::with_capacity(MAX_CANDIDATE_COUNT);
        Self { objects: vec![None; object_capacity], channels, voice_count: 0, playing_count: 0 }
    }

    #[inline]
    pub fn contains(&self, object: ObjectSlot) -> bool {
        matches!(self.objects.get(object.index()), Some(Some(_)))
    }

    /// Parks an object at the end of the block at `time`, if nothing but time changes it. Its voices must be virtual.
    pub fn try_park(&mut self, state: &mut ObjectMixState, pools: &Pools, time: BlockTime) {
        let channel_count = iter_active(&state.channels, state.first_active_channel).count();
        if self.channels.len() + channel_count > MAX_CANDIDATE_COUNT {
            return;
        }
        let Some(entry) = self.objects.get_mut(state.slot.index()) else { return };
        let Some(block_count) = state.count_skippable_blocks(pools, time.sample_rate) else { return };
        let start_frame = time.block_start.plus(BLOCK_FRAMES as u64);
        let end_frame = start_frame.plus(block_count * BLOCK_FRAMES as u64);
        let has_running_clip = state.has_audio();
        *entry = Some(ParkedObject { start_frame, end_frame, voice_count: state.voice_count, has_running_clip });
        self.voice_count += state.voice_count;
        self.playing_count += usize::from(has_running_clip);
        state.count_channel_voices(pools);
        for (index, channel) in iter_active(&state.channels, state.first_active_channel) {
            let candidate = VoiceCandidate::new(state.slot, index, channel, channel.get_input_gain());
            let aux = channel.aux_route.current;
            self.channels.push(ParkedChannel { start_frame, candidate, aux_bus: aux.bus, aux_gain: aux.gain.value() });
        }
    }

    /// Brings `object` up to the start of the block at `time`, if it is parked.
    #[inline]
    pub fn unpark(&mut self, object: ObjectSlot, objects: &mut ObjectStore, time: BlockTime) {
        let Some(parked) = self.objects.get_mut(object.index()).and_then(Option::take) else { return };
        self.voice_count -= parked.voice_count;
        self.playing_count -= usize::from(parked.has_running_clip);
        if let Some(state) = objects.get_mut(object) {
            state.skip_frames(time.block_start.0.saturating_sub(parked.start_frame.0), time.sample_rate);
        }
    }
}

impl ObjectMixState {
    /// Returns the number of blocks in which the object will only advance its clips, or `None` if that is none.
    fn count_skippable_blocks(&self, pools: &Pools, sample_rate: f64) -> Option<u64> {
        let is_silent = iter_active(&self.channels, self.first_active_channel).all(|(_, channel)| {
            channel.is_virtual && channel.virtualization_gain.is_settled_at_zero() && !channel.had_signal
        });
        if !is_silent || self.is_observed() || self.pending.has_block_work() {
            return None;
        }
        // Objects that are parked together are unparked in different blocks.
        let mut block_count = MAX_PARKED_BLOCKS - u64::from(self.slot.0) % (MAX_PARKED_BLOCKS / 2);
        for (_, source) in iter_active(&self.sources, self.first_active_source) {
            for active_voice in &source.voices {
                let voice = active_voice.voice(pools);
                match (&source.player, &active_voice.backend) {
                    _ if voice.is_ending => return None,
                    // A stream keeps its pages in the cache, so that it can resume at once.
                    (Player::Clips(clips), VoiceBackend::Clip(_, playhead)) if playhead.is_streamed(clips) => {
                        return None;
                    }
                    _ if voice.is_paused => {}
                    (Player::Clips(clips), VoiceBackend::Clip(_, playhead))
                        if !voice.gain.is_moving() && playhead.leader.is_none() =>
                    {
                        if !clips.is_looping || playhead.is_leaving_loop {
                            let ratio = active_voice.pitch_ratio * playhead.note_ratio;
                            let speed = compute_speed(clips, ratio, self.pitch_scale / sample_rate);
                            let remaining_blocks = playhead.get_remaining_frames(clips, speed) / BLOCK_FRAMES as f64;
                            block_count = block_count.min((remaining_blocks - 1.0) as u64);
                        }
                    }
                    _ => return None,
                }
            }
        }
        (block_count > 0).then_some(block_count)
    }

    fn skip_frames(&mut self, frame_count: u64, sample_rate: f64) {
        for (_, channel) in iter_active_mut(&mut self.channels, self.first_active_channel) {
            channel.virtual_frames = channel.virtual_frames.saturating_add(frame_count as u32);
        }
        for (_, source) in iter_active_mut(&mut self.sources, self.first_active_source) {
            let Player::Clips(clips) = &source.player else { continue };
            for active_voice in &mut source.voices {
                if let VoiceBackend::Clip(voice, playhead) = &mut active_voice.backend
                    && !voice.is_paused
                {
                    let ratio = active_voice.pitch_ratio * playhead.note_ratio;
                    playhead.skip_frames(
                        clips,
                        compute_speed(clips, ratio, self.pitch_scale / sample_rate),
                        frame_count,
                    );
                    source.loop_count += std::mem::take(&mut playhead.new_loop_count);
                }
            }
        }
    }
}

impl Mixer {
    /// Must precede any access to an object from outside the rendering of a block.
    #[inline]
    pub fn unpark_object(&mut self, object: ObjectSlot) {
        self.parked_objects.unpark(object, &mut self.objects, self.clock.block_start_time());
    }

    pub(super) fn unpark_all_objects(&mut self) {
        for index in 0..self.active_objects.len() {
            self.unpark_object(self.active_objects[index]);
        }
    }

    /// Decides which channels are virtual in this block, and from that which objects it processes.
    pub(super) fn select_running_objects(&mut self, time: BlockTime) {
        let Self { active_objects, running_objects, parked_objects, objects, pools, voice_limiter, .. } = self;
        running_objects.clear();
        for &object in &*active_objects {
            if let Some(Some(parked)) = parked_objects.objects.get(object.index()) {
                if time.block_start < parked.end_frame {
                    continue;
                }
                parked_objects.unpark(object, objects, time);
            }
            if let Some(state) = objects.get_mut(object) {
                state.update_activity(pools);
                running_objects.push(object);
            }
        }
        parked_objects.channels.retain(|channel| {
            let parked = parked_objects.objects[channel.candidate.object.index()];
            parked.is_some_and(|parked| parked.start_frame == channel.start_frame)
        });

        let parked_voice_count = parked_objects.voice_count;
        voice_limiter.update(running_objects, parked_objects, objects, pools, time);
        if parked_objects.voice_count != parked_voice_count {
            running_objects.clear();
            running_objects.extend(active_objects.iter().filter(|object| !parked_objects.contains(**object)));
        }
        for &object in &*running_objects {
            if let Some(state) = objects.get_mut(object) {
                state.update_virtualization(pools, time);
            }
        }
    }
}
