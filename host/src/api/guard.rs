//! What every request must pass before anything is looked up for it.

use std::sync::Arc;
use std::time::Instant;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::sync::OwnedSemaphorePermit;

use super::extract::{IdempotencyKey, header};
use super::held::body_keeping;
use super::reply::Refusal;
use super::revocation::Credential;
use super::state::Api;
use crate::config::{Scope, ServiceConfig};
use crate::host::{Host, TenantHost};
use crate::runs::Quota;
use crate::tenants::{ApiKey, TenantKey};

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
    /// Likewise, but an operator who names no tenant and no user acts for the whole host.
    HostWide(&'static [Scope]),
}

/// The middleware of one route.
#[derive(Clone)]
pub(super) struct Guard {
    pub api: Arc<Api>,
    pub access: Access,
    /// The route's, for its metrics.
    pub method: Method,
    pub path: &'static str,
}

/// What a request has been let in as.
enum Admitted {
    Anyone,
    Key(Credential),
    Tenant(Credential, OpenRequest),
}

/// A request that is made in a tenant's name.
struct OpenRequest {
    quota: Arc<Quota>,
    /// Its place in `open_requests`. An operator's request takes none.
    place: Option<OwnedSemaphorePermit>,
}

/// A smaller response fits in the socket's own buffer.
const SMALL_RESPONSE: u64 = 64 << 10;

/// Refuses the request, or passes it on with the [`ApiKey`] and the [`TenantHost`] that its
/// route's access calls for.
pub(super) async fn guard(
    State(guard): State<Guard>,
    mut request: Request,
    next: Next,
) -> Response {
    let start = Instant::now();
    let response = match check(&guard, &mut request).await {
        Ok(Admitted::Anyone) => next.run(request).await,
        Ok(Admitted::Key(credential)) => credential.while_valid(next.run(request)).await,
        Ok(Admitted::Tenant(credential, open)) => {
            credential.while_valid(respond_for_tenant(open, request, next)).await
        }
        Err(refusal) => refusal.into_response(),
    };
    guard.api.metrics.count_request(&guard.method, guard.path, response.status(), start.elapsed());
    response
}

/// Handles a request on its tenant's share, which it then holds until its response has been sent.
async fn respond_for_tenant(open: OpenRequest, request: Request, next: Next) -> Response {
    let OpenRequest { quota, place } = open;
    let changes_nothing = request.method() == Method::GET;
    let own = quota.clone();
    let respond = async move {
        let response = next.run(request).await;
        let mut charge = own.request_charge();
        let size = response.body().size_hint().exact();
        if size > Some(SMALL_RESPONSE)
            && changes_nothing
            && !own.share.memory.has_room_for_response()
        {
            return (Refusal::from(Quota::too_much_held()).into_response(), None);
        }
        charge.set(size.unwrap_or(0) as usize);
        (response, size.is_none_or(|size| size > SMALL_RESPONSE).then_some(charge))
    };
    match quota.share.cpu.run(respond).await {
        (response, None) => response,
        (response, Some(charge)) => {
            response.map(|body| body_keeping(body, Arc::new((place, charge))))
        }
    }
}

async fn check(guard: &Guard, request: &mut Request) -> Result<Admitted, Refusal> {
    let host = &guard.api.host;
    if let Access::Probe = guard.access {
        return Ok(Admitted::Anyone);
    }
    check_site(&host.config().service, request)?;
    check_version(request.headers())?;
    if let Access::Public = guard.access {
        return Ok(Admitted::Anyone);
    }
    let credential = authenticate(host, request.headers()).await?;
    let key = credential.key.clone();
    let mut open = None;
    match (guard.access, &key) {
        (Access::Operator, ApiKey::Tenant(_)) => {
            return Err(Refusal::forbidden("this needs an operator's key"));
        }
        (Access::HostWide(_), ApiKey::Operator { .. }) if names_nobody(request.headers()) => {}
        (Access::AnyOf(scopes) | Access::HostWide(scopes), _) => {
            let tenant = act_as_tenant(host, &key, scopes, request.headers()).await?;
            let quota = tenant.quota();
            let place = match key {
                ApiKey::Operator { .. } => None,
                ApiKey::Tenant(_) => Some(quota.open_request()?),
            };
            open = Some(OpenRequest { quota, place });
            request.extensions_mut().insert(tenant);
        }
        _ => {}
    }
    request.extensions_mut().insert(key);
    if guard.method != Method::GET {
        IdempotencyKey::of(request.headers())?;
    }
    Ok(match open {
        Some(open) => Admitted::Tenant(credential, open),
        None => Admitted::Key(credential),
    })
}

fn names_nobody(headers: &HeaderMap) -> bool {
    !headers.contains_key("packhost-tenant") && !headers.contains_key("packhost-user")
}

