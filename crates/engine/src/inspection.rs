//! Access to live objects by name, for tools. Names refer to the latest version of each object's script.

use std::sync::Arc;

use hearken_core::decibels::Decibels;
use hearken_core::text::suggestions::format_suggestion_suffix;
use hearken_core::time::Frame;
use hearken_core::types::EmitterId;
use hearken_script::interface::encode_variable;
use hearken_script::ir::mix::encode_parameter_value;
use hearken_script::ir::types::{Slots, Value};
use hearken_script::library::{Script, WeakScript};
use hearken_script::parameters::{Dial, ParameterAddress, decode_parameter_value, indexed_names};
use rtrb::{Consumer, RingBuffer};

use crate::journal::{CommandOutput, DirectRequest, EngineCommand, ObjectParameter, ObjectRequest};
use crate::messages::{BusMonitor, Command, Probe};
use crate::mix_control::DEFAULT_SECONDS_PER_BEAT;
use crate::request_queue::Request;
use crate::{CallSite, Engine, EngineError};

const MAX_INSPECTED_THREAD_COUNT: usize = 256;
const MONITOR_CAPACITY_FRAMES: usize = 1 << 15;

/// The state of an object at the start of one block.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// The id of the object.
    pub object: EmitterId,
    /// The object's parameters, as [`Script::dials`] returns them.
    #[doc(alias = "parameters")]
    pub dials: Arc<[Dial]>,
    /// The value of each dial.
    pub values: Vec<Value>,
    /// The name of each channel, and its post-gain peak since the previous inspection.
    pub peaks: Vec<(String, Decibels)>,
    /// The location at which each of the object's first 256 threads is suspended.
    pub threads: Vec<CallSite>,
    /// The total number of the object's threads.
    pub thread_count: usize,
}

impl Inspection {
    fn from_probe(probe: &Probe, dials: Arc<[Dial]>) -> Self {
        let program = probe.script.program();
        let decode_value = |(dial, (address, slots)): (&Dial, &(ParameterAddress, Slots))| match address {
            ParameterAddress::Shared(_) | ParameterAddress::Memory { .. } => dial.ty.decode(slots, &[]),
            _ => decode_parameter_value(&dial.ty, f32::from_bits(slots[0] as u32)),
        };
        let channel_names = indexed_names(&program.channels, |channel| &channel.name);
        let peaks = probe.peaks.iter().map(|&peak| Decibels::from_gain(peak.into()));
        let locate = |&instruction: &u32| CallSite::from_instruction(program, instruction as usize);
        Self {
            object: probe.object,
            values: dials.iter().zip(&probe.values).map(decode_value).collect(),
            peaks: channel_names.zip(peaks).collect(),
            threads: probe.suspension_points.iter().map(locate).collect(),
            thread_count: probe.thread_count,
            dials,
        }
    }
}

/// The output of a bus, for an oscilloscope. It buffers 32,768 frames, and drops new frames while it is full.
pub struct Monitor(Consumer<[f32; 2]>);

impl Iterator for Monitor {
    type Item = [f32; 2];

    /// Returns the next rendered frame, as left and right.
    fn next(&mut self) -> Option<[f32; 2]> {
        self.0.pop().ok()
    }
}

/// The state of the single probe that may be in flight.
#[derive(Default)]
pub(crate) struct Inspector {
    /// The dials of the most recently used script.
    dial_cache: Option<(WeakScript, Arc<[Dial]>)>,
    /// The object for which a probe is in flight.
    probed_object: Option<EmitterId>,
    response: Option<Box<Probe>>,
}

impl Inspector {
    pub fn receive_response(&mut self, probe: Box<Probe>) {
        self.response = Some(probe);
    }

    fn get_dials(&mut self, script: &Script) -> Arc<[Dial]> {
        self.dial_cache.take_if(|(cached_script, _)| *cached_script != script.downgrade());
        let (_, dials) = self.dial_cache.get_or_insert_with(|| (script.downgrade(), script.dials().into()));
        dials.clone()
    }
}

impl Engine {
    /// The script that a live object runs. After a reload, this differs from the script of the object's handle.
    pub fn script_of(&self, object: EmitterId) -> Option<&Script> {
        Some(&self.objects.get(object)?.script)
    }

    fn get_script(&self, object: EmitterId) -> Result<Script, EngineError> {
        self.script_of(object).cloned().ok_or(EngineError::UnknownObject { object })
    }

