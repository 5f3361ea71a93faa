//! Buses and snapshots, as scripts declare them.

use hearken_core::decibels::Decibels;
use hearken_core::time::Duration;

use super::types::{Slot, Type};

/// The name of the master bus.
pub const MASTER: &str = "Master";
/// The maximum number of effects on one channel or bus.
pub const MAX_FILTER_COUNT: usize = 8;

/// The voice-stealing policy: which of the lowest-priority voices is stolen when a voice limit is reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[doc(alias = "VoiceStealing")]
pub enum Steal {
    /// The voice that is quietest for the player.
    #[default]
    Quietest,
    /// The voice that started first.
    Oldest,
    /// The voice that started last, so that voices that are already playing are never interrupted.
    Newest,
}

impl Steal {
    /// Each policy with its name in scripts, in the order of the script enum.
    pub(crate) const NAMED: [(&'static str, Self); 3] =
        [("Quietest", Self::Quietest), ("Oldest", Self::Oldest), ("Newest", Self::Newest)];

    /// Decodes a value of the script enum `Steal`. An out-of-range value wraps.
    #[doc(hidden)]
    #[inline]
    pub fn from_slot(slot: Slot) -> Self {
        Self::NAMED[slot as usize % Self::NAMED.len()].1
    }
}

/// The settings with which one bus is attenuated while another, the key bus, is loud.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Ducking {
    /// The peak amplitude of the key bus above which ducking starts.
    pub threshold: f32,
    /// The attack time, in seconds.
    pub attack: f32,
    /// The release time, in seconds.
    pub release: f32,
}

/// What a [`BusParameter`] controls. A bus index refers to the program's bus list, or to the engine's.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum BusParameterTarget {
    /// The gain of the bus.
    Gain,
    /// The gain of the send to the bus with this index.
    Send(u16),
    /// The depth of the ducking whose key is the bus with this index.
    Duck(u16, Ducking),
    /// An input port of one of the bus's effects.
    Port {
        /// An index into [`Bus::filters`].
        filter: u16,
        /// An index into the ports of the effect's plan.
        port: u16,
    },
}

/// A value of a bus that scripts, the game and snapshots can change.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct BusParameter {
    /// The name, such as `gain`, `send.Hall`, `duck.Speech` or `water.amount`.
    pub name: String,
    /// What the parameter controls.
    #[serde(rename = "control")]
    pub target: BusParameterTarget,
    /// The type of the parameter in scripts.
    pub ty: Type,
    /// The minimum and the maximum value, encoded by [`encode_parameter_value`].
    pub range: [f32; 2],
    /// The initial value, encoded by [`encode_parameter_value`].
    pub value: f32,
}

impl BusParameter {
    /// Creates a gain parameter that starts at 0 dB and has a maximum of 60 dB.
    pub fn new_gain(name: String, target: BusParameterTarget) -> Self {
        Self { name, target, ty: Type::Decibels, range: [0.0, 1000.0], value: 1.0 }
    }
}

/// Converts a script value of type `ty` to the `f32` of a port or a bus parameter, clamped to `[min, max]`.
///
/// An enum becomes its index, a duration becomes seconds, and decibels become a linear gain. Returns `None` if the
/// value is not finite.
#[inline]
pub fn encode_parameter_value(ty: &Type, [min, max]: [f32; 2], slots: &[Slot], seconds_per_beat: f64) -> Option<f32> {
    let read_float = |index: usize| f64::from_bits(slots[index]);
    let value = match ty {
        Type::Enum(_) => slots[0] as f64,
        Type::Duration => Duration { seconds: read_float(0), beats: read_float(1) }.in_seconds(seconds_per_beat),
        Type::Decibels if read_float(0).is_finite() => Decibels(read_float(0).min(60.0)).gain(),
        _ => read_float(0),
    };
    // The magnitude stays far below `f32::MAX`, so that the difference of two values is finite.
    value.is_finite().then(|| (value.clamp(-1e18, 1e18) as f32).max(min).min(max))
}

/// The declaration of a mix bus.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Bus {
    /// The name in scripts.
    pub name: String,
    /// The index of the output bus. The master bus has index 0 and is its own parent. Every other bus has a higher
    /// index than its parent and the destinations of its sends.
    pub parent: u16,
    /// The name and the plan index of each effect.
    pub filters: Vec<(String, u16)>,
    /// The parameters. The first is the gain of the bus.
    #[serde(rename = "knobs")]
    pub parameters: Vec<BusParameter>,
    /// The voice limit and its stealing policy.
    pub limit: Option<(u32, Steal)>,
    /// Whether a declaration of the bus has a body.
    #[serde(rename = "is_furnished")]
    pub has_body: bool,
}

impl Bus {
    /// Creates a bus with no effects, whose only parameter is its gain.
    pub fn new(name: &str, parent: u16) -> Self {
        let parameters = vec![BusParameter::new_gain("gain".to_owned(), BusParameterTarget::Gain)];
        Self { name: name.to_owned(), parent, filters: Vec::new(), parameters, limit: None, has_body: false }
    }

    /// Returns the index of the parameter that controls `target`.
    pub fn find_parameter(&self, target: BusParameterTarget) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.target == target)
    }
}

/// A mix snapshot: values that bus parameters blend towards while the snapshot is active.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Snapshot {
    /// The name in scripts.
    pub name: String,
    /// The bus index, the parameter index and the value of each setting.
    pub settings: Vec<(usize, usize, f32)>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(ty: Type, values: [f64; 2]) -> Option<f32> {
        encode_parameter_value(&ty, [0.0, 100.0], &values.map(f64::to_bits), 0.5)
    }

    #[test]
    fn parameter_values_are_converted_to_linear_gain_and_seconds() {
        assert_eq!(encode(Type::Decibels, [20.0, 0.0]), Some(10.0));
        assert_eq!(encode(Type::Duration, [1.0, 3.0]), Some(2.5));
    }

    #[test]
    fn parameter_values_are_clamped_and_must_be_finite() {
        assert_eq!(encode(Type::Float, [1e300, 0.0]), Some(100.0));
        assert_eq!(encode(Type::Float, [-1.0, 0.0]), Some(0.0));
        assert_eq!(encode(Type::Decibels, [f64::INFINITY, 0.0]), None);
        assert_eq!(encode(Type::Float, [f64::NAN, 0.0]), None);
    }
}
