//! Looks one level into a value without decoding what lies below, which may hold things
//! that Rust's types cannot: lone surrogates, huge numbers, deep nesting.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Json;

impl Json {
    /// Checks that the text is a JSON object and finds the named members, in one pass.
    pub(crate) fn pick_from<const N: usize>(
        text: String,
        names: [&str; N],
    ) -> Option<[Option<Self>; N]> {
        Self::trusted(text).try_pick(names)
    }

    /// The named members, if this is an object. Of duplicates the last counts, as in JavaScript.
    pub(crate) fn pick<const N: usize>(&self, names: [&str; N]) -> [Option<Self>; N] {
        self.try_pick(names).unwrap_or([const { None }; N])
    }

    fn try_pick<const N: usize>(&self, names: [&str; N]) -> Option<[Option<Self>; N]> {
        let mut found = [const { None }; N];
        let visit = |key: Option<&RawValue>, value: &RawValue| {
            let key = key.map(|key| string_bytes(key.get()));
            if let Some(index) =
                names.iter().position(|name| key.as_deref() == Some(name.as_bytes()))
            {
                found[index] = Some(self.slice(value));
            }
        };
        (self.is_object() && each_child(self.as_str(), visit)).then_some(found)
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
        each_child(self.as_str(), |key, value| {
            visit(key.map(|key| string_bytes(key.get())), self.slice(value));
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

    serde_json::Deserializer::from_str(quoted).deserialize_bytes(Bytes).unwrap_or_default()
}

/// Returns whether the text was one whole array or object.
fn each_child<'a>(text: &'a str, visit: impl FnMut(Option<&'a RawValue>, &'a RawValue)) -> bool {
    struct Children<F>(F);

    impl<'de, F: FnMut(Option<&'de RawValue>, &'de RawValue)> Visitor<'de> for Children<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array or an object")
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
            while let Some((key, value)) = map.next_entry()? {
                self.0(Some(key), value);
            }
            Ok(())
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
            while let Some(value) = elements.next_element()? {
                self.0(None, value);
            }
            Ok(())
        }
    }

    let mut parser = serde_json::Deserializer::from_str(text);
    parser.deserialize_any(Children(visit)).and_then(|()| parser.end()).is_ok()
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
    fn only_one_whole_object_is_picked_from() {
        for text in
            ["", " ", "[1]", "{", r#"{"a":1}x"#, r#"{"a":01}"#, "{\"a\":\"\n\"}", r#"{"b":[}"#]
        {
            assert!(Json::pick_from(text.into(), ["a"]).is_none(), "{text}");
        }
    }
}
