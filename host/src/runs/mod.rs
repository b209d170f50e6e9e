//! A run's life: admit, lease, execute, wait, resume, finish.

mod admit;
mod execute;
mod interrupt;
mod quota;
mod record;
mod replay;
mod takeover;
mod wait;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub(crate) use admit::{Labels, RequestKey, Started, Submission};
pub use interrupt::{Decision, Interrupt};
pub(crate) use record::History;
pub use record::{CallRecord, Run, RunDetails, RunSummary};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::broker::{Broker, Caller0, Past, Session};
use crate::calls::{Answer, Halt, Request, ToolCall, Writes};
use crate::config::{Config, Limits};
use crate::error::{Result, error};
use crate::json::Json;
use crate::packs::{Loader, Trust};
use crate::store::{Store, Tx};
use crate::tenants::Tenant;
use crate::time::now_ms;

/// The origin of the runs that any serving host may resume.
pub(crate) const SERVICE: &str = "service";

pub(crate) struct Runner {
    pub config: Arc<Config>,
    pub store: Arc<Store>,
    pub broker: Arc<Broker>,
    pub loader: Loader,
    /// What kind of host this is. A run is resumed only by the kind that admitted it.
    pub origin: &'static str,
    pub quotas: quota::Quotas,
    /// The runs whose lease this process holds, each with what stops it.
    pub held: Mutex<HashMap<String, CancellationToken>>,
    /// Says that a parked run may be due, so that it is not left until the next look.
    pub woken: tokio::sync::Notify,
}

/// What admission fixes beside the component and the input.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Terms {
    /// JSON text.
    settings: String,
    limits: Limits,
    seed: [u8; 32],
    writes: Writes,
    /// Only their ids, since a URL or a command may hold a secret.
    added_servers: Vec<String>,
    repointed_servers: Vec<String>,
}

/// The component of a service's run may be an upload.
pub(super) fn trust_of(origin: &str) -> Trust {
    if origin == SERVICE { Trust::Tenant } else { Trust::Operator }
}

impl Runner {
    /// What a stored run is executed again from: its terms, its input and its journal.
    async fn recorded(&self, run_id: &str) -> Result<(Terms, Json, Past)> {
        let id = run_id.to_owned();
        let read = move |tx: Tx| async move {
            Ok((
                tx.run_payloads(&id).await?,
                Past { entries: tx.journal(&id).await?, waits: tx.waits_of_run(&id).await? },
            ))
        };
        let (payloads, past) = self.store.read(read).await?;
        let terms = payloads
            .terms
            .parse()
            .map_err(|why| error!(Store, "the run's stored terms cannot be read: {why}"))?;
        Ok((terms, payloads.input, past))
    }

    /// One call, on the same path as a pack's. It is no run, and has no journal.
    pub(crate) async fn call(
        self: &Arc<Self>,
        tenant: Arc<Tenant>,
        call: ToolCall,
        writes: Writes,
    ) -> Result<Answer> {
        let (run_id, limits) = (new_id(&tenant), tenant.limits);
        let scope = Caller0 {
            run_id,
            tenant,
            limits,
            servers: None,
            missing_servers: Vec::new(),
            traceparent: None,
            writes,
            started_at: now_ms(),
            resumed: false,
        };
        let session = Session::new(self.broker.clone(), scope, None);
        let stopped = async {
            self.broker.stop.cancelled().await;
            // A write in flight is seen through, since nothing else would show its answer.
            if !session.writes.is_empty() {
                std::future::pending::<()>().await;
            }
        };
        let step = tokio::select! {
            step = session.step(vec![Request::CallTool(call)]) => step,
            () = stopped => Err(error!(Stopped, "the call was interrupted").into()),
        };
        match step {
            Ok(mut answers) => {
                answers.pop().ok_or_else(|| error!(Internal, "the call went unanswered"))
            }
            Err(Halt::Interrupted(why)) => Err(why),
            Err(Halt::Waiting(_)) => Err(error!(Internal, "a direct call has nothing to wait for")),
            Err(Halt::Failed(why)) => Err(error!(Invalid, "{}", why.message)),
        }
    }

    /// Goes on even if the caller stops waiting, so that no run is left half done by a dropped future.
    fn detach<F>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<JoinHandle<Result<Run>>>
    where
        F: Future<Output = Result<Run>> + Send + 'static,
    {
        if self.broker.stop.is_cancelled() {
            return Err(error!(Stopped, "the host is shutting down"));
        }
        Ok(self.broker.tasks.spawn(work(self.clone())))
    }
}

/// Ids rise with time, which keeps the index compact.
pub(super) fn new_id(tenant: &Tenant) -> String {
    format!("{}/{}", tenant.name, uuid::Uuid::now_v7().simple())
}
