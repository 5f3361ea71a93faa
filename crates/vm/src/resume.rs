//! Runs one thread until it is suspended or ends.

use hearken_core::time::BLOCK_FRAMES;
use hearken_script::ir::bytecode::Opcode;
use hearken_script::ir::object::FunctionKind;

use crate::dependencies::Dependencies;
use crate::interpreter::{Exit, interpret};
use crate::operations::Activation;
use crate::tempo::steps_to_beats;
use crate::threads::{Thread, ThreadId};
use crate::traps::ThreadOutcome;
use crate::{Fault, Host, Instance, Machine};

/// The fuel cost of a trap to the scheduler or the engine, in instructions.
const TRAP_COST: i64 = 20;
/// The maximum number of entries in the backtrace of a fault.
const MAX_BACKTRACE_LENGTH: usize = 12;

impl Machine {
    /// Runs the thread `id`, whose object is on the clock `clock_index`, and charges its fuel.
    #[inline(always)]
    pub(crate) fn resume_thread(&mut self, id: ThreadId, clock_index: usize, host: &mut impl Host) {
        let Thread { object, cursor, mut fuel_bucket, shares_fuel, .. } = self.threads[id];
        let Some(mut instance) = self.instances[object.index()].take() else { return };
        self.threads.set_awaiting(id, &mut instance.threads, false);
        self.threads.restore_stack(id, &mut self.stack.0[..]);
        let timeline = &self.timelines[clock_index];
        let now = timeline.now();
        let initial_fuel = self.fuel_buckets.refill(fuel_bucket, &mut instance.fuel_bucket, now);
        let mut activation = Activation {
            cursor,
            fuel: initial_fuel,
            max_depth: self.limits.depth,
            now: timeline.get_seconds_since(instance.creation_time),
            seconds_per_beat: timeline.get_seconds_per_beat(),
            seconds_per_frame: 1.0 / f64::from(self.sample_rate.hertz()),
            beats_per_bar: steps_to_beats(timeline.metre.bar_length),
            has_read_clock: false,
            has_called_host: false,
            grid_line: None,
        };
        if shares_fuel && self.threads[id].spawn_time < now {
            self.split_fuel_bucket(id);
            fuel_bucket = self.threads[id].fuel_bucket;
        }
        let outcome = self.run_thread(id, &mut activation, &mut instance, host);
        let consumed_fuel = initial_fuel - activation.fuel;
        let is_thread_bucket_empty =
            self.fuel_buckets.consume(fuel_bucket, &mut instance.fuel_bucket, consumed_fuel) < 0;
        let has_made_progress = !matches!(outcome, Ok(ThreadOutcome::Suspended { has_made_progress: false }));
        match outcome {
            Ok(ThreadOutcome::Suspended { .. }) => {
                if shares_fuel && self.threads[id].shares_fuel && self.threads[id].spawn_time > now {
                    self.split_fuel_bucket(id);
                }
            }
            Ok(ThreadOutcome::Stopped) => {}
            Ok(ThreadOutcome::Runnable) => self.threads.end(id, &mut instance.threads, &mut self.fuel_buckets),
            Err(Fault::OutOfFuel(_)) if !is_thread_bucket_empty => {
                self.abort_thread(id, Fault::Overloaded, &activation, &mut instance, host);
            }
            Err(fault) => self.abort_thread(id, fault, &activation, &mut instance, host),
        }
        let has_object_ended =
            instance.threads.has_object_ended || (instance.is_finishing && !self.has_non_automatic_thread(&instance));
        // The change detector must see every change, also while no thread is awaiting.
        let needs_wake_up = instance.threads.has_awaiting() || instance.change_detector.is_enabled;
        self.instances[object.index()] = Some(instance);
        if has_object_ended {
            self.remove_object(object, host);
        } else if needs_wake_up && has_made_progress {
            let changes = if activation.has_called_host { Dependencies::HOST } else { Dependencies::default() };
            self.wake_dependent_threads(object, changes);
        }
    }

