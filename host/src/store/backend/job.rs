//! What a backend is asked to do, and for whom.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::work::Work;
use crate::store::sql::Statement;
use crate::time::Moment;

/// The ways to the store, the most urgent first. What waits in one holds up no other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lane {
    /// Renewals, which are tiny and wait for no lock.
    Lease,
    /// What keeps a write that was sent from becoming unknown.
    Outcome,
    Ordinary,
    Read,
}

impl Lane {
    pub(super) const ALL: [Self; 4] = [Self::Lease, Self::Outcome, Self::Ordinary, Self::Read];
}

/// Names a commit, and says whose share of the store it takes.
#[derive(Clone)]
pub(crate) struct Access {
    pub(super) tenant: String,
    pub(super) operation: &'static str,
    pub(super) lane: Lane,
    /// Its tenant has nothing else in the lane meanwhile.
    pub(super) is_alone: bool,
}

impl Access {
    pub(crate) fn new(tenant: &str, operation: &'static str) -> Self {
        Self { tenant: tenant.to_owned(), operation, lane: Lane::Ordinary, is_alone: false }
    }

    pub(crate) fn lease(tenant: &str, operation: &'static str) -> Self {
        Self { lane: Lane::Lease, ..Self::new(tenant, operation) }
    }

    pub(crate) fn outcome(tenant: &str, operation: &'static str) -> Self {
        Self { lane: Lane::Outcome, ..Self::new(tenant, operation) }
    }

    pub(crate) fn alone(self) -> Self {
        Self { is_alone: true, ..self }
    }
}

/// What one try does.
#[derive(Clone)]
pub(super) enum Task {
    /// Reads or writes, as its lane says.
    Work(Work),
    /// Its output is an [`Applied`]. It may share a transaction with others.
    Batch(Arc<[Statement]>),
}

/// What came of a batch.
pub(crate) struct Applied {
    /// For each statement, how many rows it changed or found.
    pub counts: Vec<u64>,
    /// Before any of them ran.
    pub begun: Moment,
}

impl Applied {
    /// Whether the last statement found its row.
    pub(crate) fn last_took_effect(&self) -> bool {
        self.counts.last() == Some(&1)
    }
}

/// How long a job may keep the server busy without a word.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    Quick,
    /// It has been tried for a while, so it may be slow and not the server dead.
    Slow,
    Migration,
}

pub(super) struct Job {
    pub tenant: String,
    pub task: Task,
    pub lane: Lane,
    pub pace: Pace,
    /// Its tenant's turn, which lasts until the job is done even if its caller has gone.
    pub turn: OwnedSemaphorePermit,
}

impl Job {
    /// How much of its tenant's slice it takes.
    pub(super) fn weight(&self) -> usize {
        self.turn.num_permits()
    }
}
