use std::assert_matches;
use std::f64::consts::PI;

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::import::test_support::{create_walls, format_walls, import_files};
use crate::test_support::{assert_near, create_seeded_config};

const ORTHOGONAL: &str = r#"orientation="orthogonal" tilewidth="16" tileheight="16""#;
const ISOMETRIC: &str = r#"orientation="isometric" tilewidth="64" tileheight="32""#;
/// A tileset in which tile 1 has no collision shape, tile 2 a full one, and tile 3 a strip at the left of its top edge.
const SHAPES_TILESET: &str = r#"<tileset firstgid="1" tilewidth="16" tileheight="16">
    <tile id="1"><objectgroup><object x="0.2" width="15.5" height="16"/></objectgroup></tile>
    <tile id="2"><objectgroup><object width="8" height="4"/></objectgroup></tile>
</tileset>"#;

fn format_map(attributes: &str, [width, height]: [u32; 2], content: &str) -> String {
    format!(r#"<map {attributes} width="{width}" height="{height}">{content}</map>"#)
}

fn format_tile_layer(name: &str, csv: &str) -> String {
    format!(r#"<layer name="{name}"><data encoding="csv">{csv}</data></layer>"#)
}

fn format_wall_objects(objects: &str) -> String {
    format!(r#"<objectgroup name="Walls">{objects}</objectgroup>"#)
}

fn import_map(map: &str, entries: &[(&str, &str)]) -> Result<Level, ImportError> {
    import_files(&[("a.tmx", map)], &create_walls(entries)).map(|(level, _)| level)
}

#[track_caller]
fn assert_walls(attributes: &str, size: [u32; 2], content: &str, expected: &str) {
    assert_eq!(format_walls(&import_map(&format_map(attributes, size, content), &[]).unwrap()), expected, "{content}");
}

#[test]
fn object_alignment_sets_the_anchor_of_tile_objects() {
    let objects = format_wall_objects(r#"<object gid="1" x="32" y="32" width="32" height="32"/>"#);
    for (alignment, [left, top]) in [
        ("unspecified", [2, 0]),
        ("topleft", [2, 2]),
        ("top", [1, 2]),
        ("topright", [0, 2]),
        ("left", [2, 1]),
        ("center", [1, 1]),
        ("right", [0, 1]),
        ("bottomleft", [2, 0]),
        ("bottom", [1, 0]),
        ("bottomright", [0, 0]),
    ] {
        let tileset =
            format!(r#"<tileset firstgid="1" tilewidth="16" tileheight="16" objectalignment="{alignment}"/>"#);
        let is_wall = |x, y| (left..left + 2).contains(&x) && (top..top + 2).contains(&y);
        let expected = format_walls(&Level::from_fn([4, 4], 1.0, is_wall).unwrap());
        assert_walls(ORTHOGONAL, [4, 4], &(tileset + &objects), &expected);
    }
}

#[test]
fn tile_object_takes_its_size_and_offset_from_the_tileset() {
    let tileset = r#"<tileset firstgid="1" tilewidth="64" tileheight="64"><tileoffset x="16" y="0"/>
        <tile id="0"><image width="32" height="16"/></tile></tileset>"#;
    let objects = format_wall_objects(r#"<object id="4" gid="1" y="32"/>"#);
    assert_walls(ORTHOGONAL, [4, 2], &format!("{tileset}{objects}"), "..../.##.");
    let error = import_map(&format_map(ORTHOGONAL, [4, 2], &objects), &[]).unwrap_err();
    assert_eq!(error.to_string(), r#"in the layer "Walls", object 4 takes its size from a tileset that is missing"#);
}

#[test]
fn fill_mode_preserves_the_aspect_ratio_of_a_tile_object() {
    let tileset = r#"<tileset firstgid="1" tilewidth="8" tileheight="8" fillmode="preserve-aspect-fit"/>"#;
    let objects = format_wall_objects(r#"<object gid="1" y="32" width="64" height="32"/>"#);
    assert_walls(ORTHOGONAL, [4, 2], &format!("{tileset}{objects}"), ".##./.##.");
}

#[test]
fn capsule_has_analytic_area() {
    for size in [r#"width="960" height="480""#, r#"width="480" height="960""#] {
        let objects = format_wall_objects(&format!("<object {size}><capsule/></object>"));
        let level = import_map(&format_map(ORTHOGONAL, [60, 60], &objects), &[]).unwrap();
        assert_near(level.solid_cells() as f64, 30.0 * 30.0 + PI * 15.0 * 15.0, 12.0);
    }
}

#[test]
fn non_square_tiles_keep_their_aspect_ratio() {
    let content = format_tile_layer("Walls", "0,0,0,1") + &format_wall_objects(r#"<object width="16" height="16"/>"#);
    for (tile_size, expected_walls, expected_cell_size) in [
        (r#"tilewidth="32" tileheight="16""#, "#.../..##", 0.5),
        (r#"tilewidth="16" tileheight="32""#, "#./../.#/.#", 1.0),
        (r#"tilewidth="24" tileheight="16""#, "##..../##..../...###/...###", 1.0 / 3.0),
    ] {
        let map = format_map(&format!(r#"orientation="orthogonal" {tile_size}"#), [2, 2], &content);
        let level = import_map(&map, &[]).unwrap();
        assert_eq!(format_walls(&level), expected_walls);
        assert_eq!(level.cell(), expected_cell_size);
    }
}

#[test]
fn isometric_layer_offset_is_in_screen_pixels() {
    let object = format_wall_objects(r#"<object x="32" y="32" width="32" height="32"/>"#);
    for layer in [format_tile_layer("Walls", "0,0,0,0,1,0,0,0,0"), object] {
        assert_walls(ISOMETRIC, [3, 3], &format!(r#"<group offsetx="64">{layer}</group>"#), "..#/.../...");
        assert_walls(ISOMETRIC, [3, 3], &format!(r#"<group offsety="32">{layer}</group>"#), ".../.../..#");
    }
}

#[test]
fn isometric_rotation_is_on_the_screen() {
    // The line is 64 pixels long on the screen: horizontal before the rotation, and vertical after it.
    let object = r#"<object x="8" y="8" rotation="90"><polyline points="0,0 32,-32"/></object>"#;
    assert_walls(ISOMETRIC, [3, 3], &format_wall_objects(object), "#../.#./...");
}

#[test]
fn isometric_tile_object_covers_the_diamond_at_its_base() {
    for (size, expected) in [
        (r#"width="64" height="32""#, ".../.#./..."),
        (r#"width="64" height="96""#, ".../.#./..."),
        (r#"width="128" height="96""#, "##./##./..."),
    ] {
        let objects = format_wall_objects(&format!(r#"<object gid="1" x="64" y="64" {size}/>"#));
        assert_walls(ISOMETRIC, [3, 3], &objects, expected);
    }
}

#[test]
fn collision_shapes_are_walls_unless_a_layer_has_a_default_name() {
    let ground = SHAPES_TILESET.to_owned() + &format_tile_layer("Ground", "1,2,0");
    let map = format_map(ORTHOGONAL, [3, 1], &ground);
    let map_with_walls = format_map(ORTHOGONAL, [3, 1], &(ground + &format_tile_layer("Walls", "0,0,1")));
    for (map, entries, expected) in [
        (&map, &[][..], ".#."),
        (&map, &[("Ground", "wood")], "ww."),
        (&map, &[("Ground/shapes", "wood")], ".w."),
        (&map_with_walls, &[], "..#"),
        (&map_with_walls, &[("Ground/shapes", "wood")], ".w#"),
        (&map_with_walls, &[("Walls", "open")], "..."),
    ] {
        assert_eq!(format_walls(&import_map(map, entries).unwrap()), expected, "{entries:?}");
    }
    assert_matches!(import_map(&map, &[("Ground", "open")]), Err(ImportError::NoWallLayer { .. }));
}

#[test]
fn partial_collision_shape_follows_the_flip_flags() {
    for (flags, expected) in [
        (0b000_u32, "##../..../..../...."),
        (0b100, "..##/..../..../...."),
        (0b010, "..../..../..../##.."),
        (0b001, "#.../#.../..../...."),
        // Tiled's flags for a clockwise quarter turn.
        (0b101, "...#/...#/..../...."),
    ] {
        let layer = format_tile_layer("Ground", &(flags << 29 | 3).to_string());
        assert_walls(ORTHOGONAL, [1, 1], &format!("{SHAPES_TILESET}{layer}"), expected);
    }
}

#[test]
fn collision_shapes_scale_and_rotate_with_a_tile_object() {
    let objects = r#"<objectgroup name="Props"><object gid="3" width="64" height="64" rotation="90"/></objectgroup>"#;
    assert_walls(ORTHOGONAL, [4, 3], &format!("{SHAPES_TILESET}{objects}"), "...#/...#/....");
}

#[test]
fn large_tile_extends_up_and_right_unless_scaled_to_the_grid() {
    for (render_size, expected) in [("tile", "##./##."), ("grid", ".../#..")] {
        let tileset = format!(
            r#"<tileset firstgid="1" tilewidth="32" tileheight="32" tilerendersize="{render_size}">
            <tile id="0"><objectgroup><object width="32" height="32"/></objectgroup></tile></tileset>"#
        );
        assert_walls(ORTHOGONAL, [3, 2], &(tileset + &format_tile_layer("Ground", "0,0,0,1,0,0")), expected);
    }
}

#[test]
fn isometric_collision_shape_lands_on_its_cell() {
    for (grid, object) in [
        ("", r#"<object x="32" y="64"><polygon points="0,0 32,16 0,32 -32,16"/></object>"#),
        (r#"<grid orientation="isometric" width="64" height="32"/>"#, r#"<object width="32" height="32"/>"#),
    ] {
        let tileset = format!(
            r#"<tileset firstgid="1" tilewidth="64" tileheight="96">{grid}
            <tile id="0"><objectgroup>{object}</objectgroup></tile></tileset>"#
        );
        assert_walls(ISOMETRIC, [3, 2], &(tileset + &format_tile_layer("Ground", "0,0,0,0,1,0")), ".../.#.");
    }
}

#[test]
fn instance_overrides_its_template() {
    let template = r#"<template><object width="32" height="16" rotation="90"/></template>"#;
    for (attributes, child, expected) in [
        ("", "", "#../#.."),
        (r#"rotation="0""#, "", ".##/..."),
        (r#"width="16" height="16""#, "", "#../..."),
        (r#"rotation="0""#, r#"<polyline points="0,24 32,24"/>"#, ".../.##"),
    ] {
        let objects = format_wall_objects(&format!(r#"<object template="a.tx" x="16" {attributes}>{child}</object>"#));
        let files = [("a.tmx", &*format_map(ORTHOGONAL, [3, 2], &objects)), ("a.tx", template)];
        assert_eq!(format_walls(&import_files(&files, &Walls::default()).unwrap().0), expected, "{attributes}");
    }
}

#[test]
fn json_files_resolve_references_relative_to_each_file() {
    let map = json!({
        "orientation": "orthogonal", "width": 3, "height": 1, "tilewidth": 16, "tileheight": 16,
        "tilesets": [{ "firstgid": 1, "source": "unused.tsj" }],
        "layers": [{ "name": "Props", "objects": [{ "template": "props\\crate.tj", "x": 16, "y": 0 }] }],
    });
    let template = json!({ "tileset": { "firstgid": 1, "source": "crates.tsj" }, "object": { "gid": 6 } });
    let tile = json!({ "id": 5, "objectgroup": { "objects": [{ "x": 16, "width": 16, "height": 16 }] } });
    for tiles in [json!([tile]), json!({ "5": { "objectgroup": tile["objectgroup"] } })] {
        let tileset = json!({ "tilewidth": 32, "tileheight": 16, "objectalignment": "topleft", "tiles": tiles });
        let paths = ["maps/a.tmj", "maps/props/crate.tj", "maps/props/crates.tsj"];
        let texts = [&map, &template, &tileset].map(ToString::to_string);
        let files: Vec<_> = paths.into_iter().zip(texts.iter().map(String::as_str)).collect();
        let (level, dependencies) = import_files(&files, &Walls::default()).unwrap();
        assert_eq!(format_walls(&level), "..#");
        assert_eq!(dependencies, [Path::new(paths[1]), Path::new(paths[2])]);
    }
}

#[test]
fn missing_tileset_is_an_error_only_if_the_walls_depend_on_it() {
    let content = r#"<tileset firstgid="1" source="a.tsx"/>"#.to_owned() + &format_tile_layer("Rock", "1,0");
    let map = format_map(ORTHOGONAL, [2, 1], &content);
    let walls = create_walls(&[("Rock", "stone")]);
    let (level, dependencies) = import_files(&[("a.tmx", &map)], &walls).unwrap();
    assert_eq!(format_walls(&level), "#.");
    assert_eq!(dependencies, [Path::new("a.tsx")]);
    assert_matches!(import_map(&map, &[]), Err(ImportError::MissingCollisionShapes { .. }));

    let error = import_files(&[("a.tmx", &map), ("a.tsx", "<map/>")], &walls).unwrap_err();
    let expected = r#"in the layer "Rock", in "a.tsx": this is not a Tiled tileset: it has no <tileset> element"#;
    assert_eq!(error.to_string(), expected);
}

#[test]
fn infinite_map_includes_walls_from_templates() {
    let objects = format_wall_objects(r#"<object template="a.tx" x="-32"/>"#);
    let map = format_map(&format!(r#"{ORTHOGONAL} infinite="1""#), [1, 1], &objects);
    let files = [("a.tmx", map.as_str()), ("a.tx", r#"<template><object width="16" height="32"/></template>"#)];
    let (level, _) = import_files(&files, &Walls::default()).unwrap();
    assert_eq!(format_walls(&level), "#../#..");
    assert_eq!(level.origin(), DVec2::new(2.0, 0.0));
}

#[test]
fn excessive_instanced_geometry_is_rejected() {
    let tileset = r#"<tileset firstgid="1" tilewidth="16" tileheight="16">
        <tile id="0"><objectgroup><object width="50000" height="50000"/></objectgroup></tile></tileset>"#;
    let map = format_map(ORTHOGONAL, [2, 1], &format!("{tileset}{}", format_tile_layer("Walls", "1,1")));
    let error = import_map(&map, &[]).unwrap_err();
    assert_matches!(error, ImportError::Layer { source, .. } if matches!(*source, ImportError::TooMuchGeometry { .. }));
}

proptest! {
    #![proptest_config(create_seeded_config(40))]

    #[test]
    fn wall_tile_is_at_its_pixel_position_for_any_tile_size(
        [tile_width, tile_height] in [8..64_u32, 8..64],
        wall_index in 0..12_u32,
    ) {
        let attributes = format!(r#"orientation="orthogonal" tilewidth="{tile_width}" tileheight="{tile_height}""#);
        let ids: Vec<_> = (0..12).map(|index| if index == wall_index { "1" } else { "0" }).collect();
        let map = format_map(&attributes, [4, 3], &format_tile_layer("Walls", &ids.join(",")));
        let level = import_map(&map, &[]).unwrap();
        let tile_metres = DVec2::new(1.0, f64::from(tile_height) / f64::from(tile_width));
        for index in 0..12 {
            let centre = (DVec2::new((index % 4).into(), (index / 4).into()) + 0.5) * tile_metres;
            prop_assert_eq!(level.is_open(centre), index != wall_index);
        }
    }
}
