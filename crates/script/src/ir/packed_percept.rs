//! A percept packed into two VM slots, so that a script can store and pass it without allocation.
//!
//! Each slot has four 16-bit fields, with the first in the lowest bits:
//!
//! | Slot | Fields |
//! |---|---|
//! | 0 | category, tag, group, flags |
//! | 1 | level, azimuth, distance and confidence, as signed fixed-point numbers that saturate |

#[cfg(feature = "runtime")]
use hearken_core::percepts::{Percept, Phase};
#[cfg(feature = "runtime")]
use hearken_core::text::category_path::is_in_category;

use super::types::{Slot, Slots};

/// The name of the script event that receives percepts.
pub const HEARD_EVENT: &str = "Heard";

const LEVEL_STEP_DB: f64 = 0.01;
const AZIMUTH_STEP_DEGREES: f64 = 0.01;
const DISTANCE_STEP_METRES: f64 = 0.0625;
const CONFIDENCE_STEP: f64 = 1.0 / 16_384.0;

const IS_NEW_FLAG: u16 = 1;
const IS_UNFAMILIAR_FLAG: u16 = 2;

/// The part of a percept that a script can query.
///
/// A script can compare a percept only with its own string constants, so each string is stored as the 1-based index
/// of the matching constant, or as 0 if no constant matches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PackedPercept {
    /// The longest string constant that is the percept's category or an ancestor of that category.
    pub(crate) category: u16,
    pub(crate) tag: u16,
    pub(crate) group: u16,
    pub(crate) is_new: bool,
    pub(crate) is_unfamiliar: bool,
    pub(crate) level_db: f64,
    pub(crate) azimuth_degrees: f64,
    pub(crate) distance_metres: f64,
    pub(crate) confidence: f64,
}

impl PackedPercept {
    /// Converts `percept` for a script whose string constants are `strings`.
    #[cfg(feature = "runtime")]
    pub fn from_percept(percept: &Percept, strings: &[String]) -> Self {
        let numbered_strings = || (1..=u16::MAX).zip(strings);
        let find_number = |expected: Option<&str>| {
            numbered_strings().find(|(_, text)| expected == Some(text)).map_or(0, |(number, _)| number)
        };
        let category = numbered_strings()
            .filter(|(_, text)| is_in_category(&percept.category, text))
            .max_by_key(|(_, text)| text.len());
        Self {
            category: category.map_or(0, |(number, _)| number),
            tag: find_number(percept.tag.as_deref()),
            group: find_number(percept.identity.group.as_deref()),
            is_new: percept.phase == Phase::Noticed,
            is_unfamiliar: percept.is_unfamiliar,
            level_db: percept.level.0,
            azimuth_degrees: percept.azimuth.0,
            distance_metres: percept.distance,
            confidence: percept.confidence,
        }
    }

    /// Quantizes the percept and packs it into slots.
    pub fn to_slots(self) -> Slots {
        let quantize = |value: f64, step: f64| (value / step).round() as i16 as u16;
        let flags = (u16::from(self.is_new) * IS_NEW_FLAG) | (u16::from(self.is_unfamiliar) * IS_UNFAMILIAR_FLAG);
        [
            pack_fields([self.category, self.tag, self.group, flags]),
            pack_fields([
                quantize(self.level_db, LEVEL_STEP_DB),
                quantize(self.azimuth_degrees, AZIMUTH_STEP_DEGREES),
                quantize(self.distance_metres, DISTANCE_STEP_METRES),
                quantize(self.confidence, CONFIDENCE_STEP),
            ]),
        ]
    }

    /// Unpacks the result of [`to_slots`](Self::to_slots).
    pub fn from_slots(slots: Slots) -> Self {
        let dequantize = |field: u16, step: f64| f64::from(field as i16) * step;
        let [category, tag, group, flags] = unpack_fields(slots[0]);
        let [level, azimuth, distance, confidence] = unpack_fields(slots[1]);
        Self {
            category,
            tag,
            group,
            is_new: flags & IS_NEW_FLAG != 0,
            is_unfamiliar: flags & IS_UNFAMILIAR_FLAG != 0,
            level_db: dequantize(level, LEVEL_STEP_DB),
            azimuth_degrees: dequantize(azimuth, AZIMUTH_STEP_DEGREES),
            distance_metres: dequantize(distance, DISTANCE_STEP_METRES),
            confidence: dequantize(confidence, CONFIDENCE_STEP),
        }
    }
}

fn pack_fields(fields: [u16; 4]) -> Slot {
    fields.into_iter().rev().fold(0, |slot, field| slot << 16 | Slot::from(field))
}

fn unpack_fields(slot: Slot) -> [u16; 4] {
    [0, 16, 32, 48].map(|shift| (slot >> shift) as u16)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PERCEPT: PackedPercept = PackedPercept {
        category: 1,
        tag: 2,
        group: 3,
        is_new: false,
        is_unfamiliar: true,
        level_db: 64.0,
        azimuth_degrees: -0.01,
        distance_metres: 2.0,
        confidence: 1.0,
    };

    #[test]
    fn slots_have_the_documented_layout() {
        let slots = [0x0002_0003_0002_0001, 0x4000_0020_ffff_1900];
        assert_eq!(PERCEPT.to_slots(), slots);
        assert_eq!(PackedPercept::from_slots(slots), PERCEPT);
    }

    #[test]
    fn large_distance_saturates() {
        let slots = PackedPercept { distance_metres: 1e6, ..PERCEPT }.to_slots();
        assert_eq!(PackedPercept::from_slots(slots).distance_metres, 32_767.0 / 16.0);
    }
}
