//! [`Precedent`].

use super::entry::{Entry, Recorded};
use super::replayer::Replayer;
use crate::calls::{Health, HealthState, InterruptOutcome, Request, is_tool_error};

/// The journal of a run that is being retried, which the retry follows for as long as their calls match.
pub(crate) struct Precedent {
    /// Holds what has not been compared yet.
    pub journal: Replayer,
}

/// What the earlier run got for the same request, at the same point.
#[derive(Clone, Debug)]
pub(crate) struct EarlierAnswer {
    pub recorded: Recorded,
    pub has_succeeded: bool,
    pub was_write: bool,
    /// The run made more calls, whose arguments may have come from its clock.
    pub is_followed: bool,
}

impl Precedent {
    pub(crate) fn new() -> Self {
        Self { journal: Replayer::resuming() }
    }

    /// The earlier answer to each request of the next step. After a step that differs, there are none.
    pub(crate) fn follow(&mut self, requests: &[Request]) -> Vec<Option<EarlierAnswer>> {
        let entries = self.journal.take_step();
        let mut has_parted = entries.len() != requests.len();
        let mut answers = vec![None; requests.len()];
        for entry in entries {
            let slot = entry.slot as usize;
            match requests.get(slot).filter(|now| entry.is_of(now)) {
                Some(request) => answers[slot] = self.earlier_answer(request, entry),
                None => has_parted = true,
            }
        }
        if has_parted {
            self.part_ways();
        }
        answers
    }

    /// From here on it has no answers.
    pub(crate) fn part_ways(&mut self) {
        self.journal = Replayer::default();
    }

    fn earlier_answer(&self, request: &Request, entry: Entry) -> Option<EarlierAnswer> {
        let recorded = entry.recorded?;
        let has_succeeded = recorded.answer.as_ref().is_ok_and(|result| match request {
            Request::CallTool(_) => !is_tool_error(result),
            Request::ServerHealth { .. } => {
                Health::read(result).is_some_and(|health| health.state == HealthState::Reachable)
            }
            Request::Interrupt(_) => matches!(result.parse(), Ok(InterruptOutcome::Accepted(_))),
            _ => true,
        });
        Some(EarlierAnswer {
            recorded,
            has_succeeded,
            was_write: entry.effect_id.is_some(),
            is_followed: self.journal.has_more(),
        })
    }
}
