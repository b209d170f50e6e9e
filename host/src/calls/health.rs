//! The answer to `server-health`.

use serde::{Deserialize, Serialize};

use crate::json::Json;

/// What a probe of a server found.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Health {
    pub state: HealthState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discover: Option<Json>,
}

impl Health {
    /// Reads what serializing wrote.
    pub(crate) fn read(stored: &Json) -> Option<Self> {
        Some(Self { state: stored.field("state")?, discover: stored.member("discover") })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HealthState {
    Reachable,
    Unreachable,
    Incompatible,
}
