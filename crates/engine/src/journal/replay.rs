//! Validates recorded commands, which come from a file that may be corrupt, and executes them.

use std::path::PathBuf;

use hearken_core::time::Clock;
use hearken_core::types::EmitterId;
use hearken_script::ir::packed_percept::HEARD_EVENT;
use hearken_script::library::Script;

use super::{
    CommandOutput, DirectRequest, EngineCommand, ObjectParameter, ObjectRequest, ScriptName, Setting, StopTarget,
};
use crate::mix_control::check_ceiling;
use crate::{Engine, EngineError, SoundObject};

/// Why a recorded command cannot be replayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayCommandError {
    /// The command names a script that no [`EngineCommand::Script`] declares.
    #[error("recording refers to script `{script_name}` in {}, but does not declare it", origin.display())]
    UnknownScript {
        /// The name of the script.
        script_name: String,
        /// The path of the script's source file or bank.
        origin: PathBuf,
    },
    /// The command allocates an id that an engine never allocates.
    #[error("recording allocates emitter id {}, which is out of range", id.0)]
    InvalidEmitterId {
        /// The id.
        id: EmitterId,
    },
    /// The command creates an object with the id of a live object.
    #[error("recording creates an object with id {}, which a live object already has", id.0)]
    DuplicateObjectId {
        /// The id.
        id: EmitterId,
    },
    /// The command starts a function that is not a public event.
    #[error(
        "recording refers to event index {event_index}, but script `{script_name}` has no public event at that index"
    )]
    UnknownEvent {
        /// The name of the script.
        script_name: String,
        /// The function index.
        event_index: u16,
    },
    /// The command sets a shared variable that does not exist.
    #[error(
        "recording refers to shared variable index {variable_index}, but script `{script_name}` has {variable_count}"
    )]
    UnknownVariable {
        /// The name of the script.
        script_name: String,
        /// The index of the variable.
        variable_index: u16,
        /// The number of shared variables that the script declares.
        variable_count: usize,
    },
    /// The command sets a dial that does not exist.
    #[error("recording refers to the dial at {parameter:?}, but script `{script_name}` has no such dial")]
    UnknownDial {
        /// The name of the script.
        script_name: String,
        /// The address of the dial.
        parameter: ObjectParameter,
    },
    /// The command refers to a bus that does not exist.
    #[error("recording refers to bus index {bus_index}, but the bus count is {bus_count}")]
    UnknownBus {
        /// The index of the bus.
        bus_index: usize,
        /// The number of buses in the engine.
        bus_count: usize,
    },
    /// The command sets a clock speed outside the valid range.
    #[error("recording sets a clock speed of {speed}, which is neither 0 nor in 0.001..=100")]
    InvalidClockSpeed {
        /// The speed.
        speed: f64,
    },
    /// The command has a value that is NaN or infinite.
    #[error("recording has a {value_name} that is not finite")]
    NonFiniteValue {
        /// The kind of value.
        value_name: &'static str,
    },
    /// The game reloaded a script at this point of a recording of version 1.
    #[error("`{script_name}` was reloaded here, and its versions are not recorded")]
    ScriptReloaded {
        /// The name of the script.
        script_name: String,
    },
    /// The engine rejected a command that it accepted when recording.
    #[error(transparent)]
    Engine(#[from] EngineError),
}

fn check_finite(value_name: &'static str, is_finite: bool) -> Result<(), ReplayCommandError> {
    is_finite.ok_or(ReplayCommandError::NonFiniteValue { value_name })
}

fn validate_object_request(request: &ObjectRequest, script: &Script) -> Result<(), ReplayCommandError> {
    let program = script.program();
    match *request {
        ObjectRequest::Start(event_index, _) => {
            let function = program.functions.get(usize::from(event_index));
            if !function.is_some_and(|function| function.is_public()) {
                return Err(ReplayCommandError::UnknownEvent { script_name: script.name().to_owned(), event_index });
            }
        }
        ObjectRequest::Set(variable_index, _) => {
            let variable_count = program.shared.len();
            if usize::from(variable_index) >= variable_count {
                let script_name = script.name().to_owned();
                return Err(ReplayCommandError::UnknownVariable { script_name, variable_index, variable_count });
            }
        }
        ObjectRequest::SetRadiation(radiation) => check_finite("radiation", radiation.is_finite())?,
        ObjectRequest::SetPriority(_) | ObjectRequest::Release | ObjectRequest::Finish => {}
    }
    Ok(())
}

