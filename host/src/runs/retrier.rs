//! [`Retrier`]: starts a new run that continues a failed or cancelled one.

use std::sync::Arc;
use std::time::Duration;

use super::config::RunConfig;
use super::labels::Labels;
use super::lineage::{Lineage, find_if_stored, retry_id};
use super::request_key::RequestKey;
use super::resumer::Resumer;
use super::retry_plan::RetryPlan;
use super::starter::{Continued, Started, Starter, Submission};
use crate::broker::{Heritage, missing_server};
use crate::calls::{Halt, Writes};
use crate::config::Config;
use crate::error::{Result, error};
use crate::json::Json;
use crate::ledger::ChainWrites;
use crate::packs::Pack;
use crate::share::Account;
use crate::store::{RunRow, Store};
use crate::tenants::{PackSource, Principal};
use crate::time::millis;

/// A retry reads the journals of all the runs before it.
const MAX_CHAIN_LENGTH: usize = 100;
/// A run this close to being purged could be gone before its retry is stored.
const PURGE_MARGIN: Duration = Duration::from_secs(60);

pub(crate) struct Retrier {
    pub config: Arc<Config>,
    pub store: Store,
    pub starter: Arc<Starter>,
    pub resumer: Arc<Resumer>,
}

/// A request to retry a run.
#[derive(Default)]
pub(crate) struct RetryRequest {
    /// Runs in place of the earlier run's pack.
    pub pack: Option<Pack>,
    /// In place of the earlier run's node and input.
    pub node: Option<String>,
    pub input: Option<Json>,
    pub labels: Labels,
    /// A caller's name for the request, with the request's body.
    pub key: Option<(String, Json)>,
}

impl Retrier {
    /// The retry's writes are under the earlier run's guard, or under `writes` if that is stricter.
    pub(crate) async fn start(
        &self,
        principal: &Principal,
        writes: Writes,
        earlier: RunRow,
        request: RetryRequest,
    ) -> Result<Started> {
        let key = RequestKey::of_retry(&earlier.id, request.key.as_ref());
        if let Some(started) = self.starter.started_before(&principal.tenant, &key).await? {
            return Ok(started);
        }
        self.check_retryable(&earlier)?;
        let config = RunConfig::read(&self.store.runs.config(&earlier).await?)?;
        if let Some(id) = config.missing_servers(&self.config, &principal.tenant).first() {
            return Err(missing_server(id));
        }
        check_replacements(principal, &earlier, &config, &request)?;
        let Labels { tags, metadata, configurable, bounds, workflow_id, .. } = Labels::of(&earlier);
        let mut labels = Labels { tags, metadata, configurable, bounds, ..request.labels };
        if request.pack.is_none() {
            labels.workflow_id = workflow_id;
        }
        let pack = match request.pack {
            Some(pack) => pack,
            None => self.resumer.load_pack(&earlier, &config).await?,
        };
        let node = match request.node {
            Some(node) => node,
            None => pack
                .node(Some(&earlier.node))
                .or_else(|why| pack.node(None).or(Err(why)))?
                .name()
                .into(),
        };
        let input = match request.input {
            Some(input) => input,
            None => self.store.runs.input(&earlier).await?,
        };
        let submission = Submission {
            input,
            labels,
            key: Some(key),
            is_awaited: true,
            has_throwaway_ledger: config.has_throwaway_ledger,
            continued: Some(Continued {
                lineage: next_lineage(&earlier, &config)?,
                seed: config.seed,
            }),
        };
        let principal = Principal { user: earlier.user, ..principal.clone() };
        self.starter
            .start(&principal, writes.stricter(config.writes), &pack, &node, submission)
            .await
    }

    pub(crate) async fn plan(&self, run: RunRow, account: &Arc<Account>) -> Result<RetryPlan> {
        self.check_retryable(&run)?;
        let retry = find_if_stored(&self.store.runs, &run.tenant, &retry_id(&run.id)).await?;
        let retried_as = retry.map(|retry| retry.id);
        Ok(RetryPlan::new(&self.chain_writes(run, account).await?, retried_as))
    }

    /// The writes of a run, after those of the runs that it retries.
    pub(crate) async fn chain_writes(
        &self,
        run: RunRow,
        account: &Arc<Account>,
    ) -> Result<ChainWrites> {
        let config = RunConfig::read(&self.store.runs.config(&run).await?)?;
        let mut runs = match &config.lineage {
            Some(lineage) => {
                lineage.read_earlier_runs(&self.store, &run.tenant).await?.unwrap_or_default()
            }
            None => Vec::new(),
        };
        runs.push(run);
        let heritage = Heritage::read(&self.store, runs, account).await;
        Ok(heritage.map_err(Halt::into_error)?.writes)
    }

    fn check_retryable(&self, run: &RunRow) -> Result<()> {
        let id = &run.id;
        if !run.status().is_retryable() {
            let status = run.status().as_str();
            return Err(error!(
                Conflict,
                "run {id} is {status}; only a failed or cancelled run can be retried"
            ));
        }
        run.check_readable()?;
        let age = run.now.saturating_sub(run.lifecycle.finished_at().unwrap_or(run.now));
        let is_due =
            |retention: Duration| age > millis(retention - PURGE_MARGIN.min(retention / 10));
        if self.config.retention.is_some_and(is_due) {
            return Err(error!(
                Conflict,
                "run {id} is past `retention`, so what it wrote may be forgotten; start a new run"
            ));
        }
        Ok(())
    }
}

/// A retry has its chain's seed and answers, which must not pass between one author's code and another's.
fn check_replacements(
    principal: &Principal,
    earlier: &RunRow,
    config: &RunConfig,
    request: &RetryRequest,
) -> Result<()> {
    let RunRow { id, pack: name, .. } = earlier;
    let is_submitted =
        request.pack.as_ref().is_some_and(|pack| pack.source() == PackSource::Submitted);
    if (is_submitted || request.input.is_some()) && !earlier.is_submitted() {
        return Err(error!(
            Invalid,
            "code and input are replaced only for a submitted script, and run {id} is of the pack `{name}`"
        ));
    }
    let is_another = |pack: &Pack| {
        pack.name() != name
            || config.pack_source.is_some_and(|source| !source.has_same_owner(pack.source()))
    };
    if !principal.is_operator() && request.pack.as_ref().is_some_and(is_another) {
        return Err(error!(
            Invalid,
            "run {id} is of the pack `{name}`, and only a version of that can continue it"
        ));
    }
    Ok(())
}

fn next_lineage(earlier: &RunRow, config: &RunConfig) -> Result<Lineage> {
    let own = Lineage {
        first_run_id: earlier.id.clone(),
        first_started_at: earlier.created_at,
        first_pack: earlier.pack.clone(),
        earlier_runs: 0,
    };
    let mut lineage = config.lineage.clone().unwrap_or(own);
    lineage.earlier_runs += 1;
    if lineage.earlier_runs >= MAX_CHAIN_LENGTH {
        return Err(error!(
            Conflict,
            "a run and its retries are at most {MAX_CHAIN_LENGTH}; start a new run that leaves out what was written"
        ));
    }
    Ok(lineage)
}
