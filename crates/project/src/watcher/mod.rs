//! Recompiles scripts on a background thread when their files are saved.
//!
//! File system notifications only wake the thread. The `ChangeTracker` then compares file stamps to find what changed,
//! so the result does not depend on which events a platform or an editor produces.

mod directory_watches;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender, select};
use hearken_script::library::Script;

use self::directory_watches::{DirectoryWatches, find_directories_to_watch};
use crate::change_tracker::{Change, ChangeTracker};
use crate::{Compiled, LoadError, Project};

/// The minimum time between polls. A file is read only after its stamp has been constant for this long.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(100);
/// Network file systems and WSL's Windows drives send no notifications, so an idle watcher still polls this often.
const IDLE_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Watches a project's files for hot reloading, and recompiles them on a background thread until it is dropped.
pub struct Watcher {
    tracker: Arc<Mutex<ChangeTracker>>,
    change_receiver: Receiver<Change>,
    wake_sender: Sender<()>,
    /// Never sends. Dropping it disconnects the channel, which stops the worker.
    _shutdown_sender: Sender<()>,
}

impl Watcher {
    /// Takes ownership of `project`, and watches the files of `scripts`, which that project must have loaded. A
    /// script is watched until it is dropped.
    ///
    /// Fails if the thread or the operating system's file notifications cannot be started.
    pub fn new<'a>(project: Project, scripts: impl IntoIterator<Item = &'a Script>) -> io::Result<Self> {
        let mut tracker = ChangeTracker::new(project);
        tracker.track_scripts(scripts);
        let tracker = Arc::new(Mutex::new(tracker));

        // With a capacity of one, a burst of notifications causes one wake-up.
        let (wake_sender, wake_receiver) = channel::bounded(1);
        let (change_sender, change_receiver) = channel::unbounded();
        let (shutdown_sender, shutdown_receiver) = channel::bounded(0);
        let worker = Worker {
            tracker: Arc::downgrade(&tracker),
            watches: DirectoryWatches::new(wake_sender.clone())?,
            wake_receiver,
            shutdown_receiver,
            change_sender,
        };
        std::thread::Builder::new().name("hearken watcher".to_owned()).spawn(move || worker.run())?;
        Ok(Self { tracker, change_receiver, wake_sender, _shutdown_sender: shutdown_sender })
    }

    /// Calls `load` with the watched project, and watches the scripts that it returns.
    pub fn load(&self, load: impl FnOnce(&mut Project) -> Result<Compiled, LoadError>) -> Result<Compiled, LoadError> {
        let mut tracker = lock_tracker(&self.tracker);
        let compiled = load(&mut tracker.project)?;
        tracker.track_scripts(compiled.iter_all_scripts());
        // The worker must start watching the directories of the new files.
        wake_worker(&self.wake_sender);
        Ok(compiled)
    }

    /// Drains the pending changes without blocking. Each item is a new error, or the old and new versions of a script
    /// to pass to `Engine::reload`.
    pub fn changes(&self) -> impl Iterator<Item = Result<(Script, Script), LoadError>> {
        self.change_receiver.try_iter()
    }
}

/// Ignores poisoning, because a panic in the closure of `Watcher::load` leaves the tracked scripts valid.
fn lock_tracker(tracker: &Mutex<ChangeTracker>) -> MutexGuard<'_, ChangeTracker> {
    tracker.lock().unwrap_or_else(PoisonError::into_inner)
}

fn wake_worker(wake_sender: &Sender<()>) {
    // An error means that a wake-up is pending already, or that the worker has exited.
    _ = wake_sender.try_send(());
}

/// The state of the background thread.
struct Worker {
    /// A weak reference, so that dropping the `Watcher` drops the project.
    tracker: Weak<Mutex<ChangeTracker>>,
    watches: DirectoryWatches,
    wake_receiver: Receiver<()>,
    shutdown_receiver: Receiver<()>,
    change_sender: Sender<Change>,
}

/// What the worker does after a poll.
enum WorkerState {
    /// Nothing has changed and every directory is watched, so the worker blocks until it is woken.
    Idle,
    /// A modification is being debounced or the watched directories have changed, so the worker polls again.
    Polling,
}

impl Worker {
    fn run(mut self) {
        while let Some(state) = self.poll_tracker() {
            // Waiting in both states bounds the polling rate when an unrelated file is written continuously.
            if self.shutdown_receiver.recv_timeout(DEBOUNCE_INTERVAL) != Err(RecvTimeoutError::Timeout) {
                return;
            }
            if let WorkerState::Idle = state {
                select! {
                    recv(self.wake_receiver) -> _ => {}
                    recv(self.shutdown_receiver) -> _ => return,
                    default(IDLE_POLL_INTERVAL) => {}
                }
            }
        }
    }

    /// Polls the tracker, sends its changes and updates the watches. Returns `None` if the `Watcher` was dropped.
    fn poll_tracker(&mut self) -> Option<WorkerState> {
        let tracker = self.tracker.upgrade()?;
        let mut tracker = lock_tracker(&tracker);
        let changes = tracker.poll_changes();
        let is_tracker_idle = tracker.is_idle();
        let directories = find_directories_to_watch(&tracker.project);
        drop(tracker);

        // A write between the poll and the start of a watch sends no notification, so a new watch needs another poll.
        let is_idle = is_tracker_idle && self.watches.is_current(&directories);
        let errors = self.watches.update(directories);
        for change in changes.into_iter().chain(errors.into_iter().map(Err)) {
            self.change_sender.send(change).ok()?;
        }
        Some(if is_idle { WorkerState::Idle } else { WorkerState::Polling })
    }
}
