//! The object view and its custom panels.

use eframe::egui::{Key, Modifiers, Role};
use egui_kittest::kittest::Queryable;

use crate::HUM_PATCH;
use crate::harness::{Harness, assert_near};

const SCRIPT: &str = r#"soundobject Drone {
    shared float loudness = 0.1 in [0.0, 0.4];
    source hum = "Hum" -> Master;
    integer turns = 0;

    event Init() { hum.SetAmount(loudness); }
    on changed(loudness) { hum.SetAmount(loudness); }
    event Tune(float hertz = 300.0) {
        hum.SetPitch(hertz);
        wait turns == 7;
        Print("turned");
    }
}"#;

fn open_drone_script() -> Harness {
    Harness::new(&[("drone.gaf", SCRIPT), ("Hum.gpo", &HUM_PATCH.replace("level", "amount"))])
}

/// Drags between two points that are given as fractions of the slider's width and height.
fn drag_slider(studio: &mut Harness, label: &str, start: [f32; 2], end: [f32; 2]) {
    let rect = studio.ui.get_by_role_and_label(Role::Slider, label).rect();
    studio.drag(rect.lerp_inside(start), rect.lerp_inside(end));
}

#[test]
fn sliders_change_audio_level() {
    // The RMS level of a sine is 20 log10(amplitude) - 3.01 dB.
    let mut studio = open_drone_script();
    assert_near(studio.measure_audio().level_db, -23.0, 0.1);
    drag_slider(&mut studio, "loudness", [0.25, 0.5], [1.5, 0.5]);
    assert_near(studio.measure_audio().level_db, -10.97, 0.1);

    // A fader's range is -60 to +12 dB.
    drag_slider(&mut studio, "channel hum.gain", [0.5, 0.2], [0.5, -0.5]);
    drag_slider(&mut studio, "bus Master.gain", [0.5, 0.2], [0.5, 1.5]);
    assert_near(studio.measure_audio().level_db, -10.97 + 12.0 - 60.0, 0.1);
}

#[test]
fn event_button_passes_arguments_and_thread_shows_its_line() {
    let mut studio = open_drone_script();
    studio.replace_text("hertz", "620");
    studio.click("Tune");
    assert_eq!(studio.measure_audio().frequency_hz, 620.0);
    assert!(studio.shows_text("Tune at drone.gaf:10"));
}

#[test]
fn custom_panel_controls_ports_and_variables_and_persists() {
    let mut studio = open_drone_script();
    studio.click("Tune");
    for label in ["New panel", "Bind", "bind hum.pitch", "Bind", "bind turns"] {
        studio.click(label);
    }
    studio.save_all();
    studio.replace_text("turns", "7");
    studio.press_key(Modifiers::NONE, Key::Enter);
    assert!(studio.shows_text("Drone: turned"));

    let mut studio = studio.reopen("drone.gaf");
    studio.replace_text("hum.pitch", "880");
    assert_eq!(studio.measure_audio().frequency_hz, 880.0);
    assert_eq!(studio.read_file("drone.gaf.studio"), include_str!("../fixtures/version-1.studio"));
}

#[test]
fn layout_of_later_version_is_rejected_and_not_overwritten() {
    let layout = "version = 2\nfuture_field = 1\n";
    let mut studio = Harness::new(&[("Hum.gpo", HUM_PATCH), ("Hum.gpo.studio", layout)]);
    studio.click("Tidy");
    studio.click("Hum");
    studio.save_all();
    assert!(studio.shows_text("the format version is 2"));
    assert!(!studio.shows_text("New panel"));
    assert_eq!(studio.read_file("Hum.gpo.studio"), layout);
}
