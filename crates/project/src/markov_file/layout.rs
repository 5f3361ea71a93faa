//! Presents a chain as a matrix, edits one weight in its text, and preserves the rest of the text.

use std::collections::BTreeMap;

use super::MarkovError;
use super::parser::{Rule, parse_rules, strip_comment};
use crate::table_text::{Cells, MAX_CELL_COUNT, ParseError};

/// The positions of the weights in `.markov` text.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The line of each row, counted from 1.
    line_numbers: Vec<usize>,
    /// The spellings of each column's state, in order of first occurrence.
    spellings: Vec<Vec<String>>,
}

/// Parses a chain for an editor, as a matrix with one row for each rule and one column for each state.
pub fn parse_with_layout(text: &str) -> Result<(Cells, Layout), ParseError> {
    let rules = parse_rules(text)?;
    let spellings = collect_spellings(&rules);
    if rules.len() * spellings.len() > MAX_CELL_COUNT {
        return Err(ParseError::new(1, MarkovError::TooLarge));
    }

    let mut labels = Vec::new();
    let mut weights = Vec::new();
    for rule in &rules {
        let history: Vec<_> = rule.history.iter().map(|state| state.spelling).collect();
        labels.push(history.join(" "));
        for state in spellings.keys() {
            let transitions = rule.transitions.iter().filter(|transition| transition.next.value == *state);
            // `Iterator::sum` would give -0.0 for a state with no transition.
            weights.push(transitions.fold(0.0, |sum, transition| sum + transition.weight));
        }
    }
    let headers = spellings.values().map(|state_spellings| state_spellings[0].clone()).collect();
    let layout = Layout {
        line_numbers: rules.iter().map(|rule| rule.line_number).collect(),
        spellings: spellings.into_values().collect(),
    };
    Ok(((labels, headers, weights), layout))
}

/// Maps each state in `rules` to its distinct spellings.
fn collect_spellings(rules: &[Rule<'_>]) -> BTreeMap<i64, Vec<String>> {
    let mut spellings = BTreeMap::<i64, Vec<String>>::new();
    for rule in rules {
        for state in rule.history.iter().chain(rule.transitions.iter().map(|transition| &transition.next)) {
            let state_spellings = spellings.entry(state.value).or_default();
            if !state_spellings.iter().any(|spelling| spelling == state.spelling) {
                state_spellings.push(state.spelling.to_owned());
            }
        }
    }
    spellings
}

impl Layout {
    /// Returns `text` with the weight at `row` and `column` replaced by `number`.
    ///
    /// `text` must be the text that this layout was parsed from. A transition whose weight becomes 0 stays in the text,
    /// so that its state keeps its column.
    pub fn replace_weight(&self, text: &str, row: usize, column: usize, number: &str) -> String {
        let rule_start: usize = text.split_inclusive('\n').take(self.line_numbers[row] - 1).map(str::len).sum();
        let rule = strip_comment(text[rule_start..].lines().next().unwrap_or_default()).trim_end();
        let (history, transitions) = rule.split_once("->").unwrap_or_default();
        let spellings = &self.spellings[column];

        let mut new_rule = format!("{history}->");
        // The first transition to the state takes the new weight, and any duplicates take 0.
        let mut pending_weight = Some(number);
        for token_with_space in transitions.split_inclusive(char::is_whitespace) {
            let token = token_with_space.trim_end();
            let state = token.split_once(':').map_or(token, |(state, _)| state);
            if spellings.iter().any(|spelling| spelling == state) {
                let weight = pending_weight.take().unwrap_or("0");
                let space = &token_with_space[token.len()..];
                new_rule += &format!("{state}:{weight}{space}");
            } else {
                new_rule += token_with_space;
            }
        }
        if let Some(weight) = pending_weight {
            new_rule += &format!(" {}:{weight}", spellings[0]);
        }
        [&text[..rule_start], &new_rule, &text[rule_start + rule.len()..]].concat()
    }
}
