//! The ledger, as an operator sees it.

use serde::Serialize;

use super::Ledger;
use super::claim::mark_lost;
use crate::error::{Result, error};
use crate::json::Json;
use crate::store::{AuditEvent, EffectFilter, EffectRow, EffectState, Tx};
use crate::time::serialize_timestamp;

/// One write, with what is needed to look it up at its provider.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EffectRecord {
    /// Names the write.
    pub effect_id: String,
    /// Names its latest attempt.
    pub attempt_id: String,
    /// The run that made it, unless it was a direct call.
    pub run_id: Option<String>,
    /// Whose it is.
    pub tenant: String,
    /// The server.
    pub server_id: String,
    /// The tool.
    pub tool: String,
    /// Where it stands.
    pub state: EffectState,
    /// The caller's key, unless it was derived or is past `retention`.
    pub idempotency_key: Option<String>,
    /// The arguments, unless they are past `retention`.
    pub arguments: Option<Json>,
    /// When the attempt began, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub created_at: u64,
    /// When it last changed, likewise.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub updated_at: u64,
    /// Its result. Filled in only when one effect is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// Why it is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// A reply that came but broke its pin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Json>,
    /// The decisions about it. Filled in only when one effect is asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub audit: Vec<AuditEvent>,
}

impl From<EffectRow> for EffectRecord {
    fn from(row: EffectRow) -> Self {
        Self {
            result: row
                .answer
                .clone()
                .and_then(Result::ok)
                .filter(|_| row.state == EffectState::Answered),
            reason: row
                .answer
                .and_then(Result::err)
                .filter(|_| row.state == EffectState::Unknown)
                .map(|why| why.to_string()),
            effect_id: row.id,
            attempt_id: row.attempt_id,
            run_id: row.run_id,
            tenant: row.tenant,
            server_id: row.server_id,
            tool: row.tool,
            state: row.state,
            idempotency_key: row.key,
            arguments: row.arguments,
            created_at: row.created_at,
            updated_at: row.updated_at,
            evidence: row.evidence,
            audit: Vec::new(),
        }
    }
}

impl Ledger {
    pub(crate) async fn list(&self, filter: EffectFilter) -> Result<Vec<EffectRecord>> {
        self.mark_overdue(&filter.tenant).await?;
        let rows = self.store.read(move |tx| async move { tx.effects(&filter).await }).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    pub(crate) async fn show(&self, tenant: &str, id: &str) -> Result<EffectRecord> {
        let row = self.find(tenant, id).await?;
        let id = row.id.clone();
        let audit = self.store.read(move |tx| async move { tx.audit_of(&id).await }).await?;
        Ok(EffectRecord { audit, ..row.into() })
    }

    pub(super) async fn find(&self, tenant: &str, id: &str) -> Result<EffectRow> {
        self.mark_overdue(tenant).await?;
        let (tenant, id) = (tenant.to_owned(), id.to_owned());
        self.store.read(move |tx| async move { existing(&tx, &tenant, &id, false).await }).await
    }

    /// Any host may give up on an attempt that is past its stored deadline.
    async fn mark_overdue(&self, tenant: &str) -> Result<()> {
        let (for_reading, tenant) = (tenant.to_owned(), tenant.to_owned());
        let overdue = self
            .store
            .read(move |tx| async move { tx.overdue_effects(&for_reading).await })
            .await?;
        if overdue.is_empty() {
            return Ok(());
        }
        let mark = move |tx: Tx| async move {
            let now = tx.now().await?;
            for id in &overdue {
                if let Some(mut row) = tx.effect(&tenant, id, true).await?
                    && row.state.is_in_flight()
                    && row.deadline < now
                {
                    mark_lost(&tx, &mut row).await?;
                }
            }
            Ok(())
        };
        self.store.write(mark).await
    }
}

pub(super) async fn existing(tx: &Tx, tenant: &str, id: &str, lock: bool) -> Result<EffectRow> {
    tx.effect(tenant, id, lock).await?.ok_or_else(|| error!(NotFound, "there is no effect `{id}`"))
}
