//! One server as one tenant reaches it. Nothing in here is shared between tenants.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use super::binding::Binding;
use super::listing_cache::ListingCache;
use super::lock::Pins;
use crate::config::{Endpoint, Server, without_secrets};
use crate::mcp::{Client, ClientResources};
use crate::sync::lock;

pub(crate) struct Upstream {
    pub client: Arc<Client>,
    /// Set for a strict server.
    pub binding: Option<Binding>,
    /// SHA-256 of the server's origin, by which events name it.
    pub peer_digest: String,
    pub(super) listing: ListingCache,
}

pub(crate) struct Upstreams {
    resources: Arc<ClientResources>,
    pins: Pins,
    /// By tenant and server id.
    known: Mutex<HashMap<(String, String), Arc<Upstream>>>,
}

impl Upstreams {
    pub(crate) fn new(resources: Arc<ClientResources>, pins: Pins) -> Self {
        Self { resources, pins, known: Mutex::default() }
    }

    pub(crate) fn get(&self, tenant: &str, server: &Arc<Server>) -> Arc<Upstream> {
        let mut known = lock(&self.known);
        let key = (tenant.to_owned(), server.id.clone());
        // A platform has changed the tenant's grant. Calls in flight keep what they have.
        if known.get(&key).is_some_and(|old| !Arc::ptr_eq(&old.client.server, server)) {
            known.remove(&key);
        }
        let upstream = known.entry(key).or_insert_with(|| {
            let client = Arc::new(self.new_client(tenant, server));
            let binding = server
                .profile
                .requires_pin
                .then(|| Binding::new(client.clone(), self.pins.server(&server.id)));
            let origin = match &server.endpoint {
                Endpoint::Http(http) => without_secrets(&http.url),
                Endpoint::Stdio(_) => format!("stdio:{}", server.id),
                Endpoint::Provider => format!("provider:{}", server.id),
            };
            Arc::new(Upstream {
                client,
                binding,
                peer_digest: hex::encode(Sha256::digest(origin)),
                listing: ListingCache::default(),
            })
        });
        upstream.clone()
    }

    /// A client that shares no connection with the tenant's calls.
    pub(crate) fn new_client(&self, tenant: &str, server: &Arc<Server>) -> Client {
        Client::new(server.clone(), tenant, self.resources.clone())
    }

    /// Ends every session, child process and background verification.
    pub(crate) async fn shutdown(&self) {
        lock(&self.known).clear();
        self.resources.shutdown().await;
    }
}
