//! Decides whether a silent voice will sound again, by interval analysis of its future signals.
//!
//! A voice reaches this analysis only when no envelope of it is running. Each signal gets bounds on its future values,
//! and flags for what can still change it. The voice continues if an output has both an audible bound and a flag. A
//! finished envelope has the bounds 0, and so cancels the flags of everything that it multiplies.

use hearken_core::dsp::simd::LaneCell;
use hearken_script::ir::object::Table;
use hearken_script::ir::unit::{Lasts, Lowering, OutputBounds};

use super::compiled_graph::{CompiledGraph, Stage, Wire};

/// A periodic or random modulator keeps a silent voice alive for at most this long, since bounds cannot prove that it
/// will ever open.
const MAX_RECURRING_SILENCE_SECONDS: f32 = 30.0;
/// A ramp keeps a voice alive if the output may exceed this, which is -80 dB.
const MIN_RAMPING_LEVEL: f32 = 1e-4;
/// The same for a modulator, which is -60 dB. It is higher because the bounds ignore the attenuation of filters.
const MIN_RECURRING_LEVEL: f32 = 1e-3;
/// An oscillator from this frequency up has a period that is shorter than the silence timeout.
const MIN_AUDIO_HERTZ: f32 = 50.0;
/// The bound of a quotient whose divisor may be 0. Bounds stay finite, so that 0 times any bound is 0.
const MAX_MAGNITUDE: f32 = 1e18;

/// The future of one signal, if no note or port changes.
#[derive(Clone, Copy, Default)]
struct Forecast {
    low: f32,
    high: f32,
    /// Whether the signal depends on a `Line` or a `Sweep` that has not finished.
    is_ramping: bool,
    /// Whether the signal depends on a slow periodic or random source.
    is_recurring: bool,
}

impl Forecast {
    fn from_values(values: impl IntoIterator<Item = f32>) -> Self {
        let mut bounds = Self { low: MAX_MAGNITUDE, high: -MAX_MAGNITUDE, ..Self::default() };
        for value in values {
            bounds.low = bounds.low.min(value).max(-MAX_MAGNITUDE);
            bounds.high = bounds.high.max(value).min(MAX_MAGNITUDE);
        }
        bounds
    }

    fn constant(value: f32) -> Self {
        Self::from_values([value])
    }

    fn symmetric(magnitude: f32) -> Self {
        Self::from_values([-magnitude, magnitude])
    }

    fn get_magnitude(self) -> f32 {
        self.high.max(-self.low)
    }

    fn is_varying(self) -> bool {
        self.is_ramping || self.is_recurring
    }

    /// Adds the flags of `input`, unless the bounds show that the signal is constant.
    fn add_dependency(self, input: Self) -> Self {
        let can_vary = self.low < self.high;
        Self {
            is_ramping: can_vary && (self.is_ramping || input.is_ramping),
            is_recurring: can_vary && (self.is_recurring || input.is_recurring),
            ..self
        }
    }

    /// Returns the forecast of a signal that may follow either `self` or `other`.
    fn merge(self, other: Self) -> Self {
        Self::from_values([self.low, self.high, other.low, other.high]).add_dependency(self).add_dependency(other)
    }
}

/// The state of one voice.
pub struct VoiceState<'a> {
    pub registers: &'a [LaneCell],
    pub lane: usize,
    pub delay_memory: &'a [f32],
    pub silent_frames: f32,
}

/// Working memory, with one forecast for each wire of a graph.
pub struct Forecaster {
    registers: Vec<Forecast>,
    buffers: Vec<Forecast>,
    data: Vec<Forecast>,
    /// The input of each delay line that closes a feedback loop.
    loop_inputs: Vec<Forecast>,
}

impl Forecaster {
    pub fn new(graph: &CompiledGraph) -> Self {
        let allocate = |count| vec![Forecast::default(); count];
        Self {
            registers: allocate(graph.register_count),
            buffers: allocate(graph.plan.buffer_count.into()),
            data: allocate(graph.plan.data.len()),
            loop_inputs: allocate(graph.plan.delay_lines.len()),
        }
    }

