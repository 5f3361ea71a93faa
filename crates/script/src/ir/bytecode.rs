//! The instruction set of the register-based VM.
//!
//! Registers are untagged slots in the stack frame of the running function. The compiler has checked their types, so
//! each operation has one opcode per operand type.

use std::ops::Range;

use super::types::Slot;

/// An index into the stack frame of the running function.
pub type Register = u16;

/// One instruction. The documentation of each [`Opcode`] gives the meaning of `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Instruction {
    /// The opcode.
    pub code: Opcode,
    /// The destination register, for most opcodes.
    pub a: u16,
    /// The first source register, for most opcodes.
    pub b: u16,
    /// The second source register, for most opcodes.
    pub c: u16,
    /// Whether the last operand is an index into the constant pool. That operand is `c` for a pure operation, and `b`
    /// for a compare-and-jump.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_constant: bool,
}

/// The operand `c` of a `Wait` whose duration is the result of `Until` or `Align` plus an offset.
pub const WAIT_FROM_GRID_LINE: u16 = 1;

impl Instruction {
    /// Creates an instruction with `has_constant` unset.
    #[inline]
    pub fn new(code: Opcode, a: u16, b: u16, c: u16) -> Self {
        Self { code, a, b, c, has_constant: false }
    }

    /// Returns the index in the constant pool that the instruction reads, if any.
    #[inline]
    pub fn constant_index(self) -> Option<usize> {
        match self.code {
            Opcode::Constant => Some(self.wide_operand()),
            code => self.has_constant.then_some(if code.is_pure() { self.c } else { self.b }.into()),
        }
    }

    /// Creates an instruction that has the low half of `wide` in `b` and the high half in `c`.
    #[inline]
    pub fn with_wide(code: Opcode, a: u16, wide: u32) -> Self {
        Self::new(code, a, wide as u16, (wide >> 16) as u16)
    }

    /// Returns the 32-bit operand that `b` and `c` hold together.
    #[inline(always)]
    pub fn wide_operand(self) -> usize {
        usize::from(self.b) | usize::from(self.c) << 16
    }
}

/// Invokes the macro `$user` with the table of pure operations, whose results depend only on their operands.
///
/// The VM and the constant folder both take their arithmetic from this table, so their results are identical.
#[macro_export]
macro_rules! pure_operations {
    ($user:ident) => {
        $user! {
            AddInteger(x: i64, y) => x.wrapping_add(y),
            SubtractInteger(x: i64, y) => x.wrapping_sub(y),
            MultiplyInteger(x: i64, y) => x.wrapping_mul(y),
            DivideInteger(x: i64, y) => x.wrapping_div(std::num::NonZero::new(y)?.get()),
            RemainderInteger(x: i64, y) => x.wrapping_rem(std::num::NonZero::new(y)?.get()),
            NegateInteger(x: i64, _y) => x.wrapping_neg(),
            And(x: i64, y) => x & y,
            Or(x: i64, y) => x | y,
            Xor(x: i64, y) => x ^ y,
            Invert(x: i64, _y) => !x,
            ShiftLeft(x: i64, y) => x.wrapping_shl(y as u32),
            ShiftRight(x: i64, y) => x.wrapping_shr(y as u32),
            Not(x: i64, _y) => x == 0,
            EqualInteger(x: i64, y) => x == y,
            UnequalInteger(x: i64, y) => x != y,
            LessInteger(x: i64, y) => x < y,
            AtMostInteger(x: i64, y) => x <= y,
            GreaterInteger(x: i64, y) => x > y,
            AtLeastInteger(x: i64, y) => x >= y,
            Widen(x: i64, _y) => x as f64,
            AddFloat(x: f64, y) => x + y,
            SubtractFloat(x: f64, y) => x - y,
            MultiplyFloat(x: f64, y) => x * y,
            DivideFloat(x: f64, y) => x / y,
            RemainderFloat(x: f64, y) => libm::fmod(x, y),
            NegateFloat(x: f64, _y) => -x,
            RoundFloat(x: f64, _y) => libm::round(x),
            EqualFloat(x: f64, y) => x == y,
            UnequalFloat(x: f64, y) => x != y,
            LessFloat(x: f64, y) => x < y,
            AtMostFloat(x: f64, y) => x <= y,
            GreaterFloat(x: f64, y) => x > y,
            AtLeastFloat(x: f64, y) => x >= y,
        }
    };
}

