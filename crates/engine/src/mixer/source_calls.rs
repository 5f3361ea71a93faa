//! Handles scripts' calls on sources and voices. Register 0 is the receiver on entry, and the result on return.

use hearken_script::ir::declarations::{SourceCall, VoiceCall};
use hearken_script::ir::midi::{Message, controller};
use hearken_script::ir::types::Slot;
use hearken_script::music::Midi;
use hearken_vm::{Call, Fault};

use super::call_arguments::CallArguments;
use super::clip_reader::Interpolation;
use super::midi_control::MAX_MIDI_VALUE;
use super::midi_messages::MidiInput;
use super::object_store::pack_address;
use super::panning::compute_pan_gains;
use super::source::{Player, TakeOrder, VoiceBackend};
use super::voices::{VoiceId, VoiceParams};
use super::{BlockTime, Mixer};

/// Whether `call`, a call of `method`, is a trigger or a note-on.
fn starts_voice(method: SourceCall, call: &Call<'_>) -> bool {
    match method {
        SourceCall::Trigger(_) | SourceCall::TriggerAfter | SourceCall::NoteOn => true,
        SourceCall::Midi => matches!(
            call.objects[call.registers[1] as usize].get(),
            Some(Midi { message: Some(Message::NoteOn { .. }), .. })
        ),
        _ => false,
    }
}

impl Mixer {
    pub(super) fn handle_source_call(
        &mut self,
        index: usize,
        method: SourceCall,
        call: &mut Call<'_>,
        time: BlockTime,
    ) -> Result<(), Fault> {
        if !call.declaration.observes_sound() {
            self.activate_object(call.object);
        }
        if starts_voice(method, call)
            && let Some(state) = self.objects.get_mut(call.object)
        {
            state.restart_stopped_channel(index, time, &mut self.pools);
        }
        let Some(state) = self.objects.get_mut(call.object) else { return Ok(()) };
        let source = &mut state.sources[index];
        match (method, &mut source.player) {
            // Code that a reload runs again must not duplicate the voices that the reload has migrated.
            (SourceCall::Trigger(_) | SourceCall::TriggerAfter | SourceCall::NoteOn, _)
                if call.is_rerun && source.has_migrated_voices =>
            {
                call.return_voice(index, None);
            }
            (SourceCall::Trigger(port), _) => {
                // The result is no voice if an argument is invalid.
                call.return_voice(index, None);
                let params = VoiceParams::for_trigger(call.read_gain(1)?, call.read_pitch_ratio(2)?, port);
                let serial = self.start_voice(call.object, index, params, time);
                call.return_voice(index, serial);
            }
            (SourceCall::TriggerAfter, _) => {
                call.return_voice(index, None);
                let params = VoiceParams::for_trigger(call.read_gain(2)?, 1.0, None);
                if let Some(serial) = self.start_voice(call.object, index, params, time) {
                    self.queue_voice(call.object, VoiceId { source: index, serial }, call.read_voice(1));
                    call.return_voice(index, Some(serial));
                }
            }
            (SourceCall::NoteOn, _) => {
                call.return_voice(index, None);
                let pitch = f64::from_bits(call.registers[1]);
                let velocity = f64::from_bits(call.registers[2]);
                let length_seconds = call.read_seconds(3)?;
                let message = Message::NoteOn { pitch, velocity };
                self.handle_midi(index, MidiInput { message, length_seconds, channel: None }, call, time)?;
            }
            (SourceCall::NoteOff, _) => {
                self.handle_midi(index, Message::NoteOff { pitch: call.read_number(1)? }, call, time)?;
            }
            (SourceCall::Bend, _) => {
                self.handle_midi(index, Message::Bend { semitones: call.read_number(1)? }, call, time)?;
            }
            (SourceCall::Control, _) => {
                let message = Message::Control { number: call.registers[1] as i64, value: call.read_number(2)? };
                self.handle_midi(index, message, call, time)?;
            }
            (SourceCall::Sustain, _) => {
                let value = MAX_MIDI_VALUE * call.registers[1] as f64;
                self.handle_midi(index, Message::Control { number: controller::SUSTAIN, value }, call, time)?;
            }
            (SourceCall::Midi, _) => {
                if let Some(&Midi { message: Some(message), channel }) = call.objects[call.registers[1] as usize].get()
                {
                    self.handle_midi(index, MidiInput { channel, ..message.into() }, call, time)?;
                }
            }
            (SourceCall::Read(output), _) => {
                call.registers[0] = f64::from(source.read_output(output.into(), &self.pools)).to_bits();
            }
            (SourceCall::SetSideChain, _) => {
                source.side_chain = Some(pack_address(call.object, call.registers[1] as usize));
                state.pending.voice_sync = true;
            }
            (SourceCall::SetPort(port), Player::Patch(patch)) => {
                let port = usize::from(port);
                let declaration = &patch.plan.ports[port];
                let (value, seconds) = call.read_parameter(&declaration.ty, declaration.range, 1)?;
                time.ramp_or_jump(&mut patch.ports[port], value, seconds, false);
                state.pending.port_ramps |= seconds > 0.0;
                source.write_port(port, time.offset, &mut self.pools);
            }
            (SourceCall::SetPitch, Player::Clips(clips)) => clips.pitch_ratio = call.read_pitch_ratio(1)?,
            (SourceCall::SetLoop, Player::Clips(clips)) => clips.is_looping = call.registers[1] != 0,
            (SourceCall::SetLoopPoints, Player::Clips(clips)) => {
                let start = call.read_seconds(1)?;
                let end = call.read_seconds(3)?;
                if start >= end {
                    return Err(Fault::Ignored("a loop's start must come before its end"));
                }
                clips.loop_seconds = Some([start, end]);
            }
            (SourceCall::SetStart, Player::Clips(clips)) => clips.start_seconds = call.read_seconds(1)?,
            (SourceCall::SetPan, Player::Clips(clips)) => {
                let pan = call.read_number(1)?;
                clips.pan_gains = (pan != 0.0).then(|| compute_pan_gains(pan));
            }
            (SourceCall::SetResampling, Player::Clips(clips)) => {
                clips.interpolation = if call.registers[1] != 0 { Interpolation::Cubic } else { Interpolation::Sinc };
            }
            (SourceCall::SetInOrder, Player::Clips(clips)) => {
                clips.take_order = if call.registers[1] != 0 { TakeOrder::Sequential } else { TakeOrder::Random };
            }
            // These methods do not apply to this kind of source.
            (
                SourceCall::SetPort(_)
                | SourceCall::SetPitch
                | SourceCall::SetLoop
                | SourceCall::SetLoopPoints
                | SourceCall::SetStart
                | SourceCall::SetPan
                | SourceCall::SetResampling
                | SourceCall::SetInOrder,
                _,
            ) => {}
            (SourceCall::SetVoiceLimit, _) => {
                self.set_source_voice_limit(call.object, index, call.read_voice_limit(1), time)
            }
            (SourceCall::StopVoices, _) => {
                source.fade_out(call.read_seconds(1)?, time, &mut self.pools);
                self.report_stopped_notes(call.object, index..index + 1, call.frame);
            }
            (SourceCall::IsPlaying, _) => call.registers[0] = Slot::from(!source.voices.is_empty()),
            (SourceCall::Endings, _) => call.registers[0] = source.ended_count,
            (SourceCall::Loops, _) => call.registers[0] = source.loop_count,
        }
        Ok(())
    }

