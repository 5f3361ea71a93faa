use std::time::Instant;

use hearken_script::ir::bytecode::{Instruction, Opcode, SlotValue};
use hearken_script::ir::declarations::{ClockCall, HostCall};
use hearken_script::ir::migration::MigrationMap;
use hearken_script::ir::object::SharedVariable;
use hearken_script::ir::types::Type;

use super::*;
use crate::test_support::{RETURN, add_event, create_instance};
use crate::{Call, Fault};

const OBJECT: ObjectSlot = ObjectSlot(0);
/// Records register 0 in [`RecordingHost::calls`].
const LOG: Instruction = Instruction { code: Opcode::CallHost, ..RETURN };
/// Waits for the duration in the registers 1 and 2, and keeps three registers.
const WAIT: Instruction = Instruction { code: Opcode::Wait, a: 1, b: 3, ..RETURN };

#[derive(Default)]
struct RecordingHost {
    /// The frame and the first argument of each call.
    calls: Vec<(u64, Slot)>,
    faults: Vec<Fault>,
    beats: Vec<Beat>,
    finish_frames: Vec<u64>,
}

impl Host for RecordingHost {
    fn call(&mut self, call: Call<'_>) -> Result<(), Fault> {
        self.calls.push((call.frame.0, call.registers[0]));
        Ok(())
    }

    fn fault(&mut self, _: ObjectSlot, _: Frame, fault: Fault, _: &[u32]) {
        self.faults.push(fault);
    }

    fn set_speed(&mut self, _: Clock, _: f64, _: Frame) {}

    fn beat(&mut self, beat: Beat) {
        self.beats.push(beat);
    }

    fn start_timing(&self) -> Option<Instant> {
        None
    }

    fn charge(&self, _: ObjectSlot, _: Option<Instant>) {}

    fn finished(&mut self, _: ObjectSlot, frame: Frame, _: Box<Instance>) {
        self.finish_frames.push(frame.0);
    }
}

fn jump_back(distance: i16) -> Instruction {
    Instruction::new(Opcode::Jump, 0, 0, -distance as u16)
}

/// Returns a program whose events each take a tag and a duration. Host call 1 is `SetTempo`.
fn assemble(events: &[(&str, &[Instruction])]) -> ObjectProgram {
    let variable = SharedVariable { name: "flag".into(), ty: Type::Integer, initial: 0, range: None, is_global: false };
    let mut program = ObjectProgram {
        host_calls: vec![HostCall::Send(0), HostCall::Clock(ClockCall::SetTempo)],
        shared: vec![variable],
        ..ObjectProgram::default()
    };
    for (name, code) in events {
        add_event(&mut program, name, if *name == "Release" { 0 } else { 3 }, code);
    }
    program
}

/// A machine at 48 kHz with one object, at most 8 threads, and a budget of 1,000 instructions.
struct Fixture {
    machine: Machine,
    host: RecordingHost,
}

impl Fixture {
    fn new(events: &[(&str, &[Instruction])]) -> Self {
        let mut machine = Machine::new(SampleRate::STANDARD, 2, Limits { threads: 8, depth: 16, budget: 1000 });
        let mut host = RecordingHost::default();
        machine.add_object(OBJECT, create_instance(assemble(events)), &mut host);
        Self { machine, host }
    }

    /// Returns a fixture whose event 0 waits for its duration, and then logs its tag.
    fn with_delayed_log() -> Self {
        Self::new(&[("DelayedLog", &[WAIT, LOG, RETURN])])
    }

    fn start_event(&mut self, event: u16, tag: Slot, duration: Duration) {
        let arguments = [tag, duration.seconds.into_slot(), duration.beats.into_slot()];
        self.machine.start_thread(OBJECT, event, &arguments, &mut self.host);
    }

    fn advance_to(&mut self, frame: u64) {
        self.machine.advance_to(Frame(frame), &mut self.host);
    }
}

#[test]
fn threads_wake_in_time_order_then_start_order() {
    let mut fixture = Fixture::with_delayed_log();
    for (tag, seconds) in [(1, 2.0), (2, 0.1), (3, 0.1), (4, 0.0)] {
        fixture.start_event(0, tag, Duration::seconds(seconds));
    }
    fixture.advance_to(100_000);
    assert_eq!(fixture.host.calls, [(0, 4), (4800, 2), (4800, 3), (96_000, 1)]);
    assert_eq!((fixture.machine.thread_count(), fixture.machine.is_busy()), (0, false));
}

#[test]
fn repeated_fractional_waits_do_not_drift() {
    let mut fixture = Fixture::new(&[("Repeat", &[WAIT, LOG, jump_back(3), RETURN])]);
    fixture.start_event(0, 0, Duration::seconds(1.0 / 7.0));
    fixture.advance_to(48_000 * 100 + 1);
    let expected = (1..=700).map(|count| ((f64::from(count) * 48_000.0 / 7.0).round() as u64, 0));
    assert_eq!(fixture.host.calls, Vec::from_iter(expected));
}

#[test]
fn tempo_change_moves_only_waits_in_beats() {
    let set_tempo = Instruction::new(Opcode::CallHost, 0, 1, 0);
    let mut fixture = Fixture::new(&[("DelayedLog", &[WAIT, LOG, RETURN]), ("SetTempo", &[set_tempo, RETURN])]);
    fixture.start_event(0, 1, Duration::beats(2.0));
    fixture.start_event(0, 2, Duration::seconds(1.0));
    // One beat passes at 120 beats a minute, and the other at 60.
    fixture.advance_to(24_000);
    fixture.start_event(1, 60.0.into_slot(), Duration::default());
    fixture.advance_to(100_000);
    assert_eq!(fixture.host.calls, [(48_000, 2), (72_000, 1)]);
}