/// Stops DNS rebinding and other sites' pages.
fn check_site(service: &ServiceConfig, request: &Request) -> Result<(), Refusal> {
    let headers = request.headers();
    let authority = header(headers, HOST).and_then(|host| host.parse::<Authority>().ok());
    // HTTP/2, which an embedder's server may speak, has no Host header.
    let authority = authority.or_else(|| request.uri().authority().cloned());
    let authority =
        authority.ok_or_else(|| Refusal::invalid("the request has no valid Host header"))?;
    if !is_allowed_host(service, &authority) {
        let name = authority.host();
        return Err(Refusal::forbidden(format!(
            "the host name `{name}` is not in `allowed_hosts`"
        )));
    }
    match header(headers, ORIGIN) {
        Some(origin) if !is_allowed_origin(service, origin, &authority) => {
            Err(Refusal::forbidden("the request's Origin is not in `allowed_origins`"))
        }
        _ => Ok(()),
    }
}

/// An address cannot be rebound, so any will do.
fn is_allowed_host(service: &ServiceConfig, authority: &Authority) -> bool {
    let name = authority.host();
    let is_listed = |allowed: &String| {
        allowed == "*"
            || [name, authority.as_str()].iter().any(|form| allowed.eq_ignore_ascii_case(form))
    };
    let is_address = name.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok();
    let public_name = service.public_url.as_ref().and_then(|url| url.host_str());
    let is_public = public_name.is_some_and(|public| public.eq_ignore_ascii_case(name));
    is_address
        || name.eq_ignore_ascii_case("localhost")
        || is_public
        || service.allowed_hosts.iter().any(is_listed)
}

fn is_allowed_origin(service: &ServiceConfig, origin: &str, own: &Authority) -> bool {
    // The scheme is not compared, since an ingress may have ended TLS.
    let is_own =
        origin.split_once("://").is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(own.as_str()));
    is_own || service.allowed_origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
}

fn check_version(headers: &HeaderMap) -> Result<(), Refusal> {
    if header(headers, "openwop-version")
        .is_none_or(|version| version.split('.').next() == Some("2"))
    {
        return Ok(());
    }
    let refusal = Refusal::new(
        StatusCode::NOT_ACCEPTABLE,
        "protocol_version_unsupported",
        "this host speaks OpenWOP 2",
    );
    Err(refusal.with_details(json!({ "protocolVersions": [PROTOCOL_VERSION] })))
}

async fn authenticate(host: &Host, headers: &HeaderMap) -> Result<Credential, Refusal> {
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
    let sha256 = Sha256::digest(key.trim()).into();
    let key = host.authenticate(&sha256).await?.ok_or_else(unknown)?;
    Ok(Credential { host: host.clone(), sha256, key })
}

async fn act_as_tenant(
    host: &Host,
    key: &ApiKey,
    scopes: &[Scope],
    headers: &HeaderMap,
) -> Result<TenantHost, Refusal> {
    let named = header(headers, "packhost-tenant");
    let sole_tenant = if let ApiKey::Operator { .. } = key { host.sole_tenant() } else { None };
    let name = match key {
        ApiKey::Operator { .. } => named
            .or(sole_tenant.as_deref())
            .ok_or_else(|| Refusal::invalid("name a tenant in the Packhost-Tenant header"))?,
        ApiKey::Tenant(key) if named.is_none_or(|named| named == key.tenant) => &key.tenant,
        ApiKey::Tenant(_) => {
            return Err(Refusal::forbidden("only an operator can act as another tenant"));
        }
    };
    if !key.has_any(scopes) {
        let names: Vec<_> = scopes.iter().map(|scope| scope.as_str()).collect();
        return Err(Refusal::forbidden(format!(
            "this needs a key with the scope `{}`",
            names.join("` or `")
        )));
    }
    let mut tenant = host.tenant_for(name, Some(key.clone())).await?;
    if let ApiKey::Tenant(TenantKey { user: Some(own), .. }) = key {
        tenant = tenant.for_user(own)?;
    }
    if let Some(user) = named_user(headers)? {
        tenant = tenant.for_user(user).map_err(|why| why.about("Packhost-User"))?;
    }
    Ok(tenant)
}

/// A header that cannot be read is refused. Taken for none, it would show every user's runs.
fn named_user(headers: &HeaderMap) -> Result<Option<&str>, Refusal> {
    let mut values = headers.get_all("packhost-user").iter();
    match (values.next().map(|value| str::from_utf8(value.as_bytes())), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(user)), None) => Ok(Some(user)),
        _ => Err(Refusal::invalid("send Packhost-User once, in UTF-8")),
    }
}
