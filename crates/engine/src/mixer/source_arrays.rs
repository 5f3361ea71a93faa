//! The sound level of a source array whose elements have separate channels.
//!
//! The level of an array is that of its loudest element, so the elements keep their relative levels whether or not they
//! share a channel. Only `SetLevel` on one element makes that element its own reference.

use hearken_script::ir::object::ObjectProgram;

use super::ObjectMixState;
use super::channel::Channel;

impl Channel {
    /// Returns the signal RMS at which the pressure at 1 m is `reference_pressure`.
    #[inline]
    pub(super) fn get_level_reference_rms(&self) -> f32 {
        if self.has_own_level { self.reference_rms } else { self.reference_rms.max(self.array_reference_rms) }
    }
}

impl ObjectMixState {
    /// Initializes `array_reference_rms` from the `reference_rms` of the channels that `program` declares.
    pub(super) fn set_array_reference_rms(&mut self, program: &ObjectProgram) {
        for elements in program.sources.chunk_by(|first, second| first.name == second.name) {
            if elements[0].channel == elements[elements.len() - 1].channel {
                continue;
            }
            let indices = elements.iter().filter_map(|element| element.channel).map(usize::from);
            let max_rms = indices.clone().map(|index| self.channels[index].reference_rms).fold(0.0, f32::max);
            for index in indices {
                self.channels[index].array_reference_rms = max_rms;
            }
        }
    }
}
