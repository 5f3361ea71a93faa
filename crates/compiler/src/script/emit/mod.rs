//! Generates register-machine bytecode from the typed tree.
//!
//! A frame holds the function's parameters and local variables, followed by a stack of temporaries.

mod branches;
mod expressions;
mod places;
mod statements;

use std::collections::HashMap;

use hearken_script::ir::bytecode::{Extent, Instruction, Opcode, Register};
use hearken_script::ir::object::{ObjectProgram, SourceLine};
use hearken_script::ir::types::Slot;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::{FileId, Sources, Span};

use self::places::Address;
use self::statements::BreakTarget;
use super::hir::Body;

/// The index of the function that initializes fields. Automatic functions start in index order, so it runs first.
pub const SETUP_INDEX: usize = 0;

/// The state of code generation that persists across the functions of one program.
#[derive(Default)]
pub struct CodeGenerator {
    file_ids: Vec<FileId>,
    constant_indices: HashMap<Slot, u32>,
    extent_indices: HashMap<Extent, u16>,
    /// The code of the setup function, which is generated between other functions but precedes them.
    setup_code: Vec<Instruction>,
    setup_lines: Vec<SourceLine>,
    /// The address at which the last complete function ends, excluding the setup function.
    next_entry: u32,
    error: Option<Diagnostic>,
}

struct Emitter<'a> {
    program: &'a mut ObjectProgram,
    sources: &'a Sources,
    /// The id of each entry of `program.files`.
    file_ids: &'a mut Vec<FileId>,
    constant_indices: &'a mut HashMap<Slot, u32>,
    extent_indices: &'a mut HashMap<Extent, u16>,
    /// The source text that the next instruction is attributed to.
    span: Span,
    /// The first free register.
    next_register: usize,
    /// The maximum of `next_register` in the current function.
    frame_size: usize,
    /// The enclosing loops and switches, innermost last.
    break_targets: Vec<BreakTarget>,
    /// The target of the assignment that is being emitted.
    assignment_target: Option<Address>,
    /// Whether a register, an index or a jump distance has exceeded the 16 bits of an instruction field.
    has_overflowed: bool,
}

/// The last operand of a pure operation or of a compare-and-jump, which may be read from the constant table.
#[derive(Clone, Copy)]
struct LastOperand {
    /// A constant index if `is_constant`, and otherwise a register.
    index: u16,
    is_constant: bool,
}

impl LastOperand {
    fn from_register(register: Register) -> Self {
        Self { index: register, is_constant: false }
    }
}

impl CodeGenerator {
    /// Appends `body` to the code of a function, and completes that function if `is_last`.
    ///
    /// Functions must be emitted in index order, except the setup function, whose parts may come at any time.
    pub fn emit_body(
        &mut self,
        program: &mut ObjectProgram,
        sources: &Sources,
        function_index: usize,
        body: &Body,
        is_last: bool,
    ) {
        if self.error.is_some() {
            return;
        }
        if function_index == SETUP_INDEX {
            self.swap_setup_code(program);
        }
        let mut emitter = Emitter {
            program,
            sources,
            file_ids: &mut self.file_ids,
            constant_indices: &mut self.constant_indices,
            extent_indices: &mut self.extent_indices,
            span: body.span,
            next_register: 0,
            frame_size: 0,
            break_targets: Vec::new(),
            assignment_target: None,
            has_overflowed: false,
        };
        emitter.emit_body(function_index, body, is_last);
        if emitter.has_overflowed {
            let message = "this function is too large: a register, an index or a jump distance exceeds 16 bits";
            self.error = Some(Diagnostic::error(body.span, message).help("split it into smaller functions"));
        }
        if function_index == SETUP_INDEX {
            self.swap_setup_code(program);
        } else if is_last {
            program.functions[function_index].entry =
                std::mem::replace(&mut self.next_entry, program.code.len() as u32);
        }
    }

    fn swap_setup_code(&mut self, program: &mut ObjectProgram) {
        std::mem::swap(&mut self.setup_code, &mut program.code);
        std::mem::swap(&mut self.setup_lines, &mut program.lines);
    }

