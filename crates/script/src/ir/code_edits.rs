//! Finds the code that differs between two versions of a program, so that a reload can run that code again.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::ops::Range;

use super::bytecode::{Instruction, Opcode};
use super::declarations::{ChannelCall, HostCall};
use super::migration::{MigrationMap, is_identity, match_items};
use super::object::{NativeObject, ObjectProgram, TableFormat};

/// The prefix of the library keys of the methods of `MidiFile`.
const MIDI_FILE_KEY_PREFIX: &str = "MidiFile.";

/// The edits between two versions of a program. Function and instruction indices are those of the old version.
pub struct CodeEdits {
    /// Whether the setup differs, which is the code that `Init` runs before its first wait.
    pub is_setup_edited: bool,
    /// For each function, whether the function or one of its transitive callees differs.
    pub is_function_edited: Vec<bool>,
    /// For each function, whether the function or one of its transitive callees calls a method of `MidiFile`.
    pub reads_midi_file: Vec<bool>,
    /// Whether the MIDI files differ, so that their cursors start again from the first event.
    pub are_midi_files_edited: bool,
    /// The old and the new index of each unedited call that starts a voice, sorted by old index.
    call_sites: Vec<(u32, u32)>,
}

impl CodeEdits {
    /// Compares `old` with `new`. `map` matches the items of the two programs.
    pub fn new(old: &ObjectProgram, new: &ObjectProgram, map: &MigrationMap) -> Self {
        let old_code = HashedCode::new(old);
        let new_code = HashedCode::new(new);
        let are_handles_stable = is_identity(&map.sources);
        let mut is_function_edited = vec![true; old.functions.len()];
        let mut call_sites = Vec::new();
        for (old_function, new_function) in map.functions.iter().enumerate() {
            let Some(new_function) = *new_function else { continue };
            is_function_edited[old_function] =
                old_code.hashes[old.code_range(old_function)] != new_code.hashes[new.code_range(new_function)];

            // If source handles have moved, every call differs, so the calls are matched by their order alone.
            let old_sites = old_code.find_call_sites(old_function);
            let new_sites = new_code.find_call_sites(new_function);
            let matches = match_items(&old_sites, &new_sites, |site| are_handles_stable.then_some(site.1), |_, _| true);
            let pairs = old_sites.iter().zip(matches);
            call_sites.extend(pairs.filter_map(|(site, index)| Some((site.0, new_sites[index?].0))));
        }
        let calls_midi_file = |function| {
            old.code[old.code_range(function)].iter().any(|instruction| {
                instruction.code == Opcode::CallNative
                    && old.natives[usize::from(instruction.b)].starts_with(MIDI_FILE_KEY_PREFIX)
            })
        };
        let has_new_objects = map.objects.iter().flatten().count() < new.objects.len();
        let mut old_objects = old.objects.iter().zip(&map.objects);
        Self {
            is_setup_edited: old_code.hash_setup() != new_code.hash_setup() || has_new_objects,
            is_function_edited: propagate_to_callers(old, is_function_edited),
            reads_midi_file: propagate_to_callers(old, (0..old.functions.len()).map(calls_midi_file).collect()),
            are_midi_files_edited: old_objects.any(|(object, new_index)| object.is_midi_file() && new_index.is_none()),
            call_sites,
        }
    }

    /// Whether `function` reads a MIDI file whose cursor has been reset.
    pub fn reads_edited_midi_file(&self, function: u16) -> bool {
        self.are_midi_files_edited && self.reads_midi_file.get(usize::from(function)) == Some(&true)
    }

    /// Returns the new index of the call that starts a voice at index `old`, or `None` if the call was edited.
    pub fn find_call_site(&self, old: u32) -> Option<u32> {
        let index = self.call_sites.binary_search_by_key(&old, |(old, _)| *old).ok()?;
        Some(self.call_sites[index].1)
    }
}

impl NativeObject {
    /// Whether the object reads the events of a MIDI file.
    pub fn is_midi_file(&self) -> bool {
        self.table.as_ref().is_some_and(|table| table.format == TableFormat::Midi)
    }
}

fn compute_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Sets the flag of each function that calls, directly or transitively, a function whose flag is set.
fn propagate_to_callers(program: &ObjectProgram, mut flags: Vec<bool>) -> Vec<bool> {
    let mut callers = vec![Vec::new(); flags.len()];
    for function in 0..flags.len() {
        for call in program.code[program.code_range(function)].iter().filter(|call| call.code == Opcode::Call) {
            callers[usize::from(call.b)].push(function);
        }
    }
    let mut work_list: Vec<usize> = (0..flags.len()).filter(|function| flags[*function]).collect();
    while let Some(callee) = work_list.pop() {
        work_list.extend(callers[callee].iter().filter(|caller| !std::mem::replace(&mut flags[**caller], true)));
    }
    flags
}

/// A hash of each instruction. It covers names and values instead of table indices, so versions can be compared.
struct HashedCode<'a> {
    program: &'a ObjectProgram,
    hashes: Vec<u64>,
}

