//! Waits that depend on bars, on the tempo, on global variables, and on the other threads of a busy object.

use hearken::{EngineSettings, Project};

use crate::support::EngineFixture;

fn run_script(source: &str, seconds: f64) -> Vec<String> {
    let mut fixture = EngineFixture::from_source(source, &[]);
    fixture.render_left(seconds);
    assert_eq!(fixture.get_faults(), [], "{source}");
    fixture.get_prints()
}

#[test]
fn wait_for_grid_line_follows_bar_reset_and_new_metre() {
    // A beat lasts 10 ms. The wait starts at beat 1, and the change occurs at beat 2.5.
    for (wait, change, expected) in [
        ("next = Until(1::bar);", "ResetBars();", "25 0"),
        ("duration gap = Align(1::bar); next = gap;", "SetTimeSignature(3, 4);", "25 0"),
        ("next = Until(2::bar);", "SetTimeSignature(3, 4);", "55 0"),
        ("next = Until(1::bar) + 1::beat;", "ResetBars();", "35 1"),
        ("next = Until(1::bar) - 1::beat;", "ResetBars();", "55 3"),
        ("next = 1.5::beat; next = Until(1::bar);", "SetTimeSignature(5, 4);", "75 0"),
        ("next = 3::beat;", "ResetBars();", "40 2"),
    ] {
        let source = format!(
            "soundobject {{
                event Init() {{ SetTempo(6000); spawn Sting; next = 2.5::beat; next = 0::s; {change} }}
                event Sting() {{ next = 1::beat; {wait} Print(Round(now / 1::ms), Round(Beat())); }}
            }}"
        );
        assert_eq!(run_script(&source, 0.1), [expected], "{wait} {change}");
    }
}

#[test]
fn condition_on_tempo_wakes_when_another_object_changes_it() {
    // The glide passes 200 beats a minute, at which a beat lasts 0.3 s, after 19.5 ms.
    for (condition, change, expected) in [
        ("Seconds(1::beat) < 0.3", "SetTempo(240);", "10"),
        ("1::beat < 300::ms", "SetTempo(240, 29.25::ms);", "30"),
        ("IsFast()", "SetTempo(240);", "10"),
        ("1::bar < 4::beat", "SetTimeSignature(3, 4);", "10"),
    ] {
        let source = format!(
            "function bool IsFast() {{ return Seconds(1::beat) < 0.3; }}
            soundobject A {{ event Init() {{ wait ({condition}); Print(Round(now / 1::ms)); }} }}
            soundobject B {{ event Init() {{ next = 10::ms; {change} }} }}"
        );
        assert_eq!(run_script(&source, 0.05), [expected], "{condition}");
    }
}

#[test]
fn many_waiting_threads_resume_on_time_in_busy_object() {
    for (condition, release) in [
        ("is_open", "is_open = true;"),
        ("flags[index]", "for (integer i = 0; i < 300; i++) { flags[i] = true; }"),
        ("Abs(level) > 1", "level = -2;"),
        ("HasAlarm()", "alarm = 1;"),
    ] {
        let source = format!(
            "shared integer alarm; shared integer tick_total;
            soundobject {{
                shared float level; bool is_open; bool flags[300]; integer resumed_count; integer tick_count;
                function bool HasAlarm() {{ return alarm > 0; }}
                event Block(integer index) {{ wait ({condition}); if (now == 50::ms) {{ resumed_count += 1; }} }}
                event Tick() {{ while (true) {{ tick_count += 1; tick_total += 1; next = 0.1::ms; }} }}
                event Init() {{
                    spawn Tick;
                    for (integer i = 0; i < 300; i++) {{ spawn Block(i); }}
                    next = 50::ms; {release} next = 1::ms; Print(resumed_count);
                }}
            }}"
        );
        // The budget suffices for about 100 evaluations of each condition, and `Tick` runs 500 times.
        let mut settings = EngineSettings::default();
        settings.limits.budget = 30_000;
        let compiled = Project::new().embed("a.gaf", &source).compile("a.gaf").unwrap();
        let mut fixture = EngineFixture::from_compiled(&compiled, settings);
        fixture.render_left(0.06);
        assert_eq!((fixture.get_prints(), fixture.get_faults()), (vec!["300".to_owned()], vec![]), "{condition}");
    }
}

#[test]
fn write_to_global_evaluates_only_conditions_that_read_it() {
    let source = "shared integer total; shared bool is_done;
        soundobject Writer { event Init() { for (integer i = 0; i < 20; i++) { next = 1::ms; total += 1; } is_done = true; } }
        soundobject Reader { event Init() { wait (total == 5); Print(total); } }
        soundobject Bystander {
            integer evaluation_count;
            function bool IsDone() { evaluation_count += 1; return is_done; }
            event Init() { wait (IsDone()); Print(evaluation_count); }
        }";
    // The first evaluation is repeated once, since the thread has run.
    assert_eq!(run_script(source, 0.05), ["5", "3"]);
}
