//! Tests of whole files, which are assembled from their formats' specifications or read from `fixtures/`.

mod aiff;
mod compressed;
mod loop_tags;
mod wav;

use std::f64::consts::TAU;
use std::path::Path;

use hearken_core::clip::{Clip, Origin, SeekMethod, Store};

use crate::{AudioFileError, DecodeError, Decoder, load_for_script};

fn read_fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)).unwrap()
}

fn create_origin(bytes: &[u8]) -> Origin {
    Origin { path: "test.wav".into(), store: Store::Memory(bytes.into()) }
}

fn load_bytes(bytes: &[u8]) -> Clip {
    load_for_script(&create_origin(bytes), false).unwrap()
}

fn get_load_error(origin: &Origin) -> DecodeError {
    match load_for_script(origin, false).err() {
        Some(AudioFileError::Decode { source, .. }) => source,
        other => panic!("expected a decode error, got {other:?}"),
    }
}

/// Asserts that `samples` is the sum of the fixtures' tones, where channel `n` has the gain `gains[n]`.
#[track_caller]
fn assert_tones(samples: &[f32], sample_rate: u32, gains: &[f32], max_rms_error: f64) {
    let compute_sample = |frame: usize| -> f64 {
        let phase = TAU * 100.0 * frame as f64 / f64::from(sample_rate);
        (1..).zip(gains).map(|(harmonic, gain)| 0.1 * f64::from(*gain) * (f64::from(harmonic) * phase).sin()).sum()
    };
    let errors = samples.iter().enumerate().map(|(frame, sample)| f64::from(*sample) - compute_sample(frame));
    let rms_error = (errors.map(|error| error * error).sum::<f64>() / samples.len() as f64).sqrt();
    assert!(rms_error < max_rms_error, "the RMS error is {rms_error}");
}

/// Asserts that a stream has `expected_methods`, and returns the same samples after a seek as a complete decode.
#[track_caller]
fn assert_exact_seeks(origin: &Origin, expected_methods: &[SeekMethod]) {
    let mut decoder = Decoder::open(origin).unwrap();
    let channels = decoder.read_planar(usize::MAX).unwrap();
    let stream = decoder.into_stream();
    assert_eq!(stream.segments.iter().map(|segment| segment.seek_method).collect::<Vec<_>>(), expected_methods);

    let frame_count = channels[0].len();
    for start in [1, frame_count / 2, frame_count * 7 / 8, frame_count - 1, frame_count] {
        let mut decoder = Decoder::open_stream(&stream).unwrap();
        decoder.skip_to(start).unwrap();
        let expected: Vec<_> = channels.iter().map(|channel| &channel[start..frame_count.min(start + 3000)]).collect();
        assert!(decoder.read_planar(3000).unwrap() == expected, "the samples differ after a seek to frame {start}");
    }
}
