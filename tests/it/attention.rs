//! Salience, attention and habituation: which sounds a listener notices.

use std::collections::BTreeSet;
use std::time::Duration;

use hearken::{
    Decibels, EmitterId, Identity, Inattention, Listener, News, Percept, Phase, Position, Relation, Sound, Verdict,
};
use proptest::prelude::*;

use crate::support::create_seeded_config;
use crate::support::hearing_fixture::{HearingFixture, create_known_sound, create_tone};
use crate::support::measure::assert_near;
use crate::support::temp_dir::TempProject;

/// Describes an 8 kHz tone with the tag `step`, whose emitter id equals `owner`.
fn create_owned_sound(owner: u64, group: &str) -> Sound {
    Sound {
        identity: Identity { owner: Some(owner), group: Some(group.into()) },
        tag: Some("step".into()),
        ..create_tone(owner, [1.0, 0.0], 60.0, 8000.0, 0.1)
    }
}

fn measure_salience(listener: Listener) -> f64 {
    HearingFixture::with_listener(listener, 1).hear_sound(create_owned_sound(1, "thieves")).unwrap().salience
}

#[test]
fn each_filter_reduces_salience_in_proportion_to_its_weight() {
    let create_listener = || Listener::at(Position::ZERO);
    let baseline = measure_salience(create_listener());
    for weight in [0.0, 0.5, 1.0] {
        // At 8 kHz, the loss at 50 years above the age of 18 is 0.003 × 50² percent (Calado 2017, Table 3.1).
        let aged = Listener { age: 68.0, age_weight: weight, ..create_listener() };
        assert_near(measure_salience(aged) / baseline, 1.0 - 0.075 * weight, 0.002);

        let focused = Listener { focus: 2.0, focus_weight: weight, ..create_listener() };
        assert_near(measure_salience(focused) / baseline, 1.0 - 0.25 * weight, 1e-6);

        let mut indifferent = Listener { relation_weight: weight, ..create_listener() };
        indifferent.group_relations.insert("thieves".into(), Relation::Unimportant);
        assert_near(measure_salience(indifferent) / baseline, 1.0 - 0.2 * weight, 1e-6);

        let mut fixture = HearingFixture::with_listener(Listener { masking_weight: weight, ..create_listener() }, 1);
        fixture.emit_sound(0.0, Sound { is_noise: true, ..create_owned_sound(2, "radios") });
        let masked = fixture.hear_sound(create_owned_sound(1, "thieves")).unwrap();
        assert_near(baseline - masked.salience, 3.01 * weight, 0.01);
    }

    // The relation to an emitter overrides the relation to its group.
    let mut listener = create_listener();
    listener.group_relations.insert("thieves".into(), Relation::Ignore);
    listener.relations.insert(EmitterId(1), Relation::Neutral);
    assert_near(measure_salience(listener) / baseline, 0.9, 1e-6);
}

#[test]
fn custom_filter_lowers_or_raises_salience() {
    let mut fixture = HearingFixture::new();
    fixture.hearing.add_filter(|sound, salience| salience + if sound.tag == Some("step") { -40.0 } else { 10.0 });
    assert!(fixture.hear_sound(create_owned_sound(1, "thieves")).is_none());
    let arrival = &fixture.arrivals[0];
    assert_eq!(arrival.verdict, Verdict::Quiet);
    assert_eq!(arrival.losses.filters, 40.0);
    assert!(arrival.to_string().starts_with("too quiet: 60 dB after 1 m, -40 by filters"));
    assert_near(fixture.hear_sound(create_tone(2, [1.0, 0.0], 25.0, 500.0, 0.1)).unwrap().salience, 35.0, 0.1);
}

#[test]
fn listener_ignores_its_own_sounds_and_reports_the_identity_of_others() {
    let mut fixture = HearingFixture::with_listener(Listener { owner: Some(7), ..Listener::at(Position::ZERO) }, 1);
    assert!(fixture.hear_sound(create_owned_sound(7, "guards")).is_none());
    assert_eq!(fixture.arrivals[0].verdict, Verdict::Unattended(Inattention::Ignored));
    let percept = fixture.hear_sound(create_owned_sound(8, "thieves")).unwrap();
    assert_eq!(percept.identity.owner, Some(8));
    assert_eq!(percept.identity.group.as_deref(), Some("thieves"));
    assert_eq!(percept.tag.as_deref(), Some("step"));
}

