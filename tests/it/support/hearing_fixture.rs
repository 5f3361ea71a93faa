//! A `Hearing` with no engine, and synthetic sounds to emit in it.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use hearken::acoustics::{Propagation, Way};
use hearken::{
    Arrival, Chance, Decibels, EmitterId, Hearing, HearingSettings, Level, Listener, ListenerId, News, Packets,
    Percept, Phase, Position, Sound, SoundLibrary,
};

/// Returns the last path that `model` finds from `source` to `receiver`.
pub fn trace_path(model: &mut dyn Propagation, level: &Level, source: [f64; 2], receiver: [f64; 2]) -> Option<Way> {
    model.trace(level.into(), source.into(), f64::INFINITY, &[receiver.into()]).pop().map(|(_, path)| path)
}

pub fn energy_to_decibels(energy_ratio: f32) -> f64 {
    10.0 * f64::from(energy_ratio).log10()
}

pub fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Synthesizes a two-harmonic tone mixed with white noise, at 24 kHz. `contour` maps a time in seconds to
/// `[frequency in hertz, amplitude]`.
pub fn synthesize_samples(seconds: f64, noise_fraction: f64, contour: impl Fn(f64) -> [f64; 2]) -> Vec<f32> {
    let mut phase = 0.0;
    let mut rng = Chance::new(seconds.to_bits());
    let next_sample = |index: u32| {
        let [frequency, amplitude] = contour(f64::from(index) / 24_000.0);
        phase += TAU * frequency / 24_000.0;
        let tone = (phase.sin() + 0.3 * (2.0 * phase).sin()) * (1.0 - noise_fraction);
        (0.5 * amplitude * (tone + noise_fraction * (2.0 * rng.fraction() - 1.0))) as f32
    };
    (0..(seconds * 24_000.0) as u32).map(next_sample).collect()
}

/// Returns the library path and 24 kHz samples of nine sounds in three categories.
pub fn synthesize_known_sounds() -> Vec<(&'static str, Vec<f32>)> {
    let knock =
        |frequency, decay_time: f64| synthesize_samples(0.5, 0.3, |time| [frequency, (-time / decay_time).exp()]);
    let glide = |start: f64, end: f64| synthesize_samples(0.8, 0.05, |time| [start + (end - start) * time / 0.8, 1.0]);
    let pulses = |rate: f64| synthesize_samples(0.9, 0.05, |time| [3000.0, f64::from((time * rate).fract() < 0.5)]);
    vec![
        ("knock/low", knock(220.0, 0.05)),
        ("knock/dull", knock(250.0, 0.035)),
        ("knock/long", knock(240.0, 0.09)),
        ("call/rising", glide(800.0, 1300.0)),
        ("call/falling", glide(1300.0, 800.0)),
        ("call/level", glide(1050.0, 1050.0)),
        ("alarm/slow", pulses(4.0)),
        ("alarm/quick", pulses(7.0)),
        ("alarm/steady", pulses(0.1)),
    ]
}

/// The library path and the packets of each known sound.
static KNOWN_PACKETS: LazyLock<Vec<(&str, Packets)>> = LazyLock::new(|| {
    synthesize_known_sounds().into_iter().map(|(path, samples)| (path, Packets::of_samples(&samples, 24_000))).collect()
});

/// Returns the packets of the known sound at the library `path`.
pub fn analyze_known_sound(path: &str) -> Packets {
    KNOWN_PACKETS.iter().find(|(known_path, _)| *known_path == path).unwrap().1.clone()
}

/// Describes a tone of `frequency` hertz at `level` dB, without audio.
pub fn create_tone(emitter_id: u64, position: [f64; 2], level: f64, frequency: f64, seconds: f64) -> Sound {
    Sound::new(EmitterId(emitter_id), position.into(), Packets::of_tone(frequency, seconds), Decibels(level))
}

/// Describes the known sound at the library `path`, at `level` dB.
pub fn create_known_sound(emitter_id: u64, position: [f64; 2], level: f64, path: &str) -> Sound {
    Sound::new(EmitterId(emitter_id), position.into(), analyze_known_sound(path), Decibels(level))
}

/// One listener whose library holds the known sounds, with its percepts and arrivals so far.
pub struct HearingFixture {
    pub hearing: Hearing,
    pub listener_id: ListenerId,
    pub percepts: Vec<Percept>,
    pub arrivals: Vec<Arrival>,
    pub time: f64,
}

impl HearingFixture {
    /// Creates a listener at the origin that faces along +x.
    pub fn new() -> Self {
        Self::with_listener(Listener::at(Position::ZERO), 1)
    }

    pub fn with_listener(listener: Listener, seed: u64) -> Self {
        let mut library = SoundLibrary::new();
        for (path, packets) in &*KNOWN_PACKETS {
            library.add(path, packets, None);
        }
        let mut hearing = Hearing::new(HearingSettings { explains: true, seed, ambient: Decibels(10.0) }, library);
        let listener_id = hearing.add_listener(listener);
        Self { hearing, listener_id, percepts: Vec::new(), arrivals: Vec::new(), time: 0.0 }
    }

    pub fn listener_mut(&mut self) -> &mut Listener {
        self.hearing.listener(self.listener_id).unwrap()
    }

    /// Emits `sound` `delay` seconds from now.
    pub fn emit_sound(&mut self, delay: f64, sound: Sound) -> &mut Self {
        self.hearing.emit(self.time + delay, sound).unwrap();
        self
    }

    /// Advances by `seconds` in steps of 20 ms, and calls `before_step` with the hearing and the time of each step.
    pub fn advance_time_with(&mut self, seconds: f64, mut before_step: impl FnMut(&mut Hearing, f64)) -> &mut Self {
        for _ in 0..(seconds * 50.0).round() as usize {
            self.time += 0.02;
            before_step(&mut self.hearing, self.time);
            for event in self.hearing.advance(self.time) {
                match event {
                    News::Percept(percept) if percept.listener == self.listener_id => self.percepts.push(percept),
                    News::Arrival(arrival) if arrival.listener == self.listener_id => self.arrivals.push(arrival),
                    _ => {}
                }
            }
        }
        self
    }

    pub fn advance_time(&mut self, seconds: f64) -> &mut Self {
        self.advance_time_with(seconds, |_, _| {})
    }

    /// Returns the percepts so far that have `phase`.
    pub fn get_percepts(&self, phase: Phase) -> Vec<&Percept> {
        self.percepts.iter().filter(|percept| percept.phase == phase).collect()
    }

    /// Emits `sound`, advances by 2.5 s, and returns the last percept of that sound.
    pub fn hear_sound(&mut self, sound: Sound) -> Option<Percept> {
        let emission = self.hearing.emit(self.time, sound).unwrap();
        self.advance_time(2.5).percepts.iter().rfind(|percept| percept.emission == emission).cloned()
    }
}
