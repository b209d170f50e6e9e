//! [`Json`]: one value, as its exact text.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{fold, scan};
use crate::error::{Error, Result, error};

/// One JSON value, as its exact text: key order, spacing, escapes and number digits are
/// kept. Cloning is cheap. It serializes with `serde_json` as that text.
#[derive(Clone)]
pub struct Json {
    buffer: Arc<String>,
    range: Range<usize>,
}

/// Some of an object's members.
pub(crate) struct Picked<const N: usize> {
    pub members: [Option<Json>; N],
    /// Whether it has any beside them.
    pub has_others: bool,
    pub whole: Json,
}

impl<const N: usize> Picked<N> {
    /// Gives back the text that it was picked from.
    pub(crate) fn into_text(self) -> String {
        drop(self.members);
        Arc::unwrap_or_clone(self.whole.buffer)
    }
}

impl Json {
    /// The deepest that a value may be before the recursive methods here are used on it.
    pub(crate) const MAX_DEPTH: usize = 256;

    /// Checks that the text is one JSON value.
    pub fn new(text: impl Into<String>) -> Result<Self> {
        let text = text.into();
        serde_json::from_str::<IgnoredAny>(&text)
            .map_err(|why| error!(Invalid, "not JSON: {why}"))?;
        Ok(Self::trusted(text))
    }

    /// The text, without the white space around it.
    pub fn as_str(&self) -> &str {
        &self.buffer[self.range.clone()]
    }

