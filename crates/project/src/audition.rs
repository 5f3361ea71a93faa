//! Plays a patch, an audio file or a MIDI file on its own, through a generated script.
//!
//! Recordings of version 1 store a hash of each script's text. Any change to the generated text or to `band.gaf`, including its
//! comments, would stop existing recordings of auditions from replaying.

use std::path::{Path, PathBuf};

use hearken_compiler::SoundAsset;
use hearken_script::ir::plan::Plan;
use hearken_script::ir::types::Type;
use hearken_script::ir::unit::PortKind;
use hearken_syntax::diagnostic::Diagnostics;
use heck::ToUpperCamelCase;

use crate::compilation::{check_diagnostics, compile_file};
use crate::loader::AuditionTarget;
use crate::{Compiled, LoadError, Project, midi_file};

/// The script that plays a MIDI file with built-in patches.
const MIDI_PLAYER_SCRIPT: &str = include_str!("band.gaf");

impl Project {
    /// Loads a patch, an audio file or a MIDI file as a script whose `Init` event plays it once.
    ///
    /// `path` may also be the name of a built-in patch. The script's shared variables are the patch's ports.
    #[doc(alias = "preview")]
    pub fn audition(&mut self, path: impl AsRef<Path>) -> Result<Compiled, LoadError> {
        self.audition_with_looping(path.as_ref(), false)
    }

    /// Equivalent to [`Self::audition`], except that an audio file repeats indefinitely if `is_looping` is true.
    #[doc(hidden)]
    pub fn audition_with_looping(&mut self, path: &Path, is_looping: bool) -> Result<Compiled, LoadError> {
        if midi_file::is_midi(path) {
            let target = AuditionTarget::MidiFile(path.to_owned());
            return self.compile_audition(&path.join("band.gaf"), MIDI_PLAYER_SCRIPT, path, target, is_looping);
        }
        let (sound, warnings) = self.load_sound(path)?;
        let members = match &sound {
            SoundAsset::Patch(plan) if let Some(reason) = plan.unplayable_reason => {
                return Err(LoadError::UnplayablePatch { path: path.to_owned(), reason });
            }
            SoundAsset::Patch(plan) => generate_patch_members(plan),
            SoundAsset::Audio(_) => format!(
                "source sound = \"\" -> Master; event Init() {{ sound.SetLoop({is_looping}); sound.Trigger(); }}"
            ),
        };
        // The anonymous object takes its name from this path. A recording tells the two scripts of a file apart by name.
        let file_stem = path.file_stem().unwrap_or_default();
        let suffix = if is_looping { " (looping)" } else { "" };
        let script_path = PathBuf::from(format!("{}/{}{suffix}.gaf", path.display(), file_stem.display()));
        let text = format!("soundobject {{ {members} }}");
        let compiled = self.compile_audition(&script_path, &text, path, AuditionTarget::Sound(sound), is_looping)?;
        Ok(Compiled { warnings, ..compiled })
    }

    /// Compiles the generated script `text`, which references `target` by the empty name. A real name would be
    /// resolved relative to the virtual `script_path`, and so would not find the file at `origin`.
    fn compile_audition(
        &mut self,
        script_path: &Path,
        text: &str,
        origin: &Path,
        target: AuditionTarget,
        is_looping: bool,
    ) -> Result<Compiled, LoadError> {
        self.embed(script_path, text);
        self.loader.audition_target = Some(target);
        let result = compile_file(&mut self.loader, &self.library, script_path, origin, is_looping);
        self.loader.audition_target = None;
        result
    }

    /// Returns whether the patch at `path` generates sound, as opposed to an effect or a unit for other patches.
    #[doc(hidden)]
    pub fn is_instrument(&mut self, path: &Path) -> Result<bool, LoadError> {
        let (sound, _) = self.load_sound(path)?;
        Ok(matches!(sound, SoundAsset::Patch(plan) if plan.unplayable_reason.is_none() && plan.inputs.is_empty()))
    }

