//! Finds the code in a snippet that came as Markdown.

use std::borrow::Cow;

use crate::problem::Problem;

const FENCE: &str = "```";

/// The text with all but its fenced block made blank, so that no position moves. A text that has
/// no such block is left as it is.
pub(crate) fn unfence(text: &str) -> Result<Cow<'_, str>, Problem> {
    let mut fences = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with(FENCE) {
            fences.push(offset..offset + line.len());
        }
        offset += line.len();
    }
    let Some(open) = fences.first().filter(|open| is_prose(&text[..open.start])) else {
        return Ok(text.into());
    };
    let end = match &fences[1..] {
        [close] if is_prose(&text[close.end..]) => close.start,
        [close] => return Err(Problem::new("there is code after the Markdown block", close.end)),
        [_, third, ..] => {
            return Err(Problem::new(
                "there is more than one Markdown block; send one",
                third.start,
            ));
        }
        // The closing fence may follow the last statement on its line.
        [] => {
            let end = text.trim_end().strip_suffix(FENCE).map(str::len);
            let message = "a Markdown fence needs a line before the code and one after it";
            end.filter(|end| *end >= open.end).ok_or_else(|| Problem::new(message, open.start))?
        }
    };
    let before = text[..open.end].bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' });
    Ok(before.chain(text[open.end..end].chars()).collect())
}

/// A fence that follows code is inside a string or a comment, and what it holds must not be run.
fn is_prose(text: &str) -> bool {
    let parts: Vec<_> = text.split('`').collect();
    let is_code = |part: &&str| {
        part.contains(['{', '}', '=', '\\']) || part.contains("/*") || part.contains(");")
    };
    // Every other part is between backticks.
    parts.len() % 2 == 1 && !parts.iter().step_by(2).any(is_code)
}
