//! Facts about a whole value: its depth, its digest, and its decoded form.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::{Map, Value};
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
        let text = self.as_str();
        if text.starts_with('"') {
            return hash_parts(&[b"string", &string_bytes(text)]);
        }
        if !self.is_object() && !self.is_array() {
            return hash_parts(&[b"literal", text.as_bytes()]);
        }
        let mut hasher = Sha256::new_with_prefix(&text[..1]);
        let mut members = Vec::new();
        self.for_each(|key, child| match key {
            Some(key) => members.push((key.into_owned(), child.digest())),
            None => hasher.update(child.digest()),
        });
        // The sort is stable: the order of duplicate keys decides which one a server reads.
        members.sort_by(|a, b| a.0.cmp(&b.0));
        for (key, digest) in members {
            hasher.update(hash_parts(&[&key, &digest]));
        }
        hasher.finalize().into()
    }

    /// Decodes any value, for checking it against a schema. A lone surrogate becomes
    /// U+FFFD, and a number beyond a double the largest one.
    pub(crate) fn to_value(&self) -> Value {
        let text = self.as_str();
        if text.starts_with('"') {
            return Value::String(lossy(string_bytes(text)));
        }
        if self.is_object() {
            let mut members = Map::new();
            self.for_each(|key, child| {
                members.insert(lossy(key.unwrap_or_default()), child.to_value());
            });
            return Value::Object(members);
        }
        if self.is_array() {
            let mut elements = Vec::new();
            self.for_each(|_, child| elements.push(child.to_value()));
            return Value::Array(elements);
        }
        let largest = if text.starts_with('-') { f64::MIN } else { f64::MAX };
        serde_json::from_str(text).unwrap_or_else(|_| largest.into())
    }

    /// Whether any object has a key twice, so that two readers may see different values.
    pub(crate) fn has_duplicate_keys(&self) -> bool {
        let (mut seen, mut found) = (HashSet::new(), false);
        if self.is_object() || self.is_array() {
            self.for_each(|key, child| {
                found = found
                    || key.is_some_and(|key| !seen.insert(lossy(key)))
                    || child.has_duplicate_keys();
            });
        }
        found
    }
}

fn lossy(bytes: Cow<'_, [u8]>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The position after the quote that closes the string whose content starts at `at`.
fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if bytes[at - 1] == b'"' {
            return at;
        }
        at += 1;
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
