//! The runtime state of one listener: the sounds that it receives, their mutual masking, and its attention.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x16};
use hearken_acoustics::Way;
use hearken_core::bands::{BAND_COUNT, Bands};
use hearken_core::decibels::Decibels;
use hearken_core::dispatch;
use hearken_core::dsp::prefetch::prefetch;
use hearken_core::types::{EmitterId, ListenerId};

use crate::active_sounds::ActiveSounds;
use crate::attention::{AttentionState, MaskingInput, REACTION_STEPS, UNNOTICED_WINDOW_STEPS};
use crate::context::HearingContext;
use crate::hearing::News;
use crate::listener::Listener;
use crate::listener_memory::ListenerMemory;
use crate::propagating_sound::PropagatingSound;
use crate::reception::{Reception, Role};
use crate::source_signal::SourceSignal;
use crate::units::level_to_energy;

/// A reverberation tail with less energy than this (0 dB) is negligible.
const MIN_TAIL_ENERGY: f32 = 1.0;
/// The tail of a finished sound is merged once it is below this fraction of the received energy in every band.
const TAIL_MERGE_FRACTION: f32 = 0.25;

/// The sum of the reverberation tails of finished sounds.
struct MergedTail {
    energies: Bands,
    /// The energy-weighted mean of the tails' decay coefficients.
    decay_coefficient: f32,
}

pub struct ListenerState {
    pub memory: ListenerMemory,
    receptions: Vec<Reception>,
    merged_tail: Option<MergedTail>,
    /// The first step in which the listener can attend to another sound.
    next_attention_step: u64,
    /// The highest salience of any monitored sound in the previous step, or 0.
    pub max_salience: f64,
    /// The listener's threshold when `threshold_energy` was computed.
    cached_threshold: f64,
    threshold_energy: f32,
}

/// The borrowed state and the scratch buffers that all listeners use in one step.
pub struct StepContext<'a, S: Simd> {
    simd: S,
    sounds: &'a ActiveSounds,
    context: &'a HearingContext,
    events: &'a mut Vec<News>,
    /// The energy that each reception of the current listener contributes.
    received_energies: Vec<f32x16<S>>,
    /// The indices of the current listener's monitored receptions.
    monitored_indices: Vec<usize>,
}

impl<'a, S: Simd> StepContext<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, sounds: &'a ActiveSounds, context: &'a HearingContext, events: &'a mut Vec<News>) -> Self {
        Self { simd, sounds, context, events, received_energies: Vec::new(), monitored_indices: Vec::new() }
    }
}

impl ListenerState {
    pub fn new(id: ListenerId, listener: Listener) -> Self {
        Self {
            memory: ListenerMemory::new(id, listener),
            receptions: Vec::new(),
            merged_tail: None,
            next_attention_step: 0,
            max_salience: 0.0,
            cached_threshold: f64::NAN,
            threshold_energy: 0.0,
        }
    }

    /// Returns a lower bound on the energy that the listener can notice. It is 0 if the game has salience filters,
    /// since a filter can raise any sound above the threshold.
    #[inline(always)]
    fn min_noticeable_energy(&mut self, context: &HearingContext) -> f32 {
        let threshold = self.memory.listener.threshold;
        if self.cached_threshold != threshold {
            self.cached_threshold = threshold;
            // The factor allows for rounding differences from the comparison in decibels.
            self.threshold_energy = 0.999 * level_to_energy(Decibels(threshold));
        }
        if context.filters.is_empty() { self.threshold_energy } else { 0.0 }
    }

    pub fn add_reception(&mut self, sound_slot: usize, signal: &SourceSignal, path: &Way) {
        self.receptions.push(Reception::new(sound_slot, signal, path));
    }

    pub fn clear_path(&mut self, sound_slot: usize) {
        if let Some(reception) = find_reception(&mut self.receptions, sound_slot) {
            reception.clear_path();
        }
    }

    /// Sets the path of a sound, by which at most `max_energy` arrives. Returns whether the sound can be noticed.
    pub fn set_path(
        &mut self,
        sound_slot: usize,
        signal: &SourceSignal,
        path_index: usize,
        path: &Way,
        max_energy: f32,
        context: &HearingContext,
    ) -> bool {
        let is_noticeable = 2.0 * max_energy >= self.min_noticeable_energy(context) && !signal.is_noise();
        let Some(reception) = find_reception(&mut self.receptions, sound_slot) else { return false };
        let doppler = path.doppler(signal.velocity, self.memory.motion.velocity);
        reception.set_path(path_index, path, doppler);
        match &mut reception.role {
            Role::Monitored(attention) | Role::Candidate { arrival_state: Some(attention), .. } => {
                attention.set_path(path, doppler);
            }
            Role::Masker if is_noticeable && !reception.progress.has_ended() => {
                let arrival_state = context
                    .reports_arrivals
                    .then(|| Box::new(AttentionState::new(signal, path, doppler, &self.memory.listener)));
                let since_step = reception.arrival_step.max(context.step);
                reception.role = Role::Candidate { since_step, arrival_state };
            }
            Role::Masker | Role::Candidate { .. } => {}
        }
        !matches!(reception.role, Role::Masker)
    }

