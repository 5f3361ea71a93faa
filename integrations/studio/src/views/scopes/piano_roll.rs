//! A scrolling piano roll of recent notes.

use std::collections::VecDeque;

use eframe::egui::{Align2, Color32, Painter, Rect, pos2, remap};

use super::paint_axis_label;
use crate::history::Note;
use crate::theme::{AMBER, BLUE, GREEN, PANEL, RED, TEAL, VIOLET};

const VISIBLE_SECONDS: f64 = 8.0;
/// The maximum drawn length of a note that has not been released. Drum notes never are.
const MAX_HELD_SECONDS: f64 = 1.5;
const BLACK_KEY_PITCH_CLASSES: [i32; 5] = [1, 3, 6, 8, 10];
const SOURCE_COLORS: [Color32; 6] = [BLUE, AMBER, GREEN, VIOLET, TEAL, RED];

pub fn paint_piano_roll(painter: &Painter, notes: &VecDeque<Note>, now: f64) {
    let get_end_seconds = |note: &Note| note.end_seconds.unwrap_or(note.start_seconds + MAX_HELD_SECONDS).min(now);
    let visible_notes: Vec<&Note> = notes.iter().filter(|note| get_end_seconds(note) > now - VISIBLE_SECONDS).collect();
    let [min_pitch, max_pitch] = compute_pitch_range(&visible_notes);

    let rect = painter.clip_rect();
    let seconds_to_x = |seconds: f64| rect.right() - ((now - seconds) / VISIBLE_SECONDS) as f32 * rect.width();
    let pitch_to_y = |pitch: f64| remap(pitch as f32, min_pitch as f32..=max_pitch as f32, rect.bottom()..=rect.top());
    let get_key_y_range = |pitch: f64| pitch_to_y(pitch + 0.5)..=pitch_to_y(pitch - 0.5);
    for pitch in min_pitch..=max_pitch {
        if !BLACK_KEY_PITCH_CLASSES.contains(&pitch.rem_euclid(12)) {
            painter.rect_filled(Rect::from_x_y_ranges(rect.x_range(), get_key_y_range(pitch.into())), 0.0, PANEL);
        }
    }

    // Colours are assigned over the whole history, so that they do not change when a source scrolls out of view.
    let mut sources: Vec<_> = notes.iter().map(|note| &note.source).collect();
    sources.sort();
    sources.dedup();
    for note in visible_notes {
        let source_index = sources.partition_point(|source| **source < note.source);
        let velocity_opacity = 0.4 + 0.6 * note.velocity as f32 / 127.0;
        let color = SOURCE_COLORS[source_index % SOURCE_COLORS.len()].gamma_multiply(velocity_opacity);
        let start_x = seconds_to_x(note.start_seconds);
        let end_x = seconds_to_x(get_end_seconds(note)) - 1.0;
        let body_opacity = if note.end_seconds.is_some() { 0.8 } else { 0.12 };
        let body_rect = Rect::from_x_y_ranges(start_x..=end_x, get_key_y_range(note.pitch));
        let onset_rect = body_rect.with_max_x(start_x + 3.0);
        painter.rect_filled(body_rect, 1.0, color.gamma_multiply(body_opacity));
        painter.rect_filled(onset_rect, 1.0, color);
    }

    for pitch in (min_pitch + 1..max_pitch).filter(|pitch| pitch % 12 == 0) {
        let position = pos2(rect.left() + 3.0, pitch_to_y(pitch.into()));
        paint_axis_label(painter, position, Align2::LEFT_CENTER, &format!("C{}", pitch / 12 - 1));
    }
}

/// Returns a range of MIDI pitches that covers `notes` and F#3 to C5 with a margin, rounded outwards to half octaves.
fn compute_pitch_range(notes: &[&Note]) -> [i32; 2] {
    let min_pitch = notes.iter().map(|note| note.pitch).fold(54.0, f64::min);
    let max_pitch = notes.iter().map(|note| note.pitch).fold(72.0, f64::max);
    [(min_pitch / 6.0 - 0.2).floor(), (max_pitch / 6.0 + 0.2).ceil()].map(|half_octaves| (half_octaves * 6.0) as i32)
}
