//! The value type of a `spectrum` port.

use super::unit::PortType;

/// One frame of a short-time Fourier transform (STFT): the spectrum of the last [`Spectrum::WINDOW`] audio frames.
#[derive(Clone, Copy)]
pub struct Spectrum {
    /// The real and imaginary part of each bin, from 0 Hz to the Nyquist frequency. The magnitude of a sine's bin is
    /// approximately the sine's amplitude.
    pub bins: [[f32; 2]; Self::WINDOW / 2 + 1],
    /// Whether `bins` was updated for this call, which happens once every [`Spectrum::HOP`] frames.
    pub is_fresh: bool,
}

impl Spectrum {
    /// The window length, in frames.
    pub const WINDOW: usize = 2048;
    /// The hop size: the number of frames between consecutive spectra.
    pub const HOP: usize = Self::WINDOW / 4;
}

impl Default for Spectrum {
    fn default() -> Self {
        Self { bins: [[0.0; 2]; _], is_fresh: false }
    }
}

impl PortType for Spectrum {
    const NAME: &'static str = "spectrum";
}