    /// Whether `instance` has a thread other than the watchers of `on` blocks and the timeout of its release.
    fn has_non_automatic_thread(&self, instance: &Instance) -> bool {
        let functions = &instance.script.program().functions;
        self.threads.iter_ids(&instance.threads).any(|id| {
            let function = functions.get(usize::from(self.threads[id].function));
            function.is_some_and(|function| function.kind != FunctionKind::Automatic)
        })
    }

    /// Gives the thread `id` a fuel bucket of its own.
    #[cold]
    fn split_fuel_bucket(&mut self, id: ThreadId) {
        let thread = &mut self.threads[id];
        thread.fuel_bucket = self.fuel_buckets.split(thread.fuel_bucket);
        thread.shares_fuel = false;
    }

    /// Interprets the thread `id` and handles its traps. Returns `Runnable` if the thread ran to its end.
    #[inline(always)]
    fn run_thread(
        &mut self,
        id: ThreadId,
        activation: &mut Activation,
        instance: &mut Instance,
        host: &mut impl Host,
    ) -> Result<ThreadOutcome, Fault> {
        loop {
            let instruction = match interpret(activation, &mut self.stack, instance) {
                Exit::Finished => return Ok(ThreadOutcome::Runnable),
                Exit::OutOfFuel => return Err(Fault::OutOfFuel(self.limits.budget)),
                Exit::Fault(fault) => return Err(fault),
                Exit::Trap(instruction) => instruction,
            };
            activation.fuel -= TRAP_COST;
            if matches!(instruction.code, Opcode::Wait | Opcode::Await) {
                return self.suspend_thread(id, instruction, activation, instance);
            }
            match self.handle_trap(id, instruction, activation, instance, host) {
                Ok(ThreadOutcome::Runnable) => {}
                Err(fault @ Fault::Ignored(_)) => self.report_fault(id, fault, activation, instance, host),
                outcome => return outcome,
            }
        }
    }

    /// Reports `fault` and ends the thread `id`. Resource faults also end the threads that share its fuel bucket.
    #[cold]
    fn abort_thread(
        &mut self,
        id: ThreadId,
        fault: Fault,
        activation: &Activation,
        instance: &mut Instance,
        host: &mut impl Host,
    ) {
        let fuel_bucket = self.threads[id].fuel_bucket;
        self.report_fault(id, fault, activation, instance, host);
        self.threads.end(id, &mut instance.threads, &mut self.fuel_buckets);
        if fault.ends_thread_group() {
            let is_in_group = |thread: &Thread| thread.fuel_bucket == fuel_bucket;
            self.threads.end_matching(&mut instance.threads, &mut self.fuel_buckets, is_in_group);
        }
    }

    /// Passes `fault` to `host`, unless the object's last report was for the same instruction and within one block.
    #[cold]
    fn report_fault(
        &mut self,
        id: ThreadId,
        fault: Fault,
        activation: &Activation,
        instance: &mut Instance,
        host: &mut impl Host,
    ) {
        let frame = self.get_current_frame();
        let mut backtrace = [0; MAX_BACKTRACE_LENGTH];
        let mut length = 0;
        for instruction_index in self.stack.iter_backtrace(activation.cursor).take(MAX_BACKTRACE_LENGTH) {
            backtrace[length] = instruction_index;
            length += 1;
        }
        // An overload stops threads at arbitrary instructions, so all overloads count as one location.
        let location = if fault == Fault::Overloaded { u32::MAX } else { backtrace[0] };
        let is_repeat = instance.last_fault.is_some_and(|(last_location, last_frame)| {
            last_location == location && frame < last_frame.plus(BLOCK_FRAMES as u64)
        });
        if !is_repeat {
            instance.last_fault = Some((location, frame));
            host.fault(self.threads[id].object, frame, fault, &backtrace[..length]);
        }
    }
}
