//! `hearken learn`: trains a Markov chain and a rhythm table on MIDI files.

mod analysis;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;

use hearken_project::markov_file::{self, StateKind};
use hearken_project::midi_file::{self, MidiFileError, Song};
use hearken_script::ir::midi::{MidiEvent, PERCUSSION_CHANNEL};
use hearken_script::ir::transitions::SequenceWeights;
use hearken_script::music::STATES_PER_BEAT;

use super::arguments::LearnArgs;
use super::output_files::OutputFiles;
use super::terminal::print_stderr;
use super::{CliError, CommandResult};
use analysis::{Note, estimate_chords, estimate_major_tonic, extract_melody, extract_notes};

const SIXTEENTHS_PER_BEAT: f64 = 4.0;
/// Longer intervals between onsets are rests between phrases, and are clamped to this duration.
const MAX_DURATION_BEATS: f64 = 8.0;

/// The selected notes of one file.
struct Piece {
    notes: Vec<Note>,
    beats_per_bar: f64,
}

impl Piece {
    fn get_steps_per_bar(&self) -> usize {
        (self.beats_per_bar * SIXTEENTHS_PER_BEAT) as usize
    }
}

fn warn_of_empty_selection(path: &Path, song: &Song) {
    let parts: BTreeSet<_> = song.events.iter().map(|event| (event.track, event.channel)).collect();
    let parts: Vec<_> = parts.iter().map(|(track, channel)| format!("channel {channel} of track {track}")).collect();
    let contents = if parts.is_empty() { "nothing".to_owned() } else { parts.join(", ") };
    print_stderr(format_args!("warning: {} has no notes to learn from; it has {contents}", path.display()));
}

fn load_piece(path: &Path, args: &LearnArgs) -> Result<Piece, MidiFileError> {
    let song = midi_file::read(path)?;
    let is_selected = |event: &MidiEvent| {
        args.track.is_none_or(|track| track == event.track)
            && args.channel.map_or(event.channel != PERCUSSION_CHANNEL, |channel| channel == event.channel)
    };
    let mut notes = extract_notes(song.events.iter().copied().filter(is_selected));
    if notes.is_empty() {
        warn_of_empty_selection(path, &song);
    }
    if let Some(target_tonic) = args.key
        && args.channel != Some(PERCUSSION_CHANNEL)
    {
        let pitched_notes = extract_notes(song.events.into_iter().filter(|event| event.channel != PERCUSSION_CHANNEL));
        // The smallest transposition, from -6 to 5 semitones.
        let semitones = (target_tonic - estimate_major_tonic(&pitched_notes) + 6).rem_euclid(12) - 6;
        for note in &mut notes {
            note.pitch = (note.pitch + semitones).clamp(0, 127);
        }
    }
    Ok(Piece { notes, beats_per_bar: song.beats_per_bar })
}

fn extract_states(piece: &Piece, kind: StateKind) -> Vec<i64> {
    let melody = extract_melody(&piece.notes);
    let quantize_duration = |[note, next]: &[Note; 2]| {
        ((next.start - note.start).min(MAX_DURATION_BEATS) * STATES_PER_BEAT).round().max(1.0) as i64
    };
    match kind {
        StateKind::Pitches => melody.iter().map(|note| note.pitch).collect(),
        StateKind::Intervals => melody.array_windows().map(|[note, next]| next.pitch - note.pitch).collect(),
        StateKind::Durations => melody.array_windows().map(quantize_duration).collect(),
        StateKind::Chords => estimate_chords(&piece.notes, piece.beats_per_bar),
    }
}

/// Returns the text of a `.markov` file, or `None` if no piece has more than `order` states.
fn train_chain(pieces: &[Piece], kind: StateKind, order: u8) -> Option<String> {
    let mut counts = SequenceWeights::new();
    for piece in pieces {
        for sequence in extract_states(piece, kind).windows(usize::from(order) + 1) {
            *counts.entry(sequence.to_vec()).or_default() += 1.0;
        }
    }
    (!counts.is_empty()).then(|| markov_file::write(kind, &counts))
}

/// Returns the most common number of sixteenths in a bar, and warns if some pieces have another.
fn select_steps_per_bar(pieces: &[Piece]) -> Option<usize> {
    let mut piece_counts = BTreeMap::new();
    for piece in pieces {
        *piece_counts.entry(piece.get_steps_per_bar()).or_insert(0) += 1;
    }
    let (steps_per_bar, piece_count) = piece_counts.into_iter().max_by_key(|(_, count)| *count)?;
    if piece_count < pieces.len() {
        print_stderr(format_args!(
            "warning: the rhythm is that of the {piece_count} files with {steps_per_bar} sixteenths in a bar"
        ));
    }
    Some(steps_per_bar)
}

/// Returns a CSV table of onset probabilities, with a row for each sixteenth and a column for the melody or for each
/// drum. Bars with no onset are not counted, and if all bars have none the result is `None`.
fn train_rhythm(pieces: &[Piece], is_drums: bool) -> Option<String> {
    let steps_per_bar = select_steps_per_bar(pieces)?;
    let mut bar_count = 0;
    // The key is the drum's pitch, or `None` for the melody.
    let mut onset_counts = BTreeMap::<Option<i64>, Vec<f64>>::new();
    for piece in pieces.iter().filter(|piece| piece.get_steps_per_bar() == steps_per_bar) {
        let notes = if is_drums { piece.notes.clone() } else { extract_melody(&piece.notes) };
        let quantize_onset =
            |note: &Note| ((note.start * SIXTEENTHS_PER_BEAT).round() as usize, is_drums.then_some(note.pitch));
        let onsets: BTreeSet<_> = notes.iter().map(quantize_onset).collect();
        bar_count += onsets.iter().map(|(step, _)| step / steps_per_bar).collect::<BTreeSet<_>>().len();
        for (step, drum) in onsets {
            onset_counts.entry(drum).or_insert_with(|| vec![0.0; steps_per_bar])[step % steps_per_bar] += 1.0;
        }
    }
    if bar_count == 0 {
        return None;
    }

    let headers: String =
        onset_counts.keys().map(|drum| drum.map_or("note,".to_owned(), |pitch| format!("drum {pitch},"))).collect();
    let mut table = format!("step,{headers}silence\n");
    for step in 0..steps_per_bar {
        let probabilities = onset_counts.values().map(|counts| counts[step] / bar_count as f64);
        let silence_probability = (1.0 - probabilities.clone().sum::<f64>()).max(0.0);
        let cells: String = probabilities.map(|probability| format!("{probability:.4},")).collect();
        table += &format!("{}/16,{cells}{silence_probability:.4}\n", step + 1);
    }
    Some(table)
}

pub fn train_models(args: &LearnArgs) -> CommandResult {
    let pieces = args.files.iter().map(|path| load_piece(path, args)).collect::<Result<Vec<_>, _>>()?;
    let chain = args.output.as_ref().map(|path| (path, train_chain(&pieces, args.of, args.order)));
    let rhythm =
        args.rhythm.as_ref().map(|path| (path, train_rhythm(&pieces, args.channel == Some(PERCUSSION_CHANNEL))));
    let mut output_files = OutputFiles::new(&args.files);
    let mut outputs = Vec::new();
    for (path, text) in chain.into_iter().chain(rhythm) {
        let text = text.ok_or_else(|| CliError::TooFewNotes { path: path.clone() })?;
        outputs.push(output_files.write_text(path, &text)?);
    }
    for output in outputs {
        output.commit()?;
    }
    Ok(ExitCode::SUCCESS)
}
