//! A source or a filter, and its active voices.

use std::sync::Arc;

use hearken_core::clip::Clip;
use hearken_core::dsp::signal::Ramp;
use hearken_core::rng::Chance;
use hearken_core::time::Frame;
use hearken_dsp::graph::{Lane, UNMEASURED_LOUDNESS, Voice};
use hearken_script::ir::mix::Steal;
use hearken_script::ir::plan::{Lifetime, NoteRegister, Plan};
use hearken_script::ir::unit::PortKind;
use hearken_script::music::{MidiChannelState, MidiMix, pitch_to_frequency};

use super::clip_reader::Interpolation;
use super::midi_control::bend_to_ratio;
use super::playhead::Playhead;
use super::setup_settings::SetupSettings;
use super::voice_history::VoiceHistory;
use super::{BlockTime, Pools};

/// The polyphony of a source that plays clips.
const CLIP_POLYPHONY: u32 = 32;
/// The fade-out of a voice that has no release of its own.
pub const DEFAULT_RELEASE_SECONDS: f64 = 0.05;

/// Returns the number of voices to allocate for a source: its polyphony, as many again for a stolen chord that is still
/// fading out, and one spare. A `polyphony` of `None` is a single persistent voice.
pub fn get_voice_capacity(polyphony: Option<u32>) -> usize {
    polyphony.map_or(2, |count| 2 * count + 1) as usize
}

#[derive(Clone, Copy)]
pub struct VoiceLimit {
    pub max_count: u32,
    pub steal: Steal,
}

pub enum Player {
    Patch(PatchPlayer),
    Clips(ClipPlayer),
}

pub struct PatchPlayer {
    pub plan: Arc<Plan>,
    pub pool: usize,
    /// The value of each port, which every new voice starts with.
    pub ports: Box<[Ramp]>,
    /// The port that a voice's pitch ratio scales.
    pub pitch_port: Option<usize>,
    /// The frequency ratio of the pitch bend.
    pub bend_ratio: f64,
    /// The volume, expression and pan that the script has set with controllers.
    pub midi_mix: MidiMix,
    /// The frequency ratio from the clock's speed.
    pub pitch_scale: f64,
}

/// How a source selects the take for its next voice.
#[derive(Clone, Copy)]
pub enum TakeOrder {
    /// Any take other than the previous one.
    Random,
    Sequential,
}

pub struct ClipPlayer {
    pub takes: Arc<[Arc<Clip>]>,
    pub take_order: TakeOrder,
    pub last_take: Option<usize>,
    pub rng: Chance,
    pub pitch_ratio: f64,
    pub is_looping: bool,
    pub interpolation: Interpolation,
    /// The left and right gains of new voices. `None` is centred.
    pub pan_gains: Option<[f32; 2]>,
    /// The position at which new voices start.
    pub start_seconds: f64,
    /// The start and end of the loop, if the script overrides those of the clip.
    pub loop_seconds: Option<[f64; 2]>,
}

impl Player {
    pub fn from_patch(plan: &Arc<Plan>, pool: usize) -> Self {
        Self::Patch(PatchPlayer {
            plan: plan.clone(),
            pool,
            ports: plan.ports.iter().map(|port| Ramp::constant(port.default)).collect(),
            pitch_port: plan.ports.iter().position(|port| port.name == "pitch" && port.kind == PortKind::Float),
            bend_ratio: 1.0,
            midi_mix: MidiMix::DEFAULT,
            pitch_scale: 1.0,
        })
    }

    pub fn from_clips(takes: &Arc<[Arc<Clip>]>, seed: u64) -> Self {
        Self::Clips(ClipPlayer {
            takes: takes.clone(),
            take_order: TakeOrder::Random,
            last_take: None,
            rng: Chance::new(seed),
            pitch_ratio: 1.0,
            is_looping: false,
            interpolation: Interpolation::Sinc,
            pan_gains: None,
            start_seconds: 0.0,
            loop_seconds: None,
        })
    }
}

