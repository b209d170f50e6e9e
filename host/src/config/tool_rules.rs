//! The `[servers.<id>.tools.<name>]` tables.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::rules::ToolPattern;

/// What the operator decided about one tool.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ToolRules {
    pub safety_tier: SafetyTier,
    pub replay_policy: ReplayPolicy,
    pub egress: Egress,
    pub approval: Approval,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "ToolRules")]
#[serde(default, deny_unknown_fields, expecting = "a table such as { safety_tier = \"read\" }")]
pub(super) struct ToolEntry {
    safety_tier: Option<SafetyTier>,
    replay_policy: Option<ReplayPolicy>,
    egress: Option<Egress>,
    approval: Option<ApprovalEntry>,
}

/// Only rules can make an approval conditional.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Approval")]
#[serde(rename_all = "lowercase")]
enum ApprovalEntry {
    Never,
    Always,
}

/// All of a server's tables.
#[derive(Clone, Debug)]
pub(crate) struct ToolTables {
    exact: BTreeMap<String, ToolEntry>,
    patterns: Vec<(ToolPattern, ToolEntry)>,
}

impl ToolTables {
    pub(super) fn new(tables: &BTreeMap<String, ToolEntry>) -> Self {
        let mut exact = tables.clone();
        let is_pattern = |name: &String, _: &mut _| !ToolPattern::from(name.clone()).is_exact();
        let patterns =
            exact.extract_if(.., is_pattern).map(|(name, it)| (name.into(), it)).collect();
        Self { exact, patterns }
    }

    /// A tool that is not classified is a write.
    pub(crate) fn of(&self, tool: &str) -> ToolRules {
        ToolRules {
            safety_tier: self.field(tool, |it| it.safety_tier).unwrap_or_default(),
            replay_policy: self.field(tool, |it| it.replay_policy).unwrap_or_default(),
            egress: self.field(tool, |it| it.egress).unwrap_or_default(),
            approval: match self.field(tool, |it| it.approval) {
                Some(ApprovalEntry::Always) => Approval::Always,
                Some(ApprovalEntry::Never) | None => Approval::Never,
            },
        }
    }

    /// Whether it has a table of its own, or a pattern gives it a tier.
    pub(crate) fn classifies(&self, tool: &str) -> bool {
        self.exact.contains_key(tool) || self.field(tool, |it| it.safety_tier).is_some()
    }

    /// Whether any table says that a tool is no write.
    pub(crate) fn has_reads(&self) -> bool {
        let mut tables = self.exact.values().chain(self.patterns.iter().map(|(_, table)| table));
        tables.any(|table| table.safety_tier.is_some_and(|tier| tier != SafetyTier::Write))
    }

    /// The name of each table.
    pub(crate) fn names(&self) -> impl Iterator<Item = ToolPattern> {
        let exact = self.exact.keys().cloned().map(ToolPattern::from);
        exact.chain(self.patterns.iter().map(|(pattern, _)| pattern.clone()))
    }

    /// An exact name wins, then the longest pattern, and then the more cautious value.
    fn field<T: Ord>(&self, tool: &str, field: fn(&ToolEntry) -> Option<T>) -> Option<T> {
        let by_pattern = || {
            let matching = self.patterns.iter().filter(|(pattern, _)| pattern.matches(tool));
            let values = matching
                .filter_map(|(pattern, it)| Some((pattern.as_str().chars().count(), field(it)?)));
            values.max().map(|(_, value)| value)
        };
        self.exact.get(tool).and_then(field).or_else(by_pattern)
    }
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
    /// A rule decides for each call.
    Conditional,
}

/// What a tool may do. The operator says so, never the server.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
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
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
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
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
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
