//! Finds the parts of JSON text without decoding them, since they may hold things
//! that Rust's types cannot: lone surrogates, huge numbers, deep nesting.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{IgnoredAny, Visitor};

/// The content of a JSON string. A lone surrogate comes out as WTF-8.
pub(super) fn string_bytes(quoted: &str) -> Cow<'_, [u8]> {
    struct Bytes;

    impl<'de> Visitor<'de> for Bytes {
        type Value = Cow<'de, [u8]>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
            Ok(bytes.into())
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
            Ok(bytes.to_vec().into())
        }
    }

    match quoted.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => plain.as_bytes().into(),
        _ => {
            serde_json::Deserializer::from_str(quoted).deserialize_bytes(Bytes).unwrap_or_default()
        }
    }
}

/// `None` unless the text was one whole array or object.
///
/// `RawValue` would do this, but it refuses any value that has its own marker as a key.
pub(super) fn each_child<'a>(
    text: &'a str,
    split: Split,
    mut visit: impl FnMut(Option<&'a str>, &'a str),
) -> Option<()> {
    let is_object = text.starts_with('{');
    let end = if is_object { '}' } else { ']' };
    let mut rest = skip_space(text.strip_prefix(if is_object { '{' } else { '[' })?);
    let mut has_more = !rest.starts_with(end);
    while has_more {
        let mut key = None;
        if is_object {
            let (quoted, after) = split(rest).filter(|(key, _)| key.starts_with('"'))?;
            key = Some(quoted);
            rest = after.strip_prefix(':')?;
        }
        let (value, after) = split(rest)?;
        visit(key, value);
        has_more = after.starts_with(',');
        rest = after.strip_prefix(',').unwrap_or(after);
    }
    skip_space(rest.strip_prefix(end)?).is_empty().then_some(())
}

/// Gives the value that the text starts with, and what follows it.
pub(super) type Split = fn(&str) -> Option<(&str, &str)>;

/// For text that has been checked already, which is much faster.
pub(super) fn split_known_value(text: &str) -> Option<(&str, &str)> {
    let text = skip_space(text);
    let mut tokens = Tokens(text);
    let mut depth = 0_usize;
    loop {
        match tokens.next()? {
            "[" | "{" => depth += 1,
            "]" | "}" => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if depth == 0 {
            return Some((&text[..text.len() - tokens.0.len()], skip_space(tokens.0)));
        }
    }
}

pub(super) fn split_value(text: &str) -> Option<(&str, &str)> {
    let text = skip_space(text);
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, rest) = text.split_at_checked(values.byte_offset())?;
    Some((value, skip_space(rest)))
}

fn skip_space(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', '\n', '\r'])
}

pub(super) fn is_deeper_than(text: &str, limit: usize) -> bool {
    let bytes = text.as_bytes();
    if memchr::memchr2_iter(b'[', b'{', bytes).nth(limit).is_none() {
        return false;
    }
    let mut at = 0;
    let mut depth = 0_usize;
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => at = end_of_string(bytes, at),
            b'[' | b'{' if depth == limit => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// The brackets, strings and literals of valid JSON.
pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let is_separator = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, b',' | b':');
        let text = &self.0[self.0.bytes().take_while(is_separator).count()..];
        let length = match text.bytes().next()? {
            b'[' | b']' | b'{' | b'}' => 1,
            b'"' => end_of_string(text.as_bytes(), 1),
            _ => text
                .bytes()
                .take_while(|byte| !is_separator(byte) && !matches!(byte, b']' | b'}'))
                .count(),
        };
        let (token, rest) = text.split_at_checked(length)?;
        self.0 = rest;
        Some(token)
    }
}

/// The position after the quote that closes the string whose content starts at `at`.
fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr(b'"', rest)) {
        let backslashes =
            bytes[at..at + found].iter().rev().take_while(|byte| **byte == b'\\').count();
        at += found + 1;
        if backslashes % 2 == 0 {
            return at;
        }
    }
    bytes.len()
}