    #[inline(always)]
    pub fn prefetch_receptions(&self, step: u64) {
        self.memory.history.prefetch(step);
        for reception in &self.receptions {
            prefetch(reception);
        }
    }

    #[inline(always)]
    pub fn prefetch_attention_states(&self) {
        for reception in &self.receptions {
            if let Role::Monitored(attention) = &reception.role {
                attention.prefetch();
            }
        }
    }

    /// Returns whether the listener receives anything other than ambient noise.
    pub fn is_active(&self) -> bool {
        !self.receptions.is_empty() || self.merged_tail.is_some()
    }

    /// Runs one step: sums the received energy, applies masking, allocates attention and reports percepts.
    #[inline(always)]
    pub fn run_step<S: Simd>(&mut self, step_context: &mut StepContext<'_, S>) {
        let context = step_context.context;
        let ambient_energy = context.ambience.band_energy_at(self.memory.listener.position);
        let negligible_energy = (ambient_energy * BAND_COUNT as f32 / 10.0).max(MIN_TAIL_ENERGY);

        let total = self.sum_received_energies(ambient_energy, negligible_energy, step_context);
        self.memory.history.record(context.step, Bands(total.to_array()));
        let has_exhausted_reception = self.apply_masking(total, ambient_energy, step_context);
        self.allocate_attention(step_context);
        self.update_monitored_sounds(step_context);
        if has_exhausted_reception {
            self.remove_exhausted_receptions(total, negligible_energy, step_context);
        }
    }

    /// Advances every reception, fills `received_energies`, and returns the total energy including the ambient noise.
    #[inline(always)]
    fn sum_received_energies<S: Simd>(
        &mut self,
        ambient_energy: f32,
        negligible_energy: f32,
        step_context: &mut StepContext<'_, S>,
    ) -> f32x16<S> {
        let StepContext { simd, sounds, context, .. } = *step_context;
        let zero = f32x16::splat(simd, 0.0);
        let mut total = zero + ambient_energy;
        if let Some(tail) = &mut self.merged_tail {
            tail.energies = tail.energies * tail.decay_coefficient;
            total += tail.energies.to_simd(simd);
            if tail.energies.sum() < negligible_energy {
                self.merged_tail = None;
            }
        }
        step_context.received_energies.clear();
        for reception in &mut self.receptions {
            let energies = match sounds.get(reception.sound_slot) {
                Some(sound) if context.step >= reception.arrival_step => {
                    reception.run_step(simd, &sound.signal, context.step)
                }
                _ => zero,
            };
            step_context.received_energies.push(energies);
            total += energies;
        }
        total
    }

    /// Passes each attention state its signal and masker energies, promotes candidates that come near the threshold,
    /// and fills `monitored_indices`. Returns whether any reception is exhausted.
    #[inline(always)]
    fn apply_masking<S: Simd>(
        &mut self,
        total: f32x16<S>,
        ambient_energy: f32,
        step_context: &mut StepContext<'_, S>,
    ) -> bool {
        let StepContext { simd, sounds, context, .. } = *step_context;
        let StepContext { received_energies, monitored_indices, .. } = step_context;
        let min_energy = self.min_noticeable_energy(context);
        let has_full_masking = self.memory.listener.masking_weight >= 1.0;
        let inverse_total = (total + f32::MIN_POSITIVE).recip();
        let one = f32x16::splat(simd, 1.0);
        let maskers =
            context.reports_arrivals.then(|| self.find_loudest_maskers(received_energies, ambient_energy, sounds));

        let mut has_exhausted_reception = false;
        monitored_indices.clear();
        self.max_salience = 0.0;
        for (index, (reception, energies)) in self.receptions.iter_mut().zip(&*received_energies).enumerate() {
            has_exhausted_reception |= reception.progress.is_exhausted();
            if matches!(reception.role, Role::Masker) || context.step < reception.arrival_step {
                continue;
            }
            let Some(sound) = sounds.get(reception.sound_slot) else { continue };
            if matches!(reception.role, Role::Candidate { .. }) && !reception.progress.has_ended() {
                // Masking multiplies each band by (signal / total)^weight, so this is an upper bound on its gain.
                let max_gains = if has_full_masking { *energies * inverse_total } else { one };
                if (*energies * max_gains).reduce_sum() >= min_energy {
                    promote_candidate(reception, sound, ambient_energy, &self.memory, context);
                }
            }
            if let Role::Monitored(attention) = &reception.role {
                self.max_salience = self.max_salience.max(attention.salience);
                monitored_indices.push(index);
            }
            if let Role::Monitored(attention) | Role::Candidate { arrival_state: Some(attention), .. } =
                &mut reception.role
                && !reception.progress.has_ended()
            {
                let find_masker = || {
                    let mut maskers = maskers?.into_iter().flatten();
                    maskers.find(|(masker_index, _)| *masker_index != index).map(|(_, emitter)| emitter)
                };
                let noise = (total - *energies).max(ambient_energy);
                let input = MaskingInput { step: context.step, signal: *energies, noise, find_masker: &find_masker };
                attention.process_input(&input, &sound.signal, &self.memory, context);
            }
        }
        has_exhausted_reception
    }

