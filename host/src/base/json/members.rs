//! Looks one level into a value without decoding what lies below, which may hold things
//! that Rust's types cannot: lone surrogates, huge numbers, deep nesting.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeOwned, IgnoredAny, Visitor};

use super::Json;
use super::inspect::Tokens;

impl Json {
    /// Checks that the text is a JSON object and finds the named members, in one pass.
    pub(crate) fn pick_from<const N: usize>(
        text: String,
        names: [&str; N],
    ) -> Option<[Option<Self>; N]> {
        Self::trusted(text).try_pick(names, split_value)
    }

    /// The named members, if this is an object. Of duplicates the last counts, as in JavaScript.
    pub(crate) fn pick<const N: usize>(&self, names: [&str; N]) -> [Option<Self>; N] {
        self.try_pick(names, split_known_value).unwrap_or([const { None }; N])
    }

    fn try_pick<const N: usize>(
        &self,
        names: [&str; N],
        split: Split,
    ) -> Option<[Option<Self>; N]> {
        let mut found = [const { None }; N];
        let visit = |key: Option<&str>, value: &str| {
            let key = key.map(string_bytes);
            if let Some(index) =
                names.iter().position(|name| key.as_deref() == Some(name.as_bytes()))
            {
                found[index] = Some(self.slice(value));
            }
        };
        (self.is_object() && each_child(self.as_str(), split, visit).is_some()).then_some(found)
    }

    /// One member.
    pub(crate) fn member(&self, name: &str) -> Option<Self> {
        let [found] = self.pick([name]);
        found
    }

    /// One member, if it is there and is a `T`.
    pub(crate) fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.member(name)?.parse().ok()
    }

    /// Visits each member of an object, or each element of an array with no key, in order.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(Option<Cow<'_, [u8]>>, Self)) {
        each_child(self.as_str(), split_known_value, |key, value| {
            visit(key.map(string_bytes), self.slice(value));
        });
    }
}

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
fn each_child<'a>(
    text: &'a str,
    split: Split,
    mut visit: impl FnMut(Option<&'a str>, &'a str),
) -> Option<()> {
    let (is_object, end) = if text.starts_with('{') { (true, '}') } else { (false, ']') };
    let mut rest = skip_space(text.strip_prefix(if is_object { '{' } else { '[' })?);
    let mut has_more = !rest.starts_with(end);
    while has_more {
        let mut key = None;
        if is_object {
            let (quoted, after) = split(rest).filter(|(key, _)| key.starts_with('"'))?;
            (key, rest) = (Some(quoted), after.strip_prefix(':')?);
        }
        let (value, after) = split(rest)?;
        visit(key, value);
        (has_more, rest) = after.strip_prefix(',').map_or((false, after), |next| (true, next));
    }
    skip_space(rest.strip_prefix(end)?).is_empty().then_some(())
}

/// Gives the value that the text starts with, and what follows it.
type Split = fn(&str) -> Option<(&str, &str)>;

/// For text that has been checked already, which is much faster.
fn split_known_value(text: &str) -> Option<(&str, &str)> {
    let text = skip_space(text);
    let (mut tokens, mut depth) = (Tokens(text), 0_usize);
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

fn split_value(text: &str) -> Option<(&str, &str)> {
    let text = skip_space(text);
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    let (value, rest) = text.split_at_checked(values.byte_offset())?;
    Some((value, skip_space(rest)))
}

fn skip_space(text: &str) -> &str {
    text.trim_start_matches([' ', '\t', '\n', '\r'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_are_found_beside_values_that_do_not_decode() {
        let text = r#" {"\ud800":1e999, "a":1, "\u0061" : [1.0 , "\udc00"] } "#;
        let [a, b] = Json::pick_from(text.into(), ["a", "b"]).unwrap();
        assert_eq!((a.unwrap().as_str(), b), (r#"[1.0 , "\udc00"]"#, None));
    }

    #[test]
    fn serde_jsons_own_marker_is_a_key_like_any_other() {
        let inner = r#"{"$serde_json::private::RawValue":"1"}"#;
        let member = Json::new(format!(r#"{{"a":[{inner}]}}"#)).unwrap().member("a").unwrap();
        assert_eq!(Json::of(&[member]).as_str(), format!("[[{inner}]]"));
    }

    #[test]
    fn only_one_whole_object_is_picked_from() {
        for text in [
            "",
            " ",
            "[1]",
            "{",
            r#"{"a":1}x"#,
            r#"{"a":01}"#,
            "{\"a\":\"\n\"}",
            r#"{"b":[}"#,
            r#"{"a":1,}"#,
            "{1:1}",
            r#"{"a":1 "b":2}"#,
            r#"{"a" 1}"#,
        ] {
            assert!(Json::pick_from(text.into(), ["a"]).is_none(), "{text}");
        }
    }
}
