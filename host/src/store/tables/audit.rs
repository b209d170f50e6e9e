//! The `audit` table: who settled an unknown write, and on what evidence.

use crate::error::Result;
use crate::ledger::AuditEvent;
use crate::store::sql::{Row, Tx, params};

const COLUMNS: &str = "event_id, effect_id, attempt_id, kind, at, actor, evidence, digest";

fn read(mut row: Row) -> Result<AuditEvent> {
    Ok(AuditEvent {
        event_id: row.next()?,
        effect_id: row.next()?,
        attempt_id: row.next()?,
        kind: row.variant()?,
        at: row.next()?,
        actor: row.next()?,
        evidence: row.next()?,
        digest: row.next()?,
    })
}

/// False if the event's id is taken.
pub(crate) async fn insert(tx: &Tx, tenant: &str, event: &AuditEvent) -> Result<bool> {
    let insert = format!(
        "INSERT INTO audit ({COLUMNS}, tenant) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING"
    );
    let AuditEvent { event_id, effect_id, attempt_id, kind, at, actor, evidence, digest } = event;
    let evidence = evidence.as_deref().map(str::as_bytes);
    let params = params![
        event_id,
        effect_id,
        attempt_id,
        kind.as_str(),
        *at,
        actor.as_bytes(),
        evidence,
        &**digest,
        tenant
    ];
    Ok(tx.execute(&insert, params).await? == 1)
}

/// Oldest first.
pub(crate) async fn of_effect(tx: &Tx, effect_id: &str) -> Result<Vec<AuditEvent>> {
    let select = format!("SELECT {COLUMNS} FROM audit WHERE effect_id = $1 ORDER BY at, event_id");
    tx.query_as(&select, params![effect_id], read).await
}
