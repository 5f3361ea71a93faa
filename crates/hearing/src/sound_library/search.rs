//! Nearest-neighbour search. All templates are compared as sketches, which have a low time resolution, and the best
//! few are then compared by dynamic time warping.

use arrayvec::ArrayVec;
use fearless_simd::Simd;
use hearken_core::bands::Bands;

use super::TemplateLibrary;
use super::search_cache::{CachedSearch, NEAREST_COUNT, SearchCache};
use crate::dtw::{BATCH_SIZE, Observation, Query, QueryRows, ReverbTail};

/// The maximum number of rows in a sketch.
pub const SKETCH_ROWS: usize = 6;
/// The numbers of packets that can be averaged into one row of a sketch.
pub const POOL_SIZES: [usize; 4] = [1, 2, 4, 8];
/// The maximum number of templates that are compared by DTW. A library of at most this size needs no sketches.
const SHORTLIST_SIZE: usize = 3 * BATCH_SIZE;
/// With fewer selected bands, sketches do not discriminate, so every template is compared by DTW.
const MIN_SKETCH_BAND_COUNT: u32 = 6;
/// DTW stops when the next sketch's distance exceeds that of the best match's sketch by this factor.
const PRUNING_RATIO: f32 = 1.5;

pub type Sketch = [Bands; SKETCH_ROWS];
type Shortlist = ArrayVec<usize, SHORTLIST_SIZE>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SketchShape {
    pool_size: usize,
    row_count: usize,
}

pub struct Ranking {
    /// The distance of each template. Outside the shortlist it is an estimate, and never less than the best distance.
    pub distances: Vec<f32>,
    /// The indices of the templates that were compared by DTW, nearest first.
    pub shortlist: Shortlist,
    /// The signal-to-noise energy ratio of the observation.
    pub snr: f32,
    /// The band gains that fit the nearest template to the observation.
    pub gains: Bands,
}

/// Returns the mean of the `pool_size` packets of one row.
#[inline(always)]
fn pool_row(row: usize, pool_size: usize, get_packet: impl Fn(usize) -> Bands) -> Bands {
    let mut sum = Bands::ZERO;
    for index in row * pool_size..(row + 1) * pool_size {
        sum += get_packet(index);
    }
    sum * (pool_size as f32).recip()
}

#[inline(always)]
pub fn build_sketch(packets: &[Bands], pool_size: usize) -> Sketch {
    let mut sketch = [Bands::ZERO; SKETCH_ROWS];
    for (row, output) in sketch.iter_mut().enumerate().take(packets.len().div_ceil(pool_size)) {
        *output = pool_row(
            row,
            pool_size,
            #[inline(always)]
            |index| *packets.get(index).unwrap_or(&Bands::ZERO),
        );
    }
    sketch
}

/// Returns the reverberation at the time resolution of a sketch, where one step is `pool_size` packets.
#[inline(always)]
fn pool_reverb(reverb: ReverbTail, pool_size: usize) -> ReverbTail {
    // The mean fraction of a tail that starts within a row and remains at the end of that row. The wet fraction is
    // chosen so that the pooled model carries the same energy into later rows.
    let remaining_fraction =
        (1..=pool_size).map(|age| reverb.decay_coefficient.powi(age as i32)).sum::<f32>() / pool_size as f32;
    let decay_coefficient = reverb.decay_coefficient.powi(pool_size as i32);
    let wet_fraction = (reverb.wet_fraction * remaining_fraction / decay_coefficient.max(1e-6)).min(1.0);
    ReverbTail { wet_fraction, decay_coefficient }
}

/// Returns the `COUNT` of `indices` that have the smallest `distances`, in ascending order of distance.
#[inline(always)]
fn select_nearest<const COUNT: usize>(
    distances: &[f32],
    indices: impl IntoIterator<Item = usize>,
) -> ArrayVec<usize, COUNT> {
    // The bits of a non-negative float sort in the same order as its value, so a key is the bits and then the index.
    let mut keys = [u64::MAX; COUNT];
    for index in indices {
        let key = u64::from(distances[index].to_bits()) << 32 | index as u64;
        if key < keys[COUNT - 1] {
            // Branchless insertion: each element becomes the median of its predecessor, itself and the key.
            for rank in (1..COUNT).rev() {
                keys[rank] = keys[rank].min(keys[rank - 1].max(key));
            }
            keys[0] = keys[0].min(key);
        }
    }
    keys.iter().take(distances.len()).map(|key| *key as u32 as usize).collect()
}

