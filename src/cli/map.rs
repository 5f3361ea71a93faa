//! `hearken map`: runs a scene to find an emission, and selects the plot of it.

use std::io::BufWriter;
use std::process::ExitCode;

use hearken_core::text::suggestions::format_suggestion_suffix;

use super::arguments::MapArgs;
use super::output_files::OutputFiles;
use super::plot::level_map::{self, ListenerMarker, SoundField};
use super::plot::{animation, recognition_map};
use super::render::capture_hearing;
use super::{CliError, CommandResult, load_scene};
use crate::scene::{Record, RecordKind, SceneSnapshot};
use crate::{Decibels, Listener, Packets, Position, SampleRate};

/// The emission that is plotted.
struct SelectedEmission {
    id: u64,
    emitter_name: String,
    seconds: f64,
    position: Position,
    level_db: f64,
    sound: (Packets, Decibels),
}

fn find_listener<'a>(snapshot: &'a SceneSnapshot<'_>, name: &str) -> Result<&'a Listener, CliError> {
    match snapshot.listeners.iter().find(|(candidate, _)| candidate == name) {
        Some((_, listener)) => Ok(listener),
        None => {
            let candidates = snapshot.listeners.iter().map(|(candidate, _)| candidate.as_str());
            Err(CliError::UnknownListener {
                name: name.to_owned(),
                suggestion: format_suggestion_suffix(name, candidates),
            })
        }
    }
}

/// Searches the emissions of the emitter in `--sound`, or of all emitters.
fn find_loudest_emission(records: &[Record], args: &MapArgs) -> Result<SelectedEmission, CliError> {
    let emissions = records.iter().filter_map(|record| match &record.kind {
        RecordKind::Emission { id, emitter, position, level_db, first_second }
            if args.sound.as_deref().is_none_or(|name| *name == **emitter) =>
        {
            Some(SelectedEmission {
                id: *id,
                emitter_name: emitter.to_string(),
                seconds: record.seconds,
                position: (*position).into(),
                level_db: *level_db,
                sound: Packets::of_energies(first_second),
            })
        }
        _ => None,
    });
    emissions.max_by(|first, second| first.level_db.total_cmp(&second.level_db)).ok_or_else(|| match &args.sound {
        Some(name) => CliError::NoEmissionFrom { name: name.clone(), scene_path: args.scene.clone() },
        None => CliError::NoEmission { scene_path: args.scene.clone() },
    })
}

/// Marks a listener with its last percept of an emission, or with the reason for which it missed the emission.
fn create_marker(records: &[Record], emission_id: u64, name: &str, position: Position) -> ListenerMarker {
    let describe_record = |record: &Record| match &record.kind {
        RecordKind::Percept(percept) if *percept.listener == *name && percept.emission == emission_id => {
            Some((format!("{:.0} dB, hears {}", percept.level_db, percept.describe_category()), true))
        }
        RecordKind::Arrival { listener, emission, level_db, outcome, .. }
            if **listener == *name
                && *emission == emission_id
                && *outcome != "perceived"
                && *level_db > Decibels::SILENCE.0 =>
        {
            Some((format!("{level_db:.0} dB, {outcome}"), false))
        }
        _ => None,
    };
    let (description, has_perceived) =
        records.iter().rev().find_map(describe_record).unwrap_or(("nothing arrives".to_owned(), false));
    ListenerMarker { name: name.to_owned(), position, description, has_perceived }
}

fn create_emission_field(emission: &SelectedEmission) -> SoundField {
    let SelectedEmission { ref emitter_name, level_db, seconds, position, .. } = *emission;
    let title = format!("How loud {emitter_name} is ({level_db:.0} dB at 1 m, {seconds:.1} s into the scene)");
    SoundField { title, origin: position, reference_db: level_db, loss_sign: -1.0 }
}

fn create_threshold_field(name: &str, listener: &Listener) -> SoundField {
    let title = format!("How loud a sound must be at 1 m to reach the threshold of {name}");
    SoundField { title, origin: listener.position, reference_db: listener.threshold, loss_sign: 1.0 }
}

pub fn plot_scene(mut args: MapArgs) -> CommandResult {
    let scene = load_scene(&args.scene, SampleRate::STANDARD)?;
    let mut output_files = OutputFiles::new(scene.iter_inputs());
    let (output, file) = output_files.create_png(&args.output)?;
    if let (Some(name), None) = (&args.listener, &args.sound) {
        let snapshot = scene.take_snapshot(0.0);
        let field = create_threshold_field(name, find_listener(&snapshot, name)?);
        level_map::draw_map(&snapshot, &field, &[]).write_png(file).map_err(|error| output.error(error))?;
        output.commit()?;
        return Ok(ExitCode::SUCCESS);
    }

    // The markers need arrivals. A run consumes its scene, so it gets a second copy.
    args.run.explain = true;
    let capture = capture_hearing(load_scene(&args.scene, SampleRate::STANDARD)?, &args.run, &mut output_files)?;
    let emission = find_loudest_emission(&capture.records, &args)?;
    let snapshot = scene.take_snapshot(emission.seconds);
    if let Some(name) = &args.listener {
        let listener = find_listener(&snapshot, name)?;
        let perceive = |path| snapshot.audition(listener, &capture.library, &emission.sound, path);
        let canvas = recognition_map::draw_map(&snapshot, name, listener.position, &emission.emitter_name, perceive);
        canvas.write_png(file).map_err(|error| output.error(error))?;
    } else if args.animate {
        animation::write_animation(&snapshot, &emission.emitter_name, emission.position, BufWriter::new(file))
            .map_err(|error| output.error(error))?;
    } else {
        let markers: Vec<_> = snapshot
            .listeners
            .iter()
            .map(|(name, listener)| create_marker(&capture.records, emission.id, name, listener.position))
            .collect();
        let canvas = level_map::draw_map(&snapshot, &create_emission_field(&emission), &markers);
        canvas.write_png(file).map_err(|error| output.error(error))?;
    }
    output.commit()?;
    Ok(capture.exit_code)
}
