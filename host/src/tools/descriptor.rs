//! OpenWOP's `ToolDescriptor`, RFC 0204 §D.

use serde::Serialize;

use crate::base::json::Json;
use crate::config::{Approval, Egress, ReplayPolicy, SafetyTier};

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
        rules: (SafetyTier, ReplayPolicy, Egress),
    ) -> Self {
        let (safety_tier, replay_policy, egress) = rules;
        let annotations = Annotations {
            read_only_hint: safety_tier != SafetyTier::Write,
            destructive_hint: safety_tier == SafetyTier::Write,
            idempotent_hint: replay_policy != ReplayPolicy::NonDeterministic,
            open_world_hint: egress != Egress::None,
        };
        let (description, input_schema, output_schema) = (None, None, None);
        Self {
            tool_id,
            source,
            title,
            description,
            input_schema,
            output_schema,
            approval: Approval::Never,
            safety_tier,
            replay_policy,
            egress,
            annotations,
        }
    }
}
