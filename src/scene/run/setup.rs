//! Creates the level, the objects and the listeners of a scene.

use std::collections::HashMap;
use std::sync::Arc;

use super::one_shots::OneShots;
use super::{Run, RunError, RunSettings, RunningObject};
use crate::scene::{NameTable, Scene, SceneListener, SceneObject};
use crate::{
    Decibels, EmitterId, Frame, HearingSettings, Hearken, Identity, Options, Output, Renderer, SoundLibrary, Space,
};

/// The duration of the ramp with which a bus changes its gain.
const FADE_SECONDS: f64 = 0.005;

/// Returns the scene's library, or the built-in one if listeners will hear audio.
fn select_library(scene: &mut Scene) -> SoundLibrary {
    let has_audio = scene.objects.iter().any(|object| object.route.is_some())
        || scene.one_shots.iter().any(|sound| sound.file.is_some());
    match scene.library.take() {
        Some(library) => library,
        None if has_audio && !scene.listeners.is_empty() => SoundLibrary::built_in(),
        None => SoundLibrary::new(),
    }
}

impl Run {
    /// Starts `scene`. The caller drives the renderer, from an audio device or offline.
    pub fn new(mut scene: Scene, settings: RunSettings) -> Result<(Self, Renderer), RunError> {
        let hearing = HearingSettings {
            ambient: scene.ambient.unwrap_or(HearingSettings::default().ambient),
            seed: settings.engine.seed,
            explains: settings.explains,
        };
        let (mut hearken, renderer) = Hearken::with_renderer(Options {
            engine: settings.engine,
            hearing,
            known: Some(Arc::new(select_library(&mut scene))),
            recording: settings.recording.clone(),
            project: scene.project,
            output: Output::Host,
            space: Space::default(),
            hears_on_worker: false,
            watches: false,
        })?;
        if let Some(ceiling) = scene.ceiling {
            hearken.engine().set_limiter_ceiling(ceiling)?;
        }
        hearken.set_propagation(scene.propagation);
        hearken.set_level(scene.level);
        hearken.set_bodies(scene.bodies);
        for (area, level) in scene.ambient_areas {
            hearken.add_ambient(area, level);
        }
        hearken.set_player_height(scene.player.as_ref().map_or(0.0, |route| route.height));
        let mut run = Self {
            hearken,
            settings,
            player: scene.player,
            camera: scene.camera,
            objects: Vec::new(),
            moving_listeners: Vec::new(),
            attached_listeners: HashMap::new(),
            one_shots: OneShots::default(),
            door_animations: scene.door_animations,
            names: NameTable::default(),
            is_static: scene.one_shots.is_empty() && scene.objects.iter().all(|object| object.route.is_none()),
            paused_frames: 0,
        };
        let mut emitter_ids = HashMap::new();
        for object in scene.objects {
            emitter_ids.insert(object.name.clone(), run.add_object(object)?);
        }
        scene.one_shots.sort_by_key(|sound| sound.frame);
        for sound in scene.one_shots.into_iter().rev() {
            let id = *emitter_ids.entry(sound.name.clone()).or_insert_with(|| run.hearken.engine().new_emitter());
            run.one_shots.push_earliest(id, sound);
        }
        for scene_listener in scene.listeners {
            run.add_listener(scene_listener, &emitter_ids)?;
        }
        run.names.emitters = emitter_ids.into_iter().map(|(name, id)| (id, name.into())).collect();
        // A live renderer runs past the end before it is stopped, so the audio must fade out on time.
        if let Some(end) = run.settings.end.filter(|_| run.settings.engine.is_live) {
            let fade_start = Frame(end.0.saturating_sub(scene.rate.frames(FADE_SECONDS)));
            run.engine().set_bus_gain_at("Master", Decibels::SILENCE, fade_start)?;
        }
        Ok((run, renderer))
    }

    fn add_object(&mut self, object: SceneObject) -> Result<EmitterId, RunError> {
        let handle = self.engine().create(&object.script)?;
        for (frame, cue) in &object.cues {
            if self.settings.end.is_none_or(|end| *frame < end) {
                handle.cue(*frame, cue);
            }
        }
        if object.group.is_some() {
            self.hearken.identify(&handle, Identity { owner: None, group: object.group });
        }
        let id = handle.id();
        self.objects.push(RunningObject { handle, route: object.route });
        Ok(id)
    }

    fn add_listener(
        &mut self,
        scene_listener: SceneListener,
        emitter_ids: &HashMap<String, EmitterId>,
    ) -> Result<(), RunError> {
        let SceneListener { name, mut listener, route, object, relations } = scene_listener;
        listener.relations.extend(relations.iter().map(|(name, relation)| (emitter_ids[name], *relation)));
        listener.facing = route.get_pose(0.0).1;
        let object = object.map(|index| &mut self.objects[index]);
        let object_id = object.as_ref().map(|object| object.handle.id());
        let id = self.hearken.add_listener(listener, object_id)?;
        self.names.listeners.insert(id, name.into());
        if let Some(object_id) = object_id {
            self.attached_listeners.insert(id, object_id);
        }
        if let Some(object_route) = object.and_then(|object| object.route.as_mut()) {
            object_route.facing = route.facing;
        } else if route.is_moving() {
            self.moving_listeners.push((id, route));
        }
        Ok(())
    }
}
