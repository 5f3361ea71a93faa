//! SIMD primitives, interpolation, resampling and spectral analysis.

pub mod cubic;
mod dispatch;
pub mod fft;
pub mod gather;
pub mod prefetch;
pub mod resampler;
pub mod shuffle;
pub mod signal;
pub mod simd;
pub mod spectrogram;
mod spline;
pub mod window;
