//! [`Labels`].

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::calls::Bounds;
use crate::mcp::TraceContext;
use crate::store::RunRow;
use crate::tenants::Tenant;

/// What the caller said about a run, which its snapshot and events repeat.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Labels {
    pub workflow_id: Option<String>,
    /// The name of the API key, or `schedule:` and that of the schedule.
    pub subject: Option<String>,
    pub transport: Option<String>,
    pub tags: Option<Vec<String>>,
    /// JSON text.
    pub metadata: Option<String>,
    /// JSON text.
    pub configurable: Option<String>,
    /// What `configurable` comes to.
    #[serde(skip_serializing_if = "Bounds::are_unset")]
    pub bounds: Bounds,
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
    /// Of the request, if it had an idempotency key.
    pub request_digest: Option<String>,
}

impl Labels {
    pub(crate) fn of(row: &RunRow) -> Self {
        row.labels.parse().unwrap_or_default()
    }

    /// The W3C trace that the run is part of.
    pub(crate) fn trace(&self) -> Option<TraceContext> {
        let traceparent = self.traceparent.clone()?;
        Some(TraceContext { traceparent, tracestate: self.tracestate.clone() })
    }

    /// Joins a trace. What W3C Trace Context does not allow is ignored, as that asks.
    pub(crate) fn join_trace(&mut self, parent: Option<&str>, state: Option<&str>) {
        let Some(parent) = parent.filter(|parent| is_traceparent(parent)) else { return };
        self.traceparent = Some(parent.to_owned());
        self.tracestate = state.filter(|state| is_tracestate(state)).map(str::to_owned);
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

/// Version 00 of W3C Trace Context.
fn is_traceparent(value: &str) -> bool {
    let is_hex = |field: &str, length| {
        field.len() == length && field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id =
        |field: &str, length| is_hex(field, length) && field.bytes().any(|byte| byte != b'0');
    let fields: Vec<_> = value.split('-').collect();
    let ["00", trace, parent, flags] = fields[..] else { return false };
    is_id(trace, 32) && is_id(parent, 16) && is_hex(flags, 2)
}

fn is_tracestate(value: &str) -> bool {
    const LONGEST: usize = 8 << 10;
    let is_allowed = |byte: u8| matches!(byte, b'\t' | b' '..=b'~');
    value.contains('=') && value.len() <= LONGEST && value.bytes().all(is_allowed)
}
