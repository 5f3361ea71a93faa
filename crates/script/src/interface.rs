//! Looks up the events and shared variables of a script, and type-checks the game's values for them.

use hearken_core::text::suggestions::format_suggestion;

use crate::ir::declarations::format_parameters;
use crate::ir::object::MAX_EVENT_SLOTS;
use crate::ir::types::{Slot, Type, Value, ValueError, format_suffix};
use crate::library::Script;

/// Why an event or a shared variable was not found, or why a value for one was rejected.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ScriptError {
    /// The script has no event with the given name.
    #[error("`{script}` has no event `{name}`{}", format_suffix(.suggestion))]
    UnknownEvent {
        /// The name of the script.
        script: String,
        /// The requested name.
        name: String,
        /// A hint that gives the closest name, or lists the valid names.
        suggestion: Option<String>,
    },
    /// The event is `Init` or `Release`, or has a parameter of a type that the game cannot pass.
    #[error("the event `{name}` of `{script}` is not one that the game can start")]
    PrivateEvent {
        /// The name of the script.
        script: String,
        /// The name of the event.
        name: String,
    },
    /// The script has no shared variable with the given name.
    #[error("`{script}` has no shared variable `{name}`{}", format_suffix(.suggestion))]
    UnknownVariable {
        /// The name of the script.
        script: String,
        /// The requested name.
        name: String,
        /// A hint that gives the closest name, or lists the valid names.
        suggestion: Option<String>,
    },
    /// There are more arguments than the event has parameters.
    #[error("{signature}: too many arguments: expected at most {max_count}, got {count}")]
    TooManyArguments {
        /// The name and the parameters of the event, in script syntax.
        signature: String,
        /// The number of parameters.
        max_count: usize,
        /// The number of arguments.
        count: usize,
    },
    /// There is no argument for a parameter that has no default value.
    #[error("{signature}: `{parameter}` needs a value")]
    MissingArgument {
        /// The name and the parameters of the event, in script syntax.
        signature: String,
        /// The name of the parameter.
        parameter: String,
    },
    /// An argument does not convert to the type of its parameter.
    #[error("{signature}: {source}")]
    InvalidArgument {
        /// The name and the parameters of the event, in script syntax.
        signature: String,
        /// The index of the argument.
        index: usize,
        /// Why the conversion failed.
        source: ValueError,
    },
    /// A value does not convert to the type of a variable.
    #[error("`{variable}`: {source}")]
    InvalidValue {
        /// The name of the variable.
        variable: String,
        /// Why the conversion failed.
        source: ValueError,
    },
    /// A duration for a shared variable has a component in beats.
    #[error("`{variable}`: a shared duration is kept in seconds, so it cannot be given in beats")]
    DurationInBeats {
        /// The name of the variable.
        variable: String,
    },
    /// An [`EventId`], a [`VariableId`] or a [`Cue`] was used with a script other than the one that created it.
    #[error("the event id, variable id or cue belongs to another script")]
    WrongScript,
}

/// The action of a [`Cue`], with its values encoded as slots.
#[derive(Clone, Copy, Debug)]
pub enum CueAction {
    /// Starts the event with this function index, with these arguments.
    Start(u16, [Slot; MAX_EVENT_SLOTS]),
    /// Sets the shared variable with this index to this value.
    Set(u16, Slot),
}

