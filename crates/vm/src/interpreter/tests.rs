use hearken_core::rng::Chance;
use hearken_script::ir::bytecode::Opcode::*;
use hearken_script::ir::bytecode::{Extent, SlotValue};
use hearken_script::ir::object::ObjectProgram;

use super::*;
use crate::test_support::{RETURN, add_event, create_instance, with_constant};

const INITIAL_FUEL: i64 = 1_000_000;

/// The observable state after a run.
#[derive(Debug, PartialEq)]
struct Outcome {
    exit: Exit,
    registers: [Slot; 8],
    memory: Vec<Slot>,
    consumed_fuel: i64,
}

/// Runs `program` from instruction 0, with a call depth limit of 100.
fn run_program(program: ObjectProgram, registers: [Slot; 8], fuel: i64) -> Outcome {
    let mut instance = create_instance(program);
    let mut stack = Stack::new();
    stack.0[..8].copy_from_slice(&registers);
    let mut activation = Activation {
        cursor: Cursor::new(0),
        fuel,
        max_depth: 100,
        now: 0.0,
        seconds_per_beat: 0.5,
        seconds_per_frame: 1.0 / 48_000.0,
        beats_per_bar: 4.0,
        has_read_clock: false,
        has_called_host: false,
        grid_line: None,
    };
    let exit = interpret(&mut activation, &mut stack, &mut instance);
    let registers = *stack.0.first_chunk().unwrap();
    Outcome { exit, registers, memory: instance.memory.to_vec(), consumed_fuel: fuel - activation.fuel }
}

/// Returns a program with one function, whose memory is one array of four elements.
fn assemble(code: &[Instruction], constants: &[Slot]) -> ObjectProgram {
    let mut program = ObjectProgram {
        constants: constants.to_vec(),
        memory: vec![10, 11, 12, 13],
        extents: vec![Extent { start: 0, size: 4, on_stack: false }],
        ..ObjectProgram::default()
    };
    add_event(&mut program, "Main", 0, code);
    program
}

fn run_code(code: &[Instruction], constants: &[Slot], first_register: i64) -> Outcome {
    run_program(assemble(code, constants), [first_register as Slot, 0, 0, 0, 0, 0, 0, 0], INITIAL_FUEL)
}

/// A plain `match` interpreter, with no predecoding, fusion or forwarding, for the output of [`generate_code`].
fn run_reference(program: &ObjectProgram, mut registers: [Slot; 8]) -> Outcome {
    let mut memory = program.memory.clone();
    let mut next = 0;
    let mut consumed_fuel = 0;
    let exit = loop {
        let Instruction { code, a, b, c, has_constant } = program.code[next];
        let [a, b, c] = [a, b, c].map(usize::from);
        next += 1;
        consumed_fuel += 1;
        let load_last = |index: usize| if has_constant { program.constants[index] } else { registers[index] };
        match code {
            Return => break Exit::Finished,
            Move => registers[a] = registers[b],
            Constant => registers[a] = program.constants[b],
            AddSmall => registers[a] = registers[b].wrapping_add_signed((c as i16).into()),
            LoadField => registers[a] = memory[b],
            StoreField => memory[b] = registers[a],
            LoadElement | StoreElement if registers[b] >= 4 => {
                break Exit::Fault(Fault::IndexOutOfBounds { index: registers[b] as i64, length: 4 });
            }
            LoadElement => registers[a] = memory[registers[b] as usize],
            StoreElement => memory[registers[b] as usize] = registers[a],
            _ if code.is_pure() => match code.evaluate(registers[b], load_last(c)) {
                Some(result) => registers[a] = result,
                None => break Exit::Fault(Fault::DivisionByZero),
            },
            _ => {
                let left = registers[a] as i64;
                let right = load_last(b) as i64;
                let is_taken = match code {
                    Jump => true,
                    JumpIf => left != 0,
                    JumpUnless => left == 0,
                    JumpIfEqual => left == right,
                    JumpIfUnequal => left != right,
                    JumpIfLess => left < right,
                    JumpIfAtMost => left <= right,
                    JumpIfGreater => left > right,
                    JumpIfAtLeast => left >= right,
                    _ => unreachable!("`generate_code` does not emit {code:?}"),
                };
                if is_taken {
                    next += c;
                }
            }
        }
    };
    Outcome { exit, registers, memory, consumed_fuel }
}

