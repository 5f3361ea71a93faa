//! Levels that are imported from editors' files or built from shapes.

use std::assert_matches;
use std::io::Write;

use base64::prelude::*;
use hearken::acoustics::{ImportError, Insulation, LevelError, Material, Paths, Shape, Walls, Way};
use hearken::tools::{Drafts, LiveSession};
use hearken::{Bands, Level, Library, Position};
use proptest::prelude::*;

use crate::support::create_seeded_config;
use crate::support::hearing_fixture::{energy_to_decibels, trace_path};
use crate::support::measure::assert_near;
use crate::support::temp_dir::TempProject;

/// The walls of [`TILE_IDS`], in the notation of [`format_walls`].
const EXPECTED_WALLS: &str = "##../.#../.###";
/// A 4 by 3 map. The top bit of an id is Tiled's flag for a horizontal flip.
const TILE_IDS: [u32; 12] = [1, 1, 0, 0, 0, 0x8000_0002, 0, 0, 0, 1, 1, 1];

/// Formats a level with `#` for a wall, `.` for an open cell, and `/` between rows.
fn format_walls(level: &Level) -> String {
    let [column_count, row_count] = level.size();
    let is_open = |x, y| level.is_open((Position::new(x as f64, y as f64) + 0.5) * level.cell());
    let format_row = |y| (0..column_count).map(|x| if is_open(x, y) { '.' } else { '#' }).collect::<String>();
    (0..row_count).map(format_row).collect::<Vec<_>>().join("/")
}

/// Writes `content` to a file called `name`, and imports it. With no `wall_layers`, the default layer names apply.
fn load_level(name: &str, content: impl AsRef<[u8]>, wall_layers: &[&str]) -> Result<Level, LevelError> {
    let walls = Walls {
        layers: wall_layers.iter().map(|layer| (layer.to_string(), Material::STONE)).collect(),
        is_exact: !wall_layers.is_empty(),
    };
    let project = TempProject::new();
    Level::load_with(project.write_file(name, content).get_path(name), 0.5, &walls)
}

/// Wraps `layers` in a 4 by 3 Tiled map whose tileset file does not exist.
fn format_tmx(layers: &str) -> String {
    let attributes = r#"orientation="orthogonal" width="4" height="3" tilewidth="8" tileheight="8""#;
    format!(r#"<map {attributes}><tileset source="missing.tsx"/>{layers}</map>"#)
}

fn trace_default_path(level: &Level, source: [f64; 2], receiver: [f64; 2]) -> Option<Way> {
    trace_path(&mut Paths::default(), level, source, receiver)
}

#[test]
fn every_tiled_encoding_imports_the_same_walls() {
    let csv = TILE_IDS.map(|id| id.to_string()).join(",\r\n");
    let bytes = TILE_IDS.map(u32::to_le_bytes).concat();
    let mut zlib_encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    zlib_encoder.write_all(&bytes).unwrap();
    let zstd_bytes = ruzstd::encoding::compress_to_vec(&bytes[..], ruzstd::encoding::CompressionLevel::Fastest);
    let format_base64 = |compression, bytes: &[u8]| {
        format!("<data encoding=\"base64\" compression=\"{compression}\">\n {}\n</data>", BASE64_STANDARD.encode(bytes))
    };
    for data in [
        format!("<data encoding=\"csv\">{csv}</data>"),
        format_base64("", &bytes),
        format_base64("zlib", &zlib_encoder.finish().unwrap()),
        format_base64("zstd", &zstd_bytes),
        format!("<data>{}</data>", TILE_IDS.map(|id| format!("<tile gid=\"{id}\"/>")).concat()),
    ] {
        let level = load_level("a.TMX", format_tmx(&format!("<layer name=\"walls\">{data}</layer>")), &[]).unwrap();
        assert_eq!(format_walls(&level), EXPECTED_WALLS, "{data}");
    }

    let json = format!(
        r#"{{"orientation":"orthogonal","width":4,"height":3,"tilewidth":8,"tileheight":8,
        "layers":[{{"name":"Indoors","layers":[{{"name":"Collision","data":[{csv}]}}]}}]}}"#
    );
    assert_eq!(format_walls(&load_level("a.tmj", json, &[]).unwrap()), EXPECTED_WALLS);

    let objects = r#"<group name="Collisions" offsetx="8"><objectgroup name="Rocks">
        <object x="-8" y="8" gid="3" width="8" height="8"/>
        <object x="8" y="16" width="8" height="17" rotation="180"/>
        <object y="18"><polyline points="0,0 24,0"/></object>
        <object x="20" y="4"><point/></object>
    </objectgroup></group>"#;
    assert_eq!(format_walls(&load_level("a.tmx", format_tmx(objects), &[]).unwrap()), EXPECTED_WALLS);
}

