//! The transitions of a run, with no store.

use std::time::Duration;

use super::lifecycle::{Change, Lifecycle, PendingWaits, Refused, RunState};
use super::pause::DrainPolicy;
use super::status::RunStatus;
use crate::waits::InterruptKind;

const PERIOD: Duration = Duration::from_millis(100);
const APPROVAL: Option<PendingWaits> =
    Some(PendingWaits { kind: InterruptKind::Approval, timeout_at: 5000 });

/// Started at time 0.
fn started() -> Lifecycle {
    Lifecycle {
        state: RunState::Running { lease_until: Some(100), waiting_for: None },
        pause: None,
        epoch: 1,
        holder: "first".into(),
        crashes: 0,
        journaled: 0,
    }
}

fn take(holder: &str, journaled: u64) -> Change<'_> {
    Change::Take { holder, period: PERIOD, journaled }
}

fn holders_changes(epoch: u64) -> [Change<'static>; 4] {
    [
        Change::Renew { epoch, period: PERIOD },
        Change::Release { epoch },
        Change::Park { epoch, waits: APPROVAL, sleep: Duration::ZERO },
        Change::Finish { epoch, status: RunStatus::Completed },
    ]
}

#[test]
fn a_run_is_taken_only_once_its_lease_has_lapsed() {
    assert_eq!(started().after(take("second", 0), 99), Err(Refused::Held { until: 100 }));
    let renewed = started().after(Change::Renew { epoch: 1, period: PERIOD }, 50).unwrap();
    assert_eq!(renewed.after(take("second", 0), 100), Err(Refused::Held { until: 150 }));
    let taken = renewed.after(take("second", 0), 150).unwrap();
    assert_eq!(taken.epoch, 2);
    assert_eq!(taken.state, RunState::Running { lease_until: Some(250), waiting_for: None });
}

#[test]
fn a_takeover_a_cancellation_or_a_pause_fences_off_the_old_holder() {
    for change in [
        take("second", 0),
        Change::Cancel { token: "token" },
        Change::Pause(DrainPolicy::Immediate),
    ] {
        let run = started().after(change, 100).unwrap();
        for late in holders_changes(1) {
            assert_eq!(run.after(late, 101), Err(Refused::LeaseLost), "{late:?}");
        }
    }
}

#[test]
fn every_change_can_be_made_twice() {
    let others =
        [take("second", 3), Change::Cancel { token: "token" }, Change::WaitsChanged(APPROVAL)];
    for change in holders_changes(1).into_iter().chain(others) {
        let once = started().after(change, 100).unwrap();
        assert_ne!(once, started(), "{change:?}");
        assert_eq!(once.after(change, 100), Ok(once), "{change:?}");
    }
}

#[test]
fn a_late_renewal_undoes_nothing() {
    let [renew, endings @ ..] = holders_changes(1);
    for ending in endings {
        let ended = started().after(ending, 10).unwrap();
        assert_eq!(ended.after(renew, 20), Ok(ended), "{ending:?}");
    }
}

#[test]
fn a_parked_run_wakes_when_its_waits_are_over() {
    let parked = started()
        .after(Change::Park { epoch: 1, waits: APPROVAL, sleep: Duration::ZERO }, 10)
        .unwrap();
    assert_eq!(parked.status(), RunStatus::WaitingApproval);
    assert!(!parked.is_due(4999) && parked.is_due(5000));
    assert_eq!(parked.after(take("second", 1), 5000), Err(Refused::Waiting));

    let decided = parked.after(Change::WaitsChanged(None), 20).unwrap();
    assert_eq!(decided.status(), RunStatus::Running);
    assert_eq!(decided.after(take("second", 1), 20).unwrap().crashes, 0);
}

#[test]
fn a_wait_that_the_process_sits_out_keeps_its_lease() {
    let question = PendingWaits { kind: InterruptKind::Input, timeout_at: 5000 };
    let asking = started().after(Change::WaitsChanged(Some(question)), 10).unwrap();
    assert_eq!(asking.status(), RunStatus::WaitingInput);
    assert_eq!(asking.after(take("second", 0), 20), Err(Refused::Held { until: 100 }));
    assert_eq!(asking.after(Change::WaitsChanged(None), 30), Ok(started()));
}

#[test]
fn only_crashes_in_a_row_with_no_progress_are_counted() {
    let once = started().after(take("a", 0), 100).unwrap();
    let twice = once.after(take("b", 0), 200).unwrap();
    assert_eq!(twice.crashes, 2);
    let further = twice.after(take("c", 1), 300).unwrap();
    assert_eq!(further.crashes, 2);
    assert_eq!(further.after(take("d", 2), 400).unwrap().crashes, 2);
    let released = twice.after(Change::Release { epoch: 3 }, 210).unwrap();
    assert_eq!(released.after(take("c", 0), 210).unwrap().crashes, 2);
    assert_eq!(released.after(take("c", 1), 210).unwrap().crashes, 0);
}

#[test]
fn a_finished_run_stays_as_it_is() {
    let failed =
        started().after(Change::Finish { epoch: 1, status: RunStatus::Failed }, 10).unwrap();
    assert_eq!(failed.after(take("second", 0), 500), Err(Refused::Finished));
    assert_eq!(failed.after(Change::Cancel { token: "first" }, 500), Err(Refused::Finished));
    for change in holders_changes(1).into_iter().chain([Change::WaitsChanged(APPROVAL)]) {
        assert_eq!(failed.after(change, 500), Ok(failed.clone()), "{change:?}");
    }
}

#[test]
fn only_unpausing_or_cancelling_ends_a_pause_whatever_else_happens() {
    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    let mut random = ChaCha8Rng::seed_from_u64(1);
    for policy in [DrainPolicy::Immediate, DrainPolicy::DrainCurrentNode].repeat(200) {
        let mut run = started().after(Change::Pause(policy), 0).unwrap();
        for now in (0..20).map(|step| step * 500) {
            let others =
                [take("next", 0), Change::WaitsChanged(None), Change::WaitsChanged(APPROVAL)];
            let changes = [&holders_changes(run.epoch)[..], &others].concat();
            run = run.after(changes[random.random_range(0..changes.len())], now).unwrap_or(run);
            assert_eq!(run.status(), RunStatus::Paused);
            assert!(policy != DrainPolicy::Immediate || !run.is_due(now), "{run:?}");
        }
        assert_eq!(run.after(Change::Pause(policy), 0), Err(Refused::Paused));
        for ending in [Change::Unpause, Change::Cancel { token: "token" }] {
            assert_ne!(run.after(ending, 10_000).unwrap().status(), RunStatus::Paused);
        }
    }
}
