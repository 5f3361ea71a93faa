//! One sound, its paths to the listeners, and the schedule on which those paths are traced again.

use std::cell::Cell;

use hearken_acoustics::Way;
use hearken_core::bands::Bands;
use hearken_core::decibels::Decibels;
use hearken_core::percepts::{Arrival, Losses, Verdict};
use hearken_core::types::{Emission, ListenerId, Position};

use crate::hearing::News;
use crate::listener_table::ListenerTable;
use crate::path_tracer::{PathTracer, Targets};
use crate::source_signal::SourceSignal;
use crate::units::{MAX_DISTANCE_METRES, WINDOW_PACKETS};

/// Paths are traced again after this many steps (one second), since listeners can move.
const MAX_RETRACE_INTERVAL_STEPS: u64 = 50;
/// Paths are traced sooner if the source or a listener has moved by this distance.
const RETRACE_DISTANCE_METRES: f64 = 0.5;
/// Movement and edits of the level cause a new trace no sooner than this.
const MIN_RETRACE_INTERVAL_STEPS: u64 = 5;
/// A stream is traced for this multiple of its peak energy so far, so that a rising level seldom needs a new trace.
const STREAM_HEADROOM: f32 = 2.0;

/// The conditions of the most recent trace.
#[derive(Clone, Copy)]
struct TraceRecord {
    step: u64,
    /// The source energy up to which the paths are valid.
    energy: f32,
    source_position: Position,
    /// The speed of the fastest listener that can notice the sound, in metres per second.
    max_listener_speed: f64,
    /// Whether the level or the propagation model has changed since.
    is_dirty: bool,
}

/// A listener for which a reception of the sound has been created.
struct ReachedListener {
    id: ListenerId,
    /// Whether the sound has been a candidate for the listener's attention. Such a listener reports its own `Arrival`.
    was_candidate: bool,
}

pub struct PropagatingSound {
    pub signal: SourceSignal,
    /// The number of listeners that hold a reception of this sound.
    pub reception_count: Cell<usize>,
    /// Sorted by id.
    reached_listeners: Vec<ReachedListener>,
    /// The result of the most recent trace: each path, with its listener's index in that step's snapshot.
    paths: Vec<(usize, Way)>,
    last_trace: Option<TraceRecord>,
    /// Whether `News::Emission` has yet to be reported. Noise is never reported.
    is_emission_pending: bool,
}

impl PropagatingSound {
    pub fn new(signal: SourceSignal) -> Self {
        Self {
            is_emission_pending: !signal.is_noise(),
            signal,
            reception_count: Cell::new(0),
            reached_listeners: Vec::new(),
            paths: Vec::new(),
            last_trace: None,
        }
    }

    pub fn path(&self, path_index: u32) -> Option<&Way> {
        self.paths.get(path_index as usize).map(|(_, path)| path)
    }

    pub fn invalidate_paths(&mut self) {
        if let Some(trace) = &mut self.last_trace {
            trace.is_dirty = true;
        }
    }

    fn has_source_ended(&self, step: u64) -> bool {
        self.signal.packet(step.saturating_sub(self.signal.start_step)).is_none()
    }

    /// Returns whether the sound has ended at its source and at every listener.
    pub fn is_finished(&self, step: u64) -> bool {
        self.reception_count.get() == 0 && self.has_source_ended(step)
    }

    fn needs_trace(&self, step: u64) -> bool {
        step >= self.signal.start_step
            && self.last_trace.is_none_or(|trace| self.is_trace_stale(trace, step))
            && !self.has_source_ended(step)
    }

    fn is_trace_stale(&self, trace: TraceRecord, step: u64) -> bool {
        let age_steps = step - trace.step;
        let source_distance = self.signal.position.distance(trace.source_position);
        // The maximum interval is one second, so this is a speed times the elapsed seconds.
        let listener_distance = trace.max_listener_speed * age_steps as f64 / MAX_RETRACE_INTERVAL_STEPS as f64;
        let has_changed = trace.is_dirty || source_distance.max(listener_distance) > RETRACE_DISTANCE_METRES;
        let is_due =
            age_steps >= MAX_RETRACE_INTERVAL_STEPS || (age_steps >= MIN_RETRACE_INTERVAL_STEPS && has_changed);
        self.signal.peak.sum() > trace.energy || (is_due && self.signal.is_emitting(step))
    }

    /// Runs one step: traces the paths if they are stale, and reports the emission once its level is final.
    pub fn run_step(
        &mut self,
        slot: usize,
        tracer: &mut PathTracer<'_>,
        listeners: &mut ListenerTable,
        events: &mut Vec<News>,
    ) {
        let step = tracer.context.step;
        if self.needs_trace(step) {
            self.trace_paths(slot, tracer, listeners);
        }
        if self.has_source_ended(step) || step + 1 >= self.signal.start_step + WINDOW_PACKETS as u64 {
            self.report_emission(events);
        }
        self.signal.drop_expired_packets(step);
    }