    /// Returns the index and the emitter of the two loudest receptions that exceed the ambient noise. Two are needed
    /// because the loudest sound is not its own masker.
    fn find_loudest_maskers<S: Simd>(
        &self,
        received_energies: &[f32x16<S>],
        ambient_energy: f32,
        sounds: &ActiveSounds,
    ) -> [Option<(usize, EmitterId)>; 2] {
        let mut maskers: Vec<(usize, f32)> = received_energies
            .iter()
            .map(|energies| Bands(energies.to_array()).sum())
            .enumerate()
            .filter(|(_, energy)| *energy > ambient_energy * BAND_COUNT as f32)
            .collect();
        maskers.sort_by(|(_, left), (_, right)| right.total_cmp(left));
        [0, 1].map(|rank| {
            let (index, _) = *maskers.get(rank)?;
            let sound = sounds.get(self.receptions[index].sound_slot)?;
            Some((index, sound.signal.emission.emitter))
        })
    }

    /// Once any sound has been pending for the reaction time, attends to the most salient pending sound. A sound that
    /// is rejected through habituation does not occupy the listener, so the loop then tries the next one.
    #[inline(always)]
    fn allocate_attention<S: Simd>(&mut self, step_context: &mut StepContext<'_, S>) {
        let StepContext { sounds, context, events, monitored_indices, .. } = step_context;
        while context.step >= self.next_attention_step {
            let pending = monitored_indices.iter().filter_map(|index| match &self.receptions[*index].role {
                Role::Monitored(attention) => Some((*index, attention.salience, attention.pending_since_step()?)),
                Role::Masker | Role::Candidate { .. } => None,
            });
            if !pending.clone().any(|(.., since_step)| since_step + REACTION_STEPS <= context.step + 1) {
                return;
            }
            let Some((index, ..)) = pending.max_by(|(_, left, _), (_, right, _)| left.total_cmp(right)) else { return };
            let reception = &mut self.receptions[index];
            let Role::Monitored(attention) = &mut reception.role else { return };
            let Some(sound) = sounds.get(reception.sound_slot) else { return };
            if attention.try_attend(&sound.signal, &mut self.memory, context, events) {
                self.next_attention_step = context.step + REACTION_STEPS;
            }
        }
    }

    /// Runs the revisions that are due, and demotes sounds whose final percept has been reported.
    #[inline(always)]
    fn update_monitored_sounds<S: Simd>(&mut self, step_context: &mut StepContext<'_, S>) {
        let StepContext { sounds, context, events, monitored_indices, .. } = step_context;
        for index in monitored_indices {
            let reception = &mut self.receptions[*index];
            let has_ended = reception.progress.has_ended();
            if let Role::Monitored(attention) = &mut reception.role
                && attention.needs_update(has_ended)
                && let Some(sound) = sounds.get(reception.sound_slot)
                && attention.update(has_ended, &sound.signal, &mut self.memory, context, events).is_break()
            {
                reception.role = Role::Masker;
            }
        }
    }

    /// Removes each exhausted reception that is not monitored and whose tail is a minor part of `total`.
    #[inline(always)]
    fn remove_exhausted_receptions<S: Simd>(
        &mut self,
        total: f32x16<S>,
        negligible_energy: f32,
        step_context: &mut StepContext<'_, S>,
    ) {
        for index in (0..self.receptions.len()).rev() {
            let Reception { progress, role, tail, .. } = &self.receptions[index];
            if progress.is_exhausted()
                && !matches!(role, Role::Monitored(_))
                && (tail.to_simd(step_context.simd).simd_lt(total * TAIL_MERGE_FRACTION).all_true()
                    || tail.sum() < negligible_energy)
            {
                self.remove_reception(index, step_context.sounds, step_context.context, step_context.events);
            }
        }
    }

