//! What a pack asks of its state, and what it gets.

use serde::{Deserialize, Serialize};

use super::abridge::abridge;
use super::payload::read_payload;
use crate::json::Json;
use crate::text::shorten;

const MAX_KEY_SIZE: usize = 1 << 10;

/// A call of the `state` interface. Its texts are the pack's, and are unchecked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum StateRequest {
    /// Its answer is a [`StateEntry`], or `null`.
    #[non_exhaustive]
    Get {
        /// The key.
        key: String,
    },
    /// Its answer is `{entries, hasMore}`.
    #[non_exhaustive]
    List {
        /// What the keys start with.
        prefix: String,
        /// The last key of the page before.
        after: Option<String>,
    },
    /// Its answer is the version of the change, or `null` if another came first.
    #[non_exhaustive]
    CompareAndSet {
        /// The key.
        key: String,
        /// The version that it must have, or 0 if it must be absent.
        version: u64,
        /// JSON text. With none, the key is deleted.
        value: Option<String>,
    },
}

/// One key of a pack's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct StateEntry {
    /// The key.
    pub key: String,
    /// Its value, byte for byte.
    pub value: Json,
    /// Rises with each change, and is never used again.
    pub version: u64,
}

/// The answer to [`StateRequest::List`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StatePage {
    pub entries: Vec<StateEntry>,
    pub has_more: bool,
}

/// A [`StateRequest::CompareAndSet`] that is well formed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StateChange {
    pub key: String,
    pub version: u64,
    pub value: Option<Json>,
}

impl StateRequest {
    /// Fails if it is malformed. Gives its change, if it makes one.
    pub(crate) fn check(&self) -> Result<Option<StateChange>, String> {
        let [key, after] = self.keys();
        if key.len().max(after.len()) > MAX_KEY_SIZE {
            return Err("a key of the state is at most 1 KiB".into());
        }
        let Self::CompareAndSet { key, version, value } = self else { return Ok(None) };
        let value = value.as_deref().map(|text| read_payload("the value", text)).transpose()?;
        Ok(Some(StateChange { key: key.clone(), version: *version, value }))
    }

    fn keys(&self) -> [&str; 2] {
        match self {
            Self::Get { key } | Self::CompareAndSet { key, .. } => [key, ""],
            Self::List { prefix, after } => [prefix, after.as_deref().unwrap_or_default()],
        }
    }

    pub(super) fn size(&self) -> usize {
        let value = match self {
            Self::CompareAndSet { value: Some(value), .. } => value.len(),
            _ => 0,
        };
        value + self.keys().map(str::len).iter().sum::<usize>()
    }

    pub(super) fn abridged(&self) -> Self {
        match self {
            Self::Get { key } => Self::Get { key: abridge(key) },
            Self::List { prefix, after } => {
                Self::List { prefix: abridge(prefix), after: after.as_deref().map(abridge) }
            }
            Self::CompareAndSet { key, version, value } => Self::CompareAndSet {
                key: abridge(key),
                version: *version,
                value: value.as_deref().map(abridge),
            },
        }
    }
}

impl std::fmt::Display for StateRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verb = match self {
            Self::Get { .. } => "get",
            Self::List { .. } => "list",
            Self::CompareAndSet { value: Some(_), .. } => "set",
            Self::CompareAndSet { value: None, .. } => "delete",
        };
        write!(f, "(state: {verb} {})", shorten(self.keys()[0], 128))
    }
}
