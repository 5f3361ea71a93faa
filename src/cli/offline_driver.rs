//! Drives a renderer with no audio device, alternating with the steps of a run.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::CliError;
use super::interrupt::is_interrupted;
use super::session::{STEP_SECONDS, Session};
use crate::{Frame, Renderer};

/// The progress bar appears after rendering has taken this long.
const PROGRESS_DELAY: Duration = Duration::from_secs(1);

pub struct OfflineDriver {
    /// The run stops after this many frames at the latest.
    pub max_frames: u64,
    /// The size of the buffers that are requested from the renderer.
    pub chunk_frames: u64,
    /// The number of buses that are captured as stems.
    pub stem_count: usize,
}

impl OfflineDriver {
    /// Renders until the run ends, and returns the frame on which it ended.
    ///
    /// `write_track` receives a track index and interleaved samples. Track 0 is the mix, and the stems follow it.
    pub fn render(
        &self,
        session: &mut Session,
        mut renderer: Renderer,
        mut write_track: impl FnMut(usize, &[f32]) -> Result<(), CliError>,
    ) -> Result<Frame, CliError> {
        // If anything has a position, steps fall on fixed frames, so that the audio does not depend on the chunk size.
        let step_alignment = if session.run.is_static() { self.chunk_frames } else { 1 };
        let step_frames = session.run.rate().frames(STEP_SECONDS).next_multiple_of(step_alignment);
        let has_duration = session.run.end().is_some();
        let channel_count = renderer.layout().channels();
        let start_time = Instant::now();
        let mut mix = Vec::new();
        let mut stems = vec![Vec::new(); self.stem_count];
        let mut rendered_frames = 0;
        loop {
            session.step()?;
            while renderer.flush() {
                session.step()?;
            }
            if is_interrupted() {
                return Err(CliError::Interrupted);
            }
            if session.run.engine().starvation_count() > 0 {
                return Err(CliError::StreamStarved);
            }
            if rendered_frames == self.max_frames || !has_duration && session.run.is_finished() {
                return Ok(Frame(rendered_frames));
            }
            if start_time.elapsed() > PROGRESS_DELAY {
                show_progress(session, Frame(rendered_frames));
            }

            let frame_count = step_frames.min(self.max_frames - rendered_frames);
            let start = mix.len();
            mix.resize(start + frame_count as usize * channel_count, 0.0);
            for chunk in mix[start..].chunks_mut(self.chunk_frames as usize * channel_count) {
                render_chunk(&mut renderer, chunk, &mut stems);
            }
            rendered_frames += frame_count;

            // With no duration, silence is buffered until audio follows it, so that trailing silence is not written.
            let silent_frames =
                if has_duration { 0 } else { rendered_frames.saturating_sub(session.run.engine().idle_since().0) };
            let ready_samples = mix.len().saturating_sub(silent_frames as usize * channel_count);
            for (track_index, samples) in std::iter::once(&mut mix).chain(&mut stems).enumerate() {
                write_track(track_index, samples.drain(..ready_samples).as_slice())?;
            }
        }
    }
}

/// Fills `chunk` with the mix, and appends each bus's interleaved samples to its stem.
fn render_chunk(renderer: &mut Renderer, chunk: &mut [f32], stems: &mut [Vec<f32>]) {
    if stems.is_empty() {
        let channel_count = renderer.layout().channels();
        renderer.render_interleaved(chunk, channel_count);
        return;
    }
    renderer.render_with_stems(chunk, |bus_index, channels| {
        if let Some(stem) = stems.get_mut(bus_index) {
            for frame in 0..channels[0].len() {
                stem.extend(channels.iter().map(|channel| channel[frame]));
            }
        }
    });
}

fn show_progress(session: &mut Session, position: Frame) {
    let rate = session.run.rate();
    let total_seconds = session.run.end().map(|end| rate.seconds(end));
    let bar = session.sink.progress_bar.get_or_insert_with(|| create_progress_bar(total_seconds));
    bar.set_position(rate.seconds(position) as u64);
}

/// The bar is drawn only if stderr is a terminal.
fn create_progress_bar(total_seconds: Option<f64>) -> ProgressBar {
    let (bar, template) = match total_seconds {
        Some(seconds) => (ProgressBar::new(seconds as u64), "{wide_bar} {pos} of {len} s, {eta} left"),
        None => (ProgressBar::no_length(), "{pos} s rendered"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}
