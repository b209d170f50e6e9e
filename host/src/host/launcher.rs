//! [`Launcher`]: starts runs in one tenant's name.

use std::time::Duration;

use tracing::Instrument;

use super::parts::Parts;
use crate::calls::Writes;
use crate::config::Scope;
use crate::error::{ErrorKind, Result, error};
use crate::packs::Pack;
use crate::run_state::HostKind;
use crate::runs::{RequestKey, RetryRequest, Started, Submission, Waiter};
use crate::scripts::{SUBMITTED_NODE, Script};
use crate::store::RunRow;
use crate::tenants::{PackSource, Principal};

/// Finds the pack that a caller means, checks that they may run it, and starts the run.
pub(super) struct Launcher<'a> {
    pub parts: &'a Parts,
    pub principal: &'a Principal,
    pub writes: Writes,
    pub has_throwaway_ledger: bool,
}

impl Launcher<'_> {
    pub(super) async fn start(
        &self,
        pack: &Pack,
        node: &str,
        mut submission: Submission,
    ) -> Result<Started> {
        submission.has_throwaway_ledger = self.has_throwaway_ledger;
        let started = self.parts.starter.start(self.principal, self.writes, pack, node, submission);
        Ok(self.seen_through(started.await?))
    }

    pub(super) async fn start_workflow(
        &self,
        workflow: &str,
        mut submission: Submission,
    ) -> Result<Started> {
        let key = submission.key.clone();
        submission.labels.workflow_id = Some(workflow.to_owned());
        submission.input = self.parts.packs.input_of(workflow, submission.input);
        let started = match self.parts.packs.find_node(&self.principal.tenant, workflow).await {
            Ok((pack, node)) => self.start(&pack, &node, submission).await,
            Err(why) => Err(why),
        };
        self.or_started_before(started, key).await
    }

    pub(super) async fn start_script(
        &self,
        script: Script,
        submission: Submission,
    ) -> Result<Started> {
        let key = submission.key.clone();
        let pack = self.load_script(script).await?;
        let started = self.start(&pack, SUBMITTED_NODE, submission).await;
        self.or_started_before(started, key).await
    }

    pub(super) async fn start_retry(
        &self,
        earlier: RunRow,
        request: RetryRequest,
    ) -> Result<Started> {
        if earlier.is_submitted() {
            self.principal.require(Scope::Scripts, "retrying a script")?;
        } else if !self.principal.is_operator() {
            // A key reaches only the packs that are offered to its tenant, and not those of a command line.
            let tenant = &self.principal.tenant;
            let is_offered = self.parts.packs.find_node(tenant, &earlier.type_id()).await.is_ok();
            if !is_offered || !earlier.was_started_by(self.parts.kind) {
                let run_id = &earlier.id;
                return Err(error!(
                    Forbidden,
                    "run {run_id} is of a pack that this service does not offer, so only an operator can retry it"
                ));
            }
        }
        let started = self.parts.retrier.start(self.principal, self.writes, earlier, request);
        Ok(self.seen_through(started.await?))
    }

    /// As a submitted script, which may be anyone's.
    pub(super) async fn load_script(&self, script: Script) -> Result<Pack> {
        self.principal.require(Scope::Scripts, "running a script")?;
        let limits = self.principal.tenant.limits;
        self.parts.loader.load_script(script, limits, PackSource::Submitted).await
    }

    /// It waits through the sleeps that end within `wall_time`.
    pub(super) fn waiter(&self) -> Waiter {
        self.waiter_for(self.principal.tenant.limits.wall_time)
    }

    pub(super) fn waiter_for(&self, patience: Duration) -> Waiter {
        Waiter::new(self.parts.resumer.clone(), self.principal.clone(), patience)
    }

    /// Most keys are new, so looking first would cost most runs a trip to the store.
    async fn or_started_before(
        &self,
        started: Result<Started>,
        key: Option<RequestKey>,
    ) -> Result<Started> {
        match (started, key) {
            (Err(why), Some(key)) if why.kind() != ErrorKind::StoreUnavailable => {
                self.parts.starter.started_before(&self.principal.tenant, &key).await?.ok_or(why)
            }
            (started, _) => started,
        }
    }

    /// Only a service wakes its runs by itself, so elsewhere a task does, whether or not the caller stays.
    fn seen_through(&self, started: Started) -> Started {
        if self.parts.kind == HostKind::Service || started.execution.is_none() {
            return started;
        }
        let run_id = started.run_id.clone();
        let waiter = self.waiter();
        let task = async move { waiter.executed(started).await };
        Started { run_id, execution: Some(tokio::spawn(task.in_current_span())) }
    }
}
