//! [`Explanation`].

use std::sync::Arc;

use serde::Serialize;

use super::policy::{Earlier, Permission, Policy};
use crate::calls::{Request, ToolCall, Writes};
use crate::config::SafetyTier;
use crate::rules::{Budget, RuleAction};
use crate::tenants::Principal;

/// What the host would do with a run's call, and why. Pins and the ledger are not consulted.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Explanation {
    /// What would become of it.
    pub decision: RuleAction,
    /// Its tool's tier.
    pub safety_tier: SafetyTier,
    /// The rule that matched, such as "rule 2 of the server".
    pub rule: Option<String>,
    /// That rule's condition.
    pub when: Option<String>,
    /// That rule's reason.
    pub reason: Option<String>,
    /// The cause of the decision, in words.
    pub message: String,
}

impl Explanation {
    /// `pack` is the name that rules see.
    pub(crate) fn of(principal: Principal, writes: Writes, pack: &str, call: ToolCall) -> Self {
        let limits = principal.tenant.limits;
        let policy = Policy {
            principal,
            pack: pack.to_owned(),
            pack_servers: None,
            writes,
            keys_only_of: None,
            max_arguments_size: limits.arguments_size,
            can_wait: true,
            budget: Arc::new(Budget::new(limits.cpu_time)),
        };
        let ruling = policy.rule(&Request::CallTool(call), Earlier::default());
        let judgement = ruling.judgement.as_deref();
        let (decision, message) = match (ruling.permission, judgement) {
            (Permission::Deny(refusal) | Permission::LedgerOnly(refusal), _) => {
                (RuleAction::Deny, refusal.to_string())
            }
            (Permission::Ask(_), Some(it)) if it.action == RuleAction::Ask => {
                (RuleAction::Ask, format!("{} asks for approval", it.rule))
            }
            (Permission::Ask(_), _) => (
                RuleAction::Ask,
                "every call of the tool needs approval, which no rule can lift".into(),
            ),
            (Permission::Allow(_), Some(it)) => {
                (RuleAction::Allow, format!("{} allows it", it.rule))
            }
            (Permission::Allow(_), None) => (RuleAction::Allow, "no rule matches it".into()),
        };
        Self {
            decision,
            safety_tier: ruling.tier,
            rule: judgement.map(|it| it.rule.clone()),
            when: judgement.and_then(|it| it.when.clone()),
            reason: judgement.and_then(|it| it.reason.clone()),
            message,
        }
    }
}
