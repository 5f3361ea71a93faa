//! Restarts a channel that a script has stopped through a source, when a source of that channel is triggered.

use hearken_core::dsp::signal::Ramp;
use hearken_script::ir::declarations::{ChannelCall, HostCall};
use hearken_vm::{Call, Fault};

use super::channel::Transport;
use super::{BlockTime, Mixer, ObjectMixState, Pools};

impl Mixer {
    /// Handles a call on the channel `index`, and records whether a trigger may restart that channel.
    pub(super) fn dispatch_channel_call(
        &mut self,
        index: usize,
        method: ChannelCall,
        call: &Call<'_>,
        time: BlockTime,
    ) -> Result<(), Fault> {
        let Some(state) = self.objects.get_mut(call.object) else { return Ok(()) };
        let source_count = state.sources.len();
        let channel = &mut state.channels[index];
        // A trigger restarts only the continuous patch that it is for, so `Play` must restart the others.
        let resumes_patches = method == ChannelCall::Play && channel.restarts_on_trigger;
        if matches!(call.declaration, HostCall::ChannelOfSource(ChannelCall::Stop)) {
            channel.restarts_on_trigger |= channel.transport != Transport::Stopped;
        } else if matches!(method, ChannelCall::Play | ChannelCall::Pause | ChannelCall::Stop) {
            channel.restarts_on_trigger = false;
        }
        self.handle_channel_call(index, method, call, time)?;
        if resumes_patches {
            for source_index in 0..source_count {
                let state = self.objects.get_mut(call.object);
                if state.is_some_and(|state| state.sources[source_index].channel == Some(index as u16)) {
                    self.ensure_continuous_voice(call.object, source_index, time);
                }
            }
        }
        Ok(())
    }
}

impl ObjectMixState {
    /// Reopens the channel of the source `source_index` if `Stop` on a source has closed it.
    #[inline]
    pub(super) fn restart_stopped_channel(&mut self, source_index: usize, time: BlockTime, pools: &mut Pools) {
        let Some(index) = self.sources[source_index].channel else { return };
        let channel = &mut self.channels[usize::from(index)];
        if !channel.restarts_on_trigger || channel.transport != Transport::Stopped {
            return;
        }
        channel.transport = Transport::Playing;
        self.pending.voice_sync = true;
        // A filter's tail would click if the gate jumped.
        if self.clock_speed == 0.0 || !channel.filters.is_empty() && channel.had_signal {
            channel.update_gate(self.clock_speed, false, 0.0, time);
            return;
        }
        // The gate jumps open, so that the new voice keeps its attack. Its attenuation moves to the fading voices.
        let attenuation = std::mem::replace(&mut channel.gate, Ramp::constant(1.0)).value();
        for source in self.sources.iter_mut().filter(|source| source.channel == Some(index) && !source.is_filter()) {
            for voice in &mut source.voices {
                voice.voice_mut(pools).gain.scale(attenuation);
            }
        }
    }
}
