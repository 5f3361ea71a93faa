//! A watershed transform of the distance to the nearest wall, which splits open space into basins at its apertures.

use std::cmp::Reverse;

/// The label of a cell that belongs to no basin, room or zone.
pub(crate) const NO_LABEL: u32 = u32::MAX;
/// Two basins merge if the clearance of the aperture between them is at least this fraction of the smaller basin's.
const MERGE_RATIO: f32 = 0.7;
/// The cost of an orthogonal step in the 3-4 chamfer distance.
const ORTHOGONAL_COST: u16 = 3;
/// The cost of a diagonal step in the 3-4 chamfer distance.
const DIAGONAL_COST: u16 = 4;

/// Returns a basin label, below the cell count, for each open cell of a row-major grid with `width` columns. Cells on
/// the border must not be open.
///
/// A cell that is neither open nor a wall is outside the segmented area. It gets no label and forms no aperture.
pub(crate) fn label_basins(width: usize, is_open: &[bool], is_wall: &[bool]) -> Vec<u32> {
    // Limiting clearances to the size of the grid bounds the number of flooding levels.
    let max_clearance = (width.max(is_open.len() / width) * usize::from(ORTHOGONAL_COST)).min(u16::MAX.into()) as u16;
    let mut clearances: Vec<u16> = is_wall.iter().map(|is_wall| if *is_wall { 0 } else { max_clearance }).collect();
    apply_distance_transform(width, &mut clearances);
    for (clearance, is_open) in clearances.iter_mut().zip(is_open) {
        *clearance *= u16::from(*is_open);
    }
    flood_basins(width, &clearances)
}

/// Lowers each interior value to its chamfer distance from the nearest zero, in a forward and a backward pass.
fn apply_distance_transform(width: usize, distances: &mut [u16]) {
    let steps =
        [(1, ORTHOGONAL_COST), (width - 1, DIAGONAL_COST), (width, ORTHOGONAL_COST), (width + 1, DIAGONAL_COST)];
    let interior = width + 1..distances.len() - width - 1;
    for index in interior.clone() {
        distances[index] = steps
            .iter()
            .fold(distances[index], |min, (offset, cost)| min.min(distances[index - offset].saturating_add(*cost)));
    }
    for index in interior.rev() {
        distances[index] = steps
            .iter()
            .fold(distances[index], |min, (offset, cost)| min.min(distances[index + offset].saturating_add(*cost)));
    }
}

/// A node of the union-find forest.
struct Basin {
    parent: u32,
    max_clearance: f32,
}

/// Returns the root of `basin`'s tree, and shortens the path to it by path splitting.
fn find_root(basins: &mut [Basin], mut basin: u32) -> u32 {
    while let parent = basins[basin as usize].parent
        && parent != basin
    {
        basins[basin as usize].parent = basins[parent as usize].parent;
        basin = parent;
    }
    basin
}

/// Labels cells in order of decreasing clearance. A cell with no labelled neighbour is a local maximum and starts a
/// basin.
fn flood_basins(width: usize, clearances: &[u16]) -> Vec<u32> {
    let mut cells_by_clearance = vec![Vec::new(); usize::from(clearances.iter().copied().max().unwrap_or(0)) + 1];
    for (index, &clearance) in (0_u32..).zip(clearances) {
        if clearance > 0 {
            cells_by_clearance[usize::from(clearance)].push(index);
        }
    }
    let mut labels = vec![NO_LABEL; clearances.len()];
    let mut basins = Vec::<Basin>::new();
    for (clearance, indices) in cells_by_clearance.iter().enumerate().rev() {
        let clearance = clearance as f32;
        for index in indices.iter().map(|index| *index as usize) {
            let mut neighbours = [index - 1, index + 1, index - width, index + width];
            neighbours.sort_by_key(|neighbour| Reverse(clearances[*neighbour]));
            let mut label = NO_LABEL;
            for neighbour_label in neighbours.map(|neighbour| labels[neighbour]) {
                if neighbour_label == NO_LABEL {
                    continue;
                }
                let root = find_root(&mut basins, neighbour_label);
                if label == NO_LABEL {
                    label = root;
                }
                let is_smaller = basins[label as usize].max_clearance < basins[root as usize].max_clearance;
                let [smaller, larger] = if is_smaller { [label, root] } else { [root, label] };
                if clearance >= MERGE_RATIO * basins[smaller as usize].max_clearance {
                    basins[smaller as usize].parent = larger;
                    label = larger;
                }
            }
            if label == NO_LABEL {
                label = basins.len() as u32;
                basins.push(Basin { parent: label, max_clearance: clearance });
            }
            labels[index] = label;
        }
    }
    for label in labels.iter_mut().filter(|label| **label != NO_LABEL) {
        *label = find_root(&mut basins, *label);
    }
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns whether the centres of two 11x11 rooms that share an opening of `opening_width` cells get the same
    /// label.
    fn are_rooms_merged(opening_width: usize) -> bool {
        const WIDTH: usize = 25;
        let is_wall: Vec<bool> = (0..13_usize)
            .flat_map(|y| (0..WIDTH).map(move |x| (x, y)))
            .map(|(x, y)| x % 24 == 0 || y % 12 == 0 || (x == 12 && y.abs_diff(6) > opening_width / 2))
            .collect();
        let is_open: Vec<bool> = is_wall.iter().map(|is_wall| !is_wall).collect();
        let labels = label_basins(WIDTH, &is_open, &is_wall);
        assert!(labels.iter().zip(is_wall).all(|(label, is_wall)| (*label == NO_LABEL) == is_wall));
        labels[6 * WIDTH + 6] == labels[6 * WIDTH + 18]
    }

    #[test]
    fn narrow_opening_separates_rooms() {
        assert!(!are_rooms_merged(3));
    }

    #[test]
    fn wide_opening_merges_rooms() {
        assert!(are_rooms_merged(9));
    }
}
