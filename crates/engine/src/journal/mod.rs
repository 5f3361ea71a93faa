//! Recording and replay of the calls made to an engine.
//!
//! A public method of [`Engine`] validates its arguments and builds an [`EngineCommand`]. One function then records and
//! applies the command, for both live calls and [`Engine::replay`].
//!
//! Commands for one object share a queue with the calls of its handles. They are recorded when an update drains that
//! queue, so that a replay enqueues them in the same order. All other commands are recorded at once.

mod command;
mod execute;
mod replay;
mod scripts;
#[cfg(test)]
mod tests;

pub use command::{
    BusCommand, DirectRequest, EngineCommand, ObjectParameter, ObjectRequest, ScriptName, Setting, StopTarget,
};
pub(crate) use execute::CommandOutput;
use hearken_core::time::Frame;
pub use replay::ReplayCommandError;
use scripts::ScriptRegistry;

use crate::Engine;
use crate::command_queue::CommandQueue;
use crate::messages::Command;

/// The recorded timing of the update that is being replayed.
#[derive(Clone, Copy)]
pub struct ReplayedUpdate {
    /// The end frame of the dry audio that the update returned.
    pub dry_end_frame: Frame,
    /// The frame on which the renderer applied the update's commands.
    pub applied_frame: Frame,
}

/// The recording and replay state of an engine.
#[derive(Default)]
pub struct Journal {
    /// The recorded commands that the recorder has not taken yet. `None` disables recording.
    pub entries: Option<Vec<EngineCommand>>,
    /// A replay sets this before each update.
    pub replayed_update: Option<ReplayedUpdate>,
    /// Whether the engine is inside [`Engine::run_unrecorded`].
    is_suspended: bool,
    scripts: ScriptRegistry,
    update_count: u64,
}

impl Journal {
    /// Whether the engine is recording or replaying.
    pub(crate) fn is_active(&self) -> bool {
        self.entries.is_some() || self.replayed_update.is_some()
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.is_suspended
    }

    /// Records a marker or the command for an earlier call, even while recording is suspended.
    pub(crate) fn append(&mut self, create_command: impl FnOnce() -> EngineCommand) {
        if let Some(entries) = &mut self.entries {
            entries.push(create_command());
        }
    }

    /// Records the end of an update. In a replay, delays the update's commands to their recorded frame.
    pub(crate) fn finish_update(&mut self, now: Frame, dry_end_frame: Frame, commands: &mut CommandQueue) {
        if let Some(entries) = &mut self.entries {
            entries.push(EngineCommand::Update(now, dry_end_frame));
            commands.push(now, Command::MarkUpdate(self.update_count));
            self.update_count += 1;
        }
        if let Some(update) = self.replayed_update {
            commands.delay_until(update.applied_frame);
        }
    }
}

impl Engine {
    /// Returns the recording and replay state.
    #[doc(hidden)]
    pub fn journal_mut(&mut self) -> &mut Journal {
        &mut self.journal
    }

    /// Runs `action` without recording its calls on the engine, for calls that a replay derives again from other
    /// recorded commands. Calls on handles, and updates, are still recorded.
    #[doc(hidden)]
    pub fn run_unrecorded<R>(&mut self, action: impl FnOnce(&mut Engine) -> R) -> R {
        let was_suspended = std::mem::replace(&mut self.journal.is_suspended, true);
        let result = action(self);
        self.journal.is_suspended = was_suspended;
        result
    }
}
