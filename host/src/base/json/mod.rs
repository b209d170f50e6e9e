//! JSON as the text it came in. Nothing here re-encodes a value that is passed on.

mod inspect;
mod members;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::error::{Error, Result, error};

/// One JSON value, as its exact text: key order, spacing, escapes and number digits are
/// kept. Cloning is cheap. It serializes with `serde_json` as that text.
#[derive(Clone)]
pub struct Json {
    buffer: Arc<String>,
    range: Range<usize>,
}

impl Json {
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

    /// The part of the buffer that `part` borrows.
    fn slice(&self, part: &str) -> Self {
        let start = part.as_ptr().addr() - self.buffer.as_ptr().addr();
        Self { buffer: self.buffer.clone(), range: start..start + part.len() }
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
