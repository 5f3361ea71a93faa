//! The destination of a game's audio, which is also its clock.

use crate::{Engine, EngineSettings, Renderer, UpdateError};
#[cfg(feature = "device")]
use crate::{Playback, Speaker, SpeakerSettings};

/// One update renders at most this long, so that a pause in a debugger does not have to be rendered.
const MAX_STEP_SECONDS: f64 = 10.0;

/// The destination of the audio.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "device"), derive(Default))]
pub enum Output {
    /// An audio device, or a silent clock while there is none.
    #[cfg(feature = "device")]
    Speaker(SpeakerSettings),
    /// The game takes the renderer, and calls it from its own audio thread.
    Host,
    /// Each update renders its duration, so the same calls give the same samples and percepts.
    Stepped,
    /// Like `Stepped`, but only the audio that scripts and listeners need is rendered, as suits a server.
    #[cfg_attr(not(feature = "device"), default)]
    Nowhere,
}

#[cfg(feature = "device")]
impl Default for Output {
    fn default() -> Self {
        Self::Speaker(SpeakerSettings::default())
    }
}

pub enum OutputBackend {
    #[cfg(feature = "device")]
    Device(Playback),
    /// Holds the renderer until the game takes it.
    Host(Option<Box<Renderer>>),
    Stepped {
        renderer: Box<Renderer>,
        /// The audio of the latest update.
        frames: Vec<[f32; 2]>,
        /// The rounding error of the frame count, which carries over to the next update.
        fractional_frames: f64,
    },
}

impl Output {
    /// Creates an engine for this output. Returns it with the settings in effect, which may differ from `requested`.
    pub(super) fn open(self, requested: EngineSettings) -> std::io::Result<(Engine, EngineSettings, OutputBackend)> {
        #[cfg(feature = "device")]
        if let Self::Speaker(device) = self {
            let speaker = Speaker::find(SpeakerSettings { layout: requested.layout, ..device });
            let settings = EngineSettings { rate: speaker.rate(), is_live: true, ..requested };
            let (engine, renderer) = Engine::new(settings);
            return Ok((engine, settings, OutputBackend::Device(speaker.play(renderer)?)));
        }
        let is_live = matches!(self, Self::Host);
        let settings = EngineSettings { is_live, is_audible: !matches!(self, Self::Nowhere), ..requested };
        let (engine, renderer) = Engine::new(settings);
        let renderer = Box::new(renderer);
        let backend = if is_live {
            OutputBackend::Host(Some(renderer))
        } else {
            OutputBackend::Stepped { renderer, frames: Vec::new(), fractional_frames: 0.0 }
        };
        Ok((engine, settings, backend))
    }
}

impl OutputBackend {
    pub fn take_renderer(&mut self) -> Option<Renderer> {
        if let Self::Host(renderer) = self { renderer.take().map(|renderer| *renderer) } else { None }
    }

    pub fn get_audio(&self) -> &[[f32; 2]] {
        if let Self::Stepped { frames, .. } = self { frames } else { &[] }
    }

    /// Renders `seconds` of stepped audio, or polls the device for a change of state.
    pub fn advance(&mut self, seconds: f64) -> Result<(), UpdateError> {
        match self {
            #[cfg(feature = "device")]
            Self::Device(playback) => playback.trouble().map_or(Ok(()), |error| Err(error.into())),
            Self::Host(_) => Ok(()),
            Self::Stepped { .. } if seconds.is_nan() || seconds < 0.0 => Err(UpdateError::InvalidDuration { seconds }),
            Self::Stepped { renderer, frames, fractional_frames } => {
                *fractional_frames += seconds.min(MAX_STEP_SECONDS) * f64::from(renderer.rate().hertz());
                frames.resize(fractional_frames.round() as usize, [0.0; 2]);
                *fractional_frames -= frames.len() as f64;
                renderer.flush();
                renderer.render(frames);
                Ok(())
            }
        }
    }
}
