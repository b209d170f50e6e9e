//! The body that decides an interrupt, in OpenWOP's words or in packhost's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::reply::Refusal;
use crate::json::Json;
use crate::runs::Decision;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Resume {
    pub resume_value: ResumeValue,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct ResumeValue {
    /// If absent, the run's one open interrupt.
    interrupt_id: Option<String>,
    action: Option<Action>,
    /// The answer to a question, or a signal's payload.
    #[serde(alias = "eventPayload")]
    content: Option<Json>,
    /// In place of the three above: the answer to one question, under that question's id.
    answers: Option<BTreeMap<String, Json>>,
    /// Written to the host's log.
    pub feedback: Option<String>,
    /// Ignored, since the key says who decided.
    #[serde(rename = "decidedBy")]
    _decided_by: Option<Json>,
    /// Ignored, since the store's clock says when.
    #[serde(rename = "decidedAt")]
    _decided_at: Option<Json>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Accept,
    Decline,
    /// The same as `decline`.
    Reject,
}

impl ResumeValue {
    /// The decision, and the interrupt if it names one.
    pub(super) fn decision(self) -> Result<(Decision, Option<String>), Refusal> {
        let Self { interrupt_id, action, content, answers, .. } = self;
        match (action, content, answers) {
            (Some(Action::Decline | Action::Reject), _, None) => {
                Ok((Decision::Decline, interrupt_id))
            }
            (Some(Action::Accept), None, None) => Ok((Decision::Accept, interrupt_id)),
            (Some(Action::Accept) | None, Some(content), None) => {
                Ok((Decision::Answer(content), interrupt_id))
            }
            (Some(Action::Accept) | None, None, Some(mut answers)) => match answers.pop_first() {
                Some((id, answer))
                    if answers.is_empty() && interrupt_id.is_none_or(|it| it == id) =>
                {
                    Ok((Decision::Answer(answer), Some(id)))
                }
                _ => {
                    Err(Refusal::invalid("`answers` has one answer, under the id of its question"))
                }
            },
            _ => Err(Refusal::invalid("give an `action` of `accept` or `reject`, or `answers`")),
        }
    }
}
