//! The player's mix: attenuation, panning, Doppler shift, occlusion and reverberation.

use std::f64::consts::PI;

use hearken::acoustics::{Insulation, Material};
use hearken::{
    Clock, Degrees, Engine, EngineSettings, Hearing, Layout, Level, Listener, News, Position, Renderer, SoundLibrary,
    SoundObject, World,
};

use crate::support::measure::*;
use crate::support::{SAMPLE_RATE, assert_no_allocation, create_project};

const NOISE_PATCH: &str = "patch Hiss { output audio out; out = Noise() * 0.3; }";
const PLAYER_POSITION: Position = Position::splat(5.0);

/// A world with one object, and a player who faces along +x.
struct WorldFixture {
    world: World,
    renderer: Renderer,
    object: SoundObject,
    hearing_events: Vec<News>,
}

impl WorldFixture {
    /// Creates an object whose source `s` plays `patch`, and whose `Init` event runs `init_body`.
    fn new(patch: &str, init_body: &str, layout: Layout) -> Self {
        let source = format!("soundobject {{ source s = \"{patch}\" -> Master; event Init() {{ {init_body} }} }}");
        let compiled = create_project(&[("Hiss.gpo", NOISE_PATCH)]).embed("a.gaf", &source).compile("a.gaf").unwrap();
        let (engine, renderer) = Engine::new(EngineSettings { layout, ..Default::default() });
        let mut world = World::new(engine, Hearing::new(Default::default(), SoundLibrary::new()));
        world.set_player(PLAYER_POSITION, Degrees(0.0)).unwrap();
        let object = world.engine().create(&compiled.scripts[0]).unwrap();
        Self { world, renderer, object, hearing_events: Vec::new() }
    }

    fn with_stereo(patch: &str, init_body: &str) -> Self {
        Self::new(patch, init_body, Layout::Stereo)
    }

    fn with_headphones(patch: &str) -> Self {
        let mut fixture = Self::with_stereo(patch, "");
        fixture.world.engine().set_headphones(true);
        fixture
    }

    fn with_surround(patch: &str) -> Self {
        Self::new(patch, "", Layout::Surround)
    }

    /// Renders `seconds` and returns each channel. `get_offset` maps a time to the object's offset from the player.
    fn render_moving(&mut self, seconds: f64, get_offset: impl Fn(f64) -> Position) -> Vec<Vec<f32>> {
        let channel_count = self.renderer.layout().channels();
        let mut samples = vec![0.0; (seconds * SAMPLE_RATE) as usize * channel_count];
        for (update_index, chunk) in (0..).zip(samples.chunks_mut(800 * channel_count)) {
            self.world.place(&self.object, get_offset(f64::from(update_index) / 60.0) + PLAYER_POSITION).unwrap();
            self.hearing_events.extend(self.world.update().news);
            assert_no_allocation(|| self.renderer.render_interleaved(chunk, channel_count));
        }
        (0..channel_count).map(|channel| samples[channel..].iter().step_by(channel_count).copied().collect()).collect()
    }

    /// Renders 200 ms with the object at `azimuth` degrees and `distance` metres from the player.
    fn render_stationary(&mut self, azimuth: f64, distance: f64) -> Vec<Vec<f32>> {
        self.render_moving(0.2, |_| Degrees(azimuth).direction() * distance)
    }
}

#[test]
fn source_on_the_right_is_louder_in_the_right_channel() {
    for distance in [1.0, 3.0, 10.0, 100.0] {
        for mut fixture in [
            WorldFixture::with_stereo("sine", ""),
            WorldFixture::with_headphones("sine"),
            WorldFixture::with_headphones("Hiss"),
        ] {
            let channels = fixture.render_stationary(90.0, distance);
            assert!(measure_rms(&channels[1]) > 1.1 * measure_rms(&channels[0]), "distance {distance} m");
        }
    }
}

#[test]
fn attenuation_follows_distance_air_absorption_range_and_cone() {
    let measure_gain = |init_body: &str, distance, frequency| {
        let mut fixture = WorldFixture::with_stereo("sine", &format!("s.SetHertz({frequency}); {init_body}"));
        gain_to_decibels(measure_amplitude(&fixture.render_stationary(0.0, distance)[0], frequency) / 0.5)
    };
    assert_near(measure_gain("", 10.0, 100.0), -20.0, 0.1);
    // ISO 9613-1 gives 29.4 dB/km at 4 kHz.
    assert_near(measure_gain("", 100.0, 4000.0), -42.94, 0.7);
    assert_near(measure_gain("s.SetRange(5);", 10.0, 100.0), -6.02, 0.1);
    assert_near(measure_gain("s.SetRange(20, 11.1111);", 10.0, 100.0), -6.02, 0.1);
    // The object faces along +x, which is away from the player at a positive distance.
    assert_near(measure_gain("s.SetCone(30, 90, -12::dB);", 1.0, 100.0), -12.0, 0.1);
    assert_near(measure_gain("s.SetCone(30, 90, -12::dB);", -1.0, 100.0), 0.0, 0.1);
}

