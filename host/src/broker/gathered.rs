//! What the calls of one step come to, within bounds.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::calls::{Answer, Halt, RunError, Underway, answer_size};
use crate::waits::Wait;

/// A batch that needs more of people than this raises the rest once these are decided.
const MAX_WAITS: usize = 100;
const MAX_WAIT_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(super) struct Answered {
    pub answer: Answer,
    pub took: Duration,
}

pub(super) struct Gathered {
    /// In the order of the calls. `None` for one that waits.
    pub answers: Vec<Option<Answered>>,
    pub answer_bytes: usize,
    /// By their place among the calls: those that sleep.
    pub sleeping: BTreeMap<usize, Underway>,
    pub waits: Vec<Wait>,
    wait_bytes: usize,
    max_answer_bytes: usize,
}

impl Gathered {
    pub(super) fn new(calls: usize, max_answer_bytes: usize) -> Self {
        Self {
            answers: vec![None; calls],
            answer_bytes: 0,
            sleeping: BTreeMap::new(),
            waits: Vec::new(),
            wait_bytes: 0,
            max_answer_bytes,
        }
    }

    /// A call that waits lets the others of its step go on. Any other halt ends the step.
    pub(super) fn add(
        &mut self,
        index: usize,
        outcome: Result<Answered, Halt>,
    ) -> Result<(), Halt> {
        match outcome {
            Ok(answered) => {
                self.answer_bytes += answer_size(&answered.answer);
                self.answers[index] = Some(answered);
            }
            Err(Halt::Waiting(waits)) => waits.into_iter().for_each(|wait| self.add_wait(wait)),
            Err(Halt::Sleeping(underway)) => drop(self.sleeping.insert(index, *underway)),
            Err(halt) => return Err(halt),
        }
        if self.answer_bytes > self.max_answer_bytes {
            let what = "asked for more replies at once than it can hold";
            return Err(RunError::over_limit("sandbox_memory_exceeded", "memory", what).into());
        }
        Ok(())
    }

    /// The answers, unless the run must first wait for a person, or else for the first call that is due.
    pub(super) fn into_answers(mut self) -> Result<Vec<Answer>, Halt> {
        if !self.waits.is_empty() {
            self.waits.sort_by_key(|wait| wait.slot);
            return Err(Halt::Waiting(self.waits));
        }
        match self.sleeping.into_values().min_by_key(|underway| underway.wake_at) {
            Some(first) => Err(Halt::Sleeping(first.into())),
            None => {
                Ok(self.answers.into_iter().flatten().map(|answered| answered.answer).collect())
            }
        }
    }

    fn add_wait(&mut self, wait: Wait) {
        if self.waits.len() < MAX_WAITS && self.wait_bytes < MAX_WAIT_BYTES {
            self.wait_bytes += wait.subject.as_str().len();
            self.wait_bytes += wait.interim.as_ref().map_or(0, |interim| interim.as_str().len());
            self.waits.push(wait);
        }
    }
}
