//! The errors of engine calls.

use hearken_core::types::{EmitterId, NotFinite};
use hearken_project::LookupError;
use hearken_script::interface::ScriptError;
use hearken_script::ir::types::ValueError;
use hearken_script::library::SetupError;

/// The error of a call to an [`Engine`](crate::Engine).
///
/// A `suggestion` field is either empty, or a message suffix that names similar declared names.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    /// An object could not be created.
    #[error("cannot create `{script}`: {cause}")]
    Create {
        /// The name of the script.
        script: String,
        /// The underlying error.
        #[source]
        cause: Box<EngineError>,
    },
    /// A script could not be reloaded.
    #[error("cannot reload `{script}`: {cause}")]
    Reload {
        /// The name of the script.
        script: String,
        /// The underlying error.
        #[source]
        cause: Box<EngineError>,
    },
    /// An event or a shared variable was not found, or a value for one was rejected.
    #[error(transparent)]
    Script(#[from] ScriptError),
    /// A compiled file does not have the requested sound object.
    #[error(transparent)]
    Lookup(#[from] LookupError),
    /// A position, a height or a bearing is NaN or infinite.
    #[error(transparent)]
    NotFinite(#[from] NotFinite),
    /// A native object that the script declares could not be constructed.
    #[error(transparent)]
    NativeObject(SetupError),
    /// A numeric argument is NaN or infinite.
    #[error("`{parameter}` must be a finite number, got {value}")]
    NonFiniteArgument {
        /// The name of the function's parameter.
        parameter: &'static str,
        /// The rejected value.
        value: f64,
    },
    /// A limiter ceiling is outside its valid range.
    #[error("`ceiling` must be from -60 to 0 dBTP, got {ceiling}")]
    InvalidLimiterCeiling {
        /// The rejected ceiling, in dBTP.
        ceiling: f64,
    },
    /// A clock speed is outside its valid range.
    #[error("a clock's speed is 0, or from 0.001 to 100, not {speed}")]
    InvalidClockSpeed {
        /// The rejected speed.
        speed: f64,
    },
    /// A value does not have the type of the dial or bus parameter that it is for.
    #[error("`{name}`: {cause}")]
    InvalidValue {
        /// The name of the dial or bus parameter.
        name: String,
        /// The type mismatch.
        #[source]
        cause: ValueError,
    },
    /// The id does not belong to a live object.
    #[error("there is no live object with id {}", object.0)]
    UnknownObject {
        /// The id.
        object: EmitterId,
    },
    /// No object that has been created declares a global shared variable with this name.
    #[error("no object has declared a global shared variable `{name}`{suggestion}")]
    UnknownGlobal {
        /// The requested name.
        name: String,
        /// Similar names.
        suggestion: String,
    },
    /// No bus has this name.
    #[error("there is no bus `{name}`{suggestion}")]
    UnknownBus {
        /// The requested name.
        name: String,
        /// Similar names.
        suggestion: String,
    },
    /// The bus has no parameter (knob) with this name.
    #[error("there is no knob `{name}`{suggestion}")]
    UnknownBusParameter {
        /// The requested name.
        name: String,
        /// Similar names.
        suggestion: String,
    },
    /// No snapshot has this name.
    #[error("there is no snapshot `{name}`{suggestion}")]
    UnknownSnapshot {
        /// The requested name.
        name: String,
        /// Similar names.
        suggestion: String,
    },
    /// The script has no dial with this name.
    #[error("`{script}` has no dial `{name}`{suggestion}")]
    UnknownDial {
        /// The name of the script.
        script: String,
        /// The requested name.
        name: String,
        /// Similar names.
        suggestion: String,
    },
    /// The dial cannot be set.
    #[error("the dial `{name}` is read-only")]
    ReadOnlyDial {
        /// The name of the dial.
        name: String,
    },
    /// Two scripts have different declarations of one global shared variable.
    #[error("another script declares the shared `{name}` differently")]
    ConflictingGlobal {
        /// The name of the variable.
        name: String,
    },
    /// Two scripts have different declarations of one bus.
    #[error("two scripts declare the bus `{name}` differently; declare it once and import it")]
    ConflictingBus {
        /// The name of the bus.
        name: String,
    },
    /// Two scripts have different declarations of one snapshot.
    #[error("two scripts declare the snapshot `{name}` differently; declare it once and import it")]
    ConflictingSnapshot {
        /// The name of the snapshot.
        name: String,
    },
    /// A reload routes a bus to a bus that was added later, and the order of buses is fixed.
    #[error("the bus `{name}` cannot feed one that was added after it until a restart")]
    BusOrder {
        /// The name of the sending bus.
        name: String,
    },
    /// The engine already has the number of objects that its settings allow.
    #[error("there are already {max_count} objects, which is the limit")]
    TooManyObjects {
        /// The limit.
        max_count: usize,
    },
    /// The engine already has the maximum number of buses.
    #[error("an engine has at most {max_count} buses")]
    TooManyBuses {
        /// The limit.
        max_count: usize,
    },
    /// The engine already has the maximum number of snapshots.
    #[error("an engine has at most {max_count} snapshots")]
    TooManySnapshots {
        /// The limit.
        max_count: usize,
    },
    /// The engine already has the maximum number of distinct patches.
    #[error("an engine runs at most {max_count} patches")]
    TooManyPatches {
        /// The limit.
        max_count: usize,
    },
    /// The voices of a patch would exceed a memory limit.
    #[error(
        "the voices of `{patch}` would take more than {} MB, or those of all patches more than {} MB",
        max_patch_bytes >> 20,
        max_total_bytes >> 20
    )]
    VoiceMemoryLimit {
        /// The name of the patch.
        patch: String,
        /// The limit for one patch.
        max_patch_bytes: usize,
        /// The limit for all patches together.
        max_total_bytes: usize,
    },
    /// A patch uses a unit that is neither built in nor registered.
    #[error("the unit `{unit}` has no kernel")]
    MissingKernel {
        /// The name of the unit.
        unit: String,
    },
    /// The thread that reads streamed files could not be spawned.
    #[error("cannot start reading streams: {0}")]
    StreamThread(#[source] std::io::Error),
    /// The loudness meter could not be initialized.
    #[error("cannot measure loudness: {0}")]
    LoudnessMeter(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The built-in reverb bus did not compile.
    #[error("cannot compile the default reverb bus: {message}")]
    DefaultReverb {
        /// The compiler's diagnostics.
        message: String,
    },
}

/// Returns `value`, or an error that names `parameter` if `value` is NaN or infinite.
pub(crate) fn check_finite(parameter: &'static str, value: f64) -> Result<f64, EngineError> {
    if value.is_finite() { Ok(value) } else { Err(EngineError::NonFiniteArgument { parameter, value }) }
}

/// The error of a call that returns nothing. The next update reports its text as a `Happening::Fault`, so the messages
/// are part of the log format.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RequestError {
    #[error(transparent)]
    Script(#[from] ScriptError),
    #[error("a perspective must be made of finite numbers")]
    NonFinitePerspective,
    #[error("a radiation must be made of finite numbers")]
    NonFiniteRadiation,
    #[error("since it was reloaded, `{script}` has no `{member}` like the game's")]
    RemovedByReload { script: String, member: String },
}
