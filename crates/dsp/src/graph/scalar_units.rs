//! Runs the units that process one voice at a time.

use fearless_simd::Level;
use hearken_core::dsp::simd::{LANES, LaneCell, iter_lanes};
use hearken_script::ir::plan::NoteRegister;
use hearken_script::ir::unit::{PortKind, PortValue, UnitDeclaration, UnitPort};
use hearken_script::library::unit::{AnyProcess, InputValue, MAX_PORT_COUNT, OutputValue};
use hearken_script::library::{Inputs, Note, Outputs};

use super::compiled_graph::{Stage, VoiceTemplate, Wire};
use super::kernel::SpanContext;

/// The heap memory of one voice. Moving the voice to another lane moves only the pointers.
#[derive(Default)]
pub struct VoiceStorage {
    delay_memory: Box<[f32]>,
    /// The index of the first element of `delay_memory` that starts a cache line.
    alignment_offset: usize,
    pub scalar_units: Box<[Box<dyn AnyProcess>]>,
    /// The values that [`Wire::Data`] refers to.
    pub data: Box<[Box<dyn PortValue>]>,
}

impl VoiceStorage {
    pub fn new(template: &VoiceTemplate) -> Self {
        let length = if template.delay_frame_count == 0 { 0 } else { template.delay_frame_count + LANES };
        let delay_memory: Box<[f32]> = vec![0.0; length].into();
        Self {
            alignment_offset: delay_memory.as_ptr().align_offset(size_of::<LaneCell>()).min(LANES).min(length),
            delay_memory,
            scalar_units: template.scalar_units.iter().map(|unit| unit.duplicate()).collect(),
            data: template.plan.data.iter().map(|data_type| (data_type.create)()).collect(),
        }
    }

    /// The memory of all the voice's delay lines, aligned to a cache line.
    #[inline(always)]
    pub fn delay_memory_mut(&mut self) -> &mut [f32] {
        &mut self.delay_memory[self.alignment_offset..]
    }
}

/// Returns the elements of `wires` that are connected to `audio` ports.
fn iter_audio_wires<'a>(ports: &'a [UnitPort], wires: &'a [Wire]) -> impl Iterator<Item = Wire> + 'a {
    ports.iter().zip(wires).filter(|(port, _)| port.kind == PortKind::Audio).map(|(_, wire)| *wire)
}

/// Returns the number of `audio` inputs and outputs of `unit`.
pub fn count_audio_ports(unit: &UnitDeclaration) -> usize {
    unit.inputs.iter().chain(unit.outputs).filter(|port| port.kind == PortKind::Audio).count()
}

/// Renders one span of `stage` with the scalar unit `unit_index` of each active voice.
pub fn run_scalar_unit(level: Level, unit_index: usize, stage: &Stage, span: &mut SpanContext<'_>) {
    let unit = stage.unit;
    let wiring = span.wiring;
    let frame_count = wiring.frame_count;
    let (input_rows, output_rows) = span.rows.split_at_mut(iter_audio_wires(unit.inputs, &stage.inputs).count());
    for (rows, wire) in input_rows.iter_mut().zip(iter_audio_wires(unit.inputs, &stage.inputs)) {
        rows.dispatch_gather(level, wiring.get_cells(wire), span.active_lanes);
    }
    // A step's data outputs have consecutive indices, which are higher than those of all its data inputs.
    let first_data_output =
        stage.outputs.iter().find_map(|wire| if let Wire::Data(index) = wire { Some(*index) } else { None });
    for lane in iter_lanes(span.active_lanes) {
        let VoiceStorage { scalar_units, data, .. } = &mut span.storage[lane];
        let (input_data, output_data) = data.split_at_mut(first_data_output.unwrap_or(data.len()));
        let get_control_cell = |wire| wiring.get_cells(wire)[0].lane(lane);
        let read_note = |register: NoteRegister| get_control_cell(Wire::Register(register as usize)).get();
        let note = Note {
            pitch: read_note(NoteRegister::Pitch),
            frequency: read_note(NoteRegister::Frequency),
            velocity: read_note(NoteRegister::Velocity),
            is_held: read_note(NoteRegister::Gate) > 0.0,
            starts: read_note(NoteRegister::Trigger) > 0.0,
        };

        let mut inputs =
            Inputs { starts_block: span.starts_block, note, ports: [InputValue::Number(0.0); MAX_PORT_COUNT] };
        let mut audio_inputs = input_rows.iter().map(|rows| &rows.0[lane][..frame_count]);
        for (input, (port, wire)) in inputs.ports.iter_mut().zip(unit.inputs.iter().zip(&stage.inputs)) {
            *input = match (port.kind, *wire) {
                (PortKind::Audio, _) => InputValue::Audio(audio_inputs.next().unwrap_or_default()),
                (_, Wire::Data(index)) => InputValue::Data(&*input_data[index]),
                (_, wire) => InputValue::Number(get_control_cell(wire).get()),
            };
        }

        let mut outputs = Outputs { ports: [const { OutputValue::Number(0.0) }; MAX_PORT_COUNT], is_busy: false };
        let mut audio_outputs = output_rows.iter_mut().map(|rows| &mut rows.0[lane][..frame_count]);
        let mut data_outputs = output_data.iter_mut();
        for (output, (port, wire)) in outputs.ports.iter_mut().zip(unit.outputs.iter().zip(&stage.outputs)) {
            match port.kind {
                PortKind::Audio if let Some(row) = audio_outputs.next() => {
                    row.fill(0.0);
                    *output = OutputValue::Audio(row);
                }
                PortKind::Data(_) if let Some(value) = data_outputs.next() => *output = OutputValue::Data(&mut **value),
                PortKind::Float => *output = OutputValue::Number(get_control_cell(*wire).get()),
                _ => {}
            }
        }

        scalar_units[unit_index].run(&inputs, &mut outputs);
        for (output, wire) in outputs.ports.iter().zip(&stage.outputs) {
            if let OutputValue::Number(value) = output {
                get_control_cell(*wire).set(*value);
            }
        }
        span.busy_lanes.set(span.busy_lanes.get() | u16::from(outputs.is_busy) << lane);
    }
    for (rows, wire) in output_rows.iter().zip(iter_audio_wires(unit.outputs, &stage.outputs)) {
        rows.dispatch_scatter(level, wiring.get_cells(wire), span.active_lanes);
    }
}
