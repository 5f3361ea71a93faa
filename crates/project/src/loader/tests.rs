use std::sync::Arc;

use super::*;
use crate::Project;
use crate::test_support::TempDirectory;

#[test]
fn identity_unifies_paths_to_existing_and_missing_files() {
    let directory = TempDirectory::new();
    directory.write("sounds/a.gaf", "");
    for name in ["a.gaf", "missing.gaf"] {
        let expected = directory.join("sounds").canonicalize().unwrap().join(name);
        assert_eq!(identity(&directory.join("sounds/../sounds").join(name)), expected);
    }
    assert_eq!(identity(Path::new("missing.gaf")), Path::new("missing.gaf"));
}

#[test]
fn cyclic_and_repeated_imports_load_once_in_post_order() {
    let directory = TempDirectory::new();
    let path = directory.write("a.gaf", r#"import "b"; import "common\\c";"#);
    directory.write("b.gaf", r#"import "common/c.gaf"; import "a";"#);
    directory.write("common/c.gaf", "");
    let mut loader = Loader::new(Vec::new());
    let mut diagnostics = Vec::new();
    let (_, trees) = loader.load_with_imports(&path, &mut diagnostics).unwrap();
    assert_eq!(diagnostics, []);
    let paths: Vec<_> = trees.iter().map(|tree| loader.source_cache.sources().path(tree.file)).collect();
    assert_eq!(paths, ["common/c.gaf", "b.gaf", "a.gaf"].map(|name| directory.join(name)));
}

#[test]
fn import_limit_is_inclusive() {
    let mut project = Project::new();
    let mut text = String::new();
    for index in 0..256 {
        project.embed(format!("part{index}.gaf"), "");
        text += &format!("import \"part{index}\";\n");
    }
    project.embed("a.gaf", &text).compile("a.gaf").unwrap();
    text += "import \"extra\";";
    let error = project.embed("extra.gaf", "").embed("a.gaf", &text).compile("a.gaf").unwrap_err();
    assert!(error.to_string().contains("at most 256 files"));
}

#[test]
fn patch_file_shadows_built_in_patch_and_is_compiled_once() {
    let directory = TempDirectory::new();
    let patch_path = directory.write("Bell.gpo", "patch Bell { output audio out; out = Sine(100.0); }");
    let text = r#"soundobject { source bell = "Bell" -> Master; }"#;
    let script_paths = ["a.gaf", "b.gaf"].map(|name| directory.write(name, text));
    let mut project = Project::new();
    let [first_plan, second_plan] =
        script_paths.each_ref().map(|path| project.compile(path).unwrap().scripts[0].program().plans[0].clone());
    assert!(Arc::ptr_eq(&first_plan, &second_plan));
    assert!(first_plan.ports.is_empty());
    assert_eq!(project.files().collect::<Vec<_>>(), [&patch_path, &script_paths[0], &script_paths[1]]);
}

#[test]
fn missing_audio_file_gets_suggestion_without_decoding() {
    let directory = TempDirectory::new();
    directory.write("knock.wav", "not audio");
    let mut project = Project::new().without_audio();
    project.compile(directory.write("a.gaf", r#"soundobject { source knock = "knock.wav"; }"#)).unwrap();
    let error = project.compile(directory.write("b.gaf", r#"soundobject { source knock = "knok.wav"; }"#)).unwrap_err();
    assert!(error.diagnostics().unwrap().problems()[0].message.ends_with("did you mean `knock.wav`?"));
}

#[test]
fn table_error_names_file_and_line() {
    let directory = TempDirectory::new();
    directory.write("weights.csv", "1,0\n1,-1");
    let path = directory.write("a.gaf", r#"soundobject { MarkovMatrix<integer> chain = "weights.csv"; }"#);
    let error = Project::new().compile(path).unwrap_err();
    assert!(error.to_string().contains(r#"weights.csv:2: cell B2, "-1", is negative"#), "{error}");
}
