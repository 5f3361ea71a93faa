//! The state of one channel strip.

use hearken_core::decibels::Decibels;
use hearken_core::dsp::signal::{Ramp, Signal, advance_all};
use hearken_core::time::Frame;
use hearken_script::ir::mix::MAX_FILTER_COUNT;

use super::panning::compute_pan_gains;
use super::spatializer::Spatializer;
use super::{BlockTime, MASTER_BUS};
use crate::Radiation;

/// The default sound pressure level at 1 m.
const DEFAULT_LEVEL: Decibels = Decibels(70.0);

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Stopped,
    Playing,
    Paused,
}

/// A connection from a channel to a bus.
#[derive(Clone, Copy)]
pub struct BusSend {
    pub bus: usize,
    pub gain: Ramp,
}

/// A connection that crossfades when it moves to another bus.
#[derive(Clone, Copy)]
pub struct Route {
    pub current: BusSend,
    /// The connection that is fading out.
    previous: BusSend,
}

impl Route {
    pub fn new(bus: usize, gain: f32) -> Self {
        Self {
            current: BusSend { bus, gain: Ramp::constant(gain) },
            previous: BusSend { bus, gain: Ramp::constant(0.0) },
        }
    }

    pub fn set_destination(&mut self, bus: usize, gain: f32, seconds: f64, is_audible: bool, time: BlockTime) {
        if self.current.bus != bus {
            std::mem::swap(&mut self.current, &mut self.previous);
            self.current.bus = bus;
            time.ramp_or_jump(&mut self.previous.gain, 0.0, 0.0, is_audible);
        }
        time.ramp_or_jump(&mut self.current.gain, gain, seconds, is_audible);
    }

    /// Iterates over the connections whose gain is not constantly zero.
    #[inline(always)]
    pub fn iter_active_sends(&self) -> impl Iterator<Item = &BusSend> {
        [&self.current, &self.previous].into_iter().filter(|send| !send.gain.is_settled_at_zero())
    }
}

pub struct Channel {
    pub signal: Signal,
    pub transport: Transport,
    /// Whether the last transport call was `Stop` on a source, after which a new voice restarts the channel.
    pub restarts_on_trigger: bool,
    /// Ramps to 1 while the channel plays, and to 0 while it is paused or stopped.
    pub gate: Ramp,
    pub gain: Ramp,
    /// The left and right gains.
    pub pan: [Ramp; 2],
    /// The source indices of the filters, in order. The length never exceeds [`MAX_FILTER_COUNT`].
    pub filters: Vec<u16>,
    pub main_route: Route,
    pub aux_route: Route,
    /// Whether the channel had a signal in the previous block.
    pub had_signal: bool,
    /// Whether a ramp of the channel or of its spatializer moved in the previous block.
    pub was_ramping: bool,
    /// The linear peak since the last probe.
    pub probed_peak: f32,
    pub radiation: Radiation,
    /// Present once the object has had a position.
    pub spatializer: Option<Spatializer>,
    /// Whether a voice was routed to the channel at the last activity scan. It is `true` before the first scan.
    pub may_have_voices: bool,
    /// The number of idle channels after this one.
    pub idle_run: usize,

    // Virtualization.
    pub priority: i64,
    pub last_onset_frame: Frame,
    /// Whether the channel is to be left out of the mix in this block.
    pub is_virtual: bool,
    /// Ramps to 0 while the channel is virtual, and to 1 otherwise.
    pub virtualization_gain: Ramp,
    /// The number of consecutive frames for which `virtualization_gain` has been 0.
    pub virtual_frames: u32,
    /// Whether the channel has been virtual for long enough that its patches are suspended.
    pub is_dormant: bool,
    /// The number of voices when they were last counted against a limit.
    pub voice_count: u32,

