//! One clock: its speed, its tempo, and the threads that are scheduled on it.
//!
//! There are three time scales. Engine time counts ticks of output. Clock time is engine time scaled by the clock's
//! speed. A musical position counts [`Steps`], and maps to clock time through the swing and the tempo.

use hearken_core::time::{Duration, Frame, SampleRate};

use crate::fuel::FuelBuckets;
use crate::tempo::{Metre, STEPS_PER_BEAT, Steps, Swing, TempoRamp, beats_to_steps};
use crate::threads::{ThreadId, ThreadTable};
use crate::timer_wheel::{TimerEntry, TimerWheel};

/// Logical time. Whole frames and milliseconds are exact numbers of ticks, and other waits do not drift audibly.
pub type Ticks = i64;
pub const TICKS_PER_FRAME: Ticks = 504_000;

/// The largest magnitude of a wait, in ticks or steps, so that sums cannot overflow. It is more than 100 days.
const MAX_INTERVAL: f64 = 1e18;
const INITIAL_BEATS_PER_MINUTE: f64 = 120.0;

pub fn get_ticks_per_second(sample_rate: SampleRate) -> f64 {
    f64::from(sample_rate.hertz()) * TICKS_PER_FRAME as f64
}

/// Returns the frame that is nearest to the engine time `time`.
#[inline]
pub fn round_to_frame(time: Ticks) -> Frame {
    Frame(((time + TICKS_PER_FRAME / 2) / TICKS_PER_FRAME) as u64)
}

/// Rounds half away from zero, within ±[`MAX_INTERVAL`]. `f64::round` would be a library call without SSE4.1.
#[inline]
pub fn round_to_integer(value: f64) -> i64 {
    (value + 0.5_f64.copysign(value)).clamp(-MAX_INTERVAL, MAX_INTERVAL) as i64
}

/// When a thread wakes, in a form that survives a change of tempo.
#[derive(Clone, Copy, Default)]
pub struct WakeTime {
    /// The musical position that the thread waits for, if any.
    position: Option<Steps>,
    /// The part of the wait that was given in seconds.
    delay: Ticks,
}

/// A linear map between two integer scales, through the point (`x`, `y`). It is exact when `slope` is 1.
#[derive(Clone, Copy)]
pub struct LinearMap {
    pub x: i64,
    pub y: i64,
    pub slope: f64,
}

impl LinearMap {
    /// Returns the `y` for `x`.
    #[inline]
    pub fn apply(self, x: i64) -> i64 {
        self.y + if self.slope == 1.0 { x - self.x } else { round_to_integer((x - self.x) as f64 * self.slope) }
    }

    /// Returns the `x` for `y`.
    #[inline]
    pub fn apply_inverse(self, y: i64) -> i64 {
        self.x + if self.slope == 1.0 { y - self.y } else { round_to_integer((y - self.y) as f64 / self.slope) }
    }
}

/// The state of one clock.
pub struct Timeline {
    timers: TimerWheel<ThreadId>,
    /// The clock time.
    now: Ticks,
    /// The current musical position, if known exactly, as after a wait in beats. It avoids a rounded conversion.
    exact_position: Option<Steps>,
    /// Maps engine time to clock time. The slope is the clock's speed.
    engine_to_clock: LinearMap,
    tempo: TempoRamp,
    swing: Swing,
    pub metre: Metre,
    /// The position of the next beat to report, if the game has subscribed.
    next_reported_beat: Option<Steps>,
    ticks_per_second: f64,
}

impl Timeline {
    pub fn new(sample_rate: SampleRate, max_thread_count: u32) -> Self {
        let ticks_per_second = get_ticks_per_second(sample_rate);
        let ticks_per_step = 60.0 / INITIAL_BEATS_PER_MINUTE * ticks_per_second / STEPS_PER_BEAT as f64;
        Self {
            // At least half of a full wheel is stale, so the cost of dropping stale entries is amortized.
            timers: TimerWheel::with_capacity(2 * max_thread_count as usize + 2),
            now: 0,
            exact_position: None,
            engine_to_clock: LinearMap { x: 0, y: 0, slope: 1.0 },
            tempo: TempoRamp::new(0, 0, [ticks_per_step; 2], 0),
            swing: Swing::default(),
            metre: Metre { origin: 0, first_bar: 0, bar_length: 4 * STEPS_PER_BEAT },
            next_reported_beat: None,
            ticks_per_second,
        }
    }

    /// The clock time.
    #[inline]
    pub fn now(&self) -> Ticks {
        self.now
    }

    #[inline]
    pub fn get_seconds_since(&self, start: Ticks) -> f64 {
        (self.now - start) as f64 / self.ticks_per_second
    }

