use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::ir::bytecode::Extent;
use crate::ir::mix::Ducking;
use crate::ir::object::{ChannelSlot, NativeObject, OutputEvent};
use crate::ir::plan::Plan;
use crate::ir::test_programs::{REGISTER_COUNT, minimal_program, new_field, push_function};
use crate::test_support::proptest_config;

type Corruption = fn(&mut ObjectProgram);

fn new_native_object(format: TableFormat, columns: usize, cells: &[f64]) -> NativeObject {
    let table = Some(Arc::new(Table { columns, cells: cells.to_vec(), format }));
    NativeObject { name: "chain".to_owned(), type_name: "MarkovMatrix".to_owned(), table, text: None }
}

fn new_source() -> SourceSlot {
    SourceSlot { name: "tone".to_owned(), asset: Asset::Patch(0), channel: Some(0) }
}

fn new_channel() -> ChannelSlot {
    ChannelSlot { name: "main".to_owned(), bus: 1, starts_playing: true }
}

fn push_bus_parameter(program: &mut ObjectProgram, target: BusParameterTarget) {
    program.buses[1].parameters.push(BusParameter::new_gain("extra".to_owned(), target));
}

/// Returns a valid program with entries in every section. Function 1 and both host calls take two slots.
fn full_program() -> ObjectProgram {
    let mut program = minimal_program();
    push_function(&mut program, "Helper", FunctionKind::Function, &[]);
    program.functions[1].parameters.push(Parameter::new("time", Type::Duration));
    program.functions[1].argument_slots = 2;
    program.constants.push(7);
    program.memory = vec![0; 2];
    program.extents.push(Extent { start: 0, size: 2, on_stack: false });
    program.fields.push(new_field("time", Type::Duration, 0));
    program.shared.push(SharedVariable {
        name: "count".to_owned(),
        ty: Type::Integer,
        initial: 1,
        range: Some([0, 5]),
        is_global: false,
    });
    let parameters = vec![Parameter::new("time", Type::Duration)];
    program.outputs.push(OutputEvent { name: "Done".to_owned(), parameters });
    program.natives.push("Pi()".to_owned());
    program.host_calls = vec![HostCall::Send(0), HostCall::Print(vec![Type::Duration])];
    program.objects.push(new_native_object(TableFormat::Grid, 1, &[1.0]));
    program.plans.push(Arc::default());
    program.sources.push(new_source());
    program.channels.push(new_channel());
    program.buses.push(Bus::new("Sfx", 0));
    program.snapshots.push(Snapshot { name: "Quiet".to_owned(), settings: vec![(1, 0, 0.5)] });
    program
}

fn verify_corrupted(corrupt: Corruption) -> Result<(), VerifyError> {
    let mut program = full_program();
    corrupt(&mut program);
    program.verify()
}

/// Verifies `full_program` with a third function that consists of `instruction` and `Return`.
fn verify_instruction(instruction: Instruction) -> Result<(), VerifyError> {
    let mut program = full_program();
    push_function(&mut program, "Run", FunctionKind::Event, &[instruction]);
    program.verify()
}

#[test]
fn valid_programs_are_accepted() {
    assert_eq!(minimal_program().verify(), Ok(()));
    assert_eq!(full_program().verify(), Ok(()));
}

#[test]
fn oversized_section_is_rejected() {
    let cases: [(Section, usize, Corruption); _] = [
        (Section::Memory, 1 << 22, |program| program.memory = vec![0; (1 << 22) + 1]),
        (Section::NativeObjects, 4096, |program| {
            program.objects.resize_with(4097, || new_native_object(TableFormat::Grid, 1, &[]))
        }),
        (Section::Sources, 16_384, |program| program.sources.resize_with(16_385, new_source)),
        (Section::Channels, 16_384, |program| program.channels.resize_with(16_385, new_channel)),
        (Section::Functions, 65_534, |program| {
            while program.functions.len() < 65_535 {
                push_function(program, "Extra", FunctionKind::Function, &[]);
            }
        }),
    ];
    for (section, limit, corrupt) in cases {
        let expected = VerifyError::LimitExceeded { object: "Test".to_owned(), section, count: limit + 1, limit };
        assert_eq!(verify_corrupted(corrupt), Err(expected));
    }
}

#[test]
fn invalid_layout_is_rejected() {
    let cases: [(Section, Corruption); _] = [
        (Section::Lines, |program| program.lines.truncate(1)),
        (Section::Functions, |program| program.functions.clear()),
        (Section::Functions, |program| drop(program.functions.remove(0))),
        (Section::Functions, |program| program.functions[1].entry = 0),
        (Section::Functions, |program| program.functions[1].entry = 2),
        (Section::Buses, |program| program.buses.clear()),
        (Section::Buses, |program| program.buses.swap(0, 1)),
    ];
    for (case, (section, corrupt)) in cases.into_iter().enumerate() {
        let expected = VerifyError::InvalidLayout { object: "Test".to_owned(), section };
        assert_eq!(verify_corrupted(corrupt), Err(expected), "case {case}");
    }
}

