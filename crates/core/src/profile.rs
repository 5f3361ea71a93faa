//! CPU time profiles.

use std::fmt;

/// The category of a [`Cost`].
#[doc(alias = "category")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The scripts and the audio files of all instances of one `soundobject`.
    Object,
    /// All voices of one patch, across all objects.
    Patch,
    /// The remaining work of the audio thread: channels, spatialization and buses.
    Mixer,
    /// One stage of hearing.
    Hearing,
}

/// The processing time of one object type, patch or stage.
#[derive(Clone, Debug, PartialEq)]
pub struct Cost {
    /// The category.
    pub part: Part,
    /// The name of the object type, patch or stage.
    pub name: String,
    /// The wall-clock time, in seconds.
    pub seconds: f64,
}

/// Processing times since profiling started or the previous profile was taken. `Display` formats them as a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The duration of the audio that was rendered in that interval, in seconds.
    pub audio_seconds: f64,
    /// The costs, in descending order of time.
    pub costs: Vec<Cost>,
    /// The processing time of the slowest block of 64 frames, in seconds.
    pub slowest_block: f64,
    /// The processing time of the slowest hearing update, in seconds.
    pub slowest_hearing: f64,
}

impl Profile {
    /// Adds `seconds` to the cost that `part` and `name` identify. A new cost is created only for a positive time.
    #[doc(hidden)]
    pub fn add(&mut self, part: Part, name: &str, seconds: f64) {
        if let Some(cost) = self.costs.iter_mut().find(|cost| cost.part == part && cost.name == name) {
            cost.seconds += seconds;
        } else if seconds > 0.0 {
            self.costs.push(Cost { part, name: name.to_owned(), seconds });
        }
    }

    /// Merges two profiles that cover the same time interval.
    #[doc(alias = "merge")]
    pub fn with(mut self, other: Self) -> Self {
        for cost in &other.costs {
            self.add(cost.part, &cost.name, cost.seconds);
        }
        self.costs.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        Self {
            audio_seconds: self.audio_seconds.max(other.audio_seconds),
            slowest_block: self.slowest_block.max(other.slowest_block),
            slowest_hearing: self.slowest_hearing.max(other.slowest_hearing),
            ..self
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut write_row = |seconds: f64, label: &dyn fmt::Display| {
            let percent = 100.0 * seconds / self.audio_seconds.max(1e-9);
            writeln!(f, "{:10.2} ms {percent:7.2}%  {label}", 1000.0 * seconds)
        };
        let total_seconds = self.costs.iter().map(|cost| cost.seconds).sum();
        write_row(total_seconds, &format_args!("of one core, over {:.2} s", self.audio_seconds))?;
        for Cost { part, name, seconds } in &self.costs {
            write_row(*seconds, &format_args!("{:8} {}", format!("{part:?}").to_lowercase(), name.escape_debug()))?;
        }
        write!(
            f,
            "slowest block {:.3} ms, slowest update of hearing {:.3} ms",
            1000.0 * self.slowest_block,
            1000.0 * self.slowest_hearing
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merge_sums_matching_costs_and_sorts_descending() {
        let mut first = Profile { audio_seconds: 2.0, ..Profile::default() };
        first.add(Part::Mixer, "buses", 0.5);
        first.add(Part::Patch, "Bell", 0.25);
        first.add(Part::Patch, "Unused", 0.0);
        let mut second = Profile { audio_seconds: 1.0, ..Profile::default() };
        second.add(Part::Patch, "Bell", 0.5);
        let merged = first.with(second);
        let costs: Vec<_> = merged.costs.iter().map(|cost| (cost.name.as_str(), cost.seconds)).collect();
        assert_eq!(costs, [("Bell", 0.75), ("buses", 0.5)]);
        assert!(merged.to_string().starts_with("   1250.00 ms   62.50%  of one core, over 2.00 s\n"));
    }
}
