use hearken_syntax::source::Span;

use super::fixture::MemoryResolver;
use crate::completion::{SymbolInfo, SymbolKind};

/// Returns the symbols for the position of `^` in `marked_text`.
fn query_symbols(marked_text: &str) -> Vec<SymbolInfo> {
    let offset = marked_text.find('^').unwrap();
    let mut resolver = MemoryResolver::new();
    let tree = resolver.parse_file("test.gaf", &marked_text.replace('^', ""));
    resolver.query.word_span = Some(Span::new(tree.file, offset, offset + 1));
    resolver.compile_script_tree(&tree);
    resolver.query.symbols
}

#[test]
fn local_symbol_precedes_the_field_that_it_shadows() {
    let symbols = query_symbols("soundobject { float speed; event Go() { integer speed = 1; Print(^speed); } }");
    let signatures: Vec<_> =
        symbols.iter().filter(|symbol| symbol.name == "speed").map(|symbol| symbol.signature.as_str()).collect();
    assert_eq!(signatures, ["integer speed", "float speed"]);
}

#[test]
fn source_members_include_port_setters() {
    let symbols = query_symbols("soundobject { source tone = \"Tone\"; event Go() { tone.^Set(); } }");
    assert!(symbols.iter().any(|symbol| symbol.name == "SetFrequency" && symbol.kind == SymbolKind::Function));
}

#[test]
fn spawn_target_offers_only_events() {
    let symbols = query_symbols("soundobject { float speed; function Helper() {} event Go() { spawn ^Go(); } }");
    assert_eq!(symbols.iter().map(|symbol| symbol.name.as_str()).collect::<Vec<_>>(), ["Go"]);
}
