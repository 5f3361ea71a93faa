//! The reference sounds that listeners recognize, organized in a tree of categories.

mod clustering;
mod error;
mod feature_selection;
mod file;
mod import;
mod ratings;
mod search;
mod search_cache;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use fearless_simd::Level;
use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::dispatch;
use hearken_core::text::category_path::is_in_category;
use hearken_core::text::suggestions::format_suggestion_suffix;

pub use self::clustering::Similarities;
pub use self::error::{LibraryError, RatingsError};
use self::feature_selection::FeatureSelection;
pub use self::file::StoredLibrary;
pub use self::search::Ranking;
use self::search::{POOL_SIZES, SKETCH_ROWS, Sketch, build_sketch};
pub use self::search_cache::SearchCache;
use crate::dtw::{BATCH_SIZE, Observation, Query, QueryRows};
use crate::packets::Packets;
use crate::units::WINDOW_PACKETS;

/// A long sound gives at most this many templates, one for each second.
const MAX_TEMPLATE_SECONDS: usize = 4;
/// A second after the first becomes a template only if a packet in it has this fraction of the sound's peak energy.
const SUSTAINED_ENERGY_FRACTION: f32 = 0.25;

/// Default reference levels: the level at 1 m that listeners expect of a sound with one of these keywords in its path.
/// If several keywords occur, the last one in the path applies.
#[doc(alias = "REFERENCE_LEVELS")]
pub const USUAL_LEVELS: [(&str, Decibels); 9] = [
    ("whisper", Decibels(40.0)),
    ("footstep", Decibels(60.0)),
    ("speech", Decibels(65.0)),
    ("door", Decibels(75.0)),
    ("shout", Decibels(85.0)),
    ("glass", Decibels(85.0)),
    ("drum", Decibels(90.0)),
    ("gunshot", Decibels(140.0)),
    ("explosion", Decibels(150.0)),
];
/// The reference level of a sound with no keyword, and of an unrecognized sound.
pub const DEFAULT_REFERENCE_LEVEL: Decibels = Decibels(70.0);
/// The noise in each band, relative to the loudest packet, when templates are compared with each other.
const COMPARISON_NOISE_FLOOR: f32 = 1e-6;

/// Up to one second of one take of a sound.
#[derive(Clone)]
pub struct Template {
    pub path: Arc<str>,
    /// The expected level at 1 m.
    pub reference_level: Decibels,
    pub packets: Vec<Bands>,
    /// The cached result of [`TemplateLibrary::take_variability`].
    variability: OnceLock<f32>,
}

impl Template {
    fn new(path: &str, reference_level: Decibels, packets: Vec<Bands>) -> Self {
        Self { path: path.into(), reference_level, packets, variability: OnceLock::new() }
    }
}

/// The reference sounds that listeners recognize. A sound's path, such as `impact/glass/vase`, is its position in a
/// tree of categories.
#[derive(Clone, Default)]
pub struct TemplateLibrary {
    templates: Vec<Template>,
    /// For each pool size, the sketch of each template. Silent sketches pad the last batch.
    sketches: [Vec<Sketch>; POOL_SIZES.len()],
    selection: FeatureSelection,
    /// The template indices of each path, in ascending order.
    takes_by_path: HashMap<Arc<str>, Vec<usize>>,
}

/// A wrapper that holds a [`TemplateLibrary`] in an [`Arc`], as `hearken::SoundLibrary` does.
pub trait SharedLibrary {
    /// Returns a new reference to the templates, without copying them.
    fn share_templates(&self) -> Arc<TemplateLibrary>;
}

/// What a `Hearing` accepts as its library: a `SoundLibrary` or a [`TemplateLibrary`], owned or in an [`Arc`].
pub trait IntoSharedLibrary {
    /// Converts the library without copying its templates.
    fn into_shared(self) -> Arc<TemplateLibrary>;
}

impl IntoSharedLibrary for TemplateLibrary {
    fn into_shared(self) -> Arc<TemplateLibrary> {
        Arc::new(self)
    }
}

impl IntoSharedLibrary for Arc<TemplateLibrary> {
    fn into_shared(self) -> Arc<TemplateLibrary> {
        self
    }
}

impl<T: SharedLibrary> IntoSharedLibrary for Arc<T> {
    fn into_shared(self) -> Arc<TemplateLibrary> {
        self.share_templates()
    }
}

/// Returns the level of the keyword of [`USUAL_LEVELS`] that occurs last in `path`.
fn find_keyword_level(path: &str) -> Option<Decibels> {
    let lowercase_path = path.to_lowercase();
    let matches = USUAL_LEVELS.iter().filter_map(|(keyword, level)| Some((lowercase_path.rfind(keyword)?, *level)));
    matches.max_by_key(|(offset, _)| *offset).map(|(_, level)| level)
}

impl TemplateLibrary {
    /// The maximum number of takes in a directory or a file.
    #[doc(alias = "MAX_TAKES")]
    pub const MOST_TAKES: usize = 8192;

    /// Creates an empty library, with which every percept has the root category.
    pub fn new() -> Self {
        Self::default()
    }

    fn from_templates(templates: impl IntoIterator<Item = Template>, selection: FeatureSelection) -> Self {
        let mut library = Self { selection, ..Self::default() };
        for template in templates {
            library.push_template(template);
        }
        library
    }

