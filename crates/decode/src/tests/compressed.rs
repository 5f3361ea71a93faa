//! Tests of Ogg, MP3, FLAC and M4A files.

use std::assert_matches;
use std::f32::consts::FRAC_1_SQRT_2;

use hearken_core::clip::SeekMethod::{PacketDuration, Timestamp};
use hearken_core::clip::{Origin, Store};
use symphonia::core::checksum::Crc32;
use symphonia::core::io::Monitor;

use super::{assert_exact_seeks, assert_tones, create_origin, get_load_error, load_bytes, read_fixture};
use crate::{DecodeError, Decoder};

/// A seventh of the RMS of one tone.
const MAX_LOSSY_ERROR: f64 = 0.01;
const MAX_LOSSLESS_ERROR: f64 = 1e-4;
/// The number of frames in a packet of the MP3 fixtures, which are MPEG-2.5.
const MP3_PACKET_FRAMES: usize = 576;
/// The sum of LAME's delay and the decoder's.
const MP3_DELAY_FRAMES: usize = 576 + 529;

fn split_ogg_pages(mut file: &[u8]) -> Vec<Vec<u8>> {
    let mut pages = Vec::new();
    while !file.is_empty() {
        let lacing_values = &file[27..][..usize::from(file[26])];
        let size = 27 + lacing_values.iter().map(|value| 1 + usize::from(*value)).sum::<usize>();
        pages.push(file.split_off(..size).unwrap().to_vec());
    }
    pages
}

fn shift_granule_position(page: &mut [u8], frame_count: i64) {
    let position = i64::from_le_bytes(*page[6..].first_chunk().unwrap()) + frame_count;
    page[6..14].copy_from_slice(&position.to_le_bytes());
    page[22..26].fill(0);
    let mut checksum = Crc32::new(0);
    checksum.process_buf_bytes(page);
    page[22..26].copy_from_slice(&checksum.crc().to_le_bytes());
}

/// Returns the packets of an MP3 fixture, of which the first is the Xing header.
fn split_mp3_packets(file: &[u8]) -> Vec<&[u8]> {
    let mut file =
        &file[if file.starts_with(b"ID3") { 10 + 128 * usize::from(file[8]) + usize::from(file[9]) } else { 0 }..];
    let mut packets = Vec::new();
    while let [_, _, rates, ..] = file {
        // At 8 kHz, a packet has 9 bytes for each kbit/s, and the bitrate is 8 kbit/s times its index up to 64.
        assert!(rates >> 4 <= 8);
        packets.push(file.split_off(..72 * usize::from(rates >> 4)).unwrap());
    }
    packets
}

fn build_id3v2_tag(body: &[u8]) -> Vec<u8> {
    // One private frame, whose size is below 128 bytes.
    let frame = [&b"PRIV\0\0\0"[..], &[body.len() as u8 + 1, 0, 0, 0], body].concat();
    [&b"ID3\x04\0\0\0\0\0"[..], &[frame.len() as u8], &frame].concat()
}

#[test]
fn each_codec_decodes_without_delay_or_padding() {
    for (name, expected_frame_count, max_error) in [
        ("mono.ogg", 40_001, MAX_LOSSY_ERROR),
        ("mono.mp3", 40_001, MAX_LOSSY_ERROR),
        ("mono.m4a", 40_001, MAX_LOSSY_ERROR),
        ("stereo.flac", 4001, MAX_LOSSLESS_ERROR),
        ("lossless.m4a", 400, MAX_LOSSLESS_ERROR),
    ] {
        let clip = load_bytes(&read_fixture(name));
        assert_eq!(clip.frame_count(), expected_frame_count, "{name}");
        assert_tones(&clip.channels()[0], 8000, &[1.0], max_error);
    }
}

#[test]
fn seeks_are_exact_in_each_codec() {
    for (name, expected_method) in [("mono.ogg", Timestamp), ("mono.mp3", PacketDuration), ("mono.m4a", Timestamp)] {
        assert_exact_seeks(&create_origin(&read_fixture(name)), &[expected_method]);
    }
}

#[test]
fn multichannel_and_uncoupled_vorbis_decode_to_their_tones() {
    const GAIN: f32 = FRAC_1_SQRT_2;
    for (name, left_gains, right_gains) in [
        ("uncoupled.ogg", &[1.0, 0.0][..], &[0.0, 1.0][..]),
        ("quad.ogg", &[1.0, 0.0, GAIN, 0.0], &[0.0, 1.0, 0.0, GAIN]),
        ("surround.ogg", &[1.0, 0.0, GAIN, 0.0, GAIN, 0.0], &[0.0, 1.0, GAIN, 0.0, 0.0, GAIN]),
    ] {
        let clip = load_bytes(&read_fixture(name));
        assert_eq!(clip.frame_count(), 4001);
        assert_tones(&clip.channels()[0], 48_000, left_gains, 2.0 * MAX_LOSSY_ERROR);
        assert_tones(&clip.channels()[1], 48_000, right_gains, 2.0 * MAX_LOSSY_ERROR);
    }
}

