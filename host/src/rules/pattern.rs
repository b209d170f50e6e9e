//! [`ToolPattern`].

use serde::Deserialize;
use wildmatch::WildMatch;

/// A tool's name, in which `*` stands for any text and `?` for one character.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub(crate) struct ToolPattern {
    text: String,
    /// `None` for an exact name.
    glob: Option<WildMatch>,
}

impl From<String> for ToolPattern {
    fn from(text: String) -> Self {
        Self { glob: text.contains(['*', '?']).then(|| WildMatch::new(&text)), text }
    }
}

impl ToolPattern {
    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn is_exact(&self) -> bool {
        self.glob.is_none()
    }

    pub(crate) fn matches(&self, tool: &str) -> bool {
        self.glob.as_ref().map_or(self.text == tool, |glob| glob.matches(tool))
    }
}
