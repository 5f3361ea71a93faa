//! The distance from an observation to reference templates by dynamic time warping, four templates at a time.
//!
//! Each template is first adapted to the listening conditions: it gets the observation's reverberation, a fitted level
//! and spectral tilt, and the observation's noise floor. Energies are then compressed by a fourth root, which
//! approximates loudness, and compared by a weighted L1 distance.
//!
//! Let `r` be the root of an adapted template packet, `t` the root of the observed packet, and `s` the root of that
//! packet after interference from recognized sources is subtracted. If `w` is the weight of a band and `u` the weight
//! that the band lost to interference, its cost is `max(w·|r − s|, w·(r − s) + u·(r − t))`. The second term makes
//! a template pay for exceeding the total observed energy even where another source hides it. Both terms are linear in
//! `r`, so a query stores their slopes and offsets, and each costs one fused multiply-add.

use arrayvec::ArrayVec;
use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16, u32x16};
use hearken_core::bands::Bands;
use hearken_core::dsp::shuffle::interleave;
use hearken_core::dsp::simd::Lanes;

use crate::units::{PACKET_RATE, WINDOW_PACKETS};

/// The number of templates that are compared together.
pub const BATCH_SIZE: usize = 4;
/// The radius of the Sakoe-Chiba band, as a fraction of the observation's length.
const WARP_RADIUS_FRACTION: f32 = 0.1;
/// The expected relative error of the predicted interference, which acts as noise.
const INTERFERENCE_ERROR: f32 = 0.1;
/// A float's bits approximate its scaled and biased logarithm, so a quarter of the bits plus this offset approximates
/// the fourth root, to 3%. The observation and the templates get the same error.
const FOURTH_ROOT_OFFSET: u32 = 0x2f9b_374e;

/// An exponential model of reverberation.
#[derive(Clone, Copy, Default)]
pub struct ReverbTail {
    /// The fraction of the energy that arrives as reverberation.
    pub wet_fraction: f32,
    /// The fraction of the reverberant energy that remains after one packet.
    pub decay_coefficient: f32,
}

impl ReverbTail {
    /// Returns the decay coefficient of a reverberation that falls by 60 dB in `rt60_seconds`.
    pub fn rt60_to_decay_coefficient(rt60_seconds: f64) -> f32 {
        if rt60_seconds > 0.0 {
            (-1e6_f32.ln() / (rt60_seconds.min(60.0) as f32 * PACKET_RATE as f32)).exp()
        } else {
            0.0
        }
    }

    /// Returns the fraction of a packet's energy that enters the tail in the same step.
    #[inline(always)]
    fn input_gain(self) -> f32 {
        self.wet_fraction * (1.0 - self.decay_coefficient)
    }

    /// Applies the reverberation to the next packet, and updates `tail`.
    #[inline(always)]
    pub fn process(self, tail: &mut Bands, packet: Bands) -> Bands {
        *tail = *tail * self.decay_coefficient + packet * self.input_gain();
        packet * (1.0 - self.wet_fraction) + *tail
    }
}

/// The complete input of the recognizer. It does not identify the sound that was played.
pub struct Observation<'a> {
    /// The received energies including noise, for at most [`WINDOW_PACKETS`] packets.
    pub packets: &'a [Bands],
    /// The stationary noise at the listener.
    pub noise_floor: Bands,
    /// The part of each packet that is attributed to sounds that are already recognized. It can be empty.
    pub interference: &'a [Bands],
    pub reverb: ReverbTail,
    /// 1 for an undegraded sound, falling towards 0 as the path degrades it.
    pub spread: f64,
}

impl<'a> Observation<'a> {
    /// Creates an observation with no interference, reverberation or degradation.
    pub fn anechoic(packets: &'a [Bands], noise_floor: Bands) -> Self {
        Self { packets, noise_floor, interference: &[], reverb: ReverbTail::default(), spread: 1.0 }
    }
}

