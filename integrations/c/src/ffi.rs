//! Keeps errors and panics from crossing into C, and validates the pointers that C passes.
//!
//! The `parameter` of each function is the pointer's name in the header, for error messages.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::ApiError;

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

/// Returns the message of this thread's latest error, which is valid until its next error.
pub fn get_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs `operation`. If it fails or panics, stores the error and returns the default of `T`: false, 0 or null.
pub fn catch_errors<T: Default>(operation: impl FnOnce() -> Result<T, ApiError>) -> T {
    let result = catch_unwind(AssertUnwindSafe(operation)).unwrap_or(Err(ApiError::Panic));
    result.unwrap_or_else(|error| {
        // This fails only while the thread is exiting, when the message could not be read anyway.
        let _ = LAST_ERROR.try_with(|message| message.replace(to_c_string(&error.to_string())));
        T::default()
    })
}

/// Converts `text` to a C string, in which each interior NUL is replaced with U+FFFD.
pub fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// Stores the length of `items` in `count`, and returns a pointer to the first item.
pub fn export_slice<T>(items: &[T], count: Option<&mut usize>, parameter: &'static str) -> Result<*const T, ApiError> {
    *count.ok_or(ApiError::NullPointer { parameter })? = items.len();
    Ok(items.as_ptr())
}

/// Reads a string, and fails if `pointer` is null.
///
/// # Safety
///
/// `pointer` must be null, or point to a NUL-terminated string that outlives `'a`.
pub unsafe fn read_string<'a>(pointer: *const c_char, parameter: &'static str) -> Result<&'a str, ApiError> {
    if pointer.is_null() {
        return Err(ApiError::NullPointer { parameter });
    }
    // SAFETY: `pointer` is not null, so the caller guarantees that it points to a string.
    unsafe { CStr::from_ptr(pointer) }.to_str().map_err(|source| ApiError::InvalidUtf8 { parameter, source })
}

/// Reads a string, or returns `None` if `pointer` is null.
///
/// # Safety
///
/// `pointer` must be null, or point to a NUL-terminated string that outlives `'a`.
pub unsafe fn read_optional_string<'a>(
    pointer: *const c_char,
    parameter: &'static str,
) -> Result<Option<&'a str>, ApiError> {
    if pointer.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller guarantees that `pointer` points to a string.
    unsafe { read_string(pointer, parameter) }.map(Some)
}

/// Reads a null-terminated array of strings. A null `pointer` is an empty array.
///
/// # Safety
///
/// `pointer` must be null, or point to a null-terminated array of NUL-terminated strings that outlive `'a`.
pub unsafe fn read_string_array<'a>(
    pointer: *const *const c_char,
    parameter: &'static str,
) -> Result<Vec<&'a str>, ApiError> {
    let mut strings = Vec::new();
    if !pointer.is_null() {
        // SAFETY: every earlier element was a string, so this element is a string or the terminator.
        while let Some(string) = unsafe { read_optional_string(*pointer.add(strings.len()), parameter) }? {
            strings.push(string);
        }
    }
    Ok(strings)
}

/// Reads an array of `count` elements. `pointer` may be null if `count` is 0.
///
/// # Safety
///
/// `pointer` must be null, or point to at least `count` elements that outlive `'a`.
pub unsafe fn read_slice<'a, T>(pointer: *const T, count: usize, parameter: &'static str) -> Result<&'a [T], ApiError> {
    if count == 0 {
        return Ok(&[]);
    }
    if pointer.is_null() {
        return Err(ApiError::NullPointer { parameter });
    }
    // SAFETY: `pointer` is not null, so the caller guarantees that it points to `count` elements.
    Ok(unsafe { std::slice::from_raw_parts(pointer, count) })
}