/// One note or trigger.
pub struct ActiveVoice {
    /// The source's `started_count` when the voice started, which identifies the voice to a script.
    pub serial: u64,
    /// The source's `added_count` before the voice was added, which identifies the voice to its pool.
    pub sequence: u64,
    /// Whether the voice has lost its lane, and is removed at the end of this block.
    pub has_ended: bool,
    pub start_frame: Frame,
    /// As a MIDI note number.
    pub pitch: f64,
    /// In 0..=1.
    pub velocity: f64,
    pub pitch_ratio: f64,
    /// The linear gain, before that of MIDI controllers.
    pub base_gain: f32,
    /// For a note from a MIDI file, the latest state of its channel.
    pub midi_channel: Option<MidiChannelState>,
    /// Whether the voice is a note whose end has been reported neither by a note-off nor by its length elapsing.
    pub awaits_note_off: bool,
    /// Whether the voice is a note that has not been released.
    pub is_gate_open: bool,
    /// Whether the note-off has arrived, and has been deferred by the sustain pedal.
    pub is_sustained: bool,
    /// For a note with a length: the frames of its clock from the start of this block until its note-off.
    pub remaining_frames: Option<f64>,
    pub history: VoiceHistory,
    pub backend: VoiceBackend,
}

#[expect(clippy::large_enum_variant, reason = "a box would be allocated on the audio thread")]
pub enum VoiceBackend {
    Patch { pool: usize, lane: Lane },
    Clip(Voice, Playhead),
}

impl ActiveVoice {
    pub fn voice<'a>(&'a self, pools: &'a Pools) -> &'a Voice {
        match &self.backend {
            VoiceBackend::Patch { pool, lane } => pools[*pool].voice(*lane),
            VoiceBackend::Clip(voice, _) => voice,
        }
    }

    pub fn voice_mut<'a>(&'a mut self, pools: &'a mut Pools) -> &'a mut Voice {
        match &mut self.backend {
            VoiceBackend::Patch { pool, lane } => pools[*pool].voice_mut(*lane),
            VoiceBackend::Clip(voice, _) => voice,
        }
    }

    pub fn lane(&self) -> Option<Lane> {
        if let VoiceBackend::Patch { lane, .. } = self.backend { Some(lane) } else { None }
    }

    pub fn is_ending(&self, pools: &Pools) -> bool {
        self.voice(pools).is_ending
    }

    /// Returns a sort key, where the voice with the lowest key is stolen first. Under `Steal::Oldest`, a held note is
    /// stolen only after all released notes.
    pub fn get_steal_key(&self, steal: Steal, pools: &Pools) -> (bool, u64) {
        match steal {
            Steal::Quietest => {
                let loudness = match &self.backend {
                    VoiceBackend::Patch { pool, lane } => pools[*pool].loudness(*lane),
                    VoiceBackend::Clip(voice, _) => UNMEASURED_LOUDNESS * voice.gain.value(),
                };
                (false, loudness.to_bits().into())
            }
            Steal::Oldest => (self.is_gate_open, self.start_frame.0),
            Steal::Newest => (false, !self.start_frame.0),
        }
    }

    pub fn fade_out(&mut self, seconds: f64, time: BlockTime, pools: &mut Pools) {
        let voice = self.voice_mut(pools);
        time.start_ramp(&mut voice.gain, 0.0, seconds);
        voice.is_ending = true;
        self.is_gate_open = false;
    }

    /// Ends the voice to free capacity for another. A voice that started in this block is never heard.
    pub fn steal(&mut self, time: BlockTime, pools: &mut Pools) {
        self.fade_out(0.0, time, pools);
        if self.start_frame >= time.block_start {
            self.voice_mut(pools).gain = Ramp::constant(0.0);
        }
    }

