//! Turns the distances from an observation to the library's templates into a category.

use std::sync::Arc;

use arrayvec::ArrayVec;
use fearless_simd::Level;
use hearken_core::decibels::Decibels;
use hearken_core::dispatch;
use hearken_core::text::category_path::{common_ancestor, is_in_category};

use crate::dtw::Observation;
use crate::recognized_sources::SourceModel;
use crate::sound_library::{DEFAULT_REFERENCE_LEVEL, Ranking, SearchCache, TemplateLibrary};

const MAX_CANDIDATE_COUNT: usize = 5;
/// An extra relative margin while a sound is incomplete, since its start may not distinguish it from other sounds.
const INCOMPLETE_MARGIN: f32 = 0.1;
/// A best match beyond these distances gives only its parent category, only its top-level category, or no category.
/// The limits are wider for a sound whose own takes differ, as those of breaking glass do.
const MATCH_DISTANCE_LIMITS: [f32; 3] = [0.2, 0.3, 0.42];

#[derive(Clone)]
pub struct Recognition {
    pub category: Arc<str>,
    /// The category if the observation contains the complete sound.
    complete_category: Arc<str>,
    /// The paths of the nearest sounds, nearest first.
    pub candidates: Arc<[Arc<str>]>,
    /// The expected level of the sound at 1 m.
    pub reference_level: Decibels,
    /// The quality of the best match, from 0 to 1.
    pub similarity: f64,
    pub is_unfamiliar: bool,
    /// Whether the observation could get no more packets.
    pub is_final: bool,
}

impl Recognition {
    /// Creates the result for a sound that is not matched against templates. Its category is the root.
    pub fn uncategorized(reference_level: Decibels) -> Self {
        Self {
            category: Arc::default(),
            complete_category: Arc::default(),
            candidates: Arc::default(),
            reference_level,
            similarity: 0.0,
            is_unfamiliar: false,
            is_final: true,
        }
    }

    /// Switches to the category that applies once the complete sound is known to have been observed.
    pub fn apply_complete_category(&mut self) {
        self.category = self.complete_category.clone();
    }
}

/// Finds the most specific category that contains every template that is nearly as close as the closest. Also returns
/// the closest template as a model of the source, unless the library is empty.
pub fn recognize_sound(
    library: &TemplateLibrary,
    observation: &Observation<'_>,
    cache: &mut SearchCache,
) -> (Recognition, Option<SourceModel>) {
    let ranking = dispatch!(Level::new(), simd => library.search(simd, observation, cache));
    let Some(Ranking { distances, shortlist, snr, gains }) = ranking else {
        return (Recognition::uncategorized(DEFAULT_REFERENCE_LEVEL), None);
    };
    // Visiting the shortlist first puts the nearest templates first. Visiting them again later has no effect.
    let matches = || {
        let indices = shortlist.iter().copied().chain(0..distances.len());
        indices.map(|index| (distances[index], &library.template(index).path))
    };
    let best_index = shortlist[0];
    let best = library.template(best_index);
    let best_distance = distances[best_index];
    let variability = library.take_variability(best_index);
    let exceeded_limit_count =
        MATCH_DISTANCE_LIMITS.iter().filter(|limit| best_distance > limit.hypot(variability)).count();
    let is_unfamiliar = exceeded_limit_count == MATCH_DISTANCE_LIMITS.len();

    // Noise and reverberation hide the differences between sounds, so they widen the margin of close matches.
    let degradation = 1.0 - observation.spread as f32;
    let relative_margin = 0.1 * degradation + 0.2 / (1.0 + snr);
    // Packets lack the fluctuations that real noise and real rooms add, so even a distance of 0 has this uncertainty.
    let absolute_margin = 0.15 * degradation + 0.4 / (1.0 + 3.0 * snr);
    let max_distance = |relative_margin: f32| (best_distance * (1.05 + relative_margin)).hypot(absolute_margin);
    let most_specific_category = match exceeded_limit_count {
        0 => &*best.path,
        1 => best.path.rsplit_once('/').map_or(&*best.path, |(parent, _)| parent),
        2 => best.path.split_once('/').map_or("", |(top_level, _)| top_level),
        _ => "",
    };
    let complete_category = widen_category(most_specific_category, matches(), max_distance(relative_margin));
    let category = widen_category(complete_category, matches(), max_distance(relative_margin + INCOMPLETE_MARGIN));

    // A category is a prefix of the best path, so the common cases need no allocation.
    let share_category = |category: &str| match category.len() {
        0 => Arc::default(),
        length if length == best.path.len() => best.path.clone(),
        _ => category.into(),
    };
    let recognition = Recognition {
        category: share_category(category),
        complete_category: share_category(complete_category),
        candidates: select_candidates(matches()),
        reference_level: if is_unfamiliar { DEFAULT_REFERENCE_LEVEL } else { best.reference_level },
        similarity: f64::from(1.0 - best_distance / (2.0 * MATCH_DISTANCE_LIMITS[1].hypot(variability))).max(0.0),
        is_unfamiliar,
        is_final: false,
    };
    let model = SourceModel {
        template_index: best_index,
        gains,
        reverb: observation.reverb,
        is_good_match: exceeded_limit_count < 2,
    };
    (recognition, Some(model))
}

/// Returns the most specific category that contains `category` and every match within `max_distance`.
fn widen_category<'a>(
    mut category: &'a str,
    matches: impl Iterator<Item = (f32, &'a Arc<str>)>,
    max_distance: f32,
) -> &'a str {
    let mut close_paths = matches.filter(|(distance, _)| *distance <= max_distance).map(|(_, path)| path);
    while !category.is_empty()
        && let Some(path) = close_paths.find(|path| !is_in_category(path, category))
    {
        category = common_ancestor(category, path);
    }
    category
}

/// Returns the nearest distinct paths, nearest first. The takes of one sound share their path's allocation.
fn select_candidates<'a>(matches: impl Iterator<Item = (f32, &'a Arc<str>)>) -> Arc<[Arc<str>]> {
    let mut candidates = ArrayVec::<(f32, &Arc<str>), { MAX_CANDIDATE_COUNT + 1 }>::new();
    for (distance, path) in matches {
        if candidates.get(MAX_CANDIDATE_COUNT - 1).is_none_or(|(worst_distance, _)| distance < *worst_distance) {
            let index = candidates.partition_point(|(other_distance, _)| *other_distance <= distance);
            if !candidates[..index].iter().any(|(_, other_path)| Arc::ptr_eq(other_path, path)) {
                candidates.retain(|(_, other_path)| !Arc::ptr_eq(other_path, path));
                candidates.insert(index, (distance, path));
                candidates.truncate(MAX_CANDIDATE_COUNT);
            }
        }
    }
    candidates.into_iter().map(|(_, path)| path.clone()).collect()
}
