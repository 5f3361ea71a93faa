//! The serializable form of every call that changes an engine.
//!
//! Recordings store the names of these variants and fields. Variants may be added, and a renamed variant keeps its
//! stored name through `#[serde(rename)]`.

use std::path::PathBuf;

use hearken_core::time::{Clock, Frame};
use hearken_core::types::EmitterId;
use hearken_project::archive::{ArchivedScript, ScriptDeclaration};
use hearken_script::interface::CueAction;
use hearken_script::ir::migration::MigrationMap;
use hearken_script::ir::mix::Steal;
use hearken_script::ir::object::MAX_EVENT_SLOTS;
use hearken_script::ir::types::{Slot, Slots};
use hearken_script::library::Script;
use hearken_script::parameters::ParameterAddress;
use serde::{Deserialize, Serialize};

use crate::error::RequestError;
use crate::{Perspective, Radiation};

/// Identifies a script in a recording.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ScriptName {
    /// The path of the source file or bank.
    pub origin: PathBuf,
    /// The name of the sound object in that file.
    pub name: String,
    /// The number of earlier scripts in the recording that have this origin and name.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub version: u32,
}

fn is_zero(value: &u32) -> bool {
    *value == 0
}

impl From<&Script> for ScriptName {
    fn from(script: &Script) -> Self {
        Self { origin: script.origin().to_owned(), name: script.name().to_owned(), version: 0 }
    }
}

/// One change to an engine, or a marker for an update.
///
/// `S` refers to a script: by name in a recording, and by reference while the command is applied.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum EngineCommand<S = ScriptName> {
    /// Adds the buses and snapshots of a script. It is recorded on the script's first use, with the script's checksum.
    Script(S, u32),
    /// Creates an object with this id and start frame.
    Create(S, EmitterId, Frame),
    /// A call on an object's handle, and the frame that the call was scheduled on, if any.
    #[serde(rename = "Wish")]
    Handle(EmitterId, Option<Frame>, ObjectRequest),
    /// Sets the global shared variable with this name.
    Global(String, Slot, Frame),
    /// Changes the mix or a clock.
    Setting(Setting, Frame),
    /// Marks a hot reload in a recording of version 1, which lacks the scripts' versions. A replay stops here.
    Reload(S),
    /// Marks an update, with the engine's frame and the end frame of the dry audio that the update returned.
    Update(Frame, Frame),
    /// Marks the frame on which the renderer applied the commands of the update with this zero-based index.
    #[serde(rename = "Landed")]
    UpdateApplied(u64, Frame),
    /// A call on the engine that addresses one object by id.
    Direct(EmitterId, DirectRequest),
    /// Creates the global shared variables of a script. `Create` also does, but is recorded only at the next update,
    /// which may be after a `Global` for one of those variables.
    DeclareGlobals(S),
    /// Reserves an emitter id.
    NewEmitter(EmitterId),
    /// Sets the reverberation time of the player's room, in seconds.
    SetRoom(f64, Frame),
    /// Starts the meter of the bus with this index. Scripts can read meters, and a meter makes the mix audible.
    Meter(usize),
    /// Starts monitoring the bus with this index, which makes the mix audible.
    Monitor(usize, Frame),
    /// States how a script was loaded. It precedes every other command that names the script.
    Declare(S, Box<ScriptDeclaration>),
    /// Stores a script that takes part in a hot reload, so that a replay does not need its files.
    Archive(S, Box<ArchivedScript>),
    /// Hot-reloads the first script as the second.
    Replace(S, S, Frame),
    /// Frees the voice pool with this index. The mixing order depends on it, and a replay never unloads a patch.
    RetirePool(usize),
    /// Stops sounds, with a fade-out of this many seconds.
    StopAll(StopTarget, f64, Frame),
}

/// The sounds to stop. `O` refers to an object.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum StopTarget<O = EmitterId> {
    /// The sounds on the bus with this index, and on its descendants.
    Bus(usize),
    /// The sounds of the objects on a clock.
    Clock(Clock),
    /// The sounds of one object.
    Object(O),
}

impl<S> EngineCommand<S> {
    /// Copies the command, converting its script references.
    pub(super) fn try_map_script<T, E>(
        &self,
        mut convert: impl FnMut(&S) -> Result<T, E>,
    ) -> Result<EngineCommand<T>, E> {
        Ok(match *self {
            Self::Script(ref script, checksum) => EngineCommand::Script(convert(script)?, checksum),
            Self::Create(ref script, id, frame) => EngineCommand::Create(convert(script)?, id, frame),
            Self::Reload(ref script) => EngineCommand::Reload(convert(script)?),
            Self::DeclareGlobals(ref script) => EngineCommand::DeclareGlobals(convert(script)?),
            Self::Declare(ref script, ref data) => EngineCommand::Declare(convert(script)?, data.clone()),
            Self::Archive(ref script, ref data) => EngineCommand::Archive(convert(script)?, data.clone()),
            Self::Replace(ref old, ref new, frame) => EngineCommand::Replace(convert(old)?, convert(new)?, frame),
            Self::RetirePool(pool) => EngineCommand::RetirePool(pool),
            Self::StopAll(target, seconds, frame) => EngineCommand::StopAll(target, seconds, frame),
            Self::Handle(id, frame, request) => EngineCommand::Handle(id, frame, request),
            Self::Global(ref name, value, frame) => EngineCommand::Global(name.clone(), value, frame),
            Self::Setting(setting, frame) => EngineCommand::Setting(setting, frame),
            Self::Update(frame, dry_end_frame) => EngineCommand::Update(frame, dry_end_frame),
            Self::UpdateApplied(index, frame) => EngineCommand::UpdateApplied(index, frame),
            Self::Direct(id, ref request) => EngineCommand::Direct(id, request.clone()),
            Self::NewEmitter(id) => EngineCommand::NewEmitter(id),
            Self::SetRoom(seconds, frame) => EngineCommand::SetRoom(seconds, frame),
            Self::Meter(bus) => EngineCommand::Meter(bus),
            Self::Monitor(bus, frame) => EngineCommand::Monitor(bus, frame),
        })
    }
}

