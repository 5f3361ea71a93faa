//! Models of the sounds that a listener recognized recently, which are subtracted from its observations of others.

use std::sync::Arc;

use fearless_simd::Level;
use hearken_core::bands::Bands;
use hearken_core::dispatch;
use hearken_core::types::EmissionId;

use crate::dtw::ReverbTail;
use crate::sound_library::TemplateLibrary;
use crate::units::WINDOW_PACKETS;

/// A source is dropped when a window that starts this many steps (three seconds) later is recognized.
const RETENTION_STEPS: u64 = 3 * WINDOW_PACKETS as u64;

/// A template, with the gains and the reverberation that fit it to an observation.
pub struct SourceModel {
    pub template_index: usize,
    pub gains: Bands,
    pub reverb: ReverbTail,
    pub is_good_match: bool,
}

struct RecognizedSource {
    emission: EmissionId,
    salience: f64,
    /// The step of the first packet that was matched.
    start_step: u64,
    model: SourceModel,
}

/// The sources in the order of their recognition.
#[derive(Default)]
pub struct RecognizedSources(Vec<RecognizedSource>);

impl RecognizedSources {
    /// Replaces the model of the window of `emission` that starts at `start_step`.
    pub fn record(&mut self, emission: EmissionId, salience: f64, start_step: u64, model: Option<SourceModel>) {
        self.0.retain(|source| {
            let is_replaced = source.emission == emission && source.start_step == start_step;
            !is_replaced && source.start_step + RETENTION_STEPS > start_step
        });
        if let Some(model) = model {
            self.0.push(RecognizedSource { emission, salience, start_step, model });
        }
    }

    /// Returns whether a source that starts before `end_step` was recognized more recently than `emission`.
    pub fn has_newer_source(&self, emission: EmissionId, end_step: u64) -> bool {
        self.0.iter().rev().take_while(|source| source.emission != emission).any(|source| source.start_step < end_step)
    }

    /// Returns the energy that sources other than `emission` contribute to `packet_count` packets from `start_step`
    /// on. The result is empty if no source overlaps them.
    pub fn predict_interference(
        &self,
        emission: EmissionId,
        salience: f64,
        start_step: u64,
        packet_count: usize,
        library: &TemplateLibrary,
    ) -> Vec<Bands> {
        let model_path = |model: &SourceModel| &library.template(model.template_index).path;
        let target_path =
            self.0.iter().rfind(|source| source.emission == emission).map(|source| model_path(&source.model));
        // A less salient source that matched poorly, or matched the same sound, may be only the target's residual.
        let is_distinct = |model: &SourceModel| {
            model.is_good_match && !target_path.is_some_and(|path| Arc::ptr_eq(path, model_path(model)))
        };
        let sources = self
            .0
            .iter()
            .filter(|source| source.emission != emission && (source.salience > salience || is_distinct(&source.model)));

        let mut interference = Vec::new();
        dispatch!(Level::new(), _simd => for source in sources {
            let end_step = (start_step + packet_count as u64).min(source.start_step + WINDOW_PACKETS as u64);
            if end_step <= start_step.max(source.start_step) {
                continue;
            }
            interference.resize(packet_count, Bands::ZERO);
            let template = &library.template(source.model.template_index).packets;
            let mut tail = Bands::ZERO;
            for step in source.start_step..end_step {
                let dry_packet = *template.get((step - source.start_step) as usize).unwrap_or(&Bands::ZERO);
                let packet = source.model.reverb.process(&mut tail, dry_packet);
                // Steps before `start_step` wrap to an index that is out of range, and only build up the tail.
                if let Some(sum) = interference.get_mut(step.wrapping_sub(start_step) as usize) {
                    *sum += packet * source.model.gains;
                }
            }
        });
        interference
    }
}
