//! Variables that the game and scripts share.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use hearken_script::ir::object::SharedVariable;
use hearken_script::ir::types::{Slot, Type};

use crate::dependencies::get_global_signal;

/// A shared variable. A write by the game stays pending until the next update, so the last write wins and no queue can
/// overflow.
pub struct Variable {
    /// The name in the script.
    pub name: String,
    /// The declared type.
    pub ty: Type,
    /// The signal that a change raises, or 0 if the variable is not global.
    pub(crate) signal: u64,
    /// The minimum and the maximum. A reload can change them.
    bounds: [AtomicU64; 2],
    /// The value that scripts read.
    script_value: AtomicU64,
    /// The last value that either side has written.
    published_value: AtomicU64,
    /// The game's last write since its last update. Valid if `has_pending_write`.
    pending_value: AtomicU64,
    has_pending_write: AtomicBool,
}

impl Variable {
    /// Creates a variable with the initial value of `declaration`.
    pub fn new(declaration: &SharedVariable) -> Self {
        Self {
            name: declaration.name.clone(),
            ty: declaration.ty.clone(),
            signal: get_global_signal(declaration),
            bounds: declaration.bounds().map(AtomicU64::new),
            script_value: AtomicU64::new(declaration.initial),
            published_value: AtomicU64::new(declaration.initial),
            pending_value: AtomicU64::new(declaration.initial),
            has_pending_write: AtomicBool::new(false),
        }
    }

    /// Returns `value` clamped to the declared range, or the current value if `value` is not finite.
    pub fn clamp_to_bounds(&self, value: Slot) -> Slot {
        let bounds = self.bounds.each_ref().map(|bound| bound.load(Relaxed));
        SharedVariable::clamp_to_bounds(&self.ty, bounds, value).unwrap_or(self.read())
    }

    /// Adopts the range of the declaration `new`, and returns the value to assign if the current value must change.
    ///
    /// A variable that still has the initial value of `old` takes the initial value of `new`.
    pub fn redeclare(&self, old: &SharedVariable, new: &SharedVariable) -> Option<Slot> {
        for (bound, value) in self.bounds.iter().zip(new.bounds()) {
            bound.store(value, Relaxed);
        }
        let value = if self.read() == old.initial { new.initial } else { self.clamp_to_bounds(self.read()) };
        (value != self.read()).then_some(value)
    }

    /// Returns the value that scripts read.
    #[inline]
    pub(crate) fn load(&self) -> Slot {
        self.script_value.load(Relaxed)
    }

    /// Sets the value that scripts read, and returns whether the value changed.
    #[inline]
    pub fn store(&self, value: Slot) -> bool {
        self.script_value.swap(value, Relaxed) != value
    }

    /// Sets the value that the game reads while no write is pending.
    #[inline]
    pub fn publish(&self, value: Slot) {
        self.published_value.store(value, Relaxed);
    }

    /// Returns the value that the game sees: its pending write if there is one, and otherwise the published value.
    #[inline]
    pub fn read(&self) -> Slot {
        if self.has_pending_write.load(Acquire) {
            self.pending_value.load(Relaxed)
        } else {
            self.published_value.load(Relaxed)
        }
    }

    /// Records a write by the game. Returns whether this write is the first since [`Self::take_pending_write`].
    #[inline]
    pub fn request_write(&self, value: Slot) -> bool {
        self.pending_value.store(value, Relaxed);
        !self.has_pending_write.swap(true, Release)
    }

    /// Publishes the game's last write, and returns its value.
    #[inline]
    pub fn take_pending_write(&self) -> Slot {
        self.publish(self.pending_value.load(Relaxed));
        self.has_pending_write.swap(false, Acquire);
        // Load again: a write between the two steps above found the flag set, and so will not be collected later.
        let value = self.pending_value.load(Relaxed);
        self.publish(value);
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declare_integer(initial: Slot, maximum: Slot) -> SharedVariable {
        SharedVariable { name: "level".into(), ty: Type::Integer, initial, range: Some([0, maximum]), is_global: false }
    }

    #[test]
    fn pending_writes_coalesce_and_are_hidden_from_scripts() {
        let variable = Variable::new(&declare_integer(1, 10));
        assert!(variable.request_write(2));
        assert!(!variable.request_write(3));
        assert_eq!((variable.read(), variable.load()), (3, 1));
        assert_eq!(variable.take_pending_write(), 3);
        assert!(variable.request_write(4));
    }

    #[test]
    fn redeclaration_replaces_initial_value_and_clamps_modified_value() {
        let old = declare_integer(1, 10);
        let variable = Variable::new(&old);
        assert_eq!(variable.redeclare(&old, &declare_integer(2, 10)), Some(2));
        variable.publish(9);
        assert_eq!(variable.redeclare(&old, &declare_integer(2, 10)), None);
        assert_eq!(variable.redeclare(&old, &declare_integer(2, 5)), Some(5));
    }
}
