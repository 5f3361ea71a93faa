use hearken_script::ir::object::FunctionKind;
use hearken_script::ir::plan::Operand;
use hearken_script::ir::types::Slot;
use proptest::prelude::*;

use super::create_proptest_config;
use super::fixture::{compile_valid_patch, compile_valid_script};

/// Returns the initial memory of a field, whose initializer must need no code at run time.
#[track_caller]
fn fold_initializer(type_name: &str, initializer: &str) -> Vec<Slot> {
    let program = compile_valid_script(&format!("soundobject {{ {type_name} value = {initializer}; }}"));
    assert_ne!(program.functions[0].kind, FunctionKind::Automatic, "`{initializer}` was not folded");
    program.memory
}

#[test]
fn durations_fold_to_seconds_and_beats() {
    assert_eq!(fold_initializer("duration", "2 * (250::ms + 1.5::beat)"), [0.5f64.to_bits(), 3.0f64.to_bits()]);
}

#[test]
fn duration_comparison_ignores_float_rounding() {
    assert_eq!(fold_initializer("bool", "0.1 + 0.2 == 0.3"), [0]);
    assert_eq!(fold_initializer("bool", "100::ms + 200::ms == 300::ms"), [1]);
}

#[test]
fn integer_division_precedes_widening() {
    assert_eq!(fold_initializer("float", "7 / 2 + 7 / 2.0"), [6.5f64.to_bits()]);
}

#[test]
fn note_name_folds_to_midi_pitch() {
    assert_eq!(fold_initializer("integer", "A4"), [69]);
}

#[test]
fn constant_condition_discards_the_other_branch() {
    assert_eq!(fold_initializer("bool", "false && now > 1::s"), [0]);
    assert_eq!(fold_initializer("integer", "1 < 2 ? 7 : Round(now / 1::s)"), [7]);
}

#[test]
fn scalar_constant_occupies_no_memory() {
    assert_eq!(compile_valid_script("soundobject { const integer base = 6; integer value = base * 7; }").memory, [42]);
}

#[test]
fn clock_dependent_initializer_runs_in_the_setup_function() {
    for declaration in ["duration value = 64::samples;", "duration value = 1::bar;", "float value = 1::beat / 1::s;"] {
        let program = compile_valid_script(&format!("soundobject {{ {declaration} }}"));
        assert_eq!(program.functions[0].kind, FunctionKind::Automatic, "{declaration}");
    }
}

#[test]
fn patch_arithmetic_on_constants_adds_no_steps() {
    let plan = compile_valid_patch("output audio out; out = Sine(base * 2 + Max(30, 40)); base = 200;");
    assert_eq!(plan.steps.len(), 1);
    assert_eq!(plan.steps[0].inputs, [Operand::Constant(440.0)]);
}

#[test]
fn negative_decibels_in_a_patch_fold_to_a_positive_gain() {
    let plan = compile_valid_patch("output audio out; out = -20::dB;");
    assert!(matches!(plan.outputs[..], [Operand::Constant(gain)] if (gain - 0.1).abs() < 1e-7), "{:?}", plan.outputs);
}

/// Generates the source text of an integer expression, with its value under wrapping arithmetic.
fn generate_integer_expression() -> impl Strategy<Value = (String, i64)> {
    let literal = prop_oneof![0..10i64, 0..i64::MAX].prop_map(|value| (value.to_string(), value));
    literal.prop_recursive(4, 24, 2, |operand| {
        (operand.clone(), operand, 0..8).prop_map(|((left_text, left), (right_text, right), operator)| {
            let (symbol, value) = match operator {
                0 => ("+", left.wrapping_add(right)),
                1 => ("*", left.wrapping_mul(right)),
                2 if right != 0 => ("/", left.wrapping_div(right)),
                3 if right != 0 => ("%", left.wrapping_rem(right)),
                4 => ("&", left & right),
                5 => ("|", left | right),
                6 => ("^", left ^ right),
                _ => ("-", left.wrapping_sub(right)),
            };
            (format!("({left_text} {symbol} {right_text})"), value)
        })
    })
}

proptest! {
    #![proptest_config(create_proptest_config())]

    #[test]
    fn folded_integer_expression_matches_wrapping_arithmetic((text, expected) in generate_integer_expression()) {
        prop_assert_eq!(fold_initializer("integer", &text), [expected.cast_unsigned()]);
    }
}
