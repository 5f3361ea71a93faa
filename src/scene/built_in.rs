//! The demo scenes, which are embedded in the executable.

use std::path::Path;

use super::build::{EmbeddedFile, build_scene};
use super::{Scene, SceneError};
use crate::{Project, SampleRate};

/// A scene with all of its files.
#[derive(Debug)]
pub struct Demo {
    pub name: &'static str,
    /// The text that is printed before the scene plays.
    pub introduction: &'static str,
    /// The first is the scene file.
    files: &'static [EmbeddedFile],
}

macro_rules! embed_files {
    ($directory:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../scenes/", $directory, "/", $name)))),*]
    };
}

pub static DEMOS: [Demo; 1] = [Demo {
    name: "keep",
    introduction: "A thief creeps through a keep, knocks over a vase, and runs. Guards report only what reaches their ears.",
    files: embed_files!("keep": "scene.toml", "keep.txt", "music.gaf", "thief.gaf", "vase.gaf"),
}];

impl Demo {
    pub fn load_scene(&self, rate: SampleRate) -> Result<Scene, SceneError> {
        let (file_name, text) = self.files[0];
        let path = Path::new("(built in)").join(self.name).join(file_name);
        build_scene(Scene::new(Project::new(), rate), &path, text, self.files)
    }
}