/// The cost coefficients of one observed packet, in the notation of the module's documentation.
#[derive(Clone, Copy)]
pub struct QueryRow<S: Simd> {
    /// `w`.
    match_slope: f32x16<S>,
    /// `−w·s`.
    match_offset: f32x16<S>,
    /// `w + u`.
    overshoot_slope: f32x16<S>,
    /// `−w·s − u·t`.
    overshoot_offset: f32x16<S>,
    /// The weight of a template's packet at this index when the template's level is fitted.
    fit_weight: f32x16<S>,
}

/// The storage of a query's rows.
pub type QueryRows<S> = ArrayVec<QueryRow<S>, WINDOW_PACKETS>;

/// An observation that is prepared for comparison. Energies are scaled so that those above the noise floor sum to 1.
pub struct Query<'a, S: Simd> {
    rows: &'a [QueryRow<S>],
    has_interference: bool,
    noise_floor: f32x16<S>,
    reverb: ReverbTail,
    /// The factor that has been applied to the observed energies.
    scale: f32,
    /// The base-2 logarithm of each band's total energy above the noise floor.
    log_energies: f32x16<S>,
    /// The reliability of each band of `log_energies`. The weights sum to 1.
    band_weights: f32x16<S>,
    /// Each band's distance in octaves from the weighted mean frequency.
    octaves: f32x16<S>,
    /// The least-squares coefficients that convert weighted log differences to a spectral tilt.
    tilt_coefficients: f32x16<S>,
    /// The steepest low-pass tilt that the path can have caused, in doublings of energy per octave.
    max_tilt: f32,
    /// The cost of a silent template, which distances are divided by.
    silence_cost: f32,
    /// The signal-to-noise energy ratio.
    pub snr: f32,
}

#[inline(always)]
fn fourth_root<S: Simd>(energies: f32x16<S>) -> f32x16<S> {
    let bits: u32x16<S> = energies.bitcast();
    ((bits >> 2) + FOURTH_ROOT_OFFSET).bitcast()
}

#[inline(always)]
fn sum_each_vector<S: Simd>(vectors: [f32x16<S>; BATCH_SIZE]) -> f32x4<S> {
    // Each round adds the two halves of a vector, and interleaves the partial sums of different vectors. Every vector's
    // lanes are added in the same order, so a template's distance does not depend on its index in the batch.
    let [a, b, c, d] = vectors;
    let (a_low, a_high) = a.split();
    let (c_low, c_high) = c.split();
    let (ac_low, ac_high) = interleave(a_low + a_high, c_low + c_high);
    let (b_low, b_high) = b.split();
    let (d_low, d_high) = d.split();
    let (bd_low, bd_high) = interleave(b_low + b_high, d_low + d_high);
    let (low, high) = interleave(ac_low + ac_high, bd_low + bd_high);
    let (low, high) = (low + high).split();
    low + high
}

