//! The medium of a mesh, and the quadtree subdivision that finds the tiles that need no coefficients.

use glam::IVec2;
use hearken_core::dsp::simd::LANES;

/// Side length of a tile, in nodes. A tile is the smallest quad, and the unit in which nodes are activated.
pub(super) const TILE_SIDE: usize = 2 * LANES;

/// The medium at one node of a mesh.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    /// A node through which sound propagates.
    Air {
        /// The fraction of the pressure that is lost in each step.
        damping: f32,
    },
    /// A solid node.
    Wall {
        /// The normalized admittance: 0 for a rigid wall, and 1 for a wall that matches the impedance of air.
        admittance: f32,
    },
}

/// The simulation domain: gives the medium at each node. Any function from `[column, row]` to a [`Node`] implements it.
#[doc(alias = "Domain", alias = "Medium")]
pub trait Plan {
    /// Returns the medium at `[column, row]`. It must return a wall for the one-node border around the mesh.
    fn node(&self, position: [i32; 2]) -> Node;

    /// Returns `Some(true)` if all nodes from `low` (inclusive) to `high` (exclusive) are known to be undamped air,
    /// `Some(false)` if all are known to be walls, and `None` otherwise.
    fn is_all_air(&self, _low: [i32; 2], _high: [i32; 2]) -> Option<bool> {
        None
    }
}

impl<F: Fn([i32; 2]) -> Node> Plan for F {
    fn node(&self, position: [i32; 2]) -> Node {
        self(position)
    }
}

/// The variant of the stencil that a tile needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TileKind {
    /// The tile's nodes have not been evaluated, because no sound has come near.
    Unknown,
    /// Only walls. The tile is never updated.
    Solid,
    /// Undamped air with no adjacent wall, which needs no coefficients.
    Air,
    /// Needs a gain for each node.
    Damped,
    /// Needs a gain and a count of adjacent walls for each node.
    Boundary,
}

/// Returns the kind of each tile in row-major order. Quads are subdivided until they are uniform or are single tiles.
pub(super) fn classify_tiles(tile_counts: IVec2, plan: &impl Plan) -> Vec<TileKind> {
    let mut kinds = vec![TileKind::Unknown; tile_counts.element_product() as usize];
    let mut quads = vec![(IVec2::ZERO, (tile_counts.max_element() as u32).next_power_of_two() as i32)];
    while let Some((low, side)) = quads.pop() {
        let high = (low + side).min(tile_counts);
        // A node adjacent to a wall needs coefficients, so the test includes a one-node border around the quad.
        match plan.is_all_air((low * TILE_SIDE as i32 - 1).into(), (high * TILE_SIDE as i32 + 1).into()) {
            Some(is_air) => {
                let kind = if is_air { TileKind::Air } else { TileKind::Solid };
                for y in low.y..high.y {
                    kinds[(y * tile_counts.x + low.x) as usize..(y * tile_counts.x + high.x) as usize].fill(kind);
                }
            }
            None if side == 1 => {}
            None => {
                let children =
                    [IVec2::ZERO, IVec2::X, IVec2::Y, IVec2::ONE].map(|offset| (low + offset * side / 2, side / 2));
                quads.extend(children.into_iter().filter(|(low, _)| low.cmplt(tile_counts).all()));
            }
        }
    }
    kinds
}
