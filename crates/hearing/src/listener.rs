//! The parameters of a listener.

use std::collections::HashMap;
use std::sync::Arc;

use hearken_acoustics::Body;
use hearken_core::decibels::Decibels;
use hearken_core::types::{Degrees, EmitterId, Identity, Position};

use crate::tracking::Tracking;

/// The importance of an emitter to a listener.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    /// The emitter's sounds lose no salience.
    #[default]
    Important,
    /// The emitter's sounds lose 10% of their salience.
    Neutral,
    /// The emitter's sounds lose 20% of their salience.
    Unimportant,
    /// The emitter's sounds are never noticed, but still mask other sounds.
    Ignore,
}

/// The position and the perceptual parameters of a character that hears.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Listener {
    /// The position in the level.
    pub position: Position,
    /// The height above the ground, in metres.
    pub height: f64,
    /// The bearing that the listener faces.
    pub facing: Degrees,
    /// The radius of the body that occludes sound for other listeners, in metres. With 0 there is no body.
    pub body_radius: f64,
    /// The listener does not notice sounds that have this owner.
    pub owner: Option<u64>,
    /// The minimum salience that the listener notices.
    pub threshold: f64,
    /// The factor applied to the masking loss, which is in decibels.
    pub masking_weight: f64,
    /// The age in years. Hearing declines from 18, at high frequencies first.
    pub age: f64,
    /// The factor applied to the salience loss from `age`.
    pub age_weight: f64,
    /// The degree of distraction, from 1 (alert) to 5 (absorbed in another task).
    pub focus: f64,
    /// The fraction of salience that is lost at a `focus` of 5.
    pub focus_weight: f64,
    /// The relation to each emitter. Any other emitter has its group's relation, or else [`Relation::Important`].
    pub relations: HashMap<EmitterId, Relation>,
    /// The relation to each group, by name.
    pub group_relations: HashMap<Arc<str>, Relation>,
    /// The factor applied to the salience loss from a relation.
    pub relation_weight: f64,
    /// The salience that a sound loses with each repetition or constant second, after the first two.
    pub habituation: f64,
    /// The received level at and above which habituation does not apply.
    pub always_heard: Decibels,
    /// Whether percepts have the true direction, distance and position of the source.
    pub is_ideal: bool,
    /// The motion model for tracking emitters across sounds, or `None` to disable tracking.
    pub tracking: Option<Tracking>,
}

impl Listener {
    /// Creates a young, alert listener at ground level that faces along the `x` axis.
    #[doc(alias = "new")]
    pub fn at(position: Position) -> Self {
        Self {
            position,
            height: 0.0,
            facing: Degrees(0.0),
            body_radius: Body::person(position).radius,
            owner: None,
            threshold: 30.0,
            masking_weight: 1.0,
            age: 18.0,
            age_weight: 1.0,
            focus: 1.0,
            focus_weight: 0.2,
            relations: HashMap::new(),
            group_relations: HashMap::new(),
            relation_weight: 1.0,
            habituation: 2.0,
            always_heard: Decibels(70.0),
            is_ideal: false,
            tracking: Some(Tracking::Cartesian),
        }
    }

    /// Returns the body that occludes sound for other listeners.
    pub fn body(&self) -> Body {
        Body { radius: self.body_radius, ..Body::person(self.position) }
    }

    pub(crate) fn resolve_relation(&self, emitter: EmitterId, identity: &Identity) -> Relation {
        if self.owner.is_some() && self.owner == identity.owner {
            return Relation::Ignore;
        }
        let group_relation = || self.group_relations.get(identity.group.as_ref()?);
        self.relations.get(&emitter).or_else(group_relation).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relation_precedence_is_owner_then_emitter_then_group() {
        let emitter = EmitterId(1);
        let identity = Identity { owner: Some(7), group: Some("guards".into()) };
        let mut listener = Listener::at(Position::ZERO);
        assert_eq!(listener.resolve_relation(emitter, &Identity::default()), Relation::Important);
        listener.group_relations.insert("guards".into(), Relation::Neutral);
        assert_eq!(listener.resolve_relation(emitter, &identity), Relation::Neutral);
        listener.relations.insert(emitter, Relation::Unimportant);
        assert_eq!(listener.resolve_relation(emitter, &identity), Relation::Unimportant);
        listener.owner = Some(7);
        assert_eq!(listener.resolve_relation(emitter, &identity), Relation::Ignore);
    }
}
