//! The host calls with which scripts read and control their clock.

use hearken_core::time::Duration;
use hearken_script::ir::bytecode::SlotValue;
use hearken_script::ir::declarations::ClockCall;
use hearken_script::ir::types::Slot;

use crate::Fault;
use crate::grid_wait::GridLine;
use crate::operations::Activation;
use crate::tempo::{Steps, beats_to_steps, steps_to_beats};
use crate::threads::ThreadTable;
use crate::timeline::Timeline;

/// A position this close to a grid line, a millionth of a beat, counts as on the line. A wait in seconds is rounded.
const GRID_TOLERANCE: Steps = 512;

/// Reads the duration in the first two `registers`. Returns `None` if the duration is not finite.
fn read_duration(registers: &[Slot]) -> Option<Duration> {
    let duration = Duration { seconds: f64::from_slot(registers[0]), beats: f64::from_slot(registers[1]) };
    (duration.seconds + duration.beats).is_finite().then_some(duration)
}

/// Reads the duration in the first two `registers` as the spacing of a musical grid.
fn read_grid(registers: &[Slot], seconds_per_beat: f64) -> Result<Steps, Fault> {
    read_duration(registers)
        .map(|duration| duration.beats + duration.seconds / seconds_per_beat)
        .filter(|beats| (1e-3..=1e6).contains(beats))
        .map(beats_to_steps)
        .ok_or(Fault::Refused("a musical grid is from a thousandth of a beat to a million beats"))
}

/// Executes any clock call except `SetSpeed`. The result overwrites the arguments in `registers`.
pub fn execute_clock_call(
    call: ClockCall,
    timeline: &mut Timeline,
    registers: &mut [Slot],
    activation: &mut Activation,
    threads: &mut ThreadTable,
) -> Result<(), Fault> {
    let metre = timeline.metre;
    let position = timeline.get_position();
    let (bar, offset) = metre.locate(position + GRID_TOLERANCE);
    // Rescheduling costs one unit of fuel for each timer entry.
    let mut rescheduled_count = 0;
    match call {
        ClockCall::SetTempo => {
            let beats_per_minute = f64::from_slot(registers[0]);
            if !(1.0..=10_000.0).contains(&beats_per_minute) {
                return Err(Fault::Ignored("a tempo must be from 1 to 10,000 beats a minute"));
            }
            let ramp_length = read_duration(&registers[1..]).ok_or(Fault::NOT_FINITE)?;
            rescheduled_count = timeline.set_tempo(beats_per_minute, ramp_length, threads);
        }
        ClockCall::SetSwing => {
            let amount = f64::from_slot(registers[0]);
            if !(0.0..=0.9).contains(&amount) {
                return Err(Fault::Ignored("swing is from 0 to 0.9"));
            }
            let grid = read_grid(&registers[1..], activation.seconds_per_beat)?;
            rescheduled_count = timeline.set_swing(amount, grid, threads);
        }
        ClockCall::SetTimeSignature => {
            let [numerator @ 1..=64, denominator @ (1 | 2 | 4 | 8 | 16 | 32)] = [registers[0], registers[1]] else {
                return Err(Fault::Ignored(
                    "a time signature has from 1 to 64 notes, which are 1, 2, 4, 8, 16 or 32 to a whole note",
                ));
            };
            // On a bar line the new metre replaces the bar that starts there. Elsewhere it starts the next bar.
            let first_bar = bar + i64::from(offset > 2 * GRID_TOLERANCE);
            let bar_length = beats_to_steps(4.0 * numerator as f64 / denominator as f64);
            rescheduled_count = timeline.set_metre(first_bar, bar_length, threads);
        }
        ClockCall::ResetBars => rescheduled_count = timeline.set_metre(0, metre.bar_length, threads),
        ClockCall::Align | ClockCall::Until => {
            // `Align` accepts a line at the current position, and `Until` skips that line.
            let start = if call == ClockCall::Align { position - GRID_TOLERANCE } else { position + GRID_TOLERANCE };
            let line = GridLine::new(metre, start, read_grid(registers, activation.seconds_per_beat)?);
            let beats = steps_to_beats((line.position - position).max(0));
            activation.grid_line = Some((line, beats));
            registers[..2].copy_from_slice(&[0, beats.into_slot()]);
        }
        // Rounding to nine decimals returns the exact tempo that a script has set.
        ClockCall::Tempo => registers[0] = ((60e9 / activation.seconds_per_beat).round() / 1e9).into_slot(),
        ClockCall::Bar => registers[0] = bar.into_slot(),
        ClockCall::Beat => registers[0] = steps_to_beats((offset - GRID_TOLERANCE).max(0)).into_slot(),
        ClockCall::SetSpeed => {}
    }
    activation.has_read_clock |=
        matches!(call, ClockCall::Bar | ClockCall::Beat | ClockCall::Tempo | ClockCall::Until | ClockCall::Align);
    activation.seconds_per_beat = timeline.get_seconds_per_beat();
    activation.beats_per_bar = steps_to_beats(timeline.metre.bar_length);
    activation.fuel -= rescheduled_count as i64;
    Ok(())
}
