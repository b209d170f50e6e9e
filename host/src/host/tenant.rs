//! [`TenantHost`]: everything that is done in one tenant's name.

use std::sync::Arc;

use super::Host;
use crate::calls::{Answer, ToolCall, Writes};
use crate::effects::{EffectRecord, Reconciliation};
use crate::error::{Result, error};
use crate::json::Json;
use crate::packs::Pack;
use crate::runs::{Decision, Interrupt, Labels, Run, RunDetails, RunSummary, Runner, Submission};
use crate::store::{AuditEvent, EffectFilter, EffectState, RunFilter, RunRow, RunStatus, Tx};
use crate::tenants::Tenant;
use crate::tools;
use crate::tools::{PinReport, ToolDescriptor};

/// The most rows in one listing.
const MAX_LISTED: usize = 100_000;

/// A [`Host`] as one tenant may use it: with its grants, credentials, settings and limits,
/// and seeing only its runs and effects. Cloning is cheap.
#[derive(Clone)]
pub struct TenantHost {
    pub(super) host: Host,
    pub(super) tenant: Arc<Tenant>,
    pub(super) writes: Writes,
}

impl TenantHost {
    pub(super) fn new(host: Host, tenant: Arc<Tenant>) -> Self {
        Self { host, tenant, writes: Writes::Send }
    }

    pub(super) fn runner(&self) -> &Arc<Runner> {
        &self.host.0.runner
    }

    /// The tenant's name.
    pub fn name(&self) -> &str {
        &self.tenant.name
    }

    /// Guards real systems from the runs and calls that are started from here on.
    #[must_use]
    pub fn with_writes(self, writes: Writes) -> Self {
        Self { writes, ..self }
    }

    /// Runs a node until it ends or waits. A run that fails is `Ok`, with its `error`; `Err` means
    /// that it was not admitted, or was stopped. Dropping the future does not stop the run.
    pub async fn run(&self, pack: &Pack, node: &str, input: impl Into<Json>) -> Result<Run> {
        let submission = Submission {
            writes: self.writes,
            ..Submission::awaited(input.into(), Labels::default(), None)
        };
        let started = self
            .runner()
            .start(self.tenant.clone(), (pack, pack.node(Some(node))?), submission)
            .await?;
        let run = started
            .outcome
            .ok_or_else(|| error!(Internal, "two runs were given one id"))?
            .await??;
        if run.status == RunStatus::Running { self.resume(&run.run_id).await } else { Ok(run) }
    }

    /// Makes one call, on the same path as a pack's.
    pub async fn call(&self, call: ToolCall) -> Result<Answer> {
        self.runner().call(self.tenant.clone(), call, self.writes).await
    }

    /// Goes on with a run that was decided, or whose process is gone, once its lease lapses. Fails with
    /// [`ErrorKind::Busy`](crate::ErrorKind::Busy) if that process is seen to be alive.
    pub async fn resume(&self, run_id: &str) -> Result<Run> {
        loop {
            // It is still `running` if its wait was over before it was parked.
            let run = self.runner().resume(self.tenant.clone(), run_id.to_owned()).await?;
            if run.status != RunStatus::Running {
                return Ok(run);
            }
        }
    }

    /// What the tenant's runs wait for, oldest first, up to 100,000 or 16 MiB.
    pub async fn interrupts(&self, limit: usize) -> Result<Vec<Interrupt>> {
        self.runner().interrupts(self.name(), limit.min(MAX_LISTED) as u64).await
    }

    /// One interrupt, whether or not it has ended.
    pub async fn interrupt(&self, interrupt_id: &str) -> Result<Interrupt> {
        self.runner().interrupt(self.name(), interrupt_id).await
    }

    /// Decides an interrupt, once. `actor` says who did, for the audit; the caller has
    /// authenticated them. A service resumes its own runs; for others, call [`TenantHost::resume`].
    pub async fn decide(
        &self,
        interrupt_id: &str,
        decision: Decision,
        actor: &str,
    ) -> Result<Interrupt> {
        self.decide_once(interrupt_id, decision, actor, None).await
    }

    /// Whether the run is parked, and it is for this kind of host to go on with it.
    pub(crate) async fn is_parked_here(&self, run_id: &str) -> Result<bool> {
        self.run_row(run_id).await.map(|row| row.parked && row.origin == self.runner().origin)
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

    /// The unfinished runs that this kind of host can resume, oldest first. None is waiting.
    pub async fn unfinished_runs(&self) -> Result<Vec<RunSummary>> {
        let (tenant, origin) = (self.name().to_owned(), self.runner().origin);
        let read = move |tx: Tx| async move {
            tx.unfinished_runs(&tenant, origin, MAX_LISTED as u64).await
        };
        Ok(self.runner().store.read(read).await?.iter().map(Into::into).collect())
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
        let receipt = self.runner().broker.ledger.reconcile(&self.tenant, request).await?;
        self.runner().woken.notify_one();
        Ok(receipt)
    }

    /// The catalog: the nodes of the tenant's packs and the granted tools, sorted by id.
    pub async fn tools(&self) -> Result<Vec<ToolDescriptor>> {
        let nodes = self.packs().await?.iter().flat_map(Pack::tools).collect();
        Ok(tools::catalog(&self.tenant, &self.runner().broker.upstreams, nodes).await)
    }

    /// The part of the catalog that is packs' nodes.
    pub(crate) async fn nodes(&self) -> Result<Vec<ToolDescriptor>> {
        let mut nodes: Vec<_> =
            self.packs().await?.iter().flat_map(Pack::tools).map(tools::node_tool).collect();
        nodes.sort_by(|a, b| a.tool_id.cmp(&b.tool_id));
        Ok(nodes)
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