#[test]
fn listener_notices_one_sound_every_160_ms_in_order_of_salience() {
    let mut fixture = HearingFixture::new();
    for (emitter_id, level) in (1..).zip([50.0, 70.0, 60.0, 45.0, 40.0, 55.0]) {
        let frequency = 150.0 * 2_f64.powi(emitter_id as i32);
        fixture.emit_sound(0.0, create_tone(emitter_id, [1.0, 0.0], level, frequency, 0.1));
    }
    let percepts = fixture.advance_time(2.0).get_percepts(Phase::Noticed);
    let noticed: Vec<_> = percepts.iter().map(|percept| (percept.emitter.0, (percept.time * 1000.0).round())).collect();
    assert_eq!(noticed, [(2, 160.0), (3, 320.0), (6, 480.0)]);
    let distracted = Verdict::Unattended(Inattention::Distracted(EmitterId(6)));
    assert_eq!(fixture.arrivals.iter().filter(|arrival| arrival.verdict == distracted).count(), 3);
}

/// Plays 30 ticks at two a second, and returns the indices of the noticed ticks with the fixture.
fn play_ticks(get_level: fn(u8) -> f64) -> (Vec<u8>, HearingFixture) {
    let mut fixture = HearingFixture::new();
    for tick in 0..30 {
        fixture.emit_sound(f64::from(tick) / 2.0, create_tone(1, [1.0, 0.0], get_level(tick), 2000.0, 0.04));
    }
    let percepts = fixture.advance_time(16.0).get_percepts(Phase::Noticed);
    let noticed_ticks = percepts.iter().map(|percept| (percept.time * 2.0) as u8).collect();
    (noticed_ticks, fixture)
}

#[test]
fn repeated_sound_habituates_unless_it_changes_or_is_loud() {
    // A rise of 2 dB is 26% in amplitude, and a rise of 3 dB is 41%.
    let (noticed_ticks, mut fixture) = play_ticks(|tick| match tick {
        ..15 => 39.0,
        15..25 => 41.0,
        25.. => 42.0,
    });
    assert_eq!(noticed_ticks, [0, 1, 2, 3, 4, 5, 6, 25, 26, 27, 28, 29]);
    let percepts = fixture.get_percepts(Phase::Noticed);
    assert_eq!([percepts[0].novelty, percepts[1].novelty], [1.0, 0.5]);
    assert_eq!(fixture.arrivals[10].verdict, Verdict::Unattended(Inattention::Habituated));

    let after_silence = fixture.advance_time(10.0).hear_sound(create_tone(1, [1.0, 0.0], 42.0, 2000.0, 0.04)).unwrap();
    assert_eq!(after_silence.novelty, 1.0);

    let (noticed_loud_ticks, _) = play_ticks(|_| 71.0);
    assert_eq!(noticed_loud_ticks.len(), 30);
}

#[test]
fn steady_sound_loses_attention_and_regains_it_when_it_approaches() {
    let mut fixture = HearingFixture::new();
    fixture.emit_sound(0.0, create_tone(1, [10.0, 0.0], 57.0, 500.0, 12.0));
    fixture.advance_time_with(13.0, |hearing, time| {
        let distance = if time < 10.0 { 10.0 } else { 4.0 };
        hearing.place(EmitterId(1), Position::X * distance).unwrap();
    });
    let sequence: Vec<_> =
        fixture.percepts.iter().map(|percept| (percept.phase, percept.is_attended, percept.time.round())).collect();
    assert_eq!(
        sequence,
        [
            (Phase::Noticed, true, 0.0),
            (Phase::Revised, false, 6.0),
            (Phase::Revised, true, 11.0),
            (Phase::Ended, true, 12.0)
        ]
    );
}

