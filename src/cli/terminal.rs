//! Prints to stdout and stderr, so that control characters in users' text cannot reach the terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use super::{CliError, CommandResult};
use crate::Diagnostics;

/// Prints a line to stderr, with U+FFFD in place of each control character other than a line feed.
pub fn print_stderr(message: impl Display) {
    let text = message.to_string().replace(|character: char| character.is_control() && character != '\n', "\u{fffd}");
    // If stderr is closed, the failure cannot be reported anywhere.
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn print_warnings<'a>(reports: impl IntoIterator<Item = &'a Diagnostics>) {
    for diagnostics in reports.into_iter().filter(|diagnostics| diagnostics.warnings() > 0) {
        print_stderr(format_args!("{diagnostics}\n"));
    }
}

/// Prints a command's result verbatim. A broken pipe is not an error, since a reader such as `head` may exit early.
pub fn print_stdout(text: &str) -> CommandResult {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(CliError::Stdout(error)),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Replaces each control character with an escape sequence such as `\n` or `\u{1b}`.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_control_characters_are_escaped() {
        assert_eq!(escape_controls("é \"a\"\u{1b}[2J\n"), r#"é "a"\u{1b}[2J\n"#);
    }
}
