//! Panning and zooming of the canvas.

use eframe::egui::emath::TSTransform;
use eframe::egui::{Rect, Response, Ui, vec2};

use crate::widgets::get_zoom_factor;

const MIN_ZOOM: f32 = 0.1;
const MAX_ZOOM: f32 = 2.0;
/// Names are hard to read below this zoom.
const MIN_LEGIBLE_ZOOM: f32 = 0.7;
/// Fitting the view to a small graph does not zoom in further than this.
const MAX_FIT_ZOOM: f32 = 1.2;
const FIT_MARGIN: f32 = 20.0;

/// The fitting states become `Fixed` at the next update.
#[derive(Clone, Copy)]
pub enum Camera {
    /// Shows as much of the graph as is legible, starting from the outputs on the right.
    FitLegibly,
    /// Shows the whole graph.
    FitAll,
    /// The transform from the canvas to the view, whose top-left corner is the origin.
    Fixed(TSTransform),
}

impl Camera {
    /// Applies this frame's panning and zooming, and returns the transform from the canvas to the screen.
    pub fn update(&mut self, ui: &Ui, background: &Response, compute_bounds: impl FnOnce() -> Rect) -> TSTransform {
        let screen_rect = background.rect;
        let mut to_screen = match *self {
            Self::FitLegibly => fit_bounds(compute_bounds(), screen_rect, MIN_LEGIBLE_ZOOM),
            Self::FitAll => fit_bounds(compute_bounds(), screen_rect, MIN_ZOOM),
            Self::Fixed(to_view) => TSTransform::from_translation(screen_rect.min.to_vec2()) * to_view,
        };
        to_screen.translation += background.drag_delta();
        if ui.rect_contains_pointer(screen_rect)
            && let Some(pivot) = ui.input(|input| input.pointer.hover_pos())
        {
            let factor = (to_screen.scaling * get_zoom_factor(ui)).clamp(MIN_ZOOM, MAX_ZOOM) / to_screen.scaling;
            // `factor * point + (1 - factor) * pivot` leaves `pivot` fixed.
            to_screen = TSTransform::new(pivot.to_vec2() * (1.0 - factor), factor) * to_screen;
        }
        *self = Self::Fixed(TSTransform::from_translation(-screen_rect.min.to_vec2()) * to_screen);
        to_screen
    }
}

/// Returns a transform that centres `bounds` in `screen_rect`, or aligns their right edges if `bounds` is too wide.
fn fit_bounds(bounds: Rect, screen_rect: Rect, min_zoom: f32) -> TSTransform {
    let bounds = bounds.expand(FIT_MARGIN);
    let zoom = (screen_rect.size() / bounds.size()).min_elem().clamp(min_zoom, MAX_FIT_ZOOM);
    let overflow = (zoom * bounds.width() - screen_rect.width()).max(0.0);
    TSTransform::new(screen_rect.center() - zoom * bounds.center() - vec2(overflow / 2.0, 0.0), zoom)
}
