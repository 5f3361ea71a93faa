//! Chooses the number of cells per tile width, for maps whose detail is finer than their tiles.

use glam::DVec2;

use crate::level::{MAX_SIDE_CELLS, validate_cell_size};

/// Maximum number of cells per tile width. Memory use and load time grow with its square.
const MAX_SUBDIVISION: u32 = 8;

/// Returns the smallest subdivision, of at least `minimum`, at which each of `lengths` is a whole number of cells, or
/// else the maximum. `lengths` and `map_size` are in tile widths.
///
/// The result is reduced if the level would exceed the limits on its size or its cell size.
pub(super) fn choose_subdivision(minimum: u32, lengths: &[f64], map_size: DVec2, tile_metres: f64) -> f64 {
    let is_exact = |subdivision: &u32| {
        let mut cell_counts = lengths.iter().map(|length| length * f64::from(*subdivision));
        cell_counts.all(|cell_count| (cell_count - cell_count.round()).abs() < 1e-9)
    };
    let is_within_limits = |subdivision: &u32| {
        let subdivision = f64::from(*subdivision);
        map_size.max_element() * subdivision <= MAX_SIDE_CELLS as f64
            && validate_cell_size(tile_metres / subdivision).is_ok()
    };
    let maximum = (1..=MAX_SUBDIVISION).rfind(is_within_limits).unwrap_or(1);
    (minimum..=maximum).find(is_exact).unwrap_or(maximum).into()
}

/// Returns the column count and the row count that cover `size`, which is in cells and may have a rounding error.
pub(super) fn round_up_size(size: DVec2) -> [usize; 2] {
    (size - 1e-9).ceil().to_array().map(|side| side as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subdivision_is_the_smallest_exact_one_within_the_limits() {
        let small_map = DVec2::splat(10.0);
        assert_eq!(choose_subdivision(1, &[1.0, 2.0], small_map, 1.0), 1.0);
        assert_eq!(choose_subdivision(1, &[0.5, 2.0 / 3.0], small_map, 1.0), 6.0);
        assert_eq!(choose_subdivision(4, &[2.0 / 3.0], small_map, 1.0), 6.0);
        assert_eq!(choose_subdivision(1, &[81.0 / 101.0], small_map, 1.0), 8.0);
        assert_eq!(choose_subdivision(4, &[], DVec2::new(10.0, 2048.0), 1.0), 2.0);
        assert_eq!(choose_subdivision(4, &[], small_map, 0.001), 1.0);
    }
}
