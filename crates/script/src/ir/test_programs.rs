//! Builds programs for unit tests without the compiler.

use super::bytecode::{Instruction, Opcode};
use super::mix::{Bus, MASTER};
use super::object::{Field, Function, FunctionKind, ObjectProgram, SourceLine};
use super::types::Type;

/// The frame size of every function that [`push_function`] adds.
pub const REGISTER_COUNT: u16 = 4;

/// Returns a valid program with a master bus and one empty event, `Play`.
pub fn minimal_program() -> ObjectProgram {
    let mut program = ObjectProgram {
        name: "Test".to_owned(),
        files: vec!["test.gaf".to_owned()],
        buses: vec![Bus::new(MASTER, 0)],
        ..ObjectProgram::default()
    };
    push_function(&mut program, "Play", FunctionKind::Event, &[]);
    program
}

/// Appends a function that executes `body` and returns.
pub fn push_function(program: &mut ObjectProgram, name: &str, kind: FunctionKind, body: &[Instruction]) {
    program.functions.push(Function {
        name: name.to_owned(),
        kind,
        parameters: Vec::new(),
        entry: program.code.len() as u32,
        argument_slots: 0,
        registers: REGISTER_COUNT,
        locals: Vec::new(),
    });
    program.code.extend(body);
    program.code.push(Instruction::new(Opcode::Return, 0, 0, 0));
    program.lines.resize(program.code.len(), SourceLine { file: 0, number: 1 });
}

/// Returns a writable variable.
pub fn new_field(name: &str, ty: Type, address: u32) -> Field {
    Field { name: name.to_owned(), ty, address, is_writable: true }
}
