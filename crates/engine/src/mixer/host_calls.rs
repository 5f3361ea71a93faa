//! The mixer as the VM's host: validates host calls, and dispatches each to its bus, channel, source or voice.

use std::time::Instant;

use hearken_core::time::{Clock, Frame};
use hearken_script::ir::declarations::{ChannelCall, HostCall, SourceCall};
use hearken_script::ir::types::{Slot, Type};
use hearken_vm::{Beat, Call, Fault, Host, Instance, ObjectSlot};

use super::call_arguments::CallArguments;
use super::source::{Player, Source};
use super::{Mixer, ObjectMixState};
use crate::messages::{Garbage, RendererEvent, ReportKind};

impl ObjectMixState {
    /// Whether the handles and ports that `call` refers to exist. The compiler guarantees that, but a bank may be
    /// corrupt.
    fn is_valid_call(&self, call: &Call<'_>) -> bool {
        let receiver = call.registers[0] as usize;
        let argument = call.registers[1] as usize;
        let is_argument_valid = |method: &ChannelCall| match method {
            ChannelCall::SetSource | ChannelCall::AddSource => {
                self.sources.get(argument).is_some_and(|source| !source.is_filter())
            }
            ChannelCall::AddFilter => self.sources.get(argument).is_some_and(Source::is_filter),
            ChannelCall::SetBus | ChannelCall::SendTo => argument < self.bus_indices.len(),
            _ => true,
        };
        match (call.declaration, self.sources.get(receiver).map(|source| &source.player)) {
            (HostCall::Channel(method), _) => receiver < self.channels.len() && is_argument_valid(method),
            (HostCall::ChannelOfSource(method), player) => player.is_some() && is_argument_valid(method),
            (HostCall::Source(_), None) => false,
            (
                HostCall::Source(SourceCall::Trigger(Some(port)) | SourceCall::SetPort(port)),
                Some(Player::Patch(patch)),
            ) => usize::from(*port) < patch.ports.len(),
            (HostCall::Source(SourceCall::Read(output)), Some(Player::Patch(patch))) => {
                usize::from(*output) < patch.plan.control_outputs.len()
            }
            (HostCall::Source(SourceCall::Midi), _) => argument < call.objects.len(),
            _ => true,
        }
    }
}

impl Host for Mixer {
    #[inline]
    fn start_timing(&self) -> Option<Instant> {
        self.profile.start_timer()
    }

    #[inline]
    fn charge(&self, object: ObjectSlot, start: Option<Instant>) {
        self.profile.objects[object.index()].add_elapsed(start);
    }

    fn call(&mut self, mut call: Call<'_>) -> Result<(), Fault> {
        self.unpark_object(call.object);
        let time = self.clock.get_time(call.frame);
        let receiver = call.registers[0] as usize;
        let Some(state) = self.objects.get_mut(call.object) else { return Ok(()) };
        if !state.is_valid_call(&call) {
            return Err(Fault::INVALID_BYTECODE);
        }
        match call.declaration {
            HostCall::Print(types) => self.report_call(&call, types.iter().map(Type::slot_count).sum()),
            HostCall::Send(output) => {
                let slot_count = state.script.as_ref().map_or(0, |script| {
                    let parameters = &script.program().outputs[usize::from(*output)].parameters;
                    parameters.iter().map(|parameter| parameter.ty.slot_count()).sum()
                });
                self.report_call(&call, slot_count);
            }
            HostCall::Snapshot(snapshot, is_enabled) => {
                let snapshot = state.snapshot_indices[usize::from(*snapshot)];
                // A call that neither enables nor disables the snapshot has the weight as its first argument.
                let seconds = call.read_seconds(usize::from(is_enabled.is_none()))?;
                let weight = match is_enabled {
                    Some(is_enabled) => f64::from(u8::from(*is_enabled)),
                    None => call.read_number(0)?,
                };
                self.set_snapshot_weight(snapshot, weight.clamp(0.0, 1.0) as f32, seconds, call.frame);
            }
            // The VM handles clock calls itself.
            HostCall::Clock(_) => {}
            HostCall::Bus(bus, method) => return self.handle_bus_call(*bus, *method, &mut call),
            HostCall::Channel(method) => return self.dispatch_channel_call(receiver, *method, &call, time),
            HostCall::ChannelOfSource(method) => {
                let channel = state.sources[receiver].channel.ok_or(Fault::Ignored("this source feeds no channel"))?;
                return self.dispatch_channel_call(channel.into(), *method, &call, time);
            }
            HostCall::Source(method) => return self.handle_source_call(receiver, *method, &mut call, time),
            HostCall::Voice(method) => return self.handle_voice_call(*method, &mut call, time),
        }
        Ok(())
    }

    fn fault(&mut self, object: ObjectSlot, frame: Frame, fault: Fault, call_stack: &[u32]) {
        let payload = call_stack.iter().map(|&instruction| Slot::from(instruction));
        self.outputs.send_report(object, frame, ReportKind::Fault(fault), payload);
    }

    fn set_speed(&mut self, clock: Clock, speed: f64, frame: Frame) {
        let previous_speed = std::mem::replace(&mut self.clock.speeds[clock as usize], speed);
        if previous_speed == speed {
            return;
        }
        self.unpark_all_objects();
        let time = self.clock.get_time(frame);
        for state in self.objects.states.iter_mut().flatten().filter(|state| state.clock == clock) {
            state.set_clock_speed(speed, time, &mut self.pools);
        }
    }

    fn beat(&mut self, Beat { clock, frame, bar, beat, bar_length, count }: Beat) {
        let payload = [bar as Slot, beat.into(), bar_length.to_bits(), count.to_bits()];
        self.outputs.send_event(payload.into_iter(), RendererEvent::Beat(clock, frame));
    }

    fn finished(&mut self, object: ObjectSlot, frame: Frame, instance: Box<Instance>) {
        self.outputs.garbage.send(Garbage::Instance(instance));
        self.activate_object(object);
        self.report_released_notes(object, frame);
        if let Some(state) = self.objects.get_mut(object) {
            state.release(self.clock.get_time(frame), &mut self.pools);
        }
    }
}

impl Mixer {
    /// Sends the first `slot_count` registers of `call` to the game.
    fn report_call(&mut self, call: &Call<'_>, slot_count: u64) {
        let payload = call.registers[..slot_count as usize].iter().copied();
        self.outputs.send_report(call.object, call.frame, ReportKind::HostCall(call.index), payload);
    }
}
