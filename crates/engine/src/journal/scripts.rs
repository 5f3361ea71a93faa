//! Names the scripts in a recording, and records what a replay needs to load each of them.

use std::collections::HashMap;

use hearken_project::archive::ArchiveWriter;
use hearken_script::library::{Script, WeakScript};

use super::{EngineCommand, Journal, ScriptName};
use crate::object_table::ObjectEntry;

struct DeclaredScript {
    name: ScriptName,
    is_mix_recorded: bool,
    is_archived: bool,
}

/// The scripts that a recording has declared. It keeps none of them in memory.
#[derive(Default)]
pub(super) struct ScriptRegistry {
    scripts: HashMap<WeakScript, DeclaredScript>,
    /// The number of declared scripts that have each name. The keys have a `version` of 0.
    version_counts: HashMap<ScriptName, u32>,
    archive: ArchiveWriter,
}

impl ScriptRegistry {
    /// Returns the data for `script`. On first use, appends its declaration to `entries`.
    fn declare(&mut self, script: &Script, entries: &mut Vec<EngineCommand>) -> &mut DeclaredScript {
        self.scripts.entry(script.downgrade()).or_insert_with(|| {
            let version_count = self.version_counts.entry(script.into()).or_default();
            let name = ScriptName { version: *version_count, ..script.into() };
            *version_count += 1;
            if let Some(declaration) = self.archive.declare_script(script) {
                entries.push(EngineCommand::Declare(name.clone(), Box::new(declaration)));
            }
            DeclaredScript { name, is_mix_recorded: false, is_archived: false }
        })
    }
}

impl Journal {
    /// Records `command`, unless recording is disabled or suspended.
    pub(crate) fn record_command(&mut self, command: &EngineCommand<&Script>) {
        if !self.is_suspended {
            self.append_command(command);
        }
    }

    fn append_command(&mut self, command: &EngineCommand<&Script>) {
        let Some(entries) = &mut self.entries else { return };
        // The files of either version may have been overwritten by the time of the replay.
        if let EngineCommand::Replace(old, new, _) = *command {
            for script in [old, new] {
                let declared = self.scripts.declare(script, entries);
                let name = declared.name.clone();
                if !std::mem::replace(&mut declared.is_archived, true)
                    && let Some(archived) = self.scripts.archive.archive_script(script)
                {
                    entries.push(EngineCommand::Archive(name, Box::new(archived)));
                }
            }
        }
        let Ok(recorded) = command.try_map_script(|script| {
            Ok::<_, std::convert::Infallible>(self.scripts.declare(script, entries).name.clone())
        });
        entries.push(recorded);
    }

    /// Records the creation of the object in `entry`, with the script that its handles' indices refer to.
    pub(crate) fn append_creation(&mut self, entry: &ObjectEntry) {
        self.append_command(&EngineCommand::Create(entry.get_handle_script(), entry.id, entry.start_frame));
    }

    /// Records [`EngineCommand::Script`] if this is the first recorded use of the mix of `script`.
    pub(crate) fn record_script(&mut self, script: &Script) {
        if !self.is_suspended
            && let Some(entries) = &mut self.entries
            && !std::mem::replace(&mut self.scripts.declare(script, entries).is_mix_recorded, true)
        {
            self.append_command(&EngineCommand::Script(script, script.checksum()));
        }
    }
}
