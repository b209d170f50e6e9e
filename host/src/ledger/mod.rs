//! The ledger's rules, by which a write is sent at most once for each key. No I/O.
//!
//! ```text
//! sending ──> answered
//!    ├<─────> awaiting_input
//!    ├──────> working ──> answered | unknown
//!    ├──────> not_sent            the key may be claimed again
//!    └──────> unknown ──> answered | failed
//! ```
//!
//! Only the task that was granted a claim may send, and only that attempt's id can settle it.

mod attempt;
mod audit;
mod chain;
mod key;
#[cfg(test)]
mod model;
mod namer;
mod record;
#[cfg(test)]
mod retry_model;
mod row;
mod state;
#[cfg(test)]
mod tests;

pub(crate) use attempt::{Attempt, Intent, OpenRound, Outcome, Stage};
pub use audit::{AuditEvent, AuditKind, Settlement};
pub(crate) use chain::{ChainWrite, ChainWrites, Operation, Precedence, WriteOutcome};
pub(crate) use key::{explicit_id, owned_id, throwaway_id};
pub(crate) use namer::{Path, WriteNamer};
pub use record::EffectRecord;
pub(crate) use row::{EffectRow, KeyStatus, answer_purged, key_of_other_owner, lost_write};
pub use state::EffectState;