#[test]
fn infinite_tiled_map_reports_its_origin() {
    let chunks = r#"<layer name="Walls"><data encoding="csv">
        <chunk x="-2" y="-1" width="2" height="1">1,0</chunk>
        <chunk x="0" y="0" width="2" height="1">0,1</chunk>
    </data></layer>"#;
    let level = load_level("a.tmx", format_tmx(chunks).replace("<map", "<map infinite=\"1\""), &[]).unwrap();
    assert_eq!(format_walls(&level), "#.../...#");
    assert_eq!(level.origin(), Position::new(1.0, 0.5));
}

#[test]
fn ldtk_project_imports_the_selected_level() {
    let format_level = |name: &str, tile_ids: &[u32]| {
        format!(
            r#"{{"identifier":"{name}","pxWid":32,"pxHei":24,"layerInstances":[{{
            "__identifier":"Rock","__cWid":4,"__gridSize":8,"__pxTotalOffsetX":0,"__pxTotalOffsetY":0,
            "intGridCsv":{tile_ids:?},"gridTiles":[],"autoLayerTiles":[{{"px":[24,0]}}],"entityInstances":[]}}]}}"#
        )
    };
    let json = format!(r#"{{"levels":[{},{}]}}"#, format_level("Field", &[0; 12]), format_level("Cave", &TILE_IDS));
    assert_eq!(format_walls(&load_level("a.ldtk", &json, &["Cave/Rock"]).unwrap()), EXPECTED_WALLS);
    let versioned_json = json.replacen('{', r#"{"jsonVersion":"1.5.3","#, 1);
    assert_eq!(format_walls(&load_level("a.json", versioned_json, &["Cave/Rock"]).unwrap()), EXPECTED_WALLS);

    let error = load_level("a.ldtk", &json, &[]).unwrap_err();
    assert!(error.to_string().contains(r#""Field/Rock", "Cave/Rock""#), "{error}");
    assert_matches!(error, LevelError::Import { source: ImportError::NoLevelSelected { level_count: 2, .. }, .. });
}

#[test]
fn scene_maps_intgrid_values_to_materials() {
    let project = TempProject::new();
    project.write_file(
        "a.ldtk",
        r#"{"levels":[{"identifier":"Yard","pxWid":40,"pxHei":8,"layerInstances":[{
        "__identifier":"Walls","__cWid":5,"__gridSize":8,"__pxTotalOffsetX":0,"__pxTotalOffsetY":0,
        "intGridCsv":[0,0,2,0,0],"gridTiles":[],"autoLayerTiles":[],"entityInstances":[]}]}]}"#,
    );
    for (material, expected_length) in [("glass", None), ("open", Some(2.0))] {
        project.write_file("a.toml", format!("[level]\nfile = 'a.ldtk'\nwalls = {{ 'Walls/2' = '{material}' }}"));
        let output = project.run_hearken("trace a.toml 0.25,0.25:2.25,0.25 --json").assert_success();
        let trace: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!(trace["path_m"].as_f64(), expected_length);
    }
}

