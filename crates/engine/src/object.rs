//! The game's handle to one sound object.

use std::sync::Arc;

use crossbeam::channel::Sender;
use hearken_core::time::Frame;
use hearken_core::types::EmitterId;
use hearken_script::interface::{Cue, EventId, VariableId, encode_variable, wrong_script_error};
use hearken_script::ir::types::Value;
use hearken_script::library::Script;
use hearken_vm::Variable;

use crate::error::RequestError;
use crate::journal::ObjectRequest;
use crate::request_queue::{QueuedRequest, Request};
use crate::{Happening, Radiation, Report};

/// A handle to a live instance of a script. Clones are cheap, and dropping the last one releases the object.
///
/// Calls take effect together at the engine's next update.
#[derive(Clone)]
pub struct SoundObject(Arc<HandleState>);

struct HandleState {
    id: EmitterId,
    script: Script,
    variables: Vec<Arc<Variable>>,
    sender: Sender<QueuedRequest>,
}

impl HandleState {
    fn send(&self, request: Request) {
        // Sending fails only after the engine has been dropped, when there is no object left to control.
        let _ = self.sender.send(QueuedRequest { object: self.id, request, is_recorded: true });
    }

    fn send_unscheduled(&self, request: ObjectRequest) {
        self.send(Request::Handle(None, request));
    }

    fn report_error(&self, error: RequestError) {
        self.send(Request::Direct(error.into()));
    }
}

impl Drop for HandleState {
    fn drop(&mut self) {
        self.send_unscheduled(ObjectRequest::Release);
    }
}

impl SoundObject {
    pub(crate) fn new(
        id: EmitterId,
        script: Script,
        variables: Vec<Arc<Variable>>,
        sender: Sender<QueuedRequest>,
    ) -> Self {
        Self(Arc::new(HandleState { id, script, variables, sender }))
    }

    /// The id that identifies this object in reports and percepts.
    #[inline]
    pub fn id(&self) -> EmitterId {
        self.0.id
    }

    /// The script that the object was created from.
    #[inline]
    pub fn script(&self) -> &Script {
        &self.0.script
    }

    /// Starts an event as a new thread. Invalid arguments are reported at the next update.
    pub fn start(&self, event: EventId, arguments: &[Value]) {
        match self.0.script.encode_start_action(event, arguments) {
            Ok(action) => self.0.send_unscheduled(action.into()),
            Err(error) => self.0.report_error(error.into()),
        }
    }

    /// Sets a shared variable. An update uses the last value that was set, and reports any invalid value.
    pub fn set(&self, VariableId(index): VariableId, value: impl Into<Value>) {
        let Some(variable) = self.0.variables.get(usize::from(index)) else {
            return self.0.report_error(wrong_script_error().into());
        };
        match encode_variable(&variable.name, &variable.ty, &value.into()) {
            Ok(slot) => {
                let is_first_write = variable.request_write(variable.clamp_to_bounds(slot));
                if is_first_write {
                    self.0.send(Request::PendingWrite(index, variable.clone()));
                }
            }
            Err(error) => self.0.report_error(error.into()),
        }
    }

    /// Returns the latest value that the game or the script has written to a shared variable, or `None` if this script
    /// has no such variable.
    pub fn get(&self, VariableId(index): VariableId) -> Option<Value> {
        let variable = self.0.variables.get(usize::from(index))?;
        Some(variable.ty.decode(&[variable.read()], &[]))
    }

    /// Sets the distance attenuation, directivity and Doppler factor of all of the object's channels.
    #[doc(alias = "set_attenuation", alias = "set_directivity")]
    pub fn set_radiation(&self, radiation: Radiation) {
        if radiation.is_finite() {
            self.0.send_unscheduled(ObjectRequest::SetRadiation(radiation));
        } else {
            self.0.report_error(RequestError::NonFiniteRadiation);
        }
    }

    /// Sets the priority of all of the object's channels. At a voice limit, lower priorities become virtual first.
    pub fn set_priority(&self, priority: i64) {
        self.0.send_unscheduled(ObjectRequest::SetPriority(priority));
    }

    /// Releases the object once its events have ended, or after one minute, without running its `Release` event.
    #[doc(alias = "detach", alias = "fire_and_forget")]
    pub fn let_finish(&self) {
        self.0.send_unscheduled(ObjectRequest::Finish);
    }

    /// Schedules a cue exactly on `frame`, or as soon as possible if `frame` has passed.
    #[doc(alias = "schedule")]
    pub fn cue(&self, frame: Frame, cue: &Cue) {
        if cue.script.ptr_eq(&self.0.script) {
            self.0.send(Request::Handle(Some(frame), cue.action.into()));
        } else {
            self.0.report_error(wrong_script_error().into());
        }
    }

    /// Returns the name and arguments of the output event in `report`, if this object sent one.
    pub fn event_in<'a>(&self, report: &'a Report) -> Option<(&'a str, &'a [Value])> {
        let Happening::Event { name, arguments } = &report.what else { return None };
        (report.object == self.id()).then_some((name, arguments))
    }
}

impl AsRef<Self> for SoundObject {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl From<&SoundObject> for EmitterId {
    fn from(object: &SoundObject) -> Self {
        object.id()
    }
}

/// An argument that identifies an emitter: an [`EmitterId`], or a reference to a [`SoundObject`] or its binding.
pub trait IntoEmitterId {
    /// Returns the emitter's id.
    fn into_emitter_id(self) -> EmitterId;
}

impl IntoEmitterId for EmitterId {
    fn into_emitter_id(self) -> EmitterId {
        self
    }
}

impl<T: AsRef<SoundObject>> IntoEmitterId for &T {
    fn into_emitter_id(self) -> EmitterId {
        self.as_ref().id()
    }
}
