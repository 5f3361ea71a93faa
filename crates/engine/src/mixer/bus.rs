//! One bus: its effects, parameters, fader and meter.

use std::sync::Arc;

use hearken_core::dsp::signal::{Block, Ramp};
use hearken_core::time::BLOCK_FRAMES;
use hearken_script::ir::mix::{self, BusParameterTarget, Ducking, Steal};
use hearken_script::ir::plan::Plan;
use hearken_script::ir::types::Type;

use super::source::VoiceLimit;
use super::{BlockTime, ObjectMixState, Pools};
use crate::Layout;
use crate::meter::{MeterProcessor, find_peak};

/// One block for each channel of the widest layout.
pub type SpeakerBlocks = [Block; 6];

/// Ducking continues through gaps of this length in its key signal, such as those between words.
const DUCK_HOLD_SECONDS: f64 = 0.15;
const MIN_DUCK_RAMP_SECONDS: f32 = 0.005;
/// Gains are interpolated in decibels, from no lower than -80 dB.
const MIN_BLEND_GAIN: f32 = 1e-4;

pub struct BusParameter {
    pub target: BusParameterTarget,
    /// Whether the value is a linear gain, which is interpolated in decibels.
    is_gain: bool,
    /// The value that the game or a script has set.
    pub base: Ramp,
    /// `base` after snapshots, for this block.
    pub value: f32,
    /// For a send, the smoothed gain. For a duck, the progress from 0 (no ducking) to 1 (full depth).
    pub envelope: Ramp,
    /// The remaining hold time of a duck.
    hold_seconds: f64,
}

impl BusParameter {
    fn new(declaration: &mix::BusParameter) -> Self {
        Self {
            target: declaration.target,
            is_gain: declaration.ty == Type::Decibels,
            base: Ramp::constant(declaration.value),
            value: declaration.value,
            envelope: Ramp::constant(0.0),
            hold_seconds: 0.0,
        }
    }

    /// Moves `value` toward a snapshot's value by the fraction `weight`.
    pub fn blend(&mut self, snapshot_value: f32, weight: f32) {
        self.value = if weight >= 1.0 {
            snapshot_value
        } else if self.is_gain {
            // A weighted geometric mean of gains is a linear interpolation of decibels.
            self.value.max(MIN_BLEND_GAIN).powf(1.0 - weight) * snapshot_value.max(MIN_BLEND_GAIN).powf(weight)
        } else {
            self.value + (snapshot_value - self.value) * weight
        };
    }

    /// Advances a duck by `seconds`, and returns its gain. The gain is linear in decibels over the attack and release.
    fn advance_duck(&mut self, Ducking { threshold, attack, release }: Ducking, key_peak: f32, seconds: f64) -> f32 {
        self.hold_seconds = if key_peak > threshold { DUCK_HOLD_SECONDS } else { self.hold_seconds - seconds };
        let progress_per_second = if self.hold_seconds > 0.0 {
            attack.max(MIN_DUCK_RAMP_SECONDS).recip()
        } else {
            -release.max(MIN_DUCK_RAMP_SECONDS).recip()
        };
        self.envelope = Ramp::constant((self.envelope.value() + progress_per_second * seconds as f32).clamp(0.0, 1.0));
        self.value.max(MIN_BLEND_GAIN).powf(self.envelope.value())
    }
}

pub struct Snapshot {
    pub weight: Ramp,
    /// Each is a bus index, a parameter index and a value.
    pub settings: Vec<(usize, usize, f32)>,
}

pub struct Bus {
    /// Has one channel for each speaker pair, and each channel has all of the bus's effects.
    pub state: ObjectMixState,
    /// Has one channel, with a further copy of the effects, for what the bus's sounds send to the room's reverb.
    pub room_send: ObjectMixState,
    pub parent: usize,
    pub parameters: Vec<BusParameter>,
    /// The gain of the player's volume slider.
    pub volume: Ramp,
    /// `volume` during the current block, since that is advanced at the start of the block.
    pub block_volume: Ramp,
    /// The product of the gain, the ducking and `volume`.
    pub fader: Ramp,
    /// The highest gain of any path from this bus's input to the output, including sends.
    pub max_output_gain: f32,
    pub voice_limit: VoiceLimit,
    pub meter: Option<Box<MeterProcessor>>,
    /// The post-fader peak of the last block.
    pub peak: f32,
}