fn validate_direct_request(request: &DirectRequest, script: &Script) -> Result<(), ReplayCommandError> {
    match *request {
        // `Heard` is not a public event, but `Engine::tell` starts it.
        DirectRequest::Script(ObjectRequest::Start(event, _))
            if script.program().find_event(HEARD_EVENT) == Some(event) => {}
        DirectRequest::Script(ref request) => validate_object_request(request, script)?,
        DirectRequest::SetPerspective(Some(perspective)) => check_finite("perspective", perspective.is_finite())?,
        DirectRequest::MoveSource(perspective, metres) => {
            check_finite("perspective", perspective.is_finite() && metres.is_finite())?;
        }
        DirectRequest::SetParameter(parameter, value) => {
            if !script.dials().iter().any(|dial| ObjectParameter::from_address(dial.address) == Some(parameter)) {
                return Err(ReplayCommandError::UnknownDial { script_name: script.name().to_owned(), parameter });
            }
            if !matches!(parameter, ObjectParameter::Memory { .. }) {
                check_finite("dial value", f32::from_bits(value[0] as u32).is_finite())?;
            }
        }
        DirectRequest::SetPerspective(None) | DirectRequest::ReportFault(_) => {}
    }
    Ok(())
}

impl Engine {
    /// Validates and executes a recorded command. `find_script` resolves the scripts that the recording names.
    ///
    /// Returns the handle of the object that the command creates, if any. The caller must keep the handle until the
    /// object is destroyed, since dropping the handle would release the object.
    #[doc(hidden)]
    pub fn replay<'a>(
        &mut self,
        command: &EngineCommand,
        find_script: impl Fn(&ScriptName) -> Option<&'a Script>,
    ) -> Result<Option<SoundObject>, ReplayCommandError> {
        // A request for an object that does not exist is ignored. It cannot be validated, so it must not stay queued
        // for an object that a later command creates with that id.
        if let EngineCommand::Handle(id, ..) | EngineCommand::Direct(id, _) = *command
            && !self.objects.contains(id)
        {
            return Ok(None);
        }
        self.validate_command(command)?;
        let command = command.try_map_script(|name| {
            find_script(name).ok_or_else(|| ReplayCommandError::UnknownScript {
                script_name: name.name.clone(),
                origin: name.origin.clone(),
            })
        })?;
        // These commands are recorded even if they fail, since they may fail after a partial effect. The recorded game
        // then got the same error, and continued.
        let is_error_recorded =
            matches!(command, EngineCommand::SetRoom(..) | EngineCommand::Meter(_) | EngineCommand::Replace(..));
        match self.execute(command) {
            Ok(CommandOutput::Object(object)) => Ok(Some(object)),
            Err(error) if !is_error_recorded => Err(error.into()),
            _ => Ok(None),
        }
    }

    /// Rejects a command that no live call produces.
    fn validate_command(&self, command: &EngineCommand) -> Result<(), ReplayCommandError> {
        let bus_count = self.resources.mix.bus_count();
        match *command {
            EngineCommand::Create(_, id, _) | EngineCommand::NewEmitter(id) if matches!(id.0, 0 | u64::MAX) => {
                Err(ReplayCommandError::InvalidEmitterId { id })
            }
            EngineCommand::Create(_, id, _) if self.objects.contains(id) => {
                Err(ReplayCommandError::DuplicateObjectId { id })
            }
            EngineCommand::Handle(id, _, ref request) if let Some(entry) = self.objects.get(id) => {
                validate_object_request(request, entry.get_handle_script())
            }
            EngineCommand::Direct(id, ref request) if let Some(script) = self.script_of(id) => {
                validate_direct_request(request, script)
            }
            EngineCommand::Setting(Setting::ClockSpeed(_, speed), _) if Clock::check_speed(speed).is_err() => {
                Err(ReplayCommandError::InvalidClockSpeed { speed })
            }
            EngineCommand::Setting(Setting::LimiterCeiling(ceiling), _) => Ok(check_ceiling(ceiling)?),
            EngineCommand::SetRoom(decay_seconds, _) => check_finite("reverberation time", decay_seconds.is_finite()),
            EngineCommand::Meter(bus_index)
            | EngineCommand::Monitor(bus_index, _)
            | EngineCommand::StopAll(StopTarget::Bus(bus_index), ..)
                if bus_index >= bus_count =>
            {
                Err(ReplayCommandError::UnknownBus { bus_index, bus_count })
            }
            EngineCommand::StopAll(_, seconds, _) => check_finite("fade duration", seconds.is_finite()),
            EngineCommand::Reload(ref script) => {
                Err(ReplayCommandError::ScriptReloaded { script_name: script.name.clone() })
            }
            _ => Ok(()),
        }
    }
}
