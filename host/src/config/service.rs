//! What only `packhost serve` needs: where it listens, its limits, and who may call it.

use std::net::SocketAddr;
use std::time::Duration;

use url::Url;

use super::api_key::Key;
use super::urls::parse_page_url;

#[derive(Clone, Debug)]
pub(crate) struct ServiceConfig {
    pub listen: SocketAddr,
    /// Where a browser reaches the service.
    pub public_url: Option<Url>,
    /// Where any tenant's logins may end.
    pub return_urls: Vec<String>,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
    pub max_request_size: usize,
    pub request_timeout: Duration,
    pub idle_timeout: Duration,
    pub max_upload_size: usize,
    pub compile_time: Duration,
    pub compile_memory: usize,
    pub operators: Vec<Key>,
}

pub(super) fn parse_public_url(text: &str) -> Result<Url, String> {
    let url = parse_page_url("public_url", text)?;
    if url.query().is_some() || url.fragment().is_some() {
        return Err("`public_url` has no query or fragment".into());
    }
    Ok(url)
}

pub(super) fn check_return_urls(urls: &[String]) -> Result<(), String> {
    urls.iter().try_for_each(|url| parse_page_url("return_urls", url).map(drop))
}
