//! Handles the instructions that exit the interpreter, because they need the scheduler or the engine.

use hearken_core::time::{Clock, Duration};
use hearken_script::ir::bytecode::{Instruction, Opcode, SlotValue, WAIT_FROM_GRID_LINE};
use hearken_script::ir::declarations::{ClockCall, HostCall};

use crate::clock_calls::execute_clock_call;
use crate::dependencies::get_tempo_signal;
use crate::operations::Activation;
use crate::threads::{Rerun, SpawnParams, Thread, ThreadId};
use crate::timeline::Ticks;
use crate::{Call, Fault, Host, Instance, Machine};

/// The interval at which a `wait` condition that reads the time is evaluated again.
const POLL_INTERVAL: Duration = Duration { seconds: 0.001, beats: 0.0 };
/// A wait may be this far below zero, since rounding can make `target - now` slightly negative.
const WAIT_TOLERANCE_SECONDS: f64 = 1e-9;

/// The state of a thread after a trap.
pub enum ThreadOutcome {
    Runnable,
    /// `has_made_progress` is false if the thread only found its `wait` condition still false.
    Suspended {
        has_made_progress: bool,
    },
    /// The thread has been removed from the thread table.
    Stopped,
}

impl Machine {
    /// Handles any trap of the thread `id` except `Wait` and `Await`.
    #[inline(never)]
    pub(crate) fn handle_trap(
        &mut self,
        id: ThreadId,
        Instruction { code, a, b: index, .. }: Instruction,
        activation: &mut Activation,
        instance: &mut Instance,
        host: &mut impl Host,
    ) -> Result<ThreadOutcome, Fault> {
        let object = self.threads[id].object;
        let is_rerun = self.threads[id].rerun.is_some();
        let frame = self.get_current_frame();
        let program = instance.script.program();
        let timeline = &mut self.timelines[instance.clock_index];
        let registers = &mut self.stack.0[activation.cursor.get_stack_index(a)..];
        let runs_function = |thread: &Thread| thread.function == index;
        match code {
            // An `Init` that runs again keeps shared variables and running threads as they are.
            Opcode::StoreShared | Opcode::Stop if is_rerun => {}
            Opcode::Spawn
                if is_rerun
                    && self.threads.iter_ids(&instance.threads).any(|other| runs_function(&self.threads[other])) => {}
            Opcode::StoreShared => {
                let variable = &instance.shared[usize::from(index)];
                let declaration = &program.shared[usize::from(index)];
                let value = declaration.clamp(registers[0]).ok_or(Fault::NOT_FINITE)?;
                variable.publish(value);
                if variable.store(value) {
                    self.subscriptions.raise_signals(variable.signal);
                }
            }
            Opcode::CallHost => match &program.host_calls[usize::from(index)] {
                HostCall::Clock(ClockCall::SetSpeed) => {
                    let (_, clock) = *Clock::NAMED.get(registers[0] as usize).ok_or(Fault::INVALID_BYTECODE)?;
                    let speed = f64::from_slot(registers[1]);
                    Clock::check_speed(speed).map_err(Fault::Ignored)?;
                    self.set_speed(clock, speed);
                    host.set_speed(clock, speed, frame);
                }
                HostCall::Clock(call) => {
                    execute_clock_call(*call, timeline, registers, activation, &mut self.threads)?;
                    if matches!(call, ClockCall::SetTempo | ClockCall::SetTimeSignature) {
                        self.subscriptions.raise_signals(get_tempo_signal(instance.clock_index));
                    }
                }
                declaration => {
                    activation.has_called_host = true;
                    host.call(Call {
                        object,
                        frame,
                        index,
                        declaration,
                        registers,
                        objects: &instance.native_objects,
                        seconds_per_beat: activation.seconds_per_beat,
                        is_rerun,
                    })?;
                }
            },
            Opcode::Spawn => {
                let function = &program.functions[usize::from(index)];
                let params = SpawnParams {
                    parent_fuel_bucket: Some(self.threads[id].fuel_bucket),
                    ..SpawnParams::new(object, index, function.entry)
                };
                let arguments = &registers[..usize::from(function.argument_slots)];
                let child = self
                    .threads
                    .create(params, arguments, &mut instance.threads, &mut self.fuel_buckets, timeline.now())
                    .ok_or_else(|| self.threads.get_creation_fault())?;
                timeline.schedule(child, Duration::default(), &mut self.threads);
            }
            Opcode::Stop => {
                let stops_itself = runs_function(&self.threads[id]);
                let visited_count =
                    self.threads.end_matching(&mut instance.threads, &mut self.fuel_buckets, runs_function);
                activation.fuel -= visited_count as i64;
                if stops_itself {
                    return Ok(ThreadOutcome::Stopped);
                }
            }
            _ => return Err(Fault::INVALID_BYTECODE),
        }
        Ok(ThreadOutcome::Runnable)
    }

    /// Suspends the thread `id` for a duration (`Wait`), or until its condition may have changed (`Await`).
    #[inline(always)]
    pub(crate) fn suspend_thread(
        &mut self,
        id: ThreadId,
        Instruction { code, a, b, c, .. }: Instruction,
        activation: &mut Activation,
        instance: &mut Instance,
    ) -> Result<ThreadOutcome, Fault> {
        let thread = &mut self.threads[id];
        thread.cursor = activation.cursor;
        if thread.rerun.take() == Some(Rerun::UntilFirstWait) {
            self.threads.end(id, &mut instance.threads, &mut self.fuel_buckets);
            return Ok(ThreadOutcome::Stopped);
        }
        let shares_fuel = thread.shares_fuel;
        let stack = &self.stack.0[..];
        let argument_index = activation.cursor.get_stack_index(a);
        let live_slot_count = activation.cursor.get_stack_index(b);
        // Seconds for `Wait`. For `Await`, whether the thread has made progress.
        let argument = stack[argument_index];
        activation.fuel -= live_slot_count as i64 / 8;
        let mut delay =
            Duration { seconds: f64::from_slot(argument), beats: f64::from_slot(stack[argument_index + 1]) };
        let seconds = delay.in_seconds(activation.seconds_per_beat);
        if code == Opcode::Wait && !(seconds > -WAIT_TOLERANCE_SECONDS && seconds < f64::INFINITY) {
            return Err(Fault::InvalidWait(seconds));
        }
        self.threads.save_stack(id, stack, live_slot_count).ok_or(Fault::StackPoolExhausted)?;
        if code == Opcode::Await {
            let reads_gliding_tempo = self.block_thread(id, instance);
            if !(activation.has_read_clock || reads_gliding_tempo) {
                return Ok(ThreadOutcome::Suspended { has_made_progress: argument != 0 });
            }
            delay = POLL_INTERVAL;
        }
        let is_in_future = self.timelines[instance.clock_index].schedule(id, delay, &mut self.threads);
        // The wait is for the line if its beats are the result of `Until` or `Align`, or an offset from that result.
        if let Some((line, beats)) = activation.grid_line
            && code == Opcode::Wait
            && (delay.beats == beats || c == WAIT_FROM_GRID_LINE)
        {
            self.threads.set_grid_line(id, line);
        }
        if shares_fuel && is_in_future && code == Opcode::Wait {
            // Asks `resume_thread` to split the fuel bucket after charging this activation.
            self.threads[id].spawn_time = Ticks::MAX;
        }
        Ok(ThreadOutcome::Suspended { has_made_progress: code == Opcode::Wait || argument != 0 })
    }
}
