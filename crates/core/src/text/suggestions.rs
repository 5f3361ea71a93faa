//! Did-you-mean suggestions.

/// Longer names get no suggestion. The cost of an edit distance is the product of the two lengths.
const MAX_NAME_BYTES: usize = 100;
/// The maximum number of candidates that a suggestion lists.
const MAX_LISTED_CANDIDATES: usize = 20;

/// Returns the candidate with the smallest case-insensitive edit distance to `name`, if that distance is at most about
/// a third of the length of `name`. Among equals, a candidate that starts with `name` wins.
pub fn find_closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > MAX_NAME_BYTES {
        return None;
    }
    let lowercase_name = name.to_lowercase();
    let max_distance = (name.len() + 1) / 3;
    let rank = |candidate: &'a str| {
        let distance = strsim::osa_distance(&lowercase_name, &candidate.to_lowercase());
        (distance, !candidate.starts_with(name), candidate)
    };
    candidates
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= name.len())
        .map(rank)
        .filter(|(distance, ..)| *distance <= max_distance)
        .min()
        .map(|(.., candidate)| candidate)
}

/// Returns a suggestion for the unknown `name`: the closest candidate, or else all candidates if there are at most 20.
pub fn format_suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut candidates: Vec<&str> = candidates.into_iter().collect();
    candidates.sort_unstable();
    candidates.dedup();
    if let Some(closest) = find_closest(name, candidates.iter().copied()) {
        return Some(format!("did you mean `{closest}`?"));
    }
    (1..=MAX_LISTED_CANDIDATES)
        .contains(&candidates.len())
        .then(|| format!("the choices are `{}`", candidates.join("`, `")))
}

/// Returns the result of [`format_suggestion`] as a suffix for a one-line message, or an empty string.
pub fn format_suggestion_suffix<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    format_suggestion(name, candidates).map_or_default(|suggestion| format!("; {suggestion}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_closest_tolerates_transposition_and_case() {
        let candidates = ["Trigger", "Release"];
        assert_eq!(find_closest("Tirgger", candidates), Some("Trigger"));
        assert_eq!(find_closest("RELEASE", candidates), Some("Release"));
        assert_eq!(find_closest("Volume", candidates), None);
    }

    #[test]
    fn suggestion_lists_candidates_when_none_is_close() {
        assert_eq!(format_suggestion_suffix("volume", ["b", "a", "b"]), "; the choices are `a`, `b`");
        assert_eq!(format_suggestion_suffix("gian", ["gain"]), "; did you mean `gain`?");
        assert_eq!(format_suggestion_suffix("gain", []), "");
    }
}