impl Bus {
    /// `declaration` refers to other buses by the engine's indices. `filters` has each effect's plan and pool.
    pub fn new(
        declaration: &mix::Bus,
        filters: &[(Arc<Plan>, usize)],
        layout: Layout,
        default_voice_limit: u32,
    ) -> Self {
        let (max_count, steal) = declaration.limit.unwrap_or((default_voice_limit, Steal::Quietest));
        Self {
            state: ObjectMixState::for_bus(filters, layout.pair_count()),
            room_send: ObjectMixState::for_bus(filters, 1),
            parent: declaration.parent.into(),
            parameters: declaration.parameters.iter().map(BusParameter::new).collect(),
            volume: Ramp::constant(1.0),
            block_volume: Ramp::constant(1.0),
            fader: Ramp::constant(1.0),
            max_output_gain: 1.0,
            voice_limit: VoiceLimit { max_count, steal },
            meter: None,
            peak: 0.0,
        }
    }

    /// Applies the parameters' values to the fader, sends and effects for this block. `bus_peaks` has the peak of each
    /// bus in the previous block.
    pub fn apply_parameters(&mut self, time: BlockTime, is_audible: bool, bus_peaks: &[f32], pools: &mut Pools) {
        let ramp_over_block = |ramp: &mut Ramp, value| {
            if is_audible {
                ramp.set_target(value, 0, BLOCK_FRAMES as u32);
            } else {
                *ramp = Ramp::constant(value);
            }
        };
        let pair_count = self.state.channels.len();
        self.block_volume = self.volume;
        self.volume.advance();
        let mut gain = self.volume.value();
        for parameter in &mut self.parameters {
            match parameter.target {
                BusParameterTarget::Gain => gain *= parameter.value,
                BusParameterTarget::Send(_) => ramp_over_block(&mut parameter.envelope, parameter.value),
                BusParameterTarget::Duck(key_bus, ducking) => {
                    let key_peak = bus_peaks.get(usize::from(key_bus)).copied().unwrap_or(0.0);
                    gain *= parameter.advance_duck(ducking, key_peak, BLOCK_FRAMES as f64 / time.sample_rate);
                }
                BusParameterTarget::Port { filter, port } => {
                    let filter = usize::from(filter);
                    let pair_sources = self.state.sources[filter * pair_count..][..pair_count].iter_mut();
                    for source in pair_sources.chain([&mut self.room_send.sources[filter]]) {
                        source.glide_port(port.into(), parameter.value, pools);
                    }
                }
            }
        }
        ramp_over_block(&mut self.fader, gain);
    }

    pub fn has_signal(&self) -> bool {
        self.state.channels.iter().any(|channel| channel.signal.channel_count() > 0)
    }

    /// Scales the signal by the fader in place, and measures its peak.
    #[inline(always)]
    pub fn apply_fader(&mut self) {
        let gain = self.fader.gain();
        self.peak = 0.0;
        for channel in &mut self.state.channels {
            channel.signal.scale(&gain);
            self.peak = self.peak.max(find_peak(channel.signal.channels()));
        }
        self.fader.advance();
    }

    /// Copies the signal to `buffer`, and returns one block for each channel of `layout`.
    pub fn get_output<'a>(&self, layout: Layout, buffer: &'a mut SpeakerBlocks) -> &'a [Block] {
        for (channel, pair) in self.state.channels.iter().zip(buffer.as_chunks_mut::<2>().0) {
            *pair = match channel.signal.channels() {
                [] => [[0.0; BLOCK_FRAMES]; 2],
                blocks => [blocks[0], blocks[blocks.len() - 1]],
            };
        }
        // The pair of a mono or centre speaker is averaged into its first channel.
        let mono_index = match layout {
            Layout::Mono => Some(0),
            Layout::Stereo => None,
            Layout::Surround => Some(2),
        };
        if let Some(index) = mono_index {
            buffer[index] = std::array::from_fn(|frame| 0.5 * (buffer[index][frame] + buffer[index + 1][frame]));
            buffer[index + 1] = [0.0; BLOCK_FRAMES];
        }
        &buffer[..layout.channels()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_gain_parameter(value: f32) -> BusParameter {
        BusParameter { value, ..BusParameter::new(&mix::Bus::new(mix::MASTER, 0).parameters[0]) }
    }

    #[test]
    fn gain_blends_linearly_in_decibels() {
        let mut parameter = create_gain_parameter(1.0);
        parameter.blend(0.01, 0.5);
        assert!((parameter.value - 0.1).abs() < 1e-6);
    }

    #[test]
    fn duck_follows_attack_hold_and_release() {
        let mut parameter = create_gain_parameter(0.01);
        let ducking = Ducking { threshold: 0.1, attack: 0.2, release: 0.4 };
        // In steps of 0.1 s: -20 dB, -40 dB, one step of hold, and then 10 dB per step.
        for (key_peak, expected) in [(1.0, 0.1), (1.0, 0.01), (0.0, 0.01), (0.0, 0.031_62), (0.0, 0.1)] {
            assert!((parameter.advance_duck(ducking, key_peak, 0.1) - expected).abs() < 1e-4, "expected {expected}");
        }
    }
}
