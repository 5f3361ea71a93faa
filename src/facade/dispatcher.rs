//! The one path by which commands reach a world: it queues them, records them and applies them.

use std::path::Path;
use std::time::Duration;

use hearken_hearing::HearingCommand;

use super::recording::{Command, Header, Recorder};
use crate::world::WorldCommand;
use crate::{Engine, Hearing, Profile, Update, UpdateError, World};

pub struct Dispatcher {
    world: World,
    queue: Vec<WorldCommand>,
    /// The errors that the next update returns.
    errors: Vec<UpdateError>,
    recorder: Option<Recorder>,
    /// Whether the journal of the hearing is collecting changes, because the game has borrowed it while recording.
    is_hearing_journaled: bool,
}

impl Dispatcher {
    pub fn new(engine: Engine, header: &Header, recording_path: Option<&Path>) -> std::io::Result<Self> {
        let mut world = header.create_world(engine)?;
        let recorder = recording_path.map(|path| Recorder::create(path, header, world.engine())).transpose()?;
        Ok(Self { world, queue: Vec::new(), errors: Vec::new(), recorder, is_hearing_journaled: false })
    }

    /// Returns the engine, which records its own commands.
    pub fn engine(&mut self) -> &mut Engine {
        self.world.engine()
    }

    /// Applies the queued commands and returns the hearing, whose changes are recorded at the next flush.
    pub fn hearing(&mut self) -> &mut Hearing {
        self.flush();
        let hearing = self.world.hearing();
        if self.recorder.is_some() {
            hearing.start_journal();
            self.is_hearing_journaled = true;
        }
        hearing
    }

    /// A budget makes results depend on the speed of the machine, so there is none while recording.
    pub fn set_hearing_budget(&mut self, budget: Option<Duration>) {
        self.world.hearing().set_budget(budget.filter(|_| self.recorder.is_none()));
    }

    pub fn set_profiling(&mut self, is_on: bool) {
        self.world.set_profiling(is_on);
    }

    pub fn take_profile(&mut self) -> Profile {
        self.world.take_profile()
    }

    /// Queues a command until the next flush. If it is rejected, the next update reports the error.
    pub fn enqueue(&mut self, command: WorldCommand) {
        self.queue.push(command);
    }

    /// Applies the queued commands and records `command`, which the caller then applies to the returned world. This
    /// is for a command whose result the game needs at once, such as the id of a new door.
    pub fn begin_immediate(&mut self, command: &WorldCommand) -> &mut World {
        self.flush();
        self.record_command(&Command::World(command));
        &mut self.world
    }

    pub fn report_error(&mut self, error: UpdateError) {
        self.errors.push(error);
    }

    fn record_command(&mut self, command: &Command<&WorldCommand>) {
        if let Some(recorder) = &mut self.recorder {
            recorder.write_command(command, self.world.engine());
        }
    }

    /// Records the changes that were made to a borrowed hearing, and applies the queued commands.
    pub fn flush(&mut self) {
        if std::mem::take(&mut self.is_hearing_journaled) {
            if !self.world.hearing().is_journal_active() {
                // The game has replaced the whole value through its mutable reference.
                self.record_command(&Command::Hearing(HearingCommand::Unrecordable("new".to_owned())));
            }
            for command in self.world.hearing().finish_journal() {
                self.record_command(&Command::Hearing(command));
            }
            self.set_hearing_budget(None);
        }
        let mut queue = std::mem::take(&mut self.queue);
        for command in queue.drain(..) {
            if let Err(error) = self.world.check_recordable(&command) {
                self.errors.push(error.into());
                continue;
            }
            self.record_command(&Command::World(&command));
            if let Err(error) = self.world.apply_command(command) {
                self.errors.push(error.into());
            }
        }
        self.queue = queue;
    }

    pub fn update(&mut self) -> Update {
        self.flush();
        let update = self.world.update();
        self.complete_update(update)
    }

    /// Ends every propagating sound at `seconds`, and returns the final percepts.
    #[cfg(feature = "cli")]
    pub fn finish(&mut self, seconds: f64) -> Update {
        self.flush();
        self.record_command(&Command::Finish(seconds));
        let news = self.world.hearing().finish(seconds);
        self.complete_update(Update { news, ..Update::default() })
    }

    fn complete_update(&mut self, update: Update) -> Update {
        if let Some(recorder) = &mut self.recorder
            && let Err(error) = recorder.flush(self.world.engine())
        {
            self.errors.push(UpdateError::Recording(error));
            self.recorder = None;
            self.world.engine().journal_mut().entries = None;
        }
        Update { troubles: std::mem::take(&mut self.errors), ..update }
    }
}
