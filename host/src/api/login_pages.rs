//! The routes of logins that a browser or an authorization server comes to, with no key.
//!
//! Each server has a redirect URI of its own, so that one authorization server cannot have the
//! code of another delivered to it (RFC 9700 §4.4.2).

use std::sync::Arc;

use axum::extract::{RawQuery, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, LOCATION, REFERRER_POLICY};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use url::Url;

use super::extract::InPath;
use super::message_page::MessagePage;
use super::reply::{Refusal, Reply, ok};
use super::state::Api;
use crate::config::{Endpoint, Server, without_secrets};
use crate::error::{Result, error};
use crate::hash::hash_parts;
use crate::logins::Unconfirmed;
use crate::mcp::oauth::{Callback, metadata_document};
use crate::tenants::LoginId;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ServerPath {
    pub server_id: String,
}

/// What stands for a server in these paths. That is its id, and a hash too if a tenant's grant has
/// put it at another origin, since that one may have another authorization server.
pub(super) fn name_in_path(api: &Api, server: &Server) -> String {
    let origin = |server: &Server| match &server.endpoint {
        Endpoint::Http(http) => without_secrets(&http.url),
        Endpoint::Stdio(_) | Endpoint::Provider => String::new(),
    };
    let configured = api.host.config().servers.by_id.get(&server.id).map(|it| origin(it));
    match origin(server) {
        own if Some(&own) == configured.as_ref() => server.id.clone(),
        own => format!("{}~{}", server.id, hex::encode(&hash_parts(&[own.as_bytes()])[..16])),
    }
}

fn callback_path(name: &str) -> String {
    format!("/logins/{}/callback", utf8_percent_encode(name, IN_PATH))
}

pub(super) fn callback_url(api: &Api, name: &str) -> String {
    format!("{}{}", api.public_url(), callback_path(name))
}

pub(super) fn document_url(api: &Api, name: &str) -> String {
    format!("{}/logins/{}/client.json", api.public_url(), utf8_percent_encode(name, IN_PATH))
}

/// It is the same for any id, so it tells nobody which servers there are.
pub(super) async fn document(
    State(api): State<Arc<Api>>,
    InPath(ServerPath { server_id }): InPath<ServerPath>,
) -> Reply {
    ok(&metadata_document(&document_url(&api, &server_id), &callback_url(&api, &server_id)))
}

pub(super) async fn callback(
    State(api): State<Arc<Api>>,
    InPath(ServerPath { server_id }): InPath<ServerPath>,
    RawQuery(query): RawQuery,
) -> Response {
    let redeemed = redeem(&api, &server_id, &query.unwrap_or_default()).await;
    match redeemed {
        Ok(Unconfirmed { code, login, return_url }) => {
            match return_url.and_then(|url| Url::parse(&url).ok()) {
                Some(url) => go_on_to(url, &code),
                None => show_code(&login, &code),
            }
        }
        Err(why) => {
            let Refusal { status, message, .. } = why.into();
            let status = if status.is_client_error() { StatusCode::BAD_REQUEST } else { status };
            MessagePage::new("The login did not succeed").text(&message).respond(status)
        }
    }
}

async fn redeem(api: &Api, name: &str, query: &str) -> Result<Unconfirmed> {
    let callback = Callback::from_query(query)
        .ok_or_else(|| error!(Invalid, "this address is only for the end of a login"))?;
    api.host.redeem_login(&callback_path(name), &callback).await
}

fn go_on_to(mut url: Url, code: &str) -> Response {
    url.query_pairs_mut().append_pair("login", code);
    let headers =
        [(LOCATION, url.as_str()), (CACHE_CONTROL, "no-store"), (REFERRER_POLICY, "no-referrer")];
    (StatusCode::SEE_OTHER, headers).into_response()
}

fn show_code(login: &LoginId, code: &str) -> Response {
    let owner = match &login.user {
        Some(user) => format!("the user “{user}” of “{}”", login.tenant),
        None => format!("everyone in “{}”", login.tenant),
    };
    MessagePage::new("One more step")
        .text("Enter this code where you began the login:")
        .code(code)
        .text(&format!("It lets {owner} use your account at “{}”.", login.server_id))
        .text("Do not share it or pass it on. If someone sent you the link, close this page: the code would give them your account.")
        .respond(StatusCode::OK)
}
