//! Note-off, note lengths, pitch bend, sustain and controllers.

use hearken_core::dsp::signal::Ramp;
use hearken_core::time::BLOCK_FRAMES;
use hearken_script::ir::midi::{MAX_BEND_SEMITONES, controller};
use hearken_script::ir::plan::Lifetime;
use hearken_script::music::{MidiChannelState, MidiMix};

use super::panning::compute_pan_gains;
use super::source::{ActiveVoice, Player, Source};
use super::{BlockTime, Pools};

pub const MAX_MIDI_VALUE: f64 = 127.0;
/// The ramp time of volume, expression and pan, which is about the interval between the steps of a sequencer's fade.
const MIX_RAMP_SECONDS: f64 = 0.01;

pub fn bend_to_ratio(semitones: f64) -> f64 {
    (semitones.clamp(-MAX_BEND_SEMITONES, MAX_BEND_SEMITONES) / 12.0).exp2()
}

/// The effect of the volume, expression and pan controllers on a voice.
pub struct ControllerMix {
    pub gain: f32,
    pub pan: f32,
}

impl Player {
    /// Combines the source's own controllers with those of a voice's file `channel`. A controller that the patch reads
    /// with a `Controller` unit is left to the patch.
    pub fn get_controller_mix(&self, channel: Option<MidiChannelState>) -> ControllerMix {
        let mut total = ControllerMix { gain: 1.0, pan: 0.0 };
        let Self::Patch(patch) = self else { return total };
        for mut mix in [patch.midi_mix, channel.map_or(MidiMix::DEFAULT, |channel| channel.mix)] {
            if mix != MidiMix::DEFAULT {
                for number in patch.plan.ports.iter().filter_map(|port| port.controller) {
                    mix.clear_controller(number.into());
                }
                total.gain *= mix.get_gain();
                total.pan += mix.get_pan();
            }
        }
        total
    }
}

impl ActiveVoice {
    /// Whether the voice is a note that a note-off would release.
    pub fn is_key_down(&self) -> bool {
        self.is_gate_open && !self.is_sustained
    }

    /// Whether a message of the file channel `channel_id` applies to the voice. One from a script applies to any voice.
    fn matches_channel(&self, channel_id: Option<u32>) -> bool {
        channel_id.is_none() || self.midi_channel.map(|channel| channel.id) == channel_id
    }

    fn is_channel_pedal_down(&self) -> bool {
        self.midi_channel.is_some_and(|channel| channel.is_pedal_down)
    }

    /// Handles the end of the voice by stealing, retriggering or the release of its object. Returns the pitch if that
    /// needs a note-off report, because the note had no length and would not have ended by itself.
    pub fn take_indefinite_note(&mut self, player: &Player) -> Option<f64> {
        let is_one_shot = match player {
            Player::Patch(patch) => patch.plan.lifetime == Lifetime::Finite,
            Player::Clips(clips) => !clips.is_looping,
        };
        let awaited_note_off = std::mem::take(&mut self.awaits_note_off);
        (awaited_note_off && !is_one_shot && self.remaining_frames.is_none()).then_some(self.pitch)
    }

    /// Moves the gain and the pan to those that the controllers set, over at least `seconds`. With 0 `seconds`, they
    /// jump unless the voice `is_audible`.
    pub fn update_mix(&mut self, player: &Player, seconds: f64, is_audible: bool, time: BlockTime, pools: &mut Pools) {
        let ControllerMix { gain: controller_gain, pan } = player.get_controller_mix(self.midi_channel);
        let gain = self.base_gain * controller_gain;
        let voice = self.voice_mut(pools);
        time.ramp_or_jump(&mut voice.gain, gain, seconds, is_audible);
        if pan != 0.0 || voice.pan_gains.is_some() {
            let ramps = voice.pan_gains.get_or_insert([Ramp::constant(1.0); 2]);
            for (ramp, gain) in ramps.iter_mut().zip(compute_pan_gains(pan.into())) {
                time.ramp_or_jump(ramp, gain, seconds, is_audible);
            }
        }
    }

    /// Applies a change of volume, expression or pan. A voice that is fading out keeps its fade.
    fn follow_mix_change(&mut self, player: &Player, time: BlockTime, pools: &mut Pools) {
        if !self.is_ending(pools) {
            // Files order the simultaneous events of different tracks arbitrarily, so a controller may follow its note.
            let seconds = if self.start_frame == time.frame() { 0.0 } else { MIX_RAMP_SECONDS };
            self.update_mix(player, seconds, false, time, pools);
        }
    }
}

impl Source {
    /// Applies a note-off to the oldest held note with this pitch, and returns whether there was one.
    pub fn release_note(&mut self, pitch: f64, channel_id: Option<u32>, time: BlockTime, pools: &mut Pools) -> bool {
        let is_match =
            |voice: &ActiveVoice| voice.is_key_down() && voice.pitch == pitch && voice.matches_channel(channel_id);
        let Some(index) = self.voices.iter().position(is_match) else { return false };
        self.voices[index].awaits_note_off = false;
        self.release_or_sustain(index, time, pools);
        true
    }

    fn release_or_sustain(&mut self, index: usize, time: BlockTime, pools: &mut Pools) {
        let voice = &mut self.voices[index];
        voice.remaining_frames = None;
        voice.is_sustained = self.is_pedal_down || voice.is_channel_pedal_down();
        if !voice.is_sustained {
            self.release_voice(index, self.polyphony().is_some(), time, pools);
        }
    }

