//! The keyboard input and the terminal display of the fortress demo.

use std::io::{Write, stdout};
use std::time::Duration;

use crossterm::event::{self, KeyCode};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};
use hearken::Position;

use crate::fortress::{Fortress, GameResult, MAP, RADIO_POSITION, TREASURE_POSITION};
use crate::harness::DemoResult;
use crate::sounds::Gait;

const KEY_HELP: &str = "Arrows: move, space: stop, 1: sneak, 2: walk, 3: run, r: toggle radio, q: quit";

/// Returns the map with the game's entities on it, for a terminal in raw mode.
fn render_map(game: &Fortress) -> String {
    let mut rows: Vec<Vec<char>> = MAP.lines().map(|row| row.chars().collect()).collect();
    let mut draw_symbol = |position: Position, symbol| rows[position.y as usize][position.x as usize] = symbol;
    draw_symbol(RADIO_POSITION, if game.is_radio_on { 'R' } else { 'r' });
    draw_symbol(TREASURE_POSITION, '$');
    draw_symbol(game.thief_position, '@');
    for guard in &game.guards {
        draw_symbol(guard.position, if guard.investigation_target.is_some() { '!' } else { 'G' });
    }

    let mut text = String::new();
    for row in rows {
        for symbol in row {
            // Two columns make a cell approximately square.
            text.extend([symbol, ' ']);
        }
        text.push_str("\r\n");
    }
    text
}

/// Runs the game until it ends. Returns `None` if the player quits.
fn run_event_loop(mut game: Fortress) -> DemoResult<Option<GameResult>> {
    let mut direction = Position::ZERO;
    let mut selected_gait = Gait::Sneaking;
    loop {
        while event::poll(Duration::ZERO)? {
            match event::read()?.as_key_press_event().map(|key| key.code) {
                Some(KeyCode::Left) => direction = -Position::X,
                Some(KeyCode::Right) => direction = Position::X,
                Some(KeyCode::Up) => direction = -Position::Y,
                Some(KeyCode::Down) => direction = Position::Y,
                Some(KeyCode::Char(' ')) => direction = Position::ZERO,
                Some(KeyCode::Char('1')) => selected_gait = Gait::Sneaking,
                Some(KeyCode::Char('2')) => selected_gait = Gait::Walking,
                Some(KeyCode::Char('3')) => selected_gait = Gait::Running,
                Some(KeyCode::Char('r')) => game.toggle_radio(),
                // In raw mode, Ctrl-C arrives as a key event instead of a signal.
                Some(KeyCode::Char('q' | 'c') | KeyCode::Esc) => return Ok(None),
                _ => {}
            }
        }
        let gait = if direction == Position::ZERO { Gait::Still } else { selected_gait };
        if let Some(result) = game.advance_frame(direction, gait) {
            return Ok(Some(result));
        }
        queue!(stdout(), cursor::MoveTo(0, 0))?;
        write!(stdout(), "{}\r\n{KEY_HELP}\r\n{selected_gait:?}", render_map(&game))?;
        execute!(stdout(), Clear(ClearType::UntilNewLine))?;
    }
}

/// Runs the game on the terminal's alternate screen, and prints its result.
pub fn run_game(game: Fortress) -> DemoResult<()> {
    terminal::enable_raw_mode()?;
    execute!(stdout(), EnterAlternateScreen, cursor::Hide)?;
    let result = run_event_loop(game);
    execute!(stdout(), LeaveAlternateScreen, cursor::Show)?;
    terminal::disable_raw_mode()?;
    match result? {
        Some(GameResult::Won) => println!("The treasure is yours."),
        Some(GameResult::Caught) => println!("A guard has caught you."),
        None => {}
    }
    Ok(())
}