    #[inline]
    pub fn get_seconds_per_beat(&self) -> f64 {
        self.tempo.get_ticks_per_step(self.now) * STEPS_PER_BEAT as f64 / self.ticks_per_second
    }

    #[inline]
    pub fn is_tempo_gliding(&self) -> bool {
        self.tempo.is_gliding(self.now)
    }

    /// Returns the current musical position, without swing.
    pub fn get_position(&self) -> Steps {
        self.exact_position.unwrap_or_else(|| self.swing.apply_inverse(self.tempo.time_to_position(self.now)))
    }

    fn position_to_time(&self, position: Steps) -> Ticks {
        self.tempo.position_to_time(self.swing.apply(position))
    }

    #[inline]
    fn is_running(&self) -> bool {
        self.engine_to_clock.slope > 0.0
    }

    #[inline]
    pub fn is_reporting_beats(&self) -> bool {
        self.next_reported_beat.is_some()
    }

    /// Makes [`Self::pop_beat_before`] return every beat from the current position on.
    pub fn start_reporting_beats(&mut self) {
        if self.next_reported_beat.is_none() {
            self.next_reported_beat = Some(self.metre.find_grid_line(self.get_position(), STEPS_PER_BEAT));
        }
    }

    /// Returns the position and the engine time of the next beat to report, if that time is before `limit`.
    #[inline]
    pub fn pop_beat_before(&mut self, limit: Ticks) -> Option<(Steps, Ticks)> {
        let position = self.next_reported_beat.filter(|_| self.is_running())?;
        let engine_time = self.engine_to_clock.apply_inverse(self.position_to_time(position));
        if engine_time >= limit {
            return None;
        }
        self.next_reported_beat = Some(self.metre.find_grid_line(position + 1, STEPS_PER_BEAT));
        Some((position, engine_time))
    }

    /// Advances the clock to `engine_time` if the clock is behind, and returns the clock time.
    #[inline]
    pub fn advance_to(&mut self, engine_time: Ticks) -> Ticks {
        if self.engine_to_clock.slope == 0.0 || self.engine_to_clock.apply_inverse(self.now) < engine_time {
            let now = self.engine_to_clock.apply(engine_time);
            if now > self.now {
                self.now = now;
                self.exact_position = None;
            }
        }
        self.now
    }

    /// Sets the ratio of clock time to engine time, from `engine_time` on.
    pub fn set_speed(&mut self, engine_time: Ticks, speed: f64) {
        self.engine_to_clock = LinearMap { x: engine_time, y: self.advance_to(engine_time), slope: speed };
    }

    /// Returns the engine time of the first timer entry, or `None` if there is none or the clock is paused.
    #[inline]
    pub fn get_next_due_time(&self) -> Option<Ticks> {
        let entry = self.timers.peek().filter(|_| self.is_running())?;
        Some(self.engine_to_clock.apply_inverse(entry.time))
    }

    /// Unschedules the next thread that is due before the engine time `limit`, and advances the clock to its wake time.
    ///
    /// Returns the thread and its wake time in engine time. The clock must not be paused.
    #[inline(always)]
    pub fn pop_before(
        &mut self,
        limit: Ticks,
        threads: &mut ThreadTable,
        fuel_buckets: &FuelBuckets,
    ) -> Option<(ThreadId, Ticks)> {
        loop {
            let mut engine_time = limit;
            let is_due = |time| {
                engine_time = self.engine_to_clock.apply_inverse(time);
                engine_time < limit
            };
            if let Some(upcoming) = self.timers.peek_upcoming() {
                fuel_buckets.prefetch(threads[upcoming].fuel_bucket);
            }
            let entry = self.timers.pop_if(is_due, |thread| threads.prefetch(thread))?;
            let Some(wake_time) = threads.take_wake_time(entry.thread, entry.sequence_number) else { continue };
            if wake_time.position.is_some() && wake_time.delay == 0 {
                self.exact_position = wake_time.position;
            } else if entry.time > self.now {
                self.exact_position = None;
            }
            self.now = self.now.max(entry.time);
            return Some((entry.thread, engine_time));
        }
    }

    /// Schedules `thread` after the finite duration `wait`. Returns whether the wake time is later than now.
    #[inline(always)]
    pub fn schedule(&mut self, thread: ThreadId, wait: Duration, threads: &mut ThreadTable) -> bool {
        let delay = round_to_integer(wait.seconds * self.ticks_per_second);
        let (position, start) = if wait.beats == 0.0 {
            (self.exact_position.filter(|_| delay == 0), self.now)
        } else {
            let (position, time) = self.locate_after_beats(wait.beats);
            (Some(position), time)
        };
        if self.timers.is_full() {
            self.drop_stale_entries(threads);
        }
        let time = (start + delay).max(self.now);
        let sequence_number = threads.set_timer(thread, WakeTime { position, delay });
        self.timers.push(TimerEntry { time, sequence_number, thread }, self.now);
        time > self.now
    }

