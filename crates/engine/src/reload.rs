//! Hot reload: migrates live objects to a new version of their script.

use std::sync::Arc;

use hearken_core::time::Frame;
use hearken_script::ir::code_edits::CodeEdits;
use hearken_script::ir::migration::MigrationMap;
use hearken_script::ir::object::{SharedVariable, Table};
use hearken_script::library::Script;
use hearken_vm::{ObjectSlot, Variable};

use crate::bus_resources::ConflictPolicy;
use crate::error::RequestError;
use crate::journal::{EngineCommand, ObjectRequest};
use crate::messages::{Command, ObjectCommand, ReloadPayload, SlotMove};
use crate::object_table::ObjectEntry;
use crate::{Engine, EngineError};

struct Revision {
    replaced: Script,
    latest: Script,
}

/// Maps each replaced script that the game still references to its latest version.
#[derive(Default)]
pub struct ScriptRevisions(Vec<Revision>);

impl ScriptRevisions {
    pub fn get_latest<'a>(&'a self, script: &'a Script) -> &'a Script {
        self.0.iter().find(|revision| revision.replaced.ptr_eq(script)).map_or(script, |revision| &revision.latest)
    }

    pub fn remove_unreferenced(&mut self) {
        self.0.retain(|revision| revision.replaced.is_shared());
    }

    /// Makes `new` the latest version of `old`, and of every script that `old` replaced.
    fn insert(&mut self, old: &Script, new: &Script) {
        for revision in &mut self.0 {
            if revision.latest.ptr_eq(old) {
                revision.latest = new.clone();
            }
        }
        self.0.retain(|revision| !revision.replaced.ptr_eq(new));
        if !old.ptr_eq(new) {
            self.0.push(Revision { replaced: old.clone(), latest: new.clone() });
        }
    }
}

/// Maps the requests of a handle that was created for one version of a script to an object that runs another.
pub struct HandleMigration {
    handle_script: Script,
    /// One for each shared variable that `handle_script` declares.
    pub handle_variables: Vec<Arc<Variable>>,
    map: MigrationMap,
    /// The tables of earlier versions. Migrated native objects may still reference them, so each later version retains
    /// them to keep the last `Arc` from being dropped on the audio thread.
    retained_tables: Vec<Arc<Table>>,
}

impl HandleMigration {
    /// `variables` are the shared variables of the object, which runs `latest_script`.
    pub fn new(handle_script: &Script, latest_script: &Script, variables: &[Arc<Variable>]) -> Self {
        let map = MigrationMap::new(handle_script.program(), latest_script.program());
        let declarations = handle_script.program().shared.iter();
        let handle_variables = declarations
            .zip(&map.shared)
            .map(|(declaration, new_index)| match new_index {
                Some(index) => variables[*index].clone(),
                None => Arc::new(Variable::new(declaration)),
            })
            .collect();
        Self { handle_script: handle_script.clone(), handle_variables, map, retained_tables: Vec::new() }
    }

    /// Returns the migration from the handles of `entry` to `new_script`.
    fn from_entry(entry: &ObjectEntry, new_script: &Script) -> Self {
        let (handle_script, handle_variables) = match &entry.migration {
            Some(previous) => (&previous.handle_script, &previous.handle_variables),
            None => (&entry.script, &entry.variables),
        };
        let mut retained_tables = entry.migration.as_ref().map_or_default(|previous| previous.retained_tables.clone());
        for table in entry.script.program().objects.iter().flat_map(|object| &object.table) {
            if !retained_tables.iter().any(|retained| Arc::ptr_eq(retained, table)) {
                retained_tables.push(table.clone());
            }
        }
        Self {
            handle_script: handle_script.clone(),
            handle_variables: handle_variables.clone(),
            map: MigrationMap::new(handle_script.program(), new_script.program()),
            retained_tables,
        }
    }

    pub(crate) fn migrate_request(&self, request: ObjectRequest) -> Result<ObjectRequest, RequestError> {
        request.migrate(&self.map).ok_or_else(|| {
            let member = match request {
                ObjectRequest::Start(event, _) => &self.handle_script.program().functions[usize::from(event)].name,
                ObjectRequest::Set(variable, _) => &self.handle_variables[usize::from(variable)].name,
                _ => "",
            };
            RequestError::RemovedByReload { script: self.handle_script.name().to_owned(), member: member.to_owned() }
        })
    }
}

impl ObjectEntry {
    /// Returns the version of the script that the indices of the object's handles refer to.
    pub fn get_handle_script(&self) -> &Script {
        self.migration.as_ref().map_or(&self.script, |migration| &migration.handle_script)
    }
}

/// Collects the per-object shared variables that a new version of a script takes over from earlier versions.
struct VariableMigration<'a> {
    declarations: &'a [SharedVariable],
    /// The existing variable, if any, for each of `declarations`.
    retained: Vec<Option<Arc<Variable>>>,
    /// Writes for the variables whose values change under their new declarations.
    writes: Vec<ObjectRequest>,
}

impl<'a> VariableMigration<'a> {
    fn new(declarations: &'a [SharedVariable]) -> Self {
        Self { declarations, retained: vec![None; declarations.len()], writes: Vec::new() }
    }