    /// Inserts the setup function before the others. Jumps are relative, so only the entry points move.
    pub fn finish_program(self, program: &mut ObjectProgram) -> Result<(), Diagnostic> {
        for function in &mut program.functions[SETUP_INDEX + 1..] {
            function.entry += self.setup_code.len() as u32;
        }
        program.code.splice(..0, self.setup_code);
        program.lines.splice(..0, self.setup_lines);
        self.error.map_or(Ok(()), Err)
    }
}

impl Emitter<'_> {
    fn emit_body(&mut self, function_index: usize, body: &Body, is_last: bool) {
        self.allocate_registers(u64::from(body.local_register_count));
        self.emit_statements(&body.statements);
        if is_last {
            self.emit(Opcode::Return, 0, 0, 0);
        }
        let frame_size = self.narrow_to_field(self.frame_size);
        let registers = &mut self.program.functions[function_index].registers;
        *registers = frame_size.max(*registers);
    }

    /// Returns the index that the next instruction will have.
    fn get_next_address(&self) -> usize {
        self.program.code.len()
    }

    /// Converts `value` to an instruction field. After an overflow every field is 0, and the code is discarded.
    fn narrow_to_field(&mut self, value: usize) -> u16 {
        self.has_overflowed |= value >= usize::from(u16::MAX);
        if self.has_overflowed { 0 } else { value as u16 }
    }

    fn emit(&mut self, code: Opcode, a: u16, b: u16, c: u16) {
        self.emit_instruction(Instruction::new(code, a, b, c));
    }

    fn emit_instruction(&mut self, instruction: Instruction) {
        let file_index = intern_entry(self.file_ids, &self.span.file);
        if file_index == self.program.files.len() {
            self.program.files.push(self.sources.path(self.span.file).display().to_string());
        }
        let line = SourceLine { file: self.narrow_to_field(file_index), number: self.sources.line(self.span) };
        self.program.code.push(instruction);
        self.program.lines.push(line);
    }

    /// Allocates `count` consecutive temporaries, and returns the first.
    fn allocate_registers(&mut self, count: u64) -> Register {
        let first = self.next_register;
        self.next_register += count as usize;
        self.frame_size = self.frame_size.max(self.next_register);
        // The end of the range must fit in a field too.
        self.narrow_to_field(self.next_register);
        self.narrow_to_field(first)
    }

    /// Returns the first free register, which equals the number of live registers.
    fn get_next_register(&mut self) -> Register {
        self.narrow_to_field(self.next_register)
    }

    /// Calls `emit`, and then frees the temporaries that it allocated.
    fn with_temporaries<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let next_register = self.next_register;
        let result = emit(self);
        self.next_register = next_register;
        result
    }

    fn intern_constant(&mut self, value: Slot) -> u32 {
        *self.constant_indices.entry(value).or_insert_with(|| {
            self.program.constants.push(value);
            self.program.constants.len() as u32 - 1
        })
    }

    fn emit_constant_into(&mut self, target: Register, value: Slot) {
        let index = self.intern_constant(value);
        self.emit_instruction(Instruction::with_wide(Opcode::Constant, target, index));
    }

    /// Loads `value` into a new temporary.
    fn emit_constant(&mut self, value: Slot) -> Register {
        let register = self.allocate_registers(1);
        self.emit_constant_into(register, value);
        register
    }

    /// Refers to `value` by its constant index, or loads it into a temporary if that index exceeds 16 bits.
    fn emit_constant_operand(&mut self, value: Slot) -> LastOperand {
        match u16::try_from(self.intern_constant(value)) {
            Ok(index) => LastOperand { index, is_constant: true },
            Err(_) => LastOperand::from_register(self.emit_constant(value)),
        }
    }

    fn emit_operation(&mut self, code: Opcode, target: Register, left: Register, right: LastOperand) {
        let instruction = Instruction::new(code, target, left, right.index);
        self.emit_instruction(Instruction { has_constant: right.is_constant, ..instruction });
    }

    fn emit_copy(&mut self, target: Register, source: Register, slot_count: u64) {
        if target != source {
            for slot in 0..slot_count as u16 {
                self.emit(Opcode::Move, target + slot, source + slot, 0);
            }
        }
    }
}

/// Returns the index of `entry` in a short table, by linear search, and appends `entry` if it is absent.
fn intern_entry<T: PartialEq + Clone>(table: &mut Vec<T>, entry: &T) -> usize {
    table.iter().position(|existing| existing == entry).unwrap_or_else(|| {
        table.push(entry.clone());
        table.len() - 1
    })
}
