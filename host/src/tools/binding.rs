//! Verifies a strict server against its pin, once.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::pin::{PinnedTool, ServerPin};
use crate::mcp::{CallContext, Client, Listing, McpError, ServerInfo};
use crate::time::Backoff;

/// Faults that the same server would commit again, so that waiting would not help.
const LASTING: [&str; 4] =
    ["sse-rejected", "session-rejected", "redirect-rejected", "listing-too-large"];

/// Why a strict server cannot be called.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum BindingProblem {
    #[error("it has no entry in packhost.lock")]
    NotPinned,
    /// It has not been verified yet, and will be tried again.
    #[error("{0}")]
    Down(McpError),
    /// It does what the profile rejects.
    #[error("{0}")]
    Rejected(McpError),
    #[error("{0}")]
    Drifted(String),
}

impl BindingProblem {
    /// The problem, and what the operator can do about it.
    pub(crate) fn with_fix(&self, server_id: &str) -> String {
        match self {
            Self::NotPinned => format!("{self}; run `packhost pin {server_id}`"),
            Self::Drifted(_) => format!(
                "it no longer matches its pin: {self}; review the change with `packhost pin {server_id}`"
            ),
            Self::Down(_) | Self::Rejected(_) => self.to_string(),
        }
    }
}

type Verification = Result<Arc<Listing>, BindingProblem>;

pub(crate) struct Binding {
    client: Arc<Client>,
    pin: Option<Arc<ServerPin>>,
    verifier: OnceLock<Verifier>,
    /// A verification that lacks a login is tried again only when it is asked for.
    asked: Arc<Notify>,
    /// What an earlier binding to the same pin found, which stands.
    earlier_drift: Option<String>,
}

/// The task that verifies a server.
struct Verifier {
    /// Its latest verdict, which is `None` until its first try has ended.
    verdicts: watch::Receiver<Option<Verification>>,
    _task: AbortOnDropHandle<()>,
}

impl Binding {
    pub(super) fn new(
        client: Arc<Client>,
        pin: Option<Arc<ServerPin>>,
        earlier_drift: Option<String>,
    ) -> Self {
        Self { client, pin, verifier: OnceLock::new(), asked: Arc::default(), earlier_drift }
    }

    /// How the server differs from its pin, if it has been found to.
    pub(super) fn drift(&self) -> Option<String> {
        match self.verifier.get().and_then(|verifier| verifier.verdicts.borrow().clone()) {
            Some(Err(BindingProblem::Drifted(how))) => Some(how),
            _ => self.earlier_drift.clone(),
        }
    }

    pub(super) fn pin(&self) -> Option<Arc<ServerPin>> {
        self.pin.clone()
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&PinnedTool> {
        self.pin.as_ref()?.tools.get(name)
    }

    /// Starts the verification, which goes on in the background while the server is down.
    pub(crate) fn start(&self) -> Option<watch::Receiver<Option<Verification>>> {
        let pin = self.pin.clone().filter(|_| self.earlier_drift.is_none())?;
        let verifier = self.verifier.get_or_init(|| {
            let (publish, verdicts) = watch::channel(None);
            let work = verify_until_decided(self.client.clone(), pin, publish, self.asked.clone());
            Verifier { verdicts, _task: AbortOnDropHandle::new(tokio::spawn(work)) }
        });
        Some(verifier.verdicts.clone())
    }

    /// The listing that matched the pin. Waits only for the first try.
    pub(crate) async fn verified(&self) -> Verification {
        if let Some(how) = &self.earlier_drift {
            return Err(BindingProblem::Drifted(how.clone()));
        }
        let mut verdicts = self.start().ok_or(BindingProblem::NotPinned)?;
        if verdicts.borrow_and_update().as_ref().is_some_and(lacks_login) {
            self.asked.notify_one();
            let _ = verdicts.changed().await;
        }
        let verdict =
            verdicts.wait_for(Option::is_some).await.ok().and_then(|verdict| verdict.clone());
        verdict.unwrap_or(Err(BindingProblem::NotPinned))
    }
}

fn lacks_login(verdict: &Verification) -> bool {
    matches!(verdict, Err(BindingProblem::Down(error)) if error.needs_login())
}

async fn verify_until_decided(
    client: Arc<Client>,
    pin: Arc<ServerPin>,
    publish: watch::Sender<Option<Verification>>,
    asked: Arc<Notify>,
) {
    let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(10));
    loop {
        let verdict = verify(&client, &pin).await;
        let decided = !matches!(verdict, Err(BindingProblem::Down(_)));
        if let Err(why) = &verdict {
            tracing::info!(server = client.server.id, "it is not bound: {why}");
        }
        let waits_for_login = lacks_login(&verdict);
        publish.send_replace(Some(verdict));
        if decided {
            return;
        } else if waits_for_login {
            asked.notified().await;
        } else {
            backoff.wait().await;
        }
    }
}

pub(super) async fn verify(client: &Client, pin: &ServerPin) -> Verification {
    let (info, listing) = survey(client).await?;
    match pin.drift(&info, &listing) {
        drift if drift.is_empty() => Ok(Arc::new(listing)),
        drift => Err(BindingProblem::Drifted(drift.join("; "))),
    }
}

/// One discovery and one listing, held to the strict profile.
pub(super) async fn survey(client: &Client) -> Result<(ServerInfo, Listing), BindingProblem> {
    let failed = |error: McpError| match &error {
        McpError::Fault(fault) if LASTING.contains(&fault.reason) => {
            BindingProblem::Rejected(error)
        }
        McpError::Unsupported { .. } => BindingProblem::Rejected(error),
        _ => BindingProblem::Down(error),
    };
    let drifted = |why: &str| BindingProblem::Drifted(why.to_owned());
    let context = CallContext::within(client.server.timeout);
    let connection = client.reconnect(&context).await.map_err(failed)?;
    if !connection.offers_tools {
        return Err(drifted("it does not offer the `tools` capability"));
    }
    let info = connection
        .server_info
        .clone()
        .ok_or_else(|| drifted("it does not give its name and version"))?;
    let listing = client.list_all(&context).await.map_err(failed)?;
    match &listing.irregularity {
        Some(irregularity) => Err(drifted(&format!("its list of tools {irregularity}"))),
        None if listing.lacks_cache_hints => {
            Err(drifted("its list of tools has a page with no `ttlMs` or `cacheScope`"))
        }
        None => Ok((info, listing)),
    }
}
