//! The methods of `Percept`, a sound that the script's object has heard.

use hearken_core::decibels::Decibels;
use hearken_core::text::category_path::is_in_category;

use crate::ir::packed_percept::PackedPercept;
use crate::library::{Context, Library, Text};

/// Returns the string constant with the 1-based index `number`, or `None` for 0.
fn resolve_string<'a>(context: &'a Context<'_>, number: u16) -> Option<&'a str> {
    context.caller.strings.get(usize::from(number).checked_sub(1)?).map(String::as_str)
}

fn has_category(context: &mut Context<'_>, percept: PackedPercept, category: Text) -> bool {
    is_in_category(resolve_string(context, percept.category).unwrap_or_default(), context.text(category))
}

fn has_tag(context: &mut Context<'_>, percept: PackedPercept, tag: Text) -> bool {
    resolve_string(context, percept.tag) == Some(context.text(tag))
}

fn has_group(context: &mut Context<'_>, percept: PackedPercept, group: Text) -> bool {
    resolve_string(context, percept.group) == Some(context.text(group))
}

pub fn register(library: &mut Library) {
    // The first parameter is the receiver, which has no name.
    library
        .percept_method(
            "Is",
            ["", "category"],
            "Returns whether the listener classifies the sound as `category` or as one of its subcategories.",
            has_category,
        )
        .percept_method("HasTag", ["", "tag"], "Returns whether the emitter gave the sound this `tag`.", has_tag)
        .percept_method("IsFrom", ["", "group"], "Returns whether the emitter belongs to `group`.", has_group)
        .percept_method(
            "IsNew",
            [""],
            "Returns whether the listener has just noticed the sound. It is false for a revised percept.",
            |percept: PackedPercept| percept.is_new,
        )
        .percept_method(
            "IsUnfamiliar",
            [""],
            "Returns whether the sound matches nothing in the listener's sound library.",
            |percept: PackedPercept| percept.is_unfamiliar,
        )
        .percept_method("Level", [""], "Returns the sound level at the listener.", |percept: PackedPercept| {
            Decibels(percept.level_db)
        })
        .percept_method(
            "Azimuth",
            [""],
            "Returns the estimated direction of the sound, in degrees to the listener's right.",
            |percept: PackedPercept| percept.azimuth_degrees,
        )
        .percept_method("Distance", [""], "Returns the estimated distance, in metres.", |percept: PackedPercept| {
            percept.distance_metres
        })
        .percept_method(
            "Confidence",
            [""],
            "Returns the listener's confidence in the estimated position, from 0 to 1.",
            |percept: PackedPercept| percept.confidence,
        );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::TestCaller;

    #[test]
    fn string_methods_compare_their_own_fields() {
        let library = Library::standard();
        let mut caller = TestCaller::new(0);
        caller.strings = ["impact/glass", "impact", "vase", "guards"].map(str::to_owned).into();
        let [strings, numbers] =
            PackedPercept { category: 1, tag: 3, group: 4, ..PackedPercept::from_slots([0; 2]) }.to_slots();
        for (method, expected) in [("Is", [1, 1, 0, 0]), ("HasTag", [0, 0, 1, 0]), ("IsFrom", [0, 0, 0, 1])] {
            let key = format!("Percept.{method}(Percept, string)");
            let call = |string| library.call(&key, &mut caller.context(), &[strings, numbers, string]).unwrap()[0];
            assert_eq!([0, 1, 2, 3].map(call), expected, "{method}");
        }
    }
}
