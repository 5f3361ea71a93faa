//! The live parameter values and channel levels of the inspected object.

use std::collections::{HashMap, VecDeque};

use eframe::egui::Ui;
use hearken::{Decibels, Dial, EmitterId, Inspection, Value};

use crate::history::push_bounded;
use crate::session::Session;
use crate::widgets::show_value_control;

/// How long a written value overrides the inspected one, which lags by a round trip to the audio thread.
const PENDING_WRITE_SECONDS: f64 = 0.3;
const METER_DECAY_DB_PER_SECOND: f64 = 40.0;
/// The number of values that a plot keeps.
pub const HISTORY_LENGTH: usize = 300;

struct PendingWrite {
    value: Value,
    /// Seconds on the UI's clock.
    time: f64,
}

#[derive(Default)]
pub struct LiveParameters {
    pub inspection: Option<Inspection>,
    /// The decaying peak level of each channel.
    pub channel_levels: Vec<Decibels>,
    pending_writes: HashMap<String, PendingWrite>,
    value_histories: HashMap<String, VecDeque<f64>>,
}

impl LiveParameters {
    pub fn update(&mut self, ui: &Ui, session: &mut Session, object: EmitterId) {
        let now = ui.input(|input| input.time);
        self.pending_writes.retain(|_, write| now - write.time < PENDING_WRITE_SECONDS);
        let decay_db = METER_DECAY_DB_PER_SECOND * f64::from(ui.input(|input| input.stable_dt));
        for level in &mut self.channel_levels {
            level.0 -= decay_db;
        }

        let Some(inspection) = session.engine().inspect(object) else { return };
        self.channel_levels.resize(inspection.peaks.len(), Decibels::SILENCE);
        for (level, (_, peak)) in self.channel_levels.iter_mut().zip(&inspection.peaks) {
            level.0 = level.0.max(peak.0);
        }
        for (parameter, value) in inspection.dials.iter().zip(&inspection.values) {
            if let Some(history) = self.value_histories.get_mut(&parameter.name)
                && let Some(number) = value.number()
            {
                push_bounded(history, number, HISTORY_LENGTH);
            }
        }
        self.inspection = Some(inspection);
    }

    /// Returns the declaration and the current value of a parameter.
    pub fn find_parameter(&self, name: &str) -> Option<(Dial, Value)> {
        let inspection = self.inspection.as_ref()?;
        let index = inspection.dials.iter().position(|parameter| parameter.name == name)?;
        let value = match self.pending_writes.get(name) {
            Some(write) => &write.value,
            None => inspection.values.get(index)?,
        };
        Some((inspection.dials[index].clone(), value.clone()))
    }

    pub fn set_value(&mut self, ui: &Ui, session: &mut Session, name: &str, value: Value) {
        let Some(inspection) = &self.inspection else { return };
        let result = session.engine().tune(inspection.object, name, &value);
        session.log_if_error(result);
        self.pending_writes.insert(name.to_owned(), PendingWrite { value, time: ui.input(|input| input.time) });
    }

    pub fn show_control(&mut self, ui: &mut Ui, session: &mut Session, name: &str, range: Option<[f64; 2]>) {
        if let Some((parameter, value)) = self.find_parameter(name)
            && let Some(new_value) = show_value_control(ui, &parameter, &value, range)
        {
            self.set_value(ui, session, name, new_value);
        }
    }

    /// Returns a parameter's recent values, oldest first. They are collected from the first call on.
    pub fn get_history(&mut self, name: &str) -> &VecDeque<f64> {
        self.value_histories.entry(name.to_owned()).or_default()
    }
}
