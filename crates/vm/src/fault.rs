//! Run-time errors of scripts.

/// A run-time error of a script.
///
/// The audio thread reports faults as plain data, and the game thread formats them. The messages appear in logs.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    /// An array index was out of bounds.
    #[error("index {index} is outside an array of {length}")]
    IndexOutOfBounds {
        /// The index that the script used.
        index: i64,
        /// The length of the array.
        length: u32,
    },
    /// An integer division or remainder had the divisor 0.
    #[error("an integer was divided by zero")]
    DivisionByZero,
    /// Calls nested deeper than [`Limits::depth`](crate::Limits::depth), which is the value.
    #[error("calls nest more than {0} deep; does a function call itself without end?")]
    CallDepthExceeded(u16),
    /// The frames of nested calls exceeded the stack.
    #[error("the variables of these nested calls do not fit in a thread's stack")]
    StackOverflow,
    /// A wait was negative or not finite. The value is its length in seconds.
    #[error("a wait must be finite and not negative, but this one is {0} s")]
    InvalidWait(f64),
    /// A thread exhausted [`Limits::budget`](crate::Limits::budget), which is the value.
    #[error("the thread used up its budget of {0} instructions; does a loop lack a `next`?")]
    OutOfFuel(u64),
    /// The threads of one object exhausted their common budget.
    #[error("the object's threads together do too much work")]
    Overloaded,
    /// A new thread would exceed [`Limits::threads`](crate::Limits::threads), which is the value.
    #[error("there are already {0} threads, which is the limit")]
    TooManyThreads(u32),
    /// The storage for the stacks of suspended threads is full.
    #[error("the memory for sleeping threads is full")]
    StackPoolExhausted,
    /// A built-in call failed with this message, and the thread ends.
    #[error("{0}")]
    Refused(&'static str),
    /// A built-in call failed with this message, and the thread continues.
    #[error("{0}; the call was ignored")]
    Ignored(&'static str),
}

impl Fault {
    /// An argument was infinite or NaN.
    pub const NOT_FINITE: Self = Self::Ignored("a value is not a finite number");

    /// An instruction has an invalid operand. Only a bank that was tampered with can cause this fault.
    pub const INVALID_BYTECODE: Self = Self::Refused("the bytecode refers to something that is not there");

    /// Whether the fault also ends the threads that share the faulting thread's fuel bucket.
    pub(crate) fn ends_thread_group(self) -> bool {
        matches!(self, Self::OutOfFuel(_) | Self::Overloaded | Self::TooManyThreads(_))
    }
}
