//! Index maps from one version of a program to the next, for reloading an object while it plays.

use std::collections::HashMap;
use std::hash::Hash;

use super::bytecode::{Instruction, Opcode};
use super::object::{Asset, Field, Function, FunctionKind, ObjectProgram};
use super::types::Type;

/// For each item of the old program, the index of the corresponding item of the new program, if there is one.
type IndexMap = Vec<Option<usize>>;

/// Describes how the state of a running object moves from an old version of its program to a new version.
pub struct MigrationMap {
    /// The new index of each old function.
    pub functions: IndexMap,
    /// For each old function, whether its argument values are valid in the new program.
    pub keeps_arguments: Vec<bool>,
    /// The old and the new instruction index at which a suspended thread or a caller resumes, sorted by old index.
    pub resume_points: Vec<(u32, u32)>,
    /// For each retained variable: its old address, its new address, its slot count, and the kind of its slots.
    pub fields: Vec<(usize, usize, usize, SlotKind)>,
    /// The new index of each old string constant.
    pub strings: IndexMap,
    /// The new index of each old shared variable.
    pub shared: IndexMap,
    /// The new index of each old native object.
    pub objects: IndexMap,
    /// The new index of each old source or filter.
    pub sources: IndexMap,
    /// The new index of each old channel.
    pub channels: IndexMap,
}

/// How the value in a variable's slot depends on the version of the program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SlotKind {
    /// The value is valid in any version.
    Plain,
    /// The value is an index into the strings.
    String,
    /// The low 16 bits of the value are an index into the sources. The value 0 is no voice.
    Voice,
}

impl MigrationMap {
    /// Matches the items of `old` with those of `new`, by name and type.
    pub fn new(old: &ObjectProgram, new: &ObjectProgram) -> Self {
        let functions = match_items(
            &old.functions,
            &new.functions,
            |function| (&function.name, function.kind as u8),
            are_parameters_compatible,
        );
        let strings = match_items(&old.strings, &new.strings, |text| text, |_, _| true);
        let sources = match_sources(old, new);
        let channels = match_items(&old.channels, &new.channels, |channel| &channel.name, |_, _| true);
        let objects = match_native_objects(old, new);
        let shared = match_items(
            &old.shared,
            &new.shared,
            |variable| (&variable.name, variable.is_global),
            |old, new| new.ty.can_migrate_from(&old.ty),
        );
        // A register may hold an index into any of these lists, or the address of an array.
        let are_references_valid =
            [&strings, &sources, &channels, &objects].into_iter().all(is_identity) && old.fields == new.fields;

        let mut resume_points = Vec::new();
        for (old_index, new_index) in functions.iter().enumerate() {
            if let Some(new_index) = *new_index {
                resume_points.extend(match_resume_points(old, old_index, new, new_index, are_references_valid));
            }
        }
        let keeps_arguments = |function: &Function| {
            function.kind != FunctionKind::Automatic
                && (are_references_valid || !function.parameters.iter().any(|parameter| parameter.ty.is_reference()))
        };
        Self {
            functions,
            keeps_arguments: old.functions.iter().map(keeps_arguments).collect(),
            resume_points,
            fields: match_fields(old, new),
            strings,
            shared,
            objects,
            sources,
            channels,
        }
    }

    /// Returns the instruction index in the new program for a thread that would resume at index `old` in the old one.
    pub fn find_resume_point(&self, old: u32) -> Option<u32> {
        let index = self.resume_points.binary_search_by_key(&old, |(old, _)| *old).ok()?;
        Some(self.resume_points[index].1)
    }
}

/// Pairs the `n`th old item that has a key with the `n`th new item that has that key, if the two are compatible.
pub(super) fn match_items<'a, T, K: Hash + Eq>(
    old: &'a [T],
    new: &'a [T],
    get_key: impl Fn(&'a T) -> K,
    is_compatible: impl Fn(&T, &T) -> bool,
) -> IndexMap {
    // Each list is in descending order, so that `pop` returns the lowest unused index.
    let mut indices_by_key = HashMap::<K, Vec<usize>>::new();
    for (index, item) in new.iter().enumerate().rev() {
        indices_by_key.entry(get_key(item)).or_default().push(index);
    }
    let find_match = |item: &'a T| {
        let index = indices_by_key.get_mut(&get_key(item))?.pop()?;
        is_compatible(item, &new[index]).then_some(index)
    };
    old.iter().map(find_match).collect()
}

