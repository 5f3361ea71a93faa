//! Compiles and runs the generated bindings of `door.gaf`, whose names collide with Rust's keywords and prelude.

#![deny(warnings)]

/// The bindings of `door.gaf`.
///
/// ```
/// fn set_variable(door: &bindings_tests::sounds::Option) {
///     door.set_distance(1.0);
/// }
/// ```
pub mod sounds {
    include!(concat!(env!("OUT_DIR"), "/sounds.rs"));
}

/// The bindings after `m_fDistance` is renamed to `m_fRange`. They have the new setter:
///
/// ```
/// fn set_variable(door: &bindings_tests::renamed::Option) {
///     door.set_range(1.0);
/// }
/// ```
///
/// A game that calls the old setter no longer compiles:
///
/// ```compile_fail,E0599
/// fn set_variable(door: &bindings_tests::renamed::Option) {
///     door.set_distance(1.0);
/// }
/// ```
pub mod renamed {
    include!(concat!(env!("OUT_DIR"), "/renamed.rs"));
}

#[cfg(test)]
mod tests;
