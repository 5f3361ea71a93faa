//! The recording format: `HEARKENR`, a little-endian 32-bit version, a CBOR [`Header`], and CBOR [`Command`]s.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use hearken_engine::journal::EngineCommand;
use hearken_hearing::HearingCommand;
use serde::{Deserialize, Serialize};

use crate::world::WorldCommand;
use crate::{Engine, EngineSettings, Hearing, HearingSettings, SoundLibrary, World};

pub const MAGIC: &[u8; 8] = b"HEARKENR";
/// The version that is written. Version 1 has a subset of its commands, in the same encoding.
pub const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub engine: EngineSettings,
    pub hearing: HearingSettings,
    pub hears_on_worker: bool,
}

impl Header {
    /// Creates the world in its initial state, from which a recording and its replay both start.
    pub fn create_world(&self, engine: Engine) -> io::Result<World> {
        let mut world = World::new(engine, Hearing::new(self.hearing, SoundLibrary::new()));
        if self.hears_on_worker {
            world.hear_on_worker()?;
        }
        Ok(world)
    }
}

/// Any change to a running system. `W` is a [`WorldCommand`], or a reference to one while it is being written.
#[derive(Serialize, Deserialize)]
pub enum Command<W = WorldCommand> {
    World(W),
    Engine(EngineCommand),
    /// A change that was made through `Hearken::hearing`.
    Hearing(HearingCommand),
    /// Ends every propagating sound at this time in seconds, as the end of a scene does.
    Finish(f64),
}

pub struct Recorder {
    writer: BufWriter<File>,
    /// The first error since the previous flush. Nothing is written after it.
    result: io::Result<()>,
}

impl Recorder {
    /// Creates the file, and starts the journal of `engine`.
    pub fn create(path: &Path, header: &Header, engine: &mut Engine) -> io::Result<Self> {
        let file = File::create(path)
            .map_err(|error| io::Error::new(error.kind(), format!("cannot record to {}: {error}", path.display())))?;
        let mut writer = BufWriter::new(file);
        let result = writer.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat());
        let mut recorder = Self { writer, result };
        recorder.write_value(header);
        engine.journal_mut().entries = Some(Vec::new());
        Ok(recorder)
    }

    fn write_value(&mut self, value: &impl Serialize) {
        if self.result.is_ok() {
            self.result = ciborium::into_writer(value, &mut self.writer).map_err(io::Error::other);
        }
    }

    fn write_engine_commands(&mut self, engine: &mut Engine) {
        for command in engine.journal_mut().entries.as_mut().map(std::mem::take).unwrap_or_default() {
            self.write_value(&Command::<&WorldCommand>::Engine(command));
        }
    }

    /// Writes `command`, after the engine commands that preceded it.
    pub fn write_command(&mut self, command: &Command<&WorldCommand>, engine: &mut Engine) {
        self.write_engine_commands(engine);
        self.write_value(command);
    }

    /// Completes the file. It is called after each update, so that the recording survives a crash.
    pub fn flush(&mut self, engine: &mut Engine) -> io::Result<()> {
        self.write_engine_commands(engine);
        std::mem::replace(&mut self.result, Ok(()))?;
        self.writer.flush()
    }
}