impl<'a, S: Simd> Query<'a, S> {
    /// Prepares `observation`. `feature_weights` returns the weight of each band of the packet with a given index.
    #[inline(always)]
    pub fn new(
        simd: S,
        rows: &'a mut QueryRows<S>,
        observation: &Observation<'_>,
        feature_weights: impl Fn(usize) -> Bands,
    ) -> Self {
        let Observation { packets, interference, reverb, spread, .. } = *observation;
        let zero = f32x16::splat(simd, 0.0);
        let noise_floor = observation.noise_floor.to_simd(simd);

        // The first pass subtracts the interference and sums the energies. The scale is not known yet, so each row
        // temporarily holds `w` and `u` as its slopes, and the energies of `s` and `t` as its offsets.
        let mut signal_sum = zero;
        let mut noise_sum = zero;
        rows.clear();
        for (index, packet) in packets.iter().take(WINDOW_PACKETS).enumerate() {
            let packet = packet.to_simd(simd);
            let full_weight = feature_weights(index).to_simd(simd);
            let interfering = interference.get(index).unwrap_or(&Bands::ZERO).to_simd(simd);
            let mut residual = packet;
            let mut weight = full_weight;
            if interfering.simd_gt(0.0).any_true() {
                // A band in which the interference dominates has little evidence left, so it loses weight.
                residual = (packet - (interfering - noise_floor).max(zero)).max(noise_floor);
                let residual_fraction = (residual / packet.max(1e-30)).min(1.0);
                weight = residual_fraction * residual_fraction * full_weight;
            }
            signal_sum += (residual - noise_floor).max(zero) * weight;
            noise_sum += interfering.mul_add(INTERFERENCE_ERROR, noise_floor) * weight;
            rows.push(QueryRow {
                match_slope: weight,
                match_offset: residual,
                overshoot_slope: full_weight - weight,
                overshoot_offset: packet,
                fit_weight: weight,
            });
        }
        let scale = signal_sum.reduce_sum().max(1e-20).recip();
        let signal_sum = signal_sum * scale;
        let noise_sum = (noise_sum * scale).max(1e-12);
        let noise_floor = (noise_floor * scale).max(1e-12);

        // The second pass computes the coefficients. Partial whitening keeps the loudest bands from dominating.
        let whitening = (signal_sum + noise_sum).sqrt().sqrt().sqrt().recip();
        let mut silence_costs = zero;
        let mut tail = zero;
        for row in rows.iter_mut().rev() {
            let QueryRow {
                match_slope: weight,
                match_offset: residual,
                overshoot_slope: lost_weight,
                overshoot_offset: packet,
                ..
            } = *row;
            // Reverberation is a linear filter, so filtering the weights backwards once gives the same weighted sum as
            // filtering each template forwards.
            tail = tail.mul_add(reverb.decay_coefficient, weight * reverb.input_gain());
            let fit_weight = weight.mul_add(1.0 - reverb.wet_fraction, tail);
            let match_slope = weight * whitening;
            let lost_weight = lost_weight * whitening;
            let match_offset = -match_slope * fourth_root(residual * scale);
            let overshoot_offset = match_offset - lost_weight * fourth_root(packet * scale);
            *row = QueryRow {
                match_slope,
                match_offset,
                overshoot_slope: match_slope + lost_weight,
                overshoot_offset,
                fit_weight,
            };
            silence_costs += fourth_root(noise_floor).mul_add(match_slope, match_offset).abs();
        }

        let band_weights = signal_sum / (signal_sum + noise_sum) * signal_sum.sqrt().sqrt();
        let band_weights = band_weights / band_weights.reduce_sum().max(1e-20);
        let octaves = Bands::centres().to_simd(simd).log2();
        let octaves = octaves - (octaves * band_weights).reduce_sum();
        Self {
            rows,
            has_interference: !interference.is_empty(),
            noise_floor,
            reverb,
            scale,
            log_energies: signal_sum.max(1e-20).log2(),
            band_weights,
            octaves,
            tilt_coefficients: octaves / ((octaves * octaves * band_weights).reduce_sum() + 1e-3),
            max_tilt: 0.25 + 5.0 * (1.0 - spread as f32),
            silence_cost: silence_costs.reduce_sum() + 1e-20,
            snr: noise_sum.reduce_sum().recip(),
        }
    }

    /// Returns the band gains that fit `template` to the unscaled observation.
    #[inline(always)]
    pub fn fit_template(&self, template: &[Bands]) -> Bands {
        Bands((self.fit_gains::<false>([template; BATCH_SIZE])[0] / self.scale).to_array())
    }

