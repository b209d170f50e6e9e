//! [`Heritage`]: what a retry has from the runs before it.

use std::sync::Arc;

use super::past::StoredJournal;
use crate::calls::{CallError, Halt, Request};
use crate::error::Result;
use crate::journal::{Entry, StateHistory};
use crate::json::Json;
use crate::ledger::{
    ChainWrite, ChainWrites, EffectState, Operation, WriteOutcome, explicit_id, owned_id,
    throwaway_id,
};
use crate::share::{Account, Charge, Use};
use crate::store::{Page, RunRow, Store, StoredEntry};
use crate::text::shorten;

/// How much of a write's arguments is kept to show.
const SHOWN_SIZE: usize = 500;

pub(crate) struct Heritage {
    pub writes: ChainWrites,
    pub(super) state: StateHistory,
    /// Newest first.
    pub(super) journals: Vec<StoredJournal>,
    /// For the writes and the state.
    pub(super) charge: Charge,
}

impl Heritage {
    /// `runs` are those of one chain, oldest first.
    pub(crate) async fn read(
        store: &Store,
        runs: Vec<RunRow>,
        account: &Arc<Account>,
    ) -> Result<Self, Halt> {
        let mut charge = account.charge(Use::Calls);
        let mut writes = ChainWrites::default();
        let mut state = StateHistory::default();
        for run in &runs {
            writes.add_run(writes_of(store, run, &mut charge).await?);
            read_state_history(store, run, &mut state, &mut charge).await?;
        }
        let journals = runs.into_iter().rev().map(|run| StoredJournal::new(store, run, account));
        Ok(Self { writes, state, journals: journals.collect(), charge })
    }
}

async fn read_state_history(
    store: &Store,
    run: &RunRow,
    history: &mut StateHistory,
    charge: &mut Charge,
) -> Result<(), Halt> {
    let mut from = Some((0, 0));
    while let Some(start) = from {
        let page = store.runs.journaled_state(run, start).await?;
        from = place_after(&page);
        for StoredEntry { entry, .. } in page.rows {
            if let (Request::State(request), Some(recorded)) = (entry.request()?, &entry.recorded) {
                charge.try_add(entry.size())?;
                history.observe(&request, &recorded.answer);
            }
        }
    }
    history.end_run();
    Ok(())
}

/// Where the next page starts, if there is one.
fn place_after(page: &Page<StoredEntry>) -> Option<(u64, u64)> {
    page.rows.last().filter(|_| page.has_more).map(|it| (it.entry.step, it.entry.slot + 1))
}

async fn writes_of(
    store: &Store,
    run: &RunRow,
    charge: &mut Charge,
) -> Result<Vec<ChainWrite>, Halt> {
    let mut writes = Vec::new();
    let mut from = Some((0, 0));
    while let Some(start) = from {
        let page = store.runs.journaled_writes(run, start).await?;
        from = place_after(&page);
        for stored in page.rows {
            let (Request::CallTool(call), Some(effect_id)) =
                (stored.entry.request()?, &stored.entry.effect_id)
            else {
                continue;
            };
            // A refused call's arguments may have been cut short, and it was not sent.
            let Ok(arguments) = Json::new(call.arguments_text().unwrap_or("{}")) else { continue };
            charge.try_add(2 * (Entry::OVERHEAD + call.name.len()))?;
            let of_key =
                call.key().map(|key| explicit_id(&run.tenant, &call.server_id, &call.name, key));
            let is_of_key = |id: String| {
                let throwaway = throwaway_id(&run.tenant, &run.first_run_id, &id);
                let users = owned_id(&run.tenant, run.user.as_deref(), id.clone());
                [id, users, throwaway].contains(effect_id)
            };
            writes.push(ChainWrite {
                effect_id: effect_id.clone(),
                has_key: of_key.is_some_and(is_of_key),
                arguments: shorten(arguments.as_str(), SHOWN_SIZE).into(),
                outcome: outcome_of(store, run, effect_id, &stored).await?,
                operation: Operation::of(&call, &arguments),
            });
        }
    }
    Ok(writes)
}

/// What the run was told, unless the ledger may have learnt more since.
async fn outcome_of(
    store: &Store,
    run: &RunRow,
    effect_id: &str,
    stored: &StoredEntry,
) -> Result<WriteOutcome> {
    let told = stored.entry.recorded.as_ref().map(|recorded| &recorded.answer);
    let as_told = told.map_or(WriteOutcome::NotSent, WriteOutcome::of);
    if matches!(told, Some(Ok(_) | Err(CallError::Refused(_) | CallError::NotFound(_)))) {
        return Ok(as_told);
    }
    Ok(match stored.effect_state {
        None => as_told,
        // Also for a JSON-RPC error that says that the server did not take the write.
        Some(EffectState::NotSent) => WriteOutcome::NotSent,
        Some(EffectState::Sending | EffectState::AwaitingInput | EffectState::Working) => {
            WriteOutcome::InFlight
        }
        Some(EffectState::Unknown) => WriteOutcome::Unknown,
        Some(EffectState::Answered | EffectState::Failed) => {
            let answer = store.ledger.find(&run.tenant, effect_id).await?.answer;
            answer.as_ref().map_or(WriteOutcome::Unknown, WriteOutcome::of)
        }
    })
}
