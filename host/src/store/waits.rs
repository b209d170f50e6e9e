//! The `waits` table, and the status that it gives a run. Whoever changes a wait has locked its run.

use serde::{Deserialize, Serialize};

use super::runs::RunStatus;
use super::sql::{Row, Tx, damaged, params};
use crate::error::Result;
use crate::json::Json;
use crate::waits::{InterruptKind, Wait};

/// Where an interrupt stands. It leaves `pending` once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum InterruptState {
    /// It waits for a person.
    Pending,
    /// The call was approved, or the question answered.
    Accepted,
    /// A person said no.
    Declined,
    /// The unknown write was settled.
    Reconciled,
    /// Nobody decided in time.
    Expired,
    /// Its run was cancelled.
    Cancelled,
}

impl InterruptState {
    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Accepted => "accepted",
            Self::Declined => "declined",
            Self::Reconciled => "reconciled",
            Self::Expired => "expired",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct WaitRow {
    pub id: String,
    pub run_id: String,
    pub type_id: String,
    pub kind: InterruptKind,
    pub state: InterruptState,
    pub step: u64,
    pub slot: u64,
    pub round: u64,
    pub effect_id: Option<String>,
    /// How many answers, raisings and closings the run had before this was raised.
    pub raised_mark: u64,
    pub closed_mark: Option<u64>,
    pub created_at: u64,
    pub expires_at: u64,
    pub closed_at: Option<u64>,
    pub actor: Option<String>,
    /// Names the request that decided it.
    pub token: Option<String>,
    pub subject: Json,
    pub content: Option<Json>,
    pub interim: Option<Json>,
}

/// How a wait ends.
#[derive(Clone)]
pub(crate) struct Closing {
    pub state: InterruptState,
    pub actor: Option<String>,
    pub token: Option<String>,
    pub content: Option<Json>,
}

impl From<InterruptState> for Closing {
    fn from(state: InterruptState) -> Self {
        Self { state, actor: None, token: None, content: None }
    }
}

const SELECT: &str = "SELECT waits.id, run_id, pack || '.' || node, kind, state, step, slot, round, effect_id,
    raised_mark, closed_mark, waits.created_at, expires_at, closed_at, actor, token, subject, content, interim
    FROM waits JOIN runs ON runs.id = run_id";
const MARK: &str = "(SELECT count(clock) FROM journal WHERE run_id = $2)
    + (SELECT count(*) + count(closed_mark) FROM waits WHERE run_id = $2)";

fn read(mut row: Row) -> Result<WaitRow> {
    Ok(WaitRow {
        id: row.next()?,
        run_id: row.next()?,
        type_id: row.next()?,
        kind: row.variant()?,
        state: row.variant()?,
        step: row.next()?,
        slot: row.next()?,
        round: row.next()?,
        effect_id: row.next()?,
        raised_mark: row.next()?,
        closed_mark: row.next()?,
        created_at: row.next()?,
        expires_at: row.next()?,
        closed_at: row.next()?,
        actor: row.next()?,
        token: row.next()?,
        subject: row.next()?,
        content: row.next()?,
        interim: row.next()?,
    })
}

impl Tx {
    /// `is_held` says that the run's process waits too, and that the wait ends with it.
    pub(crate) async fn raise_wait(&self, run_id: &str, wait: &Wait, is_held: bool) -> Result<()> {
        let insert = format!(
            "INSERT INTO waits (id, run_id, tenant, kind, state, step, slot, round, held, effect_id, raised_mark, created_at, expires_at, subject, interim)
             SELECT $1, id, tenant, $3, 'pending', $4, $5, $6, $7, $8, {MARK}, {{now}}, {{now}} + $9, $10, $11
             FROM runs WHERE id = $2 ON CONFLICT DO NOTHING"
        );
        let Wait { id, kind, step, slot, round, effect_id, timeout, subject, interim } = wait;
        let params = params![
            id,
            run_id,
            kind.as_str(),
            *step,
            *slot,
            *round,
            is_held,
            effect_id.as_ref(),
            *timeout,
            subject,
            interim.as_ref()
        ];
        self.execute(&insert, params).await.map(drop)
    }

    /// Does nothing to a wait that has ended.
    pub(crate) async fn close_wait(&self, run_id: &str, id: &str, closing: &Closing) -> Result<()> {
        let update = format!(
            "UPDATE waits SET state = $3, actor = $4, token = $5, content = $6, closed_at = {{now}}, closed_mark = {MARK}
             WHERE id = $1 AND state = 'pending'"
        );
        let Closing { state, actor, token, content } = closing;
        let params = params![
            id,
            run_id,
            state.as_str(),
            actor.as_deref().map(str::as_bytes),
            token.as_ref(),
            content.as_ref()
        ];
        self.execute(&update, params).await.map(drop)
    }

