//! [`Probe`]: finds out whether a server works just now. It trusts no earlier answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, Shared};
use tokio_util::task::AbortOnDropHandle;

use super::binding::{BindingProblem, verify};
use super::pin::ServerPin;
use crate::mcp::{CallContext, Client, McpError};
use crate::sync::lock;

/// How long a caller waits. The probe goes on for the server's `timeout`, for the next caller.
const PATIENCE: Duration = Duration::from_secs(5);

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
    verdict: Shared<BoxFuture<'static, (Verdict, Duration)>>,
    /// What to say until it has ended.
    meanwhile: ServerProblem,
}

impl Probe {
    /// `start` makes the exchange, unless one is under way.
    pub(super) async fn run(&self, start: impl FnOnce() -> BoxFuture<'static, Verdict>) -> Verdict {
        let latest = {
            let mut latest = lock(&self.0);
            let mut meanwhile = ServerProblem::Slow;
            latest.take_if(|probe| match probe.verdict.clone().now_or_never() {
                // No caller stayed for this failure, and none would stay for the next.
                Some((Err(problem), took)) if took > PATIENCE => {
                    meanwhile = problem;
                    true
                }
                ended => ended.is_some(),
            });
            latest.get_or_insert_with(|| Latest { verdict: spawn(start()), meanwhile }).clone()
        };
        match tokio::time::timeout(PATIENCE, latest.verdict).await {
            Ok((verdict, _)) => verdict,
            Err(_) => Err(latest.meanwhile),
        }
    }
}

fn spawn(exchange: BoxFuture<'static, Verdict>) -> Shared<BoxFuture<'static, (Verdict, Duration)>> {
    let start = std::time::Instant::now();
    let task =
        AbortOnDropHandle::new(tokio::spawn(async move { (exchange.await, start.elapsed()) }));
    let broken = |why: tokio::task::JoinError| {
        (Err(ServerProblem::Unreachable(why.to_string())), Duration::ZERO)
    };
    task.map(move |ended| ended.unwrap_or_else(broken)).boxed().shared()
}

/// A listing is the test, since the catalog needs one and nothing on the way keeps it.
pub(super) async fn list_tools(client: Arc<Client>) -> Verdict {
    let context = || CallContext::within(client.server.timeout);
    let connection = client.connect(&context()).await.map_err(|why| match why {
        McpError::Unsupported { .. } => ServerProblem::Incompatible(why.to_string()),
        _ => ServerProblem::Unreachable(why.to_string()),
    })?;
    match client.list_all(&context()).await {
        Ok(_) => Ok(()),
        Err(McpError::Rpc(_)) if !connection.offers_tools => Ok(()),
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