    // Dry audio for listeners.
    pub is_heard: bool,
    /// The RMS pressure at 1 m when the signal's RMS is `reference_rms`.
    pub reference_pressure: f32,
    pub reference_rms: f32,
    /// For the channel of one element of a source array, the reference RMS of the loudest element. Otherwise 0.
    pub array_reference_rms: f32,
    /// Whether `reference_pressure` was set for this channel alone, so that `array_reference_rms` does not apply.
    pub has_own_level: bool,
    /// An index into the script's strings.
    pub tag: Option<u32>,
    /// The offset of the first note or trigger in this block.
    pub onset: Option<u8>,
}

impl Channel {
    pub fn new(bus: usize, transport: Transport) -> Self {
        Self {
            signal: Signal::default(),
            transport,
            restarts_on_trigger: false,
            gate: Ramp::constant(0.0),
            gain: Ramp::constant(1.0),
            pan: [Ramp::constant(1.0); 2],
            filters: Vec::with_capacity(MAX_FILTER_COUNT),
            main_route: Route::new(bus, 1.0),
            aux_route: Route::new(MASTER_BUS, 0.0),
            had_signal: false,
            was_ramping: false,
            probed_peak: 0.0,
            radiation: Radiation::default(),
            spatializer: None,
            may_have_voices: true,
            idle_run: 0,
            priority: 0,
            last_onset_frame: Frame(0),
            is_virtual: false,
            virtualization_gain: Ramp::constant(1.0),
            virtual_frames: 0,
            is_dormant: false,
            voice_count: 0,
            is_heard: true,
            reference_pressure: DEFAULT_LEVEL.gain() as f32,
            reference_rms: 0.0,
            array_reference_rms: 0.0,
            has_own_level: false,
            tag: None,
            onset: None,
        }
    }

    /// Opens the gate if the channel is playing and its clock is running, and closes the gate otherwise.
    /// `has_running_voices` forces a ramp even if the previous block was silent.
    pub fn update_gate(&mut self, clock_speed: f64, has_running_voices: bool, seconds: f64, time: BlockTime) {
        let is_open = self.transport == Transport::Playing && clock_speed != 0.0;
        time.ramp_or_jump(&mut self.gate, f32::from(u8::from(is_open)), seconds, has_running_voices || self.had_signal);
    }

    pub fn set_pan(&mut self, pan: f64, seconds: f64, time: BlockTime) {
        for (ramp, gain) in self.pan.iter_mut().zip(compute_pan_gains(pan)) {
            time.ramp_or_jump(ramp, gain, seconds, self.had_signal);
        }
    }

    /// Whether the spatializer's delay or filters may still hold audio.
    pub fn has_tail(&self) -> bool {
        self.spatializer.as_ref().is_some_and(|spatializer| spatializer.tail_frames > 0)
    }

    /// Returns the highest gain from the channel's input to its sends.
    pub fn get_input_gain(&self) -> f32 {
        self.gain.max_value() * self.spatializer.as_ref().map_or(1.0, |spatializer| spatializer.max_gain)
    }

    /// Whether processing a block would leave the channel unchanged and silent.
    pub fn is_idle(&self) -> bool {
        let [main, aux] = [&self.main_route, &self.aux_route];
        let sends = [&main.current, &main.previous, &aux.current, &aux.previous].map(|send| &send.gain);
        let mut ramps = [&self.gate, &self.gain, &self.virtualization_gain].into_iter().chain(&self.pan).chain(sends);
        !(self.may_have_voices
            || self.had_signal
            || self.was_ramping
            || self.onset.is_some()
            || self.has_tail()
            || ramps.any(Ramp::is_moving))
    }

    /// Advances all ramps by one block, and returns whether any was moving.
    #[inline(always)]
    pub fn advance_ramps(&mut self) -> bool {
        let [left_pan, right_pan] = &mut self.pan;
        let strip_ramps = [&mut self.gate, &mut self.gain, &mut self.virtualization_gain, left_pan, right_pan];
        let send_ramps = [
            &mut self.main_route.current.gain,
            &mut self.main_route.previous.gain,
            &mut self.aux_route.current.gain,
            &mut self.aux_route.previous.gain,
        ];
        advance_all(strip_ramps)
            | advance_all(send_ramps)
            | self.spatializer.as_mut().is_some_and(Spatializer::advance_ramps)
    }
}
