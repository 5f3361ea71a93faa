//! Each kind of call is recorded, and replays to identical output.

use std::sync::LazyLock;

use ciborium::cbor;
use hearken_core::decibels::Decibels;
use hearken_core::percepts::{Percept, Phase};
use hearken_core::time::{Clock, Frame};
use hearken_core::types::{Degrees, EmissionId, EmitterId, Identity, ListenerId, Position};
use hearken_project::Compiled;
use hearken_script::ir::mix::Steal;
use hearken_script::library::Script;

use super::*;
use crate::test_support::{EngineFixture, compile_script};
use crate::{Perspective, Radiation, Settings, SoundObject};

const SCRIPT: &str = r#"
    shared float wind = 0.0 in [0.0, 1.0];
    bus Sfx;
    snapshot Quiet { Sfx.SetGain(-20::dB); }
    soundobject Beeper {
        source tone = "tone" -> Sfx;
        shared float speed = 0.0 in [0.0, 1.0];
        float detune = 0.0;
        event Init() {
            for (integer i = 0; i < 8; i++) { tone.SetPan(speed - wind + detune); next = 4::ms; }
        }
        event Retune(float frequency) { tone.SetFrequency(frequency); }
        event Heard(Percept sound) { tone.SetFrequency(900.0); }
    }"#;
static FILE: LazyLock<Compiled> = LazyLock::new(|| compile_script(SCRIPT));

fn get_script() -> &'static Script {
    &FILE.scripts[0]
}

fn create_percept() -> Percept {
    Percept {
        time: 0.0,
        listener: ListenerId(1),
        emission: EmissionId(1),
        phase: Phase::Noticed,
        emitter: EmitterId(9),
        identity: Identity::default(),
        tag: None,
        level: Decibels(60.0),
        salience: 1.0,
        novelty: 1.0,
        is_attended: true,
        spread: 0.0,
        category: "impact".into(),
        candidates: [].into(),
        likeness: 1.0,
        is_unfamiliar: false,
        azimuth: Degrees(0.0),
        distance: 1.0,
        position: Position::ZERO,
        via: None,
        confidence: 1.0,
        interaural_time: 0.0,
        interaural_level: Decibels(0.0),
        doppler: 1.0,
        track: None,
    }
}

fn create_perspective() -> Option<Perspective> {
    Some(Perspective { azimuth: Degrees(60.0), distance: 4.0, reverberation: Decibels(0.0), ..Perspective::default() })
}

/// Creates an object, makes `call` after `delay_updates` updates, and returns the fixture with its recorded journal.
fn record(settings: Settings, delay_updates: usize, call: impl FnOnce(&mut Engine, &SoundObject)) -> EngineFixture {
    let mut fixture = EngineFixture::with_settings(settings);
    fixture.engine.journal_mut().entries = Some(Vec::new());
    let object = fixture.engine.create(get_script()).unwrap();
    fixture.run_updates(delay_updates);
    call(&mut fixture.engine, &object);
    fixture.run_updates(5 - delay_updates);
    fixture.update();
    fixture
}

/// Replays the journal of `recorded` into a new engine, after a round trip through CBOR.
fn replay(recorded: &EngineFixture) -> EngineFixture {
    let mut bytes = Vec::new();
    ciborium::into_writer(recorded.engine.journal.entries.as_ref().unwrap(), &mut bytes).unwrap();
    let commands: Vec<EngineCommand> = ciborium::from_reader(&bytes[..]).unwrap();
    let mut fixture = EngineFixture::with_settings(recorded.engine.settings);
    let mut objects = Vec::new();
    let find_script = |name: &ScriptName| (*name == get_script().into()).then(get_script);
    for command in &commands {
        if let EngineCommand::Update(now, dry_end_frame) = *command {
            while fixture.engine.now() < now {
                fixture.render_block();
            }
            fixture.engine.journal_mut().replayed_update = Some(ReplayedUpdate { dry_end_frame, applied_frame: now });
            fixture.update();
        } else {
            objects.extend(fixture.engine.replay(command, find_script).unwrap());
        }
    }
    fixture
}

fn has_same_output(left: &EngineFixture, right: &EngineFixture) -> bool {
    left.samples == right.samples && left.reports == right.reports
}

/// Asserts that `call` changes the output that `setup` alone gives, and that a replay reproduces that change.
#[track_caller]
fn assert_replays_after(
    settings: Settings,
    setup: impl Fn(&mut Engine, &SoundObject),
    call: impl Fn(&mut Engine, &SoundObject),
) {
    // With no delay, the call is in the same update as the object's creation.
    for delay_updates in [0, 1] {
        let baseline = record(settings, delay_updates, &setup);
        let recorded = record(settings, delay_updates, |engine, object| {
            setup(engine, object);
            call(engine, object);
        });
        assert!(!has_same_output(&recorded, &baseline), "the call has no effect after {delay_updates} updates");
        assert!(has_same_output(&replay(&recorded), &recorded), "the replay differs after {delay_updates} updates");
    }
}

