//! The recent notes, log lines and percepts of a session.

use std::collections::{BTreeMap, VecDeque};

use hearken::tools::{Grade, LiveSession};
use hearken::{
    Arrival, EmissionId, EmitterId, Happening, Inattention, ListenerId, MidiMessage, News, Percept, Report, Update,
    Verdict,
};

const MAX_NOTE_COUNT: usize = 4096;
const MAX_LOG_LINE_COUNT: usize = 500;
const MAX_REFERENCE_COUNT: usize = 512;
const MAX_RECEPTIONS_PER_LISTENER: usize = 16;

pub struct Note {
    /// The object and the name of its source.
    pub source: (EmitterId, String),
    pub pitch: f64,
    pub velocity: f64,
    pub start_seconds: f64,
    /// `None` while the note is held.
    pub end_seconds: Option<f64>,
}

pub struct LogLine {
    pub seconds: f64,
    pub text: String,
    pub is_error: bool,
}

/// The result of one emission at one listener.
#[derive(Default)]
pub struct Reception {
    /// The time of the latest percept or arrival.
    pub seconds: f64,
    pub percept: Option<Percept>,
    pub arrival: Option<Arrival>,
}

#[derive(Default)]
pub struct History {
    pub notes: VecDeque<Note>,
    pub log: VecDeque<LogLine>,
    pub receptions: BTreeMap<ListenerId, BTreeMap<EmissionId, Reception>>,
    /// The names of the test sounds, which are not part of the scene.
    pub test_sound_names: BTreeMap<EmitterId, String>,
    /// The percept of each emission at 1 m in silence. An entry is added when the emission's first second has played.
    reference_percepts: BTreeMap<EmissionId, Option<Percept>>,
}

/// Appends `item`, and drops the oldest item if `queue` would exceed `max_length`.
pub fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, max_length: usize) {
    if queue.len() >= max_length {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl History {
    fn log_message(&mut self, seconds: f64, text: String) {
        push_bounded(&mut self.log, LogLine { seconds, text, is_error: false }, MAX_LOG_LINE_COUNT);
    }

    pub fn log_error(&mut self, seconds: f64, text: String) {
        push_bounded(&mut self.log, LogLine { seconds, text, is_error: true }, MAX_LOG_LINE_COUNT);
    }

    pub fn get_emitter_name<'a>(&'a self, live: &'a LiveSession, emitter: EmitterId) -> &'a str {
        match live.get_emitter_name(emitter) {
            Some(name) => name,
            None => self.test_sound_names.get(&emitter).map_or("a sound", String::as_str),
        }
    }

    /// Returns `None` until the emission has a reference percept.
    pub fn grade_percept(&self, percept: &Percept) -> Option<Grade> {
        let reference = self.reference_percepts.get(&percept.emission)?;
        Some(Grade::of(percept, reference.as_ref()))
    }

    pub fn record_update(&mut self, update: Update, live: &mut LiveSession) {
        let engine = live.hearken().engine();
        let sample_rate = engine.rate();
        let now = sample_rate.seconds(engine.now());
        for error in update.troubles {
            self.log_error(now, error.to_string());
        }
        for report in update.reports {
            self.record_report(sample_rate.seconds(report.frame), report, live);
        }
        for news in update.news {
            self.record_news(now, news, live);
        }
    }

    fn record_news(&mut self, seconds: f64, news: News, live: &mut LiveSession) {
        match news {
            News::Emission(emission) => {
                self.reference_percepts.insert(emission.id, live.recognize_nearby(&emission));
                if self.reference_percepts.len() > MAX_REFERENCE_COUNT {
                    self.reference_percepts.pop_first();
                }
            }
            News::Percept(percept) => {
                let reception = self.update_reception(percept.listener, percept.emission, seconds);
                reception.percept = Some(percept);
            }
            // Ignored sounds, such as the listener's own footsteps, would evict all others.
            News::Arrival(arrival) if arrival.verdict == Verdict::Unattended(Inattention::Ignored) => {}
            News::Arrival(arrival) => {
                let reception = self.update_reception(arrival.listener, arrival.emission, seconds);
                reception.arrival = Some(arrival);
            }
        }
    }

    /// Sets the time of a reception and returns it. A new one may evict the listener's least recently updated one.
    fn update_reception(&mut self, listener: ListenerId, emission: EmissionId, seconds: f64) -> &mut Reception {
        let receptions = self.receptions.entry(listener).or_default();
        if receptions.len() >= MAX_RECEPTIONS_PER_LISTENER
            && !receptions.contains_key(&emission)
            && let Some((&oldest, _)) = receptions.iter().min_by(|(_, a), (_, b)| a.seconds.total_cmp(&b.seconds))
        {
            receptions.remove(&oldest);
        }
        let reception = receptions.entry(emission).or_default();
        reception.seconds = seconds;
        reception
    }

    fn record_report(&mut self, seconds: f64, report: Report, live: &LiveSession) {
        let object_name = self.get_emitter_name(live, report.object).to_owned();
        match report.what {
            Happening::Print(text) => self.log_message(seconds, format!("{object_name}: {text}")),
            Happening::Event { name, arguments } => {
                let arguments: Vec<String> = arguments.iter().map(ToString::to_string).collect();
                self.log_message(seconds, format!("{object_name} sends {name}({})", arguments.join(", ")));
            }
            Happening::Fault { message, chain } => {
                let location =
                    chain.first().map_or_default(|site| format!(" (line {}, in {})", site.line, site.function));
                self.log_error(seconds, format!("{object_name}: {message}{location}"));
            }
            Happening::Note { source, pitch, velocity, length } => {
                let end_seconds = length.map(|length| seconds + length);
                let note =
                    Note { source: (report.object, source), pitch, velocity, start_seconds: seconds, end_seconds };
                push_bounded(&mut self.notes, note, MAX_NOTE_COUNT);
            }
            Happening::Keyboard { source, message: MidiMessage::NoteOff { pitch } } => {
                let source = (report.object, source);
                for note in &mut self.notes {
                    if note.end_seconds.is_none() && note.pitch == pitch && note.source == source {
                        note.end_seconds = Some(seconds);
                    }
                }
            }
            Happening::Keyboard { .. } | Happening::Gone => {}
        }
    }
}
