//! The meters and key controls that an interactive run shows below its printed events.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, queue};

use super::controls::Controls;
use super::terminal::escape_controls;
use crate::scene::Run;
use crate::{Clock, EngineError, Meter, Playback};

const REFRESH_INTERVAL: Duration = Duration::from_millis(60);
const MAX_METER_COUNT: usize = 8;
/// The width of a meter in characters. Its right end is 0 dBFS.
const METER_WIDTH: usize = 30;
const DECIBELS_PER_CHARACTER: f64 = 2.0;
const KEY_HELP: &str = "digits start events, arrows move variables, space pauses the world, q quits";

pub struct StatusDisplay {
    controls: Controls,
    /// The name and the meter of each bus.
    meters: Vec<(String, Meter)>,
    is_paused: bool,
    /// `None` while the display is hidden. Otherwise the terminal is in raw mode.
    last_draw_time: Option<Instant>,
}

fn format_meter(bus_name: &str, meter: &Meter) -> String {
    let [rms_width, peak_width] =
        [meter.rms(), meter.peak()].map(|level| METER_WIDTH as f64 + level.0 / DECIBELS_PER_CHARACTER);
    let select_symbol = |column: usize| match column as f64 {
        column if column < rms_width => '#',
        column if column < peak_width => '-',
        _ => ' ',
    };
    let bar: String = (0..METER_WIDTH).map(select_symbol).collect();
    let [peak, loudness] = [meter.peak(), meter.loudness()].map(|level| level.0.max(-99.0));
    format!("{bus_name:13.13} [{bar}] {peak:3.0} dB peak {loudness:3.0} LUFS")
}

impl StatusDisplay {
    pub fn new(run: &mut Run) -> Result<Self, EngineError> {
        let bus_names: Vec<String> = run.engine().buses().take(MAX_METER_COUNT).map(str::to_owned).collect();
        let mut meters = Vec::new();
        for name in bus_names {
            let meter = run.engine().meter(&name)?;
            meters.push((name, meter));
        }
        Ok(Self { controls: Controls::new(run.objects()), meters, is_paused: false, last_draw_time: None })
    }

    pub fn has_controls(&self) -> bool {
        !self.controls.is_empty()
    }

    /// Handles the pending key presses. Returns `Break` if the user quits, or the terminal can no longer be read.
    pub fn handle_keys(&mut self, run: &mut Run) -> ControlFlow<()> {
        while self.last_draw_time.is_some() && event::poll(Duration::ZERO).unwrap_or(false) {
            let key = match event::read() {
                Ok(Event::Key(key)) if key.kind != KeyEventKind::Release => key,
                Ok(_) => continue,
                Err(_) => return ControlFlow::Break(()),
            };
            match key.code {
                KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return ControlFlow::Break(()),
                KeyCode::Char('q') | KeyCode::Esc => return ControlFlow::Break(()),
                KeyCode::Char(digit @ '1'..='9') => self.controls.start_event(digit as usize - '1' as usize),
                KeyCode::Char(' ') => {
                    self.is_paused = !self.is_paused;
                    // Both speeds are valid.
                    let _ = run.engine().set_clock_speed(Clock::World, if self.is_paused { 0.0 } else { 1.0 });
                }
                KeyCode::Up => self.controls.move_selection(-1),
                KeyCode::Down => self.controls.move_selection(1),
                KeyCode::Left => self.controls.adjust_variable(-1),
                KeyCode::Right => self.controls.adjust_variable(1),
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }

    /// Erases the display and leaves raw mode, so that ordinary lines can be printed.
    pub fn hide(&mut self) {
        if self.last_draw_time.take().is_some() {
            let _ = crossterm::execute!(io::stdout(), Clear(ClearType::FromCursorDown), cursor::Show);
            let _ = terminal::disable_raw_mode();
        }
    }

    /// Draws the display if it is hidden or older than [`REFRESH_INTERVAL`].
    pub fn refresh(&mut self, run: &mut Run, playback: &Playback) {
        if self.last_draw_time.is_some_and(|time| time.elapsed() < REFRESH_INTERVAL) {
            return;
        }
        let mut lines = vec![String::new(), self.format_statistics(run, playback)];
        lines.extend(self.meters.iter().map(|(bus_name, meter)| format_meter(bus_name, meter)));
        lines.extend(self.controls.format_lines());
        lines.push(KEY_HELP.to_owned());
        // Playback continues even if the terminal cannot be drawn on.
        let _ = terminal::enable_raw_mode().and_then(|()| draw_lines(&lines));
        self.last_draw_time = Some(Instant::now());
    }

    fn format_statistics(&self, run: &mut Run, playback: &Playback) -> String {
        let rate = run.rate();
        let engine = run.engine();
        format!(
            "{:7.1} s  {} voices ({} virtual)  {} threads  CPU {:.1}%  {} underruns{}",
            rate.seconds(engine.now()),
            engine.voice_count(),
            engine.virtual_voice_count(),
            engine.thread_count(),
            100.0 * playback.load(),
            playback.underruns(),
            if self.is_paused { "  paused" } else { "" },
        )
    }
}

/// Draws as much of `lines` as fits, and returns the cursor to the first line, so that later output overwrites them.
fn draw_lines(lines: &[String]) -> io::Result<()> {
    let (column_count, row_count) =
        terminal::size().ok().filter(|(column_count, _)| *column_count > 0).unwrap_or((80, 24));
    let visible_lines = &lines[..lines.len().min(usize::from(row_count).max(2) - 1)];
    let mut buffer = Vec::new();
    for line in visible_lines {
        let text: String = escape_controls(line).chars().take(usize::from(column_count) - 1).collect();
        write!(buffer, "{text}")?;
        queue!(buffer, Clear(ClearType::UntilNewLine))?;
        write!(buffer, "\r\n")?;
    }
    queue!(buffer, Clear(ClearType::FromCursorDown), cursor::MoveUp(visible_lines.len() as u16), cursor::Hide)?;
    io::stdout().write_all(&buffer)?;
    io::stdout().flush()
}

impl Drop for StatusDisplay {
    fn drop(&mut self) {
        self.hide();
    }
}
