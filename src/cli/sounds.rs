//! `hearken sounds build`, and the text form of a sound library's category tree.

use std::collections::BTreeMap;
use std::io::Write;

use hearken_core::bands::BAND_COUNT;
use hearken_core::text::category_path::common_ancestor;
use hearken_hearing::WINDOW_PACKETS;

use super::CommandResult;
use super::arguments::BuildArgs;
use super::output_files::OutputFiles;
use super::plot::similarity_matrix;
use super::terminal::{escape_controls, print_stdout};
use crate::sound_library::find_sound_files;
use crate::{Bands, Decibels, LibraryError, Similarities, SoundLibrary};

/// The seed of the search for bands and frames. It is fixed so that builds are reproducible.
const SELECTION_SEED: u64 = 1;

/// Formats the categories as an indented list, with the reference level and the take count of each sound.
pub fn format_category_tree(library: &SoundLibrary) -> String {
    // Sorting by segments keeps each category's descendants together.
    let mut take_counts = BTreeMap::<(Vec<&str>, &str), usize>::new();
    for path in library.paths() {
        *take_counts.entry((path.split('/').collect(), path)).or_default() += 1;
    }
    let mut text = String::new();
    let mut previous_path = "";
    for ((segments, path), take_count) in take_counts {
        let printed_depth = common_ancestor(path, previous_path).split_terminator('/').count();
        previous_path = path;
        let leaf_depth = segments.len() - 1;
        for (depth, segment) in segments.iter().enumerate().skip(printed_depth.min(leaf_depth)) {
            let label = format!("{}{}", "  ".repeat(depth), escape_controls(segment));
            text += &match library.usual_level(path).filter(|_| depth == leaf_depth) {
                Some(Decibels(level)) if take_count > 1 => format!("{label:40} {level:3.0} dB, {take_count} takes\n"),
                Some(Decibels(level)) => format!("{label:40} {level:3.0} dB\n"),
                None => format!("{label}\n"),
            };
        }
    }
    let [bands, frames] = library.selected();
    if bands.len() < BAND_COUNT || frames.len() < WINDOW_PACKETS {
        let frequencies: Vec<_> = bands.iter().map(|band| Bands::centres().0[*band].round() as u32).collect();
        text += &format!(
            "Recognition uses the bands at {frequencies:?} Hz, and {} packets of a second's {WINDOW_PACKETS}\n",
            frames.len()
        );
    }
    text
}

fn create_library(args: &BuildArgs) -> Result<SoundLibrary, LibraryError> {
    let ratings = args.ratings.as_ref().map(Similarities::load).transpose()?;
    let mut library = SoundLibrary::from_folder(&args.directory)?;
    // A subcategory's level is set after its parent's, so that it takes precedence.
    let mut levels = args.level.clone();
    levels.sort_by_key(|(category, _)| category.len());
    for (category, level) in levels {
        library.set_usual_level(category.replace('\\', "/").trim_matches('/'), Decibels(level))?;
    }
    if let Some(ratings) = ratings {
        library.cluster(&ratings)?;
    } else if args.cluster || library.is_flat() {
        let similarities = library.similarities();
        library.cluster(&similarities)?;
    }
    if args.bands.is_some() || args.frames.is_some() {
        library.select(args.bands.unwrap_or(BAND_COUNT), args.frames.unwrap_or(WINDOW_PACKETS), SELECTION_SEED)?;
    }
    Ok(library)
}

pub fn build_library(args: &BuildArgs) -> CommandResult {
    let mut output_files = OutputFiles::new(find_sound_files(&args.directory)?.iter().chain(&args.ratings));
    let (output, mut file) = output_files.create_file(&args.output)?;
    let plot = args.picture.as_deref().map(|path| output_files.create_png(path)).transpose()?;
    let library = create_library(args)?;
    file.write_all(library.to_text().as_bytes()).map_err(|error| output.error(error))?;
    if let Some((plot_output, plot_file)) = plot {
        let canvas = similarity_matrix::draw_matrix(&library.similarities());
        canvas.write_png(plot_file).map_err(|error| plot_output.error(error))?;
        plot_output.commit()?;
    }
    output.commit()?;
    print_stdout(&format_category_tree(&library))
}
