//! Migrates an object's mixer settings and voices to a new version of its script.

use hearken_core::dsp::signal::Ramp;
use hearken_core::time::Frame;
use hearken_script::ir::migration::MigrationMap;
use hearken_script::ir::plan::Lifetime;
use hearken_vm::ObjectSlot;

use super::channel::{Channel, Route};
use super::object_store::{pack_address, unpack_address};
use super::source::{ClipPlayer, DEFAULT_RELEASE_SECONDS, PatchPlayer, Player, Source, VoiceBackend};
use super::voices::VoiceParams;
use super::{BlockTime, Mixer, ObjectMixState};
use crate::messages::SlotMove;

/// A new voice fades in over the time in which the old version's voice is released.
const CROSSFADE_SECONDS: f64 = DEFAULT_RELEASE_SECONDS;

fn skip_to_target(ramp: Ramp) -> Ramp {
    Ramp::constant(ramp.target())
}

impl Channel {
    /// Copies the settings of `old`, which was declared on `old_declared_bus`.
    fn migrate_from(&mut self, old: &Self, old_declared_bus: usize, map: &MigrationMap) {
        self.transport = old.transport;
        self.gain = skip_to_target(old.gain);
        self.pan = old.pan.map(skip_to_target);
        self.radiation = old.radiation;
        self.priority = old.priority;
        self.is_heard = old.is_heard;
        self.reference_pressure = old.reference_pressure;
        self.has_own_level = old.has_own_level;
        self.restarts_on_trigger = old.restarts_on_trigger;
        self.tag = old.tag.and_then(|tag| Some((*map.strings.get(tag as usize)?)? as u32));
        self.filters.extend(old.filters.iter().filter_map(|filter| Some(map.sources[usize::from(*filter)]? as u16)));
        self.aux_route = Route::new(old.aux_route.current.bus, old.aux_route.current.gain.target());
        // A channel that the script has not rerouted follows its new declaration.
        if old.main_route.current.bus != old_declared_bus {
            self.main_route = Route::new(old.main_route.current.bus, 1.0);
        }
    }
}

impl PatchPlayer {
    fn migrate_from(&mut self, old: &Self) {
        self.bend_ratio = old.bend_ratio;
        self.midi_mix = old.midi_mix;
        for (old_port, old_value) in old.plan.ports.iter().zip(&old.ports) {
            // A port that the script has not changed takes the patch's new default.
            if old_value.target() == old_port.default {
                continue;
            }
            for (port, value) in self.plan.ports.iter().zip(&mut self.ports) {
                if port.name == old_port.name && port.ty.can_migrate_from(&old_port.ty) {
                    *value = Ramp::constant(old_value.target().max(port.range[0]).min(port.range[1]));
                }
            }
        }
    }
}

impl Source {
    fn migrate_from(&mut self, old: &Self) {
        self.voice_limit = old.voice_limit;
        self.is_pedal_down = old.is_pedal_down;
        self.seed = old.seed;
        self.started_count = old.started_count;
        self.ended_count = old.ended_count;
        self.loop_count = old.loop_count;
        match (&mut self.player, &old.player) {
            (Player::Patch(new), Player::Patch(old)) => new.migrate_from(old),
            (Player::Clips(new), Player::Clips(old)) => {
                *new = ClipPlayer { takes: new.takes.clone(), rng: new.rng.clone(), last_take: None, ..*old };
            }
            _ => {}
        }
    }
}

impl ObjectMixState {
    /// Copies the settings of `old` to this state, which will be inserted in `slot`.
    fn migrate_from(&mut self, slot: ObjectSlot, old: &Self, map: &MigrationMap) {
        let Some(old_script) = &old.script else { return };
        let old_program = old_script.program();
        for ((old_channel, declaration), &new_index) in
            old.channels.iter().zip(&old_program.channels).zip(&map.channels)
        {
            let Some(index) = new_index else { continue };
            self.channels[index].migrate_from(old_channel, old.bus_indices[usize::from(declaration.bus)], map);
        }
        for ((old_source, declaration), &new_index) in old.sources.iter().zip(&old_program.sources).zip(&map.sources) {
            let Some(index) = new_index else { continue };
            let source = &mut self.sources[index];
            source.migrate_from(old_source);
            // A source that the script has not rerouted follows its new declaration.
            if old_source.channel != declaration.channel {
                source.channel =
                    old_source.channel.and_then(|channel| Some(map.channels[usize::from(channel)]? as u16));
            }
            source.side_chain = old_source.side_chain.and_then(|address| {
                let (_, old_channel) = unpack_address(address);
                Some(pack_address(slot, (*map.channels.get(old_channel)?)?))
            });
            if !old_source.is_filter() {
                self.include_reference_rms(index);
            }
        }
        self.perspective = old.perspective;
        self.pending.timed_notes = old.pending.timed_notes;
    }
}

