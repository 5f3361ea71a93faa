//! The main API: audio and hearing for a game, in the game's coordinates, with one update a frame.

mod coordinates;
mod dispatcher;
mod output;
mod recording;
mod replay;
mod world_api;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_project::change_tracker::Change;
#[cfg(feature = "cli")]
use hearken_project::{Drafts, change_tracker::ChangeTracker};

pub use coordinates::Space;
use dispatcher::Dispatcher;
pub use output::Output;
use output::OutputBackend;
use recording::Header;
pub use replay::{Replay, ReplayError, ReplayErrorKind};

use crate::world::WorldCommand;
use crate::{
    Compiled, Engine, EngineSettings, Hearing, HearingSettings, LoadError, Profile, Project, Renderer, Script,
    SoundLibrary, Update, UpdateError, Watcher,
};

/// The settings that a game chooses once, at start-up.
#[derive(Default)]
pub struct Options {
    /// The destination of the audio.
    pub output: Output,
    /// The game's units and axes.
    pub space: Space,
    /// The settings of the engine. With an audio device, the sample rate is the device's.
    pub engine: EngineSettings,
    /// The settings of hearing.
    pub hearing: HearingSettings,
    /// The library of sounds that listeners recognize. The default is [`SoundLibrary::built_in`].
    #[doc(alias = "sound_library")]
    pub known: Option<Arc<SoundLibrary>>,
    /// The project that compiles and loads files, with the game's own functions and units.
    pub project: Project,
    /// Whether hearing runs on a worker thread between updates, which delays its results by one update.
    pub hears_on_worker: bool,
    /// Whether files are reloaded when they are saved.
    #[doc(alias = "hot_reload")]
    pub watches: bool,
    /// The file in which the game's calls are recorded, for a [`Replay`].
    pub recording: Option<PathBuf>,
}

enum Assets {
    Static(Box<Project>),
    /// The watcher owns the project.
    Watched(Watcher),
    /// The tracker owns the project. An editor polls it on its own schedule, with its unsaved buffers.
    #[cfg(feature = "cli")]
    Polled(Box<ChangeTracker>),
}

/// Sound objects, a level and its listeners.
///
/// Calls take effect at the next update, and the errors of rejected calls are in its `troubles`. Positions, heights and
/// facings are in the game's [`Space`], both in arguments and in results.
pub struct Hearken {
    dispatcher: Dispatcher,
    output: OutputBackend,
    space: Space,
    assets: Assets,
    /// The scripts that the latest update reloaded.
    reloaded_scripts: Vec<Script>,
    /// Whether a sound library has been set. If not, the first listener loads the built-in one.
    has_library: bool,
}

impl Hearken {
    /// Starts the engine. It fails only if a thread cannot be started or the recording cannot be created. With no audio
    /// device, it runs on a silent clock.
    pub fn new(options: Options) -> std::io::Result<Self> {
        let (engine, settings, output) = options.output.clone().open(options.engine)?;
        Self::assemble(engine, output, Options { engine: settings, ..options })
    }

    /// Starts an engine with exactly the settings in `options`, whose renderer the caller drives. The output is ignored.
    #[cfg(feature = "cli")]
    pub(crate) fn with_renderer(options: Options) -> std::io::Result<(Self, Renderer)> {
        let (engine, renderer) = Engine::new(options.engine);
        Ok((Self::assemble(engine, OutputBackend::Host(None), options)?, renderer))
    }

    fn assemble(engine: Engine, output: OutputBackend, options: Options) -> std::io::Result<Self> {
        let header =
            Header { engine: options.engine, hearing: options.hearing, hears_on_worker: options.hears_on_worker };
        let mut dispatcher = Dispatcher::new(engine, &header, options.recording.as_deref())?;
        let assets = if options.watches {
            Assets::Watched(Watcher::new(options.project, [])?)
        } else {
            Assets::Static(Box::new(options.project))
        };
        let has_library = options.known.is_some();
        if let Some(library) = options.known {
            dispatcher.enqueue(WorldCommand::SetLibrary(Arc::unwrap_or_clone(library)));
        }
        Ok(Self { dispatcher, output, space: options.space, assets, reloaded_scripts: Vec::new(), has_library })
    }

    /// Compiles a script or loads a bank, and adds its buses. Dropping the result unloads a bank.
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<Compiled, LoadError> {
        self.load_with(|project| project.open(path))
    }

    /// Loads with any method of [`Project`], such as from bytes or by finishing a background load, and adds the buses.
    pub fn load_with(
        &mut self,
        load: impl FnOnce(&mut Project) -> Result<Compiled, LoadError>,
    ) -> Result<Compiled, LoadError> {
        let compiled = match &mut self.assets {
            Assets::Static(project) => load(project),
            Assets::Watched(watcher) => watcher.load(load),
            #[cfg(feature = "cli")]
            Assets::Polled(tracker) => {
                load(&mut tracker.project).inspect(|compiled| tracker.track_scripts(compiled.iter_all_scripts()))
            }
        }?;
        self.engine().load_mix(&compiled).map_err(|error| LoadError::Mix(Arc::new(error)))?;
        Ok(compiled)
    }

