//! Decodes one segment of a file, trims its encoder delay and padding, and seeks in it.
//!
//! A raw frame index counts every decoded frame, including the encoder delay.

use std::collections::VecDeque;
use std::ops::Range;

use hearken_core::clip::{Origin, SeekMethod, Segment};
use symphonia::core::codecs::audio::well_known::CODEC_ID_FLAC;
use symphonia::core::formats::well_known::{FORMAT_ID_ISOMP4, FORMAT_ID_MP3, FORMAT_ID_OGG};
use symphonia::core::formats::{FormatReader, SeekMode, SeekTo};
use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, Timestamp};

use crate::byte_reader::ByteReader;
use crate::channel_layout::ChannelLayout;
use crate::codec::Codec;
use crate::container::{Container, Mp3FrameHeader};
use crate::error::DecodeError;
use crate::loops::{Loop, parse_loop_tags};

/// The number of frames that a lossy codec must decode after a seek before its output is correct.
const PRE_ROLL_FRAMES: usize = 1 << 14;
/// A shorter distance is covered by reading packets, not by seeking in the container.
const MIN_SEEK_FRAMES: usize = 8 * PRE_ROLL_FRAMES;
/// An Ogg page ends at most 255 packets, and a Vorbis packet has at most 4,096 frames.
const MAX_OGG_PAGE_FRAMES: usize = 255 * 4096;

pub(crate) struct SegmentDecoder {
    format: Box<dyn FormatReader>,
    track_id: u32,
    is_ogg: bool,
    is_mp3: bool,
    /// Packets that have been read from `format`, and not consumed.
    lookahead: VecDeque<Packet>,
    pub codec: Codec,
    pub layout: ChannelLayout,
    pub loops: Vec<Loop>,
    /// The length that a FLAC file declares, or 0. symphonia skips a damaged block with no error.
    pub min_frame_count: usize,
    /// The raw frames that are output.
    playable_frames: Range<usize>,
    /// The raw index of the first frame of the next packet.
    raw_position: usize,
    /// The timestamp of raw frame 0.
    first_timestamp: i64,
    /// Whether the next packet has no predecessor in the codec, which can then return a different frame count.
    is_after_reset: bool,
    /// The sum of the declared durations of the consumed packets.
    declared_position: u64,
    /// The fastest method that is exact for the packets decoded so far.
    pub seek_method: SeekMethod,
}

impl SegmentDecoder {
    pub fn open(origin: &Origin, segment: &Segment) -> Result<Self, DecodeError> {
        let Container { format, track_id, parameters, tags, properties } =
            Container::open(ByteReader::open(origin, segment.bytes.clone())?)?;
        let codec = Codec::new(&parameters)?;
        let format_id = format.format_info().format;
        let is_ogg = format_id == FORMAT_ID_OGG;
        let is_mp3 = format_id == FORMAT_ID_MP3;

        let layout = match tags.get_channel_mask() {
            Some(mask) if parameters.codec == CODEC_ID_FLAC => ChannelLayout::from_mask(mask, codec.channel_count),
            _ if is_ogg || format_id == FORMAT_ID_ISOMP4 => codec.layout.clone(),
            _ => properties.layout,
        };
        let mut loops = properties.loops;
        loops.extend(parse_loop_tags(&tags, codec.sample_rate));
        // symphonia seeks to the wrong block of ADPCM, stops at the estimated length of an MP3, and does not terminate
        // in an Ogg file with several tracks.
        let can_seek = parameters.frames_per_block.is_none_or(|frame_count| frame_count <= 1)
            && !is_mp3
            && !(is_ogg && format.tracks().len() > 1);

        let mut decoder = Self {
            format,
            track_id,
            is_ogg,
            is_mp3,
            lookahead: VecDeque::new(),
            codec,
            layout,
            loops,
            min_frame_count: properties.min_frame_count,
            playable_frames: 0..0,
            raw_position: 0,
            first_timestamp: 0,
            is_after_reset: false,
            declared_position: 0,
            seek_method: if can_seek { SeekMethod::Timestamp } else { SeekMethod::PacketDuration },
        };
        let frame_count = segment.frame_count.min(properties.frame_count.unwrap_or(usize::MAX));
        if frame_count > 0 {
            decoder.first_timestamp = decoder.peek_packet(0)?.map_or(0, |packet| packet.pts.get());
            let delay_frames = if is_ogg { decoder.find_ogg_delay()? } else { properties.delay_frames };
            decoder.playable_frames = delay_frames..delay_frames.saturating_add(frame_count);
        }
        Ok(decoder)
    }

    /// Returns the number of raw frames before the first playable one.
    ///
    /// The first Vorbis packet only primes the overlap. A stream that was cut without re-encoding also discards the
    /// start of its second packet, which then has a negative timestamp (appendix A.2 of the Vorbis I specification).
    fn find_ogg_delay(&mut self) -> Result<usize, DecodeError> {
        let priming_frames = self.peek_packet(0)?.map_or(0, |packet| packet.trim_start.get());
        let cut_frames = self.peek_packet(1)?.map_or(0, |packet| {
            let frames_before_zero = packet.pts.get().min(0).unsigned_abs();
            if frames_before_zero <= packet.block_dur().get() { frames_before_zero } else { 0 }
        });
        Ok((priming_frames + cut_frames) as usize)
    }