    /// Returns whether the patch has planned more sound for `voice`. An effect ends with its input, and never has.
    pub fn may_sound_again(&mut self, graph: &CompiledGraph, voice: &VoiceState<'_>) -> bool {
        if !graph.plan.inputs.is_empty() {
            return false;
        }
        for (forecast, register) in self.registers.iter_mut().zip(voice.registers) {
            *forecast = Forecast::constant(register.lane(voice.lane).get());
        }
        self.loop_inputs.fill(Forecast::default());
        // The output of a loop's delay precedes its input, and so needs a second pass.
        let has_loop = graph.plan.delay_lines.iter().any(|line| line.is_in_loop);
        for _ in 0..=usize::from(has_loop) {
            for stage in &graph.stages[graph.setup_stage_count..] {
                let forecast = self.evaluate_stage(graph, stage, voice);
                if let (Some(line), []) = (stage.delay_line, &stage.outputs[..]) {
                    self.loop_inputs[line] = forecast;
                }
                for output in &stage.outputs {
                    match *output {
                        Wire::Register(index) => self.registers[index] = forecast,
                        Wire::Buffer(index) => self.buffers[index] = forecast,
                        Wire::Data(index) => self.data[index] = forecast,
                        Wire::Constant(_) => {}
                    }
                }
            }
        }
        let allows_recurring = voice.silent_frames < MAX_RECURRING_SILENCE_SECONDS * graph.sample_rate;
        graph.outputs.iter().any(|wires| {
            let [signal, gain] = wires.map(|wire| self.get_forecast(graph, wire));
            let level = signal.get_magnitude() * gain.get_magnitude();
            (signal.is_ramping || gain.is_ramping) && level > MIN_RAMPING_LEVEL
                || (signal.is_recurring || gain.is_recurring) && allows_recurring && level > MIN_RECURRING_LEVEL
        })
    }

    fn get_forecast(&self, graph: &CompiledGraph, wire: Wire) -> Forecast {
        match wire {
            Wire::Constant(index) => Forecast::constant(graph.constants[index].lane(0).get()),
            Wire::Register(index) => self.registers[index],
            Wire::Buffer(index) => self.buffers[index],
            Wire::Data(index) => self.data[index],
        }
    }

    /// Returns the forecast that applies to every output of `stage`.
    fn evaluate_stage(&self, graph: &CompiledGraph, stage: &Stage, voice: &VoiceState<'_>) -> Forecast {
        let unit = stage.unit;
        let input = |port: usize| self.get_forecast(graph, stage.inputs[port]);
        let state = |index: usize| voice.registers[stage.state_registers.start + index].lane(voice.lane).get();
        let current_output = || match stage.outputs[0] {
            Wire::Register(index) => Forecast::constant(voice.registers[index].lane(voice.lane).get()),
            _ => Forecast::default(),
        };
        let fires = |port: usize| input(port).high > 0.0;
        let unipolar = Forecast::from_values([0.0, 1.0]);
        let recurring = Forecast { is_recurring: true, ..Forecast::symmetric(1.0) };
        let has_events = |port: usize| input(port).high * MAX_RECURRING_SILENCE_SECONDS > 1.0;
        if let OutputBounds::Corners(operation) = unit.bounds {
            return evaluate_arithmetic(unit.name, operation, input(0), input(1));
        }
        match unit.name {
            "Adsr" | "Envelope" if fires(0) && (input(0).is_varying() || fires(5)) => {
                unipolar.add_dependency(input(0)).add_dependency(input(5))
            }
            "Gate" if fires(0) => unipolar.add_dependency(input(0)),
            "Decay" if fires(0) => input(2).merge(Forecast::default()).add_dependency(input(0)),
            "Line" | "Sweep" if fires(0) => input(1).merge(input(2)).add_dependency(input(0)),
            "Line" | "Sweep" if state(0) > 0.0 => {
                Forecast { is_ramping: true, ..current_output().merge(input(2)) }.add_dependency(input(1))
            }
            "Line" | "Sweep" => input(2),
            "Lfo" | "Drift" | "Metro" | "Impulses" | "Pings" if has_events(0) => recurring,
            "Grains" if has_events(3) => recurring,
            "Random" if fires(2) => input(0).merge(input(1)).add_dependency(input(2)),
            "Random" if input(0).is_varying() || input(1).is_varying() => input(0).merge(input(1)),
            "Hold" if fires(1) => current_output().merge(input(0)).add_dependency(input(1)),
            "Lfo" | "Drift" | "Random" | "Hold" => current_output(),
            "Adsr" | "Envelope" | "Gate" | "Decay" | "Metro" | "Impulses" | "Pings" | "Grains" => Forecast::default(),
            "Lookup" => match &stage.table {
                Some(table) if input(0).is_varying() || input(2).is_varying() => {
                    find_table_bounds(table, input(0), input(2)).add_dependency(input(0)).add_dependency(input(2))
                }
                _ => current_output(),
            },
            "Smooth" | "Glide" | "Follower" | "Latch" => input(0).merge(Forecast::constant(state(0))),
            // A unit of the game calls `keep_alive` if it has sound to come.
            _ if matches!(unit.lowering, Lowering::Registered(_)) && matches!(unit.lifetime_rule, Lasts::For(_)) => {
                Forecast::symmetric(1.0)
            }
            _ if matches!(unit.lifetime_rule, Lasts::For(_)) => {
                let frequency = unit.inputs.iter().position(|port| port.name == "frequency").map(input);
                let is_slow = frequency.is_some_and(|hertz| hertz.high > 0.0 && hertz.low < MIN_AUDIO_HERTZ);
                Forecast { is_recurring: is_slow, ..Forecast::symmetric(1.0) }
            }
            _ => self.evaluate_processor(graph, stage, voice),
        }
    }

