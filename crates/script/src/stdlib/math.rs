//! Arithmetic and conversions. Transcendental functions use `libm`, whose results are equal on every platform.

use std::f64::consts::{FRAC_PI_2, PI};

use hearken_core::decibels::Decibels;
use hearken_core::time::Duration;

use crate::library::{Context, Floats, Library, NativeResult};
use crate::music::{frequency_to_pitch, pitch_to_frequency};

pub fn register(library: &mut Library) {
    register_comparisons(library);
    register_interpolation(library);
    register_conversions(library);
    library
        .function("Sqrt", ["x"], "Returns the square root of `x`.", libm::sqrt)
        .function("Pow", ["x", "power"], "Returns `x` raised to `power`.", libm::pow)
        .function("Exp", ["x"], "Returns e raised to the power `x`.", libm::exp)
        .function("Log", ["x"], "Returns the natural logarithm of `x`.", libm::log)
        .function("Log2", ["x"], "Returns the base-2 logarithm of `x`.", libm::log2)
        .function("Log10", ["x"], "Returns the base-10 logarithm of `x`.", libm::log10)
        .function("Sin", ["radians"], "Returns the sine of an angle.", libm::sin)
        .function("Cos", ["radians"], "Returns the cosine of an angle.", libm::cos)
        .function("Tan", ["radians"], "Returns the tangent of an angle.", libm::tan)
        .function("Atan2", ["y", "x"], "Returns the angle of the point (`x`, `y`), in radians.", libm::atan2)
        .function("Pi", [], "Returns the constant π.", || PI);
}

fn min_duration(context: &mut Context<'_>, a: Duration, b: Duration) -> Duration {
    if context.seconds(b) < context.seconds(a) { b } else { a }
}

fn max_duration(context: &mut Context<'_>, a: Duration, b: Duration) -> Duration {
    if context.seconds(b) > context.seconds(a) { b } else { a }
}

fn clamp_duration(context: &mut Context<'_>, x: Duration, low: Duration, high: Duration) -> Duration {
    let at_least_low = max_duration(context, x, low);
    min_duration(context, at_least_low, high)
}

fn register_comparisons(library: &mut Library) {
    const MIN_DOC: &str = "Returns the minimum of `a` and `b`.";
    const MAX_DOC: &str = "Returns the maximum of `a` and `b`.";
    const CLAMP_DOC: &str = "Returns `x` limited to the range from `low` to `high`.";
    const ABS_DOC: &str = "Returns the absolute value of `x`.";
    const OPERANDS: [&str; 2] = ["a", "b"];
    const CLAMP_PARAMETERS: [&str; 3] = ["x", "low", "high"];
    // `Clamp` does not use the `clamp` methods of Rust, which panic if `low` is greater than `high`.
    library
        .function("Min", OPERANDS, MIN_DOC, |a: i64, b: i64| a.min(b))
        .function("Min", OPERANDS, MIN_DOC, f64::min)
        .function("Min", OPERANDS, MIN_DOC, min_duration)
        .function("Min", OPERANDS, MIN_DOC, |a: Decibels, b: Decibels| Decibels(a.0.min(b.0)))
        .function("Max", OPERANDS, MAX_DOC, |a: i64, b: i64| a.max(b))
        .function("Max", OPERANDS, MAX_DOC, f64::max)
        .function("Max", OPERANDS, MAX_DOC, max_duration)
        .function("Max", OPERANDS, MAX_DOC, |a: Decibels, b: Decibels| Decibels(a.0.max(b.0)))
        .function("Clamp", CLAMP_PARAMETERS, CLAMP_DOC, |x: i64, low: i64, high: i64| x.max(low).min(high))
        .function("Clamp", CLAMP_PARAMETERS, CLAMP_DOC, |x: f64, low: f64, high: f64| x.max(low).min(high))
        .function("Clamp", CLAMP_PARAMETERS, CLAMP_DOC, clamp_duration)
        .function("Clamp", CLAMP_PARAMETERS, CLAMP_DOC, |x: Decibels, low: Decibels, high: Decibels| {
            Decibels(x.0.max(low.0).min(high.0))
        })
        .function("Abs", ["x"], ABS_DOC, i64::wrapping_abs)
        .function("Abs", ["x"], ABS_DOC, f64::abs);
}

fn lerp(a: f64, b: f64, t: f64) -> f64 {
    a * (1.0 - t) + b * t
}

fn lerp_duration(a: Duration, b: Duration, t: f64) -> Duration {
    Duration { seconds: lerp(a.seconds, b.seconds, t), beats: lerp(a.beats, b.beats, t) }
}

/// Returns the position of `x` between `from` and `to`, clamped to `0..=1`. An empty range gives a step function.
fn inverse_lerp(x: f64, from: f64, to: f64) -> f64 {
    if from == to { f64::from(u8::from(x >= to)) } else { ((x - from) / (to - from)).clamp(0.0, 1.0) }
}

