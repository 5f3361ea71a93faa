//! Timestamped commands for the audio thread, in a priority queue in front of the ring buffer.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use hearken_core::time::Frame;
use hearken_script::ir::migration::MigrationMap;

use crate::command_ring::{CommandReceiver, CommandSender};
use crate::messages::{Command, ObjectCommand, SlotMove};

/// How far ahead of its frame a command is sent to the renderer. This exceeds any device's buffer size.
const LOOKAHEAD_FRAMES: u64 = 1 << 17;

/// A command and the frame on which it takes effect.
///
/// The ordering is reversed, so that a `BinaryHeap` pops the earliest command first.
pub struct ScheduledCommand {
    pub frame: Frame,
    /// Orders the commands of one frame. It is unique, and starts at 1.
    sequence: u64,
    pub command: Command,
}

impl Ord for ScheduledCommand {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.frame, other.sequence).cmp(&(self.frame, self.sequence))
    }
}

impl PartialOrd for ScheduledCommand {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ScheduledCommand {
    fn eq(&self, other: &Self) -> bool {
        self.sequence == other.sequence
    }
}

impl Eq for ScheduledCommand {}

/// Redirects the commands for a reloaded object to its new slot, if their `(frame, sequence)` is greater than `after`.
///
/// Removes the commands whose indices cannot be migrated. Does not allocate, so the audio thread may call it.
pub fn redirect_commands(
    queue: &mut BinaryHeap<ScheduledCommand>,
    slots: SlotMove,
    map: &MigrationMap,
    after: (Frame, u64),
) {
    let mut commands = std::mem::take(queue).into_vec();
    commands.retain_mut(|scheduled| {
        let Command::Object(slot, command) = &mut scheduled.command else { return true };
        if *slot != slots.from || (scheduled.frame, scheduled.sequence) <= after {
            return true;
        }
        *slot = slots.to;
        match command {
            ObjectCommand::Request(request) => {
                let Some(migrated) = request.migrate(map) else { return false };
                *request = migrated;
                true
            }
            ObjectCommand::SetParameter(..) => false,
            _ => true,
        }
    });
    *queue = commands.into();
}

pub struct CommandQueue {
    pending: BinaryHeap<ScheduledCommand>,
    last_sequence: u64,
    sender: CommandSender,
    /// The commands of one call to [`Self::send_due`]. It is kept for its capacity.
    batch: Vec<ScheduledCommand>,
}

impl CommandQueue {
    pub fn new() -> (Self, CommandReceiver) {
        let (sender, receiver) = CommandSender::new();
        (Self { pending: BinaryHeap::new(), last_sequence: 0, sender, batch: Vec::new() }, receiver)
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn push(&mut self, frame: Frame, command: Command) {
        self.last_sequence += 1;
        self.pending.push(ScheduledCommand { frame, sequence: self.last_sequence, command });
    }

    /// Schedules `command` on frame 0, so that the renderer applies it before any command that is pushed later.
    pub fn push_immediate(&mut self, command: Command) {
        self.push(Frame(0), command);
    }

    /// Redirects a reloaded object's commands that are scheduled after `now`.
    pub fn redirect_after(&mut self, now: Frame, slots: SlotMove, map: &MigrationMap) {
        redirect_commands(&mut self.pending, slots, map, (now, self.last_sequence));
    }

    /// Reschedules on `frame` every command that is due by `frame`, and keeps their relative order.
    ///
    /// Commands that are already on `frame` are pushed again too. Otherwise they would overtake the earlier ones, such
    /// as the pool or bus that they depend on.
    pub fn delay_until(&mut self, frame: Frame) {
        let mut due = Vec::new();
        while self.pending.peek().is_some_and(|next| next.frame <= frame) {
            due.extend(self.pending.pop());
        }
        for scheduled in due {
            self.push(frame, scheduled.command);
        }
    }

    /// Sends all commands that are due or within the lookahead. The renderer receives them in the same block.
    pub fn send_due(&mut self, now: Frame) {
        while self.pending.peek().is_some_and(|next| next.frame < now.plus(LOOKAHEAD_FRAMES)) {
            self.batch.extend(self.pending.pop());
        }
        self.sender.send_batch(self.batch.drain(..));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::create_proptest_config;

    /// Runs one block of a renderer, and returns the frame and the index of each `MarkUpdate` before `end`.
    fn receive_before(receiver: &mut CommandReceiver, end: Frame) -> Vec<(u64, u64)> {
        let describe = |scheduled: ScheduledCommand| match scheduled.command {
            Command::MarkUpdate(index) => (scheduled.frame.0, index),
            _ => panic!("expected `Command::MarkUpdate`"),
        };
        receiver.receive(drop);
        let commands = std::iter::from_fn(|| receiver.pop_before(end)).map(describe).collect();
        receiver.publish_retired_count();
        commands
    }

    fn drain(receiver: &mut CommandReceiver) -> Vec<(u64, u64)> {
        receive_before(receiver, Frame(u64::MAX))
    }

    #[test]
    fn large_updates_arrive_whole_and_in_order() {
        let (mut queue, mut receiver) = CommandQueue::new();
        let mut expected = Vec::new();
        // The ring grows twice before the renderer runs, and again while the renderer holds early commands.
        for (frame, count) in [(100, 5000), (0, 10_000), (0, 20_000), (100, 0), (100, 70_000)] {
            for _ in 0..count {
                queue.push(Frame(frame), Command::MarkUpdate(expected.len() as u64));
                expected.push((frame, expected.len() as u64));
            }
            queue.send_due(Frame(0));
            if count == 0 {
                assert!(receive_before(&mut receiver, Frame(64)) == expected[5000..]);
            }
        }
        expected.retain(|(frame, _)| *frame == 100);
        assert!(drain(&mut receiver) == expected);
    }

    proptest! {
        #![proptest_config(create_proptest_config())]

        #[test]
        fn send_order_is_stable_sort_by_frame(frames in prop::collection::vec(0..8_u64, 0..40)) {
            let (mut queue, mut receiver) = CommandQueue::new();
            let mut expected: Vec<_> = frames.into_iter().zip(0..).collect();
            for &(frame, index) in &expected {
                queue.push(Frame(frame), Command::MarkUpdate(index));
            }
            queue.send_due(Frame(4));
            expected.sort_by_key(|(frame, _)| *frame);
            prop_assert_eq!(drain(&mut receiver), expected);
        }
    }

    #[test]
    fn command_beyond_lookahead_is_held_back() {
        let (mut queue, mut receiver) = CommandQueue::new();
        queue.push(Frame(LOOKAHEAD_FRAMES), Command::MarkUpdate(0));
        queue.send_due(Frame(0));
        assert_eq!(drain(&mut receiver), []);
        queue.send_due(Frame(1));
        assert_eq!(drain(&mut receiver), [(LOOKAHEAD_FRAMES, 0)]);
    }

    #[test]
    fn delay_keeps_relative_order() {
        let (mut queue, mut receiver) = CommandQueue::new();
        for (frame, index) in [(5, 0), (2, 1), (20, 2), (10, 3)] {
            queue.push(Frame(frame), Command::MarkUpdate(index));
        }
        queue.delay_until(Frame(10));
        queue.send_due(Frame(0));
        assert_eq!(drain(&mut receiver), [(10, 1), (10, 0), (10, 3), (20, 2)]);
    }
}
