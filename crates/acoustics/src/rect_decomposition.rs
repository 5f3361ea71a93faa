//! The non-wall cells of a level as rectangles, joined by portals on their top and bottom edges. A ray or a beam
//! crosses a rectangle in one step. Coordinates are in cells.
//!
//! No rectangle spans two strips of [`STRIP_ROW_COUNT`] rows, so an edit rebuilds only the strips that it touches.

use std::ops::Range;

use glam::{DVec2, IVec2};

use crate::doors::{DoorSpan, Doors};
use crate::grid::{CLEARANCE, Corner, Grid};
use crate::portals::{self, CornerId, Portal, PortalId, RectId};
use crate::row_merge::{self, STRIP_ROW_COUNT, find_overlapping_runs};
use crate::segmented_vec::SegmentedVec;

/// A rectangle of non-wall cells, from `low` (inclusive) to `high` (exclusive).
#[derive(Clone, Debug, Default)]
pub(crate) struct FreeRect {
    low: IVec2,
    high: IVec2,
    /// The roots of the portal trees of the top edge and the bottom edge.
    portal_roots: [PortalId; 2],
    corner_ids: Range<u32>,
    door_spans: Box<[DoorSpan]>,
    /// Whether the rectangle contains a span or a corner of a door that is not fully open.
    has_doors: bool,
}

/// The prefix of a segment that is certain to cross no wall and no door.
pub(crate) struct ClearSegment {
    /// The length of the prefix as a fraction of the segment. It is at least 1 if the whole segment is clear.
    pub fraction: f64,
    /// The last rectangle that the prefix reaches.
    pub rect: RectId,
    /// The axis normal to the edge through which the ray leaves `rect`, or `None` if `rect` contains a door.
    pub exit_axis: Option<usize>,
}

impl FreeRect {
    /// Returns the `y` of the bottom edge if `is_down`, and of the top edge otherwise.
    fn edge_y(&self, is_down: bool) -> i32 {
        if is_down { self.high.y } else { self.low.y }
    }

    pub fn portal_root(&self, is_down: bool) -> PortalId {
        self.portal_roots[usize::from(is_down)]
    }

    pub fn corners(&self) -> impl Iterator<Item = CornerId> + use<> {
        self.corner_ids.clone().map(CornerId)
    }

    pub fn door_spans(&self) -> &[DoorSpan] {
        &self.door_spans
    }

    pub fn is_tall(&self) -> bool {
        self.high.y - self.low.y >= STRIP_ROW_COUNT as i32 / 4
    }

    pub fn has_doors(&self) -> bool {
        self.has_doors
    }

    /// Returns the cell of this rectangle that is nearest to `point`.
    pub fn nearest_cell(&self, point: DVec2) -> IVec2 {
        point.as_ivec2().max(self.low).min(self.high - 1)
    }
}

/// The ID ranges of one strip's rectangles and portals.
#[derive(Clone, Debug, Default)]
struct Strip {
    rect_ids: Range<u32>,
    portal_ids: Range<usize>,
}

/// The decomposition of a level. Each [`SegmentedVec`] has one segment for each strip.
#[derive(Clone, Debug)]
pub(crate) struct FreeRects {
    rects: SegmentedVec<FreeRect>,
    portals: SegmentedVec<Portal>,
    corners: SegmentedVec<(Corner, RectId)>,
    strips: Vec<Strip>,
    /// For each row, the rectangle of each non-wall run.
    run_rects: Vec<Vec<RectId>>,
}

impl FreeRects {
    pub fn new(grid: &Grid, doors: &Doors) -> Self {
        let strip_count = grid.rows().len().div_ceil(STRIP_ROW_COUNT);
        let mut decomposition = Self {
            rects: SegmentedVec::new(strip_count),
            portals: SegmentedVec::new(strip_count),
            corners: SegmentedVec::new(strip_count),
            strips: vec![Strip::default(); strip_count],
            run_rects: vec![Vec::new(); grid.rows().len()],
        };
        decomposition.update_rows(grid, doors, 0..grid.size().y);
        decomposition
    }

