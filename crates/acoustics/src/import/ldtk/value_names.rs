//! Derives the default material of an IntGrid value from its name.

use crate::{Material, Walls};

/// Words for things that stop or carry a character, but not sound.
const OPEN_WORDS: &str = "water lava acid liquid river lake pond sea ocean swamp waterfall ladder rope vine stair \
                          spike pit hole chasm hazard trigger spawn checkpoint floor path road walkable empty air";
/// Words that make a name solid if they follow an open word, as in `lava_rock`.
const SOLID_WORDS: &str = "wall block solid rock stone brick";
/// Words that make a name solid wherever they occur, as in `not_walkable`.
const NEGATION_WORDS: &str = "no non not";
/// The words that select each built-in material, in order of precedence.
const MATERIAL_WORDS: [(&str, &str); 5] = [
    ("glass", "glass window"),
    ("metal", "metal steel iron"),
    ("curtain", "curtain cloth"),
    ("foliage", "foliage tree bush hedge shrub leaves"),
    ("wood", "wood wooden plank crate fence door"),
];

/// Splits a name in snake case or camel case into lowercase words. Digits are separators.
fn split_words(name: &str) -> Vec<String> {
    let mut separated = String::new();
    let mut follows_lowercase = false;
    for character in name.chars() {
        if follows_lowercase && character.is_uppercase() {
            separated.push(' ');
        }
        separated.push(if character.is_alphabetic() { character.to_ascii_lowercase() } else { ' ' });
        follows_lowercase = character.is_lowercase();
    }
    separated.split_whitespace().map(str::to_owned).collect()
}

/// Returns the material that `name` implies, which may be [`Walls::OPEN`], or `None` if it has no known word.
pub(super) fn infer_material(name: &str) -> Option<Material> {
    let words = split_words(name);
    // Returns the index of the last word that is in `list`, in the singular or the plural.
    let find_last = |list: &str| {
        let is_form_of = |word: &str, stem| matches!(word.strip_prefix(stem), Some("" | "s" | "es"));
        words.iter().rposition(|word| list.split(' ').any(|stem| is_form_of(word, stem)))
    };
    let is_negated = words.iter().any(|word| NEGATION_WORDS.split(' ').any(|negation| negation == word));
    if find_last(OPEN_WORDS) > find_last(SOLID_WORDS) && !is_negated {
        return Some(Walls::OPEN);
    }
    let Some((material_name, _)) = MATERIAL_WORDS.iter().find(|(_, list)| find_last(list).is_some()) else {
        return find_last(SOLID_WORDS).map(|_| Material::STONE);
    };
    Material::NAMED.iter().find(|(name, _)| name == material_name).map(|(_, material)| *material)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::import::test_support::get_material;

    #[test]
    fn name_implies_material_by_whole_words() {
        for (expected, names) in [
            ("open", "water WATER DeepWater water_2 ladders wooden_ladder stone_stairs Spikes"),
            ("stone", "walls lava_rock SeaWall"),
            ("glass", "window wall_glass GlassDoor wooden_window"),
            ("metal", "iron_door"),
            ("curtain", "curtains"),
            ("foliage", "bushes trees"),
            ("wood", "door wooden_wall"),
        ] {
            for name in names.split(' ') {
                assert_eq!(infer_material(name), Some(get_material(expected)), "{name}");
            }
        }
        for name in ["dirt", "chair", "street", "not_walkable", "unwalkable", ""] {
            assert_eq!(infer_material(name), None, "{name}");
        }
    }
}
