//! A triggered stereo oscilloscope with an automatic vertical scale.

use std::collections::VecDeque;

use eframe::egui::{Align2, Painter, vec2};

use super::paint_axis_label;
use crate::history::push_bounded;
use crate::theme::{CARD, GREEN, TEAL};

const VISIBLE_FRAME_COUNT: usize = 1024;
/// The vertical scale does not magnify signals below this amplitude, which is -40 dB.
const MIN_PEAK: f32 = 0.01;
const HEADROOM_RATIO: f32 = 1.1;
/// The factor by which the vertical scale can shrink in each UI frame.
const SCALE_DECAY: f32 = 0.98;

#[derive(Default)]
pub struct Oscilloscope {
    /// Twice the visible length, so that a full trace follows any trigger in the first half.
    frames: VecDeque<[f32; 2]>,
    /// The amplitude at the top of the plot.
    full_scale: f32,
}

impl Oscilloscope {
    pub fn push_frame(&mut self, frame: [f32; 2]) {
        push_bounded(&mut self.frames, frame, 2 * VISIBLE_FRAME_COUNT);
    }

    pub fn paint(&mut self, painter: &Painter) {
        let frames = self.frames.make_contiguous();
        let start = find_trigger(frames);
        let visible_frames = &frames[start..frames.len().min(start + VISIBLE_FRAME_COUNT)];
        let peak = visible_frames.iter().flatten().map(|sample| sample.abs()).fold(MIN_PEAK, f32::max);
        self.full_scale = (SCALE_DECAY * self.full_scale).max(HEADROOM_RATIO * peak);

        let rect = painter.clip_rect();
        painter.hline(rect.x_range(), rect.center().y, (1.0, CARD));
        for (channel, color) in [(1, TEAL.gamma_multiply(0.5)), (0, GREEN)] {
            let points = visible_frames.iter().enumerate().map(|(index, frame)| {
                let x_fraction = index as f32 / VISIBLE_FRAME_COUNT as f32;
                rect.lerp_inside([x_fraction, 0.5 - 0.5 * frame[channel] / self.full_scale])
            });
            painter.line(points.collect(), (1.2, color));
        }
        let label = format!("{:.0} dB", 20.0 * self.full_scale.log10());
        paint_axis_label(painter, rect.left_top() + vec2(4.0, 2.0), Align2::LEFT_TOP, &label);
    }
}

/// Returns the index of the steepest rising zero crossing of the left channel. A periodic signal that is drawn from
/// there is stationary.
fn find_trigger(frames: &[[f32; 2]]) -> usize {
    let slopes = frames.array_windows().take(VISIBLE_FRAME_COUNT).map(|&[[sample, _], [next_sample, _]]| {
        if sample <= 0.0 && next_sample > 0.0 { next_sample - sample } else { 0.0 }
    });
    slopes.enumerate().max_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(0, |(index, _)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trigger_is_steepest_rising_zero_crossing() {
        let frames = [-0.1, 0.1, 0.9, -0.9, -0.2, 0.3, -0.1].map(|left| [left, 0.0]);
        assert_eq!(find_trigger(&frames), 4);
        assert_eq!(find_trigger(&[]), 0);
    }
}
