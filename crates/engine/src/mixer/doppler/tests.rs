use fearless_simd::Level;
use hearken_core::dispatch;

use super::*;

const SAMPLE_RATE: f64 = 48_000.0;
const BLOCKS_PER_UPDATE: usize = 12;
/// The sum of the time constants of both smoothing stages, plus half an update.
const LAG_SECONDS: f64 = 0.108;

/// Delays a signal whose samples are their own times, so that each output sample is its emission time in seconds.
///
/// `get_lengths` maps a time to the source's and the player's part of the path length.
fn render_emission_times(seconds: f64, factor: f64, get_lengths: impl Fn(f64) -> [f64; 2]) -> Vec<f32> {
    let mut context = DopplerContext::new(SAMPLE_RATE, true);
    let mut doppler = Doppler::default();
    let mut output = Vec::new();
    for start in (0..(seconds * SAMPLE_RATE) as usize).step_by(BLOCK_FRAMES) {
        let block_start = Frame(start as u64);
        context.begin_block(block_start);
        if start % (BLOCKS_PER_UPDATE * BLOCK_FRAMES) == 0 {
            let [source_metres, player_metres] = get_lengths(start as f64 / SAMPLE_RATE);
            let time = BlockTime { block_start, offset: 0, sample_rate: SAMPLE_RATE };
            doppler.source_travel_metres = source_metres;
            doppler.set_path(source_metres + player_metres, factor, time);
        }
        let mut block = std::array::from_fn(|offset| ((start + offset) as f64 / SAMPLE_RATE) as f32);
        dispatch!(Level::new(), simd => doppler.process(simd, &mut context, SignalHistory::Silent, true, &mut block));
        output.extend(block);
    }
    output
}

fn get_emission_time(output: &[f32], seconds: f64) -> f64 {
    output[(seconds * SAMPLE_RATE).round() as usize].into()
}

/// Returns the mean pitch ratio over the two updates that follow `seconds`.
fn measure_pitch_ratio(output: &[f32], seconds: f64) -> f64 {
    (get_emission_time(output, seconds + 0.032) - get_emission_time(output, seconds)) / 0.032
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} within {tolerance}, got {actual}");
}

#[test]
fn constant_delay_is_distance_over_speed_of_sound() {
    for (metres, factor) in [(0.7, 1.0), (100.0, 1.0), (490.0, 1.0), (300.0, 10.0)] {
        let delay = factor * metres / SPEED_OF_SOUND;
        let output = render_emission_times(delay + 0.2, factor, |_| [0.0, metres]);
        assert_near(
            get_emission_time(&output, (delay * 10.0).ceil() / 10.0),
            (delay * 10.0).ceil() / 10.0 - delay,
            1e-6,
        );
    }
}

#[test]
fn pitch_ratio_matches_classical_formula() {
    let speeds = [(-100.0, 0.0), (100.0, 0.0), (0.0, -100.0), (0.0, 100.0), (-200.0, 0.0), (-80.0, 80.0), (5.0, 3.0)];
    for (source_speed, player_speed) in speeds {
        let output = render_emission_times(3.0, 1.0, |time| [source_speed * time, 650.0 + player_speed * time]);
        let expected = (SPEED_OF_SOUND - player_speed) / (SPEED_OF_SOUND + source_speed);
        assert_near(measure_pitch_ratio(&output, 2.9), expected, 0.003 * expected);
    }
}

#[test]
fn fly_by_arrives_at_retarded_time() {
    for (speed, closest_metres) in [(60.0, 80.0), (100.0, 1.0)] {
        let get_distance = |time: f64| f64::hypot(speed * (time - 2.0), closest_metres);
        let output = render_emission_times(4.0, 1.0, |time| [get_distance(time), 0.0]);
        for seconds in [1.2, 1.8, 2.6, 3.0, 3.9] {
            let emission_time = get_emission_time(&output, seconds);
            assert_near(emission_time + get_distance(emission_time - LAG_SECONDS) / SPEED_OF_SOUND, seconds, 0.001);
        }
        // After the start, the head never jumps.
        assert!(output[48_000..].array_windows().all(|[earlier, later]| (0.0..4e-5).contains(&(later - earlier))));
    }
}

#[test]
fn teleport_sets_true_delay_without_pitch_shift() {
    for (before, after) in [(2.0, 3.0), (2.0, 12.0), (12.0, 10.0), (5.0, 300.0), (300.0, 5.0)] {
        for end_index in 0..2 {
            let output = render_emission_times(2.5, 1.0, |time| {
                std::array::from_fn(|index| {
                    if index != end_index {
                        0.0
                    } else if time < 1.0 {
                        before
                    } else {
                        after
                    }
                })
            });
            let arrival = 1.05 + f64::max(after - before, 0.0) / SPEED_OF_SOUND;
            assert_near(measure_pitch_ratio(&output, arrival), 1.0, 1e-4);
            assert_near(get_emission_time(&output, 2.0), 2.0 - after / SPEED_OF_SOUND, 1e-5);
        }
    }
}

#[test]
fn long_teleport_does_not_repeat_audio() {
    let output = render_emission_times(2.0, 1.0, |time| [if time < 1.0 { 5.0 } else { 300.0 }, 0.0]);
    assert!(output[49_000..88_000].iter().all(|sample| *sample == 0.0));
}

#[test]
fn motion_keeps_its_pitch_through_teleport() {
    let output = render_emission_times(2.0, 1.0, |time| [0.0, if time < 1.0 { 200.0 } else { 100.0 } - 30.0 * time]);
    for seconds in [0.9, 1.03, 1.1, 1.5] {
        assert_near(measure_pitch_ratio(&output, seconds), 1.0 + 30.0 / SPEED_OF_SOUND, 1e-3);
    }
}

#[test]
fn positions_at_ten_hertz_are_motion() {
    let output = render_emission_times(3.0, 1.0, |time| [0.0, 200.0 - 3.0 * (time * 10.0).floor()]);
    for seconds in [1.0, 2.0, 2.5] {
        let ratio = (get_emission_time(&output, seconds + 0.4) - get_emission_time(&output, seconds)) / 0.4;
        assert_near(ratio, 1.0 + 30.0 / SPEED_OF_SOUND, 0.002);
    }
}

#[test]
fn extreme_lengths_give_finite_output() {
    let lengths = [0.0, 1e300, 3.0, 1e9, 1e-9, 700.0];
    let output = render_emission_times(1.0, 10.0, |time| {
        let index = (time * 60.0) as usize;
        [lengths[index % 6], lengths[index / 6 % 6]]
    });
    assert!(output.iter().all(|sample| sample.is_finite()));
}
