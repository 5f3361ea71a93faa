//! Runs the graph plans of patches in SIMD lanes, with the kernels of the built-in units.

pub mod graph;
pub mod units;
mod unoptimized_warning;

pub use unoptimized_warning::UNOPTIMIZED_WARNING;

/// Whether this crate was compiled at an `opt-level` above 0.
pub const IS_OPTIMIZED: bool = !cfg!(unoptimized);

#[cfg(test)]
mod test_support;
