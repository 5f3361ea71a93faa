//! The library of sounds that listeners recognize, loaded from recordings or rendered from patches and scripts.

#[cfg(test)]
mod built_in_tests;
mod directory;
mod offline_capture;

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::Arc;

use hearken_hearing::{IntoSharedLibrary, LibraryError, SharedLibrary, TemplateLibrary};

#[cfg(feature = "cli")]
pub use directory::find_sound_files;

/// The number of takes that are rendered of each procedural sound, since no two takes are the same.
const TAKE_COUNT: usize = 3;

/// The sounds that listeners recognize. A sound's path, such as `impact/glass/vase`, places it in a tree of categories.
///
/// It dereferences to its [`TemplateLibrary`], and adds the constructors that need an engine. Clones share the
/// templates until one is modified.
#[derive(Clone, Default)]
pub struct SoundLibrary(Arc<TemplateLibrary>);

impl SoundLibrary {
    /// The maximum number of takes in a directory or a file.
    pub const MOST_TAKES: usize = TemplateLibrary::MOST_TAKES;

    /// Creates an empty library, with which every sound is heard with an empty category.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the sounds of the built-in patches. They are stored in the program, so nothing is synthesized.
    pub fn built_in() -> Self {
        Self::from_text(include_str!("built_in.sounds")).expect("the embedded library is valid")
    }

    /// Parses the text of a `.sounds` file.
    pub fn from_text(text: &str) -> Result<Self, LibraryError> {
        TemplateLibrary::from_text(text).map(Self::from)
    }

    /// Reads a `.sounds` file, or a directory as [`Self::from_folder`] does. The sounds of a directory with no
    /// subdirectories are clustered into categories.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LibraryError> {
        let path = path.as_ref();
        if path.is_file() {
            return TemplateLibrary::read_file(path).map(Self::from);
        }
        let mut library = Self::from_folder(path)?;
        if library.is_flat() {
            let similarities = library.similarities();
            library.cluster(&similarities)?;
        }
        Ok(library)
    }

    /// Reads the sounds of a directory tree, with its subdirectories as their categories.
    ///
    /// A patch is rendered as it is auditioned. A script becomes a category, with one sound for each event that makes a
    /// sound and needs no arguments. Effect patches and files of other types are skipped.
    #[doc(alias = "from_directory")]
    pub fn from_folder(directory: impl AsRef<Path>) -> Result<Self, LibraryError> {
        directory::read_directory(directory.as_ref()).map(Self::from)
    }
}

impl From<TemplateLibrary> for SoundLibrary {
    fn from(templates: TemplateLibrary) -> Self {
        Self(Arc::new(templates))
    }
}

impl From<Arc<TemplateLibrary>> for SoundLibrary {
    fn from(templates: Arc<TemplateLibrary>) -> Self {
        Self(templates)
    }
}

impl Deref for SoundLibrary {
    type Target = TemplateLibrary;

    fn deref(&self) -> &TemplateLibrary {
        &self.0
    }
}

impl DerefMut for SoundLibrary {
    fn deref_mut(&mut self) -> &mut TemplateLibrary {
        Arc::make_mut(&mut self.0)
    }
}

impl SharedLibrary for SoundLibrary {
    fn share_templates(&self) -> Arc<TemplateLibrary> {
        self.0.clone()
    }
}

impl IntoSharedLibrary for SoundLibrary {
    fn into_shared(self) -> Arc<TemplateLibrary> {
        self.0
    }
}

/// A library is serialized as the text of a `.sounds` file.
impl serde::Serialize for SoundLibrary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_text())
    }
}

impl<'de> serde::Deserialize<'de> for SoundLibrary {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_text(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
