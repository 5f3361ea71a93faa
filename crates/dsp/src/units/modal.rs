//! Modal resonators, for struck bodies.

use fearless_simd::prelude::*;
use hearken_core::dsp::simd::Lanes;
use hearken_core::time::BLOCK_FRAMES;

use super::LOG2_60_DB;
use super::noise::{advance_lcg, lcg_to_bipolar};
use crate::graph::{LaneUnit, UnitIo};

/// The number of modes that one loop processes, which hides the latency of each mode's recurrence.
const INTERLEAVED_MODE_COUNT: usize = 3;

/// A complex one-pole filter: `z' = r * e^(iω) * z + gain * x`, with the output `Im(z')`.
///
/// Unlike a direct-form resonator, it keeps its amplitude when its frequency changes.
#[derive(Clone, Copy)]
struct Mode<V> {
    pole_real: V,
    pole_imaginary: V,
    gain: V,
    /// The real and imaginary parts of `z`.
    state: [V; 2],
}

impl<V> Mode<V> {
    /// Loads the mode whose state starts at `state_index`. `decay_seconds` is the time to -60 dB.
    #[inline(always)]
    fn load<S: Simd>(io: &UnitIo<'_, S, V>, state_index: usize, hertz: V, decay_seconds: V, level: V) -> Self
    where
        V: Lanes<S>,
    {
        let cycles_per_frame = hertz / io.sample_rate;
        let half_angle_over_pi = cycles_per_frame.clamped(1e-5, 0.49);
        let decay_frames = (decay_seconds * io.sample_rate).clamped(1.0, 1e7);
        let radius = (io.splat(-LOG2_60_DB) / decay_frames).exp2().min(0.999_998);
        let half_sine = half_angle_over_pi.sin_pi();
        let half_cosine = half_angle_over_pi.cos_pi();
        // Without this normalization, the errors of the sine and the cosine would dominate a long decay.
        let radius = radius / half_sine.mul_add(half_sine, half_cosine * half_cosine);
        Self {
            pole_real: (half_cosine - half_sine) * (half_cosine + half_sine) * radius,
            pole_imaginary: half_sine * half_cosine * 2.0 * radius,
            // A mode at or above the Nyquist frequency is muted, so that it does not alias.
            gain: cycles_per_frame.simd_lt(0.49).select(level, io.splat(0.0)),
            state: [io.state(state_index), io.state(state_index + 1)],
        }
    }

    #[inline(always)]
    fn process<S: Simd>(&mut self, sample: V) -> V
    where
        V: Lanes<S>,
    {
        let [real, imaginary] = self.state;
        self.state = [
            real.mul_add(self.pole_real, imaginary.mul_add(-self.pole_imaginary, sample * self.gain)),
            imaginary.mul_add(self.pole_real, real * self.pole_imaginary),
        ];
        self.state[1]
    }

    #[inline(always)]
    fn store<S: Simd>(&self, io: &UnitIo<'_, S, V>, state_index: usize)
    where
        V: Lanes<S>,
    {
        io.set_state(state_index, self.state[0].flushed());
        io.set_state(state_index + 1, self.state[1].flushed());
    }
}

/// A single mode.
pub struct Resonator;

impl LaneUnit for Resonator {
    const STATE_COUNT: usize = 2;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let mut mode = Mode::load(&io, 0, io.float(1), io.float(2), io.splat(1.0));
        io.map(
            0,
            #[inline(always)]
            |sample| mode.process(sample),
        );
        mode.store(&io, 0);
    }
}

/// One mode for each row of a table. A row holds a frequency ratio, and optionally a level.
pub struct Modes;

impl LaneUnit for Modes {
    /// The seed, which is never advanced, so that each call draws the same variations.
    const STATE_COUNT: usize = 1;
    const STATE_COUNT_PER_ROW: usize = 2;
    const IS_SEEDED: bool = true;

    #[inline(always)]
    fn run<S: Simd, V: Lanes<S>>(io: UnitIo<'_, S, V>) {
        let Some(table) = io.table else { return };
        let input = io.audio(0);
        let zero = io.splat(0.0);
        let damping = io.float(4).clamped(0.0, 4.0);
        let variety = io.float(5).clamped(0.0, 1.0);
        let mut rng_state = io.state(0).bits();
        let mut sums = [zero; BLOCK_FRAMES];
        for (group_index, group_cells) in table.cells.chunks(INTERLEAVED_MODE_COUNT * table.columns).enumerate() {
            let silent_mode = Mode { pole_real: zero, pole_imaginary: zero, gain: zero, state: [zero; 2] };
            let mut modes = [silent_mode; INTERLEAVED_MODE_COUNT];
            let rows = group_cells.chunks(table.columns);
            let state_indices =
                (1 + 2 * INTERLEAVED_MODE_COUNT * group_index..).step_by(2).take(group_cells.len() / table.columns);
            for ((mode, row), state_index) in modes.iter_mut().zip(rows).zip(state_indices.clone()) {
                let detuning = lcg_to_bipolar::<S, V>(rng_state) * variety * 0.04;
                rng_state = advance_lcg::<S, V>(rng_state);
                let nominal_level = row.get(1).map_or(1.0, |level| *level as f32);
                let level = lcg_to_bipolar::<S, V>(rng_state).mul_add(variety * 0.8, 1.0) * nominal_level;
                rng_state = advance_lcg::<S, V>(rng_state);
                let ratio = (detuning + 1.0) * row[0] as f32;
                let decay_seconds = io.float(3) * (-ratio.log2() * damping).exp2();
                *mode = Mode::load(&io, state_index, io.float(2) * ratio, decay_seconds, level);
            }
            for (frame, sum) in sums.iter_mut().enumerate().take(io.frame_count()) {
                let sample = input.get(frame);
                for mode in &mut modes {
                    *sum += mode.process(sample);
                }
            }
            for (mode, state_index) in modes.iter().zip(state_indices) {
                mode.store(&io, state_index);
            }
        }
        io.fill(
            #[inline(always)]
            |frame| sums[frame % BLOCK_FRAMES],
        );
    }
}
