//! JSON that is kept as the text it came in.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// Any JSON value, as its exact text: key order, spacing, escapes and number digits
/// survive when it is part of a node's input or output, or of a call's arguments.
///
/// `json!` and [`Value`](crate::Value) re-encode it; put it in a struct to keep the bytes.
#[derive(Clone, PartialEq, Eq)]
pub struct Raw(String);

impl Raw {
    /// The host has checked that what it hands over is JSON.
    pub(crate) fn from_host(text: String) -> Self {
        Self(text)
    }

    /// Encodes a value.
    pub fn encode(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::to_string(value).map(Self)
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The text, owned.
    pub fn into_string(self) -> String {
        self.0
    }

    /// Decodes the whole value. An integer may be spelt as `1.0` or `1e2`.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        crate::decode::from_str(&self.0)
    }

    /// Decodes one member of an object. `None` if it is absent, null, or not a `T`.
    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.member(name)?.parse().ok()
    }

    /// One member of an object, unaltered. `None` if it is absent or null.
    pub fn member(&self, name: &str) -> Option<Self> {
        let (mut tokens, mut found) = (self.children('{'), None);
        while let (Some(key), Some(value)) = (tokens.next(), tokens.next()) {
            if serde_json::from_str::<String>(key).is_ok_and(|key| key == name) {
                found = Some(value);
            }
        }
        found.filter(|value| *value != "null").map(|value| Self(value.to_owned()))
    }

    /// The elements of an array, unaltered. None if this is not an array.
    pub fn elements(&self) -> Vec<Self> {
        self.children('[').map(|element| Self(element.to_owned())).collect()
    }

    /// The keys and values inside the brackets. None is decoded, since it may hold what
    /// Rust's types cannot.
    pub(crate) fn children(&self, bracket: char) -> impl Iterator<Item = &str> {
        let mut rest = self.0.trim_start().strip_prefix(bracket).unwrap_or_default();
        std::iter::from_fn(move || {
            let text =
                rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == ',' || c == ':');
            let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
            values.next()?.ok()?;
            let child;
            (child, rest) = text.split_at(values.byte_offset());
            Some(child)
        })
    }
}

impl fmt::Debug for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // What `RawValue` does. Making one would parse the text again, and refuse some JSON.
        const VERBATIM: &str = "$serde_json::private::RawValue";
        let mut verbatim = serializer.serialize_struct(VERBATIM, 1)?;
        verbatim.serialize_field(VERBATIM, self.as_str())?;
        verbatim.end()
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|raw| Self(Box::<str>::from(raw).into()))
    }
}

impl JsonSchema for Raw {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Raw".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}
