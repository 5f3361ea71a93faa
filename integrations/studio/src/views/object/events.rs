//! Buttons that start events, once or periodically.

use std::collections::HashMap;
use std::mem::discriminant;

use eframe::egui::{DragValue, Grid, ScrollArea, Ui};
use hearken::{Dial, EmitterId, Value};

use crate::session::Session;
use crate::widgets::{show_card, show_heading, show_value_control};

const DEFAULT_PERIOD_SECONDS: f64 = 2.0;
/// The number of objects whose buttons are shown above a patch.
const MAX_OBJECT_COUNT: usize = 16;

/// The user's settings for one event of one object.
struct EventState {
    arguments: Vec<Value>,
    is_repeating: bool,
    period_seconds: f64,
    /// The session's time at the latest start.
    start_seconds: f64,
}

impl Default for EventState {
    fn default() -> Self {
        Self { arguments: Vec::new(), is_repeating: false, period_seconds: DEFAULT_PERIOD_SECONDS, start_seconds: 0.0 }
    }
}

impl EventState {
    /// Starts the event. An error is logged, and stops the repetition.
    fn start_event(&mut self, session: &mut Session, object: EmitterId, event_name: &str) {
        let result = session.engine().start_event(object, event_name, &self.arguments);
        if session.log_if_error(result).is_none() {
            self.is_repeating = false;
        }
        self.start_seconds = session.get_seconds();
    }
}

#[derive(Default)]
pub struct EventControls {
    /// The key is the object and the event's name. It survives a restart, since a scene always assigns the same ids.
    states: HashMap<(EmitterId, String), EventState>,
}

impl EventControls {
    fn get_state(&mut self, object: EmitterId, event_name: &str, parameters: &[Dial]) -> &mut EventState {
        let state = self.states.entry((object, event_name.to_owned())).or_default();
        let default_arguments = parameters.iter().map(|parameter| &parameter.initial);
        // A reload may have changed the number or the types of the parameters.
        if !state.arguments.iter().map(discriminant).eq(default_arguments.clone().map(discriminant)) {
            state.arguments = default_arguments.cloned().collect();
        }
        state
    }

    /// Starts each repeating event whose period has elapsed.
    pub fn start_due_events(&mut self, session: &mut Session) {
        let now = session.get_seconds();
        for ((object, event_name), state) in &mut self.states {
            // The elapsed time is negative after a restart.
            if state.is_repeating && !(0.0..state.period_seconds).contains(&(now - state.start_seconds)) {
                state.start_event(session, *object, event_name);
            }
        }
    }

    /// Shows the event buttons of all objects in one row, so that a patch can be played while it is edited.
    pub fn show_all_objects(&mut self, ui: &mut Ui, session: &mut Session) {
        let mut objects = session.live.list_objects();
        objects.retain(|(_, object)| !list_events(session, *object).is_empty());
        if objects.is_empty() {
            return;
        }
        ScrollArea::horizontal().id_salt("event buttons").show(ui, |ui| {
            ui.horizontal(|ui| {
                for (object_name, object) in objects.iter().take(MAX_OBJECT_COUNT) {
                    self.show_buttons(ui, session, *object, (objects.len() > 1).then_some(object_name.as_str()));
                }
            });
        });
    }

    /// Shows a button for each event of `object`, which starts the event with its latest arguments.
    ///
    /// The labels are prefixed with `object_name`. Without one, each button has a checkbox that repeats the event.
    pub fn show_buttons(&mut self, ui: &mut Ui, session: &mut Session, object: EmitterId, object_name: Option<&str>) {
        for (event_name, parameters) in list_events(session, object) {
            let state = self.get_state(object, &event_name, &parameters);
            let label = match object_name {
                Some(object_name) => format!("{object_name}.{event_name}"),
                None => event_name.clone(),
            };
            if ui.button(label).clicked() {
                state.start_event(session, object, &event_name);
            }
            if object_name.is_none() {
                ui.checkbox(&mut state.is_repeating, "repeat");
            }
        }
    }

    /// Shows the events of `object`, with controls for their arguments and their periods.
    pub fn show_event_card(&mut self, ui: &mut Ui, session: &mut Session, object: EmitterId) {
        let events = list_events(session, object);
        if events.is_empty() {
            return;
        }
        show_card(ui, |ui| {
            show_heading(ui, "Events");
            Grid::new("events").show(ui, |ui| {
                for (event_name, parameters) in &events {
                    let state = self.get_state(object, event_name, parameters);
                    if ui.button(event_name).clicked() {
                        state.start_event(session, object, event_name);
                    }
                    ui.push_id(event_name, |ui| {
                        ui.horizontal(|ui| show_arguments(ui, parameters, &mut state.arguments))
                    });
                    ui.horizontal(|ui| show_repeat_controls(ui, event_name, state));
                    ui.end_row();
                }
            });
        });
    }
}

/// Returns the name and the parameters of each public event.
fn list_events(session: &mut Session, object: EmitterId) -> Vec<(String, Vec<Dial>)> {
    session.engine().script_of(object).map_or_default(|script| script.events())
}

fn show_arguments(ui: &mut Ui, parameters: &[Dial], arguments: &mut [Value]) {
    for (parameter, argument) in parameters.iter().zip(arguments) {
        ui.weak(&parameter.name);
        if let Some(new_value) = show_value_control(ui, parameter, argument, None) {
            *argument = new_value;
        }
    }
}

fn show_repeat_controls(ui: &mut Ui, event_name: &str, state: &mut EventState) {
    ui.checkbox(&mut state.is_repeating, "every").accessible_name(format!("repeat {event_name}"));
    let period_field = DragValue::new(&mut state.period_seconds).range(0.05..=60.0).speed(0.02).suffix(" s");
    ui.add_enabled(state.is_repeating, period_field).accessible_name(format!("period of {event_name}"));
}
