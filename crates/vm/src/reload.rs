//! Migrates an object's variables and threads to a new version of its script.

use hearken_core::time::Duration;
use hearken_script::ir::code_edits::CodeEdits;
use hearken_script::ir::migration::{MigrationMap, SlotKind};
use hearken_script::ir::object::FunctionKind;
use hearken_script::ir::types::Slot;

use crate::machine::iter_automatic_functions;
use crate::stack::Cursor;
use crate::threads::{Prologue, SpawnParams, Thread, ThreadId};
use crate::{Host, Instance, Machine, ObjectSlot, VoiceAction, VoiceKind};

fn stop_if(condition: bool) -> VoiceAction {
    if condition { VoiceAction::Stop } else { VoiceAction::Keep }
}

/// Maps the source index in the `Voice` value `value`. Returns no voice if the source was removed.
fn migrate_voice_value(value: Slot, map: &MigrationMap) -> Slot {
    let new_source = map.sources.get(usize::from(value as u16)).copied().flatten().filter(|_| value != 0);
    new_source.map_or(0, |source| value & !Slot::from(u16::MAX) | source as Slot)
}

/// Copies the variables that the script has modified. A slot that still has its initial value keeps the initial value
/// of the new version, so that an edit to an initializer takes effect.
fn copy_modified_variables(old: &Instance, new: &mut Instance, map: &MigrationMap) {
    for &(old_address, new_address, slot_count, kind) in &map.fields {
        let values = &old.memory[old_address..][..slot_count];
        let initial_values = &old.script.program().memory[old_address..];
        for ((value, initial_value), slot) in values.iter().zip(initial_values).zip(&mut new.memory[new_address..]) {
            if value == initial_value {
                continue;
            }
            *slot = match kind {
                SlotKind::Plain => *value,
                SlotKind::String => map.strings.get(*value as usize).copied().flatten().unwrap_or(0) as Slot,
                // A voice that a rerun of `Init` has assigned replaces the old one.
                SlotKind::Voice if *slot != 0 => *slot,
                SlotKind::Voice => migrate_voice_value(*value, map),
            };
        }
    }
}

