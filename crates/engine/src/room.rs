//! The reverb bus that models the player's room.

use hearken_core::time::Frame;
use hearken_project::Project;

use crate::error::check_finite;
use crate::journal::EngineCommand;
use crate::messages::Command;
use crate::{Engine, EngineError};

const REVERB_BUS_NAME: &str = "Reverberation";
const DECAY_PARAMETER_NAME: &str = "room.time";
/// The bus that is used unless the game declares one named [`REVERB_BUS_NAME`].
const DEFAULT_REVERB_SOURCE: &str = "bus Reverberation { filter room = \"Reverb\"; room.SetMix(1.0); }";
const DEFAULT_REVERB_PATH: &str = "(built in)/room.gaf";
const DECAY_RAMP_SECONDS: f64 = 0.5;
const MAX_DECAY_SECONDS: f64 = 4.0;

impl Engine {
    /// Sets the reverberation time of the player's room, up to 4 seconds. A `World` derives this from its level.
    #[doc(alias = "set_reverb_time", alias = "rt60")]
    pub fn set_room(&mut self, seconds: f64) -> Result<(), EngineError> {
        self.execute(EngineCommand::SetRoom(check_finite("seconds", seconds)?, self.now()))?;
        Ok(())
    }

    /// Applies [`EngineCommand::SetRoom`]. The commands that it expands to are not recorded, since a replay expands it
    /// again, and could not open the default bus by its path.
    pub(crate) fn update_room(&mut self, decay_seconds: f64, frame: Frame) -> Result<(), EngineError> {
        self.run_unrecorded(|engine| {
            let decay_seconds = decay_seconds.min(MAX_DECAY_SECONDS);
            let ramp_seconds = match engine.room_decay_seconds {
                Some(current) if current == decay_seconds => return Ok(()),
                Some(_) => DECAY_RAMP_SECONDS,
                None => {
                    let bus = engine.ensure_reverb_bus()?;
                    engine.commands.push(frame, Command::SetRoomBus(bus));
                    0.0
                }
            };
            engine.room_decay_seconds = Some(decay_seconds);
            engine.set_bus_parameter(REVERB_BUS_NAME, DECAY_PARAMETER_NAME, &decay_seconds.into(), ramp_seconds, frame)
        })
    }

    /// Returns the index of the reverb bus, after loading the default one if the game has not declared its own.
    fn ensure_reverb_bus(&mut self) -> Result<usize, EngineError> {
        if !self.buses().any(|name| name == REVERB_BUS_NAME) {
            let file = Project::new()
                .embed(DEFAULT_REVERB_PATH, DEFAULT_REVERB_SOURCE)
                .compile(DEFAULT_REVERB_PATH)
                .map_err(|error| EngineError::DefaultReverb { message: error.to_string() })?;
            self.load_mix(&file)?;
        }
        self.resources.mix.find_bus(REVERB_BUS_NAME)
    }
}
