//! Sound objects: the game-thread [`Engine`] that controls them, and the audio-thread [`Renderer`] that plays them.
//!
//! The two halves communicate only through wait-free ring buffers and atomics. The engine allocates everything that
//! needs memory and sends it to the renderer, which returns it to the game thread to be dropped.
//!
//! Each call that changes the engine is a serializable [`journal::EngineCommand`], so it can be recorded and replayed.

mod bus_resources;
mod command_queue;
mod command_ring;
mod controller;
mod error;
mod event_queue;
mod globals;
mod inbox;
mod inspection;
mod interleave;
pub mod journal;
mod limiter;
mod messages;
mod meter;
mod mix_control;
mod mixer;
mod object;
mod object_table;
mod pool_resources;
mod profiler;
mod reload;
mod renderer;
mod reports;
mod request_queue;
mod resources;
mod room;
mod settings;
mod spatial_params;
mod stop_all;
mod streams;
#[cfg(test)]
mod test_support;
mod true_peak;
#[cfg(test)]
mod unit_invariant_tests;
mod update;

pub use controller::Engine;
pub use error::EngineError;
pub use inspection::{Inspection, Monitor};
pub use limiter::CEILING_RANGE_DECIBELS;
pub use meter::Meter;
pub use object::{IntoEmitterId, SoundObject};
pub use renderer::Renderer;
pub use reports::{CallSite, Happening, Report};
pub use settings::Settings;
pub use spatial_params::{Layout, Perspective, Radiation};
