//! Finds a revision that both sides speak: by `server/discover`, and failing that by `initialize`.

use std::time::Duration;

use super::connection::Connection;
use super::context::CallContext;
use super::fault::{
    CAPABILITY_MISSING, Delivery, Fault, HEADER_MISMATCH, McpError, RpcError, VERSION_UNSUPPORTED,
};
use super::link::Link;
use super::transport::Transport;
use super::wire::RequestWriter;
use crate::config::{Revision, Server};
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
        let link = self.transport.open().await?;
        if was_legacy {
            return self.initialize(link, Revision::NEWEST_LEGACY, None).await;
        }
        let may_fall_back = self.server.minimum_revision < Revision::MODERN;
        let mut probed = self.probe(&link, may_fall_back).await;
        if self.deserves_second_probe(&probed, &link) {
            probed = self.probe(&link, may_fall_back).await;
        }
        match probed {
            ProbeOutcome::Modern(result) => Ok(modern(link, result)),
            ProbeOutcome::Offers(offered, discover) => match self.best_legacy(&offered) {
                Some(revision) => self.initialize(link, revision, discover).await,
                None => Err(self.unsupported(&offered.join(", "), discover)),
            },
            ProbeOutcome::Legacy if !may_fall_back => {
                Err(self.unsupported("an earlier revision, with `initialize`", None))
            }
            ProbeOutcome::Inconclusive(error) if !may_fall_back => Err(error),
            // Silence may also be a modern server that is slow to wake.
            ProbeOutcome::Inconclusive(error)
                if error.has_reason("timeout") && matches!(link, Link::Http(_)) =>
            {
                match self.initialize(link, Revision::NEWEST_LEGACY, None).await {
                    Err(refusal @ McpError::Rpc(_)) => {
                        let link = self.transport.open().await?;
                        if let ProbeOutcome::Modern(result) = self.probe(&link, false).await {
                            Ok(modern(link, result))
                        } else {
                            Err(refusal)
                        }
                    }
                    outcome => outcome,
                }
            }
            ProbeOutcome::Legacy | ProbeOutcome::Inconclusive(_) => {
                // Some old servers exit when they see a method that they do not know.
                let link = if link.is_closed() { self.transport.open().await? } else { link };
                self.initialize(link, Revision::NEWEST_LEGACY, None).await
            }
            ProbeOutcome::Failed(error) => Err(error),
        }
    }

    /// One passing failure should not settle a modern server in the old era for good.
    fn deserves_second_probe(&self, probed: &ProbeOutcome, link: &Link) -> bool {
        self.server.profile.renegotiates
            && match probed {
                ProbeOutcome::Offers(offered, _) => offers_modern(offered),
                ProbeOutcome::Inconclusive(error) => {
                    !error.has_reason("timeout") && !link.is_closed()
                }
                _ => false,
            }
    }

    async fn probe(&self, link: &Link, leave_time_to_fall_back: bool) -> ProbeOutcome {
        let left = self.context.deadline.left();
        let context = CallContext::within(if leave_time_to_fall_back {
            PROBE_TIME.min(left / 2)
        } else {
            left
        });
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
            (_, Some(300..=399 | 401 | 403 | 429)) => ProbeOutcome::Failed(error),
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
        link: Link,
        offer: Revision,
        discover: Option<Json>,
    ) -> Result<Connection, McpError> {
        let result = match link.exchange(&self.requests.initialize(offer), self.context).await {
            Ok(result) => result,
            // A modern server that was too slow for the probe, or has replaced an old one.
            Err(McpError::Rpc(error)) if let Some(offered) = offer_in(&error) => {
                return match self.probe(&link, false).await {
                    ProbeOutcome::Modern(result) => Ok(modern(link, result)),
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
        Ok(Connection { _session: session, ..Connection::new(link, revision, &result, discover) })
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

fn modern(link: Link, discover: Json) -> Connection {
    Connection::new(link, Revision::MODERN, &discover, Some(discover.clone()))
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