pub(super) fn is_identity(map: &IndexMap) -> bool {
    map.iter().enumerate().all(|(old_index, new_index)| *new_index == Some(old_index))
}

fn are_parameters_compatible(old: &Function, new: &Function) -> bool {
    old.parameters.len() == new.parameters.len()
        && old.parameters.iter().zip(&new.parameters).all(|(old, new)| new.ty.can_migrate_from(&old.ty))
}

/// A source is retained if it remains a generator, an effect or a sample player.
fn match_sources(old: &ObjectProgram, new: &ObjectProgram) -> IndexMap {
    let is_generator = |program: &ObjectProgram, asset: &Asset| match asset {
        Asset::Patch(plan) => Some(program.plans[usize::from(*plan)].inputs.is_empty()),
        Asset::Audio(_) => None,
    };
    match_items(
        &old.sources,
        &new.sources,
        |source| &source.name,
        |old_source, new_source| is_generator(old, &old_source.asset) == is_generator(new, &new_source.asset),
    )
}

/// Native objects of one type may reference each other's tables, so either all of them are retained or none is.
fn match_native_objects(old: &ObjectProgram, new: &ObjectProgram) -> IndexMap {
    let is_type_unchanged = |type_name: &String| {
        let old_objects = old.objects.iter().filter(|object| object.type_name == *type_name);
        let new_objects = new.objects.iter().filter(|object| object.type_name == *type_name);
        old_objects.eq(new_objects)
    };
    match_items(
        &old.objects,
        &new.objects,
        |object| &object.name,
        |old, new| old.type_name == new.type_name && is_type_unchanged(&new.type_name),
    )
}

fn match_fields(old: &ObjectProgram, new: &ObjectProgram) -> Vec<(usize, usize, usize, SlotKind)> {
    let is_compatible = |old: &Field, new: &Field| {
        old.is_writable && new.is_writable && new.ty.can_migrate_from(&old.ty) && *new.ty.innermost() != Type::Percept
    };
    let new_indices = match_items(&old.fields, &new.fields, |field| &field.name, is_compatible);
    let mut fields = Vec::new();
    for (field, new_index) in old.fields.iter().zip(new_indices) {
        if let Some(new_index) = new_index {
            let new_address = new.fields[new_index].address as usize;
            let kind = match field.ty.innermost() {
                Type::String => SlotKind::String,
                Type::Voice => SlotKind::Voice,
                _ => SlotKind::Plain,
            };
            fields.push((field.address as usize, new_address, field.ty.slot_count() as usize, kind));
        }
    }
    fields
}

/// A `Wait`, `Await` or `Call` instruction, after which a stack frame can be suspended.
struct SuspensionPoint<'a> {
    /// The index of the following instruction.
    resume_index: u32,
    code: Opcode,
    /// The name of the called function, or an empty string for a wait.
    callee: &'a str,
    live_register_count: u16,
}

fn find_suspension_points(program: &ObjectProgram, function: usize) -> Vec<SuspensionPoint<'_>> {
    let mut points = Vec::new();
    for index in program.code_range(function) {
        let Instruction { code, a, b, .. } = program.code[index];
        let (callee, live_register_count) = match code {
            Opcode::Wait | Opcode::Await => ("", b),
            Opcode::Call => (program.functions[usize::from(b)].name.as_str(), a),
            _ => continue,
        };
        points.push(SuspensionPoint { resume_index: index as u32 + 1, code, callee, live_register_count });
    }
    points
}

