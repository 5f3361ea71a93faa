use hearken_script::ir::mix::{BusParameterTarget, Ducking, Steal};

use super::fixture::{MemoryResolver, assert_single_error, compile_valid_script};

#[test]
fn bus_body_sets_initial_parameters() {
    let program = compile_valid_script(
        "bus Hall; bus Speech;
        bus Music {
            SetGain(-20::dB); SendTo(Hall, -40::dB); DuckUnder(Speech, 20::dB, 125::ms, 2::s, 0::dB);
            SetVoiceLimit(4, Oldest); filter trim = \"Gain\"; trim.SetAmount(7);
        }
        soundobject {}",
    );
    let bus = &program.buses[3];
    let parameters: Vec<_> =
        bus.parameters.iter().map(|parameter| (parameter.name.as_str(), parameter.value)).collect();
    // A gain is 10^(dB / 20), and `amount` is clamped to its range.
    assert_eq!(parameters, [("gain", 0.1), ("send.Hall", 0.01), ("duck.Speech", 10.0), ("trim.amount", 1.0)]);
    let ducking = Ducking { threshold: 1.0, attack: 0.125, release: 2.0 };
    assert_eq!(bus.parameters[2].target, BusParameterTarget::Duck(2, ducking));
    assert_eq!(bus.limit, Some((4, Steal::Oldest)));
}

#[test]
fn snapshot_can_precede_the_bus_that_it_sets() {
    let program = compile_valid_script(
        "snapshot Cave { Sfx.SendTo(Hall, 0::dB); } bus Hall; bus Sfx { SendTo(Hall, -20::dB); } soundobject {}",
    );
    assert_eq!(program.snapshots[0].settings, [(2, 1, 1.0)]);
    assert_eq!(program.buses[2].parameters[1].value, 0.1);
}

#[test]
fn invalid_setting_reports_exactly_one_error() {
    for (items, expected) in [
        ("bus A { SendTo(B, 0::dB); } bus B;", "declared above"),
        ("bus A; bus B { SendTo(A, 0::dB); SendTo(A, -6::dB); }", "already has the parameter `send.A`"),
        ("bus A { DuckUnder(A, -6::dB); }", "cannot duck under itself"),
        ("bus A { SetVoiceLimit(-1); }", "got -1"),
        ("bus A { filter f = \"Gain\"; filter f = \"Gain\"; }", "already has an effect named `f`"),
        ("bus A { room.SetAmount(1); }", "has no effect `room`"),
        ("bus A { SetGain(0::dB, 1::beat); }", "must be known at compile time"),
        ("bus A; bus B; snapshot S { B.SendTo(A, 0::dB); }", "declares that send"),
        ("bus A; snapshot S { A.SetVolume(1); }", "only gains"),
        ("bus A; snapshot S { S.Start(); }", "can set only buses"),
    ] {
        assert_single_error(&MemoryResolver::new().compile_script(&format!("{items} soundobject {{}}")).1, expected);
    }
}
