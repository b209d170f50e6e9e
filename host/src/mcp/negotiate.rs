//! Finds a revision that both sides speak: by `server/discover`, and failing that by `initialize`.

use std::time::Duration;

use super::connection::{Agreement, Connection};
use super::context::CallContext;
use super::fault::{
    CAPABILITY_MISSING, CREDENTIAL_UNAVAILABLE, Delivery, Fault, HEADER_MISMATCH, McpError,
    RpcError, VERSION_UNSUPPORTED,
};
use super::http::sse::{SseStream, USES_SSE};
use super::link::Link;
use super::transport::Transport;
use super::wire::RequestWriter;
use crate::config::{Endpoint, HttpTransport, Revision, Server};
use crate::json::Json;
use crate::text::shorten;

/// How long silence may last before it is taken for an old server ignoring the probe.
const PROBE_TIME: Duration = Duration::from_secs(5);

pub(super) struct Handshake<'a> {
    pub server: &'a Server,
    pub transport: &'a Transport,
    pub requests: &'a RequestWriter,
    pub context: &'a CallContext,
}

/// What an answer to the probe says about the server.
enum ProbeOutcome {
    Modern(Json),
    /// It understood, and offers these revisions instead.
    Offers(Vec<String>, Option<Json>),
    /// It answered without understanding.
    Legacy,
    /// It crashed, hung or failed, as an old server may and a troubled new one too.
    Inconclusive(McpError),
    /// The failure has nothing to do with revisions.
    Failed(McpError),
}

