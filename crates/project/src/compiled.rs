//! The result of compiling a script or loading a bank.

use std::path::PathBuf;

use hearken_core::text::suggestions::format_suggestion;
use hearken_script::library::Script;
use hearken_syntax::diagnostic::Diagnostics;

/// The sound objects of one file or bank. They are unloaded when this value and their last instances are dropped.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The file's sound objects, in declaration order.
    pub scripts: Vec<Script>,
    /// The compiler's warnings.
    pub warnings: Diagnostics,
    /// One script for each source file that declares no sound object. It holds that file's buses and snapshots.
    #[doc(hidden)]
    pub mixes: Vec<Script>,
}

/// Why a [`Compiled`] file cannot supply the requested sound object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    /// No sound object has the requested name.
    #[error(
        "{} no sound object `{object_name}`{}",
        path.as_ref().map_or_else(|| "there is".to_owned(), |path| format!("{} has", path.display())),
        suggestion.as_ref().map_or_default(|suggestion| format!("; {suggestion}"))
    )]
    ObjectNotFound {
        /// The requested name.
        object_name: String,
        /// The file that was searched, if generated bindings made the request.
        path: Option<PathBuf>,
        /// A phrase that suggests the closest name or lists the declared names.
        suggestion: Option<String>,
    },

    /// The sound object lacks an event or variable that existed when the game's bindings were generated.
    #[error("`{object_name}` in {} lacks `{member}`, which the game's bindings need", path.display())]
    MemberNotFound {
        /// The name of the sound object.
        object_name: String,
        /// The file that declares the sound object.
        path: PathBuf,
        /// The declaration of the missing member, such as `shared float rpm`.
        member: String,
    },
}

impl Compiled {
    /// Iterates over `mixes` and then `scripts`.
    #[doc(hidden)]
    pub fn iter_all_scripts(&self) -> impl Iterator<Item = &Script> {
        self.mixes.iter().chain(&self.scripts)
    }

    /// Returns the sound object called `name`.
    pub fn script(&self, name: &str) -> Result<&Script, LookupError> {
        self.find_script(name).ok_or_else(|| self.create_not_found_error(name, None))
    }

    /// Returns the sound object called `name`, if it declares all of `members`. Generated bindings call this function.
    #[doc(hidden)]
    pub fn bound(&self, name: &str, members: &[&str]) -> Result<&Script, LookupError> {
        let Some(script) = self.find_script(name) else {
            let path = self.iter_all_scripts().next().map(|script| script.origin().to_owned());
            return Err(self.create_not_found_error(name, path));
        };
        let declared_members = script.program().describe_interface();
        for &member in members {
            if !declared_members.iter().any(|declared| declared == member) {
                return Err(LookupError::MemberNotFound {
                    object_name: name.to_owned(),
                    path: script.origin().to_owned(),
                    member: member.to_owned(),
                });
            }
        }
        Ok(script)
    }

    fn find_script(&self, name: &str) -> Option<&Script> {
        self.scripts.iter().find(|script| script.name() == name)
    }

    pub(crate) fn create_not_found_error(&self, name: &str, path: Option<PathBuf>) -> LookupError {
        let suggestion = format_suggestion(name, self.scripts.iter().map(Script::name));
        LookupError::ObjectNotFound { object_name: name.to_owned(), path, suggestion }
    }
}

#[cfg(test)]
mod tests {
    use crate::test_support::compile_text;

    const CAR: &str = "soundobject Car { shared float rpm = 0.0; }";

    #[test]
    fn misspelled_object_name_gets_suggestion() {
        let file = compile_text(CAR).unwrap();
        assert_eq!(file.script("Car").unwrap().name(), "Car");
        assert_eq!(file.script("Cra").unwrap_err().to_string(), "there is no sound object `Cra`; did you mean `Car`?");
        assert_eq!(
            file.bound("Cra", &[]).unwrap_err().to_string(),
            "a.gaf has no sound object `Cra`; did you mean `Car`?"
        );
    }

    #[test]
    fn bound_rejects_member_whose_type_changed() {
        let file = compile_text(CAR).unwrap();
        assert_eq!(file.bound("Car", &["shared float rpm"]).unwrap().name(), "Car");
        assert_eq!(
            file.bound("Car", &["shared integer rpm"]).unwrap_err().to_string(),
            "`Car` in a.gaf lacks `shared integer rpm`, which the game's bindings need"
        );
    }
}
