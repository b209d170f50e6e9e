//! A seeded model of a run and its retries against one ledger. Between runs the code may be
//! reordered, reworded or given keys; within one, the host may crash; and the server may refuse a
//! write, or apply it and lose the reply.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::attempt::{Attempt, Intent, Outcome};
use super::audit::AuditKind;
use super::chain::{ChainWrite, ChainWrites, Operation, Precedence, WriteOutcome};
use super::key::explicit_id;
use super::namer::{Path, WriteNamer};
use super::row::{EffectRow, KeyStatus};
use super::state::EffectState;
use super::tests::{attempt, failure, reconcile, result};
use crate::calls::CallError;
use crate::json::Json;

const SEEDS: u64 = 3000;
const RUNS: usize = 6;

/// One write of the code, which its author means to happen once.
#[derive(Clone)]
struct Statement {
    /// Two statements may mean equal writes.
    meaning: usize,
    is_reworded: bool,
    key: Option<String>,
    /// How often the code tries it before it gives up.
    tries: usize,
}

struct World {
    random: StdRng,
    rows: HashMap<String, EffectRow>,
    /// The writes in each run's journal.
    journals: Vec<Vec<ChainWrite>>,
    /// By meaning, how often the server has applied it.
    applied: HashMap<usize, usize>,
    applied_effects: HashSet<String>,
    attempts: usize,
    /// The server answers every write, and the host does not crash.
    is_calm: bool,
    path: Path,
    conflicts: usize,
}

impl World {
    /// As a retry reads them: each with what the ledger says of it now.
    fn chain(&self) -> ChainWrites {
        let mut chain = ChainWrites::default();
        for journal in &self.journals {
            let with_outcome = |write: &ChainWrite| {
                let answer = self.rows[&write.effect_id].answer.as_ref();
                ChainWrite {
                    outcome: answer.map_or(WriteOutcome::InFlight, WriteOutcome::of),
                    ..write.clone()
                }
            };
            chain.add_run(journal.iter().map(with_outcome).collect());
        }
        chain
    }

    /// Runs the code until a statement fails. True if none does.
    fn run(&mut self, code: &[Statement]) -> bool {
        let mut namer = WriteNamer::new("t", "first", self.chain());
        self.journals.push(Vec::new());
        code.iter().all(|statement| {
            let has_bug = !self.is_calm && self.random.random_ratio(1, 6);
            !has_bug && (0..statement.tries).any(|_| self.write(&mut namer, statement))
        })
    }

    /// True if the code sees it succeed.
    fn write(&mut self, namer: &mut WriteNamer, statement: &Statement) -> bool {
        let arguments = Json::of(&json!([statement.meaning, statement.is_reworded]));
        let operation =
            Operation { server_id: "s".into(), tool: "post".into(), digest: arguments.digest() };
        let key = statement.key.as_deref();
        let effect_id =
            namer.name(&operation, key.map(|key| explicit_id("t", "s", "post", key)), self.path);
        if let Precedence::Conflict(_) =
            namer.chain().precedence(&effect_id, &operation, key.is_some())
        {
            self.conflicts += 1;
            namer.end_step([]);
            return false;
        }
        let intent = Intent {
            user: None,
            tenants_id: None,
            effect_id: effect_id.clone(),
            tenant: "t".into(),
            server_id: "s".into(),
            tool: "post".into(),
            key: statement.key.clone(),
            arguments,
            digest: operation.digest,
        };
        self.attempts += 1;
        self.send(
            &Attempt { intent: Arc::new(intent), ..attempt(&self.attempts.to_string()) },
            statement.meaning,
        );

        let answer = self.rows[&effect_id].answer.clone().unwrap();
        let has_key = key.is_some_and(|key| explicit_id("t", "s", "post", key) == effect_id);
        let outcome = WriteOutcome::of(&answer);
        let write = ChainWrite {
            effect_id: effect_id.clone(),
            operation,
            has_key,
            arguments: String::new(),
            outcome,
        };
        self.journals.last_mut().unwrap().push(write);
        namer.end_step(matches!(answer, Ok(_) | Err(CallError::Mcp(_))).then_some(effect_id));
        outcome == WriteOutcome::Succeeded
    }