    /// Compiles a patch or loads an audio file, and returns it with its warnings.
    #[doc(hidden)]
    pub fn load_sound(&mut self, path: &Path) -> Result<(SoundAsset, Diagnostics), LoadError> {
        let mut diagnostics = Vec::new();
        let sound = self.loader.load_sound(&path.to_string_lossy(), path, &mut diagnostics)?;
        let warnings = check_diagnostics(diagnostics, self.loader.source_cache.sources())?;
        // The compiler reports an error whenever it returns no plan, so `sound` is expected to be present here.
        let sound = sound.ok_or_else(|| Diagnostics::plain(format!("{} cannot be compiled", path.display())))?;
        Ok((sound, warnings))
    }
}

/// Generates the members of a sound object that plays `plan` and exposes its float ports as shared variables.
fn generate_patch_members(plan: &Plan) -> String {
    let mut declarations = String::new();
    let mut set_statements = String::new();
    let mut play_statements = String::new();
    for (index, port) in plan.ports.iter().enumerate().filter(|(_, port)| port.controller.is_none()) {
        let name = &port.name;
        let method = name.to_upper_camel_case();
        if let Type::Enum(definition) = &port.ty
            && plan.ports[..index].iter().all(|earlier| earlier.ty != port.ty)
        {
            declarations += &format!("enum {} {{ {} }}", definition.name, definition.variants.join(", "));
        }
        match port.kind {
            PortKind::Float => {
                declarations += &format!("shared {port}; on changed({name}) {{ _patch.Set{method}({name}); }}");
                set_statements += &format!("_patch.Set{method}({name});");
            }
            // Triggers precede the note, because the note's statements wait for one second.
            PortKind::Trigger => play_statements.insert_str(0, &format!("_patch.{method}();")),
            _ => play_statements += "_patch.NoteOn(60, 100); next = 1::s; _patch.NoteOff(60);",
        }
    }

    let is_effect = !plan.inputs.is_empty();
    if is_effect {
        // An effect needs an input signal, so a snare drum plays through it.
        let play_snare = "_kit.AddFilter(_patch); _kit.NoteOn(38, 110);";
        return format!(
            "filter _patch = \"\"; source _kit = \"Takim\" -> Master; {declarations} \
             event Play() {{ {play_snare} }} event Init() {{ {set_statements} {play_snare} }}"
        );
    }
    if !play_statements.is_empty() {
        declarations += &format!("event Play() {{ {play_statements} }}");
    }
    format!("source _patch = \"\" -> Master; {declarations} event Init() {{ {set_statements} {play_statements} }}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{TempDirectory, encode_midi_file};

    const HUM: &str = "patch Hum { input float pitch = 100.0; output audio out; out = Sine(pitch); }";

    #[test]
    fn auditioned_patch_exposes_ports_and_reports_patch_as_origin() {
        let file = Project::new().embed("Hum.gpo", HUM).audition("Hum.gpo").unwrap();
        let script = file.bound("Hum", &["shared float pitch"]).unwrap();
        assert_eq!(script.origin(), Path::new("Hum.gpo"));
    }

    #[test]
    fn auditioned_midi_file_reports_file_as_origin() {
        let directory = TempDirectory::new();
        let path = directory.write("song.mid", encode_midi_file(0, 96, &[&[0, 0x90, 60, 100]]));
        let file = Project::new().audition(&path).unwrap();
        assert_eq!(file.script("Band").unwrap().origin(), path);
    }

    #[test]
    fn effect_is_not_instrument() {
        let mut project = Project::new();
        project.embed("Hum.gpo", HUM);
        assert!(project.is_instrument(Path::new("Hum.gpo")).unwrap());
        assert!(!project.is_instrument(Path::new("Reverb")).unwrap());
    }

    #[test]
    fn audition_distinguishes_missing_patch_from_unsupported_file() {
        let directory = TempDirectory::new();
        let mut project = Project::new();
        let error = project.audition(directory.join("Hum")).unwrap_err();
        assert!(matches!(error, LoadError::PatchNotFound { path } if path == directory.join("Hum.gpo")));
        let error = project.audition(directory.write("a.png", "")).unwrap_err();
        assert!(matches!(error, LoadError::UnsupportedFileType { .. }));
    }

    #[test]
    #[cfg(feature = "runtime")]
    fn undecodable_audio_file_is_audio_error() {
        let directory = TempDirectory::new();
        let error = Project::new().audition(directory.write("a.wav", "not audio")).unwrap_err();
        assert!(matches!(error, LoadError::Audio(_)));
        assert!(error.to_string().contains("a.wav"));
    }
}
