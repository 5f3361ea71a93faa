//! Voice limits and virtual voices.
//!
//! A channel that is too quiet or exceeds a limit becomes virtual. It is not mixed, and it is not synthesized either
//! unless a listener or its script observes it.

use std::cmp::Reverse;

use hearken_core::dsp::signal::Ramp;
use hearken_core::time::BLOCK_FRAMES;
use hearken_script::ir::mix::Steal;
use hearken_vm::ObjectSlot;

use super::activity::{iter_active, iter_active_mut};
use super::bus::Bus;
use super::channel::Channel;
use super::object_store::{ObjectStore, unpack_address};
use super::parking::ParkedObjects;
use super::sends::compute_max_send_gain;
use super::source::{ActiveVoice, Source, VoiceLimit};
use super::stealing::VictimSelector;
use super::{BlockTime, ObjectMixState, Pools};

/// A channel is virtual if its gain to the output is at most this, which is -80 dB.
pub const INAUDIBLE_GAIN: f32 = 1e-4;
/// A channel that is playing counts as this much louder, so that two similar channels do not alternate at a limit.
const HYSTERESIS_GAIN: f32 = 1.4;
/// The patches of a virtual channel keep running for this long, so that a brief virtualization loses no note.
const DORMANCY_DELAY_SECONDS: f64 = 0.25;
pub const MAX_CANDIDATE_COUNT: usize = 1 << 16;

/// An audible channel that competes for voices under a limit.
#[derive(Clone, Copy)]
pub struct VoiceCandidate {
    pub object: ObjectSlot,
    channel: usize,
    bus: usize,
    voice_count: u32,
    priority: i64,
    gain: f32,
    last_onset_frame: u64,
    is_parked: bool,
    /// Whether a limit has left the channel no voice.
    is_rejected: bool,
}

impl VoiceCandidate {
    pub fn new(object: ObjectSlot, index: usize, channel: &Channel, gain: f32) -> Self {
        Self {
            object,
            channel: index,
            bus: channel.main_route.current.bus,
            voice_count: channel.voice_count,
            priority: channel.priority,
            gain,
            last_onset_frame: channel.last_onset_frame.0,
            is_parked: false,
            is_rejected: false,
        }
    }
}

/// Returns the highest gain of any path from the input of `channel` to the output.
pub fn compute_max_output_gain(channel: &Channel, buses: &[Box<Bus>]) -> f32 {
    let main_bus = channel.main_route.current.bus;
    let mut bus_gain = 0.0_f32;
    for send in channel.main_route.iter_active_sends() {
        bus_gain = bus_gain.max(send.gain.max_value() * buses[send.bus].max_output_gain);
    }
    for send in channel.aux_route.iter_active_sends() {
        bus_gain = bus_gain.max(send.gain.max_value() * compute_max_send_gain(main_bus, send.bus, buses));
    }
    channel.get_input_gain() * bus_gain
}

/// Whether `bus` is `root` or one of its descendants.
fn is_in_subtree(mut bus: usize, root: usize, buses: &[Box<Bus>]) -> bool {
    while bus > root {
        bus = buses[bus].parent;
    }
    bus == root
}

/// Decides in each block which channels are virtual.
pub struct VoiceLimiter {
    /// Whether the mix has a consumer: the game, a meter or a monitor. If not, every channel is virtual.
    pub is_output_audible: bool,
    pub victim_selector: VictimSelector,
    candidates: Vec<VoiceCandidate>,
}

impl VoiceLimiter {
    pub fn new(is_output_audible: bool) -> Self {
        let candidates = Vec::with_capacity(MAX_CANDIDATE_COUNT);
        Self { is_output_audible, victim_selector: VictimSelector::default(), candidates }
    }

