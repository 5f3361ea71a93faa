//! The scheduler: owns the objects and their threads, and runs the threads of all clocks in time order.

use hearken_core::time::{Clock, Duration, Frame, SampleRate};
use hearken_script::ir::object::{Function, FunctionKind, ObjectProgram};
use hearken_script::ir::types::Slot;

use crate::fuel::FuelBuckets;
use crate::stack::Stack;
use crate::tempo::steps_to_beats;
use crate::threads::{Prologue, SpawnParams, Thread, ThreadId, ThreadTable};
use crate::timeline::{TICKS_PER_FRAME, Ticks, Timeline, round_to_frame};
use crate::wake_up::Subscriptions;
use crate::{Beat, Host, Instance, ObjectSlot, Variable};

/// The longest time for which `Release` can keep a dropped object alive.
const RELEASE_TIMEOUT_SECONDS: f64 = 60.0;
const CLOCK_COUNT: usize = Clock::NAMED.len();

/// Resource limits for scripts.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// The maximum number of threads, in all objects together.
    pub threads: u32,
    /// The maximum depth of nested calls.
    pub depth: u16,
    /// The number of instructions that a thread may execute at one instant, or 0 for no limit. The budget refills in
    /// 100 ms.
    pub budget: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { threads: 32_768, depth: 256, budget: 1_000_000 }
    }
}

/// The virtual machine of one engine.
pub struct Machine {
    pub(crate) instances: Vec<Option<Box<Instance>>>,
    pub(crate) timelines: [Timeline; CLOCK_COUNT],
    pub(crate) threads: ThreadTable,
    pub(crate) fuel_buckets: FuelBuckets,
    /// Every thread runs on this stack. A thread's live slots are copied out when the thread is suspended.
    pub(crate) stack: Stack,
    pub(crate) limits: Limits,
    pub(crate) sample_rate: SampleRate,
    /// The engine time up to which scripts have run.
    pub(crate) now: Ticks,
    pub(crate) subscriptions: Subscriptions,
    has_speed_changed: bool,
}

/// Returns the indices of the functions that start when an object is created.
pub(crate) fn iter_automatic_functions(program: &ObjectProgram) -> impl Iterator<Item = u16> {
    (0..)
        .zip(&program.functions)
        .filter(|(_, function)| function.kind == FunctionKind::Automatic)
        .map(|(index, _)| index)
}

impl Machine {
    /// Creates a machine with capacity for `max_object_count` objects.
    pub fn new(sample_rate: SampleRate, max_object_count: usize, limits: Limits) -> Self {
        Self {
            instances: Vec::with_capacity(max_object_count),
            timelines: std::array::from_fn(|_| Timeline::new(sample_rate, limits.threads)),
            threads: ThreadTable::new(limits.threads),
            fuel_buckets: FuelBuckets::new(limits, sample_rate),
            stack: Stack::new(),
            limits,
            sample_rate,
            now: 0,
            subscriptions: Subscriptions::new(max_object_count),
            has_speed_changed: false,
        }
    }

    /// Whether any thread has a wake-up time.
    #[inline]
    pub fn is_busy(&self) -> bool {
        self.threads.scheduled_count() > 0
    }

    /// Returns the number of live threads.
    #[inline]
    pub fn thread_count(&self) -> usize {
        self.threads.live_count()
    }

    /// Runs every thread whose wake-up time rounds to a frame before `end`.
    pub fn run_before(&mut self, end: Frame, host: &mut impl Host) {
        self.run_until(end.0 as Ticks * TICKS_PER_FRAME - TICKS_PER_FRAME / 2, host);
    }

    /// Advances to the exact instant of `frame`, at which the game's commands for that frame take effect.
    pub fn advance_to(&mut self, frame: Frame, host: &mut impl Host) {
        self.run_until(frame.0 as Ticks * TICKS_PER_FRAME, host);
    }

    /// Runs the threads that are due at the current instant, without advancing past it.
    pub fn run_due_threads(&mut self, host: &mut impl Host) {
        let now = self.now;
        self.run_until(now + 1, host);
        self.now = now;
    }

