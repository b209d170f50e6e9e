//! A seeded model of hosts that claim one key, send, pause, crash and reply late, while other
//! hosts give them up for lost and an operator reconciles.

use std::collections::HashSet;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::attempt::{Attempt, Outcome, Stage};
use super::audit::AuditKind;
use super::row::{EffectRow, KeyStatus};
use super::state::EffectState;
use super::tests::{TIMEOUT, attempt, failure, reconcile, result, round};
use crate::calls::{Answer, CallError};
use crate::task::Task;
use crate::time::millis;

const SEEDS: u64 = 3000;
const EVENTS: usize = 60;

/// What a sender does next. As in the dispatcher, it sends only after a commit and before its own deadline.
#[derive(Clone, Debug)]
enum Next {
    Claim,
    Send {
        round: u64,
        until: u64,
    },
    /// A legacy server has the request open, and acts once its question is answered.
    Prolong {
        round: u64,
        left: u64,
    },
    Answer {
        round: u64,
        left: u64,
    },
    AwaitInput {
        round: u64,
    },
    Continue {
        round: u64,
    },
    Settle(Outcome),
    Nothing,
}

struct World {
    random: StdRng,
    now: u64,
    row: Option<EffectRow>,
    senders: Vec<(Attempt, Next)>,
    /// The rounds that the server has acted on, the first request being round 0.
    executed: Vec<u64>,
    is_not_applied: bool,
    /// The first answer that the ledger called final.
    final_answer: Option<Answer>,
}

impl World {
    fn new(seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            now: 1,
            row: None,
            senders: Vec::new(),
            executed: Vec::new(),
            is_not_applied: false,
            final_answer: None,
        }
    }

    fn any_event(&mut self) {
        let event = self.random.random_range(0..20);
        if event < 2 || self.senders.is_empty() {
            self.senders.push((attempt(&self.senders.len().to_string()), Next::Claim));
            return;
        }
        let index = self.random.random_range(0..self.senders.len());
        match (event, &mut self.row) {
            (2, _) => self.now += self.random.random_range(0..40_000),
            (3, _) => self.senders[index].1 = Next::Nothing,
            // Its run is taken over or cancelled, though it may only be slow.
            (4, Some(row)) => row.orphan(&format!("run of {index}")),
            (5, Some(row)) => drop(row.abandon_round(&format!("run of {index}"))),
            (6, Some(row)) => row.expire(self.now),
            (7, Some(row)) => drop(reconcile(row, AuditKind::ReconciledResult, self.now)),
            (8, Some(row)) => {
                self.is_not_applied |=
                    reconcile(row, AuditKind::ReconciledNotApplied, self.now).is_ok()
            }
            // Whoever follows its task learns how that ended.
            (9, Some(row)) if row.state == EffectState::Working => {
                let forgotten = Outcome::Unknown { failure: failure(), evidence: None };
                let is_done = self.random.random();
                row.end_task(
                    if is_done { Outcome::Answered(result("paid")) } else { forgotten },
                    self.now,
                );
            }
            _ => self.step_sender(index),
        }
    }

    fn step_sender(&mut self, index: usize) {
        let now = self.now;
        let (attempt, next) = self.senders.remove(index);
        let row = self.row.get_or_insert_with(|| EffectRow::claimed_by(&attempt, now));
        let send = |round| Next::Send { round, until: now + millis(TIMEOUT) };
        let unknown = Next::Settle(Outcome::Unknown { failure: failure(), evidence: None });
        let next = match next {
            Next::Claim => match row.claim(&attempt, now) {
                // The commit's reply is lost, and it is made again.
                _ if self.random.random_ratio(1, 5) => Next::Claim,
                KeyStatus::Open(None) => send(0),
                KeyStatus::Open(Some(open)) => Next::AwaitInput { round: open.number },
                KeyStatus::Busy => Next::Claim,
                KeyStatus::Settled(_) | KeyStatus::Working(_) => Next::Nothing,
            },
            Next::Send { round, until } => match self.random.random_range(0..4) {
                choice if (choice == 0 || now >= until) && round == 0 => {
                    Next::Settle(Outcome::NotSent(CallError::Transport(failure())))
                }
                _ if now >= until => unknown,
                1 => Next::Prolong { round, left: until - now },
                _ => self.execute(round),
            },
            Next::Prolong { round, left }
                if row.prolong(&attempt, Duration::from_secs(20), now) =>
            {
                Next::Answer { round, left }
            }
            Next::Answer { round, left }
                if row.prolong(&attempt, Duration::from_millis(left), now) =>
            {
                self.execute(round)
            }
            Next::Prolong { .. } | Next::Answer { .. } => unknown,
            Next::AwaitInput { round: number } => {
                match row.advance(&attempt, Stage::AwaitingInput(round(number)), TIMEOUT, now) {
                    None => Next::Continue { round: number },
                    Some(_) => Next::Nothing,
                }
            }
            Next::Continue { round } => match row.advance(&attempt, Stage::Sending, TIMEOUT, now) {
                None => send(round),
                Some(_) => Next::Nothing,
            },
            Next::Settle(outcome) => {
                row.settle(&attempt, outcome.clone(), now);
                if self.random.random_ratio(1, 5) { Next::Settle(outcome) } else { Next::Nothing }
            }
            Next::Nothing => Next::Nothing,
        };
        self.senders.insert(index, (attempt, next));
    }

    /// The server acts on a request.
    fn execute(&mut self, round: u64) -> Next {
        assert!(!self.executed.contains(&round), "round {round} was sent twice");
        assert!(!self.is_not_applied, "the write happened after the ledger said not applied");
        self.executed.push(round);
        match self.random.random_range(0..4) {
            3 => Next::Settle(Outcome::Working(Task { task_id: "t".into(), ..Task::default() })),
            0 => Next::Settle(Outcome::Answered(result("paid"))),
            1 => Next::Settle(Outcome::Unknown { failure: failure(), evidence: None }),
            _ => Next::AwaitInput { round: round + 1 },
        }
    }

    fn check_that_a_final_answer_stays(&mut self) {
        let Some(row) = &self.row else { return };
        let is_final = matches!(row.state, EffectState::Answered | EffectState::Failed);
        let answer = row.answer.clone().filter(|_| is_final);
        assert!(
            self.final_answer.is_none() || self.final_answer == answer,
            "a final answer changed"
        );
        self.final_answer = answer;
    }
}

#[test]
fn a_key_is_sent_at_most_once_whatever_happens() {
    let mut states = HashSet::new();
    for seed in 0..SEEDS {
        // Shown if the test fails.
        println!("seed {seed}");
        let mut world = World::new(seed);
        for _ in 0..EVENTS {
            world.any_event();
            world.check_that_a_final_answer_stays();
            states.extend(world.row.as_ref().map(|row| row.state.as_str()));
        }
    }
    assert_eq!(states.len(), EffectState::ALL.len(), "the model reaches every state");
}
