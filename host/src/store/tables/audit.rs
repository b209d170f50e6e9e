//! The `audit` table: who settled an unknown write, and on what evidence.

use crate::error::Result;
use crate::ledger::{AuditEvent, Settlement};
use crate::store::sql::{Cursor, Listing, Owner, Page, Row, Tx, params};

const COLUMNS: &str = "event_id, effect_id, attempt_id, kind, at, actor, evidence, digest";

fn read(row: &mut Row) -> Result<AuditEvent> {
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
    tx.query_as(&select, params![effect_id], |mut row| read(&mut row)).await
}

/// Latest first. The cursor has an event's id without its dashes.
pub(crate) async fn list(
    tx: &Tx,
    owner: &Owner,
    after: Option<&Cursor>,
    limit: u64,
) -> Result<Page<Settlement>> {
    const PLACE: &str = "audit.tenant || '/' || replace(event_id, '-', '')";
    let listing = Listing {
        columns: "event_id, effect_id, audit.attempt_id, kind, at, actor, audit.evidence, audit.digest,
            server_id, tool, run_id",
        size: "length(actor) + COALESCE(length(audit.evidence), 0) + length(tool)",
        from: &format!(
            "audit JOIN effects ON effects.id = effect_id WHERE {} AND at <= $3 AND (at < $3 OR {PLACE} < $4)
            ORDER BY at DESC, {PLACE} DESC",
            owner.condition("audit")
        ),
    };
    let read_settlement = |mut row: Row| {
        let event = read(&mut row)?;
        Ok(Settlement { event, server_id: row.next()?, tool: row.next()?, run_id: row.next()? })
    };
    let (time, id) = after.map_or((u64::MAX, ""), |it| (it.created_at, &it.id));
    tx.page(listing, &owner.params(params![time, id]), limit, read_settlement).await
}
