//! [`TenantHost`]: everything that is done in one tenant's name.

use std::sync::Arc;

use bytes::Bytes;
use tracing::Instrument;

use super::attention;
use super::attention::{Attention, AttentionQuery};
use super::catalog::TenantCatalog;
use super::history::TenantHistory;
use super::launcher::Launcher;
use super::listing::{Listed, MAX_LISTED, collect, place_of_wait, place_of_write, read_cursor};
use super::logins::TenantLogins;
use super::parts::Parts;
use super::schedules::TenantSchedules;
use super::server::TenantServer;
use super::servers::ServerStatus;
use super::started::StartedRun;
use super::state::TenantState;
use super::storage::TenantStorage;
use crate::broker::Explanation;
use crate::calls::{Answer, Request, ToolCall, Writes};
use crate::config::check_user_name;
use crate::declarations::TypeLanguage;
use crate::error::{Result, error};
use crate::json::Json;
use crate::ledger::{AuditEvent, ChainWrites, EffectRecord, EffectState};
use crate::packs::{Pack, Upload};
use crate::reconcile::{Reconciliation, reconcile};
use crate::run_state::{DrainPolicy, PauseStep};
use crate::runs::{
    Decision, DetailsReader, Interrupt, Labels, Quota, RetryPlan, RetryRequest, Run, RunDetails,
    RunEvents, RunSummary, Started, Submission, Unnamed, must_resume,
};
use crate::scripts::{SUBMITTED_NODE, Script};
use crate::store::{
    EffectFilter, EffectStatus, Minute, Owner, RunRow, RunSearch, StoredPack, Usage,
};
use crate::tenants::Principal;
use crate::tools;
use crate::tools::{Catalog, NodeTool, Patience, PinReport, TierSuggestion, ToolDescriptor};

/// A [`Host`](crate::Host) as one tenant may use it: with its grants, credentials, settings and
/// limits, and seeing only its runs and effects. Cloning is cheap.
///
/// Its calls follow each change to the tenant. For new settings and limits, and the catalog that goes
/// with new grants, ask the host for the tenant again.
#[derive(Clone)]
pub struct TenantHost {
    parts: Arc<Parts>,
    principal: Principal,
    writes: Writes,
    has_throwaway_ledger: bool,
}

impl TenantHost {
    pub(super) fn new(parts: Arc<Parts>, principal: Principal) -> Self {
        Self { parts, principal, writes: Writes::Send, has_throwaway_ledger: false }
    }

    /// The tenant's name.
    pub fn name(&self) -> &str {
        &self.principal.tenant.name
    }

    /// The host as one of the tenant's end users may use it. Its calls carry that user's own
    /// logins, and it sees only that user's runs, effects and interrupts.
    pub fn for_user(&self, user: &str) -> Result<Self> {
        check_user_name(user).map_err(|why| error!(Invalid, "{why}"))?;
        if !self.principal.sees(Some(user)) {
            return Err(error!(
                Forbidden,
                "it acts for one user already, and cannot act for another"
            ));
        }
        let principal = Principal { user: Some(user.to_owned()), ..self.principal.clone() };
        Ok(Self { principal, ..self.clone() })
    }

    /// The end user for whom it acts, if any.
    pub fn user(&self) -> Option<&str> {
        self.principal.user.as_deref()
    }

    /// Its logins to servers.
    pub fn logins(&self) -> TenantLogins {
        TenantLogins::new(self.parts.clone(), self.principal.clone())
    }

    /// Its schedules.
    pub fn schedules(&self) -> TenantSchedules {
        TenantSchedules::new(self.parts.clone(), self.principal.clone())
    }

    /// One of its servers, whose tools and resources can be looked at.
    pub fn server(&self, server_id: &str) -> Result<TenantServer> {
        TenantServer::new(self.parts.clone(), self.principal.clone(), server_id)
    }

    /// Its past runs and decisions, to list and to search.
    pub fn history(&self) -> TenantHistory {
        TenantHistory::new(self.parts.store.clone(), self.principal.clone())
    }

    /// What its packs keep from one run to the next.
    pub fn state(&self) -> TenantState {
        TenantState::new(self.parts.store.states.clone(), self.principal.clone())
    }

