//! The declarations of the built-in units. Their kernels are in `hearken-dsp`, and take their inputs in declaration
//! order.

mod arithmetic;
mod controls;
mod generators;
mod processors;

use crate::ir::plan::Lifetime;
use crate::ir::unit::{Lasts, Lowering, OutputBounds, UnitDeclaration, UnitPort as Port};

// Templates that supply the default fields of each declaration.
const GENERATOR: UnitDeclaration = UnitDeclaration {
    name: "",
    doc: "",
    inputs: &[],
    outputs: &[Port::audio("out")],
    lifetime_rule: Lasts::For(Lifetime::Endless),
    bounds: OutputBounds::Unknown,
    latency: 0,
    lowering: Lowering::Stateful,
};
const WAVE: UnitDeclaration = UnitDeclaration { bounds: OutputBounds::Between(-1.0, 1.0), ..GENERATOR };
const PROCESSOR: UnitDeclaration = UnitDeclaration { lifetime_rule: Lasts::LikeFirstInput, ..GENERATOR };
const CONTROL: UnitDeclaration = UnitDeclaration { outputs: &[Port::float("out")], ..GENERATOR };

/// The half of a `Delay` in a feedback loop that reads from the delay line.
pub static DELAY_READ: UnitDeclaration =
    UnitDeclaration { name: "Delay (out)", inputs: &[Port::audio("in"), Port::audio("time")], ..PROCESSOR };
/// The half of a `Delay` in a feedback loop that writes to the delay line.
pub static DELAY_WRITE: UnitDeclaration = UnitDeclaration { name: "Delay (in)", outputs: &[], ..DELAY_READ };

/// Every built-in unit, grouped by its heading in the reference manual.
pub const GROUPS: [(&str, &[UnitDeclaration]); 11] = [
    ("Oscillators", generators::OSCILLATORS),
    ("Noise and granular sources", generators::NOISES),
    ("Notes", controls::NOTES),
    ("Envelopes", controls::ENVELOPES),
    ("Modulators", controls::MODULATORS),
    ("Filters", processors::FILTERS),
    ("Resonators", processors::RESONATORS),
    ("Delays and reverbs", processors::DELAYS),
    ("Waveshaping, dynamics and panning", processors::WAVESHAPERS),
    ("Spectral processing", processors::SPECTRAL_UNITS),
    ("Arithmetic", arithmetic::ARITHMETIC),
];

/// Iterates over every built-in unit.
pub fn all() -> impl Iterator<Item = &'static UnitDeclaration> {
    GROUPS.into_iter().flat_map(|(_, units)| units)
}

/// Returns the built-in unit named `name`.
pub fn find_by_name(name: &str) -> Option<&'static UnitDeclaration> {
    all().find(|unit| unit.name == name)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn unit_names_are_unique() {
        let mut names = HashSet::new();
        for unit in all() {
            assert!(names.insert(unit.name), "{}", unit.name);
        }
    }

    #[test]
    fn input_indices_in_declarations_are_in_range() {
        for unit in all() {
            if let OutputBounds::WithinInputs(indices) = unit.bounds {
                assert!(indices.iter().all(|index| *index < unit.inputs.len()), "{}", unit.name);
            }
            if let Lowering::FixedDelayMemory(index) = unit.lowering {
                assert!(index < unit.inputs.len(), "{}", unit.name);
            }
        }
    }
}