impl Machine {
    /// Replaces the object in `old_slot` with `new`, in `new_slot`. The old object ends without running `Release`.
    ///
    /// `host` must already have moved the object's voices to `new_slot`.
    pub fn migrate_object(
        &mut self,
        [old_slot, new_slot]: [ObjectSlot; 2],
        mut new: Box<Instance>,
        map: &MigrationMap,
        edits: &CodeEdits,
        host: &mut impl Host,
    ) {
        let has_edited_init_voice = self.migrate_voice_origins([old_slot, new_slot], &new, map, edits, host);
        let Some(mut old) = self.instances[old_slot.index()].take() else {
            return self.add_object(new_slot, new, host);
        };
        let script = new.script.clone();
        let now = self.timelines[new.clock_index].advance_to(self.now);
        new.creation_time = if new.clock_index == old.clock_index { old.creation_time } else { now };
        new.fuel_bucket = self.fuel_buckets.create_object_bucket(now);
        std::mem::swap(&mut new.rng, &mut old.rng);

        let init = script.program().find_event("Init");
        let old_init = old.script.program().find_event("Init").map(usize::from);
        let must_repeat_setup = edits.is_setup_edited || has_edited_init_voice;
        let is_init_edited = old_init.is_some_and(|function| edits.is_function_edited[function]);
        let mut init_rerun = (must_repeat_setup || is_init_edited).then_some(Prologue::Rerun);
        while let Some(id) = self.threads.transfer_oldest(&mut old.threads, &mut new.threads) {
            self.threads[id].object = new_slot;
            let Thread { function, prologue, is_awaiting, .. } = self.threads[id];
            let is_due = is_awaiting || prologue == Some(Prologue::Setup) || edits.reads_edited_midi_file(function);
            if self.migrate_thread(id, &old, &mut new, map, edits).is_none() {
                let serial = self.threads[id].lineage.serial;
                self.threads.end(id, &mut new.threads, &mut self.fuel_buckets);
                host.visit_voices(new_slot, self.get_current_frame(), &mut |origin, kind| {
                    stop_if(origin.lineage.serial == serial && kind != VoiceKind::OneShot)
                });
            } else if Some(self.threads[id].function) == init {
                let restarts_now = is_due && self.threads[id].prologue == Some(Prologue::Restart);
                init_rerun = (must_repeat_setup && !restarts_now).then_some(Prologue::PartialRerun);
            }
        }
        // A full rerun of `Init` plays its MIDI files from their first events.
        let rewinds_midi_files = edits.are_midi_files_edited
            || init_rerun == Some(Prologue::Rerun) && old_init.is_some_and(|function| edits.reads_midi_file[function]);
        host.visit_voices(new_slot, self.get_current_frame(), &mut |origin, kind| {
            let is_repeated = init_rerun == Some(Prologue::Rerun) || init_rerun.is_some() && origin.is_setup;
            match kind {
                VoiceKind::MidiFileNote => stop_if(rewinds_midi_files),
                _ if is_repeated && self.threads.is_owned_by_init(&new.threads, origin.lineage) => {
                    VoiceAction::Supersede
                }
                _ => VoiceAction::Keep,
            }
        });
        self.insert_instance(new_slot, new);

        // Function 0, if automatic, evaluates the initializers that are not constant. The others watch `on` conditions.
        let mut automatic_functions = iter_automatic_functions(script.program()).peekable();
        let initializer = automatic_functions.next_if_eq(&0);
        for (function, prologue) in [(initializer, Some(Prologue::Rerun)), (init, init_rerun)] {
            if let (Some(function), Some(prologue)) = (function, prologue) {
                let entry = script.program().functions[usize::from(function)].entry;
                self.rerun_immediately(SpawnParams::new(new_slot, function, entry), prologue, host);
            }
            // `Init` must see the migrated values, and they must also override its assignments.
            if let Some(new) = &mut self.instances[new_slot.index()] {
                copy_modified_variables(&old, new, map);
            }
        }
        if let Some(new) = &mut self.instances[new_slot.index()] {
            for (native_object, new_index) in old.native_objects.iter_mut().zip(&map.objects) {
                if let Some(new_index) = *new_index
                    && !(rewinds_midi_files && script.program().objects[new_index].is_midi_file())
                {
                    std::mem::swap(native_object, &mut new.native_objects[new_index]);
                }
            }
        }
        for function in automatic_functions {
            self.start_thread(new_slot, function, &[], host);
        }
        self.wake_awaiting_threads(new_slot);
        host.finished(old_slot, self.get_current_frame(), old);
    }

    /// Maps the origin of each voice to the code of `new`, and stops the sustained voices of removed events.
    ///
    /// If the call that started a sustained voice was edited, its thread is marked for a restart. Returns whether such
    /// a voice is instead from an ended thread that a repeat of the setup would run again.
    fn migrate_voice_origins(
        &mut self,
        [old_slot, new_slot]: [ObjectSlot; 2],
        new: &Instance,
        map: &MigrationMap,
        edits: &CodeEdits,
        host: &mut impl Host,
    ) -> bool {
        let frame = self.get_current_frame();
        let Some(old) = self.instances[old_slot.index()].as_deref() else { return false };
        let init = old.script.program().find_event("Init");
        let is_init_running = init.is_some_and(|init| self.find_thread(old_slot, init).is_some());
        let threads = &mut self.threads;
        let mut has_edited_init_voice = false;
        host.visit_voices(new_slot, frame, &mut |origin, kind| {
            let function = usize::from(origin.function);
            let Some(declaration) = old.script.program().functions.get(function) else { return VoiceAction::Keep };
            let call_site = edits.find_call_site(origin.call_site);
            let is_repeated_by_setup = origin.is_setup && edits.is_setup_edited && Some(origin.function) == init;
            if kind == VoiceKind::Sustained && edits.is_function_edited[function] && !is_repeated_by_setup {
                match threads.find_by_serial(&old.threads, origin.lineage.serial) {
                    Some(id) if call_site.is_none() => threads[id].prologue = Some(Prologue::Restart),
                    Some(_) => {}
                    // The `Init` that is still running has not ended, although its latest partial rerun has.
                    None if is_init_running && (!origin.is_setup || Some(origin.function) == init) => {}
                    None => has_edited_init_voice |= threads.is_owned_by_init(&old.threads, origin.lineage),
                }
            }
            origin.call_site = call_site.unwrap_or(u32::MAX);
            origin.function = map.functions[function].map_or(u16::MAX, |index| index as u16);
            let is_event_removed = declaration.kind == FunctionKind::Event
                && origin.function == u16::MAX
                && new.script.program().find_event(&declaration.name).is_none();
            stop_if(is_event_removed && kind != VoiceKind::OneShot)
        });
        has_edited_init_voice
    }

