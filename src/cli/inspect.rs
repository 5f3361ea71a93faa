//! `hearken inspect`: describes a file as JSON, or as an outline of that JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use hearken_acoustics::Walls;
use hearken_compiler::SoundAsset;
use hearken_core::clip::{LoopDirection, has_audio_extension};
use hearken_core::text::text_file::lowercase_extension;
use hearken_decode::{AudioFileError, DecodeError, Decoder};
use hearken_project::midi_file::{self, Song};
use hearken_script::ir::declarations::format_parameters;
use hearken_script::ir::object::{Asset, Field, ObjectProgram, SharedVariable, SourceSlot};
use hearken_script::ir::plan::{Lifetime, Plan, Port};
use hearken_script::ir::types::Slot;
use serde_json::{Value as Json, json};

use super::terminal::{escape_controls, print_warnings};
use super::{CliError, create_project, disassembly, sounds};
use crate::{Level, LoadError, MidiMessage, SoundLibrary};

pub fn describe_file(path: &Path, as_json: bool, walls: &Walls) -> Result<String, CliError> {
    let description = match lowercase_extension(path).as_str() {
        "gaf" | "bank" => {
            let compiled = create_project().open(path)?;
            print_warnings([&compiled.warnings]);
            let objects: Vec<_> = compiled.scripts.iter().map(|script| describe_object(script.program())).collect();
            json!({ "soundobjects": objects })
        }
        _ if let Some(plan) = load_patch(path)? => describe_patch(&plan),
        _ if midi_file::is_midi(path) => describe_song(&midi_file::read(path)?),
        _ if has_audio_extension(path) => {
            describe_audio(path).map_err(|source| AudioFileError::Decode { path: path.to_owned(), source })?
        }
        "sounds" => {
            let library = SoundLibrary::load(path)?;
            if !as_json {
                return Ok(sounds::format_category_tree(&library));
            }
            json!({ "sounds": library.paths().collect::<BTreeSet<_>>(), "takes": library.paths().len() })
        }
        "toml" => return Err(CliError::InspectScene { path: path.to_owned() }),
        _ => describe_level(&Level::load_with(path, 1.0, walls)?),
    };
    Ok(if as_json { format!("{description}\n") } else { format_outline(&description, 0) })
}

/// Compiles `path` if it is a patch file or the name of a built-in patch, and prints its warnings.
pub fn load_patch(path: &Path) -> Result<Option<Arc<Plan>>, LoadError> {
    let is_patch_name = path.extension().is_none() && !path.exists();
    if lowercase_extension(path) != "gpo" && !is_patch_name {
        return Ok(None);
    }
    let (asset, warnings) = create_project().load_sound(path)?;
    print_warnings([&warnings]);
    Ok(if let SoundAsset::Patch(plan) = asset { Some(plan) } else { None })
}

/// Formats JSON as an indented list, without its empty arrays.
fn format_outline(json: &Json, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let format_entry = |(key, value): (&String, &Json)| match value {
        Json::Array(items) if items.is_empty() => String::new(),
        Json::Array(_) | Json::Object(_) => {
            format!("{indent}{}:\n{}", escape_controls(key), format_outline(value, depth + 1))
        }
        _ => format!("{indent}{}: {}", escape_controls(key), format_outline(value, 0)),
    };
    match json {
        Json::Object(entries) => entries.iter().map(format_entry).collect(),
        Json::Array(items) => items.iter().map(|item| format_outline(item, depth)).collect(),
        Json::String(text) => format!("{indent}{}\n", escape_controls(text)),
        other => format!("{indent}{other}\n"),
    }
}

fn describe_level(level: &Level) -> Json {
    let [width, height] = level.size();
    let origin = level.origin().to_array();
    let mut json = json!({ "width": width, "height": height, "solid_cells": level.solid_cells(), "origin": origin });
    // The level was loaded with tiles of 1 m.
    if level.cell() < 1.0 {
        json["cells_per_tile"] = json!(level.cell().recip().round() as u32);
    }
    json
}