#[test]
fn clock_speed_scales_and_pauses_waits() {
    let mut fixture = Fixture::with_delayed_log();
    fixture.start_event(0, 1, Duration::seconds(1.0));
    for (frame, speed) in [(24_000, 0.0), (100_000, 2.0)] {
        fixture.advance_to(frame);
        fixture.machine.set_speed(Clock::World, speed);
    }
    fixture.advance_to(200_000);
    assert_eq!(fixture.host.calls, [(112_000, 1)]);
}

#[test]
fn subscribed_beats_follow_default_tempo_and_metre() {
    let mut fixture = Fixture::with_delayed_log();
    fixture.machine.subscribe_to_beats(Clock::Music);
    fixture.advance_to(24_000 * 6);
    let actual = fixture.host.beats.iter().map(|beat| (beat.frame.0, beat.bar, beat.beat));
    let expected = (0..6).map(|count| (24_000 * count, count as i64 / 4, count as u32 % 4));
    assert_eq!(Vec::from_iter(actual), Vec::from_iter(expected));
}

#[test]
fn suspension_preserves_registers_beyond_inline_stack() {
    let code =
        [Instruction::new(Opcode::Move, 40, 0, 0), Instruction { b: 41, ..WAIT }, Instruction { a: 40, ..LOG }, RETURN];
    let mut fixture = Fixture::new(&[("DelayedLog", &code)]);
    fixture.start_event(0, 1, Duration::seconds(0.5));
    fixture.start_event(0, 2, Duration::seconds(1.0));
    fixture.advance_to(50_000);
    assert_eq!(fixture.host.calls, [(24_000, 1), (48_000, 2)]);
}

#[test]
fn shared_variable_write_wakes_awaiting_thread() {
    let code = [Instruction::new(Opcode::Await, 1, 3, 0), Instruction::new(Opcode::LoadShared, 0, 0, 0), LOG, RETURN];
    let mut fixture = Fixture::new(&[("Watch", &code)]);
    fixture.start_event(0, 0, Duration::default());
    fixture.advance_to(1000);
    assert!(!fixture.machine.is_busy());
    fixture.machine.set_shared(OBJECT, 0, 7);
    fixture.advance_to(2000);
    assert_eq!(fixture.host.calls, [(1000, 7)]);
}

#[test]
fn runaway_thread_faults_without_affecting_other_threads() {
    let mut fixture = Fixture::new(&[("DelayedLog", &[WAIT, LOG, RETURN]), ("Spin", &[jump_back(1), RETURN])]);
    fixture.start_event(0, 1, Duration::seconds(0.5));
    fixture.start_event(1, 0, Duration::default());
    fixture.advance_to(48_000);
    assert_eq!(fixture.host.faults, [Fault::OutOfFuel(1000)]);
    assert_eq!(fixture.host.calls, [(24_000, 1)]);
}

#[test]
fn spawn_chain_cannot_evade_budget() {
    let mut fixture = Fixture::new(&[("Respawn", &[Instruction::new(Opcode::Spawn, 0, 0, 0), RETURN])]);
    fixture.start_event(0, 0, Duration::default());
    fixture.advance_to(1);
    assert_eq!(fixture.host.faults, [Fault::OutOfFuel(1000)]);
    assert_eq!(fixture.machine.thread_count(), 0);
}

#[test]
fn thread_limit_and_negative_wait_fault() {
    let mut fixture = Fixture::with_delayed_log();
    for _ in 0..9 {
        fixture.start_event(0, 0, Duration::seconds(-1.0));
    }
    fixture.advance_to(1);
    // The eight identical faults are reported once.
    assert_eq!(fixture.host.faults, [Fault::TooManyThreads(8), Fault::InvalidWait(-1.0)]);
}

#[test]
fn release_runs_release_event_and_cancels_threads() {
    let mut fixture = Fixture::new(&[("DelayedLog", &[WAIT, LOG, RETURN]), ("Release", &[LOG, RETURN])]);
    fixture.start_event(0, 1, Duration::seconds(1.0));
    fixture.advance_to(100);
    fixture.machine.release_object(OBJECT, false, &mut fixture.host);
    fixture.advance_to(100_000);
    assert_eq!(fixture.host.calls, [(100, 0)]);
    assert_eq!(fixture.host.finish_frames, [100]);
}

#[test]
fn finishing_object_waits_for_threads_until_timeout() {
    for (seconds, expected_frame) in [(1.0, 48_000), (1000.0, 60 * 48_000)] {
        let mut fixture = Fixture::with_delayed_log();
        fixture.start_event(0, 1, Duration::seconds(seconds));
        fixture.machine.release_object(OBJECT, true, &mut fixture.host);
        fixture.advance_to(100 * 48_000);
        assert_eq!(fixture.host.finish_frames, [expected_frame]);
    }
}

#[test]
fn migrated_thread_resumes_in_new_code_at_original_time() {
    let mut fixture = Fixture::with_delayed_log();
    fixture.start_event(0, 1, Duration::seconds(1.0));
    fixture.advance_to(100);
    let add_ten = Instruction::new(Opcode::AddSmall, 0, 0, 10);
    let new_program = assemble(&[("Other", &[RETURN]), ("DelayedLog", &[WAIT, add_ten, LOG, RETURN])]);
    let map = MigrationMap::new(&assemble(&[("DelayedLog", &[WAIT, LOG, RETURN])]), &new_program);
    fixture.machine.migrate_object([OBJECT, ObjectSlot(1)], create_instance(new_program), &map, &mut fixture.host);
    fixture.advance_to(100_000);
    assert_eq!(fixture.host.calls, [(48_000, 11)]);
    assert_eq!(fixture.host.finish_frames, [100]);
}
