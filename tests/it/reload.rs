//! Hot reload of scripts and assets in objects that are playing.

use std::time::{Duration, Instant};

use hearken::{Happening, Hearken, LoadError, Options, Output, Report, UpdateError, Value};

use crate::support::measure::{generate_sine, measure_amplitude, measure_cents_error, measure_max_step, measure_peak};
use crate::support::temp_dir::TempProject;
use crate::support::{EngineFixture, create_project, list_files};

/// Replaces the script of the first object with one whose body is `members`.
fn reload_members(fixture: &mut EngineFixture, members: &str) {
    let new =
        create_project(&[("test.gaf", &format!("soundobject Test {{ {members} }}"))]).compile("test.gaf").unwrap();
    fixture.engine.reload(&fixture.objects[0].script().clone(), &new.scripts[0]).unwrap();
}

#[test]
fn reloaded_loop_keeps_its_timing_and_state() {
    let format_script = |text: &str| {
        format!(
            r#"integer count = 0;
            event Tick() {{ while (true) {{ count += 1; Print("{text}", count); next = 100::ms; }} }}"#
        )
    };
    let mut fixture = EngineFixture::new(&format_script("old"));
    fixture.start_event("Tick", &[]);
    fixture.render_left(0.25);
    reload_members(
        &mut fixture,
        &format!("float added = 1.0; event Other() {{ Print(added); }} {}", format_script("new")),
    );
    fixture.render_left(0.2);
    assert_eq!(fixture.get_prints(), ["old 1", "old 2", "old 3", "new 4", "new 5"]);
    assert!(
        fixture.reports.iter().zip(0..).all(|(report, tick)| report.frame.0 == tick * 4800),
        "{:?}",
        fixture.reports
    );
}

#[test]
fn reload_keeps_variables_with_matching_name_and_type_and_handles_stay_valid() {
    let show = "event Show() { Print(kept, retyped, edited); }";
    let mut fixture =
        EngineFixture::new(&format!("shared float kept = 1.0; shared float retyped = 1.0; integer edited = 1; {show}"));
    fixture.set_variable("kept", 0.25);
    fixture.set_variable("retyped", 0.5);
    fixture.render_left(0.1);
    reload_members(
        &mut fixture,
        &format!("event First() {{}} integer edited = 2; shared integer retyped = 7; shared float kept = 1.0; {show}"),
    );
    for _ in 0..2 {
        fixture.start_event("Show", &[]);
        fixture.render_left(0.1);
        fixture.set_variable("kept", 0.75);
    }
    assert_eq!(fixture.get_prints(), ["0.25 7 2", "0.75 7 2"]);
    assert_eq!(fixture.objects[0].get(fixture.objects[0].script().variable("kept").unwrap()), Some(Value::Float(0.75)));
}