    /// Guards real systems from the runs and calls that are started from here on.
    #[must_use]
    pub fn with_writes(self, writes: Writes) -> Self {
        Self { writes, ..self }
    }

    /// For development: each run that is started from here on shares its idempotency keys with its
    /// retries alone. So it sends writes again that other runs have sent, and uses up no key.
    #[must_use]
    pub fn with_throwaway_ledger(self) -> Self {
        Self { has_throwaway_ledger: true, ..self }
    }

    pub(crate) fn principal(&self) -> &Principal {
        &self.principal
    }

    fn owner(&self) -> Owner {
        Owner::of(&self.principal)
    }

    pub(crate) fn quota(&self) -> Arc<Quota> {
        self.parts.quotas.of(&self.principal.tenant)
    }

    fn launcher(&self) -> Launcher<'_> {
        Launcher {
            parts: &self.parts,
            principal: &self.principal,
            writes: self.writes,
            has_throwaway_ledger: self.has_throwaway_ledger,
        }
    }

    fn storage(&self) -> TenantStorage<'_> {
        TenantStorage { parts: &self.parts, principal: &self.principal }
    }

    fn tool_catalog(&self) -> TenantCatalog<'_> {
        TenantCatalog { parts: &self.parts, principal: &self.principal }
    }
}

/// Starting runs, and going on with them.
impl TenantHost {
    /// Runs a node until it ends or waits. A run that fails is `Ok`, with its `error`; `Err` means
    /// that it was not started, or was stopped. Dropping the future does not stop the run.
    ///
    /// It waits through sleeps that end within `wall_time`. After a longer one has begun, it
    /// gives the run with its `wake_at`: see [`TenantHost::sleep_through`].
    pub async fn run(&self, pack: &Pack, node: &str, input: impl Into<Json>) -> Result<Run> {
        let submission = Submission::awaited(input.into(), Labels::default(), None);
        let started = self.launcher().start(pack, node, submission).await?;
        self.launcher().waiter().executed(started).await
    }

    /// Like [`TenantHost::run`], but returns as soon as the run is stored. Follow it with
    /// [`TenantHost::events`].
    pub async fn start(
        &self,
        pack: &Pack,
        node: &str,
        input: impl Into<Json>,
    ) -> Result<StartedRun> {
        let submission = Submission::stored_at_once(input.into(), Labels::default(), None);
        let started = self.launcher().start(pack, node, submission).await?;
        let run_id = started.run_id.clone();
        let waiter = self.launcher().waiter();
        let task = tokio::spawn(async move { waiter.executed(started).await }.in_current_span());
        Ok(StartedRun { run_id, task })
    }

    /// Like [`TenantHost::run`], for source that may be anyone's. It is run as a submitted script,
    /// and one that does not parse fails as `script_invalid`.
    pub async fn run_script(&self, script: Script, input: impl Into<Json>) -> Result<Run> {
        self.run(&self.submitted_script(script).await?, SUBMITTED_NODE, input).await
    }

    /// A pack with the one node `main`, to start, or to retry a run with. It has no name, whatever
    /// its source declares, and so gets no pack's settings.
    pub async fn submitted_script(&self, script: Script) -> Result<Pack> {
        self.launcher().load_script(script).await
    }

    /// Starts a new run that continues a failed or cancelled one, on its own component or on
    /// `pack`, and waits as [`TenantHost::run`] does. What was written is not written again.
    ///
    /// A run has one retry. A second request fails as
    /// [`ErrorKind::Conflict`](crate::ErrorKind::Conflict), and names the first.
    pub async fn retry(&self, run_id: &str, pack: Option<&Pack>) -> Result<Run> {
        let request = RetryRequest { pack: pack.cloned(), ..RetryRequest::default() };
        let started = self.start_retry(run_id, request).await?;
        self.launcher().waiter().executed(started).await
    }

    /// What [`TenantHost::retry`] would reuse of a run. It changes nothing.
    pub async fn retry_plan(&self, run_id: &str) -> Result<RetryPlan> {
        let run = self.run_row(run_id).await?;
        self.parts.retrier.plan(run, &self.quota().share.memory.account()).await
    }

