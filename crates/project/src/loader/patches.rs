//! Finds and compiles patches.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hearken_compiler::patch;
use hearken_core::text::text_file::lowercase_extension;
use hearken_patches::BUILT_IN_PATCHES;
use hearken_script::ir::plan::Plan;
use hearken_script::ir::unit::{Lowering, PortKind, UnitDeclaration, UnitPort};
use hearken_syntax::diagnostic::Diagnostic;

use super::Loader;
use super::asset_cache::CompiledPatch;
use super::source_cache::ParsedFile;
use crate::LoadError;
use crate::directory::{get_file_name, get_parent_directory, list_directory};

/// Appends `.gpo` to `path` unless it has that extension, which is optional in a patch name.
pub(super) fn ensure_patch_extension(path: &Path) -> PathBuf {
    if lowercase_extension(path) == "gpo" { path.to_owned() } else { path.with_added_extension("gpo") }
}

/// Returns the names of the patch files in the directory of `path`, followed by the names of the built-in patches.
pub(crate) fn list_patch_names(path: &Path) -> Vec<String> {
    list_directory(get_parent_directory(path))
        .into_iter()
        .filter(|path| lowercase_extension(path) == "gpo")
        .map(|path| get_file_name(&path.with_extension("")))
        .chain(BUILT_IN_PATCHES.iter().map(|(name, _)| (*name).to_owned()))
        .collect()
}

/// Generates a patch that contains only `unit` and exposes the same ports.
fn generate_wrapper_patch(unit: &UnitDeclaration) -> String {
    let mut text = format!("patch {} {{\n", unit.name);
    if let Lowering::Registered(Some(voice_count)) = unit.lowering {
        text += &format!("voices {voice_count};\n");
    }
    for UnitPort { kind, name, default, .. } in unit.inputs {
        text += &match default {
            Some(default) if *kind == PortKind::Float => format!("input float {name} = {default:?};\n"),
            _ => format!("input {kind} {name};\n"),
        };
    }
    for UnitPort { kind, name, .. } in unit.outputs {
        let value = if unit.outputs.len() == 1 { "_unit".to_owned() } else { format!("_unit.{name}") };
        text += &format!("output {kind} {name}; {name} = {value};\n");
    }
    let arguments: Vec<&str> = unit.inputs.iter().map(|port| port.name).collect();
    text + &format!("_unit = {}({});\n}}", unit.name, arguments.join(", "))
}

impl Loader {
    /// Loads the patch called `name`, or returns `None` if there is none. `path` is `name` resolved as a file path.
    ///
    /// The search order is the game's registered units, the file at `path`, and the built-in patches.
    pub fn find_patch(&mut self, name: &str, path: &Path) -> Option<Result<ParsedFile, LoadError>> {
        let name = name.trim_end_matches(".gpo");
        if let Some(unit) = self.units.iter().find(|unit| unit.name == name) {
            let text = generate_wrapper_patch(unit);
            return Some(self.load_virtual_patch("(unit)", name, &text));
        }
        let path = ensure_patch_extension(path);
        if self.source_cache.file_exists(&path) {
            return Some(self.load_source(&path));
        }
        let (_, text) = BUILT_IN_PATCHES.iter().find(|(built_in_name, _)| *built_in_name == name)?;
        Some(self.load_virtual_patch("(built in)", name, text))
    }

    /// Loads a patch that has no file. Diagnostics show `virtual_directory` as its location.
    fn load_virtual_patch(&mut self, virtual_directory: &str, name: &str, text: &str) -> Result<ParsedFile, LoadError> {
        let path = PathBuf::from(format!("{virtual_directory}/{name}.gpo"));
        if self.source_cache.file_exists(&path) {
            self.load_source(&path)
        } else {
            Ok(self.source_cache.insert(&path, text))
        }
    }

    /// Returns the plan of a patch, and compiles it if it is not cached.
    ///
    /// The patch's errors and warnings are added to `diagnostics`. The result is `None` if there are errors.
    pub fn compile_patch(&mut self, parsed: ParsedFile, diagnostics: &mut Vec<Diagnostic>) -> Option<Arc<Plan>> {
        let compiled = self.asset_cache.get_patch(parsed.file).unwrap_or_else(|| {
            let mut patch_diagnostics = parsed.syntax_errors;
            let plan = patch::compile(parsed.file, &parsed.tree, self, &mut patch_diagnostics);
            let compiled = CompiledPatch { plan: plan.map(Arc::new), diagnostics: patch_diagnostics };
            self.asset_cache.insert_patch(parsed.file, compiled.clone());
            compiled
        });
        diagnostics.extend(compiled.diagnostics);
        compiled.plan
    }
}
