//! Moves audio between lanes and the host's signals.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x8, f32x16};
use hearken_core::dispatch;
use hearken_core::dsp::signal::{Block, Gain, Ramp, Signal};
use hearken_core::dsp::simd::{HALF_LANES, LANES, LaneCell, Lanes, iter_lanes};
use hearken_core::time::BLOCK_FRAMES;

use super::compiled_graph::{CompiledGraph, Wire};
use super::kernel::{Buffer, Wiring, for_each_frame};
use super::lane_masks::LaneMasks;
use super::transpose::LaneBlocks;
use super::voice::Voice;

/// A lane whose absolute samples sum to this or more has diverged, and is excluded from the mix.
pub const OVERFLOW_LOUDNESS: f32 = 1e9;
/// From this many lanes with one outlet, summing in lanes is faster than transposing and adding each voice.
const MIN_SUMMED_LANE_COUNT: u32 = 4;

/// The host's signals, which voices read and write.
pub trait SignalStore {
    /// Returns the signal with the id `outlet`.
    fn signal(&mut self, outlet: u64) -> &mut Signal;
}

/// Accumulates consecutive batches that feed one outlet in lanes, so that the horizontal sum is computed only once.
pub struct Mixdown {
    /// One accumulator for each channel.
    sums: [Buffer; 2],
    /// The destination of `sums`, or `None` if they are empty.
    outlet: Option<u64>,
}

impl Default for Mixdown {
    fn default() -> Self {
        Self { sums: std::array::from_fn(|_| std::array::from_fn(|_| LaneCell::default())), outlet: None }
    }
}

impl Mixdown {
    /// Adds the first `channel_count` accumulators to their outlet, and clears them.
    pub fn flush(&mut self, level: Level, channel_count: usize, signals: &mut impl SignalStore) {
        let Some(outlet) = self.outlet.take() else { return };
        let mut totals = [0.0; BLOCK_FRAMES];
        for (channel, sums) in self.sums[..channel_count].iter().enumerate() {
            drain_lane_sums(level, sums, &mut totals);
            signals.signal(outlet).add(channel, channel_count, 0, &totals, &Gain::Constant(1.0));
        }
    }
}

/// Writes the horizontal sum of each frame of `sums` to `totals`, and zeroes `sums`.
fn drain_lane_sums(level: Level, sums: &Buffer, totals: &mut Block) {
    dispatch!(level, simd => {
        for (total, cell) in totals.iter_mut().zip(sums) {
            *total = f32x16::load(simd, cell).reduce_sum();
            f32x16::splat(simd, 0.0).store(cell);
        }
    });
}

/// Connects the active lanes of a batch to their signals, during one span.
pub struct SpanRouter<'a> {
    pub level: Level,
    pub graph: &'a CompiledGraph,
    pub wiring: Wiring<'a>,
    /// The signal and the gain of each audio output.
    pub outputs: &'a [[Wire; 2]],
    pub voices: &'a [Voice; LANES],
    pub masks: &'a LaneMasks,
    pub active_lanes: u16,
    /// The span's offset in the block.
    pub start_frame: usize,
}

