//! The set-up and the frame loop that all demos share.

use std::ops::Range;
use std::time::{Duration, Instant};

use hearken::{Compiled, Hearken, Options, Output, Update};

pub type DemoResult<T> = Result<T, Box<dyn std::error::Error>>;

pub const FRAMES_PER_SECOND: u32 = 50;
pub const FRAME_SECONDS: f64 = 1.0 / FRAMES_PER_SECOND as f64;

pub struct Harness {
    pub runtime: Hearken,
    pub scripts: Compiled,
    /// The time at which the latest frame was due, or `None` if frames are not paced.
    frame_deadline: Option<Instant>,
}

impl Harness {
    fn new(options: Options, frame_deadline: Option<Instant>) -> DemoResult<Self> {
        let mut runtime = Hearken::new(options)?;
        let scripts = runtime.load(concat!(env!("CARGO_MANIFEST_DIR"), "/sounds/cast.gaf"))?;
        Ok(Self { runtime, scripts, frame_deadline })
    }

    /// Plays on the audio device in real time, and reloads the script when it is saved.
    pub fn new_real_time() -> DemoResult<Self> {
        Self::new(Options { output: Output::default(), watches: true, ..Options::default() }, Some(Instant::now()))
    }

    /// Runs as fast as possible, with no audio device.
    #[cfg(test)]
    pub fn new_offline() -> Self {
        Self::new(Options { output: Output::Nowhere, ..Options::default() }, None).unwrap()
    }

    /// Waits until the next frame is due, updates the runtime and prints its errors.
    pub fn advance_frame(&mut self) -> Update {
        if let Some(deadline) = &mut self.frame_deadline {
            *deadline = Instant::now().max(*deadline + Duration::from_secs_f64(FRAME_SECONDS));
            std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
        }
        let update = self.runtime.update(FRAME_SECONDS);
        for error in &update.troubles {
            eprintln!("{error}");
        }
        update
    }
}

/// Returns the indices of the frames in the first `seconds` of a demo.
pub fn get_frame_range(seconds: u32) -> Range<u32> {
    0..seconds * FRAMES_PER_SECOND
}
