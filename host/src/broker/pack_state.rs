//! [`PackState`]: answers a run's requests about its pack's state.

use std::sync::Arc;

use super::context::RunContext;
use super::policy::Policy;
use crate::calls::{Answer, CallError, StateChange, StatePage};
use crate::error::{Result, error};
use crate::journal::Entry;
use crate::json::Json;
use crate::store::{StateCommit, StateOwner, StateRoom, StateStore};
use crate::text::shorten;

/// A request about the state, which the journal has no answer to.
pub(super) enum StatePlan {
    Get {
        key: String,
    },
    List {
        prefix: String,
        after: Option<String>,
    },
    Change {
        change: StateChange,
        /// Set if it takes the place of an earlier run's change, and so must not lose.
        is_replacement: bool,
    },
}

pub(super) struct PackState {
    pub run: Arc<RunContext>,
    pub store: StateStore,
    pub policy: Arc<Policy>,
    pub pack: String,
    pub room: StateRoom,
}

impl PackState {
    /// A change is committed with its `entry`, which it gives the run's present `clock`.
    pub(super) async fn answer(
        &self,
        plan: &StatePlan,
        entry: &Entry,
        clock: u64,
    ) -> Result<Answer> {
        let owner = StateOwner::new(&self.policy.principal, &self.pack);
        let answer = async {
            Ok(match plan {
                StatePlan::Get { key } => Ok(Json::of(&self.store.get(&owner, key).await?)),
                StatePlan::List { prefix, after } => {
                    let page = self.store.list(&owner, prefix, after.as_deref(), u64::MAX).await?;
                    Ok(Json::of(&StatePage { entries: page.rows, has_more: page.has_more }))
                }
                StatePlan::Change { change, is_replacement } => {
                    let if_lost = match is_replacement {
                        true => Err(retry_conflict(&change.key)),
                        false => Ok(Json::of(&())),
                    };
                    let commit = StateCommit {
                        owner,
                        change: change.clone(),
                        room: self.room,
                        entry: entry.clone(),
                        clock,
                        if_lost,
                    };
                    let handle = self.run.handle.as_ref();
                    handle
                        .ok_or_else(|| error!(Internal, "only a run has state"))?
                        .change_state(commit)
                        .await?
                }
            })
        };
        self.run.wall_time.excluding(answer).await
    }
}

/// A retry's change that could only be made on top of the one that it should repeat.
pub(super) fn retry_conflict(key: &str) -> CallError {
    let message = format!(
        "an earlier run already changed the key `{}` of the state, and this retry would change it a second time. \
         Set the same value as before, leave the change out, or start a new run",
        shorten(key, 128)
    );
    CallError::refused("retry_conflict", "earlier-change-unmatched", message)
}
