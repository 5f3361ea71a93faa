//! Loads a script with its transitive imports.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use hearken_syntax::Tree;
use hearken_syntax::ast::Item;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::FileId;

use super::Loader;
use super::directory_index::DirectoryCache;
use super::source_cache::ParsedFile;
use crate::LoadError;

/// The limit also bounds the recursion depth of `visit_imports`.
const MAX_IMPORT_COUNT: usize = 256;

impl Loader {
    /// Loads the script at `path`, and returns its id with the syntax trees of its imports followed by its own.
    ///
    /// Each file appears once. Syntax errors and failed imports are added to `diagnostics`.
    pub fn load_with_imports(
        &mut self,
        path: &Path,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<(FileId, Vec<Arc<Tree>>), LoadError> {
        self.directory_cache = DirectoryCache::default();
        let root = self.load_source(path)?;
        let file = root.file;
        let mut trees = Vec::new();
        self.visit_imports(root, &mut HashSet::from([file]), &mut trees, diagnostics);
        Ok((file, trees))
    }

    /// Appends the trees of the unvisited imports of `parsed`, and then its own tree, in depth-first post-order.
    fn visit_imports(
        &mut self,
        parsed: ParsedFile,
        visited: &mut HashSet<FileId>,
        trees: &mut Vec<Arc<Tree>>,
        diagnostics: &mut Vec<Diagnostic>,
    ) {
        diagnostics.extend(parsed.syntax_errors);
        for item in &parsed.tree.items {
            let Item::Import(name) = item else { continue };
            let Some(path) = self.resolve_path(&name.text, name.span, diagnostics) else { continue };
            self.collect_file_symbols(&name.text, name.span, &path);
            if visited.len() > MAX_IMPORT_COUNT {
                let message = format!("a script may import at most {MAX_IMPORT_COUNT} files");
                diagnostics.push(Diagnostic::error(name.span, message));
                continue;
            }
            match self.load_import(&name.text, &path) {
                Ok(imported) if visited.insert(imported.file) => {
                    self.visit_imports(imported, visited, trees, diagnostics);
                }
                Ok(_) => {}
                Err(error) => diagnostics.push(Diagnostic::error(name.span, error.to_string())),
            }
        }
        trees.push(parsed.tree);
    }

    /// Loads the script that an import refers to, or the patch called `name` if no such script exists.
    fn load_import(&mut self, name: &str, path: &Path) -> Result<ParsedFile, LoadError> {
        let script_path = if path.extension().is_none() { path.with_extension("gaf") } else { path.to_owned() };
        if !self.source_cache.file_exists(&script_path)
            && let Some(patch) = self.find_patch(name, path)
        {
            return patch;
        }
        self.load_source(&script_path)
    }
}