#[test]
fn facing_that_is_set_before_the_position_orients_the_cone() {
    let [towards_player, away] = [180.0, 0.0].map(|facing| {
        let mut fixture = WorldFixture::with_stereo("Hiss", "s.SetCone(30, 90, -12::dB);");
        fixture.world.turn(&fixture.object, Degrees(facing)).unwrap();
        measure_rms(&fixture.render_stationary(0.0, 2.0)[0])
    });
    assert_near(gain_to_decibels(away / towards_player), -12.0, 0.1);
}

#[test]
fn moving_source_is_delayed_and_doppler_shifted() {
    for speed in [-30.0, 20.0] {
        let mut fixture = WorldFixture::with_stereo("sine", "s.SetHertz(1000); s.SetDoppler(1);");
        let left = fixture.render_moving(1.5, |time| Position::new(60.0 + speed * time, 0.0)).swap_remove(0);
        let expected_frequency = 1000.0 * 343.0 / (343.0 + speed);
        assert_near(measure_cents_error(slice_seconds(&left, 1.0, 1.5), expected_frequency), 0.0, 2.0);
        assert_eq!(measure_peak(slice_seconds(&left, 0.0, 0.13)), 0.0);
    }
}

#[test]
fn source_and_player_have_different_doppler_shifts() {
    for (source_speed, player_speed) in [(-90.0, 0.0), (0.0, 90.0), (-60.0, 40.0), (70.0, 70.0)] {
        let mut fixture = WorldFixture::with_stereo("sine", "s.SetHertz(1000); s.SetDoppler(1);");
        let mut frames = vec![[0.0; 2]; 72_000];
        for (update_index, chunk) in (0..).zip(frames.chunks_mut(800)) {
            let time = f64::from(update_index) / 60.0;
            fixture.world.set_player(Position::X * player_speed * time, Degrees(0.0)).unwrap();
            fixture.world.place(&fixture.object, Position::X * (180.0 + source_speed * time)).unwrap();
            fixture.world.update();
            assert_no_allocation(|| fixture.renderer.render(chunk));
        }
        let left: Vec<f32> = frames.iter().map(|frame| frame[0]).collect();
        let expected_frequency = 1000.0 * (343.0 + player_speed) / (343.0 + source_speed);
        assert_near(measure_cents_error(slice_seconds(&left, 1.15, 1.5), expected_frequency), 0.0, 3.0);
    }
}

/// The delay lines need 26 MB, which is more than a renderer starts with.
#[test]
fn all_of_150_distant_channels_are_delayed() {
    let render_objects = |object_count: usize| {
        let mut fixture = WorldFixture::with_stereo("sine", "s.SetDoppler(1);");
        let script = fixture.object.script().clone();
        let others: Vec<_> = (1..object_count).map(|_| fixture.world.engine().create(&script).unwrap()).collect();
        let offset = Position::new(300.0, 0.0);
        for object in &others {
            fixture.world.place_for_player(object, PLAYER_POSITION + offset).unwrap();
        }
        fixture.render_moving(1.2, |_| offset).swap_remove(0)
    };
    let expected: Vec<f32> = render_objects(1).iter().map(|sample| sample * 150.0).collect();
    assert_eq!(measure_peak(slice_seconds(&expected, 0.0, 0.87)), 0.0);
    assert!(measure_peak(&expected) > 0.1);
    assert_near(measure_max_difference(&render_objects(150), &expected), 0.0, 1e-5);
}

#[test]
fn doppler_factor_changes_during_a_sound_without_a_click() {
    let init_body = "next = 203::ms; s.SetDoppler(1); next = 300::ms; s.SetDoppler(0);";
    let left = WorldFixture::with_stereo("sine", init_body).render_moving(0.7, |_| Position::X * 10.0).swap_remove(0);
    // The step of the 100 Hz sine is 1.3% of its amplitude.
    assert!(measure_max_step(&left) < 0.02 * measure_peak(&left));
    assert_eq!(measure_peak(slice_seconds(&left, 0.217, 0.23)), 0.0);
}

#[test]
fn headphone_itd_matches_kemar_and_rear_sources_are_quieter() {
    // Interaural time differences of the MIT KEMAR dummy head (Gardner and Martin 1994).
    let cases = [(0.0, 0.0), (30.0, 275.0), (60.0, 529.0), (90.0, 706.0), (150.0, 264.0)];
    let render_noise = |azimuth| WorldFixture::with_headphones("Hiss").render_stationary(azimuth, 2.0);
    for (azimuth, expected_microseconds) in cases {
        let channels = render_noise(azimuth);
        let correlate = |lag: usize| channels[0][lag..].iter().zip(&channels[1]).map(|(a, b)| a * b).sum::<f32>();
        let lag = (0..60).max_by(|a, b| correlate(*a).total_cmp(&correlate(*b))).unwrap();
        assert_near(lag as f64 / SAMPLE_RATE * 1e6, expected_microseconds, 60.0);
    }
    let [front_rms, rear_rms] = [0.0, 180.0].map(|azimuth| measure_rms(&render_noise(azimuth)[0]));
    assert!(front_rms > 1.3 * rear_rms);
}

