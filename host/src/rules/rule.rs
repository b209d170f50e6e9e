//! [`Rule`], as a config has it.

use serde::{Deserialize, Serialize};

use super::arguments::fold_case;
use super::condition::Condition;
use super::pattern::ToolPattern;

const MAX_RULES: usize = 1000;
const MAX_REASON_SIZE: usize = 1000;

/// What a rule does with a call, from the mildest to the strictest.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RuleAction {
    /// It is sent.
    Allow,
    /// A person must approve it first.
    Ask,
    /// It is refused.
    Deny,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Rule")]
#[serde(deny_unknown_fields, expecting = "a table with `tool`, `when` and `then`")]
struct RuleEntry {
    tool: Option<String>,
    #[schemars(with = "Option<String>")]
    when: Option<Condition>,
    then: RuleAction,
    reason: Option<String>,
}

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "RuleEntry")]
#[schemars(with = "RuleEntry", inline)]
pub(crate) struct Rule {
    pub tool: ToolPattern,
    tool_in_any_case: ToolPattern,
    /// `None` always holds.
    pub(super) when: Option<Condition>,
    pub then: RuleAction,
    pub reason: Option<String>,
}

impl TryFrom<RuleEntry> for Rule {
    type Error = &'static str;

    fn try_from(entry: RuleEntry) -> Result<Self, Self::Error> {
        let RuleEntry { tool, when, then, reason } = entry;
        let tool = tool.unwrap_or_else(|| "*".into());
        if tool.is_empty() || tool.trim() != tool {
            return Err("a rule's `tool` is a name or a pattern, with no space at either end");
        }
        if reason.as_ref().is_some_and(|reason| reason.len() > MAX_REASON_SIZE) {
            return Err("a rule's `reason` is longer than 1,000 bytes; shorten it");
        }
        let tool_in_any_case = fold_case(&tool).into();
        Ok(Self { tool: tool.into(), tool_in_any_case, when, then, reason })
    }
}

impl Rule {
    /// Some servers ignore the case of a tool's name, so that must not get a call past a rule.
    fn is_for(&self, tool: &str, folded_tool: &str) -> bool {
        match self.then {
            RuleAction::Allow => self.tool.matches(tool),
            RuleAction::Ask | RuleAction::Deny => self.tool_in_any_case.matches(folded_tool),
        }
    }
}

/// The rules of a server or of a grant, of which the first that matches decides.
#[derive(Clone, Debug, Default, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "Vec<Rule>")]
#[schemars(with = "Vec<Rule>", inline)]
pub(crate) struct RuleList(std::sync::Arc<[Rule]>);

impl TryFrom<Vec<Rule>> for RuleList {
    type Error = &'static str;

    fn try_from(rules: Vec<Rule>) -> Result<Self, Self::Error> {
        if rules.len() > MAX_RULES {
            return Err("there are more than 1,000 rules in one list; join some with patterns");
        }
        Ok(Self(rules.into()))
    }
}

impl RuleList {
    pub(crate) fn all(&self) -> &[Rule] {
        &self.0
    }

    /// Those that are about this tool, each with its number from 1.
    pub(super) fn for_tool(&self, tool: &str) -> Vec<(usize, &Rule)> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let folded_tool = fold_case(tool);
        (1..).zip(self.all()).filter(|(_, rule)| rule.is_for(tool, &folded_tool)).collect()
    }

    /// Whether some call of the tool could need approval by them.
    pub(crate) fn may_ask(&self, tool: &str) -> bool {
        for (_, rule) in self.for_tool(tool) {
            if rule.then == RuleAction::Ask || rule.when.is_none() {
                return rule.then == RuleAction::Ask;
            }
        }
        false
    }
}