    /// Releases the notes whose lengths end in this block, and returns whether any note with a length remains.
    pub fn advance_timed_notes(&mut self, clock_speed: f64, block_start: BlockTime, pools: &mut Pools) -> bool {
        for index in 0..self.voices.len() {
            let Some(frames) = self.voices[index].remaining_frames else { continue };
            self.voices[index].remaining_frames = Some(frames - clock_speed * BLOCK_FRAMES as f64);
            if clock_speed > 0.0 {
                let offset = (frames / clock_speed + 0.5) as usize;
                if offset < BLOCK_FRAMES {
                    self.voices[index].awaits_note_off = false;
                    self.release_or_sustain(index, BlockTime { offset, ..block_start }, pools);
                }
            }
        }
        self.voices.iter().any(|voice| voice.remaining_frames.is_some())
    }

    fn set_sustain_pedal(&mut self, is_down: bool, time: BlockTime, pools: &mut Pools) {
        self.is_pedal_down = is_down;
        for index in 0..self.voices.len() {
            if self.voices[index].is_sustained {
                self.release_or_sustain(index, time, pools);
            }
        }
    }

    /// Updates the voices that belong to the file channel whose new state is `state`.
    pub fn set_channel_state(&mut self, state: MidiChannelState, time: BlockTime, pools: &mut Pools) {
        for index in 0..self.voices.len() {
            let voice = &mut self.voices[index];
            let Some(old_state) = voice.midi_channel.filter(|old_state| old_state.id == state.id) else { continue };
            voice.midi_channel = Some(state);
            if state.mix != old_state.mix {
                voice.follow_mix_change(&self.player, time, pools);
            }
            if let Player::Patch(patch) = &self.player
                && state.pitch_offset_semitones != old_state.pitch_offset_semitones
            {
                voice.write_pitch(patch, time.offset, pools);
            }
            if voice.is_sustained {
                self.release_or_sustain(index, time, pools);
            }
        }
    }

    pub fn set_pitch_bend(&mut self, semitones: f64, time: BlockTime, pools: &mut Pools) {
        let Player::Patch(patch) = &mut self.player else { return };
        patch.bend_ratio = bend_to_ratio(semitones);
        for voice in &self.voices {
            voice.write_pitch(patch, time.offset, pools);
        }
    }

    pub fn set_pitch_scale(&mut self, scale: f64, time: BlockTime, pools: &mut Pools) {
        if let Player::Patch(patch) = &mut self.player
            && patch.pitch_scale != scale
        {
            patch.pitch_scale = scale;
            for voice in &self.voices {
                voice.write_pitch(patch, time.offset, pools);
            }
        }
    }

    /// Applies the standard function of a controller that a script has set, to all voices of the source.
    pub fn set_controller(&mut self, number: i64, value: f64, time: BlockTime, pools: &mut Pools) {
        match number {
            controller::SUSTAIN => self.set_sustain_pedal(value >= controller::SWITCH_THRESHOLD, time, pools),
            _ if self.reads_controller(number) => return,
            controller::RESET_ALL_CONTROLLERS => {
                self.set_sustain_pedal(false, time, pools);
                self.set_pitch_bend(0.0, time, pools);
            }
            _ => {}
        }
        let Player::Patch(patch) = &mut self.player else { return };
        let old_mix = patch.midi_mix;
        patch.midi_mix.set_controller(number, value);
        if patch.midi_mix != old_mix {
            for voice in &mut self.voices {
                voice.follow_mix_change(&self.player, time, pools);
            }
        }
    }

    /// Whether the source's patch has a `Controller` unit for the controller `number`.
    fn reads_controller(&self, number: i64) -> bool {
        let Player::Patch(patch) = &self.player else { return false };
        patch.plan.ports.iter().any(|port| port.controller.map(i64::from) == Some(number))
    }

    /// Applies a control change to the patch's `Controller` units, which receive a `value` in 0..=127 as 0..=1.
    pub fn set_controller_ports(&mut self, number: i64, value: f64, time: BlockTime, pools: &mut Pools) {
        let is_reset = number == controller::RESET_ALL_CONTROLLERS && !self.reads_controller(number);
        let Player::Patch(patch) = &mut self.player else { return };
        for (index, port) in patch.plan.ports.iter().enumerate() {
            let port_value = match port.controller.map(i64::from) {
                Some(port_number) if port_number == number => (value / MAX_MIDI_VALUE).clamp(0.0, 1.0) as f32,
                // These are the controllers that RP-015 resets.
                Some(
                    controller::MODULATION | controller::EXPRESSION | controller::SUSTAIN..=controller::SOFT_PEDAL,
                ) if is_reset => port.default,
                _ => continue,
            };
            patch.ports[index] = Ramp::constant(port_value);
            for voice in &self.voices {
                voice.write_port(patch, index, time.offset, pools);
            }
        }
    }

    /// Ends the voices of the file channel `channel_id`, or all voices, if controller `number` is a message to do so.
    pub fn apply_channel_mode(&mut self, number: i64, channel_id: Option<u32>, time: BlockTime, pools: &mut Pools) {
        if number < controller::ALL_SOUND_OFF || self.reads_controller(number) {
            return;
        }
        for index in 0..self.voices.len() {
            let voice = &mut self.voices[index];
            match number {
                _ if !voice.matches_channel(channel_id) => {}
                controller::ALL_SOUND_OFF => voice.fade_out(0.0, time, pools),
                // The four mode changes that follow All Notes Off imply it.
                controller::ALL_NOTES_OFF..=controller::POLY_MODE_ON if voice.is_key_down() => {
                    self.release_or_sustain(index, time, pools);
                }
                _ => {}
            }
        }
    }
}
