//! Type-checks connections, and appends steps to the plan.

use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_script::ir::built_in::units;
use hearken_script::ir::object::Table;
use hearken_script::ir::plan::{DelayLine, MAX_DELAY_SECONDS, Operand, Port, Step};
use hearken_script::ir::types::Type;
use hearken_script::ir::unit::{Lowering, OutputBounds, PortKind, UnitDeclaration};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::signal::{NamedSignals, Signal, Wire, get_max_seconds, infer_output_bounds};
use super::{MAX_STEP_COUNT, PlanBuilder};

/// Maximum total length of one voice's delay lines.
const MAX_TOTAL_DELAY_SECONDS: f32 = 60.0;

/// The inputs of a step that are compile-time data and not signals.
#[derive(Default)]
pub struct StaticInputs {
    pub table: Option<Arc<Table>>,
    pub clip: Option<Arc<Clip>>,
}

impl PlanBuilder<'_> {
    /// Returns `value` as a constant signal, or reports that it is not finite.
    pub fn check_finite(&mut self, value: f32, span: Span) -> Option<Signal> {
        if !value.is_finite() {
            return self.report_error(span, format!("expected a finite number, got {value}"));
        }
        Some(Signal::constant(value))
    }

    /// Returns the signal of `wire` if a port of type `expected` accepts it. The labels name both ends in diagnostics.
    pub fn check_connection(
        &mut self,
        wire: &Wire,
        source_label: &str,
        span: Span,
        expected: PortKind,
        target_label: &str,
    ) -> Option<Signal> {
        use PortKind::{Audio, Float, Number};

        let actual = match wire {
            Wire::Signal(signal) => {
                if signal.kind == expected
                    || matches!((signal.kind, expected), (Float, Audio) | (Float | Audio, Number))
                {
                    return Some(*signal);
                }
                signal.kind
            }
            Wire::Bundle(outputs) => {
                let names: Vec<String> = outputs.iter().map(|(name, _)| format!("`.{name}`")).collect();
                let message = format!("{source_label} has {} outputs, but {target_label} takes one", outputs.len());
                return self
                    .report(Diagnostic::error(span, message).help(format!("select one of {}", names.join(", "))));
            }
            Wire::Table(_) => PortKind::Table,
            Wire::Clip(_) => PortKind::Clip,
        };
        let message = format!("{source_label} is `{actual}`, but {target_label} takes `{expected}`");
        let help = self.suggest_conversion(actual, expected).map(str::to_owned);
        self.report(Diagnostic::error(span, message).maybe_help(help))
    }

    fn suggest_conversion(&self, actual: PortKind, expected: PortKind) -> Option<&'static str> {
        use PortKind::{Audio, Data, Float, Midi, Table};

        // An unresolved placeholder means that lowering is inside a feedback loop.
        let is_in_loop =
            self.placeholders.last().is_some_and(|&(placeholder, _)| self.resolve_alias(placeholder) == placeholder);
        Some(match (actual, expected) {
            (Midi, _) => "`Note` outputs the frequency, gate and velocity of a `midi` input",
            (Audio, Float) if is_in_loop => "a feedback loop must pass audio through a `Delay`",
            (Audio, Float) => "`Envelope`, `Lfo` and `Follower` output a `float`, and `Latch` converts audio to one",
            (Audio, Data(ty)) | (Data(ty), _) if ty.name == "spectrum" => {
                "`Fft` converts audio to a spectrum, and `Ifft` converts a spectrum to audio"
            }
            (Table, _) => "`Lookup` reads a table",
            _ => return None,
        })
    }

    /// Applies the built-in binary unit `unit_name`.
    pub fn add_arithmetic_step(&mut self, unit_name: &str, operands: [Signal; 2], span: Span) -> Option<Signal> {
        let outputs = self.add_step(units::find_by_name(unit_name)?, &operands, StaticInputs::default(), span)?;
        Some(outputs[0].1)
    }

    /// Clamps `signal` to a port's range, with a step only for each end that its bounds can exceed.
    pub fn clamp_signal(&mut self, mut signal: Signal, [min, max]: [f32; 2], span: Span) -> Option<Signal> {
        if signal.bounds[0] < min && min > f32::MIN {
            signal = self.add_arithmetic_step("Max", [signal, Signal::constant(min)], span)?;
        }
        if signal.bounds[1] > max && max < f32::MAX {
            signal = self.add_arithmetic_step("Min", [signal, Signal::constant(max)], span)?;
        }
        Some(signal)
    }

    /// Applies `unit` to `inputs`, and returns its outputs.
    ///
    /// Arithmetic on constants is folded, and a unit that only reads registers needs no step.
    pub fn add_step(
        &mut self,
        unit: &'static UnitDeclaration,
        inputs: &[Signal],
        StaticInputs { table, clip }: StaticInputs,
        span: Span,
    ) -> Option<NamedSignals> {
        let as_outputs = |signal: Signal| vec![(String::new(), signal)];
        let operands: Vec<Operand> = inputs.iter().map(|input| input.operand).collect();
        if let OutputBounds::Corners(operation) = unit.bounds
            && let [Operand::Constant(left), Operand::Constant(right)] = operands[..]
        {
            return self.check_finite(operation(left, right), span).map(as_outputs);
        }
        if matches!(unit.lowering, Lowering::MidiController) {
            return self.add_controller_port(&operands, span).map(as_outputs);
        }
        if self.plan.steps.len() + self.placeholders.len() >= MAX_STEP_COUNT {
            // Exhausting the node budget stops all further lowering, so this error is not repeated.
            self.lowered_node_count = usize::MAX / 2;
            let message = format!("a patch may have at most {MAX_STEP_COUNT} units, including those of nested patches");
            return self.report_error(span, message);
        }
        let delay_line = match unit.lowering {
            Lowering::FixedDelayMemory(port) if operands[port].storage_key().is_some() => {
                let port_name = unit.inputs[port].name;
                let message = format!("`{port_name}` must be a constant duration; use `Delay` for a variable one");
                return self.report_error(span, message);
            }
            Lowering::FixedDelayMemory(port) => Some(self.add_delay_line(inputs[port], span)?),
            Lowering::VariableDelay => Some(self.add_delay_line(inputs[1], span)?),
            _ => None,
        };

        let outputs = self.allocate_outputs(unit, inputs);
        if !matches!(unit.lowering, Lowering::NoteRegisters(_)) {
            self.plan.steps.push(Step {
                unit,
                inputs: operands,
                outputs: outputs.iter().map(|(_, signal)| signal.operand).collect(),
                table,
                clip,
                delay_line,
                is_setup: is_setup_step(unit, inputs),
            });
        }
        Some(outputs)
    }

    fn allocate_outputs(&mut self, unit: &UnitDeclaration, inputs: &[Signal]) -> NamedSignals {
        let has_audio_input = inputs.iter().any(|input| input.kind == PortKind::Audio);
        let is_setup_rate = is_setup_step(unit, inputs);
        let bounds = infer_output_bounds(unit, inputs);
        let mut outputs = Vec::new();
        for (index, port) in unit.outputs.iter().enumerate() {
            let kind = match port.kind {
                PortKind::Number if has_audio_input => PortKind::Audio,
                PortKind::Number => PortKind::Float,
                kind => kind,
            };
            let operand = match unit.lowering {
                Lowering::NoteRegisters(registers) => Operand::Register(registers[index] as u16),
                _ => self.allocate_operand(kind),
            };
            outputs.push((port.name.to_owned(), Signal { kind, operand, is_setup_rate, bounds }));
        }
        outputs
    }

    /// Lowers a `Controller` unit to an input port. All uses of one MIDI controller number share a port.
    fn add_controller_port(&mut self, inputs: &[Operand], span: Span) -> Option<Signal> {
        let [_, Operand::Constant(number @ 0.0..=127.0), Operand::Constant(default @ 0.0..=1.0)] = *inputs else {
            return self.report_error(span, "`number` must be a constant from 0 to 127, and `start` one from 0 to 1");
        };
        let kind = PortKind::Float;
        let controller = Some(number as u8);
        let range = [0.0, 1.0];
        let register = if let Some(port) = self.plan.ports.iter().find(|port| port.controller == controller) {
            port.register
        } else {
            let (_, register) = self.allocate_operand(kind).storage_key()?;
            let name = format!("controller {number}");
            self.plan.ports.push(Port { name, kind, ty: Type::Float, default, range, register, controller });
            register
        };
        Some(Signal { kind, operand: Operand::Register(register), is_setup_rate: true, bounds: range })
    }

    /// Adds a delay line that is sized by the bounds of `delay_time`, and returns its index.
    fn add_delay_line(&mut self, delay_time: Signal, span: Span) -> Option<usize> {
        let [min_seconds, max_seconds] = delay_time.bounds;
        if !(max_seconds > 0.0 && max_seconds <= MAX_DELAY_SECONDS) {
            let message = format!(
                "the upper bound of a delay time must be above 0 and at most {MAX_DELAY_SECONDS} s, \
                 got {max_seconds:?} s"
            );
            let help = "declare a range for the input port, or bound the time, as in `Min(time, 2::s)`";
            return self.report(Diagnostic::error(span, message).help(help));
        }
        // A constant time keeps its operand, so that a length in frames stays exact at every sample rate.
        let is_constant = delay_time.operand.storage_key().is_none();
        let to_length = |seconds| if is_constant { delay_time.operand } else { Operand::Constant(seconds) };
        self.plan.delay_lines.push(DelayLine {
            max_length: to_length(max_seconds),
            min_length: to_length(min_seconds.max(0.0)),
            is_in_loop: false,
        });
        let total_seconds: f32 = self.plan.delay_lines.iter().map(|line| get_max_seconds(line.max_length)).sum();
        if total_seconds > MAX_TOTAL_DELAY_SECONDS {
            let message =
                format!("the delays of a patch may total at most {MAX_TOTAL_DELAY_SECONDS} s, got {total_seconds} s");
            return self.report_error(span, message);
        }
        Some(self.plan.delay_lines.len() - 1)
    }
}

/// Returns whether the outputs of `unit` change only when a note or an input port does.
fn is_setup_step(unit: &UnitDeclaration, inputs: &[Signal]) -> bool {
    matches!(unit.lowering, Lowering::Pure | Lowering::NoteRegisters(_))
        && inputs.iter().all(|input| input.is_setup_rate)
}