#[test]
fn irregular_granule_position_loses_no_frames() {
    let file = read_fixture("mono.ogg");
    // The fixture has two header pages and one audio page. Three copies of that make a stream with a middle page.
    let pages = split_ogg_pages(&file);
    let [.., audio_page] = &pages[..] else { unreachable!() };
    let packet_count = i64::from(audio_page[26]);
    let build_file = |middle_error: i64| {
        let mut pages = pages[..2].to_vec();
        for (index, error) in (0..3).zip([0, middle_error, 0]) {
            let mut page = audio_page.clone();
            let end_of_stream_flag = 4;
            page[5] = if index == 2 { end_of_stream_flag } else { 0 };
            page[18] += index;
            // Each packet but the stream's first has 256 frames.
            shift_granule_position(&mut page, 256 * (packet_count * (i64::from(index) + 1) - 1) - 40_001 + error);
            pages.push(page);
        }
        pages.concat()
    };
    let expected = load_bytes(&build_file(0));
    assert_eq!(expected.frame_count() as i64, 256 * (3 * packet_count - 1));
    let irregular_file = build_file(-448);
    assert!(load_bytes(&irregular_file).channels() == expected.channels());
    assert_exact_seeks(&create_origin(&irregular_file), &[PacketDuration]);
}

#[test]
fn chained_ogg_plays_each_link_and_upmixes_mono() {
    let [mono, stereo] = ["mono.ogg", "stereo.ogg"].map(read_fixture);
    // The last two links have the same serial number.
    let file = [&mono[..], &stereo, &build_id3v2_tag(b"O"), &mono, &mono].concat();
    let [chained, mono, stereo] = [file.clone(), mono, stereo].map(|bytes| load_bytes(&bytes));
    let mono = &mono.channels()[0][..];
    for (actual, stereo) in chained.channels().iter().zip(stereo.channels()) {
        assert!(*actual == [mono, stereo, mono, mono].concat());
    }
    assert_eq!(chained.channels().len(), 2);
    assert_exact_seeks(&create_origin(&file), &[Timestamp; 4]);
}