    /// A run's events from the first, whichever host executes it.
    pub fn events(&self, run_id: &str) -> RunEvents {
        RunEvents::new(
            self.parts.store.runs.clone(),
            self.parts.shutdown.clone(),
            self.quota(),
            self.principal.clone(),
            self.parts.config.get().openwop,
            run_id,
        )
    }

    /// Makes one call, on the same path as a pack's.
    pub async fn call(&self, call: ToolCall) -> Result<Answer> {
        self.parts.executor.call(self.principal.clone(), Request::CallTool(call), self.writes).await
    }

    /// What would become of a call in a run of the pack with this name, and which rule decides. It
    /// sends nothing.
    pub fn explain(&self, call: ToolCall, pack: Option<&str>) -> Explanation {
        Explanation::of(self.principal.clone(), self.writes, pack.unwrap_or_default(), call)
    }

    /// Goes on with a run that was decided, or whose process is gone, once its lease lapses. Fails with
    /// [`ErrorKind::Busy`](crate::ErrorKind::Busy) if that process is seen to be alive.
    pub async fn resume(&self, run_id: &str) -> Result<Run> {
        self.check_visible(run_id).await?;
        let waiter = self.launcher().waiter();
        let run_id = run_id.to_owned();
        tokio::spawn(async move { waiter.resume(&run_id).await }.in_current_span()).await?
    }

    /// Waits for a run that is asleep, however long that takes, and goes on with it until it ends
    /// or needs a person. Any other run is given back as it is.
    pub async fn sleep_through(&self, run: Run) -> Result<Run> {
        self.check_visible(&run.run_id).await?;
        let patience = self.principal.tenant.limits.lifetime.saturating_mul(2);
        self.launcher().waiter_for(patience).through_sleeps(run).await
    }

    /// Executes a recorded run again with no network and no change to the store, on its own
    /// component or on `pack`. A call that the journal lacks fails it as `replay_diverged`.
    pub async fn replay(&self, run_id: &str, pack: Option<&Pack>) -> Result<Run> {
        self.check_visible(run_id).await?;
        self.parts.resumer.replay(&self.principal, run_id, pack).await
    }

    /// Ends an unfinished run for good. A write that it has in flight is still recorded.
    pub async fn cancel(&self, run_id: &str) -> Result<Run> {
        self.cancel_once(run_id, None).await
    }

    /// Cancels each of these runs, and gives what came of each, in order.
    pub async fn cancel_all(&self, run_ids: &[impl AsRef<str>]) -> Vec<Result<Run>> {
        let mut results = Vec::new();
        for run_id in run_ids {
            results.push(self.cancel(run_id.as_ref()).await);
        }
        results
    }

    /// Pauses a run that is running or asleep, on whichever host it is, until [`TenantHost::unpause`]
    /// or a cancellation. A write that it has in flight is seen through.
    pub async fn pause(
        &self,
        run_id: &str,
        policy: DrainPolicy,
        reason: Option<&str>,
    ) -> Result<Run> {
        let step = PauseStep::Paused { policy, reason: reason.map(Into::into) };
        self.take_pause_step(run_id, step, None).await?;
        self.standing(run_id).await
    }

    /// Ends a run's pause. A service resumes its own runs; for others, call [`TenantHost::resume`].
    pub async fn unpause(&self, run_id: &str) -> Result<Run> {
        self.take_pause_step(run_id, PauseStep::Resumed, None).await?;
        self.standing(run_id).await
    }

    /// Gives the step's time. Succeeds again for the same key.
    pub(crate) async fn take_pause_step(
        &self,
        run_id: &str,
        step: PauseStep,
        key: Option<&str>,
    ) -> Result<u64> {
        self.check_visible(run_id).await?;
        self.parts.decider.take_pause_step(self.name(), run_id, step, key).await
    }

    /// Succeeds again for the same key.
    pub(crate) async fn cancel_once(&self, run_id: &str, key: Option<&str>) -> Result<Run> {
        self.check_visible(run_id).await?;
        let run = self.parts.decider.cancel(self.name(), run_id, key).await?;
        let strays = self.parts.strays.clone();
        strays.woken.notify_one();
        let principal = self.principal.clone();
        let id = run.run_id.clone();
        // A slow server must not hold up the answer.
        self.parts.shutdown.spawn(async move { strays.cancel_reads(&principal, &id).await });
        Ok(run)
    }

