//! Processes the bus tree, and applies bus commands from the game and from scripts.

use hearken_core::dispatch;
use hearken_core::dsp::signal::{Block, Gain};
use hearken_core::time::Frame;
use hearken_script::ir::declarations::BusCall;
use hearken_script::ir::mix::{BusParameterTarget, MAX_FILTER_COUNT};
use hearken_vm::{Call, Fault, ObjectSlot};

use super::Mixer;
use super::bus::{Bus, Snapshot, SpeakerBlocks};
use super::call_arguments::CallArguments;
use super::object_store::{get_bus_slot, get_room_send_slot};
use super::sends::{compute_bypassed_volume, compute_max_send_gain};
use super::source::VoiceLimit;
use crate::journal::BusCommand;
use crate::messages::{Garbage, MAX_BUS_COUNT};
use crate::meter::MeterProcessor;

/// The owner address of a voice whose bus has been replaced.
const NO_OWNER: u64 = u64::MAX;

impl Mixer {
    pub fn bus_count(&self) -> usize {
        self.objects.buses.len()
    }

    /// Returns the last block that a bus produced, using `buffer` as storage.
    pub fn get_bus_output<'a>(&self, bus: usize, buffer: &'a mut SpeakerBlocks) -> &'a [Block] {
        self.objects.buses[bus].get_output(self.layout(), buffer)
    }

    /// Adds a bus, or replaces one and keeps its volume, fader and meter.
    pub fn set_bus(&mut self, index: usize, mut bus: Box<Bus>) {
        bus.state.slot = get_bus_slot(index);
        bus.room_send.slot = get_room_send_slot(index);
        let Some(old) = self.objects.buses.get_mut(index) else { return self.objects.buses.push(bus) };
        bus.volume = old.volume;
        bus.fader = old.fader;
        bus.meter = old.meter.take();
        let sources = old.state.sources.iter_mut().chain(&mut old.room_send.sources);
        for active_voice in sources.flat_map(|source| &mut source.voices) {
            let voice = active_voice.voice_mut(&mut self.pools);
            voice.is_ending = true;
            voice.is_paused = true;
            voice.owner = NO_OWNER;
        }
        self.outputs.garbage.send(Garbage::Bus(std::mem::replace(old, bus)));
    }

    /// Adds a snapshot, or replaces one and keeps its weight.
    pub fn set_snapshot(&mut self, index: usize, mut snapshot: Box<Snapshot>) {
        let Some(old) = self.snapshots.get_mut(index) else { return self.snapshots.push(snapshot) };
        std::mem::swap(&mut old.settings, &mut snapshot.settings);
        self.outputs.garbage.send(Garbage::Snapshot(snapshot));
    }

    pub fn set_snapshot_weight(&mut self, index: usize, weight: f32, seconds: f64, frame: Frame) {
        if let Some(snapshot) = self.snapshots.get_mut(index) {
            self.clock.get_time(frame).ramp_or_jump(&mut snapshot.weight, weight, seconds, self.voice_counts.total > 0);
        }
    }

    pub fn set_meter(&mut self, bus: usize, meter: Box<MeterProcessor>) {
        self.objects.buses[bus].meter = Some(meter);
        self.voice_limiter.is_output_audible = true;
    }

    pub fn apply_bus_command(&mut self, index: usize, command: BusCommand, frame: Frame) {
        let time = self.clock.get_time(frame);
        let is_audible = self.voice_counts.total > 0;
        let Some(bus) = self.objects.buses.get_mut(index) else { return };
        match command {
            BusCommand::SetParameter(parameter, value, seconds) => {
                // A reload may have removed the parameter.
                if let Some(parameter) = bus.parameters.get_mut(parameter) {
                    time.ramp_or_jump(&mut parameter.base, value, seconds, is_audible);
                }
            }
            BusCommand::SetVolume(volume) => {
                time.ramp_or_jump(&mut bus.volume, volume.clamp(0.0, 1.0).powi(2), 0.0, is_audible);
            }
            BusCommand::SetLimit(max_count, steal) => bus.voice_limit = VoiceLimit { max_count, steal },
        }
    }

    /// Handles a call on the bus that has index `script_bus` in the calling script.
    pub(super) fn handle_bus_call(
        &mut self,
        script_bus: u16,
        method: BusCall,
        call: &mut Call<'_>,
    ) -> Result<(), Fault> {
        let Some(state) = self.objects.get_mut(call.object) else { return Ok(()) };
        let Some(script) = &state.script else { return Ok(()) };
        let declaration = &script.program().buses[usize::from(script_bus)];
        let bus = state.bus_indices[usize::from(script_bus)];
        let read_set_parameter = |index: usize, register: usize| {
            let parameter = &declaration.parameters[index];
            let (value, seconds) = call.read_parameter(&parameter.ty, parameter.range, register)?;
            Ok(BusCommand::SetParameter(index, value, seconds))
        };
        let command = match method {
            BusCall::SetParameter(index) => read_set_parameter(index.into(), 0)?,
            BusCall::SendTo | BusCall::DuckUnder => {
                let index = declaration
                    .find_parameter(BusParameterTarget::Send(call.registers[0] as u16))
                    .ok_or(Fault::Ignored("the bus's own body must have this send"))?;
                read_set_parameter(index, 1)?
            }
            BusCall::SetVolume => BusCommand::SetVolume(call.read_number(0)? as f32),
            BusCall::SetVoiceLimit => {
                let VoiceLimit { max_count, steal } = call.read_voice_limit(0);
                BusCommand::SetLimit(max_count, steal)
            }
            BusCall::Peak | BusCall::Rms | BusCall::Loudness => {
                let level = self.objects.buses[bus].meter.as_ref().map(|processor| match method {
                    BusCall::Peak => processor.meter.peak(),
                    BusCall::Rms => processor.meter.rms(),
                    _ => processor.meter.loudness(),
                });
                call.registers[0] = level.unwrap_or_default().0.to_bits();
                return Ok(());
            }
        };
        self.apply_bus_command(bus, command, call.frame);
        Ok(())
    }

    /// Computes every bus parameter for this block, and from those each bus's gain to the output.
    pub(super) fn update_bus_parameters(&mut self) {
        let time = self.clock.block_start_time();
        let buses = &mut self.objects.buses;
        let mut bus_peaks = [0.0; MAX_BUS_COUNT];
        for (bus, peak) in buses.iter_mut().zip(&mut bus_peaks) {
            *peak = bus.peak;
            for parameter in &mut bus.parameters {
                parameter.base.advance();
                parameter.value = parameter.base.value();
            }
        }
        for snapshot in &mut self.snapshots {
            snapshot.weight.advance();
            let weight = snapshot.weight.value();
            if weight > 0.0 {
                for &(bus, parameter, value) in &snapshot.settings {
                    if let Some(parameter) = buses[bus].parameters.get_mut(parameter) {
                        parameter.blend(value, weight);
                    }
                }
            }
        }
        for index in 0..buses.len() {
            let (downstream, [bus, ..]) = buses.split_at_mut(index) else { break };
            bus.state.prepare_block(time, &mut self.pools);
            bus.room_send.prepare_block(time, &mut self.pools);
            bus.apply_parameters(time, self.voice_counts.total > 0, &bus_peaks, &mut self.pools);
            let fader_gain = bus.fader.max_value();
            let parent = downstream.get(bus.parent);
            let send_gains = bus.parameters.iter().map(|parameter| match parameter.target {
                BusParameterTarget::Send(destination) => {
                    parameter.value * compute_max_send_gain(bus.parent, destination.into(), downstream)
                }
                _ => 0.0,
            });
            let parent_gain = parent.map_or(1.0, |parent| parent.max_output_gain);
            bus.max_output_gain = fader_gain * send_gains.fold(parent_gain, f32::max);
        }
    }

    /// Runs the effects of the bus state in `slot`, at the insert positions that follow `base_position`.
    pub(super) fn run_bus_effects(&mut self, slot: ObjectSlot, base_position: usize) {
        let time = self.clock.block_start_time();
        for filter_index in 0..MAX_FILTER_COUNT {
            let Some(state) = self.objects.get_mut(slot) else { return };
            let Some(&source) = state.channels[0].filters.get(filter_index) else { return };
            let Some(pool) = state.sources[usize::from(source)].pool() else { continue };
            let insert_position = (base_position + filter_index + 1) as u16;
            self.ensure_filter_voices(slot, filter_index, insert_position, time);
            if self.objects.get_mut(slot).is_some_and(|state| state.voice_count > 0) {
                self.render_pool(pool, insert_position);
            }
        }
    }

    /// Runs the effects of each bus and mixes the bus into its destinations, from the leaves to the master.
    pub(super) fn process_buses(&mut self) {
        let layout = self.layout();
        for index in (0..self.objects.buses.len()).rev() {
            // Channel filters use insert positions 1..=MAX_FILTER_COUNT, and each bus has the next such range.
            self.run_bus_effects(get_bus_slot(index), (index + 1) * MAX_FILTER_COUNT);
            let (downstream, [bus, ..]) = self.objects.buses.split_at_mut(index) else { break };
            dispatch!(self.simd_level, _ => mix_downstream(bus, downstream));
            if let Some(mut meter) = bus.meter.take() {
                meter.process(bus.get_output(layout, &mut [[0.0; _]; _]));
                bus.meter = Some(meter);
            }
        }
    }
}

/// Applies the fader of `bus`, and adds the result to the destinations of its sends and then to its parent.
#[inline(always)]
fn mix_downstream(bus: &mut Bus, downstream: &mut [Box<Bus>]) {
    bus.apply_fader();
    if bus.has_signal() {
        let sends = bus.parameters.iter().filter_map(|parameter| match parameter.target {
            BusParameterTarget::Send(destination) => Some((destination.into(), parameter.envelope.gain())),
            _ => None,
        });
        for (destination, gain) in sends.chain([(bus.parent, Gain::Constant(1.0))]) {
            let gain = gain.multiply(&compute_bypassed_volume(bus.parent, destination, downstream));
            // The master has no bus downstream.
            let Some(destination) = downstream.get_mut(destination) else { continue };
            for (input, output) in bus.state.channels.iter().zip(&mut destination.state.channels) {
                for (channel, samples) in input.signal.channels().iter().enumerate() {
                    output.signal.add(channel, input.signal.channel_count(), 0, samples, &gain);
                }
            }
        }
    }
    for parameter in &mut bus.parameters {
        parameter.envelope.advance();
    }
}
