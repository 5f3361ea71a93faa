//! The script state of one sound object.

use std::sync::Arc;

use hearken_core::rng::Chance;
use hearken_core::time::Frame;
use hearken_script::ir::object::{ObjectProgram, Table};
use hearken_script::ir::types::Slot;
use hearken_script::library::{self, Script, SetupError};

use crate::Variable;
use crate::dependencies::ConditionTable;
use crate::dispatch::ThreadedCode;
use crate::fuel::FuelBucket;
use crate::threads::ThreadLists;
use crate::timeline::Ticks;
use crate::wake_up::ChangeDetector;

/// The data that the machine derives from a program, once for all its instances.
pub(crate) struct PreparedProgram {
    pub code: ThreadedCode,
    pub conditions: ConditionTable,
}

impl PreparedProgram {
    fn new(program: &ObjectProgram) -> Self {
        Self { code: ThreadedCode::new(program), conditions: ConditionTable::new(program) }
    }
}

/// The script state of one sound object. The game thread creates and drops each instance.
pub struct Instance {
    pub(crate) script: Script,
    pub(crate) prepared: Arc<PreparedProgram>,
    pub(crate) memory: Box<[Slot]>,
    pub(crate) native_objects: Vec<library::Instance>,
    pub(crate) shared: Vec<Arc<Variable>>,
    pub(crate) change_detector: ChangeDetector,
    /// Whether the object ends as soon as its threads have ended.
    pub(crate) is_finishing: bool,
    /// Tables of earlier script versions. Migrated native objects may still reference them, so this reference keeps the
    /// last `Arc` from being dropped on the audio thread.
    pub retained_tables: Vec<Arc<Table>>,
    pub(crate) rng: Chance,
    pub(crate) clock_index: usize,
    /// The time on the object's clock at which the object was added.
    pub(crate) creation_time: Ticks,
    pub(crate) threads: ThreadLists,
    /// Limits the total work of the object's threads, whatever their number.
    pub(crate) fuel_bucket: FuelBucket,
    /// The instruction index and the frame of the last reported fault, for suppressing repeats.
    pub(crate) last_fault: Option<(u32, Frame)>,
}

impl Instance {
    /// Creates an instance of `script`. `shared` has one element for each shared variable that the script declares,
    /// and `seed` seeds the object's random numbers.
    ///
    /// # Errors
    ///
    /// Fails if the constructor of one of the script's native objects fails.
    pub fn new(script: &Script, shared: Vec<Arc<Variable>>, seed: u64) -> Result<Self, SetupError> {
        let program = script.program();
        let prepared = script.get_or_prepare(PreparedProgram::new);
        Ok(Self {
            script: script.clone(),
            change_detector: ChangeDetector::new(prepared.conditions.watched_slot_count),
            prepared,
            memory: program.memory.as_slice().into(),
            native_objects: script.create_objects()?,
            is_finishing: false,
            retained_tables: Vec::new(),
            shared,
            rng: Chance::new(seed),
            clock_index: program.clock as usize,
            creation_time: 0,
            threads: ThreadLists::default(),
            fuel_bucket: FuelBucket::default(),
            last_fault: None,
        })
    }
}