    /// Returns the band gains that fit each template to the observation.
    ///
    /// This is a weighted linear regression of the log energy difference on `octaves`. Since `octaves` has a weighted
    /// mean of 0, the level and the tilt are independent sums. A path cannot boost treble, so the tilt is at most 0.
    #[inline(always)]
    fn fit_gains<const IS_APPROXIMATE: bool>(&self, templates: [&[Bands]; BATCH_SIZE]) -> [f32x16<S>; BATCH_SIZE] {
        let simd = self.noise_floor.token();
        let mut energies = [f32x16::splat(simd, 1e-9); BATCH_SIZE];
        for (index, row) in self.rows.iter().enumerate() {
            for (energy, template) in energies.iter_mut().zip(templates) {
                *energy = template.get(index).unwrap_or(&Bands::ZERO).to_simd(simd).mul_add(row.fit_weight, *energy);
            }
        }

        let zeros = [f32x16::splat(simd, 0.0); BATCH_SIZE];
        let mut level_terms = zeros;
        let mut tilt_terms = zeros;
        for (lane, energy) in energies.into_iter().enumerate() {
            let log_energy = if IS_APPROXIMATE { energy.approximate_log2() } else { energy.log2() };
            level_terms[lane] = (self.log_energies - log_energy) * self.band_weights;
            tilt_terms[lane] = level_terms[lane] * self.tilt_coefficients;
        }
        let levels = sum_each_vector(level_terms);
        let tilts = sum_each_vector(tilt_terms).max(-self.max_tilt).min(0.0);

        let mut gains = zeros;
        for (lane, gain) in gains.iter_mut().enumerate() {
            let log_gain = self.octaves.mul_add(tilts[lane], levels[lane]);
            *gain = if IS_APPROXIMATE { log_gain.approximate_exp2() } else { log_gain.exp2() };
        }
        gains
    }

    /// Returns the fourth root of a template packet after reverberation, gain and noise, and updates `tail`.
    #[inline(always)]
    fn adapt_packet(&self, packet: Option<&Bands>, gain: f32x16<S>, tail: &mut f32x16<S>) -> f32x16<S> {
        let packet = packet.unwrap_or(&Bands::ZERO).to_simd(gain.token());
        // The offset keeps the tail from decaying to denormal numbers.
        *tail = tail.mul_add(self.reverb.decay_coefficient, packet.mul_add(self.reverb.input_gain(), 1e-20));
        fourth_root(packet.mul_add(1.0 - self.reverb.wet_fraction, *tail).mul_add(gain, self.noise_floor))
    }

    #[inline(always)]
    fn band_costs<const HAS_INTERFERENCE: bool>(root: f32x16<S>, row: &QueryRow<S>) -> f32x16<S> {
        let costs = root.mul_add(row.match_slope, row.match_offset).abs();
        if HAS_INTERFERENCE { costs.max(root.mul_add(row.overshoot_slope, row.overshoot_offset)) } else { costs }
    }

    /// Returns the DTW distance of each template: 0 for the same sound, and about 1 for a match no better than silence.
    #[inline(always)]
    pub fn warped_distances(&self, templates: [&[Bands]; BATCH_SIZE]) -> [f32; BATCH_SIZE] {
        if self.has_interference { self.run_dtw::<true>(templates) } else { self.run_dtw::<false>(templates) }
    }

    /// Evaluates `D[i][j] = cost(i, j) + min(D[i−1][j−1], D[i−1][j], D[i][j−1])` for template packet `i` and observed
    /// packet `j`, where `|i − j|` is within the warp radius. One row of `D` is updated in place.
    #[inline(always)]
    fn run_dtw<const HAS_INTERFERENCE: bool>(&self, templates: [&[Bands]; BATCH_SIZE]) -> [f32; BATCH_SIZE] {
        let simd = self.noise_floor.token();
        let length = self.rows.len();
        let gains = self.fit_gains::<false>(templates);
        let radius = (length as f32 * WARP_RADIUS_FRACTION).ceil() as usize;
        let unreachable = f32x4::splat(simd, 1e30);
        let mut tails = [f32x16::splat(simd, 0.0); BATCH_SIZE];
        // `path_costs[j]` is the lowest cost of aligning the template packets so far with `j` observed packets.
        let mut path_costs = [unreachable; WINDOW_PACKETS + 1];
        path_costs[0] = f32x4::splat(simd, 0.0);
        for index in 0..length {
            let mut roots = gains;
            for (lane, root) in roots.iter_mut().enumerate() {
                *root = self.adapt_packet(templates[lane].get(index), gains[lane], &mut tails[lane]);
            }
            let start = index.saturating_sub(radius);
            let end = length.min(index + radius + 1);
            let mut diagonal = std::mem::replace(&mut path_costs[start], unreachable);
            let mut left = unreachable;
            for (row, path_cost) in self.rows[start..end].iter().zip(&mut path_costs[start + 1..]) {
                let mut costs = roots;
                for cost in &mut costs {
                    *cost = Self::band_costs::<HAS_INTERFERENCE>(*cost, row);
                }
                left = diagonal.min(*path_cost).min(left) + sum_each_vector(costs);
                diagonal = std::mem::replace(path_cost, left);
            }
        }
        (path_costs[length] / self.silence_cost).to_array()
    }

