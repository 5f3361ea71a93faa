//! Units that process STFT spectra.

use std::sync::Arc;

use hearken_core::dsp::fft::Complex32;
use hearken_script::library::{Inputs, Outputs, Process, Spectrum, UnitSetup};

const BIN_COUNT: usize = Spectrum::WINDOW / 2 + 1;
/// The highest gain, 40 dB, that cross-synthesis applies to a bin of its carrier.
const MAX_CROSS_SYNTHESIS_GAIN: f32 = 100.0;

/// Copies the first input's `is_fresh` to the output, and returns both spectra if the input is new in this call.
fn get_fresh_spectra<'a, 'b>(
    inputs: &Inputs<'a>,
    outputs: &'b mut Outputs<'_>,
) -> Option<(&'a Spectrum, &'b mut Spectrum)> {
    let input = inputs.value::<Spectrum>(0)?;
    let output = outputs.value::<Spectrum>(0)?;
    output.is_fresh = input.is_fresh;
    input.is_fresh.then_some((input, output))
}

fn compute_hertz_per_bin(setup: &UnitSetup<'_>) -> f32 {
    setup.rate / Spectrum::WINDOW as f32
}

/// Multiplies each bin by a piecewise linear gain curve.
#[derive(Clone)]
pub struct SpectralFilter {
    /// The frequency in hertz and the gain of each breakpoint, in ascending order.
    breakpoints: Arc<[[f32; 2]]>,
    hertz_per_bin: f32,
}

impl Process for SpectralFilter {
    fn create(setup: &UnitSetup<'_>) -> Self {
        let breakpoints = setup
            .table
            .map_or_else(Arc::default, |table| table.rows().map(|row| [row[0] as f32, row[1] as f32]).collect());
        Self { breakpoints, hertz_per_bin: compute_hertz_per_bin(setup) }
    }

    fn reset(&mut self, _: u64) {}

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let Some((input, output)) = get_fresh_spectra(inputs, outputs) else { return };
        let shifted_hertz_per_bin = self.hertz_per_bin / inputs.float(2).max(1e-3);
        let last_index = self.breakpoints.len() - 1;
        let mut upper_index = 0;
        for (bin_index, (output_bin, input_bin)) in output.bins.iter_mut().zip(&input.bins).enumerate() {
            let hertz = bin_index as f32 * shifted_hertz_per_bin;
            while upper_index < last_index && self.breakpoints[upper_index][0] < hertz {
                upper_index += 1;
            }
            let [lower_hertz, lower_gain] = self.breakpoints[upper_index.saturating_sub(1)];
            let [upper_hertz, upper_gain] = self.breakpoints[upper_index];
            let fraction = ((hertz - lower_hertz) / (upper_hertz - lower_hertz).max(1e-9)).clamp(0.0, 1.0);
            let gain = lower_gain + (upper_gain - lower_gain) * fraction;
            *output_bin = input_bin.map(|component| component * gain);
        }
    }
}

/// Sustains a spectrum. Each bin keeps the phase advance of its last hop, so that steady tones keep their pitch.
#[derive(Clone)]
pub struct Freeze {
    /// The phase advance of each bin per hop, as a unit phasor.
    phase_advances: Vec<Complex32>,
}

impl Process for Freeze {
    fn create(_: &UnitSetup<'_>) -> Self {
        Self { phase_advances: vec![Complex32::ZERO; BIN_COUNT] }
    }

    fn reset(&mut self, _: u64) {
        self.phase_advances.fill(Complex32::ZERO);
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let Some((input, output)) = get_fresh_spectra(inputs, outputs) else { return };
        let is_frozen = inputs.float(1) > 0.0;
        for ((output_bin, [re, im]), advance) in output.bins.iter_mut().zip(input.bins).zip(&mut self.phase_advances) {
            let previous = Complex32::new(output_bin[0], output_bin[1]);
            let next = if is_frozen { previous * *advance } else { Complex32::new(re, im) };
            if !is_frozen {
                let product = next * previous.conj();
                // The magnitude is slightly less than 1, so that rounding cannot make a frozen bin grow.
                *advance = product / (product.norm_sqr().sqrt() * 1.000_000_3).max(1e-18);
            }
            *output_bin = [next.re, next.im];
        }
    }
}

/// Replaces the spectral envelope of a carrier with that of a modulator.
#[derive(Clone)]
pub struct CrossSynthesis {
    carrier_envelope: Vec<f32>,
    modulator_envelope: Vec<f32>,
    hertz_per_bin: f32,
}

/// Smooths the power of `spectrum` with a one-pole filter, upwards and then downwards in frequency.
fn compute_power_envelope(spectrum: &Spectrum, coefficient: f32, envelope: &mut [f32]) {
    let mut state = 0.0;
    for (power, [re, im]) in envelope.iter_mut().zip(spectrum.bins) {
        state += (re * re + im * im + 1e-20 - state) * coefficient;
        *power = state;
    }
    for power in envelope.iter_mut().rev() {
        state += (*power - state) * coefficient;
        *power = state;
    }
}

impl Process for CrossSynthesis {
    fn create(setup: &UnitSetup<'_>) -> Self {
        Self {
            carrier_envelope: vec![0.0; BIN_COUNT],
            modulator_envelope: vec![0.0; BIN_COUNT],
            hertz_per_bin: compute_hertz_per_bin(setup),
        }
    }

    fn reset(&mut self, _: u64) {}

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let Some((carrier, output)) = get_fresh_spectra(inputs, outputs) else { return };
        let Some(modulator) = inputs.value(1) else { return };
        let coefficient = (4.0 * self.hertz_per_bin / inputs.float(2).max(1.0)).clamp(1e-3, 1.0);
        compute_power_envelope(carrier, coefficient, &mut self.carrier_envelope);
        compute_power_envelope(modulator, coefficient, &mut self.modulator_envelope);
        let bins = output.bins.iter_mut().zip(&carrier.bins);
        let powers = self.carrier_envelope.iter().zip(&self.modulator_envelope);
        for ((output_bin, carrier_bin), (carrier_power, modulator_power)) in bins.zip(powers) {
            let gain = (modulator_power / carrier_power).sqrt().min(MAX_CROSS_SYNTHESIS_GAIN);
            *output_bin = carrier_bin.map(|component| component * gain);
        }
    }
}
