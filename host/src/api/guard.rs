//! What every request must pass before anything is looked up for it.

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use serde_json::json;

use super::reply::Refusal;
use super::state::Api;
use crate::config::Scope;
use crate::host::{Caller, TenantHost};

pub(super) const PROTOCOL_VERSION: &str = "2.0";

/// Who may use a route.
#[derive(Clone, Copy)]
pub(super) enum Access {
    /// Anyone, by any host name, as an orchestrator's probes need.
    Probe,
    Public,
    /// Any key at all.
    Key,
    Operator,
    /// An operator, or a tenant's key with one of these.
    AnyOf(&'static [Scope]),
}

/// The tenant that a request acts as, and the name of its key.
pub(super) struct Identity {
    pub tenant: TenantHost,
    pub subject: String,
    /// Its shares of the tenant's quotas.
    pub held: Vec<tokio::sync::OwnedSemaphorePermit>,
}

pub(super) fn header(
    headers: &HeaderMap,
    name: impl axum::http::header::AsHeaderName,
) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("\u{fffd}").trim())
}

impl Api {
    pub(super) async fn admit(
        &self,
        access: Access,
        headers: &HeaderMap,
    ) -> Result<Option<Identity>, Refusal> {
        if let Access::Probe = access {
            return Ok(None);
        }
        self.check_site(headers)?;
        if header(headers, "openwop-version")
            .is_some_and(|version| version.split('.').next() != Some("2"))
        {
            let refusal = Refusal::new(
                StatusCode::NOT_ACCEPTABLE,
                "protocol_version_unsupported",
                "this host speaks OpenWOP 2",
            );
            return Err(refusal.with_details(json!({ "protocolVersions": [PROTOCOL_VERSION] })));
        }
        match access {
            Access::Probe | Access::Public => Ok(None),
            Access::Key => self.caller(headers).await.map(|_| None),
            Access::Operator => match self.caller(headers).await? {
                Caller::Operator { .. } => Ok(None),
                Caller::Tenant(_) => Err(Refusal::forbidden("this needs an operator's key")),
            },
            Access::AnyOf(scopes) => self.identify(scopes, headers).await.map(Some),
        }
    }

    /// Stops DNS rebinding and other sites' pages. An address cannot be rebound, so any will do.
    fn check_site(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let service = &self.host.config().service;
        let authority = header(headers, HOST).and_then(|host| host.parse::<Authority>().ok());
        let authority =
            authority.ok_or_else(|| Refusal::invalid("the request has no valid Host header"))?;
        let name = authority.host();
        let is_listed = |allowed: &String| {
            allowed == "*"
                || [name, authority.as_str()].iter().any(|form| allowed.eq_ignore_ascii_case(form))
        };
        let is_address = name.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok();
        if !is_address
            && !name.eq_ignore_ascii_case("localhost")
            && !service.allowed_hosts.iter().any(is_listed)
        {
            return Err(Refusal::forbidden(format!(
                "the host name `{name}` is not in `allowed_hosts`"
            )));
        }
        // The scheme is not compared, since an ingress may have ended TLS.
        let is_own = |origin: &str| {
            origin
                .split_once("://")
                .is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(authority.as_str()))
        };
        match header(headers, ORIGIN) {
            Some(origin)
                if !is_own(origin)
                    && !service
                        .allowed_origins
                        .iter()
                        .any(|allowed| allowed.eq_ignore_ascii_case(origin)) =>
            {
                Err(Refusal::forbidden("the request's Origin is not in `allowed_origins`"))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn caller(&self, headers: &HeaderMap) -> Result<Caller, Refusal> {
        let unknown = || {
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                "unauthenticated",
                "send a valid key as `Authorization: Bearer KEY`",
            )
        };
        let credential = header(headers, AUTHORIZATION).and_then(|value| value.split_once(' '));
        let (_, key) = credential
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(unknown)?;
        self.host.authenticate(key.trim()).await?.ok_or_else(unknown)
    }

    async fn identify(&self, scopes: &[Scope], headers: &HeaderMap) -> Result<Identity, Refusal> {
        let named = header(headers, "packhost-tenant");
        match self.caller(headers).await? {
            Caller::Operator { name } => {
                let tenant = named.or(self.host.sole_tenant()).ok_or_else(|| {
                    Refusal::invalid("name a tenant in the Packhost-Tenant header")
                })?;
                Ok(Identity {
                    tenant: self.host.tenant(tenant).await?,
                    subject: format!("operator:{name}"),
                    held: Vec::new(),
                })
            }
            Caller::Tenant(key) if named.is_some_and(|named| named != key.tenant) => {
                Err(Refusal::forbidden("only an operator can act as another tenant"))
            }
            Caller::Tenant(key) if !scopes.iter().any(|scope| key.scopes.contains(scope)) => {
                let names: Vec<_> = scopes.iter().map(|scope| scope.as_str()).collect();
                Err(Refusal::forbidden(format!(
                    "this needs a key with the scope `{}`",
                    names.join("` or `")
                )))
            }
            Caller::Tenant(key) => {
                let tenant = self.host.tenant(&key.tenant).await?;
                Ok(Identity { held: vec![tenant.admit_request()?], tenant, subject: key.name })
            }
        }
    }
}
