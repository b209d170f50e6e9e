//! `state`.

use bytesize::ByteSize;

use super::args::StateArgs;
use super::context::Context;
use super::status::Status;
use crate::error::{Result, error};
use crate::host::TenantState;
use crate::store::StateSummary;
use crate::text::{counted, shorten};

/// `--json`, or the key alone, gives all of it.
const MAX_VALUE_SHOWN: usize = 200;

pub(super) async fn state(context: &Context, args: StateArgs) -> Result<Status> {
    let StateArgs { pack, key, clear, limit } = args;
    let Some(pack) = pack else { return list_packs(context, limit).await };
    let state = context.tenant().await?.state();
    match key {
        key if clear => {
            let deleted = state.clear(&pack, key.as_deref()).await?;
            context.terminal.note(&format!("Deleted {}.", counted(deleted as usize, "key")));
            if context.options.json {
                context.terminal.print_json_under("deleted", &deleted)?;
            }
        }
        Some(key) => {
            let missing = || error!(NotFound, "the state of `{pack}` has no key `{key}`");
            let entry = state.get(&pack, &key).await?.ok_or_else(missing)?;
            match context.options.json {
                true => context.terminal.print_json(&entry)?,
                false => context.terminal.print_raw(&entry.value)?,
            }
        }
        None => list_keys(context, &state, &pack, limit).await?,
    }
    Ok(Status::Done)
}

async fn list_packs(context: &Context, limit: usize) -> Result<Status> {
    let mut packs = Vec::new();
    for tenant in context.tenants().await? {
        packs.extend(tenant.state().packs_up_to(limit).await?);
    }
    packs.sort_by(|a, b| (&a.tenant, &a.pack, &a.user).cmp(&(&b.tenant, &b.pack, &b.user)));
    packs.truncate(limit);
    if context.options.json {
        context.terminal.print_json_under("packs", &packs)?;
    } else if packs.is_empty() {
        context.terminal.note("No pack keeps anything.");
    } else {
        let row = |StateSummary { pack, tenant, user, keys, size, .. }| {
            [
                pack,
                tenant,
                user.unwrap_or("-".into()),
                format!("{keys}"),
                ByteSize(size).to_string(),
            ]
        };
        let header = ["PACK", "TENANT", "USER", "KEYS", "SIZE"];
        context.terminal.print_table(header, packs.into_iter().map(row))?;
    }
    Ok(Status::Done)
}

async fn list_keys(context: &Context, state: &TenantState, pack: &str, limit: usize) -> Result<()> {
    let entries = state.entries_up_to(pack, limit).await?;
    if context.options.json {
        return context.terminal.print_json_under("entries", &entries);
    }
    if entries.is_empty() {
        context
            .terminal
            .note(&format!("`{pack}` keeps nothing. `packhost state` lists the packs that do."));
        return Ok(());
    }
    let rows = entries.into_iter().map(|entry| {
        [
            entry.key,
            entry.version.to_string(),
            shorten(entry.value.as_str(), MAX_VALUE_SHOWN).into(),
        ]
    });
    context.terminal.print_table(["KEY", "VERSION", "VALUE"], rows)
}
