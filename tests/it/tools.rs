//! The editor components: patch graphs, tables, documents and the inspection of objects.

use std::path::Path;

use hearken::tools::{
    ConflictResolution, Document, DocumentError, Drafts, InletSource, PatchGraph, PatchGraphError, PortDirection,
    Socket, TableEditError, TableEditor,
};
use hearken::{Chance, Decibels, Duration, Library, Value};

use crate::support::{EngineFixture, list_files};

fn create_graph(text: &str) -> PatchGraph {
    PatchGraph::new(Path::new("missing/Test.gpo"), text, &Library::standard(), &Drafts::new()).unwrap()
}

fn format_patch(statements: &str) -> String {
    format!("patch Test {{\n  input midi keys;\n  output audio out;\n  note = Note(keys);\n{statements}\n}}\n")
}

fn collect_comments(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| Some(line.split_once("//")?.1)).collect()
}

fn create_csv_editor(text: &str) -> TableEditor {
    TableEditor::new(Path::new("weights.csv"), text).unwrap()
}

#[test]
fn nested_node_is_hoisted_when_it_gains_second_consumer_or_loses_only_consumer() {
    let statements = "  // Dark.\n  out = LowPass(Saw(note.frequency), (Lfo(2.0) + 2.0) * 300.0); // Yes.";
    let mut graph = create_graph(&format_patch(statements));
    let error = graph.connect(&Socket::new("out/in/in", 0), &Socket::new("out/in/cutoff/a", 0)).unwrap_err();
    assert!(matches!(error, PatchGraphError::Compile { .. }), "{error}");
    graph.connect(&Socket::new("out/in/cutoff/a", 0), &Socket::new("out/in", 2)).unwrap();
    graph.disconnect(&Socket::new("out/in", 0)).unwrap();
    let expected = "  lfo = Lfo(2.0);\n  saw = Saw(note.frequency);\n  // Dark.\n  \
                    out = LowPass(0.0, (lfo + 2.0) * 300.0, resonance: lfo); // Yes.";
    assert_eq!(graph.text(), format_patch(expected));
    assert_eq!(graph.remap_key("out/in/in"), "saw");
}

#[test]
fn removing_argument_preserves_meaning_of_later_arguments() {
    let statement = "  out = Noise() * Adsr(note.gate, (1::ms), 2::ms, 0.5, release: 4::ms,);";
    let mut graph = create_graph(&format_patch(statement));
    graph.disconnect(&Socket::new("out/in/b", 1)).unwrap();
    graph.set_value(&Socket::new("out/in/b", 1), "9::ms").unwrap();
    let expected = "  out = Noise() * Adsr(note.gate, decay: 2::ms, sustain: 0.5, release: 4::ms, attack: 9::ms,);";
    assert_eq!(graph.text(), format_patch(expected));
}

#[test]
fn invalid_graph_edits_return_typed_errors_and_preserve_text() {
    use PatchGraphError::{InletNotFound, InvalidExpression, NodeNotFound, NodeTypeNotFound, OutletNotFound};
    let text = format_patch("  out = Sine(note.frequency);");
    let mut graph = create_graph(&text);
    let inlet = Socket::new("out/in", 0);
    assert!(matches!(graph.set_value(&inlet, "1.0); _more = (2.0"), Err(InvalidExpression { .. })));
    assert!(matches!(graph.connect(&Socket::new("note", 99), &inlet), Err(OutletNotFound(_))));
    assert!(matches!(graph.disconnect(&Socket::new("out", 1)), Err(InletNotFound(_))));
    assert!(matches!(graph.remove_node("missing"), Err(NodeNotFound { .. })));
    assert!(matches!(graph.add_node("Missing"), Err(NodeTypeNotFound { .. })));
    assert_eq!(graph.text(), text);
}

#[test]
fn added_ports_follow_existing_ports_and_get_unique_names() {
    let mut graph = create_graph("patch Test {\n  input midi keys;\n  output audio out;\n  out = 0.0;\n}\n");
    assert_eq!(graph.add_port(PortDirection::Input, "trigger", "Hard Hit").unwrap(), "hard_hit");
    assert_eq!(graph.add_port(PortDirection::Output, "float", "out").unwrap(), "out_2");
    let expected = "patch Test {\n  input midi keys;\n  input trigger hard_hit;\n  output audio out;\n  \
                    output float out_2;\n  out = 0.0;\n  out_2 = 0.0;\n}\n";
    assert_eq!(graph.text(), expected);
}