fn register_interpolation(library: &mut Library) {
    const LERP_DOC: &str = "Interpolates linearly: returns `a` when `t` is 0, and `b` when `t` is 1.";
    const MAP_DOC: &str = "Maps `x` linearly from the range `from` to `to` onto the range `a` to `b`, and clamps the \
                           result to that range.";
    const WRAP_DOC: &str = "Returns `x` modulo `length`, from 0 up to `length`. Unlike the result of `%`, it is not \
                            negative for a negative `x`.";
    const LERP_PARAMETERS: [&str; 3] = ["a", "b", "t"];
    const MAP_PARAMETERS: [&str; 5] = ["x", "from", "to", "a", "b"];
    library
        .function("Lerp", LERP_PARAMETERS, LERP_DOC, lerp)
        .function("Lerp", LERP_PARAMETERS, LERP_DOC, lerp_duration)
        .function("Lerp", LERP_PARAMETERS, LERP_DOC, |a: Decibels, b: Decibels, t: f64| Decibels(lerp(a.0, b.0, t)))
        .function("Map", MAP_PARAMETERS, MAP_DOC, |x: f64, from: f64, to: f64, a: f64, b: f64| {
            lerp(a, b, inverse_lerp(x, from, to))
        })
        .function("Map", MAP_PARAMETERS, MAP_DOC, |x: f64, from: f64, to: f64, a: Duration, b: Duration| {
            lerp_duration(a, b, inverse_lerp(x, from, to))
        })
        .function("Map", MAP_PARAMETERS, MAP_DOC, |x: f64, from: f64, to: f64, a: Decibels, b: Decibels| {
            Decibels(lerp(a.0, b.0, inverse_lerp(x, from, to)))
        })
        .function("Wrap", ["x", "length"], WRAP_DOC, |x: i64, length: i64| {
            x.checked_rem_euclid(length).ok_or("`Wrap` needs a length other than 0")
        })
        .function("Wrap", ["x", "length"], WRAP_DOC, |x: f64, length: f64| x - length * libm::floor(x / length));
}

fn to_integer(x: f64) -> NativeResult<i64> {
    if x.is_finite() { Ok(x as i64) } else { Err("only a finite number can be made an integer") }
}

fn register_conversions(library: &mut Library) {
    const ROUND_DOC: &str = "Rounds `x` to the nearest integer. Halves round away from 0.";
    const LAYER_DOC: &str = "Returns the gain of layer `index` in an equal-power crossfade between adjacent layers. \
                             Each layer is at full gain when `x` equals its element of `peaks`, which must be \
                             increasing.";
    const NOTE_TO_HZ_DOC: &str = "Converts a MIDI pitch to a frequency in hertz. Pitch 69 is 440 Hz.";
    const TO_DECIBELS_DOC: &str = "Converts an amplitude ratio to decibels. A `gain` of 0 gives -200 dB.";
    const SECONDS_DOC: &str = "Converts a duration to seconds, at the current tempo.";
    library
        .function("Floor", ["x"], "Rounds `x` down to an integer.", |x: f64| to_integer(libm::floor(x)))
        .function("Ceil", ["x"], "Rounds `x` up to an integer.", |x: f64| to_integer(libm::ceil(x)))
        .function("Round", ["x"], ROUND_DOC, |x: f64| to_integer(libm::round(x)))
        .function("Layer", ["x", "peaks", "index"], LAYER_DOC, compute_layer_gain)
        .function("NoteToHz", ["pitch"], NOTE_TO_HZ_DOC, pitch_to_frequency)
        .function("HzToNote", ["frequency"], "Converts a frequency in hertz to a MIDI pitch.", frequency_to_pitch)
        .function("Semitones", ["steps"], "Converts semitones to a pitch ratio.", |steps: f64| libm::exp2(steps / 12.0))
        .function("ToGain", ["level"], "Converts decibels to an amplitude ratio.", Decibels::gain)
        .function("ToDecibels", ["gain"], TO_DECIBELS_DOC, Decibels::from_gain)
        .function("Seconds", ["time"], SECONDS_DOC, |context: &mut Context<'_>, time| context.seconds(time));
}

/// At a fraction `d` of the distance to the adjacent peak, the gain is `cos(d π/2)`. The adjacent layer then has
/// `cos((1 - d) π/2) = sin(d π/2)`, so the two powers sum to 1. The outer layers stay at full gain beyond their peaks.
fn compute_layer_gain(context: &mut Context<'_>, x: f64, peaks: Floats, index: i64) -> NativeResult<Decibels> {
    let get_peak = |index: i64| context.floats(peaks).nth(usize::try_from(index).ok()?);
    let peak = get_peak(index).ok_or("`Layer` has no peak with this index")?;
    let adjacent_peak = get_peak(if x < peak { index - 1 } else { index + 1 });
    let distance = adjacent_peak.map_or(0.0, |adjacent_peak| ((x - peak) / (adjacent_peak - peak)).min(1.0));
    let gain = libm::cos(distance.max(0.0) * FRAC_PI_2).max(1e-10);
    Ok(Decibels(20.0 * libm::log10(gain)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::{TestCaller, proptest_config};

    #[test]
    fn inverse_lerp_clamps_and_handles_reversed_and_empty_ranges() {
        assert_eq!([5.0, 15.0, 25.0].map(|x| inverse_lerp(x, 10.0, 20.0)), [0.0, 0.5, 1.0]);
        assert_eq!(inverse_lerp(12.5, 20.0, 10.0), 0.75);
        assert_eq!([0.0, 1.0].map(|x| inverse_lerp(x, 1.0, 1.0)), [0.0, 1.0]);
    }

    #[test]
    fn durations_are_compared_at_the_current_tempo() {
        let shorter = min_duration(&mut TestCaller::new(0).context(), Duration::seconds(0.6), Duration::beats(1.0));
        assert_eq!(shorter, Duration::beats(1.0));
    }

    proptest! {
        #![proptest_config(proptest_config())]

        #[test]
        fn layer_powers_sum_to_one(x in -100.0..900.0) {
            let mut caller = TestCaller::new(0);
            let peaks = caller.add_floats(&[0.0, 100.0, 700.0]);
            let gains = [0, 1, 2].map(|index| compute_layer_gain(&mut caller.context(), x, peaks, index).unwrap());
            let total_power: f64 = gains.into_iter().map(Decibels::power).sum();
            prop_assert!((total_power - 1.0).abs() < 1e-9);
        }
    }
}
