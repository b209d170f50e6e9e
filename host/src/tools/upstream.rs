//! One server as one tenant reaches it, or one user where each has a login. Nothing in here is
//! shared between those.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use hashlink::LruCache;
use sha2::{Digest, Sha256};

use super::binding::{Binding, BindingProblem};
use super::listing_cache::ListingCache;
use super::pins::Pins;
use super::probe::{Probe, ServerProblem, compare_with_pin, list_tools};
use crate::calls::{Health, HealthState};
use crate::config::{Endpoint, Server, without_secrets};
use crate::mcp::{Account, Client, ClientResources, Fault, LoginSource, health_of};
use crate::sync::lock;
use crate::tenants::{Principal, Tenant};

pub(crate) struct Upstream {
    pub client: Arc<Client>,
    /// Set for a strict server.
    pub binding: Option<Binding>,
    /// SHA-256 of the server's origin, by which events name it.
    pub peer_digest: Arc<str>,
    pub(super) listing: ListingCache,
    probe: Probe,
}

impl Upstream {
    fn drift(&self) -> Option<String> {
        self.binding.as_ref()?.drift()
    }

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
    pins: Mutex<Pins>,
    logins: Arc<dyn LoginSources>,
    /// By tenant, and then by server id.
    known: Mutex<HashMap<String, HashMap<String, TenantsServer>>>,
}

struct TenantsServer {
    /// As it was last asked for.
    server: Arc<Server>,
    own: Arc<Upstream>,
    /// Those of the users who called last. Calls in flight keep one that has been evicted.
    by_user: LruCache<String, Arc<Upstream>>,
}

impl Upstreams {
    pub(crate) fn new(
        resources: Arc<ClientResources>,
        pins: Pins,
        logins: Arc<dyn LoginSources>,
    ) -> Self {
        Self { resources, pins: Mutex::new(pins), logins, known: Mutex::default() }
    }

    pub(crate) fn get(&self, principal: &Principal, server: &Arc<Server>) -> Arc<Upstream> {
        let mut known = lock(&self.known);
        let of_tenant = known.entry(principal.tenant.name.clone()).or_default();
        let found = match of_tenant.entry(server.id.clone()) {
            Entry::Vacant(place) => place.insert(self.tenants_server(principal, server, None)),
            Entry::Occupied(found) => found.into_mut(),
        };
        if !Arc::ptr_eq(&found.server, server) {
            if found.server.is_reached_as(server) {
                found.server = server.clone();
            } else {
                // Calls in flight keep what they have.
                *found = self.tenants_server(principal, server, Some(&found.own));
            }
        }
        let TenantsServer { own, by_user, .. } = found;
        let Some(user) = principal.user_on(server) else { return own.clone() };
        if let Some(upstream) = by_user.get(user) {
            return upstream.clone();
        }
        let client = self.new_client(principal, server).sharing_room_with(&own.client);
        let upstream = self.upstream(client, None);
        by_user.insert(user.to_owned(), upstream.clone());
        upstream
    }

    /// Whether the server works for this principal just now.
    pub(crate) async fn probe(
        &self,
        principal: &Principal,
        server: &Arc<Server>,
    ) -> Result<(), ServerProblem> {
        let upstream = self.get(principal, server);
        // Calls are refused after a drift, even if the server has since changed back.
        if let Some(how) = upstream.drift() {
            return Err(ServerProblem::of_binding(&BindingProblem::Drifted(how), &server.id));
        }
        let start = || {
            let exchange = match &upstream.binding {
                Some(binding) => {
                    binding.start();
                    compare_with_pin(self.new_client(principal, server), binding.pin()).boxed()
                }
                None => list_tools(upstream.client.clone()).boxed(),
            };
            upstream.client.share.cpu.clone().run(exchange).boxed()
        };
        upstream.probe.run(start).await
    }

    /// Ends the connections and processes that a tenant which has changed, or is gone, has no use for.
    pub(crate) fn follow(&self, name: &str, tenant: Option<&Tenant>) {
        let mut known = lock(&self.known);
        let Some(tenant) = tenant else {
            known.remove(name);
            return;
        };
        let Some(of_tenant) = known.get_mut(name) else { return };
        of_tenant.retain(|id, old| {
            let Some(grant) = tenant.grants.get(id) else { return false };
            // A drift is kept for the client that replaces this one.
            grant.server.is_reached_as(&old.server) || old.own.drift().is_some()
        });
    }

    /// A strict server is bound again only if its pin has changed.
    pub(crate) fn set_pins(&self, pins: Pins) {
        let mut known = lock(&self.known);
        let mut old_pins = lock(&self.pins);
        for of_tenant in known.values_mut() {
            of_tenant.retain(|id, it| {
                it.own.binding.is_none() || pins.server(id) == old_pins.server(id)
            });
        }
        *old_pins = pins;
    }

    fn tenants_server(
        &self,
        principal: &Principal,
        server: &Arc<Server>,
        replaced: Option<&Upstream>,
    ) -> TenantsServer {
        let tenant = Principal::in_process(principal.tenant.clone());
        let at_same_url = replaced.filter(|old| old.client.server.url() == server.url());
        TenantsServer {
            server: server.clone(),
            own: self
                .upstream(self.new_client(&tenant, server), at_same_url.and_then(Upstream::drift)),
            by_user: LruCache::new(server.max_user_clients),
        }
    }

    fn upstream(&self, client: Client, drift: Option<String>) -> Arc<Upstream> {
        let client = Arc::new(client);
        let server = &client.server;
        let binding = server
            .profile
            .requires_pin
            .then(|| Binding::new(client.clone(), lock(&self.pins).server(&server.id), drift));
        let origin = match &server.endpoint {
            Endpoint::Http(http) => without_secrets(&http.url),
            Endpoint::Stdio(_) => format!("stdio:{}", server.id),
            Endpoint::Provider => format!("provider:{}", server.id),
        };
        let peer_digest = hex::encode(Sha256::digest(origin)).into();
        Arc::new(Upstream {
            client,
            binding,
            peer_digest,
            listing: ListingCache::default(),
            probe: Probe::default(),
        })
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