    /// Treats a filter, a delay or a waveshaper as having a gain of 1, plus the sound that it still holds.
    fn evaluate_processor(&self, graph: &CompiledGraph, stage: &Stage, voice: &VoiceState<'_>) -> Forecast {
        let input = |port: usize| stage.inputs.get(port).map(|wire| self.get_forecast(graph, *wire));
        let mut signal = input(0).unwrap_or_default();
        match (stage.unit.lifetime_rule, input(1)) {
            (Lasts::LikeLongestInput, Some(second)) => signal = signal.merge(second),
            (Lasts::LikeShortestInput, Some(second)) => {
                signal = evaluate_arithmetic("Multiply", |a, b| a * b, signal, second);
            }
            _ => {}
        }
        if let Some(line) = stage.delay_line {
            signal = signal.merge(self.loop_inputs[line]);
        }
        let mode_states = match stage.unit.name {
            "Resonator" => &voice.registers[stage.state_registers.clone()],
            "Modes" => &voice.registers[stage.state_registers.clone()][1..],
            _ => &[],
        };
        let mode_level: f32 = mode_states.iter().map(|cell| cell.lane(voice.lane).get().abs()).sum();
        // The bit patterns of non-negative floats sort in numeric order, and an integer maximum is vectorized.
        let delay_peak =
            voice.delay_memory[stage.delay_range.clone()].iter().map(|sample| sample.abs().to_bits()).max();
        let magnitude = signal.get_magnitude().max(mode_level).max(f32::from_bits(delay_peak.unwrap_or(0)));
        // A sweep of any parameter may open a filter.
        let is_ramping = stage.inputs.iter().any(|wire| self.get_forecast(graph, *wire).is_ramping);
        Forecast { is_ramping, ..Forecast::symmetric(magnitude) }.add_dependency(signal)
    }
}

/// Applies an `operation` that is monotonic in each operand, and so has its extremes at the pairs of bounds.
fn evaluate_arithmetic(unit_name: &str, operation: fn(f32, f32) -> f32, left: Forecast, right: Forecast) -> Forecast {
    let bounds = if unit_name == "Divide" && right.low <= 0.0 && right.high >= 0.0 {
        // Division by 0 gives 0.
        let is_zero = left.get_magnitude() == 0.0 || right.get_magnitude() == 0.0;
        Forecast::symmetric(if is_zero { 0.0 } else { MAX_MAGNITUDE })
    } else {
        let corners = [left.low, left.high].map(|left| [right.low, right.high].map(|right| operation(left, right)));
        Forecast::from_values(corners.into_iter().flatten())
    };
    bounds.add_dependency(left).add_dependency(right)
}

/// Returns the bounds of the rows that `Lookup` can interpolate between for a `key` and a `column` within their bounds.
fn find_table_bounds(table: &Table, key: Forecast, column: Forecast) -> Forecast {
    let first_row = table.rows().rposition(|row| row[0] as f32 <= key.low).unwrap_or(0);
    let last_row = table.rows().position(|row| row[0] as f32 >= key.high).unwrap_or(table.rows().len());
    let [first_column, last_column] =
        [column.low, column.high].map(|index| ((index + 0.5) as usize).min(table.columns.saturating_sub(1)));
    let rows = table.rows().take(last_row + 1).skip(first_row);
    let cells = rows.flat_map(|row| row.iter().take(last_column + 1).skip(first_column));
    Forecast::from_values(cells.map(|cell| *cell as f32))
}
