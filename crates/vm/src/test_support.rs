//! Builders for the hand-assembled programs of this crate's tests.

use std::path::Path;
use std::sync::Arc;

use hearken_script::ir::bytecode::{Instruction, Opcode};
use hearken_script::ir::object::{Function, FunctionKind, ObjectProgram};
use hearken_script::library::{Library, Script};
use proptest::test_runner::{Config, RngSeed};

use crate::{Instance, Variable};

pub const RETURN: Instruction = Instruction { code: Opcode::Return, a: 0, b: 0, c: 0, has_constant: false };

/// Returns a property-test configuration with a fixed seed and no persistence file.
pub fn seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Returns an instruction whose last operand is an index into the constant table.
pub fn with_constant(code: Opcode, a: u16, b: u16, c: u16) -> Instruction {
    Instruction { has_constant: true, ..Instruction::new(code, a, b, c) }
}

/// Appends an event to `program`.
pub fn add_event(program: &mut ObjectProgram, name: &str, argument_slots: u16, code: &[Instruction]) {
    program.functions.push(Function {
        name: name.to_owned(),
        kind: FunctionKind::Event,
        parameters: Vec::new(),
        entry: program.code.len() as u32,
        argument_slots,
        registers: 64,
        locals: Vec::new(),
    });
    program.code.extend(code);
}

pub fn create_instance(program: ObjectProgram) -> Box<Instance> {
    let shared = program.shared.iter().map(|declaration| Arc::new(Variable::new(declaration))).collect();
    let script = Script::link(program, &Library::empty(), Path::new("test.gaf"), None);
    Box::new(Instance::new(&script, shared, 0).unwrap())
}
