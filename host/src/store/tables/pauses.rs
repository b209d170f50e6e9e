//! The `packhost_pauses` table. Whoever adds to it has locked the run.

use std::ops::Range;

use super::waits::MARK;
use crate::error::Result;
use crate::json::Json;
use crate::run_state::PauseStep;
use crate::store::sql::{Row, Tx, params};

pub(crate) struct PauseRow {
    pub mark: u64,
    pub at: u64,
    pub step: PauseStep,
}

fn read(mut row: Row) -> Result<PauseRow> {
    Ok(PauseRow { mark: row.next()?, at: row.next()?, step: row.next::<Json>()?.parse()? })
}

/// `token` names the request, or is empty.
pub(crate) async fn insert(
    tx: &Tx,
    run_id: &str,
    step: &PauseStep,
    token: &str,
    at: u64,
) -> Result<()> {
    let insert = format!(
        "INSERT INTO packhost_pauses (token, run_id, mark, made_at, step) VALUES ($1, $2, {MARK}, $3, $4)"
    );
    tx.execute(&insert, params![token, run_id, at, &Json::of(step)]).await.map(drop)
}

/// The step that a request has made already.
pub(crate) async fn made_by(tx: &Tx, run_id: &str, token: &str) -> Result<Option<PauseRow>> {
    let select = "SELECT mark, made_at, step FROM packhost_pauses WHERE run_id = $1 AND token = $2";
    tx.query_one_as(select, params![run_id, token], read).await
}

pub(crate) async fn count(tx: &Tx, run_id: &str) -> Result<u64> {
    tx.value("SELECT count(*) FROM packhost_pauses WHERE run_id = $1", params![run_id]).await
}

/// In order.
pub(crate) async fn within(tx: &Tx, run_id: &str, marks: Range<u64>) -> Result<Vec<PauseRow>> {
    let select = "SELECT mark, made_at, step FROM packhost_pauses
        WHERE run_id = $1 AND mark >= $2 AND mark < $3 ORDER BY mark";
    tx.query_as(select, params![run_id, marks.start, marks.end], read).await
}
