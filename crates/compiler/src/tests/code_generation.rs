//! Every program that these tests compile is also checked by the bytecode verifier.

use hearken_script::ir::bytecode::{Instruction, Opcode};
use hearken_script::ir::object::{FunctionKind, ObjectProgram};
use proptest::prelude::*;

use super::create_proptest_config;
use super::fixture::{MemoryResolver, assert_single_error, compile_valid_script};

/// The index of the first function that a script declares, which follows the setup function.
const FIRST_FUNCTION: usize = 1;

fn compile_members(members: &str) -> ObjectProgram {
    compile_valid_script(&format!("soundobject {{ {members} }}"))
}

fn list_opcodes(program: &ObjectProgram) -> Vec<Opcode> {
    program.code[program.code_range(FIRST_FUNCTION)].iter().map(|instruction| instruction.code).collect()
}

/// Runs the first function of `program`, which may use only registers, and returns its integer result.
fn run_first_function(program: &ObjectProgram, arguments: &[i64]) -> i64 {
    let function = &program.functions[FIRST_FUNCTION];
    let mut registers: Vec<i64> = arguments.to_vec();
    registers.resize(usize::from(function.registers), i64::MIN);
    let mut address = function.entry as usize;
    for _ in 0..100_000 {
        let instruction @ Instruction { code, a, b, c, .. } = program.code[address];
        address += 1;
        let constant = instruction.constant_index().map(|index| program.constants[index].cast_signed());
        let read = |register: u16| registers[usize::from(register)];
        let read_last = |register: u16| constant.unwrap_or_else(|| read(register));
        if code.is_jump() {
            let is_taken = match code {
                Opcode::JumpIf => read(a) != 0,
                Opcode::JumpUnless => read(a) == 0,
                Opcode::JumpIfEqual => read(a) == read_last(b),
                Opcode::JumpIfUnequal => read(a) != read_last(b),
                Opcode::JumpIfLess => read(a) < read_last(b),
                Opcode::JumpIfAtMost => read(a) <= read_last(b),
                Opcode::JumpIfGreater => read(a) > read_last(b),
                Opcode::JumpIfAtLeast => read(a) >= read_last(b),
                _ => true,
            };
            if is_taken {
                address = address.strict_add_signed(c.cast_signed().into());
            }
            continue;
        }
        registers[usize::from(a)] = match code {
            Opcode::Return => return registers[0],
            Opcode::Move => read(b),
            Opcode::Constant => constant.unwrap(),
            Opcode::AddSmall => read(b).wrapping_add(c.cast_signed().into()),
            _ => code.evaluate(read(b).cast_unsigned(), read_last(c).cast_unsigned()).unwrap().cast_signed(),
        };
    }
    panic!("the function does not terminate");
}

#[test]
fn small_addend_is_an_immediate() {
    let program = compile_members("function integer F(integer x) { return x - 3; }");
    let entry = program.functions[FIRST_FUNCTION].entry as usize;
    assert_eq!(program.code[entry], Instruction::new(Opcode::AddSmall, 0, 0, (-3i16).cast_unsigned()));
}

#[test]
fn integer_condition_is_one_compare_and_jump() {
    let program = compile_members("function F(integer x) { if (5 < x) return; }");
    assert_eq!(list_opcodes(&program), [Opcode::JumpIfAtMost, Opcode::Return, Opcode::Return]);
}

#[test]
fn loop_executes_one_jump_per_iteration() {
    let program = compile_members("function F(integer x) { while (x < 10) x++; }");
    assert_eq!(list_opcodes(&program), [Opcode::Jump, Opcode::AddSmall, Opcode::JumpIfLess, Opcode::Return]);
}

#[test]
fn each_index_of_a_two_dimensional_array_is_bounds_checked() {
    let program = compile_members("integer grid[2][3]; function integer F(integer i) { return grid[i][i]; }");
    let checks = program.code.iter().filter(|instruction| instruction.code == Opcode::CheckIndex);
    assert_eq!(checks.map(|instruction| instruction.wide_operand()).collect::<Vec<_>>(), [2, 3]);
}

#[test]
fn compound_assignment_evaluates_its_index_once() {
    let program = compile_members("integer a[4]; event Go() { a[Next()] += 1; } function integer Next() { return 1; }");
    assert_eq!(list_opcodes(&program).iter().filter(|code| **code == Opcode::Call).count(), 1);
}

#[test]
fn constants_are_interned() {
    let program = compile_members("function float F(float x) { return x * 2.5 + 2.5; }");
    assert_eq!(program.constants, [2.5f64.to_bits()]);
}

#[test]
fn disjoint_scopes_share_registers() {
    let program = compile_members("function F() { { integer a[10]; } { integer b[10]; } }");
    assert_eq!(program.functions[FIRST_FUNCTION].registers, 10);
}

