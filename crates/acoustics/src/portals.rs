//! Portals: the horizontal edges that adjacent free rectangles share, laid out for beam tracing. Coordinates are in
//! cells.

/// The index of a free rectangle. The default, 0, means none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RectId(pub u32);

/// The index of a corner. The default, 0, means none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct CornerId(pub u32);

/// The index of a portal. The default, 0, means none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct PortalId(pub u32);

impl PortalId {
    pub const NONE: Self = Self(0);
}

/// A directed opening from one free rectangle into the rectangle above or below.
///
/// Each wall corner lies at an end of one portal in each direction: offset inwards in `x`, and just before or beyond
/// the portal in `y`.
///
/// Arrays hold the left end and then the right end. The right end's `x` is negated, and so is each `y` of an upward
/// portal, so that one formula serves both ends and both directions.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
pub(crate) struct Portal {
    pub end_xs: [f32; 2],
    pub y: f32,
    /// The corner at each end.
    pub corners: [CornerId; 2],
    /// The `y` of each corner, or NaN if that end has no corner.
    pub corner_ys: [f32; 2],
    /// The left and right subtrees. The portals on one edge of a rectangle form a binary search tree.
    pub children: [PortalId; 2],
    pub destination: RectId,
    /// The root of the portal tree on the far edge of `destination`.
    pub next_root: PortalId,
    /// Whether the rectangle on either side has doors.
    pub has_doors: bool,
}

/// Links `portals`, which are sorted by `x` and have consecutive IDs from `first_id`, into a balanced binary search
/// tree. Returns the root.
pub(crate) fn build_tree(portals: &mut [Portal], first_id: u32) -> PortalId {
    let (left, remainder) = portals.split_at_mut(portals.len() / 2);
    let Some((root, right)) = remainder.split_first_mut() else { return PortalId::NONE };
    let root_id = first_id + left.len() as u32;
    root.children = [build_tree(left, first_id), build_tree(right, root_id + 1)];
    PortalId(root_id)
}
