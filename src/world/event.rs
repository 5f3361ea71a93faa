//! The output of a running system: script reports, hearing's results and errors.

use hearken_core::percepts::Percept;
use hearken_engine::{EngineError, Report};
use hearken_hearing::News;
use hearken_project::LoadError;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::CommandError;

/// The events since the previous update, grouped by kind.
#[derive(Debug, Default)]
pub struct Update {
    /// The reports of scripts.
    pub reports: Vec<Report>,
    /// The emissions, percepts and arrivals from hearing.
    pub news: Vec<News>,
    /// Errors of the audio device, a reload, the recording or one of the game's calls.
    #[doc(alias = "errors")]
    pub troubles: Vec<UpdateError>,
}

impl Update {
    /// Iterates over the percepts in `news`.
    pub fn percepts(&self) -> impl Iterator<Item = &Percept> {
        self.news.iter().filter_map(|news| if let News::Percept(percept) = news { Some(percept) } else { None })
    }

    /// Converts the reports, the news and the errors to events, in that order.
    pub fn into_events(self) -> impl Iterator<Item = Event> {
        let reports = self.reports.into_iter().map(Event::Report);
        let news = self.news.into_iter().map(Event::News);
        reports.chain(news).chain(self.troubles.into_iter().map(Event::Error))
    }
}

/// One item of an [`Update`], in a form that can be serialized.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// A report of a script.
    Report(Report),
    /// An emission, a percept or an arrival.
    News(News),
    /// An error. It is serialized as its message.
    Error(UpdateError),
}

/// An error that an update reports. The system keeps running after each of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UpdateError {
    /// One of the game's calls was rejected.
    #[error(transparent)]
    Command(#[from] CommandError),
    /// The audio device is missing, has been lost or has been restored.
    #[cfg(feature = "device")]
    #[error(transparent)]
    Device(#[from] hearken_device::DeviceError),
    /// A watched file has changed and no longer loads. Its previous version keeps playing.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The engine rejected a new version of a script. The previous version keeps playing.
    #[error(transparent)]
    Reload(EngineError),
    /// The recording could not be written, and has stopped.
    #[error("the recording has stopped: {0}")]
    Recording(std::io::Error),
    /// The duration that was passed to `update` is negative or NaN, so no audio was rendered.
    #[error("the `seconds` of an update must be 0 or more, got {seconds}")]
    InvalidDuration {
        /// The rejected duration.
        seconds: f64,
    },
    /// An error that was deserialized, of which only the message is kept.
    #[error("{message}")]
    Deserialized {
        /// The text of the original error.
        message: String,
    },
}

impl Serialize for UpdateError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for UpdateError {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|message| Self::Deserialized { message })
    }
}
