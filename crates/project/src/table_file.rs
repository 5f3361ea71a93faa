//! Reads a table from a CSV, `.markov` or MIDI file.

use std::io;
use std::path::{Path, PathBuf};

use hearken_core::text::text_file::{self, lowercase_extension};
use hearken_script::ir::midi::MidiEvent;
use hearken_script::ir::object::{Table, TableFormat};

use crate::midi_file::{self, MidiFileError};
use crate::sandbox::SandboxError;
use crate::table_text::ParseError;
use crate::{csv_table, markov_file};

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Why a table could not be loaded. Only scripts reference tables, so this error always becomes a diagnostic.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TableError {
    #[error("{} is not a .csv, .markov or .mid file", path.display())]
    UnsupportedFileType { path: PathBuf },
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{}:{}: {}", path.display(), source.line, source.kind)]
    Parse { path: PathBuf, source: ParseError },
    #[error(transparent)]
    Midi(#[from] MidiFileError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}

/// Reads the table at `path`, in the format that its extension selects. For the text formats, `unsaved_buffer`
/// replaces the contents on disk.
pub(crate) fn read_table(path: &Path, unsaved_buffer: Option<&str>) -> Result<Table, TableError> {
    if midi_file::is_midi(path) {
        let cells = midi_file::read(path)?.events.into_iter().flat_map(MidiEvent::to_row).collect();
        return Ok(Table { columns: MidiEvent::COLUMN_COUNT, cells, format: TableFormat::Midi });
    }
    let parse = match lowercase_extension(path).as_str() {
        "markov" => markov_file::parse,
        "csv" | "tsv" | "txt" => csv_table::parse,
        _ => return Err(TableError::UnsupportedFileType { path: path.to_owned() }),
    };
    let bytes = match unsaved_buffer {
        Some(text) => text.as_bytes().to_vec(),
        None => text_file::read_bytes(path, MAX_TEXT_BYTES)
            .map_err(|source| TableError::Read { path: path.to_owned(), source })?,
    };
    // Decoding is lossy. Only headers and comments contain non-ASCII characters, so the weights are unaffected.
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    parse(&text_file::normalize_text(&text)).map_err(|source| TableError::Parse { path: path.to_owned(), source })
}
