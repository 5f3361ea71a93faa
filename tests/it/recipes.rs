//! The example scripts in `scripts`, checked against their documentation comments.

use hearken::Happening;

use crate::support::measure::*;
use crate::support::{EngineFixture, get_repository_path};

fn load_recipe(name: &str) -> EngineFixture {
    EngineFixture::from_path(get_repository_path(&format!("scripts/{name}.gaf")))
}

/// Asserts that there is no fault, clears the reports, and returns the number of output events among them.
fn take_event_count(fixture: &mut EngineFixture) -> usize {
    assert_eq!(fixture.get_faults(), []);
    fixture.reports.drain(..).filter(|report| matches!(report.what, Happening::Event { .. })).count()
}

#[test]
fn footsteps_follow_the_speed_and_the_surface() {
    let mut fixture = load_recipe("footsteps");
    assert_eq!(measure_peak(&fixture.render_left(0.5)), 0.0);

    fixture.set_variable("speed", 1.0);
    let stone = fixture.render_left(3.0);
    assert_eq!(take_event_count(&mut fixture), 5);

    fixture.set_variable("speed", 4.0);
    fixture.set_variable("surface", "Gravel");
    let gravel = fixture.render_left(3.0);
    assert!(measure_centroid(&gravel) > 3.0 * measure_centroid(&stone));
    assert_eq!(take_event_count(&mut fixture), 10);
}

#[test]
fn pickup_pitch_rises_and_resets_after_a_pause() {
    let mut fixture = load_recipe("pickup");
    for interval in [1.0, 1.0, 2.0, 0.1] {
        fixture.start_event("Collect", &[]);
        fixture.render_left(interval);
    }
    let pitches: Vec<_> = fixture.get_notes().into_iter().map(|(_, pitch)| pitch).collect();
    assert_eq!(pitches, [72.0, 74.0, 76.0, 72.0]);
}

#[test]
fn car_fires_twice_per_revolution_and_stops_when_dropped() {
    let mut fixture = load_recipe("car");
    for rpm in [1500.0, 4500.0] {
        fixture.set_variable("rpm", rpm);
        let spectrum = compute_spectrum(slice_seconds(&fixture.render_left(2.0), 1.0, 2.0));
        let (peak_frequency, _) = spectrum.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        assert_near(peak_frequency, rpm / 30.0, 1.5);
    }
    fixture.objects.clear();
    assert_eq!(measure_peak(slice_seconds(&fixture.render_left(1.5), 1.0, 1.5)), 0.0);
}

#[test]
fn weather_level_rises_gradually_with_the_storm_global() {
    let mut fixture = load_recipe("weather");
    let calm_rms = measure_rms(&fixture.render_left(1.0));
    fixture.engine.set_global("storm", 1.0).unwrap();
    let storm = fixture.render_left(5.0);
    assert!(measure_rms(slice_seconds(&storm, 0.0, 0.1)) < 3.0 * calm_rms);
    assert!(measure_rms(slice_seconds(&storm, 4.0, 5.0)) > 8.0 * calm_rms);
}

#[test]
fn weapon_fires_until_empty_and_its_tail_decays() {
    let mut fixture = load_recipe("weapon");
    fixture.set_variable("rounds", 5);
    fixture.set_variable("is_firing", true);
    let samples = fixture.render_left(4.0);
    assert_eq!(take_event_count(&mut fixture), 5);
    assert!(measure_rms(slice_seconds(&samples, 0.8, 1.0)) > 1e-3);
    assert_eq!(measure_peak(slice_seconds(&samples, 3.8, 4.0)), 0.0);
}
