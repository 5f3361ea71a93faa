//! Converts typed Rust closures to signatures, and to native functions that take and return slots.

use std::marker::PhantomData;
use std::sync::Arc;

use hearken_core::decibels::Decibels;
use hearken_core::time::Duration;

use super::{Context, Floats, Handle, Kernel, ScriptObject, Text};
use crate::ir::bytecode::{Extent, SlotValue};
use crate::ir::packed_percept::PackedPercept;
use crate::ir::types::{Slot, Slots, Type};

/// A Rust type that a script can pass: `i64`, `f64`, `bool`, [`Duration`], [`Decibels`], [`Text`], [`Floats`] or
/// a [`Handle`].
pub trait Argument: 'static {
    #[doc(hidden)]
    fn script_type() -> Type;
    #[doc(hidden)]
    fn read(next: &mut impl FnMut() -> Slot) -> Self;
}

/// A return type of a native function: `()`, `i64`, `f64`, `bool`, [`Duration`] or [`Decibels`].
///
/// A function may also return a `Result` of one of these types. An `Err` is a fault, which ends the calling thread
/// with that message.
#[doc(alias = "ReturnValue")]
pub trait Outcome: 'static {
    #[doc(hidden)]
    fn script_type() -> Type;
    #[doc(hidden)]
    fn write(self) -> Result<Slots, &'static str>;
}

/// Implements [`Argument`] for each row, and [`Outcome`] for each row that has a second closure.
macro_rules! impl_slot_conversions {
    ($($rust:ty: $script:expr, |$next:ident| $read:expr $(, |$value:ident| $write:expr)?;)*) => {$(
        impl Argument for $rust {
            fn script_type() -> Type {
                $script
            }

            fn read($next: &mut impl FnMut() -> Slot) -> Self {
                $read
            }
        }

        $(impl Outcome for $rust {
            fn script_type() -> Type {
                <Self as Argument>::script_type()
            }

            fn write(self) -> Result<Slots, &'static str> {
                let $value = self;
                Ok($write)
            }
        })?
    )*};
}

impl_slot_conversions! {
    i64: Type::Integer, |next| i64::from_slot(next()), |value| [value.into_slot(), 0];
    f64: Type::Float, |next| f64::from_slot(next()), |value| [value.into_slot(), 0];
    bool: Type::Bool, |next| bool::from_slot(next()), |value| [value.into_slot(), 0];
    Decibels: Type::Decibels, |next| Decibels(f64::from_slot(next())), |value| [value.0.into_slot(), 0];
    Duration: Type::Duration,
        |next| Duration { seconds: f64::from_slot(next()), beats: f64::from_slot(next()) },
        |value| [value.seconds.into_slot(), value.beats.into_slot()];
    PackedPercept: Type::Percept, |next| PackedPercept::from_slots([next(), next()]);
    Text: Type::String, |next| Text(next() as usize);
    Floats: Type::Slice(Box::new(Type::Float)), |next| Floats(Extent::from_slot(next()));
}

impl<T: ScriptObject> Argument for Handle<T> {
    fn script_type() -> Type {
        Type::Object(T::NAME)
    }

    fn read(next: &mut impl FnMut() -> Slot) -> Self {
        Self(next() as usize, PhantomData)
    }
}

impl Outcome for () {
    fn script_type() -> Type {
        Type::Void
    }

    fn write(self) -> Result<Slots, &'static str> {
        Ok([0; 2])
    }
}

impl<T: Outcome> Outcome for Result<T, &'static str> {
    fn script_type() -> Type {
        T::script_type()
    }

    fn write(self) -> Result<Slots, &'static str> {
        self?.write()
    }
}

/// Marks a closure that takes a [`Context`] before its arguments.
pub struct WithContext;

/// A closure that takes up to five [`Argument`]s, optionally preceded by a `&mut Context`.
pub trait IntoFunction<Types, const N: usize> {
    /// Returns the parameter types, the return type and the implementation.
    fn into_parts(self) -> ([Type; N], Type, Kernel);
}

/// A closure that takes `&mut T`, a `&mut Context` and up to five [`Argument`]s.
pub trait IntoMethod<T, Types, const N: usize> {
    /// Returns the parameter types, the return type and the implementation.
    fn into_parts(self) -> ([Type; N], Type, Kernel);
}

/// Returns a closure that yields the next slot on each call, and 0 after the last slot.
#[inline]
fn slot_reader(slots: &[Slot]) -> impl FnMut() -> Slot {
    let mut slots = slots.iter();
    move || slots.next().copied().unwrap_or(0)
}

/// Implements [`IntoFunction`] and [`IntoMethod`] for closures with `$count` arguments.
macro_rules! impl_closure_conversions {
    ($count:literal: $($argument:ident)*) => {
        impl<F, R: Outcome, $($argument: Argument),*> IntoFunction<(R, ($($argument,)*)), $count> for F
        where
            F: Fn($($argument),*) -> R + Send + Sync + 'static,
        {
            #[allow(non_snake_case, reason = "each argument is named after its type")]
            fn into_parts(self) -> ([Type; $count], Type, Kernel) {
                let ignoring_context = move |_: &mut Context<'_>, $($argument: $argument),*| self($($argument),*);
                IntoFunction::<(WithContext, R, ($($argument,)*)), $count>::into_parts(ignoring_context)
            }
        }

        impl<F, R: Outcome, $($argument: Argument),*> IntoFunction<(WithContext, R, ($($argument,)*)), $count> for F
        where
            F: Fn(&mut Context<'_>, $($argument),*) -> R + Send + Sync + 'static,
        {
            fn into_parts(self) -> ([Type; $count], Type, Kernel) {
                let kernel: Kernel = Arc::new(move |context, slots| {
                    let _next = &mut slot_reader(slots);
                    self(context, $($argument::read(_next)),*).write()
                });
                ([$($argument::script_type()),*], R::script_type(), kernel)
            }
        }

        impl<F, T: ScriptObject, R: Outcome, $($argument: Argument),*> IntoMethod<T, (R, ($($argument,)*)), $count>
            for F
        where
            F: Fn(&mut T, &mut Context<'_>, $($argument),*) -> R + Send + Sync + 'static,
        {
            fn into_parts(self) -> ([Type; $count], Type, Kernel) {
                let kernel: Kernel = Arc::new(move |context, slots| {
                    let next = &mut slot_reader(slots);
                    context.with_object(next() as usize, |this, context| {
                        self(this, context, $($argument::read(next)),*).write()
                    })
                });
                ([$($argument::script_type()),*], R::script_type(), kernel)
            }
        }
    };
}

impl_closure_conversions!(0:);
impl_closure_conversions!(1: A);
impl_closure_conversions!(2: A B);
impl_closure_conversions!(3: A B C);
impl_closure_conversions!(4: A B C D);
impl_closure_conversions!(5: A B C D E);