#[test]
fn reload_crossfades_audio() {
    let format_script =
        |frequency: u32| format!(r#"source hum = "sine.gpo" -> Master; event Init() {{ hum.SetHertz({frequency}); }}"#);
    let mut fixture = EngineFixture::new(&format_script(110));
    let before = fixture.render_left(0.502);
    reload_members(&mut fixture, &format_script(220));
    let during = fixture.render_left(0.5);
    let after = fixture.render_left(0.5);
    assert!(measure_cents_error(&after, 220.0).abs() < 1.0 && measure_amplitude(&after, 110.0) < 1e-3);
    assert!(measure_max_step(&[&before[before.len() - 1..], &during].concat()) < 1.5 * measure_max_step(&after));
    assert!(during.chunks(480).all(|chunk| measure_peak(chunk) > 0.05));
    assert_eq!(fixture.engine.voice_count(), 1);
}

#[test]
fn any_script_reloads_as_any_other_without_allocation_and_is_released() {
    let paths = list_files("tests/scripts", "gaf").into_iter().chain(list_files("scripts", "gaf"));
    let compiled_files: Vec<_> = paths.map(|path| create_project(&[]).compile(path).unwrap()).collect();
    for (index, first) in compiled_files.iter().enumerate() {
        let mut fixture = EngineFixture::from_compiled(first, Default::default());
        let reloads = [0, 1, 7, 0].map(|offset| {
            fixture.render_left(0.13);
            fixture
                .engine
                .reload(&first.scripts[0], &compiled_files[(index + offset) % compiled_files.len()].scripts[0])
        });
        assert!(reloads[0].is_ok() && reloads[3].is_ok(), "{reloads:?}");
        fixture.render_left(0.13);
        let object_count = std::mem::take(&mut fixture.objects).len();
        fixture.render_left(12.0);
        let gone_count = fixture.reports.iter().filter(|report| report.what == Happening::Gone).count();
        assert_eq!(
            (gone_count, fixture.engine.thread_count(), fixture.engine.voice_count()),
            (object_count, 0, 0),
            "{first:?}"
        );
    }
}

/// Polls with updates of zero duration until `is_done`, which receives each update's errors. Times out after 60 s.
fn wait_until(game: &mut Hearken, mut is_done: impl FnMut(&mut Hearken, &[UpdateError]) -> bool) {
    let start = Instant::now();
    loop {
        let errors = game.update(0.0).troubles;
        if is_done(game, &errors) {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(60), "timed out waiting for the reload");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn create_watching_game() -> Hearken {
    Hearken::new(Options { output: Output::Stepped, watches: true, ..Options::default() }).unwrap()
}

#[test]
fn invalid_edit_keeps_old_code_running_until_it_is_fixed() {
    let directory = TempProject::new();
    let mut game = create_watching_game();
    let save_script = |line: &str| {
        directory
            .write_file("a.gaf", format!("soundobject {{ event Init() {{ while (true) {{ {line} next = 1::s; }} }} }}"))
    };
    let collect_prints = |game: &mut Hearken, update_count| {
        let reports = (0..update_count).flat_map(|_| game.update(0.1).reports);
        let to_print = |report: Report| match report.what {
            Happening::Print(text) => Some((report.frame.0, text)),
            _ => None,
        };
        reports.filter_map(to_print).collect::<Vec<_>>()
    };
    let compiled = game.load(save_script(r#"Print("old");"#).get_path("a.gaf")).unwrap();
    let _object = game.engine().create(&compiled.scripts[0]).unwrap();
    assert_eq!(collect_prints(&mut game, 5), [(0, "old".into())]);
    save_script(r#"Prnit("broken");"#);
    let is_typo = |error: &UpdateError| {
        matches!(error, UpdateError::Load(LoadError::Source(_))) && error.to_string().contains("Prnit")
    };
    wait_until(&mut game, |_, errors| errors.iter().any(is_typo));
    assert_eq!(collect_prints(&mut game, 10), [(48_000, "old".into())]);
    save_script(r#"Print("fixed");"#);
    wait_until(&mut game, |game, _| {
        let prints = collect_prints(game, 10);
        assert!(prints.len() == 1 && prints[0].0 % 48_000 == 0, "{prints:?}");
        prints[0].1 == "fixed"
    });
}

#[test]
fn watcher_reloads_patches_audio_and_tables() {
    let directory = TempProject::new();
    let mut game = create_watching_game();
    let format_patch = |frequency: u32| format!("patch Hum {{ output audio out; out = Sine({frequency}.0) * 0.2; }}");
    directory
        .write_file("hum.gpo", format_patch(100))
        .write_wav("loop.wav", 8000, &generate_sine(300.0, 0.1, 8000))
        .write_file("weights.csv", "1,0\n1,0\n");
    let script = r#"soundobject {
        source hum = "hum.gpo" -> Master;
        source tape = "loop.wav" -> Master;
        MarkovMatrix<integer> weights = "weights.csv";
        shared integer chosen = 0;
        event Init() { tape.SetLoop(true); tape.Trigger(gain: -12::dB); spawn Choose(); }
        event Choose() { while (true) { chosen = weights.ChooseNext(); next = 50::ms; } }
    }"#;
    let compiled = game.load(directory.write_file("a.gaf", script).get_path("a.gaf")).unwrap();
    let object = game.engine().create(&compiled.scripts[0]).unwrap();
    let wait_for_frequencies = |game: &mut Hearken, present: [f64; 2], absent: f64| {
        wait_until(game, |game, _| {
            game.update(0.2);
            let left: Vec<_> = game.audio().iter().map(|frame| frame[0]).collect();
            present.iter().all(|frequency| measure_amplitude(&left, *frequency) > 0.02)
                && measure_amplitude(&left, absent) < 1e-3
        })
    };
    wait_for_frequencies(&mut game, [100.0, 300.0], 1000.0);
    directory.write_file("hum.gpo", format_patch(1000));
    wait_for_frequencies(&mut game, [1000.0, 300.0], 100.0);
    directory.write_wav("loop.wav", 8000, &generate_sine(600.0, 0.2, 8000));
    wait_for_frequencies(&mut game, [1000.0, 600.0], 300.0);
    directory.write_file("weights.csv", "0, 1\n0, 1\n");
    let chosen = object.script().variable("chosen").unwrap();
    wait_until(&mut game, |game, _| {
        game.update(0.1).troubles.is_empty() && object.get(chosen) == Some(Value::Integer(1))
    });
}

#[test]
#[cfg(target_os = "linux")]
fn play_with_watch_reloads_saved_script() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let directory = TempProject::new();
    let save_script = |text: &str| {
        let body = format!(r#"while (true) {{ Print("{text}"); next = 50::ms; }}"#);
        directory.write_file("a.gaf", format!("soundobject {{ event Init() {{ {body} }} }}")).get_path("a.gaf")
    };
    let mut command = Command::new(crate::support::temp_dir::HEARKEN_BINARY);
    command
        .env("ALSA_CONFIG_PATH", "/dev/null")
        .args(["play", "--watch", "--duration", "60s"])
        .arg(save_script("before"));
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let seen = ["before", "afterwards"].map(|text| {
        let is_seen = lines.any(|line| line.contains(text));
        save_script("afterwards");
        is_seen
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(seen, [true; 2]);
}

#[test]
fn reload_keeps_pan_of_file_source() {
    let format_script = |unused: u32| {
        format!(
            r#"source tape = "a.wav" -> Master; integer unused = {unused};
            event PanRight() {{ tape.SetSoundPan(1.0); }} event Play() {{ tape.Trigger(); }}"#
        )
    };
    let directory = TempProject::new();
    let mut fixture =
        directory.write_wav("a.wav", 48_000, &generate_sine(300.0, 0.1, 48_000)).create_engine(&format_script(1));
    fixture.start_event("PanRight", &[]);
    fixture.render_left(0.1);
    let new = directory.create_engine(&format_script(2));
    fixture.engine.reload(&fixture.objects[0].script().clone(), new.objects[0].script()).unwrap();
    fixture.render_left(0.1);
    fixture.start_event("Play", &[]);
    let [left, right] = fixture.render_stereo(0.1).map(|channel| measure_amplitude(&channel, 300.0));
    assert!(right > 0.05 && left < 1e-4, "{left} {right}");
}
