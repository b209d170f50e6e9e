//! [`PackState`]: answers a run's requests about its pack's state.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::context::RunContext;
use super::policy::Policy;
use crate::calls::{Answer, CallError, StateChange, StateEntry, StatePage};
use crate::error::{Result, error};
use crate::journal::Entry;
use crate::json::Json;
use crate::store::{Page, StateCommit, StateOwner, StateRoom, StateStore};
use crate::text::shorten;

/// A request about the state, which the journal has no answer to.
pub(super) enum StatePlan {
    Get {
        key: String,
    },
    List {
        prefix: String,
        after: Option<String>,
        /// For a retry, the keys that it must see as they were before its chain changed them.
        rewound: BTreeMap<String, Option<StateEntry>>,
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
                StatePlan::List { prefix, after, rewound } => {
                    Ok(Json::of(&self.list(&owner, prefix, after.clone(), rewound).await?))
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

    /// The page is empty only if it is the last.
    async fn list(
        &self,
        owner: &StateOwner,
        prefix: &str,
        mut after: Option<String>,
        rewound: &BTreeMap<String, Option<StateEntry>>,
    ) -> Result<StatePage> {
        loop {
            let Page { rows: mut entries, has_more } =
                self.store.list(owner, prefix, after.as_deref(), u64::MAX).await?;
            let end = entries.last().filter(|_| has_more).map(|last| last.key.clone());
            let is_in_page = |key: &String| {
                Some(key) > after.as_ref() && end.as_ref().is_none_or(|end| key <= end)
            };
            entries.retain(|entry| !rewound.contains_key(&entry.key));
            entries.extend(rewound.values().flatten().filter(|it| is_in_page(&it.key)).cloned());
            entries.sort_by(|a, b| a.key.cmp(&b.key));
            if !entries.is_empty() || !has_more {
                return Ok(StatePage { entries, has_more });
            }
            after = end;
        }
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