#[track_caller]
fn assert_replays(call: impl Fn(&mut Engine, &SoundObject)) {
    assert_replays_after(EngineFixture::settings(), |_, _| {}, call);
}

#[track_caller]
fn assert_replays_when_positioned(call: impl Fn(&mut Engine, &SoundObject)) {
    let setup = |engine: &mut Engine, object: &SoundObject| engine.set_perspective(object.id(), create_perspective());
    assert_replays_after(EngineFixture::settings(), setup, call);
}

#[test]
fn handle_calls_replay() {
    let script = get_script();
    assert_replays(|_, object| object.start(script.event("Retune").unwrap(), &[700.0.into()]));
    assert_replays(|_, object| object.set(script.variable("speed").unwrap(), 0.5));
    assert_replays(|_, object| object.cue(Frame(1500), &script.start_cue("Retune", &[700.0.into()]).unwrap()));
    assert_replays(|_, object| object.let_finish());
    assert_replays_when_positioned(|_, object| object.set_radiation(Radiation { near: 2.0, ..Radiation::default() }));
}

#[test]
fn priority_replays() {
    let setup = |engine: &mut Engine, object: &SoundObject| {
        engine.tune(object.id(), "tone.frequency", &700.0.into()).unwrap();
        engine.create(get_script()).unwrap().let_finish();
    };
    let settings = Settings { voices: 1, ..EngineFixture::settings() };
    assert_replays_after(settings, setup, |_, object| object.set_priority(-1));
}

#[test]
fn rejected_calls_replay_as_faults() {
    assert_replays(|_, object| object.set(get_script().variable("speed").unwrap(), true));
}

#[test]
fn start_event_replays() {
    assert_replays(|engine, object| engine.start_event(object.id(), "Retune", &[700.0.into()]).unwrap());
}

#[test]
fn each_kind_of_dial_replays() {
    let dials = [
        ("speed", 0.5.into()),
        ("detune", 0.5.into()),
        ("tone.frequency", 700.0.into()),
        ("channel tone.gain", Decibels(-6.0).into()),
        ("bus Sfx.gain", Decibels(-6.0).into()),
    ];
    for (dial, value) in &dials {
        assert_replays(|engine, object| engine.tune(object.id(), dial, value).unwrap());
    }
    let recorded = record(EngineFixture::settings(), 4, |engine, object| {
        engine.tune(object.id(), "channel tone.pan", &(-1.0).into()).unwrap();
    });
    assert!(recorded.samples.last().unwrap().abs() < 1e-6, "the right channel is not silent");
    assert!(has_same_output(&replay(&recorded), &recorded));
}

#[test]
fn spatialization_calls_replay() {
    assert_replays(|engine, object| engine.set_perspective(object.id(), create_perspective()));
    assert_replays_when_positioned(|engine, _| engine.set_headphones(true));
    assert_replays_when_positioned(|engine, _| engine.set_room(1.5).unwrap());
}

#[test]
fn tell_replays() {
    assert_replays(|engine, object| engine.tell(object.id(), &create_percept()));
}

#[test]
fn set_global_replays() {
    assert_replays(|engine, _| engine.set_global("wind", 0.5).unwrap());
}

#[test]
fn mix_and_clock_calls_replay() {
    assert_replays(|engine, _| engine.set_bus_gain("Sfx", Decibels(-6.0)).unwrap());
    assert_replays(|engine, _| engine.set_bus_gain_at("Sfx", Decibels(-6.0), Frame(1500)).unwrap());
    assert_replays(|engine, _| engine.set_limiter_ceiling(Decibels(-30.0)).unwrap());
    assert_replays(|engine, _| engine.set_volume("Sfx", 0.5).unwrap());
    assert_replays(|engine, _| engine.set_voice_limit("Sfx", 0, Steal::Oldest).unwrap());
    assert_replays(|engine, _| engine.blend_snapshot("Quiet", 1.0, 0.01).unwrap());
    assert_replays(|engine, _| engine.set_clock_speed(Clock::World, 0.0).unwrap());
}

#[test]
fn meter_and_monitor_replay_in_inaudible_engine() {
    let settings = Settings { is_audible: false, ..EngineFixture::settings() };
    assert_replays_after(settings, |_, _| {}, |engine, _| _ = engine.meter("Sfx").unwrap());
    assert_replays_after(settings, |_, _| {}, |engine, _| _ = engine.monitor("Sfx").unwrap());
}

