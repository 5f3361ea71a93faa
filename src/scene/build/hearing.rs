//! Builds a scene's listeners, and its sounds that have no script.

use std::path::Path;

use super::{BuildResult, LEVEL_RANGE_DB, RouteKeys, SceneBuilder};
use crate::scene::schema::{self, Name};
use crate::scene::{OneShot, SceneListener, Trajectory};
use crate::{Decibels, Degrees, Listener, Packets, Tracking};

const DEFAULT_TONE_SECONDS: f64 = 0.1;

/// What a key of a listener's `relations` refers to.
#[derive(Clone, Copy)]
enum RelationTarget {
    Group,
    Emitter,
}

impl SceneBuilder<'_> {
    fn load_packets(&mut self, name: &Name, path: &Path) -> BuildResult<Packets> {
        if !self.packet_cache.contains_key(path) {
            let packets = Packets::of_file(path).map_err(|error| self.create_error(name.span(), error))?;
            self.packet_cache.insert(path.to_owned(), packets);
            self.scene.direct_inputs.push(path.to_owned());
        }
        Ok(self.packet_cache[path].clone())
    }

    pub fn add_sound(&mut self, table: &schema::Sound) -> BuildResult {
        let rate = self.scene.rate;
        let span = table.name.span();
        let (packets, file) = match (&table.file, &table.frequency, table.length) {
            (Some(name), None, None) => {
                let path = self.resolve_path(name.get_ref());
                (self.load_packets(name, &path)?, Some(path))
            }
            (None, Some(frequency), length) => {
                let seconds = length.map_or(DEFAULT_TONE_SECONDS, |length| length.to_seconds(rate));
                (Packets::of_tone(self.check_range(frequency, 1.0..=100_000.0)?, seconds), None)
            }
            _ => return Err(self.create_error(span, "a sound has either a `file`, or a `frequency` and a `length`")),
        };
        let level = Decibels(self.check_range(&table.level, LEVEL_RANGE_DB)?);
        let schema::Sound { at: position, ref route, speed, height, .. } = *table;
        let keys = RouteKeys { position, route: route.as_deref(), speed, height, facing: None };
        let route = self
            .build_trajectory(span.clone(), keys)?
            .ok_or_else(|| self.create_error(span, "a sound needs `at` or `route`"))?;
        self.scene.one_shots.push(OneShot {
            name: table.name.get_ref().clone(),
            frame: table.time.to_frame(rate),
            route,
            group: table.group.as_deref().map(Into::into),
            tag: table.tag.as_deref().map(Into::into),
            level,
            packets,
            file,
            is_noise: table.noise,
        });
        Ok(())
    }

    pub fn add_listener(&mut self, table: &schema::Listener) -> BuildResult {
        let object = table.object.as_ref().map(|name| self.find_object_index(name)).transpose()?;
        let route = self.build_listener_trajectory(table, object)?;
        let mut listener = self.build_listener(table, &route)?;
        let mut relations = Vec::new();
        for (name, relation) in &table.relations {
            match self.find_relation_target(name)? {
                RelationTarget::Group => {
                    listener.group_relations.insert(name.get_ref().as_str().into(), *relation);
                }
                RelationTarget::Emitter => relations.push((name.get_ref().clone(), *relation)),
            }
        }
        let name = table.name.get_ref().clone();
        self.scene.listeners.push(SceneListener { name, listener, route, object, relations });
        Ok(())
    }

    /// Returns the listener's own route, or that of the object at `object_index`.
    fn build_listener_trajectory(
        &self,
        table: &schema::Listener,
        object_index: Option<usize>,
    ) -> BuildResult<Trajectory> {
        let schema::Listener { at: position, ref route, speed, height, facing, .. } = *table;
        let keys = RouteKeys { position, route: route.as_deref(), speed, height, facing };
        match (self.build_trajectory(table.name.span(), keys)?, object_index.zip(table.object.as_ref())) {
            (Some(route), None) => Ok(route),
            (None, Some((index, object_name))) => {
                let Some(route) = self.scene.objects[index].route.clone() else {
                    return Err(self.create_error(object_name.span(), "that object has no position to listen from"));
                };
                Ok(Trajectory { facing: facing.map(|facing| Degrees(facing.0)).or(route.facing), ..route })
            }
            _ => Err(self.create_error(table.name.span(), "a listener needs one of `at`, `route` and `object`")),
        }
    }

    fn build_listener(&self, table: &schema::Listener, route: &Trajectory) -> BuildResult<Listener> {
        let defaults = Listener::at(route.points[0]);
        Ok(Listener {
            height: route.height,
            body_radius: self.check_optional(&table.body_radius, 0.0..=100.0, defaults.body_radius)?,
            threshold: table.threshold.map_or(defaults.threshold, |threshold| threshold.0),
            masking_weight: self.check_optional(&table.masking_weight, 0.0..=10.0, defaults.masking_weight)?,
            age: self.check_optional(&table.age, 0.0..=150.0, defaults.age)?,
            age_weight: self.check_optional(&table.age_weight, 0.0..=10.0, defaults.age_weight)?,
            focus: self.check_optional(&table.focus, 1.0..=5.0, defaults.focus)?,
            focus_weight: self.check_optional(&table.focus_weight, 0.0..=1.0, defaults.focus_weight)?,
            relation_weight: self.check_optional(&table.relation_weight, 0.0..=10.0, defaults.relation_weight)?,
            habituation: self.check_optional(&table.habituation, 0.0..=200.0, defaults.habituation)?,
            always_heard: table.always_heard.map_or(defaults.always_heard, |level| Decibels(level.0)),
            is_ideal: table.ideal,
            tracking: match table.tracking {
                Some(schema::Tracking::Cartesian) => Some(Tracking::Cartesian),
                Some(schema::Tracking::Polar) => Some(Tracking::Polar),
                Some(schema::Tracking::None) => None,
                None => defaults.tracking,
            },
            ..defaults
        })
    }

    /// A group takes precedence over an object or a sound with the same name.
    fn find_relation_target(&self, name: &Name) -> BuildResult<RelationTarget> {
        let objects = self.scene.objects.iter().map(|object| (&object.name, &object.group));
        let members = objects.chain(self.scene.one_shots.iter().map(|sound| (&sound.name, &sound.group)));
        let groups = members.clone().filter_map(|(_, group)| Some((group.as_deref()?, RelationTarget::Group)));
        let emitters = members.map(|(name, _)| (name.as_str(), RelationTarget::Emitter));
        self.find_by_name("object, sound or group", name, groups.chain(emitters))
    }
}
