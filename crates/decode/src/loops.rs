//! The loops that a file declares, and the tags that declare them.

use std::ops::Range;

use hearken_core::clip::LoopDirection;

use crate::container::Tags;

/// A loop that a file declares.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    /// The frames that repeat.
    pub frames: Range<usize>,
    /// The direction in which they repeat.
    pub direction: LoopDirection,
}

/// Returns the loop that the `LOOPSTART`, `LOOPLENGTH` and `LOOPEND` tags declare. Its end is `usize::MAX` if it
/// extends to the end of the file.
pub(crate) fn parse_loop_tags(tags: &Tags, sample_rate: u32) -> Option<Loop> {
    let [start, length, end] = ["LOOPSTART", "LOOPLENGTH", "LOOPEND"].map(|name| tags.get_value(name));
    start.or(length).or(end)?;
    // A missing tag counts as 0, which for a length or an end means that it is not set.
    let parse_value = |value: Option<&str>| value.map_or(Some(0), |value| parse_position(value, sample_rate));
    let start = parse_value(start)?;
    let end = match (parse_value(length)?, parse_value(end)?) {
        (0, 0) => usize::MAX,
        (0, end) => end,
        (length, _) => start.saturating_add(length),
    };
    Some(Loop { frames: start..end, direction: LoopDirection::Forward })
}

/// Parses a frame index, or a time of the form `[[hours:]minutes:]seconds` that has a colon or a decimal point.
fn parse_position(text: &str, sample_rate: u32) -> Option<usize> {
    if !text.contains([':', '.']) {
        return text.parse().ok();
    }
    let append_field = |total: f64, field: &str| Some(60.0 * total + field.parse::<f64>().ok()?);
    let seconds = text.split(':').try_fold(0.0, append_field)?;
    (seconds >= 0.0).then(|| (seconds * f64::from(sample_rate)).round() as usize)
}
