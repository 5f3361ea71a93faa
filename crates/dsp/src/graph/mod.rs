//! Runs plans in SIMD lanes: sixteen voices of a patch together, one unit at a time.

mod compiled_graph;
mod forecast;
mod gain_folding;
mod gain_ramp;
mod kernel;
mod lane_masks;
mod mixdown;
mod pool;
mod rate_compensation;
mod scalar_units;
#[cfg(test)]
mod tests;
mod transpose;
mod voice;
mod voice_batch;

pub use compiled_graph::{CompiledGraph, VoiceTemplate};
pub(crate) use compiled_graph::{DELAY_MARGIN_FRAMES, seconds_to_frames};
pub use kernel::{Kernel, LaneKernel};
pub(crate) use kernel::{LaneUnit, UnitIo, VoiceDelayLine, create_lane_kernel};
pub use mixdown::SignalStore;
pub use pool::{CompactionEvent, Lane, Pool, PoolExtension};
pub use transpose::LaneBlocks;
pub use voice::{Importance, UNMEASURED_LOUDNESS, Voice, VoiceRoute};
