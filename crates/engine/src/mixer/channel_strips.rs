//! Mixes channels into their buses. Positioned channels are filtered in batches of 16, one in each SIMD lane.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use hearken_core::dsp::signal::{Block, Gain, apply_all};
use hearken_core::dsp::simd::{LANES, LaneCell, Lanes};
use hearken_core::head::SHADOW_CORNER_HZ;
use hearken_core::time::BLOCK_FRAMES;
use hearken_dsp::graph::LaneBlocks;
use hearken_vm::ObjectSlot;

use super::bus::Bus;
use super::channel::Channel;
use super::doppler::{DopplerContext, SignalHistory};
use super::object_store::ObjectStore;
use super::sends::compute_bypassed_volume;
use super::spatializer::{OutputConfig, compute_low_pass_coefficient};

/// How long a spatializer's filters are processed after their input ends.
const FILTER_TAIL_SECONDS: f64 = 0.02;
const CENTRE_SPEAKER: usize = 2;
/// The index of the buffers for the mono signal, before and after the occlusion filter.
const FULL_BAND: usize = 0;
/// The index of the buffers for the output of the head-shadow filter.
const LOW_BAND: usize = 1;

pub struct ChannelStrips {
    pub output_config: OutputConfig,
    /// The bus that receives the reverb sends.
    pub room_bus: Option<usize>,
    pub doppler: DopplerContext,
    /// The object and channel index in each lane of the current batch.
    batch: Vec<(ObjectSlot, usize)>,
    /// For each band, one block per lane.
    rows: Box<[LaneBlocks; 2]>,
    /// For each band, the transpose of `rows`: one vector per frame.
    vectors: Box<[[LaneCell; BLOCK_FRAMES]; 2]>,
    sample_rate: f64,
}

#[inline(always)]
fn add_to_speaker(bus: &mut Bus, speaker: usize, samples: &Block, gain: &Gain) {
    // The centre speaker is a mono signal in its pair.
    let (channel, channel_count) = if speaker == CENTRE_SPEAKER { (0, 1) } else { (speaker % 2, 2) };
    if let Some(pair) = bus.state.channels.get_mut(speaker / 2) {
        pair.signal.add(channel, channel_count, 0, samples, gain);
    }
}

impl ChannelStrips {
    pub fn new(output_config: OutputConfig, sample_rate: f64, is_live: bool) -> Self {
        Self {
            output_config,
            room_bus: None,
            doppler: DopplerContext::new(sample_rate, is_live),
            batch: Vec::with_capacity(LANES),
            rows: Box::default(),
            vectors: Box::new(std::array::from_fn(|_| std::array::from_fn(|_| LaneCell::default()))),
            sample_rate,
        }
    }

    #[inline(always)]
    pub fn process<S: Simd>(&mut self, simd: S, active_objects: &[ObjectSlot], objects: &mut ObjectStore) {
        for &object in active_objects {
            let Some(mut next_index) = objects.get_mut(object).map(|state| state.first_active_channel) else {
                continue;
            };
            while let Some(state) = objects.states[object.index()].as_deref_mut()
                && let Some(channel) = state.channels.get_mut(next_index)
            {
                let index = next_index;
                next_index += 1 + channel.idle_run;
                if channel.spatializer.is_none() {
                    mix_unpositioned(channel, &mut objects.buses);
                } else if self.load_next_lane(simd, channel) {
                    self.batch.push((object, index));
                }
                if self.batch.len() == LANES {
                    self.flush_batch(simd, objects);
                }
            }
        }
        if !self.batch.is_empty() {
            self.flush_batch(simd, objects);
        }
    }

    /// Writes the channel's mono signal, after its propagation delay and gains, to the row of the next free lane.
    /// Returns `false` if the channel is silent.
    #[inline(always)]
    fn load_next_lane<S: Simd>(&mut self, simd: S, channel: &mut Channel) -> bool {
        let input = channel.signal.channels();
        let row = &mut self.rows[FULL_BAND].0[self.batch.len() % LANES];
        let Some(spatializer) = &mut channel.spatializer else { return false };
        let was_silent = spatializer.tail_frames == 0;
        let is_mixed = !channel.virtualization_gain.is_settled_at_zero();
        spatializer.tail_frames =
            if is_mixed { spatializer.tail_frames.saturating_sub(BLOCK_FRAMES as u32) } else { 0 };
        if spatializer.tail_frames == 0 && (input.is_empty() || !is_mixed) {
            spatializer.doppler.release_line(&mut self.doppler);
            return false;
        }
        *row = match input {
            [left, right] => std::array::from_fn(|frame| 0.5 * (left[frame] + right[frame])),
            _ => input.first().copied().unwrap_or([0.0; BLOCK_FRAMES]),
        };
        let history = match (channel.had_signal && channel.onset.is_none(), was_silent) {
            (false, _) => SignalHistory::Silent,
            (true, true) => SignalHistory::Virtual,
            (true, false) => SignalHistory::Audible,
        };
        let is_propagating = spatializer.doppler.process(simd, &mut self.doppler, history, !input.is_empty(), row);
        if !input.is_empty() || is_propagating {
            spatializer.tail_frames = (FILTER_TAIL_SECONDS * self.sample_rate) as u32 + BLOCK_FRAMES as u32;
        }
        apply_all([&channel.gate, &channel.gain, &channel.virtualization_gain], row);
        true
    }

