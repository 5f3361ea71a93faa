//! The scene view.

use eframe::egui::vec2;

use crate::HUM_PATCH;
use crate::harness::{Harness, assert_near};

const LEVEL: &str = "\
#####################
#.........#.........#
#...................#
#.........#.........#
#####################
";

const SCENE: &str = r#"
level = { file = "rooms.txt", cell = 1.0 }
player = { at = [15.5, 2.5] }
door = [{ name = "oak", from = [10.5, 2], to = [10.5, 3], open = true }]
listener = [{ name = "guard", at = [18.5, 1.5] }]
"#;

fn open_scene(scene: &str) -> Harness {
    Harness::new(&[("scene.toml", scene), ("rooms.txt", LEVEL)])
}

#[test]
fn dragging_player_to_twice_the_distance_lowers_level_by_6_db() {
    let scene = "player = { at = [4, 0] }\nobject = [{ name = \"hum\", script = \"Hum.gpo\", at = [0, 0] }]";
    let mut studio = Harness::new(&[("scene.toml", scene), ("Hum.gpo", HUM_PATCH)]);
    let initial_level_db = studio.measure_audio().level_db;
    let player_point = studio.find_center("the player");
    let source_point = studio.find_center("object hum");

    studio.drag(player_point, source_point.lerp(player_point, 2.0));
    studio.run_for(1.0);
    assert_near(initial_level_db - studio.measure_audio().level_db, 6.0, 0.3);

    studio.drag(source_point, player_point);
    studio.run_for(1.0);
    assert_near(studio.measure_audio().level_db, initial_level_db, 0.3);
}

#[test]
fn listener_label_shows_percept_and_explains_miss_behind_closed_door() {
    let mut studio = open_scene(SCENE);
    studio.ui.ctx.all_styles_mut(|style| style.interaction.tooltip_delay = 0.0);
    // This is the guard's position, reflected through the door.
    let other_room_point =
        studio.find_center("listener guard").lerp(studio.find_center("door oak"), 2.0) + vec2(0.0, 5.0);
    studio.click_at(studio.find_center("the player") + vec2(40.0, 0.0));
    studio.run_for(1.6);
    assert!(studio.shows_text("guard hears footstep"));
    assert!(studio.shows_text(": exact"));

    studio.click("door oak");
    studio.run_for(3.5);
    studio.click_at(other_room_point);
    studio.run_for(1.6);
    studio.ui.hover_at(studio.find_center("guard hears nothing: missed"));
    studio.run_for(0.4);
    assert!(studio.shows_text("through walls or doors"));

    studio.drag(studio.find_center("listener guard"), other_room_point + vec2(60.0, 0.0));
    studio.click_at(other_room_point);
    studio.run_for(1.6);
    assert!(studio.shows_text("guard hears footstep"));
}

#[test]
fn clicked_sound_restarts_at_its_dragged_position() {
    let sound = "sound = [{ name = \"beep\", time = \"1000s\", at = [2, 1.5], level = 45, frequency = 900 }]";
    let mut studio = open_scene(&format!("{SCENE}{sound}"));
    studio.click("sound beep");
    studio.run_for(1.5);
    assert!(studio.shows_text("guard hears nothing"));

    studio.drag(studio.find_center("sound beep"), studio.find_center("listener guard") - vec2(50.0, 0.0));
    studio.click("sound beep");
    studio.run_for(1.0);
    assert!(studio.shows_text("guard hears something"));
}

#[test]
fn scene_restarts_when_its_file_changes() {
    let mut studio = open_scene(SCENE);
    studio.write_file("scene.toml", &SCENE.replace("guard", "sentinel"));
    studio.run_for(3.5);
    assert!(studio.shows_text("listener sentinel"));
    assert!(!studio.shows_text("listener guard"));
}
