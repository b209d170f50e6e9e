//! [`MessagePage`].

use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use axum::response::{Html, IntoResponse, Response};

use crate::text::one_line;

/// It has no script, and loads nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const STYLE: &str = ":root { color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif } \
    body { max-width: 36rem; margin: 15vh auto; padding: 0 1rem } \
    code { font-size: 1.25rem; overflow-wrap: anywhere; user-select: all }";

/// A few sentences for a browser at the end of a login. All that it is given stays text.
pub(crate) struct MessagePage(String);

impl MessagePage {
    pub(crate) fn new(title: &str) -> Self {
        let title = escaped(title);
        Self(format!(
            "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
             <title>{title} · packhost</title><style>{STYLE}</style><h1>{title}</h1>\n"
        ))
    }

    pub(crate) fn text(self, text: &str) -> Self {
        Self(format!("{}<p>{}</p>\n", self.0, escaped(text)))
    }

    pub(super) fn code(self, code: &str) -> Self {
        Self(format!("{}<p><code>{}</code></p>\n", self.0, escaped(code)))
    }

    pub(crate) fn respond(self, status: StatusCode) -> Response {
        let headers = [
            (CONTENT_SECURITY_POLICY, POLICY),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-store"),
        ];
        (status, headers, Html(self.0)).into_response()
    }
}

/// For an element's content, where only these two begin markup.
fn escaped(text: &str) -> String {
    one_line(text).replace('&', "&amp;").replace('<', "&lt;")
}