    /// Sets `is_virtual` of each active channel, and unparks the objects that have a channel that is not virtual.
    pub fn update(
        &mut self,
        running_objects: &[ObjectSlot],
        parked_objects: &mut ParkedObjects,
        objects: &mut ObjectStore,
        pools: &mut Pools,
        time: BlockTime,
    ) {
        let running_voice_count: usize =
            running_objects.iter().filter_map(|object| Some(objects.get_mut(*object)?.voice_count)).sum();
        let total_voice_count = running_voice_count + parked_objects.voice_count;
        let may_exceed_limit = |bus: &Bus| total_voice_count > bus.voice_limit.max_count as usize;
        let may_exceed_any_limit = objects.buses.iter().any(|bus| may_exceed_limit(bus));
        self.candidates.clear();
        for &object in running_objects {
            let Some(state) = objects.states[object.index()].as_deref_mut() else { continue };
            if may_exceed_any_limit {
                state.count_channel_voices(pools);
            }
            for (index, channel) in iter_active_mut(&mut state.channels, state.first_active_channel) {
                let hysteresis = if !channel.is_virtual && channel.had_signal { HYSTERESIS_GAIN } else { 1.0 };
                let gain = compute_max_output_gain(channel, &objects.buses) * hysteresis;
                let is_audible = self.is_output_audible && gain > INAUDIBLE_GAIN;
                let competes = may_exceed_any_limit && channel.voice_count > 0;
                channel.is_virtual = !is_audible || competes && self.candidates.len() == MAX_CANDIDATE_COUNT;
                if competes && !channel.is_virtual {
                    self.candidates.push(VoiceCandidate::new(object, index, channel, gain));
                }
            }
        }
        self.add_parked_candidates(parked_objects, &objects.buses);
        // Children come first, so that the voices they reject do not count against their ancestors.
        for bus in (0..objects.buses.len()).rev() {
            if may_exceed_limit(&objects.buses[bus]) {
                self.enforce_bus_limit(bus, parked_objects, objects, pools, time);
            }
        }
        // Until here, the channel of a candidate is virtual if and only if it was parked.
        for candidate in self.candidates.iter().filter(|candidate| candidate.is_rejected != candidate.is_parked) {
            parked_objects.unpark(candidate.object, objects, time);
            if let Some(state) = objects.get_mut(candidate.object) {
                state.channels[candidate.channel].is_virtual = candidate.is_rejected;
            }
        }
    }

    fn add_parked_candidates(&mut self, parked_objects: &ParkedObjects, buses: &[Box<Bus>]) {
        for parked in &parked_objects.channels {
            let main_bus = parked.candidate.bus;
            let mut bus_gain = buses[main_bus].max_output_gain;
            if parked.aux_gain > 0.0 {
                bus_gain = bus_gain.max(parked.aux_gain * compute_max_send_gain(main_bus, parked.aux_bus, buses));
            }
            let gain = parked.candidate.gain * bus_gain;
            if self.is_output_audible && gain > INAUDIBLE_GAIN && self.candidates.len() < MAX_CANDIDATE_COUNT {
                self.candidates.push(VoiceCandidate { gain, is_parked: true, ..parked.candidate });
            }
        }
    }

    /// Gives the voices of `bus` to the candidates in its subtree, in order of priority and then of stealing policy.
    fn enforce_bus_limit(
        &mut self,
        bus: usize,
        parked_objects: &mut ParkedObjects,
        objects: &mut ObjectStore,
        pools: &mut Pools,
        time: BlockTime,
    ) {
        let VoiceLimit { max_count, steal } = objects.buses[bus].voice_limit;
        let mut subtree_count = 0;
        for index in 0..self.candidates.len() {
            if self.candidates[index].voice_count > 0 && is_in_subtree(self.candidates[index].bus, bus, &objects.buses)
            {
                self.candidates.swap(subtree_count, index);
                subtree_count += 1;
            }
        }
        let subtree = &mut self.candidates[..subtree_count];
        if subtree.iter().map(|candidate| candidate.voice_count).sum::<u32>() <= max_count {
            return;
        }
        let get_rank = |candidate: &VoiceCandidate| {
            let score = match steal {
                Steal::Quietest => candidate.gain.to_bits().into(),
                Steal::Oldest => candidate.last_onset_frame,
                Steal::Newest => !candidate.last_onset_frame,
            };
            (Reverse((candidate.priority, score, candidate.last_onset_frame)), candidate.object.0, candidate.channel)
        };
        // Each candidate has a voice, so no more than `max_count` of them get one, and only those need sorting.
        let sorted_count = subtree_count.min(max_count as usize);
        if sorted_count < subtree_count {
            subtree.select_nth_unstable_by_key(sorted_count, get_rank);
        }
        subtree[..sorted_count].sort_unstable_by_key(get_rank);
        let mut available_count = max_count;
        for candidate in subtree {
            let granted_count = candidate.voice_count.min(available_count);
            candidate.is_rejected = granted_count == 0;
            // A channel's voices share one signal, so stealing single voices would change what observers hear.
            if (1..candidate.voice_count).contains(&granted_count)
                && let Some(state) = objects.get_mut(candidate.object)
                && !state.is_observed()
            {
                // A continuous voice is never stolen, since nothing would restart it.
                let sources = iter_active(&state.sources, state.first_active_source).filter(|(_, source)| {
                    source.channel == Some(candidate.channel as u16) && !source.is_filter() && !source.is_continuous()
                });
                let excess_count = (candidate.voice_count - granted_count) as usize;
                for victim in self.victim_selector.select(sources, steal, pools, |_| excess_count) {
                    state.sources[victim.source].voices[victim.voice].steal(time, pools);
                }
                parked_objects.unpark(candidate.object, objects, time);
            }
            available_count -= granted_count;
            candidate.voice_count = granted_count;
        }
    }
}

