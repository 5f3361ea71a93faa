//! The built-in patches: their levels, their variation, and the effects of their inputs.

use crate::support::measure::*;
use crate::support::temp_dir::{TempProject, read_left_channel};
use crate::support::{SAMPLE_RATE, list_files};

/// Renders 3 s of the patch that `arguments` name, and asserts that there are no warnings.
fn render_patch(arguments: &str) -> Vec<f32> {
    let project = TempProject::new();
    let output = project.run_hearken(&format!("render {arguments} --duration 3s -o a.wav")).assert_success();
    assert_eq!(output.stderr, "");
    read_left_channel(&project.get_path("a.wav"))
}

/// Returns the time in seconds at which the cumulative energy reaches 95% of the total.
fn measure_duration(samples: &[f32]) -> f64 {
    let mut remaining_energy = 0.95 * measure_rms(samples).powi(2) * samples.len() as f64;
    let leading_samples = samples.iter().take_while(|sample| {
        remaining_energy -= f64::from(**sample).powi(2);
        remaining_energy > 0.0
    });
    leading_samples.count() as f64 / SAMPLE_RATE
}

#[test]
fn every_patch_is_audible_without_clipping_or_dc_offset() {
    for path in list_files("patches", "gpo") {
        let samples = render_patch(path.file_stem().unwrap().to_str().unwrap());
        let peak = measure_peak(&samples);
        let mean = samples.iter().sum::<f32>() / samples.len() as f32;
        assert!((0.05..0.99).contains(&peak), "{path:?} has a peak of {peak}");
        assert!(mean.abs() < 0.003, "{path:?} has a DC offset of {mean}");
    }
}

#[test]
fn procedural_patches_vary_with_the_seed() {
    for name in "Impact Glass Water Rain Wind Fire Footstep Bird Gunshot Engine Voice".split(' ') {
        let [first, second] = [1, 2].map(|seed| render_patch(&format!("{name} --seed {seed}")));
        assert!(measure_max_difference(&first, &second) > 0.1 * measure_peak(&first), "{name}");
    }
}

#[test]
fn patch_inputs_change_the_sound_in_the_physical_direction() {
    type Measurement = fn(&[f32]) -> f64;
    let cases: [(&str, [&str; 2], Measurement); 13] = [
        ("Impact --set size", ["0.9", "0.1"], measure_centroid),
        ("Impact --set force", ["0.2", "1"], measure_peak),
        ("Impact --set material", ["Wood", "Metal"], measure_duration),
        ("Glass --set size", ["1", "0"], measure_centroid),
        ("Footstep --set surface", ["Carpet", "Gravel"], measure_centroid),
        ("Footstep --set hardness", ["0", "1"], measure_centroid),
        ("Water --set size", ["1", "0"], measure_centroid),
        ("Rain --set intensity", ["0.2", "1"], measure_rms),
        ("Wind --set speed", ["0.3", "0.9"], measure_centroid),
        ("Fire --set size", ["0.1", "1"], measure_rms),
        ("Bird --set size", ["1", "0"], measure_centroid),
        ("Gunshot --set distance", ["1", "0"], measure_centroid),
        ("Voice --set length", ["300::ms", "1::s"], measure_duration),
    ];
    for (arguments, values, measure) in cases {
        let [low, high] = values.map(|value| measure(&render_patch(&format!("{arguments}={value}"))));
        assert!(high > 1.3 * low, "{arguments}: {values:?} measured {low} and {high}");
    }
}
