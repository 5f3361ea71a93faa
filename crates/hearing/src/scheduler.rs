//! Runs the 20 ms steps. A time budget can suspend a step between any two sounds or any two listeners.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use fearless_simd::Level;
use hearken_core::dispatch;

use crate::hearing::{Hearing, News};
use crate::listener_state::StepContext;
use crate::path_tracer::PathTracer;
use crate::profiler::Stage;

#[derive(Default)]
pub struct Schedule {
    /// The wall-clock limit of each call to `advance`.
    pub budget: Option<Duration>,
    /// The first step that is not due yet.
    pub target_step: u64,
    /// The remaining work of a step that the budget suspended.
    pub unfinished_step: Option<PendingWork>,
}

/// The phase of a step, with the slots that remain to be processed in it. The slot with the highest priority is last.
pub enum PendingWork {
    Sounds(Vec<usize>),
    Listeners(Vec<usize>),
}

/// The instant at which to suspend work. The first work item always runs, so that any budget makes progress.
pub struct Deadline {
    instant: Option<Instant>,
    has_started: bool,
}

impl Deadline {
    pub fn new(instant: Option<Instant>) -> Self {
        Self { instant, has_started: false }
    }

    /// Pops the next slot to process, unless the deadline has passed.
    #[inline]
    fn pop_slot(&mut self, slots: &mut Vec<usize>) -> Option<usize> {
        let has_expired = self.has_started && self.instant.is_some_and(|instant| Instant::now() >= instant);
        self.has_started = true;
        if has_expired { None } else { slots.pop() }
    }
}

impl Hearing {
    /// Runs all steps before `end_step`, unless `deadline` passes first.
    pub(crate) fn run_until(&mut self, end_step: u64, mut deadline: Deadline, events: &mut Vec<News>) {
        while self.context.step < end_step && (self.schedule.unfinished_step.is_some() || !self.sounds.is_empty()) {
            let work = self.schedule.unfinished_step.take().unwrap_or_else(|| self.prioritize_sounds());
            self.schedule.unfinished_step = self.run_step(work, &mut deadline, events);
            if self.schedule.unfinished_step.is_some() {
                return;
            }
            self.context.step += 1;
        }
        // No sound is propagating, so the remaining steps are skipped.
        if self.context.step < end_step {
            for state in self.listeners.iter_mut() {
                state.finalize_receptions(&self.sounds, &self.context, events);
            }
            self.context.step = end_step;
        }
    }

    /// Orders the sounds by peak energy. The order is the same with no budget, so a budget does not change percepts.
    fn prioritize_sounds(&self) -> PendingWork {
        // The bits of a non-negative float sort in the same order as its value.
        let mut keys: Vec<_> =
            self.sounds.iter_slots().map(|(slot, sound)| (sound.signal.peak.sum().to_bits(), Reverse(slot))).collect();
        keys.sort_unstable();
        PendingWork::Sounds(keys.into_iter().map(|(_, Reverse(slot))| slot).collect())
    }

    /// Runs or resumes one step, and returns the work that remains if `deadline` passed.
    fn run_step(&mut self, work: PendingWork, deadline: &mut Deadline, events: &mut Vec<News>) -> Option<PendingWork> {
        let step = self.context.step;
        let mut tracer = PathTracer::new(&self.context, &mut *self.propagation, &self.bodies);
        let mut listener_slots = match work {
            PendingWork::Listeners(slots) => slots,
            PendingWork::Sounds(mut slots) => {
                self.context.profiler.switch_stage(Some(Stage::Propagation));
                while let Some(slot) = deadline.pop_slot(&mut slots) {
                    if let Some(sound) = self.sounds.get_mut(slot) {
                        self.emitters.update_source_position(&mut sound.signal);
                        sound.run_step(slot, &mut tracer, &mut self.listeners, events);
                    }
                }
                if !slots.is_empty() {
                    return Some(PendingWork::Sounds(slots));
                }
                self.listeners.prioritize_active_slots()
            }
        };

        self.context.profiler.switch_stage(Some(Stage::Attention));
        dispatch!(Level::new(), simd => {
            let mut step_context = StepContext::new(simd, &self.sounds, &self.context, events);
            while let Some(slot) = deadline.pop_slot(&mut listener_slots) {
                self.listeners.prefetch(&listener_slots, step);
                if let Some(state) = self.listeners.get_slot_mut(slot) {
                    state.run_step(&mut step_context);
                }
            }
        });
        if !listener_slots.is_empty() {
            return Some(PendingWork::Listeners(listener_slots));
        }

        self.context.profiler.switch_stage(Some(Stage::Propagation));
        for sound in &mut self.sounds.remove_where(|sound| sound.is_finished(step)) {
            sound.finalize(&mut tracer, &self.listeners, events);
        }
        None
    }
}
