//! The sounds of a scene that have no script: emitted for listeners, and played from their files for the player.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use hearken_hearing::PACKET_RATE;

use super::{Run, RunError};
use crate::scene::{OneShot, Trajectory};
use crate::{Degrees, EmitterId, Frame, Hearken, Identity, NotFinite, Position, Project, Script, Sound, SoundObject};

/// Sounds are scheduled this far ahead, so that the buffer of an audio device cannot make them late.
const LOOKAHEAD_SECONDS: f64 = 0.5;

/// A sound follows its route for this long after its last packet.
const ROUTE_MARGIN_SECONDS: f64 = 0.5;
/// The margin for a sound whose file plays, since the packets omit the file's leading silence.
const PLAYBACK_MARGIN_SECONDS: f64 = 10.0;

/// A sound that has been started and follows a route.
struct MovingSound {
    emitter: EmitterId,
    start_seconds: f64,
    /// The time after which the sound no longer needs a position. It is infinite for a noise.
    end_seconds: f64,
    route: Trajectory,
    /// The object that plays the sound's file for the player.
    playback: Option<SoundObject>,
}

#[derive(Default)]
pub struct OneShots {
    /// The sounds that have not been started, the latest first.
    pending: Vec<(EmitterId, OneShot)>,
    moving: Vec<MovingSound>,
    /// The objects that play the stationary noises for the player.
    noises: Vec<(EmitterId, SoundObject)>,
    /// The emitters of all noises, which must not be removed.
    noise_emitters: HashSet<EmitterId>,
    /// The first sound of each emitter, if an editor may start it again.
    retained: BTreeMap<EmitterId, OneShot>,
    /// Loads audio files. It is separate from the scene's project, which a watcher may own.
    project: Option<Project>,
    /// The script that plays each audio file, by its path and whether it loops.
    scripts: HashMap<(PathBuf, bool), Script>,
}

impl OneShots {
    /// Adds a sound that starts no later than any that was added before.
    pub fn push_earliest(&mut self, emitter: EmitterId, sound: OneShot) {
        if sound.is_noise {
            self.noise_emitters.insert(emitter);
        }
        self.pending.push((emitter, sound));
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn move_sounds(&self, hearken: &mut Hearken, seconds: f64) -> Result<(), NotFinite> {
        for sound in self.moving.iter().filter(|sound| sound.start_seconds <= seconds) {
            let (position, _) = sound.route.get_pose(seconds - sound.start_seconds);
            let hearing = hearken.hearing();
            hearing.place(sound.emitter, position)?;
            hearing.set_height(sound.emitter, sound.route.height)?;
            if let Some(playback) = &sound.playback {
                hearken.place_for_player(playback, position);
            }
        }
        Ok(())
    }

    /// Iterates over the retained sounds, with their positions and directions at `seconds`.
    pub fn iter_poses(&self, seconds: f64) -> impl Iterator<Item = (EmitterId, (Position, Degrees))> {
        self.retained.iter().map(move |(id, sound)| {
            let latest = self.moving.iter().rfind(|moving| moving.emitter == *id && moving.start_seconds <= seconds);
            (
                *id,
                latest
                    .map_or(sound.route.get_pose(0.0), |moving| moving.route.get_pose(seconds - moving.start_seconds)),
            )
        })
    }

    /// Iterates over the routes of all past and future sounds of `emitter`.
    pub fn iter_routes_mut(&mut self, emitter: EmitterId) -> impl Iterator<Item = &mut Trajectory> {
        let pending = self.pending.iter_mut().filter(move |(id, _)| *id == emitter).map(|(_, sound)| sound);
        let moving = self.moving.iter_mut().filter(move |sound| sound.emitter == emitter);
        let unstarted_routes = pending.chain(self.retained.get_mut(&emitter)).map(|sound| &mut sound.route);
        unstarted_routes.chain(moving.map(|sound| &mut sound.route))
    }

    /// Iterates over the objects that play the stationary noises of `emitter`.
    pub fn iter_noises(&self, emitter: EmitterId) -> impl Iterator<Item = &SoundObject> {
        self.noises.iter().filter(move |(id, _)| *id == emitter).map(|(_, playback)| playback)
    }

    fn load_script(&mut self, path: PathBuf, loops: bool) -> Result<&Script, RunError> {
        Ok(match self.scripts.entry((path, loops)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mut compiled = self.project.get_or_insert_default().audition_with_looping(&entry.key().0, loops)?;
                entry.insert(compiled.scripts.swap_remove(0))
            }
        })
    }
}

