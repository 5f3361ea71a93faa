//! The level's walls, and a heat map of the sound level.

use std::time::Instant;

use eframe::egui::emath::RectTransform;
use eframe::egui::{
    Align2, Color32, ColorImage, Context, FontId, Painter, Pos2, Rect, TextureHandle, TextureOptions, pos2, vec2,
};
use hearken::{Level, Position};

use super::{to_point, to_position};
use crate::session::Session;
use crate::theme::{TEXT, WEAK_TEXT, get_heat_color};

const WALL_COLOR: Color32 = Color32::from_rgb(104, 112, 130);
const FULL_UV_RECT: Rect = Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0));
const MAX_WALL_TEXTURE_SIDE: usize = 2048;
const MAX_FIELD_TEXTURE_SIDE: usize = 400;
/// The approximate number of pixels in the heat map.
const FIELD_PIXEL_COUNT: f32 = 5000.0;
const MIN_LEVEL_DB: f64 = 25.0;
const MAX_LEVEL_DB: f64 = 100.0;
/// The heat map decays at this rate, so that a short sound stays visible.
const DECAY_DB_PER_SECOND: f64 = 14.0;
/// The level of a pixel that has never been sampled, because it is inside a wall.
const UNSAMPLED_DB: f64 = f64::MIN;
const MIN_UPDATE_INTERVAL_SECONDS: f64 = 0.05;
/// The maximum fraction of the UI thread's time that updates of the heat map may take.
const MAX_UPDATE_LOAD: f64 = 0.2;

/// All times are seconds on the UI's clock.
#[derive(Default)]
pub struct LevelMap {
    wall_texture: Option<TextureHandle>,
    field_texture: Option<TextureHandle>,
    /// The level of each pixel of `field_texture`, in row-major order.
    field_levels_db: Vec<f64>,
    /// The area that `field_texture` covers, in metres.
    field_area: Option<Rect>,
    latest_update_time: f64,
    next_update_time: f64,
}

impl LevelMap {
    pub fn paint_field(&mut self, painter: &Painter, session: &mut Session, to_screen: RectTransform) {
        let mut area = *to_screen.from();
        if let Some(level) = session.hearken().hearing().level() {
            area = area.intersect(get_level_bounds(level));
        }
        let now = painter.ctx().input(|input| input.time);
        if now >= self.next_update_time && area.is_positive() {
            let start = Instant::now();
            self.update_field(painter.ctx(), session, area, now - self.latest_update_time);
            let interval_seconds = start.elapsed().as_secs_f64() / MAX_UPDATE_LOAD;
            self.latest_update_time = now;
            self.next_update_time = now + interval_seconds.max(MIN_UPDATE_INTERVAL_SECONDS);
        }
        if let Some(texture) = &self.field_texture
            && let Some(area) = self.field_area
        {
            painter.image(texture.id(), to_screen.transform_rect(area), FULL_UV_RECT, Color32::WHITE);
        }
    }

    /// Samples the sound field in `area`. Each pixel keeps its decayed previous level if that is higher.
    fn update_field(&mut self, context: &Context, session: &mut Session, area: Rect, elapsed_seconds: f64) {
        let pixel_metres = (area.area() / FIELD_PIXEL_COUNT).sqrt();
        let size @ [width, height] =
            [area.width(), area.height()].map(|side| ((side / pixel_metres) as usize).clamp(1, MAX_FIELD_TEXTURE_SIDE));
        if self.field_area != Some(area) {
            self.field_area = Some(area);
            self.field_levels_db = vec![UNSAMPLED_DB; width * height];
        }

        let level = session.hearken().hearing().level();
        let (indices, positions): (Vec<usize>, Vec<Position>) = iter_pixel_centers(area, size)
            .enumerate()
            .filter(|(_, position)| level.is_none_or(|level| level.is_open(*position)))
            .unzip();
        let decay_db = DECAY_DB_PER_SECOND * elapsed_seconds;
        for (index, field) in indices.into_iter().zip(session.hearken().field(&positions)) {
            self.field_levels_db[index] = field.level.0.max(self.field_levels_db[index] - decay_db);
        }

        let colors = (0..width * height).map(|index| get_level_color(self.get_display_level(index, width)));
        let image = ColorImage::new(size, colors.collect());
        self.field_texture = Some(context.load_texture("field", image, TextureOptions::LINEAR));
    }

