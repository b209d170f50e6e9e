//! The `packhost_signals` table. A run and its retries share their signals, under the first run's id.
//! Whoever changes them has locked the latest of those runs.

use crate::error::Result;
use crate::json::Json;
use crate::store::sql::{Tx, damaged, params};
use crate::waits::{Closing, InterruptState};

/// An event from outside, for one run.
#[derive(Clone)]
pub(crate) struct Signal {
    pub name: String,
    pub payload: Json,
    pub actor: String,
    /// Names the request, so that it can be repeated.
    pub token: String,
}

/// What a run has been sent.
pub(crate) struct SignalCounts {
    pub all: u64,
    pub untaken: u64,
}

pub(crate) async fn count(tx: &Tx, run_id: &str) -> Result<SignalCounts> {
    let select = "SELECT count(*), count(payload) FROM packhost_signals WHERE run_id = $1";
    let mut row = tx.query_one(select, params![run_id]).await?.ok_or_else(damaged)?;
    Ok(SignalCounts { all: row.next()?, untaken: row.next()? })
}

/// The digest of the payload that the same request sent before.
pub(crate) async fn sent_before(tx: &Tx, run_id: &str, signal: &Signal) -> Result<Option<Vec<u8>>> {
    let select =
        "SELECT digest FROM packhost_signals WHERE run_id = $1 AND name = $2 AND token = $3";
    Ok(tx.column(select, params![run_id, &signal.name, &signal.token]).await?.pop())
}

pub(crate) async fn insert(tx: &Tx, run_id: &str, number: u64, signal: &Signal) -> Result<()> {
    let insert = "INSERT INTO packhost_signals VALUES ($1, $2, $3, $4, $5, $6, $7)";
    let Signal { name, payload, actor, token } = signal;
    let digest = payload.digest();
    let params = params![run_id, number, name, token, &digest[..], actor.as_bytes(), payload];
    tx.execute(insert, params).await.map(drop)
}

/// Takes the oldest of this name that no wait has had, as the end of a wait.
pub(crate) async fn take(tx: &Tx, run_id: &str, name: &str) -> Result<Option<Closing>> {
    let select = "SELECT number, actor, payload FROM packhost_signals
        WHERE run_id = $1 AND name = $2 AND payload IS NOT NULL ORDER BY number LIMIT 1";
    let Some(mut row) = tx.query_one(select, params![run_id, name]).await? else { return Ok(None) };
    let update = "UPDATE packhost_signals SET payload = NULL WHERE run_id = $1 AND number = $2";
    tx.execute(update, params![run_id, row.next::<u64>()?]).await?;
    Ok(Some(Closing {
        actor: row.next()?,
        content: row.next()?,
        ..InterruptState::Accepted.into()
    }))
}
