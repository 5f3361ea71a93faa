//! The view of one sound object: its events, variables, channels, custom panels and threads.

mod activity;
mod channel_strips;
mod events;
mod panels;
mod parameters;

use eframe::egui::{Frame, Grid, Panel, ScrollArea, Ui};
use hearken::{CallSite, DialKind, Inspection};

use super::SourceLocation;
use crate::files::OpenFiles;
use crate::session::Session;
use crate::theme::PANEL;
use crate::widgets::{show_card, show_heading};
use activity::ActivityPanel;
pub use events::EventControls;
use parameters::LiveParameters;

/// Identifies an object across sessions.
#[derive(Clone, Copy, PartialEq)]
struct ObjectKey {
    session_generation: u64,
    object_index: usize,
}

#[derive(Default)]
pub struct ObjectView {
    /// The object that `parameters` belong to.
    inspected_object: Option<ObjectKey>,
    parameters: LiveParameters,
    pub event_controls: EventControls,
    activity_panel: ActivityPanel,
}

impl ObjectView {
    /// Repeats events, and inspects the object at `object_index`. Call it once a frame, even while the view is hidden.
    pub fn update(&mut self, ui: &Ui, session: &mut Session, object_index: Option<usize>) {
        self.event_controls.start_due_events(session);
        self.activity_panel.update_profile(session);
        let key = object_index.map(|object_index| ObjectKey { session_generation: session.generation, object_index });
        if self.inspected_object != key {
            self.inspected_object = key;
            self.parameters = LiveParameters::default();
        }
        if let Some(index) = object_index
            && let Some((_, object)) = session.live.list_objects().get(index)
        {
            self.parameters.update(ui, session, *object);
        }
    }

    /// Returns the location at which each thread of the inspected object is waiting.
    pub fn get_threads(&self) -> &[CallSite] {
        self.parameters.inspection.as_ref().map_or(&[], |inspection| &inspection.threads)
    }

    /// Returns the location of a thread that the user has clicked.
    pub fn show(&mut self, ui: &mut Ui, session: &mut Session, files: &mut OpenFiles) -> Option<SourceLocation> {
        let (object_name, object) = session.live.list_objects().into_iter().nth(self.inspected_object?.object_index)?;
        let inspection = self.parameters.inspection.clone()?;
        let clicked_location = Panel::right("activity")
            .default_size(300.0)
            .size_range(220.0..=500.0)
            .show_separator_line(false)
            .frame(Frame::new().fill(PANEL).corner_radius(6.0).inner_margin(10.0))
            .show(ui, |ui| self.activity_panel.show(ui, session, &inspection))
            .inner;
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.heading(&object_name);
            ui.spacing_mut().slider_width = 180.0;
            ui.horizontal_top(|ui| {
                self.event_controls.show_event_card(ui, session, object);
                self.show_shared_variables(ui, session, &inspection);
            });
            show_heading(ui, "Channels and buses");
            ScrollArea::horizontal().id_salt("channel strips").show(ui, |ui| {
                ui.horizontal_top(|ui| channel_strips::show_strips(ui, session, &mut self.parameters));
            });
            show_heading(ui, "Panels");
            panels::show_panels(ui, session, files, &object_name, &mut self.parameters);
        });
        clicked_location
    }

    fn show_shared_variables(&mut self, ui: &mut Ui, session: &mut Session, inspection: &Inspection) {
        let variables: Vec<_> =
            inspection.dials.iter().filter(|parameter| parameter.kind == DialKind::Shared).collect();
        if variables.is_empty() {
            return;
        }
        show_card(ui, |ui| {
            show_heading(ui, "Shared variables");
            Grid::new("shared variables").show(ui, |ui| {
                for variable in variables {
                    ui.label(&variable.name);
                    self.parameters.show_control(ui, session, &variable.name, variable.range);
                    ui.end_row();
                }
            });
        });
    }
}