    /// Handles a call on a `Voice`. A call on a voice that has ended does nothing, and returns 0.
    pub(super) fn handle_voice_call(
        &mut self,
        method: VoiceCall,
        call: &mut Call<'_>,
        time: BlockTime,
    ) -> Result<(), Fault> {
        let id = call.read_voice(0);
        call.registers[0] = 0;
        let Some(source) = self.objects.get_mut(call.object).and_then(|state| state.sources.get_mut(id.source)) else {
            return Ok(());
        };
        let Some(voice) = source.voices.iter_mut().rfind(|voice| voice.serial == id.serial && id.serial != 0) else {
            return Ok(());
        };
        match method {
            VoiceCall::IsPlaying => call.registers[0] = 1,
            VoiceCall::LeaveLoop => {
                if let VoiceBackend::Clip(_, playhead) = &mut voice.backend {
                    playhead.is_leaving_loop = true;
                }
            }
            VoiceCall::Stop => {
                voice.fade_out(call.read_seconds(1)?, time, &mut self.pools);
                if std::mem::take(&mut voice.awaits_note_off) {
                    self.outputs.report_note_off(call.object, id.source, call.frame, voice.pitch);
                }
            }
            VoiceCall::SetGain if voice.is_ending(&self.pools) => {}
            VoiceCall::SetGain => {
                let seconds = call.read_seconds(2)?;
                voice.base_gain = call.read_gain(1)?;
                let controller_gain = source.player.get_controller_mix(voice.midi_channel).gain;
                let gain = voice.base_gain * controller_gain;
                time.start_ramp(&mut voice.voice_mut(&mut self.pools).gain, gain, seconds);
            }
            VoiceCall::SetPitch => {
                voice.pitch_ratio = call.read_pitch_ratio(1)?;
                if let Player::Patch(patch) = &source.player {
                    voice.write_pitch(patch, time.offset, &mut self.pools);
                }
            }
        }
        Ok(())
    }
}
