//! The output of hearing: percepts, and explanations of detection results.

use std::fmt;
use std::sync::Arc;

use crate::decibels::Decibels;
use crate::text::category_path::is_in_category;
use crate::types::{Degrees, EmissionId, EmitterId, Identity, ListenerId, Position};

/// The position of a percept in the sequence of percepts that one listener reports for one sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Phase {
    /// The first percept, which is always reported. Its estimates may be coarse.
    Noticed,
    /// The listener's estimate changed, or the sound moved, lost the listener's attention or regained it.
    Revised,
    /// The last percept, which is always reported.
    Ended,
}

/// A listener's estimate of a sound: its level, category and position.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Percept {
    /// The time of the estimate, in seconds.
    pub time: f64,
    /// The listener that heard the sound.
    pub listener: ListenerId,
    /// The sound's id, which all percepts of the sound share.
    pub emission: EmissionId,
    /// Whether this is the first, the last or an intermediate percept of the sound.
    pub phase: Phase,
    /// The emitter that made the sound. This is ground truth for the game, not part of the listener's estimate.
    pub emitter: EmitterId,
    /// The emitter's owner and group. This is ground truth.
    pub identity: Identity,
    /// The label that the script or the game gave to the sound. This is ground truth.
    pub tag: Option<Arc<str>>,
    /// The level of the loudest 20 ms so far, at the listener.
    pub level: Decibels,
    /// `level` minus the losses to masking and to the listener's filters.
    pub salience: f64,
    /// 1 for a new sound. It decays towards 0 while the sound is constant or its emitter repeats it.
    pub novelty: f64,
    /// Whether the listener attends to the sound. It becomes false once a constant sound has lost attention.
    pub is_attended: bool,
    /// 1 for an undegraded sound. It falls towards 0 as the propagation path degrades the sound.
    pub spread: f64,
    /// The recognized path in the sound library's tree: one sound or a group. It is empty if the sound is unclassified.
    pub category: Arc<str>,
    /// The paths of the most similar sounds in the library, best match first.
    pub candidates: Arc<[Arc<str>]>,
    /// The similarity of the best candidate, from 0 to 1.
    #[doc(alias = "similarity")]
    pub likeness: f64,
    /// Whether the sound was heard clearly and matches nothing in the listener's library.
    pub is_unfamiliar: bool,
    /// The estimated direction of arrival, relative to the direction that the listener faces.
    pub azimuth: Degrees,
    /// The estimated distance, in metres.
    pub distance: f64,
    /// An unobstructed position that the listener can move to in order to investigate.
    pub position: Position,
    /// The corner or doorway edge that the sound diffracts around, or `None` if the path is direct.
    pub via: Option<Position>,
    /// The listener's confidence in the estimated position, from 0 to 1.
    pub confidence: f64,
    /// The interaural time difference: the time by which the sound reaches the right ear before the left, in seconds.
    pub interaural_time: f64,
    /// The interaural level difference: the level at the right ear minus the level at the left.
    pub interaural_level: Decibels,
    /// The ratio of received to emitted frequency. It exceeds 1 while the emitter and the listener approach each other.
    pub doppler: f64,
    /// The estimate from all recent sounds of this emitter, if the listener tracks emitters.
    pub track: Option<Track>,
}

impl Percept {
    /// Returns whether the sound has ended.
    pub fn is_final(&self) -> bool {
        self.phase == Phase::Ended
    }

    /// Returns whether the percept's category is `category` or one of its descendants.
    #[doc(alias = "is_in_category")]
    pub fn is(&self, category: &str) -> bool {
        is_in_category(&self.category, category)
    }
}

/// A listener's estimate of an emitter's position and velocity.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Track {
    /// The estimated position. It assumes a direct path, so it may be behind or inside a wall.
    pub position: Position,
    /// The estimated velocity, in metres per second.
    pub velocity: Position,
    /// The expected error of `position`, in metres. It grows while the emitter is silent.
    pub uncertainty: f64,
}

