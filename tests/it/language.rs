//! Runs each script in `tests/scripts`, and compares the result with the script's annotations.
//!
//! `// prints TEXT` comments give the expected output, in order. `// faults TEXT` marks the line of an expected fault,
//! and gives a fragment of its message.

use crate::support::temp_dir::TempProject;
use crate::support::{EngineFixture, list_files};

#[test]
fn scripts_print_and_fault_as_annotated() {
    for path in list_files("tests/scripts", "gaf") {
        let source = std::fs::read_to_string(&path).unwrap();
        let find_annotations =
            |marker| (1..).zip(source.lines()).filter_map(move |(line, text)| Some((line, text.split_once(marker)?.1)));
        let mut fixture = EngineFixture::from_path(&path);
        fixture.render_left(6.0);

        let faults = fixture.get_faults();
        let expected_faults: Vec<(u32, &str)> = find_annotations("// faults ").collect();
        assert_eq!(faults.len(), expected_faults.len(), "{}: {faults:#?}", path.display());
        for ((line, message), (expected_line, fragment)) in faults.iter().zip(expected_faults) {
            assert!(*line == expected_line && message.contains(fragment), "{}: {faults:#?}", path.display());
        }
        let expected_prints: Vec<&str> = find_annotations("// prints ").map(|(_, text)| text).collect();
        assert_eq!(fixture.get_prints(), expected_prints, "{}", path.display());
        assert!(!fixture.reports.is_empty(), "{} produced no reports", path.display());
    }
}

#[test]
fn enum_indexed_source_plays_its_own_takes_without_immediate_repeats() {
    let directory = TempProject::new();
    for (name, amplitude) in [("grass_1", 0.1), ("grass_2", 0.2), ("grass_3", 0.3), ("Stone_a", 0.5), ("Stone_b", 0.6)]
    {
        directory.write_wav(&format!("steps/{name}.wav"), 48_000, &[amplitude]);
    }
    let mut fixture = directory.create_engine(
        r#"enum Surface { Grass, Stone }
        shared Surface surface;
        source steps[Surface] = "steps/{}_*.wav" -> Master;
        event Init() { while (true) { steps[surface].Trigger(); next = 10::ms; } }"#,
    );
    for (surface, amplitudes) in [("Grass", &[0.1, 0.2, 0.3][..]), ("Stone", &[0.5, 0.6])] {
        fixture.set_variable("surface", surface);
        let clicks: Vec<f32> = fixture.render_left(1.0).into_iter().skip(480).filter(|sample| *sample != 0.0).collect();
        assert!(
            clicks.iter().all(|click| amplitudes.contains(click))
                && amplitudes.iter().all(|amplitude| clicks.contains(amplitude))
        );
        assert!(clicks.len() == 99 && clicks.windows(2).all(|pair| pair[0] != pair[1]));
    }
}

#[test]
fn looped_and_ended_handlers_run_on_time() {
    let directory = TempProject::new();
    let mut fixture = directory.write_wav("a.wav", 48_000, &[0.1; 9600]).create_engine(
        r#"source s = "a.wav" -> Master;
        event Init() { s.SetLoop(true); s.Trigger(); }
        on looped(s) { Print("looped", Round(now / 10::ms)); s.SetLoop(s.Loops() < 2); }
        on ended(s) { Print("end", Round(now / 10::ms)); }"#,
    );
    fixture.render_left(1.0);
    assert_eq!(fixture.get_prints(), ["looped 20", "looped 40", "end 60"]);
}

#[test]
fn large_function_keeps_its_variables_across_code_generation_batches() {
    let padding = format!("total = total /* {} */ + 1;", " ".repeat(70_000));
    let source = format!(
        "soundobject {{
            float start = Abs(-2.0);
            function integer Sum() {{ integer total = 1; {padding} integer late = 10; {padding} next = 1::ms; return total + late; }}
            event Init() {{ Print(Sum() + Round(start)); }}
        }}"
    );
    let mut fixture = EngineFixture::from_source(&source, &[]);
    fixture.render_left(0.01);
    assert_eq!(fixture.get_prints(), ["15"]);
}

#[test]
fn prefixed_string_has_escape_sequences_and_plain_string_has_none() {
    let mut fixture = EngineFixture::new(r#"event Init() { Print(e"a \"b\"\nc", "sfx\new\"); }"#);
    fixture.render_left(0.01);
    assert_eq!(fixture.get_prints(), ["a \"b\"\nc sfx\\new\\"]);
    let error = crate::support::create_project(&[("a.gaf", r#"soundobject { event Init() { Print("a \"b\""); } }"#)])
        .compile("a.gaf");
    assert!(error.unwrap_err().to_string().contains("escape sequences require the prefix `e`"));
}
