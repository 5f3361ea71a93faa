//! The state that a native function can access while a script calls it.

use std::any::Any;
use std::marker::PhantomData;

use hearken_core::rng::Chance;
use hearken_core::time::Duration;

use super::ScriptObject;
use crate::ir::bytecode::Extent;
use crate::ir::types::Slot;

const RECEIVER_IS_ARGUMENT: &str = "an object cannot be an argument of its own method";

/// A type-erased instance of a [`ScriptObject`]. It is empty while one of the object's methods runs.
pub struct Instance(Option<Box<dyn Any + Send>>);

impl Instance {
    pub(super) fn new(object: impl ScriptObject) -> Self {
        Self(Some(Box::new(object)))
    }

    /// Returns the object, if it has type `T`.
    #[doc(hidden)]
    pub fn get<T: ScriptObject>(&self) -> Option<&T> {
        self.0.as_ref()?.downcast_ref()
    }
}

/// An argument that refers to a script variable of type `T`. [`Context::get`] resolves it.
pub struct Handle<T>(pub(super) usize, pub(super) PhantomData<T>);

/// An argument that refers to a `float` array. [`Context::floats`] resolves it.
#[derive(Clone, Copy)]
pub struct Floats(pub(super) Extent);

/// An argument that refers to a `string`. [`Context::text`] resolves it.
#[derive(Clone, Copy)]
pub struct Text(pub(super) usize);

/// The state of the calling sound object, borrowed from the VM for one call.
pub struct CallerState<'a> {
    /// The object's random number generator.
    pub rng: &'a mut Chance,
    /// The object's native objects.
    pub objects: &'a mut [Instance],
    /// The object's memory.
    pub memory: &'a [Slot],
    /// The stack of the calling thread.
    pub stack: &'a [Slot],
    /// The string constants of the program.
    pub strings: &'a [String],
    /// The time since the object was created, in seconds.
    pub now: f64,
    /// The length of one beat at the current tempo.
    pub seconds_per_beat: f64,
}

/// Gives a native function access to the sound object that calls it.
pub struct Context<'a> {
    /// The state of the calling object.
    #[doc(hidden)]
    pub caller: CallerState<'a>,
    /// Whether the function has called `now`, so that its result may depend on time.
    #[doc(hidden)]
    pub has_read_clock: bool,
    /// The number of instructions that the function has charged with `spend`.
    #[doc(hidden)]
    pub fuel_consumed: usize,
}

impl Context<'_> {
    /// Returns the random number generator of the calling object.
    #[doc(alias = "rng")]
    #[inline]
    pub fn chance(&mut self) -> &mut Chance {
        self.caller.rng
    }

    /// Returns the time since the calling object was created, in seconds.
    #[inline]
    pub fn now(&mut self) -> f64 {
        self.has_read_clock = true;
        self.caller.now
    }

    /// Converts `duration` to seconds at the current tempo.
    #[inline]
    pub fn seconds(&self, duration: Duration) -> f64 {
        duration.in_seconds(self.caller.seconds_per_beat)
    }

    /// Consumes `instructions` of the calling thread's fuel. Call this for work that grows with the arguments.
    #[doc(alias = "consume_fuel")]
    #[inline]
    pub fn spend(&mut self, instructions: usize) {
        self.fuel_consumed = self.fuel_consumed.saturating_add(instructions);
    }

    /// Returns the contents of a string argument.
    #[inline]
    pub fn text(&self, text: Text) -> &str {
        self.caller.strings.get(text.0).map_or("", String::as_str)
    }

    /// Iterates over the elements of an array argument.
    #[inline]
    pub fn floats(&self, array: Floats) -> impl ExactSizeIterator<Item = f64> + Clone {
        let slots = if array.0.on_stack { self.caller.stack } else { self.caller.memory };
        slots.get(array.0.range()).unwrap_or_default().iter().map(|slot| f64::from_bits(*slot))
    }

    /// Borrows an object argument. Returns a fault message if `handle` refers to the receiver of the running method.
    pub fn get<T: ScriptObject>(&self, handle: &Handle<T>) -> Result<&T, &'static str> {
        self.caller.objects.get(handle.0).and_then(Instance::get).ok_or(RECEIVER_IS_ARGUMENT)
    }

    /// Mutably borrows an object argument. Returns a fault message if `handle` refers to the receiver of the running
    /// method.
    pub fn get_mut<T: ScriptObject>(&mut self, handle: &Handle<T>) -> Result<&mut T, &'static str> {
        let instance = self.caller.objects.get_mut(handle.0);
        instance.and_then(|instance| instance.0.as_mut()?.downcast_mut()).ok_or(RECEIVER_IS_ARGUMENT)
    }

    /// Calls `method` with the object at `index` and this context. The object is moved out of the context during the
    /// call, so that both can be borrowed mutably.
    pub(crate) fn with_object<T: ScriptObject, R>(
        &mut self,
        index: usize,
        method: impl FnOnce(&mut T, &mut Self) -> Result<R, &'static str>,
    ) -> Result<R, &'static str> {
        let instance = self.caller.objects.get_mut(index);
        let mut receiver = instance.and_then(|instance| instance.0.take()).ok_or(RECEIVER_IS_ARGUMENT)?;
        let result = receiver.downcast_mut().ok_or(RECEIVER_IS_ARGUMENT).and_then(|object| method(object, self));
        self.caller.objects[index].0 = Some(receiver);
        result
    }
}

#[cfg(test)]
impl crate::test_support::TestCaller {
    /// Adds `object` to the caller's native objects, and returns a function that creates handles to it.
    pub fn add_object<T: ScriptObject>(&mut self, object: T) -> impl Fn() -> Handle<T> + use<T> {
        let index = self.objects.len();
        self.objects.push(Instance::new(object));
        move || Handle(index, PhantomData)
    }

    /// Appends `values` to the caller's memory, and returns them as an array argument.
    pub fn add_floats(&mut self, values: &[f64]) -> Floats {
        let start = self.memory.len() as u32;
        self.memory.extend(values.iter().map(|value| value.to_bits()));
        Floats(Extent { start, size: values.len() as u32, on_stack: false })
    }
}
