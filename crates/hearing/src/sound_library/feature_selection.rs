//! Selects the bands and frames whose distances agree best with the category tree (SPREAD's Algorithm 1).

use std::collections::BTreeMap;
use std::ops::Range;

use hearken_core::bands::{BAND_COUNT, Bands};
use hearken_core::rng::Chance;
use hearken_core::text::category_path::common_ancestor;

use super::{LibraryError, Similarities, TemplateLibrary};
use crate::units::WINDOW_PACKETS;

/// The number of iterations of the random search.
const ITERATION_COUNT: usize = 120;
/// The search evaluates each selection on about this many templates at most.
const MAX_SAMPLE_SIZE: usize = 128;
/// Templates are sampled in runs of this length, since adjacent templates are usually in the same category.
const SAMPLE_RUN_LENGTH: usize = 4;
/// This many leading frames are always selected, since a listener's first reaction can depend on them alone.
pub const REQUIRED_FRAME_COUNT: usize = 2;

/// The bands and the frames (packets of a window) that recognition uses.
#[derive(Clone, Copy)]
pub struct FeatureSelection {
    band_mask: u64,
    frame_mask: u64,
    /// `band_mask` as weights of 0 or 1.
    band_weights: Bands,
}

impl Default for FeatureSelection {
    fn default() -> Self {
        Self::from_masks((1 << BAND_COUNT) - 1, (1 << WINDOW_PACKETS) - 1)
    }
}

fn mask_to_indices(mask: u64) -> impl Iterator<Item = usize> {
    (0..64).filter(move |index| mask >> index & 1 == 1)
}

/// Returns `None` if `indices` is empty or has an index that is not below `limit`.
fn indices_to_mask(indices: &[usize], limit: usize) -> Option<u64> {
    let is_valid = !indices.is_empty() && indices.iter().all(|index| *index < limit);
    is_valid.then(|| indices.iter().fold(0, |mask, index| mask | 1 << index))
}

/// Returns a mask with `count` of `total` bits evenly spaced, starting at `phase` times the spacing.
fn build_even_mask(count: usize, total: usize, phase: f64) -> u64 {
    (0..count).map(|index| 1 << ((index as f64 + phase) * total as f64 / count as f64) as usize).sum()
}

/// Clears one random set bit and sets one random clear bit, both within `range`.
fn mutate_mask(mask: u64, range: Range<usize>, rng: &mut Chance) -> u64 {
    let set_bits: Vec<_> = mask_to_indices(mask).filter(|index| range.contains(index)).collect();
    let clear_bits: Vec<_> = mask_to_indices(!mask).filter(|index| range.contains(index)).collect();
    if set_bits.is_empty() || clear_bits.is_empty() {
        return mask;
    }
    let bit_to_clear = set_bits[rng.other_than(set_bits.len(), None)];
    let bit_to_set = clear_bits[rng.other_than(clear_bits.len(), None)];
    mask ^ (1 << bit_to_clear) ^ (1 << bit_to_set)
}

impl FeatureSelection {
    fn from_masks(band_mask: u64, frame_mask: u64) -> Self {
        Self { band_mask, frame_mask, band_weights: Bands(std::array::from_fn(|band| (band_mask >> band & 1) as f32)) }
    }

    /// Returns `None` if either list is empty or has an index that is out of range.
    pub fn from_indices(bands: &[usize], frames: &[usize]) -> Option<Self> {
        Some(Self::from_masks(indices_to_mask(bands, BAND_COUNT)?, indices_to_mask(frames, WINDOW_PACKETS)?))
    }

    pub fn bands(self) -> impl Iterator<Item = usize> {
        mask_to_indices(self.band_mask)
    }

    pub fn band_count(&self) -> u32 {
        self.band_mask.count_ones()
    }

    pub fn frames(self) -> impl Iterator<Item = usize> {
        mask_to_indices(self.frame_mask)
    }

    /// Returns the weight, 0 or 1, of each band in one frame.
    #[inline(always)]
    pub fn frame_weights(&self, frame: usize) -> Bands {
        self.band_weights * (self.frame_mask >> frame & 1) as f32
    }
}

struct SoundPair<'a> {
    common_category: &'a str,
    /// The number of edges between the two sounds in the category tree.
    tree_distance: f64,
    acoustic_distance: f64,
}

