//! The interface between the machine and the engine.

use std::time::Instant;

use hearken_core::time::{Clock, Frame};
use hearken_script::ir::declarations::HostCall;
use hearken_script::ir::types::Slot;
use hearken_script::library;

use crate::threads::Thread;
use crate::{Fault, Instance, VoiceVisitor};

/// An object's index in the tables of the machine and the mixer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ObjectSlot(pub u32);

impl ObjectSlot {
    /// Returns the index as a `usize`.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A script's call to the engine.
pub struct Call<'a> {
    /// The calling object.
    pub object: ObjectSlot,
    /// The frame at which the call takes effect.
    pub frame: Frame,
    /// The index of `declaration` in the program's `host_calls`.
    pub index: u16,
    /// The operation that is called.
    pub declaration: &'a HostCall,
    /// The arguments. The result overwrites the first argument.
    pub registers: &'a mut [Slot],
    /// The native objects of the calling object.
    pub objects: &'a [library::Instance],
    /// The tempo of the calling object's clock.
    pub seconds_per_beat: f64,
    pub(crate) thread: &'a Thread,
    /// The index of the call instruction.
    pub(crate) call_site: u32,
}

/// A beat of a clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Beat {
    /// The clock that the beat belongs to.
    pub clock: Clock,
    /// The frame on which the beat falls.
    pub frame: Frame,
    /// The index of the beat's bar, from 0.
    pub bar: i64,
    /// The number of quarter notes from the start of the bar to the beat.
    pub beat: u32,
    /// The length of the bar, in quarter notes.
    pub bar_length: f64,
    /// The number of quarter notes since the engine started.
    pub count: f64,
}

/// The services that the engine provides to scripts.
pub trait Host {
    /// Executes a script's call to the engine.
    fn call(&mut self, call: Call<'_>) -> Result<(), Fault>;

    /// Reports a fault. `backtrace` holds the index of the faulting instruction, and then of each call that led there.
    fn fault(&mut self, object: ObjectSlot, frame: Frame, fault: Fault, backtrace: &[u32]);

    /// Reports that a script has set the speed of `clock`.
    fn set_speed(&mut self, clock: Clock, speed: f64, frame: Frame);

    /// Reports a beat, after a call to [`Machine::subscribe_to_beats`](crate::Machine::subscribe_to_beats).
    fn beat(&mut self, beat: Beat);

    /// Returns the current instant if profiling is enabled.
    fn start_timing(&self) -> Option<Instant>;

    /// Attributes the CPU time since `start`, a result of [`Self::start_timing`], to `object`.
    fn charge(&self, object: ObjectSlot, start: Option<Instant>);

    /// Calls `visitor` for each playing voice of `object` that a [`Call`] has started, and applies the result.
    fn visit_voices(&mut self, object: ObjectSlot, frame: Frame, visitor: &mut VoiceVisitor<'_>);

    /// Takes back the instance of an object that has ended, so that the game thread can drop it.
    fn finished(&mut self, object: ObjectSlot, frame: Frame, instance: Box<Instance>);
}
