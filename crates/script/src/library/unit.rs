//! Custom units written in Rust, which process one voice at a time.

use std::any::Any;

use hearken_core::clip::Clip;

use crate::ir::object::Table;
use crate::ir::plan::Lifetime;
use crate::ir::unit::{Lasts, Lowering, OutputBounds, UnitDeclaration, UnitPort};

/// The maximum number of inputs of a unit. The same limit applies separately to outputs.
pub const MAX_PORT_COUNT: usize = 16;

/// The signal processor of a unit. Each voice has its own clone.
///
/// `create` and `clone` run on the game thread. The other methods run on the audio thread, so they must not allocate,
/// lock, block or panic.
pub trait Process: Clone + Send + Sync + 'static {
    /// Creates the prototype that voices are cloned from. It is called once for each use of the unit in a patch.
    fn create(setup: &UnitSetup<'_>) -> Self;

    /// Resets the state for a new voice. All random numbers of that voice should be derived from `seed`.
    fn reset(&mut self, seed: u64);

    /// Processes up to 64 frames.
    fn process(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>);

    /// Returns the maximum number of frames of silence after which output can resume, such as the delay of an echo.
    fn longest_gap(&self) -> usize {
        0
    }
}

/// A [`Process`] that patches can use by name. Scripts can use a unit that has audio outputs as a source or a filter.
pub trait Unit: Process {
    /// The name in patches. The unit replaces any other unit or patch with this name.
    const NAME: &'static str;
    /// The description of the unit, for the reference manual and for editors.
    const DOC: &'static str;
    /// The input ports. The methods of [`Inputs`] take an index into this list.
    const INPUTS: &'static [UnitPort];
    /// The output ports. The methods of [`Outputs`] take an index into this list.
    const OUTPUTS: &'static [UnitPort];
    /// The lifetime rule of the outputs, from which the engine derives when a voice may end.
    const LASTS: Lasts = Lasts::For(Lifetime::Endless);
    /// The latency of the outputs, in frames. Parallel branches of a patch are delayed to match.
    const LATENCY: u32 = 0;
    /// The polyphony when a script uses the unit directly as a source: the number of simultaneous notes or triggers.
    const VOICES: Option<u32> = None;
}

pub(super) fn declaration<T: Unit>() -> &'static UnitDeclaration {
    const {
        assert!(
            T::INPUTS.len() <= MAX_PORT_COUNT && T::OUTPUTS.len() <= MAX_PORT_COUNT,
            "a unit has at most 16 inputs and 16 outputs"
        );
        &UnitDeclaration {
            name: T::NAME,
            doc: T::DOC,
            inputs: T::INPUTS,
            outputs: T::OUTPUTS,
            lifetime_rule: T::LASTS,
            bounds: OutputBounds::Unknown,
            latency: T::LATENCY,
            lowering: Lowering::Registered(T::VOICES),
        }
    }
}

/// The constructor arguments of a [`Process`].
pub struct UnitSetup<'a> {
    /// The sample rate, in hertz.
    #[doc(alias = "sample_rate")]
    pub rate: f32,
    /// The value of a built-in unit's `table` or `curve` input.
    #[doc(hidden)]
    pub table: Option<&'a Table>,
    /// The value of a built-in unit's `file` input.
    #[doc(hidden)]
    pub clip: Option<&'a Clip>,
}

/// A dyn-compatible [`Process`].
pub trait AnyProcess: Send + Sync {
    /// Clones the processor.
    fn duplicate(&self) -> Box<dyn AnyProcess>;
    /// Calls [`Process::reset`].
    fn restart(&mut self, seed: u64);
    /// Calls [`Process::process`].
    fn run(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>);
    /// Calls [`Process::longest_gap`].
    fn gap(&self) -> usize;
}

impl<T: Process> AnyProcess for T {
    fn duplicate(&self) -> Box<dyn AnyProcess> {
        Box::new(self.clone())
    }

    fn restart(&mut self, seed: u64) {
        self.reset(seed);
    }

    fn run(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        self.process(inputs, outputs);
    }

    fn gap(&self) -> usize {
        self.longest_gap()
    }
}

/// Creates the prototype processor of a unit.
pub type Factory = &'static (dyn Fn(&UnitSetup<'_>) -> Box<dyn AnyProcess> + Sync);