    /// Decodes the value.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.as_str()).map_err(|why| error!(Invalid, "{why}"))
    }

    /// Wraps text that is known to be JSON.
    fn trusted(text: String) -> Self {
        let end = text.trim_ascii_end().len();
        let start = end - text[..end].trim_ascii_start().len();
        Self { buffer: Arc::new(text), range: start..end }
    }

    /// Encodes one of our own types, all of which have string keys and so cannot fail.
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self::trusted(serde_json::to_string(value).expect("our types encode as JSON"))
    }

    pub(crate) fn empty_object() -> Self {
        Self::trusted("{}".into())
    }

    pub(crate) fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    pub(crate) fn is_array(&self) -> bool {
        self.as_str().starts_with('[')
    }

    /// Lets go of the rest of its buffer, so that the text's length is its cost.
    pub(crate) fn compacted(self) -> Self {
        const ENVELOPE: usize = 256;
        let Self { buffer, range } = self;
        Self::trusted(match Arc::try_unwrap(buffer) {
            Ok(mut text) if text.capacity() <= range.len() * 2 + ENVELOPE => {
                text.truncate(range.end);
                text.drain(..range.start);
                text.shrink_to(text.len() + text.len() / 8 + ENVELOPE);
                text
            }
            Ok(text) => text[range].to_owned(),
            Err(shared) => shared[range].to_owned(),
        })
    }

    /// The text, with no copy if it has been compacted.
    pub(crate) fn into_shared(self) -> Arc<String> {
        if self.range.len() == self.buffer.len() {
            self.buffer
        } else {
            self.as_str().to_owned().into()
        }
    }

    /// The text, with no copy.
    pub(crate) fn into_bytes(self) -> bytes::Bytes {
        struct Text(Json);

        impl AsRef<[u8]> for Text {
            fn as_ref(&self) -> &[u8] {
                self.0.as_str().as_bytes()
            }
        }

        bytes::Bytes::from_owner(Text(self))
    }

    /// The part of the buffer that `part` borrows.
    fn slice(&self, part: &str) -> Self {
        let start = part.as_ptr().addr() - self.buffer.as_ptr().addr();
        Self { buffer: self.buffer.clone(), range: start..start + part.len() }
    }

    /// The text, with other text in the place of a value that was picked from it.
    pub(crate) fn replacing(&self, part: &Self, text: &str) -> String {
        let before = &self.buffer[self.range.start..part.range.start];
        [before, text, &self.buffer[part.range.end..self.range.end]].concat()
    }

    /// Checks that the text is a JSON object and finds the named members, in one pass. If it is
    /// not one, the text is given back.
    pub(crate) fn pick_from<const N: usize>(
        text: String,
        names: [&str; N],
    ) -> Result<Picked<N>, String> {
        let whole = Self::trusted(text);
        whole.try_pick(names, scan::split_value).ok_or_else(|| Arc::unwrap_or_clone(whole.buffer))
    }

    /// The named members, if this is an object. Of duplicates the last counts, as in JavaScript.
    pub(crate) fn pick<const N: usize>(&self, names: [&str; N]) -> [Option<Self>; N] {
        let picked = self.try_pick(names, scan::split_known_value);
        picked.map_or([const { None }; N], |picked| picked.members)
    }

    fn try_pick<const N: usize>(&self, names: [&str; N], split: scan::Split) -> Option<Picked<N>> {
        let mut picked =
            Picked { members: [const { None }; N], has_others: false, whole: self.clone() };
        let visit = |key: Option<&str>, value: &str| {
            let key = key.map(scan::string_bytes);
            match names.iter().position(|name| key.as_deref() == Some(name.as_bytes())) {
                Some(index) => picked.members[index] = Some(self.slice(value)),
                None => picked.has_others = true,
            }
        };
        (self.is_object() && scan::each_child(self.as_str(), split, visit).is_some())
            .then_some(picked)
    }

    /// One member.
    pub(crate) fn member(&self, name: &str) -> Option<Self> {
        let [found] = self.pick([name]);
        found
    }

    /// One member, if it is there and is a `T`.
    pub(crate) fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.member(name)?.parse_lossy()
    }

    /// Decodes the value, if it is a `T`. Half of a surrogate pair, as is left where a server
    /// cut an emoji in two, becomes U+FFFD and does not cost the text around it.
    pub(crate) fn parse_lossy<T: DeserializeOwned>(&self) -> Option<T> {
        let may_have_half =
            || self.as_str().contains("\\u") && !self.is_deeper_than(Self::MAX_DEPTH);
        match self.parse() {
            Err(_) if may_have_half() => T::deserialize(self.to_value()).ok(),
            parsed => parsed.ok(),
        }
    }

    /// Visits each member of an object, or each element of an array with no key, in order.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(Option<Cow<'_, [u8]>>, Self)) {
        scan::each_child(self.as_str(), scan::split_known_value, |key, value| {
            visit(key.map(scan::string_bytes), self.slice(value));
        });
    }

    /// Whether arrays and objects nest more than `limit` deep.
    pub(crate) fn is_deeper_than(&self, limit: usize) -> bool {
        scan::is_deeper_than(self.as_str(), limit)
    }

    /// A hash that ignores key order, spacing and how strings are escaped. Number text
    /// counts exactly, since two ids above 2^53 may be the same double.
    pub(crate) fn digest(&self) -> [u8; 32] {
        fold::digest(self.as_str())
    }

    /// Decodes any value, for checking it against a schema. A lone surrogate becomes
    /// U+FFFD, and a number beyond a double the largest one.
    pub(crate) fn to_value(&self) -> serde_json::Value {
        fold::to_value(self.as_str())
    }

    /// Whether any object has a key twice, so that two readers may see different values.
    pub(crate) fn has_duplicate_keys(&self) -> bool {
        fold::has_duplicate_keys(self.as_str())
    }

    /// Reduces it from its leaves up. The caller has checked its depth.
    pub(crate) fn fold<T>(&self, mut reduce: impl FnMut(fold::Node<'_, T>) -> T) -> T {
        fold::fold(self.as_str(), &mut reduce)
    }

    /// Keys count as values.
    pub(crate) fn has_more_values_than(&self, limit: usize) -> bool {
        let mut values = scan::Tokens(self.as_str()).filter(|token| !matches!(*token, "]" | "}"));
        self.as_str().len() > limit && values.nth(limit).is_some()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl std::str::FromStr for Json {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text)
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self::of(&value)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // What `RawValue` does. Making one would parse the text again, and refuse some JSON.
        const VERBATIM: &str = "$serde_json::private::RawValue";
        let mut verbatim = serializer.serialize_struct(VERBATIM, 1)?;
        verbatim.serialize_field(VERBATIM, self.as_str())?;
        verbatim.end()
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer)
            .map(|raw| Self::trusted(Box::<str>::from(raw).into()))
    }
}

impl schemars::JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({})
    }
}
