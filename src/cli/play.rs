//! `hearken play`: runs a scene on an audio device.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Duration;

use super::arguments::{DeviceArgs, RunArgs};
use super::interrupt::is_interrupted;
use super::output_files::OutputFiles;
use super::record_sink::is_stdout;
use super::session::{STEP_SECONDS, Session, SessionOptions};
use super::status_display::StatusDisplay;
use super::terminal::{escape_controls, print_stderr};
use super::{CliError, CommandResult};
use crate::scene::{Record, Scene, SceneError};
use crate::{Decibels, Engine, EngineSettings, Frame, Playback, SampleRate, Speaker, SpeakerSettings};

#[derive(Default)]
pub struct PlayOptions<'a> {
    /// Whether scripts are reloaded when their files are saved.
    pub watches: bool,
    pub recording_path: Option<&'a Path>,
}

/// Fails only if `--device` names a device that is unavailable. With no default device, the run uses a silent clock.
fn find_speaker(run_args: &RunArgs, args: &DeviceArgs) -> Result<Speaker, CliError> {
    let layout = run_args.speakers.to_layout();
    let speaker = Speaker::find(SpeakerSettings { device: args.device.clone(), buffer_frames: args.buffer, layout });
    match speaker.absence() {
        Some(reason) if args.device.is_some() => Err(CliError::DeviceUnavailable { reason: reason.clone() }),
        _ => Ok(speaker),
    }
}

/// `load_scene` receives the sample rate of the device.
pub fn play_scene(
    load_scene: impl FnOnce(SampleRate) -> Result<Scene, SceneError>,
    args: &RunArgs,
    device_args: &DeviceArgs,
    PlayOptions { watches, recording_path }: PlayOptions<'_>,
) -> CommandResult {
    let speaker = find_speaker(args, device_args)?;
    let scene = load_scene(speaker.rate())?;
    let mut output_files = OutputFiles::new(scene.iter_inputs());
    let engine = EngineSettings { rate: speaker.rate(), ..EngineSettings::default() };
    let options = SessionOptions { engine, prints_events: true, recording_path };
    let (mut session, renderer) = Session::start(scene, args, options, &mut output_files)?;
    // The first cues are sent before the first frame is rendered, so that the audio matches an offline render.
    session.step()?;
    let is_interactive = io::stdin().is_terminal() && io::stdout().is_terminal() && !is_stdout(args.log.as_deref());
    let mut display = is_interactive.then(|| StatusDisplay::new(&mut session.run)).transpose()?;
    if watches {
        session.run.watch_scripts().map_err(CliError::Watch)?;
    }
    // A finished run continues if an edit or a key can start more audio.
    let awaits_input = watches || display.as_ref().is_some_and(StatusDisplay::has_controls) && args.event.is_empty();
    let playback = speaker.play(renderer).map_err(CliError::Playback)?;

    let step_duration = Duration::from_secs_f64(STEP_SECONDS);
    let mut end = session.run.end();
    let end = loop {
        std::thread::sleep(step_duration);
        let now = session.run.engine().now();
        let is_quit_requested =
            display.as_mut().is_some_and(|display| display.handle_keys(&mut session.run).is_break());
        if is_quit_requested || is_interrupted() || end.is_none() && !awaits_input && session.run.is_finished() {
            session.run.engine().set_bus_gain("Master", Decibels::SILENCE)?;
            end = Some(end.map_or(now, |end| end.min(now)));
        }
        step_live(&mut session, now, &playback, display.as_mut())?;
        if let Some(end) = end.filter(|end| *end <= now) {
            break end;
        }
    };
    drop(display);
    // The device still has the fade-out in its buffer.
    std::thread::sleep(playback.latency() + step_duration);
    print_playback_warnings(&playback, session.run.engine());
    drop(playback);
    session.finish(end)?;
    session.commit()
}

/// Advances the run, prints its messages and records, and draws the status display below them.
fn step_live(
    session: &mut Session,
    now: Frame,
    playback: &Playback,
    mut display: Option<&mut StatusDisplay>,
) -> Result<(), CliError> {
    let output = session.run.step()?;
    let mut messages = Vec::new();
    for script in session.run.hearken().reloaded_scripts() {
        messages.push(format!("reloaded {}", escape_controls(script.name())));
    }
    for error in output.reload_errors {
        messages.push(format!("{}\nthe old code plays on", CliError::Reload(error).format_report()));
    }
    if let Some(error) = playback.trouble() {
        messages.push(error.to_string());
    }
    if let Some(display) = &mut display
        && (!messages.is_empty() || output.records.iter().any(Record::is_printable))
    {
        display.hide();
    }
    for message in messages {
        print_stderr(message);
    }
    session.add_records(output.records, now)?;
    session.sink.flush_log()?;
    if let Some(display) = display {
        display.refresh(&mut session.run, playback);
    }
    Ok(())
}

fn print_playback_warnings(playback: &Playback, engine: &Engine) {
    for (count, message) in [
        (playback.underruns(), "the device ran out of audio; `--buffer` requests a larger buffer"),
        (engine.starvation_count(), "a streamed file could not be read in time"),
        (engine.lost_count(), "the report queue overflowed; `render` keeps every report"),
    ] {
        match count {
            0 => {}
            1 => print_stderr(format_args!("warning: once, {message}")),
            _ => print_stderr(format_args!("warning: {count} times, {message}")),
        }
    }
}