/// A handle to one of a script's events. Starting the event through the handle needs no name lookup.
#[derive(Clone, Copy, Debug)]
pub struct EventId(#[doc(hidden)] pub u16);

/// A handle to one of a script's shared variables. Accessing the variable through the handle needs no name lookup.
#[derive(Clone, Copy, Debug)]
pub struct VariableId(#[doc(hidden)] pub u16);

/// An event with its arguments, or a value for a shared variable, type-checked against one script.
#[derive(Clone, Debug)]
pub struct Cue {
    /// The script that the indices in `action` refer to.
    #[doc(hidden)]
    pub script: Script,
    /// The encoded action.
    #[doc(hidden)]
    pub action: CueAction,
}

impl Script {
    /// Finds the event named `name`, which must be one that the game may start.
    #[doc(alias = "find_event")]
    pub fn event(&self, name: &str) -> Result<EventId, ScriptError> {
        let functions = &self.program().functions;
        if let Some(index) = functions.iter().position(|function| function.is_public() && function.name == name) {
            return Ok(EventId(index as u16));
        }
        let script = self.name().to_owned();
        if self.program().find_event(name).is_some() {
            return Err(ScriptError::PrivateEvent { script, name: name.to_owned() });
        }
        let candidates = functions.iter().filter(|function| function.is_public()).map(|event| event.name.as_str());
        Err(ScriptError::UnknownEvent {
            script,
            name: name.to_owned(),
            suggestion: format_suggestion(name, candidates),
        })
    }

    /// Finds the shared variable named `name`.
    #[doc(alias = "find_variable")]
    pub fn variable(&self, name: &str) -> Result<VariableId, ScriptError> {
        let variables = &self.program().shared;
        match variables.iter().position(|variable| variable.name == name) {
            Some(index) => Ok(VariableId(index as u16)),
            None => Err(ScriptError::UnknownVariable {
                script: self.name().to_owned(),
                name: name.to_owned(),
                suggestion: format_suggestion(name, variables.iter().map(|variable| variable.name.as_str())),
            }),
        }
    }

    /// Creates a cue that starts `event` with `arguments`.
    pub fn start_cue(&self, event: &str, arguments: &[Value]) -> Result<Cue, ScriptError> {
        Ok(Cue { script: self.clone(), action: self.encode_start_action(self.event(event)?, arguments)? })
    }

    /// Creates a cue that sets the shared variable `variable` to `value`, clamped to the variable's range.
    pub fn set_cue(&self, variable: &str, value: &Value) -> Result<Cue, ScriptError> {
        let VariableId(index) = self.variable(variable)?;
        let declaration = &self.program().shared[usize::from(index)];
        let slot = encode_variable(&declaration.name, &declaration.ty, value)?;
        let slot = declaration.clamp(slot).unwrap_or(declaration.initial);
        Ok(Cue { script: self.clone(), action: CueAction::Set(index, slot) })
    }

    /// Type-checks and encodes the arguments of an event. Omitted trailing arguments take their default values.
    #[doc(hidden)]
    pub fn encode_start_action(
        &self,
        EventId(event_index): EventId,
        arguments: &[Value],
    ) -> Result<CueAction, ScriptError> {
        let function = self.program().functions.get(usize::from(event_index));
        let event = function.filter(|function| function.is_public()).ok_or_else(wrong_script_error)?;
        let format_signature = || format!("{}({})", event.name, format_parameters(&event.parameters));
        if arguments.len() > event.parameters.len() {
            return Err(ScriptError::TooManyArguments {
                signature: format_signature(),
                max_count: event.parameters.len(),
                count: arguments.len(),
            });
        }
        let mut slots = [0; MAX_EVENT_SLOTS];
        let mut offset = 0;
        for (index, parameter) in event.parameters.iter().enumerate() {
            let value = match arguments.get(index) {
                Some(argument) => parameter.ty.encode(argument).map_err(|source| ScriptError::InvalidArgument {
                    signature: format_signature(),
                    index,
                    source,
                })?,
                None => parameter.default.ok_or_else(|| ScriptError::MissingArgument {
                    signature: format_signature(),
                    parameter: parameter.name.clone(),
                })?,
            };
            let slot_count = parameter.ty.slot_count() as usize;
            slots[offset..offset + slot_count].copy_from_slice(&value[..slot_count]);
            offset += slot_count;
        }
        Ok(CueAction::Start(event_index, slots))
    }
}

/// Returns [`ScriptError::WrongScript`].
pub fn wrong_script_error() -> ScriptError {
    ScriptError::WrongScript
}

/// Encodes `value` as the single slot of a variable of type `ty`. `name` identifies the variable in an error.
pub fn encode_variable(name: &str, ty: &Type, value: &Value) -> Result<Slot, ScriptError> {
    let [slot, beats] =
        ty.encode(value).map_err(|source| ScriptError::InvalidValue { variable: name.to_owned(), source })?;
    if *ty == Type::Duration && f64::from_bits(beats) != 0.0 {
        return Err(ScriptError::DurationInBeats { variable: name.to_owned() });
    }
    Ok(slot)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use hearken_core::time::Duration;

    use super::*;
    use crate::ir::declarations::Parameter;
    use crate::ir::object::{Function, FunctionKind, ObjectProgram, SharedVariable};
    use crate::library::Library;

    /// Has `event Init()`, `event Play(duration length, float gain = 0.5)` and `shared duration gap in [0, 2]`.
    fn build_script() -> Script {
        let new_event = |name: &str, parameters| Function {
            name: name.to_owned(),
            kind: FunctionKind::Event,
            parameters,
            entry: 0,
            argument_slots: 0,
            registers: 0,
            locals: Vec::new(),
        };
        let parameters =
            vec![Parameter::new("length", Type::Duration), Parameter::new("gain", Type::Float).with_default(0.5)];
        let range = Some([0.0, 2.0].map(f64::to_bits));
        let program = ObjectProgram {
            name: "Bell".to_owned(),
            functions: vec![new_event("Init", Vec::new()), new_event("Play", parameters)],
            shared: vec![SharedVariable {
                name: "gap".into(),
                ty: Type::Duration,
                initial: 0,
                range,
                is_global: false,
            }],
            ..ObjectProgram::default()
        };
        Script::link(program, &Library::empty(), "bell.gaf".as_ref(), None)
    }

    #[test]
    fn failed_lookup_reports_its_cause() {
        let script = build_script();
        assert_matches!(script.event("Init"), Err(ScriptError::PrivateEvent { .. }));
        assert_matches!(script.variable("gaps"), Err(ScriptError::UnknownVariable { .. }));
        assert_eq!(script.event("Paly").unwrap_err().to_string(), "`Bell` has no event `Paly`; did you mean `Play`?");
    }

    #[test]
    fn arguments_are_packed_with_defaults() {
        let cue = build_script().start_cue("Play", &[Duration { seconds: 1.0, beats: 2.0 }.into()]).unwrap();
        assert_matches!(cue.action, CueAction::Start(1, slots) if slots[..4] == [1.0, 2.0, 0.5, 0.0].map(f64::to_bits));
    }

    #[test]
    fn invalid_arguments_are_rejected() {
        let script = build_script();
        let length = Value::from(Duration::seconds(1.0));
        assert_matches!(script.start_cue("Play", &[]), Err(ScriptError::MissingArgument { .. }));
        assert_matches!(
            script.start_cue("Play", &[length.clone(), true.into()]),
            Err(ScriptError::InvalidArgument { index: 1, source: ValueError::TypeMismatch { .. }, .. })
        );
        assert_matches!(
            script.start_cue("Play", &[length, 1.0.into(), 1.0.into()]),
            Err(ScriptError::TooManyArguments { max_count: 2, count: 3, .. })
        );
        assert_matches!(script.encode_start_action(EventId(2), &[]), Err(ScriptError::WrongScript));
    }

    #[test]
    fn shared_duration_is_clamped_and_cannot_be_in_beats() {
        let script = build_script();
        let cue = script.set_cue("gap", &Duration::seconds(5.0).into()).unwrap();
        assert_matches!(cue.action, CueAction::Set(0, slot) if f64::from_bits(slot) == 2.0);
        assert_matches!(script.set_cue("gap", &Duration::beats(1.0).into()), Err(ScriptError::DurationInBeats { .. }));
    }
}
