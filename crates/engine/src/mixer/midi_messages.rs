//! Routes MIDI messages to voices, and reports them to the game.
//!
//! A voice that a MIDI file has started belongs to a channel of that file. The channel's later messages reach the voice
//! whichever of the object's sources they are sent to, since a program change makes a script select another source.

use std::ops::Range;

use hearken_core::time::Frame;
use hearken_script::ir::midi::Message;
use hearken_script::music::MidiChannelState;
use hearken_vm::{Call, Fault, ObjectSlot};

use super::call_arguments::CallArguments;
use super::midi_control::MAX_MIDI_VALUE;
use super::voices::VoiceParams;
use super::{BlockTime, Mixer, ObjectMixState, Pools};
use crate::event_queue::RendererOutputs;
use crate::messages::ReportKind;

/// A message from a script to a source.
#[derive(Clone, Copy)]
pub struct MidiInput {
    pub message: Message,
    /// A note-on with a nonzero length is released after that time.
    pub length_seconds: f64,
    /// For a message from a MIDI file, the state of its channel after the message.
    pub channel: Option<MidiChannelState>,
}

impl From<Message> for MidiInput {
    fn from(message: Message) -> Self {
        Self { message, length_seconds: 0.0, channel: None }
    }
}

/// Clamps the pitch and velocity of a note message to the MIDI range.
fn normalize_message(message: Message) -> Message {
    match message {
        Message::NoteOn { pitch, velocity } if velocity > 0.0 => {
            Message::NoteOn { pitch: pitch.clamp(0.0, MAX_MIDI_VALUE), velocity: velocity.min(MAX_MIDI_VALUE) }
        }
        // In MIDI, a note-on with a velocity of 0 is a note-off.
        Message::NoteOn { pitch, .. } | Message::NoteOff { pitch } => {
            Message::NoteOff { pitch: pitch.clamp(0.0, MAX_MIDI_VALUE) }
        }
        other => other,
    }
}

impl RendererOutputs {
    pub(super) fn report_midi(&mut self, object: ObjectSlot, source_index: usize, frame: Frame, input: MidiInput) {
        let [kind, first, second] = input.message.to_cells();
        let payload = [kind, first, second, input.length_seconds].map(f64::to_bits).into_iter();
        self.send_report(object, frame, ReportKind::Midi { source: source_index as u16 }, payload);
    }

    /// Reports the end of a note for which the script has sent no note-off.
    pub(super) fn report_note_off(&mut self, object: ObjectSlot, source_index: usize, frame: Frame, pitch: f64) {
        self.report_midi(object, source_index, frame, Message::NoteOff { pitch }.into());
    }
}

impl ObjectMixState {
    /// Applies a note-off, and returns the index of the source that held the note, or else `target_index`.
    fn release_note(
        &mut self,
        target_index: usize,
        pitch: f64,
        channel_id: Option<u32>,
        time: BlockTime,
        pools: &mut Pools,
    ) -> usize {
        let other_indices = if channel_id.is_some() { 0..self.sources.len() } else { 0..0 };
        for index in std::iter::once(target_index).chain(other_indices) {
            if self.sources[index].release_note(pitch, channel_id, time, pools) {
                return index;
            }
        }
        target_index
    }
}

impl Mixer {
    /// Applies a MIDI message that was sent to the source at `source_index`, and reports it to the game.
    pub(super) fn handle_midi(
        &mut self,
        mut source_index: usize,
        input: impl Into<MidiInput>,
        call: &mut Call<'_>,
        time: BlockTime,
    ) -> Result<(), Fault> {
        let MidiInput { message, length_seconds, channel } = input.into();
        call.return_voice(source_index, None);
        if !message.to_cells().iter().all(|cell| cell.is_finite()) {
            return Err(Fault::NOT_FINITE);
        }
        let message = normalize_message(message);
        let Some(state) = self.objects.get_mut(call.object) else { return Ok(()) };
        let channel_id = channel.map(|channel| channel.id);
        if let Some(channel) = channel {
            for source in &mut state.sources {
                source.set_channel_state(channel, time, &mut self.pools);
            }
        }
        match message {
            Message::NoteOn { pitch, velocity } => {
                let velocity = Some(velocity / MAX_MIDI_VALUE);
                let params =
                    VoiceParams { pitch, velocity, midi_channel: channel, ..VoiceParams::for_trigger(1.0, 1.0, None) };
                let serial = self.start_note(call.object, source_index, params, length_seconds, time);
                call.return_voice(source_index, serial);
            }
            Message::NoteOff { pitch } => {
                source_index = state.release_note(source_index, pitch, channel_id, time, &mut self.pools);
            }
            // The state of a file's channel includes its pitch bend.
            Message::Bend { .. } if channel.is_some() => {}
            Message::Bend { semitones } => state.sources[source_index].set_pitch_bend(semitones, time, &mut self.pools),
            Message::Control { number, value } => {
                let source = &mut state.sources[source_index];
                source.set_controller_ports(number, value, time, &mut self.pools);
                if channel.is_none() {
                    source.set_controller(number, value, time, &mut self.pools);
                }
                let source_indices =
                    if channel.is_some() { 0..state.sources.len() } else { source_index..source_index + 1 };
                for source in &mut state.sources[source_indices.clone()] {
                    source.apply_channel_mode(number, channel_id, time, &mut self.pools);
                }
                self.report_stopped_notes(call.object, source_indices, call.frame);
            }
        }
        // A note-on is reported after the note-off of any note that it has replaced.
        self.outputs.report_midi(call.object, source_index, call.frame, MidiInput { message, length_seconds, channel });
        Ok(())
    }

    /// Starts a voice that is released after `length_seconds`, unless that is 0, and returns its serial number.
    fn start_note(
        &mut self,
        object: ObjectSlot,
        source_index: usize,
        params: VoiceParams,
        length_seconds: f64,
        time: BlockTime,
    ) -> Option<u64> {
        let serial = self.start_voice(object, source_index, params, time)?;
        let state = self.objects.get_mut(object)?;
        let has_length = length_seconds > 0.0;
        state.sources[source_index].find_voice_mut(serial)?.remaining_frames =
            has_length.then_some(length_seconds * time.sample_rate + time.offset as f64 * state.clock_speed);
        state.pending.timed_notes |= has_length;
        Some(serial)
    }

    /// Reports a note-off for each note of the sources at `source_indices` that has been stopped without one.
    pub(super) fn report_stopped_notes(&mut self, object: ObjectSlot, source_indices: Range<usize>, frame: Frame) {
        let Some(state) = self.objects.get_mut(object) else { return };
        for source_index in source_indices {
            for voice in &mut state.sources[source_index].voices {
                if !voice.is_key_down() && std::mem::take(&mut voice.awaits_note_off) {
                    self.outputs.report_note_off(object, source_index, frame, voice.pitch);
                }
            }
        }
    }

    /// Reports a note-off for each note that the release of `object` is about to end.
    pub(super) fn report_released_notes(&mut self, object: ObjectSlot, frame: Frame) {
        let Some(state) = self.objects.get_mut(object) else { return };
        for (source_index, source) in state.sources.iter_mut().enumerate() {
            for voice in &mut source.voices {
                if let Some(pitch) = voice.take_indefinite_note(&source.player) {
                    self.outputs.report_note_off(object, source_index, frame, pitch);
                }
            }
        }
    }
}
