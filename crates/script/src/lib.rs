//! The intermediate representation of scripts and patches, and the functions and types that scripts can call.

pub mod interface;
pub mod ir;
pub mod library;
pub mod music;
pub mod parameters;
mod stdlib;
#[cfg(test)]
mod test_support;
