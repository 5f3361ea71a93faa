//! Applies the commands of a recording to a new world, with no audio device.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use hearken_core::time::BLOCK_FRAMES;
use hearken_core::version::UnsupportedVersion;
use hearken_engine::journal::{EngineCommand, ReplayedUpdate, ScriptName};

use super::recording::{Command, Header, MAGIC, VERSION};
use crate::{
    Compiled, EmitterId, Engine, EngineSettings, Frame, Happening, Layout, LoadError, Project, Renderer, SampleRate,
    Script, SoundObject, Update, World,
};

/// The longest interval between two updates. A longer one indicates a damaged recording.
const MAX_GAP_SECONDS: f64 = 3600.0;
/// The largest object or thread limit in a header. A larger one indicates a damaged recording.
const MAX_CAPACITY: u32 = 1 << 20;

/// Why a recording could not be opened or replayed to its end.
#[derive(Debug, thiserror::Error)]
#[error("cannot replay {}{}: {kind}", path.display(), update_count.map_or_default(|count| format!(" after {count} updates")))]
#[non_exhaustive]
pub struct ReplayError {
    /// The recording's file.
    pub path: PathBuf,
    /// The number of updates that were replayed, or `None` if the recording could not be opened.
    pub update_count: Option<u64>,
    /// The cause.
    pub kind: ReplayErrorKind,
}

/// The cause of a [`ReplayError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayErrorKind {
    /// The file could not be read, or a thread could not be started.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file does not start with the signature of a recording.
    #[error("the file is not a recording")]
    NotARecording,
    /// The recording is from a later release.
    #[error(transparent)]
    Version(#[from] UnsupportedVersion),
    /// The header cannot be decoded, or its limits are out of range.
    #[error("the header is damaged")]
    InvalidHeader,
    /// A command cannot be decoded.
    #[error("a command is damaged")]
    InvalidCommand,
    /// Two consecutive updates are more than an hour apart.
    #[error("the recording has a gap of more than an hour between updates")]
    Gap,
    /// A script or a bank that the recording names could not be loaded.
    #[error(transparent)]
    Load(Box<LoadError>),
    /// A script or a bank differs from the one that was recorded.
    #[error("{}, or a file that it imports, has changed since it was recorded", origin.display())]
    ScriptChanged {
        /// The file of the script or the bank.
        origin: PathBuf,
    },
    /// The engine or the hearing cannot apply a recorded command.
    #[error(transparent)]
    Rejected(Box<dyn std::error::Error + Send + Sync>),
}

/// Reproduces the samples, reports and percepts of a recorded game, on the same kind of machine. Positions are in metres.
///
/// It opens scripts and banks by the paths that the game used, and rejects any whose text or code has changed.
pub struct Replay {
    path: PathBuf,
    reader: CommandReader,
    index: RecordingIndex,
    world: World,
    renderer: Renderer,
    objects: HashMap<EmitterId, SoundObject>,
    update_count: u64,
    audio: Vec<f32>,
}

struct CommandReader(BufReader<File>);

impl CommandReader {
    fn open(path: &Path) -> Result<(Header, Self), ReplayErrorKind> {
        let mut file = BufReader::new(File::open(path)?);
        let mut magic = [0; 8];
        let mut version = [0; 4];
        if file.read_exact(&mut magic).and_then(|()| file.read_exact(&mut version)).is_err() || magic != *MAGIC {
            return Err(ReplayErrorKind::NotARecording);
        }
        let version = u32::from_le_bytes(version);
        if !(1..=VERSION).contains(&version) {
            return Err(UnsupportedVersion::new(version, format_args!("1 to {VERSION}")).into());
        }
        let header: Header = ciborium::from_reader(&mut file).map_err(|_| ReplayErrorKind::InvalidHeader)?;
        if header.engine.objects.max(header.engine.limits.threads) > MAX_CAPACITY {
            return Err(ReplayErrorKind::InvalidHeader);
        }
        Ok((header, Self(file)))
    }

    /// A truncated command ends the recording, since the game may have crashed while writing it.
    fn read_command(&mut self) -> Result<Option<Command>, ReplayErrorKind> {
        match ciborium::from_reader(&mut self.0) {
            Ok(command) => Ok(Some(command)),
            Err(ciborium::de::Error::Io(error)) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
            Err(_) => Err(ReplayErrorKind::InvalidCommand),
        }
    }
}

/// What a first pass over a recording collects, because it is needed before its position in the file.
#[derive(Default)]
struct RecordingIndex {
    scripts: HashMap<ScriptName, Script>,
    /// The frame on which the commands of each update took effect, by the update's number.
    applied_frames: HashMap<u64, Frame>,
}

impl RecordingIndex {
    fn build(mut reader: CommandReader, project: &mut Project) -> Result<Self, ReplayErrorKind> {
        let mut index = Self::default();
        let mut files = HashMap::new();
        while let Some(command) = reader.read_command()? {
            match command {
                Command::Engine(EngineCommand::UpdateApplied(update, frame)) => {
                    index.applied_frames.insert(update, frame);
                }
                Command::Engine(EngineCommand::Script(name, checksum)) => {
                    let compiled = match files.entry(name.origin.clone()) {
                        Entry::Occupied(entry) => entry.into_mut(),
                        Entry::Vacant(entry) => entry
                            .insert(project.open(&name.origin).map_err(|error| ReplayErrorKind::Load(error.into()))?),
                    };
                    // A scene plays the file of a noise through a looping script, which `open` does not create.
                    let script = find_script(compiled, &name, checksum)
                        .or_else(|| {
                            find_script(&project.audition_with_looping(&name.origin, true).ok()?, &name, checksum)
                        })
                        .ok_or_else(|| ReplayErrorKind::ScriptChanged { origin: name.origin.clone() })?;
                    index.scripts.insert(name, script);
                }
                _ => {}
            }
        }
        Ok(index)
    }
}

