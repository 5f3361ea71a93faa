//! The TOML schema of a scene file. Field names are the file's keys.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::Time;
use crate::world::PropagationModel;
use crate::{Bands, Relation};

pub type Name = Spanned<String>;
pub type Point = [Finite; 2];

/// The largest magnitude of a number, which exceeds the extent of any level.
const MAX_MAGNITUDE: f64 = 1e9;

/// Why a TOML value is invalid for its key.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("expected a number from -1e9 to 1e9")]
    Number,
    #[error("expected one number, or a list of 2 (100 Hz and 10 kHz), 6 (the octaves from 125 Hz) or 16")]
    Bands,
    #[error("expected `true`, `false`, or a number from 0 to 1")]
    Openness,
}

/// A number of bounded magnitude, which excludes TOML's `inf` and `nan`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Finite(pub f64);

impl TryFrom<f64> for Finite {
    type Error = ValueError;

    fn try_from(value: f64) -> Result<Self, ValueError> {
        if value.abs() <= MAX_MAGNITUDE { Ok(Self(value)) } else { Err(ValueError::Number) }
    }
}

/// A value for each frequency band, written as one number or as a list that is interpolated.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct BandValues(pub Bands);

impl TryFrom<toml::Value> for BandValues {
    type Error = ValueError;

    fn try_from(value: toml::Value) -> Result<Self, ValueError> {
        let numbers = value.clone().try_into::<Vec<f32>>().or_else(|_| value.try_into().map(|number| vec![number]));
        numbers.ok().and_then(|numbers| Bands::from_table(&numbers)).map(Self).ok_or(ValueError::Bands)
    }
}

/// A door's openness, from 0 (closed) to 1 (open).
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Openness(pub f64);

impl TryFrom<toml::Value> for Openness {
    type Error = ValueError;

    fn try_from(value: toml::Value) -> Result<Self, ValueError> {
        let openness = value.as_bool().map(f64::from).or_else(|| value.try_into().ok());
        openness.filter(|openness| (0.0..=1.0).contains(openness)).map(Self).ok_or(ValueError::Openness)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tracking {
    Cartesian,
    Polar,
    None,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SceneFile {
    pub duration: Option<Time>,
    pub seed: Option<u64>,
    pub ceiling: Option<Spanned<Finite>>,
    pub level: Option<Level>,
    pub hearing: Hearing,
    pub player: Option<Spanned<Viewpoint>>,
    pub camera: Option<Spanned<Viewpoint>>,
    pub object: Vec<Object>,
    pub sound: Vec<Sound>,
    pub listener: Vec<Listener>,
    pub door: Vec<Door>,
    pub material: Vec<Material>,
    pub area: Vec<Spanned<Area>>,
    pub body: Vec<Body>,
    pub cue: Vec<Spanned<Cue>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Level {
    pub file: Name,
    pub cell: Option<f64>,
    #[serde(default)]
    pub walls: BTreeMap<Name, Name>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Material {
    pub name: Name,
    /// Surface density in kg/m².
    pub mass: Option<Finite>,
    /// Transmission loss in dB, as an alternative to `mass`.
    pub loss: Option<BandValues>,
    pub absorption: BandValues,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Area {
    /// Two opposite corners of a rectangle, or the vertices of a polygon.
    pub corners: Vec<Point>,
    /// In dB per metre.
    pub absorption: Option<BandValues>,
    pub ambient: Option<Spanned<Finite>>,
    #[serde(default)]
    pub room: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Body {
    pub at: Point,
    pub radius: Option<Spanned<Finite>>,
    pub absorption: Option<Spanned<Finite>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hearing {
    pub propagation: PropagationModel,
    pub sounds: Option<Name>,
    pub ambient: Option<Spanned<Finite>>,
}

/// The player or the camera.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Viewpoint {
    pub at: Option<Point>,
    pub route: Option<Vec<Point>>,
    pub speed: Option<Finite>,
    pub facing: Option<Finite>,
    pub height: Option<Finite>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Object {
    pub name: Name,
    pub script: Name,
    /// Selects a sound object if the script file declares several.
    pub soundobject: Option<Name>,
    pub group: Option<String>,
    pub height: Option<Finite>,
    pub facing: Option<Finite>,
    pub at: Option<Point>,
    pub route: Option<Vec<Point>>,
    pub speed: Option<Finite>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sound {
    pub name: Name,
    #[serde(default)]
    pub time: Time,
    pub at: Option<Point>,
    pub route: Option<Vec<Point>>,
    pub speed: Option<Finite>,
    pub height: Option<Finite>,
    pub group: Option<String>,
    pub tag: Option<String>,
    pub level: Spanned<Finite>,
    pub file: Option<Name>,
    pub frequency: Option<Spanned<Finite>>,
    pub length: Option<Time>,
    #[serde(default)]
    pub noise: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listener {
    pub name: Name,
    pub at: Option<Point>,
    pub route: Option<Vec<Point>>,
    pub speed: Option<Finite>,
    pub object: Option<Name>,
    pub facing: Option<Finite>,
    pub threshold: Option<Finite>,
    pub age: Option<Spanned<Finite>>,
    pub focus: Option<Spanned<Finite>>,
    pub focus_weight: Option<Spanned<Finite>>,
    pub masking_weight: Option<Spanned<Finite>>,
    pub age_weight: Option<Spanned<Finite>>,
    pub relation_weight: Option<Spanned<Finite>>,
    pub habituation: Option<Spanned<Finite>>,
    pub always_heard: Option<Finite>,
    pub height: Option<Finite>,
    pub body_radius: Option<Spanned<Finite>>,
    pub tracking: Option<Tracking>,
    #[serde(default)]
    pub ideal: bool,
    #[serde(default)]
    pub relations: BTreeMap<Name, Relation>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Door {
    pub name: Name,
    pub from: Point,
    pub to: Point,
    pub material: Option<Name>,
    #[serde(default)]
    pub open: Openness,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cue {
    #[serde(default)]
    pub time: Time,
    pub object: Option<Name>,
    pub event: Option<Name>,
    #[serde(default)]
    pub set: BTreeMap<Name, toml::Value>,
    pub door: Option<Name>,
    pub open: Option<Openness>,
    /// The duration of the door's animation.
    pub over: Option<Time>,
}