#[test]
fn invalid_entry_is_rejected_with_its_section_and_index() {
    const DUCKING: Ducking = Ducking { threshold: 0.1, attack: 0.1, release: 0.1 };
    let cases: [(Section, usize, Corruption); _] = [
        (Section::Lines, 1, |program| program.lines[1].file = 1),
        (Section::Functions, 1, |program| program.functions[1].argument_slots = 1),
        (Section::Functions, 1, |program| program.functions[1].registers = 1),
        (Section::Functions, 1, |program| program.functions[1].kind = FunctionKind::Automatic),
        (Section::Functions, 1, |program| {
            program.functions[1].kind = FunctionKind::Event;
            program.functions[1].name = "Init".to_owned();
        }),
        (Section::Functions, 0, |program| {
            program.functions[0].parameters = vec![Parameter::new("x", Type::Float); 17];
            program.functions[0].argument_slots = 17;
        }),
        (Section::Arrays, 0, |program| program.extents[0].start = 1),
        (Section::Variables, 0, |program| program.fields[0].address = 1),
        (Section::SharedVariables, 0, |program| program.shared[0].initial = 6),
        (Section::SharedVariables, 0, |program| program.shared[0].ty = Type::String),
        (Section::NativeObjects, 0, |program| program.objects[0] = new_native_object(TableFormat::Grid, 0, &[])),
        (Section::NativeObjects, 0, |program| program.objects[0] = new_native_object(TableFormat::Grid, 2, &[1.0])),
        (Section::NativeObjects, 0, |program| {
            program.objects[0] = new_native_object(TableFormat::Grid, 1, &[f64::NAN])
        }),
        (Section::NativeObjects, 0, |program| program.objects[0] = new_native_object(TableFormat::Transitions, 1, &[])),
        (Section::NativeObjects, 0, |program| {
            program.objects[0] = new_native_object(TableFormat::Transitions, 11, &[])
        }),
        (Section::NativeObjects, 0, |program| program.objects[0] = new_native_object(TableFormat::Midi, 7, &[])),
        (Section::Patches, 0, |program| {
            program.plans[0] = Arc::new(Plan { unplayable_reason: Some("no audio output"), ..Plan::default() })
        }),
        (Section::Sources, 0, |program| program.sources[0].asset = Asset::Patch(1)),
        (Section::Sources, 0, |program| program.sources[0].asset = Asset::Audio(Arc::default())),
        (Section::Sources, 0, |program| program.sources[0].channel = Some(1)),
        (Section::Channels, 0, |program| program.channels[0].bus = 2),
        (Section::Buses, 1, |program| program.buses[1].parent = 1),
        (Section::Buses, 1, |program| program.buses[1].name = MASTER.to_owned()),
        (Section::Buses, 1, |program| program.buses[1].parameters.clear()),
        (Section::Buses, 1, |program| program.buses[1].parameters[0].value = f32::INFINITY),
        (Section::Buses, 1, |program| program.buses[1].parameters[0].ty = Type::Array(Type::Float.into(), 3, None)),
        (Section::Buses, 1, |program| program.buses[1].filters.push(("generator".to_owned(), 0))),
        (Section::Buses, 1, |program| program.buses[1].filters.push(("missing".to_owned(), 1))),
        (Section::Buses, 1, |program| {
            program.plans[0] = Arc::new(Plan { inputs: vec![0], ..Plan::default() });
            program.buses[1].filters = vec![("effect".to_owned(), 0); 9];
        }),
        (Section::Buses, 1, |program| push_bus_parameter(program, BusParameterTarget::Send(1))),
        (Section::Buses, 1, |program| push_bus_parameter(program, BusParameterTarget::Duck(2, DUCKING))),
        (Section::Buses, 1, |program| push_bus_parameter(program, BusParameterTarget::Port { filter: 0, port: 0 })),
        (Section::Snapshots, 0, |program| program.snapshots[0].settings.push((2, 0, 0.5))),
        (Section::Snapshots, 0, |program| program.snapshots[0].settings.push((1, 1, 0.5))),
        (Section::Snapshots, 0, |program| program.snapshots[0].settings.push((1, 0, f32::NAN))),
        (Section::HostCalls, 2, |program| program.host_calls.push(HostCall::Send(1))),
        (Section::HostCalls, 2, |program| program.host_calls.push(HostCall::Bus(2, BusCall::Peak))),
        (Section::HostCalls, 2, |program| program.host_calls.push(HostCall::Bus(1, BusCall::SetParameter(1)))),
        (Section::HostCalls, 2, |program| program.host_calls.push(HostCall::Snapshot(1, None))),
    ];
    for (case, (section, index, corrupt)) in cases.into_iter().enumerate() {
        let expected = VerifyError::InvalidEntry { object: "Test".to_owned(), section, index };
        assert_eq!(verify_corrupted(corrupt), Err(expected), "case {case}");
    }
}

