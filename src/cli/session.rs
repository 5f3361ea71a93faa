//! What live and offline runs share: applying the command line to a scene, and writing the log and the recording.

use std::fs::File;
use std::path::Path;

use super::arguments::{RunArgs, Speakers};
use super::midi_export::MidiExporter;
use super::output_files::OutputFiles;
use super::record_sink::RecordSink;
use super::terminal::{print_stderr, print_warnings};
use super::{CliError, CommandResult, interrupt};
use crate::atomic_file::AtomicFile;
use crate::scene::{CueKind, Record, RecordKind, Run, RunSettings, Scene};
use crate::{EngineSettings, Frame, Limits, Renderer};

/// The interval between steps, which is that of a game at 60 frames per second.
pub const STEP_SECONDS: f64 = 1.0 / 60.0;

/// The settings that a subcommand chooses, in addition to its [`RunArgs`].
#[derive(Default)]
pub struct SessionOptions<'a> {
    pub engine: EngineSettings,
    /// Whether events other than faults are printed.
    pub prints_events: bool,
    pub recording_path: Option<&'a Path>,
}

pub struct Session {
    pub run: Run,
    pub sink: RecordSink,
    pub midi_exporter: Option<MidiExporter>,
    /// If it is `Some`, it collects the emissions, percepts and arrivals.
    pub hearing_records: Option<Vec<Record>>,
    /// The run opens the file again by its path. This handle stays open, since closing a pipe would end its reader.
    recording: Option<(AtomicFile, File)>,
}

fn add_cues(scene: &mut Scene, args: &RunArgs) -> Result<(), CliError> {
    for (kind, option, cues) in [(CueKind::Set, "--set", &args.set), (CueKind::Event, "--event", &args.event)] {
        for cue in cues {
            if let Err(error) = scene.add_cue(kind, cue) {
                return Err(CliError::Cue { option, text: cue.text.clone(), source: Box::new(error) });
            }
        }
    }
    Ok(())
}

impl Session {
    /// Starts `scene`. The caller drives the renderer.
    pub fn start(
        mut scene: Scene,
        args: &RunArgs,
        options: SessionOptions<'_>,
        output_files: &mut OutputFiles,
    ) -> Result<(Self, Renderer), CliError> {
        let sink = RecordSink::new(args.log.as_deref(), options.prints_events, output_files)?;
        let recording = options.recording_path.map(|path| output_files.create_file(path)).transpose()?;
        print_warnings(&scene.warnings);
        add_cues(&mut scene, args)?;
        scene.ceiling = args.ceiling.or(scene.ceiling);
        interrupt::enable_polling();
        let settings = RunSettings {
            engine: EngineSettings {
                seed: args.seed.or(scene.seed).unwrap_or(options.engine.seed),
                limits: Limits { threads: args.threads, depth: args.depth, budget: args.budget },
                voices: args.voices,
                layout: args.speakers.to_layout(),
                ..options.engine
            },
            explains: args.explain,
            end: args.duration.or(scene.duration).map(|time| time.to_frame(options.engine.rate)),
            recording: recording.as_ref().map(|(output, _)| output.write_path().to_owned()),
        };
        let (mut run, renderer) = Run::new(scene, settings)?;
        run.engine().set_headphones(args.speakers == Speakers::Headphones);
        run.hearken().set_profiling(args.profile);
        Ok((Self { run, sink, midi_exporter: None, hearing_records: None, recording }, renderer))
    }

    /// Advances a run whose scripts are not watched, and outputs its records.
    pub fn step(&mut self) -> Result<(), CliError> {
        let now = self.run.engine().now();
        let records = self.run.step()?.records;
        if let Some(exporter) = &mut self.midi_exporter {
            exporter.add_beats(self.run.engine().beats());
            exporter.add_records(&records);
        }
        self.add_records(records, now)
    }

    /// Outputs the records that have arrived by the frame `now`.
    pub fn add_records(&mut self, records: Vec<Record>, now: Frame) -> Result<(), CliError> {
        if let Some(hearing_records) = &mut self.hearing_records {
            let is_from_hearing = |record: &&Record| {
                matches!(record.kind, RecordKind::Emission { .. } | RecordKind::Percept(_) | RecordKind::Arrival { .. })
            };
            hearing_records.extend(records.iter().filter(is_from_hearing).cloned());
        }
        self.sink.add_records(records, self.run.rate().seconds(now))
    }

    /// Ends the run at the frame `end`, outputs its final records, and prints the profile if there is one.
    pub fn finish(&mut self, end: Frame) -> Result<(), CliError> {
        self.sink.progress_bar = None;
        let records = self.run.finish(end)?;
        self.add_records(records, end)?;
        let profile = self.run.hearken().take_profile();
        if profile.audio_seconds > 0.0 {
            print_stderr(profile);
        }
        Ok(())
    }

    /// Commits the log and the recording of a finished run, and returns a failure code if a script faulted.
    pub fn commit(self) -> CommandResult {
        let exit_code = self.sink.commit()?;
        if let Some((output, _)) = self.recording {
            output.commit()?;
        }
        Ok(exit_code)
    }
}
