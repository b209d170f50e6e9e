//! Requests to the addresses that a server's metadata names.

use std::time::Duration;

use reqwest::header::ACCEPT;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use crate::config::{HttpEndpoint, is_loopback, without_secrets};
use crate::json::Json;
use crate::mcp::fault::{Fault, McpError};
use crate::mcp::http::body::ResponseBody;
use crate::mcp::http::network::{Dialer, transport_fault};
use crate::text;

const MAX_DOCUMENT_SIZE: usize = 1 << 20;

/// Reaches out with one server's TLS settings. Its errors are for the operator.
pub(super) struct Fetcher {
    pub server: HttpEndpoint,
    pub connect_timeout: Duration,
}

impl Fetcher {
    /// A remote server may not point the host at plain HTTP, or at the host's own loopback.
    pub(super) fn checked(&self, url: &str) -> Result<Url, String> {
        let url = Url::parse(url).map_err(|_| "the metadata has a malformed URL")?;
        let allowed = match (url.scheme(), is_loopback(&url)) {
            ("http" | "https", true) => is_loopback(&self.server.url),
            ("https", false) => true,
            ("http", false) => self.server.allow_insecure_http,
            _ => false,
        };
        if allowed {
            Ok(url)
        } else {
            Err(format!("{} is not a remote HTTPS address", without_secrets(&url)))
        }
    }

    /// The first of these places that has a `T`.
    pub(super) async fn first_document<T: DeserializeOwned>(
        &self,
        places: &[Url],
        what: &str,
    ) -> Result<T, String> {
        for url in places {
            let (status, body) = self.fetch(Method::GET, url, |request| request).await?;
            if let Some(document) = body.parse_lossy().filter(|_| status.is_success()) {
                return Ok(document);
            }
        }
        let origin = places.first().map(without_secrets).unwrap_or_default();
        Err(format!("there is no {what} at {origin}; set `token_url`"))
    }

    /// A body that is not JSON counts as `{}`.
    pub(super) async fn fetch(
        &self,
        method: Method,
        url: &Url,
        fill_in: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<(StatusCode, Json), String> {
        let dialer = Dialer::new(url, &self.server, self.connect_timeout).map_err(describe)?;
        let client = dialer.client(self.connect_timeout).map_err(describe)?;
        let request =
            fill_in(client.request(method, url.clone())).header(ACCEPT, "application/json");
        let response = request.send().await.map_err(|why| describe(transport_fault(why, url)))?;
        let status = response.status();
        let mut body = Vec::new();
        ResponseBody::new(response)
            .read(MAX_DOCUMENT_SIZE, None, &mut body)
            .await
            .map_err(describe)?;
        let json = text::utf8(&body).and_then(|text| Json::new(text).ok());
        Ok((status, json.unwrap_or_else(Json::empty_object)))
    }
}

fn describe(fault: Fault) -> String {
    McpError::from(fault).to_string()
}
