//! [`Starter`]: checks a new run, fixes its config, and sets it going.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tracing::Instrument;
use uuid::Uuid;

use super::config::RunConfig;
use super::executor::{Execution, Executor};
use super::held::{HeldRuns, run_span};
use super::labels::{Labels, new_run_id};
use super::lineage::{Lineage, find_if_stored};
use super::quota::{Quota, Quotas};
use super::record::Run;
use super::request_key::RequestKey;
use crate::calls::Writes;
use crate::config::Config;
use crate::error::{Result, error};
use crate::json::Json;
use crate::packs::{Node, Pack};
use crate::run_handle::RunHandle;
use crate::run_state::HostKind;
use crate::shutdown::Shutdown;
use crate::store::{Inserted, NewRun, Store};
use crate::tenants::{PackSource, Principal, Tenant};
use crate::time::now_ms;

pub(crate) struct Starter {
    pub config: Arc<Config>,
    pub kind: HostKind,
    pub store: Store,
    pub quotas: Arc<Quotas>,
    pub held: Arc<HeldRuns>,
    pub executor: Arc<Executor>,
    pub shutdown: Shutdown,
    /// An embedder's observer is told each run's id as it starts.
    pub is_observed: bool,
}

/// A request to run a node.
pub(crate) struct Submission {
    pub input: Json,
    pub labels: Labels,
    pub key: Option<RequestKey>,
    /// The caller learns the run's id only with its outcome, so it need not be stored at once.
    pub is_awaited: bool,
    pub has_throwaway_ledger: bool,
    /// Set for a retry.
    pub(super) continued: Option<Continued>,
}

impl Submission {
    /// For a caller who waits for the outcome.
    pub(crate) fn awaited(input: Json, labels: Labels, key: Option<RequestKey>) -> Self {
        Self { input, labels, key, is_awaited: true, has_throwaway_ledger: false, continued: None }
    }

    /// For a caller who is given the run's id at once.
    pub(crate) fn stored_at_once(input: Json, labels: Labels, key: Option<RequestKey>) -> Self {
        Self { is_awaited: false, ..Self::awaited(input, labels, key) }
    }
}

/// What a retry keeps of its chain.
pub(super) struct Continued {
    pub lineage: Lineage,
    pub seed: [u8; 32],
}

/// A run that is under way.
pub(crate) struct Started {
    pub run_id: String,
    /// Ends when the run finishes or is parked. `None` if its key had started it before.
    pub execution: Option<JoinHandle<Result<Run>>>,
}

impl Starter {
    /// The run that this key has already started.
    pub(crate) async fn started_before(
        &self,
        tenant: &Tenant,
        key: &RequestKey,
    ) -> Result<Option<Started>> {
        let earlier = find_if_stored(&self.store.runs, &tenant.name, &key.run_id).await?;
        let Some(earlier) = earlier else { return Ok(None) };
        key.check(&earlier)?;
        Ok(Some(Started { run_id: earlier.id, execution: None }))
    }

