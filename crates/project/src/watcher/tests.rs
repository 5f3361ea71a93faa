use std::fs;
use std::path::Path;

use super::*;
use crate::test_support::{TempDirectory, format_script, get_variable_name};

/// Reached only if a test fails.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Returns a watcher, and the file that must stay loaded for its script to be watched.
fn watch_file(path: &Path) -> (Watcher, Compiled) {
    let watcher = Watcher::new(Project::new(), []).unwrap();
    // Loading into an idle watcher checks that `load` wakes the worker.
    std::thread::sleep(2 * DEBOUNCE_INTERVAL);
    let file = watcher.load(|project| project.open(path)).unwrap();
    wait_for_idle_worker();
    (watcher, file)
}

/// Lets the worker finish its remaining polls, so that only a notification can reveal the next change. If the machine
/// is too slow for that, the test still passes.
fn wait_for_idle_worker() {
    std::thread::sleep(5 * DEBOUNCE_INTERVAL);
}

fn receive_change(watcher: &Watcher) -> Change {
    watcher.change_receiver.recv_timeout(TIMEOUT).expect("no change arrived before the timeout")
}

/// Returns the next recompiled script. Errors are skipped, since a poll can run between the steps of an edit.
fn receive_script(watcher: &Watcher) -> Script {
    loop {
        if let Ok((_, script)) = receive_change(watcher) {
            return script;
        }
    }
}

#[test]
fn in_place_write_is_reloaded() {
    let directory = TempDirectory::new();
    let (watcher, _file) = watch_file(&directory.write("a.gaf", format_script("old")));
    directory.write("a.gaf", format_script("updated"));
    assert_eq!(get_variable_name(&receive_script(&watcher)), "updated");
    assert_eq!(watcher.changes().count(), 0);
}

#[test]
fn repeated_atomic_renames_are_reloaded() {
    let directory = TempDirectory::new();
    let path = directory.write("a.gaf", format_script("old"));
    let (watcher, _file) = watch_file(&path);
    for name in ["first", "second"] {
        fs::rename(directory.write("a.gaf.tmp", format_script(name)), &path).unwrap();
        assert_eq!(get_variable_name(&receive_script(&watcher)), name);
        wait_for_idle_worker();
    }
}

#[test]
fn missing_patch_is_loaded_when_created_in_new_directory() {
    let directory = TempDirectory::new();
    let (watcher, _file) = watch_file(&directory.write("a.gaf", format_script("old")));
    directory.write("a.gaf", r#"soundobject { source hum = "patches/new/Hum" -> Master; }"#);
    assert!(matches!(receive_change(&watcher), Err(LoadError::Source(_))));

    fs::create_dir_all(directory.join("patches/new")).unwrap();
    wait_for_idle_worker();
    directory.write("patches/new/Hum.gpo", "patch Hum { output audio out; out = Sine(100.0); }");
    assert_eq!(receive_script(&watcher).program().plans[0].name, "Hum");
}

#[test]
fn recreated_directory_is_still_watched() {
    let directory = TempDirectory::new();
    let (watcher, _file) = watch_file(&directory.write("sounds/a.gaf", format_script("old")));
    fs::remove_dir_all(directory.join("sounds")).unwrap();
    for name in ["first", "second"] {
        directory.write("sounds/a.gaf", format_script(name));
        assert_eq!(get_variable_name(&receive_script(&watcher)), name);
        wait_for_idle_worker();
    }
}

#[test]
#[cfg(unix)]
fn write_to_symbolic_link_target_is_reloaded() {
    let directory = TempDirectory::new();
    let link = directory.join("a.gaf");
    std::os::unix::fs::symlink(directory.write("shared/a.gaf", format_script("old")), &link).unwrap();
    let (watcher, _file) = watch_file(&link);
    directory.write("shared/a.gaf", format_script("updated"));
    assert_eq!(get_variable_name(&receive_script(&watcher)), "updated");
}

#[test]
fn dropping_watcher_stops_worker() {
    let directory = TempDirectory::new();
    let (watcher, _file) = watch_file(&directory.write("a.gaf", format_script("old")));
    let change_receiver = watcher.change_receiver.clone();
    drop(watcher);
    assert_eq!(change_receiver.recv_timeout(TIMEOUT).unwrap_err(), RecvTimeoutError::Disconnected);
}
