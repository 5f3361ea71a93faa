//! The shared variables that are common to all objects of an engine.

use std::collections::HashMap;
use std::sync::Arc;

use hearken_core::text::suggestions::format_suggestion_suffix;
use hearken_script::interface::encode_variable;
use hearken_script::ir::object::SharedVariable;
use hearken_script::ir::types::{Slot, Value};
use hearken_vm::Variable;

use crate::EngineError;

struct Global {
    declaration: SharedVariable,
    variable: Arc<Variable>,
}

/// Global shared variables by name.
#[derive(Default)]
pub struct GlobalTable(HashMap<String, Global>);

impl GlobalTable {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Variable>> {
        Some(&self.0.get(name)?.variable)
    }

    /// Returns the storage for `declaration`: a new variable if it is per object, or else the global of that name,
    /// which is created on first use.
    pub fn resolve_variable(&mut self, declaration: &SharedVariable) -> Result<Arc<Variable>, EngineError> {
        let create_variable = || Arc::new(Variable::new(declaration));
        if !declaration.is_global {
            return Ok(create_variable());
        }
        let global = self
            .0
            .entry(declaration.name.clone())
            .or_insert_with(|| Global { declaration: declaration.clone(), variable: create_variable() });
        if global.declaration != *declaration {
            return Err(EngineError::ConflictingGlobal { name: declaration.name.clone() });
        }
        Ok(global.variable.clone())
    }

    /// Type-checks `value` for the global `name`, and clamps it to the declared range.
    pub fn encode_value(&self, name: &str, value: &Value) -> Result<Slot, EngineError> {
        let global = self.0.get(name).ok_or_else(|| EngineError::UnknownGlobal {
            name: name.to_owned(),
            suggestion: format_suggestion_suffix(name, self.0.keys().map(String::as_str)),
        })?;
        Ok(global.variable.clamp_to_bounds(encode_variable(name, &global.declaration.ty, value)?))
    }

    /// Applies a reloaded declaration, and returns the variable's new value if the value has to change.
    ///
    /// A global whose type cannot be migrated is removed, so that its next use creates a new variable.
    pub fn redeclare(&mut self, declaration: &SharedVariable) -> Option<Slot> {
        let old = self.0.remove(&declaration.name)?;
        if !declaration.ty.can_migrate_from(&old.declaration.ty) {
            return None;
        }
        let new_value = old.variable.redeclare(&old.declaration, declaration);
        self.0.insert(declaration.name.clone(), Global { declaration: declaration.clone(), variable: old.variable });
        new_value
    }
}