#[test]
fn instructions_record_their_source_lines() {
    let program = compile_members("event Go() {\nnext = 1::s;\n\nstop Go; }");
    let get_line = |code| program.lines[program.code.iter().position(|other| other.code == code).unwrap()].number;
    assert_eq!([get_line(Opcode::Wait), get_line(Opcode::Stop)], [2, 4]);
}

#[test]
fn on_block_compiles_to_a_handler_and_a_watcher() {
    let program = compile_members("shared float level; on changed(level) { Print(level); }");
    let kinds: Vec<_> = program.functions[FIRST_FUNCTION..].iter().map(|function| function.kind).collect();
    assert_eq!(kinds, [FunctionKind::Reaction, FunctionKind::Automatic]);
}

#[test]
fn every_addressing_mode_passes_the_verifier() {
    let program = compile_members(
        "shared duration gap; duration delays[2][2]; duration total;
        function duration Last(duration rows[][2]) { return rows[rows.Length() - 1][1]; }
        event Go(integer i) {
            duration local[2]; local[i] = gap; gap = local[i]; delays[i][i] += Last(delays); total = total + 1::bar;
            wait (gap > 1::s);
        }",
    );
    for code in [
        Opcode::LoadField,
        Opcode::StoreField,
        Opcode::LoadElement,
        Opcode::StoreElement,
        Opcode::LoadSlice,
        Opcode::StoreSlice,
        Opcode::LoadShared,
        Opcode::StoreShared,
        Opcode::CheckSliceIndex,
        Opcode::Narrow,
        Opcode::Await,
    ] {
        assert!(program.code.iter().any(|instruction| instruction.code == code), "no {code:?}");
    }
}

#[test]
fn continue_in_a_switch_continues_the_enclosing_loop() {
    let program = compile_members(
        "function integer F(integer count) {
            integer sum = 0;
            for (integer i = 0; i < count; i++) {
                switch (i) { case 1: continue; case 2: case 3: sum += 100; default: sum += 1; case 5: break; }
                if (i == 6) break;
                sum += 1000;
            }
            return sum;
        }",
    );
    // The iterations add 1001, 0, 1100, 1100, 1001, 1000 and 1.
    assert_eq!([0, 2, 4, 100].map(|count| run_first_function(&program, &[count])), [0, 1001, 3201, 5203]);
}

#[test]
fn jump_beyond_16_bits_is_an_error() {
    let text = format!("soundobject {{ duration t; event Go(bool b) {{ if (b) {{ {} }} }} }}", "t += t;".repeat(5000));
    assert_single_error(&MemoryResolver::new().compile_script(&text).1, "this function is too large");
}

/// The arguments of the generated expressions' parameters `x` and `y`.
const X: i64 = 3;
const Y: i64 = -2;

/// Generates the source text of an integer expression in `x` and `y`, with its value.
fn generate_expression() -> impl Strategy<Value = (String, i64)> {
    let leaf = prop_oneof![
        Just(("x".to_owned(), X)),
        Just(("y".to_owned(), Y)),
        prop_oneof![-3..4i64, 32_766..32_770i64].prop_map(|value| (format!("({value})"), value)),
    ];
    leaf.prop_recursive(3, 24, 4, |operand| {
        (prop::array::uniform4(operand), 0..9).prop_map(|(operands, form)| {
            let [a_text, b_text, c_text, d_text] = operands.each_ref().map(|(text, _)| text);
            let [a, b, c, d] = operands.each_ref().map(|(_, value)| *value);
            let select = |condition_text: String, is_true: bool| {
                (format!("({condition_text} ? {c_text} : {d_text})"), if is_true { c } else { d })
            };
            match form {
                0 => (format!("({a_text} + {b_text})"), a.wrapping_add(b)),
                1 => (format!("({a_text} - {b_text})"), a.wrapping_sub(b)),
                2 => (format!("({a_text} * {b_text})"), a.wrapping_mul(b)),
                3 => select(format!("{a_text} < {b_text}"), a < b),
                4 => select(format!("!({a_text} <= {b_text})"), a > b),
                5 => select(format!("{a_text} > {b_text} && {b_text} != {c_text}"), a > b && b != c),
                6 => select(format!("{a_text} >= {b_text} || {a_text} == {d_text}"), a >= b || a == d),
                7 => select(format!("!({a_text} < {b_text} && {c_text} < {d_text})"), a >= b || c >= d),
                _ => select(format!("({a_text} < {b_text} || x < y) == ({c_text} < {d_text})"), (a < b) == (c < d)),
            }
        })
    })
}

proptest! {
    #![proptest_config(create_proptest_config())]

    /// Both forms evaluate into the register of `x` while the expression still reads it.
    #[test]
    fn compiled_expression_matches_reference_value((text, expected) in generate_expression()) {
        for body in [format!("return {text};"), format!("x = {text}; return x;")] {
            let program = compile_members(&format!("function integer F(integer x, integer y) {{ {body} }}"));
            prop_assert_eq!(run_first_function(&program, &[X, Y]), expected);
        }
    }
}