    /// Stops the sounds and the threads that the thread `id` has started, since it is about to start them again.
    ///
    /// The threads that `Init` has spawned continue instead, as they do in any rerun.
    #[cold]
    pub(crate) fn begin_restart(&mut self, id: ThreadId, instance: &mut Instance, host: &mut impl Host) {
        let Thread { object, function, lineage, .. } = self.threads[id];
        let is_init = instance.script.program().find_event("Init") == Some(function);
        self.threads[id].prologue = is_init.then_some(Prologue::Rerun);
        if !is_init {
            let is_descendant =
                |other: &Thread| other.lineage.serial != lineage.serial && other.lineage.includes(lineage.serial);
            self.threads.end_matching(&mut instance.threads, &mut self.fuel_buckets, is_descendant);
        }
        host.visit_voices(object, self.get_current_frame(), &mut |origin, _| {
            stop_if(if is_init {
                self.threads.is_owned_by_init(&instance.threads, origin.lineage)
            } else {
                origin.lineage.includes(lineage.serial)
            })
        });
    }

    /// Creates a thread and runs it at once, ahead of the threads that are due. Does nothing at the thread limit.
    fn rerun_immediately(&mut self, params: SpawnParams, prologue: Prologue, host: &mut impl Host) {
        let Some(instance) = self.instances[params.object.index()].as_deref_mut() else { return };
        let clock_index = instance.clock_index;
        let now = self.timelines[clock_index].now();
        if let Some(id) = self.threads.create(params, &[], &mut instance.threads, &mut self.fuel_buckets, now) {
            self.threads.mark_as_init(id, prologue);
            self.resume_thread(id, clock_index, host);
        }
    }

    /// Maps the suspended thread `id` to the code of `new`. Returns `None` if the thread must end.
    fn migrate_thread(
        &mut self,
        id: ThreadId,
        old: &Instance,
        new: &mut Instance,
        map: &MigrationMap,
        edits: &CodeEdits,
    ) -> Option<()> {
        let old_function = usize::from(self.threads[id].function);
        let old_cursor = self.threads[id].cursor;
        let new_function = (*map.functions.get(old_function)?)?;
        let declaration = &new.script.program().functions[new_function];
        if declaration.kind == FunctionKind::Automatic {
            return None;
        }
        self.threads[id].function = new_function as u16;
        self.threads.restore_stack(id, &mut self.stack.0[..]);
        // The thread's wake time belongs to the old MIDI file, so the thread restarts at once.
        let reads_edited_file = edits.reads_edited_midi_file(old_function as u16);
        let must_restart = reads_edited_file || self.threads[id].prologue == Some(Prologue::Restart);
        let relocated =
            old_cursor.relocate(&mut self.stack, |address| map.find_resume_point(address).filter(|_| !must_restart));
        if let Some(cursor) = relocated {
            let live_register_count = old.script.program().code[old_cursor.get_previous_instruction()].b;
            self.threads.save_stack(id, &self.stack.0[..], old_cursor.get_stack_index(live_register_count))?;
            self.threads[id].cursor = cursor;
        } else if map.keeps_arguments[old_function] {
            self.threads.reset_stack_to_arguments(id, &mut self.stack.0[..], declaration.argument_slots.into())?;
            self.threads[id].cursor = Cursor::new(declaration.entry);
            self.threads[id].prologue = Some(Prologue::Restart);
        } else {
            return None;
        }
        if new.clock_index != old.clock_index
            || reads_edited_file
            || (relocated.is_none() && self.threads[id].is_awaiting)
        {
            self.timelines[new.clock_index].schedule(id, Duration::default(), &mut self.threads);
        }
        Some(())
    }
}
