//! Tests of the tags that declare a loop.

use super::{load_bytes, read_fixture};

const VORBIS_COMMENT_BLOCK: u8 = 4;
const LAST_BLOCK_FLAG: u8 = 0x80;
/// The size of the FLAC signature and the `STREAMINFO` block.
const STREAM_INFO_END: usize = 42;

/// Returns `stereo.flac`, which has 4,001 frames at 8 kHz, with `comments` as its only tags.
fn build_tagged_flac(comments: &[&str]) -> Vec<u8> {
    let file = read_fixture("stereo.flac");
    let mut audio_offset = 4;
    loop {
        let [block_type, high, middle, low] = *file[audio_offset..].first_chunk().unwrap();
        audio_offset += 4 + u32::from_be_bytes([0, high, middle, low]) as usize;
        if block_type & LAST_BLOCK_FLAG != 0 {
            break;
        }
    }
    let vendor_length = 0;
    let mut block = [vendor_length, comments.len() as u32].map(u32::to_le_bytes).concat();
    for comment in comments {
        block.extend([&(comment.len() as u32).to_le_bytes(), comment.as_bytes()].concat());
    }
    let mut header = (block.len() as u32).to_be_bytes();
    header[0] = LAST_BLOCK_FLAG | VORBIS_COMMENT_BLOCK;
    [&file[..STREAM_INFO_END], &header, &block, &file[audio_offset..]].concat()
}

#[test]
fn loop_tags_are_read_from_each_container() {
    for (name, expected) in [("stereo.ogg", 1000..1500), ("stereo.flac", 1000..1500), ("stereo.mp3", 1000..4001)] {
        assert_eq!(load_bytes(&read_fixture(name)).loop_range, Some(expected), "{name}");
    }
}

#[test]
fn loop_tags_accept_each_spelling_and_unit() {
    for (comments, expected) in [
        (&["loopstart=10", "LoopLength= 20 "][..], Some(10..30)),
        (&["LOOP-START=10", "LOOP-END=20"], Some(10..20)),
        (&["LOOPSTART=10", "LOOPLENGTH=5", "LOOPEND=14"], Some(10..15)),
        (&["LOOPSTART=10", "LOOPLENGTH=0"], Some(10..4001)),
        (&["LOOPSTART=10", "LOOPLENGTH=99999"], Some(10..4001)),
        (&["LOOPEND=20"], Some(0..20)),
        (&["LOOPSTART=0:00.125", "LOOPEND=0.25"], Some(1000..2000)),
        (&["LOOPSTART=20", "LOOPEND=10"], None),
        (&["LOOPSTART=5000"], None),
        (&["LOOPSTART=intro", "LOOPEND=20"], None),
        (&["TITLE=LOOPSTART"], None),
    ] {
        assert_eq!(load_bytes(&build_tagged_flac(comments)).loop_range, expected, "{comments:?}");
    }
}