    /// Adds a sound, or another take of a sound. Each of the first four seconds of a sustained sound becomes a take.
    ///
    /// `usual_level` is the reference level at 1 m, from which listeners estimate distance. The default comes from
    /// [`USUAL_LEVELS`], or else is 70 dB.
    pub fn add(&mut self, path: &str, packets: &Packets, usual_level: Option<Decibels>) {
        let reference_level = usual_level
            .filter(|level| level.0.is_finite())
            .or_else(|| find_keyword_level(path))
            .unwrap_or(DEFAULT_REFERENCE_LEVEL);
        let is_sustained = |window: &[Bands]| {
            window.len() == WINDOW_PACKETS && window.iter().any(|packet| packet.sum() >= SUSTAINED_ENERGY_FRACTION)
        };
        for (index, window) in packets.bands().chunks(WINDOW_PACKETS).take(MAX_TEMPLATE_SECONDS).enumerate() {
            if index == 0 || is_sustained(window) {
                self.push_template(Template::new(path, reference_level, window.to_vec()));
            }
        }
    }

    fn push_template(&mut self, mut template: Template) {
        let index = self.templates.len();
        for (sketches, pool_size) in self.sketches.iter_mut().zip(POOL_SIZES) {
            sketches.resize((index + 1).next_multiple_of(BATCH_SIZE), [Bands::ZERO; SKETCH_ROWS]);
            sketches[index] = build_sketch(&template.packets, pool_size);
        }
        // The takes of a sound share one allocation of their path, so that paths can be compared by pointer.
        let entry = self.takes_by_path.entry(template.path.clone());
        template.path = entry.key().clone();
        self.templates.push(template);
        let takes = entry.or_default();
        takes.push(index);
        for take in takes {
            self.templates[*take].variability.take();
        }
    }

    /// Returns whether no sound is in a category.
    pub fn is_flat(&self) -> bool {
        self.paths().all(|path| !path.contains('/'))
    }

    /// Sets the reference level at 1 m of all sounds in a category.
    #[doc(alias = "set_reference_level")]
    pub fn set_usual_level(&mut self, category: &str, level: Decibels) -> Result<(), LibraryError> {
        if !(0.0..=200.0).contains(&level.0) {
            return Err(LibraryError::LevelOutOfRange { level });
        }
        if !self.paths().any(|path| is_in_category(path, category)) {
            let categories =
                self.paths().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]));
            let suggestion = format_suggestion_suffix(category, categories);
            return Err(LibraryError::UnknownCategory { category: category.to_owned(), suggestion });
        }
        for template in self.templates.iter_mut().filter(|template| is_in_category(&template.path, category)) {
            template.reference_level = level;
        }
        Ok(())
    }

    /// Returns the reference level at 1 m of the sound with this path.
    #[doc(alias = "reference_level")]
    pub fn usual_level(&self, path: &str) -> Option<Decibels> {
        let first_take = *self.takes_by_path.get(path)?.first()?;
        Some(self.templates[first_take].reference_level)
    }

    /// Returns the path of each take, in the order in which the takes were added.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.templates.iter().map(|template| &*template.path)
    }

    #[inline(always)]
    pub(crate) fn template(&self, index: usize) -> &Template {
        &self.templates[index]
    }

    /// Returns the distance from a template to the nearest other take of the same sound, or 0 if there is none.
    ///
    /// It takes one DTW for each other take, so it is computed when the template is first the best match, and loading
    /// a library runs no DTW. The distance is not symmetric: the later take of each pair is the observation.
    pub(crate) fn take_variability(&self, index: usize) -> f32 {
        let template = &self.templates[index];
        *template.variability.get_or_init(|| {
            let takes = &self.takes_by_path[&template.path];
            let position = takes.partition_point(|take| *take < index);
            let earlier_distances = self.compare_templates(template, &takes[..position]);
            let later_distances =
                takes[position + 1..].iter().flat_map(|take| self.compare_templates(&self.templates[*take], &[index]));
            let distances = earlier_distances.into_iter().chain(later_distances);
            distances.fold(0.0, |nearest, distance| if nearest > 0.0 { nearest.min(distance) } else { distance })
        })
    }

    /// Returns the distances from a noise-free observation of `observed` to the templates at `indices`.
    fn compare_templates(&self, observed: &Template, indices: &[usize]) -> Vec<f32> {
        let peak_energy = observed.packets.iter().map(|packet| packet.sum()).fold(0.0, f32::max);
        let noise_floor = Bands::even(peak_energy * COMPARISON_NOISE_FLOOR);
        self.compute_distances(&Observation::anechoic(&observed.packets, noise_floor), indices)
    }

    /// Returns the DTW distances from `observation` to the templates at `indices`.
    fn compute_distances(&self, observation: &Observation<'_>, indices: &[usize]) -> Vec<f32> {
        let mut distances = Vec::with_capacity(indices.len());
        dispatch!(Level::new(), simd => {
            let mut rows = QueryRows::new();
            let query = Query::new(simd, &mut rows, observation, |frame| self.selection.frame_weights(frame));
            for batch in indices.chunks(BATCH_SIZE) {
                distances.extend(&query.warped_distances(self.batch_packets(batch))[..batch.len()]);
            }
        });
        distances
    }
}

#[cfg(test)]
mod tests;
