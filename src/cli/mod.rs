//! The `hearken` command. Each subcommand has a module, and this one dispatches to them.

mod arguments;
mod check;
mod controls;
mod disassembly;
mod error;
mod event_printer;
mod inspect;
mod interrupt;
mod learn;
mod lsp;
mod map;
mod midi_export;
mod new;
mod offline_driver;
mod output_files;
mod pack;
mod play;
mod plot;
mod plugins;
mod record_sink;
mod reference;
mod render;
mod replay;
mod session;
mod sounds;
mod status_display;
mod terminal;
mod trace;
mod wav;

use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::scene::{DEMOS, Scene, SceneError};
use crate::{SampleRate, Speaker};
use arguments::{Cli, Command, DemoArgs, Language, RenderArgs, SoundsCommand};
use error::CliError;
use play::PlayOptions;
use plugins::create_project;
use terminal::{escape_controls, print_stderr, print_stdout};

/// `Ok(ExitCode::FAILURE)` means that the command ran to its end, and has already printed faults or errors.
type CommandResult = Result<ExitCode, CliError>;

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let Cli { plugin, command } = Cli::parse();
    interrupt::install_handler();
    plugins::load_plugins(&plugin).and_then(|()| run_command(command)).unwrap_or_else(|error| {
        print_stderr(error.format_report());
        ExitCode::FAILURE
    })
}

fn run_command(command: Command) -> CommandResult {
    match command {
        Command::Demo(args) => run_demo(args),
        Command::New { directory, rust } => new::create_starter_project(&directory, rust),
        Command::Play { file, watch, run, record, device } => {
            let options = PlayOptions { watches: watch, recording_path: record.record.as_deref() };
            play::play_scene(|rate| load_scene(&file, rate), &run, &device, options)
        }
        Command::Render { file, render, run, record } => {
            let scene = load_scene(&file, render.rate)?;
            render::render_scene(scene, &run, &render, record.record.as_deref(), run.log.is_none())
        }
        Command::Check { files } => Ok(check::check_files(&files)),
        Command::Inspect { file, output: Some(output), run, .. } => plot::plot_file(&file, &output, &run),
        Command::Inspect { file, json, layers, .. } => {
            print_stdout(&inspect::describe_file(&file, json, &layers.to_walls())?)
        }
        Command::Trace(args) => print_stdout(&trace::describe_paths(&args)?),
        Command::Map(args) => map::plot_scene(args),
        Command::Sounds(SoundsCommand::Build(args)) => sounds::build_library(&args),
        Command::Bindings { files, lang } => print_stdout(&match lang {
            Language::Rust => hearken_bindings::rust(create_project(), files)?,
            Language::C => hearken_bindings::c(create_project(), files)?,
        }),
        Command::Pack { files, output } => pack::write_bank(&files, &output),
        Command::Replay { recording, output, log } => {
            replay::replay_recording(&recording, output.as_deref(), log.as_deref())
        }
        Command::Learn(args) => learn::train_models(&args),
        Command::Devices => print_stdout(&format_devices()),
        Command::Reference => print_stdout(&reference::generate_reference()?),
        Command::Lsp { .. } => {
            lsp::serve()?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hearken", &mut script);
            print_stdout(&String::from_utf8_lossy(&script))
        }
    }
}

fn run_demo(DemoArgs { name, output, run, device }: DemoArgs) -> CommandResult {
    let demo = DEMOS.iter().find(|demo| demo.name == name).expect("clap has checked the name");
    print_stderr(demo.introduction);
    if output.is_some() {
        let render = RenderArgs { output, ..RenderArgs::default() };
        render::render_scene(demo.load_scene(render.rate)?, &run, &render, None, true)
    } else {
        play::play_scene(|rate| demo.load_scene(rate), &run, &device, PlayOptions::default())
    }
}

/// Loads a scene with the units of the plugins.
fn load_scene(path: &Path, rate: SampleRate) -> Result<Scene, SceneError> {
    Scene::load(create_project(), path, rate)
}

fn format_devices() -> String {
    let format_line =
        |(id, description): (String, String)| format!("{}\t{}\n", escape_controls(&id), escape_controls(&description));
    Speaker::list().into_iter().map(format_line).collect()
}
