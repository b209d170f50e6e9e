//! Asks a server how to log in, by listing its tools with no token.

use std::sync::{Arc, Mutex};

use crate::config::Server;
use crate::mcp::oauth::Challenge;
use crate::mcp::{
    CallContext, Client, ClientResources, Fault, LoginNeed, LoginSource, LoginToken, Refresh,
    Remedy,
};
use crate::sync::lock;

/// `None` if it refuses nothing, or cannot be reached.
pub(super) async fn challenge_of(
    server: &Arc<Server>,
    tenant: &str,
    resources: &Arc<ClientResources>,
) -> Option<Challenge> {
    let nobody = Arc::new(Nobody::default());
    let client = Client::new(server.clone(), tenant, Some(nobody.clone()), resources.clone());
    let _ = client.list_all(&CallContext::within(server.timeout)).await;
    lock(&nobody.challenge).take()
}

#[derive(Default)]
struct Nobody {
    challenge: Mutex<Option<Challenge>>,
}

#[async_trait::async_trait]
impl LoginSource for Nobody {
    async fn token(&self, _: Refresh) -> Result<Option<LoginToken>, Fault> {
        Ok(None)
    }

    async fn refused(&self, _: Option<&LoginToken>, challenge: Challenge) -> Result<Remedy, Fault> {
        let mut kept = lock(&self.challenge);
        if kept.is_none() || challenge != Challenge::default() {
            *kept = Some(challenge);
        }
        Ok(Remedy::Login(LoginNeed::NoLogin))
    }
}
