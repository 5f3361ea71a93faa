//! Incremental decoding of one audio file.

use hearken_core::clip::{Origin, Segment, Stream};

use crate::channel_layout::ChannelLayout;
use crate::container::{SegmentList, find_segments};
use crate::error::DecodeError;
use crate::loops::Loop;
use crate::segment_decoder::SegmentDecoder;

/// A sample of this magnitude or more, or a NaN, is treated as corrupt and replaced by 0.
const MAX_SAMPLE_MAGNITUDE: f32 = 1e9;

/// Decodes the default audio track of a file, in forward order.
pub struct Decoder {
    origin: Origin,
    segments: Vec<Segment>,
    /// Whether `segments` was measured by an earlier decoder. If not, this decoder measures each segment that it ends.
    has_measured_segments: bool,
    /// Whether a file that ends before its declared length is an error.
    checks_length: bool,
    segment_index: usize,
    /// The index in the file of the first frame of the current segment.
    segment_start: usize,
    segment_decoder: SegmentDecoder,
    layout: ChannelLayout,
    loops: Vec<Loop>,
    /// The file's sample rate, in hertz.
    pub sample_rate: u32,
    /// The file's channel count, before any downmix. A file that has both mono and stereo parts is stereo.
    pub channel_count: usize,
    /// The interleaved samples of the most recent packet.
    packet_samples: Vec<f32>,
    /// The number of `packet_samples` that have been returned.
    consumed_samples: usize,
    /// The index of the next frame to be returned.
    pub position: usize,
}

impl Decoder {
    /// Opens the file at `origin` and parses its header.
    pub fn open(origin: &Origin) -> Result<Self, DecodeError> {
        let decoder = Self::open_unchecked(origin)?;
        decoder.check_channel_layout()?;
        Ok(Self { checks_length: true, ..decoder })
    }

    /// Opens a file, and accepts any channel layout and missing FLAC blocks.
    pub(crate) fn open_unchecked(origin: &Origin) -> Result<Self, DecodeError> {
        let SegmentList { segments, has_stereo } = find_segments(origin)?;
        let mut decoder = Self::open_segments(origin, segments)?;
        if has_stereo {
            decoder.channel_count = decoder.channel_count.max(2);
        }
        Ok(decoder)
    }

    /// Opens a file that has been decoded before. Such a decoder can seek.
    pub fn open_stream(stream: &Stream) -> Result<Self, DecodeError> {
        let decoder = Self::open_segments(&stream.origin, stream.segments.clone())?;
        let channel_count = decoder.channel_count.max(stream.channel_count.min(2));
        Ok(Self { has_measured_segments: true, channel_count, ..decoder })
    }

    fn open_segments(origin: &Origin, segments: Vec<Segment>) -> Result<Self, DecodeError> {
        let segment_decoder = SegmentDecoder::open(origin, segments.first().ok_or(DecodeError::NoAudioTrack)?)?;
        Ok(Self {
            origin: origin.clone(),
            segments,
            has_measured_segments: false,
            checks_length: false,
            segment_index: 0,
            segment_start: 0,
            layout: segment_decoder.layout.clone(),
            loops: segment_decoder.loops.clone(),
            sample_rate: segment_decoder.codec.sample_rate,
            channel_count: segment_decoder.codec.channel_count,
            segment_decoder,
            packet_samples: Vec::new(),
            consumed_samples: 0,
            position: 0,
        })
    }

    /// Returns an error if the channels cannot be downmixed, because they are not known to be speaker signals.
    fn check_channel_layout(&self) -> Result<(), DecodeError> {
        match &self.layout {
            layout if layout.has_speakers(self.channel_count) => Ok(()),
            ChannelLayout::Ambisonic => Err(DecodeError::Ambisonic),
            _ => Err(DecodeError::UnknownChannelLayout { channel_count: self.channel_count }),
        }
    }

    /// Returns the file's nonempty loops, clamped to its length. The decoder must be at the end of the file.
    pub fn list_loops(&self) -> Vec<Loop> {
        let clamp_loop =
            |Loop { frames, direction }| Loop { frames: frames.start..self.position.min(frames.end), direction };
        self.loops.iter().cloned().map(clamp_loop).filter(|clamped| !clamped.frames.is_empty()).collect()
    }

    /// Returns the argument for [`Self::open_stream`]. The decoder must be at the end of the file.
    pub(crate) fn into_stream(self) -> Stream {
        Stream { origin: self.origin, channel_count: self.channel_count, segments: self.segments }
    }

