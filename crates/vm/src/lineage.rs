//! Records which thread started each voice, so that a reload can stop the voices of code that runs again.

use crate::Call;
use crate::threads::{Prologue, ThreadId, ThreadLists, ThreadTable};

/// The serial numbers of a thread and of its ancestors. They stay valid after the threads end.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lineage {
    pub serial: u32,
    /// The thread that spawned this thread, or else this thread.
    pub parent_serial: u32,
    /// The ancestor that the game or the engine started.
    pub root_serial: u32,
    /// Whether the root runs `Init`.
    pub is_from_init: bool,
}

impl Lineage {
    pub fn new_root(serial: u32) -> Self {
        Self { serial, parent_serial: serial, root_serial: serial, is_from_init: false }
    }

    /// Whether the thread with `serial` is this thread, its parent or its root.
    pub fn includes(self, serial: u32) -> bool {
        [self.serial, self.parent_serial, self.root_serial].contains(&serial)
    }
}

/// The call that started a voice. The host stores it with the voice.
#[derive(Clone, Copy)]
pub struct VoiceOrigin {
    pub(crate) lineage: Lineage,
    /// The index of the call instruction, or `u32::MAX` if a reload has edited the call.
    pub(crate) call_site: u32,
    /// The index of the thread's function, or `u16::MAX` if the current version has no such function.
    pub(crate) function: u16,
    pub(crate) is_setup: bool,
}

/// How a voice ends.
#[derive(Clone, Copy, PartialEq)]
pub enum VoiceKind {
    /// The voice ends by itself.
    OneShot,
    /// The voice is a loop or a note with no length, which plays until a script stops it.
    Sustained,
    /// The voice is a note that a later event of a MIDI file ends.
    MidiFileNote,
}

/// What the host must do with a voice after a reload.
#[derive(Clone, Copy, PartialEq)]
pub enum VoiceAction {
    /// The voice continues.
    Keep,
    /// The voice fades out.
    Stop,
    /// The code that started the voice is about to run again. The voice continues if a setup call in this block would
    /// start a like voice, and otherwise fades out.
    Supersede,
}

/// The callback of [`Host::visit_voices`](crate::Host::visit_voices).
pub type VoiceVisitor<'a> = dyn FnMut(&mut VoiceOrigin, VoiceKind) -> VoiceAction + 'a;

impl Call<'_> {
    /// Whether the caller is `Init` or a thread that its setup has spawned, and has not waited yet.
    #[inline]
    pub fn is_setup(&self) -> bool {
        self.thread.prologue.is_some()
    }

    /// Whether the caller is `Init` itself, and has not waited yet.
    #[inline]
    pub fn is_init_setup(&self) -> bool {
        self.is_setup() && self.thread.lineage.serial == self.thread.lineage.root_serial
    }

    /// Whether the caller is an `Init` that runs again after a reload, and so must not duplicate playing sounds.
    #[inline]
    pub fn is_rerun(&self) -> bool {
        self.thread.is_rerun()
    }

    /// Whether the caller is a rerun that ends at its first wait, and so would never release a note of a MIDI file.
    #[inline]
    pub fn is_partial_rerun(&self) -> bool {
        self.thread.prologue == Some(Prologue::PartialRerun)
    }

    /// Returns the origin of a voice that this call starts.
    #[inline]
    pub fn get_origin(&self) -> VoiceOrigin {
        let thread = self.thread;
        VoiceOrigin {
            lineage: thread.lineage,
            call_site: self.call_site,
            function: thread.function,
            is_setup: self.is_setup(),
        }
    }
}

impl ThreadTable {
    /// Makes the new thread `child` a descendant of `parent`.
    #[inline]
    pub(crate) fn inherit_lineage(&mut self, child: ThreadId, parent: ThreadId) {
        let lineage = self[parent].lineage;
        self[child].lineage = Lineage { serial: self[child].lineage.serial, parent_serial: lineage.serial, ..lineage };
        self[child].prologue = self[parent].prologue.and(Some(Prologue::Setup));
    }

    /// Makes the new thread `id` the root of the threads of `Init`.
    pub(crate) fn mark_as_init(&mut self, id: ThreadId, prologue: Prologue) {
        self[id].lineage.is_from_init = true;
        self[id].prologue = Some(prologue);
    }

    pub(crate) fn find_by_serial(&self, lists: &ThreadLists, serial: u32) -> Option<ThreadId> {
        self.iter_ids(lists).find(|id| self[*id].lineage.serial == serial)
    }

    /// Whether `lineage` descends from `Init` through threads that have all ended. A rerun of `Init` spawns only such
    /// threads again.
    pub(crate) fn is_owned_by_init(&self, lists: &ThreadLists, lineage: Lineage) -> bool {
        let is_running = |serial| serial != lineage.root_serial && self.find_by_serial(lists, serial).is_some();
        lineage.is_from_init && !is_running(lineage.serial) && !is_running(lineage.parent_serial)
    }
}
