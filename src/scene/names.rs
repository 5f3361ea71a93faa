//! Converts reports and hearing events to log records, in which names replace ids.

use std::collections::HashMap;
use std::sync::Arc;

use super::log::TrackRecord;
use super::{PerceptRecord, Record, RecordKind};
use crate::{
    Arrival, Emission, EmitterId, Happening, Inattention, ListenerId, News, Percept, Phase, Position, Report,
    SampleRate, Track, Update, Verdict,
};

/// The names of emitters and listeners. An event whose emitter or listener has no name is not logged.
#[derive(Default)]
pub struct NameTable {
    pub emitters: HashMap<EmitterId, Arc<str>>,
    pub listeners: HashMap<ListenerId, Arc<str>>,
}

/// Rounds to three decimal places, which is far finer than a listener's resolution. Adding 0 turns -0 into 0.
fn round_number(number: f64) -> f64 {
    (number * 1000.0).round() / 1000.0 + 0.0
}

fn round_position(position: Position) -> [f64; 2] {
    position.to_array().map(round_number)
}

fn convert_track(track: Track) -> TrackRecord {
    TrackRecord {
        position: round_position(track.position),
        velocity: round_position(track.velocity),
        uncertainty_m: round_number(track.uncertainty),
    }
}

impl NameTable {
    /// Names the ids in a game's update: `Walker#3` for an object, `#3` for another emitter, and `listener#3`.
    pub fn generate_names<'a>(&mut self, update: &Update, get_script_name: impl Fn(EmitterId) -> Option<&'a str>) {
        let hearing_ids = update.news.iter().map(|news| match news {
            News::Emission(emission) => (emission.emitter, None),
            News::Percept(percept) => (percept.emitter, Some(percept.listener)),
            News::Arrival(arrival) => (arrival.emitter, Some(arrival.listener)),
        });
        let report_ids = update.reports.iter().map(|report| (report.object, None));
        for (emitter, listener) in hearing_ids.chain(report_ids) {
            let format_name = || format!("{}#{}", get_script_name(emitter).unwrap_or(""), emitter.0).into();
            self.emitters.entry(emitter).or_insert_with(format_name);
            if let Some(listener) = listener {
                self.listeners.entry(listener).or_insert_with(|| format!("listener#{}", listener.0).into());
            }
        }
    }

    fn get_emitter_name(&self, id: EmitterId) -> Option<Arc<str>> {
        self.emitters.get(&id).cloned()
    }

    fn get_listener_name(&self, id: ListenerId) -> Option<Arc<str>> {
        self.listeners.get(&id).cloned()
    }

    pub fn convert_report(&self, report: Report, rate: SampleRate) -> Option<Record> {
        let object = self.get_emitter_name(report.object)?;
        let kind = match report.what {
            Happening::Print(text) => RecordKind::Print { object, text },
            Happening::Event { name, arguments } => RecordKind::Event { object, name, args: arguments },
            Happening::Note { source, pitch, velocity, length } => {
                RecordKind::Note { object, source, pitch, velocity, frame: report.frame.0, length }
            }
            Happening::Keyboard { source, message } => RecordKind::Keyboard { object, source, message },
            Happening::Fault { message, chain } => {
                let (file, line) = chain.first().map(|site| (site.file.clone(), site.line)).unzip();
                RecordKind::Fault { object, message, file, line, calls: chain }
            }
            Happening::Gone => return None,
        };
        Some(Record { seconds: rate.seconds(report.frame), kind })
    }

    pub fn convert_news(&self, news: News) -> Option<Record> {
        Some(match news {
            News::Emission(emission) => Record { seconds: emission.time, kind: self.convert_emission(emission)? },
            News::Percept(percept) => Record { seconds: percept.time, kind: self.convert_percept(percept)? },
            News::Arrival(arrival) => Record { seconds: arrival.time, kind: self.convert_arrival(&arrival)? },
        })
    }

    fn convert_emission(&self, emission: Emission) -> Option<RecordKind> {
        Some(RecordKind::Emission {
            id: emission.id.0,
            emitter: self.get_emitter_name(emission.emitter)?,
            position: round_position(emission.position),
            level_db: round_number(emission.level.0),
            first_second: emission.first_second,
        })
    }

    fn convert_percept(&self, percept: Percept) -> Option<RecordKind> {
        Some(RecordKind::Percept(Box::new(PerceptRecord {
            listener: self.get_listener_name(percept.listener)?,
            emitter: self.get_emitter_name(percept.emitter)?,
            emission: percept.emission.0,
            is_final: percept.is_final(),
            phase: match percept.phase {
                Phase::Noticed => "noticed",
                Phase::Revised => "revised",
                Phase::Ended => "ended",
            },
            level_db: round_number(percept.level.0),
            salience: round_number(percept.salience),
            novelty: round_number(percept.novelty),
            attended: percept.is_attended,
            spread: round_number(percept.spread),
            category: percept.category,
            candidates: percept.candidates,
            likeness: round_number(percept.likeness),
            unfamiliar: percept.is_unfamiliar,
            azimuth_deg: round_number(percept.azimuth.0),
            distance_m: round_number(percept.distance),
            position: percept.position.to_array(),
            confidence: round_number(percept.confidence),
            doppler: round_number(percept.doppler),
            via: percept.via.map(round_position),
            track: percept.track.map(convert_track),
            tag: percept.tag,
            group: percept.identity.group,
        })))
    }

    fn convert_arrival(&self, arrival: &Arrival) -> Option<RecordKind> {
        let (outcome, masker) = match arrival.verdict {
            Verdict::Perceived => ("perceived", None),
            Verdict::Quiet => ("quiet", None),
            Verdict::Masked(Some(masker)) => ("masked", self.get_emitter_name(masker)),
            Verdict::Masked(None) => ("masked", Some("ambient".into())),
            Verdict::Unattended(Inattention::Distracted(other)) => ("unattended", self.get_emitter_name(other)),
            Verdict::Unattended(_) => ("unattended", None),
        };
        Some(RecordKind::Arrival {
            listener: self.get_listener_name(arrival.listener)?,
            emitter: self.get_emitter_name(arrival.emitter)?,
            emission: arrival.emission.0,
            level_db: round_number(arrival.level.0),
            salience: round_number(arrival.salience),
            path_m: arrival.path.map(round_number),
            outcome,
            masker,
            why: arrival.to_string(),
        })
    }
}
