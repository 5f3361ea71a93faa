//! Maps a playhead's position, which only increases, onto a loop that plays forward, backward or in alternation.
//!
//! At the end of an iteration the position moves back. A backward pass lies before the loop's start on that timeline,
//! so a voice that leaves its loop completes the pass, and then plays forward from the loop's start to the clip's end.

use std::ops::Range;

use hearken_core::clip::LoopDirection;

/// Consecutive frames of a clip.
pub struct FrameRun {
    pub first_frame: i64,
    pub length: i64,
    /// Whether the frames after `first_frame` have decreasing indices.
    pub is_backward: bool,
}

impl FrameRun {
    pub fn new_forward(frames: Range<i64>) -> Self {
        Self { first_frame: frames.start, length: frames.end - frames.start, is_backward: false }
    }
}

/// A nonempty loop.
#[derive(Clone, PartialEq)]
pub struct ClipLoop {
    pub frames: Range<i64>,
    pub direction: LoopDirection,
}

impl ClipLoop {
    /// Returns the number of frames in one iteration. A ping-pong loop does not repeat the frames at which it turns.
    pub fn get_period(&self) -> i64 {
        let length = self.frames.end - self.frames.start;
        if self.direction == LoopDirection::PingPong { (2 * length - 2).max(1) } else { length }
    }

    /// Returns the position at which an iteration ends, after the first.
    pub fn get_iteration_end(&self) -> i64 {
        if self.direction == LoopDirection::Reverse { self.frames.start } else { self.frames.end }
    }

    /// Returns the run that starts at `frame`, on a timeline on which the loop repeats forever in both directions.
    pub fn locate_run(&self, frame: i64) -> FrameRun {
        let Range { start, end } = self.frames;
        let period = self.get_period();
        let phase = (frame - start).rem_euclid(period);
        let length = period - phase;
        match self.direction {
            LoopDirection::Reverse => FrameRun { first_frame: start + length - 1, length, is_backward: true },
            _ if start + phase < end => FrameRun::new_forward(start + phase..end),
            _ => FrameRun { first_frame: start + length, length, is_backward: true },
        }
    }
}
