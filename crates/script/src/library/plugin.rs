//! Loads units from dynamic libraries, through the C interface in `hearken_unit.h`.

#![expect(unsafe_code, reason = "this is a foreign function interface")]

use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::io;
use std::path::{Path, PathBuf};

use hearken_core::time::BLOCK_FRAMES;

use super::unit::{AnyProcess, Inputs, MAX_PORT_COUNT, Outputs, UnitSetup};
use super::{Lasts, Library, Lifetime, UnitPort};
use crate::ir::unit::{Lowering, OutputBounds, PortKind, UnitDeclaration};

/// The value of `HEARKEN_UNIT_VERSION`.
const INTERFACE_VERSION: u32 = 1;
/// The maximum number of units in one library.
const MAX_UNIT_COUNT: u32 = 1024;
const MAX_STATE_BYTES: usize = 16 << 20;

const PORT_AUDIO: u32 = 0;
const PORT_FLOAT: u32 = 1;
const PORT_TRIGGER: u32 = 2;

type EntryPoint = unsafe extern "C" fn(u32) -> *const RawUnit;
type ResetFunction = unsafe extern "C" fn(*mut c_void, f32, u64);
type ProcessFunction = unsafe extern "C" fn(*mut c_void, *const *const f32, *const *mut f32, u32);

/// Why [`Library::load_plugin`] failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PluginError {
    /// The path cannot be resolved, for example because the file does not exist.
    #[error("cannot load the plugin {}: {source}", path.display())]
    Io {
        /// The path of the plugin.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },
    /// The system's dynamic loader rejected the file.
    #[error("cannot load the plugin {}: not a dynamic library that this system can load ({source})", path.display())]
    Load {
        /// The path of the plugin.
        path: PathBuf,
        /// The dynamic loader's error.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The library does not export `hearken_unit`.
    #[error("cannot load the plugin {}: the library has no function `hearken_unit`", path.display())]
    MissingEntryPoint {
        /// The path of the plugin.
        path: PathBuf,
    },
    /// A unit was built for another version of `hearken_unit.h`.
    #[error(
        "cannot load the plugin {}: expected version {INTERFACE_VERSION} of the interface, got version {version}",
        path.display()
    )]
    UnsupportedVersion {
        /// The path of the plugin.
        path: PathBuf,
        /// The version that the unit declares.
        version: u32,
    },
    /// The library has more units than one plugin may have.
    #[error("cannot load the plugin {}: it has more than {MAX_UNIT_COUNT} units", path.display())]
    TooManyUnits {
        /// The path of the plugin.
        path: PathBuf,
    },
    /// The description of a unit violates `hearken_unit.h`.
    #[error("cannot load the plugin {}: unit {index} does not conform to hearken_unit.h: {source}", path.display())]
    InvalidUnit {
        /// The path of the plugin.
        path: PathBuf,
        /// The index of the unit in the library.
        index: u32,
        /// The violated requirement.
        source: PluginUnitError,
    },
}

/// The requirement of `hearken_unit.h` that a plugin's unit violates.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PluginUnitError {
    /// The name of the unit or of a port is null, or is not an identifier.
    #[error("a name must start with an ASCII letter, and contain only letters, digits and underscores")]
    InvalidName,
    /// There are too many inputs or outputs.
    #[error("`input_count` and `output_count` must be at most {MAX_PORT_COUNT}, got {count}")]
    TooManyPorts {
        /// The declared number of ports.
        count: u32,
    },
    /// A port has an unknown kind, or a default value that is not finite.
    #[error("port `{name}` has an unknown kind or a default value that is not finite")]
    InvalidPort {
        /// The name of the port.
        name: String,
    },
    /// The unit has no outputs, or has an output that is not audio.
    #[error("there must be at least one output, and every output must be audio")]
    InvalidOutputs,
    /// The state of one voice is too large.
    #[error("`state_bytes` must be at most {MAX_STATE_BYTES}, got {state_bytes}")]
    StateTooLarge {
        /// The declared size, in bytes.
        state_bytes: usize,
    },
    /// A required pointer is null.
    #[error("`{field}` is null")]
    NullPointer {
        /// The name of the field in `HearkenUnit`.
        field: &'static str,
    },
}

