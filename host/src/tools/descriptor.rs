//! OpenWOP's `ToolDescriptor`, RFC 0204 §D.

use serde::Serialize;

use super::compact::project;
use crate::config::{Approval, Egress, ReplayPolicy, SafetyTier, ToolRules};
use crate::json::Json;
use crate::text::shorten;

const MAX_DESCRIPTION_SIZE: usize = 300;

/// One entry of the catalog. Its tier, replay policy and egress are the host's, never the server's.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolDescriptor {
    /// `openwop:<type id>`, or `mcp:<server>.<tool>` with the server id's dots written as `:`.
    pub tool_id: String,
    /// Where it comes from.
    pub source: ToolSource,
    /// A name to show.
    pub title: String,
    /// What its author says that it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The JSON Schema of its input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Json>,
    /// The JSON Schema of its output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Json>,
    /// What it may do.
    pub safety_tier: SafetyTier,
    /// What calling it again would do.
    pub replay_policy: ReplayPolicy,
    /// How it reaches the world outside.
    pub egress: Egress,
    /// Whether a person must approve each call.
    pub approval: Approval,
    /// The tier, replay policy and egress, as MCP's hints.
    pub annotations: Annotations,
}

/// Where a tool comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ToolSource {
    /// It is a pack's node.
    NodePack,
    /// It is an MCP server's tool.
    Mcp,
}

/// MCP's four hints, all derived from what the operator decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Annotations {
    /// The tier is `pure` or `read`.
    pub read_only_hint: bool,
    /// The tier is `write`.
    pub destructive_hint: bool,
    /// The replay policy is `deterministic` or `idempotent`.
    pub idempotent_hint: bool,
    /// The egress is not `none`.
    pub open_world_hint: bool,
}

impl ToolDescriptor {
    pub(super) fn new(
        tool_id: String,
        source: ToolSource,
        title: String,
        rules: ToolRules,
    ) -> Self {
        let ToolRules { safety_tier, replay_policy, egress, approval } = rules;
        let annotations = Annotations {
            read_only_hint: safety_tier != SafetyTier::Write,
            destructive_hint: safety_tier == SafetyTier::Write,
            idempotent_hint: replay_policy != ReplayPolicy::NonDeterministic,
            open_world_hint: egress != Egress::None,
        };
        Self {
            tool_id,
            source,
            title,
            description: None,
            input_schema: None,
            output_schema: None,
            approval,
            safety_tier,
            replay_policy,
            egress,
            annotations,
        }
    }

    /// The server's id and the tool's name, unless it is a node.
    pub(crate) fn server_and_name(&self) -> Option<(String, String)> {
        let (server, name) = self.tool_id.strip_prefix("mcp:")?.split_once('.')?;
        Some((server.replace(':', "."), name.to_owned()))
    }

    /// The bytes of its description and schemas.
    pub(crate) fn size(&self) -> usize {
        let schemas = self.input_schema.iter().chain(&self.output_schema).map(Json::as_str);
        schemas.chain(self.description.as_deref()).map(str::len).sum()
    }

    /// This tool in the compact view.
    pub fn compact(&self) -> CompactToolDescriptor {
        CompactToolDescriptor {
            tool_id: self.tool_id.clone(),
            source: self.source,
            safety_tier: self.safety_tier,
            title: self.title.clone(),
            description: self
                .description
                .as_deref()
                .map(|text| shorten(text, MAX_DESCRIPTION_SIZE).into_owned()),
            input_schema: self
                .input_schema
                .as_ref()
                .and_then(|schema| project(&schema.to_value()))
                .map(Json::from),
        }
    }
}

/// A short form of a [`ToolDescriptor`].
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CompactToolDescriptor {
    /// The same as in the full view.
    pub tool_id: String,
    /// Where it comes from.
    pub source: ToolSource,
    /// What it may do.
    pub safety_tier: SafetyTier,
    /// A name to show.
    pub title: String,
    /// The first 300 bytes of the description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// A guide to the input, with no references or combinators. Absent unless that is an object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Json>,
}
