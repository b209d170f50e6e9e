//! [`Labels`].

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::store::RunRow;
use crate::tenants::Tenant;

/// What the caller said about a run, which its snapshot and events repeat.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Labels {
    pub workflow_id: Option<String>,
    /// The name of the API key.
    pub subject: Option<String>,
    pub transport: Option<String>,
    pub tags: Option<Vec<String>>,
    /// JSON text.
    pub metadata: Option<String>,
    /// JSON text.
    pub configurable: Option<String>,
    pub traceparent: Option<String>,
    /// Of the request, if it had an idempotency key.
    pub request_digest: Option<String>,
}

impl Labels {
    pub(crate) fn of(row: &RunRow) -> Self {
        row.labels.parse().unwrap_or_default()
    }

    /// The name by which the run was started.
    pub(crate) fn workflow_id(&self, row: &RunRow) -> String {
        self.workflow_id.clone().unwrap_or_else(|| row.type_id())
    }

    /// OpenWOP's `owner` of the run.
    pub(crate) fn owner(&self, row: &RunRow) -> Value {
        let subject = json!({
            "issuer": "urn:packhost:api-key",
            "subjectId": self.subject.as_deref().unwrap_or("operator"),
            "tenant": row.tenant,
            "lane": "api-key",
            "kind": "workload",
        });
        json!({ "tenant": row.tenant, "subject": subject })
    }
}

/// An id without its tenant.
pub(crate) fn opaque(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or_default()
}

/// Ids rise with time, which keeps the index compact.
pub(super) fn new_run_id(tenant: &Tenant) -> String {
    format!("{}/{}", tenant.name, Uuid::now_v7().simple())
}
