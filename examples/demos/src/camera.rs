//! Adaptive music: the arrangement follows a camera that approaches the hero.

use crate::harness::{DemoResult, FRAME_SECONDS, Harness, get_frame_range};
use crate::sounds::{CameraMusic, CameraMusicEvent, MixBus};

/// In metres.
const INITIAL_DISTANCE: f64 = 26.0;
/// In metres per second.
const CAMERA_SPEED: f64 = 1.5;

/// Runs the demo, and returns the number of notes and of drum hits in each bar.
pub fn run_demo(mut harness: Harness) -> DemoResult<Vec<(i64, i64)>> {
    let music = CameraMusic::create(harness.runtime.engine(), &harness.scripts)?;
    harness.runtime.engine().set_volume(&MixBus::Music, 0.9)?;
    music.start_music();

    let mut bars = Vec::new();
    for frame in get_frame_range(21) {
        music.set_distance(INITIAL_DISTANCE - CAMERA_SPEED * f64::from(frame) * FRAME_SECONDS);
        for report in &harness.advance_frame().reports {
            if let Some(CameraMusicEvent::Bar { notes, drums }) = music.event_in(report) {
                println!("{:4.1} m: {notes} notes, {drums} drums", music.distance());
                bars.push((notes, drums));
            }
        }
    }
    Ok(bars)
}

#[test]
fn note_density_rises_as_camera_approaches() {
    let bars = run_demo(Harness::new_offline()).unwrap();
    assert_eq!(bars.len(), 10, "{bars:?}");
    assert_eq!(bars[0], (4, 0));
    let (note_count, drum_count) = bars[9];
    assert!(note_count >= 10, "{bars:?}");
    assert_eq!(drum_count, 4);
}
