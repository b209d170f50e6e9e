//! A request to the host, in a form that can be compared with a recorded one.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::json::{canonical, shortened};
use crate::bindings::packhost::pack::mcp as wit;

/// The fields that hold JSON text, which is compared as the ledger compares arguments.
const JSON_FIELDS: [&str; 4] = ["arguments", "details", "schema", "value"];

/// Its kind and fields have the names that a run's journal gives them.
pub(super) struct Request {
    kind: String,
    fields: BTreeMap<String, Field>,
}

struct Field {
    /// As it was given.
    text: String,
    /// As JSON, and the same for equal values.
    compared: String,
}

impl Request {
    pub(super) fn new(kind: &str) -> Self {
        let request = Self { kind: kind.into(), fields: BTreeMap::new() };
        // Leaving these out is the same as giving them so.
        match kind {
            "callTool" => request.with("arguments", "{}"),
            "approval" => request.with("details", "null"),
            _ => request,
        }
    }

    pub(super) fn call_tool(call: &wit::ToolCall) -> Self {
        Self::new("callTool")
            .with("serverId", call.server_id.as_str())
            .with("name", call.name.as_str())
            .with("arguments", call.arguments.as_deref())
            .with("idempotencyKey", call.idempotency_key.as_deref())
    }

    /// Sets a field, unless the value is `None` or null.
    pub(super) fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if value.is_null() {
            return self;
        }
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        let compared =
            if JSON_FIELDS.contains(&name) { canonical(&text) } else { value.to_string() };
        self.fields.insert(name.into(), Field { text, compared });
        self
    }

    pub(super) fn kind(&self) -> &str {
        &self.kind
    }

    pub(super) fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(|field| field.text.as_str())
    }

    pub(super) fn equals(&self, recorded: &Self) -> bool {
        self.kind == recorded.kind
            && self.fields.len() == recorded.fields.len()
            && self.count_equal_fields(recorded) == self.fields.len()
    }

    /// Is greater for a request that is more like this one: by its kind, then by its equal fields,
    /// then by how far the two read the same.
    pub(super) fn likeness(&self, recorded: &Self) -> impl Ord + use<> {
        let own = self.to_string();
        let other = recorded.to_string();
        let common = own.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        (self.kind == recorded.kind, self.count_equal_fields(recorded), common)
    }

    fn count_equal_fields(&self, recorded: &Self) -> usize {
        let is_equal = |(name, field): &(&String, &Field)| {
            recorded.fields.get(*name).is_some_and(|other| field.equals(other))
        };
        self.fields.iter().filter(is_equal).count()
    }
}

impl Field {
    fn equals(&self, recorded: &Self) -> bool {
        self.compared == recorded.compared || is_abridged_from(&recorded.text, &self.text)
    }
}

/// Of a long text in a refused request, a journal keeps the start, the size and a hash.
fn is_abridged_from(recorded: &str, whole: &str) -> bool {
    if !recorded.ends_with(')') {
        return false;
    }
    let size = format!("… ({} bytes, sha256:", whole.len());
    recorded.rsplit_once(&size).is_some_and(|(start, _)| whole.starts_with(start))
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        for (name, field) in &self.fields {
            write!(f, " {name}={}", shortened(&field.compared))?;
        }
        Ok(())
    }
}
