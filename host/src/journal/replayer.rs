//! [`Replayer`].

use std::collections::VecDeque;

use super::divergence::{diverged, ended_early};
use super::entry::{Entry, Recorded};
use crate::calls::{Halt, Request, RunError};

/// Matches the requests of a run that is executed again with those that its journal has.
#[derive(Default)]
pub(crate) struct Replayer {
    /// What has not been replayed yet, in order.
    entries: VecDeque<Entry>,
    /// Nothing may be added: a request that the journal lacks is a divergence.
    is_closed: bool,
    /// The step and slot from which the journal has not been read yet, if there is more.
    unread_from: Option<(u64, u64)>,
    next_step: u64,
    /// Of `entries`.
    bytes: usize,
}

/// What the journal knows of one request. An entry here is without its answer.
#[derive(Debug)]
pub(crate) enum Replayed {
    /// The run had this answer before.
    Answered(Entry, Recorded),
    /// The run made the request and was stopped. It may be a write that was sent.
    Begun(Entry),
    /// The run has not come this far before.
    New,
}

impl Replayer {
    /// For a run that goes on live where its journal ends.
    pub(crate) fn resuming() -> Self {
        Self { unread_from: Some((0, 0)), ..Self::default() }
    }

    /// For a run that may make no request beyond its journal.
    pub(crate) fn closed() -> Self {
        Self { is_closed: true, ..Self::resuming() }
    }

    /// Where to read on from, until it has the whole of the next step and knows whether another follows.
    pub(crate) fn wanted(&self) -> Option<(u64, u64)> {
        self.unread_from.filter(|(step, _)| *step <= self.next_step)
    }

    /// Takes the next page of the journal.
    pub(crate) fn extend(&mut self, entries: Vec<Entry>, has_more: bool) {
        self.unread_from = entries.last().filter(|_| has_more).map(|it| (it.step, it.slot + 1));
        self.bytes += entries.iter().map(Entry::size).sum::<usize>();
        self.entries.extend(entries);
    }

    /// The bytes that it holds.
    pub(crate) fn size(&self) -> usize {
        self.bytes
    }

    pub(crate) fn next_step(&self) -> u64 {
        self.next_step
    }

    /// Says what is known of each request of the next step, and which step that is.
    /// Fails as `replay_diverged` if the journal has other requests.
    pub(crate) fn step(&mut self, requests: &[Request]) -> Result<(u64, Vec<Replayed>), Halt> {
        let step = self.next_step;
        let mut slots: Vec<_> = requests.iter().map(|_| Replayed::New).collect();

        for mut entry in self.take_step() {
            let slot = entry.slot as usize;
            if !requests.get(slot).is_some_and(|now| entry.is_of(now)) {
                return Err(diverged(step, requests.get(slot), Some(&entry.request()?)).into());
            }
            slots[slot] = match entry.recorded.take() {
                Some(recorded) => Replayed::Answered(entry, recorded),
                None => Replayed::Begun(entry),
            };
        }

        // The run got past this step, so it had every answer of it.
        if self.is_closed || self.has_more() {
            let unanswered =
                slots.iter().position(|replayed| !matches!(replayed, Replayed::Answered(..)));
            if let Some(slot) = unanswered {
                return Err(diverged(step, requests.get(slot), None).into());
            }
        }
        Ok((step, slots))
    }

