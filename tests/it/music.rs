//! Musical time, Markov chains, and composition under constraints.

use std::collections::HashSet;

use hearken::{Clock, EngineSettings, Happening, Project, SampleRate};
use proptest::prelude::*;

use crate::support::measure::*;
use crate::support::temp_dir::TempProject;
use crate::support::{EngineFixture, SAMPLE_RATE, create_seeded_config, get_repository_path, list_files};

/// The pitch classes of C major.
const MAJOR_SCALE: [i64; 7] = [0, 2, 4, 5, 7, 9, 11];

/// Renders `seconds`, asserts that there is no fault, and returns all integers that the script printed.
fn collect_printed_integers(fixture: &mut EngineFixture, seconds: f64) -> Vec<i64> {
    fixture.render_left(seconds);
    assert_eq!(fixture.get_faults(), []);
    fixture.get_prints().iter().flat_map(|line| line.split(' ')).map(|word| word.parse().unwrap()).collect()
}

/// Applies Pearson's chi-squared test at the 0.1% level to `draws`, given the `(state, probability)` of up to four
/// states. A state that `distribution` does not list must never occur.
#[track_caller]
fn assert_distribution(draws: impl Iterator<Item = i64>, distribution: &[(i64, f64)]) {
    /// The critical value for each number of degrees of freedom.
    const CRITICAL_VALUES: [f64; 4] = [1e-9, 10.83, 13.82, 16.27];

    let draws: Vec<i64> = draws.collect();
    assert!(draws.len() > 500, "only {} draws", draws.len());
    assert!(draws.iter().all(|draw| distribution.iter().any(|(state, _)| state == draw)));
    let mut chi_squared = 0.0;
    for (state, probability) in distribution {
        let observed_count = draws.iter().filter(|draw| *draw == state).count() as f64;
        let expected_count = probability * draws.len() as f64;
        chi_squared += (observed_count - expected_count).powi(2) / expected_count;
    }
    assert!(chi_squared <= CRITICAL_VALUES[distribution.len() - 1], "χ² is {chi_squared} for {distribution:?}");
}

/// Runs the script statements `setup`, and returns 24,000 values of `expression`.
fn collect_draws(project: &TempProject, members: &str, setup: &str, expression: &str) -> Vec<i64> {
    let mut fixture = project.create_engine(&format!(
        "{members} event Init() {{ {setup} while (true) {{ Print({expression}); next = 1::samples; }} }}"
    ));
    collect_printed_integers(&mut fixture, 0.5)
}

/// Returns the draw that follows each occurrence of `history`.
fn find_successors<'a>(draws: &'a [i64], history: &'a [i64]) -> impl Iterator<Item = i64> {
    let matches = draws.windows(history.len() + 1).filter(move |window| window.starts_with(history));
    matches.map(|window| window[history.len()])
}