    /// Rebuilds the strips that overlap `rows` after an edit. `rows` must include an unchanged row at each end, so that
    /// the adjacent strips keep their portal IDs.
    pub fn update_rows(&mut self, grid: &Grid, doors: &Doors, rows: Range<i32>) {
        let changed_strips = rows.start as usize / STRIP_ROW_COUNT..(rows.end as usize).div_ceil(STRIP_ROW_COUNT);
        let affected_strips = changed_strips.start.saturating_sub(1)..self.strips.len().min(changed_strips.end + 1);
        for strip in changed_strips {
            self.build_rects(grid, doors, strip);
        }
        for strip in affected_strips.clone() {
            self.build_portals(grid, strip);
        }
        for strip in affected_strips {
            self.update_next_roots(strip);
        }
    }

    fn build_rects(&mut self, grid: &Grid, doors: &Doors, strip: usize) {
        let (merged_rects, run_indices) = row_merge::merge_strip(grid, doors, strip);
        let corner_count = merged_rects.iter().map(|merged| merged.corners.len()).sum();
        let (first_id, rects) = self.rects.reallocate(strip, merged_rects.len());
        let (mut next_corner_id, mut unfilled_corners) = self.corners.reallocate(strip, corner_count);
        self.strips[strip].rect_ids = first_id..first_id + merged_rects.len() as u32;
        for ((id, rect), merged) in (first_id..).map(RectId).zip(rects).zip(merged_rects) {
            let corner_slots = unfilled_corners.split_off_mut(..merged.corners.len()).unwrap_or_default();
            for (slot, corner) in corner_slots.iter_mut().zip(&merged.corners) {
                *slot = (*corner, id);
            }
            *rect = FreeRect {
                low: merged.low,
                high: merged.high,
                portal_roots: Default::default(),
                corner_ids: next_corner_id..next_corner_id + corner_slots.len() as u32,
                has_doors: !merged.door_spans.is_empty() || merged.corners.iter().any(|corner| corner.is_door_corner),
                door_spans: merged.door_spans.into(),
            };
            next_corner_id = rect.corner_ids.end;
        }
        for (row, indices) in self.run_rects[strip * STRIP_ROW_COUNT..].iter_mut().zip(run_indices) {
            *row = indices.into_iter().map(|index| RectId(first_id + index as u32)).collect();
        }
    }

    fn build_portals(&mut self, grid: &Grid, strip: usize) {
        let mut new_portals = Vec::new();
        // For each rectangle, the number of portals on its top edge and on its bottom edge.
        let mut edge_portal_counts = Vec::new();
        for id in self.strips[strip].rect_ids.clone() {
            let rect = self.get(RectId(id));
            let mut counts = [0; 2];
            for (y, is_down) in [(rect.low.y - 1, false), (rect.high.y, true)] {
                let Some(row) = grid.rows().get(y as usize) else { continue };
                let runs = find_overlapping_runs(&row.non_wall_runs, rect.low.x..rect.high.x);
                counts[usize::from(is_down)] = runs.len();
                new_portals.extend(runs.map(|run| self.create_portal(rect, self.run_rects[y as usize][run], is_down)));
            }
            edge_portal_counts.push(counts);
        }
        let (mut next_id, mut unlinked) = self.portals.reallocate(strip, new_portals.len());
        unlinked.copy_from_slice(&new_portals);
        self.strips[strip].portal_ids = next_id as usize..next_id as usize + new_portals.len();
        for (id, counts) in self.strips[strip].rect_ids.clone().zip(edge_portal_counts) {
            for (root, count) in self.rects[id as usize].portal_roots.iter_mut().zip(counts) {
                *root = portals::build_tree(unlinked.split_off_mut(..count).unwrap_or_default(), next_id);
                next_id += count as u32;
            }
        }
    }

    /// Points each portal of `strip` to the current portal tree on the far edge of its destination.
    fn update_next_roots(&mut self, strip: usize) {
        for portal in &mut self.portals[self.strips[strip].portal_ids.clone()] {
            // Only a downward portal has a positive mirrored `y`.
            portal.next_root = self.rects[portal.destination.0 as usize].portal_root(portal.y > 0.0);
        }
    }

