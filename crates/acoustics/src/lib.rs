//! Level geometry and sound propagation.
//!
//! A [`Level`] is a 2D grid of walls, doors and absorbing areas. A [`Propagation`] model computes one [`Way`], the
//! propagation result, for each pair of a source and a receiver. The models are [`Paths`] (the default), [`Zones`],
//! [`Radius`] and [`Wave`].

mod anchors;
mod aperture_loss;
mod apertures;
mod attenuation;
mod beam_tracer;
mod branchless_vec;
mod bucket_queue;
mod corner_labels;
mod detour_limit;
mod doors;
mod early_reflections;
mod enclosure;
mod error;
mod grid;
mod import;
mod level;
mod line_traversal;
mod linked_list;
mod material;
mod occluders;
mod palette_grid;
mod path_candidate;
mod path_state;
mod paths;
mod portals;
mod propagation_result;
mod receiver_cache;
mod receiver_visibility;
mod receivers;
mod rect_decomposition;
mod regions;
mod reverberation;
mod reverberation_tiers;
mod room_segmentation;
mod rooms;
mod row_merge;
mod segmented_vec;
mod serialization;
mod shadow;
mod shape;
#[cfg(test)]
mod test_support;
mod transmission;
mod watershed;
pub mod wave;
mod wavefront;
mod zones;

use hearken_core::bands::Bands;
pub use hearken_core::constants::SPEED_OF_SOUND;
use hearken_core::types::Position;

pub use crate::doors::DoorId;
pub use crate::error::{ImportError, LevelError};
pub use crate::import::Walls;
pub use crate::level::Level;
pub use crate::material::{Insulation, Material};
pub use crate::occluders::{Bodies, Body};
pub use crate::paths::Paths;
pub use crate::propagation_result::{Branch, Way};
pub use crate::shape::Shape;
pub use crate::wave::Wave;
pub use crate::zones::Zones;

/// The acoustic environment of a propagation query: static geometry and moving occluders.
#[doc(alias = "Environment", alias = "Geometry")]
#[derive(Clone, Copy)]
pub struct Venue<'a> {
    /// The static geometry, or `None` for a free field.
    pub level: Option<&'a Level>,
    /// The moving occluders.
    pub bodies: &'a Bodies,
}

impl<'a> From<Option<&'a Level>> for Venue<'a> {
    #[inline]
    fn from(level: Option<&'a Level>) -> Self {
        Self { level, bodies: Bodies::empty() }
    }
}

impl<'a> From<&'a Level> for Venue<'a> {
    #[inline]
    fn from(level: &'a Level) -> Self {
        Some(level).into()
    }
}

/// A sound propagation model.
pub trait Propagation: Send {
    /// Returns the index in `targets` and the propagation result of each target that sound from `source` reaches within
    /// `max_distance` metres.
    ///
    /// The result must not depend on earlier calls.
    fn trace(
        &mut self,
        venue: Venue<'_>,
        source: Position,
        max_distance: f64,
        targets: &[Position],
    ) -> Vec<(usize, Way)>;

    /// Traces a sound of known spectrum. Unlike [`Self::trace`], it may cull the targets at which the sound is
    /// inaudible.
    ///
    /// `strength` is the energy of each band at 1 m, divided by the minimum relevant energy summed over all bands.
    fn trace_sound(
        &mut self,
        venue: Venue<'_>,
        source: Position,
        max_distance: f64,
        targets: &[Position],
        strength: Bands,
    ) -> Vec<(usize, Way)> {
        let _ = strength;
        self.trace(venue, source, max_distance, targets)
    }

    /// Free-field gain: the energy of each band at a distance of `metres`, relative to the energy at 1 m.
    #[doc(alias = "free_field_gain")]
    fn in_the_open(&self, metres: f64) -> Bands {
        attenuation::free_field_gain(metres)
    }

    /// Height correction: adjusts a result of this model for a source and a target whose heights differ by `rise`
    /// metres.
    #[doc(alias = "with_height_difference", alias = "elevation")]
    fn raised(&self, way: Way, rise: f64) -> Way {
        if rise == 0.0 { way } else { way.with_height_difference(rise, |metres| self.in_the_open(metres)) }
    }
}

/// The distance-only propagation model: inverse-square spreading, with no walls, occluders or air absorption.
#[derive(Clone, Copy, Debug, Default)]
pub struct Radius;

impl Propagation for Radius {
    fn trace(&mut self, _: Venue<'_>, source: Position, max_distance: f64, targets: &[Position]) -> Vec<(usize, Way)> {
        targets_in_range(source, max_distance, targets)
            .map(|(index, target)| (index, Way::straight(source, target)))
            .collect()
    }

    fn in_the_open(&self, metres: f64) -> Bands {
        Bands::even(attenuation::spreading_gain(metres))
    }
}

/// Yields the index and position of each target whose distance from `source` is finite and at most `max_distance`.
fn targets_in_range(
    source: Position,
    max_distance: f64,
    targets: &[Position],
) -> impl Iterator<Item = (usize, Position)> {
    targets.iter().copied().enumerate().filter(move |(_, target)| {
        let distance_squared = source.distance_squared(*target);
        distance_squared <= max_distance * max_distance && distance_squared.is_finite()
    })
}