    /// Runs every thread that is due before the engine time `limit`, merging the clocks in time order.
    fn run_until(&mut self, limit: Ticks, host: &mut impl Host) {
        loop {
            if self.subscriptions.has_raised_signal() {
                self.wake_subscribers();
            }
            let mut due_times: [_; CLOCK_COUNT] = std::array::from_fn(|clock_index| {
                (self.timelines[clock_index].get_next_due_time().unwrap_or(Ticks::MAX).min(limit), clock_index)
            });
            due_times.sort_unstable();
            let [(first_time, first_clock), (second_time, second_clock), ..] = due_times;
            if first_time == limit {
                break;
            }
            // At equal times, the clock with the lower index runs first.
            self.run_clock(first_clock, limit.min(second_time + Ticks::from(first_clock < second_clock)), host);
        }
        self.report_beats(limit, host);
        self.now = self.now.max(limit);
    }

    /// Runs the threads of one clock that are due before `limit`, until a thread raises a signal or changes a speed.
    fn run_clock(&mut self, clock_index: usize, limit: Ticks, host: &mut impl Host) {
        self.has_speed_changed = false;
        let reports_beats = self.timelines.iter().any(Timeline::is_reporting_beats);
        while !(self.subscriptions.has_raised_signal() || self.has_speed_changed)
            && let Some((thread, due_time)) =
                self.timelines[clock_index].pop_before(limit, &mut self.threads, &self.fuel_buckets)
        {
            if reports_beats {
                self.report_beats(due_time, host);
            }
            self.now = self.now.max(due_time);
            let object = self.threads[thread].object;
            let start = host.start_timing();
            self.resume_thread(thread, clock_index, host);
            host.charge(object, start);
        }
    }

    /// Reports the subscribed beats that fall before the engine time `limit`.
    #[inline(never)]
    fn report_beats(&mut self, limit: Ticks, host: &mut impl Host) {
        for (timeline, (_, clock)) in self.timelines.iter_mut().zip(Clock::NAMED) {
            while let Some((position, time)) = timeline.pop_beat_before(limit) {
                let (bar, offset) = timeline.metre.locate(position);
                host.beat(Beat {
                    clock,
                    frame: round_to_frame(time),
                    bar,
                    beat: steps_to_beats(offset) as u32,
                    bar_length: steps_to_beats(timeline.metre.bar_length),
                    count: steps_to_beats(position),
                });
            }
        }
    }

    /// Starts reporting the beats of `clock` to [`Host::beat`].
    pub fn subscribe_to_beats(&mut self, clock: Clock) {
        let timeline = &mut self.timelines[clock as usize];
        timeline.advance_to(self.now);
        timeline.start_reporting_beats();
    }

    /// Returns the frame that is nearest to the current engine time.
    #[inline]
    pub(crate) fn get_current_frame(&self) -> Frame {
        round_to_frame(self.now)
    }

    /// Adds an object, and schedules its automatic functions and its `Init` for the current time.
    pub fn add_object(&mut self, object: ObjectSlot, mut instance: Box<Instance>, host: &mut impl Host) {
        instance.creation_time = self.timelines[instance.clock_index].advance_to(self.now);
        instance.fuel_bucket = self.fuel_buckets.create_object_bucket(instance.creation_time);
        let script = instance.script.clone();
        self.insert_instance(object, instance);
        for function in iter_automatic_functions(script.program()).chain(script.program().find_event("Init")) {
            self.start_thread(object, function, &[], host);
        }
        if let Some(init) = script.program().find_event("Init")
            && let Some(id) = self.find_thread(object, init)
        {
            self.threads.mark_as_init(id, Prologue::Setup);
        }
    }

    /// Returns the oldest thread of `object` that runs `function`.
    pub(crate) fn find_thread(&self, object: ObjectSlot, function: u16) -> Option<ThreadId> {
        let instance = self.instances[object.index()].as_deref()?;
        self.threads.iter_ids(&instance.threads).find(|id| self.threads[*id].function == function)
    }

    pub(crate) fn insert_instance(&mut self, object: ObjectSlot, instance: Box<Instance>) {
        self.instances.resize_with(self.instances.len().max(object.index() + 1), || None);
        self.instances[object.index()] = Some(instance);
    }

    /// Starts a thread on `function` of `object`, with a full budget of its own.
    pub fn start_thread(&mut self, object: ObjectSlot, function: u16, arguments: &[Slot], host: &mut impl Host) {
        let Some(instance) = self.instances[object.index()].as_deref() else { return };
        let Function { entry, argument_slots, .. } = instance.script.program().functions[usize::from(function)];
        let params = SpawnParams::new(object, function, entry);
        if self.spawn_thread(params, &arguments[..argument_slots.into()], Duration::default()).is_none() {
            host.fault(object, self.get_current_frame(), self.threads.get_creation_fault(), &[entry]);
        }
    }

