//! What the host asks of URLs, and how it shows them.

use url::Url;

/// A URL that credentials may be sent to.
pub(super) fn parse_url(text: &str, allow_insecure_http: bool) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("write the URL in full, as in https://mcp.example.com/mcp")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("the URL has a user or password; use `bearer` or `headers` instead".into());
    }
    if is_insecure(&url) && !allow_insecure_http {
        return Err(
            "plain HTTP is for loopback only; use https, or set `allow_insecure_http = true`"
                .into(),
        );
    }
    Ok(url)
}

/// The scheme, host and port: some services put a key in the path or the query.
pub(crate) fn without_secrets(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    is_loopback_literal(url) || url.host() == Some(url::Host::Domain("localhost"))
}

pub(super) fn is_loopback_literal(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        _ => false,
    }
}

pub(crate) fn is_insecure(url: &Url) -> bool {
    url.scheme() == "http" && !is_loopback(url)
}

/// Where a browser is sent, or finds the service. Plain HTTP will do, as on a private network.
pub(crate) fn parse_page_url(key: &str, text: &str) -> Result<Url, String> {
    parse_url(text, true).map_err(|_| {
        format!("write `{key}` in full and with no password, as in https://app.example.com/packs")
    })
}