    /// Traces the paths, creates a reception at each listener that is newly reached, and updates the others.
    fn trace_paths(&mut self, slot: usize, tracer: &mut PathTracer<'_>, listeners: &mut ListenerTable) {
        let context = tracer.context;
        let is_stream = self.signal.is_stream();
        let peak = self.signal.peak * if is_stream { STREAM_HEADROOM } else { 1.0 };
        let (snapshot, culling_limits) = tracer.culling_limits(listeners);
        let min_energy = culling_limits.find_trace_limit(self.signal.position, peak.sum(), &snapshot.positions);
        // The future spectrum of a stream is unknown, so any band may contain all of its energy.
        let strength = if is_stream { Bands::even(peak.sum()) } else { peak } * min_energy.recip();
        // The distance at which inverse-square spreading reduces the peak to `min_energy`.
        let max_distance = f64::from(peak.sum() / min_energy).sqrt();
        let paths = tracer.trace(&self.signal, max_distance, Some(strength), listeners, Targets::Listeners);

        for reached in &self.reached_listeners {
            if let Some(state) = listeners.get_mut(reached.id) {
                state.clear_path(slot);
            }
        }

        let sorted_count = self.reached_listeners.len();
        let mut max_listener_speed = 0.0_f64;
        let (snapshot, culling_limits) = tracer.culling_limits(listeners);
        for (path_index, (listener_index, path)) in paths.iter().enumerate() {
            let listener_min_energy = culling_limits.min_energy(*listener_index);
            // A more sensitive listener has extended the trace, but not this listener's range.
            if listener_min_energy > min_energy && path.metres().powi(2) as f32 * listener_min_energy > peak.sum() {
                continue;
            }
            let id = snapshot.ids[*listener_index];
            let Some(state) = listeners.get_mut(id) else { continue };
            let energy = if is_stream { path.total.greatest() * peak.sum() } else { (path.total * peak).sum() };
            let search = self.reached_listeners[..sorted_count].binary_search_by_key(&id, |reached| reached.id);
            let reached_index = match search {
                Ok(index) => index,
                Err(_) if energy >= listener_min_energy => {
                    state.add_reception(slot, &self.signal, path);
                    self.reception_count.update(|count| count + 1);
                    self.reached_listeners.push(ReachedListener { id, was_candidate: false });
                    self.reached_listeners.len() - 1
                }
                Err(_) => continue,
            };
            if state.set_path(slot, &self.signal, path_index, path, energy, context) {
                self.reached_listeners[reached_index].was_candidate = true;
                max_listener_speed = max_listener_speed.max(state.memory.motion.velocity.length());
            }
        }
        self.reached_listeners.sort_by_key(|reached| reached.id);

        self.last_trace = Some(TraceRecord {
            step: context.step,
            energy: peak.sum(),
            source_position: self.signal.position,
            max_listener_speed,
            is_dirty: false,
        });
        self.paths = paths;
        self.paths.shrink_to_fit();
    }

    fn report_emission(&mut self, events: &mut Vec<News>) {
        if self.is_emission_pending {
            self.is_emission_pending = false;
            let first_second = (0..WINDOW_PACKETS as u64).map_while(|index| self.signal.packet(index)).collect();
            events.push(News::Emission(Emission { first_second, ..self.signal.emission.clone() }));
        }
    }

    fn was_candidate_for(&self, listener: ListenerId) -> bool {
        let search = self.reached_listeners.binary_search_by_key(&listener, |reached| reached.id);
        search.is_ok_and(|index| self.reached_listeners[index].was_candidate)
    }

    /// Reports the last events of a sound that has been removed: its emission if that is pending, and an `Arrival` for
    /// each listener that could not have noticed it. The arrivals use a separate trace, so they do not change percepts.
    pub fn finalize(&mut self, tracer: &mut PathTracer<'_>, listeners: &ListenerTable, events: &mut Vec<News>) {
        self.report_emission(events);
        if !tracer.context.reports_arrivals || self.signal.is_noise() {
            return;
        }
        let mut paths = tracer.trace(&self.signal, MAX_DISTANCE_METRES, None, listeners, Targets::Listeners);
        paths.sort_by_key(|(listener_index, _)| *listener_index);
        let time = tracer.context.step_end_seconds();
        for (listener_index, &listener) in tracer.snapshot(listeners).ids.iter().enumerate() {
            let Some(state) = listeners.get(listener) else { continue };
            if self.was_candidate_for(listener) {
                continue;
            }
            let search = paths.binary_search_by_key(&listener_index, |(listener_index, _)| *listener_index);
            let path = search.ok().map(|index| &paths[index].1);
            let level = path
                .map_or(Decibels::SILENCE, |path| Decibels::from_power((self.signal.peak * path.total).sum().into()));
            let threshold = state.memory.listener.threshold;
            events.push(News::Arrival(Arrival {
                time,
                listener,
                emitter: self.signal.emission.emitter,
                emission: self.signal.emission.id,
                level,
                salience: level.0,
                losses: Losses::default(),
                threshold,
                path: path.and_then(|path| path.path),
                verdict: if level.0 < threshold { Verdict::Quiet } else { Verdict::Masked(None) },
            }));
        }
    }
}