macro_rules! define_codes {
    ($($name:ident($x:ident: $operand:ty, $y:ident) => $result:expr,)*) => {
        /// An opcode. The `c` operand of a jump is a signed offset from the next instruction.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum Opcode {
            $(
                #[doc = concat!("Sets `a` to `", stringify!($result), "`, where `x` is `b` and `y` is `c`.")]
                $name,
            )*
            /// Copies `b` to `a`.
            Move,
            /// Sets `a` to `b` plus the signed immediate `c`.
            AddSmall,
            /// Loads the constant whose index is the wide operand into `a`.
            Constant,
            /// Zeroes `b` registers, starting at `a`.
            Clear,
            /// Loads the memory slot whose address is the wide operand into `a`.
            LoadField,
            /// Stores `a` in the memory slot whose address is the wide operand.
            StoreField,
            /// Loads a slot of extent `c` into `a`. Register `b` holds the offset.
            LoadElement,
            /// Stores `a` in a slot of extent `c`. Register `b` holds the offset.
            StoreElement,
            /// Faults unless `a` is a valid index for the length in the wide operand.
            CheckIndex,
            /// Sets `a` to a slice of `c` slots of the current frame, starting at register `b`.
            LocalSlice,
            /// Narrows the slice in `a`. Register `b` holds the offset, and register `c` holds the new slot count.
            Narrow,
            /// Loads a slot of the slice in `b` into `a`. Register `c` holds the offset.
            LoadSlice,
            /// Stores `a` in a slot of the slice in `b`. Register `c` holds the offset.
            StoreSlice,
            /// Sets `a` to the slot count of the slice in `b`.
            SliceSize,
            /// Faults unless `a` is a valid index for the length in register `b`.
            CheckSliceIndex,
            /// Loads the shared variable with index `b` into `a`.
            LoadShared,
            /// Stores `a` in the shared variable with index `b`.
            StoreShared,
            /// Sets `a` to the time since the object was created, in seconds.
            Now,
            /// Sets `a` to the length of one audio frame, in seconds.
            FrameLength,
            /// Sets `a` to the length of one bar, in beats.
            BarLength,
            /// Sets `a` to the duration in `b` and `b + 1`, converted to seconds at the current tempo.
            InSeconds,
            /// Jumps unconditionally.
            Jump,
            /// Jumps if `a` is true.
            JumpIf,
            /// Jumps if `a` is false.
            JumpUnless,
            /// Jumps if `a == b`, as integers.
            JumpIfEqual,
            /// Jumps if `a != b`, as integers.
            JumpIfUnequal,
            /// Jumps if `a < b`, as integers.
            JumpIfLess,
            /// Jumps if `a <= b`, as integers.
            JumpIfAtMost,
            /// Jumps if `a > b`, as integers.
            JumpIfGreater,
            /// Jumps if `a >= b`, as integers.
            JumpIfAtLeast,
            /// Calls the script function with index `b`. The callee's frame starts at register `a`, which is also
            /// where the arguments and the result start.
            Call,
            /// Calls the native function with index `b`. The arguments and the result start at register `a`.
            CallNative,
            /// Makes the host call with index `b`. The arguments and the result start at register `a`.
            CallHost,
            /// Returns to the caller, or ends the thread if there is no caller.
            Return,
            /// Starts the function with index `b` on a new thread. The arguments start at register `a`.
            Spawn,
            /// Ends the object's threads that were started with the function with index `b`.
            Stop,
            /// Suspends the thread for the duration in `a`, and saves its first `b` registers. `c` is 0 or
            /// [`WAIT_FROM_GRID_LINE`].
            Wait,
            /// Suspends the thread until the object's state changes, and saves its first `b` registers. `a` is true
            /// if the thread itself did work since it last resumed.
            Await,
        }

        impl Opcode {
            /// Whether the opcode is in the table of [`pure_operations`](crate::pure_operations).
            #[inline]
            pub fn is_pure(self) -> bool {
                matches!(self, $(Self::$name)|*)
            }

            /// Evaluates a pure operation. Returns `None` for an integer division by zero, or if the opcode is not
            /// pure.
            #[inline(always)]
            pub fn evaluate(self, first: Slot, second: Slot) -> Option<Slot> {
                match self {
                    $(Self::$name => {
                        let $x = <$operand>::from_slot(first);
                        let $y = <$operand>::from_slot(second);
                        Some(($result).into_slot())
                    })*
                    _ => None,
                }
            }
        }
    };
}

