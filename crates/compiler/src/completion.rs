//! Editor queries: the symbols that the name at one source position could refer to.

use hearken_script::ir::declarations::Signature;
use hearken_script::ir::unit::UnitDeclaration;
use hearken_syntax::source::Span;

/// The category of a symbol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SymbolKind {
    /// A variable, a wire, a bus or a snapshot.
    Variable,
    /// A constant or an enum variant.
    Constant,
    /// A function, a method or a unit.
    Function,
    /// An event or an output event.
    Event,
    /// The type of a variable or a port.
    Type,
    /// A parameter or an input port, as the name of an argument.
    Port,
    /// A patch or an audio file.
    Sound,
}

/// A symbol's description, for completion, hover and go-to-definition.
#[derive(Clone, Debug)]
pub struct SymbolInfo {
    /// The identifier.
    pub name: String,
    /// The category.
    pub kind: SymbolKind,
    /// The declaration as display text, such as `float speed`.
    pub signature: String,
    /// The documentation, which may be empty.
    pub doc: String,
    /// The span of the declared name. `None` for a built-in symbol.
    pub declaration_span: Option<Span>,
}

impl SymbolInfo {
    /// Creates a symbol with no documentation and no declaration span.
    pub fn new(name: impl Into<String>, kind: SymbolKind, signature: impl Into<String>) -> Self {
        Self { name: name.into(), kind, signature: signature.into(), doc: String::new(), declaration_span: None }
    }

    /// Sets the span of the declared name.
    pub fn with_declaration_span(self, span: Span) -> Self {
        Self { declaration_span: Some(span), ..self }
    }
}

impl From<&Signature> for SymbolInfo {
    fn from(signature: &Signature) -> Self {
        Self { doc: signature.doc.clone(), ..Self::new(&signature.name, SymbolKind::Function, signature.to_string()) }
    }
}

impl From<&UnitDeclaration> for SymbolInfo {
    fn from(unit: &UnitDeclaration) -> Self {
        let signature = format!("{} returns {}", unit.format_call(), unit.format_result());
        Self { doc: unit.doc.to_owned(), ..Self::new(unit.name, SymbolKind::Function, signature) }
    }
}

/// A word in a source file, and the symbols that compilation finds for it. The default query matches no span.
#[derive(Default)]
pub struct CompletionQuery {
    /// The span of the queried word.
    pub word_span: Option<Span>,
    /// The symbols found. A symbol precedes those that it shadows.
    pub symbols: Vec<SymbolInfo>,
}

impl CompletionQuery {
    /// Returns whether the queried word is within `span`.
    pub fn is_within(&self, span: Span) -> bool {
        self.word_span.is_some_and(|word| word.file == span.file && span.start <= word.start && word.end <= span.end)
    }
}