    /// The entries of the next step.
    pub(crate) fn next_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().take_while(|entry| entry.step == self.next_step)
    }

    /// Whether the next step may have requests that the journal lacks.
    pub(crate) fn takes_new_requests(&self) -> bool {
        !self.is_closed
            && self.unread_from.is_none()
            && self.next_entries().count() == self.entries.len()
    }

    /// Gives up the entries of the next step, and moves past it.
    pub(super) fn take_step(&mut self) -> Vec<Entry> {
        let entries: Vec<_> = self.entries.drain(..self.next_entries().count()).collect();
        self.bytes -= entries.iter().map(Entry::size).sum::<usize>();
        self.next_step += 1;
        entries
    }

    /// Whether the run is still short of where it had come before.
    pub(crate) fn has_more(&self) -> bool {
        !self.entries.is_empty() || self.unread_from.is_some()
    }

    /// Whether what the run does now was already shown to its observers by an earlier execution.
    pub(crate) fn is_repeating(&self) -> bool {
        !self.is_closed && self.has_more()
    }

    /// Fails if the pack has ended with calls of the journal not made.
    pub(crate) fn check_ended(&self) -> Result<(), RunError> {
        if self.has_more() {
            let next = self.entries.front().and_then(|entry| entry.request().ok());
            return Err(ended_early(self.next_step, next.as_ref()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calls::ToolCall;
    use crate::json::Json;
    use std::time::Duration;

    fn call(tool: &str) -> Request {
        Request::CallTool(ToolCall::new("server", tool))
    }

    fn begun(step: u64, slot: u64, tool: &str) -> Entry {
        Entry { effect_id: Some("t/effect".into()), ..Entry::new(step, slot, &call(tool)) }
    }

    fn answered(step: u64, slot: u64, tool: &str) -> Entry {
        let answer = Ok(Json::of(&tool));
        let recorded = Recorded::plain(answer, 7, Duration::ZERO);
        Entry { recorded: Some(recorded), ..Entry::new(step, slot, &call(tool)) }
    }

    fn step(replayer: &mut Replayer, tools: &[&str]) -> Result<Vec<String>, String> {
        let requests: Vec<_> = tools.iter().map(|tool| call(tool)).collect();
        let (step, slots) = replayer.step(&requests).map_err(|halt| halt.to_string())?;
        let show = |(slot, replayed)| match replayed {
            Replayed::Answered(_, recorded) => recorded.answer.unwrap().parse().unwrap(),
            Replayed::Begun(entry) => format!("begun {}", entry.effect_id.unwrap()),
            Replayed::New => format!("new {step}.{slot}"),
        };
        Ok(slots.into_iter().enumerate().map(show).collect())
    }

    fn with(mut replayer: Replayer, entries: Vec<Entry>) -> Replayer {
        replayer.extend(entries, false);
        replayer
    }

    #[test]
    fn it_wants_no_more_than_the_next_step_and_a_glimpse_beyond() {
        let mut replayer = Replayer::resuming();
        replayer.extend(vec![answered(0, 0, "a")], true);
        assert_eq!(replayer.wanted(), Some((0, 1)));
        replayer.extend(vec![answered(0, 1, "b"), answered(1, 0, "c")], true);
        assert_eq!(replayer.wanted(), None);
        assert_eq!(step(&mut replayer, &["a", "b"]).unwrap(), ["a", "b"]);
        assert_eq!(replayer.wanted(), Some((1, 1)));
    }

    #[test]
    fn an_abridged_request_stands_for_that_request_alone() {
        let [long, other] = ["a", "b"].map(|end| "x".repeat(10_000) + end);
        let journal = || {
            let entry = Entry::refused(0, 0, &call(&long));
            assert!(entry.size() < 2000);
            with(Replayer::resuming(), vec![Entry { effect_id: Some("id".into()), ..entry }])
        };
        assert_eq!(step(&mut journal(), &[&long]).unwrap(), ["begun id"]);
        assert!(step(&mut journal(), &[&other]).is_err());
    }

    #[test]
    fn recorded_answers_come_back_and_then_the_run_is_live() {
        let mut replayer = with(
            Replayer::resuming(),
            vec![answered(0, 0, "a"), answered(1, 0, "b"), begun(1, 2, "d")],
        );
        assert_eq!(step(&mut replayer, &["a"]).unwrap(), ["a"]);
        assert!(replayer.is_repeating() && replayer.check_ended().is_err());
        assert_eq!(
            step(&mut replayer, &["b", "c", "d"]).unwrap(),
            ["b", "new 1.1", "begun t/effect"]
        );
        assert!(!replayer.is_repeating() && replayer.check_ended().is_ok());
        assert_eq!(step(&mut replayer, &["e"]).unwrap(), ["new 2.0"]);
    }

    #[test]
    fn another_request_diverges_and_both_are_named() {
        for entry in [answered(0, 0, "a"), begun(0, 0, "a")] {
            assert_eq!(
                step(&mut with(Replayer::resuming(), vec![entry]), &["b"]).unwrap_err(),
                "replay_diverged: at step 0 the pack asked for `server b` with {}, where the journal has `server a` with {}\n\
                 tool\n  was: \"a\"\n  now: \"b\""
            );
        }
    }

    #[test]
    fn a_batch_of_another_size_diverges() {
        let journal = || {
            with(
                Replayer::resuming(),
                vec![answered(0, 0, "a"), answered(0, 1, "b"), answered(1, 0, "c")],
            )
        };
        assert!(step(&mut journal(), &["a"]).unwrap_err().contains("asked for fewer calls"));
        assert!(
            step(&mut journal(), &["a", "b", "c"]).unwrap_err().contains("has no answer to it")
        );
    }

    #[test]
    fn a_closed_journal_lets_nothing_be_sent() {
        for entries in [Vec::new(), vec![begun(0, 0, "a")]] {
            assert!(
                step(&mut with(Replayer::closed(), entries), &["a"])
                    .unwrap_err()
                    .contains("has no answer to it")
            );
        }
    }
}
