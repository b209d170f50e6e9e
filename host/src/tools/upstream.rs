//! One server as one tenant reaches it, or one user where each has a login. Nothing in here is
//! shared between those.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hashlink::LruCache;
use sha2::{Digest, Sha256};

use super::binding::Binding;
use super::listing_cache::ListingCache;
use super::lock::Pins;
use crate::calls::{Health, HealthState};
use crate::config::{Endpoint, Server, without_secrets};
use crate::mcp::{Account, Client, ClientResources, Fault, LoginSource, health_of};
use crate::sync::lock;
use crate::tenants::Principal;

pub(crate) struct Upstream {
    pub client: Arc<Client>,
    /// Set for a strict server.
    pub binding: Option<Binding>,
    /// SHA-256 of the server's origin, by which events name it.
    pub peer_digest: String,
    pub(super) listing: ListingCache,
}

impl Upstream {
    /// Fails unless its login, if it has one, is good for a request.
    pub(crate) async fn check_login(&self) -> Result<(), Fault> {
        if self.client.check_login().await? == Account::Changed {
            self.listing.forget();
        }
        Ok(())
    }

    /// Without a login that it needs, it is unreachable, whatever was known of it before.
    pub(crate) async fn health(&self) -> Health {
        match self.check_login().await {
            Ok(()) => health_of(&self.client).await,
            Err(_) => Health { state: HealthState::Unreachable, discover: None },
        }
    }
}

/// Where logins are kept.
pub(crate) trait LoginSources: Send + Sync {
    /// `None` if nobody can log in to the server.
    fn source(&self, principal: &Principal, server: &Arc<Server>) -> Option<Arc<dyn LoginSource>>;
}

pub(crate) struct Upstreams {
    resources: Arc<ClientResources>,
    pins: Pins,
    logins: Arc<dyn LoginSources>,
    /// By tenant and server id.
    known: Mutex<HashMap<(String, String), TenantsServer>>,
}

struct TenantsServer {
    own: Arc<Upstream>,
    /// Those of the users who called last. Calls in flight keep one that has made room.
    by_user: LruCache<String, Arc<Upstream>>,
}

impl Upstreams {
    pub(crate) fn new(
        resources: Arc<ClientResources>,
        pins: Pins,
        logins: Arc<dyn LoginSources>,
    ) -> Self {
        Self { resources, pins, logins, known: Mutex::default() }
    }

    pub(crate) fn get(&self, principal: &Principal, server: &Arc<Server>) -> Arc<Upstream> {
        let mut known = lock(&self.known);
        let key = (principal.tenant.name.clone(), server.id.clone());
        // A platform has changed the tenant's grant. Calls in flight keep what they have.
        if known.get(&key).is_some_and(|old| !Arc::ptr_eq(&old.own.client.server, server)) {
            known.remove(&key);
        }
        let TenantsServer { own, by_user } = known.entry(key).or_insert_with(|| {
            let tenant = Principal::in_process(principal.tenant.clone());
            TenantsServer {
                own: self.upstream(self.new_client(&tenant, server)),
                by_user: LruCache::new(server.max_user_clients),
            }
        });
        let Some(user) = principal.user_on(server) else { return own.clone() };
        if let Some(upstream) = by_user.get(user) {
            return upstream.clone();
        }
        let upstream =
            self.upstream(self.new_client(principal, server).sharing_room_with(&own.client));
        by_user.insert(user.to_owned(), upstream.clone());
        upstream
    }

    fn upstream(&self, client: Client) -> Arc<Upstream> {
        let client = Arc::new(client);
        let server = &client.server;
        let binding = server
            .profile
            .requires_pin
            .then(|| Binding::new(client.clone(), self.pins.server(&server.id)));
        let origin = match &server.endpoint {
            Endpoint::Http(http) => without_secrets(&http.url),
            Endpoint::Stdio(_) => format!("stdio:{}", server.id),
            Endpoint::Provider => format!("provider:{}", server.id),
        };
        let peer_digest = hex::encode(Sha256::digest(origin));
        Arc::new(Upstream { client, binding, peer_digest, listing: ListingCache::default() })
    }

    /// A client that shares no connection with the principal's calls.
    pub(crate) fn new_client(&self, principal: &Principal, server: &Arc<Server>) -> Client {
        let login = self.logins.source(principal, server);
        Client::new(server.clone(), &principal.tenant.name, login, self.resources.clone())
    }

    /// Ends every session, child process and background verification.
    pub(crate) async fn shutdown(&self) {
        lock(&self.known).clear();
        self.resources.shutdown().await;
    }
}
