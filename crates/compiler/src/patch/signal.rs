//! The compile-time values of patch expressions, and the interval analysis that sizes delay lines.

use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_script::ir::object::Table;
use hearken_script::ir::plan::Operand;
use hearken_script::ir::unit::{OutputBounds, PortKind, UnitDeclaration};

const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];
/// The range of sample rates, in Hz, at which a plan may run.
const MIN_SAMPLE_RATE: f32 = 8000.0;
const MAX_SAMPLE_RATE: f32 = 192_000.0;

/// A run-time value that connects an output port to input ports.
#[derive(Clone, Copy)]
pub struct Signal {
    pub kind: PortKind,
    pub operand: Operand,
    /// Whether the value changes only when a note or an input port does, so that a setup step can compute it.
    pub is_setup_rate: bool,
    /// The minimum and the maximum value.
    pub bounds: [f32; 2],
}

impl Signal {
    pub fn constant(value: f32) -> Self {
        Self { kind: PortKind::Float, operand: Operand::Constant(value), is_setup_rate: true, bounds: [value; 2] }
    }

    /// A duration of `frame_count` frames. Its bounds are in seconds, and cover every sample rate.
    pub fn from_frames(frame_count: f32) -> Self {
        Self {
            kind: PortKind::Float,
            operand: Operand::Frames(frame_count),
            is_setup_rate: true,
            bounds: enclose_values([frame_count / MAX_SAMPLE_RATE, frame_count / MIN_SAMPLE_RATE]),
        }
    }

    /// A signal that may take any value at any time.
    pub fn unbounded(kind: PortKind, operand: Operand) -> Self {
        Self { kind, operand, is_setup_rate: false, bounds: UNBOUNDED }
    }
}

/// The outputs of a unit or a patch, with their port names.
pub type NamedSignals = Vec<(String, Signal)>;

/// The value of an expression in a patch.
#[derive(Clone)]
pub enum Wire {
    Signal(Signal),
    /// The result of a unit or a patch that has several outputs.
    Bundle(NamedSignals),
    Table(Arc<Table>),
    Clip(Arc<Clip>),
}

impl Wire {
    pub fn from_outputs(outputs: NamedSignals) -> Self {
        if let [(_, signal)] = outputs[..] { Self::Signal(signal) } else { Self::Bundle(outputs) }
    }
}

/// Returns an interval that contains every output of `unit` for the given inputs.
pub fn infer_output_bounds(unit: &UnitDeclaration, inputs: &[Signal]) -> [f32; 2] {
    let contains_zero = |[min, max]: [f32; 2]| min <= 0.0 && max >= 0.0;
    match (unit.bounds, inputs) {
        (OutputBounds::Between(min, max), _) => [min, max],
        (OutputBounds::WithinInputs(ports), _) => enclose_values(ports.iter().flat_map(|port| inputs[*port].bounds)),
        // A quotient has a pole at a divisor of 0, so its extremes are not at the corners.
        (_, [_, divisor]) if unit.name == "Divide" && contains_zero(divisor.bounds) => UNBOUNDED,
        // An operation that is monotonic in each operand has its extremes at the four pairs of interval ends.
        (OutputBounds::Corners(operation), [left, right]) => {
            enclose_values(left.bounds.into_iter().flat_map(|left| right.bounds.map(|right| operation(left, right))))
        }
        _ => UNBOUNDED,
    }
}

/// Returns the smallest interval that contains `values`. A NaN, such as 0 × ∞, makes it unbounded.
fn enclose_values(values: impl IntoIterator<Item = f32>) -> [f32; 2] {
    let mut min = f32::INFINITY;
    let mut max = f32::NEG_INFINITY;
    for value in values {
        if value.is_nan() {
            return UNBOUNDED;
        }
        min = min.min(value);
        max = max.max(value);
    }
    [min, max]
}

/// Returns the maximum of a constant duration over all sample rates, in seconds, or 0 for a non-constant operand.
pub fn get_max_seconds(duration: Operand) -> f32 {
    match duration {
        Operand::Frames(frame_count) => frame_count / MIN_SAMPLE_RATE,
        Operand::Constant(seconds) => seconds,
        _ => 0.0,
    }
}
