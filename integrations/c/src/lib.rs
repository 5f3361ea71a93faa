//! The C API of hearken.
//!
//! `tests/header.rs` generates `include/hearken.h` from this crate, so the doc comments in `api` and `types` address
//! C programmers. The contract on pointers, which the `SAFETY` comments rely on, is at the top of that header.

#![expect(unsafe_code, reason = "this crate is a foreign interface")]

mod api;
mod error;
mod ffi;
mod state;
mod types;
