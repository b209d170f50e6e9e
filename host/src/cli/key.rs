//! `key`.

use serde_json::json;

use super::args::Options;
use super::status::Status;
use super::terminal::Terminal;
use crate::config::{Scope, check_user_name};
use crate::error::{Result, error};
use crate::tenants::new_key;

/// The scopes that `--scopes` gives a tenant's key, or else the usual ones.
pub(super) fn scopes_or_default(scopes: &[Scope]) -> &[Scope] {
    if scopes.is_empty() { &[Scope::Runs, Scope::Tools] } else { scopes }
}

pub(super) fn key(
    name: &str,
    scopes: &[Scope],
    options: &Options,
    terminal: &Terminal,
) -> Result<Status> {
    let tenant = options.tenant.as_deref();
    if let Some(user) = &options.user {
        check_user_name(user).map_err(|why| error!(Invalid, "{why}"))?;
    }
    let user = options.user.as_deref().map(|user| format!("\nuser = {}", toml::Value::from(user)));
    let (key, sha256) = new_key();
    let sha256 = hex::encode(sha256);
    let quoted = toml::Value::from(name);
    let config = match tenant {
        None if user.is_some() => {
            return Err(error!(
                Invalid,
                "an operator can act for any user; add --tenant NAME for one user's key"
            ));
        }
        None if !scopes.is_empty() => {
            return Err(error!(
                Invalid,
                "an operator has every scope; add --tenant NAME for a key with fewer"
            ));
        }
        None => format!("[[operators]]\nname = {quoted}\nsha256 = \"{sha256}\""),
        Some(tenant) => {
            let scopes = json!(scopes_or_default(scopes));
            format!(
                "[[tenants.{}.keys]]\nname = {quoted}\nsha256 = \"{sha256}\"\nscopes = {scopes}{}",
                json!(tenant),
                user.unwrap_or_default()
            )
        }
    };
    if tenant.is_some() {
        terminal.note("A tenant has only the servers that are listed under [tenants.NAME.servers], and with any tenant there is no `local`.");
    }
    if options.json {
        terminal.print_json(&json!({ "key": key, "sha256": sha256, "config": config }))?;
    } else {
        terminal.print(&format!("The key, which is not stored and is shown only now:\n\n{key}\n\nAdd this to packhost.toml:\n\n{config}"))?;
    }
    Ok(Status::Done)
}
