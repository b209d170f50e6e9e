//! [`Scopes`].

use std::fmt;

use serde::{Deserialize, Serialize};

/// More would not fit in a link.
const MAX_SCOPES: usize = 200;
const MAX_SCOPE_SIZE: usize = 512;

/// OAuth scopes, each once and in the order in which they were first named.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Scopes(Vec<String>);

impl Scopes {
    /// From names with spaces between them.
    pub(crate) fn parse(text: &str) -> Self {
        Self::default().with_names(text.split_whitespace())
    }

    pub(crate) fn with(self, more: &Self) -> Self {
        self.with_names(more.0.iter().map(String::as_str))
    }

    fn with_names<'a>(mut self, names: impl Iterator<Item = &'a str>) -> Self {
        for name in names.filter(|name| name.len() <= MAX_SCOPE_SIZE) {
            if self.0.len() < MAX_SCOPES && !self.has(name) {
                self.0.push(name.to_owned());
            }
        }
        self
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|own| own == name)
    }

    pub(crate) fn has_all(&self, other: &Self) -> bool {
        other.0.iter().all(|name| self.has(name))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `other` if it has none of its own.
    pub(crate) fn or(self, other: &Self) -> Self {
        if self.is_empty() { other.clone() } else { self }
    }
}

impl fmt::Display for Scopes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}
