//! A `[servers.<id>.tools.<name>]` table.

use serde::{Deserialize, Serialize};

/// What the operator decided about one tool.
#[derive(Clone, Copy, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { safety_tier = \"read\" }")]
pub(crate) struct ToolRules {
    pub safety_tier: SafetyTier,
    pub replay_policy: ReplayPolicy,
    pub egress: Egress,
    pub approval: Approval,
}

/// Whether a person must approve each call of a tool.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Approval {
    /// No.
    #[default]
    Never,
    /// Yes, and the run waits for that.
    Always,
}

/// What a tool may do. The operator says so, never the server.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SafetyTier {
    /// It only computes.
    Pure,
    /// It looks at the world and changes nothing.
    Read,
    /// It may change the world, so its calls go through the ledger.
    #[default]
    Write,
}

/// What calling a tool again would do.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ReplayPolicy {
    /// The same arguments give the same result.
    Deterministic,
    /// A second call changes nothing more.
    Idempotent,
    /// Nothing is known.
    #[default]
    NonDeterministic,
}

/// How a tool reaches the world outside.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Egress {
    /// It does not.
    None,
    /// By fetching public URLs.
    SafeFetch,
    /// Through a server that the host calls.
    #[default]
    HostMediated,
    /// Through the host's own systems.
    HostOwned,
}
