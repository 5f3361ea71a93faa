//! The node editor.

use eframe::egui::{Event, Key, Modifiers, vec2};

use crate::HUM_PATCH;
use crate::harness::{Harness, assert_near};

fn open_hum_patch() -> Harness {
    Harness::new(&[("Hum.gpo", HUM_PATCH)])
}

/// Returns the slope of the line between two nodes, which does not depend on the pan or the zoom.
fn measure_slope(studio: &Harness, first_label: &str, second_label: &str) -> f64 {
    let offset = studio.find_center(first_label) - studio.find_center(second_label);
    (offset.y / offset.x).into()
}

#[test]
fn connecting_changes_audio_immediately_and_one_line_on_save() {
    let mut studio = open_hum_patch();
    assert_eq!(studio.measure_audio().frequency_hz, 440.0);
    studio.connect_sockets("_high.out", "out/in.a");
    assert_eq!(studio.measure_audio().frequency_hz, 1000.0);
    assert_eq!(studio.read_file("Hum.gpo"), HUM_PATCH);

    studio.save_all();
    assert_eq!(studio.read_file("Hum.gpo"), HUM_PATCH.replace("out = low", "out = _high"));
    assert_eq!(studio.measure_audio().frequency_hz, 1000.0);
    studio.click("Undo");
    assert_eq!(studio.measure_audio().frequency_hz, 440.0);
    studio.click("Redo");
    assert_eq!(studio.measure_audio().frequency_hz, 1000.0);
}

#[test]
fn moved_node_and_undone_edit_preserve_patch_bytes_and_positions_persist() {
    let mut studio = open_hum_patch();
    let header = studio.find_point("node low", [0.5, 0.2]);
    studio.drag(header, header + vec2(0.0, 90.0));
    studio.save_all();
    assert_eq!(studio.read_file("Hum.gpo"), HUM_PATCH);

    studio.connect_sockets("_high.out", "out/in.a");
    studio.save_all();
    studio.press_key(Modifiers::COMMAND, Key::Z);
    studio.save_all();
    assert_eq!(studio.read_file("Hum.gpo"), HUM_PATCH);

    let expected_slope = measure_slope(&studio, "node low", "node out");
    let studio = studio.reopen("Hum.gpo");
    assert_near(measure_slope(&studio, "node low", "node out"), expected_slope, 0.02);
}

#[test]
fn node_positions_are_read_from_version_1_layout() {
    let layout = "version = 1\n\n[places.\"Hum.gpo\"]\nlow = [0, 0]\nout = [400, 200]\n";
    let studio = Harness::new(&[("Hum.gpo", HUM_PATCH), ("Hum.gpo.studio", layout)]);
    let offset = studio.find_point("node out", [0.0, 0.0]) - studio.find_point("node low", [0.0, 0.0]);
    assert_near((offset.y / offset.x).into(), 0.5, 0.01);
}

#[test]
fn connection_with_wrong_type_is_rejected_with_compiler_message() {
    let mut studio = Harness::new(&[("Hum.gpo", &HUM_PATCH.replace("_high =", "_slow = Lfo(1.0); _high ="))]);
    studio.connect_sockets("low.out", "_slow.frequency");
    assert!(studio.shows_text("`low` is `audio`, but the port `frequency` of `Lfo` takes `float`"));
    assert!(!studio.shows_text("Hum.gpo •"));
    assert_eq!(studio.measure_audio().frequency_hz, 440.0);
}

#[test]
fn unit_is_added_edited_and_removed_during_playback() {
    let mut studio = open_hum_patch();
    studio.click("Add");
    studio.ui.event(Event::Text("triang".to_owned()));
    studio.run_for(0.1);
    studio.press_key(Modifiers::NONE, Key::Enter);
    studio.connect_sockets("triangle.out", "out/in.a");
    studio.replace_text("triangle.frequency", "250");
    studio.press_key(Modifiers::NONE, Key::Enter);
    assert_eq!(studio.measure_audio().frequency_hz, 250.0);

    studio.click_at(studio.find_point("node triangle", [0.5, 0.2]));
    studio.press_key(Modifiers::NONE, Key::Delete);
    assert!(studio.measure_audio().level_db < -100.0);
    studio.save_all();
    assert_eq!(studio.read_file("Hum.gpo"), HUM_PATCH.replace("out = low", "out = 0.0"));
}

#[test]
fn built_in_patch_opens_by_name() {
    let mut studio = open_hum_patch().reopen("Wind");
    assert!(studio.measure_audio().level_db > -50.0);
    assert!(studio.shows_text("node gust"));
    assert!(!studio.shows_text("Wind.gpo •"));
}

#[test]
fn edited_built_in_patch_is_saved_in_script_directory() {
    let mut studio = Harness::new(&[("air.gaf", "soundobject Air { source wind = \"Wind\" -> Master; }")]);
    studio.click("Wind.gpo");
    studio.click("Fit");
    assert!(studio.measure_audio().level_db > -50.0);

    studio.click_at(studio.find_point("node level", [0.5, 0.1]));
    studio.press_key(Modifiers::NONE, Key::Delete);
    assert!(studio.measure_audio().level_db < -100.0);
    assert!(!studio.get_path("Wind.gpo").exists());

    studio.save_all();
    let built_in_header = include_str!("../../../../patches/Wind.gpo").lines().next();
    assert_eq!(studio.read_file("Wind.gpo").lines().next(), built_in_header);
    assert!(studio.measure_audio().level_db < -100.0);
}
