//! Compiles scripts, and passes their public declarations to the backend of a target language.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use hearken_project::{DocComments, Project};
use hearken_script::ir::object::ObjectProgram;
use hearken_script::ir::types::{EnumType, Type};
use hearken_script::library::Script;

use crate::{BindingsError, NameCollision};

/// A code generator for one target language.
pub(crate) trait Backend: Default {
    /// Adds a script's enum, with `comment` as its documentation.
    fn add_enum(&mut self, definition: &EnumType, comment: &str) -> Result<(), NameCollision>;

    /// Adds the handle type of a sound object. The enums that it uses have been added already.
    fn add_object(&mut self, program: &ObjectProgram, comments: &DocComments) -> Result<(), NameCollision>;

    /// Adds an enum called `type_name`, whose values convert to the bus or snapshot `names`.
    fn add_mix_enum(&mut self, type_name: &str, names: &[String]) -> Result<(), NameCollision>;

    /// Returns the complete source file.
    fn finish(self) -> String;
}

/// Generates the bindings of the scripts at `paths` with the backend `B`.
pub(crate) fn generate_bindings<B: Backend>(
    project: &mut Project,
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<String, BindingsError> {
    let mut backend = B::default();
    let mut added_enums = Vec::new();
    let mut bus_names = BTreeSet::new();
    let mut snapshot_names = BTreeSet::new();
    for path in paths {
        let path = path.as_ref();
        let file = project.compile(path)?;
        let comments = project.collect_doc_comments(path);
        let attach_path = |collision| BindingsError::NameCollision { path: Some(path.to_owned()), collision };
        for program in file.scripts.iter().map(Script::program) {
            for definition in iter_public_enums(program) {
                if !added_enums.contains(definition) {
                    added_enums.push(definition.clone());
                    let comment = comments.get_comment(&program.name, &definition.name);
                    backend.add_enum(definition, comment).map_err(attach_path)?;
                }
            }
            backend.add_object(program, &comments).map_err(attach_path)?;
        }
        for program in file.iter_all_scripts().map(Script::program) {
            bus_names.extend(program.buses.iter().map(|bus| bus.name.clone()));
            snapshot_names.extend(program.snapshots.iter().map(|snapshot| snapshot.name.clone()));
        }
    }
    for (type_name, names) in [("MixBus", bus_names), ("MixSnapshot", snapshot_names)] {
        if !names.is_empty() {
            backend
                .add_mix_enum(type_name, &Vec::from_iter(names))
                .map_err(|collision| BindingsError::NameCollision { path: None, collision })?;
        }
    }
    Ok(backend.finish())
}

/// Iterates over the enums in the public events, output events and shared variables of `program`, with duplicates.
fn iter_public_enums(program: &ObjectProgram) -> impl Iterator<Item = &Arc<EnumType>> {
    let events = program.functions.iter().filter(|function| function.is_public());
    let event_parameters = events.flat_map(|event| &event.parameters);
    let output_parameters = program.outputs.iter().flat_map(|output| &output.parameters);
    let parameter_types = event_parameters.chain(output_parameters).map(|parameter| &parameter.ty);
    let variable_types = program.shared.iter().map(|variable| &variable.ty);
    parameter_types.chain(variable_types).filter_map(|ty| match ty {
        Type::Enum(definition) => Some(definition),
        _ => None,
    })
}

/// Formats each of `items` with `format_item`, and concatenates the results.
pub(crate) fn concat_map<T>(items: impl IntoIterator<Item = T>, format_item: impl Fn(T) -> String) -> String {
    items.into_iter().map(format_item).collect()
}