fn find_script(compiled: &Compiled, name: &ScriptName, checksum: u32) -> Option<Script> {
    compiled.iter_all_scripts().find(|script| script.name() == name.name && script.checksum() == checksum).cloned()
}

impl Replay {
    /// Opens a recording. `project` must have the functions and units that the game's project had.
    pub fn open(path: impl AsRef<Path>, project: &mut Project) -> Result<Self, ReplayError> {
        let path = path.as_ref();
        Self::read_file(path, project).map_err(|kind| ReplayError { path: path.to_owned(), update_count: None, kind })
    }

    fn read_file(path: &Path, project: &mut Project) -> Result<Self, ReplayErrorKind> {
        let index = RecordingIndex::build(CommandReader::open(path)?.1, project)?;
        let (header, reader) = CommandReader::open(path)?;
        let (engine, renderer) = Engine::new(EngineSettings { is_live: false, ..header.engine });
        Ok(Self {
            path: path.to_owned(),
            reader,
            index,
            world: header.create_world(engine)?,
            renderer,
            objects: HashMap::new(),
            update_count: 0,
            audio: Vec::new(),
        })
    }

    /// Returns the sample rate of the recorded game.
    pub fn rate(&self) -> SampleRate {
        self.renderer.rate()
    }

    /// Returns the speaker layout of the recorded game.
    pub fn layout(&self) -> Layout {
        self.renderer.layout()
    }

    /// Returns the interleaved samples between the latest step's update and the update before it.
    pub fn audio(&self) -> &[f32] {
        &self.audio
    }

    /// Returns the name of the script that an object runs, until the object is gone.
    pub fn script_of(&self, object: EmitterId) -> Option<&str> {
        self.objects.get(&object).map(|object| object.script().name())
    }

    /// Advances to the game's next update, and returns its events. Returns `None` at the end of the recording.
    pub fn step(&mut self) -> Result<Option<Update>, ReplayError> {
        self.apply_commands().map_err(|kind| ReplayError {
            path: self.path.clone(),
            update_count: Some(self.update_count),
            kind,
        })
    }

    /// Applies commands up to and including the next update.
    fn apply_commands(&mut self) -> Result<Option<Update>, ReplayErrorKind> {
        let mut errors = Vec::new();
        self.audio.clear();
        while let Some(command) = self.reader.read_command()? {
            match command {
                Command::World(command) => {
                    if let Err(error) = self.world.apply_command(command) {
                        errors.push(error.into());
                    }
                }
                Command::Hearing(command) => {
                    self.world
                        .hearing()
                        .apply_command(command)
                        .map_err(|error| ReplayErrorKind::Rejected(error.into()))?;
                }
                Command::Finish(seconds) => {
                    self.check_gap(seconds)?;
                    let news = self.world.hearing().finish(seconds);
                    return Ok(Some(Update { reports: Vec::new(), news, troubles: errors }));
                }
                Command::Engine(EngineCommand::Update(frame, dry_end_frame)) => {
                    return Ok(Some(Update { troubles: errors, ..self.replay_update(frame, dry_end_frame)? }));
                }
                Command::Engine(command) => {
                    let result = self.world.engine().replay(&command, |name| self.index.scripts.get(name));
                    if let Some(object) = result.map_err(|error| ReplayErrorKind::Rejected(error.into()))? {
                        self.objects.insert(object.id(), object);
                    }
                }
            }
        }
        Ok(None)
    }

    /// Rejects a time so far ahead that advancing to it would not finish.
    fn check_gap(&mut self, seconds: f64) -> Result<(), ReplayErrorKind> {
        let latest_seconds = self.rate().seconds(self.world.engine().now()) + MAX_GAP_SECONDS;
        if seconds <= latest_seconds { Ok(()) } else { Err(ReplayErrorKind::Gap) }
    }

    /// Renders up to `frame`, and updates the world with the timing that was recorded.
    fn replay_update(&mut self, frame: Frame, dry_end_frame: Frame) -> Result<Update, ReplayErrorKind> {
        let applied_frame = self.index.applied_frames.get(&self.update_count).copied().unwrap_or(frame);
        self.check_gap(self.rate().seconds(frame.max(dry_end_frame).max(applied_frame)))?;
        let channel_count = self.layout().channels();
        while self.world.engine().now() < frame {
            let start = self.audio.len();
            self.audio.resize(start + BLOCK_FRAMES * channel_count, 0.0);
            self.renderer.render_interleaved(&mut self.audio[start..], channel_count);
        }
        self.renderer.flush();
        self.world.engine().journal_mut().replayed_update = Some(ReplayedUpdate { dry_end_frame, applied_frame });
        self.update_count += 1;
        let update = self.world.update();
        for report in update.reports.iter().filter(|report| report.what == Happening::Gone) {
            self.objects.remove(&report.object);
        }
        Ok(update)
    }
}
