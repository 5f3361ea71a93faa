//! A game audio runtime whose sounds are scripted, synthesized, and heard by the game's characters.
//!
//! [`Hearken`] is the front door, and [`bindings`] gives scripts a typed API.
//!
//! ```
//! use hearken::{Hearken, Listener, Options, Output, Position};
//!
//! let text = r#"soundobject Vase {
//!     source glass = "Glass" -> Master;
//!     event Init() { glass.SetLevel(95::dB); glass.Trigger(); }
//! }"#;
//! // With the default output, it plays on the sound card.
//! let mut sound = Hearken::new(Options { output: Output::Stepped, ..Options::default() })?;
//! let file = sound.load_with(|project| project.embed("vase.gaf", text).compile("vase.gaf"))?;
//! sound.add_listener(Listener::at(Position::new(8.0, 0.0)), None)?;
//! sound.play_at(file.script("Vase")?, [0.0, 0.0])?;
//! assert!((0..60).any(|_| sound.update(1.0 / 60.0).percepts().any(|heard| heard.is("impact/glass"))));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Its parts also work alone:
//!
//! - A [`Project`] compiles scripts and patches, and packs and loads banks.
//! - An [`Engine`] creates [`SoundObject`]s from them, and its [`Renderer`] makes the audio for a [`Speaker`].
//! - A [`Hearing`] carries sounds through a [`Level`] to [`Listener`]s, who give [`Percept`]s.
//! - A [`World`] joins the two.
//! - `tools` has what an editor needs: scenes in play, and patches and tables that are changed as text.

pub use hearken_bindings as bindings;
pub use hearken_core::decibels::Decibels;
pub use hearken_core::rng::Chance;
pub use hearken_core::time::{Clock, Duration, Frame, SampleRate, UnsupportedRate};
pub use hearken_core::version::UnsupportedVersion;
pub use hearken_project::{Compiled, LoadError, LookupError, Project, SandboxError};
pub use hearken_script::interface::ScriptError;
pub use hearken_script::ir::midi::Message as MidiMessage;
pub use hearken_script::ir::mix::Steal;
pub use hearken_script::ir::object::Table;
pub use hearken_script::ir::types::Value;
pub use hearken_script::ir::types::ValueError;
pub use hearken_script::library::{self, Library, Script};
pub use hearken_syntax::diagnostic::{Diagnostics, Problem};

#[cfg(feature = "cli")]
mod atomic_file;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "runtime")]
mod facade;
#[cfg(feature = "cli")]
mod scene;
#[cfg(feature = "runtime")]
mod sound_library;
#[cfg(feature = "cli")]
pub mod tools;
#[cfg(feature = "runtime")]
mod world;

#[cfg(feature = "device")]
pub use hearken_device::{BackendError, DeviceError, Playback, Speaker, SpeakerSettings};
#[cfg(feature = "runtime")]
pub use {
    facade::{Hearken, Options, Output, Replay, ReplayError, ReplayErrorKind, Space},
    hearken_acoustics::{self as acoustics, Level},
    hearken_core::bands::Bands,
    hearken_core::percepts::{Arrival, Inattention, Losses, Percept, Phase, Track, Verdict},
    hearken_core::profile::{Cost, Part, Profile},
    hearken_core::types::{
        Degrees, DryBlock, Emission, EmissionId, EmitterId, Identity, ListenerId, NotFinite, Position,
    },
    hearken_decode::{AudioFileError, DecodeError},
    hearken_engine::{CallSite, Engine, EngineError, Happening, Perspective, Renderer, Report},
    hearken_engine::{Inspection, IntoEmitterId, Monitor},
    hearken_engine::{Layout, Meter, Radiation, Settings as EngineSettings, SoundObject},
    hearken_hearing::{
        AreaId, Field, Fix, Hearing, Listener, News, Packets, Relation, Settings as HearingSettings, Sound,
    },
    hearken_hearing::{
        IntoSharedLibrary, LibraryError, RatingsError, Similarities, Stimulus, TemplateLibrary, Tracker, Tracking,
        USUAL_LEVELS, steering,
    },
    hearken_project::{BankError, Loading, Watcher},
    hearken_script::interface::{Cue, EventId, VariableId},
    hearken_script::ir::verifier::{Section, VerifyError},
    hearken_script::parameters::{Dial, DialKind},
    hearken_vm::{Beat, Limits},
    sound_library::SoundLibrary,
    world::{CommandError, Event, Update, UpdateError, World},
};
