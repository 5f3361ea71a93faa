//! Invariants of the engine that hold for any script.

use hearken::{EngineSettings, Frame, Happening, Limits, Value};

use crate::support::measure::{measure_cents_error, measure_max_step, measure_peak, measure_rms, slice_seconds};
use crate::support::{EngineFixture, SAMPLE_RATE, create_project, get_live_bytes};

const BAND_MEMBERS: &str = r#"
    source lute = "StringSynth" -> Master;
    source kit = "Takim" -> Master;
    filter hall = "Reverb";
    event Init() {
        lute.AddFilter(hall);
        while (true) { lute.NoteOn(Random(40, 80)); kit.NoteOn(Random(35, 50)); next = Random(1::ms, 30::ms); }
    }"#;

fn create_fixture(members: &str, settings: EngineSettings) -> EngineFixture {
    let compiled =
        create_project(&[]).embed("a.gaf", &format!("soundobject {{ {members} }}")).compile("a.gaf").unwrap();
    EngineFixture::from_compiled(&compiled, settings)
}

#[test]
fn callback_size_does_not_change_samples() {
    let render_in_chunks = |sizes: &[usize]| {
        let mut fixture = EngineFixture::new(BAND_MEMBERS);
        let mut frames = Vec::new();
        fixture.engine.update();
        for size in sizes.iter().cycle() {
            let start = frames.len();
            frames.resize((start + size).min(24_000), [f32::NAN; 2]);
            fixture.renderer.render(&mut frames[start..]);
            if frames.len() == 24_000 {
                break;
            }
        }
        frames
    };
    let expected = render_in_chunks(&[24_000]);
    assert!(measure_peak(expected.as_flattened()) > 0.1);
    for sizes in [&[1][..], &[279], &[1056], &[7, 640, 63, 1, 2049]] {
        assert!(render_in_chunks(sizes) == expected, "{sizes:?}");
    }
}

#[test]
fn engines_in_one_process_are_independent() {
    let text = format!("shared float tension; soundobject {{ on changed(tension) {{ lute.Stop(); }} {BAND_MEMBERS} }}");
    let compiled = create_project(&[]).embed("a.gaf", &text).compile("a.gaf").unwrap();
    let expected = EngineFixture::from_compiled(&compiled, EngineSettings::default()).render_left(0.5);
    let [mut first, mut second] =
        [1, 2].map(|seed| EngineFixture::from_compiled(&compiled, EngineSettings { seed, ..Default::default() }));
    let mut interleaved = first.render_left(0.25);
    assert_ne!(second.render_left(0.25), interleaved);
    second.engine.set_global("tension", 1.0).unwrap();
    second.render_left(0.25);
    interleaved.extend(first.render_left(0.25));
    assert!(interleaved == expected);
}

#[test]
fn update_with_20000_commands_takes_effect_in_one_block() {
    let mut fixture = create_fixture("output event Mark(); event Hit() { send Mark; }", EngineSettings::default());
    for start_frame in [0, 896] {
        for _ in 0..20_000 {
            fixture.start_event("Hit", &[]);
        }
        fixture.render_left(1.0 / 60.0);
        assert_eq!(fixture.reports.len(), 20_000);
        assert!(fixture.reports.drain(..).all(|report| report.frame.0 == start_frame));
    }
}

#[test]
fn beats_do_not_drift_in_an_hour_at_133_bpm() {
    let members = "output event Beat(); event Init() { SetTempo(133); while (true) { send Beat; next = 1::beat; } }";
    let mut fixture = create_fixture(members, EngineSettings { is_audible: false, ..Default::default() });
    let mut frames = vec![[0.0; 2]; 48_000];
    for _ in 0..3600 {
        fixture.reports.extend(fixture.engine.update());
        fixture.renderer.render(&mut frames);
    }
    assert!(fixture.reports.len() > 7970);
    for (beat, report) in (0..).zip(&fixture.reports) {
        assert!((report.frame.0 as f64 - f64::from(beat) * 60.0 / 133.0 * SAMPLE_RATE).abs() <= 0.5001, "beat {beat}");
    }
}

#[test]
fn runaway_thread_faults_without_affecting_other_threads() {
    let expected = EngineFixture::new(BAND_MEMBERS).render_left(0.3);
    for runaway in ["while (true) { }", "while (true) { next = 0::ms; }", "spawn Bad; spawn Bad;", "spawn Bad;"] {
        let mut fixture = EngineFixture::new(&format!("\nevent Bad() {{ {runaway} }} {BAND_MEMBERS}"));
        fixture.start_event("Bad", &[]);
        assert!(fixture.render_left(0.3) == expected, "{runaway}");
        assert_eq!(fixture.get_faults().iter().map(|(line, _)| *line).collect::<Vec<_>>(), [2], "{runaway}");
        assert_eq!(fixture.engine.thread_count(), 1);
    }
}