/// Generates well-typed code with forward jumps. Indices 0 to 3 of the registers and of the constants hold integers,
/// and indices 4 to 7 hold floats. The constant 0 is the mask for array indices.
fn generate_code(rng: &mut Chance, min_length: usize) -> Vec<Instruction> {
    let mut code = Vec::new();
    while code.len() < min_length {
        let [a, b, c] = [(); 3].map(|()| rng.between(0, 3) as u16);
        let has_constant = rng.fraction() < 0.4;
        let category = rng.between(0, 11);
        let mut choose = |codes: &[Opcode]| codes[rng.between(0, codes.len() as i64 - 1) as usize];
        let (opcode, [a, b, c], has_constant) = match category {
            0 | 1 => (choose(&[AddInteger, SubtractInteger, MultiplyInteger]), [a, b, c], has_constant),
            2 => (choose(&[And, Or, Xor, Not, ShiftLeft, ShiftRight, LessInteger]), [a, b, c], has_constant),
            3 => (choose(&[RemainderInteger, DivideInteger]), [a, b, c], true),
            4..=6 => {
                let opcode = choose(&[AddFloat, SubtractFloat, MultiplyFloat, DivideFloat]);
                (opcode, [a + 4, b + 4, c + 4], has_constant)
            }
            7 => (choose(&[LessFloat, AtMostFloat, GreaterFloat, AtLeastFloat]), [a, b + 4, c + 4], has_constant),
            8 => (choose(&[Move, Constant, LoadField, StoreField]), [a, b, 0], false),
            9 => match choose(&[AddSmall, Widen, LoadElement, StoreElement]) {
                AddSmall => (AddSmall, [a, b, c.wrapping_sub(2)], false),
                Widen => (Widen, [a + 4, b, 0], false),
                opcode => {
                    code.push(with_constant(And, b, c, 0));
                    (opcode, [a, b, 0], false)
                }
            },
            10 => (choose(&[Jump, JumpIf, JumpUnless]), [a, 0, c], false),
            _ => {
                let codes = [JumpIfEqual, JumpIfUnequal, JumpIfLess, JumpIfAtMost, JumpIfGreater, JumpIfAtLeast];
                (choose(&codes), [a, b, c], has_constant)
            }
        };
        code.push(Instruction { code: opcode, a, b, c, has_constant });
    }
    code.extend([RETURN; 4]);
    code
}

#[test]
fn random_programs_match_reference_interpreter() {
    let mut rng = Chance::new(1);
    for case in 0..4000 {
        let mut generate_values = || -> [Slot; 8] {
            std::array::from_fn(|index| match index {
                0 => 3,
                1..4 => (rng.between(-5, 500) * 2 + 1).into_slot(),
                _ => rng.normal().into_slot(),
            })
        };
        let registers = generate_values();
        let constants = generate_values();
        let code = generate_code(&mut rng, 4 + case % 70);
        let program = assemble(&code, &constants);
        let expected = run_reference(&program, registers);
        let mut actual = run_program(program, registers, INITIAL_FUEL);
        // The sign and the payload of a NaN are unspecified.
        for index in 4..8 {
            if f64::from_slot(actual.registers[index]).is_nan() && f64::from_slot(expected.registers[index]).is_nan() {
                actual.registers[index] = expected.registers[index];
            }
        }
        assert_eq!(actual, expected, "case {case}: {code:?}");
    }
}

#[test]
fn loop_consumes_one_unit_of_fuel_per_instruction() {
    let code = [
        Instruction::new(AddSmall, 0, 0, 1),
        Instruction::new(AddInteger, 1, 1, 0),
        with_constant(JumpIfLess, 0, 0, -3_i16 as u16),
        RETURN,
    ];
    let outcome = run_code(&code, &[10_000], 0);
    assert_eq!(outcome.exit, Exit::Finished);
    assert_eq!(outcome.registers[1], 10_000 * 10_001 / 2);
    assert_eq!(outcome.consumed_fuel, 3 * 10_000 + 1);
}

