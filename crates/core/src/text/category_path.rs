//! Paths in a sound library's category tree, such as `impact/glass/vase`.

/// Returns whether `category` is a prefix of `path`, comparing complete segments. The empty category contains every
/// path.
#[inline]
pub fn is_in_category(path: &str, category: &str) -> bool {
    path.strip_prefix(category).is_some_and(|rest| category.is_empty() || rest.is_empty() || rest.starts_with('/'))
}

/// Returns the deepest category that contains both `first` and `second`.
pub fn common_ancestor<'a>(first: &'a str, second: &str) -> &'a str {
    let shared_segments = first.split('/').zip(second.split('/')).take_while(|(a, b)| a == b);
    let length_with_separators: usize = shared_segments.map(|(segment, _)| segment.len() + 1).sum();
    &first[..length_with_separators.saturating_sub(1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_ancestor_compares_complete_segments() {
        assert_eq!(common_ancestor("impact/glass/a", "impact/glass/b"), "impact/glass");
        assert_eq!(common_ancestor("impact/glass-tap/a", "impact/glass/a"), "impact");
        assert_eq!(common_ancestor("impact/glass", "impact/glass"), "impact/glass");
        assert_eq!(common_ancestor("impact/a", "voice/a"), "");
    }

    #[test]
    fn is_in_category_compares_complete_segments() {
        let categories = ["", "impact", "impact/glass", "imp", "impact/glass/a"];
        let results = categories.map(|category| is_in_category("impact/glass", category));
        assert_eq!(results, [true, true, true, false, false]);
    }
}
