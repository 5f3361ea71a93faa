//! The speaker of each channel, and the downmix to stereo.

use std::f32::consts::FRAC_1_SQRT_2;

use Speaker::{C, Cs, L, Lfe, Ls, R, Rs};

/// A speaker position, as precise as the downmix needs. Side, rear and height speakers all count as surround.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Speaker {
    /// Front left.
    L,
    /// Front right.
    R,
    /// Front centre.
    C,
    /// Low-frequency effects.
    Lfe,
    /// Left surround.
    Ls,
    /// Right surround.
    Rs,
    /// Centre surround.
    Cs,
}

/// The speaker of each bit of a `WAVEFORMATEXTENSIBLE` channel mask, from the least significant.
pub(crate) const MASK_SPEAKERS: [Speaker; 18] = [L, R, C, Lfe, Ls, Rs, L, R, Cs, Ls, Rs, Cs, Ls, Cs, Rs, Ls, Cs, Rs];
/// No format has a default layout for more channels than this.
const MAX_DEFAULT_CHANNEL_COUNT: usize = 8;

impl Speaker {
    /// Returns the left and the right gain, after ITU-R BS.775.
    fn get_downmix_gains(self) -> [f32; 2] {
        match self {
            L => [1.0, 0.0],
            R => [0.0, 1.0],
            C => [FRAC_1_SQRT_2; 2],
            Lfe => [0.0; 2],
            Ls => [FRAC_1_SQRT_2, 0.0],
            Rs => [0.0, FRAC_1_SQRT_2],
            Cs => [0.5; 2],
        }
    }
}

/// What a file states about the meaning of its channels.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum ChannelLayout {
    /// The file states nothing, so the default for its channel count applies.
    #[default]
    Unspecified,
    /// The speaker of each channel.
    Speakers(Vec<Speaker>),
    /// The channels are spherical harmonics.
    Ambisonic,
    /// The file names a layout that is not known here.
    Unknown,
}

impl ChannelLayout {
    /// Interprets a `WAVEFORMATEXTENSIBLE` channel mask. A mask with fewer speakers than `channel_count` is ignored.
    pub fn from_mask(mask: u32, channel_count: usize) -> Self {
        let bits = (0..MASK_SPEAKERS.len()).filter(|bit| mask >> bit & 1 == 1);
        let speakers: Vec<_> = bits.map(|bit| MASK_SPEAKERS[bit]).take(channel_count).collect();
        if speakers.len() == channel_count { Self::Speakers(speakers) } else { Self::Unspecified }
    }

    /// Returns the layout of section 4.3.9 of the Vorbis I specification.
    pub fn for_vorbis(channel_count: usize) -> Self {
        Self::Speakers(match channel_count {
            3 => vec![L, C, R],
            4 => vec![L, R, Ls, Rs],
            5 => vec![L, C, R, Ls, Rs],
            6 => vec![L, C, R, Ls, Rs, Lfe],
            7 => vec![L, C, R, Ls, Rs, Cs, Lfe],
            8 => vec![L, C, R, Ls, Rs, Ls, Rs, Lfe],
            _ => return Self::Unspecified,
        })
    }

    /// Returns whether the speaker of each of `channel_count` channels is known.
    pub fn has_speakers(&self, channel_count: usize) -> bool {
        match self {
            Self::Unspecified => channel_count <= MAX_DEFAULT_CHANNEL_COUNT,
            Self::Speakers(speakers) => channel_count <= speakers.len().max(2),
            Self::Ambisonic => false,
            Self::Unknown => channel_count <= 2,
        }
    }

    /// Returns the left and the right gain of each channel. The default layouts are those of FLAC (RFC 9639).
    pub fn compute_downmix(&self, channel_count: usize) -> Vec<[f32; 2]> {
        let speakers: &[Speaker] = match (self, channel_count) {
            (Self::Speakers(speakers), _) => speakers,
            (_, 4) => &[L, R, Ls, Rs],
            (_, 5) => &[L, R, C, Ls, Rs],
            (_, 7) => &[L, R, C, Lfe, Cs, Ls, Rs],
            _ => &[L, R, C, Lfe, Ls, Rs, Ls, Rs],
        };
        speakers.iter().map(|speaker| speaker.get_downmix_gains()).collect()
    }
}
