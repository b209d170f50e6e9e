//! What the calls of one step come to, within bounds.

use std::time::Duration;

use crate::calls::{Answer, CallError, Halt, RunError};
use crate::waits::Wait;

/// A batch that needs more of people than this raises the rest once these are decided.
const MAX_WAITS: usize = 100;
const MAX_WAIT_BYTES: usize = 16 << 20;

pub(super) struct Gathered {
    /// `None` for a call that waits.
    pub answers: Vec<Option<(Answer, Duration)>>,
    pub bytes: usize,
    pub waits: Vec<Wait>,
    wait_bytes: usize,
}

impl Gathered {
    pub(super) fn new(calls: usize) -> Self {
        Self { answers: vec![None; calls], bytes: 0, waits: Vec::new(), wait_bytes: 0 }
    }

    pub(super) fn add(
        &mut self,
        index: usize,
        answered: Result<(Answer, Duration), Halt>,
        max_bytes: usize,
    ) -> Result<(), Halt> {
        match answered {
            Err(Halt::Waiting(waits)) => waits.into_iter().for_each(|wait| self.add_wait(wait)),
            answered => self.bytes += size_of(&self.answers[index].insert(answered?).0),
        }
        if self.bytes > max_bytes {
            let what = "asked for more replies at once than it can hold";
            return Err(RunError::over_limit("sandbox_memory_exceeded", "memory", what).into());
        }
        Ok(())
    }

    fn add_wait(&mut self, wait: Wait) {
        if self.waits.len() < MAX_WAITS && self.wait_bytes < MAX_WAIT_BYTES {
            self.wait_bytes += wait
                .interim
                .iter()
                .chain([&wait.subject])
                .map(|json| json.as_str().len())
                .sum::<usize>();
            self.waits.push(wait);
        }
    }
}

fn size_of(answer: &Answer) -> usize {
    match answer {
        Ok(json) | Err(CallError::Mcp(json)) => json.as_str().len(),
        Err(CallError::NotFound(text)) => text.len(),
        Err(CallError::Transport(failure) | CallError::Refused(failure)) => failure.message.len(),
    }
}
