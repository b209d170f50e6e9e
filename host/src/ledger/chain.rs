//! [`ChainWrites`]: the writes of a run and its retries, and what they mean for the next retry.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use crate::calls::{Answer, CallError, Effect, ToolCall, is_tool_error};
use crate::json::Json;

/// What makes two writes equal, whatever their keys.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Operation {
    pub server_id: String,
    pub tool: String,
    /// Of the arguments.
    pub digest: [u8; 32],
}

impl Operation {
    /// `arguments` are the call's, checked.
    pub(crate) fn of(call: &ToolCall, arguments: &Json) -> Self {
        Self {
            server_id: call.server_id.clone(),
            tool: call.name.clone(),
            digest: arguments.digest(),
        }
    }
}

/// A write that a run of the chain asked for.
#[derive(Clone, Debug)]
pub(crate) struct ChainWrite {
    pub effect_id: String,
    pub operation: Operation,
    /// Whether its id is that of an explicit key.
    pub has_key: bool,
    /// The start of them, to show.
    pub arguments: String,
    pub outcome: WriteOutcome,
}

/// What came of a write. Where two records of one write differ, the later variant holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WriteOutcome {
    NotSent,
    /// The server answered with an error, or someone found that it was not applied.
    Failed,
    InFlight,
    Unknown,
    Succeeded,
}

impl WriteOutcome {
    pub(crate) fn of(answer: &Answer) -> Self {
        match answer {
            Ok(result) if is_tool_error(result) => Self::Failed,
            Ok(_) => Self::Succeeded,
            Err(CallError::Mcp(_)) => Self::Failed,
            Err(CallError::NotFound(_) | CallError::Refused(_)) => Self::NotSent,
            Err(CallError::Transport(failure)) => match failure.effect {
                Effect::None => Self::NotSent,
                Effect::NotApplied => Self::Failed,
                Effect::Applied => Self::Succeeded,
                Effect::Unknown => Self::Unknown,
            },
        }
    }

    fn may_be_applied(self) -> bool {
        self >= Self::InFlight
    }
}

/// What a retry may do with a write that it has named.
#[derive(Debug)]
pub(crate) enum Precedence<'a> {
    /// The ledger decides, as in any run.
    Free,
    /// It has an answer for good. Were that purged, it must still not be sent.
    Settled,
    /// It is probably this earlier write, reworded.
    Conflict(&'a ChainWrite),
}

/// Empty for a run that is no retry.
#[derive(Default)]
pub(crate) struct ChainWrites {
    /// In the order in which they were first asked for.
    writes: Vec<ChainWrite>,
    /// Places in `writes`, by effect id and by operation.
    by_id: HashMap<String, usize>,
    by_operation: HashMap<Operation, Vec<usize>>,
    /// Failed writes that their own run repeated until one may have been applied.
    repeated: HashSet<usize>,
    /// The operations that a run tried in vain.
    tried: HashMap<Operation, Tried>,
    /// By server and tool, those that may be applied and that the retry has not asked for yet.
    unmatched: HashMap<(String, String), BTreeSet<usize>>,
}

/// Of the newest run that tried an operation in vain.
#[derive(Clone, Copy)]
struct Tried {
    times: usize,
    /// The writes from this place on are those of later runs.
    end_of_run: usize,
}

impl ChainWrites {
    /// Adds the writes of the chain's next run, in the order in which it asked for them.
    pub(crate) fn add_run(&mut self, writes: Vec<ChainWrite>) {
        let mut failed: HashMap<Operation, Vec<usize>> = HashMap::new();
        let mut tries: HashMap<Operation, usize> = HashMap::new();
        for write in writes {
            let place = self.add(write);
            let ChainWrite { operation, outcome, .. } = &self.writes[place];
            if outcome.may_be_applied() {
                self.repeated.extend(failed.remove(operation).unwrap_or_default());
                self.unmatched.entry(tool_of(operation)).or_default().insert(place);
                continue;
            }
            *tries.entry(operation.clone()).or_default() += 1;
            if *outcome == WriteOutcome::Failed {
                failed.entry(operation.clone()).or_default().push(place);
            }
        }
        let end_of_run = self.writes.len();
        self.tried.extend(
            tries.into_iter().map(|(operation, times)| (operation, Tried { times, end_of_run })),
        );
    }

