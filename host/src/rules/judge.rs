//! What the rules of a server and a grant together make of one call.

use cel::Context;

use super::arguments::{Arguments, Unclear};
use super::budget::Budget;
use super::condition::{Caller, context};
use super::rule::{Rule, RuleAction, RuleList};
use crate::json::Json;

/// The rule that decides a call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Judgement {
    pub action: RuleAction,
    /// Such as "rule 2 of the server".
    pub rule: String,
    pub when: Option<String>,
    pub reason: Option<String>,
    /// Why it could not be evaluated, which denies.
    pub failure: Option<String>,
}

/// The first rule that matches in each named list counts, and of those the strictest decides.
/// `None` if none matches.
pub(crate) fn judge(
    lists: [(&str, &RuleList); 2],
    caller: Caller<'_>,
    arguments: &Json,
    budget: &Budget,
) -> Result<Option<Judgement>, Unclear> {
    let lists = lists.map(|(owner, list)| (owner, list.for_tool(caller.tool)));
    if lists.iter().all(|(_, rules)| rules.is_empty()) {
        return Ok(None);
    }
    let conditions = lists.iter().flat_map(|(_, rules)| rules).flat_map(|(_, rule)| &rule.when);
    let names: Vec<_> = conditions.map(|condition| &condition.names).collect();
    let Arguments { readings } = Arguments::read(arguments, &names)?;
    Ok(budget.spend(|time_is_up| {
        let contexts: Vec<_> =
            readings.into_iter().map(|reading| context(caller, reading, &time_is_up)).collect();
        let judge_by = |owner: &str, (number, rule): &(usize, &Rule)| {
            let failure = match matches(rule, &contexts, time_is_up) {
                Ok(false) => return None,
                matched => matched.err(),
            };
            Some(Judgement {
                action: if failure.is_some() { RuleAction::Deny } else { rule.then },
                rule: format!("rule {number} of the {owner}"),
                when: rule.when.as_ref().map(|condition| condition.source.clone()),
                reason: rule.reason.clone(),
                failure,
            })
        };
        let firsts = lists
            .iter()
            .filter_map(|(owner, rules)| rules.iter().find_map(|rule| judge_by(owner, rule)));
        // Of two that are as strict, `max_by_key` takes the last, and the first list's is wanted.
        firsts.rev().max_by_key(|judgement| judgement.action)
    }))
}

fn matches(
    rule: &Rule,
    readings: &[Context<'_, '_>],
    time_is_up: &dyn Fn() -> bool,
) -> Result<bool, String> {
    let Some(condition) = &rule.when else { return Ok(true) };
    let answers: Result<Vec<_>, _> = readings.iter().map(|it| condition.holds(it)).collect();
    let answers = answers?;
    if time_is_up() {
        return Err("it takes too long".into());
    }
    if answers.contains(&true) && answers.contains(&false) {
        return Err(
            "its answer depends on how the server rounds a number with so many digits".into()
        );
    }
    Ok(answers.contains(&true))
}