    /// Ends the waits that are past their time, or that a process which has let go was holding.
    pub(crate) async fn expire_waits(&self, run_id: &str) -> Result<()> {
        self.close_waits(run_id, "AND (held = 1 OR expires_at <= {now})", InterruptState::Expired)
            .await
    }

    pub(crate) async fn cancel_waits(&self, run_id: &str) -> Result<()> {
        self.close_waits(run_id, "", InterruptState::Cancelled).await
    }

    async fn close_waits(
        &self,
        run_id: &str,
        condition: &str,
        state: InterruptState,
    ) -> Result<()> {
        let select = format!(
            "SELECT id FROM waits WHERE run_id = $1 AND state = 'pending' {condition} ORDER BY raised_mark"
        );
        for mut row in self.query(&select, params![run_id]).await? {
            self.close_wait(run_id, &row.next::<String>()?, &state.into()).await?;
        }
        Ok(())
    }

    /// Lets the runs that wait for this write go on. The caller has locked the effect.
    pub(crate) async fn close_waits_on(
        &self,
        tenant: &str,
        effect_id: &str,
        actor: &str,
    ) -> Result<()> {
        let select = "SELECT run_id, id FROM waits WHERE effect_id = $1 AND state = 'pending' AND kind = 'external' ORDER BY run_id";
        let closing = Closing { actor: Some(actor.into()), ..InterruptState::Reconciled.into() };
        for mut row in self.query(select, params![effect_id]).await? {
            let (run_id, id): (String, String) = (row.next()?, row.next()?);
            self.run(tenant, &run_id, true).await?;
            self.close_wait(&run_id, &id, &closing).await?;
            self.follow_waits(&run_id).await?;
        }
        Ok(())
    }

    /// Gives an unfinished run the status of its first pending wait. A parked run's lease lapses
    /// when that has to be looked at again: at once if there is none.
    pub(crate) async fn follow_waits(&self, run_id: &str) -> Result<RunStatus> {
        let select = "SELECT kind, min(expires_at) OVER () FROM waits WHERE run_id = $1 AND state = 'pending' ORDER BY raised_mark LIMIT 1";
        let (status, due) = match self.query_one(select, params![run_id]).await? {
            Some(mut row) => (RunStatus::waiting_for(row.variant()?), row.next()?),
            None => (RunStatus::Running, 0_u64),
        };
        let update = "UPDATE runs SET status = $2, lease_until = CASE WHEN parked = 1 THEN $3 ELSE lease_until END
            WHERE id = $1 AND finished_at IS NULL";
        self.execute(update, params![run_id, status.as_str(), due]).await.map(|_| status)
    }

    pub(crate) async fn wait(&self, tenant: &str, id: &str) -> Result<Option<WaitRow>> {
        let select = format!("{SELECT} WHERE waits.id = $1 AND waits.tenant = $2");
        let row = if id.contains('\0') {
            None
        } else {
            self.query_one(&select, params![id, tenant]).await?
        };
        row.map(read).transpose()
    }

    /// In the order that they were raised.
    pub(crate) async fn waits_of_run(&self, run_id: &str) -> Result<Vec<WaitRow>> {
        let select = format!("{SELECT} WHERE run_id = $1 ORDER BY raised_mark");
        self.query(&select, params![run_id]).await?.into_iter().map(read).collect()
    }

    /// Oldest first, and no more once they come to 16 MiB.
    pub(crate) async fn pending_waits(&self, tenant: &str, limit: u64) -> Result<Vec<WaitRow>> {
        let select = format!("{SELECT} WHERE waits.id IN (
                SELECT id FROM (
                    SELECT id, sum(size) OVER (ORDER BY created_at, raised_mark, id) - size AS before FROM (
                        SELECT id, created_at, raised_mark, length(subject) + COALESCE(length(interim), 0) AS size FROM waits
                        WHERE tenant = $1 AND state = 'pending' AND expires_at > {{now}} ORDER BY created_at, raised_mark LIMIT $2
                    ) AS oldest
                ) AS sized WHERE before < 16777216
            ) ORDER BY waits.created_at, raised_mark");
        self.query(&select, params![tenant, limit]).await?.into_iter().map(read).collect()
    }

    /// Of all tenants.
    pub(crate) async fn count_pending_waits(&self) -> Result<u64> {
        let select = "SELECT count(*) FROM waits WHERE state = 'pending'";
        self.query_one(select, &[]).await?.ok_or_else(damaged)?.next()
    }
}
