use hearken_script::ir::object::{Asset, Table};
use hearken_script::ir::types::Type;

use super::fixture::{MemoryResolver, assert_single_error, compile_valid_script, list_errors};

const DECLARATIONS: &str = "integer count; float level; duration length; const integer limit = 3; integer values[3];
    function float Half(float value, float divisor = 2) { return value / divisor; }";

fn wrap_statements(statements: &str) -> String {
    format!("enum Side {{ Left, Right }} soundobject {{ {DECLARATIONS} event Go() {{ {statements} }} }}")
}

fn list_warnings(text: &str) -> Vec<String> {
    let (_, diagnostics) = MemoryResolver::new().compile_script(text);
    assert_eq!(list_errors(&diagnostics), [""; 0]);
    diagnostics.into_iter().map(|warning| warning.message).collect()
}

#[test]
fn well_typed_statements_compile() {
    for statements in [
        "level = count;",
        "length = length * 2 + 1::beat;",
        "level = length / 1::s;",
        "Side side = Right; if (side == Left) count = side.Index();",
        "level = count > 0 ? 1 : 0.5;",
        "level = Half(divisor: 4, value: 1);",
        "{ float count = 0.5; level = count; } count = 1;",
    ] {
        compile_valid_script(&wrap_statements(statements));
    }
}

#[test]
fn invalid_statement_reports_exactly_one_error() {
    for (statements, expected) in [
        ("count = 1.5;", "expected `integer`, but this is `float`"),
        ("next = 250;", "`250::ms`"),
        ("if (count) {}", "expected `bool`"),
        ("length = length + 1;", "`+` does not apply to `duration` and `integer`"),
        ("level = level & 1;", "`&` does not apply to `float` and `integer`"),
        ("count = count / 0;", "division by zero"),
        ("limit = 4;", "cannot assign to the constant `limit`"),
        ("values[3] = 0;", "index 3 is out of bounds for an array of length 3"),
        ("count = (levle + 1) * 2;", "unknown variable `levle`; did you mean `level`?"),
        ("integer a; integer a;", "`a` is declared twice"),
        ("{ integer inner; } inner = 1;", "unknown variable `inner`"),
        ("Side side = Side.Up;", "the enum `Side` has no value `Up`"),
        ("Half();", "requires an argument for `value`"),
        ("Half(1, 2, 3);", "expected at most 2, got 3"),
        ("Half(1, value: 2);", "duplicate argument for `value`"),
        ("Half(1, divsor: 2);", "did you mean `divisor`?"),
        ("Abs(true);", "no overload of `Abs` takes (bool)"),
        ("Go();", "`spawn Go(…);`"),
        ("spawn Half(1);", "`Half` is not an `event`"),
        ("break;", "`break` must be in a loop or a `switch`"),
        ("switch (count) { case 1: continue; }", "`continue` must be in a loop"),
        ("switch (count) { case 1: case 1: break; }", "duplicate case label"),
        ("switch (count) { default: break; default: break; }", "duplicate `default` case"),
        ("return 1;", "unexpected return value"),
        ("wait (1::s);", "`wait` takes a condition"),
        ("level = 2::kg;", "unknown unit suffix `kg`"),
    ] {
        assert_single_error(&MemoryResolver::new().compile_script(&wrap_statements(statements)).1, expected);
    }
}

#[test]
fn invalid_declaration_reports_exactly_one_error() {
    for (members, expected) in [
        ("int count;", "unknown type `int`"),
        ("integer values[2] = [1, 2, 3];", "expected 2 values, but this list has 3"),
        ("integer values[0];", "must be at least 1, got 0"),
        ("integer count; integer values[count];", "must be known at compile time"),
        ("float values[100000][100000];", "32 MB"),
        ("shared float level = 2 in [0, 1];", "the initial value of `level` is outside its range"),
        ("shared float level in [1, 0];", "must not exceed its maximum"),
        ("shared duration length = 1::beat;", "cannot be in beats"),
        ("event Init(float level) {}", "cannot have parameters"),
        ("source gain = \"Gain\";", "so it is a filter"),
        ("filter tone = \"Tone\";", "so it is a source"),
        ("source tone = \"Missing\"; event Go() { tone.Play(); }", "missing asset `Missing`"),
        ("channel music -> Music;", "unknown bus `Music`"),
        ("integer count; on altered(count) {}", "unknown handler `on altered`"),
    ] {
        assert_single_error(&MemoryResolver::new().compile_script(&format!("soundobject {{ {members} }}")).1, expected);
    }
}

