//! Block copies to and from a ring buffer.

/// Writes `samples` from the index `position`, and returns the index after them.
#[inline(always)]
pub fn write_samples(ring: &mut [f32], position: usize, samples: &[f32]) -> usize {
    let (before_wrap, after_wrap) = samples.split_at(samples.len().min(ring.len() - position));
    ring[position..position + before_wrap.len()].copy_from_slice(before_wrap);
    ring[..after_wrap.len()].copy_from_slice(after_wrap);
    (position + samples.len()) % ring.len()
}

/// Fills `samples` from `delay_frames` before the index `position`.
#[inline(always)]
pub fn read_samples(ring: &[f32], position: usize, delay_frames: usize, samples: &mut [f32]) {
    let start = if delay_frames > position { position + ring.len() - delay_frames } else { position - delay_frames };
    let (before_wrap, after_wrap) = samples.split_at_mut(samples.len().min(ring.len() - start));
    before_wrap.copy_from_slice(&ring[start..start + before_wrap.len()]);
    after_wrap.copy_from_slice(&ring[..after_wrap.len()]);
}