fn describe_audio(path: &Path) -> Result<Json, DecodeError> {
    let mut decoder = Decoder::open(&path.into())?;
    let mut energy = 0.0;
    let mut peak = 0.0;
    while let samples @ [_, ..] = decoder.read_interleaved(usize::MAX)? {
        energy += samples.iter().map(|sample| f64::from(*sample).powi(2)).sum::<f64>();
        peak = samples.iter().fold(peak, |peak, sample| sample.abs().max(peak));
    }
    let loops = decoder.list_loops();
    let directions = loops.iter().map(|file_loop| match file_loop.direction {
        LoopDirection::Forward => "forward",
        LoopDirection::PingPong => "ping-pong",
        LoopDirection::Reverse => "reverse",
    });
    Ok(json!({
        "rate": decoder.sample_rate,
        "channels": decoder.channel_count,
        "frames": decoder.position,
        "seconds": decoder.position as f64 / f64::from(decoder.sample_rate),
        "rms": (energy / (decoder.position * decoder.channel_count).max(1) as f64).sqrt(),
        "peak": peak,
        "loops": loops.iter().map(|file_loop| [file_loop.frames.start, file_loop.frames.end - 1]).collect::<Vec<_>>(),
        "loop_directions": directions.collect::<Vec<_>>(),
    }))
}

fn describe_song(song: &Song) -> Json {
    let mut note_counts = BTreeMap::new();
    for event in song.events.iter().filter(|event| matches!(event.message, MidiMessage::NoteOn { .. })) {
        *note_counts.entry((event.track, event.channel)).or_insert(0) += 1;
    }
    let format_part = |((track, channel), note_count)| format!("track {track}, channel {channel}: {note_count} notes");
    json!({
        "notes": note_counts.values().sum::<u64>(),
        "seconds": song.duration_seconds,
        "beats_per_bar": song.beats_per_bar,
        "parts": note_counts.into_iter().map(format_part).collect::<Vec<_>>(),
    })
}

fn describe_patch(plan: &Plan) -> Json {
    json!({
        "name": plan.name,
        "voices": plan.voices.unwrap_or(1),
        "ends": match plan.lifetime {
            Lifetime::Finite => "by itself",
            Lifetime::Gated => "when its note is released",
            Lifetime::Endless => "when it is stopped",
        },
        "audio_inputs": plan.inputs.len(),
        "audio_outputs": plan.outputs.len(),
        "latency_frames": plan.latency,
        "ports": plan.ports.iter().map(Port::to_string).collect::<Vec<_>>(),
        "float_outputs": plan.control_outputs.iter().map(|(name, _)| name).collect::<Vec<_>>(),
        "steps": disassembly::format_steps(plan),
    })
}

fn format_shared_variable(variable: &SharedVariable) -> String {
    let decode_slot = |slot: Slot| variable.ty.decode(&[slot], &[]);
    let range = variable.range.map_or_default(|[min, max]| format!(" in [{}, {}]", decode_slot(min), decode_slot(max)));
    let scope = if variable.is_global { " (one for all objects)" } else { "" };
    format!("{} {} = {}{range}{scope}", variable.ty, variable.name, decode_slot(variable.initial))
}

fn format_source(program: &ObjectProgram, source: &SourceSlot) -> String {
    match &source.asset {
        Asset::Patch(index) => format!("{}: the patch {}", source.name, program.plans[usize::from(*index)].name),
        Asset::Audio(takes) => {
            format!("{}: {} audio file{}", source.name, takes.len(), if takes.len() == 1 { "" } else { "s" })
        }
    }
}

fn format_field(field: &Field) -> String {
    let byte_count = field.ty.slot_count() * size_of::<Slot>() as u64;
    format!("{} {}: {byte_count} bytes at slot {}", field.ty, field.name, field.address)
}

fn describe_object(program: &ObjectProgram) -> Json {
    let events = program.functions.iter().filter(|function| function.is_public());
    let events = events.map(|event| format!("{}({})", event.name, format_parameters(&event.parameters)));
    let output_events =
        program.outputs.iter().map(|event| format!("{}({})", event.name, format_parameters(&event.parameters)));
    json!({
        "name": program.name,
        "clock": format!("{:?}", program.clock),
        "events": events.collect::<Vec<_>>(),
        "output_events": output_events.collect::<Vec<_>>(),
        "shared": program.shared.iter().map(format_shared_variable).collect::<Vec<_>>(),
        "sources": program.sources.iter().map(|source| format_source(program, source)).collect::<Vec<_>>(),
        "channels": program.channels.len(),
        "memory_bytes": size_of_val(&program.memory[..]),
        "variables": program.fields.iter().map(format_field).collect::<Vec<_>>(),
        "bytecode": disassembly::disassemble_functions(program),
    })
}
