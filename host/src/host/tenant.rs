//! [`TenantHost`]: everything that is done in one tenant's name.

use std::sync::Arc;

use super::Host;
use crate::base::call::{Answer, ToolCall};
use crate::base::error::{Result, error};
use crate::base::json::Json;
use crate::effects::{EffectRecord, Reconciliation};
use crate::packs::Pack;
use crate::runs::{Labels, Run, RunDetails, RunSummary, Runner};
use crate::store::{AuditEvent, EffectFilter, EffectState, RunFilter, RunRow, RunStatus};
use crate::tenants::Tenant;
use crate::tools::{self, PinReport, ToolDescriptor};

/// The most rows in one listing.
const MAX_LISTED: usize = 100_000;

/// A [`Host`] as one tenant may use it: with its grants, credentials, settings and limits,
/// and seeing only its runs and effects. Cloning is cheap.
#[derive(Clone)]
pub struct TenantHost {
    pub(super) host: Host,
    pub(super) tenant: Arc<Tenant>,
}

impl TenantHost {
    pub(super) fn new(host: Host, tenant: Arc<Tenant>) -> Self {
        Self { host, tenant }
    }

    pub(super) fn runner(&self) -> &Arc<Runner> {
        &self.host.0.runner
    }

    /// The tenant's name.
    pub fn name(&self) -> &str {
        &self.tenant.name
    }

    /// Runs a node to its end. A run that fails is `Ok`, with its `error`; `Err` means that
    /// it was not admitted, or is unfinished. Dropping the future does not stop the run.
    pub async fn run(&self, pack: &Pack, node: &str, input: impl Into<Json>) -> Result<Run> {
        let target = (pack, pack.node(Some(node))?);
        let started = self
            .runner()
            .start(self.tenant.clone(), target, input.into(), Labels::default(), None)
            .await?;
        started.outcome.ok_or_else(|| error!(Internal, "two runs were given one id"))?.await?
    }

    /// Makes one call, on the same path as a pack's.
    pub async fn call(&self, call: ToolCall) -> Result<Answer> {
        self.runner().call(self.tenant.clone(), call).await
    }

    /// Finishes a run whose process is gone, waiting first for its lease to lapse. Fails with
    /// [`ErrorKind::Busy`](crate::ErrorKind::Busy) if that process is seen to be alive.
    pub async fn resume(&self, run_id: &str) -> Result<Run> {
        self.runner().resume(self.tenant.clone(), run_id.to_owned()).await
    }

    /// Executes a recorded run again with no network and no change to the store, on its own
    /// component or on `pack`. A call that the journal lacks fails it as `replay_diverged`.
    pub async fn replay(&self, run_id: &str, pack: Option<&Pack>) -> Result<Run> {
        self.runner().replay(self.tenant.clone(), run_id, pack).await
    }

    /// Ends an unfinished run for good. A write that it has in flight is still recorded.
    pub async fn cancel(&self, run_id: &str) -> Result<Run> {
        self.runner().cancel(self.name(), run_id, None).await
    }

    /// The latest runs, newest first, up to 100,000.
    pub async fn runs(&self, limit: usize) -> Result<Vec<RunSummary>> {
        Ok(self.run_rows(None, None, limit).await?.iter().map(Into::into).collect())
    }

    /// The unfinished runs that this kind of host can resume, oldest first.
    pub async fn unfinished_runs(&self) -> Result<Vec<RunSummary>> {
        let runs = self.run_rows(Some(RunStatus::Running), None, MAX_LISTED).await?;
        Ok(runs
            .iter()
            .rev()
            .filter(|run| run.origin == self.runner().origin)
            .map(Into::into)
            .collect())
    }

    pub(crate) async fn run_rows(
        &self,
        status: Option<RunStatus>,
        before: Option<(u64, String)>,
        limit: usize,
    ) -> Result<Vec<RunRow>> {
        self.runner()
            .list(RunFilter {
                tenant: self.name().to_owned(),
                status,
                before,
                limit: limit.min(MAX_LISTED) as u64,
            })
            .await
    }

    /// One run, with its calls and its log.
    pub async fn run_details(&self, run_id: &str) -> Result<RunDetails> {
        self.runner().details(self.name(), run_id).await
    }

    /// The latest writes, newest first, up to 100,000.
    pub async fn effects(
        &self,
        state: Option<EffectState>,
        limit: usize,
    ) -> Result<Vec<EffectRecord>> {
        let filter = EffectFilter {
            tenant: self.name().to_owned(),
            state,
            limit: limit.min(MAX_LISTED) as u64,
        };
        self.runner().broker.ledger.list(filter).await
    }

    /// One write, with its audit events.
    pub async fn effect(&self, effect_id: &str) -> Result<EffectRecord> {
        self.runner().broker.ledger.show(self.name(), effect_id).await
    }

    /// Settles an unknown write without contacting its server, and returns the receipt.
    pub async fn reconcile(&self, request: Reconciliation) -> Result<AuditEvent> {
        self.runner().broker.ledger.reconcile(&self.tenant, request).await
    }

    /// The catalog: the nodes of the tenant's packs and the granted tools, sorted by id.
    pub async fn tools(&self) -> Result<Vec<ToolDescriptor>> {
        let nodes = self.packs().await?.iter().flat_map(Pack::tools).collect();
        Ok(tools::catalog(&self.tenant, &self.runner().broker.upstreams, nodes).await)
    }

    /// Writes a server's name, version and schemas to `packhost.lock`: those of the named
    /// tools, or with no names of all that can be pinned. A running host keeps its old pins.
    pub async fn pin(&self, server_id: &str, tools: &[String]) -> Result<PinReport> {
        let Some(grant) = self.tenant.grants.get(server_id) else {
            let known =
                self.tenant.grants.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            return Err(error!(
                NotFound,
                "there is no server `{server_id}`; the config has: {}",
                if known.is_empty() { "none" } else { &known }
            ));
        };
        let strict = grant
            .server
            .as_strict()
            .map_err(|why| error!(Config, "server `{server_id}`: {why}"))?;
        let client = self.runner().broker.upstreams.new_client(self.name(), &Arc::new(strict));
        tools::pin_server(&client, tools, &self.host.config().lock_file()).await
    }
}
