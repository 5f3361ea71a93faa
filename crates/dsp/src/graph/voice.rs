//! The mixing state of one voice.

use hearken_core::dsp::signal::Ramp;

/// The loudness, before gain, that a voice is assumed to have until its first block has been measured.
pub const UNMEASURED_LOUDNESS: f32 = 1e20;

/// The host's rank of a voice, as a class, a priority and the bits of a non-negative loudness. A full pool steals the
/// voice with the lowest rank.
pub type Importance = (u8, i64, u32);

/// The destination of a voice's output.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VoiceRoute {
    /// The host's id for the destination signal. See [`SignalStore`](super::SignalStore).
    pub outlet: u64,
    /// 0 for a source, which adds to the signal. For an effect, which replaces the signal, the position in the insert
    /// chain, from 1.
    pub insert_position: u16,
    /// The channel of the signal that a mono effect processes: 0 for left and 1 for right.
    pub channel_offset: u8,
}

/// The routing, gain and lifetime flags of one voice.
#[derive(Clone, Copy, Debug)]
pub struct Voice {
    /// The host's id for the source or effect that started the voice.
    pub owner: u64,
    /// The host's id for the voice, among those of its owner.
    pub sequence: u64,
    /// The destination of the output.
    pub route: VoiceRoute,
    /// The outlet for an effect's `side_chain` input. With `None`, the input is the signal that the effect processes.
    pub side_chain: Option<u64>,
    /// The linear gain of a source.
    pub gain: Ramp,
    /// The left and right gains of a patch that is a source. With `None`, the output of a mono patch stays mono.
    pub pan_gains: Option<[Ramp; 2]>,
    /// Whether the voice ends when its gain has reached 0, or when it is paused.
    pub is_ending: bool,
    /// Whether the voice stays allocated while it is silent.
    pub is_held: bool,
    /// Whether the voice is skipped in rendering, and keeps its state.
    pub is_paused: bool,
}

impl Voice {
    /// Creates a running voice with a constant `gain`.
    #[inline]
    pub const fn new(owner: u64, route: VoiceRoute, gain: f32) -> Self {
        Self {
            owner,
            sequence: 0,
            route,
            side_chain: None,
            gain: Ramp::constant(gain),
            pan_gains: None,
            is_ending: false,
            is_held: false,
            is_paused: false,
        }
    }
}
