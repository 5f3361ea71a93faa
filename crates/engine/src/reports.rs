//! The events that scripts send to the game.

use std::fmt;

use hearken_core::time::Frame;
use hearken_core::types::EmitterId;
use hearken_script::ir::declarations::HostCall;
use hearken_script::ir::midi::Message;
use hearken_script::ir::object::ObjectProgram;
use hearken_script::ir::types::{Slot, Type, Value};

use crate::messages::ReportKind;

/// An event from a sound object.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[doc(alias = "ObjectEvent")]
pub struct Report {
    /// The id of the object.
    pub object: EmitterId,
    /// The frame on which the event occurred.
    pub frame: Frame,
    /// The kind of event, and its data.
    #[doc(alias = "kind")]
    pub what: Happening,
}

/// The event kind of a [`Report`].
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[doc(alias = "ReportKind", alias = "EventKind")]
pub enum Happening {
    /// The script called `Print`.
    Print(String),
    /// The script sent an output event.
    Event {
        /// The name of the event.
        name: String,
        /// The arguments of the event.
        arguments: Vec<Value>,
    },
    /// The script started a note.
    Note {
        /// The name of the source's variable.
        source: String,
        /// The MIDI pitch.
        pitch: f64,
        /// The MIDI velocity, from 0 to 127.
        velocity: f64,
        /// The time in seconds until the note is released, if the script gave a length.
        length: Option<f64>,
    },
    /// The script sent another MIDI message: a note-off, a pitch bend or a controller change.
    ///
    /// A note-off is also reported for a held note that the script stops, or that another note replaces.
    #[doc(alias = "Midi")]
    Keyboard {
        /// The name of the source's variable.
        source: String,
        /// The message.
        message: Message,
    },
    /// A run-time error ended a thread, or a call was ignored.
    Fault {
        /// A description of the error.
        message: String,
        /// The call stack, innermost first. It is empty if the error was in a call from the game.
        #[doc(alias = "call_stack", alias = "backtrace")]
        chain: Vec<CallSite>,
    },
    /// The object was destroyed, after being released and becoming silent. This is its last report.
    #[doc(alias = "Destroyed")]
    Gone,
}

/// A source location in a script.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct CallSite {
    /// The name of the function or event.
    pub function: String,
    /// The path of the script.
    pub file: String,
    /// The one-based line number.
    pub line: u32,
}

impl CallSite {
    pub(crate) fn from_instruction(program: &ObjectProgram, instruction: usize) -> Self {
        let instruction = instruction.min(program.lines.len() - 1);
        let line = program.lines[instruction];
        Self {
            function: program.function_at(instruction as u32).name.clone(),
            file: program.files[usize::from(line.file)].clone(),
            line: line.number,
        }
    }
}

impl fmt::Display for CallSite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}, in {}", self.file, self.line, self.function)
    }
}

/// Decodes the payload of a report from an object that runs `program`.
pub(crate) fn decode_report(kind: ReportKind, payload: &[Slot], program: &ObjectProgram) -> Option<Happening> {
    match kind {
        ReportKind::HostCall(index) => decode_host_call(&program.host_calls[usize::from(index)], payload, program),
        ReportKind::Midi { source } => {
            let [kind, first, second, length] = payload.first_chunk()?.map(f64::from_bits);
            let source = program.sources[usize::from(source)].name.clone();
            Some(match Message::from_cells([kind, first, second]) {
                Message::NoteOn { pitch, velocity } => {
                    Happening::Note { source, pitch, velocity, length: (length > 0.0).then_some(length) }
                }
                message => Happening::Keyboard { source, message },
            })
        }
        ReportKind::Fault(fault) => {
            let chain = payload.iter().map(|&instruction| CallSite::from_instruction(program, instruction as usize));
            Some(Happening::Fault { message: fault.to_string(), chain: chain.collect() })
        }
    }
}

fn decode_host_call(call: &HostCall, mut payload: &[Slot], program: &ObjectProgram) -> Option<Happening> {
    let mut decode_next = |ty: &Type| {
        let slots = payload.split_off(..ty.slot_count() as usize).unwrap_or_default();
        ty.decode(slots, &program.strings)
    };
    match call {
        HostCall::Print(types) => {
            let values: Vec<_> = types.iter().map(|ty| decode_next(ty).to_string()).collect();
            Some(Happening::Print(values.join(" ")))
        }
        HostCall::Send(output) => {
            let output = &program.outputs[usize::from(*output)];
            let arguments = output.parameters.iter().map(|parameter| decode_next(&parameter.ty)).collect();
            Some(Happening::Event { name: output.name.clone(), arguments })
        }
        _ => None,
    }
}
