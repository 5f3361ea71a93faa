//! Records the mutations of a [`Hearing`] as serializable commands, and replays them.
//!
//! Commands are stored in recordings, so the names of their variants and fields are part of that format.

use std::sync::Arc;

use hearken_acoustics::{Body, Level, Shape};
use hearken_core::decibels::Decibels;
use hearken_core::time::{BLOCK_FRAMES, Frame, SampleRate};
use hearken_core::types::{DryBlock, EmitterId, Identity, ListenerId, NotFinite, Position};
use serde::{Deserialize, Serialize};

use crate::ambience::AreaId;
use crate::hearing::Hearing;
use crate::listener::Listener;
use crate::sound::Sound;
use crate::sound_library::{LibraryError, StoredLibrary, TemplateLibrary};

/// One call that changed a [`Hearing`], with its arguments in order.
///
/// Queries, profiling, budgets and calls that returned an error have no command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum HearingCommand {
    /// [`Hearing::change_level`].
    ChangeLevel(Option<Box<Level>>),
    /// The level after an edit through [`Hearing::level_mut`].
    EditLevel(Option<Box<Level>>),
    /// [`Hearing::set_library`].
    SetLibrary(StoredLibrary),
    /// The bodies after an edit through [`Hearing::bodies_mut`].
    SetBodies(Vec<Body>),
    /// [`Hearing::set_ambient`].
    SetAmbient(Decibels),
    /// [`Hearing::add_ambient`].
    AddAmbient(Shape, Decibels),
    /// [`Hearing::remove_ambient`].
    RemoveAmbient(AreaId),
    /// [`Hearing::add_listener`].
    AddListener(Box<Listener>),
    /// A listener after an edit through [`Hearing::listener`].
    SetListener(ListenerId, Box<Listener>),
    /// [`Hearing::remove_listener`].
    RemoveListener(ListenerId),
    /// [`Hearing::place`].
    Place(EmitterId, Position),
    /// `Hearing::place_for_player`.
    PlaceForPlayer(EmitterId, Position),
    /// [`Hearing::set_height`].
    SetHeight(EmitterId, f64),
    /// [`Hearing::identify`].
    Identify(EmitterId, Identity),
    /// [`Hearing::remove_emitter`].
    RemoveEmitter(EmitterId),
    /// [`Hearing::emit`].
    Emit(f64, Box<Sound>),
    /// [`Hearing::feed`].
    Feed(Vec<RecordedBlock>, Frame, SampleRate),
    /// [`Hearing::advance`].
    Advance(f64),
    /// [`Hearing::finish`].
    Finish(f64),
    /// A call to the named method, whose argument is code and cannot be serialized.
    Unrecordable(String),
}

/// The reason why a [`HearingCommand`] could not be applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// The command is [`HearingCommand::Unrecordable`].
    #[error("cannot replay the call to `Hearing::{method}`, because its argument is code and was not recorded")]
    Unrecordable {
        /// The name of the method.
        method: String,
    },
    /// The command edits a listener that does not exist.
    #[error("the command edits {0:?}, which does not exist")]
    UnknownListener(ListenerId),
    /// A dry block has the wrong length.
    #[error("a dry block must have {BLOCK_FRAMES} samples, got {sample_count}")]
    InvalidBlockLength {
        /// The number of samples in the block.
        sample_count: usize,
    },
    /// A position, a height or a time is not finite.
    #[error(transparent)]
    NotFinite(#[from] NotFinite),
    /// The recorded sound library is invalid.
    #[error(transparent)]
    Library(#[from] LibraryError),
}

/// The serializable form of a [`DryBlock`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedBlock {
    emitter: EmitterId,
    frame: Frame,
    onset: Option<u8>,
    tag: Option<Arc<str>>,
    pressure: Vec<f32>,
}

impl From<&DryBlock> for RecordedBlock {
    fn from(block: &DryBlock) -> Self {
        let DryBlock { emitter, frame, onset, tag, pressure } = block.clone();
        Self { emitter, frame, onset, tag, pressure: pressure.to_vec() }
    }
}

impl TryFrom<RecordedBlock> for DryBlock {
    type Error = CommandError;

    fn try_from(block: RecordedBlock) -> Result<Self, CommandError> {
        let RecordedBlock { emitter, frame, onset, tag, pressure } = block;
        let sample_count = pressure.len();
        let pressure = pressure.try_into().map_err(|_| CommandError::InvalidBlockLength { sample_count })?;
        Ok(Self { emitter, frame, onset, tag, pressure })
    }
}

/// State for which an accessor returned a mutable reference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BorrowedState {
    Level,
    Bodies,
    Listener(ListenerId),
}

