//! One line of a journal.

use std::time::Duration;

use crate::calls::{Answer, Request, Underway, answer_size};
use crate::error::{Result, error};
use crate::json::Json;

/// Names how steps are counted and how keys, clocks and random bytes are derived. A release
/// that changes any of that must still resume runs of the earlier versions.
///
/// A run is stored as [`FIRST_JOURNAL_VERSION`] until it needs this one, so that during an upgrade
/// the older hosts can resume most runs. Version 2 may hold requests that are abridged, under
/// way or of a newer interface, or be of a script or a retry.
pub(crate) const JOURNAL_VERSION: u64 = 2;
pub(crate) const FIRST_JOURNAL_VERSION: u64 = 1;

/// One request of a run. The calls of a batch share a step.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub step: u64,
    pub slot: u64,
    /// A [`Request`].
    pub request: Json,
    /// Whether this process has made it so that the first journal version cannot hold it.
    pub needs_this_version: bool,
    /// Set for a write.
    pub effect_id: Option<String>,
    /// `None` while this is only the intent to write.
    pub recorded: Option<Recorded>,
    /// Set if it has no answer, and its run was parked for it or it is a task.
    pub underway: Option<Underway>,
}

#[derive(Clone, Debug)]
pub(crate) struct Recorded {
    pub answer: Answer,
    /// The run's clock after the step.
    pub clock: u64,
    pub took: Duration,
    /// What the run's events say of it, which is small and holds no content.
    pub summary: Json,
    /// It is a read of a tool that a server has just answered, which counts as usage.
    pub was_served: bool,
}

impl Recorded {
    /// For a request that is no tool call, and so has no events.
    pub(crate) fn plain(answer: Answer, clock: u64, took: Duration) -> Self {
        Self { answer, clock, took, summary: Json::empty_object(), was_served: false }
    }
}

impl Entry {
    /// A request that has no answer yet.
    pub(crate) fn new(step: u64, slot: u64, request: &Request) -> Self {
        Self {
            step,
            slot,
            request: Json::of(request),
            needs_this_version: !request.is_in_first_journal_version(),
            effect_id: None,
            recorded: None,
            underway: None,
        }
    }

    /// A request that was refused, which is not worth keeping whole.
    pub(crate) fn refused(step: u64, slot: u64, request: &Request) -> Self {
        let abridged = request.abridged();
        let mut entry = Self::new(step, slot, &abridged);
        entry.needs_this_version |= abridged != *request;
        entry
    }

    pub(crate) fn request(&self) -> Result<Request> {
        self.request
            .parse()
            .map_err(|_| error!(Store, "the store holds a record that this release cannot read"))
    }

    /// Whether it is the entry of this request.
    pub(crate) fn is_of(&self, request: &Request) -> bool {
        self.request().is_ok_and(|own| own == *request || own == request.abridged())
    }

    /// What the host holds for a call beside its texts, in bytes.
    pub(crate) const OVERHEAD: usize = 1 << 10;

    /// The bytes of its request and its answer.
    pub(crate) fn size(&self) -> usize {
        let answer = self.recorded.as_ref().map(|recorded| answer_size(&recorded.answer));
        self.request.as_str().len() + answer.unwrap_or(0)
    }
}
