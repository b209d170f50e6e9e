//! Measures and compares JSON text as a host does.

use serde::de::IgnoredAny;

use crate::Raw;

/// The most levels that a host takes in any JSON.
pub(super) const MAX_DEPTH: usize = 256;

/// How deep arrays and objects nest.
pub(super) fn depth_of(text: &str) -> usize {
    let mut depth: usize = 0;
    let mut deepest = 0;
    let mut is_in_string = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// One text for all that differ only in key order, spacing and escapes. Numbers keep their digits,
/// so `1` is not `1.0`. Text that a host would refuse stays as it is.
pub(super) fn canonical(text: &str) -> String {
    let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok();
    if is_json && depth_of(text) <= MAX_DEPTH { rewrite(text.trim()) } else { text.into() }
}

fn rewrite(text: &str) -> String {
    let value = Raw::from_host(text.into());
    match text.chars().next() {
        Some('"') => {
            let decoded = value.parse::<String>();
            // Half of a surrogate pair is JSON, but no `String`.
            decoded.and_then(|decoded| serde_json::to_string(&decoded)).unwrap_or(text.into())
        }
        Some('[') => {
            let elements: Vec<_> = value.children('[').map(rewrite).collect();
            format!("[{}]", elements.join(","))
        }
        Some('{') => {
            let parts: Vec<_> = value.children('{').map(rewrite).collect();
            let mut members: Vec<_> = parts.chunks(2).collect();
            // The sort is stable: the order of duplicate keys decides which one a server reads.
            members.sort_by_key(|member| &member[0]);
            let members: Vec<_> = members.iter().map(|member| member.join(":")).collect();
            format!("{{{}}}", members.join(","))
        }
        _ => text.into(),
    }
}

/// The start of a text that is too long for a message.
pub(super) fn shortened(text: &str) -> String {
    const MAX_SHOWN: usize = 2000;
    match text.char_indices().nth(MAX_SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
