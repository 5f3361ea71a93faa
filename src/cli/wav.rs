//! Writes rendered audio to a WAV file.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::Path;

use hearken_core::clip::AUDIO_EXTENSIONS;
use hearken_core::text::text_file::lowercase_extension;
use hound::{SampleFormat, WavSpec, WavWriter};

use super::CliError;
use super::arguments::BitDepth;
use super::output_files::OutputFiles;
use crate::atomic_file::{AtomicFile, WriteError};
use crate::{Chance, Layout, SampleRate};

/// RIFF chunk sizes have 32 bits, and the header needs less than 100 bytes.
const MAX_DATA_BYTES: u64 = u32::MAX as u64 - 100;
const BUFFER_BYTES: usize = 1 << 18;
/// The offset of `dwChannelMask` in the `WAVEFORMATEXTENSIBLE` header, which hound writes for more than 16 bits.
const CHANNEL_MASK_OFFSET: u64 = 40;
const SPEAKER_FRONT_CENTER: u32 = 4;

/// Why a WAV file cannot hold a render.
#[derive(Debug, thiserror::Error)]
enum FormatError {
    #[error("a WAV file with this format holds at most {max_seconds} s")]
    TooLong { max_seconds: u64 },
    #[error("this bus exceeds full scale before the limiter; `--bits 32` can hold that")]
    Clipped,
}

pub struct WavOutput {
    writer: WavWriter<BufWriter<File>>,
    /// A second handle to the file of `writer`, which does not return its own.
    file: File,
    output: AtomicFile,
    dither_rng: Chance,
    has_clipped: bool,
}

impl WavOutput {
    pub fn create(
        output_files: &mut OutputFiles,
        path: &Path,
        rate: SampleRate,
        layout: Layout,
        bit_depth: BitDepth,
    ) -> Result<Self, CliError> {
        let (output, file) = output_files.create_file(path)?;
        let extension = lowercase_extension(path);
        if extension != "wav" && AUDIO_EXTENSIONS.contains(&extension.as_str()) {
            return Err(CliError::WrongExtension { path: path.to_owned(), file_type: "a WAV file", extension: "wav" });
        }
        let spec = WavSpec {
            channels: layout.channels() as u16,
            sample_rate: rate.hertz(),
            bits_per_sample: bit_depth as u16,
            sample_format: if bit_depth == BitDepth::Float32 { SampleFormat::Float } else { SampleFormat::Int },
        };
        let buffer = BufWriter::with_capacity(BUFFER_BYTES, file.try_clone().map_err(|error| output.error(error))?);
        let writer = WavWriter::new(buffer, spec).map_err(|error| output.error(error))?;
        Ok(Self { writer, file, output, dither_rng: Chance::new(0), has_clipped: false })
    }

    pub fn check_length(&self, frame_count: u64) -> Result<(), WriteError> {
        let spec = self.writer.spec();
        let max_frames = MAX_DATA_BYTES / u64::from(spec.channels * spec.bits_per_sample / 8);
        if frame_count > max_frames {
            return Err(self
                .output
                .error(FormatError::TooLong { max_seconds: max_frames / u64::from(spec.sample_rate) }));
        }
        Ok(())
    }

    /// Appends interleaved samples.
    pub fn write_samples(&mut self, samples: &[f32]) -> Result<(), WriteError> {
        let result = match self.writer.spec().sample_format {
            SampleFormat::Float => samples.iter().try_for_each(|sample| self.writer.write_sample(*sample)),
            SampleFormat::Int => self.write_dithered(samples),
        };
        result.map_err(|error| self.output.error(error))
    }

    /// Rounds to integers, with triangular dither of ±1 LSB. Digital silence gets no dither.
    fn write_dithered(&mut self, samples: &[f32]) -> hound::Result<()> {
        let full_scale = f64::from(self.writer.spec().bits_per_sample - 1).exp2();
        for &sample in samples {
            let dither = if sample == 0.0 { 0.0 } else { self.dither_rng.fraction() - self.dither_rng.fraction() };
            self.has_clipped |= sample.abs() > 1.0;
            let quantized = (f64::from(sample) * full_scale + dither).round().clamp(-full_scale, full_scale - 1.0);
            self.writer.write_sample(quantized as i32)?;
        }
        Ok(())
    }

    /// Completes the header, and returns the file for the caller to commit.
    pub fn finish(self) -> Result<AtomicFile, WriteError> {
        if self.has_clipped {
            return Err(self.output.error(FormatError::Clipped));
        }
        let spec = self.writer.spec();
        self.writer.finalize().map_err(|error| self.output.error(error))?;
        if spec.channels == 1 && spec.bits_per_sample > 16 {
            write_mono_channel_mask(self.file).map_err(|error| self.output.error(error))?;
        }
        Ok(self.output)
    }
}

/// Replaces hound's channel mask for one channel, which is front left.
fn write_mono_channel_mask(mut file: File) -> io::Result<()> {
    file.seek(SeekFrom::Start(CHANNEL_MASK_OFFSET))?;
    file.write_all(&SPEAKER_FRONT_CENTER.to_le_bytes())
}
