//! Case-insensitive searches for file names, which read each directory once.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::directory::{get_file_name, get_parent_directory, list_directory};
use crate::sandbox::Sandbox;

/// The number of linear searches of a directory after which a suffix array pays for its construction.
const MAX_LINEAR_SEARCH_COUNT: usize = 16;

/// The entries of one directory, in natural order.
struct DirectoryIndex {
    paths: Vec<PathBuf>,
    /// The lowercase file name of each path, between two `/` that anchor a pattern at both ends.
    names: Vec<String>,
    /// The name index and the byte offset of every suffix of every name, sorted by that suffix.
    suffixes: OnceCell<Vec<(u32, u32)>>,
    search_count: usize,
}

/// Returns a key that orders names without regard to case, and runs of digits by their value.
fn create_natural_sort_key(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for run in
        name.to_lowercase().as_bytes().chunk_by(|first, second| first.is_ascii_digit() == second.is_ascii_digit())
    {
        if run[0].is_ascii_digit() {
            let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
            // A number with fewer digits is smaller. The `0` orders the number among the other characters.
            key.extend([b'0', digits.len() as u8]);
            key.extend(digits);
        } else {
            key.extend(run);
        }
    }
    key
}

fn normalize_name(path: &Path) -> String {
    format!("/{}/", get_file_name(path).to_lowercase())
}

/// Returns whether `name` matches `pattern`, in which `*` matches any string and every other character is literal.
///
/// The first literal is anchored at the start of `name` and the last at its end. Each literal between them takes its
/// leftmost occurrence, which leaves the longest remainder for the later ones, so no backtracking is needed.
fn matches_glob(pattern: &str, name: &str) -> bool {
    let mut literals = pattern.split('*');
    let prefix = literals.next().unwrap_or_default();
    let Some(mut remainder) = name.strip_prefix(prefix) else { return false };
    let Some(suffix) = literals.next_back() else { return remainder.is_empty() };
    for literal in literals {
        let Some((_, after_literal)) = remainder.split_once(literal) else { return false };
        remainder = after_literal;
    }
    remainder.ends_with(suffix)
}

impl DirectoryIndex {
    fn new(mut paths: Vec<PathBuf>) -> Self {
        paths.sort_by_cached_key(|path| create_natural_sort_key(&get_file_name(path)));
        let names = paths.iter().map(|path| normalize_name(path)).collect();
        Self { paths, names, suffixes: OnceCell::new(), search_count: 0 }
    }

    /// Returns the indices of the names that contain the rarest literal of the normalized `pattern`, in ascending order.
    fn find_candidates(&self, pattern: &str) -> Vec<usize> {
        let get_suffix = |&(index, offset): &(u32, u32)| &self.names[index as usize].as_bytes()[offset as usize..];
        let suffixes = self.suffixes.get_or_init(|| {
            let names = (0..).zip(&self.names);
            let mut suffixes: Vec<(u32, u32)> =
                names.flat_map(|(index, name)| (0..name.len() as u32).map(move |offset| (index, offset))).collect();
            suffixes.sort_unstable_by_key(get_suffix);
            suffixes
        });
        let find_occurrences = |literal: &str| {
            let rest = &suffixes[suffixes.partition_point(|suffix| get_suffix(suffix) < literal.as_bytes())..];
            &rest[..rest.partition_point(|suffix| get_suffix(suffix).starts_with(literal.as_bytes()))]
        };
        let occurrences = pattern.split('*').map(find_occurrences).min_by_key(|occurrences| occurrences.len());
        let mut indices: Vec<usize> =
            occurrences.unwrap_or_default().iter().map(|(index, _)| *index as usize).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    /// Returns the paths whose names match the file name of `pattern`.
    fn find_matches(&mut self, pattern: &Path) -> Vec<PathBuf> {
        let pattern = normalize_name(pattern);
        self.search_count += 1;
        let mut indices = if self.search_count > MAX_LINEAR_SEARCH_COUNT {
            self.find_candidates(&pattern)
        } else {
            (0..self.names.len()).collect()
        };
        indices.retain(|index| matches_glob(&pattern, &self.names[*index]));
        indices.into_iter().map(|index| self.paths[index].clone()).collect()
    }
}

/// The directories that one compilation has searched.
#[derive(Default)]
pub(crate) struct DirectoryCache(HashMap<PathBuf, DirectoryIndex>);

impl DirectoryCache {
    /// Returns the paths that match `pattern` in any case, in natural order. Its file name may contain `*` wildcards.
    ///
    /// A directory that `sandbox` denies is treated as empty.
    pub fn find_matches(&mut self, pattern: &Path, sandbox: &Sandbox) -> Vec<PathBuf> {
        let directory = self.correct_case(get_parent_directory(pattern), sandbox);
        self.get_index(directory, sandbox).find_matches(pattern)
    }