    /// Returns at most `max_frames` interleaved frames from one packet. The slice is empty at the end of the file.
    pub fn read_interleaved(&mut self, max_frames: usize) -> Result<&[f32], DecodeError> {
        while self.consumed_samples == self.packet_samples.len() {
            if !self.decode_packet()? && !self.end_segment()? {
                return Ok(&[]);
            }
        }
        let start = self.consumed_samples;
        let frame_count = max_frames.min((self.packet_samples.len() - start) / self.channel_count);
        self.consumed_samples += frame_count * self.channel_count;
        self.position += frame_count;
        Ok(&self.packet_samples[start..self.consumed_samples])
    }

    /// Refills `packet_samples`. Returns `false` at the end of the segment.
    fn decode_packet(&mut self) -> Result<bool, DecodeError> {
        let result = self.segment_decoder.decode_packet(&mut self.packet_samples);
        // After an error, the samples must not be returned.
        self.consumed_samples = self.packet_samples.len();
        match result? {
            None => return Ok(false),
            Some(channel_count) if channel_count == self.channel_count => {}
            Some(1) if self.channel_count == 2 => {
                self.packet_samples = self.packet_samples.iter().flat_map(|sample| [*sample; 2]).collect();
            }
            Some(found) => return Err(DecodeError::ChannelCountChanged { expected: self.channel_count, found }),
        }
        self.consumed_samples = 0;
        Ok(true)
    }

    /// Moves from the end of a segment to the start of the next. Returns `false` if there is none.
    fn end_segment(&mut self) -> Result<bool, DecodeError> {
        if self.checks_length && self.position - self.segment_start < self.segment_decoder.min_frame_count {
            return Err(DecodeError::Truncated);
        }
        if !self.has_measured_segments {
            let segment = &mut self.segments[self.segment_index];
            segment.frame_count = self.position - self.segment_start;
            segment.seek_method = self.segment_decoder.seek_method;
        }
        let has_next = self.segment_index + 1 < self.segments.len();
        if has_next {
            self.enter_segment(self.segment_index + 1, self.position)?;
        }
        Ok(has_next)
    }

    fn enter_segment(&mut self, index: usize, start_frame: usize) -> Result<(), DecodeError> {
        let segment_decoder = SegmentDecoder::open(&self.origin, &self.segments[index])?;
        let found = segment_decoder.codec.sample_rate;
        if found != self.sample_rate {
            return Err(DecodeError::SampleRateChanged { expected: self.sample_rate, found });
        }
        self.segment_decoder = segment_decoder;
        self.segment_index = index;
        self.segment_start = start_frame;
        self.position = start_frame;
        self.consumed_samples = self.packet_samples.len();
        Ok(())
    }

    /// Returns the next `frame_count` frames, or fewer at the end of the file, with one vector per channel.
    ///
    /// More than two channels are downmixed to stereo.
    pub fn read_planar(&mut self, frame_count: usize) -> Result<Vec<Vec<f32>>, DecodeError> {
        let channel_count = self.channel_count;
        let downmix = self.layout.compute_downmix(channel_count);
        let mut outputs = vec![Vec::new(); channel_count.min(2)];
        while let samples @ [_, ..] = self.read_interleaved(frame_count - outputs[0].len())? {
            for (channel, output) in outputs.iter_mut().enumerate() {
                output.extend(samples.chunks_exact(channel_count).map(|frame| {
                    let sample: f32 = if channel_count <= 2 {
                        frame[channel]
                    } else {
                        frame.iter().zip(&downmix).map(|(sample, gains)| sample * gains[channel]).sum()
                    };
                    if sample.abs() < MAX_SAMPLE_MAGNITUDE { sample } else { 0.0 }
                }));
            }
        }
        Ok(outputs)
    }

    /// Advances to `frame`, or to the end of the file if that comes first. An earlier `frame` has no effect.
    pub fn skip_to(&mut self, frame: usize) -> Result<(), DecodeError> {
        if self.has_measured_segments && frame > self.position {
            self.seek_near(frame)?;
        }
        while self.position < frame && !self.read_interleaved(frame - self.position)?.is_empty() {}
        Ok(())
    }

    /// Advances as far towards `frame` as is possible without decoding.
    fn seek_near(&mut self, frame: usize) -> Result<(), DecodeError> {
        let mut index = self.segment_index;
        let mut start_frame = self.segment_start;
        while index + 1 < self.segments.len() && frame >= start_frame + self.segments[index].frame_count {
            start_frame += self.segments[index].frame_count;
            index += 1;
        }
        if index != self.segment_index {
            self.enter_segment(index, start_frame)?;
        }
        let Segment { frame_count, seek_method, .. } = self.segments[index];
        if self.segment_decoder.skip_packets(frame_count.min(frame - start_frame), seek_method)? {
            self.position = start_frame + self.segment_decoder.get_position();
            self.consumed_samples = self.packet_samples.len();
        }
        Ok(())
    }
}
