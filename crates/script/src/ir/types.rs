//! The types of the script language, and their values in the game API.

use std::fmt;
use std::sync::Arc;

use hearken_core::decibels::Decibels;
use hearken_core::text::suggestions::format_suggestion;
use hearken_core::time::Duration;

/// One untagged 64-bit cell of script memory.
pub type Slot = u64;

/// Storage for any value except an array. Only a duration and a percept use the second slot.
pub type Slots = [Slot; 2];

/// The type of a script value.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Type {
    /// The return type of a function that returns nothing.
    Void,
    /// A 64-bit signed integer.
    Integer,
    /// A 64-bit floating-point number.
    Float,
    /// True or false.
    Bool,
    /// An index into the script's string constants.
    String,
    /// A sum of seconds and beats.
    Duration,
    /// A gain or a sound level, in decibels.
    Decibels,
    /// A handle to one note or trigger, which may have ended.
    Voice,
    /// A sound that the object has heard.
    Percept,
    /// One of an enum's values.
    Enum(Arc<EnumType>),
    /// A channel strip of the object.
    Channel,
    /// A sound generator of the object.
    Source(SourceKind),
    /// An effect of the object.
    Filter(SourceKind),
    /// An instance of a type registered from Rust.
    Object(#[serde(skip)] &'static str),
    /// A fixed-length array: the element type, the length, and the enum that indexes the array, if any.
    Array(Box<Type>, u32, Option<Arc<EnumType>>),
    /// A reference to an array of any length.
    Slice(Box<Type>),
    /// The type of an expression with a reported error. It is compatible with every type, to avoid cascading errors.
    Error,
}

/// The statically known asset of a source or a filter.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum SourceKind {
    /// Audio files.
    Audio,
    /// The program's plan with this index.
    Patch(u16),
    /// An asset that is not known until run time.
    Any,
}

/// An enum that a script declares.
#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct EnumType {
    /// The name of the enum.
    pub name: String,
    /// The names of the values, in declaration order.
    pub variants: Vec<String>,
}

