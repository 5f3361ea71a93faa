//! Static analysis of the state that each `wait` condition reads.

use std::collections::HashMap;
use std::ops::{BitOrAssign, Range};

use hearken_core::time::Clock;
use hearken_script::ir::bytecode::{Instruction, Opcode};
use hearken_script::ir::declarations::HostCall;
use hearken_script::ir::object::{ObjectProgram, SharedVariable};

use crate::dispatch::get_jump_target;

/// The number of bits of [`Dependencies::signals`] for global variables. Each of the others is for one clock.
const GLOBAL_BIT_COUNT: usize = u64::BITS as usize - Clock::NAMED.len();
/// The number of bits of [`Dependencies::state`] for variables.
const VARIABLE_BIT_COUNT: usize = 62;
/// The maximum total size of the watched variables. A condition that reads a further variable is untracked.
const MAX_WATCHED_SLOT_COUNT: usize = 16_384;
/// The standard functions whose result depends only on their arguments and on the tempo.
const PURE_FUNCTIONS: [&str; 12] =
    ["Abs", "Ceil", "Clamp", "Floor", "Lerp", "Max", "Min", "Pow", "Round", "Seconds", "Sqrt", "Wrap"];

/// A set of things that can change. Several things may share a bit, which only causes a spurious evaluation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dependencies {
    /// The object's own state: its variables, [`Self::HOST`] and [`Self::UNTRACKED`].
    pub state: u64,
    /// The state that other objects can change: global variables, and the tempo and metre of clocks.
    pub signals: u64,
}

impl Dependencies {
    /// The state of the mixer, which host calls read and write.
    pub const HOST: Self = Self { state: 1 << VARIABLE_BIT_COUNT, signals: 0 };
    /// State whose changes are not detected, such as that of native objects.
    pub const UNTRACKED: Self = Self { state: 2 << VARIABLE_BIT_COUNT, signals: 0 };

    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self.state & other.state != 0 || self.signals & other.signals != 0
    }
}

impl BitOrAssign for Dependencies {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.state |= other.state;
        self.signals |= other.signals;
    }
}

/// Returns the signal bit of `variable`, or 0 if `variable` is not global.
pub fn get_global_signal(variable: &SharedVariable) -> u64 {
    // Any script may declare the variable, so the bit is derived from its name.
    let hash = variable.name.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % GLOBAL_BIT_COUNT);
    u64::from(variable.is_global) << hash
}

/// Returns the signal bit for the tempo and the metre of the clock `clock_index`.
#[inline]
pub fn get_tempo_signal(clock_index: usize) -> u64 {
    1 << (GLOBAL_BIT_COUNT + clock_index)
}

/// Storage of an object that a condition reads.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Location {
    Memory(Range<usize>),
    /// An index into the object's shared variables.
    Shared(usize),
}

impl Location {
    pub fn slot_count(&self) -> usize {
        match self {
            Self::Memory(range) => range.len(),
            Self::Shared(_) => 1,
        }
    }
}

/// The dependencies of all `wait` conditions of a program.
#[derive(Default)]
pub struct ConditionTable {
    /// The index of each `Await` instruction, in ascending order, with the dependencies of its condition.
    conditions: Vec<(usize, Dependencies)>,
    /// Each watched location, with its bit of [`Dependencies::state`].
    pub watched: Vec<(Location, u64)>,
    /// The total size of the watched locations.
    pub watched_slot_count: usize,
}

impl ConditionTable {
    /// Analyzes `program`, which must have passed the verifier, in time linear in its size.
    pub fn new(program: &ObjectProgram) -> Self {
        let mut analysis = Analysis {
            program,
            table: Self::default(),
            bits: HashMap::new(),
            is_called: vec![false; program.functions.len()],
            pending_callees: Vec::new(),
        };
        let mut calling_conditions = Vec::new();
        for await_index in (0..program.code.len()).filter(|index| program.code[*index].code == Opcode::Await) {
            let code = find_condition_code(&program.code, await_index);
            if code.iter().any(|instruction| instruction.code == Opcode::Call) {
                calling_conditions.push(analysis.table.conditions.len());
            }
            let dependencies = analysis.analyze_code(code);
            analysis.table.conditions.push((await_index, dependencies));
        }
        // A condition that calls a function depends on all the functions that any condition calls.
        let mut callee_dependencies = Dependencies::default();
        while let Some(function) = analysis.pending_callees.pop() {
            callee_dependencies |= analysis.analyze_code(&program.code[program.code_range(function)]);
        }
        for index in calling_conditions {
            analysis.table.conditions[index].1 |= callee_dependencies;
        }
        analysis.table
    }