/// An explanation of why a listener did or did not notice a sound. `Display` formats it as one line of text.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Arrival {
    /// The time at which the sound ended for the listener, in seconds.
    pub time: f64,
    /// The listener that the sound reached.
    pub listener: ListenerId,
    /// The emitter that made the sound.
    pub emitter: EmitterId,
    /// The sound's id.
    pub emission: EmissionId,
    /// The level of the loudest 20 ms at the listener, or [`Decibels::SILENCE`] if no energy arrived.
    pub level: Decibels,
    /// The sound's maximum salience.
    pub salience: f64,
    /// The losses that reduced `level` to `salience`.
    pub losses: Losses,
    /// The salience that the listener requires to notice a sound.
    pub threshold: f64,
    /// The length of the path through air in metres, or `None` if the sound arrived only through walls or doors.
    pub path: Option<f64>,
    /// The detection result.
    pub verdict: Verdict,
}

/// The salience lost at each stage, in the order in which the stages apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Losses {
    /// The loss to masking by other sounds and by ambient noise.
    pub masking: f64,
    /// The loss due to the listener's age.
    pub age: f64,
    /// The loss due to the listener's focus on something else.
    pub focus: f64,
    /// The loss due to the listener's relation to the emitter.
    pub relation: f64,
    /// The loss to filters that the game defines.
    pub filters: f64,
}

/// The detection result of an [`Arrival`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Verdict {
    /// The listener noticed the sound.
    Perceived,
    /// The sound was below the threshold even without masking.
    Quiet,
    /// The sound was masked, mainly by a sound of this emitter, or by ambient noise if `None`.
    Masked(Option<EmitterId>),
    /// The sound was audible, but the listener did not attend to it.
    Unattended(Inattention),
}

/// The reason why a listener did not attend to an audible sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Inattention {
    /// The sound is the listener's own, or comes from an emitter or a group that the listener ignores.
    Ignored,
    /// The emitter has repeated the sound too often.
    Habituated,
    /// More salient sounds held the listener's attention. This emitter made the most recent of them.
    Distracted(EmitterId),
}

impl fmt::Display for Arrival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.level <= Decibels::SILENCE {
            return f.write_str("nothing arrives");
        }
        let result = match self.verdict {
            Verdict::Perceived => "noticed",
            Verdict::Quiet => "too quiet",
            Verdict::Masked(_) => "masked",
            Verdict::Unattended(Inattention::Ignored) => "ignored",
            Verdict::Unattended(Inattention::Habituated) => "heard too often",
            Verdict::Unattended(Inattention::Distracted(_)) => "distracted",
        };
        write!(f, "{result}: {:.0} dB ", self.level.0)?;
        match self.path {
            Some(metres) => write!(f, "after {metres:.0} m")?,
            None => f.write_str("through walls or doors")?,
        }
        let Losses { masking, age, focus, relation, filters } = self.losses;
        let named_losses =
            [("masking", masking), ("age", age), ("focus", focus), ("relation", relation), ("filters", filters)];
        for (name, loss) in named_losses {
            if loss.abs() >= 0.5 {
                write!(f, ", {:+.0} by {name}", -loss)?;
            }
        }
        write!(f, ", against a threshold of {:.0}", self.threshold)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrival_display_lists_significant_losses() {
        let arrival = Arrival {
            time: 0.0,
            listener: ListenerId(0),
            emitter: EmitterId(0),
            emission: EmissionId(0),
            level: Decibels(42.0),
            salience: 12.0,
            losses: Losses { masking: 30.0, age: 0.2, ..Losses::default() },
            threshold: 20.0,
            path: Some(8.0),
            verdict: Verdict::Masked(None),
        };
        assert_eq!(arrival.to_string(), "masked: 42 dB after 8 m, -30 by masking, against a threshold of 20");
        assert_eq!(Arrival { level: Decibels::SILENCE, ..arrival }.to_string(), "nothing arrives");
    }
}