#[test]
fn operand_is_accepted_at_its_limit_and_rejected_beyond_it() {
    const LAST: u16 = REGISTER_COUNT - 1;
    const BEYOND: u16 = REGISTER_COUNT;
    // Each case is an opcode, whether it has a constant operand, valid operands and invalid operands.
    let cases = [
        (Opcode::AddInteger, false, [LAST, 0, 0], [BEYOND, 0, 0]),
        (Opcode::AddInteger, false, [0, LAST, 0], [0, BEYOND, 0]),
        (Opcode::AddInteger, false, [0, 0, LAST], [0, 0, BEYOND]),
        (Opcode::AddInteger, true, [0, 0, 0], [0, 0, 1]),
        (Opcode::AddSmall, false, [0, LAST, 999], [0, BEYOND, 999]),
        (Opcode::Constant, false, [0, 0, 0], [0, 0, 1]),
        (Opcode::Clear, false, [1, LAST, 0], [1, BEYOND, 0]),
        (Opcode::LoadField, false, [0, 1, 0], [0, 2, 0]),
        (Opcode::StoreElement, false, [0, 0, 0], [0, 0, 1]),
        (Opcode::LoadShared, false, [0, 0, 0], [0, 1, 0]),
        (Opcode::Now, false, [LAST, 0, 0], [BEYOND, 0, 0]),
        (Opcode::Jump, false, [0, 0, 0], [0, 0, 1]),
        (Opcode::Jump, false, [0, 0, -1_i16 as u16], [0, 0, -2_i16 as u16]),
        (Opcode::JumpIfLess, false, [0, LAST, 0], [0, BEYOND, 0]),
        (Opcode::JumpIfLess, true, [0, 0, 0], [0, 1, 0]),
        (Opcode::Call, false, [2, 1, 0], [3, 1, 0]),
        (Opcode::Call, false, [1, 1, 0], [0, 1, 0]),
        (Opcode::Call, false, [1, 2, 0], [1, 3, 0]),
        (Opcode::Spawn, false, [0, 0, 0], [0, 1, 0]),
        (Opcode::Stop, false, [0, 2, 0], [0, 3, 0]),
        (Opcode::CallNative, false, [0, 0, 0], [0, 1, 0]),
        (Opcode::CallHost, false, [2, 0, 0], [3, 0, 0]),
        (Opcode::CallHost, false, [2, 1, 0], [3, 1, 0]),
        (Opcode::CallHost, false, [0, 1, 0], [0, 2, 0]),
        (Opcode::Wait, false, [0, BEYOND, 0], [0, BEYOND + 1, 0]),
    ];
    let expected = Err(VerifyError::InvalidInstruction { object: "Test".into(), function: "Run".into(), index: 0 });
    for (code, has_constant, valid, invalid) in cases {
        let verify = |[a, b, c]: [u16; 3]| verify_instruction(Instruction { code, a, b, c, has_constant });
        assert_eq!(verify(valid), Ok(()), "{code:?} {valid:?}");
        assert_eq!(verify(invalid), expected, "{code:?} {invalid:?}");
    }
    let impure_with_constant = Instruction { has_constant: true, ..Instruction::new(Opcode::Move, 0, 0, 0) };
    assert_eq!(verify_instruction(impure_with_constant), expected);
}

#[test]
fn function_without_return_is_rejected() {
    let error = verify_corrupted(|program| program.code[1] = Instruction::new(Opcode::Now, 0, 0, 0)).unwrap_err();
    assert_eq!(error, VerifyError::MissingReturn { object: "Test".to_owned(), function: "Helper".to_owned() });
    assert_eq!(error.to_string(), "`Test.Helper` does not end with a `Return` instruction");
}

proptest! {
    #![proptest_config(proptest_config())]

    #[test]
    fn jump_is_accepted_only_if_its_target_is_in_the_function(distance in prop_oneof![-4_i16..4, any::<i16>()]) {
        let result = verify_instruction(Instruction::new(Opcode::Jump, 0, 0, distance as u16));
        prop_assert_eq!(result.is_ok(), (0..2).contains(&(1 + i32::from(distance))));
    }
}
