//! An object's threads, and the CPU profile of the session.

use std::collections::BTreeMap;
use std::path::Path;

use eframe::egui::{Button, Grid, ProgressBar, RichText, ScrollArea, Ui};
use hearken::tools::resolve_path;
use hearken::{CallSite, Frame, Inspection, Profile};

use crate::session::Session;
use crate::theme::WEAK_TEXT;
use crate::views::SourceLocation;
use crate::widgets::show_heading;

const PROFILE_INTERVAL_SECONDS: f64 = 1.0;
/// The length of the engine's processing block.
const BLOCK_LENGTH: Frame = Frame(64);

#[derive(Default)]
pub struct ActivityPanel {
    profile: Profile,
    /// The session's time at which `profile` was taken.
    profile_seconds: f64,
}

impl ActivityPanel {
    pub fn update_profile(&mut self, session: &mut Session) {
        let now = session.get_seconds();
        // The elapsed time is negative after a restart.
        if !(0.0..PROFILE_INTERVAL_SECONDS).contains(&(now - self.profile_seconds)) {
            self.profile = session.hearken().take_profile();
            self.profile_seconds = now;
        }
    }

    /// Returns the location of a thread that the user has clicked.
    pub fn show(&self, ui: &mut Ui, session: &mut Session, inspection: &Inspection) -> Option<SourceLocation> {
        show_heading(ui, &format!("Threads: {}", inspection.thread_count));
        let clicked_location = ScrollArea::vertical()
            .id_salt("threads")
            .max_height(ui.available_height() / 3.0)
            .auto_shrink(false)
            .show(ui, |ui| show_threads(ui, &inspection.threads))
            .inner;
        show_heading(ui, "CPU usage of one core");
        ScrollArea::vertical().id_salt("profile").auto_shrink(false).show(ui, |ui| self.show_profile(ui, session));
        clicked_location
    }

    fn show_profile(&self, ui: &mut Ui, session: &mut Session) {
        let Profile { audio_seconds, costs, slowest_block, .. } = &self.profile;
        Grid::new("costs").spacing([8.0, 3.0]).show(ui, |ui| {
            if *audio_seconds <= 0.0 {
                return;
            }
            for cost in costs {
                ui.monospace(format!("{:5.2}%", 100.0 * cost.seconds / audio_seconds));
                // The first cost is the highest.
                let bar = ProgressBar::new((cost.seconds / costs[0].seconds) as f32);
                ui.add(bar.desired_width(50.0).desired_height(8.0).corner_radius(1)).accessible_name(&cost.name);
                ui.label(&cost.name).on_hover_text(format!("{:?}", cost.part));
                ui.end_row();
            }
        });
        let block_ms = 1000.0 * session.engine().rate().seconds(BLOCK_LENGTH);
        ui.colored_label(WEAK_TEXT, format!("slowest block: {:.2} of {block_ms:.2} ms", 1000.0 * slowest_block));
    }
}

/// Shows a link for each location at which threads are waiting, and returns the one that was clicked.
fn show_threads(ui: &mut Ui, threads: &[CallSite]) -> Option<SourceLocation> {
    let mut thread_counts = BTreeMap::<_, usize>::new();
    for site in threads {
        *thread_counts.entry((&site.file, site.line, &site.function)).or_default() += 1;
    }
    let mut clicked_location = None;
    for ((file, line, function), count) in thread_counts {
        let path = Path::new(file);
        let count_suffix = if count > 1 { format!(" ({count})") } else { String::new() };
        let label = format!("{function}{count_suffix} at {}:{line}", path.file_name().unwrap_or_default().display());
        if ui.add(Button::new(RichText::new(label).monospace()).frame(false)).clicked() && path.exists() {
            clicked_location = Some(SourceLocation { path: resolve_path(path), line });
        }
    }
    clicked_location
}
