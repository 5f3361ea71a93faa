//! The weights of a table, as a heat map that can be painted.

use std::ops::Range;
use std::path::{Path, PathBuf};

use eframe::egui::{
    Align2, Color32, DragValue, FontId, Painter, PointerButton, Pos2, Rect, Response, ScrollArea, Slider, StrokeKind,
    Ui, Vec2, pos2, vec2,
};
use hearken::tools::{TableEditError, TableEditor};

use crate::files::OpenFiles;
use crate::theme::{PANEL, RED, TEXT, WEAK_TEXT, get_heat_color};
use crate::widgets::add_hit_area;

const FONT: FontId = FontId::monospace(12.0);
const CHARACTER_WIDTH: f32 = 7.5;
const MAX_LABEL_CHARACTERS: usize = 40;
const HEADER_HEIGHT: f32 = 22.0;
const MAX_CELL_SIZE: Vec2 = vec2(110.0, 56.0);
/// Half of the precision at which weights are written.
const WEIGHT_TOLERANCE: f64 = 0.005;

#[derive(Default)]
pub struct TableView {
    /// The file that was shown in the previous frame.
    path: PathBuf,
    /// The parsed table, which is reused while its text is unchanged.
    table: Option<TableEditor>,
    /// The top of the colour scale and of the brush's slider. It never decreases while one file is shown.
    max_weight: f64,
    brush_weight: f64,
    edit_error: Option<TableEditError>,
}

impl TableView {
    pub fn show(&mut self, ui: &mut Ui, files: &mut OpenFiles, path: &Path) {
        let text = files.get_text(path);
        let is_new_file = self.path != path;
        let cached_table = self.table.take().filter(|table| !is_new_file && table.text() == text);
        let mut table = match cached_table.map_or_else(|| TableEditor::new(path, text), Ok) {
            Ok(table) => table,
            Err(problem) => {
                ui.colored_label(RED, format!("line {}: {}", problem.line, problem.message));
                return;
            }
        };
        let max_weight = table.weights().iter().copied().fold(1.0, f64::max);
        if is_new_file {
            let brush_weight = if max_weight > 1.0 { (max_weight / 2.0).round() } else { 0.5 };
            *self = Self { path: path.to_owned(), brush_weight, ..Self::default() };
        }
        self.max_weight = self.max_weight.max(max_weight);

        ui.horizontal(|ui| self.show_toolbar(ui));
        ScrollArea::both().id_salt(path).auto_shrink(false).show(ui, |ui| {
            let grid = CellGrid::allocate(ui, &table);
            let response = add_hit_area(ui, grid.get_bounds(), "weights");
            paint_table(ui.painter(), &grid, &table, self.max_weight);
            self.handle_pointer(ui, &response, &grid, &mut table);
            files.set_text(ui, path, table.text(), Some(response.id));
        });
        self.table = Some(table);
    }

    fn show_toolbar(&mut self, ui: &mut Ui) {
        let label = ui.label("Brush");
        ui.add(Slider::new(&mut self.brush_weight, 0.0..=self.max_weight).show_value(false)).labelled_by(label.id);
        let field = DragValue::new(&mut self.brush_weight).range(0.0..=1e9).speed(self.max_weight / 200.0);
        ui.add(field.max_decimals(2)).accessible_name("weight");
        ui.colored_label(
            WEAK_TEXT,
            "Left-click paints, right-click clears, and Alt-click copies a weight to the brush.",
        );
        if let Some(error) = &self.edit_error {
            ui.colored_label(RED, error.to_string());
        }
    }

    fn handle_pointer(&mut self, ui: &Ui, response: &Response, grid: &CellGrid, table: &mut TableEditor) {
        let pointer = response.interact_pointer_pos().or(response.hover_pos());
        let Some((row, column)) = pointer.and_then(|pointer| grid.find_cell(pointer)) else { return };
        let cell_rect = grid.get_cell_rect(row, column);
        ui.painter().rect_stroke(cell_rect, 3.0, (1.5, TEXT), StrokeKind::Outside);
        response.clone().on_hover_text_at_pointer(format_cell_tooltip(table, row, column));

        let is_pressed = |button| {
            response.clicked_by(button)
                || (response.is_pointer_button_down_on() && ui.input(|input| input.pointer.button_down(button)))
        };
        let drag_delta = if response.dragged() { response.drag_delta() } else { Vec2::ZERO };
        if is_pressed(PointerButton::Primary) && ui.input(|input| input.modifiers.alt) {
            self.brush_weight = table.get_row(row)[column];
        } else if is_pressed(PointerButton::Primary) {
            self.apply_stroke(grid, table, cell_rect.center(), drag_delta, self.brush_weight);
        } else if is_pressed(PointerButton::Secondary) {
            self.apply_stroke(grid, table, cell_rect.center(), drag_delta, 0.0);
        }
    }

