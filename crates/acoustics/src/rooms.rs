//! A level's rooms, subdivided into zones that are small enough to have a uniform diffuse field. Lengths are in cells.
//!
//! The level is segmented lazily in square blocks, each from only the cells in and near it. An edit therefore
//! invalidates only a few blocks, and the result does not depend on the history of edits.

use std::f64::consts::PI;
use std::sync::OnceLock;

use glam::{DVec2, IVec2};

use crate::grid::{NEIGHBOUR_OFFSETS, cells_between};
use crate::room_segmentation::{Room, RoomLabels, RoomMetrics};
use crate::watershed::NO_LABEL;
use crate::{Level, LevelError};

/// Side length in metres of the square tiles that subdivide rooms into zones.
pub(crate) const ZONE_METRES: f64 = 12.0;
/// Number of tiles along one side of a block.
const TILES_PER_BLOCK_SIDE: i32 = 4;
/// Maximum conductance per unit width, relative to an aperture. It applies where there are no walls.
const MAX_RELATIVE_CONDUCTANCE: f64 = 40.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ZoneId {
    pub block: u32,
    /// The index among the zones of the block.
    pub index: u32,
}

/// A connected part of one room within one tile.
#[derive(Clone, Debug)]
pub(crate) struct Zone {
    pub metrics: RoomMetrics,
    /// The index among the rooms of the block.
    pub room_index: u32,
    /// One cell of the doorway, if the zone is a doorway. Each doorway is a room, so moving a door changes no zone.
    pub doorway: Option<IVec2>,
    pub centre: DVec2,
}

/// A directed edge from a zone to an adjacent zone. It caches the neighbour's fields, which saves a lookup.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ZoneLink {
    pub neighbour: ZoneId,
    /// The length of the shared boundary.
    pub width: f32,
    /// The width of an ideal aperture that would carry the same diffuse power.
    pub conductance: f32,
    /// The centroid of the shared boundary.
    pub midpoint: DVec2,
    /// Whether the neighbour is in another room.
    pub is_aperture: bool,
    pub neighbour_centre: DVec2,
    pub neighbour_doorway: Option<IVec2>,
    pub neighbour_area: f32,
}