/// Compares `query` with the nearest templates of `search` only, and scales the other cached distances to match.
#[inline(always)]
fn reuse_search<S: Simd>(search: &CachedSearch, query: &Query<'_, S>, sketches: &[Sketch]) -> (Vec<f32>, Shortlist) {
    let mut nearest_distances = [0.0; NEAREST_COUNT];
    for (output, [a, b, c, d]) in nearest_distances.as_chunks_mut().0.iter_mut().zip(search.nearest.as_chunks().0) {
        *output = query.approximate_distances([&sketches[*a], &sketches[*b], &sketches[*c], &sketches[*d]]);
    }
    let cached_sum: f32 = search.nearest.iter().map(|index| search.distances[*index]).sum();
    let scale = nearest_distances.iter().sum::<f32>() / cached_sum.max(1e-9);
    let mut distances: Vec<f32> = search.distances.iter().map(|distance| distance * scale).collect();
    for (index, distance) in search.nearest.iter().zip(nearest_distances) {
        distances[*index] = distance;
    }
    let shortlist = select_nearest(&distances, search.nearest.iter().copied());
    (distances, shortlist)
}

impl TemplateLibrary {
    /// Returns the distance from the observation's sketch to each template's sketch, and the shortlist.
    #[inline(always)]
    fn compare_sketches<S: Simd>(
        &self,
        simd: S,
        rows: &mut QueryRows<S>,
        observation: &Observation<'_>,
        cache: &mut SearchCache,
    ) -> (Vec<f32>, Shortlist) {
        let packet_count = observation.packets.len();
        let pool_index =
            POOL_SIZES.iter().position(|size| packet_count / size <= SKETCH_ROWS).unwrap_or(POOL_SIZES.len() - 1);
        let pool_size = POOL_SIZES[pool_index];
        let row_count = SKETCH_ROWS.min(packet_count / pool_size);
        let shape = SketchShape { pool_size, row_count };
        let packets = build_sketch(observation.packets, pool_size);
        let interference = build_sketch(observation.interference, pool_size);
        let pooled_observation = Observation {
            packets: &packets[..row_count],
            interference: &interference[..row_count.min(observation.interference.len())],
            reverb: pool_reverb(observation.reverb, pool_size),
            ..*observation
        };
        let query = Query::new(
            simd,
            rows,
            &pooled_observation,
            #[inline(always)]
            |row| {
                pool_row(
                    row,
                    pool_size,
                    #[inline(always)]
                    |frame| self.selection.frame_weights(frame),
                )
            },
        );
        let sketches = &self.sketches[pool_index];
        if let Some(search) = cache.find_similar(shape, &query) {
            return reuse_search(search, &query, sketches);
        }

        let mut distances = vec![0.0; sketches.len()];
        for (output, [a, b, c, d]) in distances.as_chunks_mut().0.iter_mut().zip(sketches.as_chunks().0) {
            *output = query.approximate_distances([a, b, c, d]);
        }
        distances.truncate(self.templates.len());
        let nearest = select_nearest::<NEAREST_COUNT>(&distances, 0..distances.len());
        let shortlist = nearest[..SHORTLIST_SIZE].iter().copied().collect();
        // A library with fewer than `NEAREST_COUNT` templates is not cached.
        if let Ok(nearest) = nearest.into_inner() {
            let mut fingerprint = [Bands::ZERO; SKETCH_ROWS];
            query.write_fingerprint(&mut fingerprint);
            cache.insert(CachedSearch { shape, fingerprint, distances: distances.clone(), nearest });
        }
        (distances, shortlist)
    }