impl Mixer {
    /// Adds the new version of an object. Held notes, continuous voices and clips crossfade to it, and decaying voices
    /// finish in the old version.
    pub fn migrate_object(&mut self, slots: SlotMove, mut new: Box<ObjectMixState>, map: &MigrationMap, frame: Frame) {
        let Some(mut old) = self.objects.states.get_mut(slots.from.index()).and_then(Option::take) else {
            return self.add_object(slots.to, new, frame);
        };
        let time = self.clock.get_time(frame);
        new.migrate_from(slots.to, &old, map);
        self.add_object(slots.to, new, frame);
        self.update_spatialization(slots.to, frame);
        for (old_source, &new_index) in old.sources.iter_mut().zip(&map.sources) {
            if let Some(index) = new_index
                && !old_source.is_filter()
            {
                self.migrate_voices(old_source, slots.to, index, time);
                // The new version reports the ends of the notes.
                for voice in &mut old_source.voices {
                    voice.awaits_note_off = false;
                }
            }
            if let Player::Clips(_) = old_source.player {
                old_source.fade_out(CROSSFADE_SECONDS, time, &mut self.pools);
            }
        }
        // Listeners accept only one signal from each emitter.
        if let Some(perspective) = &mut old.perspective {
            perspective.is_overheard = false;
        }
        self.objects.states[slots.from.index()] = Some(old);
    }

    /// Fades in a voice on the new source at `index` for each voice of `old_source` that is still sustained.
    fn migrate_voices(&mut self, old_source: &Source, object: ObjectSlot, index: usize, time: BlockTime) {
        let is_continuous_patch = match &old_source.player {
            Player::Patch(patch) => patch.plan.voices.is_none() && patch.plan.lifetime != Lifetime::Finite,
            Player::Clips(_) => false,
        };
        for old in &old_source.voices {
            let is_clip = matches!(old.backend, VoiceBackend::Clip(..));
            if old.is_ending(&self.pools) || !(is_continuous_patch || old.is_gate_open || is_clip) {
                continue;
            }
            let target_gain = old.voice(&self.pools).gain.target();
            // `add_object` has already started the voice of a continuous patch.
            if !is_continuous_patch || old.is_gate_open {
                let params = VoiceParams {
                    pitch: old.pitch,
                    velocity: old.is_gate_open.then_some(old.velocity),
                    gain: 1.0,
                    pitch_ratio: old.pitch_ratio,
                    trigger_port: None,
                    midi_channel: old.midi_channel,
                };
                self.start_voice(object, index, params, time);
            }
            let Some(state) = self.objects.get_mut(object) else { return };
            let source = &mut state.sources[index];
            let Some(new) = source.voices.last_mut() else { continue };
            source.has_migrated_voices = true;
            new.serial = old.serial;
            new.remaining_frames = old.remaining_frames;
            new.base_gain = old.base_gain;
            new.is_sustained = old.is_sustained;
            new.awaits_note_off = old.awaits_note_off;
            if let (VoiceBackend::Clip(_, playhead), Player::Clips(clips)) = (&mut new.backend, &source.player)
                && let (VoiceBackend::Clip(_, old_playhead), Player::Clips(old_clips)) =
                    (&old.backend, &old_source.player)
            {
                playhead.migrate_from(clips, old_playhead, old_clips);
            }
            let gain = &mut new.voice_mut(&mut self.pools).gain;
            *gain = Ramp::constant(0.0);
            time.start_ramp(gain, target_gain, CROSSFADE_SECONDS);
        }
    }
}
