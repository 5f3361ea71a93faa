//! Arithmetic units. The compiler folds a unit whose inputs are all constant.

use super::GENERATOR;
use crate::ir::unit::{Lasts, Lowering, OutputBounds, PortKind, UnitDeclaration, UnitPort as Port};

const BINARY: UnitDeclaration = UnitDeclaration {
    inputs: &[Port::new(PortKind::Number, "a"), Port::new(PortKind::Number, "b")],
    outputs: &[Port::new(PortKind::Number, "out")],
    lifetime_rule: Lasts::LikeLongestInput,
    lowering: Lowering::Pure,
    ..GENERATOR
};

pub const ARITHMETIC: &[UnitDeclaration] = &[
    UnitDeclaration { name: "Add", doc: "`a + b`.", bounds: OutputBounds::Corners(|a, b| a + b), ..BINARY },
    UnitDeclaration { name: "Subtract", doc: "`a - b`.", bounds: OutputBounds::Corners(|a, b| a - b), ..BINARY },
    UnitDeclaration {
        name: "Multiply",
        doc: "`a * b`.",
        lifetime_rule: Lasts::LikeShortestInput,
        bounds: OutputBounds::Corners(|a, b| a * b),
        ..BINARY
    },
    UnitDeclaration {
        name: "Divide",
        doc: "`a / b`, or 0 where `b` is 0.",
        lifetime_rule: Lasts::LikeFirstInput,
        bounds: OutputBounds::Corners(|a, b| a / b),
        ..BINARY
    },
    UnitDeclaration {
        name: "Min",
        doc: "The minimum of `a` and `b`.",
        bounds: OutputBounds::Corners(f32::min),
        ..BINARY
    },
    UnitDeclaration {
        name: "Max",
        doc: "The maximum of `a` and `b`.",
        bounds: OutputBounds::Corners(f32::max),
        ..BINARY
    },
    UnitDeclaration {
        name: "Pow",
        doc: "`a` to the power `b`, or 0 where `a` is not positive.",
        lifetime_rule: Lasts::LikeFirstInput,
        bounds: OutputBounds::Corners(|a, b| if a > 0.0 { libm::powf(a, b) } else { 0.0 }),
        ..BINARY
    },
];
