//! Draws a clip's waveform above its spectrogram.

use std::ops::Range;

use embedded_graphics::prelude::Point;
use hearken_core::clip::Clip;
use hearken_core::dsp::spectrogram::Spectrogram;

use super::canvas::{BLUE, Canvas, FOREGROUND, GLYPH_SIZE, GREY, sample_colour_map};

pub const SIZE: Point = Point::new(LEFT_MARGIN + COLUMN_COUNT + 30, 580);
const LEFT_MARGIN: i32 = 50;
const COLUMN_COUNT: i32 = 1100;
const ROW_COUNT: i32 = 390;
const WAVEFORM_HEIGHT: i32 = 120;
const MIN_FREQUENCY_HZ: f32 = 40.0;
const DYNAMIC_RANGE_DB: f32 = 80.0;
/// The FFT is the shortest power of two whose bins are at most this far apart: 1024 frames at 48 kHz.
const MAX_BIN_WIDTH_HZ: usize = 48;
const FREQUENCY_TICKS: [(f32, &str); 5] =
    [(100.0, "100 Hz"), (300.0, "300 Hz"), (1e3, " 1 kHz"), (3e3, " 3 kHz"), (1e4, "10 kHz")];

/// The range has at least one frame, unless the clip is empty.
fn get_column_frames(clip: &Clip, column: i32) -> Range<usize> {
    let get_start = |column: i32| clip.frame_count() * column as usize / COLUMN_COUNT as usize;
    let start = get_start(column);
    start..get_start(column + 1).max(start + 1).min(clip.frame_count())
}

/// Returns the lower edge of `row`, on a logarithmic axis that ends at the Nyquist frequency. Row 0 is the lowest.
fn get_row_frequency_hz(clip: &Clip, row: i32) -> f32 {
    MIN_FREQUENCY_HZ * (clip.sample_rate() as f32 / 2.0 / MIN_FREQUENCY_HZ).powf(row as f32 / ROW_COUNT as f32)
}

/// Returns the peak power in each row of each column, over windows that overlap by half.
fn compute_powers(clip: &Clip) -> Vec<Vec<f32>> {
    let window_frames = (clip.sample_rate() as usize / MAX_BIN_WIDTH_HZ).next_power_of_two();
    let half_window_frames = window_frames / 2;
    let mut spectrogram = Spectrogram::new(window_frames, (0..=ROW_COUNT).map(|row| get_row_frequency_hz(clip, row)));
    let mut columns = vec![vec![0.0; ROW_COUNT as usize]; COLUMN_COUNT as usize];
    for (column, powers) in (0..).zip(&mut columns) {
        for centre in get_column_frames(clip, column).step_by(half_window_frames) {
            let padding = std::iter::repeat_n(0.0, half_window_frames.saturating_sub(centre));
            let samples = clip.mono(centre.saturating_sub(half_window_frames)..clip.frame_count());
            spectrogram.accumulate_peaks(padding.chain(samples), clip.sample_rate(), powers);
        }
    }
    columns
}

/// Draws in a rectangle of [`SIZE`] whose top edge is at `top_y`.
pub fn draw_clip(canvas: &mut Canvas, top_y: i32, title: &str, clip: &Clip) {
    let duration_seconds = clip.frame_count() as f32 / clip.sample_rate() as f32;
    let peak = clip.channels().iter().flatten().fold(1e-10, |peak, sample| sample.abs().max(peak));
    let peak_db = 20.0 * peak.log10();
    let heading = format!("{title}: {duration_seconds:.2} s, peak {peak_db:.1} dB; colours span {DYNAMIC_RANGE_DB} dB");
    canvas.draw_text(Point::new(LEFT_MARGIN, top_y + 8), &heading, FOREGROUND);
    draw_waveform(canvas, top_y + 28, clip, peak);
    let bottom_y = top_y + 38 + WAVEFORM_HEIGHT + ROW_COUNT;
    draw_spectrogram(canvas, bottom_y, clip);
    draw_frequency_axis(canvas, bottom_y, clip);
    draw_time_axis(canvas, bottom_y, duration_seconds);
}

/// Draws each column from its lowest to its highest sample, normalized to `peak`.
fn draw_waveform(canvas: &mut Canvas, top_y: i32, clip: &Clip, peak: f32) {
    canvas.draw_panel(Point::new(LEFT_MARGIN, top_y), Point::new(COLUMN_COUNT - 1, WAVEFORM_HEIGHT));
    let centre_y = top_y + WAVEFORM_HEIGHT / 2;
    for column in 0..COLUMN_COUNT {
        let samples = clip.channels().iter().flat_map(|channel| &channel[get_column_frames(clip, column)]).copied();
        let [min, max] = [samples.clone().reduce(f32::min), samples.reduce(f32::max)].map(|sample| {
            let height = sample.unwrap_or(0.0) / peak * WAVEFORM_HEIGHT as f32 / 2.0;
            Point::new(LEFT_MARGIN + column, centre_y - height as i32)
        });
        canvas.draw_line(min, max, BLUE);
    }
}

fn draw_spectrogram(canvas: &mut Canvas, bottom_y: i32, clip: &Clip) {
    let columns = compute_powers(clip);
    // The floor avoids a division by zero for silence.
    let max_power = columns.iter().flatten().copied().fold(1e-25, f32::max);
    for (column, powers) in (0..).zip(&columns) {
        for (row, power) in (0..).zip(powers) {
            let level_db = 10.0 * (power / max_power).log10();
            let colour = sample_colour_map(1.0 + level_db / DYNAMIC_RANGE_DB);
            canvas.set_pixel(Point::new(LEFT_MARGIN + column, bottom_y - row), colour);
        }
    }
}

fn draw_frequency_axis(canvas: &mut Canvas, bottom_y: i32, clip: &Clip) {
    for (frequency_hz, label) in FREQUENCY_TICKS {
        if let Some(row) = (0..ROW_COUNT).find(|row| get_row_frequency_hz(clip, *row) >= frequency_hz) {
            let y = bottom_y - row;
            canvas.draw_text(Point::new(6, y - GLYPH_SIZE.y / 2), label, GREY);
            canvas.draw_line(Point::new(LEFT_MARGIN - 5, y), Point::new(LEFT_MARGIN - 1, y), GREY);
        }
    }
}

/// The interval between ticks is the first of 1, 2, 5, 10, 20… ms that is at least a tenth of the duration.
fn draw_time_axis(canvas: &mut Canvas, bottom_y: i32, duration_seconds: f32) {
    let mut intervals_ms = (0..8).flat_map(|exponent| [1, 2, 5].map(|digit| digit * 10_u32.pow(exponent)));
    let interval_ms = intervals_ms.find(|interval| *interval as f32 >= duration_seconds * 100.0).unwrap_or(u32::MAX);
    for milliseconds in (0..=(duration_seconds * 1000.0) as u32).step_by(interval_ms as usize) {
        let seconds = milliseconds as f32 / 1000.0;
        let x = LEFT_MARGIN + (seconds / duration_seconds * COLUMN_COUNT as f32) as i32;
        canvas.draw_line(Point::new(x, bottom_y + 1), Point::new(x, bottom_y + 5), GREY);
        canvas.draw_text(Point::new(x - GLYPH_SIZE.x, bottom_y + 7), &format!("{seconds} s"), GREY);
    }
}