    /// Writes the observation's fingerprint: the root `s` of each packet.
    #[inline(always)]
    pub fn write_fingerprint(&self, fingerprint: &mut [Bands]) {
        for (output, row) in fingerprint.iter_mut().zip(self.rows) {
            *output = Bands((-row.match_offset / row.match_slope.max(1e-20)).to_array());
        }
    }

    /// Returns the distance to the fingerprint of another observation, with no adaptation or warping.
    #[inline(always)]
    pub fn fingerprint_distance(&self, fingerprint: &[Bands]) -> f32 {
        let mut total = f32x16::splat(self.noise_floor.token(), 0.0);
        for (root, row) in fingerprint.iter().zip(self.rows) {
            total += Self::band_costs::<false>(root.to_simd(total.token()), row);
        }
        total.reduce_sum() / self.silence_cost
    }

    /// Approximates [`Self::warped_distances`], with no warping and with gains that have an error of a few percent.
    /// Each template must be at least as long as the observation.
    #[inline(always)]
    pub fn approximate_distances(&self, templates: [&[Bands]; BATCH_SIZE]) -> [f32; BATCH_SIZE] {
        if self.has_interference {
            self.compare_unwarped::<true>(templates)
        } else {
            self.compare_unwarped::<false>(templates)
        }
    }

    #[inline(always)]
    fn compare_unwarped<const HAS_INTERFERENCE: bool>(&self, templates: [&[Bands]; BATCH_SIZE]) -> [f32; BATCH_SIZE] {
        let gains = self.fit_gains::<true>(templates);
        let zero = f32x16::splat(self.noise_floor.token(), 0.0);
        let mut totals = [zero; BATCH_SIZE];
        // The templates are processed one at a time, since four would not fit in the registers of AVX2.
        for lane in 0..BATCH_SIZE {
            let mut total = zero;
            let mut tail = zero;
            for (packet, row) in templates[lane].iter().zip(self.rows) {
                let root = self.adapt_packet(Some(packet), gains[lane], &mut tail);
                total += Self::band_costs::<HAS_INTERFERENCE>(root, row);
            }
            totals[lane] = total;
        }
        (sum_each_vector(totals) * self.silence_cost.recip()).to_array()
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use hearken_core::dispatch;
    use hearken_core::rng::Chance;
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::{property_config, random_packets};

    proptest! {
        #![proptest_config(property_config())]

        #[test]
        fn distance_ignores_level_and_small_delays(seed: u64, gain in 1e2_f32..1e8) {
            let mut rng = Chance::new(seed);
            let template = [random_packets(&mut rng, 16), vec![Bands::ZERO; 4]].concat();
            let unrelated = random_packets(&mut rng, 20);
            // Repeating the first packet is a time warp.
            let delayed = [&template[..1], &template[..19]].concat();
            let noise_floor = Bands::even(1e-6 * gain);
            let packets: Vec<_> = template.iter().map(|packet| *packet * gain + noise_floor).collect();
            let [same, warped, different, silent] = dispatch!(Level::new(), simd => {
                let mut rows = QueryRows::new();
                Query::new(simd, &mut rows, &Observation::anechoic(&packets, noise_floor), |_| Bands::even(1.0))
                    .warped_distances([&template, &delayed, &unrelated, &[]])
            });
            prop_assert!(same < 0.01 && warped < 0.05 && different > 0.42, "{same} {warped} {different}");
            prop_assert!((silent - 1.0).abs() < 0.01, "{silent}");
        }
    }
}
