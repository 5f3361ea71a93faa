//! Converts the names in scripts to identifiers in generated code.

use std::collections::HashMap;

use heck::{ToSnakeCase, ToUpperCamelCase};

use crate::NameCollision;

const RUST_KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern \
    false final fn for gen if impl in let loop macro match mod move mut override priv pub ref return self Self static \
    struct super trait true try type typeof unsafe unsized use virtual where while yield";

/// Returns the identifier of a type or an enum variant, in upper camel case.
pub(crate) fn to_type_identifier(name: &str) -> String {
    sanitize_identifier(&name.to_upper_camel_case())
}

/// Returns the identifier of a method, parameter or field, in snake case after `prefix`.
pub(crate) fn to_member_identifier(prefix: &str, name: &str) -> String {
    sanitize_identifier(&format!("{prefix}{}", strip_hungarian_prefix(name).to_snake_case()))
}

/// Removes the scope and type prefixes of Hungarian notation, as in `m_fDistance` and `iVelocity`.
///
/// A type prefix is one letter before an uppercase letter, so `isOpen` is unchanged. Without a scope prefix, only the
/// most common letters count, so `aPlan` is unchanged too.
fn strip_hungarian_prefix(name: &str) -> &str {
    let unscoped_name = name.strip_prefix("m_").or_else(|| name.strip_prefix("g_")).filter(|rest| !rest.is_empty());
    let type_prefixes = if unscoped_name.is_some() { "abdefinops" } else { "bfi" };
    let name = unscoped_name.unwrap_or(name);
    name.strip_prefix(|letter| type_prefixes.contains(letter))
        .filter(|rest| rest.starts_with(char::is_uppercase))
        .unwrap_or(name)
}

/// Makes `name` a valid identifier. Any name may be a Rust keyword, and an anonymous object has the name of its file,
/// which may contain any character.
fn sanitize_identifier(name: &str) -> String {
    let identifier =
        name.replace(|character: char| !(character.is_alphabetic() || matches!(character, '0'..='9' | '_')), "");
    match identifier.chars().next() {
        None => "Unnamed".to_owned(),
        Some('0'..='9') => format!("_{identifier}"),
        _ if RUST_KEYWORDS.split(' ').any(|keyword| keyword == identifier) => format!("{identifier}_"),
        _ => identifier,
    }
}

/// A namespace of the generated code, in which identifiers must be unique.
#[derive(Default)]
pub(crate) struct Scope {
    /// A description of the declaration behind each identifier, for error messages.
    declarations: HashMap<String, String>,
}

impl Scope {
    /// Reserves `identifier` for the declaration described by `declaration`, and returns the identifier.
    pub fn declare(&mut self, identifier: String, declaration: String) -> Result<String, NameCollision> {
        match self.declarations.insert(identifier.clone(), declaration.clone()) {
            Some(first_declaration) => {
                Err(NameCollision { identifier, first_declaration, second_declaration: declaration })
            }
            None => Ok(identifier),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn member_identifier_drops_only_hungarian_prefixes() {
        for (name, expected) in [
            ("m_fDistance", "distance"),
            ("m_EchoDur", "echo_dur"),
            ("iVelocity", "velocity"),
            ("isOpen", "is_open"),
            ("aPlan", "a_plan"),
            ("xPos", "x_pos"),
            ("Zoë", "zoë"),
        ] {
            assert_eq!(to_member_identifier("", name), expected);
        }
    }

    #[test]
    fn keyword_gets_suffix_unless_prefixed() {
        assert_eq!(to_member_identifier("", "Loop"), "loop_");
        assert_eq!(to_member_identifier("set_", "Loop"), "set_loop");
        assert_eq!(to_type_identifier("self"), "Self_");
    }

    #[test]
    fn file_name_becomes_valid_type_identifier() {
        assert_eq!(to_type_identifier("2 doors (copy)"), "_2DoorsCopy");
        assert_eq!(to_type_identifier("?!"), "Unnamed");
    }
}