impl Handshake<'_> {
    /// `was_legacy` skips the probe, which an earlier negotiation showed to be of no use.
    pub(super) async fn run(&self, was_legacy: bool) -> Result<Connection, McpError> {
        let outcome = self.negotiate(was_legacy).await.map_err(McpError::before_call);
        let server = &self.server.id;
        let floor = self.server.minimum_revision.as_str();
        match &outcome {
            Ok(connection) => tracing::info!(
                server,
                floor,
                revision = connection.revision.as_str(),
                "negotiation accepted"
            ),
            Err(why @ McpError::Unsupported { .. }) => {
                tracing::info!(server, floor, "negotiation refused: {why}")
            }
            Err(why) => tracing::info!(server, floor, "negotiation failed: {why}"),
        }
        outcome
    }

    async fn negotiate(&self, was_legacy: bool) -> Result<Connection, McpError> {
        let transport = match &self.server.endpoint {
            Endpoint::Http(http) => http.transport,
            _ => None,
        };
        if transport == Some(HttpTransport::Sse) {
            let stream = self.open_sse(self.context.deadline.left()).await?;
            return self.greet_legacy(stream, Revision::NEWEST_LEGACY, None).await;
        }
        let link = self.transport.open().await?;
        let may_detect = transport.is_none() && link.is_http() && self.may_fall_back();
        let outcome = if was_legacy {
            self.greet_legacy(link, Revision::NEWEST_LEGACY, None).await
        } else {
            self.greet(link).await
        };
        match outcome {
            Err(error) if may_detect && suggests_sse(&error) => {
                let stream = self.open_sse(self.probe_time()).await.map_err(|_| error)?;
                self.greet_legacy(stream, Revision::NEWEST_LEGACY, None).await
            }
            outcome => outcome,
        }
    }

    async fn open_sse(&self, patience: Duration) -> Result<Link, Fault> {
        let Link::Http(session) = self.transport.open().await? else {
            return Err(Fault::not_sent("connect-failed", "it has no URL"));
        };
        Ok(Link::Sse(SseStream::open(session, patience).await?))
    }

    /// Probes, and goes on as the answer suggests.
    async fn greet(&self, link: Link) -> Result<Connection, McpError> {
        let may_fall_back = self.may_fall_back();
        let mut probed = self.probe(&link, may_fall_back).await;
        if self.deserves_second_probe(&probed, &link) {
            probed = self.probe(&link, may_fall_back).await;
        }
        match probed {
            ProbeOutcome::Modern(result) => Ok(Connection::new(link, modern(result))),
            ProbeOutcome::Offers(offered, discover) => match self.best_legacy(&offered) {
                Some(revision) => self.greet_legacy(link, revision, discover).await,
                None => Err(self.unsupported(&offered.join(", "), discover)),
            },
            ProbeOutcome::Legacy if !may_fall_back => {
                Err(self.unsupported("an earlier revision, with `initialize`", None))
            }
            ProbeOutcome::Inconclusive(error) if !may_fall_back => Err(error),
            ProbeOutcome::Inconclusive(error) if error.has_reason("timeout") => {
                self.greet_silent(link).await
            }
            ProbeOutcome::Legacy | ProbeOutcome::Inconclusive(_) => {
                // Some old servers exit when they see a method that they do not know.
                let link = if link.is_closed() { self.transport.open().await? } else { link };
                self.greet_legacy(link, Revision::NEWEST_LEGACY, None).await
            }
            ProbeOutcome::Failed(error) => Err(error),
        }
    }

    /// Silence may be an old server that ignores the probe, or any server that is slow to start.
    async fn greet_silent(&self, link: Link) -> Result<Connection, McpError> {
        let agreement = match self.initialize(&link, Revision::NEWEST_LEGACY, None).await {
            Err(refusal @ McpError::Rpc(_)) => match self.probe(&link, false).await {
                ProbeOutcome::Modern(result) => modern(result),
                _ => return Err(refusal),
            },
            // It has woken, and the probe was the end of it.
            Err(_) if link.is_closed() => {
                let link = self.transport.open().await?;
                return self.greet_legacy(link, Revision::NEWEST_LEGACY, None).await;
            }
            outcome => outcome?,
        };
        Ok(Connection::new(link, agreement))
    }

    async fn greet_legacy(
        &self,
        link: Link,
        offer: Revision,
        discover: Option<Json>,
    ) -> Result<Connection, McpError> {
        let agreement = self.initialize(&link, offer, discover).await?;
        Ok(Connection::new(link, agreement))
    }

    fn may_fall_back(&self) -> bool {
        self.server.minimum_revision < Revision::MODERN
    }

    /// Leaves time to try another way.
    fn probe_time(&self) -> Duration {
        PROBE_TIME.min(self.context.deadline.left() / 2)
    }

    /// One passing failure should not settle a modern server in the old era for good.
    fn deserves_second_probe(&self, probed: &ProbeOutcome, link: &Link) -> bool {
        self.server.profile.renegotiates
            && match probed {
                ProbeOutcome::Offers(offered, _) => offers_modern(offered),
                ProbeOutcome::Inconclusive(error) => {
                    !error.has_reason("timeout") && !error.needs_login() && !link.is_closed()
                }
                _ => false,
            }
    }

    async fn probe(&self, link: &Link, leave_time_to_fall_back: bool) -> ProbeOutcome {
        let left = self.context.deadline.left();
        let context =
            CallContext::within(if leave_time_to_fall_back { self.probe_time() } else { left });
        let error = match link.exchange(&self.requests.probe(Revision::MODERN), &context).await {
            Ok(result) => {
                return match result.field::<Vec<String>>("supportedVersions") {
                    Some(offered) if offers_modern(&offered) => ProbeOutcome::Modern(result),
                    Some(offered) => ProbeOutcome::Offers(offered, Some(result)),
                    None => ProbeOutcome::Legacy,
                };
            }
            Err(error) => error,
        };
        match (&error, error.http_status()) {
            (_, Some(300..=399 | 429)) => ProbeOutcome::Failed(error),
            _ if error.has_reason(CREDENTIAL_UNAVAILABLE) || error.has_reason(USES_SSE) => {
                ProbeOutcome::Failed(error)
            }
            // A gateway may refuse just the methods that it does not know.
            (_, Some(401 | 403)) => ProbeOutcome::Inconclusive(error),
            (McpError::Rpc(rpc), _) if let Some(offered) = offer_in(rpc) => {
                ProbeOutcome::Offers(offered, None)
            }
            (
                McpError::Rpc(RpcError {
                    code: Some(HEADER_MISMATCH | CAPABILITY_MISSING), ..
                }),
                Some(400),
            ) => ProbeOutcome::Failed(error),
            (_, Some(500..)) => ProbeOutcome::Inconclusive(error),
            (McpError::Rpc(_), _) => ProbeOutcome::Legacy,
            (_, Some(400)) => ProbeOutcome::Legacy,
            (McpError::Fault(Fault { delivery: Delivery::NotSent, .. }), _)
                if !link.is_closed() && !error.has_reason("timeout") =>
            {
                ProbeOutcome::Failed(error)
            }
            _ => ProbeOutcome::Inconclusive(error),
        }
    }

    async fn initialize(
        &self,
        link: &Link,
        offer: Revision,
        discover: Option<Json>,
    ) -> Result<Agreement, McpError> {
        let result = match link.exchange(&self.requests.initialize(offer), self.context).await {
            Ok(result) => result,
            // A modern server that was too slow for the probe, or has replaced an old one.
            Err(McpError::Rpc(error)) if let Some(offered) = offer_in(&error) => {
                return match self.probe(link, false).await {
                    ProbeOutcome::Modern(result) => Ok(modern(result)),
                    ProbeOutcome::Inconclusive(error) | ProbeOutcome::Failed(error) => Err(error),
                    _ => Err(self.unsupported(&offered.join(", "), discover)),
                };
            }
            Err(error) => return Err(error),
        };
        let named = result
            .field::<String>("protocolVersion")
            .ok_or_else(|| Fault::malformed("to `initialize` names no revision"))?;
        let agreed = self.best_legacy(std::slice::from_ref(&named));
        // Begun even if it is refused, so that dropping the guard ends it properly.
        let session = link.begin_session(agreed.unwrap_or(offer)).await?;
        let revision = agreed.ok_or_else(|| self.unsupported(&named, discover.clone()))?;
        Ok(Agreement { revision, greeting: result, discover, session })
    }

    fn best_legacy(&self, offered: &[String]) -> Option<Revision> {
        let usable = self.server.minimum_revision..Revision::MODERN;
        offered
            .iter()
            .filter_map(|name| Revision::named(name))
            .filter(|revision| usable.contains(revision))
            .max()
    }

    fn unsupported(&self, offered: &str, discover: Option<Json>) -> McpError {
        let floor = self.server.minimum_revision.as_str();
        let newest = Revision::MODERN.as_str();
        let ours = if self.server.profile.requires_pin {
            format!("the strict profile takes {newest} only")
        } else {
            format!("the host speaks {floor} (its `minimum_revision`) to {newest}")
        };
        McpError::Unsupported {
            message: format!("it speaks {}, and {ours}", shorten(offered, 200)),
            discover,
        }
    }
}

fn modern(discover: Json) -> Agreement {
    let greeting = discover.clone();
    Agreement { revision: Revision::MODERN, greeting, discover: Some(discover), session: None }
}

/// Whether the URL seems to take no POST, as that of an HTTP+SSE server does not.
fn suggests_sse(error: &McpError) -> bool {
    error.has_reason(USES_SSE) || matches!(error.http_status(), Some(400 | 404..=406 | 415 | 501))
}

pub(super) fn offers_modern(offered: &[String]) -> bool {
    offered.iter().any(|name| name == Revision::MODERN.as_str())
}

/// The revisions that a "version not supported" error names.
fn offer_in(error: &RpcError) -> Option<Vec<String>> {
    error
        .json
        .member("data")
        .filter(|_| error.code == Some(VERSION_UNSUPPORTED))?
        .field("supported")
}
