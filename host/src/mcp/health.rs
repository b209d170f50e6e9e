//! `server-health`, as RFC 0204 §A.6 defines it.

use std::sync::Arc;

use super::client::Client;
use super::connection::{Connection, Discovery};
use super::context::CallContext;
use super::fault::{Delivery, McpError};
use super::negotiate::offers_modern;
use crate::calls::{Health, HealthState};
use crate::config::Revision;
use crate::json::Json;
use crate::sync::lock;

/// Judges by an exchange no older than the server's `ttlMs`. A failure is never kept.
pub(crate) async fn health_of(client: &Client) -> Health {
    let (state, discover) = match probe(client, &CallContext::within(client.server.timeout)).await {
        Ok(discover) => (HealthState::Reachable, discover),
        Err(McpError::Unsupported { discover: discover @ Some(_), .. }) => {
            (HealthState::Incompatible, discover)
        }
        Err(why) => {
            tracing::warn!(server = client.server.id, "{why}");
            (HealthState::Unreachable, None)
        }
    };
    Health { state, discover }
}

async fn probe(client: &Client, context: &CallContext) -> Result<Option<Json>, McpError> {
    if let Some(connection) = client.connection().filter(|connection| !connection.link.is_closed())
    {
        match probe_on(client, &connection, context).await {
            // The server is there but has changed, and a new handshake will say how.
            Err(error) if client.server.profile.renegotiates && answered(&error) => {
                client.forget(&connection)
            }
            outcome => return outcome,
        }
    }
    let connection = client.connect(context).await?;
    Ok(lock(&connection.discovery).as_ref().map(|discovery| discovery.result.clone()))
}

async fn probe_on(
    client: &Client,
    connection: &Arc<Connection>,
    context: &CallContext,
) -> Result<Option<Json>, McpError> {
    let known = lock(&connection.discovery).clone();
    if let Some(discovery) = known.filter(Discovery::is_fresh) {
        return Ok(Some(discovery.result));
    }
    match connection.link.exchange(&client.requests.probe(connection.revision), context).await {
        Ok(result) if connection.revision == Revision::MODERN => {
            let offered = result.field::<Vec<String>>("supportedVersions");
            if !offered.as_deref().is_some_and(offers_modern) {
                let message = "it no longer speaks the revision that was agreed".into();
                return Err(McpError::Unsupported { message, discover: offered.map(|_| result) });
            }
            *lock(&connection.discovery) = Some(Discovery::new(result.clone()));
            Ok(Some(result))
        }
        Ok(_) => Ok(None),
        // An old server that has no `ping` has still answered.
        Err(McpError::Rpc(error))
            if connection.revision < Revision::MODERN
                && error.addressed
                && error.http_status.is_none_or(|status| status < 300) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn answered(error: &McpError) -> bool {
    !matches!(error, McpError::Fault(fault) if fault.delivery != Delivery::TurnedAway)
}
