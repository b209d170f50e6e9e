//! Admission: checks a run, fixes its terms, and stores it before anything happens.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::execute::Execution;
use super::{Run, Runner, Terms, new_id};
use crate::base::error::{Result, error};
use crate::base::json::Json;
use crate::base::wait::Writes;
use crate::base::{hash_parts, now_ms};
use crate::broker::{JOURNAL_VERSION, Past};
use crate::packs::{Node, Pack};
use crate::store::{Lease, NewRun, RunRow, Tx};
use crate::tenants::Tenant;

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

/// A run that is durable.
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
        (input, writes): (Json, Writes),
        mut labels: Labels,
        key: Option<RequestKey>,
    ) -> Result<Started> {
        let quota = self.quota(&tenant);
        let place = (quota.admit_run()?, quota.hold_bytes(input.as_str().len())?);
        let terms = Terms { writes, ..self.terms(&tenant, pack, node, &input).await? };
        labels.request_digest = key.as_ref().map(|key| key.digest.clone());
        let run_id = key.as_ref().map_or_else(|| new_id(&tenant), |key| key.run_id.clone());
        let row = NewRun {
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
        };
        let lease = Lease { run_id: run_id.clone(), epoch: 1 };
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
        let (report, admitted) = oneshot::channel();
        let outcome = self.detach(|runner| async move {
            let (_place, period) = (place, runner.config.lease);
            let is_new = runner
                .store
                .write(move |tx| async move { insert(&tx, &row, key, period).await })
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
async fn insert(
    tx: &Tx,
    run: &NewRun,
    key: Option<RequestKey>,
    lease: std::time::Duration,
) -> Result<bool> {
    if tx.insert_run(run, lease).await? {
        return Ok(true);
    }
    // It may be our own, from a commit whose reply was lost.
    let existing = tx.run(&run.tenant, &run.id, false).await?;
    key.map_or(Ok(()), |key| key.check(&existing)).map(|()| existing.holder == run.holder)
}