#[test]
fn emitter_ids_agree_after_replay() {
    let mut recorded = record(EngineFixture::settings(), 0, |engine, _| {
        engine.new_emitter();
        engine.create(get_script()).unwrap();
        engine.new_emitter();
    });
    let mut replayed = replay(&recorded);
    assert!(has_same_output(&replayed, &recorded));
    assert_eq!([replayed.engine.new_emitter(), recorded.engine.new_emitter()], [EmitterId(5); 2]);
}

#[test]
fn first_use_of_patch_after_frame_zero_replays() {
    let mut recorded = EngineFixture::new();
    recorded.engine.journal_mut().entries = Some(Vec::new());
    recorded.run_updates(1);
    let _object = recorded.engine.create(get_script()).unwrap();
    recorded.run_updates(2);
    recorded.update();
    assert!(recorded.samples.iter().any(|sample| sample.abs() > 0.01));
    assert!(has_same_output(&replay(&recorded), &recorded));
}

#[test]
fn unrecorded_calls_take_effect_and_leave_journal_unchanged() {
    let baseline = record(EngineFixture::settings(), 1, |_, _| {});
    let recorded = record(EngineFixture::settings(), 1, |engine, object| {
        engine.run_unrecorded(|engine| {
            // `set_room` nests another `run_unrecorded`, and loads the default reverb bus.
            engine.set_room(1.5).unwrap();
            engine.set_perspective(object.id(), create_perspective());
            engine.tell(object.id(), &create_percept());
        });
    });
    assert!(!has_same_output(&recorded, &baseline));
    assert_eq!(format!("{:?}", recorded.engine.journal.entries), format!("{:?}", baseline.engine.journal.entries));
}

#[test]
fn renamed_variants_keep_version_1_names() {
    let frame = Frame(7);
    let radiation = Radiation::default();
    let cases: [(EngineCommand, _); 4] = [
        (EngineCommand::UpdateApplied(3, frame), cbor!({ "Landed" => [3, 7] })),
        (
            EngineCommand::Handle(EmitterId(1), None, ObjectRequest::SetRadiation(radiation)),
            cbor!({ "Wish" => [1, null, { "Radiate" => radiation }] }),
        ),
        (
            EngineCommand::Setting(Setting::Bus(1, BusCommand::SetParameter(2, 0.5, 1.0)), frame),
            cbor!({ "Setting" => [{ "Bus" => [1, { "Turn" => [2, 0.5, 1.0] }] }, 7] }),
        ),
        (
            EngineCommand::Setting(Setting::SubscribeToBeats(Clock::Music), frame),
            cbor!({ "Setting" => [{ "FollowBeats" => "Music" }, 7] }),
        ),
    ];
    for (command, expected) in cases {
        assert_eq!(ciborium::Value::serialized(&command).unwrap(), expected.unwrap());
    }
}

#[test]
fn each_invalid_command_has_its_own_error() {
    use EngineCommand as Command;
    use ReplayCommandError as Error;

    let mut engine = EngineFixture::new().engine;
    let object = engine.create(get_script()).unwrap();
    let id = object.id();
    let name = ScriptName::from(get_script());
    let missing_name = ScriptName { name: "Missing".to_owned(), ..name.clone() };
    let mut get_error = |command: Command| {
        engine.replay(&command, |requested| (*requested == name).then(get_script)).err().expect("expected an error")
    };
    let frame = Frame(0);
    let heard = ObjectRequest::Start(get_script().program().find_event("Heard").unwrap(), [0; _]);
    let set_gain =
        |channel, gain: f32| DirectRequest::SetParameter(ObjectParameter::Gain(channel), [gain.to_bits().into(), 0]);
    let speed = Setting::ClockSpeed(Clock::World, -1.0);

    assert!(matches!(get_error(Command::Script(missing_name, 0)), Error::UnknownScript { .. }));
    assert!(matches!(get_error(Command::Create(name.clone(), EmitterId(0), frame)), Error::InvalidEmitterId { .. }));
    assert!(matches!(get_error(Command::Create(name.clone(), id, frame)), Error::DuplicateObjectId { .. }));
    assert!(matches!(get_error(Command::Handle(id, None, heard)), Error::UnknownEvent { .. }));
    assert!(matches!(get_error(Command::Handle(id, None, ObjectRequest::Set(9, 0))), Error::UnknownVariable { .. }));
    assert!(matches!(get_error(Command::Direct(id, set_gain(9, 1.0))), Error::UnknownDial { .. }));
    assert!(matches!(get_error(Command::Direct(id, set_gain(0, f32::NAN))), Error::NonFiniteValue { .. }));
    assert!(matches!(get_error(Command::Meter(2)), Error::UnknownBus { bus_index: 2, bus_count: 2 }));
    assert!(matches!(get_error(Command::Setting(speed, frame)), Error::InvalidClockSpeed { .. }));
    assert!(matches!(get_error(Command::Reload(name.clone())), Error::ScriptReloaded { .. }));
}
