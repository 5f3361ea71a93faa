//! The kernels of the built-in units. [`hearken_script::ir::built_in::units`] declares their ports, in the order in
//! which the kernels index them.

mod arithmetic;
mod convolution;
mod damped_sines;
mod delays;
mod envelopes;
mod filters;
mod grains;
mod modal;
mod modulators;
mod noise;
mod oscillators;
mod reverb;
mod ring_buffer;
mod spectral;
mod stft;
#[cfg(test)]
mod tests;
mod variable_delay;
mod waveguide;
mod waveshapers;
mod wavetable;

use hearken_script::library::Process;
use hearken_script::library::unit::factory;

use self::filters::StateVariable;
use crate::graph::{Kernel, create_lane_kernel};

/// The sample rate, in hertz, at which the levels of noise sources are defined.
pub(crate) const REFERENCE_SAMPLE_RATE: f32 = 48_000.0;
/// `log2(1000)`: a decay of 60 dB is a gain of `2^-LOG2_60_DB`.
const LOG2_60_DB: f32 = 9.965_784;

fn create_scalar_kernel<T: Process>() -> Kernel {
    Kernel::Process(factory::<T>())
}

/// Returns the kernel of the built-in unit `unit_name`.
pub fn find_kernel(unit_name: &str) -> Option<Kernel> {
    Some(match unit_name {
        "Sine" => create_lane_kernel::<oscillators::Sine>(),
        "Saw" => create_lane_kernel::<oscillators::Saw>(),
        "Pulse" => create_lane_kernel::<oscillators::Pulse>(),
        "Triangle" => create_lane_kernel::<oscillators::Triangle>(),
        "Phasor" => create_lane_kernel::<oscillators::Phasor>(),
        "Fm" => create_lane_kernel::<oscillators::Fm>(),
        "Wavetable" | "Harmonics" => create_scalar_kernel::<wavetable::Wavetable>(),
        "Noise" => create_lane_kernel::<noise::Noise>(),
        "PinkNoise" => create_lane_kernel::<noise::ColouredNoise<6>>(),
        "BrownNoise" => create_lane_kernel::<noise::ColouredNoise<1>>(),
        "Impulses" => create_lane_kernel::<noise::Impulses>(),
        "Random" => create_lane_kernel::<noise::Random>(),
        "Pings" => create_scalar_kernel::<damped_sines::Pings>(),
        "Grains" => create_scalar_kernel::<grains::Grains>(),
        "Adsr" => create_lane_kernel::<envelopes::Adsr<true>>(),
        "Envelope" => create_lane_kernel::<envelopes::Adsr<false>>(),
        "Gate" => create_lane_kernel::<envelopes::Gate>(),
        "Decay" => create_lane_kernel::<envelopes::Decay>(),
        "Sweep" => create_lane_kernel::<envelopes::Sweep<true>>(),
        "Line" => create_lane_kernel::<envelopes::Sweep<false>>(),
        "Lfo" => create_lane_kernel::<modulators::Lfo>(),
        "Drift" => create_lane_kernel::<modulators::Drift>(),
        "Metro" => create_lane_kernel::<modulators::Metro>(),
        "Hold" => create_lane_kernel::<modulators::Hold>(),
        "Smooth" => create_lane_kernel::<modulators::Smooth>(),
        "Glide" => create_lane_kernel::<modulators::Glide>(),
        "Follower" => create_lane_kernel::<modulators::Follower>(),
        "Latch" => create_lane_kernel::<modulators::Latch>(),
        "LowPass" => create_lane_kernel::<StateVariable<{ filters::LOW_PASS }>>(),
        "HighPass" => create_lane_kernel::<StateVariable<{ filters::HIGH_PASS }>>(),
        "BandPass" => create_lane_kernel::<StateVariable<{ filters::BAND_PASS }>>(),
        "Notch" => create_lane_kernel::<StateVariable<{ filters::NOTCH }>>(),
        "Peak" => create_lane_kernel::<StateVariable<{ filters::PEAK }>>(),
        "LowShelf" => create_lane_kernel::<StateVariable<{ filters::LOW_SHELF }>>(),
        "HighShelf" => create_lane_kernel::<StateVariable<{ filters::HIGH_SHELF }>>(),
        "OnePole" => create_lane_kernel::<filters::OnePole>(),
        "Ladder" => create_lane_kernel::<filters::Ladder>(),
        "Resonator" => create_lane_kernel::<modal::Resonator>(),
        "Modes" => create_lane_kernel::<modal::Modes>(),
        "String" => create_lane_kernel::<waveguide::Waveguide>(),
        "Comb" => create_lane_kernel::<delays::Comb>(),
        "AllPass" => create_lane_kernel::<delays::Diffuser<true>>(),
        "Diffuser" => create_lane_kernel::<delays::Diffuser<false>>(),
        "Delay" => create_lane_kernel::<variable_delay::Delay<true, true>>(),
        "Delay (in)" => create_lane_kernel::<variable_delay::Delay<true, false>>(),
        "Delay (out)" => create_lane_kernel::<variable_delay::Delay<false, true>>(),
        "Reverberate" => create_scalar_kernel::<reverb::Reverb>(),
        "Convolve" => create_scalar_kernel::<convolution::Convolution>(),
        "Fft" => create_scalar_kernel::<stft::ForwardStft>(),
        "Ifft" => create_scalar_kernel::<stft::InverseStft>(),
        "SpectralFilter" => create_scalar_kernel::<spectral::SpectralFilter>(),
        "Freeze" => create_scalar_kernel::<spectral::Freeze>(),
        "CrossSynthesis" => create_scalar_kernel::<spectral::CrossSynthesis>(),
        "Saturate" => create_lane_kernel::<waveshapers::Saturate>(),
        "Fold" => create_lane_kernel::<waveshapers::Fold>(),
        "Shape" => create_lane_kernel::<waveshapers::Shape>(),
        "Crush" => create_lane_kernel::<waveshapers::Crush>(),
        "Compress" => create_lane_kernel::<waveshapers::Compress>(),
        "Lookup" => create_lane_kernel::<arithmetic::Lookup>(),
        "Pan" => create_lane_kernel::<arithmetic::Pan>(),
        "Add" => create_lane_kernel::<arithmetic::Add>(),
        "Subtract" => create_lane_kernel::<arithmetic::Subtract>(),
        "Multiply" => create_lane_kernel::<arithmetic::Multiply>(),
        "Divide" => create_lane_kernel::<arithmetic::Divide>(),
        "Min" => create_lane_kernel::<arithmetic::Min>(),
        "Max" => create_lane_kernel::<arithmetic::Max>(),
        "Pow" => create_lane_kernel::<arithmetic::Pow>(),
        _ => return None,
    })
}