    /// Writes the registers that depend on the voice's pitch ratio, from frame `offset` of this block.
    pub fn write_pitch(&self, patch: &PatchPlayer, offset: usize, pools: &mut Pools) {
        let Some(lane) = self.lane() else { return };
        let channel_ratio =
            self.midi_channel.map_or(1.0, |channel| bend_to_ratio(channel.pitch_offset_semitones.into()));
        let bend_ratio = patch.bend_ratio * channel_ratio;
        let frequency_hz = pitch_to_frequency(self.pitch) * self.pitch_ratio * bend_ratio * patch.pitch_scale;
        pools[patch.pool].set_register(lane, offset, NoteRegister::Frequency as u16, frequency_hz as f32);
        if let Some(port) = patch.pitch_port {
            self.write_port(patch, port, offset, pools);
        }
    }

    /// Writes the current value of `port` to the voice's register, from frame `offset` of this block.
    pub fn write_port(&self, patch: &PatchPlayer, port: usize, offset: usize, pools: &mut Pools) {
        let Some(lane) = self.lane() else { return };
        pools[patch.pool].set_register(lane, offset, patch.plan.ports[port].register, self.get_port_value(patch, port));
    }

    /// Writes the current value of `port` to the voice's register, as this block's step of a glide.
    pub fn glide_port(&self, patch: &PatchPlayer, port: usize, pools: &mut Pools) {
        let Some(lane) = self.lane() else { return };
        pools[patch.pool].glide_register(lane, patch.plan.ports[port].register, self.get_port_value(patch, port));
    }

    fn get_port_value(&self, patch: &PatchPlayer, port: usize) -> f32 {
        let declaration = &patch.plan.ports[port];
        let scale = if patch.pitch_port == Some(port) { (self.pitch_ratio * patch.pitch_scale) as f32 } else { 1.0 };
        (patch.ports[port].value() * scale).max(declaration.range[0]).min(declaration.range[1])
    }
}

pub struct Source {
    pub player: Player,
    pub channel: Option<u16>,
    /// Oldest first. The length never exceeds the initial capacity.
    pub voices: Vec<ActiveVoice>,
    pub is_pedal_down: bool,
    pub setup: SetupSettings,
    pub voice_limit: VoiceLimit,
    /// The packed address of the channel that is a filter's side-chain input.
    pub side_chain: Option<u64>,
    pub seed: u64,
    /// The number of notes and triggers so far.
    pub started_count: u64,
    /// The number of voices that have ended.
    pub ended_count: u64,
    /// The number of loop iterations that voices have completed.
    pub loop_count: u64,
    /// The number of voices that have been added to `voices`.
    pub added_count: u64,
    /// The number of sources after this one that have no voices.
    pub idle_run: usize,
}

impl Source {
    pub fn new(player: Player, channel: Option<u16>, seed: u64) -> Self {
        let mut source = Self {
            player,
            channel,
            voices: Vec::new(),
            is_pedal_down: false,
            setup: SetupSettings::default(),
            voice_limit: VoiceLimit { max_count: u32::MAX, steal: Steal::Oldest },
            side_chain: None,
            seed,
            started_count: 0,
            ended_count: 0,
            loop_count: 0,
            added_count: 0,
            idle_run: 0,
        };
        source.voices.reserve_exact(get_voice_capacity(source.polyphony()));
        source
    }

    pub fn pool(&self) -> Option<usize> {
        if let Player::Patch(patch) = &self.player { Some(patch.pool) } else { None }
    }

    pub fn is_filter(&self) -> bool {
        matches!(&self.player, Player::Patch(patch) if !patch.plan.inputs.is_empty())
    }

    /// Whether the source's voices play until they are stopped.
    pub fn is_continuous(&self) -> bool {
        match &self.player {
            Player::Patch(patch) => patch.plan.voices.is_none(),
            Player::Clips(clips) => clips.is_looping,
        }
    }

    /// The maximum number of simultaneous voices. `None` is a single persistent voice.
    pub fn polyphony(&self) -> Option<u32> {
        match &self.player {
            Player::Patch(patch) => patch.plan.voices,
            Player::Clips(_) => Some(CLIP_POLYPHONY),
        }
    }

