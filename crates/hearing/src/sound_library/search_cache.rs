//! The library searches for one sound, which listeners with nearly the same observation share.
//!
//! A cached search only avoids a scan of the complete library. Each listener still compares the nearest templates
//! with its own observation, and never uses the search of a listener that observed something different.

use std::collections::VecDeque;

use fearless_simd::Simd;

use super::search::{Sketch, SketchShape};
use crate::dtw::Query;

/// The number of a cached search's nearest templates that another listener compares again.
pub const NEAREST_COUNT: usize = 16;
/// The capacity of a cache. The oldest search is evicted first.
const MAX_SEARCH_COUNT: usize = 16;
/// A search is reused only if its fingerprint is nearer than this to the new observation.
const MAX_FINGERPRINT_DISTANCE: f32 = 0.3;

pub struct CachedSearch {
    /// The shape of the observation's sketch.
    pub shape: SketchShape,
    pub fingerprint: Sketch,
    /// The distance from the observation's sketch to each template's sketch.
    pub distances: Vec<f32>,
    /// The indices of the smallest `distances`.
    pub nearest: [usize; NEAREST_COUNT],
}

#[derive(Default)]
pub struct SearchCache(VecDeque<CachedSearch>);

impl SearchCache {
    /// Returns the search whose observation is the most similar to `query`, if any is similar enough.
    #[inline(always)]
    pub fn find_similar<S: Simd>(&self, shape: SketchShape, query: &Query<'_, S>) -> Option<&CachedSearch> {
        let mut best_distance = MAX_FINGERPRINT_DISTANCE;
        let mut best_search = None;
        for search in self.0.iter().filter(|search| search.shape == shape) {
            let distance = query.fingerprint_distance(&search.fingerprint);
            if distance < best_distance {
                best_distance = distance;
                best_search = Some(search);
            }
        }
        best_search
    }

    pub fn insert(&mut self, search: CachedSearch) {
        if self.0.len() == MAX_SEARCH_COUNT {
            self.0.pop_front();
        }
        self.0.push_back(search);
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use hearken_core::bands::Bands;
    use hearken_core::dispatch;
    use hearken_core::rng::Chance;

    use super::*;
    use crate::dtw::Observation;
    use crate::sound_library::{DEFAULT_REFERENCE_LEVEL, FeatureSelection, Template, TemplateLibrary};
    use crate::units::WINDOW_PACKETS;

    #[test]
    fn only_similar_observations_share_a_search_and_each_finds_its_template() {
        let mut rng = Chance::new(1);
        let random_template = |index: usize| {
            let mut random_energy = || (rng.fraction() as f32 * -24.0).exp2();
            let packets =
                (0..WINDOW_PACKETS / 8).flat_map(|_| [Bands(std::array::from_fn(|_| random_energy())); 8]).collect();
            Template::new(&index.to_string(), DEFAULT_REFERENCE_LEVEL, packets)
        };
        let library =
            TemplateLibrary::from_templates((0..4 * NEAREST_COUNT).map(random_template), FeatureSelection::default());
        let mut cache = SearchCache::default();
        for (index, gain, expected_search_count) in [(7, 1.0, 1), (7, 0.3, 1), (40, 1.0, 2), (7, 5.0, 2), (40, 0.5, 2)]
        {
            let noise_floor = Bands::even(1e-6);
            let packets: Vec<_> =
                library.template(index).packets.iter().map(|packet| *packet * gain + noise_floor).collect();
            let observation = Observation::anechoic(&packets, noise_floor);
            let ranking = dispatch!(Level::new(), simd => library.search(simd, &observation, &mut cache)).unwrap();
            assert_eq!((ranking.shortlist[0], cache.0.len()), (index, expected_search_count));
        }
    }
}