#[test]
fn second_order_chains_follow_their_tables_and_back_off() {
    let project = TempProject::new();
    let members = "MarkovMatrix<integer> m = [[1, 9], [3, 1], [1, 1], [0, 0]];";
    let draws = collect_draws(&project, members, "", "m.ChooseNext()");
    for (history, probability) in [([0, 0], 0.1), ([0, 1], 0.75), ([1, 0], 0.5), ([1, 1], 0.5)] {
        assert_distribution(find_successors(&draws, &history), &[(0, probability), (1, 1.0 - probability)]);
    }

    project.write_file("a.markov", "markov 1 intervals\n-2 5 -> -2:3 7:1\n5 -2 -> 5\n7 5 -> 5\n5 7 -> 5\n");
    let draws = collect_draws(&project, r#"MarkovMatrix<integer> m = "a.markov";"#, "", "m.ChooseNext()");
    assert_distribution(find_successors(&draws, &[-2, 5]), &[(-2, 0.75), (7, 0.25)]);
    // The history `5 5` is not in the table, so the chain backs off to all histories that end in 5.
    assert_distribution(find_successors(&draws, &[5, 5]), &[(-2, 0.6), (7, 0.2), (5, 0.2)]);
}

#[test]
fn chains_with_different_states_blend_by_weight() {
    let project = TempProject::new();
    project.write_file("a.markov", "markov 1 pitches\nC4 -> D4\nD4 -> C4");
    project.write_file("b.csv", ",C4,G4\nC4,0,1\nG4,1,0");
    project.write_file("c.markov", "markov 1 pitches\n60 -> 60:1 62:1");
    let members = r#"MarkovMatrix<integer> all[] = ["a.markov", "b.csv", "c.markov"]; MarkovMatrix<integer> m;"#;
    let setup = "for (integer i = 0; i < 3; i++) m.Add(all[i], i + 1); m.SetInput(C4);";
    let draws = collect_draws(&project, members, setup, "m.ChooseNext()");
    assert_distribution(find_successors(&draws, &[60]), &[(60, 3.0 / 12.0), (62, 5.0 / 12.0), (67, 4.0 / 12.0)]);
    assert_distribution(find_successors(&draws, &[67]), &[(60, 1.0)]);
}

#[test]
fn probability_vectors_of_different_sizes_interpolate_by_row() {
    let members =
        "ProbVector a = [[0.5, 0.2], [0, 0]]; ProbVector b = [[1, 2, 1]]; ProbVector v; ProbVecInterpolator i;";
    let draws = collect_draws(&TempProject::new(), members, "i.Interpolate(a, b, 0.4, v);", "v.Step()");
    assert_distribution(draws.iter().copied().step_by(2), &[(0, 0.4), (1, 0.2), (-1, 0.4)]);
    assert_distribution(draws.iter().copied().skip(1).step_by(2), &[(0, 0.1), (1, 0.2), (-1, 0.7)]);
}

#[test]
fn composer_samples_its_chain_conditioned_on_the_constraints() {
    let mut fixture = EngineFixture::new(
        r#"MarkovMatrix<integer> m = [[1, 2, 1], [0, 1, 3], [1, 1, 0]];
        Composer c;
        Phrase p = "C4 C4 C4";
        function integer ComposeMiddlePitch() { c.Compose(p); return p.Pitch(1); }
        event Init() {
            c.SetRange(0, 2); c.SetStyle(m); c.Fix(0, 0); c.Fix(-1, 2);
            while (true) { Print(ComposeMiddlePitch()); next = 2::ms; }
        }"#,
    );
    // The sequences 0 0 2, 0 1 2 and 0 2 2 have the probabilities 1/4 × 1/4, 2/4 × 3/4 and 0.
    let draws = collect_printed_integers(&mut fixture, 4.0);
    assert_distribution(draws.into_iter(), &[(0, 1.0 / 7.0), (1, 6.0 / 7.0)]);
}

/// Returns whether two voices, each given as two consecutive pitches, move in parallel fifths or octaves.
fn is_parallel_motion(first_voice: [i64; 2], second_voice: [i64; 2]) -> bool {
    let [interval, next_interval] = [0, 1].map(|index| (first_voice[index] - second_voice[index]).abs() % 12);
    let both_move = first_voice[0] != first_voice[1] && second_voice[0] != second_voice[1];
    both_move && interval == next_interval && [0, 7].contains(&interval)
}

/// Returns whether `pitch` belongs to the triad on a zero-based `degree` of C major.
fn is_in_triad(pitch: i64, degree: usize) -> bool {
    [0, 2, 4].iter().any(|offset| MAJOR_SCALE[(degree + offset) % 7] == pitch % 12)
}

proptest! {
    #![proptest_config(create_seeded_config(40))]

    #[test]
    fn composer_satisfies_all_constraints_whenever_a_solution_exists(
        min_pitch in 55..66_i64,
        pitch_span in 0..10_i64,
        max_leap in 0..6_i64,
        last_pitch in 58..70_i64,
        degrees in [0..7_usize, 0..7_usize],
        bass in [40..48_i64, 40..48, 40..48, 40..48],
    ) {
        let max_pitch = min_pitch + pitch_span;
        let add_bass_notes = bass.map(|pitch| format!("bass.Add({pitch}, 1::beat, 90);")).concat();
        let [first_degree, second_degree] = degrees;
        let mut fixture = EngineFixture::new(&format!(
            r#"Composer c; Scale key; Chord h; Phrase bass; Phrase p = "C4 C4 C4 C4";
            event Init() {{
                {add_bass_notes}
                h.Build(key, {first_degree}, 3); c.AddChord(h, 0::beat);
                h.Build(key, {second_degree}, 3); c.AddChord(h, 2::beat);
                c.SetRange({min_pitch}, {max_pitch}); c.SetLargestLeap({max_leap});
                c.SetScale(key); c.SetAgainst(bass); c.Fix(-1, {last_pitch});
                for (integer i = 0; i < 20; i++) {{
                    if (c.Compose(p)) Print(p.Pitch(0), p.Pitch(1), p.Pitch(2), p.Pitch(3));
                }}
            }}"#
        ));
        let is_valid_pitch =
            |pitch: &i64| (min_pitch..=max_pitch).contains(pitch) && MAJOR_SCALE.contains(&(pitch % 12));
        let is_valid_step = |(step, bass_step): (&[i64; 2], &[i64; 2])| {
            (step[0] - step[1]).abs() <= max_leap && !is_parallel_motion(*step, *bass_step)
        };
        let is_valid_melody = |melody: &[i64]| {
            melody.iter().all(is_valid_pitch)
                && melody.array_windows().zip(bass.array_windows()).all(is_valid_step)
                && is_in_triad(melody[0], first_degree)
                && is_in_triad(melody[2], second_degree)
                && melody[3] == last_pitch
        };
        let pitches = collect_printed_integers(&mut fixture, 0.01);
        prop_assert!(pitches.chunks(4).all(is_valid_melody));

        // The three decimal digits of `index` enumerate the offsets of the three free pitches.
        let has_solution = (0..1000).any(|index| {
            is_valid_melody(&[min_pitch + index / 100, min_pitch + index / 10 % 10, min_pitch + index % 10, last_pitch])
        });
        prop_assert_eq!(pitches.len(), if has_solution { 80 } else { 0 });
    }

    #[test]
    fn voicings_satisfy_all_voice_leading_constraints(
        degrees in prop::collection::vec(0..7_usize, 8),
        max_leap in prop::sample::select(&[3, 7, 12][..]),
    ) {
        // Each chord prints its degree and four pitches. The last `Lead` has no solution, and must print nothing.
        let mut fixture = EngineFixture::new(&format!(
            "Voicing v; Scale key; Chord h; const integer degrees[] = {degrees:?};
            event Init() {{
                v.SetLargestLeap({max_leap});
                for (integer i = 0; i < 8; i++) {{
                    h.Build(key, degrees[i], 3);
                    if (v.Lead(h)) Print(degrees[i], v.Pitch(0), v.Pitch(1), v.Pitch(2), v.Pitch(3));
                }}
                v.SetVoices(4); v.SetRange(60, 65);
                if (v.Lead(h)) Print(0);
            }}"
        ));
        let values = collect_printed_integers(&mut fixture, 0.01);
        prop_assert!(values.len().is_multiple_of(5));
        let chords: Vec<_> = values.chunks(5).map(|record| (record[0] as usize, &record[1..])).collect();
        let min_chord_count = if max_leap == 12 { 8 } else { 1 };
        prop_assert!(chords.len() >= min_chord_count);
        for &(degree, pitches) in &chords {
            prop_assert!(pitches.iter().all(|pitch| is_in_triad(*pitch, degree) && (40..=76).contains(pitch)));
            prop_assert!(pitches.is_sorted_by(|a, b| a < b));
            prop_assert_eq!(pitches[0] % 12, MAJOR_SCALE[degree]);
            let pitch_classes: HashSet<_> = pitches.iter().map(|pitch| pitch % 12).collect();
            prop_assert_eq!(pitch_classes.len(), 3);
        }
        for [(_, from), (_, to)] in chords.array_windows() {
            for voice in 0..4 {
                prop_assert!((from[voice] - to[voice]).abs() <= max_leap);
                let motion = [from[voice], to[voice]];
                prop_assert!((0..voice).all(|lower| !is_parallel_motion(motion, [from[lower], to[lower]])));
            }
        }
    }
}

#[test]
fn script_threads_and_reported_beats_stay_synchronized_through_ramps_and_swing() {
    let mut fixture = EngineFixture::from_source(
        "soundobject A {
            clock Music;
            output event Tick();
            event Init() { while (true) { send Tick; next = 1::beat; } }
        }
        soundobject B {
            clock Music;
            output event Tick();
            event Init() { for (integer i = 0; true; i++) { if (i % 3 == 0) send Tick; next = 1::beat / 3; } }
        }
        soundobject Conductor {
            clock Music;
            event Init() {
                SetTimeSignature(3, 4);
                while (true) {
                    SetTempo(Random(200, 900), Random(0::s, 1::s));
                    SetSwing(Random(0.0, 0.6));
                    next = Random(10::ms, 700::ms);
                }
            }
        }",
        &[],
    );
    fixture.engine.follow_beats(Clock::Music);
    let mut beats = Vec::new();
    for _ in 0..600 {
        fixture.reports.extend(fixture.engine.update());
        beats.extend(fixture.engine.beats().iter().map(|beat| (beat.frame, beat.bar * 3 + i64::from(beat.beat))));
        fixture.renderer.render(&mut [[0.0; 2]; 800]);
    }
    assert!(beats.len() > 60);
    for object in &fixture.objects[..2] {
        let ticks = fixture.reports.iter().filter(|report| report.object == object.id());
        assert_eq!(ticks.map(|report| report.frame).zip(0..).collect::<Vec<_>>(), beats);
    }
}

