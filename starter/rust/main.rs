//! A walker crosses a yard, and a guard behind the wall reports what she hears.

use std::time::Duration;

use hearken::{Degrees, Hearken, Level, Listener, Options, Position};

mod sounds {
    include!(concat!(env!("OUT_DIR"), "/sounds.rs"));
}

const FRAME_SECONDS: f64 = 1.0 / 60.0;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // With `watches`, saving walker.gaf or Chime.gpo changes the sound while it plays.
    let mut game = Hearken::new(Options { watches: true, ..Options::default() })?;
    let scripts = game.load("walker.gaf")?;
    game.set_level(Some(Level::load("yard.txt", 0.5)?));
    game.set_player([2.0, 4.0], Degrees(-90.0));
    game.add_listener(Listener::at(Position::new(12.0, 1.0)), None)?;

    let walker = sounds::Walker::create(game.engine(), &scripts)?;
    walker.set_pace(2.5);
    walker.ring(72);

    for frame in 0..300 {
        let seconds = f64::from(frame) * FRAME_SECONDS;
        game.place(&walker, [1.0 + seconds, 1.0]);
        let update = game.update(FRAME_SECONDS);
        for percept in update.percepts().filter(|percept| percept.is_final()) {
            println!("the guard heard `{}` near {:.1}", percept.category, percept.position);
        }
        for error in &update.troubles {
            eprintln!("{error}");
        }
        std::thread::sleep(Duration::from_secs_f64(FRAME_SECONDS));
    }
    Ok(())
}
