//! Extractors for a request's path, query and headers, which refuse in OpenWOP's envelope.

use std::collections::BTreeMap;

use axum::Extension;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::header::AsHeaderName;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::reply::Refusal;
use crate::host::TenantHost;
use crate::json::Json;
use crate::runs::{Labels, RequestKey};

/// A value that is not text stands as one that matches nothing.
pub(super) fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("\u{fffd}").trim())
}

/// Whom the request acts as. The route's guard has checked its key and scopes.
pub(super) type AsTenant = Extension<TenantHost>;

/// The tenant that the guard found for the request.
pub(super) fn tenant_of(parts: &Parts) -> Result<&TenantHost, Refusal> {
    parts.extensions.get().ok_or_else(|| Refusal::forbidden("this needs a tenant"))
}

/// The path's parameters, by name.
pub(super) struct InPath<T>(pub T);

impl<S: Sync + Send, T: DeserializeOwned + Send> FromRequestParts<S> for InPath<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let found = Path::from_request_parts(parts, state).await;
        found
            .map(|Path(parameters)| Self(parameters))
            .map_err(|_| Refusal::invalid("the path is not UTF-8"))
    }
}

/// The path's `{name}`.
#[derive(Deserialize)]
pub(super) struct Named {
    pub name: String,
}

/// The path's `{runId}` or `{effectId}`, which is `<tenant>/<opaque>` with the slash as `%2F` or
/// `~2F`. Another tenant's is refused unseen.
#[derive(Deserialize)]
pub(super) struct OwnId {
    #[serde(rename = "runId", alias = "effectId")]
    pub id: String,
}

impl<S: Sync + Send> FromRequestParts<S> for OwnId {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let InPath(Self { id }) = InPath::from_request_parts(parts, state).await?;
        let id = id.replace("~2F", "/").replace("~2f", "/");
        let Some((owner, _)) = id.split_once('/') else {
            return Err(Refusal::invalid(
                "an id is `<tenant>/<opaque>`, with the slash written as %2F",
            ));
        };
        if owner != tenant_of(parts)?.name() {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "id_tenant_mismatch",
                "the id is another tenant's",
            ));
        }
        Ok(Self { id })
    }
}

/// The query's parameters. Of one that is given twice, the last counts.
pub(super) struct InQuery<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for InQuery<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let given = parts.uri.query().unwrap_or_default();
        let last: BTreeMap<_, _> = form_urlencoded::parse(given.as_bytes()).collect();
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(last).finish();
        let uri = Uri::try_from(format!("/?{query}"))
            .map_err(|_| Refusal::invalid("the query is too long"))?;
        let found = Query::try_from_uri(&uri).map_err(|why| query_refusal(&why.body_text()));
        found.map(|Query(parameters)| Self(parameters))
    }
}

/// axum says "Failed to deserialize query string: NAME: PROBLEM".
fn query_refusal(rejection: &str) -> Refusal {
    match rejection.splitn(3, ": ").collect::<Vec<_>>()[..] {
        [_, name, problem] if problem.starts_with("is ") => {
            Refusal::invalid(format!("`{name}` {problem}"))
        }
        [_, name, problem] => Refusal::invalid(format!("`{name}`: {problem}")),
        _ => Refusal::invalid(rejection),
    }
}

/// The query of a deletion that can be forced.
#[derive(Deserialize)]
pub(super) struct Force {
    #[serde(default)]
    pub force: bool,
}

/// A whole number in a query, from `LEAST` to `MOST`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Within<const LEAST: u64, const MOST: u64>(pub u64);

impl<const LEAST: u64, const MOST: u64> TryFrom<String> for Within<LEAST, MOST> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = text.parse().ok().filter(|number| (LEAST..=MOST).contains(number));
        number.map(Self).ok_or_else(|| format!("is a whole number from {LEAST} to {MOST}"))
    }
}

/// The `Idempotency-Key` header, if there is one.
pub(super) struct IdempotencyKey(pub Option<String>);

impl IdempotencyKey {
    pub(super) fn of(headers: &HeaderMap) -> Result<Self, Refusal> {
        let is_valid = |key: &str| {
            (22..=128).contains(&key.len())
                && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._~-".contains(&byte))
        };
        match header(headers, "idempotency-key") {
            Some(key) if !is_valid(key) => Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "idempotency_key_invalid",
                "an Idempotency-Key is 22 to 128 letters, digits and `._~-`; a UUID will do",
            )),
            key => Ok(Self(key.map(Into::into))),
        }
    }

    /// Names a request to start a run.
    pub(super) fn request_key(
        &self,
        tenant: &TenantHost,
        endpoint: &str,
        body: &Json,
    ) -> Option<RequestKey> {
        self.0.as_ref().map(|key| RequestKey::new(tenant.principal(), endpoint, key, body))
    }
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Self::of(&parts.headers)
    }
}

/// What every run that a request starts is labelled with.
pub(super) fn labels(headers: &HeaderMap, transport: &str) -> Labels {
    let mut labels = Labels { transport: Some(transport.into()), ..Labels::default() };
    let states = headers.get_all("tracestate").iter().filter_map(|value| value.to_str().ok());
    let state = states.collect::<Vec<_>>().join(",");
    labels.join_trace(header(headers, "traceparent"), Some(&state));
    labels
}
