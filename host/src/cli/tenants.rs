//! `tenants` and `usage`.

use bytesize::ByteSize;
use serde_json::json;

use super::args::TenantsCommand;
use super::context::{Context, actor};
use super::input::json_argument;
use super::key::scopes_or_default;
use super::status::Status;
use crate::error::Result;
use crate::host::{NewKey, TenantRecord, TenantSummary, collect};
use crate::store::{IfUnsettled, KeyRecord, TenantChange};
use crate::time::timestamp;

const MAX_LISTED: usize = 1_000_000;

pub(super) async fn tenants(context: &Context, command: Option<TenantsCommand>) -> Result<Status> {
    let tenants = &context.host.stored_tenants();
    match command.unwrap_or(TenantsCommand::List) {
        TenantsCommand::List => {
            let page = |cursor: Option<String>, limit| async move {
                tenants.list(cursor.as_deref(), limit).await
            };
            list(context, collect(MAX_LISTED, page).await?)?;
        }
        TenantsCommand::Show { name } => show(context, &tenants.get(&name).await?)?,
        TenantsCommand::Put { name, table } => {
            let table = json_argument("the table", &table)?;
            show(context, &tenants.put(&name, table, &actor()).await?)?;
        }
        TenantsCommand::Key { name, key_name, scopes, expires_at } => {
            let scopes = scopes_or_default(&scopes).to_vec();
            let user = context.options.user.clone();
            let new = NewKey { user, expires_at, ..NewKey::new(key_name, scopes) };
            let issued = tenants.issue_key(&name, new, &actor()).await?;
            if context.options.json {
                context.terminal.print_json(&issued)?;
            } else {
                context.terminal.note("This is the key. It is not stored, and is shown only now.");
                context.terminal.print(&issued.key)?;
            }
        }
        TenantsCommand::Revoke { name, key_name } => {
            tenants.revoke_key(&name, &key_name, &actor()).await?;
            done(context, &format!("The key `{key_name}` is revoked."))?;
        }
        TenantsCommand::Delete { name, force } => {
            let if_unsettled = if force { IfUnsettled::Erase } else { IfUnsettled::Refuse };
            let spinner = context.terminal.spinner("Erasing");
            tenants.delete(&name, if_unsettled, &actor()).await?;
            drop(spinner);
            done(context, &format!("Tenant `{name}` is erased."))?;
        }
        TenantsCommand::Audit { name } => {
            let name = &name;
            let page = |cursor: Option<String>, limit| async move {
                tenants.audit(name, cursor.as_deref(), limit).await
            };
            let changes = collect(MAX_LISTED, page).await?;
            match context.options.json {
                true => context.terminal.print_json_under("changes", &changes)?,
                false => print_changes(context, &changes)?,
            }
        }
    }
    Ok(Status::Done)
}

fn done(context: &Context, message: &str) -> Result<()> {
    context.terminal.note(message);
    if context.options.json { context.terminal.print_json(&json!({ "ok": true })) } else { Ok(()) }
}

fn list(context: &Context, tenants: Vec<TenantSummary>) -> Result<()> {
    if context.options.json {
        return context.terminal.print_json_under("tenants", &tenants);
    }
    let row = |tenant: TenantSummary| {
        [
            tenant.name,
            if tenant.is_configured { "config" } else { "store" }.into(),
            format!("{:?}", tenant.status).to_lowercase(),
            tenant.updated_at.map_or("-".into(), timestamp),
        ]
    };
    let header = ["TENANT", "KEPT IN", "STATUS", "CHANGED"];
    context.terminal.print_table(header, tenants.into_iter().map(row))
}

fn show(context: &Context, tenant: &TenantRecord) -> Result<()> {
    let terminal = &context.terminal;
    tenant.warnings.iter().for_each(|warning| terminal.warning(warning));
    if context.options.json {
        return terminal.print_json(tenant);
    }
    let name = &tenant.summary.name;
    let Some(definition) = &tenant.definition else {
        let state =
            if tenant.summary.is_configured { "in the config file" } else { "being erased" };
        return terminal.print(&format!("Tenant `{name}` is {state}."));
    };
    terminal.print(&format!("{:#}", definition.to_value()))?;
    if tenant.keys.is_empty() {
        terminal.note(&format!("It has no key. `packhost tenants key {name} NAME` makes one."));
        return Ok(());
    }
    let row = |key: &KeyRecord| {
        [
            key.name.clone(),
            Vec::from_iter(key.scopes.iter().map(|scope| scope.as_str())).join(","),
            key.user.clone().unwrap_or("-".into()),
            key.expires_at.map_or("-".into(), timestamp),
        ]
    };
    let header = ["KEY", "SCOPES", "USER", "EXPIRES"];
    terminal.print_table(header, tenant.keys.iter().map(row))
}

fn print_changes(context: &Context, changes: &[TenantChange]) -> Result<()> {
    let row = |change: &TenantChange| {
        let subject = change.subject.clone().unwrap_or("-".into());
        [timestamp(change.at), change.action.as_str().into(), change.actor.clone(), subject]
    };
    let header = ["WHEN", "WHAT", "WHO", "SUBJECT"];
    context.terminal.print_table(header, changes.iter().map(row))
}

pub(super) async fn usage(context: &Context) -> Result<Status> {
    let usage = context.tenant().await?.usage().await?;
    if context.options.json {
        return context.terminal.print_json(&usage).map(|()| Status::Done);
    }
    let size = |bytes| ByteSize(bytes).to_string();
    let rows = usage.days.into_iter().map(|it| {
        [
            it.day,
            it.runs.to_string(),
            it.calls.to_string(),
            format!("{} ms", it.cpu_ms),
            size(it.stored_bytes),
        ]
    });
    let header = ["DAY", "RUNS", "CALLS", "CPU", "STORED"];
    context.terminal.print_table(header, rows)?;
    let limit = usage.stored_bytes_limit.map(|limit| format!(" of {}", size(limit)));
    let total = format!("Stored in all: {}{}", size(usage.stored_bytes), limit.unwrap_or_default());
    context.terminal.print(&total).map(|()| Status::Done)
}
