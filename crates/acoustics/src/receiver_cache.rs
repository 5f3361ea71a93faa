//! Caches the cell, rectangle and zone of each receiver, since a listener stays in one cell for many sounds.

use std::sync::Weak;

use glam::{DVec2, IVec2};
use hearken_core::types::Position;

use crate::Level;
use crate::grid::is_clear_of_edges;
use crate::level::LocatedPoint;
use crate::portals::RectId;
use crate::reverberation::Reflections;
use crate::reverberation_tiers::ReverberationTiers;
use crate::rooms::ZoneId;

/// The data that depends only on the open cell that contains a receiver.
#[derive(Clone, Copy)]
pub(crate) struct ReceiverCell {
    cell: IVec2,
    pub rect: RectId,
    /// The cell's zone, and the decay length of its room in metres.
    zone: Option<(ZoneId, f32)>,
}

impl ReceiverCell {
    /// An entry that matches no position.
    const INVALID: Self = Self { cell: IVec2::MIN, rect: RectId(0), zone: None };

    /// Returns the reflected sound at `point`, which is in this cell.
    #[inline(always)]
    pub fn reflections(
        &self,
        level: &Level,
        point: DVec2,
        reverberation: &mut ReverberationTiers,
    ) -> Option<Reflections> {
        let (zone, decay_metres) = self.zone?;
        reverberation.reflections_at(level, point, zone, decay_metres.into())
    }
}

#[derive(Default)]
pub(crate) struct ReceiverCache {
    level_revision: Weak<()>,
    /// The last cell of each target index.
    entries: Vec<ReceiverCell>,
}

impl ReceiverCache {
    /// Resizes the cache to `target_count` entries, and clears it if the level has changed.
    pub fn prepare(&mut self, level: &Level, target_count: usize) {
        let revision = level.revision();
        if !revision.ptr_eq(&self.level_revision) {
            self.level_revision = revision;
            self.entries.clear();
        }
        self.entries.resize(target_count, ReceiverCell::INVALID);
    }

    /// Returns the nearest open point to `position` in cell units, with its cell's data, or `None` if out of bounds.
    #[inline]
    pub fn locate_target(&mut self, level: &Level, index: usize, position: Position) -> Option<(DVec2, ReceiverCell)> {
        let point = position / level.cell();
        let entry = &mut self.entries[index];
        if is_clear_of_edges(point, entry.cell) {
            return Some((point, *entry));
        }
        let LocatedPoint { point, rect } = level.locate_point(position)?;
        let zone = level.zone_at(point.as_ivec2()).map(|zone| (zone, level.decay_metres(zone) as f32));
        *entry = ReceiverCell { cell: point.as_ivec2(), rect, zone };
        Some((point, *entry))
    }
}
