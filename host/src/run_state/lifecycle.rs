//! A run's state, and every way in which it can change.
//!
//! ```text
//! Running ──Park──> Parked ──Take──> Running ──Finish──> Finished
//!    └──Take, once its lease has lapsed──┘        Cancel ends a run in any state.
//! ```
//!
//! A [`Pause`] lies across these states. Unless it is draining, it keeps the run parked with no wake-up time.
//!
//! Times are the store's, in milliseconds since the Unix epoch.

use std::time::Duration;

use super::pause::{DrainPolicy, Pause};
use super::status::RunStatus;
use crate::error::{Error, error};
use crate::time::millis;
use crate::waits::InterruptKind;

/// The wake-up time of a run that a pause keeps parked.
const NEVER: u64 = i64::MAX as u64;

/// The right to execute a run. Once another process has taken the run, nothing commits under it.
#[derive(Clone, Debug)]
pub(crate) struct Lease {
    pub tenant: String,
    pub run_id: String,
    /// Counts the processes that have had the run, from 1.
    pub epoch: u64,
}

impl Lease {
    /// The error of a commit under a lease that is no longer the run's.
    pub(crate) fn lost(&self) -> Error {
        error!(Busy, "run {} was cancelled, paused, or taken over by another process", self.run_id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunState {
    /// A process is executing it, or was.
    Running {
        /// `None` if the process gave the run back in good order.
        lease_until: Option<u64>,
        /// A wait that the process sits out, such as a legacy server's question.
        waiting_for: Option<InterruptKind>,
    },
    /// No process has it. Any may take it from `wake_at` on.
    Parked {
        wake_at: u64,
        waiting_for: Option<InterruptKind>,
    },
    Finished {
        status: RunStatus,
        at: u64,
    },
}

/// A run's state, with what is needed to tell who may change it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Lifecycle {
    pub state: RunState,
    pub pause: Option<Pause>,
    pub epoch: u64,
    /// Names the request that began this epoch, so that it can recognise its own commit.
    pub holder: String,
    /// How often in a row its process vanished with no step gained.
    pub crashes: u64,
    /// The journal's length when the run was last taken.
    pub journaled: u64,
}

/// What a run's pending waits come to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PendingWaits {
    /// Of the one that was raised first.
    pub kind: InterruptKind,
    /// When the first of them times out.
    pub timeout_at: u64,
}

/// Something that happens to a run. Those with an `epoch` are for the holder of its lease alone.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Change<'a> {
    /// A process takes the lease. `journaled` is the journal's length now.
    Take {
        holder: &'a str,
        period: Duration,
        journaled: u64,
    },
    Renew {
        epoch: u64,
        period: Duration,
    },
    /// The process gives the run back unfinished.
    Release {
        epoch: u64,
    },
    Park {
        epoch: u64,
        waits: Option<PendingWaits>,
        /// How long it sleeps, if it has no pending wait.
        sleep: Duration,
    },
    /// A wait was raised, decided or timed out.
    WaitsChanged(Option<PendingWaits>),
    Finish {
        epoch: u64,
        status: RunStatus,
    },
    /// A repeat with the same `token` succeeds again.
    Cancel {
        token: &'a str,
    },
    Pause(DrainPolicy),
    Unpause,
}

/// Why a [`Change`] does not apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refused {
    LeaseLost,
    /// Another process has the lease.
    Held {
        until: u64,
    },
    Waiting,
    Finished,
    Paused,
    NotPaused,
}

impl Lifecycle {
    /// The run after the change. Making the same change twice is as making it once, since a
    /// commit whose reply was lost is made again. Pausing and unpausing are known by their records.
    pub(crate) fn after(&self, change: Change<'_>, now: u64) -> Result<Self, Refused> {
        use RunState::{Finished, Parked, Running};
        let state = match (change, self.state) {
            (Change::Take { holder, period, journaled }, _) => {
                return self.taken(holder, period, journaled, now);
            }
            (Change::Cancel { token }, _) => return self.cancelled(token, now),
            (Change::Pause(policy), _) => return self.paused(policy),
            (Change::Unpause, _) => return self.unpaused(now),

            (
                Change::Renew { epoch, .. }
                | Change::Release { epoch }
                | Change::Park { epoch, .. }
                | Change::Finish { epoch, .. },
                _,
            ) if epoch != self.epoch => return Err(Refused::LeaseLost),
            (_, Finished { .. }) => self.state,

            (Change::Renew { period, .. }, Running { lease_until: Some(_), waiting_for }) => {
                Running { lease_until: Some(now + millis(period)), waiting_for }
            }
            (Change::Release { .. }, Running { waiting_for, .. }) => {
                Running { lease_until: None, waiting_for }
            }
            // These may cross with the same process's parking or release of the run.
            (Change::Renew { .. } | Change::Release { .. }, _) => self.state,

            (Change::WaitsChanged(waits), Running { lease_until, .. }) => {
                Running { lease_until, waiting_for: waits.map(|waits| waits.kind) }
            }
            (Change::Park { waits: None, sleep, .. }, _) if !sleep.is_zero() => {
                Parked { wake_at: now.saturating_add(millis(sleep)), waiting_for: None }
            }
            (Change::WaitsChanged(None), Parked { waiting_for: None, .. }) => self.state,
            (Change::Park { waits, .. } | Change::WaitsChanged(waits), _) => Parked {
                wake_at: waits.map_or(0, |waits| waits.timeout_at),
                waiting_for: waits.map(|waits| waits.kind),
            },
            (Change::Finish { status, .. }, _) if self.pause.is_some() => {
                let ended =
                    if status == RunStatus::Failed { Pause::Failed } else { Pause::Completed };
                return Ok(Self { pause: Some(ended), ..self.clone() }.kept_parked());
            }
            (Change::Finish { status, .. }, _) => Finished { status, at: now },
        };
        Ok(Self { state, ..self.clone() }.kept_parked())
    }

