//! Polygons and polylines, and their rasterization.

use std::f64::consts::TAU;

use glam::{DVec2, IVec2};
use hearken_core::types::Position;

use crate::LevelError;

/// The geometry of a wall, an opening or an area.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Shape {
    /// A filled polygon with these vertices.
    Polygon(Vec<Position>),
    /// A polyline through these points, for a thin wall.
    Line(Vec<Position>),
}

impl Shape {
    /// Creates an axis-aligned rectangle from two opposite corners.
    pub fn rectangle(from: Position, to: Position) -> Self {
        Self::Polygon(vec![from, from.with_x(to.x), to, from.with_y(to.y)])
    }

    /// Creates a 64-sided approximation of the ellipse inscribed in the rectangle with opposite corners `from` and
    /// `to`.
    pub fn ellipse(from: Position, to: Position) -> Self {
        let vertex =
            |index: u8| from.midpoint(to) + (to - from) / 2.0 * DVec2::from_angle(TAU * f64::from(index) / 64.0);
        Self::Polygon((0..64).map(vertex).collect())
    }

    /// Returns whether `position` is inside the polygon, by the even-odd rule. A polyline contains no position.
    pub fn contains(&self, position: Position) -> bool {
        let Self::Polygon(points) = self else { return false };
        let edges = points.iter().zip(points.iter().cycle().skip(1));
        let crossing_count = edges
            .filter(|(from, to)| (from.y <= position.y) != (to.y <= position.y))
            .filter(|(from, to)| from.lerp(**to, (position.y - from.y) / (to.y - from.y)).x > position.x)
            .count();
        crossing_count % 2 == 1
    }

    pub(crate) fn validate(&self) -> Result<(), LevelError> {
        match self.points().iter().find(|point| !point.is_finite()) {
            Some(&point) => Err(LevelError::NonFinitePoint { point }),
            None => Ok(()),
        }
    }

    pub(crate) fn points(&self) -> &[Position] {
        let (Self::Polygon(points) | Self::Line(points)) = self;
        points
    }

    /// Applies `transform` to each point.
    #[doc(hidden)]
    pub fn map_points(mut self, transform: impl Fn(Position) -> Position) -> Self {
        let (Self::Polygon(points) | Self::Line(points)) = &mut self;
        for point in points {
            *point = transform(*point);
        }
        self
    }

    /// Calls `visit`, possibly more than once, for each cell of a grid of `size` whose centre the shape covers. The
    /// shape must be in cell units.
    ///
    /// Scanlines run through the cell centres along both axes. A span that covers no centre takes the nearest cell, so
    /// that a thin wall has no holes.
    pub(crate) fn rasterize(&self, size: IVec2, mut visit: impl FnMut(IVec2)) {
        let points = self.points();
        let is_closed = matches!(self, Self::Polygon(_));
        let edges = points.iter().zip(points.iter().skip(1).chain(points.first().filter(|_| is_closed)));
        let low = points.iter().fold(DVec2::INFINITY, |low, point| low.min(*point)).as_ivec2().max(IVec2::ZERO);
        let high = points.iter().fold(DVec2::NEG_INFINITY, |high, point| high.max(*point)).as_ivec2().min(size - 1);
        for (scan_axis, cross_axis) in [(0, 1), (1, 0)] {
            for scanline in low[cross_axis]..=high[cross_axis] {
                let centre = f64::from(scanline) + 0.5;
                let mut crossings: Vec<f64> = edges
                    .clone()
                    .filter(|(from, to)| (from[cross_axis] <= centre) != (to[cross_axis] <= centre))
                    .map(|(from, to)| {
                        from.lerp(*to, (centre - from[cross_axis]) / (to[cross_axis] - from[cross_axis]))[scan_axis]
                    })
                    .collect();
                crossings.sort_by(f64::total_cmp);
                for span in crossings.chunks_exact(if is_closed { 2 } else { 1 }) {
                    let span_start = span[0];
                    let span_end = span[span.len() - 1];
                    let covered = [span_start - 0.5, span_end - 0.5].map(f64::ceil);
                    let nearest = span_start.midpoint(span_end).floor();
                    let [start, end] = if covered[0] < covered[1] { covered } else { [nearest, nearest + 1.0] };
                    for index in (start as i32).max(0)..(end as i32).min(size[scan_axis]) {
                        visit(if scan_axis == 0 { IVec2::new(index, scanline) } else { IVec2::new(scanline, index) });
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::test_support::{assert_near, create_open_level};

    #[test]
    fn rasterized_ellipse_has_analytic_area() {
        let ellipse = Shape::ellipse(Position::new(2.0, 2.0), Position::new(62.0, 42.0));
        let cell_count = create_open_level([64, 44]).rasterize([ellipse].into_iter()).len();
        assert_near(cell_count as f64 / (PI * 30.0 * 20.0), 1.0, 0.01);
    }
}
