use hearken_core::decibels::Decibels;
use hearken_core::time::{Duration, SampleRate};
use hearken_script::ir::types::Value;

use crate::literal::{parse_call, parse_value};

fn get_sample_rate() -> SampleRate {
    SampleRate::new(48_000).unwrap()
}

#[test]
fn literal_values_convert_unit_suffixes() {
    for (text, expected) in [
        ("-3", Value::Integer(-3)),
        ("2.5", Value::Float(2.5)),
        ("true", Value::Bool(true)),
        ("250::ms", Value::Duration(Duration::seconds(0.25))),
        ("24000::samples", Value::Duration(Duration::seconds(0.5))),
        ("2::bar", Value::Duration(Duration::beats(8.0))),
        ("-6::dB", Value::Decibels(Decibels(-6.0))),
        ("Surface.Gravel", Value::Text("Gravel".to_owned())),
    ] {
        assert_eq!(parse_value(text, get_sample_rate()), Some(expected), "{text}");
    }
}

#[test]
fn non_literal_values_are_rejected() {
    for text in ["", "-true", "-Gravel", "1 + 2", "3::kg", "F(1)"] {
        assert_eq!(parse_value(text, get_sample_rate()), None, "{text}");
    }
}

#[test]
fn calls_accept_only_positional_literal_arguments() {
    let parse = |text| parse_call(text, get_sample_rate());
    assert_eq!(parse("Fire"), Some(("Fire".to_owned(), Vec::new())));
    assert_eq!(parse("Hit(2, false)"), Some(("Hit".to_owned(), vec![Value::Integer(2), Value::Bool(false)])));
    for text in ["Hit(force: 2)", "Hit(1 + 1)", "gun.Fire()", "3"] {
        assert_eq!(parse(text), None, "{text}");
    }
}
