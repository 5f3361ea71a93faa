//! Reloading, conflicts, closing, and the text and table views.

use eframe::egui::{ViewportCommand, ViewportEvent, ViewportId};
use egui_kittest::kittest::Queryable;

use crate::HUM_PATCH;
use crate::harness::Harness;

/// Requests that the window close, and returns whether the studio cancels the request.
fn is_close_cancelled(studio: &mut Harness) -> bool {
    studio.ui.input_mut().viewports.entry(ViewportId::ROOT).or_default().events.push(ViewportEvent::Close);
    studio.ui.step();
    let commands = &studio.ui.output().viewport_output[&ViewportId::ROOT].commands;
    let is_cancelled = commands.contains(&ViewportCommand::CancelClose);
    studio.run_for(0.2);
    is_cancelled
}

#[test]
fn external_change_is_reloaded_and_invalid_change_keeps_previous_version_playing() {
    let mut studio = Harness::new(&[("Hum.gpo", HUM_PATCH)]);
    studio.write_file("Hum.gpo", &HUM_PATCH.replace("Sine(pitch)", "Sine(pitch * 1.5)"));
    assert_eq!(studio.measure_audio().frequency_hz, 660.0);
    assert!(studio.shows_text("node low/frequency"));

    studio.write_file("Hum.gpo", &HUM_PATCH.replace("Sine(pitch)", "Sien(pitch)"));
    assert_eq!(studio.measure_audio().frequency_hz, 660.0);
    let error_rect = studio.ui.get_by_label_contains("Hum.gpo:8: unknown unit or patch `Sien`").rect();
    assert!(error_rect.top() > studio.find_point("canvas", [0.0, 1.0]).y, "the canvas must not cover the error");
}

#[test]
fn conflict_preserves_both_versions_until_resolved() {
    let mut studio = Harness::new(&[("Hum.gpo", HUM_PATCH)]);
    let external_text = HUM_PATCH.replace("Sine(pitch)", "Sine(200.0 + 0.0 * pitch)");
    studio.connect_sockets("_high.out", "out/in.a");
    studio.write_file("Hum.gpo", &external_text);
    studio.save_all();
    assert_eq!(studio.measure_audio().frequency_hz, 1000.0);
    assert_eq!(studio.read_file("Hum.gpo"), external_text);

    studio.click("Take theirs");
    assert_eq!(studio.measure_audio().frequency_hz, 200.0);
    studio.click("Undo");
    studio.save_all();
    assert_eq!(studio.read_file("Hum.gpo"), HUM_PATCH.replace("out = low", "out = _high"));
}

#[test]
fn closing_with_unsaved_changes_requires_confirmation() {
    let mut studio = Harness::new(&[("Hum.gpo", HUM_PATCH)]);
    assert!(!is_close_cancelled(&mut studio));
    studio.connect_sockets("_high.out", "out/in.a");
    assert!(is_close_cancelled(&mut studio));

    studio.click("Cancel");
    assert!(is_close_cancelled(&mut studio));
    assert_eq!(studio.read_file("Hum.gpo"), HUM_PATCH);

    studio.click("Save and close");
    assert!(!is_close_cancelled(&mut studio));
    assert!(studio.read_file("Hum.gpo").contains("out = _high"));
}

#[test]
fn script_with_errors_plays_once_fixed_and_shows_new_events() {
    let format_script = |members: &str| format!("soundobject Drone {{ source hum = \"Hum\" -> Master; {members} }}");
    let mut studio = Harness::new(&[("drone.gaf", &format_script("oops")), ("Hum.gpo", HUM_PATCH)]);
    assert!(studio.shows_text("drone.gaf:1:"));
    assert!(studio.measure_audio().level_db < -100.0);

    studio.replace_text("text of drone.gaf", &format_script(""));
    studio.run_for(1.0);
    assert_eq!(studio.measure_audio().frequency_hz, 440.0);

    studio.click("drone.gaf •");
    studio.replace_text("text of drone.gaf", &format_script("event Rise() { hum.SetPitch(500.0); }"));
    studio.click("Drone");
    studio.click("Rise");
    assert_eq!(studio.measure_audio().frequency_hz, 500.0);
}

#[test]
fn start_error_without_source_location_is_shown() {
    let studio = Harness::new(&[("empty.gaf", "bus Music;")]);
    assert!(studio.shows_text("has no `soundobject`"));
}

#[test]
fn painting_table_changes_audio_and_only_painted_cells() {
    let script = r#"soundobject Tune {
        source hum = "Hum" -> Master;
        MarkovMatrix<integer> chain = "tune.markov";
        event Init() { while (true) { hum.SetPitch(10.0 * chain.ChooseNext()); next = 50::ms; } }
    }"#;
    let chain = "markov 1 intervals\n30 -> 30:4 // stays\n70 -> 70:1\n";
    let mut studio = Harness::new(&[("tune.gaf", script), ("Hum.gpo", HUM_PATCH), ("tune.markov", chain)]);
    studio.click("tune.markov");

    // The chain stays in its initial state. The edits lead it to the other state, whose column is at `target_fraction`.
    let (initial_fraction, target_fraction, expected_frequency_hz, expected_rules) =
        if studio.measure_audio().frequency_hz == 300.0 {
            (0.25, 0.75, 700.0, "30 -> 30:0 70:2 // stays\n70 -> 70:2\n")
        } else {
            (0.75, 0.25, 300.0, "30 -> 30:2 // stays\n70 -> 70:0 30:2\n")
        };
    studio.drag(
        studio.find_point("weights", [target_fraction, 0.25]),
        studio.find_point("weights", [target_fraction, 0.75]),
    );
    studio.replace_text("weight", "0");
    studio.click_at(studio.find_point("weights", [initial_fraction, initial_fraction]));
    assert_eq!(studio.measure_audio().frequency_hz, expected_frequency_hz);
    studio.save_all();
    assert_eq!(studio.read_file("tune.markov"), format!("markov 1 intervals\n{expected_rules}"));
}