impl TemplateLibrary {
    /// Returns the cost that [`Self::select`] minimizes: the RMS difference between the acoustic distances and the
    /// tree distances of all pairs of sounds, plus the mean acoustic distance within a category. Both kinds of
    /// distance are normalized to a mean of 1.
    #[doc(alias = "selection_cost")]
    pub fn disagreement(&self) -> f64 {
        let Similarities { names, values } = self.similarities();
        let depth = |path: &str| path.split_terminator('/').count() as f64;
        let mut pairs = Vec::new();
        for (row, row_name) in names.iter().enumerate() {
            for (column, column_name) in names[..row].iter().enumerate() {
                let common_category = common_ancestor(row_name, column_name);
                pairs.push(SoundPair {
                    common_category,
                    tree_distance: depth(row_name) + depth(column_name) - 2.0 * depth(common_category),
                    acoustic_distance: 1.0 - f64::from(values[row * names.len() + column]),
                });
            }
        }
        let pair_count = pairs.len().max(1) as f64;
        let tree_mean = (pairs.iter().map(|pair| pair.tree_distance).sum::<f64>() / pair_count).max(1e-9);
        let acoustic_mean = (pairs.iter().map(|pair| pair.acoustic_distance).sum::<f64>() / pair_count).max(1e-9);

        let mut squared_error_sum = 0.0;
        let mut category_totals = BTreeMap::<&str, (f64, f64)>::new();
        for pair in pairs {
            let acoustic_distance = pair.acoustic_distance / acoustic_mean;
            squared_error_sum += (pair.tree_distance / tree_mean - acoustic_distance).powi(2);
            let (sum, count) = category_totals.entry(pair.common_category).or_default();
            *sum += acoustic_distance;
            *count += 1.0;
        }
        let category_mean_sum: f64 = category_totals.values().map(|(sum, count)| sum / count).sum();
        (squared_error_sum / pair_count).sqrt() + category_mean_sum / category_totals.len().max(1) as f64
    }

    /// Feature selection: restricts recognition to `band_count` of the 16 bands and `frame_count` of the 50 packets
    /// in a second. A random search starts from an evenly spaced selection and minimizes [`Self::disagreement`].
    #[doc(alias = "select_features")]
    pub fn select(&mut self, band_count: usize, frame_count: usize, seed: u64) -> Result<(), LibraryError> {
        if !(1..=BAND_COUNT).contains(&band_count) || !(REQUIRED_FRAME_COUNT..=WINDOW_PACKETS).contains(&frame_count) {
            return Err(LibraryError::SelectionOutOfRange { band_count, frame_count });
        }
        let optional_frames = REQUIRED_FRAME_COUNT..WINDOW_PACKETS;
        let optional_mask = build_even_mask(frame_count - REQUIRED_FRAME_COUNT, optional_frames.len(), 0.0);
        let frame_mask = optional_mask << REQUIRED_FRAME_COUNT | ((1 << REQUIRED_FRAME_COUNT) - 1);
        let mut best = FeatureSelection::from_masks(build_even_mask(band_count, BAND_COUNT, 0.5), frame_mask);

        let run_stride = self.templates.len().div_ceil(MAX_SAMPLE_SIZE).max(1);
        let runs = self.templates.chunks(SAMPLE_RUN_LENGTH).step_by(run_stride);
        let mut sample = Self::from_templates(runs.flatten().cloned(), best);
        let mut best_cost = sample.disagreement();
        let mut rng = Chance::new(seed);
        for iteration in 0..ITERATION_COUNT {
            let FeatureSelection { mut band_mask, mut frame_mask, .. } = best;
            if iteration % 2 == 0 {
                band_mask = mutate_mask(band_mask, 0..BAND_COUNT, &mut rng);
            } else {
                frame_mask = mutate_mask(frame_mask, optional_frames.clone(), &mut rng);
            }
            if band_mask == best.band_mask && frame_mask == best.frame_mask {
                continue;
            }
            sample.selection = FeatureSelection::from_masks(band_mask, frame_mask);
            let cost = sample.disagreement();
            if cost < best_cost {
                best = sample.selection;
                best_cost = cost;
            }
        }
        *self = Self::from_templates(std::mem::take(&mut self.templates), best);
        Ok(())
    }

    /// Returns the indices of the bands and of the frames that recognition uses, each counted from 0.
    pub fn selected(&self) -> [Vec<usize>; 2] {
        [self.selection.bands().collect(), self.selection.frames().collect()]
    }
}
