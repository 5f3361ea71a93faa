//! Converts a planar mix to interleaved frames with any channel count.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use hearken_core::dsp::signal::Block;

/// Fills `output` from frame `start` of `speakers`. The mix is downmixed if `channel_count` is too small for it, and
/// surplus channels are silent.
pub fn interleave(speakers: &[Block], start: usize, output: &mut [f32], channel_count: usize) {
    if let ([left, right], 2) = (speakers, channel_count) {
        let frames = left[start..].iter().zip(&right[start..]);
        for (output_frame, (left, right)) in output.as_chunks_mut().0.iter_mut().zip(frames) {
            *output_frame = [*left, *right];
        }
        return;
    }
    for (offset, output_frame) in (start..).zip(output.chunks_exact_mut(channel_count)) {
        output_frame.fill(0.0);
        let get_stereo_sample = |channel: usize| match speakers {
            // The ITU-R BS.775 downmix is front + (centre + rear) / sqrt(2), whose maximum is 1 + sqrt(2). The
            // reciprocal of that, sqrt(2) - 1, keeps the result within full scale.
            [_, _, centre, ..] => {
                let rear = &speakers[4 + channel];
                (speakers[channel][offset] + FRAC_1_SQRT_2 * (centre[offset] + rear[offset])) * (SQRT_2 - 1.0)
            }
            _ => speakers[channel % speakers.len()][offset],
        };
        match output_frame {
            [mono] => *mono = 0.5 * (get_stereo_sample(0) + get_stereo_sample(1)),
            [_, _, _, _, _, _, ..] if speakers.len() > 2 => {
                for (sample, speaker) in output_frame.iter_mut().zip(speakers) {
                    *sample = speaker[offset];
                }
            }
            _ => output_frame[..2].copy_from_slice(&[get_stereo_sample(0), get_stereo_sample(1)]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert_frame<const N: usize>(levels: &[f32]) -> [f32; N] {
        let speakers: Vec<Block> = levels.iter().map(|&level| [level; _]).collect();
        let mut output = [f32::NAN; N];
        interleave(&speakers, 0, &mut output, N);
        output
    }

    #[test]
    fn channel_counts_are_converted() {
        assert_eq!(convert_frame(&[0.25, 0.75]), [0.5]);
        assert_eq!(convert_frame(&[0.25]), [0.25, 0.25]);
        assert_eq!(convert_frame(&[0.25, 0.75]), [0.25, 0.75, 0.0, 0.0]);
        assert_eq!(convert_frame(&[0.1, 0.2, 0.3, 0.0, 0.5, 0.6]), [0.1, 0.2, 0.3, 0.0, 0.5, 0.6, 0.0, 0.0]);
    }

    #[test]
    fn full_scale_surround_downmixes_to_full_scale() {
        let [left, right] = convert_frame(&[1.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
        assert!((left - 1.0).abs() < 1e-6);
        assert!((right - FRAC_1_SQRT_2 / (1.0 + SQRT_2)).abs() < 1e-6);
    }
}
