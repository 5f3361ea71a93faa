//! Compiles a sound object: the type checker builds a typed tree for each function, and the emitter generates its
//! bytecode.

mod check;
mod emit;
mod hir;

use hearken_script::ir::object::ObjectProgram;
use hearken_script::library::Library;
use hearken_syntax::Tree;
use hearken_syntax::ast::Item;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use crate::AssetResolver;

/// One sound object, and the files whose declarations are visible to it.
pub struct Input<'a> {
    /// The name of the compiled program.
    pub name: String,
    /// The span of the object's name, or of its keyword. `None` checks a file that has only shared declarations.
    pub span: Option<Span>,
    /// The source text from `span` to the next object, or to the end of the file.
    pub extent: Span,
    /// The declarations inside the object.
    pub members: &'a [Item],
    /// The imported files, followed by the file that contains the object.
    pub trees: &'a [&'a Tree],
}

/// Compiles one sound object. The program is complete and valid only if `diagnostics` holds no error afterwards.
pub fn compile(
    input: &Input<'_>,
    library: &Library,
    resolver: &mut dyn AssetResolver,
    diagnostics: &mut Vec<Diagnostic>,
) -> ObjectProgram {
    check::compile_object(input, library, resolver, diagnostics)
}
