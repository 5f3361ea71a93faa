//! The log of a run. The serialized names of these types are the documented log format.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::{Bands, CallSite, Decibels, MidiMessage, Value};

/// The longest delay between a record's time and its arrival. An emission is reported only after its first second.
const MAX_RECORD_DELAY_SECONDS: f64 = 1.5;

#[derive(Clone, Serialize)]
pub struct Record {
    #[serde(rename = "t")]
    pub seconds: f64,
    #[serde(flatten)]
    pub kind: RecordKind,
}

#[derive(Clone, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum RecordKind {
    Print {
        object: Arc<str>,
        text: String,
    },
    Event {
        object: Arc<str>,
        name: String,
        #[serde(serialize_with = "serialize_values")]
        args: Vec<Value>,
    },
    Note {
        object: Arc<str>,
        source: String,
        #[serde(serialize_with = "serialize_number")]
        pitch: f64,
        #[serde(serialize_with = "serialize_number")]
        velocity: f64,
        frame: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        length: Option<f64>,
    },
    /// A MIDI message other than a note-on. It is exported to MIDI files, and is not logged.
    #[serde(skip)]
    Keyboard {
        object: Arc<str>,
        source: String,
        message: MidiMessage,
    },
    Fault {
        object: Arc<str>,
        message: String,
        file: Option<String>,
        line: Option<u32>,
        #[serde(serialize_with = "serialize_calls")]
        calls: Vec<CallSite>,
    },
    Emission {
        id: u64,
        emitter: Arc<str>,
        position: [f64; 2],
        level_db: f64,
        #[serde(skip)]
        first_second: Arc<[Bands]>,
    },
    Percept(Box<PerceptRecord>),
    Arrival {
        listener: Arc<str>,
        emitter: Arc<str>,
        emission: u64,
        level_db: f64,
        salience: f64,
        path_m: Option<f64>,
        outcome: &'static str,
        masker: Option<Arc<str>>,
        why: String,
    },
}

#[derive(Clone, Serialize)]
pub struct PerceptRecord {
    pub listener: Arc<str>,
    pub emitter: Arc<str>,
    pub emission: u64,
    #[serde(rename = "final")]
    pub is_final: bool,
    pub phase: &'static str,
    pub level_db: f64,
    pub salience: f64,
    pub novelty: f64,
    pub attended: bool,
    pub spread: f64,
    pub category: Arc<str>,
    pub candidates: Arc<[Arc<str>]>,
    pub likeness: f64,
    pub unfamiliar: bool,
    pub azimuth_deg: f64,
    pub distance_m: f64,
    pub position: [f64; 2],
    pub confidence: f64,
    pub doppler: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub track: Option<TrackRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Arc<str>>,
}

#[derive(Clone, Serialize)]
pub struct TrackRecord {
    pub position: [f64; 2],
    pub velocity: [f64; 2],
    pub uncertainty_m: f64,
}

impl PerceptRecord {
    /// Returns the recognized category, or a placeholder if the listener recognized none.
    pub fn describe_category(&self) -> &str {
        match (&*self.category, self.unfamiliar) {
            ("", true) => "something unfamiliar",
            ("", false) => "something",
            (category, _) => category,
        }
    }
}

impl Record {
    /// Fits a record of hearing into a run whose last frame is at `last_seconds`. A sound that the end cuts short has its
    /// final percept on that frame, and an emission after it is dropped.
    pub fn clip_to_end(self, last_seconds: f64) -> Option<Self> {
        (self.seconds <= last_seconds || !matches!(self.kind, RecordKind::Emission { .. }))
            .then_some(Self { seconds: self.seconds.min(last_seconds), ..self })
    }

    /// Whether the terminal may show this record. Notes, MIDI messages and emissions are never printed.
    pub fn is_printable(&self) -> bool {
        !matches!(self.kind, RecordKind::Keyboard { .. } | RecordKind::Note { .. } | RecordKind::Emission { .. })
    }
}

/// Writes a whole number as an integer, with no `.0`.
fn serialize_number<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    let integer = *number as i64;
    if *number == integer as f64 { serializer.serialize_i64(integer) } else { serializer.serialize_f64(*number) }
}

fn serialize_calls<S: Serializer>(calls: &[CallSite], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(calls.iter().map(CallSite::to_string))
}

/// Writes a duration as a number of seconds, or as text if it includes beats.
fn serialize_values<S: Serializer>(values: &[Value], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(values.iter().map(|value| match value {
        Value::Integer(integer) => serde_json::Value::from(*integer),
        Value::Float(number) | Value::Decibels(Decibels(number)) => (*number).into(),
        Value::Bool(boolean) => (*boolean).into(),
        Value::Duration(duration) if duration.beats == 0.0 => duration.seconds.into(),
        Value::Duration(_) | Value::Text(_) => value.to_string().into(),
    }))
}

/// Writes records as JSON Lines, sorted by time.
pub struct LogWriter<W> {
    writer: W,
    /// Keyed by the bits of the time, which sort as non-negative floats do, and then by the order of arrival.
    pending: BTreeMap<(u64, u64), Record>,
    record_count: u64,
}

impl<W: Write> LogWriter<W> {
    pub fn new(writer: W) -> Self {
        Self { writer, pending: BTreeMap::new(), record_count: 0 }
    }

    /// Buffers the records that have arrived by `now_seconds`, and writes those that no future record can precede.
    pub fn add_records(&mut self, records: Vec<Record>, now_seconds: f64) -> io::Result<()> {
        for record in records.into_iter().filter(|record| !matches!(record.kind, RecordKind::Keyboard { .. })) {
            self.record_count += 1;
            self.pending.insert((record.seconds.to_bits(), self.record_count), record);
        }
        let complete_until_seconds = now_seconds - MAX_RECORD_DELAY_SECONDS;
        while let Some(first) = self.pending.first_entry().filter(|first| first.get().seconds < complete_until_seconds)
        {
            serde_json::to_writer(&mut self.writer, &first.remove())?;
            self.writer.write_all(b"\n")?;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    /// Writes all buffered records, and flushes.
    pub fn finish(mut self) -> io::Result<()> {
        self.add_records(Vec::new(), f64::INFINITY)?;
        self.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_print(seconds: f64, text: &str) -> Record {
        Record { seconds, kind: RecordKind::Print { object: "A".into(), text: text.to_owned() } }
    }

    #[test]
    fn late_record_is_sorted_and_ties_keep_arrival_order() {
        let mut bytes = Vec::new();
        let mut log = LogWriter::new(&mut bytes);
        log.add_records(vec![create_print(2.0, "b"), create_print(2.0, "c")], 2.0).unwrap();
        log.add_records(vec![create_print(1.0, "a")], 2.25).unwrap();
        log.finish().unwrap();
        let expected = concat!(
            r#"{"t":1.0,"kind":"print","object":"A","text":"a"}"#,
            "\n",
            r#"{"t":2.0,"kind":"print","object":"A","text":"b"}"#,
            "\n",
            r#"{"t":2.0,"kind":"print","object":"A","text":"c"}"#,
            "\n",
        );
        assert_eq!(String::from_utf8(bytes).unwrap(), expected);
    }
}