#[test]
fn infinite_loop_runs_out_of_fuel() {
    let outcome = run_program(assemble(&[Instruction::new(Jump, 0, 0, -1_i16 as u16), RETURN], &[]), [0; 8], 5000);
    assert_eq!((outcome.exit, outcome.consumed_fuel), (Exit::OutOfFuel, 5001));
}

#[test]
fn native_stack_is_bounded_for_long_code_and_long_loops() {
    // Without tail calls or unwinding, this run would nest 200,000 handler frames.
    let mut code = vec![Instruction::new(AddSmall, 1, 1, 1); 200_000];
    code.extend([Instruction::new(AddSmall, 0, 0, 1), with_constant(JumpIfLess, 0, 0, -2_i16 as u16), RETURN]);
    let small_stack = std::thread::Builder::new().stack_size(128 * 1024 + MAX_CHAIN_LENGTH * 1024);
    let outcome = small_stack.spawn(move || run_code(&code, &[100_000], 0)).unwrap().join().unwrap();
    assert_eq!(outcome.registers[..2], [100_000, 200_000]);
}

/// Returns a program that replaces register 0 with the sum of the integers up to it, by recursion.
fn assemble_recursive_sum(frame_size: u16) -> ObjectProgram {
    let code = [
        Instruction::new(JumpUnless, 0, 0, 3),
        Instruction::new(AddSmall, frame_size, 0, -1_i16 as u16),
        Instruction::new(Call, frame_size, 0, 0),
        Instruction::new(AddInteger, 0, 0, frame_size),
        RETURN,
    ];
    assemble(&code, &[])
}

#[test]
fn recursion_succeeds_up_to_depth_limit() {
    let run_sum = |count| run_program(assemble_recursive_sum(2), [count, 0, 0, 0, 0, 0, 0, 0], INITIAL_FUEL);
    assert_eq!(run_sum(100).registers[0], 5050);
    assert_eq!(run_sum(101).exit, Exit::Fault(Fault::CallDepthExceeded(100)));
}

#[test]
fn large_frames_overflow_stack() {
    let outcome = run_program(assemble_recursive_sum(30_000), [3, 0, 0, 0, 0, 0, 0, 0], INITIAL_FUEL);
    assert_eq!(outcome.exit, Exit::Fault(Fault::StackOverflow));
}

#[test]
fn remainder_by_constant_truncates_towards_zero() {
    for divisor in [1, 2, 7, -7, -1, i64::MAX, i64::MIN] {
        for dividend in [0, 6, 7, -15, i64::MAX, i64::MIN] {
            let outcome = run_code(&[with_constant(RemainderInteger, 0, 0, 0), RETURN], &[divisor as Slot], dividend);
            assert_eq!(outcome.registers[0] as i64, dividend.wrapping_rem(divisor), "{dividend} % {divisor}");
        }
    }
}

#[test]
fn division_by_zero_faults() {
    for code in [DivideInteger, RemainderInteger] {
        for instruction in [Instruction::new(code, 0, 0, 1), with_constant(code, 0, 0, 0)] {
            assert_eq!(run_code(&[instruction, RETURN], &[0], 5).exit, Exit::Fault(Fault::DivisionByZero));
        }
    }
}

#[test]
fn narrowed_slice_accesses_only_its_elements() {
    // The slice covers the registers 5 and 6. Register 0 is the index, and also the value to store.
    let code = [
        Instruction::new(LocalSlice, 1, 4, 4),
        Instruction::new(AddSmall, 2, 2, 1),
        Instruction::new(AddSmall, 3, 3, 2),
        Instruction::new(Narrow, 1, 2, 3),
        Instruction::new(StoreSlice, 0, 1, 0),
        Instruction::new(LoadSlice, 7, 1, 0),
        RETURN,
    ];
    assert_eq!(run_code(&code, &[], 1).registers[4..], [0, 0, 1, 1]);
    for index in [2, -1] {
        assert_eq!(run_code(&code, &[], index).exit, Exit::Fault(Fault::IndexOutOfBounds { index, length: 2 }));
    }
}

#[test]
fn invalid_field_address_faults() {
    for code in [LoadField, StoreField] {
        let outcome = run_code(&[Instruction::with_wide(code, 0, 4), RETURN], &[], 0);
        assert_eq!(outcome.exit, Exit::Fault(Fault::INVALID_BYTECODE));
    }
}