/// A cell edge between a zone and another zone.
#[derive(Clone, Debug)]
struct BoundaryEdge {
    zone_index: u32,
    inner_cell: IVec2,
    outer_cell: IVec2,
    /// Whether `outer_cell` is in another room.
    is_aperture: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    /// The zone index of each cell in row-major order, or [`NO_LABEL`] for a wall.
    zone_indices: Vec<u32>,
    pub zones: Vec<Zone>,
    pub rooms: Vec<Room>,
    boundary_edges: Vec<BoundaryEdge>,
    /// The links of each zone. They depend on the adjacent blocks, so they are computed separately on first use.
    links: OnceLock<Vec<Vec<ZoneLink>>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Rooms {
    grid_size: IVec2,
    /// The side length of a tile. A block is segmented with a margin of half this length.
    tile_side: i32,
    block_column_count: i32,
    blocks: Vec<OnceLock<Block>>,
    /// The explicit region of each cell, numbered from 1, or 0 for none. Empty until the first region is added.
    pub regions: Vec<u16>,
    pub region_count: u16,
}

impl Rooms {
    pub fn new(grid_size: IVec2, cell_metres: f64) -> Self {
        let tile_side = (ZONE_METRES / cell_metres).clamp(4.0, 4096.0) as i32;
        let block_counts = (grid_size - 1) / (tile_side * TILES_PER_BLOCK_SIDE) + 1;
        Self {
            grid_size,
            tile_side,
            block_column_count: block_counts.x,
            blocks: vec![OnceLock::new(); block_counts.element_product() as usize],
            regions: Vec::new(),
            region_count: 0,
        }
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    fn block_side(&self) -> i32 {
        self.tile_side * TILES_PER_BLOCK_SIDE
    }

    /// Returns the inclusive lower and the exclusive upper cell bounds of `block`.
    fn block_bounds(&self, block: u32) -> [IVec2; 2] {
        let block = block as i32;
        let low = IVec2::new(block % self.block_column_count, block / self.block_column_count) * self.block_side();
        [low, (low + self.block_side()).min(self.grid_size)]
    }

    /// Assigns `cells` to a new region.
    pub fn add_region(&mut self, cells: &[IVec2]) -> Result<(), LevelError> {
        self.region_count = self.region_count.checked_add(1).ok_or(LevelError::TooManyRegions)?;
        self.regions.resize(self.grid_size.element_product() as usize, 0);
        for cell in cells {
            self.regions[(cell.y * self.grid_size.x + cell.x) as usize] = self.region_count;
        }
        Ok(())
    }

    /// Discards each block whose segmentation read one of `cells`, and the links of the blocks adjacent to those.
    pub fn invalidate_around(&mut self, cells: &[IVec2]) {
        let margin = self.tile_side / 2 + 1;
        let last_block = (self.grid_size - 1) / self.block_side();
        let mut block_ranges: Vec<_> =
            cells.iter().map(|cell| [cell - margin, cell + margin].map(|bound| bound / self.block_side())).collect();
        block_ranges.dedup();
        for [low, high] in block_ranges {
            for position in cells_between((low - 1).max(IVec2::ZERO), (high + 1).min(last_block) + 1) {
                let block = &mut self.blocks[(position.y * self.block_column_count + position.x) as usize];
                if position.cmpge(low).all() && position.cmple(high).all() {
                    block.take();
                } else if let Some(block) = block.get_mut() {
                    block.links.take();
                }
            }
        }
    }
}

impl Block {
    /// Segments the cells from `low` (inclusive) to `high` (exclusive), and flood-fills each zone.
    fn new(level: &Level, [low, high]: [IVec2; 2]) -> Self {
        let tile_side = level.rooms.tile_side;
        let padded_bounds = [(low - tile_side / 2).max(IVec2::ZERO), (high + tile_side / 2).min(level.grid.size())];
        let labels = RoomLabels::new(level, padded_bounds);
        let local_index = |cell: IVec2| ((cell.y - low.y) * (high.x - low.x) + cell.x - low.x) as usize;
        let mut zone_indices = vec![NO_LABEL; (high - low).element_product() as usize];
        let mut zones = Vec::new();
        let mut boundary_edges = Vec::new();
        let mut stack = Vec::new();
        for seed in cells_between(low, high) {
            let room_index = labels.room_at(seed);
            if room_index == NO_LABEL || zone_indices[local_index(seed)] != NO_LABEL {
                continue;
            }
            let zone_index = zones.len() as u32;
            let tile_origin = seed / tile_side * tile_side;
            let mut metrics = RoomMetrics::default();
            let mut coordinate_sum = DVec2::ZERO;
            zone_indices[local_index(seed)] = zone_index;
            stack.push(seed);
            while let Some(cell) = stack.pop() {
                metrics.add_cell(&labels, level, cell);
                coordinate_sum += cell.as_dvec2();
                for neighbour in NEIGHBOUR_OFFSETS.map(|offset| cell + offset) {
                    let neighbour_room = labels.room_at(neighbour);
                    if neighbour_room == NO_LABEL {
                        continue;
                    }
                    let is_aperture = neighbour_room != room_index;
                    if is_aperture
                        || neighbour.cmplt(tile_origin).any()
                        || neighbour.cmpge(tile_origin + tile_side).any()
                    {
                        boundary_edges.push(BoundaryEdge {
                            zone_index,
                            inner_cell: cell,
                            outer_cell: neighbour,
                            is_aperture,
                        });
                    } else if std::mem::replace(&mut zone_indices[local_index(neighbour)], zone_index) == NO_LABEL {
                        stack.push(neighbour);
                    }
                }
            }
            zones.push(Zone {
                centre: coordinate_sum / metrics.area + 0.5,
                metrics,
                room_index,
                doorway: labels.doorway_cells[room_index as usize],
            });
        }
        let rooms = labels.measure_rooms(level, padded_bounds);
        Self { zone_indices, zones, rooms, boundary_edges, links: OnceLock::new() }
    }

