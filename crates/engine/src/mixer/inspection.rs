//! Reads and writes the mixer's state for tools.

use hearken_core::dsp::signal::Ramp;
use hearken_core::time::{BLOCK_FRAMES, Frame};
use hearken_script::parameters::ParameterAddress;
use hearken_vm::ObjectSlot;

use super::Mixer;
use super::object_store::ObjectStore;
use super::panning::gains_to_pan;
use super::source::Player;
use crate::Layout;
use crate::journal::ObjectParameter;
use crate::messages::{BusMonitor, Garbage, Probe};
use crate::meter::find_peak;

/// The signals that a tool is watching.
#[derive(Default)]
pub struct ToolTaps {
    /// The object whose channel peaks are measured.
    probed_object: Option<ObjectSlot>,
    monitor: Option<Box<BusMonitor>>,
}

impl ToolTaps {
    /// Captures the watched signals from the block that has just been rendered.
    pub fn capture_block(&mut self, objects: &mut ObjectStore, layout: Layout) {
        if let Some(object) = self.probed_object
            && let Some(state) = objects.get_mut(object)
            && state.is_active
        {
            for channel in &mut state.channels {
                let peak = find_peak(channel.signal.channels()) * channel.gain.value() * channel.gate.value();
                channel.probed_peak = channel.probed_peak.max(peak);
            }
        }
        if let Some(BusMonitor { bus, frames }) = self.monitor.as_deref_mut()
            && let Ok(chunk) = frames.write_chunk_uninit(BLOCK_FRAMES)
        {
            let mut buffer = [[0.0; _]; _];
            let speakers = objects.buses[*bus].get_output(layout, &mut buffer);
            chunk.fill_from_iter(speakers[0].into_iter().zip(speakers[1 % speakers.len()]).map(Into::into));
        }
    }
}

impl Mixer {
    pub fn set_parameter(&mut self, object: ObjectSlot, parameter: ObjectParameter, value: f32, frame: Frame) {
        let time = self.clock.get_time(frame);
        self.activate_object(object);
        let Some(state) = self.objects.get_mut(object) else { return };
        match parameter {
            ObjectParameter::Port { source, port } => {
                let source = &mut state.sources[source];
                if let Player::Patch(patch) = &mut source.player {
                    let [min, max] = patch.plan.ports[port].range;
                    patch.ports[port] = Ramp::constant(value.max(min).min(max));
                }
                source.write_port(port, time.offset, &mut self.pools);
            }
            ObjectParameter::Gain(index) => {
                let channel = &mut state.channels[index];
                time.ramp_or_jump(&mut channel.gain, value, 0.0, channel.had_signal);
            }
            ObjectParameter::Pan(index) => state.channels[index].set_pan(value.into(), 0.0, time),
            // The VM owns script memory.
            ObjectParameter::Memory { .. } => {}
        }
    }

    /// Returns `None` for an address that the mixer does not own or that does not exist. A probe can have addresses
    /// from an earlier version of the object's script.
    fn read_parameter(&mut self, object: ObjectSlot, address: ParameterAddress) -> Option<f32> {
        let state = self.objects.get_mut(object)?;
        let get_patch = |source: usize| match &state.sources.get(source)?.player {
            Player::Patch(patch) => Some(patch),
            Player::Clips(_) => None,
        };
        match address {
            ParameterAddress::Port { source, port } => Some(get_patch(source)?.ports.get(port)?.value()),
            ParameterAddress::ControlOutput { source, output } => {
                let output_count = get_patch(source)?.plan.control_outputs.len();
                (output < output_count).then(|| state.sources[source].read_output(output, &self.pools))
            }
            ParameterAddress::Gain(index) => Some(state.channels.get(index)?.gain.value()),
            ParameterAddress::Pan(index) => Some(gains_to_pan(state.channels.get(index)?.pan.map(|gain| gain.value()))),
            ParameterAddress::BusParameter { bus, parameter } => {
                let bus = *state.bus_indices.get(bus)?;
                Some(self.objects.buses.get(bus)?.parameters.get(parameter)?.base.value())
            }
            ParameterAddress::Shared(_) | ParameterAddress::Memory { .. } | ParameterAddress::EventArgument => None,
        }
    }

    /// Fills the mixer's part of `probe`, and measures the peaks of `object` from now on.
    pub fn fill_probe(&mut self, object: ObjectSlot, probe: &mut Probe) {
        for (address, slots) in &mut probe.values {
            if let Some(value) = self.read_parameter(object, *address) {
                slots[0] = value.to_bits().into();
            }
        }
        if let Some(state) = self.objects.get_mut(object) {
            for (channel, peak) in state.channels.iter_mut().zip(&mut probe.peaks) {
                *peak = std::mem::take(&mut channel.probed_peak);
            }
        }
        self.tool_taps.probed_object = Some(object);
    }

    pub fn set_monitor(&mut self, monitor: Box<BusMonitor>) {
        self.voice_limiter.is_output_audible = true;
        if let Some(old) = self.tool_taps.monitor.replace(monitor) {
            self.outputs.garbage.send(Garbage::Monitor(old));
        }
    }
}
