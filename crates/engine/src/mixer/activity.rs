//! Tracks which sources and channels of an object are active, so that idle ones have no cost per block.
//!
//! Each element stores the number of idle elements that follow it. That needs no further allocation, keeps the mixing
//! order, and makes "all active" the default.

use super::channel::Channel;
use super::object_store::unpack_address;
use super::source::Source;
use super::{ObjectMixState, Pools};

/// An element of a slice in which runs of idle elements are skipped.
pub trait SkipsIdle {
    /// The number of idle elements that directly follow this one.
    fn get_idle_run(&self) -> usize;
}

impl SkipsIdle for Channel {
    #[inline(always)]
    fn get_idle_run(&self) -> usize {
        self.idle_run
    }
}

impl SkipsIdle for Source {
    #[inline(always)]
    fn get_idle_run(&self) -> usize {
        self.idle_run
    }
}

/// Iterates over the active elements and their indices. `first_index` is that of the first active element.
#[inline(always)]
pub fn iter_active<T: SkipsIdle>(elements: &[T], first_index: usize) -> impl Iterator<Item = (usize, &T)> {
    let mut next_index = first_index;
    std::iter::from_fn(move || {
        let index = next_index;
        let element = elements.get(index)?;
        next_index += 1 + element.get_idle_run();
        Some((index, element))
    })
}

/// The mutable version of [`iter_active`].
#[inline(always)]
pub fn iter_active_mut<T: SkipsIdle>(elements: &mut [T], first_index: usize) -> impl Iterator<Item = (usize, &mut T)> {
    let mut remaining = elements.iter_mut().enumerate();
    let mut idle_run = first_index;
    std::iter::from_fn(move || {
        let (index, element) = remaining.nth(idle_run)?;
        idle_run = element.get_idle_run();
        Some((index, element))
    })
}

impl ObjectMixState {
    /// Finds the active sources and channels again, if a call or the end of a voice may have changed them.
    #[inline]
    pub(super) fn update_activity(&mut self, pools: &Pools) {
        let is_stale = std::mem::take(&mut self.pending.activity_scan)
            || self.pending.voice_sync
            || self.voice_count != self.scanned_voice_count;
        if is_stale && (self.sources.len() > 1 || self.channels.len() > 1) {
            self.scan_activity(pools);
        }
    }

    fn scan_activity(&mut self, pools: &Pools) {
        self.scanned_voice_count = self.voice_count;
        let mut idle_run = 0;
        for source in self.sources.iter_mut().rev() {
            source.idle_run = idle_run;
            idle_run = if source.voices.is_empty() { idle_run + 1 } else { 0 };
        }
        self.first_active_source = idle_run;

        for channel in &mut self.channels {
            channel.may_have_voices = false;
        }
        for (_, source) in iter_active(&self.sources, self.first_active_source) {
            // A voice that is fading out stays on the channel that its source has left.
            let outlets = source.voices.iter().map(|voice| unpack_address(voice.voice(pools).route.outlet).1);
            for index in outlets.chain(source.channel.map(usize::from)) {
                if let Some(channel) = self.channels.get_mut(index) {
                    channel.may_have_voices = true;
                }
            }
        }
        idle_run = 0;
        for channel in self.channels.iter_mut().rev() {
            channel.idle_run = idle_run;
            idle_run = if channel.is_idle() { idle_run + 1 } else { 0 };
        }
        self.first_active_channel = idle_run;
    }
}
