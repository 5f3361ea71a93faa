//! Matches the positional and named arguments of a call to the callee's parameters.

use hearken_core::text::suggestions::format_suggestion;
use hearken_syntax::ast::Argument;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

/// For each parameter, the index of its argument, or `None` if the parameter takes its default.
pub type ArgumentIndices = Vec<Option<usize>>;

/// Matches `arguments` to `parameter_names`. `has_default` receives the index of a parameter.
pub fn match_arguments(
    callee: &str,
    parameter_names: &[&str],
    has_default: impl Fn(usize) -> bool,
    arguments: &[Argument],
    call_span: Span,
) -> Result<ArgumentIndices, Diagnostic> {
    let mut argument_indices = vec![None; parameter_names.len()];
    for (argument_index, argument) in arguments.iter().enumerate() {
        let parameter_index = match &argument.name {
            Some(name) => parameter_names.iter().position(|parameter| *parameter == name.text).ok_or_else(|| {
                Diagnostic::error(name.span, format!("`{callee}` has no parameter `{}`", name.text))
                    .maybe_help(format_suggestion(&name.text, parameter_names.iter().copied()))
            })?,
            None if argument_index < parameter_names.len() => argument_index,
            None => {
                let message = format!(
                    "too many arguments to `{callee}`: expected at most {}, got {}",
                    parameter_names.len(),
                    arguments.len()
                );
                return Err(Diagnostic::error(argument.value.span, message));
            }
        };
        if argument_indices[parameter_index].replace(argument_index).is_some() {
            let message = format!("duplicate argument for `{}`", parameter_names[parameter_index]);
            return Err(Diagnostic::error(argument.value.span, message));
        }
    }
    for (index, name) in parameter_names.iter().enumerate() {
        if argument_indices[index].is_none() && !has_default(index) {
            return Err(Diagnostic::error(call_span, format!("`{callee}` requires an argument for `{name}`")));
        }
    }
    Ok(argument_indices)
}
