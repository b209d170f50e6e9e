//! What the HTTP API needs of a host, beyond what an embedder does.

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::sync::OwnedSemaphorePermit;

use super::Host;
use super::tenant::TenantHost;
use crate::broker::Observer;
use crate::effects::EffectRecord;
use crate::error::{ErrorKind, Result};
use crate::runs::{Decision, History, Interrupt, Run, Started, Submission};
use crate::store::{Minute, RunRow, RunStatus};
use crate::sync::lock;
use crate::tenants::{TenantKey, find_key};
use crate::time::Backoff;

/// Whose API key it is.
pub(crate) enum Caller {
    Operator { name: String },
    Tenant(TenantKey),
}

impl Host {
    pub(crate) async fn authenticate(&self, key: &str) -> Result<Option<Caller>> {
        let sha256 = Sha256::digest(key).into();
        match find_key(self.config().service.operators.iter().map(|key| (key, ())), &sha256) {
            Some((operator, ())) => Ok(Some(Caller::Operator { name: operator.name.clone() })),
            None => Ok(self.0.tenants.key(&sha256).await?.map(Caller::Tenant)),
        }
    }

    /// The tenant that an operator acts as without naming one.
    pub(crate) fn sole_tenant(&self) -> Option<&str> {
        let mut names = self.config().tenants.keys();
        match (names.next(), names.next()) {
            _ if self.0.has_own_tenants => None,
            (None, _) => Some(crate::config::LOCAL_TENANT),
            (Some(only), None) => Some(only),
            _ => None,
        }
    }

    pub(crate) async fn probe_store(&self) -> Result<()> {
        self.0.runner.store.probe().await
    }

    /// How many writes are unknown, and the age of the oldest.
    pub(crate) async fn unknown_writes(&self) -> Result<(u64, Duration)> {
        let (count, age) =
            self.0.runner.store.read(|tx| async move { tx.unknown_effects().await }).await?;
        Ok((count, Duration::from_millis(age)))
    }

    pub(crate) async fn pending_interrupts(&self) -> Result<u64> {
        self.0.runner.store.read(|tx| async move { tx.count_pending_waits().await }).await
    }

    /// The runs that this process is executing or has queued.
    pub(crate) fn held_runs(&self) -> usize {
        lock(&self.0.runner.held).len()
    }

    pub(crate) fn measure_with(&self, metrics: Arc<dyn Observer>) {
        let _ = self.0.runner.broker.metrics.set(metrics);
    }

    pub(crate) async fn adopt_orphans_forever(&self) {
        let interval = (self.config().lease / 3).min(Duration::from_secs(2));
        let mut reported = std::collections::HashSet::new();
        loop {
            match self.0.runner.adopt_orphans(&*self.0.tenants).await {
                Ok(unknown) => {
                    for tenant in
                        unknown.into_iter().filter(|tenant| reported.insert(tenant.clone()))
                    {
                        tracing::warn!(
                            tenant,
                            "it has unfinished runs but is no longer a tenant; add it again to finish or cancel them"
                        );
                    }
                }
                Err(why) => tracing::warn!("cannot look for runs to resume: {why}"),
            }
            let _ = tokio::time::timeout(interval, self.0.runner.woken.notified()).await;
        }
    }
}

impl TenantHost {
    pub(crate) fn admit_request(&self) -> Result<OwnedSemaphorePermit> {
        self.runner().quota(&self.tenant).admit_request()
    }

    pub(crate) fn hold_bytes(&self, count: usize) -> Result<OwnedSemaphorePermit> {
        self.runner().quota(&self.tenant).hold_bytes(count)
    }

    /// Succeeds again for the same key.
    pub(crate) async fn cancel_once(&self, run_id: &str, key: Option<&str>) -> Result<Run> {
        self.runner()
            .cancel(self.name(), run_id, key.map(|key| hex::encode(Sha256::digest(key))))
            .await
    }

    /// Succeeds again for the same key.
    pub(crate) async fn decide_once(
        &self,
        interrupt_id: &str,
        decision: Decision,
        actor: &str,
        key: Option<&str>,
    ) -> Result<Interrupt> {
        let token = key.map(|key| hex::encode(Sha256::digest(key)));
        self.runner().decide(self.name(), interrupt_id, decision, actor, token).await
    }

    pub(crate) async fn activity(&self) -> Result<Vec<Minute>> {
        let tenant = self.name().to_owned();
        self.runner().store.read(move |tx| async move { tx.activity(&tenant).await }).await
    }

    /// A key that started a run before gets that run, whatever has changed since.
    pub(crate) async fn start(
        &self,
        workflow: &str,
        mut submission: Submission,
    ) -> Result<Started> {
        if let Some(key) = &submission.key
            && let Some(started) = self.runner().started_before(&self.tenant, key).await?
        {
            return Ok(started);
        }
        let (pack, node) = self.find_node(workflow).await?;
        submission.labels.workflow_id = Some(workflow.to_owned());
        self.runner().start(self.tenant.clone(), (&pack, pack.node(Some(&node))?), submission).await
    }

    /// Waits for a run to end or be parked, here or on another host.
    pub(crate) async fn outcome(&self, started: Started) -> Result<Run> {
        if let Some(outcome) = started.outcome {
            match outcome.await? {
                Err(why) if why.kind() == ErrorKind::Busy => {}
                // It was handed back for want of memory, and a serving host will take it up again.
                Err(why)
                    if why.kind() == ErrorKind::Limited
                        && why.unfinished_run().is_some()
                        && self.runner().origin == crate::runs::SERVICE => {}
                Ok(run) if run.status == RunStatus::Running => {}
                ended => return ended,
            }
        }
        let mut backoff = Backoff::new(Duration::from_millis(5), Duration::from_millis(250));
        loop {
            if self.run_row(&started.run_id).await?.status != RunStatus::Running {
                let run = self.history(&started.run_id).await?.into_run();
                if run.status != RunStatus::Running {
                    return Ok(run);
                }
            }
            backoff.wait().await;
        }
    }

    pub(crate) async fn run_row(&self, run_id: &str) -> Result<RunRow> {
        self.runner().row(self.name(), run_id).await
    }

    pub(crate) async fn history(&self, run_id: &str) -> Result<History> {
        self.runner().history(self.name(), run_id).await
    }

    /// Each with whether its key was explicit.
    pub(crate) async fn effects_of_run(&self, run: &RunRow) -> Result<Vec<(EffectRecord, bool)>> {
        let id = run.id.clone();
        let rows =
            self.runner().store.read(move |tx| async move { tx.effects_of_run(&id).await }).await?;
        Ok(rows
            .into_iter()
            .map(|row| (row.explicit_key, row))
            .map(|(explicit, row)| (row.into(), explicit))
            .collect())
    }
}
