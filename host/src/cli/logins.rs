//! `login`, `logins` and `logout`.

use serde_json::json;

use super::browser_login::{Browser, log_in};
use super::context::Context;
use super::outcome::show_interrupts;
use super::status::Status;
use crate::error::Result;
use crate::host::{LoggedIn, TenantHost};
use crate::logins::{Login, LoginState, Revocation};
use crate::text::counted;
use crate::time::timestamp;

pub(super) async fn login(context: &Context, server: &str, no_browser: bool) -> Result<Status> {
    let tenant = context.tenant().await?;
    let browser = if no_browser { Browser::Leave } else { Browser::Open };
    let LoggedIn { login, run_ids } = log_in(context, &tenant.logins(), server, browser).await?;
    if context.options.json {
        context.terminal.print_json(&login)?;
    }
    for run_id in run_ids {
        // The login has succeeded, whatever becomes of a run.
        if let Err(why) = go_on(context, &tenant, &run_id).await {
            context.terminal.warning(&why.to_string());
        }
    }
    Ok(Status::Done)
}

/// Resumes a run that waited for the login, unless it is another kind of host's.
async fn go_on(context: &Context, tenant: &TenantHost, run_id: &str) -> Result<()> {
    if tenant.is_parked_here(run_id).await? {
        let run = tenant.resume(run_id).await?;
        let flags = context.repeated_flags();
        context.terminal.note(&format!(
            "Run {run_id} went on, and is {}; see `packhost runs {run_id}{flags}`.",
            run.status.as_str()
        ));
        show_interrupts(context, &run);
    }
    Ok(())
}

pub(super) async fn list(context: &Context, limit: usize) -> Result<Status> {
    let mut logins = Vec::new();
    for tenant in context.tenants().await? {
        logins.extend(tenant.logins().up_to(limit).await?);
    }
    logins.sort_by_key(|login| std::cmp::Reverse(login.created_at));
    logins.truncate(limit);
    if logins.iter().any(|login| login.state == LoginState::Locked) {
        context.terminal.warning("a login that is `locked` was encrypted with a key that this host lacks; add that key to `encryption_key`, or put its key file back");
    }
    if context.options.json {
        context.terminal.print_json_under("logins", &logins)?;
    } else if logins.is_empty() {
        context.terminal.note("There are no logins. `packhost login SERVER` makes one.");
    } else {
        let row = |Login { server_id, tenant, user, state, scope, created_at, .. }| {
            [
                server_id,
                tenant,
                user.unwrap_or("-".into()),
                state.as_str().into(),
                timestamp(created_at),
                scope,
            ]
        };
        let header = ["SERVER", "TENANT", "USER", "STATE", "SINCE", "SCOPE"];
        context.terminal.print_table(header, logins.into_iter().map(row))?;
    }
    Ok(Status::Done)
}

pub(super) async fn rekey(context: &Context) -> Result<Status> {
    let outcome = context.host.rekey_logins().await?;
    if context.options.json {
        context.terminal.print_json(&outcome)?;
    }
    context
        .terminal
        .note(&format!("{} moved to the newest key.", counted(outcome.rekeyed, "login")));
    if outcome.locked > 0 {
        let locked = counted(outcome.locked, "login");
        context
            .terminal
            .error(&format!("no key opens {locked}; add the missing key to `encryption_key`"));
    }
    Ok(Status::done_if(outcome.locked == 0))
}

pub(super) async fn logout(context: &Context, server: &str, force: bool) -> Result<Status> {
    let logins = context.tenant().await?.logins();
    let revocation =
        if force { logins.force_logout(server).await } else { logins.logout(server).await }?;
    context.terminal.note(&format!("Logged out of `{server}`."));
    if let Revocation::NotRevoked(why) = &revocation {
        context.terminal.warning(&format!(
            "its tokens were not revoked, since {why}; remove packhost in that account's settings"
        ));
    }
    if context.options.json {
        let revoked = revocation == Revocation::Revoked;
        context.terminal.print_json(&json!({ "serverId": server, "revoked": revoked }))?;
    }
    Ok(Status::Done)
}

/// After any command: the very command for each server that wanted a login.
pub(super) async fn suggest_logins(context: &Context) {
    for tenant in context.configured_tenants().await.unwrap_or_default() {
        for server in tenant.logins().wanted() {
            let user = server.is_per_user().then(|| tenant.user().unwrap_or("USER"));
            let command = context.login_command(tenant.name(), user, &server.id);
            context.terminal.note(&format!("To log in to `{}`, run: {command}", server.id));
        }
    }
}
