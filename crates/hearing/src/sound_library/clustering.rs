//! The similarity matrix of a library, and the category tree that hierarchical clustering derives from it.

use std::collections::{BTreeSet, HashMap, HashSet};

use hearken_core::text::suggestions::format_suggestion_suffix;

use super::{LibraryError, Template, TemplateLibrary};

/// Sounds at this distance or more have a similarity of 0.
const MAX_DISTANCE: f32 = 1.5;

/// A similarity matrix of sounds.
#[doc(alias = "SimilarityMatrix")]
#[derive(Clone, Debug)]
pub struct Similarities {
    /// The path of each sound. In ratings, the last component of the path is enough.
    pub names: Vec<String>,
    /// The matrix in row-major order, with one row and one column for each name. A greater value means more similar,
    /// on any scale.
    pub values: Vec<f32>,
}

fn last_component(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Applies the merges of a dendrogram until `cluster_count` clusters remain, and returns the members of each.
fn cut_dendrogram(merges: &[kodama::Step<f32>], cluster_count: usize) -> Vec<Vec<usize>> {
    let leaf_count = merges.len() + 1;
    let mut clusters: Vec<Vec<usize>> = (0..leaf_count).map(|leaf| vec![leaf]).collect();
    for merge in &merges[..leaf_count - cluster_count] {
        let members = [merge.cluster1, merge.cluster2].map(|index| std::mem::take(&mut clusters[index])).concat();
        clusters.push(members);
    }
    clusters.retain(|members| !members.is_empty());
    clusters
}

/// Returns the member with the highest total similarity to the other members.
fn find_medoid(members: &[usize], similarity: impl Fn(usize, usize) -> f32) -> usize {
    let total_similarity = |member: usize| {
        members.iter().filter(|other| **other != member).map(|other| similarity(member, *other)).sum::<f32>()
    };
    let totals = members.iter().map(|member| (*member, total_similarity(*member)));
    totals.max_by(|(_, left), (_, right)| left.total_cmp(right)).map_or(0, |(member, _)| member)
}

impl TemplateLibrary {
    /// Returns the acoustic similarity of each pair of sounds, from 0 to 1, with the sounds sorted by path.
    pub fn similarities(&self) -> Similarities {
        let names: Vec<&str> = self.paths().collect::<BTreeSet<_>>().into_iter().collect();
        let size = names.len();
        let name_indices: Vec<usize> = self.paths().map(|path| names.partition_point(|name| *name < path)).collect();
        let template_indices: Vec<usize> = (0..self.templates.len()).collect();
        // The similarity of two sounds is that of their nearest takes, averaged over both directions.
        let mut values = vec![0.0_f32; size * size];
        for (template, row) in self.templates.iter().zip(&name_indices) {
            for (distance, column) in self.compare_templates(template, &template_indices).into_iter().zip(&name_indices)
            {
                let value = &mut values[row * size + column];
                *value = value.max(1.0 - distance / MAX_DISTANCE);
            }
        }
        for row in 0..size {
            for column in 0..row {
                let mean = values[row * size + column].midpoint(values[column * size + row]);
                values[row * size + column] = mean;
                values[column * size + row] = mean;
            }
        }
        Similarities { names: names.into_iter().map(str::to_owned).collect(), values }
    }

    /// Returns each distinct path in sorted order, with the index of the element of `names` that refers to it.
    fn match_names(&self, names: &[String]) -> Result<Vec<(&str, usize)>, LibraryError> {
        let index_by_name: HashMap<String, usize> =
            names.iter().map(|name| name.to_lowercase().replace('\\', "/")).zip(0..).collect();
        let find_index = |name: &str| index_by_name.get(&name.to_lowercase()).copied();
        let mut path_by_index = HashMap::new();
        let mut matches = Vec::new();
        for path in self.paths().collect::<BTreeSet<_>>() {
            let Some(index) = find_index(path).or_else(|| find_index(last_component(path))) else {
                let suggestion = format_suggestion_suffix(last_component(path), names.iter().map(String::as_str));
                return Err(LibraryError::MissingRatings { path: path.to_owned(), suggestion });
            };
            if let Some(other_path) = path_by_index.insert(index, path) {
                let paths = [other_path, path].map(str::to_owned);
                return Err(LibraryError::AmbiguousName { name: names[index].clone(), paths });
            }
            matches.push((path, index));
        }
        Ok(matches)
    }

    /// Replaces the category tree by average-linkage clustering. The new tree has two levels of categories, each named
    /// `like-` followed by its most typical sound.
    pub fn cluster(&mut self, similarities: &Similarities) -> Result<(), LibraryError> {
        let Similarities { names, values } = similarities;
        if values.len() != names.len() * names.len() || !values.iter().all(|value| value.abs() < 1e12) {
            return Err(LibraryError::InvalidSimilarities { name_count: names.len() });
        }
        let (paths, name_indices): (Vec<&str>, Vec<usize>) = self.match_names(names)?.into_iter().unzip();
        let sound_count = paths.len();
        let similarity = |first: usize, second: usize| {
            let row = name_indices[first];
            let column = name_indices[second];
            values[row * names.len() + column].midpoint(values[column * names.len() + row])
        };
        let max_similarity = values.iter().copied().fold(f32::MIN, f32::max);
        let mut dissimilarities: Vec<f32> = (0..sound_count)
            .flat_map(|first| (first + 1..sound_count).map(move |second| max_similarity - similarity(first, second)))
            .collect();
        let dendrogram = kodama::linkage(&mut dissimilarities, sound_count, kodama::Method::Average);

        let has_unique_leaves =
            paths.iter().map(|path| last_component(path)).collect::<HashSet<_>>().len() == sound_count;
        let leaf_names: Vec<String> = paths
            .iter()
            .map(|path| if has_unique_leaves { last_component(path).to_owned() } else { path.replace('/', ":") })
            .collect();
        let mut category_prefixes = vec![String::new(); sound_count];
        let mut parent_sizes = vec![sound_count; sound_count];
        if sound_count > 2 {
            // With n^(1/3) and n^(2/3) clusters, all three levels of the tree have about the same branching factor.
            for depth in [1.0, 2.0] {
                let cluster_count = ((sound_count as f64).powf(depth / 3.0).round() as usize).max(2);
                for members in cut_dendrogram(dendrogram.steps(), cluster_count) {
                    // A category with one sound, or with all sounds of its parent, adds no information.
                    if members.len() > 1 && members.len() < parent_sizes[members[0]] {
                        let category = format!("like-{}/", leaf_names[find_medoid(&members, similarity)]);
                        for member in &members {
                            category_prefixes[*member].push_str(&category);
                            parent_sizes[*member] = members.len();
                        }
                    }
                }
            }
        }

        let new_paths: HashMap<&str, String> = (0..sound_count)
            .map(|index| (paths[index], format!("{}{}", category_prefixes[index], leaf_names[index])))
            .collect();
        let templates = self
            .templates
            .iter()
            .map(|template| Template { path: new_paths[&*template.path].as_str().into(), ..template.clone() });
        *self = Self::from_templates(templates, self.selection);
        Ok(())
    }
}
