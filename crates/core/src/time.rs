//! Frames, sample rates and script durations.

use std::fmt;

/// The number of frames in one block. The graph always processes complete blocks, whatever a device's buffer size.
pub const BLOCK_FRAMES: usize = 64;

/// A point on an engine's timeline, in frames since the engine started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Frame(pub u64);

impl Frame {
    /// Adds `frames` to this time, saturating on overflow.
    #[doc(alias = "saturating_add")]
    #[inline]
    pub fn plus(self, frames: u64) -> Self {
        Self(self.0.saturating_add(frames))
    }
}

/// A sample rate from 8 to 192 kHz.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "u32")]
pub struct SampleRate(u32);

impl TryFrom<u32> for SampleRate {
    type Error = UnsupportedRate;

    fn try_from(hertz: u32) -> Result<Self, UnsupportedRate> {
        Self::new(hertz)
    }
}

/// The error for a sample rate outside the range that an engine supports.
#[derive(Debug, thiserror::Error)]
#[error("a sample rate must be from 8000 to 192000 Hz, not {0}")]
pub struct UnsupportedRate(u32);

impl SampleRate {
    /// The default sample rate, 48 kHz.
    pub const STANDARD: Self = Self(48_000);

    /// Creates a sample rate, or returns an error if `hertz` is outside `8_000..=192_000`.
    pub fn new(hertz: u32) -> Result<Self, UnsupportedRate> {
        if (8_000..=192_000).contains(&hertz) { Ok(Self(hertz)) } else { Err(UnsupportedRate(hertz)) }
    }

    /// Returns the sample rate in hertz.
    #[inline]
    pub fn hertz(self) -> u32 {
        self.0
    }

    /// Converts `seconds` to the nearest number of frames.
    #[inline]
    pub fn frames(self, seconds: f64) -> u64 {
        (seconds * f64::from(self.0)).round() as u64
    }

    /// Converts `frame` to a time in seconds.
    #[inline]
    pub fn seconds(self, frame: Frame) -> f64 {
        frame.0 as f64 / f64::from(self.0)
    }
}

/// A script's `duration`. Seconds and beats are stored separately, so that a tempo change affects only the beats.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Duration {
    /// The tempo-independent component.
    pub seconds: f64,
    /// The tempo-dependent component.
    pub beats: f64,
}

impl Duration {
    /// Creates a tempo-independent duration.
    #[inline]
    pub fn seconds(seconds: f64) -> Self {
        Self { seconds, beats: 0.0 }
    }

    /// Creates a tempo-dependent duration.
    #[inline]
    pub fn beats(beats: f64) -> Self {
        Self { seconds: 0.0, beats }
    }

    /// Returns the total length in seconds, at a tempo of `seconds_per_beat`.
    #[inline]
    pub fn in_seconds(self, seconds_per_beat: f64) -> f64 {
        self.seconds + self.beats * seconds_per_beat
    }
}

impl From<std::time::Duration> for Duration {
    fn from(duration: std::time::Duration) -> Self {
        Self::seconds(duration.as_secs_f64())
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounding to nanoseconds hides the floating-point error of sums such as 0.1 + 0.2. Adding 0 converts -0 to 0.
        let round = |value: f64| (value * 1e9).round() / 1e9 + 0.0;
        match (round(self.seconds), round(self.beats)) {
            (seconds, 0.0) => write!(f, "{seconds}::s"),
            (0.0, beats) => write!(f, "{beats}::beat"),
            (seconds, beats) => write!(f, "{beats}::beat + {seconds}::s"),
        }
    }
}

/// The timeline that a sound object follows. Each clock has its own tempo, pause state and speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Clock {
    /// The clock of objects in the level.
    #[default]
    World,
    /// The clock of the music, which often continues while the world is paused.
    Music,
    /// The clock of the user interface.
    Menu,
}

impl Clock {
    /// Validates a clock speed. The error is static text, so that the audio thread can report it without allocating.
    #[doc(hidden)]
    pub fn check_speed(speed: f64) -> Result<(), &'static str> {
        (speed == 0.0 || (0.001..=100.0).contains(&speed)).ok_or("a clock's speed is 0, or from 0.001 to 100")
    }

    /// Every clock, with its name in scripts.
    pub const NAMED: [(&'static str, Self); 3] = [("World", Self::World), ("Music", Self::Music), ("Menu", Self::Menu)];
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sample_rate_accepts_8_to_192_khz() {
        let results = [7_999, 8_000, 192_000, 192_001].map(|hertz| SampleRate::new(hertz).is_ok());
        assert_eq!(results, [false, true, true, false]);
    }

    #[test]
    fn seconds_round_to_nearest_frame() {
        assert_eq!(SampleRate::STANDARD.frames(100.6 / 48_000.0), 101);
        assert_eq!(SampleRate::STANDARD.seconds(Frame(72_000)), 1.5);
        assert_eq!(Frame(u64::MAX - 1).plus(5), Frame(u64::MAX));
    }

    #[test]
    fn duration_displays_as_script_expression() {
        assert_eq!(Duration::seconds(0.1 + 0.2).to_string(), "0.3::s");
        assert_eq!(Duration::seconds(-1e-12).to_string(), "0::s");
        assert_eq!(Duration::beats(2.0).to_string(), "2::beat");
        assert_eq!(Duration { seconds: 0.5, beats: 2.0 }.to_string(), "2::beat + 0.5::s");
    }

    #[test]
    fn clock_speed_is_zero_or_in_range() {
        let results = [0.0, 0.0005, 0.001, 100.0, 101.0, -1.0, f64::NAN].map(|speed| Clock::check_speed(speed).is_ok());
        assert_eq!(results, [true, false, true, true, false, false, false]);
    }
}
