//! The states of a batch's voices as bit masks. Most blocks change no state, and need not read the voices.

use hearken_core::dsp::simd::LaneCell;

use super::voice::Voice;

/// A cached summary of a batch's voices. Bit `n` of each mask stands for lane `n`.
#[derive(Default)]
pub struct LaneMasks {
    /// The lanes that have a voice. 0 marks the whole summary as invalid.
    pub occupied: u16,
    /// The voices that are not paused.
    pub running: u16,
    /// The running voices that are not effects.
    pub sources: u16,
    pub held: u16,
    pub ending: u16,
    /// The voices whose gain or pan is ramping.
    pub ramping: u16,
    /// The sources that have a constant gain and no pan, and feed `common_outlet`, and so can be summed in lanes.
    pub summable: u16,
    /// The outlet of the first source.
    pub common_outlet: u64,
    /// The gain of each voice at the start of the block.
    pub gains: LaneCell,
}

impl LaneMasks {
    pub fn from_voices(voices: &[Voice]) -> Self {
        let is_running_source = |voice: &Voice| !voice.is_paused && voice.route.insert_position == 0;
        let common_outlet = voices.iter().find(|voice| is_running_source(voice)).map_or(0, |voice| voice.route.outlet);
        let mut masks = Self { common_outlet, ..Self::default() };
        for (lane, voice) in voices.iter().enumerate() {
            let to_bit = |is_set: bool| u16::from(is_set) << lane;
            let is_source = is_running_source(voice);
            masks.occupied |= to_bit(true);
            masks.running |= to_bit(!voice.is_paused);
            masks.sources |= to_bit(is_source);
            masks.held |= to_bit(voice.is_held);
            masks.ending |= to_bit(voice.is_ending);
            let is_pan_moving = voice.pan_gains.iter().flatten().any(|gain| gain.is_moving());
            masks.ramping |= to_bit(voice.gain.is_moving() || is_pan_moving);
            let has_uniform_gain = !voice.gain.is_moving() && voice.pan_gains.is_none();
            masks.summable |= to_bit(is_source && has_uniform_gain && voice.route.outlet == common_outlet);
            masks.gains.lane(lane).set(voice.gain.value());
        }
        masks
    }
}
