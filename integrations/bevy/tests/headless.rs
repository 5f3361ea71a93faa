//! Tests the plugin in an app with no window and no audio device.

use std::time::Duration;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_time::{TimePlugin, TimeUpdateStrategy};
use bevy_transform::prelude::*;
use hearken::{CommandError, EngineError, Happening, Hearken, Options, Output, UpdateError};
use hearken_bevy::{Emitter, Ground, Heard, HearkenPlugin, Listener, Player, Reported, RuntimeError, Trouble};

const FRAMES_PER_SECOND: u32 = 50;
const SMITH_SCRIPT: &str = r#"soundobject Smith {
    source anvil = "Impact" -> Master;
    event Init() { anvil.SetLevel(95::dB); spawn Work(); }
    event Work() { while (true) { anvil.Trigger(); next = 2::s; } }
}"#;

fn create_app() -> App {
    let mut app = App::new();
    let options = || Options { output: Output::Nowhere, ..Options::default() };
    app.add_plugins((TimePlugin, TransformPlugin, HearkenPlugin { ground: Ground::Xz, options }));
    app.insert_resource(TimeUpdateStrategy::ManualDuration(Duration::from_secs(1) / FRAMES_PER_SECOND));
    app
}

/// Runs `app` for `seconds`, and returns its messages of type `M`.
fn collect_messages<M: Message>(app: &mut App, seconds: u32) -> Vec<M> {
    let mut messages = Vec::new();
    for _ in 0..seconds * FRAMES_PER_SECOND {
        app.update();
        messages.extend(app.world_mut().resource_mut::<Messages<M>>().drain());
    }
    messages
}

#[test]
fn percepts_follow_transforms_and_stop_after_despawn() {
    let mut app = create_app();
    let mut runtime = app.world_mut().non_send_mut::<Hearken>();
    let file = runtime.load_with(|project| project.embed("smith.gaf", SMITH_SCRIPT).compile("smith.gaf")).unwrap();
    let emitter = Emitter::new(runtime.engine().create(&file.scripts[0]).unwrap());

    let cart = app.world_mut().spawn(Transform::from_xyz(6.0, 0.0, 0.0)).id();
    let smith = app.world_mut().spawn((emitter, ChildOf(cart))).id();
    let guard = app.world_mut().spawn(Listener(hearken::Listener { is_ideal: true, ..Listener::default().0 })).id();
    let measure_azimuth = |app: &mut App| {
        let heard = collect_messages::<Heard>(app, 4).pop().unwrap();
        assert_eq!(heard.listener, guard);
        assert_eq!(heard.emitter, Some(smith));
        assert!(heard.percept.is("impact"), "{heard:?}");
        assert!((heard.percept.distance - 6.0).abs() < 0.1, "{heard:?}");
        heard.percept.azimuth.0.round()
    };
    assert_eq!(measure_azimuth(&mut app), 90.0);
    app.world_mut().entity_mut(cart).insert(Transform::from_xyz(0.0, 0.0, -6.0));
    assert_eq!(measure_azimuth(&mut app), 0.0);
    app.world_mut().get_mut::<Transform>(guard).unwrap().rotate_y(-std::f32::consts::FRAC_PI_4);
    assert_eq!(measure_azimuth(&mut app), -45.0);

    app.world_mut().despawn(guard);
    assert!(collect_messages::<Heard>(&mut app, 3).is_empty());
    app.world_mut().despawn(cart);
    assert!(collect_messages::<Reported>(&mut app, 3).iter().any(|Reported(report)| report.what == Happening::Gone));
}

#[test]
fn non_finite_listener_position_reports_its_entity() {
    let mut app = create_app();
    let guard = app.world_mut().spawn((Listener::default(), Transform::from_xyz(f32::NAN, 0.0, 0.0))).id();
    let errors = collect_messages::<Trouble>(&mut app, 1);
    let Trouble(error) = errors.first().expect("the listener must be rejected");
    assert!(
        matches!(**error, RuntimeError::AddListener { entity, source: EngineError::NotFinite(_) } if entity == guard),
        "{error:?}"
    );
}

#[test]
fn non_finite_player_position_reports_update_error() {
    let mut app = create_app();
    app.world_mut().spawn((Player, Transform::from_xyz(f32::NAN, 0.0, 0.0)));
    let errors = collect_messages::<Trouble>(&mut app, 1);
    let Trouble(error) = errors.first().expect("the position must be rejected");
    assert!(matches!(**error, RuntimeError::Update(UpdateError::Command(CommandError::NotFinite(_)))), "{error:?}");
}
