//! Variables declared outside functions: their storage and their initial values.

use std::sync::Arc;

use hearken_script::ir::bytecode::{Extent, SlotValue};
use hearken_script::ir::object::{
    Field, MAX_MEMORY_SLOTS, MAX_NATIVE_OBJECT_COUNT, NativeObject, SharedVariable, Table,
};
use hearken_script::ir::types::{Slot, Type};
use hearken_script::library::Setup;
use hearken_syntax::ast::{Expression, ExpressionKind, Name, Storage, Variable};

use super::Checker;
use super::items::ItemScope;
use super::scopes::Resolution;
use super::sounds::SoundKind;
use crate::script::hir::{Place, Root, TypedExpression, TypedStatement};
use crate::table::evaluate_table;

impl Checker<'_> {
    pub fn declare_field(&mut self, variable: &Variable, scope: ItemScope) {
        let name = &variable.name;
        if variable.range.is_some() && variable.storage != Storage::Shared {
            self.report_error(name.span, "only a `shared` variable can have a range");
        }
        if let Some(kind) = SoundKind::from_keyword(&variable.ty.name.text) {
            self.declare_sound(kind, variable, scope);
            return;
        }
        if let Some(route) = &variable.route {
            self.report_error(route.span, "only a source, a channel or a bus can be routed with `->`");
        }
        if scope == ItemScope::File && variable.storage == Storage::Plain {
            let help = "move it into a `soundobject`, or declare it `const`, or `shared` among all objects";
            self.report_with_help(name.span, "a variable outside a `soundobject` must be `const` or `shared`", help);
        }
        let ty = self.resolve_variable_type(variable, false);
        match (variable.storage, ty.innermost()) {
            (_, Type::Error) => self.define_symbol(name, Resolution::ERROR),
            (Storage::Shared, _) => self.declare_shared_variable(variable, ty, scope),
            (_, &Type::Object(type_name)) => self.declare_native_objects(variable, ty, type_name),
            _ => self.declare_data_field(variable, ty),
        }
    }

    /// Declares a scalar constant, which needs no storage, or a variable in the object's memory.
    fn declare_data_field(&mut self, variable: &Variable, ty: Type) {
        let name = &variable.name;
        let is_writable = variable.storage == Storage::Plain;
        if !is_writable && variable.value.is_none() {
            self.report_error(name.span, format!("the constant `{}` requires an initializer", name.text));
        }
        let scalars = variable.value.as_ref().map_or_default(|value| self.flatten_initializer(value, &ty));
        let scalar_type = ty.innermost();
        // The elements of an array are checked one at a time below, since there may be millions.
        let mut scalar_value =
            scalars.first().filter(|_| ty == *scalar_type).map(|scalar| self.check_expression_as(scalar, scalar_type));
        if !is_writable && let Some(slots) = scalar_value.as_ref().and_then(TypedExpression::as_constant) {
            self.define_symbol(name, Resolution::Constant(slots, ty));
            return;
        }
        let Some(extent) = self.allocate_memory(name, &ty, is_writable) else { return };
        for (offset, scalar) in (0..).step_by(scalar_type.slot_count().max(1) as usize).zip(scalars) {
            let value = scalar_value.take().unwrap_or_else(|| self.check_expression_as(scalar, scalar_type));
            if let Some(slots) = value.as_constant() {
                let address = (extent.start + offset) as usize;
                let slot_count = value.ty.slot_count() as usize;
                self.program.memory[address..][..slot_count].copy_from_slice(&slots[..slot_count]);
            } else {
                let place = Place { offset, ..Place::from_root(Root::Field(extent)) };
                self.append_setup_statement(TypedStatement::Assign(place, value));
            }
        }
        self.define_symbol(name, Resolution::Variable { root: Root::Field(extent), ty, is_writable });
    }

    /// Returns the offset in slots and the value of each scalar in the initializer of a variable of type `ty`.
    pub fn check_initializer(&mut self, initializer: Option<&Expression>, ty: &Type) -> Vec<(u32, TypedExpression)> {
        let scalars = initializer.map_or_default(|initializer| self.flatten_initializer(initializer, ty));
        let scalar_type = ty.innermost();
        let offsets = (0..).step_by(scalar_type.slot_count().max(1) as usize);
        offsets.zip(scalars).map(|(offset, scalar)| (offset, self.check_expression_as(scalar, scalar_type))).collect()
    }

    /// Returns the scalars of nested lists in row-major order, or none if the lists do not have the shape of `ty`.
    pub fn flatten_initializer<'tree>(&mut self, initializer: &'tree Expression, ty: &Type) -> Vec<&'tree Expression> {
        let Type::Array(element_type, length, _) = ty else { return vec![initializer] };
        let message = match &initializer.kind {
            ExpressionKind::List(elements) if elements.len() == *length as usize => {
                let scalars: Vec<_> =
                    elements.iter().flat_map(|element| self.flatten_initializer(element, element_type)).collect();
                let is_complete = scalars.len() as u64 * ty.innermost().slot_count() == ty.slot_count();
                return if is_complete { scalars } else { Vec::new() };
            }
            ExpressionKind::List(elements) => format!("expected {length} values, but this list has {}", elements.len()),
            ExpressionKind::Error => return Vec::new(),
            _ => format!("expected a list of {length} values in `[` and `]`"),
        };
        self.report_error(initializer.span, message);
        Vec::new()
    }

    /// Allocates zeroed memory for a variable. The caller defines its name, unless the result is `None`.
    fn allocate_memory(&mut self, name: &Name, ty: &Type, is_writable: bool) -> Option<Extent> {
        let extent = Extent { start: self.program.memory.len() as u32, size: ty.slot_count() as u32, on_stack: false };
        if extent.range().end > MAX_MEMORY_SLOTS {
            let message = format!("with `{}`, the object's variables exceed the memory limit of 32 MB", name.text);
            self.report_error(name.span, message);
            self.define_symbol(name, Resolution::ERROR);
            return None;
        }
        self.program.memory.resize(extent.range().end, 0);
        self.program.fields.push(Field { name: name.text.clone(), ty: ty.clone(), address: extent.start, is_writable });
        Some(extent)
    }

    /// Defines `name` as the handle `first_handle`, or as an array of consecutive handles that starts with it.
    pub fn define_handles(&mut self, name: &Name, ty: Type, first_handle: usize) {
        if !matches!(ty, Type::Array(..)) {
            self.define_symbol(name, Resolution::Constant([first_handle as Slot, 0], ty));
        } else if let Some(extent) = self.allocate_memory(name, &ty, false) {
            for (slot, handle) in self.program.memory[extent.range()].iter_mut().zip(first_handle as Slot..) {
                *slot = handle;
            }
            self.define_symbol(name, Resolution::Variable { root: Root::Field(extent), ty, is_writable: false });
        }
    }

    fn declare_shared_variable(&mut self, variable: &Variable, ty: Type, scope: ItemScope) {
        let name = &variable.name;
        if !ty.is_plain() {
            let help = "the types that can be shared are `integer`, `float`, `bool`, `duration`, `decibels` and enums";
            self.report_with_help(name.span, format!("`{ty}` cannot be shared"), help);
            self.define_symbol(name, Resolution::ERROR);
            return;
        }
        let initial = variable.value.as_ref().and_then(|value| self.evaluate_shared_value(value, &ty));
        let range = variable.range.as_ref().and_then(|[min, max]| {
            Some([self.evaluate_shared_value(min, &ty)?, self.evaluate_shared_value(max, &ty)?])
        });
        let is_global = scope == ItemScope::File;
        let mut shared = SharedVariable { name: name.text.clone(), ty: ty.clone(), initial: 0, range, is_global };
        // Clamping changes the minimum only if the range is reversed.
        if range.is_some_and(|[min, _]| shared.clamp(min) != Some(min)) {
            self.report_error(name.span, format!("the minimum of `{}` must not exceed its maximum", name.text));
        } else if initial.is_some_and(|initial| shared.clamp(initial) != Some(initial)) {
            let span = variable.value.as_ref().map_or(name.span, |value| value.span);
            self.report_error(span, format!("the initial value of `{}` is outside its range", name.text));
        }
        shared.initial = shared.clamp(initial.unwrap_or(0)).unwrap_or(0);
        if let Some(index) = self.check_next_index(self.program.shared.len(), "shared variables", name.span) {
            self.program.shared.push(shared);
            self.define_symbol(name, Resolution::Variable { root: Root::Shared(index), ty, is_writable: true });
        }
    }

    /// Evaluates a constant that must fit in the one slot of a shared variable.
    fn evaluate_shared_value(&mut self, expression: &Expression, ty: &Type) -> Option<Slot> {
        let [slot, beats] = self.evaluate_constant(expression, ty)?;
        if f64::from_slot(beats) != 0.0 {
            self.report_error(expression.span, "a shared duration is stored in seconds, so it cannot be in beats");
            return None;
        }
        Some(slot)
    }

    /// Declares a variable, or an array, of a type that is registered from Rust.
    fn declare_native_objects(&mut self, variable: &Variable, ty: Type, type_name: &'static str) {
        let name = &variable.name;
        let first_index = self.program.objects.len();
        let count = ty.slot_count() as usize;
        if first_index + count > MAX_NATIVE_OBJECT_COUNT {
            let message = format!(
                "an object may have at most {MAX_NATIVE_OBJECT_COUNT} variables of library types such as `{type_name}`"
            );
            self.report_error(name.span, message);
            self.define_symbol(name, Resolution::ERROR);
            return;
        }
        let initializers = variable.value.as_ref().map_or_default(|value| self.flatten_initializer(value, &ty));
        for index in 0..count {
            let object = self.check_native_object(type_name, initializers.get(index).copied(), name);
            self.program.objects.push(object.unwrap_or_else(|| create_default_object(type_name, name)));
        }
        self.define_handles(name, ty, first_index);
    }

    /// Evaluates the initializer of one native object, and constructs the object once to validate that initializer.
    fn check_native_object(
        &mut self,
        type_name: &'static str,
        initializer: Option<&Expression>,
        name: &Name,
    ) -> Option<NativeObject> {
        let object_type = self.library.object_type(type_name)?;
        let mut object = create_default_object(type_name, name);
        if let Some(value) = initializer {
            if object_type.takes_text && !matches!(value.kind, ExpressionKind::List(_)) {
                object.text = Some(self.evaluate_string(value)?);
            } else if object_type.takes_table {
                object.table = Some(self.evaluate_table_initializer(value)?);
            } else {
                let expected = if object_type.takes_text { "a string initializer" } else { "no initializer" };
                self.report_error(value.span, format!("a `{type_name}` takes {expected}"));
            }
        }
        let setup = Setup { table: object.table.as_ref(), text: object.text.as_deref(), tables: 1 };
        if let Err(error) = (object_type.create)(&setup) {
            let span = initializer.map_or(name.span, |value| value.span);
            self.report_error(span, format!("cannot create a `{type_name}`: {error}"));
        }
        Some(object)
    }

    /// Evaluates a table literal, or loads the file that a string names.
    fn evaluate_table_initializer(&mut self, value: &Expression) -> Option<Arc<Table>> {
        if !matches!(value.kind, ExpressionKind::List(_)) {
            let file_name = self.evaluate_string(value)?;
            return self.resolver.resolve_table(&file_name, value.span, self.diagnostics);
        }
        match evaluate_table(value, |cell| Some(f64::from_slot(self.evaluate_constant(cell, &Type::Float)?[0]))) {
            Ok(table) => table.map(Arc::new),
            Err(error) => {
                self.report(error);
                None
            }
        }
    }
}

fn create_default_object(type_name: &str, name: &Name) -> NativeObject {
    NativeObject { name: name.text.clone(), type_name: type_name.to_owned(), table: None, text: None }
}
