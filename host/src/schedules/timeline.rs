//! [`Timeline`]: where a schedule stands, and every way in which that can change.
//!
//! A firing takes two commits, and its run is stored between them under an id that follows from its
//! time. So any host can start it again, and there is still only one run.

use serde::{Deserialize, Serialize};

use super::timing::Timing;
use crate::time::serialize_timestamp;

const KEPT_FIRINGS: usize = 20;

/// Times are the store's, in milliseconds since the Unix epoch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Timeline {
    /// `None` once it has no time left.
    pub next_at: Option<u64>,
    /// The firing whose run may not be stored yet.
    pub starting: Option<u64>,
    pub last_run_id: Option<String>,
    /// Newest first.
    firings: Vec<(u64, FiringOutcome)>,
}

/// One time that a schedule came due.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Firing {
    /// When it was due, in milliseconds since the Unix epoch. JSON has it in RFC 3339.
    #[serde(serialize_with = "serialize_timestamp")]
    #[schemars(with = "String")]
    pub at: u64,
    /// What came of it.
    #[serde(flatten)]
    pub outcome: FiringOutcome,
}

/// What came of a [`Firing`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(tag = "outcome", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum FiringOutcome {
    /// It started a run.
    #[non_exhaustive]
    Started {
        /// The run.
        run_id: String,
    },
    /// The last run had not ended.
    Skipped,
    /// No run could be started.
    #[non_exhaustive]
    Failed {
        /// Why not.
        error: String,
    },
}

impl Timeline {
    /// Takes the firing that is due, if there is one. Those that were missed become one.
    pub(crate) fn fire(&mut self, timing: &Timing, would_overlap: bool, now: u64) {
        let Some(at) = self.next_at.filter(|at| *at <= now && self.starting.is_none()) else {
            return;
        };
        self.next_at = timing.next(at, now);
        if would_overlap {
            self.record(at, FiringOutcome::Skipped);
        } else {
            self.starting = Some(at);
        }
    }

    /// Of the hosts that started the firing at `at`, the first to say so is believed.
    pub(crate) fn end_firing(&mut self, at: u64, outcome: FiringOutcome) {
        if self.starting.take_if(|starting| *starting == at).is_some() {
            if let FiringOutcome::Started { run_id } = &outcome {
                self.last_run_id = Some(run_id.clone());
            }
            self.record(at, outcome);
        }
    }

    /// The latest, newest first.
    pub(crate) fn firings(&self) -> Vec<Firing> {
        self.firings.iter().cloned().map(|(at, outcome)| Firing { at, outcome }).collect()
    }

    fn record(&mut self, at: u64, outcome: FiringOutcome) {
        self.firings.insert(0, (at, outcome));
        self.firings.truncate(KEPT_FIRINGS);
    }
}