    /// Retains each of the `variables` of `old_script` that `map` has an index for, replacing any earlier choice.
    fn retain_from(&mut self, old_script: &Script, variables: &[Arc<Variable>], map: &MigrationMap) {
        let old_declarations = old_script.program().shared.iter();
        for ((old_declaration, variable), &new_index) in old_declarations.zip(variables).zip(&map.shared) {
            let Some(index) = new_index else { continue };
            let is_retained = self.retained[index].as_ref().is_some_and(|retained| Arc::ptr_eq(retained, variable));
            if old_declaration.is_global || is_retained {
                continue;
            }
            self.retained[index] = Some(variable.clone());
            if let Some(value) = variable.redeclare(old_declaration, &self.declarations[index]) {
                self.writes.push(ObjectRequest::Set(index as u16, value));
            }
        }
    }
}

impl Engine {
    /// Replaces the script `old` with `new`, for its live objects and for objects that are later created from `old`.
    ///
    /// Handles stay valid. Variables keep the values that were written to them, threads continue, and audio crossfades.
    #[doc(alias = "hot_reload")]
    pub fn reload(&mut self, old: &Script, new: &Script) -> Result<(), EngineError> {
        let old = self.revisions.get_latest(old).clone();
        match self.execute(EngineCommand::Replace(&old, new, self.now())) {
            Ok(_) => Ok(()),
            Err(cause) => Err(EngineError::Reload { script: new.name().to_owned(), cause: cause.into() }),
        }
    }

    /// Applies [`EngineCommand::Replace`].
    pub(crate) fn replace_script(&mut self, old: &Script, new: &Script, now: Frame) -> Result<(), EngineError> {
        self.resources.register_mix(new, ConflictPolicy::Replace, &mut self.commands)?;
        for declaration in new.program().shared.iter().filter(|declaration| declaration.is_global) {
            if let Some(value) = self.globals.redeclare(declaration) {
                self.execute_infallible(EngineCommand::Global(declaration.name.clone(), value, now));
            }
        }
        self.revisions.insert(old, new);

        let slots: Vec<_> = self
            .objects
            .iter()
            .filter(|(_, entry)| entry.script.ptr_eq(old) && !entry.is_released && entry.start_frame <= now)
            .map(|(slot, _)| slot)
            .collect();
        let map = Arc::new(MigrationMap::new(old.program(), new.program()));
        let edits = Arc::new(CodeEdits::new(old.program(), new.program(), &map));
        for slot in slots {
            self.migrate_object(slot, new, &map, &edits, now)?;
        }
        Ok(())
    }

    /// Builds the new version of the object in `old_slot`, in a new slot. The old version fades out where it is.
    fn migrate_object(
        &mut self,
        old_slot: ObjectSlot,
        script: &Script,
        map: &Arc<MigrationMap>,
        edits: &Arc<CodeEdits>,
        now: Frame,
    ) -> Result<(), EngineError> {
        let Some(old) = self.objects.get_by_slot(old_slot) else { return Ok(()) };
        let id = old.id;
        let last_command_frame = old.last_command_frame;
        let migration = HandleMigration::from_entry(old, script);

        let mut variable_migration = VariableMigration::new(&script.program().shared);
        variable_migration.retain_from(&old.script, &old.variables, map);
        // A variable that the handles reference takes precedence, even if an intermediate version did not declare it.
        variable_migration.retain_from(&migration.handle_script, &migration.handle_variables, &migration.map);
        let VariableMigration { declarations, retained, writes } = variable_migration;
        let variables: Vec<_> = retained
            .into_iter()
            .zip(declarations)
            .map(|(variable, declaration)| variable.map_or_else(|| self.globals.resolve_variable(declaration), Ok))
            .collect::<Result<_, _>>()?;

        let mut parts = self.build_object_parts(script, &variables, id.0)?;
        parts.instance.retained_tables = migration.retained_tables.clone();
        if let Some(old) = self.objects.get_by_slot_mut(old_slot) {
            old.is_released = true;
        }
        let new_slot = self.objects.insert(ObjectEntry {
            id,
            script: script.clone(),
            variables,
            migration: Some(migration),
            start_frame: now,
            last_command_frame,
            is_released: false,
        });

        let slots = SlotMove { from: old_slot, to: new_slot };
        let payload = ReloadPayload { parts: Some(parts), map: map.clone(), edits: edits.clone() };
        self.commands.push(now, Command::Reload(slots, Box::new(payload)));
        self.commands.redirect_after(now, slots, map);
        for write in writes {
            self.commands.push(now, Command::Object(new_slot, ObjectCommand::Request(write)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::Happening;
    use crate::test_support::{EngineFixture, compile_script};

    #[test]
    fn old_handle_reaches_moved_event_and_reports_removed_event() {
        let old = compile_script("soundobject A { event Removed() {} event Show() { Print(1); } }");
        let new = compile_script("soundobject A { event Show() { Print(2); } }");
        let mut fixture = EngineFixture::new();
        let object = fixture.engine.create(&old.scripts[0]).unwrap();
        fixture.run_updates(1);
        fixture.engine.reload(&old.scripts[0], &new.scripts[0]).unwrap();
        for name in ["Removed", "Show"] {
            object.start(old.scripts[0].event(name).unwrap(), &[]);
        }
        fixture.run_updates(3);

        let message = "since it was reloaded, `A` has no `Removed` like the game's".to_owned();
        let actual: Vec<_> = fixture.reports.into_iter().map(|report| report.what).collect();
        assert_eq!(actual, [Happening::Fault { message, chain: Vec::new() }, Happening::Print("2".to_owned())]);
    }
}
