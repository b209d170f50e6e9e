//! What an entry of an editor's file says about logging in.

use serde_json::Value;

use super::values::{at, dotted};
use super::variables::Variables;
use crate::config::login::{LoginSettings, is_loopback_redirect};
use crate::config::secret::Source;

// Each editor's spelling of the same thing. `auth` is Cursor's, and the keys at the top are Codex's.
const CLIENT_ID: &[&str] = &["oauth/clientId", "oauth/client_id", "auth/CLIENT_ID"];
const CLIENT_SECRET: &[&str] = &["oauth/clientSecret", "oauth/client_secret", "auth/CLIENT_SECRET"];
const SCOPE: &[&str] = &["oauth/scopes", "oauth/scope", "auth/scopes", "scopes"];
const RESOURCE: &[&str] = &["oauth_resource"];
const PORT: &[&str] = &["oauth/callbackPort", "oauth/callback_port"];
const REDIRECT_URI: &[&str] = &["oauth/redirectUri"];
/// These only say whether the editor logs in. The host does when it is told to.
const SWITCHES: &[&str] = &["oauth", "oauth/enabled"];

/// Every key that is read here.
pub(super) fn keys() -> Vec<&'static str> {
    [CLIENT_ID, CLIENT_SECRET, SCOPE, RESOURCE, PORT, REDIRECT_URI, SWITCHES].concat()
}

pub(super) fn read(fields: &Value, variables: &mut Variables<'_>) -> Result<LoginSettings, String> {
    let mut text = |keys: &[&str]| {
        let found = keys.iter().find_map(|key| Some((*key, at(fields, key)?)));
        let text = found.map(|(key, value)| variables.expand(&words(key, value)?, |_| false));
        text.transpose().map(|text| text.filter(|text| !text.is_empty()))
    };
    let on_port = text(PORT)?.map(|port| format!("http://localhost:{port}/callback"));
    let redirect_uri = text(REDIRECT_URI)?.or(on_port);
    if redirect_uri.as_ref().is_some_and(|uri| !is_loopback_redirect(uri)) {
        return Err("its callback is not a port or an http:// URL on this machine".into());
    }
    let client_id = text(CLIENT_ID)?;
    Ok(LoginSettings {
        client_secret: text(CLIENT_SECRET)?.filter(|_| client_id.is_some()).map(Source::literal),
        client_id,
        scope: text(SCOPE)?,
        resource: text(RESOURCE)?,
        redirect_uri,
        ..LoginSettings::optional()
    })
}

/// Text, a number, or a list of texts with spaces between them.
fn words(key: &str, value: &Value) -> Result<String, String> {
    let text = match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Array(items) => {
            items.iter().map(Value::as_str).collect::<Option<Vec<_>>>().map(|all| all.join(" "))
        }
        _ => None,
    };
    text.ok_or_else(|| format!("`{}` is not text", dotted(key)))
}