impl Run {
    /// Keeps the first sound of each emitter, so that [`Self::restart_sound`] can start it again.
    pub fn retain_sounds(&mut self) {
        self.one_shots.retained = self.one_shots.pending.iter().cloned().collect();
    }

    /// Starts a retained sound now, unless it is a noise, which never ends.
    pub fn restart_sound(&mut self, emitter: EmitterId) -> Result<(), RunError> {
        let frame = self.engine().now();
        match self.one_shots.retained.get(&emitter) {
            Some(sound) if !sound.is_noise => self.start_sound(emitter, OneShot { frame, ..sound.clone() }),
            _ => Ok(()),
        }
    }

    /// Drops the moving sounds that have ended by `seconds`, and removes the emitters that nothing else uses.
    pub(super) fn prune_moving_sounds(&mut self, seconds: f64) {
        let OneShots { moving, noise_emitters, .. } = &mut self.one_shots;
        let finished: Vec<_> = moving.extract_if(.., |sound| sound.end_seconds < seconds).collect();
        if finished.is_empty() {
            return;
        }
        let object_emitters = self.objects.iter().map(|object| object.handle.id());
        let used_emitters: HashSet<_> = moving.iter().map(|sound| sound.emitter).chain(object_emitters).collect();
        for MovingSound { emitter, .. } in finished {
            if !used_emitters.contains(&emitter) && !noise_emitters.contains(&emitter) {
                self.hearken.hearing().remove_emitter(emitter);
            }
        }
    }

    pub(super) fn start_due_sounds(&mut self, now: Frame) -> Result<(), RunError> {
        let horizon = now.plus(self.rate().frames(LOOKAHEAD_SECONDS));
        while let Some((emitter, sound)) = self.one_shots.pending.pop_if(|(_, sound)| sound.frame < horizon) {
            self.start_sound(emitter, sound)?;
        }
        Ok(())
    }

    fn start_sound(&mut self, emitter: EmitterId, sound: OneShot) -> Result<(), RunError> {
        let OneShot { frame, route, group, tag, level, packets, file, is_noise, .. } = sound;
        let start_seconds = self.to_world_seconds(frame);
        let position = route.points[0];
        let height = route.height;
        let identity = Identity { owner: None, group };
        let duration_seconds = if is_noise { f64::INFINITY } else { packets.bands().len() as f64 / PACKET_RATE as f64 };
        let sound = Sound { emitter, position, height, packets, level, identity, tag, is_noise };
        self.hearken.hearing().emit(start_seconds, sound)?;
        let mut playback = None;
        let is_mixed = self.settings.engine.is_audible || self.hearken.engine().has_meter();
        if let Some(file) = file.filter(|_| is_mixed) {
            let object = self.hearken.engine().create_at(self.one_shots.load_script(file, is_noise)?, frame)?;
            self.hearken.place_for_player(&object, position);
            self.hearken.set_height(&object, height);
            playback = Some(object);
        }
        if route.is_moving() {
            let margin_seconds = if playback.is_some() { PLAYBACK_MARGIN_SECONDS } else { ROUTE_MARGIN_SECONDS };
            let end_seconds = start_seconds + duration_seconds + margin_seconds;
            self.one_shots.moving.push(MovingSound { emitter, start_seconds, end_seconds, route, playback });
        } else if let Some(playback) = playback.filter(|_| is_noise) {
            self.one_shots.noises.push((emitter, playback));
        }
        Ok(())
    }
}
