//! Opens links to one server for one tenant.

use std::sync::{Arc, OnceLock};

use super::fault::Fault;
use super::http::client::HttpClient;
use super::http::session::HttpSession;
use super::link::Link;
use super::login::ClientLogin;
use super::provider::ProviderLink;
use super::resources::ClientResources;
use super::secrets::Secrets;
use super::stdio::launcher::Launcher;
use crate::config::{Endpoint, Server};

pub(super) struct Transport {
    server: Arc<Server>,
    tenant: String,
    resources: Arc<ClientResources>,
    pub login: Option<Arc<ClientLogin>>,
    http: OnceLock<Arc<HttpClient>>,
    stdio: OnceLock<Launcher>,
}

impl Transport {
    pub(super) fn new(
        server: Arc<Server>,
        tenant: &str,
        resources: Arc<ClientResources>,
        login: Option<Arc<ClientLogin>>,
    ) -> Self {
        Self {
            server,
            tenant: tenant.to_owned(),
            resources,
            login,
            http: OnceLock::new(),
            stdio: OnceLock::new(),
        }
    }

    pub(super) async fn open(&self) -> Result<Link, Fault> {
        if self.resources.stop.is_cancelled() {
            return Err(Fault::not_sent("shutting-down", "the host is shutting down"));
        }
        let server = self.server.clone();
        let resources = self.resources.clone();
        let secrets = Secrets::new(&self.tenant, &server, resources.vault.clone());
        match &self.server.endpoint {
            Endpoint::Http(config) => {
                let client = match self.http.get() {
                    Some(client) => client,
                    None => {
                        let login = self.login.clone();
                        let client = HttpClient::new(server, config, secrets, login, resources)?;
                        self.http.get_or_init(|| client.into())
                    }
                };
                Ok(Link::Http(HttpSession::new(client.clone())))
            }
            Endpoint::Stdio(config) => {
                let launcher =
                    self.stdio.get_or_init(|| Launcher::new(server, config, secrets, resources));
                Ok(Link::Stdio(launcher.launch().await?))
            }
            Endpoint::Provider => {
                let missing = || {
                    Fault::not_sent(
                        "no-provider",
                        "it is a `provider`, which only the program that embeds the host can call",
                    )
                };
                let provider = resources.providers.get(&server.id).cloned().ok_or_else(missing)?;
                Ok(Link::Provider(ProviderLink { provider, server, tenant: self.tenant.clone() }))
            }
        }
    }

    /// Whether the link should still be given new requests.
    pub(super) async fn is_current(&self, link: &Link) -> Result<bool, Fault> {
        match (link, self.stdio.get()) {
            (Link::Stdio(process), Some(launcher)) => Box::pin(launcher.is_current(process)).await,
            _ => Ok(!link.is_closed()),
        }
    }
}
