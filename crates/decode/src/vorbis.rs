//! Decodes the Vorbis streams that symphonia 0.6.1 decodes wrongly, with lewton.
//!
//! symphonia applies the steps of inverse channel coupling in forward order, where the specification requires reverse
//! order. In residues of type 0 and 1, it also lets one channel's last classification word overwrite the next channel's
//! first. Neither affects mono, or stereo with type 2 residues, which remain with symphonia.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use lewton::audio::{PreviousWindowRight, read_audio_packet_generic};
use lewton::header::{IdentHeader, SetupHeader, read_header_ident, read_header_setup};
use symphonia::core::io::{BitReaderRtl, ReadBitsRtl};
use symphonia::core::packet::Packet;

use crate::error::DecodeError;

const IDENTIFICATION_HEADER_BYTES: usize = 30;
/// The offset of the channel count in the identification header.
pub(crate) const CHANNEL_COUNT_OFFSET: usize = 11;
/// The size of a header's packet type and its `vorbis` signature.
const SIGNATURE_BYTES: usize = 7;
/// The residue type that interleaves all channels in one vector.
const INTERLEAVED_RESIDUE_TYPE: u32 = 2;

/// Returns whether symphonia may decode the stream wrongly. `headers` is the identification and the setup header.
pub(crate) fn requires_lewton(headers: &[u8]) -> bool {
    let Some(setup) = headers.get(IDENTIFICATION_HEADER_BYTES + SIGNATURE_BYTES..) else { return false };
    match headers[CHANNEL_COUNT_OFFSET] {
        0 | 1 => false,
        // symphonia reports the cause if the header is invalid.
        2 => has_planar_residue(&mut BitReaderRtl::new(setup)).unwrap_or(false),
        _ => true,
    }
}

/// Returns whether a setup header has a residue of type 0 or 1. See section 4.2.4 of the Vorbis I specification.
fn has_planar_residue(bits: &mut BitReaderRtl<'_>) -> io::Result<bool> {
    for _ in 0..=bits.read_bits_leq32(8)? {
        skip_codebook(bits)?;
    }
    let time_transform_count = bits.read_bits_leq32(6)? + 1;
    bits.ignore_bits(16 * time_transform_count)?;
    for _ in 0..=bits.read_bits_leq32(6)? {
        skip_floor(bits)?;
    }
    for _ in 0..=bits.read_bits_leq32(6)? {
        if bits.read_bits_leq32(16)? != INTERLEAVED_RESIDUE_TYPE {
            return Ok(true);
        }
        skip_residue(bits)?;
    }
    Ok(false)
}

/// See section 3.2.1.
fn skip_codebook(bits: &mut BitReaderRtl<'_>) -> io::Result<()> {
    let _sync_pattern = bits.read_bits_leq32(24)?;
    let dimension_count = bits.read_bits_leq32(16)?;
    let entry_count = bits.read_bits_leq32(24)?;
    let is_ordered = bits.read_bool()?;
    if is_ordered {
        let _first_length = bits.read_bits_leq32(5)?;
        let mut remaining_count = entry_count;
        while remaining_count > 0 {
            remaining_count = remaining_count.saturating_sub(bits.read_bits_leq32(remaining_count.ilog2() + 1)?);
        }
    } else {
        let is_sparse = bits.read_bool()?;
        for _ in 0..entry_count {
            if !is_sparse || bits.read_bool()? {
                let _length = bits.read_bits_leq32(5)?;
            }
        }
    }
    let value_count = match bits.read_bits_leq32(4)? {
        0 => return Ok(()),
        // The integer root. The offset keeps rounding from lowering an exact root.
        1 => (f64::from(entry_count) + 0.5).powf(f64::from(dimension_count).recip()) as u32,
        _ => entry_count.saturating_mul(dimension_count),
    };
    // The minimum and the delta.
    bits.ignore_bits(32 + 32)?;
    let value_bits = bits.read_bits_leq32(4)? + 1;
    let _is_sequence = bits.read_bool()?;
    bits.ignore_bits(value_count.saturating_mul(value_bits))
}