/// Returns the factory that calls [`Process::create`] for `T`.
pub fn factory<T: Process>() -> Factory {
    &|setup| Box::new(T::create(setup))
}

/// The state of the note that a voice plays, which a `midi` input provides.
#[derive(Clone, Copy, Debug)]
pub struct Note {
    /// The MIDI note number.
    pub pitch: f32,
    /// The frequency in hertz, including pitch bend.
    pub frequency: f32,
    /// The velocity, from 0 to 1.
    pub velocity: f32,
    /// Whether the key is down.
    pub is_held: bool,
    /// Whether the note starts on the first frame of this call.
    pub starts: bool,
}

/// The value of one input port during one call.
#[derive(Clone, Copy)]
pub enum InputValue<'a> {
    /// A `float` or a `trigger`.
    Number(f32),
    /// One sample for each frame.
    Audio(&'a [f32]),
    /// A value of a Rust type.
    Data(&'a dyn Any),
}

/// The storage of one output port during one call.
pub enum OutputValue<'a> {
    /// A `float` or a `trigger`.
    Number(f32),
    /// One sample for each frame.
    Audio(&'a mut [f32]),
    /// A value of a Rust type.
    Data(&'a mut dyn Any),
}

/// The inputs of a voice during one call. Reading a port as the wrong type returns an empty slice, `None` or 0.
pub struct Inputs<'a> {
    /// Whether this call is the first in its block of 64 frames.
    pub starts_block: bool,
    /// The voice's note.
    pub note: Note,
    /// The value of each input port.
    #[doc(hidden)]
    pub ports: [InputValue<'a>; MAX_PORT_COUNT],
}

impl<'a> Inputs<'a> {
    /// Returns the samples of the `audio` input with index `port`.
    #[inline]
    pub fn audio(&self, port: usize) -> &'a [f32] {
        if let Some(InputValue::Audio(samples)) = self.ports.get(port) { samples } else { &[] }
    }

    /// Returns the value of the `float` input with index `port`, or 0 if that value is not finite.
    #[inline]
    pub fn float(&self, port: usize) -> f32 {
        if let Some(InputValue::Number(value)) = self.ports.get(port)
            && value.is_finite()
        {
            *value
        } else {
            0.0
        }
    }

    /// Whether the `trigger` input with index `port` fires on the first frame.
    #[inline]
    pub fn trigger(&self, port: usize) -> bool {
        self.float(port) > 0.0
    }

    /// Returns the value of the input with index `port`, if its type is `T`.
    pub fn value<T: 'static>(&self, port: usize) -> Option<&'a T> {
        if let Some(InputValue::Data(value)) = self.ports.get(port) { value.downcast_ref() } else { None }
    }
}

/// The outputs of a voice during one call. Audio outputs are zeroed; other outputs keep their previous values.
pub struct Outputs<'a> {
    /// The storage of each output port.
    #[doc(hidden)]
    pub ports: [OutputValue<'a>; MAX_PORT_COUNT],
    /// Whether the unit has called `keep_alive`.
    #[doc(hidden)]
    pub is_busy: bool,
}

impl Outputs<'_> {
    /// Returns the samples of the `audio` output with index `port`.
    #[inline]
    pub fn audio(&mut self, port: usize) -> &mut [f32] {
        if let Some(OutputValue::Audio(samples)) = self.ports.get_mut(port) { samples } else { &mut [] }
    }

    /// Sets the `float` output with index `port`.
    #[inline]
    pub fn set_float(&mut self, port: usize, value: f32) {
        if let Some(OutputValue::Number(number)) = self.ports.get_mut(port) {
            *number = value;
        }
    }

    /// Fires the `trigger` output with index `port` on the first frame.
    #[inline]
    pub fn fire(&mut self, port: usize) {
        self.set_float(port, 1.0);
    }

    /// Returns the value of the output with index `port`, if its type is `T`.
    pub fn value<T: 'static>(&mut self, port: usize) -> Option<&mut T> {
        if let Some(OutputValue::Data(value)) = self.ports.get_mut(port) { value.downcast_mut() } else { None }
    }

    /// Prevents the voice from ending, even if its output is currently silent.
    #[inline]
    pub fn keep_alive(&mut self) {
        self.is_busy = true;
    }
}