#[test]
fn moving_noise_masks_only_while_near_and_is_named_as_the_masker() {
    let mut scene = "duration = '22s'
        [[listener]]
        name = 'guard'
        at = [0, 0]
        relations = { thieves = 'neutral' }
        [[listener]]
        name = 'far'
        at = [9000, 0]
        [[sound]]
        name = 'cart'
        route = [[-100, 1], [100, 1]]
        speed = 10
        level = 75
        frequency = 250
        noise = true\n"
        .to_owned();
    for time in [1, 10, 20] {
        scene += &format!(
            "[[sound]]
            name = 'step{time}'
            time = '{time}s'
            at = [0, 3]
            level = 55
            frequency = 250
            group = 'thieves'\n"
        );
    }
    let project = TempProject::new();
    project.write_file("a.toml", scene);
    let output = project.run_hearken("render a.toml --explain --log -").assert_success();
    let (guard_arrivals, far_arrivals): (Vec<_>, Vec<_>) =
        output.parse_records("arrival").into_iter().partition(|arrival| arrival["listener"] == "guard");
    let outcomes: Vec<_> = guard_arrivals.iter().map(|arrival| arrival["outcome"].as_str().unwrap()).collect();
    assert_eq!(outcomes, ["perceived", "masked", "perceived"]);
    assert_eq!(guard_arrivals[1]["masker"], "cart");
    assert!(guard_arrivals[0]["why"].as_str().unwrap().contains("by relation"));
    assert_eq!(far_arrivals.len(), 3);
    assert_eq!(far_arrivals[0]["why"], "nothing arrives");
    assert_eq!(output.parse_records("percept")[0]["group"], "thieves");

    let text = project.run_hearken("render a.toml --explain").assert_success().stdout;
    assert!(text.contains("misses step10 because of cart; masked: 45 dB after 3 m"), "{text}");
}

#[test]
fn heard_event_receives_a_gunshot_but_not_the_objects_own_sounds() {
    let project = TempProject::new();
    project.write_file(
        "birds.gaf",
        r#"soundobject {
            source song = "Bird" -> Master;
            Percept last;
            event Init() { spawn Sing(); }
            event Sing() { while (true) { song.Trigger(); Print("tweet"); next = 700::ms; } }
            event Heard(Percept sound) {
                if (sound.Is("gunshot") && !last.Is("gunshot")) { stop Sing; next = 100::ms; PrintPercept(sound); }
                last = sound;
            }
            function void PrintPercept(Percept percept) {
                Print(percept.HasTag("shot"), percept.IsFrom("hunters"), percept.IsFrom("shot"), percept.Is("gun"),
                    percept.Is(""), percept.IsUnfamiliar(), percept.IsNew());
                Print(percept.Level() > 100::dB, Abs(percept.Azimuth() - 90) < 15, Abs(percept.Distance() - 20) < 15,
                    percept.Confidence() > 0.5);
            }
        }"#,
    );
    project.write_file(
        "gun.gaf",
        r#"soundobject {
            source gun = "Gunshot" -> Master;
            event Init() { gun.SetLevel(150::dB); gun.SetTag("shot"); next = 2::s; gun.Trigger(); }
        }"#,
    );
    project.write_file(
        "a.toml",
        "duration = '5s'
        [[object]]
        name = 'birds'
        script = 'birds.gaf'
        at = [0, 0]
        [[object]]
        name = 'hunter'
        script = 'gun.gaf'
        at = [0, 20]
        group = 'hunters'
        [[listener]]
        name = 'ears'
        object = 'birds'",
    );
    let output = project.run_hearken("render a.toml --log -").assert_success();
    let records = output.parse_records("print");
    let prints: Vec<_> = records.iter().map(|record| record["text"].as_str().unwrap()).collect();
    assert_eq!(prints[3..], ["tweet", "true true false false true false true", "true true true true"]);
    assert!(output.parse_records("percept").iter().all(|percept| percept["emitter"] == "hunter"));

    project.write_file("b.gaf", "soundobject { event Heard(float level) {} }");
    project.run_hearken("check b.gaf").assert_failure("event Heard(Percept sound)");
}

