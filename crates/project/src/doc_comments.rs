//! Extracts the comments that document a script's declarations.

use std::collections::HashMap;
use std::path::Path;

use hearken_syntax::Tree;
use hearken_syntax::ast::{Item, Name};
use hearken_syntax::source::{Sources, Span};

use crate::Project;
use crate::compilation::collect_objects;

/// The documentation comments of a script and its imports.
#[derive(Default)]
pub struct DocComments {
    /// Keyed by object name and member name. The object name is empty for a top-level declaration, and the member name
    /// is empty for the object's own comment.
    comments: HashMap<(String, String), String>,
}

impl DocComments {
    /// Returns the comment of `member_name` in `object_name`, or else of the top-level declaration with that name.
    ///
    /// An empty `member_name` selects the object's own comment. The result is empty if there is no comment.
    pub fn get_comment(&self, object_name: &str, member_name: &str) -> &str {
        let find_in_scope = |scope: &str| self.comments.get(&(scope.to_owned(), member_name.to_owned()));
        find_in_scope(object_name).or_else(|| find_in_scope("")).map_or("", String::as_str)
    }

    fn insert_comment(&mut self, object_name: &str, member_name: &str, comment: String) {
        self.comments.insert((object_name.to_owned(), member_name.to_owned()), comment);
    }
}

/// Returns the `//` comment lines directly above the line of `span`, joined into one line. If there are none, returns
/// the comment at the end of that line.
pub(crate) fn extract_comment(sources: &Sources, span: Span) -> String {
    let text = sources.text(span.file);
    let line_start = text[..span.start as usize].rfind('\n').map_or(0, |offset| offset + 1);
    let mut lines: Vec<_> = text[..line_start].lines().rev().map_while(|line| line.trim().strip_prefix("//")).collect();
    lines.reverse();
    if lines.is_empty()
        && let Some(comment) = text[line_start..].lines().next().and_then(find_trailing_comment)
    {
        lines.push(comment);
    }
    let words: Vec<_> = lines.iter().flat_map(|line| line.trim_start_matches('/').split_whitespace()).collect();
    words.join(" ")
}

/// Returns the suffix of `line` from the first `//` that is outside a string literal, which is the first that follows
/// an even number of quotes.
pub(crate) fn find_trailing_comment(line: &str) -> Option<&str> {
    line.match_indices("//")
        .find(|(offset, _)| line[..*offset].matches('"').count().is_multiple_of(2))
        .map(|(offset, _)| &line[offset..])
}

fn get_declared_name(item: &Item) -> Option<&Name> {
    match item {
        Item::Enum { name, .. } | Item::OutputEvent { name, .. } => Some(name),
        Item::Variable(variable) | Item::Section { declaration: variable, .. } => Some(&variable.name),
        Item::Function(function) => Some(&function.name),
        _ => None,
    }
}

impl Project {
    /// Collects the comments of the script at `path` and of its imports. The script should have compiled already; the
    /// result is empty if it cannot be read.
    #[doc(hidden)]
    pub fn collect_doc_comments(&mut self, path: &Path) -> DocComments {
        let mut comments = DocComments::default();
        let Ok((file, trees)) = self.loader.load_with_imports(path, &mut Vec::new()) else { return comments };
        let trees: Vec<&Tree> = trees.iter().map(AsRef::as_ref).collect();
        let sources = self.loader.source_cache.sources();
        for name in trees.iter().flat_map(|tree| &tree.items).filter_map(get_declared_name) {
            comments.insert_comment("", &name.text, extract_comment(sources, name.span));
        }
        for object in collect_objects(sources, file, &trees) {
            if let Some(span) = object.span {
                comments.insert_comment(&object.name, "", extract_comment(sources, span));
            }
            for name in object.members.iter().filter_map(get_declared_name) {
                comments.insert_comment(&object.name, &name.text, extract_comment(sources, name.span));
            }
        }
        comments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_attach_to_adjacent_declarations() {
        let text = r#"
            // Floor material.
            enum Surface { Stone }
            // Detached.

            // A hinged
            /// door.
            soundobject Door { // Ignored.
                shared string url = "http://a"; // Trailing.
                shared float angle = 0.0;
            }"#;
        let comments = Project::new().embed("a.gaf", text).collect_doc_comments(Path::new("a.gaf"));
        assert_eq!(comments.get_comment("Door", ""), "A hinged door.");
        assert_eq!(comments.get_comment("Door", "url"), "Trailing.");
        assert_eq!(comments.get_comment("Door", "angle"), "");
        assert_eq!(comments.get_comment("Door", "Surface"), "Floor material.");
    }
}
