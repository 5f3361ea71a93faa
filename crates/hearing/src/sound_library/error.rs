//! The errors of sound libraries and of similarity ratings.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use hearken_core::bands::BAND_COUNT;
use hearken_core::decibels::Decibels;
use hearken_core::text::csv::CellLocation;
use hearken_core::version::UnsupportedVersion;

use super::TemplateLibrary;
use super::feature_selection::REQUIRED_FRAME_COUNT;
use super::ratings::MAX_RATED_SOUND_COUNT;
use crate::units::WINDOW_PACKETS;

/// The reason why a sound library could not be read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LibraryError {
    /// A `.sounds` file or a table of ratings could not be read.
    #[error("cannot read {}: {source}", path.display())]
    ReadFile {
        /// The path of the file.
        path: PathBuf,
        /// The I/O error.
        source: io::Error,
    },
    /// A directory of sounds could not be listed.
    #[error("cannot read the sounds in {}: {source}", directory.display())]
    ReadDirectory {
        /// The path of the directory.
        directory: PathBuf,
        /// The I/O error.
        source: io::Error,
    },
    /// An audio file could not be read or decoded.
    #[error("{source}")]
    Decode {
        /// The path of the audio file.
        path: PathBuf,
        /// The decoder's error, whose message names the file.
        source: Box<dyn Error + Send + Sync>,
    },
    /// A script or a patch could not be compiled or rendered.
    #[error("{source}")]
    Render {
        /// The path of the script or the patch.
        path: PathBuf,
        /// The diagnostics or the run-time fault.
        source: Box<dyn Error + Send + Sync>,
    },
    /// A directory contains no sounds.
    #[error("{} is not a directory with audio files, patches or scripts that make sounds", directory.display())]
    NoSounds {
        /// The path of the directory.
        directory: PathBuf,
    },
    /// A directory has more than [`TemplateLibrary::MOST_TAKES`] takes.
    #[error("{} exceeds the limit of {max} takes in a library", directory.display(), max = TemplateLibrary::MOST_TAKES)]
    TooManyTakesInDirectory {
        /// The path of the directory.
        directory: PathBuf,
    },
    /// A `.sounds` file has more than [`TemplateLibrary::MOST_TAKES`] takes.
    #[error("a library has at most {max} takes, got {take_count}", max = TemplateLibrary::MOST_TAKES)]
    TooManyTakes {
        /// The number of takes in the file.
        take_count: usize,
    },
    /// The text of a `.sounds` file is invalid.
    #[error("{}: {source}", path.display())]
    InvalidFile {
        /// The path of the file.
        path: PathBuf,
        /// The error that [`TemplateLibrary::from_text`] returned.
        source: Box<LibraryError>,
    },
    /// The text is not JSON with the fields of a `.sounds` file.
    #[error("not a valid sound library: {:.200}", source.to_string())]
    InvalidJson {
        /// The parser's error.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The `format` field names another file format.
    #[error("not a valid sound library: `format` must be \"hearken sounds\", got \"{format:.40}\"")]
    WrongFormat {
        /// The value of the field.
        format: String,
    },
    /// The `version` field has a value that this release cannot read.
    #[error(transparent)]
    UnsupportedVersion(#[from] UnsupportedVersion),
    /// The `bands` or `frames` field is empty, or has an index that is out of range.
    #[error(
        "not a valid sound library: `bands` must have indices in 0..{BAND_COUNT}, and `frames` in 0..{WINDOW_PACKETS}"
    )]
    InvalidSelection,
    /// The `packets` field of a take is invalid.
    #[error(
        "not a valid sound library: `packets` of take {take_number} must be the base64 of at most {WINDOW_PACKETS} \
         packets with energies in 0..=2"
    )]
    InvalidTake {
        /// The position of the take in the file, counted from 1.
        take_number: usize,
    },
    /// A reference level is not in the range from 0 to 200 dB.
    #[error("a reference level must be from 0 to 200 dB, got {}", level.0)]
    LevelOutOfRange {
        /// The requested level.
        level: Decibels,
    },
    /// No sound is in the category.
    #[error("there is no category `{category}`{suggestion}")]
    UnknownCategory {
        /// The requested category.
        category: String,
        /// The end of the message, which suggests existing categories. It can be empty.
        suggestion: String,
    },
    /// The arguments of [`TemplateLibrary::select`] are out of range.
    #[error(
        "a selection must have from 1 to {BAND_COUNT} bands and from {REQUIRED_FRAME_COUNT} to {WINDOW_PACKETS} \
         frames, got {band_count} bands and {frame_count} frames"
    )]
    SelectionOutOfRange {
        /// The requested number of bands.
        band_count: usize,
        /// The requested number of frames.
        frame_count: usize,
    },
    /// A table of ratings could not be parsed.
    #[error("{}:{line}: {source}", path.display(), line = source.line())]
    InvalidRatings {
        /// The path of the CSV file.
        path: PathBuf,
        /// The error in the table.
        source: RatingsError,
    },
    /// A similarity matrix has the wrong size, or a value that is not finite or is too large.
    #[error("`values` must have a finite number of magnitude below 1e12 for each pair of the {name_count} `names`")]
    InvalidSimilarities {
        /// The number of names in the matrix.
        name_count: usize,
    },
    /// A sound of the library is not in the similarity matrix.
    #[error("the sound `{path}` has no ratings{suggestion}")]
    MissingRatings {
        /// The path of the sound.
        path: String,
        /// The end of the message, which suggests names of the matrix. It can be empty.
        suggestion: String,
    },
    /// A name in the similarity matrix matches two sounds.
    #[error("`{name}` matches both `{}` and `{}`; use the full path", paths[0], paths[1])]
    AmbiguousName {
        /// The name in the matrix.
        name: String,
        /// The paths of the two sounds.
        paths: [String; 2],
    },
}

/// The reason why a CSV table of similarity ratings is invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RatingsError {
    /// No row has two or more cells.
    #[error("there is no header row with the names of the sounds")]
    MissingHeader,
    /// The header row has too many names.
    #[error("a table can rate at most {MAX_RATED_SOUND_COUNT} sounds, got {sound_count}")]
    TooManySounds {
        /// The line number of the header row.
        line: usize,
        /// The number of names.
        sound_count: usize,
    },
    /// The label of a row is not in the header row.
    #[error("{0}, is not one of the names in the header row")]
    UnknownName(CellLocation),
    /// An earlier row has the same label.
    #[error("{0}, has a row already")]
    DuplicateRow(CellLocation),
    /// A name in the header row has no row.
    #[error("{0}, has no row")]
    MissingRow(CellLocation),
    /// A rating is not a number.
    #[error("{0}, is not a number")]
    InvalidNumber(CellLocation),
    /// Both cells of a pair of sounds are empty.
    #[error("{0}, is empty, and so is the transposed cell")]
    MissingRating(CellLocation),
}

impl RatingsError {
    /// Returns the line number of the error, counted from 1.
    pub fn line(&self) -> usize {
        match self {
            Self::MissingHeader => 1,
            Self::TooManySounds { line, .. } => *line,
            Self::UnknownName(cell)
            | Self::DuplicateRow(cell)
            | Self::MissingRow(cell)
            | Self::InvalidNumber(cell)
            | Self::MissingRating(cell) => cell.line,
        }
    }
}