impl SpanRouter<'_> {
    /// Fills the input and side-chain buffers of an effect. `rows` is scratch space.
    pub fn read_inputs(&self, rows: &mut LaneBlocks, signals: &mut impl SignalStore) {
        let plan = &self.graph.plan;
        let frames = self.start_frame..self.start_frame + self.wiring.frame_count;
        let channel_count = plan.inputs.len().max(plan.outputs.len());
        for (input, buffer) in plan.inputs.iter().enumerate() {
            for lane in iter_lanes(self.active_lanes) {
                let route = self.voices[lane].route;
                let channels =
                    signals.signal(route.outlet).upmix(channel_count.max(usize::from(route.channel_offset) + 1));
                let row = &mut rows.0[lane][..frames.len()];
                row.copy_from_slice(&channels[input + usize::from(route.channel_offset)][frames.clone()]);
                // A mono-to-stereo effect receives the mean of both channels.
                if plan.inputs.len() < channel_count {
                    for (left, right) in row.iter_mut().zip(&channels[1][frames.clone()]) {
                        *left = 0.5 * (*left + right);
                    }
                }
            }
            let cells = &self.wiring.buffers[usize::from(*buffer)][..frames.len()];
            rows.dispatch_scatter(self.level, cells, self.active_lanes);
        }
        if let Some(buffer) = plan.side_chain {
            for lane in iter_lanes(self.active_lanes) {
                let voice = &self.voices[lane];
                let channels = signals.signal(voice.side_chain.unwrap_or(voice.route.outlet)).channels();
                let row = &mut rows.0[lane][..frames.len()];
                row.fill(0.0);
                for channel in channels {
                    for (mean, sample) in row.iter_mut().zip(&channel[frames.clone()]) {
                        *mean += sample / channels.len() as f32;
                    }
                }
            }
            let cells = &self.wiring.buffers[usize::from(buffer)][..frames.len()];
            rows.dispatch_scatter(self.level, cells, self.active_lanes);
        }
    }

    /// Sends the outputs to `mixdown` or directly to `signals`, and adds each lane's absolute sum to `loudness`.
    pub fn write_outputs(
        &self,
        loudness: &LaneCell,
        rows: &mut LaneBlocks,
        mixdown: &mut Mixdown,
        signals: &mut impl SignalStore,
    ) {
        let summable_lanes = self.active_lanes & self.masks.summable;
        let summed_lanes = if summable_lanes.count_ones() >= MIN_SUMMED_LANE_COUNT { summable_lanes } else { 0 };
        if summed_lanes != 0 && mixdown.outlet != Some(self.masks.common_outlet) {
            mixdown.flush(self.level, self.graph.outputs.len(), signals);
            mixdown.outlet = Some(self.masks.common_outlet);
        }
        dispatch!(self.level, simd => {
            if self.active_lanes >> HALF_LANES == 0 {
                self.mix_outputs::<_, f32x8<_>>(simd, loudness, rows, mixdown, summed_lanes, signals);
            } else {
                self.mix_outputs::<_, f32x16<_>>(simd, loudness, rows, mixdown, summed_lanes, signals);
            }
        });
    }

    #[inline(always)]
    fn mix_outputs<S: Simd, V: Lanes<S>>(
        &self,
        simd: S,
        loudness: &LaneCell,
        rows: &mut LaneBlocks,
        mixdown: &Mixdown,
        summed_lanes: u16,
        signals: &mut impl SignalStore,
    ) {
        let is_active = V::Mask::from_bitmask(simd, self.active_lanes.into());
        let zero = V::splat(simd, 0.0);
        let mut measured_buffer = None;
        let mut absolute_sum = zero;
        let mut gathered_lanes = 0;
        for (channel, [signal_wire, gain_wire]) in self.outputs.iter().enumerate() {
            let cells = self.wiring.get_cells(*signal_wire);
            let gain_cell = &self.wiring.get_cells(*gain_wire)[0];
            let gains = V::load(simd, gain_cell);
            // Both channels of a folded pan read one buffer, which is measured and transposed once.
            if measured_buffer.replace(cells.as_ptr()) != Some(cells.as_ptr()) {
                absolute_sum = sum_absolute_values(simd, cells);
                gathered_lanes = 0;
            }
            let channel_loudness = is_active.select(absolute_sum * gains.abs(), zero);
            (V::load(simd, loudness) + channel_loudness).store(loudness);
            let valid_lanes = (channel_loudness.simd_lt(OVERFLOW_LOUDNESS) & is_active).to_bitmask() as u16;
            if valid_lanes & summed_lanes != 0 {
                let sums = &mixdown.sums[channel][self.start_frame..][..self.wiring.frame_count];
                let total_gains = gains * V::load(simd, &self.masks.gains);
                accumulate_lanes(simd, cells, total_gains, valid_lanes & summed_lanes, sums);
            }
            let separate_lanes = valid_lanes & !summed_lanes;
            if separate_lanes & !gathered_lanes != 0 {
                gathered_lanes = separate_lanes;
                rows.dispatch_gather(self.level, cells, gathered_lanes);
            }
            for lane in iter_lanes(separate_lanes) {
                let samples = &rows.0[lane][..self.wiring.frame_count];
                self.write_voice(&self.voices[lane], channel, samples, gain_cell.lane(lane).get(), signals);
            }
        }
    }

    /// Adds one `channel` of a source to its outlet, or overwrites the outlet with one `channel` of an effect.
    #[inline(always)]
    fn write_voice(&self, voice: &Voice, channel: usize, samples: &[f32], gain: f32, signals: &mut impl SignalStore) {
        let signal = signals.signal(voice.route.outlet);
        let plan = &self.graph.plan;
        if voice.route.insert_position == 0 {
            let gain = voice.gain.scaled_gain(gain);
            return match &voice.pan_gains {
                None => signal.add(channel, plan.outputs.len(), self.start_frame, samples, &gain),
                Some(pan_gains) => self.add_panned(signal, channel, samples, &gain, pan_gains),
            };
        }
        let first_channel = channel + usize::from(voice.route.channel_offset);
        // A stereo-to-mono effect overwrites both channels.
        let end_channel = first_channel + if plan.inputs.len() > plan.outputs.len() { 2 } else { 1 };
        for destination in &mut signal.upmix(end_channel)[first_channel..end_channel] {
            for (output, sample) in destination[self.start_frame..].iter_mut().zip(samples) {
                *output = sample * gain;
            }
        }
    }

    /// Adds a mono source to both sides of `signal`, or one `channel` of a stereo source to its own side.
    #[inline(never)]
    fn add_panned(&self, signal: &mut Signal, channel: usize, samples: &[f32], gain: &Gain, pan_gains: &[Ramp; 2]) {
        for (side, pan_gain) in pan_gains.iter().enumerate() {
            if side == channel || self.graph.plan.outputs.len() == 1 {
                signal.add(side, 2, self.start_frame, samples, &pan_gain.gain().multiply(gain));
            }
        }
    }
}

