//! `hearken replay`: reproduces the audio and the log of a recording.

use std::path::Path;

use super::arguments::BitDepth;
use super::output_files::OutputFiles;
use super::record_sink::RecordSink;
use super::terminal::print_stderr;
use super::wav::WavOutput;
use super::{CommandResult, create_project};
use crate::scene::NameTable;
use crate::{Event, Frame, Replay};

pub fn replay_recording(recording_path: &Path, wav_path: Option<&Path>, log_path: Option<&Path>) -> CommandResult {
    let mut project = create_project();
    let mut replay = Replay::open(recording_path, &mut project).map_err(Box::new)?;
    let rate = replay.rate();
    let layout = replay.layout();
    let mut output_files = OutputFiles::new(project.files().chain([recording_path]));
    let mut sink = RecordSink::new(log_path, log_path.is_none(), &mut output_files)?;
    let mut wav =
        wav_path.map(|path| WavOutput::create(&mut output_files, path, rate, layout, BitDepth::Float32)).transpose()?;
    let mut names = NameTable::default();
    let mut frame_count = 0;
    while let Some(update) = replay.step().map_err(Box::new)? {
        frame_count += (replay.audio().len() / layout.channels()) as u64;
        if let Some(wav) = &mut wav {
            wav.check_length(frame_count)?;
            wav.write_samples(replay.audio())?;
        }
        names.generate_names(&update, |object| replay.script_of(object));
        let last_seconds = rate.seconds(Frame(frame_count.saturating_sub(1)));
        let mut records = Vec::new();
        for event in update.into_events() {
            match event {
                Event::Report(report) => records.extend(names.convert_report(report, rate)),
                Event::News(news) => {
                    records.extend(names.convert_news(news).and_then(|record| record.clip_to_end(last_seconds)))
                }
                Event::Error(error) => print_stderr(error),
            }
        }
        sink.add_records(records, rate.seconds(Frame(frame_count)))?;
    }
    if let Some(wav) = wav {
        wav.finish()?.commit()?;
    }
    sink.commit()
}
