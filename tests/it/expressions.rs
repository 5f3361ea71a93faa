//! Compares random well-typed expressions with a reference evaluator, which computes each value as it builds the text.

use proptest::prelude::*;
use proptest::sample::select;

use crate::support::{EngineFixture, create_seeded_config};

/// Operands cover each storage class that the compiler treats differently: literal, field, array element and local.
const FIELDS: &str = "integer field = 7; integer table[3] = [-3, 0, 9000000000]; float ratio = 0.625; bool yes = true;
    function integer Identity(integer x) { return x; }";
const LOCALS: &str = "integer local = -12; float half = -2.5; bool no = false;";

/// Generates the source text of an expression, and its value.
type Term<T> = BoxedStrategy<(String, T)>;

fn select_leaf<T: Clone + std::fmt::Debug + 'static>(leaves: &[(&str, T)]) -> Term<T> {
    select(leaves.iter().map(|(text, value)| ((*text).to_owned(), value.clone())).collect::<Vec<_>>()).boxed()
}

fn build_binary<T: std::fmt::Debug + 'static, R: std::fmt::Debug + 'static>(
    operand: Term<T>,
    operators: &'static [&'static str],
    evaluate: fn(&str, T, T) -> Option<R>,
) -> Term<R> {
    let join = move |((left, a), operator, (right, b)): ((String, T), &str, (String, T))| {
        Some((format!("({left} {operator} {right})"), evaluate(operator, a, b)?))
    };
    (operand.clone(), select(operators), operand).prop_filter_map("division by zero or overflow", join).boxed()
}

fn build_conditional<T: std::fmt::Debug + 'static>(condition: Term<bool>, branch: Term<T>) -> Term<T> {
    let choose = |((test, is_true), (then, a), (otherwise, b))| {
        (format!("({test} ? {then} : {otherwise})"), if is_true { a } else { b })
    };
    (condition, branch.clone(), branch).prop_map(choose).boxed()
}

const COMPARISON_OPERATORS: &[&str] = &["<", "<=", ">", ">=", "==", "!="];

fn evaluate_comparison<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<bool> {
    let index = COMPARISON_OPERATORS.iter().position(|candidate| *candidate == operator)?;
    Some([a < b, a <= b, a > b, a >= b, a == b, a != b][index])
}

/// Returns strategies for integer, float and bool expressions that nest up to `depth` levels.
fn build_terms(depth: u32) -> (Term<i64>, Term<f64>, Term<bool>) {
    if depth == 0 {
        let named = [("field", 7), ("table[0]", -3), ("table[field - 5]", 9_000_000_000), ("local", -12)];
        return (
            prop_oneof![select_leaf(&named), select_leaf(&[("0", 0), ("2", 2), ("32768", 32_768), ("40000", 40_000)])]
                .boxed(),
            select_leaf(&[("ratio", 0.625), ("half", -2.5), ("0.1", 0.1), ("3e5", 3e5)]),
            select_leaf(&[("yes", true), ("no", false), ("true", true), ("false", false)]),
        );
    }
    let (integer, float, bool) = build_terms(depth - 1);
    let arithmetic =
        build_binary(integer.clone(), &["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"], |operator, a, b| {
            match operator {
                "+" => Some(a.wrapping_add(b)),
                "-" => Some(a.wrapping_sub(b)),
                "*" => Some(a.wrapping_mul(b)),
                "/" => a.checked_div(b),
                "%" => a.checked_rem(b),
                "&" => Some(a & b),
                "|" => Some(a | b),
                "^" => Some(a ^ b),
                "<<" => Some(a << (b & 63)),
                _ => Some(a >> (b & 63)),
            }
        });
    let integers = prop_oneof![
        4 => arithmetic,
        1 => integer.clone(),
        1 => integer.clone().prop_map(|(text, value)| (format!("Identity(- {text})"), value.wrapping_neg())),
        1 => integer.clone().prop_map(|(text, value)| (format!("(~{text})"), !value)),
        1 => build_conditional(bool.clone(), integer.clone()),
    ];
    let float_arithmetic = build_binary(float.clone(), &["+", "-", "*", "/"], |operator, a, b| {
        Some([a + b, a - b, a * b, a / b]["+-*/".find(operator)?])
    });
    let mixed_product = (integer.clone(), float.clone())
        .prop_map(|((left, a), (right, b))| (format!("({left} * {right})"), a as f64 * b));
    let floats = prop_oneof![
        3 => float_arithmetic,
        1 => mixed_product,
        1 => build_conditional(bool.clone(), float.clone()),
    ];
    let logic = build_binary(bool.clone(), &["&&", "||"], |operator, a, b| {
        Some(if operator == "&&" { a && b } else { a || b })
    });
    let bools = prop_oneof![
        build_binary(integer, COMPARISON_OPERATORS, evaluate_comparison),
        build_binary(float, COMPARISON_OPERATORS, evaluate_comparison),
        logic,
        bool.clone().prop_map(|(text, value)| (format!("(!{text})"), !value)),
        build_conditional(bool.clone(), bool),
    ];
    (integers.boxed(), floats.boxed(), bools.boxed())
}

proptest! {
    #![proptest_config(create_seeded_config(300))]

    #[test]
    fn expressions_match_reference_evaluator((integer, float, bool) in build_terms(4)) {
        let (integer_text, integer_value) = integer;
        let (float_text, float_value) = float;
        let (bool_text, bool_value) = bool;
        let mut fixture = EngineFixture::new(&format!(
            "{FIELDS} event Init() {{ {LOCALS} Print({integer_text}, {float_text}, {bool_text});
                if ({bool_text}) local += {integer_text}; else local = {integer_text}; Print(local); }}"
        ));
        fixture.render_left(0.002);
        let assigned = if bool_value { integer_value.wrapping_sub(12) } else { integer_value };
        let expected = [format!("{integer_value} {float_value} {bool_value}"), assigned.to_string()];
        prop_assert_eq!(fixture.get_prints(), expected);
    }
}

proptest! {
    #![proptest_config(create_seeded_config(100))]

    #[test]
    fn remainder_by_constant_is_exact(
        bits in 0..63_u32,
        offset in -2..3_i64,
        random in any::<i64>(),
        is_near_power_of_two in any::<bool>(),
    ) {
        let candidate = if is_near_power_of_two { (1_i64 << bits) + offset } else { random.saturating_abs() >> bits };
        let divisor = candidate.max(1);
        let last_multiple = i64::MAX / divisor * divisor;
        let numbers = [0, divisor - 1, divisor, last_multiple - 1, last_multiple, i64::MAX, -i64::MAX, random | 1];
        let calls = numbers.map(|number| format!("PrintRemainders({number});")).concat();
        let mut fixture = EngineFixture::new(&format!(
            "function PrintRemainders(integer x) {{ Print(x % {divisor}, x % -{divisor}); }}
            event Init() {{ {calls} }}"
        ));
        fixture.render_left(0.002);
        prop_assert_eq!(fixture.get_prints(), numbers.map(|number| format!("{0} {0}", number % divisor)));
    }
}
