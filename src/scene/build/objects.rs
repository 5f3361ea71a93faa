//! Builds a scene's sound objects and cues.

use toml::Spanned;

use super::{BuildResult, RouteKeys, SceneBuilder};
use crate::Script;
use crate::scene::door_animation::DoorAnimation;
use crate::scene::schema::{self, Name, Openness};
use crate::scene::{SceneObject, cues};

impl SceneBuilder<'_> {
    pub fn find_object_index(&self, name: &Name) -> BuildResult<usize> {
        if let Some(index) = self.object_indices.get(name.get_ref()) {
            return Ok(*index);
        }
        self.find_by_name("object", name, self.scene.objects.iter().map(|object| object.name.as_str()).zip(0..))
    }

    fn load_script(&mut self, table: &schema::Object) -> BuildResult<Script> {
        let path = self.resolve_path(table.script.get_ref());
        if !self.script_cache.contains_key(&path) {
            let compiled = self.scene.project.open(&path)?;
            self.scene.warnings.push(compiled.warnings.clone());
            self.script_cache.insert(path.clone(), compiled);
        }
        match (&table.soundobject, &self.script_cache[&path].scripts[..]) {
            (Some(name), scripts) => {
                self.find_by_name("sound object", name, scripts.iter().map(|script| (script.name(), script))).cloned()
            }
            (None, [script]) => Ok(script.clone()),
            (None, scripts) => {
                let count = scripts.len();
                let message = format!("this file has {count} sound objects; name one with `soundobject = \"…\"`");
                Err(self.create_error(table.script.span(), message))
            }
        }
    }

    pub fn add_object(&mut self, table: &schema::Object) -> BuildResult {
        let script = self.load_script(table)?;
        let schema::Object { at: position, ref route, speed, height, facing, .. } = *table;
        let keys = RouteKeys { position, route: route.as_deref(), speed, height, facing };
        let route = self.build_trajectory(table.name.span(), keys)?;
        self.object_indices.insert(table.name.get_ref().clone(), self.scene.objects.len());
        self.scene.objects.push(SceneObject {
            name: table.name.get_ref().clone(),
            script,
            group: table.group.as_deref().map(Into::into),
            route,
            cues: Vec::new(),
        });
        Ok(())
    }

    /// Adds events last, so that variables are set before the events of the same frame start.
    pub fn add_cues(&mut self, tables: &[Spanned<schema::Cue>]) -> BuildResult {
        self.door_ids = self.scene.doors.iter().map(|door| (door.name.clone(), door.id)).collect();
        for table in tables {
            let cue = table.get_ref();
            let has_object_action = cue.event.is_some() || !cue.set.is_empty();
            match (&cue.object, &cue.door, cue.open) {
                (None, Some(door), Some(openness)) if !has_object_action => {
                    self.add_door_animation(cue, door, openness)?;
                }
                (Some(object), None, None) if has_object_action && cue.over.is_none() => {
                    self.add_assignments(cue, object)?;
                }
                _ => {
                    let message = "a cue has an `object` with `event` or `set`, or else a `door` with `open`";
                    return Err(self.create_error(table.span(), message));
                }
            }
        }
        for table in tables {
            self.add_event(table.get_ref())?;
        }
        Ok(())
    }

    fn add_door_animation(&mut self, cue: &schema::Cue, door_name: &Name, openness: Openness) -> BuildResult {
        let doors = self.scene.doors.iter().map(|door| (door.name.as_str(), door.id));
        let door = match self.door_ids.get(door_name.get_ref()) {
            Some(id) => *id,
            None => self.find_by_name("door", door_name, doors)?,
        };
        self.scene.door_animations.add(DoorAnimation {
            door,
            start_seconds: cue.time.to_seconds(self.scene.rate),
            duration_seconds: cue.over.unwrap_or_default().to_seconds(self.scene.rate),
            target_openness: openness.0,
        });
        Ok(())
    }

    fn add_assignments(&mut self, cue: &schema::Cue, object_name: &Name) -> BuildResult {
        let index = self.find_object_index(object_name)?;
        let rate = self.scene.rate;
        for (name, value) in &cue.set {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let assignment = cues::parse_assignment(&self.scene.objects[index].script, name.get_ref(), &text, rate)
                .map_err(|error| self.create_error(name.span(), error))?;
            self.scene.objects[index].cues.push((cue.time.to_frame(rate), assignment));
        }
        Ok(())
    }

    fn add_event(&mut self, cue: &schema::Cue) -> BuildResult {
        let (Some(object_name), Some(text)) = (&cue.object, &cue.event) else { return Ok(()) };
        let index = self.find_object_index(object_name)?;
        let rate = self.scene.rate;
        let event = cues::parse_event(&self.scene.objects[index].script, text.get_ref(), rate)
            .map_err(|error| self.create_error(text.span(), error))?;
        self.scene.objects[index].cues.push((cue.time.to_frame(rate), event));
        Ok(())
    }
}