#[test]
fn segments_are_relative_to_a_file_range() {
    // A bank stores a file as a byte range. This range omits the Xing header and the last packet.
    let file = read_fixture("mono.mp3");
    let packets = split_mp3_packets(&file);
    let bytes = packets[0].len() as u64..(file.len() - packets[packets.len() - 1].len()) as u64;
    let store = Store::FileRange(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/mono.mp3").into(), bytes);
    let origin = Origin { path: "mono.mp3".into(), store };
    let channels = Decoder::open(&origin).unwrap().read_planar(usize::MAX).unwrap();
    assert_eq!(channels[0].len(), (packets.len() - 2) * MP3_PACKET_FRAMES);
    assert_exact_seeks(&origin, &[PacketDuration]);
}

#[test]
fn chained_ogg_with_incompatible_links_is_rejected() {
    let get_chain_error = |names: [&str; 2]| get_load_error(&create_origin(&names.map(read_fixture).concat()));
    let error = get_chain_error(["stereo.ogg", "uncoupled.ogg"]);
    assert_matches!(error, DecodeError::SampleRateChanged { expected: 8000, found: 48_000 });
    let error = get_chain_error(["uncoupled.ogg", "quad.ogg"]);
    assert_matches!(error, DecodeError::ChannelCountChanged { expected: 2, found: 4 });
}

#[test]
fn mp3_without_header_decodes_every_packet() {
    // These silent packets have 64 kbit/s, so a length that is estimated from them is too short.
    let silent_packets = [&[0xff, 0xe3, 0x88, 0xc0][..], &[0; 572]].concat().repeat(20);
    let fixture = read_fixture("mono.mp3");
    let packets = &split_mp3_packets(&fixture)[1..];
    let file = [silent_packets, packets.concat()].concat();
    let clip = load_bytes(&file);
    assert_eq!(clip.frame_count(), (20 + packets.len()) * MP3_PACKET_FRAMES);
    assert_tones(
        &clip.channels()[0][20 * MP3_PACKET_FRAMES + MP3_DELAY_FRAMES..][..40_001],
        8000,
        &[1.0],
        MAX_LOSSY_ERROR,
    );
    assert_exact_seeks(&create_origin(&file), &[PacketDuration]);
}

#[test]
fn concatenated_mp3_plays_each_part_in_either_channel_mode() {
    let [mono, stereo] = ["mono.mp3", "stereo.mp3"].map(read_fixture);
    let [mono_packets, stereo_packets] = [&mono, &stereo].map(|file| split_mp3_packets(file));
    let [mono_frames, stereo_frames] =
        [&mono_packets, &stereo_packets].map(|packets| (packets.len() - 1) * MP3_PACKET_FRAMES);
    // The tag's body is a valid frame header.
    let tag = build_id3v2_tag(&[0xff, 0xfb, 0x90, 0x00]);
    for (separator, segment_count) in [(&[][..], 1), (&tag, 2)] {
        let file = [&mono, separator, &stereo_packets.concat(), &mono].concat();
        let clip = load_bytes(&file);
        assert_eq!(clip.frame_count(), 2 * mono_frames + stereo_frames - MP3_DELAY_FRAMES);
        let right = &clip.channels()[1];
        assert_tones(&right[..40_001], 8000, &[1.0], MAX_LOSSY_ERROR);
        assert_tones(&right[mono_frames..][..4001], 8000, &[0.0, 1.0], MAX_LOSSY_ERROR);
        assert_tones(&right[mono_frames + stereo_frames..][..40_001], 8000, &[1.0], MAX_LOSSY_ERROR);
        assert_exact_seeks(&create_origin(&file), &vec![PacketDuration; segment_count]);
    }
}

#[test]
fn trailing_tags_are_not_decoded() {
    let id3v1 = [&b"TAG"[..], &[b'a'; 125]].concat();
    let enhanced_id3v1 = [&b"TAG+"[..], &[b'a'; 223], &id3v1].concat();
    let lyrics3 = [&b"LYRICSBEGIN000011LYRICS200"[..], &id3v1].concat();
    let build_ape_block =
        |flags: u32| [&b"APETAGEX"[..], &[2000, 32, 0, flags, 0, 0].map(u32::to_le_bytes).concat()].concat();
    let ape = [build_ape_block(0xa000_0000), build_ape_block(0x8000_0000), id3v1.clone()].concat();
    for name in ["stereo.flac", "stereo.mp3", "stereo.ogg"] {
        let file = read_fixture(name);
        let expected = load_bytes(&file);
        for tag in [&id3v1, &enhanced_id3v1, &lyrics3, &ape, &build_id3v2_tag(b"private")] {
            assert!(load_bytes(&[&file[..], tag].concat()).channels() == expected.channels(), "{name}");
        }
    }
}

#[test]
fn truncated_flac_and_ogg_are_rejected() {
    let files = [read_fixture("stereo.flac"), read_fixture("mono.ogg")].map(|file| file[..file.len() - 10].to_vec());
    for bytes in files {
        assert_matches!(get_load_error(&create_origin(&bytes)), DecodeError::Truncated);
    }
}

#[test]
fn flac_channel_mask_tag_determines_downmix() {
    let clip = load_bytes(&read_fixture("2.1.flac"));
    assert_tones(&clip.channels()[0], 8000, &[1.0, 0.0, 0.0], MAX_LOSSLESS_ERROR);
    assert_tones(&clip.channels()[1], 8000, &[0.0, 1.0, 0.0], MAX_LOSSLESS_ERROR);
}

#[test]
fn unsupported_encodings_are_named() {
    let error = get_load_error(&create_origin(&read_fixture("stereo.opus")));
    assert_eq!(error.to_string(), "Opus is not supported; convert the file to WAV, FLAC or Ogg Vorbis");
    let error = get_load_error(&create_origin(b"caff\0\x01\0\0desc"));
    assert_matches!(error, DecodeError::UnsupportedEncoding { name: "CAF" });
}

#[test]
fn m4a_gapless_tag_sets_delay_and_length() {
    let build_box = |name: &[u8; 4], body: &[u8]| [&(body.len() as u32 + 8).to_be_bytes(), name, body].concat();
    let tag = [
        build_box(b"mean", b"\0\0\0\0com.apple.iTunes"),
        build_box(b"name", b"\0\0\0\0iTunSMPB"),
        build_box(b"data", b"\0\0\0\x01\0\0\0\0 00000000 00000400 000003C0 0000000000009C40"),
    ];
    let list = build_box(b"ilst", &build_box(b"----", &tag.concat()));
    let user_data = build_box(b"udta", &build_box(b"meta", &[&[0; 4][..], &list].concat()));

    // The fixture ends with its movie box. Its edit list and its own tags are disabled by renaming them.
    let mut file = read_fixture("mono.m4a");
    let find_name = |file: &[u8], name: &[u8; 4]| file.array_windows().rposition(|window| window == name).unwrap();
    for name in [b"edts", b"udta"] {
        let offset = find_name(&file, name);
        file[offset..offset + 4].copy_from_slice(b"free");
    }
    let movie = file.split_off(find_name(&file, b"moov") - 4);
    file.extend(build_box(b"moov", &[&movie[8..], &user_data].concat()));

    let clip = load_bytes(&file);
    assert_eq!(clip.frame_count(), 40_000);
    assert_tones(&clip.channels()[0], 8000, &[1.0], MAX_LOSSY_ERROR);
}