/// The C type `HearkenPort`.
#[repr(C)]
struct RawPort {
    name: *const c_char,
    kind: u32,
    default: f32,
}

/// The C type `HearkenUnit`.
#[repr(C)]
struct RawUnit {
    version: u32,
    name: *const c_char,
    doc: *const c_char,
    inputs: *const RawPort,
    input_count: u32,
    outputs: *const RawPort,
    output_count: u32,
    state_bytes: usize,
    reset: Option<ResetFunction>,
    process: Option<ProcessFunction>,
}

/// One voice of a plugin's unit.
#[derive(Clone)]
struct PluginVoice {
    declaration: &'static UnitDeclaration,
    reset: ResetFunction,
    process: ProcessFunction,
    sample_rate: f32,
    /// Opaque bytes. The element type aligns them for any C type.
    state: Vec<u128>,
}

impl AnyProcess for PluginVoice {
    fn duplicate(&self) -> Box<dyn AnyProcess> {
        Box::new(self.clone())
    }

    fn restart(&mut self, seed: u64) {
        self.state.fill(0);
        // SAFETY: `state` has at least the `state_bytes` that the unit declared.
        unsafe { (self.reset)(self.state.as_mut_ptr().cast(), self.sample_rate, seed) }
    }

    fn run(&mut self, inputs: &Inputs<'_>, outputs: &mut Outputs<'_>) {
        let frame_count = outputs.audio(0).len() as u32;
        let mut input_blocks = [[0.0; BLOCK_FRAMES]; MAX_PORT_COUNT];
        let mut output_blocks = [[0.0; BLOCK_FRAMES]; MAX_PORT_COUNT];
        for (index, (port, block)) in self.declaration.inputs.iter().zip(&mut input_blocks).enumerate() {
            match port.kind {
                PortKind::Audio => copy_common_prefix(block, inputs.audio(index)),
                _ => block[0] = inputs.float(index),
            }
        }
        let input_pointers = input_blocks.each_ref().map(|block| block.as_ptr());
        let output_pointers = output_blocks.each_mut().map(|block| block.as_mut_ptr());
        let state = self.state.as_mut_ptr().cast();
        // SAFETY: `state` has at least the `state_bytes` that the unit declared, and every port has `BLOCK_FRAMES`
        // samples, which is at least `frame_count`.
        unsafe { (self.process)(state, input_pointers.as_ptr(), output_pointers.as_ptr(), frame_count) }
        for (index, block) in output_blocks.iter().enumerate().take(self.declaration.outputs.len()) {
            copy_common_prefix(outputs.audio(index), block);
        }
    }

    fn gap(&self) -> usize {
        0
    }
}

fn copy_common_prefix(destination: &mut [f32], source: &[f32]) {
    let length = destination.len().min(source.len());
    destination[..length].copy_from_slice(&source[..length]);
}

/// Returns `None` if `pointer` is null or the string is not UTF-8.
///
/// # Safety
/// `pointer` must be null, or point to a C string that is never freed.
unsafe fn read_string(pointer: *const c_char) -> Option<&'static str> {
    if pointer.is_null() {
        return None;
    }
    // SAFETY: the caller guarantees that a non-null pointer is a C string that is never freed.
    unsafe { CStr::from_ptr(pointer) }.to_str().ok()
}

/// # Safety
/// `pointer` must be null, or point to a C string that is never freed.
unsafe fn read_name(pointer: *const c_char) -> Result<&'static str, PluginUnitError> {
    let is_identifier = |name: &&str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
    };
    // SAFETY: `read_string` has the precondition of this function.
    unsafe { read_string(pointer) }.filter(is_identifier).ok_or(PluginUnitError::InvalidName)
}