    /// Returns the position and the clock time that are `beats` after the current position.
    #[inline(never)]
    fn locate_after_beats(&self, beats: f64) -> (Steps, Ticks) {
        let position = self.get_position() + beats_to_steps(beats);
        (position, self.position_to_time(position))
    }

    #[cold]
    fn drop_stale_entries(&mut self, threads: &ThreadTable) {
        self.timers.retain_mut(|entry| threads.get_wake_time(entry.thread, entry.sequence_number).is_some());
    }

    /// Starts a ramp that reaches `beats_per_minute` after `ramp_length`. Returns the number of valid timer entries.
    pub fn set_tempo(&mut self, beats_per_minute: f64, ramp_length: Duration, threads: &ThreadTable) -> usize {
        let position = self.get_position();
        let end_ticks_per_step = 60.0 / beats_per_minute * self.ticks_per_second / STEPS_PER_BEAT as f64;
        let mean_beats_per_second = (self.get_seconds_per_beat().recip() + beats_per_minute / 60.0) / 2.0;
        let ramp_beats = (ramp_length.beats + ramp_length.seconds * mean_beats_per_second).clamp(0.0, 1e5);
        let ticks_per_step = [self.tempo.get_ticks_per_step(self.now), end_ticks_per_step];
        self.tempo = TempoRamp::new(self.swing.apply(position), self.now, ticks_per_step, beats_to_steps(ramp_beats));
        self.reschedule_beat_waits(position, threads)
    }

    /// Delays every other line of `grid` by the fraction `amount` of `grid`. Returns the number of valid timer entries.
    pub fn set_swing(&mut self, amount: f64, grid: Steps, threads: &ThreadTable) -> usize {
        self.replace_swing(Swing { grid, delay: round_to_integer(amount * grid as f64), ..self.swing }, threads)
    }

    /// Starts the bar with the index `first_bar` now. Returns the number of valid timer entries.
    pub fn set_metre(&mut self, first_bar: i64, bar_length: Steps, threads: &mut ThreadTable) -> usize {
        self.metre = Metre { origin: self.get_position(), first_bar, bar_length };
        if let Some(next_beat) = &mut self.next_reported_beat {
            *next_beat = self.metre.origin;
        }
        let entry_count = self.replace_swing(self.swing, threads);
        self.realign_grid_waits(threads);
        entry_count
    }

    /// Moves each wait for a future grid line to the grid of the metre that starts now.
    fn realign_grid_waits(&mut self, threads: &mut ThreadTable) {
        let origin = self.metre.origin;
        self.timers.retain_mut(|entry| {
            if let Some((WakeTime { position: Some(position), delay }, line)) =
                threads.get_grid_wait_mut(entry.thread, entry.sequence_number)
                && line.position.min(*position) > origin
            {
                // A thread that wakes ahead of its line needs a line that is at least that far away.
                let offset = *position - line.position;
                line.realign(self.metre, origin - offset.min(0));
                *position = line.position + offset;
                entry.time = (self.tempo.position_to_time(self.swing.apply(*position)) + *delay).max(self.now);
            }
            true
        });
    }

    /// Installs `swing`, aligned with the metre and offset so that the current position keeps its clock time.
    fn replace_swing(&mut self, swing: Swing, threads: &ThreadTable) -> usize {
        let position = self.get_position();
        let aligned = Swing { origin: self.metre.origin, offset: 0, ..swing };
        self.swing = Swing { offset: self.swing.apply(position) - aligned.apply(position), ..aligned };
        self.reschedule_beat_waits(position, threads)
    }

    /// Recomputes the wake time of each thread that waits for a position after `current_position`, and drops stale
    /// entries. Returns the number of remaining entries.
    fn reschedule_beat_waits(&mut self, current_position: Steps, threads: &ThreadTable) -> usize {
        self.exact_position = Some(current_position);
        self.timers.retain_mut(|entry| {
            let Some(wake_time) = threads.get_wake_time(entry.thread, entry.sequence_number) else { return false };
            if let Some(position) = wake_time.position
                && position > current_position
            {
                entry.time = (self.tempo.position_to_time(self.swing.apply(position)) + wake_time.delay).max(self.now);
            }
            true
        });
        self.timers.len()
    }
}
