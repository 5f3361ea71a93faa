//! The command line's syntax. The doc comments of variants and fields are the text of `--help`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use hearken_acoustics::{Material, Walls};
use hearken_core::pitch::split_note_letter;
use hearken_engine::CEILING_RANGE_DECIBELS;
use hearken_project::markov_file::StateKind;
use hearken_script::ir::transitions::MAX_ORDER;

use crate::scene::{DEMOS, Time, TimedCue};
use crate::world::PropagationModel;
use crate::{Decibels, EngineSettings, Layout, Limits, Position, SampleRate};

const DEFAULT_CHUNK_FRAMES: u32 = 4096;
/// The largest magnitude of a coordinate or a height.
const MAX_METRES: f64 = 1e9;

/// Scripted, synthesized game audio that the game's characters can hear.
#[derive(Parser)]
#[command(name = "hearken", version)]
pub struct Cli {
    /// Load units from a dynamic library. This runs the library's code
    #[arg(long, global = true, value_name = "LIBRARY")]
    pub plugin: Vec<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Play a built-in scene, and print what its listeners hear
    Demo(DemoArgs),
    /// Create a starter project
    New {
        /// The project's directory. It is created if necessary, and no file in it is overwritten
        directory: PathBuf,
        /// Also create a Cargo package that plays the scripts from Rust
        #[arg(long)]
        rust: bool,
    },
    /// Play a script, a scene, a bank, a patch, an audio file or a MIDI file on an audio device
    Play {
        /// The file, or the name of a built-in patch
        file: PathBuf,
        /// Keep playing, and reload scripts, patches, tables and audio files when they are saved
        #[arg(long)]
        watch: bool,
        #[command(flatten)]
        run: RunArgs,
        #[command(flatten)]
        record: RecordArgs,
        #[command(flatten)]
        device: DeviceArgs,
    },
    /// Render the same inputs as `play` offline, to a WAV file or only to the log
    Render {
        /// The file, or the name of a built-in patch
        file: PathBuf,
        #[command(flatten)]
        render: RenderArgs,
        #[command(flatten)]
        run: RunArgs,
        #[command(flatten)]
        record: RecordArgs,
    },
    /// Compile scripts, patches and scenes, and report every error
    Check {
        /// The files to check
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Describe a script, a bank, a patch, an audio or MIDI file, a level or a sound library, or plot its audio
    Inspect {
        /// The file, or the name of a built-in patch
        file: PathBuf,
        /// Plot the waveform and the spectrogram, and a patch's graph
        #[arg(short, long, value_name = "OUT.png", conflicts_with = "json")]
        output: Option<PathBuf>,
        #[command(flatten)]
        run: RunArgs,
        /// Print the description as one JSON object
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        layers: LayerArgs,
    },
    /// Print the propagation path between positions in a level
    Trace(TraceArgs),
    /// Plot a scene's level, a sound's propagation, and which listeners hear it
    Map(MapArgs),
    /// Manage the sound libraries with which listeners recognize sounds
    #[command(subcommand)]
    Sounds(SoundsCommand),
    /// Print the typed API of scripts
    Bindings {
        /// The scripts
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// The language of the generated code
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Compile scripts into a bank, with all the files that they use
    Pack {
        /// The scripts
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Write the bank to this file
        #[arg(short, long, value_name = "OUT.bank")]
        output: PathBuf,
    },
    /// Replay a recording of a game's calls. Run it in the working directory that the game had
    Replay {
        /// A file from `Options::recording` or `--record`
        recording: PathBuf,
        /// Write the audio to a WAV file
        #[arg(short, long, value_name = "OUT.wav")]
        output: Option<PathBuf>,
        /// Write every event as JSON Lines; - is stdout
        #[arg(long, value_name = "FILE")]
        log: Option<PathBuf>,
    },
    /// Train a Markov chain or a rhythm table on MIDI files
    Learn(LearnArgs),
    /// List the audio devices for `--device`
    Devices,
    /// Print the reference of built-in functions, types, patches and units
    Reference,
    /// Run the language server on stdin and stdout
    Lsp {
        /// Ignored. Some editors pass it, and stdio is the only transport
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    C,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Speakers {
    Mono,
    Stereo,
    Headphones,
    #[value(name = "5.1")]
    Surround,
}

impl Speakers {
    pub fn to_layout(self) -> Layout {
        match self {
            Self::Mono => Layout::Mono,
            Self::Stereo | Self::Headphones => Layout::Stereo,
            Self::Surround => Layout::Surround,
        }
    }
}

// Each discriminant is the number of bits in a sample.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum BitDepth {
    #[value(name = "16")]
    Int16 = 16,
    #[value(name = "24")]
    Int24 = 24,
    #[value(name = "32")]
    Float32 = 32,
}

#[derive(Args)]
pub struct DemoArgs {
    /// The scene
    #[arg(default_value = DEMOS[0].name, value_parser = PossibleValuesParser::new(DEMOS.iter().map(|demo| demo.name)))]
    pub name: String,
    /// Render to a WAV file instead of playing
    #[arg(short, long, value_name = "OUT.wav")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub device: DeviceArgs,
}

#[derive(Args)]
pub struct RunArgs {
    /// The length of the run, such as 10s [default: the scene's, or until the scripts finish and the output is silent]
    #[arg(long, value_name = "TIME")]
    pub duration: Option<Time>,
    /// Start an event: Name, Name@2s, 'Walk(8)@250ms' or object.Name
    #[arg(long, value_name = "EVENT[@TIME]")]
    pub event: Vec<TimedCue>,
    /// Set a shared variable or a patch's port, before any event with the same time
    #[arg(long, value_name = "NAME=VALUE[@TIME]")]
    pub set: Vec<TimedCue>,
    /// The random seed. Equal seeds give identical output [default: the scene's, or 1]
    #[arg(long)]
    pub seed: Option<u64>,
    /// Write every event as JSON Lines; - is stdout
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Also report why each listener did or did not notice each sound
    #[arg(long)]
    pub explain: bool,
    /// At the end, print the CPU time of each object, patch and hearing stage
    #[arg(long)]
    pub profile: bool,
    /// The speaker layout of the mix
    #[arg(long, default_value = "stereo")]
    pub speakers: Speakers,
    /// The highest true peak of the mix, from -60 to 0 dBTP [default: the scene's, or 0]
    #[arg(long, value_name = "DBTP", allow_negative_numbers = true, value_parser = parse_ceiling)]
    pub ceiling: Option<Decibels>,
    /// The maximum number of audible voices
    #[arg(long, value_name = "N", default_value_t = EngineSettings::default().voices)]
    pub voices: u32,
    /// The maximum number of instructions that a script thread runs without waiting; 0 is unlimited
    #[arg(long, value_name = "N", default_value_t = Limits::default().budget)]
    pub budget: u64,
    /// The maximum number of script threads
    #[arg(long, value_name = "N", default_value_t = Limits::default().threads, value_parser = value_parser!(u32).range(1..=1 << 20))]
    pub threads: u32,
    /// The maximum call depth of a script
    #[arg(long, value_name = "N", default_value_t = Limits::default().depth, value_parser = value_parser!(u16).range(1..))]
    pub depth: u16,
}

#[derive(Args)]
pub struct RecordArgs {
    /// Record the run's commands, for `hearken replay`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

#[derive(Args)]
pub struct DeviceArgs {
    /// The audio device, by its id or by part of its description
    #[arg(long, value_name = "NAME")]
    pub device: Option<String>,
    /// The buffer size to request from the audio device
    #[arg(long, value_name = "FRAMES", value_parser = value_parser!(u32).range(16..=1 << 15))]
    pub buffer: Option<u32>,
}

#[derive(Args)]
pub struct RenderArgs {
    /// Write the mix to a WAV file
    #[arg(short, long, value_name = "OUT.wav")]
    pub output: Option<PathBuf>,
    /// Write a WAV file for each bus to this directory
    #[arg(long, value_name = "DIRECTORY")]
    pub stems: Option<PathBuf>,
    /// Write the played notes to a MIDI file
    #[arg(long, value_name = "OUT.mid")]
    pub midi: Option<PathBuf>,
    /// The bit depth: 16 and 24 are dithered integers, and 32 is float
    #[arg(long, default_value = "32")]
    pub bits: BitDepth,
    /// The sample rate in Hz
    #[arg(long, default_value = "48000", value_parser = parse_sample_rate)]
    pub rate: SampleRate,
    /// Render in buffers of this size, as an audio device would
    #[arg(long, value_name = "FRAMES", default_value_t = DEFAULT_CHUNK_FRAMES, value_parser = value_parser!(u32).range(1..=1 << 16))]
    pub chunk: u32,
}

impl Default for RenderArgs {
    fn default() -> Self {
        Self {
            output: None,
            stems: None,
            midi: None,
            bits: BitDepth::Float32,
            rate: SampleRate::STANDARD,
            chunk: DEFAULT_CHUNK_FRAMES,
        }
    }
}

#[derive(Args)]
pub struct MapArgs {
    /// The scene file
    pub scene: PathBuf,
    /// Write the plot to this file
    #[arg(short, long, value_name = "OUT.png")]
    pub output: PathBuf,
    /// Plot the loudest emission of this object or sound [default: the loudest in the scene]
    #[arg(long, value_name = "NAME")]
    pub sound: Option<String>,
    /// Plot the level that a sound needs at each position for this listener to notice it. With `--sound`, plot how
    /// well the listener recognizes that sound from each position
    #[arg(long, value_name = "NAME")]
    pub listener: Option<String>,
    /// Plot the propagation of a pulse from the sound's position, as an animated PNG
    #[arg(long, conflicts_with = "listener")]
    pub animate: bool,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Subcommand)]
pub enum SoundsCommand {
    /// Build a sound library from a directory of audio files, patches and scripts, and print its category tree
    Build(BuildArgs),
}

#[derive(Args)]
pub struct BuildArgs {
    /// The directory of sounds. Its subdirectories become categories
    pub directory: PathBuf,
    /// Write the library to this file
    #[arg(short, long, value_name = "OUT.sounds")]
    pub output: PathBuf,
    /// Cluster the sounds by similarity, and ignore subdirectories [default: if there are no subdirectories]
    #[arg(long)]
    pub cluster: bool,
    /// Cluster the sounds by a table of similarity ratings
    #[arg(long, value_name = "TABLE.csv", conflicts_with = "cluster")]
    pub ratings: Option<PathBuf>,
    /// The reference level at 1 m of a category or a sound, such as impact/glass=85
    #[arg(long, value_name = "PATH=DB", value_parser = parse_reference_level)]
    pub level: Vec<(String, f64)>,
    /// Recognize with only this many of the 16 bands, selected to agree best with the category tree
    #[arg(long, value_name = "COUNT")]
    pub bands: Option<usize>,
    /// Recognize with only this many of the 50 packets in a second, selected to agree best with the category tree
    #[arg(long, value_name = "COUNT")]
    pub frames: Option<usize>,
    /// Also plot the similarity matrix of the sounds
    #[arg(long, value_name = "OUT.png")]
    pub picture: Option<PathBuf>,
}

#[derive(Args)]
pub struct LayerArgs {
    /// A wall layer of a Tiled map, or LEVEL/LAYER of an LDtk project [default: Collision, Walls]
    #[arg(long, value_name = "LAYER")]
    walls: Vec<String>,
}

impl LayerArgs {
    pub fn to_walls(&self) -> Walls {
        let layers = self.walls.iter().map(|name| (name.clone(), Material::STONE)).collect();
        Walls { layers, is_exact: !self.walls.is_empty() }
    }
}

#[derive(Args)]
pub struct TraceArgs {
    /// A level file or a scene
    pub level: PathBuf,
    /// A source position and a receiver position in metres, such as 3,4:20,9
    #[arg(required = true, value_name = "FROM:TO", value_parser = parse_position_pair)]
    pub pairs: Vec<[Position; 2]>,
    /// The width of a level file's cells or tiles, in metres
    #[arg(long, default_value_t = 0.5)]
    pub cell: f64,
    #[command(flatten)]
    pub layers: LayerArgs,
    /// The propagation model [default: the scene's, or paths]
    #[arg(long)]
    pub propagation: Option<PropagationModel>,
    /// Use the `wave` model, with this distance between nodes instead of 0.25 m
    #[arg(long, value_name = "METRES", conflicts_with = "propagation")]
    pub spacing: Option<f64>,
    /// The height difference between the two positions of each pair
    #[arg(long, value_name = "METRES", default_value_t = 0.0, value_parser = parse_metres)]
    pub rise: f64,
    /// Print a JSON object for each pair
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct LearnArgs {
    /// The MIDI files to train on
    #[arg(required = true, value_name = "MIDI")]
    pub files: Vec<PathBuf>,
    /// Write the Markov chain to this file
    #[arg(short, long, value_name = "OUT.markov", required_unless_present = "rhythm")]
    pub output: Option<PathBuf>,
    /// Write the probability of a note on each sixteenth of a bar to this file
    #[arg(long, value_name = "OUT.csv")]
    pub rhythm: Option<PathBuf>,
    /// The kind of the chain's states
    #[arg(long, value_parser = create_states_parser(), default_value = "pitches")]
    pub of: StateKind,
    /// The number of previous states on which the next state depends
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u8).range(1..=MAX_ORDER as i64))]
    pub order: u8,
    /// Use only this track, counted from 1
    #[arg(long)]
    pub track: Option<u32>,
    /// Use only this channel, counted from 1 [default: all except 10, the drum channel]
    #[arg(long, value_parser = value_parser!(u8).range(1..=16))]
    pub channel: Option<u8>,
    /// Transpose each file to this major key, or to its relative minor
    #[arg(long, value_name = "NOTE", value_parser = parse_key)]
    pub key: Option<i64>,
}

/// Why an argument's value is invalid. Clap adds the option's name and the value.
#[derive(Debug, thiserror::Error)]
enum ArgumentError {
    #[error("expected a key such as C, F# or Bb")]
    Key,
    #[error("expected a number of metres from -1e9 to 1e9")]
    Metres,
    #[error("expected a number from -60 to 0, in dBTP")]
    Ceiling,
    #[error("expected a category and a level in dB, such as impact/glass=85")]
    ReferenceLevel,
    #[error("expected two positions, such as 3,4:20,9")]
    PositionPair,
}

/// Returns the tonic in semitones above C.
fn parse_key(text: &str) -> Result<i64, ArgumentError> {
    match split_note_letter(text) {
        Some((semitones, "")) => Ok(semitones),
        _ => Err(ArgumentError::Key),
    }
}

fn parse_sample_rate(text: &str) -> Result<SampleRate, Box<dyn std::error::Error + Send + Sync>> {
    Ok(SampleRate::new(text.parse()?)?)
}

fn parse_ceiling(text: &str) -> Result<Decibels, ArgumentError> {
    let decibels = text.parse().ok().filter(|decibels| CEILING_RANGE_DECIBELS.contains(decibels));
    decibels.map(Decibels).ok_or(ArgumentError::Ceiling)
}

fn parse_metres(text: &str) -> Result<f64, ArgumentError> {
    text.trim().parse().ok().filter(|metres: &f64| metres.abs() <= MAX_METRES).ok_or(ArgumentError::Metres)
}

fn parse_reference_level(text: &str) -> Result<(String, f64), ArgumentError> {
    let (category, level_db) = text.rsplit_once('=').ok_or(ArgumentError::ReferenceLevel)?;
    Ok((category.to_owned(), level_db.trim().parse().map_err(|_| ArgumentError::ReferenceLevel)?))
}

fn parse_position(text: &str) -> Option<Position> {
    let (x, y) = text.split_once(',')?;
    Some(Position::new(parse_metres(x).ok()?, parse_metres(y).ok()?))
}

fn parse_position_pair(text: &str) -> Result<[Position; 2], ArgumentError> {
    let pair = text.split_once(':').and_then(|(from, to)| Some([parse_position(from)?, parse_position(to)?]));
    pair.ok_or(ArgumentError::PositionPair)
}

fn create_states_parser() -> impl TypedValueParser<Value = StateKind> {
    let find_states = |name: String| StateKind::NAMED.into_iter().find(|(candidate, _)| *candidate == name);
    PossibleValuesParser::new(StateKind::NAMED.map(|(name, _)| name))
        .map(move |name| find_states(name).expect("clap has checked the name").1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn record_option_belongs_only_to_play_and_render() {
        for (command, is_accepted) in [("play a.gaf", true), ("render a.gaf", true), ("demo", false)] {
            let line = format!("hearken {command} --record a.calls");
            assert_eq!(Cli::try_parse_from(line.split(' ')).is_ok(), is_accepted, "{line}");
        }
    }
}
