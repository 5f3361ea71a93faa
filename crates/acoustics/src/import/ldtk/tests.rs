use std::assert_matches;

use serde_json::{Value as Json, json};

use super::*;
use crate::import::test_support::{create_walls, format_walls, import_files};

/// Creates an IntGrid layer with one row.
fn create_layer(name: &str, grid_size: u32, values: &[u32]) -> Json {
    json!({
        "__identifier": name, "__cWid": values.len(), "__gridSize": grid_size,
        "__pxTotalOffsetX": 0, "__pxTotalOffsetY": 0,
        "intGridCsv": values, "gridTiles": [], "autoLayerTiles": [], "entityInstances": [],
    })
}

/// Creates a level of 64 by 16 pixels.
fn create_level(name: &str, layers: &[Json]) -> Json {
    json!({ "identifier": name, "pxWid": 64, "pxHei": 16, "layerInstances": layers })
}

fn import_project(project: &Json, entries: &[(&str, &str)]) -> Result<Level, ImportError> {
    import_files(&[("a.ldtk", &project.to_string())], &create_walls(entries)).map(|(level, _)| level)
}

#[track_caller]
fn assert_walls(project: &Json, entries: &[(&str, &str)], expected: &str) {
    assert_eq!(format_walls(&import_project(project, entries).unwrap()), expected);
}

/// Creates a project whose only layer contains the values 1 to 4, of which the last two are in the group `props`.
fn create_value_project(layer_name: &str, value_names: [Option<&str>; 4]) -> Json {
    let create_value = |(value, name)| json!({ "value": value, "identifier": name, "groupUid": value / 3 });
    let definition = json!({
        "identifier": layer_name,
        "intGridValues": (1..).zip(value_names).map(create_value).collect::<Vec<_>>(),
        "intGridValuesGroups": [{ "uid": 1, "identifier": "props" }],
    });
    let level = create_level("Yard", &[create_layer(layer_name, 16, &[1, 2, 3, 4])]);
    json!({ "defs": { "layers": [definition] }, "levels": [level] })
}

#[test]
fn value_names_select_default_materials() {
    let project = create_value_project("Collisions", [Some("rock"), Some("water"), Some("window"), None]);
    assert_walls(&project, &[], "#.g#");
    assert_walls(&project, &[("Yard/Collisions", "stone")], "#.g#");
    assert_walls(&project, &[("Collisions", "wood")], "w.ww");
    assert_walls(&project, &[("Collisions", "open")], "....");
}

#[test]
fn exact_walls_make_every_value_solid() {
    let project = create_value_project("Collisions", [Some("rock"), Some("water"), Some("window"), None]);
    let walls = crate::Walls { is_exact: true, ..create_walls(&[("Collisions", "stone")]) };
    let (level, _) = import_files(&[("a.ldtk", &project.to_string())], &walls).unwrap();
    assert_eq!(format_walls(&level), "####");
}

#[test]
fn entries_select_values_by_name_number_or_group() {
    let project = create_value_project("Collisions", [Some("rock"), Some("water"), Some("window"), None]);
    assert_walls(&project, &[("Collisions/water", "metal"), ("Yard/Collisions/1", "open")], ".mg#");
    assert_walls(&project, &[("Collisions/4", "curtain"), ("Collisions/props", "wood")], "#.wc");
    let error = import_project(&project, &[("Collisions/ice", "glass")]).unwrap_err();
    let expected =
        r#"the layer "Collisions" has no IntGrid value "ice"; its values are ["rock", "water", "window", "4"]"#;
    assert_eq!(error.to_string(), expected);
}

#[test]
fn other_layer_contributes_only_what_is_selected() {
    let project = create_value_project("Terrain", [Some("rock"), Some("water"), Some("window"), None]);
    assert_matches!(import_project(&project, &[]), Err(ImportError::NoWallLayer { .. }));
    assert_walls(&project, &[("Terrain/rock", "stone")], "#...");
    assert_walls(&create_value_project("Pools", [Some("water"); 4]), &[("Pools", "foliage")], "ffff");
}

#[test]
fn level_name_does_not_select_layers() {
    let layers = [create_layer("Wall", 16, &[0, 1, 0, 0]), create_layer("Floor", 16, &[1; 4])];
    let project = json!({ "levels": [create_level("Wall", &layers)] });
    assert_walls(&project, &[], ".#..");
    assert_walls(&project, &[("Wall", "wood")], ".w..");
    assert_walls(&project, &[("Wall/Wall", "wood")], ".w..");
    assert_walls(&project, &[("Wall/1", "wood")], ".w..");
}

#[test]
fn additional_grid_sizes_do_not_rescale_the_level() {
    for main_name in ["Collisions", "Rock"] {
        let layers = [
            create_layer("Windows", 8, &[1, 0, 0, 0, 0, 0, 0, 0]),
            create_layer("Huts", 32, &[0, 1]),
            create_layer(main_name, 16, &[0, 1, 0, 0]),
        ];
        let project = json!({ "defaultGridSize": 16, "levels": [create_level("Yard", &layers)] });
        for (entry, expected_walls, expected_cell_size) in
            [(("Windows", "glass"), "g.##..../..##....", 0.5), (("Huts", "wood"), ".#ww", 1.0)]
        {
            let level = import_project(&project, &[entry, (main_name, "stone")]).unwrap();
            assert_eq!(format_walls(&level), expected_walls);
            assert_eq!(level.cell(), expected_cell_size);
        }
    }
}

#[test]
fn world_name_selects_between_levels_with_the_same_name() {
    let create_world = |name, values: [u32; 4]| {
        let level = create_level("Start", &[create_layer("Walls", 16, &values)]);
        json!({ "identifier": name, "levels": [level] })
    };
    let project = json!({ "levels": [], "worlds": [create_world("A", [1, 0, 0, 0]), create_world("B", [0, 0, 0, 1])] });
    assert_walls(&project, &[("Start/Walls", "stone")], "#...");
    assert_walls(&project, &[("B/Start/Walls", "stone")], "...#");
}

#[test]
fn only_the_selected_external_level_is_a_dependency() {
    let create_reference = |name: &str| {
        let path = format!("a\\{name}.ldtkl");
        json!({ "identifier": name, "pxWid": 64, "pxHei": 16, "externalRelPath": path })
    };
    let project = json!({ "levels": [create_reference("Field"), create_reference("Cave")] }).to_string();
    let cave = create_level("Cave", &[create_layer("Walls", 16, &[0, 0, 1, 0])]).to_string();
    let files = [("maps/a.ldtk", project.as_str()), ("maps/a/Cave.ldtkl", &cave)];
    let (level, dependencies) = import_files(&files, &create_walls(&[("Cave/Walls", "stone")])).unwrap();
    assert_eq!(format_walls(&level), "..#.");
    assert_eq!(dependencies, [Path::new("maps/a/Cave.ldtkl")]);
    let result = import_files(&files, &create_walls(&[("Field/Walls", "stone")]));
    assert_matches!(result, Err(ImportError::ReadReferencedFile { path, .. }) if path.ends_with("Field.ldtkl"));
}