    /// Returns `path` with each component that does not exist replaced by one that differs only in case, if any does.
    pub fn correct_case(&mut self, path: &Path, sandbox: &Sandbox) -> PathBuf {
        let mut corrected = PathBuf::new();
        for component in path.components() {
            let exact = corrected.join(component);
            if exact.exists() {
                corrected = exact;
                continue;
            }
            let mut matches = self.get_index(corrected, sandbox).find_matches(&exact).into_iter();
            // A `*` in a directory's name is literal.
            let Some(found) = matches.find(|found| normalize_name(found) == normalize_name(&exact)) else {
                return path.to_owned();
            };
            corrected = found;
        }
        corrected
    }

    fn get_index(&mut self, directory: PathBuf, sandbox: &Sandbox) -> &mut DirectoryIndex {
        self.0.entry(directory).or_insert_with_key(|directory| {
            let is_allowed = sandbox.check_path(&Path::new(".").join(directory)).is_ok();
            DirectoryIndex::new(if is_allowed { list_directory(directory) } else { Vec::new() })
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::test_support::create_proptest_config;

    /// The definition of a glob match, with exhaustive backtracking.
    fn matches_by_backtracking(pattern: &[u8], name: &[u8]) -> bool {
        match pattern {
            [] => name.is_empty(),
            [b'*', rest @ ..] => (0..=name.len()).any(|skipped| matches_by_backtracking(rest, &name[skipped..])),
            [literal, rest @ ..] => name.first() == Some(literal) && matches_by_backtracking(rest, &name[1..]),
        }
    }

    proptest! {
        #![proptest_config(create_proptest_config())]

        #[test]
        fn linear_and_indexed_searches_agree_with_backtracking(
            pattern in "[ab*]{1,6}",
            names in prop::collection::btree_set("[ab]{1,6}", 0..20),
        ) {
            let is_match = |name: &&String| matches_by_backtracking(pattern.as_bytes(), name.as_bytes());
            let expected: Vec<PathBuf> = names.iter().filter(is_match).map(PathBuf::from).collect();
            let mut index = DirectoryIndex::new(names.iter().map(PathBuf::from).collect());
            for search_count in [0, MAX_LINEAR_SEARCH_COUNT] {
                index.search_count = search_count;
                prop_assert_eq!(&index.find_matches(Path::new(&pattern)), &expected);
            }
        }
    }

    #[test]
    fn names_are_sorted_by_number_and_without_regard_to_case() {
        let expected = ["a.wav", "a1_9.wav", "A1_10.wav", "a02.wav", "a10.wav", "a_1.wav", "B1.wav"].map(PathBuf::from);
        assert_eq!(DirectoryIndex::new(expected.iter().rev().cloned().collect()).paths, expected);
    }

    #[test]
    fn candidate_count_is_independent_of_directory_size() {
        let index =
            DirectoryIndex::new((0..400).map(|take| format!("a_{}_{}.wav", take / 4, take % 4).into()).collect());
        for pattern in ["/a_17_*.wav/", "/*_17_*/"] {
            assert_eq!(index.find_candidates(pattern).len(), 4, "{pattern}");
        }
    }
}
