//! Applies a command, for both live calls and replay.

use hearken_core::types::EmitterId;
use hearken_script::library::Script;

use super::EngineCommand;
use crate::messages::Command;
use crate::request_queue::{QueuedRequest, Request};
use crate::{Engine, EngineError, Meter, Monitor, SoundObject};

/// The handle that a command creates.
pub(crate) enum CommandOutput {
    None,
    Object(SoundObject),
    Meter(Meter),
    Monitor(Monitor),
}

impl EngineCommand<&Script> {
    /// Whether `Engine::execute` records the command before applying it. A command for one object is recorded when it
    /// leaves the request queue, and `Script` is recorded by `Engine::ensure_mix`, on first use only.
    fn is_recorded_immediately(&self) -> bool {
        !matches!(self, Self::Create(..) | Self::Handle(..) | Self::Direct(..) | Self::Script(..))
    }
}

impl Engine {
    /// Records and applies `command`, whose indices and values the caller has validated.
    #[inline]
    pub(crate) fn execute(&mut self, command: EngineCommand<&Script>) -> Result<CommandOutput, EngineError> {
        // These commands affect objects, so they must follow the earlier calls on those objects.
        if let EngineCommand::Replace(_, _, frame) | EngineCommand::StopAll(_, _, frame) = command {
            self.drain_requests(frame);
        }
        if command.is_recorded_immediately() {
            self.journal.record_command(&command);
        }
        match command {
            EngineCommand::Script(script, _) => {
                self.ensure_mix(script)?;
            }
            EngineCommand::DeclareGlobals(script) => {
                for declaration in &script.program().shared {
                    self.globals.resolve_variable(declaration)?;
                }
            }
            EngineCommand::Create(script, id, frame) => {
                return match self.create_object(script, id, frame) {
                    Ok(object) => Ok(CommandOutput::Object(object)),
                    Err(cause) => Err(EngineError::Create { script: script.name().to_owned(), cause: cause.into() }),
                };
            }
            EngineCommand::NewEmitter(id) => self.objects.reserve_id(id),
            EngineCommand::Handle(id, frame, request) => self.enqueue_request(id, Request::Handle(frame, request)),
            EngineCommand::Direct(id, request) => self.enqueue_request(id, Request::Direct(request)),
            EngineCommand::Global(name, value, frame) => {
                if let Some(variable) = self.globals.get(&name) {
                    variable.publish(value);
                    self.commands.push(frame, Command::SetGlobal(variable.clone(), value));
                }
            }
            EngineCommand::Setting(setting, frame) => self.commands.push(frame, Command::Setting(setting)),
            EngineCommand::SetRoom(decay_seconds, frame) => self.update_room(decay_seconds, frame)?,
            EngineCommand::Meter(bus) => {
                return self.resources.mix.ensure_meter(bus, &mut self.commands).map(CommandOutput::Meter);
            }
            EngineCommand::Monitor(bus, frame) => return Ok(CommandOutput::Monitor(self.start_monitor(bus, frame))),
            EngineCommand::Replace(old, new, frame) => {
                self.run_unrecorded(|engine| engine.replace_script(old, new, frame))?;
            }
            EngineCommand::RetirePool(pool) => self.resources.pools.retire_pool(pool, &mut self.commands),
            EngineCommand::StopAll(target, seconds, frame) => self.schedule_stop(target, seconds, frame),
            EngineCommand::Reload(_)
            | EngineCommand::Declare(..)
            | EngineCommand::Archive(..)
            | EngineCommand::Update(..)
            | EngineCommand::UpdateApplied(..) => {}
        }
        Ok(CommandOutput::None)
    }

    /// Executes a command that allocates no renderer resources, and so has neither an error nor an output.
    #[inline]
    pub(crate) fn execute_infallible(&mut self, command: EngineCommand<&Script>) {
        let result = self.execute(command);
        if cfg!(test) {
            assert!(matches!(result, Ok(CommandOutput::None)));
        }
    }

    /// Queues `request` behind the pending calls of all handles.
    pub(crate) fn enqueue_request(&self, object: EmitterId, request: Request) {
        self.requests.push(QueuedRequest { object, request, is_recorded: !self.journal.is_suspended() });
    }
}
