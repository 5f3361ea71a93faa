//! `hearken trace`: prints the propagation result for pairs of positions.

use hearken_acoustics::{Bodies, Branch, Venue, Wave, Way};
use hearken_core::text::text_file::lowercase_extension;
use serde_json::{Value as Json, json};

use super::arguments::TraceArgs;
use super::{CliError, load_scene};
use crate::world::PropagationModel;
use crate::{Bands, Decibels, Degrees, Level, SampleRate};

/// The indices of the low, middle and high band whose levels the text output shows.
const SUMMARY_BANDS: [usize; 3] = [1, 5, 10];

pub fn describe_paths(args: &TraceArgs) -> Result<String, CliError> {
    let (level, default_model, bodies) = if lowercase_extension(&args.level) == "toml" {
        let scene = load_scene(&args.level, SampleRate::STANDARD)?;
        (scene.level, scene.propagation, scene.bodies)
    } else {
        let level = Level::load_with(&args.level, args.cell, &args.layers.to_walls())?;
        (Some(level), PropagationModel::default(), Vec::new())
    };
    let venue = Venue { level: level.as_ref(), bodies: &Bodies::new(bodies) };
    let mut model = match args.spacing {
        Some(metres) => Box::new(Wave::with_spacing(metres)),
        None => args.propagation.unwrap_or(default_model).create(),
    };
    let mut text = String::new();
    for &[from, to] in &args.pairs {
        let path = model.trace(venue, from, f64::INFINITY, &[to]).pop().map(|(_, path)| model.raised(path, args.rise));
        text += &match path {
            _ if args.json => format!("{}\n", convert_to_json(path)),
            Some(path) => format!("{from} to {to}: {}\n", format_path(&path)),
            None => format!("{from} to {to}: nothing arrives\n"),
        };
    }
    Ok(text)
}

/// Converts an energy ratio. JSON has no infinity, so 0 gives `None`.
fn to_decibels(energy_gain: f32) -> Option<f64> {
    (energy_gain > 0.0).then(|| Decibels::from_power(energy_gain.into()).0)
}

fn convert_to_json(path: Option<Way>) -> Json {
    let convert_band = |(band, frequency_hz): (usize, f32)| {
        json!({
            "hz": frequency_hz.round(),
            "direct_db": path.and_then(|path| to_decibels(path.direct.0[band])),
            "total_db": path.and_then(|path| to_decibels(path.total.0[band])),
        })
    };
    let convert_branch = |branch: Branch| {
        json!({
            "path_m": branch.metres,
            "bearing_deg": Degrees::of(branch.towards).0,
            "share": branch.share,
            "via": branch.via.map(|position| position.to_array()),
        })
    };
    let branches = path.iter().flat_map(|path| path.branches).filter(|branch| branch.share > 0.0);
    json!({
        "path_m": path.and_then(|path| path.path),
        "delay_s": path.map(|path| path.delay),
        "bearing_deg": path.map(|path| path.bearing.0),
        "spread": path.map(|path| path.spread),
        "decay_s": path.map(|path| path.decay),
        "branches": branches.map(convert_branch).collect::<Vec<_>>(),
        "bands": Bands::centres().0.into_iter().enumerate().map(convert_band).collect::<Vec<_>>(),
    })
}

fn format_path(path: &Way) -> String {
    let length = path.path.map_or_else(|| "only through walls or doors".to_owned(), |metres| format!("{metres:.1} m"));
    let format_level = |band: usize| {
        let level_db = to_decibels(path.total.0[band]).unwrap_or(f64::NEG_INFINITY);
        format!("{level_db:.0} dB at {:.0} Hz", Bands::centres().0[band])
    };
    let levels = SUMMARY_BANDS.map(format_level).join(", ");
    format!("{length}, {:.0} ms, from {:.0}°, spread {:.2}; {levels}", 1000.0 * path.delay, path.bearing.0, path.spread)
}
