//! Offline runs: `hearken render`, and the captures that plots are made from.

use std::path::Path;
use std::process::ExitCode;

use hearken_core::clip::Clip;

use super::arguments::{RenderArgs, RunArgs};
use super::midi_export::MidiExporter;
use super::offline_driver::OfflineDriver;
use super::output_files::{OutputFiles, create_directory};
use super::session::{Session, SessionOptions};
use super::terminal::print_stderr;
use super::wav::WavOutput;
use super::{CliError, CommandResult};
use crate::scene::{Record, Run, Scene};
use crate::{EngineSettings, SoundLibrary};

/// The length at which a render with no duration is stopped, and the longest audio that is plotted.
const MAX_RENDER_SECONDS: f64 = 600.0;
/// The length at which the audio for a plot is stopped, if it has no duration.
const DEFAULT_PLOT_SECONDS: f64 = 5.0;
/// The length at which the search for a map's emission is stopped, if the scene has no duration.
const DEFAULT_MAP_SECONDS: f64 = 60.0;

/// Creates a driver with no stems, which stops at the run's end, or after `default_seconds` if the run has none.
fn create_driver(run: &Run, default_seconds: f64, args: &RenderArgs) -> OfflineDriver {
    let max_frames = run.end().map_or(run.rate().frames(default_seconds), |end| end.0);
    OfflineDriver { max_frames, chunk_frames: args.chunk.into(), stem_count: 0 }
}

/// Returns the file of the mix, if there is one, followed by the file of each stem.
fn create_tracks(
    run: &mut Run,
    run_args: &RunArgs,
    args: &RenderArgs,
    output_files: &mut OutputFiles,
) -> Result<Vec<Option<WavOutput>>, CliError> {
    let mut paths = vec![args.output.clone()];
    if let Some(directory) = &args.stems {
        create_directory(directory)?;
        paths.extend(run.engine().buses().map(|bus| Some(directory.join(format!("{bus}.wav")))));
    }
    let layout = run_args.speakers.to_layout();
    let mut create_wav = |path: &Path| WavOutput::create(output_files, path, args.rate, layout, args.bits);
    paths.iter().map(|path| path.as_deref().map(&mut create_wav).transpose()).collect()
}

pub fn render_scene(
    scene: Scene,
    run_args: &RunArgs,
    args: &RenderArgs,
    recording_path: Option<&Path>,
    prints_events: bool,
) -> CommandResult {
    let mut output_files = OutputFiles::new(scene.iter_inputs());
    // A recording stores this setting, so the replay of an inaudible run would be silent. An inaudible run also skips
    // one-shot voices, and a MIDI file needs the times at which those are stopped.
    let is_audible = args.output.is_some() || args.stems.is_some() || args.midi.is_some() || recording_path.is_some();
    let engine = EngineSettings { rate: args.rate, is_audible, is_live: false, ..EngineSettings::default() };
    let options = SessionOptions { engine, prints_events, recording_path };
    let (mut session, renderer) = Session::start(scene, run_args, options, &mut output_files)?;
    let midi_file = args.midi.as_deref().map(|path| output_files.create_file(path)).transpose()?;
    if midi_file.is_some() {
        session.midi_exporter = Some(MidiExporter::new(&mut session.run));
    }
    // The first step adds the level's reverb bus, which needs a stem too.
    session.step()?;

    let mut tracks = create_tracks(&mut session.run, run_args, args, &mut output_files)?;
    let driver =
        OfflineDriver { stem_count: tracks.len() - 1, ..create_driver(&session.run, MAX_RENDER_SECONDS, args) };
    for wav in tracks.iter().flatten() {
        wav.check_length(driver.max_frames)?;
    }
    let end = driver.render(&mut session, renderer, |track_index, samples| {
        if let Some(wav) = &mut tracks[track_index] {
            wav.write_samples(samples)?;
        }
        Ok(())
    })?;
    if session.run.end().is_none() && end.0 == driver.max_frames {
        print_stderr(format_args!(
            "warning: the run had not ended after {MAX_RENDER_SECONDS} s, so it was stopped; `--duration` sets a length"
        ));
    }

    // Every file is completed before any is committed, so that a failure replaces none.
    let mut outputs = tracks.into_iter().flatten().map(WavOutput::finish).collect::<Result<Vec<_>, _>>()?;
    if let Some((exporter, (output, file))) = session.midi_exporter.as_ref().zip(midi_file) {
        exporter.write_file(&session.run, end, file).map_err(|error| output.error(error))?;
        outputs.push(output);
    }
    session.finish(end)?;
    let exit_code = session.commit()?;
    for output in outputs {
        output.commit()?;
    }
    Ok(exit_code)
}

/// Renders at most two channels into memory. The exit code is a failure if a script faulted.
pub fn capture_audio(
    scene: Scene,
    args: &RunArgs,
    output_files: &mut OutputFiles,
) -> Result<(Clip, ExitCode), CliError> {
    let engine = EngineSettings { is_live: false, ..EngineSettings::default() };
    let options = SessionOptions { engine, ..SessionOptions::default() };
    let (mut session, renderer) = Session::start(scene, args, options, output_files)?;
    let driver = create_driver(&session.run, DEFAULT_PLOT_SECONDS, &RenderArgs::default());
    if driver.max_frames > engine.rate.frames(MAX_RENDER_SECONDS) {
        return Err(CliError::PlotTooLong { max_seconds: MAX_RENDER_SECONDS });
    }
    let channel_count = args.speakers.to_layout().channels();
    let mut channels = vec![Vec::new(); channel_count.min(2)];
    let end = driver.render(&mut session, renderer, |_, samples| {
        for (index, channel) in channels.iter_mut().enumerate() {
            channel.extend(samples.iter().skip(index).step_by(channel_count));
        }
        Ok(())
    })?;
    session.finish(end)?;
    Ok((Clip::new(engine.rate.hertz(), channels), session.commit()?))
}

/// The results of hearing in one run.
pub struct HearingCapture {
    /// The emissions, percepts and arrivals.
    pub records: Vec<Record>,
    pub library: SoundLibrary,
    /// A failure if a script faulted.
    pub exit_code: ExitCode,
}

/// Runs a scene with no mix.
pub fn capture_hearing(
    scene: Scene,
    args: &RunArgs,
    output_files: &mut OutputFiles,
) -> Result<HearingCapture, CliError> {
    let engine = EngineSettings { is_live: false, is_audible: false, ..EngineSettings::default() };
    let options = SessionOptions { engine, ..SessionOptions::default() };
    let (mut session, renderer) = Session::start(scene, args, options, output_files)?;
    session.hearing_records = Some(Vec::new());
    let driver = create_driver(&session.run, DEFAULT_MAP_SECONDS, &RenderArgs::default());
    let end = driver.render(&mut session, renderer, |_, _| Ok(()))?;
    session.finish(end)?;
    let records = session.hearing_records.take().unwrap_or_default();
    let library = session.run.get_library();
    Ok(HearingCapture { records, library, exit_code: session.commit()? })
}