    /// Parks it for good if its pause says so.
    fn kept_parked(self) -> Self {
        if matches!(self.pause, None | Some(Pause::Draining)) {
            return self;
        }
        let waiting_for = self.status_without_pause().awaited_kind();
        Self { state: RunState::Parked { wake_at: NEVER, waiting_for }, ..self }
    }

    fn paused(&self, policy: DrainPolicy) -> Result<Self, Refused> {
        match (self.status(), policy) {
            (RunStatus::Running, DrainPolicy::DrainCurrentNode) => {
                Ok(Self { pause: Some(Pause::Draining), ..self.clone() })
            }
            // The new epoch fences off the process that has the run, so it claims no other write.
            (RunStatus::Running, DrainPolicy::Immediate) => {
                let epoch = self.epoch + 1;
                Ok(Self { pause: Some(Pause::Stopped), epoch, ..self.clone() }.kept_parked())
            }
            (RunStatus::Paused, _) => Err(Refused::Paused),
            (status, _) if status.is_waiting() => Err(Refused::Waiting),
            _ => Err(Refused::Finished),
        }
    }

    fn unpaused(&self, now: u64) -> Result<Self, Refused> {
        let state = match self.pause {
            None if self.finished_at().is_some() => return Err(Refused::Finished),
            None => return Err(Refused::NotPaused),
            Some(Pause::Draining) => self.state,
            // If it was asleep, its journal says until when.
            Some(Pause::Stopped) => RunState::Parked { wake_at: 0, waiting_for: None },
            Some(Pause::Completed) => RunState::Finished { status: RunStatus::Completed, at: now },
            Some(Pause::Failed) => RunState::Finished { status: RunStatus::Failed, at: now },
        };
        Ok(Self { state, pause: None, ..self.clone() })
    }

    fn taken(
        &self,
        holder: &str,
        period: Duration,
        journaled: u64,
        now: u64,
    ) -> Result<Self, Refused> {
        let has_crashed = match self.state {
            RunState::Finished { .. } => return Err(Refused::Finished),
            RunState::Running { .. } if self.holder == holder => return Ok(self.clone()),
            RunState::Running { lease_until: Some(until), .. } if until > now => {
                return Err(Refused::Held { until });
            }
            RunState::Running { lease_until, waiting_for: None } => lease_until.is_some(),
            RunState::Parked { wake_at, waiting_for: None } if wake_at <= now => false,
            RunState::Running { .. } | RunState::Parked { .. } => return Err(Refused::Waiting),
        };
        // A run that gets further each time is never given up, but one that crashes again stays a suspect.
        let earlier_crashes = match journaled > self.journaled {
            true => self.crashes.min(has_crashed.into()),
            false => self.crashes,
        };
        Ok(Self {
            state: RunState::Running { lease_until: Some(now + millis(period)), waiting_for: None },
            pause: self.pause,
            epoch: self.epoch + 1,
            holder: holder.to_owned(),
            crashes: earlier_crashes + u64::from(has_crashed),
            journaled,
        })
    }

    fn cancelled(&self, token: &str, now: u64) -> Result<Self, Refused> {
        match self.state {
            RunState::Finished { status: RunStatus::Cancelled, .. } if self.holder == token => {
                Ok(self.clone())
            }
            RunState::Finished { .. } => Err(Refused::Finished),
            // The new epoch fences off the process that has the run.
            _ => Ok(Self {
                state: RunState::Finished { status: RunStatus::Cancelled, at: now },
                pause: None,
                epoch: self.epoch + 1,
                holder: token.to_owned(),
                ..*self
            }),
        }
    }

    pub(crate) fn status(&self) -> RunStatus {
        if self.pause.is_some() { RunStatus::Paused } else { self.status_without_pause() }
    }

    pub(crate) fn status_without_pause(&self) -> RunStatus {
        match self.state {
            RunState::Running { waiting_for, .. } | RunState::Parked { waiting_for, .. } => {
                waiting_for.map_or(RunStatus::Running, RunStatus::waiting_for)
            }
            RunState::Finished { status, .. } => status,
        }
    }

    /// Whether its lease has lapsed or its wake-up time has come.
    pub(crate) fn is_due(&self, now: u64) -> bool {
        match self.state {
            RunState::Running { lease_until, .. } => lease_until.is_none_or(|until| until <= now),
            RunState::Parked { wake_at, .. } => wake_at <= now,
            RunState::Finished { .. } => false,
        }
    }

    /// When it wakes, if it is asleep.
    pub(crate) fn wake_at(&self, now: u64) -> Option<u64> {
        match self.state {
            RunState::Parked { wake_at, waiting_for: None }
                if (now + 1..NEVER).contains(&wake_at) =>
            {
                Some(wake_at)
            }
            _ => None,
        }
    }

    /// Whether a process has it, or had it and never gave it back.
    pub(crate) fn is_leased(&self) -> bool {
        matches!(self.state, RunState::Running { lease_until: Some(_), .. })
    }

    /// Whether its node has ended, and only its pause keeps it from ending too.
    pub(crate) fn holds_outcome(&self) -> bool {
        matches!(self.pause, Some(Pause::Completed | Pause::Failed))
    }

    pub(crate) fn is_parked(&self) -> bool {
        matches!(self.state, RunState::Parked { .. })
    }

    pub(crate) fn finished_at(&self) -> Option<u64> {
        match self.state {
            RunState::Finished { at, .. } => Some(at),
            _ => None,
        }
    }
}
