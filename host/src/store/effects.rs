//! The `effects` table. The rules for changing it are in [`crate::effects`].

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::sql::{Row, Tx, answer_columns, params};
use crate::calls::Answer;
use crate::error::Result;
use crate::json::Json;

/// Where a write stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EffectState {
    /// It is claimed, and may be on its way.
    Sending,
    /// It is between input rounds.
    AwaitingInput,
    /// It has a result or a JSON-RPC error, which the same key gets again.
    Answered,
    /// It provably never ran, and the key may be claimed again.
    NotSent,
    /// It may or may not have run. Only reconciliation or its own late reply settles it.
    Unknown,
    /// It was reconciled as a failure.
    Failed,
}

impl EffectState {
    /// Every state.
    pub const ALL: &[Self] = &[
        Self::Sending,
        Self::AwaitingInput,
        Self::Answered,
        Self::NotSent,
        Self::Unknown,
        Self::Failed,
    ];

    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sending => "sending",
            Self::AwaitingInput => "awaiting_input",
            Self::Answered => "answered",
            Self::NotSent => "not_sent",
            Self::Unknown => "unknown",
            Self::Failed => "failed",
        }
    }

    pub(crate) fn is_in_flight(self) -> bool {
        matches!(self, Self::Sending | Self::AwaitingInput)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct EffectRow {
    pub id: String,
    pub tenant: String,
    pub server_id: String,
    pub state: EffectState,
    pub attempt_id: String,
    pub run_id: Option<String>,
    /// When an attempt in flight counts as lost.
    pub deadline: u64,
    /// The attempt's host never reported back, so it may still be about to send.
    pub vanished: bool,
    /// The input rounds so far.
    pub rounds: u64,
    pub explicit_key: bool,
    pub created_at: u64,
    pub updated_at: u64,
    /// Of the arguments.
    pub digest: Vec<u8>,
    pub tool: String,
    pub key: Option<String>,
    /// The schema that was pinned when the call was made.
    pub output_schema: Option<Json>,
    pub arguments: Option<Json>,
    /// What the key's next caller gets. Between rounds, the `input_required` result.
    pub answer: Option<Answer>,
    /// A reply that could not be used.
    pub evidence: Option<Json>,
}

#[derive(Clone, Debug)]
pub(crate) struct EffectFilter {
    pub tenant: String,
    pub state: Option<EffectState>,
    pub limit: u64,
}

const COLUMNS: &str =
    "id, tenant, server_id, state, attempt_id, run_id, deadline, vanished, rounds, explicit_key,
    created_at, updated_at, digest, tool, idempotency_key, output_schema, arguments, evidence";
const UNSETTLED: &str = "state IN ('sending', 'awaiting_input', 'unknown')";

impl EffectRow {
    fn read(mut row: Row) -> Result<Self> {
        Ok(Self {
            id: row.next()?,
            tenant: row.next()?,
            server_id: row.next()?,
            state: row.variant()?,
            attempt_id: row.next()?,
            run_id: row.next()?,
            deadline: row.next()?,
            vanished: row.next()?,
            rounds: row.next()?,
            explicit_key: row.next()?,
            created_at: row.next()?,
            updated_at: row.next()?,
            digest: row.next()?,
            tool: row.next()?,
            key: row.next()?,
            output_schema: row.next()?,
            arguments: row.next()?,
            evidence: row.next()?,
            answer: row.answer()?,
        })
    }
}

impl Tx {
    /// With `lock`, nobody else changes the effect before this transaction ends.
    pub(crate) async fn effect(
        &self,
        tenant: &str,
        id: &str,
        lock: bool,
    ) -> Result<Option<EffectRow>> {
        let lock = if lock { "{for_update}" } else { "" };
        // The `|| ''` keeps the planner to the primary key, also while the table is still small.
        let select = format!(
            "SELECT {COLUMNS}, failed, answer FROM effects WHERE id = $1 AND tenant || '' = $2 {lock}"
        );
        let row = if id.contains('\0') {
            None
        } else {
            self.query_one(&select, params![id, tenant]).await?
        };
        row.map(EffectRow::read).transpose()
    }

    /// Whether an attempt is in flight and within its deadline.
    pub(crate) async fn effect_is_busy(&self, id: &str) -> Result<bool> {
        let select = "SELECT id FROM effects WHERE id = $1 AND state IN ('sending', 'awaiting_input') AND deadline >= {now}";
        Ok(self.query_one(select, params![id]).await?.is_some())
    }

    /// Newest first. Of the answers, which may be large, only an unknown write's is read.
    pub(crate) async fn effects(&self, filter: &EffectFilter) -> Result<Vec<EffectRow>> {
        let condition = match filter.state {
            None => String::new(),
            Some(state) if state.is_in_flight() || state == EffectState::Unknown => {
                format!("AND {UNSETTLED} AND state = '{}'", state.as_str())
            }
            Some(state) => format!("AND state = '{}'", state.as_str()),
        };
        let select = format!(
            "SELECT {COLUMNS}, failed, CASE WHEN state = 'unknown' THEN answer END FROM effects
             WHERE tenant = $1 {condition} ORDER BY created_at DESC, id LIMIT $2"
        );
        self.query(&select, params![&filter.tenant, filter.limit])
            .await?
            .into_iter()
            .map(EffectRow::read)
            .collect()
    }

    /// The writes that a run asked for, whoever sent them.
    pub(crate) async fn effects_of_run(&self, run_id: &str) -> Result<Vec<EffectRow>> {
        let select = format!("SELECT {COLUMNS}, failed, CASE WHEN state = 'unknown' THEN answer END FROM effects
             WHERE id IN (SELECT effect_id FROM journal WHERE journal.run_id = $1) ORDER BY created_at, id");
        self.query(&select, params![run_id]).await?.into_iter().map(EffectRow::read).collect()
    }

    /// How many writes of any tenant are unknown or overdue, and the age of the oldest in milliseconds.
    pub(crate) async fn unknown_effects(&self) -> Result<(u64, u64)> {
        let select = format!(
            "SELECT count(*), COALESCE({{now}} - min(created_at), 0) FROM effects
             WHERE {UNSETTLED} AND (state = 'unknown' OR state = 'sending' AND deadline < {{now}})"
        );
        let mut row = self.query_one(&select, &[]).await?.ok_or_else(super::sql::damaged)?;
        Ok((row.next()?, row.next()?))
    }

    /// The ids of a run's attempts in flight.
    pub(crate) async fn effects_in_flight(
        &self,
        tenant: &str,
        run_id: &str,
    ) -> Result<Vec<String>> {
        let select = format!(
            "SELECT id FROM effects WHERE {UNSETTLED} AND state <> 'unknown' AND tenant = $1 AND run_id = $2 ORDER BY id"
        );
        self.query(&select, params![tenant, run_id])
            .await?
            .into_iter()
            .map(|mut row| row.next())
            .collect()
    }

    /// The ids of attempts past their deadline, but for input rounds that a resume can continue.
    pub(crate) async fn overdue_effects(&self, tenant: &str) -> Result<Vec<String>> {
        let select = format!(
            "SELECT id FROM effects WHERE {UNSETTLED} AND tenant = $1 AND deadline < {{now}} AND (state = 'sending' OR
                state = 'awaiting_input' AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = effects.run_id AND finished_at IS NULL))
             ORDER BY id"
        );
        self.query(&select, params![tenant]).await?.into_iter().map(|mut row| row.next()).collect()
    }

    /// Writes the first attempt of a key, whose times count from now. False if the key has had one.
    pub(crate) async fn insert_attempt(&self, row: &EffectRow) -> Result<bool> {
        static INSERT: LazyLock<String> = LazyLock::new(|| {
            format!("INSERT INTO effects ({COLUMNS})
            VALUES ($1, $2, $3, 'sending', $4, $5, {{now}} + $6, 0, 0, $7, {{now}}, {{now}}, $8, $9, $10, $11, $12, NULL) ON CONFLICT DO NOTHING")
        });
        let params = params![
            &row.id,
            &row.tenant,
            &row.server_id,
            &row.attempt_id,
            row.run_id.as_ref(),
            row.deadline - row.created_at,
            row.explicit_key,
            &*row.digest,
            row.tool.as_bytes(),
            row.key.as_deref().map(str::as_bytes),
            row.output_schema.as_ref(),
            row.arguments.as_ref()
        ];
        Ok(self.execute(&INSERT, params).await? == 1)
    }

    /// Writes a new attempt over the locked row.
    pub(crate) async fn replace_attempt(&self, row: &EffectRow) -> Result<()> {
        let update = "UPDATE effects SET run_id = $2, idempotency_key = $3, output_schema = $4, arguments = $5, created_at = $6 WHERE id = $1";
        let key = row.key.as_deref().map(str::as_bytes);
        self.execute(
            update,
            params![
                &row.id,
                row.run_id.as_ref(),
                key,
                row.output_schema.as_ref(),
                row.arguments.as_ref(),
                row.created_at
            ],
        )
        .await?;
        self.update_effect(row).await
    }

    /// False unless the attempt is still `sending`. The `|| ''` keeps the planner to the primary key.
    pub(crate) async fn answer_attempt(
        &self,
        id: &str,
        attempt_id: &str,
        answer: &Answer,
    ) -> Result<bool> {
        let update =
            "UPDATE effects SET state = 'answered', failed = $3, answer = $4, updated_at = {now}
            WHERE id = $1 AND attempt_id = $2 AND state || '' = 'sending'";
        let (failed, answer) = answer_columns(Some(answer));
        Ok(self.execute(update, params![id, attempt_id, failed, answer.as_ref()]).await? == 1)
    }

    /// Writes what an attempt changes as it goes, over the locked row.
    pub(crate) async fn update_effect(&self, row: &EffectRow) -> Result<()> {
        let update = "UPDATE effects SET state = $2, attempt_id = $3, deadline = $4, vanished = $5, rounds = $6,
            failed = $7, answer = $8, evidence = $9, updated_at = {now} WHERE id = $1";
        let (failed, answer) = answer_columns(row.answer.as_ref());
        let params = params![
            &row.id,
            row.state.as_str(),
            &row.attempt_id,
            row.deadline,
            row.vanished,
            row.rounds,
            failed,
            answer.as_ref(),
            row.evidence.as_ref(),
        ];
        self.execute(update, params).await.map(drop)
    }
}