    /// Returns the dependencies of the condition whose `Await` instruction has the index `await_index`.
    #[inline]
    pub fn get_dependencies(&self, await_index: usize) -> Dependencies {
        let result = self.conditions.binary_search_by_key(&await_index, |(index, _)| *index);
        result.map_or(Dependencies::UNTRACKED, |index| self.conditions[index].1)
    }
}

/// Returns the code of a condition, which extends from its `Await` to the last jump back to that `Await`.
fn find_condition_code(code: &[Instruction], await_index: usize) -> &[Instruction] {
    let start = await_index + 1;
    let last_jump = (start..code.len())
        .take_while(|index| code[*index].code != Opcode::Await)
        .filter(|index| code[*index].code.is_jump() && get_jump_target(*index, code[*index]) == await_index)
        .last();
    &code[start..last_jump.unwrap_or(start)]
}

struct Analysis<'a> {
    program: &'a ObjectProgram,
    table: ConditionTable,
    /// The bit of each entry of `table.watched`.
    bits: HashMap<Location, u64>,
    /// For each function, whether a condition calls it, directly or indirectly.
    is_called: Vec<bool>,
    pending_callees: Vec<usize>,
}

impl Analysis<'_> {
    /// Returns what `code` reads, excluding the script functions that it calls, which are added to the work list.
    fn analyze_code(&mut self, code: &[Instruction]) -> Dependencies {
        let program = self.program;
        let tempo_signal = get_tempo_signal(program.clock as usize);
        let mut reads = Dependencies::default();
        for instruction in code {
            let index = usize::from(instruction.b);
            match instruction.code {
                Opcode::LoadField => {
                    let address = instruction.wide_operand();
                    reads.state |= self.watch_location(Location::Memory(address..address + 1));
                }
                Opcode::LoadElement => {
                    let extent = program.extents[usize::from(instruction.c)];
                    reads.state |= self.watch_location(Location::Memory(extent.range()));
                }
                Opcode::LoadShared => match get_global_signal(&program.shared[index]) {
                    0 => reads.state |= self.watch_location(Location::Shared(index)),
                    signal => reads.signals |= signal,
                },
                Opcode::LoadSlice => reads |= Dependencies::UNTRACKED,
                Opcode::InSeconds | Opcode::BarLength => reads.signals |= tempo_signal,
                Opcode::CallHost if matches!(program.host_calls[index], HostCall::Clock(_)) => {
                    reads.signals |= tempo_signal;
                    reads |= Dependencies::UNTRACKED;
                }
                Opcode::CallHost => reads |= Dependencies::HOST,
                Opcode::CallNative => {
                    // A key has the form `Name(type, type)`.
                    let (name, parameter_types) = program.natives[index].split_once('(').unwrap_or_default();
                    if parameter_types.contains("duration") {
                        reads.signals |= tempo_signal;
                    }
                    if !PURE_FUNCTIONS.contains(&name) || parameter_types.contains('[') {
                        reads |= Dependencies::UNTRACKED;
                    }
                }
                Opcode::Call if !self.is_called[index] => {
                    self.is_called[index] = true;
                    self.pending_callees.push(index);
                }
                _ => {}
            }
        }
        reads
    }

    /// Returns the bit of [`Dependencies::state`] that a change of `location` sets.
    fn watch_location(&mut self, location: Location) -> u64 {
        if let Some(bit) = self.bits.get(&location) {
            return *bit;
        }
        if self.table.watched_slot_count + location.slot_count() > MAX_WATCHED_SLOT_COUNT {
            return Dependencies::UNTRACKED.state;
        }
        let bit = 1 << (self.table.watched.len() % VARIABLE_BIT_COUNT);
        self.table.watched_slot_count += location.slot_count();
        self.table.watched.push((location.clone(), bit));
        self.bits.insert(location, bit);
        bit
    }
}
