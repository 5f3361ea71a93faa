//! The messages between the game thread and the audio thread.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use hearken_core::dsp::signal::Block;
use hearken_core::time::{Clock, Frame};
use hearken_core::types::EmitterId;
use hearken_dsp::graph::{Pool, PoolExtension};
use hearken_script::ir::code_edits::CodeEdits;
use hearken_script::ir::migration::MigrationMap;
use hearken_script::ir::types::{Slot, Slots};
use hearken_script::library::Script;
use hearken_script::parameters::ParameterAddress;
use hearken_vm::{Fault, Instance, ObjectSlot, Variable};

use crate::Perspective;
use crate::command_ring::CommandStorage;
use crate::journal::{ObjectParameter, ObjectRequest, Setting, StopTarget};
use crate::meter::MeterProcessor;
use crate::mixer::{Bus, DelayChunk, ObjectMixState, Snapshot};
use crate::streams::StreamCache;

/// Maximum number of voice pools, and so of distinct patches, in one engine.
pub const MAX_POOL_COUNT: usize = 1024;
/// Maximum number of buses in one engine.
pub const MAX_BUS_COUNT: usize = 256;
/// Maximum number of snapshots in one engine.
pub const MAX_SNAPSHOT_COUNT: usize = 256;

/// A message to the audio thread.
pub enum Command {
    Object(ObjectSlot, ObjectCommand),
    /// Moves an object to a slot that has a new version of its script.
    Reload(SlotMove, Box<ReloadPayload>),
    /// Has the duration of the fade-out in seconds.
    StopAll(StopTarget<ObjectSlot>, f64),
    SetGlobal(Arc<Variable>, Slot),
    /// Adds or replaces the pool with this index.
    SetPool(usize, Box<Pool>),
    /// Adds or replaces the bus with this index.
    SetBus(usize, Box<Bus>),
    /// Adds or replaces the snapshot with this index.
    SetSnapshot(usize, Box<Snapshot>),
    ExtendPool(usize, Box<PoolExtension>),
    /// Attaches a meter to the bus with this index.
    SetMeter(usize, Box<MeterProcessor>),
    SetMonitor(Box<BusMonitor>),
    /// Selects the bus that receives the reverb sends of positioned channels.
    SetRoomBus(usize),
    SetStreamCache(Box<StreamCache>),
    /// Adds memory for Doppler delay lines.
    AddDelayChunk(DelayChunk),
    Setting(Setting),
    /// Requests a [`RendererEvent::UpdateApplied`] for the update with this index.
    MarkUpdate(u64),
}

/// A message for one object. Its indices refer to the object's current script.
pub enum ObjectCommand {
    Create(ObjectParts),
    SetPerspective(Option<Perspective>),
    /// A perspective, and the change of its distance that the object's own motion caused, in metres.
    MoveSource(Perspective, f64),
    Request(ObjectRequest),
    SetParameter(ObjectParameter, Slots),
    Probe(Box<Probe>),
}

/// The audio-thread state of one object, allocated on the game thread.
pub struct ObjectParts {
    pub instance: Box<Instance>,
    pub mix_state: Box<ObjectMixState>,
}

/// The slots of a reloaded object's old and new versions.
#[derive(Clone, Copy)]
pub struct SlotMove {
    pub from: ObjectSlot,
    pub to: ObjectSlot,
}

/// The new version of a reloaded object. The renderer takes `parts`, and returns the rest as garbage.
pub struct ReloadPayload {
    pub parts: Option<ObjectParts>,
    pub map: Arc<MigrationMap>,
    pub edits: Arc<CodeEdits>,
}

/// The audio-thread end of a `Monitor`.
pub struct BusMonitor {
    pub bus: usize,
    pub frames: rtrb::Producer<[f32; 2]>,
}

/// Preallocated buffers that the renderer fills with the state of one object.
pub struct Probe {
    pub object: EmitterId,
    /// The script that the addresses in `values` refer to.
    pub script: Script,
    pub values: Vec<(ParameterAddress, Slots)>,
    /// The linear peak of each channel.
    pub peaks: Vec<f32>,
    /// The instruction at which each thread is suspended, up to the capacity of this vector.
    pub suspension_points: Vec<u32>,
    pub thread_count: usize,
}

/// A message from the audio thread. A variable-length message is a run of `Payload` items, followed by the item that
/// describes them.
#[derive(Clone, Copy)]
pub enum RendererEvent {
    Payload(Slot),
    Report(ObjectSlot, Frame, ReportKind),
    /// The payload is the `bar`, `beat`, `bar_length` and `count` of a `Beat`.
    Beat(Clock, Frame),
    UpdateApplied(u64, Frame),
}

#[derive(Clone, Copy)]
pub enum ReportKind {
    /// The payload is the arguments of the host call with this index.
    HostCall(u16),
    /// The payload is the three cells of a MIDI message, and the note length in seconds.
    Midi { source: u16 },
    /// The payload is the call stack, as instruction indices.
    Fault(Fault),
}

/// One block of an object's dry audio, before its slot and tag are resolved.
pub struct RawDryBlock {
    pub object: ObjectSlot,
    pub frame: Frame,
    /// The offset in the block of the first note or trigger.
    pub onset: Option<u8>,
    /// An index into the script's strings.
    pub tag: Option<u32>,
    pub pressure: Block,
}

/// Memory that the audio thread returns to the game thread to be freed.
#[expect(dead_code, reason = "most payloads are only dropped")]
pub enum Garbage {
    Instance(Box<Instance>),
    /// Also signals that the slot is free.
    Object(ObjectSlot, Box<ObjectMixState>),
    PoolExtension(Box<PoolExtension>),
    Bus(Box<Bus>),
    Pool(Box<Pool>),
    Snapshot(Box<Snapshot>),
    ReloadPayload(Box<ReloadPayload>),
    Monitor(Box<BusMonitor>),
    CommandStorage(Box<CommandStorage>),
    /// A filled probe, which the game thread reads before dropping.
    Probe(Box<Probe>),
}

/// Counters that the renderer publishes after each block.
#[derive(Default)]
pub struct Status {
    /// The first frame that has not been rendered.
    pub next_frame: AtomicU64,
    /// The end of the last block that had audio, a busy script or a pending command.
    pub active_end_frame: AtomicU64,
    /// The number of frames for which the world clock has not been paused.
    pub world_frame: AtomicU64,
    pub voice_count: AtomicU64,
    pub virtual_voice_count: AtomicU64,
    pub thread_count: AtomicU64,
    /// The number of reports and dry blocks that did not fit in their rings.
    pub dropped_count: AtomicU64,
    pub starvation_count: AtomicU64,
    /// The number of pages that the Doppler delay lines need.
    pub delay_page_demand: AtomicU64,
}
