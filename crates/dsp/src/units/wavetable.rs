//! Wavetable oscillators, with one band-limited mipmap level for each half octave to prevent aliasing.

use std::sync::Arc;

use hearken_core::dsp::fft::{Complex32, FftPlanner};
use hearken_script::library::{Inputs, Outputs, Process, UnitSetup};

/// The length of one cycle in the files that wavetable editors save.
const FILE_CYCLE_FRAMES: usize = 2048;
/// The lower edge of the first mipmap level. Lower frequencies get no further harmonics.
const MIN_CYCLES_PER_FRAME: f32 = 1.0 / 1024.0;
const LEVEL_COUNT: u32 = 18;
/// The bits of an `f32` from this position up are the exponent and the top mantissa bit, which count half octaves.
const HALF_OCTAVE_SHIFT: u32 = 22;
const PHASE_UNITS_PER_CYCLE: f32 = 4_294_967_296.0;

/// All cycles of the wavetable, band-limited for one half octave of playback frequencies.
struct MipmapLevel {
    cycle_length: usize,
    /// The cycles in order. Each is followed by a copy of its first sample, for interpolation.
    samples: Vec<f32>,
}

#[derive(Clone)]
pub struct Wavetable {
    levels: Arc<[MipmapLevel]>,
    cycle_count: usize,
    seconds_per_frame: f32,
    phase: u32,
}

/// Returns the Fourier coefficients of each cycle, from the fundamental up.
///
/// They come from the unit's clip, or otherwise from its table, whose rows hold the amplitudes of sines.
fn compute_harmonics(setup: &UnitSetup<'_>, planner: &mut FftPlanner) -> Vec<Vec<Complex32>> {
    let Some(clip) = setup.clip.filter(|clip| clip.frame_count() > 1) else {
        let convert_row =
            |row: &[f64]| row.iter().map(|amplitude| Complex32::new(0.0, -0.5 * *amplitude as f32)).collect();
        return setup.table.map_or(vec![Vec::new()], |table| table.rows().map(convert_row).collect());
    };
    let frame_count = clip.frame_count();
    let cycle_length = if frame_count.is_multiple_of(FILE_CYCLE_FRAMES) { FILE_CYCLE_FRAMES } else { frame_count };
    let transform = planner.plan_forward(cycle_length);
    let analyze_cycle = |start: usize| {
        let mut bins = transform.make_output_vec();
        let _ = transform.process(&mut clip.mono(start..start + cycle_length).collect::<Vec<_>>(), &mut bins);
        bins[1..cycle_length.div_ceil(2)].iter().map(|bin| bin / cycle_length as f32).collect()
    };
    (0..frame_count).step_by(cycle_length).map(analyze_cycle).collect()
}

impl MipmapLevel {
    /// Synthesizes `cycles` from the harmonics that stay below the Nyquist frequency in the level `level_index`.
    fn new(level_index: u32, cycles: &[Vec<Complex32>], planner: &mut FftPlanner) -> Self {
        let max_cycles_per_frame =
            f32::from_bits(MIN_CYCLES_PER_FRAME.to_bits() + ((level_index + 1) << HALF_OCTAVE_SHIFT));
        let harmonic_count = ((0.5 / max_cycles_per_frame) as usize).min(cycles[0].len());
        // Linear interpolation is accurate enough with 16 samples per period of the highest harmonic.
        let cycle_length = (16 * harmonic_count).next_power_of_two().max(1024);
        let transform = planner.plan_inverse(cycle_length);
        let mut samples = vec![0.0; (cycle_length + 1) * cycles.len()];
        for (harmonics, cycle) in cycles.iter().zip(samples.chunks_mut(cycle_length + 1)) {
            let mut bins = transform.make_input_vec();
            bins[1..=harmonic_count].copy_from_slice(&harmonics[..harmonic_count]);
            let _ = transform.process(&mut bins, &mut cycle[..cycle_length]);
            cycle[cycle_length] = cycle[0];
        }
        Self { cycle_length, samples }
    }
}

impl Process for Wavetable {
    fn create(setup: &UnitSetup<'_>) -> Self {
        let mut planner = FftPlanner::default();
        let cycles = compute_harmonics(setup, &mut planner);
        Self {
            levels: (0..LEVEL_COUNT).map(|index| MipmapLevel::new(index, &cycles, &mut planner)).collect(),
            cycle_count: cycles.len(),
            seconds_per_frame: setup.rate.recip(),
            phase: 0,
        }
    }

    fn reset(&mut self, _: u64) {
        self.phase = 0;
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let controls = inputs.audio(1).iter().zip(inputs.audio(2));
        for (output, (hertz, position)) in outputs.audio(0).iter_mut().zip(controls) {
            let cycles_per_frame = (hertz * self.seconds_per_frame).clamp(-0.499, 0.499);
            let frequency_bits = cycles_per_frame.abs().max(MIN_CYCLES_PER_FRAME).to_bits();
            let level_index = (frequency_bits - MIN_CYCLES_PER_FRAME.to_bits()) >> HALF_OCTAVE_SHIFT;
            let MipmapLevel { cycle_length, samples } = &self.levels[level_index as usize];
            let fixed_point_index = u64::from(self.phase) * *cycle_length as u64;
            let sample_index = (fixed_point_index >> 32) as usize;
            let fraction = fixed_point_index as u32 as f32 / PHASE_UNITS_PER_CYCLE;
            let read_cycle = |cycle_index: usize| {
                let pair = &samples[cycle_index.min(self.cycle_count - 1) * (cycle_length + 1) + sample_index..][..2];
                pair[0] + (pair[1] - pair[0]) * fraction
            };
            let cycle_position = position.clamp(0.0, 1.0) * (self.cycle_count - 1) as f32;
            let cycle_index = cycle_position as u32;
            let first = read_cycle(cycle_position as usize);
            *output = first + (read_cycle(cycle_index as usize + 1) - first) * (cycle_position - cycle_index as f32);
            self.phase = self.phase.wrapping_add_signed((cycles_per_frame * PHASE_UNITS_PER_CYCLE) as i32);
        }
    }
}
