//! Typed views of what servers answer. Each holds the server's own text, reads from it on
//! demand, and serializes as that text.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Raw, Result};

macro_rules! view {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        #[schemars(inline)]
        pub struct $name(pub(crate) Raw);

        impl $name {
            /// The server's own JSON.
            pub fn raw(&self) -> &Raw {
                &self.0
            }

            /// The server's own JSON, owned.
            pub fn into_raw(self) -> Raw {
                self.0
            }
        }
    };
}

fn list<T>(object: &Raw, name: &str, view: fn(Raw) -> T) -> Vec<T> {
    object.member(name).iter().flat_map(Raw::elements).map(view).collect()
}

view! {
    /// A `CallToolResult`.
    ToolResult
}

impl ToolResult {
    /// Whether the tool reported a failure: `isError` is exactly `true`.
    pub fn is_error(&self) -> bool {
        self.0.field("isError") == Some(true)
    }

    /// The content blocks.
    pub fn content(&self) -> Vec<Content> {
        list(&self.0, "content", Content)
    }

    /// The text blocks, joined by line breaks.
    pub fn text(&self) -> String {
        self.content().iter().filter_map(Content::text).collect::<Vec<_>>().join("\n")
    }

    /// Decodes `structuredContent`.
    pub fn structured<T: DeserializeOwned>(&self) -> Result<T> {
        let raw: Raw =
            self.0.member("structuredContent").ok_or("the result has no structuredContent")?;
        raw.parse().map_err(|why| format!("unexpected structuredContent: {why}").into())
    }

    /// Turns a result whose `isError` is true into the error `tool_error`.
    pub fn error_for_status(self) -> Result<Self> {
        #[derive(Serialize)]
        struct Details {
            result: Raw,
        }
        if self.is_error() {
            return Err(
                Error::new("tool_error", self.text()).with_details(Details { result: self.0 })
            );
        }
        Ok(self)
    }
}

view! {
    /// One block of a result's `content`.
    Content
}

impl Content {
    /// `text`, `image`, `audio`, `resource_link`, `resource`, or a type of the future.
    pub fn kind(&self) -> String {
        self.0.field("type").unwrap_or_default()
    }

    /// The text of a text block.
    pub fn text(&self) -> Option<String> {
        self.0.field("text")
    }
}

view! {
    /// One `ListToolsResult` page.
    ToolPage
}

impl ToolPage {
    /// The tools on this page.
    pub fn tools(&self) -> Vec<Tool> {
        list(&self.0, "tools", Tool)
    }

    /// The cursor of the next page. An empty one is a cursor too.
    pub fn next_cursor(&self) -> Option<String> {
        self.0.field("nextCursor")
    }
}

view! {
    /// A tool, as its server lists it.
    Tool
}

impl Tool {
    /// The name to call it by.
    pub fn name(&self) -> String {
        self.0.field("name").unwrap_or_default()
    }

    /// What the server says that it does.
    pub fn description(&self) -> Option<String> {
        self.0.field("description")
    }

    /// The JSON Schema of its arguments.
    pub fn input_schema(&self) -> Option<Raw> {
        self.0.member("inputSchema")
    }

    /// The JSON Schema of its `structuredContent`.
    pub fn output_schema(&self) -> Option<Raw> {
        self.0.member("outputSchema")
    }
}

view! {
    /// A `ReadResourceResult`.
    Resource
}

impl Resource {
    /// The resource's parts.
    pub fn contents(&self) -> Vec<ResourceContents> {
        list(&self.0, "contents", ResourceContents)
    }

    /// The text parts, joined by line breaks.
    pub fn text(&self) -> String {
        self.contents().iter().filter_map(ResourceContents::text).collect::<Vec<_>>().join("\n")
    }
}

view! {
    /// One part of a resource.
    ResourceContents
}

impl ResourceContents {
    /// The part's URI.
    pub fn uri(&self) -> String {
        self.0.field("uri").unwrap_or_default()
    }

    /// The part's media type.
    pub fn mime_type(&self) -> Option<String> {
        self.0.field("mimeType")
    }

    /// The text of a text part.
    pub fn text(&self) -> Option<String> {
        self.0.field("text")
    }

    /// The base64 of a binary part.
    pub fn blob(&self) -> Option<String> {
        self.0.field("blob")
    }
}

/// What a probe of a server found.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Health {
    /// Whether the server can be used.
    pub state: HealthState,
    /// The `DiscoverResult`, when one was received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discover: Option<Raw>,
}

/// Whether a server can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HealthState {
    /// It answered, in a revision that the host speaks.
    Reachable,
    /// It gave no usable answer.
    Unreachable,
    /// It shares no revision with the host.
    Incompatible,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_reads_past_values_that_rust_cannot_hold() {
        let text = r#"{"\ud800":1e999,"content":[{"type":"new"},{"type":"text","text":"hi"}],"isError":"yes"}"#;
        let result = ToolResult(Raw::from_host(text.into()));
        assert_eq!(result.text(), "hi");
        assert!(!result.is_error());
        assert_eq!(serde_json::to_string(&result).unwrap(), text);
    }
}