    /// Returns a pixel's level in dB. A pixel in a wall gets the maximum of its 3x3 neighbourhood, since linear
    /// filtering would otherwise darken the floor beside the wall.
    fn get_display_level(&self, index: usize, width: usize) -> f64 {
        if self.field_levels_db[index] > UNSAMPLED_DB {
            return self.field_levels_db[index];
        }
        [index.saturating_sub(width), index, index + width]
            .into_iter()
            .flat_map(|center| self.field_levels_db.iter().take(center + 2).skip(center.saturating_sub(1)))
            .copied()
            .fold(MIN_LEVEL_DB, f64::max)
    }

    pub fn paint_walls(&mut self, painter: &Painter, session: &mut Session, to_screen: RectTransform) {
        let Some(level) = session.hearken().hearing().level() else { return };
        let bounds = get_level_bounds(level);
        let texture = self.wall_texture.get_or_insert_with(|| {
            let size = level.size().map(|side| side.min(MAX_WALL_TEXTURE_SIDE));
            let colors = iter_pixel_centers(bounds, size)
                .map(|position| if level.is_open(position) { Color32::TRANSPARENT } else { WALL_COLOR });
            painter.ctx().load_texture("walls", ColorImage::new(size, colors.collect()), TextureOptions::NEAREST)
        });
        painter.image(texture.id(), to_screen.transform_rect(bounds), FULL_UV_RECT, Color32::WHITE);
    }
}

/// Returns the level's area in metres.
pub fn get_level_bounds(level: &Level) -> Rect {
    let size_metres = Position::from(level.size().map(|cell_count| cell_count as f64)) * level.cell();
    Rect::from_min_max(Pos2::ZERO, to_point(size_metres))
}

/// Iterates in row-major order over the centres of the pixels of an image that covers `area`.
fn iter_pixel_centers(area: Rect, [width, height]: [usize; 2]) -> impl Iterator<Item = Position> {
    (0..width * height).map(move |index| {
        let x_fraction = ((index % width) as f32 + 0.5) / width as f32;
        let y_fraction = ((index / width) as f32 + 0.5) / height as f32;
        to_position(area.lerp_inside([x_fraction, y_fraction]))
    })
}

fn get_level_color(level_db: f64) -> Color32 {
    get_heat_color((level_db - MIN_LEVEL_DB) / (MAX_LEVEL_DB - MIN_LEVEL_DB))
}

/// Paints a scale bar in the bottom-left corner, and the colour scale in the bottom-right one.
pub fn paint_legend(painter: &Painter, to_screen: RectTransform) {
    const FONT: FontId = FontId::proportional(11.0);
    const MAX_BAR_POINTS: f32 = 220.0;
    const POINTS_PER_DB: f32 = 3.0;

    // The bar's length is the highest power of ten that fits.
    let points_per_metre = to_screen.scale().x;
    let bar_metres = 10_f32.powf((MAX_BAR_POINTS / points_per_metre).log10().floor());
    let bar_start = to_screen.to().left_bottom() + vec2(8.0, -10.0);
    let bar_end = bar_start + vec2(bar_metres * points_per_metre, 0.0);
    painter.line_segment([bar_start, bar_end], (2.0, TEXT));
    painter.text(bar_end + vec2(6.0, 0.0), Align2::LEFT_CENTER, format!("{bar_metres} m"), FONT, TEXT);

    let scale_end = to_screen.to().right_bottom() - vec2(26.0, 8.0);
    for level_db in MIN_LEVEL_DB as i32..=MAX_LEVEL_DB as i32 {
        let center = scale_end + vec2(POINTS_PER_DB * (level_db as f32 - MAX_LEVEL_DB as f32), 0.0);
        painter.rect_filled(Rect::from_center_size(center, vec2(3.5, 8.0)), 0.0, get_level_color(level_db.into()));
        if level_db % 25 == 0 {
            painter.text(center - vec2(0.0, 6.0), Align2::CENTER_BOTTOM, format!("{level_db} dB"), FONT, WEAK_TEXT);
        }
    }
}