#[test]
fn independent_errors_are_all_reported_at_their_spans() {
    let text = wrap_statements("count = 1.5; missing = 1; next = 250;");
    let (_, diagnostics) = MemoryResolver::new().compile_script(&text);
    let marked: Vec<&str> = diagnostics.iter().map(|diagnostic| &text[diagnostic.span.range()]).collect();
    assert_eq!(marked, ["1.5", "missing", "250"]);
}

#[test]
fn file_level_function_cannot_read_object_fields() {
    let text = "function float Get() { return level; } soundobject { float level; }";
    assert_single_error(&MemoryResolver::new().compile_script(text).1, "unknown variable `level`");
}

#[test]
fn missing_return_is_detected_on_every_path() {
    for (body, always_returns) in [
        ("if (side == Left) return 1;", false),
        ("if (side == Left) return 1; else return 2;", true),
        ("switch (side) { case Left: return 1; }", false),
        ("switch (side) { case Left: return 1; case Right: return 2; }", true),
        ("switch (side) { case Left: break; default: return 2; }", false),
        ("while (true) { if (side == Left) return 1; }", true),
        ("while (true) { if (side == Left) break; }", false),
    ] {
        let text = format!("enum Side {{ Left, Right }} soundobject {{ function integer F(Side side) {{ {body} }} }}");
        let (_, diagnostics) = MemoryResolver::new().compile_script(&text);
        if always_returns {
            assert_eq!(list_errors(&diagnostics), [""; 0], "{body}");
        } else {
            assert_single_error(&diagnostics, "can reach its end without returning `integer`");
        }
    }
}

#[test]
fn unused_symbol_warns_unless_its_name_starts_with_underscore() {
    assert_eq!(list_warnings("soundobject { float spare; float _reserved; }"), ["`spare` is never used"]);
}

#[test]
fn infinite_loop_warns_unless_a_transitive_callee_suspends() {
    let list_loop_warnings = |inner_body: &str| {
        list_warnings(&format!(
            "soundobject {{ function Inner() {{ {inner_body} }} function Outer() {{ Inner(); }}
                event Go() {{ while (true) Outer(); }} }}"
        ))
    };
    assert_eq!(list_loop_warnings("next = 1::ms;"), [""; 0]);
    assert!(matches!(&list_loop_warnings("")[..], [warning] if warning.contains("infinite loop")));
}

#[test]
fn sources_of_one_patch_share_a_plan() {
    let program = compile_valid_script("soundobject { source low = \"Tone\" -> Master; source high = \"Tone\"; }");
    assert_eq!(program.plans.len(), 1);
    assert_eq!(program.sources.iter().map(|source| source.channel).collect::<Vec<_>>(), [Some(0), None]);
}

#[test]
fn asset_name_pattern_expands_to_each_enum_variant() {
    let mut resolver = MemoryResolver::new().with_clip("step_Wood.wav", 10).with_clip("step_Sand.wav", 20);
    let (program, diagnostics) =
        resolver.compile_script("enum Floor { Wood, Sand } soundobject { source steps[Floor] = \"step_{}.wav\"; }");
    assert_eq!(list_errors(&diagnostics), [""; 0]);
    let frame_counts = program.sources.iter().map(|source| match &source.asset {
        Asset::Audio(takes) => takes[0].frame_count(),
        Asset::Patch(_) => 0,
    });
    assert_eq!(frame_counts.collect::<Vec<_>>(), [10, 20]);
}

#[test]
fn native_object_takes_a_table_from_a_literal_or_a_file() {
    let table = Table { columns: 2, cells: vec![0.25, 0.75, 1.0, 0.0], ..Table::default() };
    let (program, diagnostics) = MemoryResolver::new().with_table("chain.csv", table.clone()).compile_script(
        "soundobject { MarkovMatrix<integer> a = [[0.25, 0.75], [1, 0]]; MarkovMatrix<integer> b = \"chain.csv\"; }",
    );
    assert_eq!(list_errors(&diagnostics), [""; 0]);
    assert_eq!(program.objects.iter().map(|object| object.table.as_deref()).collect::<Vec<_>>(), [Some(&table); 2]);
}

#[test]
fn array_length_is_inferred_from_the_initializer() {
    let program = compile_valid_script("soundobject { integer grid[][] = [[1, 2, 3], [4, 5, 6]]; }");
    let row_type = Type::Array(Box::new(Type::Integer), 3, None);
    assert_eq!(program.fields[0].ty, Type::Array(Box::new(row_type), 2, None));
    assert_eq!(program.memory, [1, 2, 3, 4, 5, 6]);
}
