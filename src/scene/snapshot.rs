//! A scene evaluated at one time, for plots and for tests of recognition.

use hearken_acoustics::{Bodies, Propagation, Venue, Way};
use hearken_core::text::category_path::is_in_category;

use super::{Scene, SceneListener};
use crate::{
    Decibels, Emission, EmitterId, Hearing, HearingSettings, Level, Listener, News, Packets, Percept, Position, Sound,
    SoundLibrary,
};

/// How long a sound is simulated after it first reaches the listener.
const AUDITION_SECONDS: f64 = 2.0;

pub struct SceneSnapshot<'a> {
    scene: &'a Scene,
    pub level: Option<Level>,
    /// Each listener, with its name.
    pub listeners: Vec<(String, Listener)>,
}

/// A propagation model that returns one precomputed result, for one receiver.
struct FixedPropagation(Way);

impl Propagation for FixedPropagation {
    fn trace(&mut self, _: Venue<'_>, _: Position, _: f64, _: &[Position]) -> Vec<(usize, Way)> {
        vec![(0, self.0)]
    }
}

impl Scene {
    /// Evaluates the doors and the listeners' routes at `seconds`.
    pub fn take_snapshot(&self, seconds: f64) -> SceneSnapshot<'_> {
        let mut level = self.level.clone();
        if let Some(level) = &mut level {
            let changes = self.door_animations.clone().advance(seconds, |door| level.door(door).unwrap_or(0.0));
            for (door, openness) in changes {
                level.set_door(door, openness);
            }
        }
        let locate_listener = |SceneListener { name, listener, route, .. }: &SceneListener| {
            let (position, _) = route.get_pose(seconds);
            (name.clone(), Listener { position, ..listener.clone() })
        };
        SceneSnapshot { scene: self, level, listeners: self.listeners.iter().map(locate_listener).collect() }
    }
}

impl SceneSnapshot<'_> {
    /// Returns the index and the propagation result of each of `receivers` that sound from `source` reaches.
    pub fn trace_paths(&self, source: Position, receivers: &[Position]) -> Vec<(usize, Way)> {
        let listener_bodies = self.listeners.iter().map(|(_, listener)| listener.body());
        let bodies = Bodies::new(listener_bodies.chain(self.scene.bodies.iter().copied()));
        let venue = Venue { level: self.level.as_ref(), bodies: &bodies };
        self.scene.propagation.create().trace(venue, source, f64::INFINITY, receivers)
    }

    /// Returns the final percept of a sound that reaches `listener` along `path`, with only the ambient noise as masker.
    pub fn audition(
        &self,
        listener: &Listener,
        library: &SoundLibrary,
        sound: &(Packets, Decibels),
        path: Way,
    ) -> Option<Percept> {
        let defaults = HearingSettings::default();
        let settings = HearingSettings { ambient: self.scene.ambient.unwrap_or(defaults.ambient), ..defaults };
        let mut hearing = Hearing::new(settings, library.clone());
        for (area, level) in &self.scene.ambient_areas {
            hearing.add_ambient(area.clone(), *level);
        }
        compute_final_percept(hearing, listener, sound, path)
    }
}

fn compute_final_percept(
    mut hearing: Hearing,
    listener: &Listener,
    (packets, level): &(Packets, Decibels),
    path: Way,
) -> Option<Percept> {
    hearing.set_propagation(Box::new(FixedPropagation(path)));
    hearing.add_listener(listener.clone());
    hearing.emit(0.0, Sound::new(EmitterId(0), listener.position, packets.clone(), *level)).ok()?;
    let events = hearing.finish(path.delay + AUDITION_SECONDS);
    events.into_iter().rev().find_map(|event| if let News::Percept(percept) = event { Some(percept) } else { None })
}

/// Returns a default listener's final percept of `emission` at 1 m, in silence.
pub fn recognize_nearby(library: SoundLibrary, emission: &Emission) -> Option<Percept> {
    let hearing = Hearing::new(HearingSettings { ambient: Decibels(0.0), ..HearingSettings::default() }, library);
    let sound = Packets::of_energies(&emission.first_second);
    compute_final_percept(hearing, &Listener::at(Position::ZERO), &sound, Way::straight(Position::X, Position::ZERO))
}

/// The accuracy with which a sound was recognized, relative to its recognition at 1 m.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grade {
    /// The category is at least as specific as at 1 m.
    Exact,
    /// The category is an ancestor of the sound's own.
    Group,
    /// The sound was detected, with no category.
    Vague,
    /// The category does not contain the sound.
    Wrong,
}

impl Grade {
    /// Grades `percept` against `reference`, which is the percept of the same sound at 1 m.
    pub fn of(percept: &Percept, reference: Option<&Percept>) -> Self {
        let reference_category = reference.map_or("", |reference| &reference.category);
        let best_match = reference.and_then(|reference| reference.candidates.first()).map_or("", |path| path);
        if percept.is(reference_category) {
            Self::Exact
        } else if !is_in_category(best_match, &percept.category) {
            Self::Wrong
        } else if percept.category.is_empty() {
            Self::Vague
        } else {
            Self::Group
        }
    }
}
