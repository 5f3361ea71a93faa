//! The detection state machine for one sound at one listener, from the sound's arrival to its final percept.

mod report;

use std::ops::ControlFlow;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use hearken_acoustics::Way;
use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::dsp::prefetch::prefetch_lines;
use hearken_core::percepts::{Inattention, Losses, Phase};
use hearken_core::types::{EmitterId, Position};

use crate::context::HearingContext;
use crate::dtw::{Observation, ReverbTail};
use crate::habituation::Habituation;
use crate::hearing::News;
use crate::history::HISTORY_STEPS;
use crate::listener::{Listener, Relation};
use crate::listener_memory::ListenerMemory;
use crate::observation_window::ObservationWindow;
use crate::profiler::Stage;
use crate::recognition::{Recognition, recognize_sound};
use crate::salience::{Stimulus, compute_unmasked_energies};
use crate::source_signal::SourceSignal;
use crate::units::WINDOW_PACKETS;

/// The listener's reaction time (160 ms).
pub const REACTION_STEPS: u64 = 8;
/// The observation window of an unnoticed sound restarts at this interval, so that a long sound is recognized from
/// the second in which it is noticed.
pub const UNNOTICED_WINDOW_STEPS: usize = WINDOW_PACKETS - REACTION_STEPS as usize + 1;
/// Steps of 20 ms, counted from detection, after which an ended sound that has not been attended is dropped.
const ATTENTION_TIMEOUT_STEPS: u64 = 30;
/// Recognition is repeated when the first window has this many packets.
const REVISION_PACKETS: usize = WINDOW_PACKETS / 2;
/// A later window is recognized only if its loudest packet has this fraction of the sound's peak energy. Any other
/// window is a decay tail.
const SUSTAINED_ENERGY_FRACTION: f32 = 0.5;
/// A sound is localized again when it has moved by more than both one metre and this fraction of its distance.
const RELOCALIZATION_DISTANCE_FRACTION: f64 = 0.1;
const CACHE_LINE_BYTES: usize = 64;

/// The energies that reach a listener in one step, divided into one sound and its maskers.
pub struct MaskingInput<'a, S: Simd> {
    pub step: u64,
    pub signal: f32x16<S>,
    pub noise: f32x16<S>,
    /// Returns the emitter that contributes most of `noise`, or `None` if the ambient noise does.
    pub find_masker: &'a dyn Fn() -> Option<EmitterId>,
}

enum Detection {
    /// The salience has not reached the listener's threshold.
    Unnoticed,
    /// The salience reached the threshold in `since_step`, and the sound waits for attention.
    Pending { since_step: u64 },
    /// The sound has been reported as `recognition`, which used `packet_count` packets of the current window.
    /// `is_attended` is false while the listener is habituated to the sound.
    Noticed { recognition: Recognition, packet_count: usize, is_attended: bool },
    /// The sound gets no percepts.
    Rejected(Inattention),
}

/// The most recent localization of a sound.
#[derive(Default)]
struct LastFix {
    /// The number of localizations so far.
    count: u64,
    /// The path length, in metres.
    distance: f64,
    /// The apparent position of the source, relative to the listener.
    offset: Position,
}

/// The fields that every step uses come before `peak`, so that they occupy few cache lines.
#[repr(C)]
pub struct AttentionState {
    window: ObservationWindow,
    /// The total energy of `peak`.
    peak_energy: f32,
    /// The highest total energy of any packet after masking.
    max_unmasked_energy: f32,
    /// The salience of the packet with `max_unmasked_energy`.
    pub salience: f64,
    has_new_path: bool,
    is_first_window: bool,
    detection: Detection,
    /// The loudest received packet so far.
    peak: Bands,
    /// The masker energy in the step of `peak`.
    peak_noise_energy: f32,
    /// The main masker in the step of `peak`. It is set only if arrivals are reported.
    pub masker: Option<EmitterId>,
    /// The energy that `peak` would have by the current path, divided by `peak_energy`.
    path_gain_ratio: f32,
    losses: Losses,
    habituation: Habituation,
    relation: Relation,
    doppler: f64,
    last_fix: LastFix,
    path: Way,
}

