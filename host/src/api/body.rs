//! Extractors for a request's body, which is bounded in size and time and charged to its tenant.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use bytesize::ByteSize;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use super::extract::{header, tenant_of};
use super::reply::Refusal;
use super::state::Api;
use crate::json::Json;
use crate::runs::Quota;
use crate::share::Charge;
use crate::text;

const MAX_BODY_DEPTH: usize = 128;
const LONGEST_BODY: Duration = Duration::from_secs(3600);

/// A component, of up to `max_upload_size`.
pub(super) struct Upload {
    pub bytes: Vec<u8>,
    _held: Option<Charge>,
}

impl FromRequest<Arc<Api>> for Upload {
    type Rejection = Refusal;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self, Refusal> {
        let service = &api.host.config().service;
        let (parts, body) = request.into_parts();
        let limit = SizeLimit { key: "max_upload_size", bytes: service.max_upload_size };
        let (bytes, held) = read(&parts, body, limit, service.request_timeout).await?;
        Ok(Self { bytes, _held: held })
    }
}

/// JSON of up to `max_request_size`, byte for byte. An empty body counts as `{}`.
pub(super) struct JsonBody {
    pub json: Json,
    _held: Option<Charge>,
}

impl JsonBody {
    /// Reads an object that has no members but those of `T`. Its `Json` members keep their bytes.
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        if !self.json.is_object() {
            return Err(Refusal::invalid("the body must be a JSON object"));
        }
        Ok(self.json.parse()?)
    }
}

impl FromRequest<Arc<Api>> for JsonBody {
    type Rejection = Refusal;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self, Refusal> {
        let service = &api.host.config().service;
        let (parts, body) = request.into_parts();
        let limit = SizeLimit { key: "max_request_size", bytes: service.max_request_size };
        let (bytes, held) = read(&parts, body, limit, service.request_timeout).await?;
        if bytes.is_empty() {
            return Ok(Self { json: Json::empty_object(), _held: held });
        }
        let media_type =
            header(&parts.headers, CONTENT_TYPE).and_then(|value| value.split(';').next());
        if media_type
            .is_some_and(|media_type| !media_type.trim().to_ascii_lowercase().ends_with("json"))
        {
            return Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "unsupported_media_type",
                "send `Content-Type: application/json`",
            ));
        }
        let text = text::utf8(&bytes).ok_or_else(|| Refusal::invalid("the body is not UTF-8"))?;
        let json = Json::new(text).map_err(|why| Refusal::invalid(format!("the body is {why}")))?;
        if json.is_deeper_than(MAX_BODY_DEPTH) {
            return Err(Refusal::invalid(format!(
                "the body nests more than {MAX_BODY_DEPTH} deep"
            )));
        }
        Ok(Self { json, _held: held })
    }
}

/// The most that a body may have, and the config's key for that.
struct SizeLimit {
    key: &'static str,
    bytes: usize,
}

/// Fails as soon as the body is known to pass `limit`, or when it stops moving.
async fn read(
    parts: &Parts,
    body: Body,
    SizeLimit { key, bytes: limit }: SizeLimit,
    longest_pause: Duration,
) -> Result<(Vec<u8>, Option<Charge>), Refusal> {
    let too_large = || {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "payload_too_large",
            format!(
                "the body is larger than {}, which is the host's `{key}`",
                ByteSize(limit as u64)
            ),
        )
    };
    let declared =
        header(&parts.headers, CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok());
    if declared > Some(limit as u64) {
        return Err(too_large());
    }
    // An operator's own routes are no tenant's.
    let quota = tenant_of(parts).ok().map(|tenant| tenant.quota());
    let too_slow = |why| Refusal::new(StatusCode::REQUEST_TIMEOUT, "validation_error", why);
    let started = Instant::now();
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    let mut held = quota.as_ref().map(|quota| quota.request_charge());
    loop {
        let next = tokio::time::timeout(longest_pause, chunks.next()).await;
        let next =
            next.map_err(|_| too_slow("no more of the body arrived within `request_timeout`"))?;
        let Some(chunk) = next else {
            if let Some(quota) = &quota {
                quota.share.cpu.expect(bytes.len()).await;
            }
            return Ok((bytes, held));
        };
        let chunk = chunk.map_err(|_| Refusal::invalid("the body broke off"))?;
        if let Some(held) = &mut held {
            held.try_add(chunk.len()).map_err(|_| Quota::too_much_held())?;
        }
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            return Err(too_large());
        }
        if started.elapsed() > LONGEST_BODY {
            return Err(too_slow("the body took more than an hour to arrive"));
        }
    }
}