    /// The run goes on in a task of its own, so that a dropped future leaves none half done.
    pub(crate) async fn start(
        &self,
        principal: &Principal,
        writes: Writes,
        pack: &Pack,
        node: &str,
        submission: Submission,
    ) -> Result<Started> {
        let Submission { input, mut labels, key, is_awaited, has_throwaway_ledger, continued } =
            submission;
        let tenant = &principal.tenant;
        let node = pack.node(Some(node))?;
        let quota = self.quotas.of(tenant);
        let place = quota.queue_run()?;
        quota.storage.check(tenant, &self.store.tenants).await?;
        let size = input.as_str().len();
        let mut charge = quota.request_charge();
        // A submitted script is held as text and as a section, by this run alone.
        let script =
            pack.component().script.as_ref().filter(|_| pack.source() == PackSource::Submitted);
        charge
            .try_add(size + 2 * script.map_or(0, |script| script.size()))
            .map_err(|_| Quota::too_much_held())?;
        quota.share.cpu.check(size, check_input(tenant, node, &input)).await?;
        let account = quota.share.memory.account();
        let config = self.run_config(tenant, pack, writes, has_throwaway_ledger, continued).await?;
        labels.subject = principal.subject().or(labels.subject);
        labels.request_digest = key.as_ref().map(|key| key.digest.clone());

        let run_id = key.as_ref().map_or_else(|| new_run_id(tenant), |key| key.run_id.clone());
        let started_at = now_ms();
        let run = NewRun {
            id: run_id.clone(),
            tenant: tenant.name.clone(),
            user: principal.user.clone(),
            origin: self.kind,
            holder: Uuid::new_v4().to_string(),
            period: self.config.lease,
            labels: Json::of(&labels),
            pack: pack.name().to_owned(),
            node: node.name().to_owned(),
            component: pack.component().clone(),
            first_run_id: config.lineage.as_ref().map(|lineage| lineage.first_run_id.clone()),
            has_newer_terms: !labels.bounds.are_unset() || has_throwaway_ledger,
            created_at: started_at,
            config: Json::of(&config),
            input: input.clone(),
        };
        let execution = Execution {
            run_id: run_id.clone(),
            principal: principal.clone(),
            pack: pack.clone(),
            node: node.name().to_owned(),
            input,
            config,
            started_at,
            trace: labels.trace(),
            bounds: labels.bounds,
            is_resumed: false,
            past: None,
            account: account.clone(),
        };

        // A run is stored before anyone can learn its id.
        let must_store_now = !is_awaited || key.is_some() || self.is_observed;
        let (report, inserted) = oneshot::channel();
        let handle = RunHandle::starting(&self.store, run, &account);
        let held = self.held.clone();
        let executor = self.executor.clone();
        let task = async move {
            let _held = (place, charge);
            if must_store_now {
                let inserted = handle.store_now().await;
                let is_new = matches!(inserted, Ok(Inserted::New));
                let _ = report.send(inserted);
                if !is_new {
                    return Err(error!(Busy, "the run was not started by this request"));
                }
            }
            let execute = Box::pin(async {
                let turn = executor.turn(&execution.principal, &execution.pack, None).await?;
                executor.execute(execution, turn, &handle).await
            });
            held.hold(&handle, execute).await
        };
        let task = self.shutdown.try_spawn(task.instrument(run_span(
            &run_id,
            pack.name(),
            node.name(),
        )))?;
        if must_store_now
            && let Inserted::Existing(earlier) =
                inserted.await.map_err(|why| error!(Internal, "{why}"))??
        {
            key.ok_or_else(|| error!(Internal, "two runs were given one id"))?.check(&earlier)?;
            return Ok(Started { run_id, execution: None });
        }
        Ok(Started { run_id, execution: Some(task) })
    }

    async fn run_config(
        &self,
        tenant: &Tenant,
        pack: &Pack,
        writes: Writes,
        has_throwaway_ledger: bool,
        continued: Option<Continued>,
    ) -> Result<RunConfig> {
        let settings = pack.settings_of(tenant).await?;
        let mut added_servers = self.config.added_servers.clone();
        added_servers.retain(|id| tenant.grant(id).is_some());
        Ok(RunConfig {
            settings: settings.to_string(),
            limits: tenant.limits,
            seed: continued.as_ref().map_or_else(rand::random, |continued| continued.seed),
            writes,
            has_throwaway_ledger,
            added_servers,
            repointed_servers: self.config.repointed_servers.clone(),
            pack_source: Some(pack.source()),
            is_script: pack.component().script.is_some(),
            lineage: continued.map(|continued| continued.lineage),
        })
    }
}

/// Fails unless a run of the node could start on it.
pub(crate) async fn check_input(tenant: &Tenant, node: &Node, input: &Json) -> Result<()> {
    if input.as_str().len() > tenant.limits.output_size {
        return Err(error!(Invalid, "the input is larger than `limits.output_size`"));
    }
    let checked = node.check_input(input).await;
    checked.map_err(|why| {
        error!(Invalid, "the input fails the schema of node `{}` {why}", node.name())
    })
}
