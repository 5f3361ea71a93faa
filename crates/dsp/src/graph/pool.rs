//! All the voices of one patch, packed into the lowest lanes of a list of batches.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::{Level, Simd};
use hearken_core::dsp::simd::{LANES, iter_lanes};

use super::compiled_graph::{CompiledGraph, VoiceTemplate};
use super::mixdown::SignalStore;
use super::scalar_units::VoiceStorage;
use super::voice::{Importance, Voice};
use super::voice_batch::{Scratch, VoiceBatch, VoiceEvent};

/// A voice's index in its pool. It changes only in [`Pool::finish_block`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lane(u32);

impl Lane {
    #[inline]
    fn batch_index(self) -> usize {
        self.0 as usize / LANES
    }

    #[inline]
    fn index_in_batch(self) -> usize {
        self.0 as usize % LANES
    }
}

/// A change that [`Pool::finish_block`] has made to a voice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CompactionEvent {
    /// The voice in this lane has ended.
    Ended(Lane),
    /// The voice has moved into a lane that was freed.
    Moved {
        /// The previous lane.
        from: Lane,
        /// The new lane.
        to: Lane,
    },
}

/// Preallocated capacity for a [`Pool`].
///
/// The game thread creates the extension, and drops it after [`Pool::grow`] has left the pool's old vectors in it.
pub struct PoolExtension {
    #[expect(clippy::vec_box, reason = "batches are large, and move between vectors on the audio thread")]
    batches: Vec<Box<VoiceBatch>>,
    /// The storage that no voice is using.
    free_storage: Vec<VoiceStorage>,
    /// Every lane by rising importance, from the first steal of a block to the end of that block. Otherwise empty.
    steal_queue: BinaryHeap<Reverse<(Importance, u32)>>,
}

impl PoolExtension {
    /// Allocates the memory that takes a pool from `old_capacity` to `new_capacity` voices.
    pub fn new(template: &VoiceTemplate, old_capacity: usize, new_capacity: usize) -> Self {
        let batch_count = new_capacity.div_ceil(LANES);
        let mut batches = Vec::with_capacity(batch_count);
        batches.extend((old_capacity.div_ceil(LANES)..batch_count).map(|_| VoiceBatch::new(template)));
        let mut free_storage = Vec::with_capacity(new_capacity);
        free_storage.extend((old_capacity..new_capacity).map(|_| VoiceStorage::new(template)));
        Self { batches, free_storage, steal_queue: BinaryHeap::with_capacity(new_capacity) }
    }
}

/// The voices of one patch. Only [`Pool::new`] allocates.
pub struct Pool {
    /// The graph that every voice runs.
    pub graph: CompiledGraph,
    scratch: Box<Scratch>,
    memory: PoolExtension,
    voice_count: usize,
}

impl Pool {
    /// Creates a pool with a capacity of 0 voices.
    pub fn new(graph: CompiledGraph) -> Self {
        let memory = PoolExtension::new(&graph.create_voice_template(), 0, 0);
        Self { scratch: Scratch::new(&graph), memory, graph, voice_count: 0 }
    }

    /// Takes the capacity of `extension`, and leaves the pool's old, empty vectors in `extension`.
    pub fn grow(&mut self, extension: &mut PoolExtension) {
        let new_batch_count = extension.batches.len();
        extension.batches.append(&mut self.memory.batches);
        extension.batches.rotate_left(new_batch_count);
        extension.free_storage.append(&mut self.memory.free_storage);
        std::mem::swap(&mut self.memory, extension);
    }

    /// Returns the number of allocated lanes.
    #[inline]
    pub fn voice_count(&self) -> usize {
        self.voice_count
    }

    /// Returns whether a running voice is in a silence that its patch has planned, and so has more sound to come.
    pub fn has_waiting_voice(&self) -> bool {
        (0..self.voice_count).step_by(LANES).zip(&self.memory.batches).any(|(first_lane, batch)| {
            iter_lanes(batch.waiting_lanes)
                .any(|lane| first_lane + lane < self.voice_count && !batch.voices()[lane].is_paused)
        })
    }

    /// Allocates a lane for [`Self::start_voice`]. Returns `None` if the pool is at its capacity.
    pub fn allocate_lane(&mut self) -> Option<Lane> {
        let storage = self.memory.free_storage.pop()?;
        let lane = Lane(self.voice_count as u32);
        self.memory.batches[lane.batch_index()].storage[lane.index_in_batch()] = storage;
        self.voice_count += 1;
        self.memory.steal_queue.clear();
        Some(lane)
    }

    /// Returns the least important lane for a new voice of `importance`, or `None` if all lanes are more important.
    ///
    /// `rank_voice` receives a voice and its [loudness](Self::loudness). It runs once per block for each voice, so that
    /// a steal takes logarithmic time.
    pub fn steal_lane(
        &mut self,
        importance: Importance,
        mut rank_voice: impl FnMut(&Voice, f32) -> Importance,
    ) -> Option<Lane> {
        if self.memory.steal_queue.is_empty() {
            let mut queue = std::mem::take(&mut self.memory.steal_queue);
            let lanes = (0..self.voice_count as u32).map(Lane);
            queue.extend(lanes.map(|lane| Reverse((rank_voice(self.voice(lane), self.loudness(lane)), lane.0))));
            self.memory.steal_queue = queue;
        }
        let mut lowest = self.memory.steal_queue.peek_mut()?;
        let Reverse((lowest_importance, lane)) = *lowest;
        if lowest_importance > importance {
            return None;
        }
        *lowest = Reverse((importance, lane));
        Some(Lane(lane))
    }