impl<'a> HashedCode<'a> {
    fn new(program: &'a ObjectProgram) -> Self {
        // The address range of each member variable, with the hash of its name and its initial value.
        let mut fields: Vec<(Range<usize>, u64)> = Vec::new();
        for field in &program.fields {
            let start = field.address as usize;
            let range = start..start.saturating_add(field.ty.slot_count() as usize);
            fields.push((range.clone(), compute_hash((&field.name, program.memory.get(range)))));
        }
        fields.sort_by_key(|(range, _)| range.start);
        let hash_address = |address: usize| {
            let field = fields[..fields.partition_point(|(range, _)| range.start <= address)].last();
            let field = field.filter(|(range, _)| range.contains(&address));
            field.map(|(range, hash)| (*hash, address - range.start))
        };
        let strings_hash = compute_hash(&program.strings);
        let hash_host_call = |call: &HostCall| {
            // The argument of `SetTag` is an index into the strings, which an edit of the tag does not change.
            let sets_tag =
                matches!(call, HostCall::Channel(ChannelCall::SetTag) | HostCall::ChannelOfSource(ChannelCall::SetTag));
            compute_hash((format!("{call:?}"), sets_tag.then_some(strings_hash)))
        };
        let host_call_hashes: Vec<u64> = program.host_calls.iter().map(hash_host_call).collect();

        let hash_instruction = |instruction: &Instruction| {
            let Instruction { code, a, b, c, .. } = *instruction;
            let index = usize::from(b);
            let operands = match code {
                _ if let Some(constant) = instruction.constant_index() => {
                    compute_hash((code.is_pure().then_some(b), program.constants[constant]))
                }
                Opcode::CallHost => host_call_hashes[index],
                Opcode::CallNative => compute_hash(&program.natives[index]),
                Opcode::Call | Opcode::Spawn | Opcode::Stop => compute_hash(&program.functions[index].name),
                Opcode::Jump | Opcode::JumpIf | Opcode::JumpUnless => 0,
                Opcode::LoadShared | Opcode::StoreShared => {
                    compute_hash((&program.shared[index].name, program.shared[index].initial))
                }
                Opcode::LoadField | Opcode::StoreField => compute_hash(hash_address(instruction.wide_operand())),
                Opcode::LoadElement | Opcode::StoreElement if !program.extents[usize::from(c)].on_stack => {
                    compute_hash((b, hash_address(program.extents[usize::from(c)].start as usize)))
                }
                _ => compute_hash((b, c)),
            };
            compute_hash((code as u8, a, operands))
        };
        Self { program, hashes: program.code.iter().map(hash_instruction).collect() }
    }

    /// Hashes the instructions that `Init` and its callees execute before their first wait.
    fn hash_setup(&self) -> u64 {
        let program = self.program;
        let mut functions = Vec::from_iter(program.find_event("Init").map(usize::from));
        let mut visited_count = 0;
        let mut hashes = Vec::new();
        while let Some(&function) = functions.get(visited_count) {
            for index in program.code_range(function) {
                let Instruction { code, b: callee, .. } = program.code[index];
                if matches!(code, Opcode::Wait | Opcode::Await) {
                    break;
                }
                if code == Opcode::Call && !functions.contains(&callee.into()) {
                    functions.push(callee.into());
                }
                hashes.push(self.hashes[index]);
            }
            visited_count += 1;
        }
        compute_hash(hashes)
    }

    /// Returns the index of each call in `function` that starts a voice, with a hash of the call and its arguments.
    ///
    /// The arguments are taken to be the instructions since the previous instruction with a side effect.
    fn find_call_sites(&self, function: usize) -> Vec<(u32, u64)> {
        use Opcode::{Await, CallHost, Spawn, Stop, StoreElement, StoreField, StoreShared, Wait};
        let range = self.program.code_range(function);
        let mut start = range.start;
        let mut sites = Vec::new();
        for index in range {
            let Instruction { code, b, .. } = self.program.code[index];
            if code == CallHost && self.program.host_calls[usize::from(b)].starts_voice() {
                sites.push((index as u32, compute_hash(&self.hashes[start..=index])));
            }
            if matches!(code, CallHost | Wait | Await | Spawn | Stop | StoreField | StoreElement | StoreShared) {
                start = index + 1;
            }
        }
        sites
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::object::FunctionKind;
    use crate::ir::test_programs::{minimal_program, push_function};

    const WAIT: Instruction = Instruction { code: Opcode::Wait, a: 0, b: 0, c: 0, has_constant: false };
    const NOW: Instruction = Instruction { code: Opcode::Now, ..WAIT };

    /// Compares two versions of `Init`, which is the function with index 1.
    fn compare_init(old_body: &[Instruction], new_body: &[Instruction]) -> CodeEdits {
        let [old, new] = [old_body, new_body].map(|body| {
            let mut program = minimal_program();
            push_function(&mut program, "Init", FunctionKind::Event, body);
            program
        });
        CodeEdits::new(&old, &new, &MigrationMap::new(&old, &new))
    }

    #[test]
    fn setup_is_edited_only_by_edits_before_first_wait() {
        let edits = compare_init(&[WAIT], &[WAIT, NOW]);
        assert!(!edits.is_setup_edited && edits.is_function_edited[1]);
        assert!(compare_init(&[WAIT], &[NOW, WAIT]).is_setup_edited);
        assert!(!compare_init(&[WAIT], &[WAIT]).is_function_edited[1]);
    }
}
