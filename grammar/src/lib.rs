//! The lexer, the parser, the syntax tree and source diagnostics.

pub mod ast;
mod builder;
pub mod diagnostic;
pub mod lexer;
mod parse;
mod repair;
pub mod source;
mod syntax_error;

pub use parse::{Tree, parse, parse_expression};

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, missing_docs)]
    grammar,
    "/language.rs"
);
