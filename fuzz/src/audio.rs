//! The target for audio files.

use hearken_core::clip::{Origin, SeekMethod, Segment, Store, Stream};
use hearken_decode::{Decoder, load_for_script};

/// A longer file is not loaded, since a few bytes can encode hours of silence.
const MAX_FRAME_COUNT: usize = 1 << 18;

/// Loads `file`, checks the clip, and seeks in the file with each method.
pub fn fuzz_audio(file: &[u8]) -> bool {
    let origin = Origin { path: "input".into(), store: Store::Memory(file.into()) };
    let Ok(mut decoder) = Decoder::open(&origin) else { return false };
    if decoder.skip_to(MAX_FRAME_COUNT).is_err() || decoder.position == MAX_FRAME_COUNT {
        return false;
    }
    let Ok(clip) = load_for_script(&origin, false) else { return false };
    let frame_count = clip.frame_count();
    assert_eq!(frame_count, decoder.position);
    assert!(clip.channels().iter().flatten().all(|sample| sample.is_finite()));
    assert!(clip.loop_range.is_none_or(|range| range.start < range.end && range.end <= frame_count));

    // A file can be replaced while it streams, so measurements that do not match it must not cause a panic.
    for seek_method in [SeekMethod::PacketDuration, SeekMethod::Timestamp] {
        let segments = vec![Segment { bytes: 0..u64::MAX, frame_count: MAX_FRAME_COUNT, seek_method }];
        let stream = Stream { origin: origin.clone(), channel_count: decoder.channel_count, segments };
        if let Ok(mut decoder) = Decoder::open_stream(&stream) {
            let _ = decoder.skip_to(frame_count).and_then(|()| decoder.read_planar(1));
        }
    }
    true
}
