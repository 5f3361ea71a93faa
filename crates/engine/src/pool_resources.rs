//! Allocates and extends the renderer's voice pools, one for each patch.

use std::sync::Arc;

use hearken_core::time::SampleRate;
use hearken_dsp::graph::{CompiledGraph, Kernel, Pool, PoolExtension, VoiceTemplate};
use hearken_dsp::units::find_kernel;
use hearken_script::ir::plan::Plan;
use hearken_script::ir::unit::{Lowering, UnitDeclaration};
use hearken_script::library::Script;

use crate::command_queue::CommandQueue;
use crate::messages::{Command, MAX_POOL_COUNT};
use crate::mixer::get_voice_capacity;
use crate::{EngineError, Settings};

/// The sources of a polyphonic patch rarely all reach their voice limits at once, so they share the lanes that fit in
/// this much memory, unless the engine's voice limit needs more.
const SHARED_POOL_BYTES: usize = 16 << 20;
/// The memory of a lane that does not depend on its patch.
const LANE_OVERHEAD_BYTES: usize = 512;
const MIN_SHARED_LANE_COUNT: usize = 2048;
const MAX_POOL_BYTES: usize = 512 << 20;
const MAX_TOTAL_BYTES: usize = 1 << 30;
/// The references to a plan that the engine itself holds: one in the pool's graph, and one in its voice template.
const ENGINE_PLAN_REFERENCE_COUNT: usize = 2;

/// The game thread's data for one pool.
struct PoolEntry {
    template: VoiceTemplate,
    /// The number of lanes that live objects and buses can use.
    reserved_lane_count: usize,
    /// The number of lanes that the pool has.
    capacity: usize,
    /// Whether the pool is an empty placeholder, whose index can be reused.
    is_vacant: bool,
}

/// The lowest vacant index is reused first. Pools render in index order, so the exact samples depend on that.
pub struct PoolAllocator {
    entries: Vec<PoolEntry>,
    sample_rate: SampleRate,
    /// Enough lanes for the engine's voice limit, and for a quarter as many voices that are fading out.
    min_shared_lane_count: usize,
}

impl PoolAllocator {
    pub fn new(settings: &Settings) -> Self {
        let min_shared_lane_count = (settings.voices as usize / 4).saturating_mul(5).max(MIN_SHARED_LANE_COUNT);
        Self { entries: Vec::new(), sample_rate: settings.rate, min_shared_lane_count }
    }

    /// The name of the patch in each pool, in index order.
    pub fn patch_names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.template.plan.name.as_str())
    }

    pub fn reserve_lanes(&mut self, pool: usize, lane_count: usize) {
        self.entries[pool].reserved_lane_count += lane_count;
    }

    pub fn release_lanes(&mut self, plan: &Arc<Plan>, lane_count: usize) {
        if let Some(pool) = self.find_pool(plan) {
            self.entries[pool].reserved_lane_count -= lane_count;
        }
    }

    /// Frees the pools whose patches can no longer be played, because their scripts were unloaded or reloaded.
    pub fn retire_unused(&mut self, commands: &mut CommandQueue) {
        for (index, entry) in self.entries.iter_mut().enumerate() {
            if entry.reserved_lane_count == 0
                && !entry.is_vacant
                && Arc::strong_count(&entry.template.plan) == ENGINE_PLAN_REFERENCE_COUNT
                && let Ok(empty_graph) = CompiledGraph::new(Arc::default(), self.sample_rate, |_| None)
            {
                let template = empty_graph.create_voice_template();
                *entry = PoolEntry { template, reserved_lane_count: 0, capacity: 0, is_vacant: true };
                commands.push_immediate(Command::SetPool(index, Box::new(Pool::new(empty_graph))));
            }
        }
    }

    /// Creates or extends the pool of `plan` so that `lane_count` more lanes can be reserved, and returns its index.
    pub fn ensure_capacity(
        &mut self,
        script: &Script,
        plan: &Arc<Plan>,
        lane_count: usize,
        commands: &mut CommandQueue,
    ) -> Result<usize, EngineError> {
        let index = match self.find_pool(plan) {
            Some(index) => index,
            None => self.create_pool(script, plan, commands)?,
        };
        let other_pools = self.entries.iter().enumerate().filter(|(other_index, _)| *other_index != index);
        let other_bytes = other_pools.map(|(_, entry)| entry.capacity * entry.template.bytes_per_voice()).sum();
        let available_bytes = MAX_POOL_BYTES.min(MAX_TOTAL_BYTES.saturating_sub(other_bytes));

        let entry = &mut self.entries[index];
        let memory_lane_limit = available_bytes / entry.template.bytes_per_voice();
        let shared_lane_limit = match plan.voices {
            Some(polyphony) => (SHARED_POOL_BYTES / (entry.template.bytes_per_voice() + LANE_OVERHEAD_BYTES))
                .max(self.min_shared_lane_count)
                .max(get_voice_capacity(plan.voices))
                .min(memory_lane_limit)
                // The pool must hold the live voices of at least one source.
                .max(polyphony as usize),
            None => usize::MAX,
        };
        let required_capacity = (entry.reserved_lane_count + lane_count).min(shared_lane_limit);
        if required_capacity > memory_lane_limit {
            return Err(EngineError::VoiceMemoryLimit {
                patch: plan.name.clone(),
                max_patch_bytes: MAX_POOL_BYTES,
                max_total_bytes: MAX_TOTAL_BYTES,
            });
        }
        if required_capacity > entry.capacity {
            // Geometric growth keeps the number of extensions logarithmic in the capacity.
            let capacity = required_capacity.max(entry.capacity * 3 / 2).min(shared_lane_limit).min(memory_lane_limit);
            let extension = PoolExtension::new(&entry.template, entry.capacity, capacity);
            commands.push_immediate(Command::ExtendPool(index, Box::new(extension)));
            entry.capacity = capacity;
        }
        Ok(index)
    }

    fn find_pool(&self, plan: &Arc<Plan>) -> Option<usize> {
        self.entries.iter().position(|entry| Arc::ptr_eq(&entry.template.plan, plan))
    }

    fn create_pool(
        &mut self,
        script: &Script,
        plan: &Arc<Plan>,
        commands: &mut CommandQueue,
    ) -> Result<usize, EngineError> {
        let index = self.entries.iter().position(|entry| entry.is_vacant).unwrap_or(self.entries.len());
        if index == MAX_POOL_COUNT {
            return Err(EngineError::TooManyPatches { max_count: MAX_POOL_COUNT });
        }
        let resolve_kernel = |unit: &UnitDeclaration| match unit.lowering {
            Lowering::Registered(_) => script.find_unit_factory(unit.name).map(Kernel::Process),
            _ => find_kernel(unit.name),
        };
        let graph = CompiledGraph::new(plan.clone(), self.sample_rate, resolve_kernel)
            .map_err(|unit| EngineError::MissingKernel { unit: unit.to_string() })?;
        let entry = PoolEntry {
            template: graph.create_voice_template(),
            reserved_lane_count: 0,
            capacity: 0,
            is_vacant: false,
        };
        match self.entries.get_mut(index) {
            Some(vacant) => *vacant = entry,
            None => self.entries.push(entry),
        }
        commands.push_immediate(Command::SetPool(index, Box::new(Pool::new(graph))));
        Ok(index)
    }
}
