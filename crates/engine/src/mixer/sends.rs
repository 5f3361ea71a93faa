//! Applies the buses that a send bypasses.
//!
//! A send leaves the bus tree before the ancestors of its origin. An ordinary send gets the player's volume settings of
//! those buses. The send to the room's reverb also gets their gains and effects, since it is part of the same sound.

use hearken_core::dsp::signal::{Gain, Signal};
use hearken_script::ir::mix::MAX_FILTER_COUNT;

use super::Mixer;
use super::bus::Bus;
use super::object_store::get_room_send_slot;
use crate::messages::MAX_BUS_COUNT;

/// Iterates over `origin` and its ancestors, up to the first bus that `destination` feeds or is.
#[inline(always)]
fn iter_bypassed_buses(mut origin: usize, mut destination: usize, buses: &[Box<Bus>]) -> impl Iterator<Item = &Bus> {
    std::iter::from_fn(move || {
        // A bus has a higher index than its parent.
        while destination > origin {
            destination = buses[destination].parent;
        }
        (origin != destination).then(|| {
            let bus = &*buses[origin];
            origin = bus.parent;
            bus
        })
    })
}

/// Returns the product of the volumes that a signal bypasses when it is sent to `destination` in place of `origin`.
pub fn compute_bypassed_volume(origin: usize, destination: usize, buses: &[Box<Bus>]) -> Gain {
    let bypassed_buses = iter_bypassed_buses(origin, destination, buses);
    bypassed_buses.fold(Gain::Constant(1.0), |gain, bus| gain.multiply(&bus.block_volume.gain()))
}

/// Returns the highest gain to the output of a signal that is sent to `destination` in place of `origin`.
#[inline]
pub fn compute_max_send_gain(origin: usize, destination: usize, buses: &[Box<Bus>]) -> f32 {
    let volumes = iter_bypassed_buses(origin, destination, buses).map(|bus| bus.block_volume.max_value());
    volumes.product::<f32>() * buses[destination].max_output_gain
}

fn add_signal(destination: &mut Signal, source: &Signal, gain: &Gain) {
    for (channel, samples) in source.channels().iter().enumerate() {
        destination.add(channel, source.channel_count(), 0, samples, gain);
    }
}

impl Mixer {
    /// Passes the reverb sends of positioned channels up the bus tree, and then to the room's reverb bus.
    pub(super) fn process_room_sends(&mut self) {
        let Some(room_bus) = self.strips.room_bus else { return };
        for index in (0..self.objects.buses.len()).rev() {
            let is_bypassed = iter_bypassed_buses(index, room_bus, &self.objects.buses).next().is_some();
            let buses = &mut self.objects.buses;
            // The reverb's output passes through this bus, so its input must not.
            if !is_bypassed && buses[index].room_send.channels[0].signal.channel_count() > 0 {
                let signal = std::mem::take(&mut buses[index].room_send.channels[0].signal);
                // The front and rear pairs receive the send, and the centre does not.
                for pair in buses[room_bus].state.channels.iter_mut().step_by(2) {
                    add_signal(&mut pair.signal, &signal, &Gain::Constant(1.0));
                }
            }
            self.run_bus_effects(get_room_send_slot(index), (MAX_BUS_COUNT + index + 1) * MAX_FILTER_COUNT);
            if is_bypassed && let (downstream, [bus, ..]) = self.objects.buses.split_at_mut(index) {
                let destination = &mut downstream[bus.parent].room_send.channels[0].signal;
                add_signal(destination, &bus.room_send.channels[0].signal, &bus.fader.gain());
            }
        }
    }
}
