//! Builds a library from a directory tree of recordings, patches and scripts.

use std::path::{Path, PathBuf};

use hearken_core::clip::AUDIO_EXTENSIONS;
use hearken_core::text::text_file::lowercase_extension;
use hearken_hearing::{LibraryError, Packets, TemplateLibrary};
use hearken_project::Project;
use walkdir::{DirEntry, WalkDir};

use super::offline_capture::capture_takes;

fn is_audio_file(path: &Path) -> bool {
    AUDIO_EXTENSIONS.contains(&lowercase_extension(path).as_str())
}

fn check_take_count(take_count: usize, directory: &Path) -> Result<(), LibraryError> {
    if take_count > TemplateLibrary::MOST_TAKES {
        return Err(LibraryError::TooManyTakesInDirectory { directory: directory.to_owned() });
    }
    Ok(())
}

/// Lists the audio files, patches and scripts in a directory tree, sorted by name.
pub fn find_sound_files(directory: &Path) -> Result<Vec<PathBuf>, LibraryError> {
    // File managers keep their metadata in files whose names start with a dot.
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(directory).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry
            .map_err(|error| LibraryError::ReadDirectory { directory: directory.to_owned(), source: error.into() })?;
        let is_sound = is_audio_file(entry.path()) || matches!(&*lowercase_extension(entry.path()), "gaf" | "gpo");
        if entry.depth() > 0 && entry.file_type().is_file() && is_sound {
            files.push(entry.into_path());
            check_take_count(files.len(), directory)?;
        }
    }
    Ok(files)
}

/// Adds each sound file of a directory tree under its relative path, without the extension.
pub fn read_directory(directory: &Path) -> Result<TemplateLibrary, LibraryError> {
    let mut library = TemplateLibrary::new();
    let mut project = Project::new();
    for file in find_sound_files(directory)? {
        let relative_path = file.strip_prefix(directory).unwrap_or(&file).with_extension("");
        let path = relative_path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        if is_audio_file(&file) {
            library.add(&path, &Packets::of_file(&file)?, None);
        } else {
            let takes = capture_takes(&mut project, &file)
                .map_err(|error| LibraryError::Render { path: file.clone(), source: error.into() })?;
            for take in takes {
                library.add(&format!("{path}{}", take.path_suffix), &take.packets, take.level);
            }
        }
        check_take_count(library.paths().len(), directory)?;
    }
    if library.paths().len() == 0 {
        return Err(LibraryError::NoSounds { directory: directory.to_owned() });
    }
    Ok(library)
}
