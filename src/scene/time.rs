//! The time syntax of scenes and of the command line.

use std::str::FromStr;

use serde::Deserialize;

use crate::{Frame, SampleRate};

/// One year, which is well within the range of frame counts and clocks.
const MAX_SECONDS: f64 = 365.0 * 86_400.0;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Time {
    Seconds(f64),
    Samples(u64),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TimeError {
    #[error("a time is a non-negative number and a unit, such as `2s`, `250ms` or `4800samples`")]
    Syntax,
    #[error("a time can be at most a year")]
    TooLong,
    #[error("a time has a unit and is in quotes, such as \"2s\" or \"250ms\"")]
    NotAString,
}

impl Time {
    pub fn to_frame(self, rate: SampleRate) -> Frame {
        Frame(match self {
            Self::Seconds(seconds) => rate.frames(seconds),
            Self::Samples(samples) => samples,
        })
    }

    /// Returns the time in seconds, rounded to a whole frame.
    pub fn to_seconds(self, rate: SampleRate) -> f64 {
        rate.seconds(self.to_frame(rate))
    }
}

impl Default for Time {
    fn default() -> Self {
        Self::Samples(0)
    }
}

impl FromStr for Time {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
        let number = number.trim_end_matches([':', ' ']).parse::<f64>().ok().filter(|number| *number >= 0.0);
        let time = match (number, unit) {
            (Some(seconds), "s") => Self::Seconds(seconds),
            (Some(milliseconds), "ms") => Self::Seconds(milliseconds / 1000.0),
            (Some(samples), "samples") if samples.fract() == 0.0 => Self::Samples(samples as u64),
            _ => return Err(TimeError::Syntax),
        };
        if time.to_seconds(SampleRate::STANDARD) <= MAX_SECONDS { Ok(time) } else { Err(TimeError::TooLong) }
    }
}

impl TryFrom<toml::Value> for Time {
    type Error = TimeError;

    fn try_from(value: toml::Value) -> Result<Self, TimeError> {
        value.as_str().ok_or(TimeError::NotAString)?.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_parses() {
        assert_eq!("2s".parse(), Ok(Time::Seconds(2.0)));
        assert_eq!(" 250::ms ".parse(), Ok(Time::Seconds(0.25)));
        assert_eq!("4800 samples".parse(), Ok(Time::Samples(4800)));
    }

    #[test]
    fn invalid_times_are_rejected() {
        for text in ["", "2", "s", "-1s", "1.5samples", "2h"] {
            assert_eq!(text.parse::<Time>(), Err(TimeError::Syntax), "{text}");
        }
        assert_eq!("1e9s".parse::<Time>(), Err(TimeError::TooLong));
    }
}
