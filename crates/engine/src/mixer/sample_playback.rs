//! Renders the clip voices of an object.

use fearless_simd::Level;
use hearken_core::dispatch;

use super::ObjectMixState;
use super::activity::iter_active_mut;
use super::call_arguments::{MAX_PITCH_RATIO, MIN_PITCH_RATIO};
use super::channel::Channel;
use super::clip_reader::ResampleBatch;
use super::object_store::unpack_address;
use super::playhead::PlaybackContext;
use super::source::{ActiveVoice, ClipPlayer, Player, Source, VoiceBackend};
use super::voices::VoiceId;

/// Returns the seconds of clip that a voice plays per output frame. `seconds_per_frame` is that value at unit pitch.
#[inline(always)]
pub fn compute_speed(clips: &ClipPlayer, voice_ratio: f64, seconds_per_frame: f64) -> f64 {
    (clips.pitch_ratio * voice_ratio).clamp(MIN_PITCH_RATIO, MAX_PITCH_RATIO) * seconds_per_frame
}

#[inline(never)]
fn flush_batch(
    simd_level: Level,
    batch: &mut ResampleBatch<'_>,
    context: &mut PlaybackContext,
    channels: &mut [Channel],
) {
    if !batch.is_empty()
        && let Some(channel) = channels.get_mut(batch.channel)
    {
        let PlaybackContext { resampler, filter_scratch, .. } = context;
        dispatch!(simd_level, simd => batch.flush(simd, resampler, filter_scratch, &mut channel.signal));
    }
}

impl ObjectMixState {
    /// Returns the output frames until a clip voice ends, or `None` if there is no such voice.
    fn get_remaining_frames(&self, id: VoiceId, seconds_per_frame: f64) -> Option<f64> {
        let source = self.sources.get(id.source)?;
        let voice = source.voices.iter().find(|voice| voice.serial == id.serial)?;
        let (Player::Clips(clips), VoiceBackend::Clip(_, playhead)) = (&source.player, &voice.backend) else {
            return None;
        };
        let speed = compute_speed(clips, voice.pitch_ratio * playhead.note_ratio, seconds_per_frame);
        Some(playhead.get_remaining_frames(clips, speed))
    }

    /// Keeps each queued voice as many output frames before its start as its leader is before its end.
    fn align_queued_voices(&mut self, seconds_per_frame: f64) {
        for source in 0..self.sources.len() {
            for index in 0..self.sources[source].voices.len() {
                let VoiceBackend::Clip(_, playhead) = &self.sources[source].voices[index].backend else { break };
                let Some(leader) = playhead.leader else { continue };
                let leader_frames = self.get_remaining_frames(leader, seconds_per_frame);
                if let Source { player: Player::Clips(clips), voices, .. } = &mut self.sources[source]
                    && let ActiveVoice { pitch_ratio, backend: VoiceBackend::Clip(_, playhead), .. } =
                        &mut voices[index]
                {
                    playhead.align_to_leader(
                        clips,
                        compute_speed(clips, *pitch_ratio, seconds_per_frame),
                        leader_frames,
                    );
                }
            }
        }
    }

    /// Adds one block of each clip voice to its channel, and removes the voices that have ended.
    pub(super) fn render_clips(&mut self, simd_level: Level, sample_rate: f64, context: &mut PlaybackContext) {
        let seconds_per_frame = self.pitch_scale / sample_rate;
        let is_observed = self.is_observed();
        if self.pending.queued_clips {
            self.align_queued_voices(seconds_per_frame);
        }
        let mut batch = ResampleBatch::default();
        for (_, source) in iter_active_mut(&mut self.sources, self.first_active_source) {
            let Source { player, voices, ended_count, loop_count, .. } = source;
            let Player::Clips(clips) = &*player else { continue };
            let mut index = 0;
            while let Some(ActiveVoice { pitch_ratio, backend: VoiceBackend::Clip(voice, playhead), .. }) =
                voices.get_mut(index)
            {
                let (_, channel_index) = unpack_address(voice.route.outlet);
                let speed = compute_speed(clips, *pitch_ratio * playhead.note_ratio, seconds_per_frame);
                if channel_index != batch.channel || batch.is_full() {
                    flush_batch(simd_level, &mut batch, context, &mut self.channels);
                    batch.channel = channel_index;
                }
                let continues = match self.channels.get_mut(channel_index).filter(|_| !voice.is_paused) {
                    Some(channel) => {
                        let is_rendered = is_observed || !channel.virtualization_gain.is_settled_at_zero();
                        if is_rendered
                            && !voice.gain.is_moving()
                            && !voice.is_ending
                            && playhead
                                .try_batch_block(clips, speed, voice.gain.value(), &context.resampler, &mut batch)
                                .is_some()
                        {
                            index += 1;
                            continue;
                        }
                        let output = is_rendered.then_some((&voice.gain, &mut channel.signal));
                        let has_more = playhead.render_block(simd_level, clips, speed, context, output);
                        voice.gain.advance();
                        has_more && !(voice.is_ending && voice.gain.is_settled_at_zero())
                    }
                    None => {
                        playhead.retain_pages(clips, speed, context);
                        !voice.is_ending
                    }
                };
                if playhead.new_loop_count > 0 || !continues {
                    *loop_count += std::mem::take(&mut playhead.new_loop_count);
                    self.pending.script_wake_up |= self.traits.observes_audio;
                }
                if continues {
                    index += 1;
                } else {
                    *ended_count += u64::from(!voices.remove(index).is_discarded());
                    self.voice_count -= 1;
                }
            }
        }
        flush_batch(simd_level, &mut batch, context, &mut self.channels);
    }
}
