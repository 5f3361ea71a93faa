//! Detects buffer underruns from callback timing. Some devices never report an underrun, and sound servers miss some.

use std::time::{Duration, Instant};

/// Underruns are ignored for this much audio, because a device may request its first buffers long before it plays them.
const WARM_UP_DURATION: Duration = Duration::from_secs(1);
/// A device may under-report its queued audio by one buffer plus this duration.
const QUEUE_TOLERANCE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct UnderrunDetector {
    submitted_duration: Duration,
    /// The latest time at which the device's queue can become empty.
    deadline: Option<Instant>,
}

impl UnderrunDetector {
    /// Records a buffer of duration `buffer` behind `queued` audio, and returns whether it missed the deadline.
    pub fn record_buffer(&mut self, now: Instant, queued: Duration, buffer: Duration) -> bool {
        let is_late =
            self.submitted_duration > WARM_UP_DURATION && self.deadline.is_some_and(|deadline| now > deadline);
        self.submitted_duration = self.submitted_duration.saturating_add(buffer);
        self.deadline = now.checked_add(queued.saturating_add(2 * buffer + QUEUE_TOLERANCE));
        is_late
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stall_counts_once_and_jitter_and_slow_start_do_not_count() {
        let mut detector = UnderrunDetector::default();
        let mut now = Instant::now();
        let buffer = Duration::from_millis(100);
        let mut late_intervals = Vec::new();
        for interval in [&[0, 0, 2000][..], &[60, 140].repeat(10), &[900, 0, 100, 100]].concat() {
            now += Duration::from_millis(interval);
            if detector.record_buffer(now, buffer, buffer) {
                late_intervals.push(interval);
            }
        }
        assert_eq!(late_intervals, [900]);
    }
}
