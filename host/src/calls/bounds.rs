//! [`Bounds`].

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::run_error::RunError;
use crate::json::Json;

const RUN_TIMEOUT: &str = "run_timeout";
const BUDGET_EXHAUSTED: &str = "budget_exhausted";

/// What the caller who started a run allows it, within its tenant's limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Bounds {
    /// From its start, whatever it does meanwhile.
    pub timeout_ms: Option<u64>,
    pub max_tool_calls: Option<u64>,
}

impl Bounds {
    pub(crate) fn are_unset(&self) -> bool {
        *self == Self::default()
    }

    /// How long until a run of this age is past its timeout.
    pub(crate) fn time_left(&self, age_ms: u64) -> Duration {
        let left =
            |limit: u64| Duration::from_millis(limit.saturating_add(1).saturating_sub(age_ms));
        self.timeout_ms.map_or(Duration::MAX, left)
    }

    pub(crate) fn check_age(&self, age_ms: u64) -> Result<(), RunError> {
        check(self.timeout_ms, age_ms, RUN_TIMEOUT, "took longer than its `runTimeoutMs`")
    }

    pub(crate) fn check_tool_calls(&self, calls: u64) -> Result<(), RunError> {
        let what = "would have made more tool calls than its `maxToolCalls`";
        check(self.max_tool_calls, calls, BUDGET_EXHAUSTED, what)
    }

    /// The payload of OpenWOP's `cap.breached`, if the error is that of one of these.
    pub(crate) fn breach(&self, error: &RunError) -> Option<Json> {
        let (kind, limit) = match error.code.as_str() {
            RUN_TIMEOUT => ("run-duration", self.timeout_ms?),
            BUDGET_EXHAUSTED => ("budget-tool-calls", self.max_tool_calls?),
            _ => return None,
        };
        let observed = error.details.as_ref()?.field::<u64>("observed")?;
        (observed > limit)
            .then(|| json!({ "kind": kind, "limit": limit, "observed": observed }).into())
    }
}

fn check(limit: Option<u64>, observed: u64, code: &str, what: &str) -> Result<(), RunError> {
    let Some(limit) = limit.filter(|limit| observed > *limit) else { return Ok(()) };
    let details = Some(json!({ "limit": limit, "observed": observed }).into());
    Err(RunError { details, ..RunError::new(code, format!("the run {what} of {limit}")) })
}