    fn send(&mut self, attempt: &Attempt, meaning: usize) {
        let id = &attempt.intent.effect_id;
        let row = self.rows.entry(id.clone()).or_insert_with(|| EffectRow::claimed_by(attempt, 0));
        if row.claim(attempt, 0) != KeyStatus::Open(None) {
            return;
        }
        let fate = if self.is_calm { 0 } else { self.random.random_range(0..9) };
        if matches!(fate, 0..=4) {
            *self.applied.entry(meaning).or_default() += 1;
            self.applied_effects.insert(id.clone());
        }
        let outcome = match fate {
            0..=2 => Outcome::Answered(result("done")),
            3 => return row.orphan(attempt.run_id.as_ref().unwrap()),
            4 | 5 => Outcome::Unknown { failure: failure(), evidence: None },
            6 => Outcome::Answered(Ok(json!({ "isError": true }).into())),
            7 => Outcome::Answered(Err(CallError::Mcp(Json::empty_object()))),
            _ => Outcome::NotSent(CallError::Transport(failure())),
        };
        row.settle(attempt, outcome, 0);
    }

    /// An operator finds out what became of some of the unknown writes.
    fn reconcile(&mut self) {
        let mut unknown: Vec<_> =
            self.rows.values_mut().filter(|row| row.state == EffectState::Unknown).collect();
        unknown.sort_by(|a, b| a.id.cmp(&b.id));
        for row in unknown.into_iter().filter(|_| self.is_calm || self.random.random()) {
            let kind = match self.applied_effects.contains(&row.id) {
                true => AuditKind::ReconciledResult,
                false => AuditKind::ReconciledNotApplied,
            };
            reconcile(row, kind, u64::MAX).unwrap();
        }
    }

    fn check_that_nothing_is_applied_twice(&self, code: &[Statement]) {
        for (meaning, applied) in &self.applied {
            let meant = code.iter().filter(|statement| statement.meaning == *meaning).count();
            assert!(
                *applied <= meant,
                "write {meaning} was applied {applied} times, and meant {meant}"
            );
        }
    }
}

fn world(seed: u64) -> World {
    // Shown if the test fails.
    println!("seed {seed}");
    World {
        random: StdRng::seed_from_u64(seed),
        rows: HashMap::new(),
        journals: Vec::new(),
        applied: HashMap::new(),
        applied_effects: HashSet::new(),
        attempts: 0,
        is_calm: false,
        path: Path::Followed,
        conflicts: 0,
    }
}

fn statement(meaning: usize, tries: usize) -> Statement {
    Statement { meaning, is_reworded: false, key: None, tries }
}

#[test]
fn retries_of_the_same_code_apply_each_write_once_and_come_to_an_end() {
    for seed in 0..SEEDS {
        let mut world = world(seed);
        let tries = world.random.random_range(1..4);
        let code: Vec<_> =
            (0..5).map(|_| statement(world.random.random_range(0..3), tries)).collect();
        for _ in 0..RUNS {
            world.run(&code);
            world.reconcile();
            world.check_that_nothing_is_applied_twice(&code);
        }
        world.is_calm = true;
        world.reconcile();
        assert!(world.run(&code), "a retry fails though nothing else does");
        assert_eq!(world.applied.values().sum::<usize>(), code.len());
        assert_eq!(world.conflicts, 0);
    }
}

#[test]
fn retries_of_changed_code_apply_no_write_twice() {
    let mut conflicts = 0;
    for seed in 0..SEEDS {
        let mut world = world(seed);
        let mut code: Vec<_> = (0..4).map(|meaning| statement(meaning, 1)).collect();
        for _ in 0..RUNS {
            world.run(&code);
            world.reconcile();
            world.check_that_nothing_is_applied_twice(&code);

            world.path = if world.random.random() { Path::Followed } else { Path::Own };
            let change = world.random.random_range(0..4);
            let changed = &mut code[world.random.random_range(0..4)];
            match change {
                // A key sends a reworded write on purpose, so the two are not combined.
                0 if changed.key.is_none() => changed.is_reworded = true,
                1 if !changed.is_reworded => {
                    changed.key = changed.key.is_none().then(|| changed.meaning.to_string())
                }
                2 => changed.tries = 3,
                _ => code.shuffle(&mut world.random),
            }
        }
        conflicts += world.conflicts;
    }
    assert!(conflicts > 100, "the model reaches a conflict");
}
