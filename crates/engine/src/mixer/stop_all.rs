//! Stops every sound of a bus, a clock or an object.

use hearken_core::dsp::signal::Ramp;
use hearken_core::time::Frame;
use hearken_script::ir::plan::Lifetime;
use hearken_vm::ObjectSlot;

use super::channel::Transport;
use super::source::{Player, Source};
use super::voice_history::VoiceStatus;
use super::{Bus, MASTER_BUS, Mixer};
use crate::journal::StopTarget;

/// Whether `bus` is `ancestor`, or feeds it through its parents. A bus's parent has a lower index.
fn is_descendant(buses: &[Box<Bus>], mut bus: usize, ancestor: usize) -> bool {
    while bus > ancestor && bus != MASTER_BUS {
        bus = buses[bus].parent;
    }
    bus == ancestor
}

/// Whether the source has a voice for as long as its channel plays.
fn follows_transport(source: &Source) -> bool {
    let Player::Patch(patch) = &source.player else { return false };
    patch.plan.voices.is_none() && patch.plan.lifetime != Lifetime::Finite && !source.is_filter()
}

impl Mixer {
    /// Returns the number of slots that may hold an object.
    pub fn slot_count(&self) -> u32 {
        self.objects.states.len() as u32
    }

    /// Fades out the channels of `object` that `target` selects, over `seconds`. Returns whether `target` selects the
    /// whole object.
    pub fn stop_channels(
        &mut self,
        object: ObjectSlot,
        target: StopTarget<ObjectSlot>,
        seconds: f64,
        frame: Frame,
    ) -> bool {
        let Some(state) = self.objects.get_mut(object) else { return false };
        let channel_count = state.channels.len();
        let mut is_whole_object = match target {
            StopTarget::Bus(_) => channel_count > 0,
            StopTarget::Clock(clock) => state.clock == clock,
            StopTarget::Object(slot) => slot == object,
        };
        if !is_whole_object {
            return false;
        }
        for index in 0..channel_count {
            let Some(state) = self.objects.get_mut(object) else { return false };
            let bus = state.channels[index].main_route.current.bus;
            if matches!(target, StopTarget::Bus(ancestor) if !is_descendant(&self.objects.buses, bus, ancestor)) {
                is_whole_object = false;
            } else {
                self.stop_channel(object, index, seconds, frame);
            }
        }
        is_whole_object
    }

    fn stop_channel(&mut self, object: ObjectSlot, index: usize, seconds: f64, frame: Frame) {
        let time = self.clock.get_time(frame);
        self.activate_object(object);
        let Some(state) = self.objects.get_mut(object) else { return };
        let source_count = state.sources.len();
        let gate = state.channels[index].gate;
        // A paused voice must stay silent even if its clock resumes on the same frame.
        let seconds = if gate.target() == 0.0 { 0.0 } else { seconds };
        let mut must_stop_transport = false;
        for source in state.sources.iter_mut().filter(|source| source.channel == Some(index as u16)) {
            must_stop_transport |= follows_transport(source);
            source.fade_out(seconds, time, &mut self.pools);
            for voice in &mut source.voices {
                voice.history.status = VoiceStatus::Discarded;
                if gate.is_settled_at_zero() {
                    voice.voice_mut(&mut self.pools).gain = Ramp::constant(0.0);
                }
            }
        }
        state.pending.voice_sync = true;
        // The script can then start the patch again with `Play` or a trigger, as after `Stop` on its source.
        if must_stop_transport {
            let channel = &mut state.channels[index];
            channel.restarts_on_trigger |= channel.transport != Transport::Stopped;
            self.set_transport(object, index, Transport::Stopped, seconds, time);
        }
        self.report_stopped_notes(object, 0..source_count, frame);
    }
}