    /// Returns the engine, to create objects and control the mix. Do not call its `update`, since [`Self::update`] does.
    pub fn engine(&mut self) -> &mut Engine {
        self.dispatcher.engine()
    }

    /// Returns the hearing, for operations that have no method here. Its positions are in the level's metres.
    ///
    /// Changes to it are recorded. A filter or a custom propagation model cannot be, so a replay stops there with an error.
    pub fn hearing(&mut self) -> &mut Hearing {
        self.dispatcher.hearing()
    }

    /// Limits the time that hearing takes in each update, as [`Hearing::set_budget`] does. There is no limit while
    /// recording, since a replay must give the same results.
    pub fn set_hearing_budget(&mut self, budget: Option<std::time::Duration>) {
        self.dispatcher.set_hearing_budget(budget);
    }

    /// Starts or stops timing objects, patches and the stages of hearing.
    pub fn set_profiling(&mut self, is_on: bool) {
        self.dispatcher.set_profiling(is_on);
    }

    /// Returns the CPU time that was used since profiling began, or since the previous call.
    pub fn take_profile(&mut self) -> Profile {
        self.dispatcher.take_profile()
    }

    /// Returns the renderer on the first call, if the output is [`Output::Host`].
    pub fn take_renderer(&mut self) -> Option<Renderer> {
        self.output.take_renderer()
    }

    /// Returns the stereo frames that the latest update rendered, if the output is [`Output::Stepped`].
    pub fn audio(&self) -> &[[f32; 2]] {
        self.output.get_audio()
    }

    /// Returns the new versions of the scripts that the latest update reloaded.
    pub fn reloaded_scripts(&self) -> &[Script] {
        &self.reloaded_scripts
    }

    /// Applies the game's calls, and returns the events since the previous update. Call it once a frame, with the
    /// frame's duration.
    ///
    /// With an audio device or a host, time follows the audio clock and `seconds` is ignored.
    pub fn update(&mut self, seconds: f64) -> Update {
        self.dispatcher.flush();
        self.reloaded_scripts.clear();
        if let Assets::Watched(watcher) = &self.assets {
            let changes = watcher.changes().collect();
            self.reload_scripts(changes);
        }
        let mut update = self.dispatcher.update();
        self.space.convert_news_to_game(&mut update.news);
        if let Err(error) = self.output.advance(seconds) {
            update.troubles.push(error);
        }
        update
    }

    /// Reloads each changed script. The next update reports the errors.
    fn reload_scripts(&mut self, changes: Vec<Change>) {
        for change in changes {
            match change {
                Ok((old, new)) => match self.engine().reload(&old, &new) {
                    Ok(()) => self.reloaded_scripts.push(new),
                    Err(error) => self.dispatcher.report_error(UpdateError::Reload(error)),
                },
                Err(error) => self.dispatcher.report_error(error.into()),
            }
        }
    }
}

/// The operations that scenes need in addition to the public ones.
#[cfg(feature = "cli")]
impl Hearken {
    /// Reloads `scripts`, which the project has compiled, when their files are saved.
    pub(crate) fn watch_scripts<'a>(&mut self, scripts: impl IntoIterator<Item = &'a Script>) -> std::io::Result<()> {
        if let Some(project) = self.take_project() {
            self.assets = Assets::Watched(Watcher::new(project, scripts)?);
        }
        Ok(())
    }

    /// Tracks `scripts`, which the project has compiled, for [`Self::poll_changes`].
    pub(crate) fn track_scripts(&mut self, scripts: &[Script]) {
        let mut tracker = ChangeTracker::new(self.take_project().unwrap_or_default());
        tracker.track_scripts(scripts);
        // Compiling the scripts again collects their warnings.
        tracker.recompile_scripts(&[]);
        self.assets = Assets::Polled(Box::new(tracker));
    }

    /// Reloads the tracked scripts whose files or `unsaved_buffers` have changed. Errors stay in the tracker.
    pub(crate) fn poll_changes(&mut self, unsaved_buffers: &Drafts) {
        let Assets::Polled(tracker) = &mut self.assets else { return };
        let mut changes = tracker.set_unsaved_buffers(unsaved_buffers);
        changes.extend(tracker.poll_changes());
        changes.retain(Result::is_ok);
        self.reload_scripts(changes);
    }

    /// Returns the tracker that [`Self::track_scripts`] has created.
    pub(crate) fn get_change_tracker(&self) -> Option<&ChangeTracker> {
        if let Assets::Polled(tracker) = &self.assets { Some(tracker) } else { None }
    }

    /// Returns the project and leaves an empty one, unless a watcher or a tracker owns it.
    fn take_project(&mut self) -> Option<Project> {
        if let Assets::Static(project) = &mut self.assets { Some(std::mem::take(project)) } else { None }
    }

    pub(crate) fn set_propagation(&mut self, model: crate::world::PropagationModel) {
        self.dispatcher.enqueue(WorldCommand::SetPropagation(model));
    }

    /// Ends every propagating sound at `seconds`, and returns the final percepts.
    pub(crate) fn finish(&mut self, seconds: f64) -> Update {
        let mut update = self.dispatcher.finish(seconds);
        self.space.convert_news_to_game(&mut update.news);
        update
    }
}