    /// Gives a run an event from outside, and returns the id of the run that got it, which is
    /// that of its latest retry if it has one. The signal is kept until the run waits for it.
    ///
    /// A repeat with the same `key` does nothing. A service resumes its own runs; for others, call
    /// [`TenantHost::resume`].
    pub async fn signal(
        &self,
        run_id: &str,
        name: &str,
        payload: impl Into<Json>,
        key: Option<&str>,
    ) -> Result<String> {
        let actor = self.principal.subject().unwrap_or_else(|| self.parts.kind.as_str().into());
        let run = self.run_row_of_any_pack(run_id).await?;
        self.parts.decider.signal(run, name, &payload.into(), &actor, key).await
    }

    /// A key that started a run before gets that run, whatever has changed since.
    pub(crate) async fn start_workflow(
        &self,
        workflow: &str,
        submission: Submission,
    ) -> Result<Started> {
        self.launcher().start_workflow(workflow, submission).await
    }

    pub(crate) async fn start_script(
        &self,
        script: Script,
        submission: Submission,
    ) -> Result<Started> {
        self.launcher().start_script(script, submission).await
    }

    pub(crate) async fn start_retry(&self, run_id: &str, request: RetryRequest) -> Result<Started> {
        let earlier = self.run_row(run_id).await?;
        self.launcher().start_retry(earlier, request).await
    }

    /// Waits for a run to end, to need a person or to sleep for long, here or on another host.
    pub(crate) async fn outcome(&self, started: Started) -> Result<Run> {
        self.launcher().waiter().outcome(started).await
    }
}

/// Reading runs.
impl TenantHost {
    /// The latest runs, newest first, up to 100,000.
    pub async fn runs(&self, limit: usize) -> Result<Vec<RunSummary>> {
        self.history().all_runs(&RunSearch::default(), limit).await
    }

    /// The unfinished runs that this kind of host can resume, oldest first. None is waiting, or
    /// asleep for longer than `wall_time`.
    pub async fn unfinished_runs(&self) -> Result<Vec<RunSummary>> {
        let wall_time = self.principal.tenant.limits.wall_time;
        let runs = &self.parts.store.runs;
        let rows =
            runs.unfinished(self.owner(), self.parts.kind, wall_time, MAX_LISTED as u64).await?;
        Ok(rows.iter().map(Into::into).collect())
    }

    /// One run, with its calls and its log.
    pub async fn run_details(&self, run_id: &str) -> Result<RunDetails> {
        self.details_reader(run_id).await?.whole().await
    }

    pub(crate) async fn details_reader(&self, run_id: &str) -> Result<DetailsReader> {
        Ok(self.details_reader_of(self.run_row(run_id).await?))
    }

    pub(crate) fn details_reader_of(&self, run: RunRow) -> DetailsReader {
        DetailsReader::new(self.parts.store.clone(), run, &self.principal)
    }

    pub(crate) async fn standing(&self, run_id: &str) -> Result<Run> {
        let quota = self.quota();
        let _turn = quota.share.memory.turn_to_read().await;
        self.parts.store.runs.standing(self.name(), run_id).await.map(Run::from)
    }

    pub(crate) async fn run_row(&self, run_id: &str) -> Result<RunRow> {
        let row = self.parts.store.runs.find(self.name(), run_id).await?;
        row.check_seen_by(&self.principal)?;
        Ok(row)
    }

    /// For signals and decisions, whose scopes are for any run, also beside `scripts`.
    pub(crate) async fn run_row_of_any_pack(&self, run_id: &str) -> Result<RunRow> {
        let row = self.parts.store.runs.find(self.name(), run_id).await?;
        row.check_seen_by(&Principal { key: None, ..self.principal.clone() })?;
        Ok(row)
    }

    /// Fails for a run that its user or its key's scopes hide, and otherwise costs nothing.
    pub(crate) async fn check_visible(&self, run_id: &str) -> Result<()> {
        if self.principal.sees_only_scripts() || self.user().is_some() {
            self.run_row(run_id).await?;
        }
        Ok(())
    }