/// A change to the engine as a whole.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Setting {
    /// Changes the bus with this index.
    Bus(usize, BusCommand),
    /// A snapshot index, its target weight, and the ramp duration in seconds.
    Blend(usize, f32, f64),
    /// Starts reporting the beats of a clock.
    #[serde(rename = "FollowBeats")]
    SubscribeToBeats(Clock),
    /// Enables or disables binaural rendering.
    Headphones(bool),
    /// Sets the highest true peak of the output, in dBTP.
    LimiterCeiling(f64),
    /// Sets the speed of a clock.
    ClockSpeed(Clock, f64),
}

/// A change to one bus.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum BusCommand {
    /// A parameter index, its target value, and the ramp duration in seconds.
    #[serde(rename = "Turn")]
    SetParameter(usize, f32, f64),
    /// Sets the volume slider, in 0..=1.
    SetVolume(f32),
    /// Sets the voice limit and the stealing policy.
    SetLimit(u32, Steal),
}

/// A call that an object's handle can make.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum ObjectRequest {
    /// Starts the event with this function index.
    Start(u16, [Slot; MAX_EVENT_SLOTS]),
    /// Sets the shared variable with this index.
    Set(u16, Slot),
    /// Sets the attenuation and directivity of all channels.
    #[serde(rename = "Radiate")]
    SetRadiation(Radiation),
    /// Sets the priority of all channels.
    SetPriority(i64),
    /// Releases the object.
    Release,
    /// Releases the object once its threads have ended.
    Finish,
}

impl ObjectRequest {
    /// Maps the request's index to a later version of the script, or returns `None` if that version lacks the member.
    pub(crate) fn migrate(self, map: &MigrationMap) -> Option<Self> {
        let map_index = |indices: &[Option<usize>], index: u16| Some((*indices.get(usize::from(index))?)? as u16);
        Some(match self {
            Self::Start(event, arguments) => Self::Start(map_index(&map.functions, event)?, arguments),
            Self::Set(variable, value) => Self::Set(map_index(&map.shared, variable)?, value),
            other => other,
        })
    }
}

impl From<CueAction> for ObjectRequest {
    fn from(action: CueAction) -> Self {
        match action {
            CueAction::Start(event, arguments) => Self::Start(event, arguments),
            CueAction::Set(variable, value) => Self::Set(variable, value),
        }
    }
}

/// A request that does not depend on a handle. Its indices refer to the object's current script.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum DirectRequest {
    /// Starts an event or sets a shared variable.
    Script(ObjectRequest),
    /// Sets or removes the spatialization parameters.
    SetPerspective(Option<Perspective>),
    /// Sets the spatialization parameters, and gives the change of distance that the object's motion caused, in metres.
    MoveSource(Perspective, f64),
    /// Sets a dial. The value of a port, gain or pan is the bits of an `f32` in the first slot.
    SetParameter(ObjectParameter, Slots),
    /// Reports a rejected call as a fault with this message.
    ReportFault(String),
}

impl From<RequestError> for DirectRequest {
    fn from(error: RequestError) -> Self {
        Self::ReportFault(error.to_string())
    }
}

/// A writable dial of one object, other than a shared variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ObjectParameter {
    /// A variable of the script.
    Memory {
        /// The index of the first slot.
        address: usize,
        /// The size of the variable.
        slot_count: usize,
    },
    /// An input port of a source or filter.
    Port {
        /// The index of the source.
        source: usize,
        /// The index of the port.
        port: usize,
    },
    /// The gain of the channel with this index.
    Gain(usize),
    /// The pan of the channel with this index.
    Pan(usize),
}

impl ObjectParameter {
    pub(crate) fn from_address(address: ParameterAddress) -> Option<Self> {
        match address {
            ParameterAddress::Memory { address, slot_count } => Some(Self::Memory { address, slot_count }),
            ParameterAddress::Port { source, port } => Some(Self::Port { source, port }),
            ParameterAddress::Gain(channel) => Some(Self::Gain(channel)),
            ParameterAddress::Pan(channel) => Some(Self::Pan(channel)),
            ParameterAddress::Shared(_)
            | ParameterAddress::BusParameter { .. }
            | ParameterAddress::ControlOutput { .. }
            | ParameterAddress::EventArgument => None,
        }
    }
}
