//! Decodes JSON into an author's type.
//!
//! To JSON Schema, `1.0` and `1e2` are integers, and to `serde_json` they are not. A value that has
//! passed its schema must not then fail in the pack, so the SDK reads them as integers too.

mod lenient;
mod whole_number;

use serde::de::DeserializeOwned;

use lenient::Lenient;

/// Like `serde_json::from_str`, but takes any spelling of a whole number for an integer.
pub(crate) fn from_str<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let mut json = serde_json::Deserializer::from_str(text);
    let value = T::deserialize(Lenient::new(&mut json))?;
    json.end()?;
    Ok(value)
}
