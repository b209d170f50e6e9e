//! One admitted request, and the checked reading of its parts.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::request::Parts;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use super::guard::{Identity, header};
use super::reply::Refusal;
use super::state::Api;
use crate::host::TenantHost;
use crate::json::Json;
use crate::runs::{Labels, RequestKey};

const MAX_BODY_DEPTH: usize = 128;

pub(super) struct Call {
    pub api: Arc<Api>,
    pub identity: Option<Identity>,
    pub parts: Parts,
    /// The route's path parameter, still percent-encoded.
    pub parameter: String,
    pub body: Option<Body>,
}

impl Call {
    pub(super) fn identity(&self) -> Result<&Identity, Refusal> {
        self.identity.as_ref().ok_or_else(|| Refusal::forbidden("this needs a tenant"))
    }

    pub(super) fn tenant(&self) -> Result<TenantHost, Refusal> {
        Ok(self.identity()?.tenant.clone())
    }

    pub(super) fn header(&self, name: &'static str) -> Option<&str> {
        header(&self.parts.headers, name)
    }

    pub(super) fn name_in_path(&self) -> Result<String, Refusal> {
        let decoded = percent_encoding::percent_decode_str(&self.parameter).decode_utf8();
        decoded.map(Into::into).map_err(|_| Refusal::invalid("the path is not UTF-8"))
    }

    /// A `<tenant>/<opaque>` id, whose slash may be `%2F` or `~2F`. Another tenant's is refused unseen.
    pub(super) fn id_in_path(&self) -> Result<String, Refusal> {
        let id = self.name_in_path()?.replace("~2F", "/").replace("~2f", "/");
        match id.split_once('/') {
            None => {
                Err(Refusal::invalid("an id is `<tenant>/<opaque>`, with the slash written as %2F"))
            }
            Some((tenant, _)) if tenant != self.identity()?.tenant.name() => Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "id_tenant_mismatch",
                "the id is another tenant's",
            )),
            Some(_) => Ok(id),
        }
    }

    pub(super) fn query(&self, name: &str) -> Option<String> {
        let pairs = url::form_urlencoded::parse(self.parts.uri.query()?.as_bytes());
        pairs.collect::<HashMap<_, _>>().remove(name).map(Into::into)
    }

    pub(super) fn number(
        &self,
        name: &str,
        allowed: std::ops::RangeInclusive<u64>,
    ) -> Result<Option<u64>, Refusal> {
        let parse = |text: String| text.parse().ok().filter(|number| allowed.contains(number));
        let invalid = || {
            Refusal::invalid(format!(
                "`{name}` is a whole number from {} to {}",
                allowed.start(),
                allowed.end()
            ))
        };
        self.query(name).map(|text| parse(text).ok_or_else(invalid)).transpose()
    }

    pub(super) fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let parse = |text: String| {
            serde_json::from_value(text.into())
                .map_err(|why| Refusal::invalid(format!("`{name}`: {why}")))
        };
        self.query(name).map(parse).transpose()
    }

    /// Fails as soon as the body is known to pass `limit`, or when `request_timeout` is up.
    pub(super) async fn bytes(&mut self, limit: usize) -> Result<Vec<u8>, Refusal> {
        let too_large = || {
            Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "payload_too_large",
                format!("the body is larger than {limit} bytes"),
            )
        };
        if header(&self.parts.headers, CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok())
            > Some(limit as u64)
        {
            return Err(too_large());
        }
        let (mut chunks, mut bytes) =
            (self.body.take().unwrap_or_default().into_data_stream(), Vec::new());
        let read = async {
            let mut held: Option<tokio::sync::OwnedSemaphorePermit> = None;
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|_| Refusal::invalid("the body broke off"))?;
                if let Some(identity) = &mut self.identity {
                    let more = identity.tenant.hold_bytes(chunk.len())?;
                    held = Some(match held.take() {
                        None => more,
                        Some(mut all) => {
                            all.merge(more);
                            all
                        }
                    });
                }
                bytes.extend_from_slice(&chunk);
                if bytes.len() > limit {
                    return Err(too_large());
                }
            }
            self.identity.iter_mut().for_each(|identity| identity.held.extend(held.take()));
            Ok(bytes)
        };
        let too_slow = |_| {
            Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "validation_error",
                "the body did not arrive within `request_timeout`",
            )
        };
        tokio::time::timeout(self.api.host.config().service.request_timeout, read)
            .await
            .map_err(too_slow)?
    }

    /// An empty body counts as `{}`.
    pub(super) async fn json(&mut self) -> Result<Json, Refusal> {
        let bytes = self.bytes(self.api.host.config().service.max_request_size).await?;
        if bytes.is_empty() {
            return Ok(Json::empty_object());
        }
        let media_type =
            header(&self.parts.headers, CONTENT_TYPE).and_then(|value| value.split(';').next());
        if media_type
            .is_some_and(|media_type| !media_type.trim().to_ascii_lowercase().ends_with("json"))
        {
            return Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "unsupported_media_type",
                "send `Content-Type: application/json`",
            ));
        }
        let text =
            String::from_utf8(bytes).map_err(|_| Refusal::invalid("the body is not UTF-8"))?;
        match Json::new(text.trim_start_matches('\u{feff}')) {
            Ok(body) if body.is_deeper_than(MAX_BODY_DEPTH) => {
                Err(Refusal::invalid(format!("the body nests more than {MAX_BODY_DEPTH} deep")))
            }
            Ok(body) => Ok(body),
            Err(why) => Err(Refusal::invalid(format!("the body is {why}"))),
        }
    }

    pub(super) fn idempotency_key(&self) -> Result<Option<&str>, Refusal> {
        let is_valid = |key: &&str| {
            (22..=128).contains(&key.len())
                && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._~-".contains(&byte))
        };
        match self.header("idempotency-key") {
            Some(key) if !is_valid(&key) => Err(Refusal::new(
                StatusCode::BAD_REQUEST,
                "idempotency_key_invalid",
                "an Idempotency-Key is 22 to 128 letters, digits and `._~-`; a UUID will do",
            )),
            key => Ok(key),
        }
    }

    pub(super) fn request_key(
        &self,
        endpoint: &str,
        body: &Json,
    ) -> Result<Option<RequestKey>, Refusal> {
        let tenant = self.identity()?.tenant.name();
        Ok(self.idempotency_key()?.map(|key| RequestKey::new(tenant, endpoint, key, body)))
    }

    /// What every run that this request starts is labelled with.
    pub(super) fn labels(&self, transport: &str) -> Result<Labels, Refusal> {
        let traceparent =
            self.header("traceparent").filter(|value| is_traceparent(value)).map(str::to_owned);
        Ok(Labels {
            subject: Some(self.identity()?.subject.clone()),
            transport: Some(transport.into()),
            traceparent,
            ..Labels::default()
        })
    }
}

/// Version 00 of W3C Trace Context. Anything else is ignored, as that asks.
pub(super) fn is_traceparent(value: &str) -> bool {
    let is_hex = |field: &str, length| {
        field.len() == length && field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    let is_id =
        |field: &str, length| is_hex(field, length) && field.bytes().any(|byte| byte != b'0');
    matches!(value.split('-').collect::<Vec<_>>()[..], ["00", trace, parent, flags] if is_id(trace, 32) && is_id(parent, 16) && is_hex(flags, 2))
}

/// Reads a closed object. Its `Json` members keep their bytes.
pub(super) fn closed<T: DeserializeOwned>(body: &Json) -> Result<T, Refusal> {
    if !body.is_object() {
        return Err(Refusal::invalid("the body must be a JSON object"));
    }
    Ok(body.parse()?)
}
