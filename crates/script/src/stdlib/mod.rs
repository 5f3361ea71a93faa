//! The standard library of scripts. It is registered through [`Library`], like a game's own functions and types.

mod math;
mod percepts;
mod random;
mod stateful;

use crate::library::Library;
use crate::music;

impl Library {
    /// Creates a library with the built-in functions and types.
    pub fn standard() -> Self {
        let mut library = Self::empty();
        math::register(&mut library);
        random::register(&mut library);
        percepts::register(&mut library);
        library.object::<random::Shuffle>().object::<stateful::Cooldown>().object::<stateful::Smoother>();
        music::register(&mut library);
        library
    }
}
