//! JSON responses, and OpenWOP's error envelope.

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, ErrorKind};
use crate::json::Json;
use crate::text::shorten;

pub(super) type Reply = Result<Response, Refusal>;

pub(super) fn json_with(status: StatusCode, body: &impl Serialize) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], Json::of(body).into_bytes()).into_response()
}

pub(super) fn ok(body: &impl Serialize) -> Reply {
    Ok(json_with(StatusCode::OK, body))
}

/// Why a request was not served.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub(super) struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    /// A code for programs.
    error: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Box<Value>>,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, error: &'static str, message: impl AsRef<str>) -> Self {
        Self { status, error, message: shorten(message.as_ref(), 8 << 10).into(), details: None }
    }

    pub(super) fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "validation_error", message)
    }

    pub(super) fn forbidden(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub(super) fn not_found(message: impl AsRef<str>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    pub(super) fn with_details(self, details: Value) -> Self {
        Self { details: Some(details.into()), ..self }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Config | ErrorKind::Pack | ErrorKind::Build | ErrorKind::Invalid => {
                StatusCode::BAD_REQUEST
            }
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::Conflict | ErrorKind::Busy | ErrorKind::KeyMismatch => StatusCode::CONFLICT,
            ErrorKind::Limited => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Server => StatusCode::BAD_GATEWAY,
            ErrorKind::StoreUnavailable | ErrorKind::Store | ErrorKind::Stopped => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if !status.is_server_error() {
            return Self::new(status, error.code(), error.to_string());
        }
        // The cause may name the store's address, which is not for tenants.
        tracing::warn!("a request failed: {error}");
        match error.unfinished_run() {
            Some(run_id) => Self::new(
                status,
                error.code(),
                "this host could not finish the run; it is stored, and will be resumed",
            )
            .with_details(json!({ "runId": run_id })),
            None => Self::new(
                status,
                error.code(),
                "the host cannot serve this just now; its log says why",
            ),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = json_with(self.status, &self);
        match self.status.as_u16() {
            401 => {
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            429 | 503 => response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1")),
            _ => None,
        };
        response
    }
}
