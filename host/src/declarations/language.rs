//! [`TypeLanguage`].

use super::signature::ServerTool;
use super::{python, typescript};

/// A language in which a tenant's tools can be declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeLanguage {
    /// A `.d.ts` file that declares a script's globals.
    TypeScript,
    /// A module with a `TypedDict` for each tool's arguments and result.
    Python,
}

impl TypeLanguage {
    pub(crate) fn declare(self, tools: &[ServerTool]) -> String {
        match self {
            Self::TypeScript => typescript::declare(tools),
            Self::Python => python::declare(tools),
        }
    }
}
