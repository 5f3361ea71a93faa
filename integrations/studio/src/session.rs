//! One run of the root file, from its start until the next restart.

use std::fmt::Display;

use hearken::tools::LiveSession;
use hearken::{Engine, Hearken, Playback};

use crate::history::History;

pub struct Session {
    /// The number of earlier sessions. Views reset their state when it changes.
    pub generation: u64,
    pub live: LiveSession,
    pub history: History,
    /// `None` if the studio has no audio device.
    pub playback: Option<Playback>,
}

impl Session {
    pub fn new(generation: u64, mut live: LiveSession) -> Self {
        live.hearken().set_profiling(true);
        Self { generation, live, history: History::default(), playback: None }
    }

    pub fn hearken(&mut self) -> &mut Hearken {
        self.live.hearken()
    }

    pub fn engine(&mut self) -> &mut Engine {
        self.hearken().engine()
    }

    /// Returns the engine's time.
    pub fn get_seconds(&mut self) -> f64 {
        let engine = self.engine();
        engine.rate().seconds(engine.now())
    }

    /// Advances the scene, and adds its events and the audio device's errors to the history.
    pub fn update(&mut self) {
        let result = self.live.update();
        let mut update = self.log_if_error(result).unwrap_or_default();
        if let Some(error) = self.playback.as_ref().and_then(Playback::trouble) {
            update.troubles.push(error.into());
        }
        self.history.record_update(update, &mut self.live);
    }

    /// Returns the value of `result`, or logs its error.
    pub fn log_if_error<T>(&mut self, result: Result<T, impl Display>) -> Option<T> {
        if let Err(error) = &result {
            let seconds = self.get_seconds();
            self.history.log_error(seconds, error.to_string());
        }
        result.ok()
    }
}
