use hearken_script::ir::plan::Operand;

use super::fixture::{MemoryResolver, assert_single_error, compile_valid_patch, list_unit_names};

#[test]
fn invalid_patch_reports_exactly_one_error() {
    let mut resolver = MemoryResolver::new()
        .with_patch("Endless", "patch Endless { output audio out; out = Endless(); }")
        .with_clip("long.wav", 30 * 8000 + 1);
    for (members, expected) in [
        ("input midi keys; out = Sine(keys);", "`keys` is `midi`, but the port `frequency` of `Sine` takes `audio`"),
        ("out = Lfo(Noise());", "is `audio`, but the port `frequency` of `Lfo` takes `float`"),
        ("out = Fft(Noise());", "`Ifft` converts a spectrum to audio"),
        ("input midi keys; out = Sine(Note(keys));", "select one of `.pitch`"),
        ("out = Tonne();", "unknown unit or patch `Tonne`; did you mean `Tone`?"),
        ("tone = Sine(); out = tonr;", "unknown port or wire `tonr`; did you mean `tone`?"),
        ("out = Sine(); out = Noise();", "`out` is defined twice"),
        ("", "the output `out` is never assigned"),
        ("out = 1 / 0;", "expected a finite number, got inf"),
        ("out = Delay(Noise(), 1::beat);", "a patch has no tempo"),
        ("input float time; out = Delay(Noise(), time);", "at most 10 s"),
        ("input float time in [0.5, 1]; out = Comb(Noise(), time, 0.5);", "`delay` must be a constant duration"),
        ("out = Lookup(0, [[1, 0], [1, 5]]);", "must be strictly increasing"),
        ("out = Lookup(0, [[1, 0], [2]]);", "this row has 1 columns, but the first row has 2"),
        ("out = Convolve(Noise(), \"long.wav\");", "expected at most 240000 frames, got 240001"),
        ("out = Endless();", "the patch `Endless` includes itself"),
        ("input float level = 2 in [0, 1]; out = 0;", "the default of `level` must be within its range"),
        ("input float cut_off; input float cutOff; out = 0;", "have the same method name"),
        ("voices 4; out = Sine();", "requires a `midi` or `trigger` input"),
        ("voices 4; input audio in; out = in;", "an effect cannot have `voices`"),
    ] {
        assert_single_error(&resolver.compile_patch(&format!("output audio out; {members}")).1, expected);
    }
}

#[test]
fn exponentially_nested_patches_are_rejected() {
    let mut resolver = MemoryResolver::new().with_patch("P0", "patch P0 { output audio out; out = Noise(); }");
    for level in 1..=12 {
        let text = format!("patch P{level} {{ output audio out; out = P{0}() + P{0}(); }}", level - 1);
        resolver = resolver.with_patch(&format!("P{level}"), &text);
    }
    let (plan, diagnostics) = resolver.compile_patch("output audio out; out = P12();");
    assert!(plan.is_none() && diagnostics[0].message.contains("at most 4096 units"), "{diagnostics:?}");
}

#[test]
fn nested_patch_clamps_only_arguments_that_can_leave_the_port_range() {
    let list_units = |amount| {
        list_unit_names(&compile_valid_patch(&format!("input audio in; output audio out; out = Gain(in, {amount});")))
    };
    assert_eq!(list_units("5"), ["Multiply"]);
    assert_eq!(list_units("Lfo()"), ["Lfo", "Max", "Multiply"]);
    assert_eq!(list_units("Lfo() * 2"), ["Lfo", "Multiply", "Max", "Min", "Multiply"]);
}

#[test]
fn delay_line_is_sized_by_the_bounds_of_its_time() {
    let plan = compile_valid_patch("output audio out; out = Delay(Noise(), 0.5 + Lfo() * 0.25);");
    let line = plan.delay_lines[0];
    assert_eq!([line.min_length, line.max_length], [Operand::Constant(0.25), Operand::Constant(0.75)]);
}

#[test]
fn divisor_that_can_be_zero_makes_a_delay_time_unbounded() {
    let (_, diagnostics) = MemoryResolver::new().compile_patch("output audio out; out = Delay(Noise(), 1 / Lfo());");
    assert_single_error(&diagnostics, "got inf s");
}

#[test]
fn uses_of_one_midi_controller_share_a_port() {
    let plan = compile_valid_patch(
        "input midi keys; output audio out; out = Controller(keys, 1) + Controller(keys, 7) + Controller(keys, 1);",
    );
    assert_eq!(plan.ports.iter().map(|port| port.controller).collect::<Vec<_>>(), [None, Some(1), Some(7)]);
}

#[test]
fn patch_without_audio_output_is_valid_but_unplayable() {
    assert!(compile_valid_patch("output float out; out = Lfo();").unplayable_reason.is_some());
    assert!(compile_valid_patch("output audio out; out = Lfo();").unplayable_reason.is_none());
}

#[test]
fn patch_with_too_many_statements_reports_only_that_limit() {
    let wires: String = (0..4096).map(|index| format!("_wire{index} = 1; ")).collect();
    for members in [format!("output audio out; {wires} out = Sine(1);"), format!("{wires} output audio out;")] {
        let (_, diagnostics) = MemoryResolver::new().compile_patch(&members);
        assert!(
            matches!(&diagnostics[..], [error] if error.message.contains("at most 4096 statements")),
            "{diagnostics:?}"
        );
    }
}
