//! Keeps the root file playing, and reloads or restarts it when files change.

use hearken::tools::{Drafts, LiveSession, RunError, SessionError, resolve_path};
use hearken::{Diagnostics, EngineSettings, Library, Problem, Renderer, Speaker, SpeakerSettings};

use crate::files::{FileKind, OpenFiles};
use crate::session::Session;

/// The interval at which files are polled and edits are applied.
const POLL_INTERVAL_SECONDS: f64 = 0.1;
/// An outdated scene restarts when there has been no edit for this long.
const RESTART_DEBOUNCE_SECONDS: f64 = 0.7;
/// The interval between attempts to start a scene.
const RETRY_INTERVAL_SECONDS: f64 = 3.0;

/// All times are seconds on the UI's clock.
pub struct Player {
    pub library: Library,
    /// `None` until the root file has started without errors.
    pub session: Option<Session>,
    speaker_settings: Option<SpeakerSettings>,
    /// The session's renderer, until the caller takes it. It is used only if there are no `speaker_settings`.
    renderer: Option<Renderer>,
    start_error: Option<SessionError>,
    /// The unsaved buffers at the latest poll.
    unsaved_buffers: Drafts,
    latest_poll_time: f64,
    earliest_restart_time: f64,
}

impl Player {
    pub fn new(files: &mut OpenFiles, library: Library, speaker_settings: Option<SpeakerSettings>) -> Self {
        let mut player = Self {
            library,
            session: None,
            speaker_settings,
            renderer: None,
            start_error: None,
            unsaved_buffers: Drafts::new(),
            latest_poll_time: 0.0,
            earliest_restart_time: RETRY_INTERVAL_SECONDS,
        };
        player.restart(files);
        player
    }

    pub fn take_renderer(&mut self) -> Option<Renderer> {
        self.renderer.take()
    }

    /// Starts a new session. If the files have errors, the current session keeps playing.
    pub fn restart(&mut self, files: &mut OpenFiles) {
        // A table alone cannot be played.
        if files.get_root_kind() != Some(FileKind::Table) {
            self.start_error = self.start_session(files).err();
            self.open_referenced_files(files);
        }
    }

    fn start_session(&mut self, files: &OpenFiles) -> Result<(), SessionError> {
        let speaker = self.speaker_settings.clone().map(Speaker::find);
        let mut settings = EngineSettings::default();
        if let Some(speaker) = &speaker {
            settings.rate = speaker.rate();
        }
        let (live, renderer) =
            LiveSession::open(&files.root_path, &self.library, &files.collect_unsaved_buffers(), settings)?;

        // Dropping the previous session closes its audio stream.
        let generation = self.session.take().map_or(0, |session| session.generation + 1);
        let session = self.session.insert(Session::new(generation, live));
        // The first cues are sent before the first block is rendered, so the audio matches that of `hearken render`.
        session.update();
        match speaker {
            Some(speaker) => session.playback = session.log_if_error(speaker.play(renderer)),
            None => self.renderer = Some(renderer),
        }
        Ok(())
    }

    fn open_referenced_files(&self, files: &mut OpenFiles) {
        if let Some(session) = &self.session {
            files.open_documents(session.live.list_files());
        }
        files.open_documents(self.collect_problems().into_iter().map(|problem| problem.path));
    }

    pub fn update(&mut self, files: &mut OpenFiles, now: f64) {
        if now - self.latest_poll_time >= POLL_INTERVAL_SECONDS {
            self.latest_poll_time = now;
            self.apply_file_changes(files, now);
        }
        if let Some(session) = &mut self.session {
            session.update();
        }
    }

    fn apply_file_changes(&mut self, files: &mut OpenFiles, now: f64) {
        files.refresh_all();
        let unsaved_buffers = files.collect_unsaved_buffers();
        if unsaved_buffers != self.unsaved_buffers {
            self.unsaved_buffers = unsaved_buffers;
            self.earliest_restart_time = now + RESTART_DEBOUNCE_SECONDS;
        }
        if let Some(session) = &mut self.session {
            session.live.reload_changes(&self.unsaved_buffers);
        }
        if self.session.as_ref().is_some_and(|session| !session.live.is_outdated(&self.unsaved_buffers)) {
            // The scene's files are those that the session started with, and the session reports errors in scripts.
            self.start_error = None;
        } else if now >= self.earliest_restart_time {
            self.restart(files);
            self.earliest_restart_time = now + RETRY_INTERVAL_SECONDS;
        }
        self.open_referenced_files(files);
    }

    fn get_start_diagnostics(&self) -> Option<&Diagnostics> {
        match self.start_error.as_ref()? {
            SessionError::Scene(error) => error.diagnostics(),
            SessionError::Run(RunError::Load(error)) => error.diagnostics(),
            _ => None,
        }
    }

    fn iter_diagnostics(&self) -> impl Iterator<Item = &Diagnostics> {
        let session_diagnostics = self.session.iter().flat_map(|session| session.live.diagnostics());
        self.get_start_diagnostics().into_iter().chain(session_diagnostics)
    }

    /// Returns the distinct errors and warnings that have a source location. Their paths are keys of documents.
    pub fn collect_problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for problem in self.iter_diagnostics().flat_map(Diagnostics::problems) {
            let problem = Problem { path: resolve_path(&problem.path), ..problem.clone() };
            if !problems.contains(&problem) {
                problems.push(problem);
            }
        }
        problems
    }

    /// Returns the messages of the errors that have no source location.
    pub fn collect_unlocated_errors(&self) -> Vec<String> {
        let mut messages = Vec::new();
        if let Some(error) = &self.start_error
            && self.get_start_diagnostics().is_none()
        {
            messages.push(error.to_string());
        }
        for diagnostics in self.iter_diagnostics() {
            if diagnostics.errors() > 0 && diagnostics.problems().is_empty() {
                messages.push(diagnostics.to_string());
            }
        }
        messages
    }
}
