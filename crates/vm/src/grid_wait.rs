//! Waits for a line of a musical grid, which follow that grid when the bars are reset or the metre changes.

use crate::tempo::{Metre, Steps};

/// The distance between the lines of a grid.
#[derive(Clone, Copy, Debug)]
enum Spacing {
    Steps(Steps),
    /// A whole number of bars, whatever their length.
    Bars(i64),
}

/// The grid line that a call of `Until` or `Align` has selected.
#[derive(Clone, Copy, Debug)]
pub struct GridLine {
    spacing: Spacing,
    /// The first position that the call accepts.
    earliest_position: Steps,
    pub position: Steps,
}

impl GridLine {
    /// Finds the first line at or after `earliest_position` of the grid with the spacing `grid`.
    pub fn new(metre: Metre, earliest_position: Steps, grid: Steps) -> Self {
        let is_whole_bars = grid % metre.bar_length == 0;
        let spacing = if is_whole_bars { Spacing::Bars(grid / metre.bar_length) } else { Spacing::Steps(grid) };
        Self { spacing, earliest_position, position: metre.find_grid_line(earliest_position, grid) }
    }

    /// Moves this line to the first line of the new `metre` that is at or after `start`.
    pub fn realign(&mut self, metre: Metre, start: Steps) {
        let grid = match self.spacing {
            Spacing::Steps(steps) => steps,
            Spacing::Bars(count) => count * metre.bar_length,
        };
        self.position = metre.find_grid_line(start.max(self.earliest_position), grid);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tempo::{STEPS_PER_BEAT, beats_to_steps, steps_to_beats};

    #[test]
    fn realigned_line_is_on_grid_of_new_metre() {
        let four_four = Metre { origin: 0, first_bar: 0, bar_length: 4 * STEPS_PER_BEAT };
        // Bar 1 starts at beat 2.5, and has 3 beats.
        let three_four = Metre { origin: beats_to_steps(2.5), first_bar: 1, bar_length: 3 * STEPS_PER_BEAT };
        for (earliest, grid, expected) in [(1.0, 4.0, 2.5), (1.0, 16.0, 11.5), (2.6, 4.0, 5.5), (2.6, 1.0, 3.5)] {
            let mut line = GridLine::new(four_four, beats_to_steps(earliest), beats_to_steps(grid));
            line.realign(three_four, three_four.origin);
            assert_eq!(steps_to_beats(line.position), expected, "earliest position {earliest}, grid {grid}");
        }
    }
}
