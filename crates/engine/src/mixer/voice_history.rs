//! Stores the call that started each voice, and hands the voice over when a reload runs that call again.

use hearken_core::time::Frame;
use hearken_script::ir::declarations::SourceCall;
use hearken_script::music::Midi;
use hearken_vm::{Call, Fault, ObjectSlot, VoiceAction, VoiceKind, VoiceOrigin, VoiceVisitor};

use super::call_arguments::CallArguments;
use super::midi_control::MAX_MIDI_VALUE;
use super::reload::CROSSFADE_SECONDS;
use super::source::{ActiveVoice, Player, Source, VoiceBackend};
use super::{BlockTime, Mixer, Pools};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum VoiceStatus {
    /// The current version of the script has started the voice.
    #[default]
    Original,
    /// The voice continues one of the previous version.
    Migrated,
    /// The voice is migrated, and stops in this block unless a setup call adopts it.
    Superseded,
    /// A setup call has returned this migrated voice, instead of starting another.
    Adopted,
    /// The engine has stopped the voice. The script is not notified of its end, since it might start another.
    Discarded,
}

#[derive(Clone, Copy, Default)]
pub struct VoiceHistory {
    /// `None` if no call has started the voice, as for a filter or a continuous patch.
    origin: Option<VoiceOrigin>,
    /// The gain and the pitch ratio that the call passed.
    arguments: (f32, f32),
    pub status: VoiceStatus,
}

impl ActiveVoice {
    #[inline]
    pub fn is_discarded(&self) -> bool {
        self.history.status == VoiceStatus::Discarded
    }

    fn get_kind(&self, player: &Player) -> VoiceKind {
        let is_looping = matches!(
            (player, &self.backend),
            (Player::Clips(clips), VoiceBackend::Clip(_, playhead)) if clips.is_looping && !playhead.is_leaving_loop
        );
        if self.midi_channel.is_some() {
            VoiceKind::MidiFileNote
        } else if (is_looping || self.is_gate_open) && self.remaining_frames.is_none() {
            VoiceKind::Sustained
        } else {
            VoiceKind::OneShot
        }
    }
}

impl Source {
    /// Fades out the clip or the held note at `index`. A patch that decays or plays continuously is left to play.
    pub(super) fn discard_voice(&mut self, index: usize, time: BlockTime, pools: &mut Pools) {
        let is_persistent = self.polyphony().is_none();
        let voice = &mut self.voices[index];
        if is_persistent && voice.is_gate_open {
            self.release_voice(index, false, time, pools);
        } else if voice.is_gate_open || matches!(self.player, Player::Clips(_)) {
            voice.fade_out(CROSSFADE_SECONDS, time, pools);
            voice.history.status = VoiceStatus::Discarded;
        }
    }

    fn has_voice_with_status(&self, status: VoiceStatus, pools: &Pools) -> bool {
        self.voices.iter().any(|voice| voice.history.status == status && !voice.is_ending(pools))
    }

    /// Returns the index of the superseded voice that `call` would duplicate. A trigger prefers equal `arguments`.
    fn find_superseded_voice(&self, method: SourceCall, call: &Call<'_>, arguments: (f32, f32)) -> Option<usize> {
        let is_match = |voice: &ActiveVoice| match method {
            SourceCall::NoteOn => {
                voice.is_gate_open
                    && voice.pitch == f64::from_bits(call.registers[1])
                    && voice.velocity == f64::from_bits(call.registers[2]) / MAX_MIDI_VALUE
            }
            _ => !voice.is_gate_open,
        };
        let voices = self.voices.iter().enumerate();
        let candidates = voices.filter(|(_, voice)| voice.history.status == VoiceStatus::Superseded && is_match(voice));
        candidates.min_by_key(|(_, voice)| voice.history.arguments != arguments).map(|(index, _)| index)
    }
}

impl Mixer {
    /// Handles a call that can start a voice on the source at `index`, and stores the call's origin in the voice.
    pub(super) fn handle_start_call(
        &mut self,
        index: usize,
        method: SourceCall,
        call: &mut Call<'_>,
        time: BlockTime,
    ) -> Result<(), Fault> {
        if call.is_setup() && self.reuse_migrated_voice(index, method, call, time) {
            return Ok(());
        }
        self.handle_source_call(index, method, call, time)?;
        let serial = call.read_voice(0).serial;
        if serial != 0
            && let Some(state) = self.objects.get_mut(call.object)
            && let Some(voice) = state.sources[index].find_voice_mut(serial)
        {
            let arguments = (voice.base_gain, voice.pitch_ratio as f32);
            voice.history = VoiceHistory { origin: Some(call.get_origin()), arguments, status: VoiceStatus::Original };
        }
        Ok(())
    }

