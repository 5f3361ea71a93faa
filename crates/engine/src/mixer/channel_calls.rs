//! Handles scripts' calls on channels. Register 0 is the receiver, and the arguments start at register 1.

use hearken_core::decibels::Decibels;
use hearken_core::dsp::signal::Ramp;
use hearken_core::types::Degrees;
use hearken_script::ir::declarations::ChannelCall;
use hearken_script::ir::mix::MAX_FILTER_COUNT;
use hearken_vm::{Call, Fault, ObjectSlot};

use super::call_arguments::CallArguments;
use super::channel::Transport;
use super::{BlockTime, Mixer};
use crate::Radiation;

/// The level in dB SPL at which the pressure swing equals atmospheric pressure.
const MAX_LEVEL_DECIBELS: f64 = 194.0;

impl Mixer {
    pub(super) fn handle_channel_call(
        &mut self,
        index: usize,
        method: ChannelCall,
        call: &Call<'_>,
        time: BlockTime,
    ) -> Result<(), Fault> {
        let object = call.object;
        self.activate_object(object);
        let Some(state) = self.objects.get_mut(object) else { return Ok(()) };
        let source_count = state.sources.len();
        let channel = &mut state.channels[index];
        let argument = call.registers[1];
        match method {
            ChannelCall::SetSource | ChannelCall::AddSource => {
                self.attach_source(object, argument as usize, index, method == ChannelCall::SetSource, time);
            }
            ChannelCall::AddFilter => match state.sources[argument as usize].channel {
                Some(owner) if usize::from(owner) == index => {}
                Some(_) => return Err(Fault::Ignored("this filter is on another channel already")),
                None if channel.filters.len() == MAX_FILTER_COUNT => {
                    return Err(Fault::Ignored("a channel holds at most 8 filters"));
                }
                None => {
                    state.sources[argument as usize].channel = Some(index as u16);
                    channel.filters.push(argument as u16);
                }
            },
            ChannelCall::Play => self.set_transport(object, index, Transport::Playing, 0.0, time),
            ChannelCall::Pause if channel.transport == Transport::Stopped => {}
            ChannelCall::Pause => self.set_transport(object, index, Transport::Paused, 0.0, time),
            ChannelCall::Stop => self.set_transport(object, index, Transport::Stopped, call.read_seconds(1)?, time),
            ChannelCall::SetGain => {
                time.ramp_or_jump(&mut channel.gain, call.read_gain(1)?, call.read_seconds(2)?, channel.had_signal);
            }
            ChannelCall::SetPan => channel.set_pan(call.read_number(1)?, call.read_seconds(2)?, time),
            ChannelCall::SetBus => {
                let bus = state.bus_indices[argument as usize];
                channel.main_route.set_destination(bus, 1.0, 0.0, channel.had_signal, time);
            }
            ChannelCall::SendTo => {
                let bus = state.bus_indices[argument as usize];
                let gain = call.read_gain(2)?;
                channel.aux_route.set_destination(bus, gain, call.read_seconds(3)?, channel.had_signal, time);
            }
            ChannelCall::SetPriority => channel.priority = argument as i64,
            ChannelCall::SetRange | ChannelCall::SetCone | ChannelCall::SetDoppler => {
                let old = channel.radiation;
                channel.radiation = match method {
                    ChannelCall::SetRange => Radiation { near: call.read_number(1)?, far: call.read_number(2)?, ..old },
                    ChannelCall::SetCone => Radiation {
                        cone: [call.read_number(1)?, call.read_number(2)?].map(Degrees),
                        behind: Decibels(call.read_number(3)?),
                        ..old
                    },
                    _ => Radiation { doppler: call.read_number(1)?, ..old },
                };
                state.update_spatialization(self.strips.output_config, time);
            }
            ChannelCall::SetLevel | ChannelCall::SetArrayLevel => {
                channel.reference_pressure = Decibels(call.read_number(1)?.min(MAX_LEVEL_DECIBELS)).gain() as f32;
                channel.has_own_level = method == ChannelCall::SetLevel;
            }
            ChannelCall::SetHeard => channel.is_heard = argument != 0,
            ChannelCall::SetTag => channel.tag = Some(argument as u32).filter(|tag| *tag != 0),
        }
        if matches!(method, ChannelCall::Stop | ChannelCall::SetSource | ChannelCall::AddSource) {
            self.report_stopped_notes(object, 0..source_count, call.frame);
        }
        Ok(())
    }

    /// Routes a source to a channel. With `is_exclusive`, the channel's other sources are detached.
    fn attach_source(
        &mut self,
        object: ObjectSlot,
        source_index: usize,
        channel_index: usize,
        is_exclusive: bool,
        time: BlockTime,
    ) {
        let Some(state) = self.objects.get_mut(object) else { return };
        let new_channel = channel_index as u16;
        let old_channel = state.sources[source_index].channel.replace(new_channel).filter(|old| *old != new_channel);
        if let Some(old_channel) = old_channel {
            state.sources[source_index].fade_out(0.0, time, &mut self.pools);
            state.channels[usize::from(old_channel)].reference_rms = 0.0;
        }
        // A channel that may have lost a source needs its reference RMS recomputed.
        if is_exclusive || old_channel.is_some() {
            state.channels[channel_index].reference_rms = 0.0;
            for other_index in 0..state.sources.len() {
                let other = &mut state.sources[other_index];
                if other.is_filter() {
                    continue;
                }
                if is_exclusive && other_index != source_index && other.channel == Some(new_channel) {
                    other.fade_out(0.0, time, &mut self.pools);
                    other.channel = None;
                } else {
                    state.include_reference_rms(other_index);
                }
            }
        }
        state.include_reference_rms(source_index);
        state.pending.voice_sync = true;
        self.ensure_continuous_voice(object, source_index, time);
    }

    fn set_transport(&mut self, object: ObjectSlot, index: usize, transport: Transport, seconds: f64, time: BlockTime) {
        let Some(state) = self.objects.get_mut(object) else { return };
        let channel = &mut state.channels[index];
        let previous = std::mem::replace(&mut channel.transport, transport);
        if previous == transport && transport != Transport::Stopped {
            return;
        }
        let has_running_voices = match previous {
            // A voice that started earlier in this block needs a fade, although the previous block was silent.
            Transport::Playing => channel.onset.is_some_and(|onset| usize::from(onset) < time.offset),
            Transport::Paused => true,
            Transport::Stopped => false,
        };
        channel.update_gate(state.clock_speed, has_running_voices, seconds, time);
        state.pending.voice_sync = true;
        let is_gate_closed = channel.gate.value() == 0.0;
        for source_index in 0..state.sources.len() {
            let Some(state) = self.objects.get_mut(object) else { return };
            let source = &mut state.sources[source_index];
            if source.channel != Some(index as u16) {
                continue;
            }
            if transport == Transport::Stopped && !source.is_filter() {
                source.fade_out(seconds, time, &mut self.pools);
                // Paused voices must stay silent if a `Play` on the same frame reopens the gate.
                if is_gate_closed {
                    for voice in &mut source.voices {
                        voice.voice_mut(&mut self.pools).gain = Ramp::constant(0.0);
                    }
                }
            }
            self.ensure_continuous_voice(object, source_index, time);
        }
    }
}
