//! Facts about a whole value: its depth, its digest, and its decoded form.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Json;
use super::members::string_bytes;
use crate::base::hash_parts;

impl Json {
    /// The deepest that a value may be before the recursive methods here are used on it.
    pub(crate) const MAX_DEPTH: usize = 256;

    /// Whether arrays and objects nest more than `limit` deep.
    pub(crate) fn is_deeper_than(&self, limit: usize) -> bool {
        let bytes = self.as_str().as_bytes();
        if memchr::memchr2_iter(b'[', b'{', bytes).nth(limit).is_none() {
            return false;
        }
        let (mut at, mut depth) = (0, 0_usize);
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

    /// A hash that ignores key order, spacing and how strings are escaped. Number text
    /// counts exactly, since two ids above 2^53 may be the same double.
    pub(crate) fn digest(&self) -> [u8; 32] {
        self.fold(&mut |node| match node {
            Node::String(content) => hash_parts(&[b"string", &content]),
            Node::Literal(text) => hash_parts(&[b"literal", text.as_bytes()]),
            Node::Array(elements) => {
                Sha256::new_with_prefix("[").chain_update(elements.as_flattened()).finalize().into()
            }
            Node::Object(mut members) => {
                // The sort is stable: the order of duplicate keys decides which one a server reads.
                members.sort_by(|a, b| a.0.cmp(&b.0));
                let members = members.iter().map(|(key, digest)| hash_parts(&[key, digest]));
                members.fold(Sha256::new_with_prefix("{"), Digest::chain_update).finalize().into()
            }
        })
    }

    /// Decodes any value, for checking it against a schema. A lone surrogate becomes
    /// U+FFFD, and a number beyond a double the largest one.
    pub(crate) fn to_value(&self) -> Value {
        self.fold(&mut |node| match node {
            Node::String(content) => lossy(content).into(),
            Node::Literal(text) => {
                let largest = if text.starts_with('-') { f64::MIN } else { f64::MAX };
                serde_json::from_str(text).unwrap_or_else(|_| largest.into())
            }
            Node::Array(elements) => Value::Array(elements),
            Node::Object(members) => {
                members.into_iter().map(|(key, value)| (lossy(key), value)).collect()
            }
        })
    }

    /// Whether any object has a key twice, so that two readers may see different values.
    pub(crate) fn has_duplicate_keys(&self) -> bool {
        self.fold(&mut |node| match node {
            Node::String(_) | Node::Literal(_) => false,
            Node::Array(elements) => elements.contains(&true),
            Node::Object(members) => {
                let mut seen = HashSet::new();
                members.into_iter().any(|(key, below)| below || !seen.insert(lossy(key)))
            }
        })
    }

    /// Reduces the value from its leaves up, in one pass over the text.
    fn fold<T>(&self, reduce: &mut impl FnMut(Node<'_, T>) -> T) -> T {
        let mut tokens = Tokens(self.as_str());
        fold_value(tokens.next().unwrap_or("null"), &mut tokens, reduce)
    }
}

/// A value whose children have been reduced to `T`.
enum Node<'a, T> {
    String(Cow<'a, [u8]>),
    Literal(&'a str),
    Array(Vec<T>),
    Object(Vec<(Cow<'a, [u8]>, T)>),
}

fn fold_value<'a, T>(
    first: &'a str,
    tokens: &mut Tokens<'a>,
    reduce: &mut impl FnMut(Node<'_, T>) -> T,
) -> T {
    let node = match first {
        "[" => Node::Array(
            std::iter::from_fn(|| {
                Some(fold_value(tokens.next().filter(|token| *token != "]")?, tokens, reduce))
            })
            .collect(),
        ),
        "{" => {
            let member = || {
                let key = tokens.next().filter(|token| *token != "}")?;
                Some((string_bytes(key), fold_value(tokens.next()?, tokens, reduce)))
            };
            Node::Object(std::iter::from_fn(member).collect())
        }
        quoted if quoted.starts_with('"') => Node::String(string_bytes(quoted)),
        literal => Node::Literal(literal),
    };
    reduce(node)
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
        let token;
        (token, self.0) = text.split_at_checked(length)?;
        Some(token)
    }
}

fn lossy(bytes: Cow<'_, [u8]>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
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

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json {
        Json::new(text).unwrap()
    }

    #[test]
    fn depth_ignores_brackets_in_strings() {
        let value = json(r#"{"a":["\"[[[\\",{}]}"#);
        assert!(value.is_deeper_than(2) && !value.is_deeper_than(3));
    }

    #[test]
    fn a_digest_ignores_order_spacing_and_escapes() {
        let digest = json(r#"{"a":[1,{"x":"é","y":null}],"b":2}"#).digest();
        assert_eq!(json(r#"{ "b":2, "\u0061":[1, {"y":null,"x":"\u00e9"}] }"#).digest(), digest);
    }

    #[test]
    fn a_digest_tells_different_values_apart() {
        let values = [
            "1",
            "1.0",
            "\"1\"",
            "9007199254740992",
            "9007199254740993",
            "[]",
            "{}",
            "[1,2]",
            "[2,1]",
            "[[1],2]",
            r#""\ud800""#,
            r#""\ud801""#,
            r#"{"a":1,"a":2}"#,
            r#"{"a":2,"a":1}"#,
        ];
        let digests: HashSet<_> = values.iter().map(|text| json(text).digest()).collect();
        assert_eq!(digests.len(), values.len());
    }

    /// Stores hold these digests, so they can never change.
    #[test]
    fn a_digest_is_stable() {
        let digest = hex::encode(json(r#"{"b":[1.0,"x"],"a":null}"#).digest());
        assert_eq!(digest, "d27895e1b19ae67ac424eacd14de26491037bb07c6b3f181dd3863b218659233");
    }

    #[test]
    fn every_value_decodes() {
        let value =
            json(r#"{"$serde_json::private::RawValue":"1","n":-1e999,"s":"\ud800"}"#).to_value();
        assert_eq!(value["n"], f64::MIN);
        assert!(value["s"].is_string());
    }

    #[test]
    fn duplicate_keys_are_found_at_any_depth() {
        assert!(json(r#"[{"b":{"a":1,"\u0061":2}}]"#).has_duplicate_keys());
        assert!(!json(r#"[{"a":{"a":1}},{"a":1}]"#).has_duplicate_keys());
    }
}
