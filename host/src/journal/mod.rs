//! A run's journal: every request that it made, and the answer that it saw. No I/O.

mod buffer;
mod clock;
mod divergence;
mod entry;
mod precedent;
mod replayer;
mod state_history;
mod summary;

pub(crate) use buffer::JournalBuffer;
pub(crate) use clock::RunClock;
pub(crate) use entry::{Entry, FIRST_JOURNAL_VERSION, JOURNAL_VERSION, Recorded};
pub(crate) use precedent::{EarlierAnswer, Precedent};
pub(crate) use replayer::{Replayed, Replayer};
pub(crate) use state_history::{Repeat, StateHistory};
pub(crate) use summary::{Negotiation, Summary};