impl AttentionState {
    pub fn new(signal: &SourceSignal, path: &Way, doppler: f64, listener: &Listener) -> Self {
        let relation = listener.resolve_relation(signal.emission.emitter, &signal.identity);
        Self {
            window: ObservationWindow::default(),
            peak_energy: 0.0,
            max_unmasked_energy: 0.0,
            salience: Decibels::SILENCE.0,
            has_new_path: false,
            is_first_window: true,
            detection: if relation == Relation::Ignore {
                Detection::Rejected(Inattention::Ignored)
            } else {
                Detection::Unnoticed
            },
            peak: Bands::ZERO,
            peak_noise_energy: 0.0,
            masker: None,
            path_gain_ratio: 1.0,
            losses: Losses::default(),
            habituation: Habituation::default(),
            relation,
            doppler,
            last_fix: LastFix::default(),
            path: *path,
        }
    }

    /// Prefetches the fields that every step uses. The extra line allows for an unaligned address.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch_lines(self, std::mem::offset_of!(Self, peak).div_ceil(CACHE_LINE_BYTES) + 1);
    }

    pub fn set_path(&mut self, path: &Way, doppler: f64) {
        if self.peak_energy > 0.0 {
            let source_energies = self.peak.with(self.path.total.at_least(1e-30), |received, gain| received / gain);
            let new_energy = (source_energies * path.total).sum();
            self.path_gain_ratio = (self.path_gain_ratio * new_energy / self.peak_energy).clamp(1e-12, 1e12);
        }
        self.path = *path;
        self.doppler = doppler;
        self.has_new_path = true;
    }

    #[inline(always)]
    pub fn pending_since_step(&self) -> Option<u64> {
        if let Detection::Pending { since_step } = self.detection { Some(since_step) } else { None }
    }

    fn compute_salience(
        &self,
        energies: Bands,
        unmasked_energies: Bands,
        signal: &SourceSignal,
        memory: &ListenerMemory,
        context: &HearingContext,
    ) -> (f64, Losses) {
        let stimulus = Stimulus {
            id: memory.id,
            listener: &memory.listener,
            emitter: signal.emission.emitter,
            identity: &signal.identity,
            tag: signal.tag.as_deref(),
            way: &self.path,
            energies,
        };
        stimulus.compute_salience(unmasked_energies, self.relation, &context.filters)
    }

    /// Updates the peak, the salience and the observation window with one step, and detects the sound.
    #[inline(always)]
    pub fn process_input<S: Simd>(
        &mut self,
        input: &MaskingInput<'_, S>,
        source: &SourceSignal,
        memory: &ListenerMemory,
        context: &HearingContext,
    ) {
        let &MaskingInput { step, signal, noise, find_masker } = input;
        let signal_energy = signal.reduce_sum();
        let noise_energy = noise.reduce_sum();
        if signal_energy > self.peak_energy {
            self.peak = Bands(signal.to_array());
            self.peak_energy = signal_energy;
            self.peak_noise_energy = noise_energy;
            self.path_gain_ratio = 1.0;
            self.masker = if context.reports_arrivals { find_masker() } else { None };
        }

        let unmasked = compute_unmasked_energies(signal, noise, memory.listener.masking_weight);
        if let Some(unmasked) = unmasked
            && signal_energy > self.max_unmasked_energy
            && unmasked.reduce_sum() > self.max_unmasked_energy
        {
            self.max_unmasked_energy = unmasked.reduce_sum();
            (self.salience, self.losses) =
                self.compute_salience(Bands(signal.to_array()), Bands(unmasked.to_array()), source, memory, context);
        }

        let is_audible = unmasked.is_some();
        match self.detection {
            Detection::Unnoticed => {
                if self.window.step_count >= UNNOTICED_WINDOW_STEPS || self.window.is_truncated {
                    self.window = ObservationWindow::default();
                }
                if is_audible && self.salience >= memory.listener.threshold {
                    self.detection = Detection::Pending { since_step: step };
                }
            }
            // The start of the window is about to be overwritten in the listener's history.
            Detection::Pending { .. }
                if self.window.step_count + ATTENTION_TIMEOUT_STEPS as usize + 1 >= HISTORY_STEPS =>
            {
                self.window.restart_with_noise_floor();
            }
            Detection::Pending { .. } | Detection::Noticed { .. } | Detection::Rejected(_) => {}
        }
        self.window.push(
            step,
            Bands(signal.to_array()),
            Bands(noise.to_array()),
            signal_energy,
            noise_energy,
            is_audible,
        );
    }

    /// Returns whether the sound is salient enough after habituation, or too loud to habituate to.
    fn overcomes_habituation(&self, listener: &Listener) -> bool {
        let level = Decibels::from_power(self.window.peak_energy.into());
        let salience = self.salience - self.habituation.salience_loss(listener.habituation);
        salience >= listener.threshold || level >= listener.always_heard
    }

    /// Attends to a pending sound and reports it, unless the listener is habituated to it. Returns whether the sound
    /// was attended.
    pub fn try_attend(
        &mut self,
        signal: &SourceSignal,
        memory: &mut ListenerMemory,
        context: &HearingContext,
        events: &mut Vec<News>,
    ) -> bool {
        self.habituation = memory.habituations.observe(signal.emission.emitter, context.step, self.peak);
        if !self.overcomes_habituation(&memory.listener) {
            self.detection = Detection::Rejected(Inattention::Habituated);
            return false;
        }
        let recognition = self.recognize_window(signal, memory, context);
        let packet_count = self.window.informative_packet_count();
        self.detection = Detection::Noticed { recognition, packet_count, is_attended: true };
        memory.attended_emitter = Some(signal.emission.emitter);
        self.report_percept(Phase::Noticed, true, signal, memory, context, events);
        true
    }

    /// Returns whether [`Self::update`] can have any effect.
    #[inline(always)]
    pub fn needs_update(&self, has_ended: bool) -> bool {
        has_ended
            || self.has_new_path
            || self.window.step_count >= WINDOW_PACKETS
            || self.window.step_count == REVISION_PACKETS
    }

    /// Reports the revisions or the final percept that are due after a step. Returns `Break` if the sound is finished.
    pub fn update(
        &mut self,
        has_ended: bool,
        signal: &SourceSignal,
        memory: &mut ListenerMemory,
        context: &HearingContext,
        events: &mut Vec<News>,
    ) -> ControlFlow<()> {
        if let Some(since_step) = self.pending_since_step() {
            let has_timed_out = has_ended && context.step >= since_step + ATTENTION_TIMEOUT_STEPS;
            match memory.attended_emitter {
                Some(emitter) if has_timed_out => {
                    self.detection = Detection::Rejected(Inattention::Distracted(emitter))
                }
                _ => return ControlFlow::Continue(()),
            }
        }
        if has_ended {
            self.finalize(signal, memory, context, events);
            return ControlFlow::Break(());
        }

        let mut is_revised = false;
        if self.window.step_count >= WINDOW_PACKETS {
            is_revised |= self.revise_recognition(true, signal, memory, context);
            is_revised |= self.start_next_window(&memory.listener);
        } else if self.is_first_window && self.window.step_count == REVISION_PACKETS {
            is_revised |= self.revise_recognition(false, signal, memory, context);
        }
        self.has_new_path = false;

        let max_displacement = (RELOCALIZATION_DISTANCE_FRACTION * self.last_fix.distance).max(1.0);
        let has_moved = self.apparent_offset().distance(self.last_fix.offset) > max_displacement;
        if let Detection::Noticed { is_attended, .. } = self.detection
            && (is_revised || (is_attended && has_moved && signal.is_emitting(context.step)))
        {
            self.report_percept(Phase::Revised, has_moved, signal, memory, context, events);
        }
        ControlFlow::Continue(())
    }

    /// Returns the position of the source relative to the listener, as if the strongest branch were straight.
    fn apparent_offset(&self) -> Position {
        self.path.branches[0].towards * self.path.metres()
    }

    /// Applies one second of habituation and restarts the window. Returns whether `is_attended` changed.
    fn start_next_window(&mut self, listener: &Listener) -> bool {
        let is_novel = self.habituation.observe(self.window.mean_energies());
        let should_attend = self.overcomes_habituation(listener);
        let can_be_noticed_again = is_novel && !self.is_first_window && self.is_window_sustained();
        self.window.restart_with_noise_floor();
        self.is_first_window = false;
        match &mut self.detection {
            Detection::Noticed { packet_count, is_attended, .. } => {
                let has_changed = *is_attended != should_attend;
                *packet_count = 0;
                *is_attended = should_attend;
                has_changed
            }
            Detection::Rejected(Inattention::Habituated) if can_be_noticed_again => {
                self.detection = Detection::Unnoticed;
                false
            }
            _ => false,
        }
    }

    fn is_window_sustained(&self) -> bool {
        self.window.peak_energy >= SUSTAINED_ENERGY_FRACTION * self.peak_energy
    }

    /// Repeats recognition if there is new evidence, and returns whether the category changed. `is_final` means that
    /// the window will get no more packets.
    fn revise_recognition(
        &mut self,
        is_final: bool,
        signal: &SourceSignal,
        memory: &mut ListenerMemory,
        context: &HearingContext,
    ) -> bool {
        let Detection::Noticed { recognition: previous, packet_count: previous_packet_count, is_attended: true } =
            &self.detection
        else {
            return false;
        };
        let packet_count = self.window.informative_packet_count();
        let has_new_packets = packet_count != *previous_packet_count;
        let is_informative = self.is_first_window || (self.window.is_complete() && self.is_window_sustained());
        let needs_final_result = is_final && !previous.is_final;
        if !is_informative || !(has_new_packets || needs_final_result) {
            return false;
        }

        let end_step = self.window.start_step + packet_count as u64;
        let mut recognition =
            if has_new_packets || memory.recognized_sources.has_newer_source(signal.emission.id, end_step) {
                self.recognize_window(signal, memory, context)
            } else {
                previous.clone()
            };
        recognition.is_final |= is_final;
        if is_final && !self.window.is_truncated {
            recognition.apply_complete_category();
        }

        // The middle of a sound matches less well than its start, so a later window replaces the result only if it
        // matches better or the sound has changed.
        let is_accepted = self.is_first_window
            || recognition.similarity > previous.similarity
            || (self.habituation.is_novel(self.window.mean_energies()) && !recognition.category.is_empty());
        if !is_accepted {
            return false;
        }
        let has_changed = recognition.category != previous.category;
        self.detection = Detection::Noticed { recognition, packet_count, is_attended: true };
        has_changed
    }

    fn recognize_window(
        &self,
        signal: &SourceSignal,
        memory: &mut ListenerMemory,
        context: &HearingContext,
    ) -> Recognition {
        if let Some(level) = signal.described_level() {
            return Recognition::uncategorized(level);
        }
        let emission = signal.emission.id;
        let start_step = self.window.start_step;
        let packets = memory.history.get_range(start_step, self.window.informative_packet_count());
        let mut recognition = context.profiler.measure(Stage::Recognition, || {
            let interference = memory.recognized_sources.predict_interference(
                emission,
                self.salience,
                start_step,
                packets.len(),
                &context.library,
            );
            let observation = Observation {
                packets: &packets,
                noise_floor: self.window.noise_floor,
                interference: &interference,
                reverb: self.estimate_reverb(),
                spread: self.path.spread,
            };
            let (recognition, model) =
                recognize_sound(&context.library, &observation, &mut signal.search_cache.borrow_mut());
            memory.recognized_sources.record(emission, self.salience, start_step, model);
            recognition
        });
        recognition.is_unfamiliar &= self.window.has_high_snr();
        recognition
    }

    /// Returns the reverberation of the current path, with the bands weighted by their energy in `peak`.
    fn estimate_reverb(&self) -> ReverbTail {
        let wet_fractions = self.path.reverberation.with(self.path.total.at_least(1e-30), |wet, total| wet / total);
        ReverbTail {
            wet_fraction: ((self.peak * wet_fractions).sum() / self.peak_energy).clamp(0.0, 1.0),
            decay_coefficient: ReverbTail::rt60_to_decay_coefficient(self.path.decay),
        }
    }

    /// Reports the final percept of a noticed sound, and the `Arrival` if arrivals are enabled.
    pub fn finalize(
        &mut self,
        signal: &SourceSignal,
        memory: &mut ListenerMemory,
        context: &HearingContext,
        events: &mut Vec<News>,
    ) {
        if self.revise_recognition(true, signal, memory, context) {
            self.report_percept(Phase::Revised, false, signal, memory, context, events);
        }
        self.report_percept(Phase::Ended, false, signal, memory, context, events);
        if context.reports_arrivals {
            events.push(News::Arrival(self.build_arrival(signal, memory, context)));
        }
    }
}
