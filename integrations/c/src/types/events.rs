//! The reports and percepts of an update.

use std::ffi::{CString, c_char};

use hearken::{Happening, Percept, Phase, Report, Update, Value};

use self::HearkenPhase::*;
use self::HearkenReportKind::*;
use super::{HearkenValue, encode_id};
use crate::ffi::to_c_string;

/// The kind of a `HearkenReport`.
#[repr(C)]
pub enum HearkenReportKind {
    /// A script sent an output event.
    HEARKEN_EVENT,
    /// A script called `Print`.
    HEARKEN_PRINT,
    /// A script had a run-time error, or a call to the script was ignored.
    HEARKEN_FAULT,
    /// An object was destroyed, after being released and becoming silent. This is its last report.
    HEARKEN_GONE,
    /// An error of the audio device, a reload, the recording or one of the game's calls.
    HEARKEN_TROUBLE,
}

/// An event from a script, or an error.
#[repr(C)]
pub struct HearkenReport {
    /// A `HearkenReportKind` constant.
    kind: u32,
    /// The id of the sound object, or 0 for `HEARKEN_TROUBLE`.
    object: u64,
    /// The name of an output event, or a message.
    text: *const c_char,
    /// The arguments of an output event.
    values: *const HearkenValue,
    /// The number of elements in `values`.
    value_count: usize,
}

/// The position of a percept in the sequence of percepts that one listener reports for one sound.
#[repr(C)]
pub enum HearkenPhase {
    /// The first percept. Its estimates may be coarse.
    HEARKEN_NOTICED,
    /// The listener's estimate changed.
    HEARKEN_REVISED,
    /// The last percept.
    HEARKEN_ENDED,
}

/// A listener's estimate of a sound: its level, category and position.
#[repr(C)]
pub struct HearkenPercept {
    /// The id of the listener that heard the sound.
    listener: u64,
    /// The id of the object that made the sound. This is ground truth, not part of the listener's estimate.
    emitter: u64,
    /// The id of the sound, which all percepts of the sound share.
    emission: u64,
    /// A `HearkenPhase` constant.
    phase: u32,
    /// Whether the sound was heard clearly and matches nothing in the sound library.
    is_unfamiliar: bool,
    /// The recognized path in the sound library, such as "impact/glass", or "" if the sound is unclassified.
    category: *const c_char,
    /// The label that the script gave to the sound, or "".
    tag: *const c_char,
    /// The time of the estimate.
    seconds: f64,
    /// The level of the loudest 20 ms so far, at the listener.
    level_db: f64,
    /// `level_db` minus the losses to masking and to the listener's filters.
    salience: f64,
    /// The estimated direction of arrival, in degrees to the listener's right.
    azimuth: f64,
    /// The estimated distance, in the game's units.
    distance: f64,
    /// The x coordinate of an unobstructed position that the listener can move to in order to investigate.
    x: f64,
    /// The y coordinate of that position.
    y: f64,
    /// The listener's confidence in the estimated position, from 0 to 1.
    confidence: f64,
}

/// Owns everything that C may point to until the next update.
///
/// Each string and each array of values has its own allocation, so growing the outer vectors invalidates no pointer.
#[derive(Default)]
pub struct EventBuffer {
    pub reports: Vec<HearkenReport>,
    pub percepts: Vec<HearkenPercept>,
    strings: Vec<CString>,
    value_arrays: Vec<Vec<HearkenValue>>,
}

impl EventBuffer {
    pub fn from_update(update: &Update) -> Self {
        let mut buffer = Self::default();
        for report in &update.reports {
            buffer.add_script_report(report);
        }
        for error in &update.troubles {
            buffer.add_report(HEARKEN_TROUBLE, 0, &error.to_string(), &[]);
        }
        for percept in update.percepts() {
            buffer.add_percept(percept);
        }
        buffer
    }

    /// Converts `value` for C. The text of the result is valid for as long as this buffer.
    pub fn encode_value(&mut self, value: &Value) -> HearkenValue {
        HearkenValue::encode(value, |text| self.store_string(text))
    }

    fn store_string(&mut self, text: &str) -> *const c_char {
        self.strings.push_mut(to_c_string(text)).as_ptr()
    }

    fn add_script_report(&mut self, report: &Report) {
        let object = encode_id(report.object.0);
        match &report.what {
            Happening::Event { name, arguments } => self.add_report(HEARKEN_EVENT, object, name, arguments),
            Happening::Print(text) => self.add_report(HEARKEN_PRINT, object, text, &[]),
            Happening::Fault { message, chain } => {
                let location = chain.first().map(|site| format!("{}:{}: ", site.file, site.line));
                self.add_report(HEARKEN_FAULT, object, &(location.unwrap_or_default() + message), &[]);
            }
            Happening::Gone => self.add_report(HEARKEN_GONE, object, "", &[]),
            Happening::Note { .. } | Happening::Keyboard { .. } => {}
        }
    }

    fn add_report(&mut self, kind: HearkenReportKind, object: u64, text: &str, values: &[Value]) {
        let text = self.store_string(text);
        let values = values.iter().map(|value| self.encode_value(value)).collect();
        let values = self.value_arrays.push_mut(values);
        let value_count = values.len();
        self.reports.push(HearkenReport { kind: kind as u32, object, text, values: values.as_ptr(), value_count });
    }

    fn add_percept(&mut self, percept: &Percept) {
        let category = self.store_string(&percept.category);
        let tag = self.store_string(percept.tag.as_deref().unwrap_or_default());
        let phase = match percept.phase {
            Phase::Noticed => HEARKEN_NOTICED,
            Phase::Revised => HEARKEN_REVISED,
            Phase::Ended => HEARKEN_ENDED,
        };
        self.percepts.push(HearkenPercept {
            listener: encode_id(percept.listener.0),
            emitter: encode_id(percept.emitter.0),
            emission: encode_id(percept.emission.0),
            phase: phase as u32,
            is_unfamiliar: percept.is_unfamiliar,
            category,
            tag,
            seconds: percept.time,
            level_db: percept.level.0,
            salience: percept.salience,
            azimuth: percept.azimuth.0,
            distance: percept.distance,
            x: percept.position.x,
            y: percept.position.y,
            confidence: percept.confidence,
        });
    }
}
