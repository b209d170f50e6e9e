//! [`PackSource`].

use serde::{Deserialize, Serialize};

/// Whose a pack is. That decides which settings it gets, and where it is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PackSource {
    /// The operator chose it, so it is compiled in this process.
    Operator,
    /// The operator named it, but a registry supplied it, so it is compiled in a child process.
    Registry,
    /// A tenant uploaded it, so it is compiled in a child process.
    Tenant,
    /// It is a script that was given to be run once. It has no name, and so no settings.
    Submitted,
}

impl PackSource {
    pub(crate) fn is_operators(self) -> bool {
        matches!(self, Self::Operator | Self::Registry)
    }

    pub(crate) fn has_same_owner(self, other: Self) -> bool {
        self == other || self.is_operators() && other.is_operators()
    }
}