/// `field` is the name of the pointer in `HearkenUnit`, for an error.
///
/// # Safety
/// `first` must be null, or point to `count` ports whose names are never freed.
unsafe fn read_ports(field: &'static str, first: *const RawPort, count: u32) -> Result<Vec<UnitPort>, PluginUnitError> {
    if count as usize > MAX_PORT_COUNT {
        return Err(PluginUnitError::TooManyPorts { count });
    }
    if count > 0 && first.is_null() {
        return Err(PluginUnitError::NullPointer { field });
    }
    let read_port = |index: usize| {
        // SAFETY: `first` is not null, and `index` is less than `count`.
        let port = unsafe { &*first.add(index) };
        // SAFETY: the caller guarantees that the name is never freed.
        let name = unsafe { read_name(port.name) }?;
        match port.kind {
            PORT_AUDIO if port.default.is_finite() => Ok(UnitPort::audio(name)),
            PORT_FLOAT if port.default.is_finite() => Ok(UnitPort::float(name).or(port.default)),
            PORT_TRIGGER if port.default.is_finite() => Ok(UnitPort::trigger(name)),
            _ => Err(PluginUnitError::InvalidPort { name: name.to_owned() }),
        }
    };
    (0..count as usize).map(read_port).collect()
}

impl Library {
    /// Registers the units of the dynamic library at `path`, which stays loaded until the process exits.
    ///
    /// No other function loads a dynamic library.
    ///
    /// # Safety
    /// This function runs the library's code, which must conform to `hearken_unit.h`.
    pub unsafe fn load_plugin(&mut self, path: impl AsRef<Path>) -> Result<&mut Self, PluginError> {
        let path = path.as_ref();
        // Given a bare file name, the dynamic loader would search the system's directories.
        let absolute_path = path.canonicalize().map_err(|source| PluginError::Io { path: path.to_owned(), source })?;
        // SAFETY: the caller guarantees that the library's initializers are sound.
        let library = unsafe { libloading::Library::new(absolute_path) }
            .map_err(|error| PluginError::Load { path: path.to_owned(), source: error.into() })?;
        // The registered units point into the library, so it is never unloaded.
        let library = Box::leak(Box::new(library));
        // SAFETY: the header declares the function with this type.
        let entry_point = unsafe { library.get::<EntryPoint>("hearken_unit") }
            .map_err(|_| PluginError::MissingEntryPoint { path: path.to_owned() })?;
        for index in 0.. {
            // SAFETY: the header allows calls with consecutive indices until the result is null.
            let unit = unsafe { entry_point(index) };
            if unit.is_null() {
                break;
            }
            if index == MAX_UNIT_COUNT {
                return Err(PluginError::TooManyUnits { path: path.to_owned() });
            }
            // SAFETY: every version of `HearkenUnit` starts with its version number.
            let version = unsafe { unit.cast::<u32>().read() };
            if version != INTERFACE_VERSION {
                return Err(PluginError::UnsupportedVersion { path: path.to_owned(), version });
            }
            // SAFETY: the unit has the layout of this version, and lives as long as the library.
            unsafe { self.add_plugin_unit(&*unit) }.map_err(|source| PluginError::InvalidUnit {
                path: path.to_owned(),
                index,
                source,
            })?;
        }
        Ok(self)
    }

    /// # Safety
    /// Every pointer in `unit` must be null, or stay valid until the process exits.
    unsafe fn add_plugin_unit(&mut self, unit: &RawUnit) -> Result<(), PluginUnitError> {
        // SAFETY: the caller guarantees that `unit.name` is null or stays valid.
        let name = unsafe { read_name(unit.name) }?;
        // SAFETY: the caller guarantees that `unit.doc` is null or stays valid.
        let doc = unsafe { read_string(unit.doc) }.unwrap_or_default();
        // SAFETY: the caller guarantees that `unit.inputs` is null or stays valid.
        let inputs = unsafe { read_ports("inputs", unit.inputs, unit.input_count) }?;
        // SAFETY: the caller guarantees that `unit.outputs` is null or stays valid.
        let outputs = unsafe { read_ports("outputs", unit.outputs, unit.output_count) }?;
        let is_audio = |port: &UnitPort| port.kind == PortKind::Audio;
        if outputs.is_empty() || !outputs.iter().all(is_audio) {
            return Err(PluginUnitError::InvalidOutputs);
        }
        if unit.state_bytes > MAX_STATE_BYTES {
            return Err(PluginUnitError::StateTooLarge { state_bytes: unit.state_bytes });
        }
        let reset = unit.reset.ok_or(PluginUnitError::NullPointer { field: "reset" })?;
        let process = unit.process.ok_or(PluginUnitError::NullPointer { field: "process" })?;

        let is_effect = inputs.first().is_some_and(is_audio);
        let declaration = &*Box::leak(Box::new(UnitDeclaration {
            name,
            doc,
            inputs: inputs.leak(),
            outputs: outputs.leak(),
            lifetime_rule: if is_effect { Lasts::LikeFirstInput } else { Lasts::For(Lifetime::Endless) },
            bounds: OutputBounds::Unknown,
            latency: 0,
            lowering: Lowering::Registered(None),
        }));
        let state_length = unit.state_bytes.div_ceil(size_of::<u128>());
        let factory = move |setup: &UnitSetup<'_>| -> Box<dyn AnyProcess> {
            Box::new(PluginVoice { declaration, reset, process, sample_rate: setup.rate, state: vec![0; state_length] })
        };
        self.add_unit(declaration, Box::leak(Box::new(factory)));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;
    use std::ptr::null;