    /// Creates a thread that is due after `delay`. Returns `None` if the object is gone or a limit is reached.
    fn spawn_thread(&mut self, params: SpawnParams, arguments: &[Slot], delay: Duration) -> Option<ThreadId> {
        let instance = self.instances[params.object.index()].as_deref_mut()?;
        let timeline = &mut self.timelines[instance.clock_index];
        let now = timeline.advance_to(self.now);
        let thread = self.threads.create(params, arguments, &mut instance.threads, &mut self.fuel_buckets, now)?;
        timeline.schedule(thread, delay, &mut self.threads);
        Some(thread)
    }

    /// Ends `object` after the threads that are already due, and after its `Release` event if it has one.
    ///
    /// If `waits_for_threads`, `Release` does not run, and the object ends when its threads have ended. In both cases
    /// the object ends after 60 seconds at the latest.
    pub fn release_object(&mut self, object: ObjectSlot, waits_for_threads: bool, host: &mut impl Host) {
        let Some(instance) = self.instances[object.index()].as_deref_mut() else { return };
        let program = instance.script.program();
        // Every program ends with a `Return`, so a thread that starts there ends at once.
        let no_op = SpawnParams::new(object, u16::MAX, program.code.len() as u32 - 1);
        let timeout_thread = SpawnParams { ends_object: true, ..no_op };
        let immediate_thread = if waits_for_threads {
            // A finishing object checks for remaining threads after each resumption. The no-op forces one check now.
            Some(no_op)
        } else {
            program.find_event("Release").map(|function| SpawnParams {
                ends_object: true,
                ..SpawnParams::new(object, function, program.functions[usize::from(function)].entry)
            })
        };
        instance.is_finishing = waits_for_threads;
        let timeout = Duration::seconds(if immediate_thread.is_some() { RELEASE_TIMEOUT_SECONDS } else { 0.0 });
        let mut is_scheduled = self.spawn_thread(timeout_thread, &[], timeout).is_some();
        if is_scheduled && let Some(params) = immediate_thread {
            is_scheduled = self.spawn_thread(params, &[], Duration::default()).is_some();
        }
        if !is_scheduled {
            self.remove_object(object, host);
        }
    }

    /// Ends the running events of `object`. Its `on` blocks stay active, and if it has been released it ends at once.
    pub fn stop_events(&mut self, object: ObjectSlot, host: &mut impl Host) {
        let Some(Some(instance)) = self.instances.get_mut(object.index()) else { return };
        let Instance { script, threads, .. } = &mut **instance;
        let is_event = |thread: &Thread| {
            let function = script.program().functions.get(usize::from(thread.function));
            function.is_none_or(|function| function.kind != FunctionKind::Automatic)
        };
        self.threads.end_matching(threads, &mut self.fuel_buckets, is_event);
        if threads.has_object_ended {
            self.remove_object(object, host);
        }
    }

    /// Ends all threads of `object`, and returns its instance to `host`.
    pub(crate) fn remove_object(&mut self, object: ObjectSlot, host: &mut impl Host) {
        if let Some(mut instance) = self.instances[object.index()].take() {
            self.threads.end_matching(&mut instance.threads, &mut self.fuel_buckets, |_| true);
            host.finished(object, self.get_current_frame(), instance);
        }
    }

    /// Applies the game's write of `value` to the shared variable `index` of `object`.
    pub fn set_shared(&mut self, object: ObjectSlot, index: u16, value: Slot) {
        let Some(instance) = self.instances[object.index()].as_deref() else { return };
        let variable = &instance.shared[usize::from(index)];
        variable.publish(value);
        if variable.store(value) {
            self.subscriptions.raise_signals(variable.signal);
            self.wake_awaiting_threads(object);
        }
    }

    /// Applies the game's write of `value` to a `variable` that all objects share.
    pub fn set_global(&mut self, variable: &Variable, value: Slot) {
        if variable.store(value) {
            self.subscriptions.raise_signals(variable.signal);
        }
    }

    /// Sets the ratio of the time of `clock` to engine time, from now on. A `speed` of 0 pauses the clock.
    pub fn set_speed(&mut self, clock: Clock, speed: f64) {
        self.timelines[clock as usize].set_speed(self.now, speed);
        self.has_speed_changed = true;
    }
}

#[cfg(test)]
mod tests;
