//! Tests of AIFF files, which are assembled here from the AIFF 1.3 specification.

use std::assert_matches;
use std::f32::consts::FRAC_1_SQRT_2;

use hearken_core::clip::LoopDirection;

use super::{create_origin, get_load_error, load_bytes};
use crate::DecodeError;

fn build_chunk(id: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [id, &(body.len() as u32).to_be_bytes(), body, &[0][..body.len() % 2]].concat()
}

/// Builds a file of 8-bit samples at 8 kHz.
fn build_aiff(channel_count: u8, samples: &[u8], chunks: &[Vec<u8>]) -> Vec<u8> {
    let frame_count = samples.len() as u8 / channel_count;
    let sample_rate = [0x40, 0x0b, 0xfa, 0, 0, 0, 0, 0, 0, 0];
    let common = build_chunk(b"COMM", &[&[0, channel_count, 0, 0, 0, frame_count, 0, 8][..], &sample_rate].concat());
    let sound = build_chunk(b"SSND", &[&[0; 8], samples].concat());
    build_chunk(b"FORM", &[&b"AIFF"[..], &common, &sound, &chunks.concat()].concat())
}

#[test]
fn instrument_loop_lies_between_its_markers() {
    // Markers 7, 8 and 9 are at frames 1, 3 and 6. Their names have an even, an odd and a zero length.
    let markers = build_chunk(b"MARK", b"\0\x03\0\x07\0\0\0\x01\x02ab\0\0\x08\0\0\0\x03\x01c\0\x09\0\0\0\x06\0\0");
    for (sustain_loop, release_loop, expected_range, expected_direction) in [
        ([1, 8, 9], [1, 7, 8], Some(3..6), LoopDirection::Forward),
        ([2, 7, 9], [0, 0, 0], Some(1..6), LoopDirection::PingPong),
        ([0, 8, 9], [1, 7, 8], Some(1..3), LoopDirection::Forward),
        ([1, 7, 5], [0, 7, 8], None, LoopDirection::Forward),
    ] {
        let loops = [sustain_loop, release_loop].map(|fields| fields.map(u16::to_be_bytes).concat()).concat();
        let instrument = build_chunk(b"INST", &[&[60, 0, 0, 127, 1, 127, 0, 0][..], &loops].concat());
        let clip = load_bytes(&build_aiff(1, &[0; 10], &[instrument, markers.clone()]));
        assert_eq!((clip.loop_range, clip.loop_direction), (expected_range, expected_direction));
    }
}

#[test]
fn channel_chunk_determines_downmix() {
    // Frame `n` has an impulse of -1 in channel `n`.
    let build_file = |fields: &[u32]| {
        let body: Vec<u8> = fields.iter().flat_map(|field| field.to_be_bytes()).collect();
        build_aiff(3, &[0x80, 0, 0, 0, 0x80, 0, 0, 0, 0x80], &[build_chunk(b"CHAN", &body)])
    };
    let centre_left_right_tag = [114 << 16 | 3, 0, 0];
    let left_right_lfe_bitmap = [1 << 16, 0b1011, 0];
    let right_lfe_left_labels = [&[0, 0, 3][..], &[2, 0, 0, 0, 0], &[4, 0, 0, 0, 0], &[1, 0, 0, 0, 0]].concat();
    for (fields, expected_left) in [
        (&centre_left_right_tag[..], [-FRAC_1_SQRT_2, -1.0, 0.0]),
        (&left_right_lfe_bitmap, [-1.0, 0.0, 0.0]),
        (&right_lfe_left_labels, [0.0, 0.0, -1.0]),
    ] {
        assert_eq!(load_bytes(&build_file(fields)).channels()[0], expected_left);
    }
    assert_matches!(get_load_error(&create_origin(&build_file(&[107 << 16 | 4, 0, 0]))), DecodeError::Ambisonic);
}