#[test]
fn surround_pans_to_the_nearest_speakers_at_constant_power() {
    for (azimuth, expected_channels) in [(0.0, &[2][..]), (-30.0, &[0]), (70.0, &[1, 5]), (180.0, &[4, 5])] {
        let channels = WorldFixture::with_surround("sine").render_stationary(azimuth, 1.0);
        let levels: Vec<f64> = channels.iter().map(|channel| measure_rms(channel)).collect();
        assert_eq!((0..6).filter(|channel| levels[*channel] > 1e-3).collect::<Vec<_>>(), expected_channels);
        assert_near(levels.iter().map(|level| level * level).sum(), 0.25, 0.002);
    }
}

#[test]
fn source_that_circles_or_crosses_the_player_makes_no_clicks() {
    for mut fixture in [
        WorldFixture::with_stereo("sine", ""),
        WorldFixture::with_headphones("sine"),
        WorldFixture::with_surround("sine"),
    ] {
        let circling = fixture.render_moving(1.0, |time| Degrees(720.0 * time).direction());
        let crossing = fixture.render_moving(1.0, |time| Position::new(0.0, 10.0 * time - 5.0));
        assert!(circling.iter().chain(&crossing).all(|channel| measure_max_step(channel) < 0.012));
    }
}

#[test]
fn distance_is_relative_to_the_player_and_direction_to_the_camera() {
    let mut fixture = WorldFixture::with_stereo("sine", "");
    fixture.world.set_camera(Some((Position::new(7.0, 50.0), Degrees(0.0)))).unwrap();
    let channels = fixture.render_stationary(0.0, 2.0);
    let left_rms = measure_rms(&channels[0]);
    let right_rms = measure_rms(&channels[1]);
    assert!(left_rms > 4.0 * right_rms);
    assert_near(left_rms.hypot(right_rms), 0.25, 0.002);
}

#[test]
fn closed_door_filters_from_the_first_block_and_opens_smoothly() {
    let mut level = Level::from_fn([20, 11], 1.0, |x, y| x == 8 && y != 5).unwrap();
    let material = Material { insulation: Insulation::Sheet(2.0), ..Material::WOOD };
    let door = level.add_door(Position::new(8.5, 5.0), Position::new(8.5, 6.0), material).unwrap();
    level.set_door(door, false);
    let mut fixture = WorldFixture::with_stereo("Hiss", "");
    fixture.world.set_level(Some(level));
    let closed = fixture.render_stationary(0.0, 6.0).swap_remove(0);
    fixture.world.set_door(door, true);
    let open = fixture.render_stationary(0.0, 6.0).swap_remove(0);
    assert!(measure_peak(&closed[..64]) <= measure_peak(&closed[64..]));
    assert!(measure_centroid(&closed) < 0.3 * measure_centroid(&open));
    assert!(measure_rms(&open[..240]) < 0.2 * measure_rms(&open[4800..]));
}

#[test]
fn reverberation_decays_in_the_eyring_time() {
    let mut fixture = WorldFixture::with_stereo("Hiss", "next = 500::ms; s.Stop();");
    fixture.world.set_level(Some(Level::from_fn([12, 12], 1.0, |x, y| x % 11 == 0 || y % 11 == 0).unwrap()));
    let mean_free_path = PI * 100.0 / 40.0;
    let eyring_time = 1e6_f64.ln() * mean_free_path / (343.0 * -(0.75_f64.ln()));
    fixture.world.update();
    fixture.world.engine().set_room(eyring_time).unwrap();
    fixture.world.engine().set_bus_knob("Reverberation", "room.damping", 0.0, 0.0).unwrap();
    let left = fixture.render_moving(1.5, |_| Position::new(3.0, 0.0)).swap_remove(0);
    let early_rms = measure_rms(slice_seconds(&left, 0.7, 0.8));
    let late_rms = measure_rms(slice_seconds(&left, 1.2, 1.3));
    assert_near(gain_to_decibels(early_rms / late_rms), 60.0 * 0.5 / eyring_time, 2.0);
}

#[test]
fn pausing_the_world_clock_pauses_propagation() {
    let mut fixture = WorldFixture::with_stereo("Hiss", "s.SetLevel(120::dB); next = 100::ms; s.Stop();");
    // The sound takes 500 ms to reach this listener.
    fixture.world.hearing().add_listener(Listener::at(Position::new(176.5, 5.0)));
    for (clock_speed, seconds, expected) in [(1.0, 0.2, false), (0.0, 2.0, false), (1.0, 0.2, false), (1.0, 0.5, true)]
    {
        fixture.world.engine().set_clock_speed(Clock::World, clock_speed).unwrap();
        fixture.render_moving(seconds, |_| Position::ZERO);
        let has_percept = fixture.hearing_events.iter().any(|event| matches!(event, News::Percept(_)));
        assert_eq!(has_percept, expected, "after {seconds} s at clock speed {clock_speed}");
    }
}