    /// The signal RMS that corresponds to the channel's level in dB SPL. For a patch, that of a full-scale sine.
    pub fn reference_rms(&self) -> f32 {
        match &self.player {
            Player::Patch(_) => std::f32::consts::FRAC_1_SQRT_2,
            Player::Clips(clips) => clips.takes.iter().map(|take| take.peak_rms()).fold(0.0, f32::max),
        }
    }

    /// The number of voices that are not fading out.
    pub fn count_live_voices(&self, pools: &Pools) -> usize {
        self.voices.iter().filter(|voice| !voice.is_ending(pools)).count()
    }

    /// Returns the newest voice with this serial number.
    pub fn find_voice_mut(&mut self, serial: u64) -> Option<&mut ActiveVoice> {
        self.voices.iter_mut().rfind(|voice| voice.serial == serial)
    }

    /// Returns the index of the voice with this sequence number.
    pub fn find_voice_index(&self, sequence: u64) -> Option<usize> {
        self.voices.binary_search_by_key(&sequence, |voice| voice.sequence).ok()
    }

    /// Moves a port to `value` over this block.
    pub fn glide_port(&mut self, port: usize, value: f32, pools: &mut Pools) {
        let Player::Patch(patch) = &mut self.player else { return };
        let previous = std::mem::replace(&mut patch.ports[port], Ramp::constant(value));
        if previous.value() != value {
            for voice in &self.voices {
                voice.glide_port(patch, port, pools);
            }
        }
    }

    /// Writes the current value of `port` to all voices, from frame `offset` of this block.
    pub fn write_port(&self, port: usize, offset: usize, pools: &mut Pools) {
        let Player::Patch(patch) = &self.player else { return };
        for voice in &self.voices {
            voice.write_port(patch, port, offset, pools);
        }
    }

    /// Returns a `float` output of the newest voice, or 0 if there is no voice or the value is not finite.
    pub fn read_output(&self, output: usize, pools: &Pools) -> f32 {
        let Some(&ActiveVoice { backend: VoiceBackend::Patch { pool, lane }, .. }) = self.voices.last() else {
            return 0.0;
        };
        let value = pools[pool].read_output(lane, output);
        if value.is_finite() { value } else { 0.0 }
    }

    pub fn fade_out(&mut self, seconds: f64, time: BlockTime, pools: &mut Pools) {
        for voice in &mut self.voices {
            // Only the fastest fade replaces one that is in progress, so that no voice is prolonged.
            if seconds == 0.0 || !voice.is_ending(pools) {
                voice.fade_out(seconds, time, pools);
            }
        }
    }

    /// Ends the voices that would not end by themselves, and lets the others decay.
    pub fn release(&mut self, time: BlockTime, pools: &mut Pools) {
        if matches!(&self.player, Player::Clips(clips) if !clips.is_looping) {
            return;
        }
        for index in 0..self.voices.len() {
            self.release_voice(index, true, time, pools);
        }
    }

    /// Closes the gate of a voice. With `may_end`, the voice then ends when it is silent, or fades out if it has no
    /// release of its own.
    pub fn release_voice(&mut self, index: usize, may_end: bool, time: BlockTime, pools: &mut Pools) {
        let voice = &mut self.voices[index];
        voice.is_gate_open = false;
        let mut needs_fade = true;
        if let (Player::Patch(patch), Some(lane)) = (&self.player, voice.lane()) {
            pools[patch.pool].set_register(lane, time.offset, NoteRegister::Gate as u16, 0.0);
            needs_fade = patch.plan.lifetime == Lifetime::Endless;
        }
        if may_end && !voice.is_ending(pools) {
            voice.voice_mut(pools).is_held = false;
            if needs_fade {
                voice.fade_out(DEFAULT_RELEASE_SECONDS, time, pools);
            }
        }
    }
}