    /// Whether the run is parked, and it is for this kind of host to go on with it.
    pub(crate) async fn is_parked_here(&self, run_id: &str) -> Result<bool> {
        let row = self.run_row(run_id).await?;
        Ok(row.lifecycle.is_parked() && row.was_started_by(self.parts.kind))
    }

    /// Whether the run is due, and only a call of [`TenantHost::resume`] would go on with it.
    pub(crate) fn must_resume(&self, run: &RunRow) -> bool {
        must_resume(self.parts.kind, run)
    }

    /// How many calls it has made.
    pub(crate) async fn journal_length(&self, run: &RunRow) -> Result<u64> {
        self.parts.store.runs.journal_length(run).await
    }

    /// What the whole tenant has used, by day. An end user is refused.
    pub async fn usage(&self) -> Result<Usage> {
        self.storage().usage().await
    }

    pub(crate) async fn activity(&self) -> Result<Vec<Minute>> {
        self.parts.store.runs.activity(self.owner()).await
    }
}

/// What runs wait for, and the ledger.
impl TenantHost {
    /// What the tenant's runs wait for, oldest first, up to 100,000. If they may be large, use
    /// [`TenantHost::interrupts_page`].
    pub async fn interrupts(&self, limit: usize) -> Result<Vec<Interrupt>> {
        let page = |cursor: Option<String>, limit| async move {
            self.interrupts_page(cursor.as_deref(), limit).await
        };
        collect(limit, page).await
    }

