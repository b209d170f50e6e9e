//! `/console`: the operator's page, which the binary carries. It holds no data, and uses the API
//! as any client would.

use axum::http::Uri;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::response::{IntoResponse, Redirect};
use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::extract::InPath;
use super::reply::{Refusal, Reply};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/console");

/// Trusted Types with no policy make every way from a string to markup throw.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

#[derive(Deserialize)]
pub(super) struct FilePath {
    file: String,
}

/// The redirects are relative, since a proxy or an embedder may have added a prefix.
pub(super) async fn from_root() -> Redirect {
    Redirect::temporary("console")
}

pub(super) async fn index(uri: Uri) -> Reply {
    // The page's own links are relative too, and so need the path without the slash.
    if uri.path().ends_with('/') {
        return Ok(Redirect::temporary("../console").into_response());
    }
    serve("index.html")
}

pub(super) async fn show(InPath(path): InPath<FilePath>) -> Reply {
    serve(&path.file)
}

fn serve(name: &str) -> Reply {
    let file =
        FILES.get_file(name).ok_or_else(|| Refusal::not_found("the console has no such file"))?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, file.contents()).into_response())
}