pure_operations!(define_codes);

impl Opcode {
    /// Whether the opcode is a conditional or unconditional jump.
    #[inline]
    pub fn is_jump(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            Jump | JumpIf
                | JumpUnless
                | JumpIfEqual
                | JumpIfUnequal
                | JumpIfLess
                | JumpIfAtMost
                | JumpIfGreater
                | JumpIfAtLeast
        )
    }
}

/// A Rust value that is stored in one slot.
pub trait SlotValue {
    /// Decodes the value.
    fn from_slot(slot: Slot) -> Self;
    /// Encodes the value.
    fn into_slot(self) -> Slot;
}

impl SlotValue for i64 {
    #[inline]
    fn from_slot(slot: Slot) -> Self {
        slot as i64
    }

    #[inline]
    fn into_slot(self) -> Slot {
        self as Slot
    }
}

impl SlotValue for f64 {
    #[inline]
    fn from_slot(slot: Slot) -> Self {
        f64::from_bits(slot)
    }

    #[inline]
    fn into_slot(self) -> Slot {
        self.to_bits()
    }
}

impl SlotValue for bool {
    #[inline]
    fn from_slot(slot: Slot) -> Self {
        slot != 0
    }

    #[inline]
    fn into_slot(self) -> Slot {
        Slot::from(self)
    }
}

/// A contiguous range of slots in the object's memory or on the thread's stack.
///
/// A slice value is an extent packed into one slot: `start` in bits 0 to 31, `size` in bits 32 to 62, and `on_stack`
/// in bit 63.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Extent {
    /// The index of the first slot.
    pub start: u32,
    /// The number of slots.
    pub size: u32,
    /// Whether the slots are on the thread's stack.
    pub on_stack: bool,
}

impl Extent {
    /// Returns the indices of the slots.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.size as usize
    }
}

impl SlotValue for Extent {
    #[inline]
    fn from_slot(slot: Slot) -> Self {
        Self { start: slot as u32, size: (slot >> 32) as u32 & (u32::MAX >> 1), on_stack: slot >> 63 != 0 }
    }

    #[inline]
    fn into_slot(self) -> Slot {
        Slot::from(self.start) | Slot::from(self.size) << 32 | Slot::from(self.on_stack) << 63
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::proptest_config;

    fn evaluate_integers(code: Opcode, x: i64, y: i64) -> Option<i64> {
        code.evaluate(x.into_slot(), y.into_slot()).map(i64::from_slot)
    }

    #[test]
    fn integer_division_truncates_and_never_panics() {
        assert_eq!(evaluate_integers(Opcode::DivideInteger, -7, 2), Some(-3));
        assert_eq!(evaluate_integers(Opcode::RemainderInteger, -7, 2), Some(-1));
        assert_eq!(evaluate_integers(Opcode::DivideInteger, i64::MIN, -1), Some(i64::MIN));
        assert_eq!(evaluate_integers(Opcode::DivideInteger, 1, 0), None);
        assert_eq!(evaluate_integers(Opcode::RemainderInteger, 1, 0), None);
    }

    #[test]
    fn nan_compares_as_in_ieee_754() {
        let compare = |code: Opcode| code.evaluate(f64::NAN.into_slot(), f64::NAN.into_slot()).map(bool::from_slot);
        assert_eq!(compare(Opcode::UnequalFloat), Some(true));
        for code in
            [Opcode::EqualFloat, Opcode::LessFloat, Opcode::AtMostFloat, Opcode::GreaterFloat, Opcode::AtLeastFloat]
        {
            assert_eq!(compare(code), Some(false), "{code:?}");
        }
    }

    proptest! {
        #![proptest_config(proptest_config())]

        #[test]
        fn extent_round_trips_through_a_slot(start: u32, size in 0_u32..1 << 31, on_stack: bool) {
            let extent = Extent { start, size, on_stack };
            prop_assert_eq!(Extent::from_slot(extent.into_slot()), extent);
        }

        #[test]
        fn wide_operand_round_trips(index: u32) {
            prop_assert_eq!(Instruction::with_wide(Opcode::Constant, 0, index).constant_index(), Some(index as usize));
        }
    }
}