/// Returns the sum of each lane's absolute samples.
#[inline(always)]
fn sum_absolute_values<S: Simd, V: Lanes<S>>(simd: S, cells: &[LaneCell]) -> V {
    // Four accumulators hide the latency of the addition.
    let mut sums = [V::splat(simd, 0.0); 4];
    let (chunks, remainder) = cells.as_chunks::<4>();
    for chunk in chunks {
        for (sum, cell) in sums.iter_mut().zip(chunk) {
            *sum += V::load(simd, cell).abs();
        }
    }
    for cell in remainder {
        sums[0] += V::load(simd, cell).abs();
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// Adds `cells` times `gains` to `sums`, for `lanes`. The other lanes of `cells` may hold any value, including NaN.
#[inline(always)]
fn accumulate_lanes<S: Simd, V: Lanes<S>>(simd: S, cells: &[LaneCell], gains: V, lanes: u16, sums: &[LaneCell]) {
    // The inputs are masked and not the sums, since a masked store is very slow on some processors.
    let is_selected = V::Mask::from_bitmask(simd, lanes.into());
    let zero = V::splat(simd, 0.0);
    let bit_mask = is_selected.select(V::from_bit_patterns(zero.bits() - 1), zero).bits();
    let gains = is_selected.select(gains, zero);
    if const { V::LEN == LANES && S::f32s::LEN < LANES } {
        // A cell takes several registers. Both halves accumulate into the low half of the sum, which halves the stores.
        let [(low_mask, high_mask), (low_gains, high_gains)] = [V::from_bit_patterns(bit_mask), gains].map(|vector| {
            let cell = LaneCell::default();
            vector.store(&cell);
            f32x16::load(simd, &cell).split()
        });
        return for_each_frame(
            cells,
            sums,
            #[inline(always)]
            |cell, sum| {
                let (low, high) = f32x16::load(simd, cell).split();
                let partial =
                    f32x8::from_bit_patterns(low.bits() & low_mask.bits()).mul_add(low_gains, f32x8::load(simd, sum));
                f32x8::from_bit_patterns(high.bits() & high_mask.bits()).mul_add(high_gains, partial).store(sum);
            },
        );
    }
    for_each_frame(
        cells,
        sums,
        #[inline(always)]
        |cell, sum| {
            V::from_bit_patterns(V::load(simd, cell).bits() & bit_mask).mul_add(gains, V::load(simd, sum)).store(sum)
        },
    );
}