#[test]
fn live_session_watches_templates_and_missing_tilesets() {
    let project = TempProject::new();
    let objects =
        r#"<objectgroup name="Walls"><object template="a.tx"/><object gid="1" width="8" height="8"/></objectgroup>"#;
    project.write_file("a.tmx", format_tmx(objects)).write_file("a.toml", "[level]\nfile = 'a.tmx'");
    project.write_file("a.tx", "<template><object/></template>");
    for (name, text) in [("a.tx", r#"<template><object width="8"/></template>"#), ("missing.tsx", "<tileset/>")] {
        let buffers = Drafts::new();
        let (session, _renderer) =
            LiveSession::open(&project.get_path("a.toml"), &Library::standard(), &buffers, Default::default()).unwrap();
        assert!(!session.is_outdated(&buffers));
        project.write_file(name, text);
        assert!(session.is_outdated(&buffers), "{name}");
    }
}

#[test]
fn png_imports_dark_opaque_pixels_as_walls() {
    for (color_type, wall_pixel, open_pixel) in [
        (png::ColorType::Grayscale, &[20][..], &[250][..]),
        (png::ColorType::Rgba, &[0, 0, 255, 255], &[0; 4]),
        (png::ColorType::Rgb, &[90, 0, 0], &[0, 255, 0]),
    ] {
        let pixels = TILE_IDS.map(|id| if id == 0 { open_pixel } else { wall_pixel }).concat();
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, 4, 3);
        encoder.set_color(color_type);
        encoder.write_header().unwrap().write_image_data(&pixels).unwrap();
        assert_eq!(format_walls(&load_level("a.png", bytes, &[]).unwrap()), EXPECTED_WALLS);
    }
}

/// Asserts that importing `tmx` fails with a message that names the file and contains `expected`. Returns the innermost
/// cause.
#[track_caller]
fn assert_import_fails(tmx: &str, expected: &str) -> ImportError {
    let error = load_level("a.tmx", tmx, &[]).unwrap_err();
    let message = error.to_string();
    assert!(message.contains(expected) && message.contains("a.tmx"), "{message}");
    match error {
        LevelError::Import { source: ImportError::Layer { source, .. }, .. } => *source,
        LevelError::Import { source, .. } => source,
        other => panic!("expected an import error, got {other:?}"),
    }
}

