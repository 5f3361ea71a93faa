//! Prints a run's records as lines of text.

use std::collections::HashMap;
use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use super::terminal::{escape_controls, print_stderr};
use crate::CallSite;
use crate::scene::{PerceptRecord, Record, RecordKind};

/// A fault in a loop can recur thousands of times. The log has every one.
const MAX_PRINTED_FAULTS: usize = 20;
/// The minimum interval between printed percepts with the same listener, emitter and top-level category.
const REPEAT_INTERVAL_SECONDS: f64 = 2.5;

struct PrintedPercept {
    top_category: String,
    seconds: f64,
}

pub struct EventPrinter {
    /// Whether records other than faults are printed.
    prints_events: bool,
    fault_count: usize,
    /// The latest percept that was printed, by the names of its listener and its emitter.
    latest_percepts: HashMap<[Arc<str>; 2], PrintedPercept>,
}

fn format_direction(azimuth_degrees: f64) -> String {
    let side = if azimuth_degrees < 0.0 { "left" } else { "right" };
    match azimuth_degrees.abs() {
        ..22.5 => "ahead".to_owned(),
        ..67.5 => format!("ahead to the {side}"),
        ..112.5 => format!("to the {side}"),
        ..157.5 => format!("behind to the {side}"),
        _ => "behind".to_owned(),
    }
}

/// Collapses consecutive calls from one site, such as those of a recursion, into one line.
fn format_stack_trace(calls: &[CallSite]) -> String {
    let format_line = |(index, equal_calls): (usize, &[CallSite])| {
        let prefix = if index == 0 { "at" } else { "called from" };
        let suffix = if equal_calls.len() > 1 { format!(" ({} times)", equal_calls.len()) } else { String::new() };
        format!("\n  {prefix} {}{suffix}", escape_controls(&equal_calls[0].to_string()))
    };
    calls.chunk_by(PartialEq::eq).enumerate().map(format_line).collect()
}

fn format_percept(percept: &PerceptRecord) -> String {
    let PerceptRecord { level_db, distance_m, position: [x, y], .. } = *percept;
    let category = percept.describe_category();
    let qualifier = match percept.confidence {
        confidence if confidence > 0.75 => "",
        confidence if confidence > 0.4 => "probably ",
        _ => "maybe ",
    };
    let direction = format_direction(percept.azimuth_deg);
    let via = percept.via.map_or_default(|[x, y]| format!(", from round {x:.0},{y:.0}"));
    format!(
        "hears {category} ({level_db:.0} dB), {qualifier}{distance_m:.0} m {direction}{via}; would look at {x:.0},{y:.0}"
    )
}

impl EventPrinter {
    pub fn new(prints_events: bool) -> Self {
        Self { prints_events, fault_count: 0, latest_percepts: HashMap::new() }
    }

    /// Prints a fault to stderr, or another record to stdout.
    pub fn print_record(&mut self, record: &Record) {
        let seconds = record.seconds;
        let (subject, text) = match &record.kind {
            RecordKind::Fault { object, message, calls, .. } => {
                return self.print_fault(seconds, object, message, calls);
            }
            _ if !self.prints_events => return,
            RecordKind::Print { object, text } => (object, text.clone()),
            RecordKind::Event { object, name, args } => {
                let arguments: Vec<_> = args.iter().map(ToString::to_string).collect();
                (object, format!("sends {name}({})", arguments.join(", ")))
            }
            RecordKind::Percept(percept) => {
                if !self.register_percept(percept, seconds) {
                    return;
                }
                (&percept.listener, format_percept(percept))
            }
            RecordKind::Arrival { listener, emitter, outcome, masker, why, .. } if *outcome != "perceived" => {
                let cause = masker.as_ref().map_or_default(|masker| format!(" because of {masker}"));
                (listener, format!("misses {emitter}{cause}; {why}"))
            }
            RecordKind::Keyboard { .. }
            | RecordKind::Note { .. }
            | RecordKind::Emission { .. }
            | RecordKind::Arrival { .. } => return,
        };
        let result =
            writeln!(std::io::stdout(), "{seconds:7.2} s  {:10} {}", escape_controls(subject), escape_controls(&text));
        // If stdout has been closed, the run continues for its audio and its output files.
        self.prints_events = result.is_ok();
    }

    fn print_fault(&mut self, seconds: f64, object_name: &str, message: &str, calls: &[CallSite]) {
        self.fault_count += 1;
        if self.fault_count <= MAX_PRINTED_FAULTS {
            print_stderr(format_args!(
                "fault in {} at {seconds:.3} s: {}{}",
                escape_controls(object_name),
                escape_controls(message),
                format_stack_trace(calls)
            ));
        }
    }

    /// Registers `percept` as printed and returns true, unless it repeats a recent one.
    fn register_percept(&mut self, percept: &PerceptRecord, seconds: f64) -> bool {
        let key = [percept.listener.clone(), percept.emitter.clone()];
        // Subcategories vary between the takes of one sound, so only a new top-level category counts as a change.
        let top_category = percept.category.split('/').next().unwrap_or_default();
        if let Some(latest) = self.latest_percepts.get(&key)
            && (latest.top_category == top_category || top_category.is_empty())
            && seconds - latest.seconds < REPEAT_INTERVAL_SECONDS
        {
            return false;
        }
        self.latest_percepts.insert(key, PrintedPercept { top_category: top_category.to_owned(), seconds });
        true
    }

    /// Prints the number of omitted faults, and returns a failure code if there was any fault.
    pub fn finish(self) -> ExitCode {
        if self.fault_count > MAX_PRINTED_FAULTS {
            print_stderr(format_args!("and {} more faults", self.fault_count - MAX_PRINTED_FAULTS));
        }
        if self.fault_count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