    /// Starts an event by name.
    pub fn start_event(&mut self, object: EmitterId, event: &str, arguments: &[Value]) -> Result<(), EngineError> {
        let script = self.get_script(object)?;
        let action = script.encode_start_action(script.event(event)?, arguments)?;
        self.execute_infallible(EngineCommand::Direct(object, DirectRequest::Script(action.into())));
        Ok(())
    }

    /// Sets a parameter of an object, by the name of one of its [dials](Script::dials). The value holds until the
    /// script sets that parameter again.
    #[doc(alias = "set_parameter")]
    pub fn tune(&mut self, object: EmitterId, dial: &str, value: &Value) -> Result<(), EngineError> {
        let script = self.get_script(object)?;
        let program = script.program();
        let dials = self.inspector.get_dials(&script);
        let Some(Dial { ty, address, .. }) = dials.iter().find(|candidate| candidate.name == dial) else {
            return Err(EngineError::UnknownDial {
                script: script.name().to_owned(),
                name: dial.to_owned(),
                suggestion: format_suggestion_suffix(dial, dials.iter().map(|candidate| candidate.name.as_str())),
            });
        };
        let slots = ty.encode(value).map_err(|cause| EngineError::InvalidValue { name: dial.to_owned(), cause })?;
        let request = match (*address, ObjectParameter::from_address(*address)) {
            (ParameterAddress::Shared(index), _) => {
                let value = encode_variable(dial, ty, value)?;
                let clamped = program.shared[index].clamp(value).unwrap_or(value);
                DirectRequest::Script(ObjectRequest::Set(index as u16, clamped))
            }
            (ParameterAddress::BusParameter { bus, parameter }, _) => {
                let bus = &program.buses[bus];
                return self.set_bus_knob(&bus.name, &bus.parameters[parameter].name, value.clone(), 0.0);
            }
            (_, Some(parameter @ ObjectParameter::Memory { .. })) => DirectRequest::SetParameter(parameter, slots),
            (_, Some(parameter)) => {
                let value = encode_parameter_value(ty, [f32::MIN, f32::MAX], &slots, DEFAULT_SECONDS_PER_BEAT);
                DirectRequest::SetParameter(parameter, [value.unwrap_or(0.0).to_bits().into(), 0])
            }
            (_, None) => return Err(EngineError::ReadOnlyDial { name: dial.to_owned() }),
        };
        self.execute_infallible(EngineCommand::Direct(object, request));
        Ok(())
    }

    /// Requests the state of an object, and returns the response to the previous request if that has arrived. Call it
    /// once per game frame, for one object.
    pub fn inspect(&mut self, object: EmitterId) -> Option<Inspection> {
        let response = self.inspector.response.take();
        self.inspector.probed_object.take_if(|probed| response.is_some() || !self.objects.contains(*probed));
        let script = self.script_of(object)?.clone();
        let dials = self.inspector.get_dials(&script);
        if self.inspector.probed_object.is_none() {
            let probe = Probe {
                object,
                script: script.clone(),
                values: dials.iter().map(|dial| (dial.address, [0; 2])).collect(),
                peaks: vec![0.0; script.program().channels.len()],
                suspension_points: Vec::with_capacity(MAX_INSPECTED_THREAD_COUNT),
                thread_count: 0,
            };
            // A probe affects neither audio nor reports, so it is not an `EngineCommand`.
            self.enqueue_request(object, Request::Probe(Box::new(probe)));
            self.inspector.probed_object = Some(object);
        }
        // A response from before a reload has the addresses of another script.
        let probe = response.filter(|probe| probe.object == object && probe.script.ptr_eq(&script))?;
        Some(Inspection::from_probe(&probe, dials))
    }

    /// Starts copying the post-gain output of a bus. An engine has one monitor, so this stops any earlier one.
    pub fn monitor(&mut self, bus: &str) -> Result<Monitor, EngineError> {
        let command = EngineCommand::Monitor(self.resources.mix.find_bus(bus)?, self.now());
        let CommandOutput::Monitor(monitor) = self.execute(command)? else {
            unreachable!("`EngineCommand::Monitor` outputs a monitor")
        };
        Ok(monitor)
    }

    /// Applies [`EngineCommand::Monitor`].
    pub(crate) fn start_monitor(&mut self, bus: usize, frame: Frame) -> Monitor {
        let (frames, consumer) = RingBuffer::new(MONITOR_CAPACITY_FRAMES);
        self.commands.push(frame, Command::SetMonitor(Box::new(BusMonitor { bus, frames })));
        Monitor(consumer)
    }
}
