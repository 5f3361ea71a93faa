//! Snapshots of compiler diagnostics, and property tests that no input makes the compiler or the engine panic.

use std::path::Path;

use hearken::{Compiled, EngineSettings, Limits, LoadError, Project};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::support::measure::measure_peak;
use crate::support::{EngineFixture, create_seeded_config, list_files};

#[test]
fn diagnostics_match_snapshots() {
    for path in [list_files("tests/diagnostics", "gaf"), list_files("tests/diagnostics", "gpo")].concat() {
        let name = path.file_name().unwrap().to_str().unwrap();
        let mut project = Project::new();
        project.embed(name, &std::fs::read_to_string(&path).unwrap());
        let result = if name.ends_with("gaf") { project.compile(name) } else { project.audition(name) };
        let diagnostics = match result {
            Ok(compiled) => compiled.warnings.to_string(),
            Err(LoadError::Source(errors)) => errors.to_string(),
            Err(error) => panic!("expected source errors in {name}, got {error}"),
        };
        assert!(!diagnostics.is_empty());
        let mut settings = insta::Settings::clone_current();
        settings.set_prepend_module_to_snapshot(false);
        settings.set_snapshot_path("../diagnostics");
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(name, diagnostics));
    }
}

#[test]
fn deep_nesting_and_huge_arrays_are_rejected() {
    let nest_literal = |open: &str, close: &str| format!("{}1{}", open.repeat(50_000), close.repeat(50_000));
    for (members, expected) in [
        (format!("integer x = {};", nest_literal("-(", ")")), "nests more than 200"),
        (format!("integer x = {};", nest_literal("1 + ", "")), "nests more than 200"),
        (format!("event E() {}", nest_literal("{", "}").replace('1', "")), "nests more than 200"),
        ("float x[100000][100000];".to_owned(), "32 MB"),
    ] {
        let error =
            Project::new().embed("a.gaf", &format!("soundobject {{ {members} }}")).compile("a.gaf").unwrap_err();
        let message = error.to_string();
        assert!(matches!(error, LoadError::Source(_)), "{message}");
        assert!(message.contains(expected) && message.len() < 2000, "{message}");
    }
}

/// Splits a file into words and single punctuation characters, each with its trailing whitespace. Drops line comments.
fn read_tokens(path: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(path).unwrap();
    let code = text.lines().filter_map(|line| line.split("//").next()).collect::<Vec<_>>().join(" ");
    let characters: Vec<char> = code.chars().collect();
    let is_word_character = |character: &char| character.is_alphanumeric() || "_\"".contains(*character);
    let tokens = characters.chunk_by(|a, b| is_word_character(a) && is_word_character(b) || b.is_whitespace());
    tokens.map(String::from_iter).collect()
}

/// Generates a file of `directories` in which one or two tokens are replaced by others from that file. A word replaces
/// a word and punctuation replaces punctuation, so the result often compiles.
fn generate_mutants(directories: &[&str], extension: &str) -> impl Strategy<Value = String> + use<> {
    let paths = directories.iter().flat_map(|directory| list_files(directory, extension));
    let corpus: Vec<Vec<String>> = paths.map(|path| read_tokens(&path)).collect();
    let replacements = prop::collection::vec(any::<(Index, Index)>(), 1..3);
    (prop::sample::select(corpus), replacements).prop_map(|(mut tokens, replacements)| {
        let is_word = |token: &str| token.starts_with(char::is_alphanumeric);
        for (target, replacement) in replacements {
            let index = target.index(tokens.len());
            let candidates: Vec<_> = tokens.iter().filter(|token| is_word(token) == is_word(&tokens[index])).collect();
            tokens[index] = (*replacement.get(&candidates)).clone();
        }
        tokens.concat()
    })
}

fn assert_rejected_or_renders(result: Result<Compiled, LoadError>) {
    match result {
        Ok(compiled) => {
            let limits = Limits { threads: 100, budget: 10_000, ..Limits::default() };
            let mut fixture = EngineFixture::from_compiled(&compiled, EngineSettings { limits, ..Default::default() });
            assert!(measure_peak(&fixture.render_left(0.05)) <= 1.0);
        }
        Err(LoadError::Source(diagnostics)) => assert!(diagnostics.errors() > 0),
        Err(error) => assert!(matches!(error, LoadError::UnplayablePatch { .. }), "{error}"),
    }
}

proptest! {
    #![proptest_config(create_seeded_config(1500))]

    #[test]
    fn mutated_script_is_rejected_or_renders(
        text in generate_mutants(&["tests/scripts", "tests/diagnostics", "scripts"], "gaf"),
    ) {
        assert_rejected_or_renders(Project::new().embed("a.gaf", &text).compile("a.gaf"));
    }

    #[test]
    fn mutated_patch_is_rejected_or_renders(text in generate_mutants(&["patches", "tests/diagnostics"], "gpo")) {
        assert_rejected_or_renders(Project::new().embed("a.gpo", &text).audition("a.gpo"));
    }

    #[test]
    fn arbitrary_text_is_rejected_or_renders(characters in prop::collection::vec(any::<char>(), 0..60)) {
        let text = format!("soundobject {{ event Init() {{ {} }} }}", String::from_iter(characters));
        assert_rejected_or_renders(Project::new().embed("a.gaf", &text).compile("a.gaf"));
    }
}
