//! Mends the two faults that hand-made encoders commonly have. What is mended is only ever read
//! by the host, and never passed on as a server's result.

use std::fmt::Write;

/// What Python writes for the numbers that JSON does not have.
const NOT_NUMBERS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// Escapes the control characters in strings, and writes `null` for `NaN` and `Infinity`.
pub(crate) fn repair(mut text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    let mut is_in_string = false;
    let mut is_escaped = false;
    while let Some(next) = text.chars().next() {
        if !is_in_string
            && let Some(rest) = NOT_NUMBERS.iter().find_map(|word| text.strip_prefix(word))
        {
            mended.push_str("null");
            text = rest;
            continue;
        }
        if is_in_string && next < ' ' {
            let _ = write!(mended, "\\u{:04x}", u32::from(next));
        } else {
            mended.push(next);
        }
        is_in_string ^= next == '"' && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
        text = &text[next.len_utf8()..];
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_broken_is_changed() {
        let broken = "{\"a\\\\\": [NaN, -Infinity],\n\"NaN \\\" Infinity\": \"é\tb\"}";
        let mended = "{\"a\\\\\": [null, null],\n\"NaN \\\" Infinity\": \"é\\u0009b\"}";
        assert_eq!(repair(broken), mended);
        assert_eq!(repair(mended), mended);
    }
}