/// Fades in the earlier voices of a channel that resumes in the block of a new voice, so that the channel can open at
/// once and keep that voice's attack. Returns `false`, and changes nothing, if the whole channel must fade in instead.
fn fade_in_resumed_voices(
    sources: &mut [Source],
    channel: usize,
    is_observed: bool,
    pools: &mut Pools,
    time: BlockTime,
) -> bool {
    let is_resumed = |voice: &ActiveVoice, pools: &Pools| {
        voice.start_frame < time.block_start && unpack_address(voice.voice(pools).route.outlet).1 == channel
    };
    // Observers would hear a change of a voice's gain, a filter has no gain, and a fade would replace a ramp.
    let needs_channel_fade = sources.iter().any(|source| {
        source.voices.iter().filter(|voice| is_resumed(voice, pools)).any(|voice| {
            is_observed || source.is_filter() || voice.voice(pools).gain.is_moving() && !voice.is_ending(pools)
        })
    });
    if needs_channel_fade {
        return false;
    }
    for active_voice in sources.iter_mut().flat_map(|source| &mut source.voices) {
        if is_resumed(active_voice, pools) {
            let gain = &mut active_voice.voice_mut(pools).gain;
            let target = std::mem::replace(gain, Ramp::constant(0.0)).target();
            time.start_ramp(gain, target, 0.0);
        }
    }
    true
}

impl ObjectMixState {
    pub(super) fn count_channel_voices(&mut self, pools: &Pools) {
        for (_, channel) in iter_active_mut(&mut self.channels, self.first_active_channel) {
            channel.voice_count = 0;
        }
        for (_, source) in iter_active(&self.sources, self.first_active_source) {
            let Some(index) = source.channel.filter(|_| !source.is_filter()) else { continue };
            let channel = &mut self.channels[usize::from(index)];
            if channel.gate.max_value() > 0.0 {
                channel.voice_count += source.count_live_voices(pools) as u32;
            }
        }
    }

    /// Fades each channel in or out to match `is_virtual`, and tracks its dormancy.
    pub(super) fn update_virtualization(&mut self, pools: &mut Pools, time: BlockTime) {
        let is_observed = self.is_observed();
        for (index, channel) in iter_active_mut(&mut self.channels, self.first_active_channel) {
            let target_gain = f32::from(u8::from(!channel.is_virtual));
            if channel.virtualization_gain.target() != target_gain {
                // A sound that resumes partway through must fade in, but a new sound keeps its attack.
                let was_audible = channel.had_signal && channel.virtualization_gain.value() > 0.0;
                let needs_fade = was_audible
                    || !channel.is_virtual
                        && (channel.onset.is_none()
                            || !fade_in_resumed_voices(&mut self.sources, index, is_observed, pools, time));
                time.ramp_or_jump(&mut channel.virtualization_gain, target_gain, 0.0, needs_fade);
            }
            channel.virtual_frames = if channel.virtualization_gain.is_settled_at_zero() {
                channel.virtual_frames.saturating_add(BLOCK_FRAMES as u32)
            } else {
                0
            };
            let was_dormant = channel.is_dormant;
            channel.is_dormant =
                !is_observed && f64::from(channel.virtual_frames) > DORMANCY_DELAY_SECONDS * time.sample_rate;
            self.pending.voice_sync |= was_dormant || channel.is_dormant;
        }
    }

    pub(super) fn count_virtual_voices(&self, pools: &Pools) -> usize {
        if !iter_active(&self.channels, self.first_active_channel).any(|(_, channel)| channel.is_virtual) {
            return 0;
        }
        let voices = iter_active(&self.sources, self.first_active_source).flat_map(|(_, source)| &source.voices);
        let channels = voices.filter_map(|voice| self.channels.get(unpack_address(voice.voice(pools).route.outlet).1));
        channels.filter(|channel| channel.is_virtual).count()
    }
}

#[cfg(test)]
mod tests {
    use crate::Settings;
    use crate::test_support::{EngineFixture, TONE_SCRIPT, compile_script};

    #[test]
    fn lowest_priority_becomes_virtual_at_voice_limit() {
        let file = compile_script(TONE_SCRIPT);
        let render = |object_count: usize| {
            let mut fixture = EngineFixture::with_settings(Settings { voices: 1, ..EngineFixture::settings() });
            let objects: Vec<_> = (0..object_count).map(|_| fixture.engine.create(&file.scripts[0]).unwrap()).collect();
            let last = objects.last().unwrap();
            last.set_priority(1);
            fixture.engine.tune(last.id(), "channel tone.pan", &0.5.into()).unwrap();
            fixture.run_updates(2);
            (fixture.engine.virtual_voice_count(), fixture.samples)
        };
        let (_, expected) = render(1);
        assert!(expected.iter().any(|sample| sample.abs() > 0.01));
        assert_eq!(render(3), (2, expected));
    }
}
