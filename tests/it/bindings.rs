//! The `hearken bindings` command, and plugin loading. The package `tests/bindings` compiles and runs generated code.

use crate::support::temp_dir::TempProject;

#[test]
fn bindings_include_script_comments() {
    let directory = TempProject::new();
    directory.write_file("door.gaf", include_str!("../bindings/door.gaf"));
    assert!(directory.run_hearken("bindings door.gaf").assert_success().stdout.contains("Metres to the hero"));
}

#[test]
fn name_collision_error_names_both_members() {
    let directory = TempProject::new();
    directory.write_file("a.gaf", "soundobject A { shared float m_fSize = 0.0; event SetSize() {} }");
    for language in ["rust", "c"] {
        let output = directory.run_hearken(&format!("bindings a.gaf --lang {language}"));
        output.assert_failure("`SetSize`");
        output.assert_failure("`m_fSize`");
    }
}

#[test]
fn invalid_plugin_is_rejected_by_name() {
    let directory = TempProject::new();
    directory.write_file("a.so", "text");
    directory.run_hearken("check a.gaf --plugin a.so").assert_failure("cannot load the plugin a.so");
}