    fn add(&mut self, write: ChainWrite) -> usize {
        if let Some(&place) = self.by_id.get(&write.effect_id) {
            // A key that was given other arguments was refused, and says nothing of its write.
            if write.outcome > self.writes[place].outcome {
                self.by_operation.entry(write.operation.clone()).or_default().push(place);
                self.writes[place] = write;
            }
            return place;
        }
        let place = self.writes.len();
        self.by_id.insert(write.effect_id.clone(), place);
        self.by_operation.entry(write.operation.clone()).or_default().push(place);
        self.writes.push(write);
        place
    }

    pub(crate) fn all(&self) -> &[ChainWrite] {
        &self.writes
    }

    /// The failed writes with no key that the retry makes again. It numbers its own past them.
    pub(crate) fn to_make_again(&self) -> impl Iterator<Item = &ChainWrite> {
        let places = (0..self.writes.len()).filter(|place| !self.keeps_its_answer(*place));
        places
            .map(|place| &self.writes[place])
            .filter(|write| write.outcome == WriteOutcome::Failed)
    }

    /// Whether the chain has an answer for this id that the retry is given.
    pub(crate) fn answers(&self, effect_id: &str) -> bool {
        self.by_id.get(effect_id).is_some_and(|place| self.keeps_its_answer(*place))
    }

    /// The equal writes that may be applied.
    pub(crate) fn equal_to(&self, operation: &Operation) -> impl Iterator<Item = &ChainWrite> {
        let places = self.by_operation.get(operation).into_iter().flatten();
        places.map(|place| &self.writes[*place]).filter(|write| write.outcome.may_be_applied())
    }

    /// The retry has asked for this write.
    pub(crate) fn mark_matched(&mut self, effect_id: &str) {
        let Some(&place) = self.by_id.get(effect_id) else { return };
        if let Some(unmatched) = self.unmatched.get_mut(&tool_of(&self.writes[place].operation)) {
            unmatched.remove(&place);
        }
    }

    /// For a write of a step whose writes have all been marked.
    pub(crate) fn precedence(
        &self,
        effect_id: &str,
        operation: &Operation,
        has_key: bool,
    ) -> Precedence<'_> {
        if let Some(&place) =
            self.by_id.get(effect_id).filter(|place| self.keeps_its_answer(**place))
        {
            // One in flight may yet turn out not to have been sent.
            let is_open = self.writes[place].outcome == WriteOutcome::InFlight;
            return if is_open { Precedence::Free } else { Precedence::Settled };
        }
        // A write that was tried in vain is no rewording of those of its own run, or of earlier ones.
        let from = self.tried.get(operation).map_or(0, |tried| tried.end_of_run);
        let unmatched = self.unmatched.get(&tool_of(operation));
        match unmatched.and_then(|places| places.range(from..).next()) {
            Some(place) if !has_key => Precedence::Conflict(&self.writes[*place]),
            _ => Precedence::Free,
        }
    }

    /// Whether making this write again outdates what was read after it. The old answers are still
    /// worth having while they lead to applied writes, unless they led to this write once more.
    pub(crate) fn outdates_reads(&self, operation: &Operation) -> bool {
        let is_all_matched = || self.unmatched.values().all(BTreeSet::is_empty);
        self.tried.get(operation).is_some_and(|tried| tried.times > 1 || is_all_matched())
    }

    /// Whether it is a failed write that its run repeated until one may have been applied.
    pub(crate) fn is_superseded(&self, effect_id: &str) -> bool {
        self.by_id
            .get(effect_id)
            .is_some_and(|place| self.repeated.contains(place) && !self.writes[*place].has_key)
    }

    /// Whether a retry that asks for the write at this place gets its earlier answer.
    pub(crate) fn keeps_its_answer(&self, place: usize) -> bool {
        let write = &self.writes[place];
        match write.outcome {
            WriteOutcome::NotSent => false,
            WriteOutcome::Failed => write.has_key || self.repeated.contains(&place),
            _ => true,
        }
    }
}

fn tool_of(operation: &Operation) -> (String, String) {
    (operation.server_id.clone(), operation.tool.clone())
}
