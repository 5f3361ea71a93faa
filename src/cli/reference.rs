//! `hearken reference`: generates the manual's page of built-ins from the compiler's declarations.

use hearken_compiler::SoundAsset;
use hearken_project::BUILT_IN_PATCHES;
use hearken_script::ir::built_in::{mix, sound, units};
use hearken_script::ir::declarations::Signature;
use hearken_script::ir::unit::UnitDeclaration;

use crate::{Library, LoadError, Project};

/// The Markdown of a signature and of its description.
type Row = (String, String);

fn format_table(rows: impl IntoIterator<Item = Row>) -> String {
    let mut table = "| Signature | Description |\n|---|---|\n".to_owned();
    for (signature, description) in rows {
        table += &format!("| {signature} | {} |\n", description.replace('|', "\\|"));
    }
    table
}

/// Consecutive signatures with equal descriptions share a row.
fn format_section(heading: &str, introduction: &str, signatures: &[Signature]) -> String {
    let rows = signatures.chunk_by(|first, second| first.doc == second.doc).map(|group| {
        let lines: Vec<_> = group.iter().map(|signature| format!("`{signature}`")).collect();
        (lines.join("<br>"), group[0].doc.clone())
    });
    format!("\n## {heading}\n\n{introduction}\n\n{}", format_table(rows))
}

fn describe_unit(unit: &UnitDeclaration) -> Row {
    (format!("`{}` returns `{}`", unit.format_call(), unit.format_result()), unit.doc.to_owned())
}

/// The row has the patch's ports, and the comment on the first line of its text.
fn describe_patch(name: &str, text: &str) -> Result<Row, LoadError> {
    let (asset, _) = Project::new().embed(format!("{name}.gpo"), text).load_sound(name.as_ref())?;
    let SoundAsset::Patch(plan) = asset else { return Ok(Row::default()) };
    let keyword = if plan.inputs.is_empty() { "source" } else { "filter" };
    let ports: String =
        plan.ports.iter().filter(|port| port.controller.is_none()).map(|port| format!("<br>`{port}`")).collect();
    let summary = text.lines().next().unwrap_or_default().trim_start_matches("// ");
    Ok((format!("`{keyword} \"{name}\"`{ports}"), summary.to_owned()))
}

pub fn generate_reference() -> Result<String, LoadError> {
    let library = Library::standard();
    let mut page =
        "# Built-ins\n\n`hearken reference` generates this page from the compiler's declarations.\n".to_owned();
    let mut add_section = |heading: &str, introduction: &str, signatures: &[Signature]| {
        page += &format_section(heading, introduction, signatures);
    };
    add_section(
        "Functions",
        "`Print(…)` accepts any number of values of any type, and separates them with spaces.",
        &[library.functions.clone(), sound::clock_functions()].concat(),
    );
    add_section(
        "Channels",
        "A source that feeds a channel also has `AddFilter` and the methods that follow it in this table.",
        &sound::channel_methods(&[]),
    );
    add_section(
        "Sources",
        "Every source has these methods. A patch also has a method for each of its ports.",
        &sound::common_source_methods(),
    );
    add_section(
        "Audio files",
        "A source that plays audio files has these methods. `Trigger`, `NoteOn` and `NoteOff` also apply to a patch's ports.",
        &sound::audio_methods(),
    );
    add_section("Keyboards", "A patch with a `midi` port has these methods.", &sound::midi_control_methods());
    add_section("Voice", "A handle to one note or trigger.", &sound::voice_methods());
    add_section("Percept", "The parameter of `event Heard`.", &library.percept_methods);
    add_section(
        "Buses",
        "Each effect of a bus also has a setter for each port, such as `Sfx.water.SetAmount(0.5)`.",
        &mix::bus_methods(&[], 0),
    );
    add_section(
        "Snapshots",
        "Snapshots are blended in the order of their declarations, each over the earlier ones.",
        &mix::snapshot_methods(0),
    );
    for native_type in &library.types {
        add_section(native_type.name, native_type.doc, &native_type.methods);
    }

    let patch_rows: Vec<_> =
        BUILT_IN_PATCHES.iter().map(|(name, text)| describe_patch(name, text)).collect::<Result<_, _>>()?;
    page += &format!("\n## Patches\n\n{}", format_table(patch_rows));
    page += "\n## Units\n\nTimes are in seconds, and frequencies are in hertz. \
        The type `number` is `float` if all inputs are `float`, and otherwise `audio`.\n";
    for (heading, units) in units::GROUPS {
        page += &format!("\n### {heading}\n\n{}", format_table(units.iter().map(describe_unit)));
    }
    Ok(page)
}
