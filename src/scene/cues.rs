//! Parses events and variable assignments from text, and checks them against a script.

use std::str::FromStr;

use hearken_compiler::literal;
use hearken_core::text::suggestions::format_suggestion_suffix;
use hearken_script::interface::ScriptError;

use super::time::TimeError;
use super::{Scene, Time};
use crate::{Cue, Duration, SampleRate, Script};

/// Whether a cue sets a variable or starts an event.
#[derive(Clone, Copy)]
pub enum CueKind {
    Set,
    Event,
}

/// Why the text of a cue was rejected.
#[derive(Debug, thiserror::Error)]
pub enum CueError {
    #[error("expected an event such as `Name` or `Name(1, 2.5, 250::ms)`")]
    InvalidEvent,
    #[error("expected a value such as `2.5`, `true`, `250::ms`, `-6::dB` or the name of an enum's value")]
    InvalidValue,
    #[error("expected an assignment such as `name=2.5`")]
    InvalidAssignment,
    /// `suggestion` is empty, or a did-you-mean suffix.
    #[error("there is no such object{suggestion}")]
    UnknownObject { suggestion: String },
    /// The script has no such member, or the member has other types.
    #[error(transparent)]
    Script(#[from] ScriptError),
}

/// A command-line argument such as `Walk(8)@2s` or `thief.speed=2.5`, split into its text and its time.
#[derive(Clone, Debug)]
pub struct TimedCue {
    pub text: String,
    time: Time,
}

impl FromStr for TimedCue {
    type Err = TimeError;

    fn from_str(argument: &str) -> Result<Self, TimeError> {
        Ok(match argument.rsplit_once('@') {
            Some((text, time)) => Self { text: text.to_owned(), time: time.parse()? },
            None => Self { text: argument.to_owned(), time: Time::default() },
        })
    }
}

pub fn parse_event(script: &Script, text: &str, rate: SampleRate) -> Result<Cue, CueError> {
    let (name, arguments) = literal::parse_call(text, rate).ok_or(CueError::InvalidEvent)?;
    Ok(script.start_cue(&name, &arguments)?)
}

/// `value` is a literal of the script language, or a time in the syntax of scenes, such as `250ms`.
pub fn parse_assignment(script: &Script, name: &str, value: &str, rate: SampleRate) -> Result<Cue, CueError> {
    let parse_time = || Some(Duration::seconds(value.parse::<Time>().ok()?.to_seconds(rate)).into());
    let value = literal::parse_value(value, rate).or_else(parse_time).ok_or(CueError::InvalidValue)?;
    Ok(script.set_cue(name, &value)?)
}

/// The parts of `thief.Walk(8)` or `thief.speed=2.5`.
#[derive(Debug, PartialEq)]
struct CueParts<'a> {
    object_name: Option<&'a str>,
    member_name: &'a str,
    /// The text from the member's name to the end.
    action: &'a str,
}

fn split_cue(text: &str) -> CueParts<'_> {
    let path = &text[..text.find(['(', '=']).unwrap_or(text.len())];
    let (object_name, member_name) = match path.rsplit_once('.') {
        Some((object_name, member_name)) => (Some(object_name), member_name),
        None => (None, path),
    };
    CueParts { object_name, member_name: member_name.trim(), action: &text[path.len() - member_name.len()..] }
}

impl Scene {
    /// Schedules a cue for the object that it names before a dot, or else for each object that has the member.
    pub fn add_cue(&mut self, kind: CueKind, cue: &TimedCue) -> Result<(), CueError> {
        let CueParts { object_name, member_name, action } = split_cue(&cue.text);
        let has_member = |script: &Script| match kind {
            CueKind::Set => script.variable(member_name).is_ok(),
            CueKind::Event => script.event(member_name).is_ok(),
        };
        let is_member_declared = self.objects.iter().any(|object| has_member(&object.script));
        let mut has_target = false;
        for object in &mut self.objects {
            let is_target = match object_name {
                Some(name) => name == object.name,
                // If no script declares the member, the first one returns an error with a suggestion.
                None => has_member(&object.script) || !is_member_declared,
            };
            if !is_target {
                continue;
            }
            let parsed = match kind {
                CueKind::Event => parse_event(&object.script, action, self.rate)?,
                CueKind::Set => {
                    let (_, value) = action.split_once('=').ok_or(CueError::InvalidAssignment)?;
                    parse_assignment(&object.script, member_name, value, self.rate)?
                }
            };
            object.cues.push((cue.time.to_frame(self.rate), parsed));
            has_target = true;
        }
        if !has_target {
            let candidates = self.objects.iter().map(|object| object.name.as_str());
            let suggestion = object_name.map_or_default(|name| format_suggestion_suffix(name, candidates));
            return Err(CueError::UnknownObject { suggestion });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_point_in_value_is_not_an_object_separator() {
        assert_eq!(split_cue("Walk(2.5)"), CueParts { object_name: None, member_name: "Walk", action: "Walk(2.5)" });
        assert_eq!(
            split_cue("thief.speed =2.5"),
            CueParts { object_name: Some("thief"), member_name: "speed", action: "speed =2.5" }
        );
    }
}