    /// Merges the boundary edges into one link for each pair of adjacent zones.
    fn compute_links(&self, level: &Level) -> Vec<Vec<ZoneLink>> {
        let mut all_links = vec![Vec::<ZoneLink>::new(); self.zones.len()];
        for edge in &self.boundary_edges {
            let Some(neighbour) = level.zone_at(edge.outer_cell) else { continue };
            let links = &mut all_links[edge.zone_index as usize];
            let midpoint = (edge.inner_cell + edge.outer_cell).as_dvec2() / 2.0 + 0.5;
            if let Some(link) = links.iter_mut().find(|link| link.neighbour == neighbour) {
                link.width += 1.0;
                link.midpoint = link.midpoint.lerp(midpoint, f64::from(link.width).recip());
            } else {
                let zone = level.zone(neighbour);
                links.push(ZoneLink {
                    neighbour,
                    width: 1.0,
                    conductance: 0.0,
                    midpoint,
                    is_aperture: edge.is_aperture,
                    neighbour_centre: zone.centre,
                    neighbour_doorway: zone.doorway,
                    neighbour_area: zone.metrics.area as f32,
                });
            }
        }
        for (zone, links) in self.zones.iter().zip(&mut all_links) {
            for link in links {
                link.conductance = compute_conductance(zone, level.zone(link.neighbour), link) as f32;
            }
        }
        all_links
    }
}

/// Returns the diffuse power that `link` carries from `near` to `far` per unit of difference in irradiance.
///
/// In 2D, the mean free path is `λ = π * area / perimeter`, the diffusion coefficient is `c * λ / 2`, and the
/// irradiance is `c / π` times the energy density. Fick's law over the distance `d` between the zones' centres then
/// gives a conductance of `(π / 2) * λ / d` per unit width. Sound therefore diffuses slowly along a corridor, and
/// quickly in open space.
fn compute_conductance(near: &Zone, far: &Zone, link: &ZoneLink) -> f64 {
    let mean_free_path =
        PI * (near.metrics.area + far.metrics.area) / (near.metrics.wall_length + far.metrics.wall_length);
    let distance = near.centre.distance(far.centre).max(1.0);
    let relative_conductance = PI / 2.0 * mean_free_path / distance;
    let width = f64::from(link.width);
    if link.is_aperture {
        // An aperture is in series with the cross-section of the two zones, through which sound diffuses to reach it.
        let cross_section = (near.metrics.area.midpoint(far.metrics.area) / distance).max(width);
        (width.recip() + (cross_section * relative_conductance).recip()).recip()
    } else {
        width * relative_conductance.min(MAX_RELATIVE_CONDUCTANCE)
    }
}

impl Level {
    /// Precomputes the rooms and the apertures of the whole level. Otherwise each 48 m block is segmented when the
    /// first sound propagates near it.
    #[doc(alias = "precompute_rooms", alias = "bake")]
    pub fn survey(&self) {
        for block in 0..self.rooms.block_count() as u32 {
            self.block_links(block);
        }
        self.precompute_apertures();
    }

    pub(crate) fn block(&self, block: u32) -> &Block {
        self.rooms.blocks[block as usize].get_or_init(|| Block::new(self, self.rooms.block_bounds(block)))
    }

    pub(crate) fn zone(&self, zone: ZoneId) -> &Zone {
        &self.block(zone.block).zones[zone.index as usize]
    }

    fn block_links(&self, block: u32) -> &[Vec<ZoneLink>] {
        let block = self.block(block);
        block.links.get_or_init(|| block.compute_links(self))
    }

    pub(crate) fn zone_links(&self, zone: ZoneId) -> &[ZoneLink] {
        &self.block_links(zone.block)[zone.index as usize]
    }

    /// Returns the zone of `cell`, which must be in bounds, or `None` for a wall.
    pub(crate) fn zone_at(&self, cell: IVec2) -> Option<ZoneId> {
        let block_side = self.rooms.block_side();
        let block_position = cell / block_side;
        let block = (block_position.y * self.rooms.block_column_count + block_position.x) as u32;
        let local_cell = cell - block_position * block_side;
        let block_width = block_side.min(self.rooms.grid_size.x - block_position.x * block_side);
        let index = self.block(block).zone_indices[(local_cell.y * block_width + local_cell.x) as usize];
        (index != NO_LABEL).then_some(ZoneId { block, index })
    }
}
