use std::assert_matches;

use hearken_core::rng::Chance;
use proptest::prelude::*;

use super::*;
use crate::test_support::{property_config, random_library, random_sound};

/// Computes the variability of every template incrementally, with one batched comparison for each added take.
fn compute_reference_variabilities(library: &TemplateLibrary) -> Vec<f32> {
    let mut variabilities = vec![0.0_f32; library.templates.len()];
    for (index, template) in library.templates.iter().enumerate() {
        let earlier_takes: Vec<_> =
            (0..index).filter(|other| library.templates[*other].path == template.path).collect();
        for (other, distance) in earlier_takes.iter().zip(library.compare_templates(template, &earlier_takes)) {
            for take in [index, *other] {
                variabilities[take] =
                    if variabilities[take] > 0.0 { variabilities[take].min(distance) } else { distance };
            }
        }
    }
    variabilities
}

proptest! {
    #![proptest_config(property_config())]

    #[test]
    fn cached_variability_equals_reference_after_each_addition(seed: u64) {
        let mut rng = Chance::new(seed);
        let mut library = TemplateLibrary::new();
        for count in 1..=8 {
            library.add(if rng.fraction() < 0.8 { "a" } else { "b" }, &random_sound(&mut rng, 4), None);
            let actual: Vec<_> = (0..count).map(|index| library.take_variability(index)).collect();
            prop_assert_eq!(actual, compute_reference_variabilities(&library));
        }
    }

    #[test]
    fn text_round_trip_preserves_packets_and_defers_dtw(seed: u64) {
        let library = random_library(seed, &["a/x", "a/x", "b"]);
        let parsed = TemplateLibrary::from_text(&library.to_text()).unwrap();
        prop_assert!(parsed.paths().eq(library.paths()));
        for (actual, expected) in parsed.templates.iter().zip(&library.templates) {
            prop_assert_eq!(&actual.packets, &expected.packets);
            prop_assert!(actual.variability.get().is_none());
        }
    }
}

#[test]
fn invalid_text_gives_a_specific_error() {
    let text = random_library(1, &["a"]).to_text();
    let parse = |old: &str, new: &str| TemplateLibrary::from_text(&text.replace(old, new)).err().unwrap();
    assert_matches!(parse("takes", "other"), LibraryError::InvalidJson { .. });
    assert_matches!(parse("hearken sounds", "other"), LibraryError::WrongFormat { .. });
    assert_matches!(parse("15", "16"), LibraryError::InvalidSelection);
    assert_matches!(parse("\"packets\": \"", "\"packets\": \"AAAA"), LibraryError::InvalidTake { take_number: 1 });
    assert_matches!(
        TemplateLibrary::from_text(r#"{"format": "hearken sounds", "version": 2}"#).err(),
        Some(LibraryError::UnsupportedVersion(error)) if error.found == "2" && error.supported == "1"
    );
}

#[test]
fn reference_level_comes_from_the_last_keyword_until_it_is_set() {
    let mut library = random_library(1, &["door/Glass", "glass/door", "other"]);
    let levels = |library: &TemplateLibrary| {
        ["door/Glass", "glass/door", "other"].map(|path| library.usual_level(path).unwrap().0)
    };
    assert_eq!(levels(&library), [85.0, 75.0, 70.0]);
    library.set_usual_level("glass", Decibels(50.0)).unwrap();
    assert_eq!(levels(&library), [85.0, 50.0, 70.0]);
    assert_matches!(library.set_usual_level("gla", Decibels(50.0)), Err(LibraryError::UnknownCategory { .. }));
    assert_matches!(library.set_usual_level("glass", Decibels(201.0)), Err(LibraryError::LevelOutOfRange { .. }));
}

#[test]
fn clustering_names_each_group_after_its_medoid() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let coordinates = [0.0_f32, 1.0, 2.0, 10.0, 11.0, 12.0];
    let similarities = Similarities {
        names: names.map(str::to_owned).to_vec(),
        values: coordinates.iter().flat_map(|row| coordinates.map(|column| -(row - column).abs())).collect(),
    };
    let mut library = random_library(1, &names);
    library.cluster(&similarities).unwrap();
    let top_level_categories: Vec<_> = library.paths().map(|path| path.split_once('/').unwrap().0).collect();
    assert_eq!(top_level_categories, ["like-b", "like-b", "like-b", "like-e", "like-e", "like-e"]);
    assert_matches!(random_library(1, &["g"]).cluster(&similarities), Err(LibraryError::MissingRatings { .. }));
    assert_matches!(random_library(1, &["x/a", "y/a"]).cluster(&similarities), Err(LibraryError::AmbiguousName { .. }));
}
