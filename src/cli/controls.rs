//! The keyboard controls of a live run: events that digits start, and shared variables that arrows adjust.

use crate::{Dial, DialKind, EventId, SoundObject, Value, VariableId};

/// One for each of the keys 1 to 9.
const MAX_EVENT_COUNT: usize = 9;
const VISIBLE_VARIABLE_COUNT: usize = 6;
/// The number of key presses that move a variable across its declared range.
const STEPS_PER_RANGE: f64 = 20.0;

struct EventControl {
    label: String,
    object: SoundObject,
    id: EventId,
    arguments: Vec<Value>,
}

struct VariableControl {
    label: String,
    object: SoundObject,
    id: VariableId,
    parameter: Dial,
}

#[derive(Default)]
pub struct Controls {
    events: Vec<EventControl>,
    variables: Vec<VariableControl>,
    selected_index: usize,
}

/// Returns the value that is `step_count` key presses above `value`.
fn step_value(parameter: &Dial, value: &Value, step_count: i64) -> Value {
    match (value, value.number()) {
        (Value::Text(name), _) => {
            let choices = &parameter.choices;
            let index = choices.iter().position(|choice| choice == name).unwrap_or(0) as i64;
            choices[(index + step_count).rem_euclid(choices.len() as i64) as usize].clone().into()
        }
        (Value::Integer(integer), _) => integer.saturating_add(step_count).into(),
        (Value::Decibels(_), Some(number)) => value.with_number(number + step_count as f64),
        (_, Some(number)) => {
            let step_size = match parameter.range {
                Some([min, max]) => (max - min) / STEPS_PER_RANGE,
                None => (0.1 * number.abs()).max(0.1),
            };
            value.with_number(number + step_count as f64 * step_size)
        }
        (_, None) => Value::Bool(step_count > 0),
    }
}

impl Controls {
    pub fn new<'a>(objects: impl ExactSizeIterator<Item = (&'a str, &'a SoundObject)>) -> Self {
        let mut controls = Self::default();
        let is_only_object = objects.len() == 1;
        for (object_name, object) in objects {
            let script = object.script();
            let prefix = if is_only_object { String::new() } else { format!("{object_name}.") };
            for (name, parameters) in script.events() {
                let Ok(id) = script.event(&name) else { continue };
                let arguments = parameters.into_iter().map(|parameter| parameter.initial).collect();
                let label = format!("{prefix}{name}");
                controls.events.push(EventControl { label, object: object.clone(), id, arguments });
            }
            for parameter in script.dials().into_iter().filter(|parameter| parameter.kind == DialKind::Shared) {
                let Ok(id) = script.variable(&parameter.name) else { continue };
                let label = format!("{prefix}{}", parameter.name);
                controls.variables.push(VariableControl { label, object: object.clone(), id, parameter });
            }
        }
        controls.events.truncate(MAX_EVENT_COUNT);
        controls
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.variables.is_empty()
    }

    pub fn start_event(&self, index: usize) {
        if let Some(event) = self.events.get(index) {
            event.object.start(event.id, &event.arguments);
        }
    }

    /// Selects the variable at `offset` from the selected one, wrapping at both ends.
    pub fn move_selection(&mut self, offset: isize) {
        let variable_count = self.variables.len().max(1) as isize;
        self.selected_index = (self.selected_index as isize + offset).rem_euclid(variable_count) as usize;
    }

    /// Raises the selected variable by `step_count` steps, or lowers it if `step_count` is negative.
    pub fn adjust_variable(&self, step_count: i64) {
        if let Some(VariableControl { object, id, parameter, .. }) = self.variables.get(self.selected_index)
            && let Some(value) = object.get(*id)
        {
            object.set(*id, step_value(parameter, &value, step_count));
        }
    }

    /// Returns a line with the events, and a line for each variable in a window that includes the selected one.
    pub fn format_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.events.is_empty() {
            lines.push((1..).zip(&self.events).map(|(key, event)| format!("[{key}] {}  ", event.label)).collect());
        }
        let first_index = self.selected_index.saturating_sub(VISIBLE_VARIABLE_COUNT - 1);
        for (index, variable) in self.variables.iter().enumerate().skip(first_index).take(VISIBLE_VARIABLE_COUNT) {
            let value = match variable.object.get(variable.id) {
                Some(Value::Float(number)) => format!("{number:.3}"),
                other => other.map_or_default(|value| value.to_string()),
            };
            let marker = if index == self.selected_index { '>' } else { ' ' };
            lines.push(format!("{marker} {} = {value}", variable.label));
        }
        lines
    }
}
