//! Finds and loads audio files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_core::clip::{AUDIO_EXTENSIONS, Clip};
use hearken_core::text::text_file::lowercase_extension;

use super::asset_cache::ClipKey;
use super::{AudioMode, Loader, identity};
use crate::LoadError;
use crate::directory::{get_file_name, get_parent_directory, list_directory};

/// Returns whether `path` has the extension of a supported audio format.
pub(super) fn is_audio_file(path: &Path) -> bool {
    AUDIO_EXTENSIONS.contains(&lowercase_extension(path).as_str())
}

/// Returns the names of the audio files in the directory of `path`.
pub(super) fn list_audio_names(path: &Path) -> Vec<String> {
    let paths = list_directory(get_parent_directory(path));
    paths.iter().filter(|path| is_audio_file(path)).map(|path| get_file_name(path)).collect()
}

impl Loader {
    /// Returns the audio files that match `pattern`, whose file name contains `*` wildcards, in natural order.
    ///
    /// Names match in any case, so the enum variant `Gravel` finds `gravel_01.wav`.
    pub(super) fn find_matching_audio_files(&mut self, pattern: &Path) -> Vec<PathBuf> {
        let mut paths = self.directory_cache.find_matches(pattern, &self.sandbox);
        // Hidden files such as `._step.wav` hold a file manager's metadata, and no audio.
        paths.retain(|path| is_audio_file(path) && !get_file_name(path).starts_with('.'));
        paths
    }

    /// Returns the clip of the audio file at `path`, and loads it if it is not cached.
    pub(super) fn load_clip(&mut self, path: &Path, may_stream: bool) -> Result<Arc<Clip>, LoadError> {
        self.sandbox.check_path(path)?;
        let key = ClipKey { path: identity(path), may_stream };
        if let Some(clip) = self.asset_cache.get_clip(&key) {
            return Ok(clip);
        }
        self.begin_read(path)?;
        std::fs::metadata(path).map_err(|error| LoadError::from_read_error(path, error))?;
        let clip = Arc::new(match self.audio_mode {
            #[cfg(feature = "runtime")]
            AudioMode::Decode => hearken_decode::load_for_script(&path.into(), may_stream)
                .map_err(|error| LoadError::Audio(Arc::new(error)))?,
            AudioMode::Skip => Clip::new(1, vec![Vec::new()]),
        });
        self.sandbox.consume_quota(clip.byte_count())?;
        self.asset_cache.insert_clip(key, clip.clone());
        Ok(clip)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::TempDirectory;

    #[test]
    fn pattern_ignores_case_and_skips_hidden_and_non_audio_files() {
        let directory = TempDirectory::new();
        for name in ["gravel_2.wav", "gravel_1.OGG", "._gravel_1.wav", "gravel_3.txt", "wood_1.wav"] {
            directory.write(&format!("steps/{name}"), "");
        }
        let paths = Loader::new(Vec::new()).find_matching_audio_files(&directory.join("Steps/*Gravel*"));
        let names: Vec<_> = paths.iter().map(|path| get_file_name(path)).collect();
        assert_eq!(names, ["gravel_1.OGG", "gravel_2.wav"]);
    }
}