#[derive(Default)]
pub struct Journal {
    commands: Vec<HearingCommand>,
    /// The most recent mutable borrow, if its result has not been recorded yet. The borrow has ended by the time of
    /// the next call on the `Hearing`, so that call records the resulting value.
    pending_borrow: Option<BorrowedState>,
}

impl Hearing {
    /// Starts to record mutations, and to ignore the time budget. It has no effect if the journal is already active.
    #[doc(hidden)]
    pub fn start_journal(&mut self) {
        self.journal.get_or_insert_default();
    }

    /// Returns whether mutations are being recorded. `false` after `start_journal` and before `finish_journal` means
    /// that the `Hearing` was overwritten through a mutable reference, which a journal cannot record.
    #[doc(hidden)]
    pub fn is_journal_active(&self) -> bool {
        self.journal.is_some()
    }

    /// Stops the journal and returns its commands. The result is empty if the journal was not active.
    #[doc(hidden)]
    pub fn finish_journal(&mut self) -> Vec<HearingCommand> {
        self.record_pending_borrow();
        self.journal.take().map_or_default(|journal| journal.commands)
    }

    /// Repeats a recorded call. The events of `Advance` and `Finish` are discarded, since the recorded call returned
    /// them to its own caller.
    #[doc(hidden)]
    pub fn apply_command(&mut self, command: HearingCommand) -> Result<(), CommandError> {
        match command {
            HearingCommand::ChangeLevel(level) => self.change_level(level.map(|level| *level)),
            HearingCommand::EditLevel(level) => *self.level_mut() = level.map(|level| *level),
            HearingCommand::SetLibrary(library) => self.set_library(TemplateLibrary::from_stored(library)?),
            HearingCommand::SetBodies(bodies) => *self.bodies_mut() = bodies,
            HearingCommand::SetAmbient(level) => self.set_ambient(level),
            HearingCommand::AddAmbient(area, level) => _ = self.add_ambient(area, level),
            HearingCommand::RemoveAmbient(area) => self.remove_ambient(area),
            HearingCommand::AddListener(listener) => _ = self.add_listener(*listener),
            HearingCommand::SetListener(id, listener) => {
                *self.listener(id).ok_or(CommandError::UnknownListener(id))? = *listener;
            }
            HearingCommand::RemoveListener(id) => _ = self.remove_listener(id),
            HearingCommand::Place(emitter, position) => self.place(emitter, position)?,
            HearingCommand::PlaceForPlayer(emitter, position) => self.place_for_player(emitter, position)?,
            HearingCommand::SetHeight(emitter, height) => self.set_height(emitter, height)?,
            HearingCommand::Identify(emitter, identity) => self.identify(emitter, identity),
            HearingCommand::RemoveEmitter(emitter) => self.remove_emitter(emitter),
            HearingCommand::Emit(time, sound) => _ = self.emit(time, *sound)?,
            HearingCommand::Feed(blocks, until, rate) => {
                let blocks = blocks.into_iter().map(DryBlock::try_from).collect::<Result<Vec<_>, _>>()?;
                self.feed(&blocks, until, rate);
            }
            HearingCommand::Advance(time) => _ = self.advance(time),
            HearingCommand::Finish(time) => _ = self.finish(time),
            HearingCommand::Unrecordable(method) => return Err(CommandError::Unrecordable { method }),
        }
        Ok(())
    }

    /// Appends a command. `build_command` runs only if the journal is active.
    #[inline]
    pub(crate) fn record(&mut self, build_command: impl FnOnce() -> HearingCommand) {
        if self.journal.is_some() {
            self.record_pending_borrow();
            self.push_command(build_command());
        }
    }

    /// Registers a mutable borrow. Consecutive borrows of the same state produce one command.
    #[inline]
    pub(crate) fn record_borrow(&mut self, state: BorrowedState) {
        if self.journal.as_ref().is_some_and(|journal| journal.pending_borrow != Some(state)) {
            self.record_pending_borrow();
            if let Some(journal) = &mut self.journal {
                journal.pending_borrow = Some(state);
            }
        }
    }

    /// Records the current value of the state that was last borrowed.
    #[cold]
    fn record_pending_borrow(&mut self) {
        let Some(state) = self.journal.as_mut().and_then(|journal| journal.pending_borrow.take()) else { return };
        let command = match state {
            BorrowedState::Level => HearingCommand::EditLevel(self.context.level.clone().map(Box::new)),
            BorrowedState::Bodies => HearingCommand::SetBodies(self.bodies.clone()),
            BorrowedState::Listener(id) => {
                let Some(state) = self.listeners.get(id) else { return };
                HearingCommand::SetListener(id, Box::new(state.memory.listener.clone()))
            }
        };
        self.push_command(command);
    }

    fn push_command(&mut self, command: HearingCommand) {
        if let Some(journal) = &mut self.journal {
            journal.commands.push(command);
        }
    }
}

#[cfg(test)]
mod tests;
