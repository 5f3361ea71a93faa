//! Peak, RMS and loudness metering.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ebur128::{EbuR128, Mode};
use hearken_core::decibels::Decibels;
use hearken_core::dsp::signal::Block;
use hearken_core::time::{BLOCK_FRAMES, SampleRate};

use crate::{EngineError, Layout};

const RMS_TIME_CONSTANT_SECONDS: f64 = 0.3;
const PEAK_DECAY_DECIBELS_PER_SECOND: f64 = 20.0;
const LOUDNESS_UPDATE_SECONDS: f64 = 0.1;
/// Added to each block's power, so that the running mean never decays to a denormal number.
const POWER_FLOOR: f64 = 1e-30;

#[derive(Clone, Copy)]
enum Measurement {
    Peak,
    Rms,
    MomentaryLoudness,
    IntegratedLoudness,
}

/// The post-gain levels of one bus. Any thread may read them.
#[derive(Clone, Debug)]
pub struct Meter(Arc<[AtomicU64; 4]>);

impl Meter {
    fn load(&self, measurement: Measurement) -> Decibels {
        Decibels(f64::from_bits(self.0[measurement as usize].load(Relaxed)))
    }

    fn store(&self, measurement: Measurement, decibels: f64) {
        self.0[measurement as usize].store(decibels.max(Decibels::SILENCE.0).to_bits(), Relaxed);
    }

    /// The recent peak level, which decays by 20 dB per second.
    pub fn peak(&self) -> Decibels {
        self.load(Measurement::Peak)
    }

    /// The RMS level of all channels over about 300 ms.
    pub fn rms(&self) -> Decibels {
        self.load(Measurement::Rms)
    }

    /// The momentary loudness, of the last 400 ms, in LUFS as defined by ITU-R BS.1770.
    pub fn loudness(&self) -> Decibels {
        self.load(Measurement::MomentaryLoudness)
    }

    /// The gated loudness since the meter was created, in LUFS.
    pub fn integrated_loudness(&self) -> Decibels {
        self.load(Measurement::IntegratedLoudness)
    }
}

/// Returns the largest absolute sample value of all `channels`.
#[inline(always)]
pub(crate) fn find_peak(channels: &[Block]) -> f32 {
    find_sample_peak(channels.as_flattened())
}

/// Returns the largest absolute value of `samples`.
#[inline(always)]
pub(crate) fn find_sample_peak(samples: &[f32]) -> f32 {
    // Positive floats have the same order as their bits, and an integer maximum vectorizes where `f32::max` does not.
    f32::from_bits(samples.iter().map(|sample| sample.abs().to_bits()).max().unwrap_or(0))
}

/// The audio-thread end of a [`Meter`].
pub(crate) struct MeterProcessor {
    pub meter: Meter,
    loudness: EbuR128,
    peak_decibels: f64,
    mean_power: f64,
    seconds_since_loudness_update: f64,
    block_seconds: f64,
}

impl MeterProcessor {
    pub fn new(sample_rate: SampleRate, layout: Layout) -> Result<Self, EngineError> {
        let loudness = EbuR128::new(layout.channels() as u32, sample_rate.hertz(), Mode::I | Mode::HISTOGRAM)
            .map_err(|error| EngineError::LoudnessMeter(error.into()))?;
        Ok(Self {
            meter: Meter(Arc::new([Decibels::SILENCE.0.to_bits(); 4].map(AtomicU64::new))),
            loudness,
            peak_decibels: Decibels::SILENCE.0,
            mean_power: 0.0,
            seconds_since_loudness_update: 0.0,
            block_seconds: BLOCK_FRAMES as f64 / f64::from(sample_rate.hertz()),
        })
    }

    /// Measures one block, unless it has a sample that is not finite.
    pub fn process(&mut self, channels: &[Block]) {
        let samples = channels.as_flattened();
        let power = f64::from(samples.iter().map(|sample| sample * sample).sum::<f32>()) / samples.len() as f64;
        if !power.is_finite() {
            return;
        }
        self.mean_power += (power + POWER_FLOOR - self.mean_power) * self.block_seconds / RMS_TIME_CONSTANT_SECONDS;
        let decayed_peak = self.peak_decibels - PEAK_DECAY_DECIBELS_PER_SECOND * self.block_seconds;
        self.peak_decibels = decayed_peak.max(Decibels::from_gain(find_peak(channels).into()).0);
        self.meter.store(Measurement::Peak, self.peak_decibels);
        self.meter.store(Measurement::Rms, Decibels::from_power(self.mean_power).0);

        let planes: [&[f32]; 6] = std::array::from_fn(|index| &channels[index % channels.len()][..]);
        // This fails only for a channel count other than that of the layout.
        let _ = self.loudness.add_frames_planar_f32(&planes[..channels.len()]);
        self.seconds_since_loudness_update += self.block_seconds;
        if self.seconds_since_loudness_update >= LOUDNESS_UPDATE_SECONDS {
            self.seconds_since_loudness_update = 0.0;
            self.meter.store(Measurement::MomentaryLoudness, self.loudness.loudness_momentary().unwrap_or(f64::MIN));
            self.meter.store(Measurement::IntegratedLoudness, self.loudness.loudness_global().unwrap_or(f64::MIN));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// EBU Tech 3341, test 1: a stereo 1 kHz sine at -23 dBFS reads -23 LUFS, within 0.1 LU.
    #[test]
    fn reference_sine_reads_specified_levels() {
        let mut processor = MeterProcessor::new(SampleRate::new(48_000).unwrap(), Layout::Stereo).unwrap();
        for block_index in 0..1500 {
            let block: Block = std::array::from_fn(|offset| {
                let seconds = (block_index * BLOCK_FRAMES + offset) as f64 / 48_000.0;
                (Decibels(-23.0).gain() * (std::f64::consts::TAU * 1000.0 * seconds).sin()) as f32
            });
            processor.process(&[block, block]);
        }
        let meter = processor.meter;
        let actual = [meter.peak(), meter.rms(), meter.loudness(), meter.integrated_loudness()];
        for (actual, expected) in actual.into_iter().zip([-23.0, -26.01, -23.0, -23.0]) {
            assert!((actual.0 - expected).abs() < 0.1, "expected {expected}, got {actual:?}");
        }
    }
}
