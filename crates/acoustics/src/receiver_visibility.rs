//! Tests receivers against traced beams.
//!
//! A long rectangle may contain many receivers, of which a beam covers few. Receivers are therefore tested in SIMD
//! groups, without branching on the result.

use fearless_simd::Simd;
use hearken_core::dsp::simd::iter_lanes;

use crate::beam_tracer::BeamTracer;
use crate::branchless_vec::BranchlessVec;
use crate::receivers::{GROUP_SIZE, Receivers};

/// The receivers of one group that one query's beam covers.
#[derive(Clone, Copy, Default)]
pub(crate) struct VisibilityMask {
    pub query_index: u32,
    first_slot: u32,
    /// Bit `i` is set if the receiver in slot `first_slot + i` is visible.
    bits: u16,
}

impl VisibilityMask {
    #[inline(always)]
    pub fn visible_slots(self) -> impl Iterator<Item = usize> {
        iter_lanes(self.bits).map(move |lane| self.first_slot as usize + lane)
    }
}

/// Buffers that are reused between batches of queries.
#[derive(Default)]
pub(crate) struct ReceiverVisibility {
    /// Pairs of a step index and the range of untested receiver slots in that step's rectangle.
    pending: BranchlessVec<(u32, [u32; 2])>,
    masks: BranchlessVec<VisibilityMask>,
}

impl ReceiverVisibility {
    /// Returns the non-empty masks for all of `tracer`'s steps. A receiver is omitted if the query's path to it would
    /// not be below the receiver's length bound.
    #[inline(always)]
    pub fn find_visible<S: Simd>(&mut self, simd: S, tracer: &BeamTracer, receivers: &Receivers) -> &[VisibilityMask] {
        let steps = tracer.steps();
        let pending = self.pending.reserve_spare(steps.len());
        let mut pending_count = 0;
        for (step_index, step) in (0..).zip(steps) {
            let [start, end] = receivers.slots_in_rect(step.rect);
            pending[pending_count] = (step_index, [start, end]);
            pending_count += usize::from(start < end);
        }
        self.masks.count = 0;
        // Each pass tests one group for each pending step, and compacts the steps with more groups in place.
        while pending_count > 0 {
            let masks = self.masks.reserve_spare(pending_count);
            let mut mask_count = 0;
            for index in 0..std::mem::take(&mut pending_count) {
                let (step_index, [start, end]) = pending[index];
                let (points, length_bounds) = receivers.load_group(simd, start);
                let step = &steps[step_index as usize];
                let bits = tracer.test_points(step, points, length_bounds) & ((1 << (end - start).min(GROUP_SIZE)) - 1);
                masks[mask_count] = VisibilityMask { query_index: step.query_index, first_slot: start, bits };
                pending[pending_count] = (step_index, [start + GROUP_SIZE, end]);
                mask_count += usize::from(bits != 0);
                pending_count += usize::from(start + GROUP_SIZE < end);
            }
            self.masks.count += mask_count;
        }
        self.masks.as_slice()
    }
}