    /// Keeps a setup call from duplicating a migrated voice. Returns whether the call has been handled.
    #[cold]
    fn reuse_migrated_voice(&mut self, index: usize, method: SourceCall, call: &mut Call<'_>, time: BlockTime) -> bool {
        let Some(state) = self.objects.get_mut(call.object) else { return false };
        let trigger_arguments = match method {
            SourceCall::Midi => {
                let message = call.objects[call.registers[1] as usize].get();
                let is_from_file = matches!(message, Some(&Midi { channel: Some(_), .. }));
                let is_skipped = is_from_file && call.is_partial_rerun();
                if is_skipped {
                    call.return_voice(index, None);
                }
                return is_skipped;
            }
            SourceCall::NoteOn => None,
            SourceCall::TriggerAfter => {
                // If the leader has been started again, the follower must be queued again too.
                let id = call.read_voice(1);
                let leader = state.sources.get_mut(id.source).and_then(|source| source.find_voice_mut(id.serial));
                if leader.is_some_and(|leader| leader.history.status == VoiceStatus::Original) {
                    return false;
                }
                let Ok(gain) = call.read_gain(2) else { return false };
                Some((gain, 1.0))
            }
            _ => {
                let (Ok(gain), Ok(pitch_ratio)) = (call.read_gain(1), call.read_pitch_ratio(2)) else { return false };
                Some((gain, pitch_ratio))
            }
        };
        let arguments = trigger_arguments.map_or_default(|(gain, pitch_ratio)| (gain, pitch_ratio as f32));
        let source = &mut state.sources[index];
        let Some(voice_index) = source.find_superseded_voice(method, call, arguments) else {
            // Later code has started a voice in place of the one that this call once started.
            let is_skipped = call.is_rerun()
                && source.has_voice_with_status(VoiceStatus::Migrated, &self.pools)
                && !source.has_voice_with_status(VoiceStatus::Superseded, &self.pools);
            if is_skipped {
                call.return_voice(index, None);
            }
            return is_skipped;
        };

        let voice = &mut source.voices[voice_index];
        // An argument that was not edited must not undo a later `SetGain` or `SetPitch` on the voice.
        if let Some((gain, pitch_ratio)) = trigger_arguments {
            let (old_gain, old_pitch_ratio) = std::mem::replace(&mut voice.history.arguments, arguments);
            if gain != old_gain {
                voice.base_gain = gain;
                voice.update_mix(&source.player, CROSSFADE_SECONDS, true, time, &mut self.pools);
            }
            if pitch_ratio as f32 != old_pitch_ratio {
                voice.pitch_ratio = pitch_ratio;
            }
        }
        match (&source.player, &mut voice.backend) {
            (Player::Patch(patch), _) => voice.write_pitch(patch, time.offset, &mut self.pools),
            (Player::Clips(clips), VoiceBackend::Clip(_, playhead)) => playhead.copy_pan(clips),
            _ => {}
        }
        voice.history.origin = Some(call.get_origin());
        voice.history.status = VoiceStatus::Adopted;
        call.return_voice(index, Some(voice.serial));
        true
    }

    /// Implements `Host::visit_voices`.
    pub(super) fn apply_voice_actions(&mut self, object: ObjectSlot, frame: Frame, visitor: &mut VoiceVisitor<'_>) {
        let time = self.clock.get_time(frame);
        self.unpark_object(object);
        let Some(state) = self.objects.get_mut(object) else { return };
        let source_count = state.sources.len();
        for source in &mut state.sources {
            for index in 0..source.voices.len() {
                let voice = &mut source.voices[index];
                let kind = voice.get_kind(&source.player);
                let is_ending = voice.is_ending(&self.pools);
                let Some(origin) = voice.history.origin.as_mut().filter(|_| !is_ending) else { continue };
                match visitor(origin, kind) {
                    VoiceAction::Keep => {}
                    VoiceAction::Stop => source.discard_voice(index, time, &mut self.pools),
                    VoiceAction::Supersede => voice.history.status = VoiceStatus::Superseded,
                }
            }
        }
        self.report_stopped_notes(object, 0..source_count, frame);
    }
}
