//! The `hearken-studio` command.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use eframe::egui::ViewportBuilder;
use hearken::tools::DocumentError;
use hearken::{Library, SpeakerSettings};
use hearken_studio::Studio;

/// Plays a scene, a script or a patch, and lets you edit it while it plays.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// A scene, a script, a patch, a table, or the name of a built-in patch.
    file: PathBuf,
    /// An audio device, as `hearken devices` lists it.
    #[arg(long)]
    device: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error(transparent)]
    Document(#[from] DocumentError),
    #[error("cannot open a window: {0}")]
    Window(#[from] eframe::Error),
}

fn run_studio(Arguments { file, device }: Arguments) -> Result<(), StartError> {
    let speaker_settings = SpeakerSettings { device, ..SpeakerSettings::default() };
    let studio = Studio::open(&file, Library::standard(), Some(speaker_settings))?;
    let viewport = ViewportBuilder::default().with_inner_size([1440.0, 900.0]).with_min_inner_size([900.0, 560.0]);
    let options = eframe::NativeOptions { viewport, ..eframe::NativeOptions::default() };
    let title = format!("{} - hearken studio", file.display());
    Ok(eframe::run_native(&title, options, Box::new(|_| Ok(Box::new(studio))))?)
}

fn main() -> ExitCode {
    match run_studio(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
