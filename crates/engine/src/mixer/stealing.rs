//! Selects the voices that end when a source, a bus or a pool is full.

use hearken_dsp::graph::{Importance, Lane, UNMEASURED_LOUDNESS};
use hearken_script::ir::mix::Steal;
use hearken_script::ir::plan::MAX_VOICES;
use hearken_vm::ObjectSlot;

use super::object_store::{ObjectStore, unpack_address};
use super::source::{ActiveVoice, Source, VoiceBackend, VoiceLimit};
use super::virtualization::{INAUDIBLE_GAIN, compute_max_output_gain};
use super::{BlockTime, Mixer, Pools};

/// A channel that has more voices than this reaches its limit over several blocks.
const MAX_VICTIM_COUNT: usize = 4 * MAX_VOICES as usize;

// The classes of `Importance`.
const ENDING: u8 = 0;
const INAUDIBLE: u8 = 1;
const AUDIBLE: u8 = 2;

/// A voice that may be stolen. The least one is stolen first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Victim {
    key: (bool, u64),
    pub source: usize,
    pub voice: usize,
}

/// Selects any number of voices to steal, in time that is linear in the number of voices.
pub struct VictimSelector(Vec<Victim>);

impl Default for VictimSelector {
    fn default() -> Self {
        Self(Vec::with_capacity(MAX_VICTIM_COUNT))
    }
}

impl VictimSelector {
    /// Returns the live voices of `sources` that `steal` drops first. `get_victim_count` receives the number of live
    /// voices, and returns the number to drop.
    pub fn select<'a>(
        &mut self,
        sources: impl Iterator<Item = (usize, &'a Source)>,
        steal: Steal,
        pools: &Pools,
        get_victim_count: impl FnOnce(usize) -> usize,
    ) -> &[Victim] {
        let victims = &mut self.0;
        victims.clear();
        for (source_index, source) in sources {
            for (index, voice) in source.voices.iter().enumerate() {
                if !voice.is_ending(pools) && victims.len() < MAX_VICTIM_COUNT {
                    victims.push(Victim { key: voice.get_steal_key(steal, pools), source: source_index, voice: index });
                }
            }
        }
        let victim_count = get_victim_count(victims.len()).min(victims.len());
        if let Some(last_index) = victim_count.checked_sub(1) {
            victims.select_nth_unstable(last_index);
        }
        &victims[..victim_count]
    }
}

/// Returns the index of the voice that has the lowest gain among those that are fading out.
pub fn find_quietest_ending_voice(voices: &[ActiveVoice], pools: &Pools) -> Option<usize> {
    let ending_voices = voices.iter().enumerate().filter(|(_, voice)| voice.is_ending(pools));
    Some(ending_voices.min_by_key(|(_, voice)| voice.voice(pools).gain.value().to_bits())?.0)
}

/// Ranks a live voice that plays on the channel at `outlet`. Whether that channel is virtual matters only unless the
/// voice `is_new`, since the voice limits have not seen a new voice.
fn rank_voice(objects: &ObjectStore, outlet: u64, loudness: f32, is_new: bool) -> Importance {
    let (object, channel) = unpack_address(outlet);
    // Only the effects of buses have no object.
    let Some(Some(state)) = objects.states.get(object.index()) else { return (AUDIBLE, i64::MAX, 0) };
    let Some(channel) = state.channels.get(channel) else { return (INAUDIBLE, i64::MIN, 0) };
    let gain = compute_max_output_gain(channel, &objects.buses);
    let is_mixed = gain > INAUDIBLE_GAIN && (is_new || !channel.is_virtual);
    let class = if is_mixed || state.is_observed() { AUDIBLE } else { INAUDIBLE };
    (class, channel.priority, (loudness * gain).to_bits())
}

impl Mixer {
    /// Sets the voice limit of a source, and steals the voices that exceed it.
    pub(super) fn set_source_voice_limit(
        &mut self,
        object: ObjectSlot,
        source_index: usize,
        limit: VoiceLimit,
        time: BlockTime,
    ) {
        let Some(state) = self.objects.get_mut(object) else { return };
        let source = &mut state.sources[source_index];
        source.voice_limit = limit;
        if !source.is_filter() {
            self.enforce_source_limit(object, source_index, 0, time);
        }
    }

    /// Steals voices until `new_voice_count` more fit under the limit of a source.
    fn enforce_source_limit(&mut self, object: ObjectSlot, source_index: usize, new_voice_count: u32, time: BlockTime) {
        let Some(state) = self.objects.get_mut(object) else { return };
        let source = &mut state.sources[source_index];
        let Some(polyphony) = source.polyphony() else { return };
        let VoiceLimit { max_count, steal } = source.voice_limit;
        let kept_count = polyphony.min(max_count).saturating_sub(new_voice_count) as usize;
        if source.voices.len() <= kept_count {
            return;
        }
        let sources = std::iter::once((source_index, &*source));
        let count_excess = |live_count: usize| live_count.saturating_sub(kept_count);
        for victim in self.voice_limiter.victim_selector.select(sources, steal, &self.pools, count_excess) {
            let voice = &mut source.voices[victim.voice];
            voice.steal(time, &mut self.pools);
            if let Some(pitch) = voice.take_indefinite_note(&source.player) {
                self.outputs.report_note_off(object, source_index, time.frame(), pitch);
            }
        }
    }

    /// Frees capacity for one more voice of a source. If the voice list is full even of fading voices, the quietest of
    /// those is removed at once, and its lane is returned for reuse.
    pub(super) fn free_voice_capacity(
        &mut self,
        object: ObjectSlot,
        source_index: usize,
        time: BlockTime,
    ) -> Option<Lane> {
        self.enforce_source_limit(object, source_index, 1, time);
        let state = self.objects.get_mut(object)?;
        let voices = &state.sources[source_index].voices;
        if voices.len() < voices.capacity() {
            return None;
        }
        let index = find_quietest_ending_voice(voices, &self.pools).unwrap_or(0);
        match state.remove_voice(source_index, index) {
            VoiceBackend::Patch { lane, .. } => Some(lane),
            VoiceBackend::Clip(..) => None,
        }
    }

    /// Returns a free lane of `pool` for a voice on the channel at `outlet`, or else steals a less important lane from
    /// any object.
    pub(super) fn acquire_lane(&mut self, pool: usize, outlet: u64) -> Option<Lane> {
        if let Some(lane) = self.pools[pool].allocate_lane() {
            return Some(lane);
        }
        let importance = rank_voice(&self.objects, outlet, UNMEASURED_LOUDNESS, true);
        let lane = self.pools[pool].steal_lane(importance, |voice, loudness| {
            if voice.is_ending {
                (ENDING, 0, loudness.to_bits())
            } else {
                rank_voice(&self.objects, voice.route.outlet, loudness, false)
            }
        })?;
        let victim = *self.pools[pool].voice(lane);
        let (object, source_index) = unpack_address(victim.owner);
        self.unpark_object(object);
        if let Some(state) = self.objects.get_mut(object)
            && let Some(index) = state.sources[source_index].find_voice_index(victim.sequence)
        {
            state.remove_voice(source_index, index);
        }
        Some(lane)
    }
}
