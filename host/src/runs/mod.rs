//! A run's life: admit, lease, execute, resume, finish.

mod execute;
mod record;
mod takeover;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use record::{CallRecord, LogLine, Run, RunDetails, RunSummary};

use crate::base::call::{Answer, Halt, Request, ToolCall};
use crate::base::error::{Result, error};
use crate::base::json::Json;
use crate::base::now_ms;
use crate::broker::{Broker, JOURNAL_VERSION, Scope, Session};
use crate::config::{Config, Limits};
use crate::packs::{Loader, Node, Pack};
use crate::store::{Lease, NewRun, Store};
use crate::tenants::Tenant;
use execute::Execution;

pub(crate) struct Runner {
    pub config: Arc<Config>,
    pub store: Arc<Store>,
    pub broker: Arc<Broker>,
    pub loader: Loader,
    /// What kind of host this is. A run is resumed only by the kind that admitted it.
    pub origin: &'static str,
}

/// What admission fixes beside the component and the input.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Terms {
    /// JSON text.
    settings: String,
    limits: Limits,
    seed: [u8; 32],
    /// Only their ids, since a URL or a command may hold a secret.
    ad_hoc_servers: Vec<String>,
}

impl Runner {
    pub(crate) async fn run(
        self: &Arc<Self>,
        tenant: Arc<Tenant>,
        pack: &Pack,
        node: &Node,
        input: Json,
    ) -> Result<Run> {
        if input.as_str().len() > tenant.limits.output_size {
            return Err(error!(Invalid, "the input is larger than `limits.output_size`"));
        }
        let checked = node.check_input(&input).await;
        checked.map_err(|why| {
            error!(Invalid, "the input fails the schema of node `{}` {why}", node.name())
        })?;
        let settings = tenant.settings_for(pack.name());
        pack.check_settings(&settings).await?;
        let terms = Terms {
            settings: settings.to_string(),
            limits: tenant.limits,
            seed: rand::random(),
            ad_hoc_servers: self.config.added_servers.clone(),
        };
        let row = NewRun {
            id: new_id(&tenant),
            tenant: tenant.name.clone(),
            origin: self.origin,
            pack: pack.name().to_owned(),
            node: node.name().to_owned(),
            digest: pack.digest().to_owned(),
            component: pack.bytes(),
            journal_version: JOURNAL_VERSION,
            created_at: now_ms(),
            terms: Json::of(&terms),
            input: input.clone(),
        };
        let execution = Execution {
            lease: Lease { run_id: row.id.clone(), epoch: 1 },
            tenant,
            pack: pack.clone(),
            node: row.node.clone(),
            input,
            terms,
            started_at: row.created_at,
            past: Vec::new(),
        };
        self.detached(|runner| async move {
            let lease = runner.config.lease;
            runner.store.write(move |tx| async move { tx.insert_run(&row, lease).await }).await?;
            let lease = execution.lease.clone();
            runner.holding(&lease, runner.execute(execution)).await
        })
        .await
    }

    /// One call, on the same path as a pack's. It is no run, and has no journal.
    pub(crate) async fn call(
        self: &Arc<Self>,
        tenant: Arc<Tenant>,
        call: ToolCall,
    ) -> Result<Answer> {
        let (run_id, limits) = (new_id(&tenant), tenant.limits);
        let scope = Scope {
            run_id,
            tenant,
            limits,
            servers: None,
            ad_hoc_servers: Vec::new(),
            started_at: now_ms(),
            resumed: false,
        };
        let session = Session::new(self.broker.clone(), scope, None);
        let step =
            self.broker.stop.run_until_cancelled(session.step(vec![Request::CallTool(call)])).await;
        match step.ok_or_else(|| error!(Stopped, "the call was interrupted"))? {
            Ok(mut answers) => {
                answers.pop().ok_or_else(|| error!(Internal, "the call went unanswered"))
            }
            Err(Halt::Interrupted(why)) => Err(why),
            Err(Halt::Failed(why)) => Err(error!(Invalid, "{}", why.message)),
        }
    }

    /// Goes on even if the caller stops waiting, so that no run is left half done by a dropped future.
    async fn detached<F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F) -> Result<Run>
    where
        F: Future<Output = Result<Run>> + Send + 'static,
    {
        if self.broker.stop.is_cancelled() {
            return Err(error!(Stopped, "the host is shutting down"));
        }
        self.broker.tasks.spawn(work(self.clone())).await?
    }
}

/// Ids rise with time, which orders listings and keeps the index compact.
fn new_id(tenant: &Tenant) -> String {
    format!("{}/{}", tenant.name, uuid::Uuid::now_v7().simple())
}