    /// Returns the sum of the absolute samples of the voice's last block, times its gain. Before the first block, the
    /// sum is [`UNMEASURED_LOUDNESS`](super::UNMEASURED_LOUDNESS).
    #[inline]
    pub fn loudness(&self, lane: Lane) -> f32 {
        self.memory.batches[lane.batch_index()].last_loudness[lane.index_in_batch()] * self.voice(lane).gain.value()
    }

    /// Restarts the silence timeout of a voice that has been given new input.
    #[inline]
    pub fn reset_silence_timer(&mut self, lane: Lane) {
        self.memory.batches[lane.batch_index()].silent_frames[lane.index_in_batch()] = 0.0;
    }

    /// Resets `lane` for a new `voice`, which sounds from `frame` of this block with the registers set for that frame.
    pub fn start_voice(&mut self, lane: Lane, voice: Voice, seed: u64, frame: usize) {
        let batch = &mut self.memory.batches[lane.batch_index()];
        *batch.voice_mut(lane.index_in_batch()) = voice;
        batch.reset_lane(&self.graph, lane.index_in_batch(), seed);
        batch.schedule_event(lane.index_in_batch(), frame, VoiceEvent::Start);
    }

    /// Sets a voice's `register` to `value` at `frame` of this block.
    #[inline]
    pub fn set_register(&mut self, lane: Lane, frame: usize, register: u16, value: f32) {
        let event = VoiceEvent::SetRegister(register, value);
        self.memory.batches[lane.batch_index()].schedule_event(lane.index_in_batch(), frame, event);
    }

    /// Sets a port's `register` at the start of this block, as one step of a glide. Gains that depend on the port move to
    /// their new values over the block.
    #[inline]
    pub fn glide_register(&mut self, lane: Lane, register: u16, value: f32) {
        self.memory.batches[lane.batch_index()].gliding_lanes |= 1 << lane.index_in_batch();
        self.set_register(lane, 0, register, value);
    }

    /// Returns the value that the plan's `float` output `output_index` had at the end of the last block.
    pub fn read_output(&self, lane: Lane, output_index: usize) -> f32 {
        let wire = self.graph.control_outputs[output_index];
        self.memory.batches[lane.batch_index()].read_control(&self.graph, lane.index_in_batch(), wire)
    }

    /// Returns the voice in `lane`.
    #[inline]
    pub fn voice(&self, lane: Lane) -> &Voice {
        &self.memory.batches[lane.batch_index()].voices()[lane.index_in_batch()]
    }

    /// Returns the voice in `lane` for modification.
    #[inline]
    pub fn voice_mut(&mut self, lane: Lane) -> &mut Voice {
        self.memory.batches[lane.batch_index()].voice_mut(lane.index_in_batch())
    }

    /// Renders one block of the running voices whose route has this `insert_position`.
    pub fn render(&mut self, level: Level, insert_position: u16, signals: &mut impl SignalStore) {
        for (first_lane, batch) in (0..self.voice_count).step_by(LANES).zip(&mut self.memory.batches) {
            let masks = batch.refresh_masks(self.voice_count - first_lane);
            let selected_lanes = if insert_position == 0 {
                masks.sources
            } else {
                iter_lanes(masks.running & !masks.sources)
                    .filter(|lane| batch.voices()[*lane].route.insert_position == insert_position)
                    .map(|lane| 1 << lane)
                    .sum()
            };
            if selected_lanes != 0 {
                batch.render(level, &self.graph, selected_lanes, &mut self.scratch, signals);
            }
        }
        self.scratch.mixdown.flush(level, self.graph.outputs.len(), signals);
    }

    /// Ends the block: frees the voices that have ended, and moves the last voices into their lanes.
    #[inline(always)]
    pub fn finish_block<S: Simd>(&mut self, simd: S, mut notify: impl FnMut(&Voice, CompactionEvent)) {
        self.memory.steal_queue.clear();
        // From the highest lane down, so that a voice that moves has already been advanced and has not ended.
        for batch_index in (0..self.voice_count.div_ceil(LANES)).rev() {
            let first_lane = batch_index * LANES;
            let batch = &mut self.memory.batches[batch_index];
            let mut ended_lanes =
                batch.finish_block(simd, &self.graph, self.voice_count - first_lane, &mut self.scratch.forecaster);
            while let Some(index_in_batch) = ended_lanes.checked_ilog2() {
                ended_lanes ^= 1 << index_in_batch;
                self.free_lane(Lane(first_lane as u32 + index_in_batch), &mut notify);
            }
        }
    }

    /// Ends the voice in `lane`, and moves the pool's last voice there.
    #[inline(never)]
    fn free_lane(&mut self, lane: Lane, notify: &mut impl FnMut(&Voice, CompactionEvent)) {
        notify(self.voice(lane), CompactionEvent::Ended(lane));
        self.voice_count -= 1;
        let last = Lane(self.voice_count as u32);
        let freed_storage = self.memory.batches[lane.batch_index()].take_storage(lane.index_in_batch());
        let moved_storage = self.memory.batches[last.batch_index()].take_storage(last.index_in_batch());
        self.memory.free_storage.push(freed_storage);
        if last != lane {
            let (lower_batches, higher_batches) = self.memory.batches.split_at_mut(lane.batch_index() + 1);
            let source = (last.batch_index() - lane.batch_index()).checked_sub(1).map(|index| &*higher_batches[index]);
            let destination = &mut lower_batches[lane.batch_index()];
            destination.copy_voice(lane.index_in_batch(), source, last.index_in_batch());
            destination.storage[lane.index_in_batch()] = moved_storage;
            notify(self.voice(lane), CompactionEvent::Moved { from: last, to: lane });
        }
    }
}