    /// Removes a reception and adds its tail to the merged tail.
    #[inline(never)]
    fn remove_reception(
        &mut self,
        index: usize,
        sounds: &ActiveSounds,
        context: &HearingContext,
        events: &mut Vec<News>,
    ) {
        let reception = self.receptions.swap_remove(index);
        let merged = self.merged_tail.get_or_insert(MergedTail { energies: Bands::ZERO, decay_coefficient: 0.0 });
        merged.energies += reception.tail;
        merged.decay_coefficient += (reception.decay_coefficient - merged.decay_coefficient) * reception.tail.sum()
            / merged.energies.sum().max(f32::MIN_POSITIVE);
        release_sound(&reception, sounds);
        self.finalize_reception(reception, sounds, context, events);
    }

    /// Reports the last events of a reception. A sound that is still pending is attended to first.
    fn finalize_reception(
        &mut self,
        reception: Reception,
        sounds: &ActiveSounds,
        context: &HearingContext,
        events: &mut Vec<News>,
    ) {
        let Some(sound) = sounds.get(reception.sound_slot) else { return };
        match reception.role {
            Role::Monitored(mut attention) => {
                if attention.pending_since_step().is_some() {
                    attention.try_attend(&sound.signal, &mut self.memory, context, events);
                }
                attention.finalize(&sound.signal, &mut self.memory, context, events);
            }
            Role::Candidate { arrival_state: Some(attention), .. } => {
                events.push(News::Arrival(attention.build_arrival(&sound.signal, &self.memory, context)));
            }
            Role::Masker | Role::Candidate { .. } => {}
        }
    }

    /// Ends every reception immediately.
    pub fn finalize_receptions(&mut self, sounds: &ActiveSounds, context: &HearingContext, events: &mut Vec<News>) {
        self.merged_tail = None;
        for reception in std::mem::take(&mut self.receptions) {
            self.finalize_reception(reception, sounds, context, events);
        }
    }

    /// Reports the final percept of each sound that the listener has noticed.
    pub fn end_noticed_sounds(&mut self, sounds: &ActiveSounds, context: &HearingContext, events: &mut Vec<News>) {
        for reception in &mut self.receptions {
            if let Role::Monitored(attention) = &mut reception.role
                && attention.pending_since_step().is_none()
                && let Some(sound) = sounds.get(reception.sound_slot)
            {
                attention.finalize(&sound.signal, &mut self.memory, context, events);
                reception.role = Role::Masker;
            }
        }
    }

    /// Releases all received sounds without reporting them, and returns the listener's parameters.
    pub fn into_listener(self, sounds: &ActiveSounds) -> Listener {
        for reception in &self.receptions {
            release_sound(reception, sounds);
        }
        self.memory.listener
    }
}

#[inline]
fn find_reception(receptions: &mut [Reception], sound_slot: usize) -> Option<&mut Reception> {
    receptions.iter_mut().rfind(|reception| reception.sound_slot == sound_slot)
}

/// Creates the attention state of a candidate, and replays the earlier steps of its current observation window from
/// the listener's history.
fn promote_candidate(
    reception: &mut Reception,
    sound: &PropagatingSound,
    ambient_energy: f32,
    memory: &ListenerMemory,
    context: &HearingContext,
) {
    let Role::Candidate { since_step, arrival_state } = &reception.role else { return };
    let Some(path) = reception.path_index.and_then(|index| sound.path(index)) else { return };
    let mut attention = Box::new(AttentionState::new(&sound.signal, path, reception.doppler, &memory.listener));
    let find_masker = || arrival_state.as_ref()?.masker;
    let window_start_step = context.step - (context.step - since_step) % UNNOTICED_WINDOW_STEPS as u64;
    let mut tail = Bands::ZERO;
    dispatch!(Level::new(), simd => {
        for step in window_start_step..context.step {
            let packet = sound.signal.packet(step - reception.arrival_step).unwrap_or_default();
            let signal = reception.apply_path(packet.to_simd(simd), &mut tail);
            let noise = (memory.history.get(step).to_simd(simd) - signal).max(ambient_energy);
            let input = MaskingInput { step, signal, noise, find_masker: &find_masker };
            attention.process_input(&input, &sound.signal, memory, context);
        }
    });
    reception.role = Role::Monitored(attention);
}

fn release_sound(reception: &Reception, sounds: &ActiveSounds) {
    if let Some(sound) = sounds.get(reception.sound_slot) {
        sound.reception_count.update(|count| count - 1);
    }
}
