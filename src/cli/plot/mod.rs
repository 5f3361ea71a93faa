//! PNG plots. This file implements `hearken inspect -o`, which plots a patch's graph above its audio.

pub mod animation;
mod canvas;
pub mod level_map;
mod patch_graph;
pub mod recognition_map;
pub mod similarity_matrix;
mod spectrogram;
mod viewport;

use std::path::Path;
use std::process::ExitCode;

use hearken_core::clip::{Clip, has_audio_extension};

use super::arguments::RunArgs;
use super::output_files::OutputFiles;
use super::{CliError, CommandResult, inspect, load_scene, render};
use crate::SampleRate;
use crate::scene::Scene;
use canvas::Canvas;
use patch_graph::PatchGraph;

pub fn plot_file(path: &Path, output_path: &Path, args: &RunArgs) -> CommandResult {
    let plan = inspect::load_patch(path)?;
    let graph = match &plan {
        Some(plan) => Some(PatchGraph::new(plan).ok_or_else(|| CliError::PatchTooLarge { path: path.to_owned() })?),
        None => None,
    };
    let is_audio_file = has_audio_extension(path);
    let is_rendered = !is_audio_file && plan.is_none_or(|plan| plan.unplayable_reason.is_none());
    let scene = is_rendered.then(|| load_scene(path, SampleRate::STANDARD)).transpose()?;

    let mut output_files = OutputFiles::new(scene.iter().flat_map(Scene::iter_inputs).chain([path]));
    let (output, file) = output_files.create_png(output_path)?;
    let (clip, exit_code) = match scene {
        Some(scene) => {
            let (clip, exit_code) = render::capture_audio(scene, args, &mut output_files)?;
            (Some(clip), exit_code)
        }
        None if is_audio_file => (Some(hearken_decode::read_clip(path)?), ExitCode::SUCCESS),
        None => (None, ExitCode::SUCCESS),
    };
    let canvas = draw_plot(graph.as_ref(), clip.as_ref(), &path.display().to_string());
    canvas.write_png(file).map_err(|error| output.error(error))?;
    output.commit()?;
    Ok(exit_code)
}

fn draw_plot(graph: Option<&PatchGraph>, clip: Option<&Clip>, title: &str) -> Canvas {
    let graph_size = graph.map_or_default(|graph| graph.size);
    let size =
        if clip.is_some() { graph_size.component_max(spectrogram::SIZE + graph_size.y_axis()) } else { graph_size };
    let mut canvas = Canvas::new(size);
    if let Some(graph) = graph {
        graph.draw(&mut canvas);
    }
    if let Some(clip) = clip {
        spectrogram::draw_clip(&mut canvas, graph_size.y, title, clip);
    }
    canvas
}
