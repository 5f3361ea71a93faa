//! Auditory perception for game characters. Sounds are analysed into packets of band energies and propagated through
//! a level. Each listener then applies masking, attention, recognition and localization, and reports percepts.
//!
//! The input is samples or packets, so this crate does not depend on the audio engine. [`Hearing`] is the entry point.

mod active_sounds;
mod ambience;
mod analyzer;
mod attention;
mod binaural_cues;
mod context;
mod culling;
mod dtw;
mod emitters;
mod field;
mod habituation;
mod hearing;
mod history;
mod journal;
mod listener;
mod listener_memory;
mod listener_state;
mod listener_table;
mod localization;
mod observation_window;
mod packets;
mod path_tracer;
mod profiler;
mod propagating_sound;
mod reception;
mod recognition;
mod recognized_sources;
mod salience;
mod scheduler;
mod segmenter;
mod sound;
mod sound_library;
mod source_signal;
pub mod steering;
#[cfg(test)]
mod test_support;
mod tracking;
mod units;
mod velocity_estimator;

pub use ambience::AreaId;
pub use field::Field;
pub use hearing::{Hearing, News, Settings};
#[doc(hidden)]
pub use journal::{CommandError, HearingCommand};
pub use listener::{Listener, Relation};
pub use packets::Packets;
pub use salience::Stimulus;
pub use sound::Sound;
pub use sound_library::{
    IntoSharedLibrary, LibraryError, RatingsError, SharedLibrary, Similarities, TemplateLibrary, USUAL_LEVELS,
};
pub use tracking::{Fix, Tracker, Tracking};
#[doc(hidden)]
pub use units::{PACKET_RATE, WINDOW_PACKETS};