#[test]
fn invalid_tiled_map_reports_the_file_and_the_cause() {
    let tmx = format_tmx(r#"<layer name="Floor"/><objectgroup name="Props"/>"#);
    assert_matches!(assert_import_fails(&tmx, r#"the layers are "Floor", "Props""#), ImportError::NoWallLayer { .. });

    let tmx = format_tmx(r#"<layer name="Walls"><data encoding="csv">1,0</data></layer>"#);
    let cause = assert_import_fails(&tmx, "not the 4 by 3");
    assert_matches!(cause, ImportError::TileCountMismatch { width: 4, height: 3 });

    let tmx = format_tmx(r#"<objectgroup name="Walls"><object id="7" template="a.tx"/></objectgroup>"#);
    assert_matches!(assert_import_fails(&tmx, "a.tx\", which is missing"), ImportError::MissingTemplate { id: 7, .. });

    let cause = assert_import_fails(&format_tmx("\n<layer offsetx=\"1,5\"/>"), "line 2, `offsetx`");
    assert_matches!(cause, ImportError::InvalidAttribute { line: 2, name: "offsetx", .. });

    let tmx = format_tmx("").replace("orthogonal", "hexagonal");
    assert_matches!(assert_import_fails(&tmx, "hexagonal"), ImportError::UnsupportedOrientation { .. });

    let tmx = format_tmx(r#"<layer name="Walls"/>"#).replace("\"4\"", "\"4000000000\"");
    let cause = assert_import_fails(&tmx, "4096 cells a side");
    assert_matches!(cause, ImportError::Level(error) if matches!(*error, LevelError::InvalidSize { .. }));
}

#[test]
fn sheet_follows_the_mass_law_at_any_drawn_thickness() {
    let frequency = f64::from(Bands::centres().0[4]);
    for (surface_density, thickness) in [(10.0, 0.1), (10.0, 3.0), (40.0, 0.5)] {
        let mut level = Level::from_fn([40, 4], 0.5, |_, _| false).unwrap();
        let wall = Shape::rectangle(Position::new(8.0, 0.0), Position::new(8.0 + thickness, 2.0));
        level.build(&[wall], Material::new(Insulation::Sheet(surface_density), [0.2; 2])).unwrap();
        let result = trace_default_path(&level, [5.0, 1.2], [15.0, 1.2]).unwrap();
        // Spreading over 10 m accounts for 20 dB.
        let wall_loss = -energy_to_decibels(result.total.0[4]) - 20.0;
        assert_near(wall_loss, 20.0 * (surface_density * frequency).log10() - 47.0, 0.5);
    }
}

#[test]
fn scene_assigns_layer_materials_and_curtains_absorb_high_bands() {
    let room = r#"<objectgroup name="Ring">
        <object x="4" y="4"><polyline points="0,0 304,0 304,224 0,224 0,0"/></object>
    </objectgroup>"#;
    let project = TempProject::new();
    project.write_file("a.tmx", format_tmx(room).replace(r#"width="4" height="3""#, r#"width="40" height="30""#));
    // The total level relative to the direct level, in dB, for a low and a high band.
    let [tile, stone, curtain] = ["tile", "stone", "curtain"].map(|material| {
        let scene = format!(
            "[level]
            file = 'a.tmx'
            walls = {{ Ring = '{material}' }}
            [[material]]
            name = 'tile'
            mass = 30
            absorption = [0.05, 0.05]"
        );
        let output = project.write_file("a.toml", scene).run_hearken("trace a.toml 3,3:16,11 --json").assert_success();
        let trace: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
        [0, 12].map(|index| {
            let band = &trace["bands"][index];
            band["total_db"].as_f64().unwrap() - band["direct_db"].as_f64().unwrap()
        })
    });
    assert!(tile[0] > stone[0] + 1.0, "tile {tile:?}, stone {stone:?}");
    assert!(curtain[0] > stone[0] - 1.0 && curtain[1] < stone[1] - 3.0, "curtain {curtain:?}, stone {stone:?}");
}

proptest! {
    #![proptest_config(create_seeded_config(60))]

    #[test]
    fn thin_wall_at_any_angle_has_no_gaps(left_y in 3.0..17.0, right_y in 3.0..17.0, thickness in 0.0..0.6) {
        let start = Position::new(-1.0, left_y);
        let end = Position::new(21.0, right_y);
        let wall = if thickness < 0.1 {
            Shape::Line(vec![start, end])
        } else {
            Shape::Polygon(vec![start, end, end + thickness, start + thickness])
        };
        let mut level = Level::from_fn([20, 20], 1.0, |_, _| false).unwrap();
        level.build(&[wall], Material::WOOD).unwrap();
        prop_assert_eq!(trace_default_path(&level, [10.5, 0.5], [10.5, 19.5]).unwrap().path, None);
    }

    #[test]
    fn edited_level_gives_the_same_result_as_a_rebuilt_level(
        edits in prop::collection::vec((any::<bool>(), [0..20_u8, 0..20, 1..9, 1..9]), 1..8),
    ) {
        let trace_diagonal = |level: &Level| trace_default_path(level, [1.5, 2.5], [22.5, 20.5]);
        let mut edited = Level::from_fn([24, 24], 1.0, |_, _| false).unwrap();
        for (is_build, [x, y, width, height]) in edits {
            let corner = Position::new(x.into(), y.into());
            let shapes = [Shape::rectangle(corner, corner + Position::new(width.into(), height.into()))];
            // A query fills the caches that the edit must invalidate.
            trace_diagonal(&edited);
            if is_build {
                edited.build(&shapes, Material::STONE).unwrap();
            } else {
                edited.demolish(&shapes).unwrap();
            }
        }
        let rebuilt = Level::from_fn([24, 24], 1.0, |x, y| !edited.is_open(Position::new(x as f64, y as f64))).unwrap();
        prop_assert_eq!(trace_diagonal(&edited), trace_diagonal(&rebuilt));
    }
}
