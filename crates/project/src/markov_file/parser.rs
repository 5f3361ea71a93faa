//! Parses the lines of a `.markov` file.

use hearken_core::version::UnsupportedVersion;
use hearken_script::ir::transitions::MAX_ORDER;

use super::{FORMAT_NAME, MarkovError, StateKind, VERSION};
use crate::table_text::ParseError;

/// The exclusive upper bound of a weight.
const WEIGHT_LIMIT: f64 = 1e15;

/// A state and its token. One state can have several spellings, such as `C4` and `60`.
pub(super) struct State<'a> {
    pub value: i64,
    pub spelling: &'a str,
}

/// A possible next state and its weight.
pub(super) struct Transition<'a> {
    pub next: State<'a>,
    pub weight: f64,
}

/// One line of the form `history -> transitions`.
pub(super) struct Rule<'a> {
    /// Counted from 1.
    pub line_number: usize,
    /// Oldest state first.
    pub history: Vec<State<'a>>,
    pub transitions: Vec<Transition<'a>>,
}

/// Returns `line` without its `//` comment.
pub(super) fn strip_comment(line: &str) -> &str {
    line.split_once("//").map_or(line, |(content, _)| content)
}

/// Parses the header and the rules of a chain, which must have at least one positive weight.
pub(super) fn parse_rules(text: &str) -> Result<Vec<Rule<'_>>, ParseError> {
    let mut lines = (1..).zip(text.lines().map(|line| strip_comment(line).trim())).filter(|(_, line)| !line.is_empty());
    let (header_line_number, header) = lines.next().unwrap_or((1, ""));
    let kind = parse_header(header).map_err(|error| ParseError::new(header_line_number, error))?;

    let mut rules = Vec::new();
    for (line_number, line) in lines {
        rules.push(parse_rule(kind, line_number, line).map_err(|error| ParseError::new(line_number, error))?);
    }
    if !rules.iter().flat_map(|rule| &rule.transitions).any(|transition| transition.weight > 0.0) {
        return Err(ParseError::new(header_line_number, MarkovError::NoTransitions));
    }
    Ok(rules)
}

fn parse_header(line: &str) -> Result<StateKind, MarkovError> {
    let tokens: Vec<_> = line.split_whitespace().collect();
    match tokens[..] {
        [FORMAT_NAME, VERSION, kind_name] => StateKind::from_name(kind_name).ok_or(MarkovError::InvalidHeader),
        [FORMAT_NAME, version, ..] if version != VERSION => Err(UnsupportedVersion::new(version, VERSION).into()),
        _ => Err(MarkovError::InvalidHeader),
    }
}

fn parse_rule(kind: StateKind, line_number: usize, line: &str) -> Result<Rule<'_>, MarkovError> {
    let (history, transitions) = line.split_once("->").ok_or(MarkovError::MissingArrow)?;
    let history: Vec<_> = history.split_whitespace().map(|token| parse_state(kind, token)).collect::<Result<_, _>>()?;
    if !(1..=MAX_ORDER).contains(&history.len()) {
        return Err(MarkovError::InvalidHistoryLength { state_count: history.len() });
    }
    let transitions =
        transitions.split_whitespace().map(|token| parse_transition(kind, token)).collect::<Result<_, _>>()?;
    Ok(Rule { line_number, history, transitions })
}

fn parse_transition(kind: StateKind, token: &str) -> Result<Transition<'_>, MarkovError> {
    let (next, weight) = token.split_once(':').unwrap_or((token, "1"));
    match weight.parse::<f64>() {
        Ok(weight) if (0.0..WEIGHT_LIMIT).contains(&weight) => {
            Ok(Transition { next: parse_state(kind, next)?, weight })
        }
        _ => Err(MarkovError::InvalidWeight { token: token.to_owned() }),
    }
}

fn parse_state(kind: StateKind, token: &str) -> Result<State<'_>, MarkovError> {
    let value = kind.parse_state(token).ok_or_else(|| MarkovError::InvalidState { token: token.to_owned() })?;
    Ok(State { value, spelling: token })
}