    use super::*;

    const AUDIO_PORT: &RawPort = &RawPort { name: c"out".as_ptr(), kind: PORT_AUDIO, default: 0.0 };
    const FLOAT_PORT: &RawPort = &RawPort { name: c"gain".as_ptr(), kind: PORT_FLOAT, default: 0.5 };
    const UNKNOWN_PORT: &RawPort = &RawPort { name: c"x".as_ptr(), kind: 3, default: 0.0 };
    const VALID_UNIT: RawUnit = RawUnit {
        version: INTERFACE_VERSION,
        name: c"Silence".as_ptr(),
        doc: null(),
        inputs: FLOAT_PORT,
        input_count: 1,
        outputs: AUDIO_PORT,
        output_count: 1,
        state_bytes: 4,
        reset: Some(reset_nothing),
        process: Some(process_nothing),
    };

    extern "C" fn reset_nothing(_: *mut c_void, _: f32, _: u64) {}

    extern "C" fn process_nothing(_: *mut c_void, _: *const *const f32, _: *const *mut f32, _: u32) {}

    fn register_unit(unit: &RawUnit) -> Result<String, PluginUnitError> {
        let mut library = Library::empty();
        // SAFETY: every pointer in the tests' units is null or points to a constant.
        unsafe { library.add_plugin_unit(unit) }?;
        Ok(library.units[0].0.format_call())
    }

    #[test]
    fn valid_unit_is_registered_with_its_ports() {
        assert_eq!(register_unit(&VALID_UNIT).unwrap(), "Silence(float gain = 0.5)");
    }

    #[test]
    fn invalid_unit_is_rejected_with_its_cause() {
        for (unit, expected) in [
            (RawUnit { name: null(), ..VALID_UNIT }, PluginUnitError::InvalidName),
            (RawUnit { name: c"two words".as_ptr(), ..VALID_UNIT }, PluginUnitError::InvalidName),
            (RawUnit { inputs: null(), input_count: 17, ..VALID_UNIT }, PluginUnitError::TooManyPorts { count: 17 }),
            (RawUnit { inputs: null(), ..VALID_UNIT }, PluginUnitError::NullPointer { field: "inputs" }),
            (RawUnit { inputs: UNKNOWN_PORT, ..VALID_UNIT }, PluginUnitError::InvalidPort { name: "x".to_owned() }),
            (RawUnit { outputs: FLOAT_PORT, ..VALID_UNIT }, PluginUnitError::InvalidOutputs),
            (RawUnit { output_count: 0, ..VALID_UNIT }, PluginUnitError::InvalidOutputs),
            (RawUnit { state_bytes: 1 << 25, ..VALID_UNIT }, PluginUnitError::StateTooLarge { state_bytes: 1 << 25 }),
            (RawUnit { process: None, ..VALID_UNIT }, PluginUnitError::NullPointer { field: "process" }),
        ] {
            assert_eq!(register_unit(&unit), Err(expected));
        }
    }

    #[test]
    fn missing_file_and_text_file_have_distinct_errors() {
        // SAFETY: neither path is a dynamic library, so no foreign code runs.
        let load = |path: &str| unsafe { Library::empty().load_plugin(path).err() };
        assert_matches!(load(concat!(env!("CARGO_MANIFEST_DIR"), "/missing.so")), Some(PluginError::Io { .. }));
        assert_matches!(load(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")), Some(PluginError::Load { .. }));
    }
}