    fn create_portal(&self, near: &FreeRect, destination: RectId, is_down: bool) -> Portal {
        let far = self.get(destination);
        let y = f64::from(near.edge_y(is_down));
        let y_sign = if is_down { 1.0 } else { -1.0 };
        // In mirrored coordinates, the greater `x` bounds the portal at either end. The corner belongs to the rectangle
        // that extends further out, and there is no corner if the two sides are flush.
        let create_end = |near_x: i32, far_x: i32, x_sign: f64| {
            let x = near_x.max(far_x);
            if near_x == far_x {
                return (x as f32, CornerId::default(), f32::NAN);
            }
            let (wider, offset_sign) = if near_x < far_x { (near, -y_sign) } else { (far, y_sign) };
            let point = DVec2::new((f64::from(x) + CLEARANCE) * x_sign, y + offset_sign * CLEARANCE);
            (x as f32, self.find_corner(wider, point), (point.y * y_sign) as f32)
        };
        let (left_x, left_corner, left_corner_y) = create_end(near.low.x, far.low.x, 1.0);
        let (right_x, right_corner, right_corner_y) = create_end(-near.high.x, -far.high.x, -1.0);
        Portal {
            end_xs: [left_x, right_x],
            y: (y * y_sign) as f32,
            corners: [left_corner, right_corner],
            corner_ys: [left_corner_y, right_corner_y],
            destination,
            has_doors: near.has_doors || far.has_doors,
            ..Portal::default()
        }
    }

    /// Returns the ID of the corner of `rect` at `point`, which must exist.
    fn find_corner(&self, rect: &FreeRect, point: DVec2) -> CornerId {
        let corners = &self.corners[rect.corner_ids.start as usize..rect.corner_ids.end as usize];
        let offset = corners.partition_point(|(corner, _)| corner.point().to_array() < point.to_array());
        CornerId(rect.corner_ids.start + offset as u32)
    }

    /// Returns an exclusive upper bound on rectangle IDs.
    pub fn rect_id_limit(&self) -> usize {
        self.rects.len()
    }

    /// Returns an exclusive upper bound on corner IDs.
    pub fn corner_id_limit(&self) -> usize {
        self.corners.len()
    }

    pub fn get(&self, rect: RectId) -> &FreeRect {
        &self.rects[rect.0 as usize]
    }

    /// Returns a corner and the rectangle that contains it.
    pub fn corner(&self, corner: CornerId) -> &(Corner, RectId) {
        &self.corners[corner.0 as usize]
    }

    pub fn portals(&self) -> &[Portal] {
        &self.portals
    }

    /// Returns the rectangle that contains `cell`, which must be in bounds and not a wall.
    pub fn find_rect(&self, grid: &Grid, cell: IVec2) -> RectId {
        let row = cell.y as usize;
        self.run_rects[row][grid.rows()[row].non_wall_runs.partition_point(|run| run.end <= cell.x)]
    }

    /// Returns the portal in the tree at `root` whose ends strictly enclose `x`.
    #[inline(always)]
    fn find_portal(&self, mut root: PortalId, x: f64) -> Option<&Portal> {
        while root != PortalId::NONE {
            let portal = &self.portals[root.0 as usize];
            let is_left = x <= portal.end_xs[0].into();
            let is_right = -x <= portal.end_xs[1].into();
            if !(is_left | is_right) {
                return Some(portal);
            }
            root = portal.children[usize::from(is_right)];
        }
        None
    }

    /// Follows the segment from `from`, a point in `rect`, to `from + displacement` through portals.
    #[inline(always)]
    pub fn trace_segment(&self, mut rect: RectId, from: DVec2, displacement: DVec2) -> ClearSegment {
        let is_down = displacement.y > 0.0;
        let fraction_per_cell = displacement.abs().recip();
        let mut fraction = 0.0;
        while let current = self.get(rect)
            && current.door_spans.is_empty()
        {
            let exit_x = if displacement.x > 0.0 { current.high.x } else { current.low.x };
            let exit_corner = IVec2::new(exit_x, current.edge_y(is_down));
            let [x_fraction, y_fraction] = ((exit_corner.as_dvec2() - from).abs() * fraction_per_cell).to_array();
            fraction = x_fraction.min(y_fraction);
            match self.find_portal(current.portal_root(is_down), from.x + displacement.x * fraction) {
                Some(portal) if y_fraction < x_fraction.min(1.0) => rect = portal.destination,
                _ => return ClearSegment { fraction, rect, exit_axis: Some(usize::from(y_fraction < x_fraction)) },
            }
        }
        ClearSegment { fraction, rect, exit_axis: None }
    }
}
