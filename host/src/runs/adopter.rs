//! [`Adopter`]: a service's loop that resumes the runs that are due.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::quota::Quotas;
use super::resumer::Resumer;
use super::suspects::Suspects;
use crate::directory::Directory;
use crate::error::{ErrorKind, Result};
use crate::store::{DueRun, RunRow, Takeover};
use crate::sync::lock;
use crate::tenants::{Principal, Tenant};

/// For each tenant, in one round.
const ADOPTED_AT_ONCE: u64 = 256;
/// After a round that found a run, since more may be due than one round takes.
const BUSY_INTERVAL: Duration = Duration::from_millis(100);
/// How many times as long as a round took it rests before the next.
const REST_RATIO: u32 = 3;
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
/// How long a component that did not load is left alone. It doubles with each failure in a row.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(crate) struct Adopter {
    resumer: Arc<Resumer>,
    quotas: Arc<Quotas>,
    tenants: Arc<Directory>,
    /// Those that have runs but no longer exist, each of which is warned of once.
    missing_tenants: HashSet<String>,
    /// By [`DueRun::component`].
    pauses: Arc<Mutex<HashMap<String, Pause>>>,
    suspects: Arc<Suspects>,
    /// The runs that are on their way to a lease.
    adopting: Arc<Mutex<HashSet<String>>>,
}

struct Pause {
    since: Instant,
    length: Duration,
}

impl Pause {
    fn is_over(&self) -> bool {
        self.since.elapsed() >= self.length
    }
}

impl Adopter {
    pub(crate) fn new(resumer: Arc<Resumer>, quotas: Arc<Quotas>, tenants: Arc<Directory>) -> Self {
        Self {
            resumer,
            quotas,
            tenants,
            missing_tenants: HashSet::new(),
            pauses: Arc::default(),
            suspects: Suspects::new().into(),
            adopting: Arc::default(),
        }
    }

    pub(crate) async fn run_forever(mut self) {
        let interval = (self.resumer.lease / 3).min(LONGEST_INTERVAL);
        loop {
            let start = Instant::now();
            let pause = self.adopt_due_runs(interval).await.unwrap_or_else(|why| {
                tracing::warn!("cannot look for runs to resume: {why}");
                interval
            });
            // However many are due, looking for them takes a small share of the store.
            let rest = (start.elapsed() * REST_RATIO).min(interval);
            tokio::time::sleep(rest).await;
            let _ =
                tokio::time::timeout(pause.saturating_sub(rest), self.resumer.held.woken()).await;
        }
    }

    /// Returns how long it may wait before it looks again, which is `interval` at most.
    async fn adopt_due_runs(&mut self, interval: Duration) -> Result<Duration> {
        let Resumer { store, kind, .. } = &*self.resumer.clone();
        let mut pause = store.runs.next_due(*kind, interval).await?;
        for run in store.runs.due(*kind, ADOPTED_AT_ONCE, self.paused_components()).await? {
            // This host's own run may look lost after an outage of the store.
            if self.resumer.held.contains(&run.id) || lock(&self.adopting).contains(&run.id) {
                continue;
            }
            match self.tenants.usable_tenant(&run.tenant).await? {
                Some(tenant) => {
                    pause = pause.min(BUSY_INTERVAL);
                    self.adopt(tenant, run)?;
                }
                None if self.missing_tenants.insert(run.tenant.clone()) => tracing::warn!(
                    tenant = run.tenant,
                    "it has unfinished runs but is no longer a tenant, or cannot be used here; add it again to finish or cancel them"
                ),
                None => {}
            }
        }
        Ok(pause)
    }

    /// Leaves the run for later if its tenant's queue is full. It waits for nothing, so that one
    /// tenant's runs do not hold up another's.
    fn adopt(&self, tenant: Arc<Tenant>, run: DueRun) -> Result<()> {
        let quota = self.quotas.of(&tenant);
        let Some(adoption) = quota.begin_adoption() else { return Ok(()) };
        let Ok(place) = quota.queue_run() else { return Ok(()) };
        lock(&self.adopting).insert(run.id.clone());
        let resumer = self.resumer.clone();
        let pauses = self.pauses.clone();
        let suspects = self.suspects.clone();
        let adopting = self.adopting.clone();
        let resume = async move {
            let _places = (place, adoption);
            let Ok(turn) = resumer.shutdown.interrupt(suspects.turn(&run, &quota)).await else {
                return;
            };
            let (_probation, slot) = turn.map(|turn| (turn.probation, turn.slot)).unzip();
            let row = take_lease(&resumer, &run).await;
            lock(&adopting).remove(&run.id);
            let Some(row) = row else { return };
            let outcome =
                resumer.continue_run(Principal::in_process(tenant), row, slot.flatten()).await;
            if outcome.is_err_and(|why| why.kind() == ErrorKind::Internal) {
                lengthen_pause(&mut lock(&pauses), run.component());
            }
        };
        self.resumer.shutdown.try_spawn(resume).map(drop)
    }

    fn paused_components(&self) -> Vec<String> {
        let mut pauses = lock(&self.pauses);
        pauses.retain(|_, pause| pause.since.elapsed() < 2 * LONGEST_PAUSE);
        let paused = pauses.iter().filter(|(_, pause)| !pause.is_over());
        paused.map(|(component, _)| component.clone()).collect()
    }
}

async fn take_lease(resumer: &Resumer, run: &DueRun) -> Option<RunRow> {
    match resumer.store.runs.take_lease(resumer.lease_request(&run.tenant, &run.id)).await {
        Ok(Takeover::Taken(row)) => Some(*row),
        Ok(Takeover::Held { .. } | Takeover::NothingToDo) => None,
        Err(why) => {
            tracing::warn!("a run was not resumed: {why}");
            None
        }
    }
}

fn lengthen_pause(pauses: &mut HashMap<String, Pause>, component: String) {
    let length = match pauses.get(&component) {
        // Another run shared the load that failed.
        Some(pause) if !pause.is_over() => return,
        Some(pause) => (pause.length * 2).min(LONGEST_PAUSE),
        None => FIRST_PAUSE,
    };
    pauses.insert(component, Pause { since: Instant::now(), length });
}