impl Type {
    /// Returns the size of a value, in slots.
    #[inline]
    pub fn slot_count(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Duration | Self::Percept => 2,
            Self::Array(element, length, _) => element.slot_count().saturating_mul(u64::from(*length)),
            _ => 1,
        }
    }

    /// Returns the element type without any array dimensions, or the type itself if it is not an array.
    pub fn innermost(&self) -> &Self {
        match self {
            Self::Array(element, ..) | Self::Slice(element) => element.innermost(),
            other => other,
        }
    }

    /// Whether values are handles to resources of the object, which a script cannot create or reassign.
    pub fn is_handle(&self) -> bool {
        matches!(self, Self::Channel | Self::Source(_) | Self::Filter(_) | Self::Object(_))
    }

    /// Whether the game can both send and receive values of this type.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Integer | Self::Float | Self::Bool | Self::Duration | Self::Decibels | Self::Enum(_))
    }

    /// Whether a value of type `previous`, from an earlier version of the script, keeps its meaning as this type. An
    /// enum may have additional values at its end.
    pub fn can_migrate_from(&self, previous: &Self) -> bool {
        match (self, previous) {
            (Self::Enum(new), Self::Enum(old)) => new.name == old.name && new.variants.starts_with(&old.variants),
            (Self::Array(new, new_length, _), Self::Array(old, old_length, _)) => {
                new_length == old_length && new.can_migrate_from(old)
            }
            _ => self == previous,
        }
    }

    /// Whether values are indices into the program's tables, which may be invalid in another version of the program.
    #[cfg(feature = "runtime")]
    pub(crate) fn is_reference(&self) -> bool {
        matches!(self, Self::Slice(_))
            || self.innermost().is_handle()
            || matches!(self.innermost(), Self::String | Self::Percept)
    }

    /// Decodes a value of this type from `slots`. `strings` are the script's string constants.
    pub fn decode(&self, slots: &[Slot], strings: &[String]) -> Value {
        let read_slot = |index: usize| slots.get(index).copied().unwrap_or(0);
        let read_float = |index| f64::from_bits(read_slot(index));
        let read_text = |texts: &[String]| Value::Text(texts.get(read_slot(0) as usize).cloned().unwrap_or_default());
        match self {
            Self::Float => Value::Float(read_float(0)),
            Self::Bool => Value::Bool(read_slot(0) != 0),
            Self::Duration => Value::Duration(Duration { seconds: read_float(0), beats: read_float(1) }),
            Self::Decibels => Value::Decibels(Decibels(read_float(0))),
            Self::String => read_text(strings),
            Self::Enum(definition) => read_text(&definition.variants),
            _ => Value::Integer(read_slot(0) as i64),
        }
    }

    /// Encodes a value from the game as this type. An integer converts to a float, and both convert to decibels.
    pub fn encode(&self, value: &Value) -> Result<Slots, ValueError> {
        let encode_floats = |first: f64, second: f64| {
            if first.is_finite() && second.is_finite() {
                Ok([first.to_bits(), second.to_bits()])
            } else {
                Err(ValueError::NotFinite { value: value.clone() })
            }
        };
        match (self, value) {
            (Self::Integer, Value::Integer(value)) => Ok([*value as Slot, 0]),
            (Self::Bool, Value::Bool(value)) => Ok([Slot::from(*value), 0]),
            (Self::Float | Self::Decibels, Value::Integer(value)) => encode_floats(*value as f64, 0.0),
            (Self::Float | Self::Decibels, Value::Float(value)) => encode_floats(*value, 0.0),
            (Self::Decibels, Value::Decibels(value)) => encode_floats(value.0, 0.0),
            (Self::Duration, Value::Duration(value)) => encode_floats(value.seconds, value.beats),
            (Self::Enum(definition), Value::Text(name)) => {
                match definition.variants.iter().position(|variant| variant == name) {
                    Some(index) => Ok([index as Slot, 0]),
                    None => Err(ValueError::UnknownEnumValue {
                        enum_name: definition.name.clone(),
                        name: name.clone(),
                        suggestion: format_suggestion(name, definition.variants.iter().map(String::as_str)),
                    }),
                }
            }
            _ => Err(ValueError::TypeMismatch { value: value.clone(), expected_type: self.to_string() }),
        }
    }
}

/// Why a [`Value`] cannot be converted to a script type.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ValueError {
    /// The value is infinite or NaN.
    #[error("{value} is not a finite number")]
    NotFinite {
        /// The rejected value.
        value: Value,
    },
    /// The enum has no value with the given name.
    #[error("`{enum_name}` has no value `{name}`{}", format_suffix(.suggestion))]
    UnknownEnumValue {
        /// The name of the enum.
        enum_name: String,
        /// The rejected name.
        name: String,
        /// A hint that gives the closest name, or lists the valid names.
        suggestion: Option<String>,
    },
    /// The value has a type that does not convert to the expected type.
    #[error("`{value}` is not of type `{expected_type}`")]
    TypeMismatch {
        /// The rejected value.
        value: Value,
        /// The expected type, in script syntax.
        expected_type: String,
    },
}

/// Formats an optional suggestion as the suffix of an error message.
pub(crate) fn format_suffix(suggestion: &Option<String>) -> String {
    suggestion.as_ref().map_or_default(|suggestion| format!("; {suggestion}"))
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.innermost() {
            Self::Void => "void",
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Bool => "bool",
            Self::String => "string",
            Self::Duration => "duration",
            Self::Decibels => "decibels",
            Self::Voice => "Voice",
            Self::Percept => "Percept",
            Self::Channel => "channel",
            Self::Source(_) => "source",
            Self::Filter(_) => "filter",
            Self::Enum(definition) => &definition.name,
            Self::Object(name) => name,
            Self::Array(..) | Self::Slice(_) | Self::Error => "?",
        })?;
        // The dimensions follow the element type, with the outermost first.
        let mut outer = self;
        while let Self::Array(element, ..) | Self::Slice(element) = outer {
            match outer {
                Self::Array(_, _, Some(index)) => write!(f, "[{}]", index.name)?,
                Self::Array(_, length, None) => write!(f, "[{length}]")?,
                _ => f.write_str("[]")?,
            }
            outer = element;
        }
        Ok(())
    }
}