/// See sections 6.2.1 and 7.2.2.
fn skip_floor(bits: &mut BitReaderRtl<'_>) -> io::Result<()> {
    if bits.read_bits_leq32(16)? == 0 {
        // The order, the rate, the Bark map size, the amplitude bits and the amplitude offset.
        bits.ignore_bits(8 + 16 + 16 + 6 + 8)?;
        let book_count = bits.read_bits_leq32(4)? + 1;
        return bits.ignore_bits(8 * book_count);
    }
    let partition_count = bits.read_bits_leq32(5)?;
    let classes = (0..partition_count).map(|_| bits.read_bits_leq32(4)).collect::<io::Result<Vec<_>>>()?;
    let mut point_count = 0;
    for class in 0..classes.iter().max().map_or(0, |max_class| max_class + 1) {
        let dimension_count = bits.read_bits_leq32(3)? + 1;
        point_count += dimension_count * classes.iter().filter(|other| **other == class).count() as u32;
        let subclass_bits = bits.read_bits_leq32(2)?;
        let master_book_count = u32::from(subclass_bits > 0);
        bits.ignore_bits(8 * (master_book_count + (1 << subclass_bits)))?;
    }
    let _multiplier = bits.read_bits_leq32(2)?;
    let range_bits = bits.read_bits_leq32(4)?;
    bits.ignore_bits(point_count * range_bits)
}

/// See section 8.6.1.
fn skip_residue(bits: &mut BitReaderRtl<'_>) -> io::Result<()> {
    // The begin, the end and the partition size.
    bits.ignore_bits(3 * 24)?;
    let class_count = bits.read_bits_leq32(6)? + 1;
    let _class_book = bits.read_bits_leq32(8)?;
    let mut book_count = 0;
    for _ in 0..class_count {
        book_count += bits.read_bits_leq32(3)?.count_ones();
        if bits.read_bool()? {
            book_count += bits.read_bits_leq32(5)?.count_ones();
        }
    }
    bits.ignore_bits(8 * book_count)
}

/// Decodes packets to channels in Vorbis order.
pub(crate) struct LewtonDecoder {
    identification: IdentHeader,
    setup: SetupHeader,
    overlap: PreviousWindowRight,
    /// Interleaved samples that belong to the next packet. A packet ends at the centre of its window, but lewton
    /// continues to where the next window starts, which is later when a short window follows a long one.
    pending_samples: Vec<f32>,
}

impl LewtonDecoder {
    /// `headers` must be accepted by [`requires_lewton`].
    pub fn new(headers: &[u8]) -> Result<Self, DecodeError> {
        let (identification, setup) = headers.split_at(IDENTIFICATION_HEADER_BYTES);
        let identification = call_lewton(|| read_header_ident(identification))?;
        let block_sizes = (identification.blocksize_0, identification.blocksize_1);
        let setup = call_lewton(|| read_header_setup(setup, identification.audio_channels, block_sizes))?;
        Ok(Self { identification, setup, overlap: PreviousWindowRight::new(), pending_samples: Vec::new() })
    }

    pub fn get_channel_count(&self) -> usize {
        usize::from(self.identification.audio_channels)
    }

    pub fn get_sample_rate(&self) -> u32 {
        self.identification.audio_sample_rate
    }

    /// Replaces `samples` with the interleaved frames of `packet`.
    pub fn decode_packet(&mut self, packet: &Packet, samples: &mut Vec<f32>) -> Result<(), DecodeError> {
        let channels: Vec<Vec<f32>> = call_lewton(|| {
            read_audio_packet_generic(&self.identification, &self.setup, &packet.data, &mut self.overlap)
        })?;
        for frame in 0..channels[0].len() {
            self.pending_samples.extend(channels.iter().map(|channel| channel[frame]));
        }
        // lewton returns no frames for the window that follows a reset. Silence takes their place.
        let sample_count = packet.block_dur().get() as usize * channels.len();
        let available_count = sample_count.min(self.pending_samples.len());
        samples.clear();
        samples.resize(sample_count - available_count, 0.0);
        samples.extend(self.pending_samples.drain(..available_count));
        Ok(())
    }

    pub fn reset(&mut self) {
        self.overlap = PreviousWindowRight::new();
        self.pending_samples.clear();
    }
}

/// Converts lewton's errors, and also the panics with which it rejects some inconsistent setup headers.
fn call_lewton<T, E>(function: impl FnOnce() -> Result<T, E>) -> Result<T, DecodeError>
where
    E: std::error::Error + Send + Sync + 'static,
{
    match catch_unwind(AssertUnwindSafe(function)) {
        Ok(result) => result.map_err(|error| DecodeError::InvalidData(Box::new(error))),
        Err(_) => Err(DecodeError::InvalidHeader { cause: "the Vorbis setup header is inconsistent" }),
    }
}
