//! The values that pass between C and scripts.

use std::ffi::c_char;

use hearken::{Decibels, Duration, Value};

use self::HearkenValueKind::*;
use crate::error::ApiError;
use crate::ffi::read_string;

/// The type of a `HearkenValue`.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum HearkenValueKind {
    /// An integer, in `integer`.
    HEARKEN_INTEGER,
    /// A floating-point number, in `number`.
    HEARKEN_FLOAT,
    /// A Boolean, in `integer`.
    HEARKEN_BOOL,
    /// A string, or the name of a value of a script's enum, in `text`.
    HEARKEN_TEXT,
    /// A duration in seconds, in `number`.
    HEARKEN_SECONDS,
    /// A level or a gain in decibels, in `number`.
    HEARKEN_DECIBELS,
    /// A duration in beats, in `number`.
    HEARKEN_BEATS,
}

/// An argument of an event, or the value of a shared variable. Its constructors are at the end of this header.
#[repr(C)]
pub struct HearkenValue {
    /// A `HearkenValueKind` constant, which selects one of the other fields.
    kind: u32,
    integer: i64,
    number: f64,
    text: *const c_char,
}

impl Default for HearkenValue {
    fn default() -> Self {
        Self { kind: HEARKEN_INTEGER as u32, integer: 0, number: 0.0, text: c"".as_ptr() }
    }
}

impl HearkenValue {
    /// Converts from the Rust API. `store_string` returns a pointer to a copy of a string that outlives the result.
    pub fn encode(value: &Value, store_string: impl FnOnce(&str) -> *const c_char) -> Self {
        let from_integer = |kind: HearkenValueKind, integer| Self { kind: kind as u32, integer, ..Self::default() };
        let from_number = |kind: HearkenValueKind, number| Self { kind: kind as u32, number, ..Self::default() };
        match value {
            Value::Integer(integer) => from_integer(HEARKEN_INTEGER, *integer),
            Value::Float(number) => from_number(HEARKEN_FLOAT, *number),
            Value::Bool(flag) => from_integer(HEARKEN_BOOL, i64::from(*flag)),
            Value::Text(text) => Self { kind: HEARKEN_TEXT as u32, text: store_string(text), ..Self::default() },
            Value::Duration(duration) if duration.seconds == 0.0 && duration.beats != 0.0 => {
                from_number(HEARKEN_BEATS, duration.beats)
            }
            Value::Duration(duration) => from_number(HEARKEN_SECONDS, duration.seconds),
            Value::Decibels(decibels) => from_number(HEARKEN_DECIBELS, decibels.0),
        }
    }

    /// Converts to the Rust API.
    ///
    /// # Safety
    ///
    /// If `kind` is `HEARKEN_TEXT`, `text` must be null or point to a NUL-terminated string.
    pub unsafe fn decode(&self) -> Result<Value, ApiError> {
        let constants = [
            HEARKEN_INTEGER,
            HEARKEN_FLOAT,
            HEARKEN_BOOL,
            HEARKEN_TEXT,
            HEARKEN_SECONDS,
            HEARKEN_DECIBELS,
            HEARKEN_BEATS,
        ];
        let kind = constants.into_iter().find(|constant| *constant as u32 == self.kind);
        Ok(match kind.ok_or(ApiError::InvalidValueKind { kind: self.kind })? {
            HEARKEN_INTEGER => self.integer.into(),
            HEARKEN_FLOAT => self.number.into(),
            HEARKEN_BOOL => (self.integer != 0).into(),
            // SAFETY: the caller guarantees that `text` is null or a string.
            HEARKEN_TEXT => unsafe { read_string(self.text, "text") }?.into(),
            HEARKEN_SECONDS => Duration::seconds(self.number).into(),
            HEARKEN_DECIBELS => Decibels(self.number).into(),
            HEARKEN_BEATS => Duration::beats(self.number).into(),
        })
    }
}
