//! Builds the `Percept`s and the `Arrival` of one sound at one listener.

use hearken_acoustics::SPEED_OF_SOUND;
use hearken_core::decibels::Decibels;
use hearken_core::percepts::{Arrival, Losses, Percept, Phase, Verdict};
use hearken_core::rng::derive_seed;

use super::{AttentionState, Detection, LastFix, REACTION_STEPS};
use crate::context::HearingContext;
use crate::hearing::News;
use crate::listener_memory::ListenerMemory;
use crate::localization::{LocalizationInput, localize_source};
use crate::profiler::Stage;
use crate::source_signal::SourceSignal;
use crate::units::steps_to_seconds;

impl AttentionState {
    pub fn build_arrival(&self, signal: &SourceSignal, memory: &ListenerMemory, context: &HearingContext) -> Arrival {
        let threshold = memory.listener.threshold;
        let level = Decibels::from_power(self.peak_energy.into());
        let (salience_in_silence, _) = self.compute_salience(self.peak, self.peak, signal, memory, context);
        let verdict = match self.detection {
            Detection::Noticed { .. } => Verdict::Perceived,
            Detection::Rejected(reason) => Verdict::Unattended(reason),
            _ if salience_in_silence < threshold => Verdict::Quiet,
            _ => Verdict::Masked(self.masker),
        };
        let (salience, losses) = if self.max_unmasked_energy > 0.0 {
            (self.salience, self.losses)
        } else {
            // The sound was never audible in any band, so masking accounts for its entire level.
            (level.0.min(0.0), Losses { masking: level.0.max(0.0), ..Losses::default() })
        };
        Arrival {
            time: context.step_end_seconds(),
            listener: memory.id,
            emitter: signal.emission.emitter,
            emission: signal.emission.id,
            level,
            salience,
            losses,
            threshold,
            path: self.path.path,
            verdict,
        }
    }

    /// Reports a percept if the sound has been noticed. With `is_new_fix`, new localization errors are drawn and the
    /// emitter's tracker gets a measurement.
    pub(super) fn report_percept(
        &mut self,
        phase: Phase,
        is_new_fix: bool,
        signal: &SourceSignal,
        memory: &mut ListenerMemory,
        context: &HearingContext,
        events: &mut Vec<News>,
    ) {
        let Detection::Noticed { recognition, is_attended, .. } = &self.detection else { return };
        if is_new_fix {
            self.last_fix = LastFix {
                count: self.last_fix.count + 1,
                distance: self.path.metres(),
                offset: self.apparent_offset(),
            };
        }
        let time = context.step_end_seconds();
        let emitter = signal.emission.emitter;
        let current_level = Decibels::from_power((self.peak_energy * self.path_gain_ratio).into());
        let reception_seed = derive_seed(derive_seed(context.seed, signal.emission.id.0), memory.id.0);
        let input = LocalizationInput {
            path: &self.path,
            energies: self.peak,
            attenuation: Decibels(recognition.reference_level.0 - current_level.0),
            is_source_level_exact: signal.described_level().is_some(),
            snr: f64::from(self.peak_energy) / f64::from(self.peak_noise_energy).max(1e-9),
            seed: reception_seed.wrapping_add(self.last_fix.count),
            true_position: signal.position,
        };
        let location = context
            .profiler
            .measure(Stage::Localization, || localize_source(&input, &memory.listener, context.level.as_ref()));

        // A sound is noticed after the propagation delay and the reaction time, so its first fix is that old.
        let age_seconds = if phase == Phase::Noticed {
            steps_to_seconds(REACTION_STEPS) + location.distance / SPEED_OF_SOUND
        } else {
            0.0
        };
        let fix = is_new_fix.then(|| location.to_fix(time - age_seconds, memory.listener.position));
        let track = memory.listener.tracking.and_then(|model| memory.trackers.update(emitter, model, time, fix));
        events.push(News::Percept(Percept {
            time,
            listener: memory.id,
            emission: signal.emission.id,
            phase,
            emitter,
            identity: signal.identity.clone(),
            tag: signal.tag.clone(),
            level: Decibels::from_power(self.peak_energy.into()),
            salience: self.salience,
            novelty: self.habituation.novelty(),
            is_attended: *is_attended,
            spread: self.path.spread,
            category: recognition.category.clone(),
            candidates: recognition.candidates.clone(),
            likeness: recognition.similarity,
            is_unfamiliar: recognition.is_unfamiliar,
            azimuth: location.bearing.seen_facing(memory.listener.facing),
            distance: location.distance,
            position: location.position,
            via: location.via,
            confidence: location.confidence,
            interaural_time: location.cues.itd_seconds,
            interaural_level: Decibels(location.cues.ild_db),
            doppler: self.doppler,
            track,
        }));
    }
}
