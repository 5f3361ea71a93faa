//! Tests that decode WAV files, which are assembled here from the RIFF specification.

use std::assert_matches;
use std::f32::consts::FRAC_1_SQRT_2;

use hearken_core::clip::{Clip, LoopDirection, Origin, SeekMethod};

use super::{assert_exact_seeks, create_origin, get_load_error, load_bytes};
use crate::loading::{PRELOADED_FRAMES, STREAMING_THRESHOLD_FRAMES, load_file};
use crate::{AudioFileError, DecodeError, load_for_bank, load_for_script, read_clip};

const PCM: u16 = 1;
const FLOAT: u16 = 3;
const MU_LAW: u16 = 7;
const IMA_ADPCM: u16 = 0x11;
const EXTENSIBLE: u16 = 0xfffe;
const PCM_GUID: u128 = 0x0100_0000_0000_1000_8000_00aa_0038_9b71;
const AMBISONIC_PCM_GUID: u128 = 0x0100_0000_2107_d311_8644_c8c1_ca00_0000;

fn build_chunk(id: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [id, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

fn build_format_chunk(format: u16, channel_count: u16, sample_rate: u32, bit_depth: u16) -> Vec<u8> {
    let frame_bytes = channel_count * bit_depth.div_ceil(8);
    let fields = [
        &format.to_le_bytes()[..],
        &channel_count.to_le_bytes(),
        &sample_rate.to_le_bytes(),
        &(sample_rate * u32::from(frame_bytes)).to_le_bytes(),
        &frame_bytes.to_le_bytes(),
        &bit_depth.to_le_bytes(),
    ];
    build_chunk(b"fmt ", &fields.concat())
}

/// Builds a `WAVEFORMATEXTENSIBLE` chunk for 16 bits. `guid` has the subformat's bytes in file order.
fn build_extensible_chunk(channel_count: u16, mask: u32, guid: u128) -> Vec<u8> {
    let format = build_format_chunk(EXTENSIBLE, channel_count, 8000, 16);
    build_chunk(b"fmt ", &[&format[8..], &[22, 0, 16, 0], &mask.to_le_bytes(), &guid.to_be_bytes()].concat())
}

fn build_data_chunk(samples: impl IntoIterator<Item = i16>) -> Vec<u8> {
    build_chunk(b"data", &samples.into_iter().flat_map(i16::to_le_bytes).collect::<Vec<_>>())
}

/// The declared RIFF size is 0, which the decoder must tolerate.
fn build_wav(chunks: &[Vec<u8>]) -> Origin {
    create_origin(&[&b"RIFF\0\0\0\0WAVE"[..], &chunks.concat()].concat())
}

fn load_wav(chunks: &[Vec<u8>]) -> Result<Clip, AudioFileError> {
    load_for_script(&build_wav(chunks), false)
}

#[test]
fn stereo_pcm_decodes_after_odd_length_chunk() {
    let data = build_data_chunk([16_384, -32_768, 0, 8192]);
    let clip = load_wav(&[build_format_chunk(PCM, 2, 44_100, 16), build_chunk(b"note", b"abc"), data]).unwrap();
    assert_eq!(clip.sample_rate(), 44_100);
    assert_eq!(clip.channels(), [[0.5, 0.0], [-1.0, 0.25]]);
}

#[test]
fn twelve_bit_pcm_is_left_justified() {
    let clip = load_wav(&[build_format_chunk(PCM, 1, 8000, 12), build_data_chunk([0x4000])]).unwrap();
    assert_eq!(clip.channels(), [[0.5]]);
}

#[test]
fn mu_law_decodes_with_short_format_chunk() {
    // In G.711, code 0xff is 0 and code 0x80 is the maximum, 32124.
    let clip = load_wav(&[build_format_chunk(MU_LAW, 1, 8000, 8), build_chunk(b"data", &[0xff, 0x80])]).unwrap();
    assert_eq!(clip.channels(), [[0.0, 32_124.0 / 32_768.0]]);
}

#[test]
fn non_finite_samples_become_zero() {
    let data = build_chunk(b"data", [f32::NAN, 1.5, f32::INFINITY].map(f32::to_le_bytes).as_flattened());
    assert_eq!(load_wav(&[build_format_chunk(FLOAT, 1, 8000, 32), data]).unwrap().channels(), [[0.0, 1.5, 0.0]]);
}

#[test]
fn surround_downmix_follows_bs_775() {
    // Frame `n` has an impulse in channel `n`.
    let data = build_data_chunk((0..36).map(|index| if index % 7 == 0 { -32_768 } else { 0 }));
    let clip = load_wav(&[build_format_chunk(PCM, 6, 48_000, 16), data]).unwrap();
    let attenuated = -FRAC_1_SQRT_2;
    assert_eq!(clip.channels()[0], [-1.0, 0.0, attenuated, 0.0, attenuated, 0.0]);
    assert_eq!(clip.channels()[1], [0.0, -1.0, attenuated, 0.0, 0.0, attenuated]);
}

#[test]
fn loop_end_is_inclusive_and_clamped_to_clip() {
    for (last_frame, expected) in [(5, Some(2..6)), (99, Some(2..10)), (0, None)] {
        let words: [u32; 15] = [0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 2, last_frame, 0, 0];
        let sampler = build_chunk(b"smpl", words.map(u32::to_le_bytes).as_flattened());
        let clip = load_wav(&[build_format_chunk(PCM, 1, 8000, 16), build_data_chunk([0; 10]), sampler]).unwrap();
        assert_eq!(clip.loop_range, expected);
    }
}

#[test]
fn placeholder_data_size_extends_to_end_of_file() {
    let mut data = build_data_chunk([1, 2, 3]);
    data[4..8].fill(0xff);
    assert_eq!(load_wav(&[build_format_chunk(PCM, 1, 8000, 16), data]).unwrap().frame_count(), 3);
}

#[test]
fn skip_to_is_frame_accurate_with_and_without_seek() {
    let data = build_data_chunk((0..200_000).map(|index| (index % 30_011) as i16));
    assert_exact_seeks(&build_wav(&[build_format_chunk(PCM, 1, 8000, 16), data]), &[SeekMethod::Timestamp]);
}

#[test]
fn long_file_is_streamed_and_measured_to_its_end() {
    let frame_count = STREAMING_THRESHOLD_FRAMES + 1000;
    let mut samples = vec![128; frame_count];
    samples[frame_count - 500..].fill(192);
    let origin = build_wav(&[build_format_chunk(PCM, 1, 8000, 8), build_chunk(b"data", &samples)]);
    let clip = load_for_script(&origin, true).unwrap();
    assert!(clip.stream.is_some());
    assert_eq!((clip.frame_count(), clip.channels()[0].len(), clip.peak_rms()), (frame_count, PRELOADED_FRAMES, 0.5));
}

#[test]
fn truncated_file_error_names_path() {
    let mut data = build_data_chunk([0; 10]);
    data.truncate(12);
    let error = load_wav(&[build_format_chunk(PCM, 1, 8000, 16), data]).unwrap_err();
    assert_matches!(error, AudioFileError::Decode { source: DecodeError::Truncated, .. });
    assert_eq!(error.to_string(), "cannot read test.wav: the file is truncated");
}

#[test]
fn invalid_files_have_distinct_errors() {
    let result = load_wav(&[build_format_chunk(PCM, 1, 999, 16), build_data_chunk([0])]);
    assert_matches!(result, Err(AudioFileError::UnsupportedSampleRate { sample_rate: 999, .. }));

    let origin = build_wav(&[build_format_chunk(PCM, 1, 1000, 16), build_data_chunk([0; 60_001])]);
    assert_matches!(load_file(&origin, false, 60_000).err(), Some(AudioFileError::TooLong { max_minutes: 1, .. }));

    let result = load_wav(&[build_format_chunk(0x1234, 1, 8000, 16), build_data_chunk([0])]);
    assert_matches!(result, Err(AudioFileError::Decode { source: DecodeError::UnsupportedFormat { .. }, .. }));

    let result = read_clip(concat!(env!("CARGO_MANIFEST_DIR"), "/missing.wav").as_ref());
    assert_matches!(result, Err(AudioFileError::Decode { source: DecodeError::Io(_), .. }));
}

#[test]
fn zero_data_size_extends_to_end_of_file_unless_a_chunk_follows() {
    let mut data = build_data_chunk([0x4142; 6]);
    data[4..8].fill(0);
    assert_eq!(load_wav(&[build_format_chunk(PCM, 1, 8000, 16), data]).unwrap().frame_count(), 6);

    let chunks = [build_format_chunk(PCM, 1, 8000, 16), build_data_chunk([]), build_chunk(b"LIST", b"INFO")];
    assert_eq!(load_wav(&chunks).unwrap().frame_count(), 0);
}

#[test]
fn format_chunk_may_have_extra_bytes() {
    let float_format = build_format_chunk(FLOAT, 1, 8000, 32);
    let data = build_chunk(b"data", &0.25_f32.to_le_bytes());
    let clip = load_wav(&[build_chunk(b"fmt ", &[&float_format[8..], &[3, 0, 1, 2, 3]].concat()), data]).unwrap();
    assert_eq!(clip.channels(), [[0.25]]);

    let mut format = build_extensible_chunk(1, 4, PCM_GUID)[8..].to_vec();
    format[16] += 2;
    format.extend([0, 0]);
    assert_eq!(load_wav(&[build_chunk(b"fmt ", &format), build_data_chunk([0x4000])]).unwrap().channels(), [[0.5]]);
}

#[test]
fn rf64_data_size_comes_from_ds64_chunk() {
    let sizes = build_chunk(b"ds64", &[&[0, 4, 2].map(u64::to_le_bytes).concat()[..], &[0; 4]].concat());
    let mut data = build_data_chunk([0x4000, 0x2000]);
    data[4..8].fill(0xff);
    let chunks = [sizes, build_format_chunk(PCM, 1, 8000, 16), data, build_chunk(b"LIST", b"INFO")].concat();
    for signature in [b"RF64", b"BW64"] {
        let file = [&signature[..], b"\xff\xff\xff\xffWAVE", &chunks].concat();
        assert_eq!(load_bytes(&file).channels(), [[0.5, 0.25]]);
    }
}

#[test]
fn rifx_is_big_endian() {
    let file = b"RIFX\0\0\0\x26WAVEfmt \0\0\0\x10\0\x01\0\x01\0\0\x1f\x40\0\0\x3e\x80\0\x02\0\x10data\0\0\0\x02\x40\0";
    let clip = load_bytes(file);
    assert_eq!((clip.sample_rate(), clip.channels()), (8000, &[vec![0.5]][..]));
}

/// Builds an IMA ADPCM file with 505 frames in each 256-byte block. Block `n` has the constant value `n` / 128.
fn build_adpcm_wav(channel_count: u16, data_size: usize, fact_frames: Option<u32>) -> Origin {
    let mut format = build_format_chunk(IMA_ADPCM, channel_count, 8000, 4)[8..].to_vec();
    format[12..14].copy_from_slice(&(256 * channel_count).to_le_bytes());
    format.extend([2, 505].map(u16::to_le_bytes).concat());
    let build_block =
        |index: u8| [[0, index, 0, 0].repeat(channel_count.into()), vec![0; 252 * usize::from(channel_count)]].concat();
    let data: Vec<u8> = (0..128).flat_map(build_block).take(data_size).collect();
    let fact = fact_frames.map_or_default(|frame_count| build_chunk(b"fact", &frame_count.to_le_bytes()));
    build_wav(&[build_chunk(b"fmt ", &format), fact, build_chunk(b"data", &data)])
}

#[test]
fn adpcm_length_follows_fact_chunk_within_last_block() {
    for (channel_count, data_size, fact_frames, expected) in [
        (1, 512, Some(600), 600),
        (1, 512, None, 1010),
        (1, 512, Some(0), 1010),
        (1, 512, Some(5000), 1010),
        // The frame count divided by the channel count, as libsndfile writes it.
        (2, 512, Some(252), 505),
        // The last block is incomplete.
        (1, 256 + 14, None, 505 + 21),
        (2, 512 + 16, None, 505 + 9),
    ] {
        let clip = load_for_script(&build_adpcm_wav(channel_count, data_size, fact_frames), false).unwrap();
        assert_eq!(clip.frame_count(), expected);
        assert_eq!(clip.channels()[0][expected - 1], ((expected - 1) / 505) as f32 / 128.0);
    }
    assert_exact_seeks(&build_adpcm_wav(1, 128 * 256, Some(64_400)), &[SeekMethod::PacketDuration]);
}

#[test]
fn downmix_follows_channel_mask() {
    const GAIN: f32 = FRAC_1_SQRT_2;
    for (mask, expected_left, expected_right) in [
        // 2.1, 4.0 and 6.1.
        (0xb, &[1.0, 0.0, 0.0][..], &[0.0, 1.0, 0.0][..]),
        (0x107, &[1.0, 0.0, GAIN, 0.5], &[0.0, 1.0, GAIN, 0.5]),
        (0x70f, &[1.0, 0.0, GAIN, 0.0, 0.5, GAIN, 0.0], &[0.0, 1.0, GAIN, 0.0, 0.5, 0.0, GAIN]),
        // With no mask, four channels are quadraphonic.
        (0, &[1.0, 0.0, GAIN, 0.0], &[0.0, 1.0, 0.0, GAIN]),
    ] {
        // Frame `n` has an impulse of -1 in channel `n`.
        let count = expected_left.len();
        let data =
            build_data_chunk((0..count * count).map(|index| if index % (count + 1) == 0 { i16::MIN } else { 0 }));
        let clip = load_wav(&[build_extensible_chunk(count as u16, mask, PCM_GUID), data]).unwrap();
        for (actual, expected) in clip.channels().iter().zip([expected_left, expected_right]) {
            assert_eq!(actual.iter().map(|sample| -sample).collect::<Vec<_>>(), expected, "mask {mask:#x}");
        }
    }
}

#[test]
fn ambisonic_file_is_rejected_except_in_a_bank() {
    let data = build_data_chunk([0; 36]);
    let b_format = build_wav(&[build_extensible_chunk(4, 0, AMBISONIC_PCM_GUID), data.clone()]);
    assert_matches!(get_load_error(&b_format), DecodeError::Ambisonic);
    assert_eq!(load_for_bank(&b_format, false).unwrap().frame_count(), 9);

    let track_names = build_chunk(b"iXML", b"<NAME>W</NAME><NAME>Y</NAME><NAME>Z</NAME><NAME>X</NAME>");
    let ambix = build_wav(&[build_format_chunk(PCM, 4, 8000, 16), track_names, data.clone()]);
    assert_matches!(get_load_error(&ambix), DecodeError::Ambisonic);

    let second_order = build_wav(&[build_format_chunk(PCM, 9, 8000, 16), data]);
    assert_matches!(get_load_error(&second_order), DecodeError::UnknownChannelLayout { channel_count: 9 });
}

#[test]
fn loop_type_sets_direction() {
    for (loop_type, expected) in
        [(1, LoopDirection::PingPong), (2, LoopDirection::Reverse), (32, LoopDirection::Forward)]
    {
        let words: [u32; 15] = [0, 0, 0, 0, 0, 0, 0, 1, 0, 0, loop_type, 2, 5, 0, 0];
        let sampler = build_chunk(b"smpl", words.map(u32::to_le_bytes).as_flattened());
        let clip = load_wav(&[build_format_chunk(PCM, 1, 8000, 16), build_data_chunk([0; 10]), sampler]).unwrap();
        assert_eq!((clip.loop_range, clip.loop_direction), (Some(2..6), expected));
    }
}