#[test]
fn custom_limits_apply_at_their_boundaries() {
    let members = "function Recurse(integer n) { if (n > 1) Recurse(n - 1); } event Sleep() { next = 1::s; }
        event Deep(integer n) { Recurse(n); }
        event Many(integer n) { for (integer i = 0; i < n; i++) spawn Sleep; }
        event Long(integer n) { for (integer i = 0; i < n; i++) { } }";
    let limits = Limits { threads: 10, depth: 20, budget: 1000 };
    for (event, allowed, rejected, message) in
        [("Deep", 20, 21, "20 deep"), ("Many", 9, 10, "10 threads"), ("Long", 300, 1000, "budget")]
    {
        let collect_faults = |count: i64| {
            let mut fixture = create_fixture(members, EngineSettings { limits, ..Default::default() });
            fixture.start_event(event, &[count.into()]);
            fixture.render_left(0.01);
            fixture.get_faults()
        };
        assert_eq!(collect_faults(allowed), []);
        assert!(collect_faults(rejected)[0].1.contains(message));
    }
}

#[test]
fn output_event_reports_its_frame_and_arguments() {
    let mut fixture = EngineFixture::new(
        "output event Rang(integer n, duration d); event Ring(integer n) { next = 333::samples; send Rang(n, 2::s); }",
    );
    let cue = fixture.objects[0].script().start_cue("Ring", &[7.into()]).unwrap();
    fixture.objects[0].cue(Frame(5000), &cue);
    fixture.render_left(0.2);
    let arguments = vec![Value::Integer(7), hearken::Duration::seconds(2.0).into()];
    assert_eq!(fixture.reports[0].what, Happening::Event { name: "Rang".into(), arguments });
    assert_eq!(fixture.reports[0].frame, Frame(5333));
}

#[test]
fn command_flood_is_applied_in_order_without_loss() {
    let mut fixture = EngineFixture::new(
        r#"shared integer x; integer ticks; source s = "sine" -> Master;
           event Tick() { ticks++; } event Halt() { s.Stop(); Print(x, ticks); }"#,
    );
    for value in 1..=100_000 {
        fixture.set_variable("x", value);
        fixture.start_event("Tick", &[]);
    }
    fixture.start_event("Halt", &[]);
    let audio = fixture.render_left(0.5);
    assert_eq!((fixture.get_prints(), fixture.engine.lost_count()), (vec!["100000 100000".to_owned()], 0));
    assert_eq!(measure_peak(slice_seconds(&audio, 0.4, 0.5)), 0.0);
}

#[test]
fn creating_and_dropping_objects_leaks_no_memory() {
    let mut fixture =
        EngineFixture::new(r#"source s = "sine" -> Master; event Init() { while (true) { next = 1::s; } }"#);
    let script = fixture.objects.remove(0).script().clone();
    let mut measure_after_churn = |round_count| {
        for _ in 0..round_count {
            for _ in 0..200 {
                drop(fixture.engine.create(&script).unwrap());
            }
            fixture.render_left(0.06);
            fixture.reports.clear();
        }
        fixture.render_left(0.2);
        assert_eq!((fixture.engine.voice_count(), fixture.engine.thread_count()), (0, 0));
        get_live_bytes()
    };
    let initial_bytes = measure_after_churn(20);
    let leaked_bytes = measure_after_churn(480) - initial_bytes;
    assert!(leaked_bytes < 1 << 16, "leaked {leaked_bytes} bytes");
}

#[test]
fn dropped_object_runs_release_fades_out_and_reports_gone() {
    let mut fixture =
        EngineFixture::new(r#"source s = "sine" -> Master; event Release() { next = 100::ms; Print("bye"); }"#);
    fixture.render_left(0.1);
    fixture.objects.clear();
    let audio = fixture.render_left(0.4);
    assert!(measure_rms(slice_seconds(&audio, 0.0, 0.1)) > 0.3 && measure_peak(slice_seconds(&audio, 0.2, 0.4)) == 0.0);
    assert!(measure_max_step(&audio) < 0.01);
    assert_eq!((fixture.get_prints().len(), &fixture.reports[1].what), (1, &Happening::Gone));
}

#[test]
fn built_in_string_is_within_two_cents() {
    for pitch in [33, 45, 69, 88] {
        let audio = EngineFixture::new(&format!(
            r#"source s = "StringSynth" -> Master; event Init() {{ s.NoteOn({pitch}); }}"#
        ))
        .render_left(0.6);
        let cents = measure_cents_error(slice_seconds(&audio, 0.1, 0.6), 440.0 * (f64::from(pitch - 69) / 12.0).exp2());
        assert!(cents.abs() < 2.0, "note {pitch} is {cents} cents off");
    }
}
