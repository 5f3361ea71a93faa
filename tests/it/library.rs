//! Functions, types and units that a game registers.

use hearken::library::{Context, Floats, Methods, ScriptObject, Setup, SetupError, Text};
use hearken::library::{Inputs, Outputs, Process, Unit, UnitPort, UnitSetup};
use hearken::{Compiled, EngineSettings, Library, LoadError, Project};

use crate::support::EngineFixture;

struct Magazine {
    rounds: i64,
}

impl ScriptObject for Magazine {
    const NAME: &'static str = "Magazine";
    const DOC: &'static str = "Counts rounds.";

    fn create(_: &Setup<'_>) -> Result<Self, SetupError> {
        Ok(Self { rounds: 2 })
    }

    fn declare(methods: &mut Methods<'_, Self>) {
        methods.add(
            "Take",
            ["count"],
            "Returns the remaining rounds.",
            |this: &mut Self, _: &mut Context<'_>, count: i64| {
                this.rounds =
                    Some(this.rounds - count).filter(|remaining| *remaining >= 0).ok_or("the magazine is empty")?;
                Ok(this.rounds)
            },
        );
    }
}

/// Compiles an object whose `Init` event is `body`, which starts on line 2.
fn compile_event(body: &str) -> Result<Compiled, LoadError> {
    let mut library = Library::standard();
    library
        .object::<Magazine>()
        .function("Sum", ["values"], "", |context: &mut Context<'_>, values: Floats| {
            context.floats(values).sum::<f64>()
        })
        .function("CountBytes", ["text"], "", |context: &mut Context<'_>, text: Text| context.text(text).len() as i64);
    let text = format!("soundobject {{ Magazine clips[2]; event Init() {{\n{body} }} }}");
    Project::with_library(library).embed("gun.gaf", &text).compile("gun.gaf")
}

#[test]
fn script_calls_registered_functions_and_methods() {
    let body =
        "Print(clips[0].Take(1), clips[0].Take(count: 1), clips[1].Take(0), Sum([1, 2.5]), CountBytes(\"four\"));
        clips[0].Take(1);
        Print(\"never\");";
    let mut fixture = EngineFixture::from_compiled(&compile_event(body).unwrap(), EngineSettings::default());
    fixture.render_left(0.01);
    assert_eq!(fixture.get_prints(), ["1 0 2 3.5 4"]);
    assert_eq!(fixture.get_faults(), [(3, "the magazine is empty".to_owned())]);
}

#[test]
fn registered_calls_are_type_checked() {
    let error = compile_event("clips[0].Take(1.5); clips[0].Tkae(1); bool b = Sum([1]);").unwrap_err();
    assert!(matches!(error, LoadError::Source(_)), "{error}");
    for expected in ["expected `integer`, but this is `float`", "did you mean `Take`?", "expected `bool`"] {
        assert!(error.to_string().contains(expected), "{error}");
    }
}

/// Outputs the block count, and fires a trigger on the tenth block.
#[derive(Clone)]
struct BlockCounter(f32);

impl Unit for BlockCounter {
    const NAME: &'static str = "BlockCounter";
    const DOC: &'static str = "Fires after ten blocks.";
    const INPUTS: &'static [UnitPort] = &[];
    const OUTPUTS: &'static [UnitPort] = &[UnitPort::float("count"), UnitPort::trigger("done")];
}

impl Process for BlockCounter {
    fn create(_: &UnitSetup<'_>) -> Self {
        Self(0.0)
    }

    fn reset(&mut self, _: u64) {
        self.0 = 0.0;
    }

    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        self.0 += f32::from(u8::from(inputs.starts_block));
        outputs.set_float(0, self.0);
        if inputs.starts_block && self.0 == 10.0 {
            outputs.fire(1);
        }
    }
}

#[test]
fn registered_unit_outputs_floats_and_triggers() {
    let mut library = Library::standard();
    library.unit::<BlockCounter>();
    let patch = "patch Delayed { output audio out; counter = BlockCounter();
        out = Gate(counter.done, 1::s) * counter.count / 100.0; }";
    let script = "soundobject A { source delayed = \"Delayed\" -> Master; }";
    let compiled =
        Project::with_library(library).embed("Delayed.gpo", patch).embed("a.gaf", script).compile("a.gaf").unwrap();
    let audio = EngineFixture::from_compiled(&compiled, EngineSettings::default()).render_left(0.05);
    assert_eq!(audio.iter().position(|sample| *sample != 0.0), Some(9 * 64));
    assert!((audio[29 * 64] - 0.3).abs() < 1e-6, "{}", audio[29 * 64]);
}
