//! Admission: checks a run, fixes its terms, and stores it before its id is given out
//! or any write is sent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::execute::Execution;
use super::record::Run;
use super::{Runner, Terms, new_id};
use crate::broker::{JOURNAL_VERSION, Past};
use crate::calls::Writes;
use crate::error::{Result, error};
use crate::hash::hash_parts;
use crate::json::Json;
use crate::packs::{Node, Pack};
use crate::store::{Lease, NewRun, RunRow, Tx};
use crate::tenants::Tenant;
use crate::time::now_ms;

/// What the caller said about a run, which its snapshot and events repeat.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Labels {
    pub workflow_id: Option<String>,
    /// The name of the API key.
    pub subject: Option<String>,
    pub transport: Option<String>,
    pub tags: Option<Vec<String>>,
    /// JSON text.
    pub metadata: Option<String>,
    /// JSON text.
    pub configurable: Option<String>,
    pub traceparent: Option<String>,
    /// Of the request, if it had an idempotency key.
    pub request_digest: Option<String>,
}

impl Labels {
    pub(crate) fn of(row: &RunRow) -> Self {
        row.labels.parse().unwrap_or_default()
    }
}

/// A caller's name for one request to start a run.
#[derive(Clone)]
pub(crate) struct RequestKey {
    run_id: String,
    digest: String,
}

impl RequestKey {
    /// The run's id is derived from the key, so two hosts cannot both admit it.
    pub(crate) fn new(tenant: &str, endpoint: &str, key: &str, body: &Json) -> Self {
        let id = hash_parts(&[b"request", endpoint.as_bytes(), key.as_bytes()]);
        Self {
            run_id: format!("{tenant}/{}", hex::encode(&id[..16])),
            digest: hex::encode(body.digest()),
        }
    }

    fn check(&self, row: &RunRow) -> Result<()> {
        let is_same = Labels::of(row).request_digest.as_ref() == Some(&self.digest);
        is_same.then_some(()).ok_or_else(|| {
            error!(KeyMismatch, "this Idempotency-Key was used before with another body")
        })
    }
}

/// A request to run a node.
pub(crate) struct Submission {
    pub input: Json,
    pub writes: Writes,
    pub labels: Labels,
    pub key: Option<RequestKey>,
    /// The caller learns the run's id only with its outcome, so its first commit can store it.
    pub is_awaited: bool,
}

impl Submission {
    pub(crate) fn awaited(input: Json, labels: Labels, key: Option<RequestKey>) -> Self {
        Self { input, labels, key, writes: Writes::Send, is_awaited: true }
    }
}

/// A run that is under way.
pub(crate) struct Started {
    pub run_id: String,
    /// `None` if its key had started it before.
    pub outcome: Option<JoinHandle<Result<Run>>>,
}

impl Runner {
    /// The run that this key has already started.
    pub(crate) async fn started_before(
        &self,
        tenant: &Tenant,
        key: &RequestKey,
    ) -> Result<Option<Started>> {
        match self.row(&tenant.name, &key.run_id).await {
            Ok(row) => key.check(&row).map(|()| Some(Started { run_id: row.id, outcome: None })),
            Err(why) if why.kind() == crate::ErrorKind::NotFound => Ok(None),
            Err(why) => Err(why),
        }
    }

    pub(crate) async fn start(
        self: &Arc<Self>,
        tenant: Arc<Tenant>,
        (pack, node): (&Pack, &Node),
        submission: Submission,
    ) -> Result<Started> {
        let Submission { input, writes, mut labels, key, is_awaited } = submission;
        let quota = self.quota(&tenant);
        let place = (quota.admit_run()?, quota.hold_bytes(input.as_str().len())?);
        let terms = Terms { writes, ..self.terms(&tenant, pack, node, &input).await? };
        labels.request_digest = key.as_ref().map(|key| key.digest.clone());
        let run_id = key.as_ref().map_or_else(|| new_id(&tenant), |key| key.run_id.clone());
        let row = Arc::new(NewRun {
            is_stored: false.into(),
            period: self.config.lease,
            id: run_id.clone(),
            tenant: tenant.name.clone(),
            origin: self.origin,
            holder: uuid::Uuid::new_v4().to_string(),
            labels: Json::of(&labels),
            pack: pack.name().to_owned(),
            node: node.name().to_owned(),
            digest: pack.digest().to_owned(),
            component: pack.bytes(),
            journal_version: JOURNAL_VERSION,
            created_at: now_ms(),
            terms: Json::of(&terms),
            input: input.clone(),
        });
        let is_deferred = is_awaited && key.is_none() && self.broker.observer.is_none();
        let lease =
            Lease { admission: is_deferred.then(|| row.clone()), ..Lease::new(run_id.clone(), 1) };
        let (pack, node, started_at) = (pack.clone(), row.node.clone(), row.created_at);
        let execution = Execution {
            lease: lease.clone(),
            tenant,
            pack,
            node,
            input,
            terms,
            started_at,
            traceparent: labels.traceparent,
        };
        if is_deferred {
            let outcome = self.detach(|runner| async move {
                let _place = place;
                runner.holding(&lease, runner.execute(execution, Past::default())).await
            })?;
            return Ok(Started { run_id, outcome: Some(outcome) });
        }
        let (report, admitted) = oneshot::channel();
        let outcome = self.detach(|runner| async move {
            let _place = place;
            let is_new = runner
                .store
                .write_shared(move |tx| async move { insert(&tx, &row, key).await })
                .await;
            let _ = report.send(is_new.clone());
            match is_new? {
                true => runner.holding(&lease, runner.execute(execution, Past::default())).await,
                false => Err(error!(Busy, "another request started the run")),
            }
        })?;
        let is_new = admitted.await.map_err(|why| error!(Internal, "{why}"))??;
        Ok(Started { run_id, outcome: is_new.then_some(outcome) })
    }

    async fn terms(
        &self,
        tenant: &Tenant,
        pack: &Pack,
        node: &Node,
        input: &Json,
    ) -> Result<Terms> {
        if input.as_str().len() > tenant.limits.output_size {
            return Err(error!(Invalid, "the input is larger than `limits.output_size`"));
        }
        let checked = node.check_input(input).await;
        checked.map_err(|why| {
            error!(Invalid, "the input fails the schema of node `{}` {why}", node.name())
        })?;
        let settings = tenant.settings_for(pack.name(), pack.is_upload());
        pack.check_settings(&settings).await?;
        Ok(Terms {
            settings: settings.to_string(),
            limits: tenant.limits,
            seed: rand::random(),
            writes: Writes::Send,
            added_servers: self.config.added_servers.clone(),
            repointed_servers: self.config.repointed_servers.clone(),
        })
    }
}

/// False if another request with the same key came first.
async fn insert(tx: &Tx, run: &NewRun, key: Option<RequestKey>) -> Result<bool> {
    if tx.insert_run(run).await? {
        return Ok(true);
    }
    // It may be our own, from a commit whose reply was lost.
    let existing = tx.run(&run.tenant, &run.id, false).await?;
    key.map_or(Ok(()), |key| key.check(&existing)).map(|()| existing.holder == run.holder)
}