/// Pairs the resume points of two versions of a function. Both must have the same locals and as many waits.
fn match_resume_points(
    old: &ObjectProgram,
    old_function: usize,
    new: &ObjectProgram,
    new_function: usize,
    are_references_valid: bool,
) -> Vec<(u32, u32)> {
    let locals = &old.functions[old_function].locals;
    let old_points = find_suspension_points(old, old_function);
    let new_points = find_suspension_points(new, new_function);
    let count_waits = |points: &[SuspensionPoint<'_>]| points.iter().filter(|point| point.code != Opcode::Call).count();
    let can_migrate = *locals == new.functions[new_function].locals
        && count_waits(&old_points) == count_waits(&new_points)
        && (are_references_valid || !locals.iter().any(|local| local.ty.is_reference()));
    if !can_migrate {
        return Vec::new();
    }

    let locals_end = locals.iter().map(|local| u64::from(local.address) + local.ty.slot_count()).max().unwrap_or(0);
    let is_compatible = |old: &SuspensionPoint<'_>, new: &SuspensionPoint<'_>| {
        // Temporaries that are live across a call have no recorded type, so they may be references too.
        let has_temporaries = new.code == Opcode::Call && u64::from(new.live_register_count) > locals_end + 2;
        old.live_register_count == new.live_register_count && (are_references_valid || !has_temporaries)
    };
    let new_indices = match_items(&old_points, &new_points, |point| (point.code as u8, point.callee), is_compatible);
    let pairs = old_points.iter().zip(new_indices);
    pairs.filter_map(|(point, new_index)| Some((point.resume_index, new_points[new_index?].resume_index))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::test_programs::{minimal_program, new_field, push_function};

    const WAIT: Instruction = Instruction { code: Opcode::Wait, a: 0, b: 0, c: 0, has_constant: false };
    const NOW: Instruction = Instruction { code: Opcode::Now, ..WAIT };

    /// The event's first instruction has index 1.
    fn program_with_event(name: &str, body: &[Instruction]) -> ObjectProgram {
        let mut program = minimal_program();
        push_function(&mut program, name, FunctionKind::Event, body);
        program
    }

    #[test]
    fn items_with_equal_keys_are_matched_in_order() {
        let map = match_items(&["a", "b", "a", "a"], &["b", "a", "a"], |name| name, |_, _| true);
        assert_eq!(map, [Some(1), Some(0), Some(2), None]);
    }

    #[test]
    fn variable_migrates_only_if_its_type_is_unchanged() {
        let mut old = minimal_program();
        old.fields = vec![new_field("time", Type::Duration, 0), new_field("count", Type::Integer, 2)];
        let mut new = minimal_program();
        new.fields = vec![new_field("count", Type::Float, 0), new_field("time", Type::Duration, 1)];
        assert_eq!(MigrationMap::new(&old, &new).fields, [(0, 1, 2, SlotKind::Plain)]);
    }

    #[test]
    fn resume_point_follows_a_moved_wait() {
        let old = program_with_event("Loop", &[WAIT]);
        let new = program_with_event("Loop", &[NOW, NOW, WAIT]);
        assert_eq!(MigrationMap::new(&old, &new).find_resume_point(2), Some(4));
    }

    #[test]
    fn added_wait_removes_resume_points() {
        let old = program_with_event("Loop", &[WAIT]);
        let new = program_with_event("Loop", &[WAIT, WAIT]);
        assert_eq!(MigrationMap::new(&old, &new).find_resume_point(2), None);
    }

    #[test]
    fn string_local_prevents_resuming_only_if_strings_moved() {
        let build_program = |strings: [&str; 2]| {
            let mut program = program_with_event("Loop", &[WAIT]);
            program.functions[1].locals.push(new_field("label", Type::String, 0));
            program.strings = strings.map(str::to_owned).into();
            program
        };
        let old = build_program(["a", "b"]);
        assert_eq!(MigrationMap::new(&old, &build_program(["a", "b"])).find_resume_point(2), Some(2));
        assert_eq!(MigrationMap::new(&old, &build_program(["b", "a"])).find_resume_point(2), None);
    }
}