    /// Returns the packet that is `index` packets ahead, without consuming it.
    fn peek_packet(&mut self, index: usize) -> Result<Option<&Packet>, DecodeError> {
        while self.lookahead.len() <= index
            && let Some(mut packet) = self.format.next_packet().map_err(DecodeError::from_symphonia)?
        {
            // symphonia trims MP3 packets to an estimated length, and misstates the duration of those beyond it.
            if self.is_mp3
                && let Some(header) = Mp3FrameHeader::parse(&packet.data)
            {
                packet = Packet::new(packet.track_id, packet.pts, Duration::from(header.frame_count), packet.data);
            }
            if packet.track_id == self.track_id {
                self.lookahead.push_back(packet);
            }
        }
        Ok(self.lookahead.get(index))
    }

    /// Returns the index of the first frame that the next call of [`Self::decode_packet`] outputs.
    pub fn get_position(&self) -> usize {
        self.raw_position.clamp(self.playable_frames.start, self.playable_frames.end) - self.playable_frames.start
    }

    /// Replaces `samples` with the playable frames of the next packet, which may be none, and returns their channel
    /// count. Returns `None` at the end of the segment.
    pub fn decode_packet(&mut self, samples: &mut Vec<f32>) -> Result<Option<usize>, DecodeError> {
        if self.raw_position >= self.playable_frames.end {
            return Ok(None);
        }
        self.peek_packet(0)?;
        let Some(packet) = self.lookahead.pop_front() else { return Ok(None) };
        self.verify_timing(&packet);
        let channel_count = self.codec.decode_packet(&packet, samples)?;
        if std::mem::take(&mut self.is_after_reset) {
            samples.resize(packet.block_dur().get() as usize * channel_count, 0.0);
        }

        let start = self.raw_position;
        self.raw_position += samples.len() / channel_count;
        // A granule position that is too low marks padding only at the end of the stream.
        if self.is_ogg && packet.trim_end.get() > 0 && self.peek_packet(0)?.is_none() {
            let end = self.raw_position.saturating_sub(packet.trim_end.get() as usize);
            self.playable_frames.end = end.clamp(self.playable_frames.start, self.playable_frames.end);
        }
        let [first_sample, end_sample] = [self.playable_frames.start, self.playable_frames.end]
            .map(|frame| (frame.clamp(start, self.raw_position) - start) * channel_count);
        samples.truncate(end_sample);
        samples.drain(..first_sample);
        Ok(Some(channel_count))
    }

    /// Lowers `seek_method` if the timestamp of `packet`, or the durations before it, contradict the decoded frames.
    fn verify_timing(&mut self, packet: &Packet) {
        if self.declared_position != self.raw_position as u64 {
            self.seek_method = SeekMethod::Decode;
        } else if packet.pts.get().wrapping_sub(self.first_timestamp) != self.raw_position as i64 {
            self.seek_method = self.seek_method.min(SeekMethod::PacketDuration);
        }
        self.declared_position = self.declared_position.saturating_add(packet.block_dur().get());
    }

    /// Advances without decoding to a packet that is at least the pre-roll before `frame`, if that is ahead. Returns
    /// whether the position changed.
    pub fn skip_packets(&mut self, frame: usize, method: SeekMethod) -> Result<bool, DecodeError> {
        let target = self.playable_frames.start.saturating_add(frame).saturating_sub(PRE_ROLL_FRAMES);
        if method == SeekMethod::Decode || target <= self.raw_position {
            return Ok(false);
        }
        // Timestamps are derived from the end of an Ogg page, so padding shifts those of the last page.
        let max_seek_target =
            self.playable_frames.end.saturating_sub(if self.is_ogg { MAX_OGG_PAGE_FRAMES } else { 0 });
        let seek_target = target.min(max_seek_target);
        if method == SeekMethod::Timestamp && seek_target > self.raw_position + MIN_SEEK_FRAMES {
            self.seek_container(seek_target)?;
        }
        while let Some(frame_count) = self.peek_packet(0)?.map(|packet| packet.block_dur().get() as usize)
            && self.raw_position + frame_count <= target
        {
            self.lookahead.pop_front();
            self.raw_position += frame_count;
            self.is_after_reset = true;
        }
        if self.is_after_reset {
            self.codec.reset();
        }
        Ok(self.is_after_reset)
    }

    /// Seeks to a packet at or before `raw_frame`.
    fn seek_container(&mut self, raw_frame: usize) -> Result<(), DecodeError> {
        let timestamp = Timestamp::new(self.first_timestamp.saturating_add(raw_frame as i64));
        let target = SeekTo::Timestamp { ts: timestamp, track_id: self.track_id };
        self.format.seek(SeekMode::Accurate, target).map_err(DecodeError::from_symphonia)?;
        self.lookahead.clear();
        let packet_timestamp = self.peek_packet(0)?.ok_or(DecodeError::Truncated)?.pts.get();
        self.raw_position = packet_timestamp.saturating_sub(self.first_timestamp).max(0) as usize;
        self.is_after_reset = true;
        Ok(())
    }
}