    /// Sets the cell at `end` to `weight`, and also the cells that a fast drag has crossed since the previous frame.
    fn apply_stroke(&mut self, grid: &CellGrid, table: &mut TableEditor, end: Pos2, drag_delta: Vec2, weight: f64) {
        let sample_count = (drag_delta / grid.cell_size).abs().max_elem() as usize + 1;
        for index in 0..sample_count {
            let point = end - drag_delta * index as f32 / sample_count as f32;
            if let Some((row, column)) = grid.find_cell(point)
                && (table.get_row(row)[column] - weight).abs() >= WEIGHT_TOLERANCE
            {
                self.edit_error = table.set_weight(row, column, weight).err();
            }
        }
    }
}

/// The screen geometry of the cells.
struct CellGrid {
    /// The top-left corner of the first cell.
    origin: Pos2,
    cell_size: Vec2,
    row_count: usize,
    column_count: usize,
}

impl CellGrid {
    /// Allocates space for the cells and their labels. The cells fill the view, within limits on their size.
    fn allocate(ui: &mut Ui, table: &TableEditor) -> Self {
        let row_count = table.row_labels().len();
        let column_count = table.column_labels().len();
        let cell_counts = vec2(column_count as f32, row_count as f32);
        let label_margin = vec2(estimate_max_width(table.row_labels()) + 16.0, HEADER_HEIGHT);
        let min_cell_size = vec2(estimate_max_width(table.column_labels()).max(28.0) + 8.0, 20.0);
        let available_size = ui.available_size() - label_margin - Vec2::splat(4.0);
        let cell_size = (available_size / cell_counts).min(MAX_CELL_SIZE).max(min_cell_size).floor();
        let (_, rect) = ui.allocate_space(label_margin + cell_size * cell_counts);
        Self { origin: rect.min + label_margin, cell_size, row_count, column_count }
    }

    fn get_bounds(&self) -> Rect {
        Rect::from_min_size(self.origin, self.cell_size * vec2(self.column_count as f32, self.row_count as f32))
    }

    fn get_cell_rect(&self, row: usize, column: usize) -> Rect {
        Rect::from_min_size(self.origin + self.cell_size * vec2(column as f32, row as f32), self.cell_size).shrink(1.0)
    }

    /// Returns the rows and the columns that `area` overlaps.
    fn find_overlap(&self, area: Rect) -> (Range<usize>, Range<usize>) {
        let start = (area.min - self.origin) / self.cell_size;
        let end = (area.max - self.origin) / self.cell_size + Vec2::splat(1.0);
        // The casts convert negative coordinates to 0.
        let rows = start.y as usize..(end.y as usize).min(self.row_count);
        let columns = start.x as usize..(end.x as usize).min(self.column_count);
        (rows, columns)
    }

    /// Returns the row and the column at `point`.
    fn find_cell(&self, point: Pos2) -> Option<(usize, usize)> {
        let (mut rows, mut columns) = self.find_overlap(Rect::from_pos(point));
        rows.next().zip(columns.next())
    }
}

fn estimate_max_width(labels: &[String]) -> f32 {
    let max_length = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
    max_length.min(MAX_LABEL_CHARACTERS) as f32 * CHARACTER_WIDTH
}

fn format_cell_tooltip(table: &TableEditor, row: usize, column: usize) -> String {
    let weight = table.get_row(row)[column];
    let percentage = 100.0 * weight / table.get_row(row).iter().sum::<f64>().max(1e-12);
    format!("{}, {}: {weight}, or {percentage:.0}% of its row", table.row_labels()[row], table.column_labels()[column])
}

/// Paints the visible cells and their labels.
fn paint_table(painter: &Painter, grid: &CellGrid, table: &TableEditor, max_weight: f64) {
    let (rows, columns) = grid.find_overlap(painter.clip_rect());
    for column in columns.clone() {
        let position = pos2(grid.get_cell_rect(0, column).center().x, grid.origin.y - 4.0);
        painter.text(position, Align2::CENTER_BOTTOM, &table.column_labels()[column], FONT, TEXT);
    }
    for row in rows {
        let position = pos2(grid.origin.x - 8.0, grid.get_cell_rect(row, 0).center().y);
        painter.text(position, Align2::RIGHT_CENTER, &table.row_labels()[row], FONT, TEXT);
        for column in columns.clone() {
            let weight = table.get_row(row)[column];
            let rect = grid.get_cell_rect(row, column);
            if weight > 0.0 {
                painter.rect_filled(rect, 3.0, get_heat_color(0.2 + 0.75 * weight / max_weight));
                let text_color = if weight > 0.6 * max_weight { Color32::BLACK } else { TEXT };
                painter.text(rect.center(), Align2::CENTER_CENTER, (weight * 100.0).round() / 100.0, FONT, text_color);
            } else {
                painter.rect_filled(rect, 3.0, PANEL);
            }
        }
    }
}