/// A dynamically typed value that passes between the game and a script.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Value {
    /// An `integer`.
    Integer(i64),
    /// A `float`.
    Float(f64),
    /// A `bool`.
    Bool(bool),
    /// A `string`, or the name of an enum's value.
    Text(String),
    /// A `duration`.
    Duration(Duration),
    /// A `decibels` value.
    Decibels(Decibels),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Bool(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::Duration(value) => value.fmt(f),
            Self::Decibels(value) => value.fmt(f),
        }
    }
}

impl Value {
    /// Returns the numeric value, or `None` for a `bool` or a string. For a duration, returns the seconds component.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(*value as f64),
            Self::Float(value) | Self::Decibels(Decibels(value)) => Some(*value),
            Self::Duration(value) => Some(value.seconds),
            Self::Bool(_) | Self::Text(_) => None,
        }
    }

    /// Returns a value of the same type whose numeric value is `number`. A `bool` or a string is returned unchanged.
    pub fn with_number(&self, number: f64) -> Self {
        match self {
            Self::Integer(_) => Self::Integer(number.round() as i64),
            Self::Float(_) => number.into(),
            Self::Decibels(_) => Decibels(number).into(),
            Self::Duration(old) => Duration { seconds: number, ..*old }.into(),
            Self::Bool(_) | Self::Text(_) => self.clone(),
        }
    }
}

macro_rules! conversions {
    ($($variant:ident($rust:ty)),*) => {$(
        impl From<$rust> for Value {
            fn from(value: $rust) -> Self {
                Self::$variant(value)
            }
        }

        impl TryFrom<Value> for $rust {
            type Error = Value;

            fn try_from(value: Value) -> Result<Self, Value> {
                if let Value::$variant(inner) = value { Ok(inner) } else { Err(value) }
            }
        }
    )*};
}

conversions!(Integer(i64), Float(f64), Bool(bool), Text(String), Duration(Duration), Decibels(Decibels));

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_enum(variants: &[&str]) -> Type {
        let variants = variants.iter().map(|variant| (*variant).to_owned()).collect();
        Type::Enum(Arc::new(EnumType { name: "Surface".to_owned(), variants }))
    }

    #[test]
    fn values_round_trip_through_slots() {
        for (ty, value) in [
            (Type::Integer, Value::Integer(-3)),
            (Type::Float, Value::Float(0.1)),
            (Type::Bool, Value::Bool(true)),
            (Type::Decibels, Decibels(-6.0).into()),
            (Type::Duration, Duration { seconds: 0.25, beats: 3.0 }.into()),
            (new_enum(&["Wood", "Stone"]), "Stone".into()),
        ] {
            assert_eq!(ty.decode(&ty.encode(&value).unwrap(), &[]), value);
        }
    }

    #[test]
    fn invalid_values_are_rejected_with_their_cause() {
        let infinity = Value::Float(f64::INFINITY);
        assert_eq!(Type::Float.encode(&infinity), Err(ValueError::NotFinite { value: infinity }));
        let expected = ValueError::TypeMismatch { value: 1.5.into(), expected_type: "integer".to_owned() };
        assert_eq!(Type::Integer.encode(&1.5.into()), Err(expected));
        let error = new_enum(&["Wood", "Stone"]).encode(&"Stnoe".into()).unwrap_err();
        assert_eq!(error.to_string(), "`Surface` has no value `Stnoe`; did you mean `Stone`?");
    }

    #[test]
    fn enum_migrates_only_if_values_are_appended() {
        let old = new_enum(&["Wood", "Stone"]);
        assert!(new_enum(&["Wood", "Stone", "Snow"]).can_migrate_from(&old));
        assert!(!new_enum(&["Snow", "Wood", "Stone"]).can_migrate_from(&old));
        assert!(!new_enum(&["Wood"]).can_migrate_from(&old));
    }

    #[test]
    fn nested_array_multiplies_its_dimensions() {
        let ty = Type::Array(Type::Array(Type::Duration.into(), 3, None).into(), 4, None);
        assert_eq!(ty.slot_count(), 24);
        assert_eq!(ty.to_string(), "duration[4][3]");
    }
}