    /// The first page of [`TenantHost::interrupts`], or the one that a `cursor` names.
    pub async fn interrupts_page(
        &self,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Listed<Interrupt>> {
        let after = read_cursor(self.name(), cursor)?;
        let page = self.parts.store.waits.pending(self.owner(), after, limit as u64).await?;
        Ok(Listed::new(page, place_of_wait))
    }

    /// What needs a person: what its runs wait for, and its unknown writes.
    pub async fn attention(&self, query: &AttentionQuery) -> Result<Attention> {
        let quota = self.quota();
        let _turn = quota.share.memory.turn_to_read().await;
        attention::read(&self.parts, Some(&self.principal), query).await
    }

    /// One interrupt, whether or not it has ended.
    pub async fn interrupt(&self, interrupt_id: &str) -> Result<Interrupt> {
        let wait = self.parts.store.waits.find(self.name(), interrupt_id).await?;
        if !self.principal.sees(wait.user.as_deref()) {
            return Err(error!(NotFound, "there is no interrupt `{interrupt_id}`"));
        }
        Ok(wait.into())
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

    /// The interrupt that a decision is for, if it names only the run.
    pub(crate) async fn unnamed_interrupt(
        &self,
        run: &RunRow,
        key: Option<&str>,
    ) -> Result<Unnamed> {
        self.parts.decider.unnamed_interrupt(run, key).await
    }

    /// Succeeds again for the same key.
    pub(crate) async fn decide_once(
        &self,
        interrupt_id: &str,
        decision: Decision,
        actor: &str,
        key: Option<&str>,
    ) -> Result<Interrupt> {
        let interrupt = self.interrupt(interrupt_id).await?;
        self.parts.decider.decide(self.name(), interrupt, decision, actor, key).await
    }

    /// The latest writes, newest first, up to 100,000. If they may be large, use
    /// [`TenantHost::effects_page`].
    pub async fn effects(
        &self,
        state: Option<EffectState>,
        limit: usize,
    ) -> Result<Vec<EffectRecord>> {
        let page = |cursor: Option<String>, limit| async move {
            self.effects_page(state, cursor.as_deref(), limit).await
        };
        collect(limit, page).await
    }

    /// The first page of [`TenantHost::effects`], or the one that a `cursor` names.
    pub async fn effects_page(
        &self,
        state: Option<EffectState>,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Listed<EffectRecord>> {
        let after = read_cursor(self.name(), cursor)?;
        let filter = EffectFilter {
            owner: self.owner(),
            state,
            is_oldest_first: false,
            after,
            limit: limit as u64,
        };
        let page = self.parts.store.ledger.list(filter).await?;
        Ok(Listed::new(page, place_of_write))
    }

    /// One write, with its audit events.
    pub async fn effect(&self, effect_id: &str) -> Result<EffectRecord> {
        let row = self.parts.store.ledger.find_for(&self.principal, effect_id).await?;
        let audit = self.parts.store.ledger.audit_of(&row).await?;
        Ok(EffectRecord { audit, ..row.into() })
    }

    /// Settles an unknown write without contacting its server, and returns the receipt.
    pub async fn reconcile(&self, request: Reconciliation) -> Result<AuditEvent> {
        let receipt = reconcile(&self.parts.store.ledger, &self.principal, request).await?;
        self.parts.held.wake();
        Ok(receipt)
    }

    /// The writes of a run, after those of the runs that it retries.
    pub(crate) async fn chain_writes(&self, run: RunRow) -> Result<ChainWrites> {
        self.parts.retrier.chain_writes(run, &self.quota().share.memory.account()).await
    }

    pub(crate) async fn effects_of_run(&self, run: &RunRow) -> Result<Vec<EffectStatus>> {
        self.parts.store.ledger.of_run(run).await
    }
}

/// Packs, tools and servers.
impl TenantHost {
    /// Stores a pack of the tenant's own, in place of any with its name. It is compiled in a
    /// child process, under `compile_time` and `compile_memory`.
    pub async fn upload(&self, component: impl Into<Arc<[u8]>>) -> Result<StoredPack> {
        self.storage().upload(Upload::Component(Bytes::from_owner(component.into()))).await
    }

    /// Like [`TenantHost::upload`], from source. A snippet needs [`Script::named`].
    pub async fn upload_script(&self, script: Script) -> Result<StoredPack> {
        self.storage().upload(Upload::Script(script)).await
    }

    /// The tenant's own packs, by name.
    pub async fn uploads(&self) -> Result<Vec<StoredPack>> {
        self.parts.store.packs.uploads(self.name()).await
    }

    /// Removes one of the tenant's own packs. Its unfinished runs go on.
    pub async fn delete_upload(&self, name: &str) -> Result<()> {
        self.storage().delete_upload(name).await
    }

    /// The operator's packs, and then the tenant's own.
    pub async fn packs(&self) -> Result<Vec<Pack>> {
        self.parts.packs.all(&self.principal.tenant).await
    }

    /// The pack and node that a type id or a `[workflows]` name stands for. The operator's comes first.
    pub async fn find_node(&self, workflow: &str) -> Result<(Pack, String)> {
        self.parts.packs.find_node(&self.principal.tenant, workflow).await
    }

    /// The catalog: the nodes of the tenant's packs and the granted tools, sorted by id.
    pub async fn tools(&self) -> Result<Vec<ToolDescriptor>> {
        Ok(self.whole_catalog().await?.tools)
    }

    /// Like [`TenantHost::tools`], with the servers that were left out.
    pub(crate) async fn whole_catalog(&self) -> Result<Catalog> {
        self.tool_catalog().whole().await
    }

    /// What the servers' own hints say of the granted tools that are not classified, for the
    /// operator to review. A server that is down is left out, with a warning.
    pub async fn suggest_tiers(&self) -> Vec<TierSuggestion> {
        tools::suggest_tiers(&self.principal, &self.parts.upstreams).await
    }

    /// Types for the granted tools, from their schemas. A server that is down is left out, with a warning.
    pub async fn declarations(&self, language: TypeLanguage) -> String {
        self.tool_catalog().declarations(language).await
    }

    /// These nodes, and the granted tools of the servers that answer within `patience`.
    pub(crate) async fn catalog(
        &self,
        nodes: Vec<NodeTool>,
        patience: Patience,
    ) -> Vec<ToolDescriptor> {
        tools::catalog(&self.principal, &self.parts.upstreams, nodes, patience).await.tools
    }

    /// The part of the catalog that is packs' nodes.
    pub(crate) async fn nodes(&self) -> Result<Vec<ToolDescriptor>> {
        self.tool_catalog().nodes().await
    }

    /// Writes a server's name, version and schemas to `packhost.lock`: those of the named
    /// tools, or with no names of all that can be pinned. A running host keeps its old pins until it is reloaded.
    pub async fn pin(&self, server_id: &str, tools: &[String]) -> Result<PinReport> {
        self.server(server_id)?.pin(server_id, tools).await
    }

    pub(crate) async fn servers(&self) -> Vec<ServerStatus> {
        self.tool_catalog().probe_servers().await
    }
}
