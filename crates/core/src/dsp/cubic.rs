//! Four-point interpolation. It is several times faster than a windowed sinc, but has no anti-aliasing filter.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use crate::dsp::gather::{MAX_SHUFFLE_OFFSET, VECTOR_FRAMES, gather_by_load, gather_by_shuffle, gather_strided};

/// Evaluates the Catmull-Rom spline at fraction `t` between `b` and `c`.
#[inline(always)]
fn catmull_rom<S: Simd>([a, b, c, d]: [f32x16<S>; 4], t: f32x16<S>) -> f32x16<S> {
    // The spline is `b + t·slope + t·(t - 1)/2 · curvature`: the chord from `b` to `c`, plus a parabolic term whose
    // curvature is interpolated between the second differences at `b` and at `c`.
    let slope = c - b;
    let start_curvature = slope - (b - a);
    let end_curvature = (d - c) - slope;
    let curvature = (end_curvature - start_curvature).mul_add(t, start_curvature);
    curvature.mul_add(t.mul_sub(0.5, 0.5), slope).mul_add(t, b)
}

/// Resamples `VECTORS` vectors of 16 frames from `window`, and passes each to `emit` with its index.
///
/// `fraction` and `step` are fixed-point numbers with 32 fractional bits. The first read position is frame 1 of
/// `window` plus `fraction`.
#[inline(always)]
pub fn resample<S: Simd, const VECTORS: usize>(
    simd: S,
    window: &[f32],
    fraction: u32,
    step: u64,
    mut emit: impl FnMut(usize, f32x16<S>),
) {
    gather_strided(
        simd,
        window,
        fraction.into(),
        step,
        VECTORS,
        #[inline(always)]
        |index, taps, fractions| emit(index, catmull_rom(taps, fractions)),
    );
}

/// Reads 16 frames from a ring buffer with cubic Lagrange interpolation. Lane `i` reads at `position + i - delays[i]`.
///
/// Each delay must be in `0..=ring.len() - 2` frames, and `position` must be less than `2 * ring.len()`.
#[inline(always)]
pub fn read_delayed<S: Simd>(simd: S, ring: &[f32], position: usize, delays: f32x16<S>) -> f32x16<S> {
    let integer_delays = delays.floor();
    let length = ring.len() as i32;
    // The index of each lane's oldest tap, wrapped into the ring.
    let starts =
        i32x16::from_fn(simd, |lane| lane as i32) + (position as i32 - 2) - integer_delays.to_int::<i32x16<S>>();
    let starts = starts.simd_lt(0).select(starts + length, starts.simd_ge(length).select(starts - length, starts));
    let min_start = starts.reduce_min();
    let max_start = starts.reduce_max();
    let taps: [_; 4] = match ring.get(min_start as usize..).and_then(<[f32]>::first_chunk) {
        Some(window) if S::f32s::LEN == VECTOR_FRAMES && max_start - min_start <= MAX_SHUFFLE_OFFSET => {
            gather_by_shuffle(simd, window, starts - min_start)
        }
        _ if max_start + 4 <= length => gather_by_load(simd, ring, |lane| starts[lane] as u32 as usize),
        // The taps of at least one lane wrap around the end of the ring.
        _ => [0, 1, 2, 3].map(|tap| f32x16::from_fn(simd, |lane| ring[(starts[lane] as usize + tap) % ring.len()])),
    };
    let weights = lagrange_weights(delays - integer_delays);
    taps[0].mul_add(weights[0], taps[1] * weights[1]) + taps[2].mul_add(weights[2], taps[3] * weights[3])
}

/// Returns the cubic Lagrange weights of four consecutive frames, oldest first, for a point `t` before the third.
#[inline(always)]
pub fn lagrange_weights<S: Simd, V: SimdFloat<S, Element = f32>>(t: V) -> [V; 4] {
    // The nodes are at delays 2, 1, 0 and -1. The outer pair and the inner pair of weights each share two factors.
    let t_plus_1 = t + 1.0;
    let t_minus_1 = t - 1.0;
    let t_minus_2 = t - 2.0;
    let outer = t * t_minus_1 * (1.0 / 6.0);
    let inner = t_plus_1 * t_minus_2 * 0.5;
    [t_plus_1 * outer, -t * inner, t_minus_1 * inner, -t_minus_2 * outer]
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;
    use crate::dispatch;

    #[test]
    fn catmull_rom_reproduces_parabola() {
        let parabola = |x: f64| (x - 100.0).powi(2) / 1e4;
        let window: Vec<f32> = (0..400).map(|index| parabola(f64::from(index)) as f32).collect();
        for step in [0.75, 2.0, 3.25, 9.5] {
            let mut output = [[f32::NAN; 16]; 2];
            let fixed_step = (step * 2_f64.powi(32)) as u64;
            dispatch!(Level::new(), simd => {
                resample::<_, 2>(simd, &window, 1 << 30, fixed_step, |index, frames| output[index] = frames.to_array());
            });
            for (index, sample) in output.as_flattened().iter().enumerate() {
                let expected = parabola(1.25 + step * index as f64);
                assert!((f64::from(*sample) - expected).abs() < 1e-5, "frame {index} at step {step}");
            }
        }
    }

    #[test]
    fn read_delayed_matches_periodic_sine_at_every_position() {
        let sine = |x: f32| (std::f32::consts::TAU * x / 128.0).sin();
        let ring: Vec<f32> = (0..128).map(|index| sine(index as f32)).collect();
        for delay_slope in [0.0, 0.3, 6.1] {
            let delays: [f32; 16] = std::array::from_fn(|lane| 2.4 + delay_slope * lane as f32);
            for position in 0..200 {
                let output = dispatch!(Level::new(), simd => {
                    read_delayed(simd, &ring, position, f32x16::load_array(simd, delays)).to_array()
                });
                for lane in 0..16 {
                    let expected = sine((position + lane) as f32 - delays[lane]);
                    assert!((output[lane] - expected).abs() < 1e-5, "lane {lane} at position {position}");
                }
            }
        }
    }
}
