//! Compiles each sound object of a script file, and links it to the library.

use std::path::Path;

use hearken_compiler::script::{self, Input};
use hearken_script::library::{Library, Script};
use hearken_syntax::Tree;
use hearken_syntax::ast::Item;
use hearken_syntax::diagnostic::{Diagnostic, Diagnostics};
use hearken_syntax::source::{FileId, Sources, Span};

use crate::limits::FileBudget;
use crate::loader::Loader;
use crate::{Compiled, LoadError};

const FNV_OFFSET_BASIS: u32 = 0x811c_9dc5;
const FNV_PRIME: u32 = 0x0100_0193;

/// Continues a 32-bit FNV-1a hash. Recordings of version 1 store the hash of each script, so this function must never change.
fn hash_fnv1a(hash: u32, bytes: impl Iterator<Item = u8>) -> u32 {
    bytes.fold(hash, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(FNV_PRIME))
}

/// Compiles the script at `path`. The resulting scripts report `origin` as their file, which differs from `path` when
/// the script was generated for an audition.
#[cfg_attr(not(feature = "runtime"), expect(unused_variables, reason = "only a running game loads scripts again"))]
pub(crate) fn compile_file(
    loader: &mut Loader,
    library: &Library,
    path: &Path,
    origin: &Path,
    is_looping_audition: bool,
) -> Result<Compiled, LoadError> {
    let mut diagnostics = Vec::new();
    let (file, trees) = loader.load_with_imports(path, &mut diagnostics)?;
    let trees: Vec<&Tree> = trees.iter().map(AsRef::as_ref).collect();
    let sources = loader.source_cache.sources();
    let text_hash = hash_fnv1a(FNV_OFFSET_BASIS, trees.iter().flat_map(|tree| sources.text(tree.file).bytes()));

    let mut budget = FileBudget::new(&trees);
    let mut scripts: Vec<(Script, Span)> = Vec::new();
    let mut mixes = Vec::new();
    for input in collect_objects(sources, file, &trees) {
        let program = script::compile(&input, library, loader, &mut diagnostics);
        if let Err(error) = budget.add_object(program.estimate_size_bytes(), &mut loader.sandbox) {
            diagnostics.push(Diagnostic::error(input.span.unwrap_or(Span::new(file, 0, 0)), error.to_string()));
            break;
        }

        // The hash covers the source text of every file and the cells of every table.
        let cells = program.objects.iter().flat_map(|object| &object.table).flat_map(|table| &table.cells);
        let hash = hash_fnv1a(text_hash, cells.flat_map(|cell| cell.to_le_bytes()));
        let script = Script::link(program, library, origin, Some(hash));
        let Some(span) = input.span else {
            mixes.push(script);
            continue;
        };
        if let Some((_, first_span)) = scripts.iter().find(|(other, _)| other.name() == input.name) {
            let error = Diagnostic::error(span, format!("there is a sound object `{}` already", input.name));
            diagnostics.push(error.related(*first_span, "first declared here"));
        }
        scripts.push((script, span));
    }

    let warnings = check_diagnostics(diagnostics, loader.source_cache.sources())?;
    let scripts = scripts.into_iter().map(|(script, _)| script).collect();
    let compiled = Compiled { scripts, warnings, mixes };
    #[cfg(feature = "runtime")]
    {
        use crate::provenance::{LoadMethod, Provenance};
        let audition = LoadMethod::Audition { is_looping: is_looping_audition };
        let method = if path == origin { LoadMethod::Compile } else { audition };
        Provenance::attach_to_compilation(&compiled, method, loader, &trees);
    }
    Ok(compiled)
}

/// Returns the compiler input for each sound object of `file`, whose tree is the last of `trees`.
///
/// An anonymous object is named after the file. A file with no object yields one input with no `span`, which compiles
/// the file's buses and snapshots.
pub(crate) fn collect_objects<'a>(sources: &Sources, file: FileId, trees: &'a [&'a Tree]) -> Vec<Input<'a>> {
    let file_stem = sources.path(file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let items = trees.last().map_or(&[][..], |tree| &tree.items);
    let mut objects: Vec<Input<'a>> = Vec::new();
    for item in items {
        let Item::Object { keyword, name, members } = item else { continue };
        let span = name.as_ref().map_or(*keyword, |name| name.span);
        let name = name.as_ref().map_or(&file_stem, |name| &name.text).clone();
        // An object extends to the start of the next object, or to the end of the file.
        if let Some(previous) = objects.last_mut() {
            previous.extent.end = span.start;
        }
        objects.push(Input { name, span: Some(span), extent: Span { end: u32::MAX, ..span }, members, trees });
    }
    if objects.is_empty() {
        let extent = Span { file, start: 0, end: u32::MAX };
        objects.push(Input { name: file_stem, span: None, extent, members: &[], trees });
    }
    objects
}

/// Renders `diagnostics`, and returns them as warnings unless they include an error.
pub(crate) fn check_diagnostics(diagnostics: Vec<Diagnostic>, sources: &Sources) -> Result<Diagnostics, LoadError> {
    let rendered = Diagnostics::render(diagnostics, sources);
    if rendered.errors() > 0 { Err(LoadError::Source(rendered)) } else { Ok(rendered) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::compile_text;

    #[test]
    fn hash_matches_fnv1a_reference_values() {
        for (text, expected) in [("", 0x811c_9dc5), ("a", 0xe40c_292c), ("foobar", 0xbf9c_f968)] {
            assert_eq!(hash_fnv1a(FNV_OFFSET_BASIS, text.bytes()), expected);
        }
    }

    #[test]
    fn objects_keep_declaration_order_and_anonymous_object_takes_file_stem() {
        let file = compile_text("soundobject Zebra {} soundobject {} soundobject Mule {}").unwrap();
        assert_eq!(file.scripts.iter().map(Script::name).collect::<Vec<_>>(), ["Zebra", "a", "Mule"]);
        assert!(file.mixes.is_empty());
    }

    #[test]
    fn file_without_objects_yields_mix() {
        let file = compile_text("bus Music {}").unwrap();
        assert!(file.scripts.is_empty());
        assert!(file.mixes[0].program().buses.iter().any(|bus| bus.name == "Music"));
    }

    #[test]
    fn duplicate_object_name_is_reported_at_second_declaration() {
        let error = compile_text("soundobject Door {}\nsoundobject Door {}").unwrap_err();
        let lines: Vec<_> = error.diagnostics().unwrap().problems().iter().map(|problem| problem.line).collect();
        assert_eq!(lines, [2]);
    }
}
