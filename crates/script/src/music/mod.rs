//! The musical types and functions of the standard library.

mod automata;
mod blend;
mod composer;
mod harmony;
mod markov;
mod midi;
mod midi_channel;
mod midi_file;
mod phrase;
mod rhythm;
mod rules;
mod voicing;

pub(crate) use harmony::{CHORD_SYNTAX, SCALE_SYNTAX};
pub use markov::STATES_PER_BEAT;
pub use midi::Midi;
pub use midi_channel::{MidiChannelState, MidiMix, ParameterSelection, RegisteredParameter};

use crate::library::Library;

pub(crate) fn register(library: &mut Library) {
    library
        .function(
            "Euclid",
            ["step", "hits", "steps"],
            "Returns whether `step` is an onset of the Euclidean rhythm that spreads `hits` onsets evenly over \
             `steps` steps. The first onset is on step 0.",
            rhythm::is_euclidean_onset,
        )
        .object::<harmony::Scale>()
        .object::<harmony::Chord>()
        .object::<phrase::Phrase>()
        .object::<composer::Composer>()
        .object::<voicing::Voicing>()
        .object::<automata::ElementaryAutomaton>()
        .object::<automata::Life>()
        .object::<midi_file::MidiFile>()
        .object::<midi::Midi>()
        .object::<markov::MarkovMatrix>()
        .object::<blend::Interpolator<markov::MarkovMatrix>>()
        .object::<rhythm::ProbVector>()
        .object::<blend::Interpolator<rhythm::ProbVector>>();
}

/// Converts a MIDI pitch to a frequency in hertz, in equal temperament with A4 at 440 Hz.
#[inline]
pub fn pitch_to_frequency(pitch: f64) -> f64 {
    440.0 * libm::exp2((pitch - 69.0) / 12.0)
}

/// Converts a frequency in hertz to a fractional MIDI pitch.
pub(crate) fn frequency_to_pitch(frequency: f64) -> f64 {
    69.0 + 12.0 * libm::log2(frequency / 440.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn middle_c_is_261_63_hertz() {
        assert!((pitch_to_frequency(60.0) - 261.6256).abs() < 1e-4);
        assert!((frequency_to_pitch(261.6256) - 60.0).abs() < 1e-4);
    }
}
