//! The configuration of an engine.

use hearken_core::time::SampleRate;
use hearken_vm::Limits;

use crate::Layout;

/// Configuration that is fixed for the lifetime of an engine.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Settings {
    /// The sample rate.
    #[doc(alias = "sample_rate")]
    pub rate: SampleRate,
    /// The random seed. The same seed and the same calls produce the same samples.
    pub seed: u64,
    /// The maximum number of sound objects that exist at once.
    #[doc(alias = "max_object_count")]
    pub objects: u32,
    /// The maximum number of audible voices. Beyond this limit, the quietest voices of the lowest priority become
    /// virtual.
    #[doc(alias = "max_voice_count")]
    pub voices: u32,
    /// The speaker layout of the mix.
    pub layout: Layout,
    /// Resource limits for scripts.
    pub limits: Limits,
    /// Whether the output is used. If `false`, the output is silent, and the renderer synthesizes only the audio that
    /// scripts and listeners observe.
    pub is_audible: bool,
    /// Whether the renderer runs in real time. If `false`, the renderer allocates memory rather than drop a report.
    #[doc(alias = "is_real_time")]
    pub is_live: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rate: SampleRate::STANDARD,
            seed: 1,
            objects: 16_384,
            voices: 2048,
            layout: Layout::Stereo,
            limits: Limits::default(),
            is_audible: true,
            is_live: true,
        }
    }
}
