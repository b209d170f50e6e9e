//! The ledger's rules: claim, settle, reconcile.
//!
//! ```text
//! sending ──> answered
//!    ├<─────> awaiting_input
//!    ├──────> not_sent            the key may be claimed again
//!    └──────> unknown ──> answered | failed
//! ```
//!
//! Only the task that was granted a claim may send, and only that attempt's id can settle it.

mod claim;
mod key;
mod reconcile;
mod settle;
mod view;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use claim::{
    Claim, Intent, Journaled, Ticket, abandon_rounds_of_run, orphan_effects_of_run,
};
pub(crate) use key::{DerivedKeys, explicit_id};
pub use reconcile::{Reconciliation, Verdict};
pub(crate) use settle::Outcome;
use tokio_util::sync::CancellationToken;
pub use view::EffectRecord;

use crate::calls::{CallError, Effect, Failure, Retry};
use crate::store::Store;

pub(crate) struct Ledger {
    store: Arc<Store>,
    lease: Duration,
    /// Cancelled when the host can wait no longer for the store to take an answer.
    give_up: CancellationToken,
}

impl Ledger {
    pub(crate) fn new(store: Arc<Store>, lease: Duration, give_up: CancellationToken) -> Self {
        Self { store, lease, give_up }
    }
}

/// A failure, as the rejection of a write whose outcome is not known.
pub(super) fn unknown(failure: Failure, effect_id: &str) -> CallError {
    let failure = Failure { effect: Effect::Unknown, retry: Retry::ReconcileFirst, ..failure };
    CallError::Transport(failure.with_detail("effectId", effect_id))
}

/// The rejection of a write whose host never said what became of it.
pub(super) fn lost(effect_id: &str) -> CallError {
    let message = "the host that sent this write stopped before it recorded a reply, so it may or may not have happened";
    unknown(Failure::new("ambiguous_external_outcome", "host-vanished", message), effect_id)
}