    /// Runs the occlusion and head-shadow filters on all lanes of the batch, and mixes each lane into its buses.
    #[inline(always)]
    fn flush_batch<S: Simd>(&mut self, simd: S, objects: &mut ObjectStore) {
        let lane_mask = u16::MAX >> (LANES - self.batch.len());
        let mut low_pass_coefficient = f32x16::splat(simd, 0.0);
        let mut low_pass_state = f32x16::splat(simd, 0.0);
        let mut head_shadow_state = f32x16::splat(simd, 0.0);
        for (lane, &(object, index)) in self.batch.iter().enumerate() {
            if let Some(spatializer) =
                objects.get_mut(object).and_then(|state| state.channels[index].spatializer.as_ref())
            {
                low_pass_coefficient[lane] = spatializer.low_pass_coefficient.value();
                low_pass_state[lane] = spatializer.low_pass_state;
                head_shadow_state[lane] = spatializer.head_shadow_state;
            }
        }

        // Two cascaded one-pole filters, each y = (1 - k) * y + k * x.
        let low_pass_feedback = -low_pass_coefficient + 1.0;
        let shadow_coefficient = compute_low_pass_coefficient(SHADOW_CORNER_HZ, self.sample_rate);
        self.rows[FULL_BAND].scatter(simd, &self.vectors[FULL_BAND], lane_mask);
        for (full_band, low_band) in self.vectors[FULL_BAND].iter().zip(&self.vectors[LOW_BAND]) {
            low_pass_state =
                low_pass_state.mul_add(low_pass_feedback, f32x16::load(simd, full_band) * low_pass_coefficient);
            head_shadow_state =
                head_shadow_state.mul_add(1.0 - shadow_coefficient, low_pass_state * shadow_coefficient);
            low_pass_state.store(full_band);
            head_shadow_state.store(low_band);
        }
        let band_count = 1 + usize::from(self.output_config.has_headphones);
        for (rows, vectors) in self.rows.iter_mut().zip(&*self.vectors).take(band_count) {
            rows.gather(simd, vectors, lane_mask);
        }
        low_pass_state = low_pass_state.flushed();
        head_shadow_state = head_shadow_state.flushed();

        for lane in 0..self.batch.len() {
            let (object, index) = self.batch[lane];
            let Some(state) = &mut objects.states[object.index()] else { continue };
            let channel = &mut state.channels[index];
            if let Some(spatializer) = &mut channel.spatializer {
                spatializer.low_pass_state = low_pass_state[lane];
                spatializer.head_shadow_state = head_shadow_state[lane];
            }
            self.mix_lane(channel, lane, &mut objects.buses);
        }
        self.batch.clear();
    }

    /// Pans the filtered signal in `lane` into the channel's buses, and sends it to the room's reverb.
    #[inline(always)]
    fn mix_lane(&self, channel: &mut Channel, lane: usize, buses: &mut [Box<Bus>]) {
        let row = &self.rows[FULL_BAND].0[lane];
        let Some(spatializer) = &mut channel.spatializer else { return };
        for (speaker, gain) in spatializer.speaker_gains.iter().enumerate() {
            let is_front_pair = speaker < 2;
            if !is_front_pair && gain.is_settled_at_zero() {
                continue;
            }
            let mut block = *row;
            apply_all([gain], &mut block);
            if self.output_config.has_headphones && is_front_pair {
                let mut low_band = self.rows[LOW_BAND].0[lane];
                apply_all([&spatializer.low_band_gains[speaker]], &mut low_band);
                for (sample, low_band_sample) in block.iter_mut().zip(&low_band) {
                    *sample += low_band_sample;
                }
                spatializer.interaural_delays[speaker].process(&mut block);
            }
            for send in channel.main_route.iter_active_sends() {
                add_to_speaker(&mut buses[send.bus], speaker, &block, &send.gain.gain());
            }
            for send in channel.aux_route.iter_active_sends() {
                let volume = compute_bypassed_volume(channel.main_route.current.bus, send.bus, buses);
                add_to_speaker(&mut buses[send.bus], speaker, &block, &send.gain.gain().multiply(&volume));
            }
        }
        if self.room_bus.is_some() && !spatializer.reverb_gain.is_settled_at_zero() {
            for send in channel.main_route.iter_active_sends() {
                let gain = spatializer.reverb_gain.gain().multiply(&send.gain.gain());
                buses[send.bus].room_send.channels[0].signal.add(0, 1, 0, row, &gain);
            }
        }
    }
}

/// Mixes a channel that has no position into the front pair of its buses.
#[inline(always)]
fn mix_unpositioned(channel: &Channel, buses: &mut [Box<Bus>]) {
    let input = channel.signal.channels();
    if input.is_empty() || channel.virtualization_gain.is_settled_at_zero() {
        return;
    }
    let main_sends = channel.main_route.iter_active_sends().map(|send| (send, false));
    for (send, is_aux) in main_sends.chain(channel.aux_route.iter_active_sends().map(|send| (send, true))) {
        let volume = if is_aux {
            compute_bypassed_volume(channel.main_route.current.bus, send.bus, buses)
        } else {
            Gain::Constant(1.0)
        };
        for (speaker, pan) in channel.pan.iter().enumerate() {
            let mut block = input[speaker.min(input.len() - 1)];
            apply_all([pan, &channel.gate, &channel.gain, &channel.virtualization_gain, &send.gain], &mut block);
            add_to_speaker(&mut buses[send.bus], speaker, &block, &volume);
        }
    }
}
