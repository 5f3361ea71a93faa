//! Projects Bevy's 3D transforms onto the 2D level.

use bevy_ecs::prelude::*;
use bevy_transform::components::GlobalTransform;
use hearken::{Degrees, Position};

/// The ground plane: the two of Bevy's axes along which the level lies.
#[derive(Clone, Copy, Debug, Resource)]
pub enum Ground {
    /// For a 2D game, whose [`Space`](hearken::Space) should set `is_y_up`. An entity faces along its local `x` axis.
    Xy,
    /// For a 3D game, with `y` as the height. An entity faces forward, along its local `-z` axis.
    Xz,
}

/// The location and the direction of an entity, in the game's units.
pub(crate) struct Pose {
    pub position: Position,
    pub height: f64,
    pub facing: Degrees,
}

impl Ground {
    pub(crate) fn project_transform(self, transform: &GlobalTransform) -> Pose {
        let [x, y, z] = transform.translation().to_array().map(f64::from);
        let axes = transform.affine().matrix3;
        let (position, height, forward) = match self {
            Self::Xy => (Position::new(x, y), 0.0, [axes.x_axis.x, axes.x_axis.y]),
            Self::Xz => (Position::new(x, z), y, [-axes.z_axis.x, -axes.z_axis.z]),
        };
        Pose { position, height, facing: Degrees::of(Position::from(forward.map(f64::from))) }
    }
}