#[test]
fn random_edits_of_built_in_patches_take_effect_and_preserve_comments() {
    let mut rng = Chance::new(3);
    let mut pick_index = |count: usize| (rng.fraction() * count as f64) as usize;
    let mut connection_count = 0;
    for path in list_files("patches", "gpo") {
        let original_text = std::fs::read_to_string(&path).unwrap();
        let mut graph = create_graph(&original_text);
        for _ in 0..12 {
            let node_count = graph.nodes().len();
            let previous_text = graph.text().to_owned();
            let was_valid = graph.compile().is_ok();
            let producer = graph.nodes()[pick_index(node_count)].clone();
            let consumer = graph.nodes()[pick_index(node_count)].clone();
            let outlet = Socket::new(&producer.key, pick_index(producer.outlets.len()));
            let inlet = Socket::new(&consumer.key, pick_index(consumer.inlets.len()));
            match pick_index(6) {
                0 if node_count > 6 => {
                    graph.remove_node(&consumer.key).unwrap();
                    assert_eq!(graph.nodes().len(), node_count - 1, "{previous_text}\n{}", graph.text());
                }
                1 => {
                    let type_index = pick_index(graph.node_types().len());
                    let type_name = graph.node_types().keys().nth(type_index).unwrap().clone();
                    let key = graph.add_node(&type_name).unwrap();
                    assert_eq!(graph.find_node(&key).unwrap().title, type_name);
                }
                _ if graph.connect(&outlet, &inlet).is_ok() => {
                    let consumer = graph.find_node(&graph.remap_key(&consumer.key)).unwrap();
                    let expected = InletSource::Connection(Socket::new(graph.remap_key(&producer.key), outlet.index));
                    assert_eq!(consumer.inlets[inlet.index].source, expected, "{}", graph.text());
                    assert_eq!(graph.nodes().len(), node_count);
                    assert!(!was_valid || graph.compile().is_ok(), "{}", graph.text());
                    connection_count += 1;
                }
                _ => assert_eq!(graph.text(), previous_text),
            }
            assert_eq!(collect_comments(graph.text()), collect_comments(&original_text), "{}", path.display());
        }
    }
    assert!(connection_count > 50, "{connection_count}");
}

#[test]
fn weight_is_written_in_number_format_of_table() {
    for (text, expected_text) in [
        ("Odds\n\nstep,a,b\n1/16,0.5,0.5\n2/16, 0.1, 0.9\n", "Odds\n\nstep,a,b\n1/16,0.5,0.5\n2/16, 0.1, 0.25\n"),
        ("0,5;0,5\n0,1;0,9", "0,5;0,5\n0,1;0,25"),
        ("x,\"a,\nb\",c\nup,\"0,5\",1\ndown,1,1\n", "x,\"a,\nb\",c\nup,\"0,5\",1\ndown,1,\"0,25\"\n"),
        ("50%\t50%\n10%\t90%\n", "50%\t50%\n10%\t25%\n"),
        ("0.5,0.5\n0.1\n", "0.5,0.5\n0.1,0.25\n"),
    ] {
        let mut table = create_csv_editor(text);
        table.set_weight(1, 1, 0.25).unwrap();
        assert_eq!(table.text(), expected_text);
        assert_eq!(table.weights()[3], 0.25);
    }
}

#[test]
fn edited_first_column_is_not_parsed_as_row_labels() {
    let mut table = create_csv_editor("1,5\n7,5\n");
    table.set_weight(1, 0, 2.0).unwrap();
    assert_eq!(table.weights(), [1.0, 5.0, 2.0, 5.0]);
}

#[test]
fn quote_inside_row_label_does_not_shift_cells() {
    let mut table = create_csv_editor("5\" pipe,0.5,0.5\n6\" pipe,0.5,0.5\n");
    table.set_weight(0, 1, 0.25).unwrap();
    assert_eq!(table.weights(), [0.5, 0.25, 0.5, 0.5]);
}

#[test]
fn negative_weight_and_missing_cell_are_rejected() {
    let mut table = create_csv_editor("1,5\n7,5\n");
    assert!(matches!(table.set_weight(1, 1, -1.0), Err(TableEditError::Parse(_))));
    assert!(matches!(table.set_weight(2, 0, 1.0), Err(TableEditError::OutOfRange { row: 2, row_count: 2, .. })));
    assert_eq!(table.text(), "1,5\n7,5\n");
}