proptest! {
    #![proptest_config(create_seeded_config(40))]

    #[test]
    fn each_sound_has_one_arrival_and_if_perceived_is_noticed_once_and_ends_once(
        sounds in prop::collection::vec((0.0..2.0, 0..4_u64, 0.0..40.0, 30.0..100.0, 0..3_usize), 1..12),
    ) {
        let mut fixture = HearingFixture::new();
        fixture.hearing.set_ambient(Decibels(30.0));
        for &(delay, emitter_id, x, level, path_index) in &sounds {
            let path = ["knock/low", "call/level", "alarm/slow"][path_index];
            fixture.emit_sound(delay, create_known_sound(emitter_id, [x, 1.0], level, path));
        }
        fixture.advance_time(5.0);
        prop_assert!(fixture.hearing.is_idle());
        prop_assert_eq!(fixture.arrivals.len(), sounds.len());
        for arrival in &fixture.arrivals {
            let expected: &[Phase] =
                if arrival.verdict == Verdict::Perceived { &[Phase::Noticed, Phase::Ended] } else { &[] };
            let percepts = fixture.percepts.iter().filter(|percept| percept.emission == arrival.emission);
            let mut phases: Vec<_> = percepts.map(|percept| percept.phase).collect();
            prop_assert_eq!(phases.first(), expected.first());
            prop_assert_eq!(phases.last(), expected.last());
            phases.retain(|phase| *phase != Phase::Revised);
            prop_assert_eq!(&phases[..], expected);
        }
    }
}

/// Plays two sounds to 41 listeners for 4 s. Returns each percept with the index of the update that delivered it, and
/// the maximum lateness in seconds.
fn simulate_crowd(budget: Option<Duration>) -> (Vec<(u32, Percept)>, f64) {
    let mut fixture = HearingFixture::new();
    for index in 1..=40 {
        fixture.hearing.add_listener(Listener::at(Position::new(0.0, f64::from(index) * 0.1 - 5.0)));
    }
    fixture.hearing.set_budget(budget);
    fixture.emit_sound(0.0, create_known_sound(1, [1.0, -1.0], 80.0, "knock/low"));
    fixture.emit_sound(0.3, create_known_sound(2, [2.0, 0.0], 70.0, "call/rising"));
    let mut percepts = Vec::new();
    let mut max_lateness = 0.0_f64;
    for update_index in 1..=240 {
        for event in fixture.hearing.advance(f64::from(update_index) / 60.0) {
            if let News::Percept(percept) = event {
                percepts.push((update_index, percept));
            }
        }
        max_lateness = max_lateness.max(fixture.hearing.lateness());
    }
    (percepts, max_lateness)
}

#[test]
fn budget_delays_the_same_percepts_and_serves_the_loudest_first() {
    let (unbudgeted, unbudgeted_lateness) = simulate_crowd(None);
    let (delayed, delayed_lateness) = simulate_crowd(Some(Duration::ZERO));
    assert_eq!(unbudgeted_lateness, 0.0);
    assert_eq!(delayed_lateness, 0.5);
    let format_percepts = |percepts: &[(u32, Percept)]| {
        percepts.iter().map(|(_, percept)| format!("{percept:?}")).collect::<BTreeSet<_>>()
    };
    assert!(unbudgeted.len() >= 41 * 4);
    assert!(format_percepts(&unbudgeted) == format_percepts(&delayed));
    assert!(delayed[0].0 > unbudgeted[0].0);

    // A budget that is never exceeded still orders the listeners by priority.
    let (prioritized, _) = simulate_crowd(Some(Duration::from_secs(100)));
    let first_time = prioritized[0].1.time;
    let first_step = prioritized.iter().take_while(|(_, percept)| percept.time == first_time);
    let saliences: Vec<_> = first_step.map(|(_, percept)| percept.salience as i32).collect();
    assert!(saliences.len() > 10, "{saliences:?}");
    assert!(saliences.is_sorted_by(|a, b| a >= b) && saliences.first() > saliences.last(), "{saliences:?}");
}