    /// Ranks the templates by their distance from `observation`. Returns `None` if the library is empty.
    #[inline(always)]
    pub(crate) fn search<S: Simd>(
        &self,
        simd: S,
        observation: &Observation<'_>,
        cache: &mut SearchCache,
    ) -> Option<Ranking> {
        let mut rows = QueryRows::new();
        let template_count = self.templates.len();
        let (mut distances, mut shortlist) = if template_count <= SHORTLIST_SIZE {
            (vec![1.0; template_count], (0..template_count).collect())
        } else if self.selection.band_count() < MIN_SKETCH_BAND_COUNT {
            let distances = self.compute_distances(observation, &Vec::from_iter(0..template_count));
            let shortlist = select_nearest(&distances, 0..template_count);
            (distances, shortlist)
        } else {
            self.compare_sketches(simd, &mut rows, observation, cache)
        };

        let query = Query::new(
            simd,
            &mut rows,
            observation,
            #[inline(always)]
            |frame| self.selection.frame_weights(frame),
        );
        let mut exact_distances = [0.0; SHORTLIST_SIZE];
        let mut compared_count = 0;
        let mut best_rank = 0;
        while let Some(next) = shortlist.get(compared_count)
            && (compared_count == 0 || distances[*next] <= PRUNING_RATIO * distances[shortlist[best_rank]])
        {
            let batch = &shortlist[compared_count..shortlist.len().min(compared_count + BATCH_SIZE)];
            exact_distances[compared_count..][..BATCH_SIZE]
                .copy_from_slice(&query.warped_distances(self.batch_packets(batch)));
            compared_count += batch.len();
            best_rank = (0..compared_count)
                .fold(0, |best, rank| if exact_distances[rank] < exact_distances[best] { rank } else { best });
        }
        shortlist.truncate(compared_count);

        // The estimates are scaled so that they agree with DTW on average over the compared templates.
        let estimated_sum: f32 = shortlist.iter().map(|index| distances[*index]).sum();
        let scale = exact_distances[..compared_count].iter().sum::<f32>() / estimated_sum.max(1e-9);
        let best_distance = exact_distances[best_rank];
        for distance in &mut distances {
            *distance = (*distance * scale).max(best_distance);
        }
        for (index, distance) in shortlist.iter().zip(exact_distances) {
            distances[*index] = distance;
        }
        shortlist.sort_by(|left, right| distances[*left].total_cmp(&distances[*right]));
        let gains = query.fit_template(&self.templates[*shortlist.first()?].packets);
        Some(Ranking { distances, shortlist, snr: query.snr, gains })
    }

    /// Returns the packets of the templates at `indices`, padded to a batch with empty templates.
    #[inline(always)]
    pub(super) fn batch_packets(&self, indices: &[usize]) -> [&[Bands]; BATCH_SIZE] {
        std::array::from_fn(|lane| indices.get(lane).map_or(&[][..], |index| &self.templates[*index].packets))
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use hearken_core::dispatch;
    use hearken_core::rng::Chance;
    use proptest::prelude::*;

    use super::*;
    use crate::sound_library::{DEFAULT_REFERENCE_LEVEL, FeatureSelection, Template};
    use crate::test_support::property_config;
    use crate::units::WINDOW_PACKETS;

    #[test]
    fn single_band_search_finds_templates_whose_sketches_are_identical() {
        let mut rng = Chance::new(1);
        let random_rhythm = |index: usize| {
            let energies = (0..WINDOW_PACKETS / 2).map(|_| rng.fraction() as f32);
            let packets = energies.flat_map(|energy| [energy, 1.0 - energy].map(Bands::even)).collect();
            Template::new(&index.to_string(), DEFAULT_REFERENCE_LEVEL, packets)
        };
        let selection = FeatureSelection::from_indices(&[4], &Vec::from_iter(0..WINDOW_PACKETS)).unwrap();
        let library = TemplateLibrary::from_templates((0..4 * SHORTLIST_SIZE).map(random_rhythm), selection);
        for (index, template) in library.templates.iter().enumerate() {
            let observation = Observation::anechoic(&template.packets, Bands::even(1e-4));
            let ranking =
                dispatch!(Level::new(), simd => library.search(simd, &observation, &mut SearchCache::default()));
            assert_eq!(ranking.unwrap().shortlist[0], index);
        }
    }

    proptest! {
        #![proptest_config(property_config())]

        #[test]
        fn nearest_selection_matches_a_stable_sort(distances in prop::collection::vec(0.0_f32..2.0, 0..40)) {
            let mut expected = Vec::from_iter(0..distances.len());
            expected.sort_by(|left, right| distances[*left].total_cmp(&distances[*right]));
            expected.truncate(12);
            prop_assert_eq!(select_nearest::<12>(&distances, 0..distances.len()).to_vec(), expected);
        }
    }
}