#[test]
fn note_duration_matches_an_explicit_note_off() {
    let render_notes = |statements| {
        let members = format!(r#"source s = "Bass" -> Master; event Init() {{ next = 11::samples; {statements} }}"#);
        EngineFixture::new(&members).render_left(0.4)
    };
    let with_duration = render_notes("s.NoteOn(40, 90, 0.5::beat);");
    let with_note_off = render_notes("s.NoteOn(40, 90); next = 0.5::beat; s.NoteOff(40);");
    assert!(with_duration == with_note_off);
    assert_eq!(measure_peak(slice_seconds(&with_duration, 0.35, 0.4)), 0.0);
}

#[test]
fn every_music_script_plays_without_warnings_faults_or_clipping() {
    for path in list_files("scripts/music", "gaf").into_iter().filter(|path| !path.ends_with("playing.gaf")) {
        let compiled = Project::new().compile(&path).unwrap();
        let settings = EngineSettings { rate: SampleRate::new(16_000).unwrap(), ..Default::default() };
        let mut fixture = EngineFixture::from_compiled(&compiled, settings);
        let peak = measure_peak(&fixture.render_left(40.0));
        assert_eq!(compiled.warnings.to_string(), "", "{path:?}");
        assert_eq!(fixture.get_faults(), [], "{path:?}");
        assert_eq!(fixture.get_prints(), [""; 0], "{path:?}");
        assert!(fixture.get_notes().len() > 60, "{path:?}");
        assert!((0.1..0.99).contains(&peak), "{path:?} has a peak of {peak}");
    }
}

#[test]
fn adventure_score_changes_mood_on_the_next_bar_line() {
    let mut fixture = EngineFixture::from_path(get_repository_path("scripts/music/adventure.gaf"));
    for mood in ["Fighting", "Tense", "Exploring"] {
        fixture.render_left(4.0);
        fixture.set_variable("mood", mood);
    }
    fixture.render_left(4.0);
    assert_eq!(fixture.get_faults(), []);
    let mood_changes = fixture.reports.iter().filter(|report| matches!(report.what, Happening::Event { .. }));
    let times: Vec<_> = mood_changes.map(|report| report.frame.0 as f64 / SAMPLE_RATE).collect();
    assert_eq!(times.len(), 3);
    assert_near(times[0], 8.0 * 60.0 / 84.0, 1e-4);
    assert_near(times[1] - times[0], 60.0 / 112.0 + 7.0 * 60.0 / 140.0, 1e-4);
}
