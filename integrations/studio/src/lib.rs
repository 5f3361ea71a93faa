//! A desktop editor for hearken's sound objects, patches, tables and scenes.
//!
//! A game that registers its own units or functions builds its own studio, by passing its library to [`Studio::open`].

mod files;
mod history;
mod player;
mod session;
mod theme;
mod views;
mod widgets;
mod window;
mod workspace_layout;

use std::path::Path;
use std::time::Duration;

use eframe::egui::{Context, Ui};
use hearken::tools::DocumentError;
use hearken::{Library, Renderer, SpeakerSettings};

use files::OpenFiles;
use player::Player;
use window::Window;

const FRAME_INTERVAL: Duration = Duration::from_millis(16);

/// The application.
pub struct Studio {
    files: OpenFiles,
    player: Player,
    window: Window,
}

impl Studio {
    /// Opens a file and starts to play it on the audio device that `speaker_settings` select. With `None`, the caller
    /// drives the [renderer](Self::take_renderer).
    ///
    /// It fails only if the file cannot be read. Errors in the file's text are shown in the window.
    pub fn open(
        path: &Path,
        library: Library,
        speaker_settings: Option<SpeakerSettings>,
    ) -> Result<Self, DocumentError> {
        let mut files = OpenFiles::open(path)?;
        let player = Player::new(&mut files, library, speaker_settings);
        Ok(Self { window: Window::new(&files), files, player })
    }

    /// Returns the new renderer once after each start or restart of playback, if the studio has no audio device.
    pub fn take_renderer(&mut self) -> Option<Renderer> {
        self.player.take_renderer()
    }

    /// Updates playback and reloads changed files. Call it once a frame, even while the window is not drawn.
    pub fn advance(&mut self, context: &Context) {
        self.player.update(&mut self.files, context.input(|input| input.time));
        self.window.intercept_close_request(context, &self.files);
        context.request_repaint_after(FRAME_INTERVAL);
    }

    /// Draws the window's contents.
    pub fn show(&mut self, ui: &mut Ui) {
        self.window.show(ui, &mut self.files, &mut self.player);
    }
}

impl eframe::App for Studio {
    fn logic(&mut self, context: &Context, _: &mut eframe::Frame) {
        self.advance(context);
    }

    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        self.show(ui);
    }
}
