//! The `packhost_decision_keys` table. Whoever adds to it has locked the run.

use crate::error::Result;
use crate::store::sql::{Tx, params};

/// The ids of the waits that were open when the key first came. `None` if it is new.
pub(crate) async fn find(tx: &Tx, run_id: &str, token: &str) -> Result<Option<Vec<String>>> {
    let select = "SELECT wait_ids FROM packhost_decision_keys WHERE run_id = $1 AND token = $2";
    let found: Option<String> = tx.column(select, params![run_id, token]).await?.pop();
    Ok(found.map(|ids| ids.split_whitespace().map(Into::into).collect()))
}

pub(crate) async fn insert(tx: &Tx, run_id: &str, token: &str, wait_ids: &[String]) -> Result<()> {
    let insert = "INSERT INTO packhost_decision_keys VALUES ($1, $2, $3)";
    tx.execute(insert, params![run_id, token, &wait_ids.join(" ")]).await.map(drop)
}

pub(crate) async fn count(tx: &Tx, run_id: &str) -> Result<u64> {
    tx.value("SELECT count(*) FROM packhost_decision_keys WHERE run_id = $1", params![run_id]).await
}
