//! Allocates audio-thread resources on the game thread, and sends them ahead of the objects that use them.

use std::sync::Arc;

use hearken_script::ir::object::{Asset, ObjectProgram};
use hearken_script::ir::plan::Plan;
use hearken_script::library::Script;

use crate::bus_resources::{ConflictPolicy, MixIndices, MixRegistry};
use crate::command_queue::CommandQueue;
use crate::messages::Command;
use crate::mixer::{DelayChunkAllocator, ObjectMixState, ObjectResources, get_voice_capacity};
use crate::pool_resources::PoolAllocator;
use crate::streams::StreamCache;
use crate::{EngineError, Settings};

/// Allocates voice pools, buses, snapshots and the stream cache.
pub struct ResourceAllocator {
    pub pools: PoolAllocator,
    pub mix: MixRegistry,
    is_live: bool,
    has_stream_cache: bool,
    delay_chunks: DelayChunkAllocator,
}

/// Yields each plan of `program`, with the number of lanes that the program's sources can use in its pool.
fn iter_lane_demands(program: &ObjectProgram) -> impl Iterator<Item = (&Arc<Plan>, usize)> {
    (0..).zip(&program.plans).map(|(plan_index, plan)| {
        let sources = program.sources.iter();
        let source_count =
            sources.filter(|source| matches!(source.asset, Asset::Patch(index) if index == plan_index)).count();
        (plan, source_count * get_voice_capacity(plan.voices))
    })
}

fn is_streamed(asset: &Asset) -> bool {
    matches!(asset, Asset::Audio(takes) if takes.iter().any(|take| take.stream.is_some()))
}

impl ResourceAllocator {
    pub fn new(settings: Settings) -> Self {
        Self {
            pools: PoolAllocator::new(&settings),
            mix: MixRegistry::new(settings),
            is_live: settings.is_live,
            has_stream_cache: false,
            delay_chunks: DelayChunkAllocator::default(),
        }
    }

    /// Sends a live renderer enough memory for Doppler delay lines that need `page_count` pages. An offline renderer
    /// allocates its own, so that its output does not depend on the timing of updates.
    pub fn grow_delay_memory(&mut self, page_count: usize, commands: &mut CommandQueue) {
        while self.is_live
            && let Some(chunk) = self.delay_chunks.allocate_chunk(page_count)
        {
            commands.push_immediate(Command::AddDelayChunk(chunk));
        }
    }

    /// Adds the buses and snapshots of `script`, and returns their indices in the engine.
    pub fn register_mix(
        &mut self,
        script: &Script,
        policy: ConflictPolicy,
        commands: &mut CommandQueue,
    ) -> Result<MixIndices, EngineError> {
        self.mix.register(script, policy, &mut self.pools, commands)
    }

    /// Builds the mix state of a new object, and queues the commands that must precede the object.
    pub fn allocate_object(
        &mut self,
        script: &Script,
        mix_indices: MixIndices,
        seed: u64,
        commands: &mut CommandQueue,
    ) -> Result<ObjectMixState, EngineError> {
        let program = script.program();
        let pools: Vec<usize> = iter_lane_demands(program)
            .map(|(plan, lane_count)| self.pools.ensure_capacity(script, plan, lane_count, commands))
            .collect::<Result<_, _>>()?;
        for ((_, lane_count), &pool) in iter_lane_demands(program).zip(&pools) {
            self.pools.reserve_lanes(pool, lane_count);
        }
        if !self.has_stream_cache && program.sources.iter().any(|source| is_streamed(&source.asset)) {
            let cache = StreamCache::new(self.is_live).map_err(EngineError::StreamThread)?;
            commands.push_immediate(Command::SetStreamCache(Box::new(cache)));
            self.has_stream_cache = true;
        }
        let MixIndices { buses, snapshots } = mix_indices;
        Ok(ObjectMixState::new(script, ObjectResources { pools, buses, snapshots, seed }))
    }

    /// Makes the lanes of a destroyed object available to later objects.
    pub fn release_object(&mut self, script: &Script) {
        for (plan, lane_count) in iter_lane_demands(script.program()) {
            self.pools.release_lanes(plan, lane_count);
        }
    }
}
