//! `hearken new`: creates a starter project.

use std::path::Path;

use super::output_files::{OutputFiles, create_directory};
use super::terminal::{escape_controls, print_stdout};
use super::{CliError, CommandResult};

/// The path and the text of each file.
const STARTER_FILES: [(&str, &str); 4] = [
    ("scene.toml", include_str!("../../starter/scene.toml")),
    ("walker.gaf", include_str!("../../starter/walker.gaf")),
    ("Chime.gpo", include_str!("../../starter/Chime.gpo")),
    ("yard.txt", include_str!("../../starter/yard.txt")),
];

/// The files of the Cargo package, except for its manifest.
const RUST_FILES: [(&str, &str); 4] = [
    ("build.rs", include_str!("../../starter/rust/build.rs")),
    ("src/main.rs", include_str!("../../starter/rust/main.rs")),
    (".cargo/config.toml", include_str!("../../starter/rust/config.toml")),
    (".gitignore", "/target\n"),
];

const MANIFEST_TEMPLATE: &str = include_str!("../../starter/rust/Cargo.toml.template");

/// Rust's keywords, its standard crates, Cargo's output directories, and the device names of Windows.
const RESERVED_NAMES: &str = "abstract as async await become box break const continue crate do dyn else enum extern \
    false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self static \
    struct super trait true try type typeof unsafe unsized use virtual where while yield \
    alloc core proc-macro proc_macro std test \
    build deps examples incremental \
    aux con nul prn com1 com2 com3 com4 com5 com6 com7 com8 com9 lpt1 lpt2 lpt3 lpt4 lpt5 lpt6 lpt7 lpt8 lpt9";

/// Derives a valid package name, in kebab case, that differs from the names of hearken's own packages.
fn derive_package_name(directory_name: &str) -> String {
    let words = directory_name.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-").to_ascii_lowercase();
    if name.is_empty() {
        return "my-game".to_owned();
    }
    let is_valid = name.starts_with(|character: char| character.is_ascii_alphabetic())
        && name.split(['-', '_']).next() != Some("hearken")
        && !RESERVED_NAMES.split(' ').any(|reserved| reserved == name);
    if is_valid { name } else { format!("my-{name}") }
}

/// Returns the manifest's key for hearken: the path of `source_tree` if it still exists, or else this release's version.
fn format_dependency_source(source_tree: &str) -> String {
    if Path::new(source_tree).join("Cargo.toml").is_file() {
        format!("path = {}", toml::Value::from(source_tree))
    } else {
        format!("version = \"{}\"", env!("CARGO_PKG_VERSION"))
    }
}

fn generate_manifest(directory_name: &str, source_tree: &str) -> String {
    // The source is substituted last, since a path may contain a placeholder's text.
    MANIFEST_TEMPLATE
        .replace("{name}", &derive_package_name(directory_name))
        .replace("{source}", &format_dependency_source(source_tree))
}

/// Creates the starter files in `directory`, and a Cargo package if `has_rust_package`. No file is overwritten.
pub fn create_starter_project(directory: &Path, has_rust_package: bool) -> CommandResult {
    // Paths such as `.` have no file name of their own.
    let canonical_directory = directory.canonicalize().unwrap_or_default();
    let directory_name = directory.file_name().or(canonical_directory.file_name()).unwrap_or_default();
    let manifest = generate_manifest(&directory_name.to_string_lossy(), env!("CARGO_MANIFEST_DIR"));
    let mut files: Vec<(&'static str, &str)> = STARTER_FILES.to_vec();
    if has_rust_package {
        files.push(("Cargo.toml", &manifest));
        files.extend(RUST_FILES);
    }
    write_files(directory, &files)?;

    let command = if has_rust_package { "cargo run" } else { "hearken play --watch scene.toml" };
    let directory = escape_controls(&directory.display().to_string());
    print_stdout(&format!(
        "Created {directory}. Run this command there, and edit walker.gaf or Chime.gpo while it plays:\n\n    {command}\n"
    ))
}

fn write_files(directory: &Path, files: &[(&'static str, &str)]) -> Result<(), CliError> {
    if let Some((file_name, _)) = files.iter().find(|(name, _)| directory.join(name).symlink_metadata().is_ok()) {
        return Err(CliError::ProjectFileExists { directory: directory.to_owned(), file_name });
    }
    let mut output_files = OutputFiles::default();
    let mut outputs = Vec::new();
    for (name, text) in files {
        let path = directory.join(name);
        create_directory(path.parent().unwrap_or(directory))?;
        outputs.push(output_files.write_text(&path, text)?);
    }
    for output in outputs {
        output.commit()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn package_name_is_valid_for_any_directory() {
        for (directory_name, expected) in [
            ("stealth_game", "stealth_game"),
            ("My Game (v2.0)", "my-game-v2-0"),
            ("3d", "my-3d"),
            ("fn", "my-fn"),
            ("deps", "my-deps"),
            ("Hearken", "my-hearken"),
            ("hearken-core", "my-hearken-core"),
            ("ゲーム", "my-game"),
        ] {
            assert_eq!(derive_package_name(directory_name), expected);
        }
    }

    #[test]
    fn manifest_uses_source_tree_only_while_it_exists() {
        let directory = tempfile::tempdir().unwrap();
        let source_tree = directory.path().join(if cfg!(unix) { "it's \"{name}\" \\n" } else { "it's {name}" });
        let parse_dependency = || {
            let manifest: toml::Table = generate_manifest("game", source_tree.to_str().unwrap()).parse().unwrap();
            manifest["dependencies"]["hearken"].clone()
        };
        assert_eq!(parse_dependency()["version"].as_str(), Some(env!("CARGO_PKG_VERSION")));

        std::fs::create_dir(&source_tree).unwrap();
        std::fs::write(source_tree.join("Cargo.toml"), "").unwrap();
        assert_eq!(parse_dependency()["path"].as_str(), source_tree.to_str());
    }

    #[test]
    fn existing_file_prevents_all_writes() {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join(".gitignore"), "old").unwrap();
        let result = create_starter_project(directory.path(), true);
        assert!(matches!(result, Err(CliError::ProjectFileExists { file_name: ".gitignore", .. })));
        assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    }
}
