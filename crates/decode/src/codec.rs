//! Selects a decoder for a track, and decodes its packets.

use symphonia::core::audio::Channels;
use symphonia::core::codecs::audio::well_known::{
    CODEC_ID_AAC, CODEC_ID_AC3, CODEC_ID_EAC3, CODEC_ID_MP1, CODEC_ID_MP2, CODEC_ID_MP3, CODEC_ID_OPUS, CODEC_ID_VORBIS,
};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as SymphoniaError;
use symphonia::core::packet::Packet;

use crate::channel_layout::ChannelLayout;
use crate::container::Mp3FrameHeader;
use crate::error::DecodeError;
use crate::vorbis::{self, LewtonDecoder};

const UNSUPPORTED_AAC: &str = "HE-AAC or multichannel AAC";

enum Backend {
    Symphonia(Box<dyn AudioDecoder>),
    Lewton(Box<LewtonDecoder>),
}

/// Decodes packets without trimming them.
pub(crate) struct Codec {
    backend: Backend,
    pub sample_rate: u32,
    /// The channel count that the track declares. That of an MP3 packet can differ.
    pub channel_count: usize,
    /// The layout that the codec itself defines.
    pub layout: ChannelLayout,
}

impl Codec {
    pub fn new(parameters: &AudioCodecParameters) -> Result<Self, DecodeError> {
        let unsupported_name = match parameters.codec {
            CODEC_ID_OPUS => Some("Opus"),
            CODEC_ID_MP1 | CODEC_ID_MP2 => Some("MPEG Layer I or II"),
            CODEC_ID_AC3 | CODEC_ID_EAC3 => Some("AC-3"),
            _ => None,
        };
        if let Some(name) = unsupported_name {
            return Err(DecodeError::UnsupportedEncoding { name });
        }

        let headers = parameters.extra_data.as_deref().unwrap_or_default();
        if parameters.codec == CODEC_ID_VORBIS && vorbis::requires_lewton(headers) {
            let decoder = Box::new(LewtonDecoder::new(headers)?);
            let channel_count = decoder.get_channel_count();
            return Ok(Self {
                sample_rate: decoder.get_sample_rate(),
                channel_count,
                layout: ChannelLayout::for_vorbis(channel_count),
                backend: Backend::Lewton(decoder),
            });
        }

        let decoder = create_symphonia_decoder(parameters)?;
        let decoded_parameters = decoder.codec_params();
        let sample_rate =
            decoded_parameters.sample_rate.filter(|rate| *rate > 0).ok_or(DecodeError::MissingSampleRate)?;
        // With implicit signalling, the container's rate is twice that of the AAC-LC core, which lacks the top octave.
        if parameters.codec == CODEC_ID_AAC && parameters.sample_rate == sample_rate.checked_mul(2) {
            return Err(DecodeError::UnsupportedEncoding { name: UNSUPPORTED_AAC });
        }
        let channel_count = decoded_parameters.channels.as_ref().map_or(1, Channels::count).max(1);
        let layout = match &decoded_parameters.channels {
            Some(Channels::Positioned(positions)) => ChannelLayout::from_mask(positions.bits() as u32, channel_count),
            _ => ChannelLayout::Unspecified,
        };
        Ok(Self { backend: Backend::Symphonia(decoder), sample_rate, channel_count, layout })
    }

    /// Replaces `samples` with the interleaved frames of `packet`, and returns their channel count.
    pub fn decode_packet(&mut self, packet: &Packet, samples: &mut Vec<f32>) -> Result<usize, DecodeError> {
        let decoder = match &mut self.backend {
            Backend::Lewton(decoder) => return decoder.decode_packet(packet, samples).map(|()| self.channel_count),
            Backend::Symphonia(decoder) => decoder,
        };
        if decoder.codec_params().codec == CODEC_ID_MP3
            && let Some(header) = Mp3FrameHeader::parse(&packet.data)
        {
            if header.sample_rate != self.sample_rate {
                return Err(DecodeError::SampleRateChanged { expected: self.sample_rate, found: header.sample_rate });
            }
            // symphonia's decoder accepts only the channel count of its first packet.
            if ![0, header.channel_count].contains(&decoder.last_decoded().spec().channels().count()) {
                *decoder = create_symphonia_decoder(decoder.codec_params())?;
            }
        }
        let decoded = decoder.decode(packet).map_err(DecodeError::from_symphonia)?;
        samples.resize(decoded.samples_interleaved(), 0.0);
        decoded.copy_to_slice_interleaved(&mut samples[..]);
        Ok(decoded.spec().channels().count().max(1))
    }

    /// Discards the state that earlier packets left.
    pub fn reset(&mut self) {
        match &mut self.backend {
            Backend::Symphonia(decoder) => decoder.reset(),
            Backend::Lewton(decoder) => decoder.reset(),
        }
    }
}

fn create_symphonia_decoder(parameters: &AudioCodecParameters) -> Result<Box<dyn AudioDecoder>, DecodeError> {
    let options = AudioDecoderOptions::default().gapless(false);
    symphonia::default::get_codecs().make_audio_decoder(parameters, &options).map_err(|error| match error {
        SymphoniaError::Unsupported(_) if parameters.codec == CODEC_ID_AAC => {
            DecodeError::UnsupportedEncoding { name: UNSUPPORTED_AAC }
        }
        other => DecodeError::from_symphonia(other),
    })
}
