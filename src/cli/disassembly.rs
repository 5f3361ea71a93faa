//! Formats the bytecode of scripts and the plans of patches as text.

use hearken_script::ir::bytecode::{Instruction, Opcode};
use hearken_script::ir::object::ObjectProgram;
use hearken_script::ir::plan::{Operand, Plan};
use hearken_script::ir::types::Slot;
use serde_json::{Map, Value as Json};

/// Maps a heading for each function to an array with a line for each instruction.
pub fn disassemble_functions(program: &ObjectProgram) -> Map<String, Json> {
    let entries = program.functions.iter().map(|function| function.entry as usize);
    let ends = entries.skip(1).chain([program.code.len()]);
    let listings = program.functions.iter().zip(ends).map(|(function, end)| {
        let heading = format!("{} at {}, with {} registers", function.name, function.entry, function.registers);
        (heading, (function.entry as usize..end).map(|address| format_instruction(program, address)).collect())
    });
    listings.collect()
}

fn format_instruction(program: &ObjectProgram, address: usize) -> String {
    let line_number = program.lines[address].number;
    let mnemonic = format!("{:?}", program.code[address].code);
    format!("{address:5}  line {line_number:<4} {mnemonic:16} {}", format_operands(program, address))
}

/// Slots have no type tag. The bits of a typical integer are a subnormal number or NaN when they are read as a float.
fn format_constant(slot: Slot) -> String {
    let float = f64::from_bits(slot);
    if (1e-30..1e30).contains(&float.abs()) { format!("{float:?}") } else { (slot as i64).to_string() }
}

fn format_operands(program: &ObjectProgram, address: usize) -> String {
    use Opcode::*;
    let instruction @ Instruction { code, a, b, c, .. } = program.code[address];
    // An instruction's last operand is a register or a constant.
    let format_last = |register: u16| match instruction.constant_index() {
        Some(index) => format_constant(program.constants[index]),
        None => format!("r{register}"),
    };
    let wide_operand = instruction.wide_operand();
    let table_index = usize::from(b);
    let jump_target = address as i64 + 1 + i64::from(c as i16);
    match code {
        Return => String::new(),
        Now | FrameLength | BarLength | Wait => format!("r{a}"),
        Await => format!("keeping {b} registers"),
        Move | NegateInteger | NegateFloat | Invert | Not | Widen | RoundFloat | SliceSize | InSeconds
        | CheckSliceIndex => format!("r{a}, r{b}"),
        AddSmall => format!("r{a}, r{b}, {}", c as i16),
        Constant => format!("r{a}, {}", format_last(b)),
        Clear => format!("r{a}, {b} registers"),
        LoadField | StoreField => {
            let preceding_fields = program.fields.iter().filter(|field| field.address as usize <= wide_operand);
            let field_name = preceding_fields.max_by_key(|field| field.address).map_or("", |field| &field.name);
            format!("r{a}, slot {wide_operand} ({field_name})")
        }
        LoadElement | StoreElement => format!("r{a}, slot {} + r{b}", program.extents[usize::from(c)].start),
        CheckIndex => format!("r{a}, under {wide_operand}"),
        LocalSlice => format!("r{a}, {c} registers from r{b}"),
        LoadShared | StoreShared => format!("r{a}, {}", program.shared[table_index].name),
        Jump => format!("to {jump_target}"),
        JumpIf | JumpUnless => format!("r{a}, to {jump_target}"),
        JumpIfEqual | JumpIfUnequal | JumpIfLess | JumpIfAtMost | JumpIfGreater | JumpIfAtLeast => {
            format!("r{a}, {}, to {jump_target}", format_last(b))
        }
        Call | Spawn => format!("r{a}, {}", program.functions[table_index].name),
        Stop => program.functions[table_index].name.clone(),
        CallNative => format!("r{a}, {}", program.natives[table_index]),
        CallHost => format!("r{a}, {:?}", program.host_calls[table_index]),
        _ => format!("r{a}, r{b}, {}", format_last(c)),
    }
}

/// Returns a line for each step, in execution order. `b` is an audio buffer, `r` a per-voice register, and `d` data.
pub fn format_steps(plan: &Plan) -> Vec<String> {
    let format_operand = |operand: &Operand| match operand {
        Operand::Constant(value) => format!("{value:?}"),
        Operand::Frames(frames) => format!("{frames}::samples"),
        Operand::Register(register) => match plan.ports.iter().find(|port| port.register == *register) {
            Some(port) => port.name.clone(),
            None => format!("r{register}"),
        },
        Operand::Buffer(index) => format!("b{index}"),
        Operand::Data(index) => format!("d{index}"),
    };
    let format_list = |operands: &[Operand]| operands.iter().map(format_operand).collect::<Vec<_>>().join(", ");
    plan.steps
        .iter()
        .map(|step| format!("{} = {}({})", format_list(&step.outputs), step.unit.name, format_list(&step.inputs)))
        .collect()
}