#[test]
fn saving_preserves_bytes_of_unchanged_lines() {
    let encode_utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(Vec<u8>, Vec<u8>); 3] = [
        ("é\r\nb\nc\rd".into(), "é\r\nB\r\nB\r\nc\rd".into()),
        ("\u{feff}é\nb\nc\nd".into(), "\u{feff}é\nB\nB\nc\nd".into()),
        (encode_utf16("é\r\nb\r\nc\r\nd"), encode_utf16("é\r\nB\r\nB\r\nc\r\nd")),
    ];
    for (original_bytes, expected_bytes) in cases {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file.gaf");
        std::fs::write(&path, &original_bytes).unwrap();
        let mut document = Document::open(&path).unwrap();
        document.save().unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), original_bytes);
        document.set_text(&document.text().replace('b', "B\nB"));
        document.save().unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), expected_bytes);
    }
}

#[test]
fn document_is_modified_while_its_file_is_missing() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("file.gaf");
    assert!(matches!(Document::open(&path), Err(DocumentError::Read { .. })));
    std::fs::write(&path, "one").unwrap();
    let mut document = Document::open(&path).unwrap();

    std::fs::remove_file(&path).unwrap();
    document.refresh().unwrap();
    assert!(document.is_modified());
    assert_eq!(document.text(), "one");

    std::fs::write(&path, "three").unwrap();
    document.refresh().unwrap();
    assert!(!document.is_modified());
    assert_eq!(document.text(), "three");
}

#[test]
fn conflict_blocks_saving_and_undo_restores_rejected_version() {
    for (resolution, selected_text, rejected_text) in [
        (ConflictResolution::KeepLocal, "local", "external"),
        (ConflictResolution::AcceptExternal, "external", "local"),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file.gaf");
        std::fs::write(&path, "base").unwrap();
        let mut document = Document::open(&path).unwrap();
        document.set_text("local");
        std::fs::write(&path, "external").unwrap();
        assert!(matches!(document.save(), Err(DocumentError::Conflict { .. })));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "external");

        document.resolve_conflict(resolution);
        document.save().unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), selected_text);
        document.undo();
        assert_eq!(document.text(), rejected_text);
    }
}

#[test]
fn inspection_reports_tuned_values_and_peak_level() {
    let patch = "patch Tone { input decibels size = -20::dB; output audio out; output float twice;
        out = Sine(500.0) * size; twice = 2.0 * size; }";
    let script = r#"soundobject A { source tone = "Tone" -> Master; source spare[2] = "Lead" -> Master; duration gap = 1::s;
        event Init() { next = 9::s; } }"#;
    let mut fixture = EngineFixture::from_source(script, &[("Tone.gpo", patch)]);
    let object_id = fixture.objects[0].id();
    let monitor = fixture.engine.monitor("Master").unwrap();
    let tuned_values: [(&str, Value); 4] = [
        ("spare[1].brightness", 0.75.into()),
        ("gap", Duration::seconds(0.25).into()),
        ("tone.size", Decibels(0.0).into()),
        ("channel tone.pan", 0.5.into()),
    ];
    let other_values: [(&str, Value); 2] = [("tone.twice", 2.0.into()), ("spare[0].brightness", 0.5.into())];
    for (name, value) in &tuned_values {
        fixture.engine.tune(object_id, name, value).unwrap();
    }
    fixture.engine.tune(object_id, "channel tone.gain", &Decibels(-12.0).into()).unwrap();
    assert!(fixture.engine.tune(object_id, "tone.twice", &1.0.into()).is_err(), "an output is read-only");
    assert!(fixture.engine.tune(object_id, "gap", &true.into()).is_err(), "a duration is not a bool");

    let mut samples = Vec::new();
    let mut inspection = None;
    for _ in 0..5 {
        samples.extend(fixture.render_left(0.1));
        inspection = fixture.engine.inspect(object_id).or(inspection);
    }
    let inspection = inspection.unwrap();
    for (name, expected_value) in tuned_values.into_iter().chain(other_values) {
        let index = inspection.dials.iter().position(|parameter| parameter.name == name).unwrap();
        assert_eq!(inspection.values[index], expected_value, "{name}");
    }
    let (_, Decibels(peak_db)) = inspection.peaks[0];
    assert!((peak_db + 12.0).abs() < 0.05, "{:?}", inspection.peaks);
    assert_eq!(inspection.thread_count, 1);
    assert_eq!(inspection.threads[0].line, 2);
    assert!(monitor.take(samples.len()).map(|[left, _]| left).eq(samples));
}
