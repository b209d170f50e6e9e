//! The ledger's transitions, one by one.

use std::time::Duration;

use super::attempt::{Attempt, Intent, OpenRound, Outcome, Stage};
use super::audit::{AuditEvent, AuditKind};
use super::row::{EffectRow, KeyStatus};
use super::state::EffectState;
use crate::calls::{Answer, CallError, Effect, Failure};
use crate::error::ErrorKind;
use crate::json::Json;
use crate::time::millis;

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const LEASE: Duration = Duration::from_secs(15);
/// Of an attempt that is claimed at time 0.
const DEADLINE: u64 = 12_000;

pub(super) fn attempt(id: &str) -> Attempt {
    let intent = Intent {
        user: None,
        tenants_id: None,
        effect_id: "t/effect".into(),
        tenant: "t".into(),
        server_id: "server".into(),
        tool: "pay".into(),
        key: Some("key".into()),
        arguments: Json::empty_object(),
        digest: [1; 32],
    };
    Attempt {
        id: id.into(),
        intent: intent.into(),
        run_id: Some(format!("run of {id}")),
        timeout: TIMEOUT,
        output_schema: None,
    }
}

pub(super) fn result(text: &str) -> Answer {
    Ok(Json::of(&text))
}

pub(super) fn failure() -> Failure {
    Failure::new("code", "reason", "message")
}

pub(super) fn round(number: u64) -> OpenRound {
    OpenRound { number, interim: Json::of(&number) }
}

pub(super) fn reconcile(row: &mut EffectRow, kind: AuditKind, now: u64) -> Result<(), ErrorKind> {
    let event = AuditEvent {
        event_id: "event".into(),
        effect_id: row.id.clone(),
        attempt_id: row.attempt_id.clone(),
        kind,
        at: now,
        actor: "operator".into(),
        evidence: None,
        digest: Vec::new(),
    };
    let answer = match kind {
        AuditKind::ReconciledResult => result("reconciled"),
        AuditKind::ReconciledNotApplied => {
            Err(CallError::Transport(Failure { effect: Effect::NotApplied, ..failure() }))
        }
        _ => Err(CallError::Transport(failure())),
    };
    row.reconcile(&event, answer, LEASE, now).map_err(|why| why.kind())
}

fn sending() -> EffectRow {
    EffectRow::claimed_by(&attempt("a"), 0)
}

fn code(status: KeyStatus) -> String {
    match status {
        KeyStatus::Settled(Err(error)) => error.code().into(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_key_is_busy_until_its_deadline_and_unknown_after_it() {
    let mut row = sending();
    assert_eq!(row.claim(&attempt("b"), DEADLINE), KeyStatus::Busy);
    assert_eq!(code(row.claim(&attempt("b"), DEADLINE + 1)), "ambiguous_external_outcome");
    assert_eq!((row.state, row.attempt_id.as_str()), (EffectState::Unknown, "a"));
}

#[test]
fn a_claim_whose_commit_went_unheard_is_granted_again() {
    assert_eq!(sending().claim(&attempt("a"), 5), KeyStatus::Open(None));
}

#[test]
fn an_answer_is_given_again_but_only_for_the_same_arguments() {
    let mut row = sending();
    row.settle(&attempt("a"), Outcome::Answered(result("paid")), 1);
    assert_eq!(row.claim(&attempt("b"), 2), KeyStatus::Settled(result("paid")));
    row.digest = vec![2; 32];
    assert_eq!(code(row.claim(&attempt("b"), 2)), "idempotency_key_mismatch");
}

#[test]
fn a_purged_answer_keeps_its_key_used() {
    let mut row = EffectRow { state: EffectState::Answered, ..sending() };
    assert_eq!(code(row.claim(&attempt("b"), 2)), "idempotency_key_expired");
}

#[test]
fn only_a_write_that_never_ran_frees_its_key() {
    let not_sent = Outcome::NotSent(CallError::Transport(failure()));
    let mut row = sending();
    row.settle(&attempt("a"), not_sent.clone(), 1);
    assert_eq!(row.claim(&attempt("b"), 2), KeyStatus::Open(None));

    // Others may have been told that it is unknown, so it stays so.
    row.orphan("run of b");
    row.settle(&attempt("b"), not_sent, 3);
    assert_eq!((row.state, row.vanished), (EffectState::Unknown, false));
}

#[test]
fn an_open_round_passes_to_the_resumed_run_and_shuts_out_the_old_attempt() {
    let mut row = sending();
    assert_eq!(row.advance(&attempt("a"), Stage::AwaitingInput(round(1)), TIMEOUT, 1), None);
    row.orphan("run of a");
    assert_eq!(row.claim(&attempt("b"), 2), KeyStatus::Open(Some(round(1))));
    assert!(row.advance(&attempt("a"), Stage::Sending, TIMEOUT, 3).is_some());
    assert_eq!(row.advance(&attempt("b"), Stage::Sending, TIMEOUT, 3), None);
}

#[test]
fn only_its_own_run_abandons_a_round() {
    let mut row = sending();
    assert_eq!(row.abandon_round("run of a"), None);
    row.advance(&attempt("a"), Stage::AwaitingInput(round(1)), TIMEOUT, 1);
    assert_eq!(row.abandon_round("another run"), None);
    assert!(row.abandon_round("run of a").is_some());
    assert_eq!(row.state, EffectState::Unknown);
}

#[test]
fn a_late_reply_settles_an_unknown_write_but_not_a_reconciled_one() {
    let mut lost = sending();
    lost.expire(DEADLINE + 1);
    let mut reconciled = lost.clone();
    reconcile(&mut reconciled, AuditKind::ReconciledResult, DEADLINE + 2).unwrap();

    let late = |row: &mut EffectRow| {
        row.settle(&attempt("a"), Outcome::Answered(result("paid")), DEADLINE + 3)
    };
    let settled = late(&mut lost);
    assert_eq!((settled.answer, settled.late_reply.unwrap().evidence), (result("paid"), None));
    let settled = late(&mut reconciled);
    assert_eq!(settled.answer, result("reconciled"));
    assert_eq!(settled.late_reply.unwrap().evidence.unwrap(), "\"paid\"");
}

#[test]
fn not_applied_waits_until_a_vanished_host_can_no_longer_send() {
    let mut row = sending();
    let not_applied = AuditKind::ReconciledNotApplied;
    assert_eq!(reconcile(&mut row, not_applied, 1), Err(ErrorKind::Busy));
    row.orphan("run of a");
    assert_eq!(
        reconcile(&mut row, not_applied, DEADLINE + millis(LEASE) - 1),
        Err(ErrorKind::Busy)
    );
    assert_eq!(reconcile(&mut row, not_applied, DEADLINE + millis(LEASE)), Ok(()));
    assert_eq!(reconcile(&mut row, not_applied, u64::MAX), Err(ErrorKind::Conflict));
}

#[test]
fn a_question_prolongs_a_write_and_never_revives_one() {
    let mut row = sending();
    assert!(row.prolong(&attempt("a"), Duration::from_secs(600), 0));
    assert!(row.prolong(&attempt("a"), Duration::ZERO, 1));
    row.expire(600_000);
    assert_eq!(row.state, EffectState::Sending);
    row.expire(700_000);
    assert!(!row.prolong(&attempt("a"), TIMEOUT, 700_001));
}
