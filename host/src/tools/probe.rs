//! [`Probe`]: finds out whether a server works just now. It trusts no cache.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use tokio::task::JoinError;
use tokio_util::task::AbortOnDropHandle;

use super::binding::{BindingProblem, verify};
use super::pin::ServerPin;
use crate::mcp::{CallContext, Client, McpError};
use crate::sync::lock;

/// How long a caller waits. The probe goes on for the server's `timeout`, for the next caller.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a verdict that came too late for its own caller may be given to the next.
const LATE_VERDICT_TIME: Duration = Duration::from_secs(60);

/// Why a server is not known to work. Each text has the cause and the fix, and is the operator's,
/// since it may hold an address or a process's stderr.
#[derive(Clone, Debug)]
pub(crate) enum ServerProblem {
    /// It has not answered yet, but its `timeout` has not passed.
    Slow,
    Unreachable(String),
    /// It answers, but not as it must.
    Incompatible(String),
    /// It is strict, and has no pin or differs from it.
    Unpinned(String),
}

impl ServerProblem {
    pub(super) fn of_binding(problem: &BindingProblem, server_id: &str) -> Self {
        let text = problem.with_fix(server_id);
        match problem {
            BindingProblem::Down(_) => Self::Unreachable(text),
            BindingProblem::Rejected(_) => Self::Incompatible(text),
            BindingProblem::NotPinned | BindingProblem::Drifted(_) => Self::Unpinned(text),
        }
    }
}

type Verdict = Result<(), ServerProblem>;

/// The latest probe of one server. Whoever asks while it is under way shares it.
#[derive(Default)]
pub(super) struct Probe(Mutex<Option<Latest>>);

#[derive(Clone)]
struct Latest {
    started: Instant,
    ended: Shared<BoxFuture<'static, Ended>>,
    /// The probe before it, if that outlasted its callers' patience, as this one then may too.
    late_one_before: Option<Ended>,
}

#[derive(Clone)]
struct Ended {
    verdict: Verdict,
    took: Duration,
    at: Instant,
}

impl Probe {
    /// `start` makes the exchange, unless one is under way.
    pub(super) async fn run(&self, start: impl FnOnce() -> BoxFuture<'static, Verdict>) -> Verdict {
        let latest = {
            let mut latest = lock(&self.0);
            let before = latest.as_ref().and_then(|probe| probe.ended.clone().now_or_never());
            latest.take_if(|_| before.is_some());
            let late =
                before.filter(|it| it.took > PATIENCE && it.at.elapsed() < LATE_VERDICT_TIME);
            latest.get_or_insert_with(|| Latest::spawn(start(), late)).clone()
        };
        if let Ok(ended) = tokio::time::timeout(PATIENCE, latest.ended).await {
            return ended.verdict;
        }
        let is_as_before = |before: &Ended| latest.started.elapsed() < before.took * 2;
        let late = latest.late_one_before.filter(is_as_before);
        late.map_or(Err(ServerProblem::Slow), |before| before.verdict)
    }
}

impl Latest {
    fn spawn(exchange: BoxFuture<'static, Verdict>, late_one_before: Option<Ended>) -> Self {
        let started = Instant::now();
        let end = move |verdict| Ended { verdict, took: started.elapsed(), at: Instant::now() };
        let task = AbortOnDropHandle::new(tokio::spawn(exchange.map(end)));
        let broken = move |why: JoinError| end(Err(ServerProblem::Unreachable(why.to_string())));
        let ended = task.map(move |ended| ended.unwrap_or_else(broken)).boxed().shared();
        Self { started, ended, late_one_before }
    }
}

/// A listing is the test, since the catalog needs one and nothing on the way keeps it.
pub(super) async fn list_tools(client: Arc<Client>) -> Verdict {
    let context = || CallContext::within(client.server.timeout);
    let connection = client.connect(&context()).await.map_err(|why| match why {
        McpError::Unsupported { .. } => ServerProblem::Incompatible(why.to_string()),
        _ => ServerProblem::Unreachable(why.to_string()),
    })?;
    match client.list_offered(&connection, &context()).await {
        Ok(_) => Ok(()),
        Err(why) => Err(ServerProblem::Unreachable(format!("its tools cannot be listed: {why}"))),
    }
}

/// `client` must be one that no call uses, since this connects anew.
pub(super) async fn compare_with_pin(client: Client, pin: Option<Arc<ServerPin>>) -> Verdict {
    let compared = match pin {
        Some(pin) => verify(&client, &pin).await.map(drop),
        None => Err(BindingProblem::NotPinned),
    };
    compared.map_err(|why| ServerProblem::of_binding(&why, &client.server.id))
}
