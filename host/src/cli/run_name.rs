//! Finds the run that an argument names: by its id, by the start of that, or as `last`.

use super::context::Context;
use crate::error::{Result, error};
use crate::host::TenantHost;
use crate::text::shorten;

/// The hex digits of a whole id.
const ID_LENGTH: usize = 32;
const MAX_CANDIDATES_SHOWN: usize = 5;

/// The run's tenant, and its id in full.
pub(super) async fn find_run(context: &Context, name: &str) -> Result<(TenantHost, String)> {
    let own_part = name.rsplit('/').next().unwrap_or_default();
    let is_last = own_part == "last";
    let is_prefix = (1..ID_LENGTH).contains(&own_part.len())
        && own_part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    if !is_last && !is_prefix {
        return context.owner_of(name).await;
    }
    let tenants = match name.contains('/') {
        true => vec![context.owner_of(name).await?.0],
        false => context.tenants().await?,
    };
    let (digits, limit) = if is_last { ("", 1) } else { (own_part, MAX_CANDIDATES_SHOWN) };
    let mut candidates = Vec::new();
    let mut has_more = false;
    for tenant in &tenants {
        let page = tenant.history().runs_starting_with(digits, limit).await?;
        has_more |= page.next.is_some();
        candidates.extend(page.rows.into_iter().map(|run| (run.created_at, run.id, tenant)));
    }
    // With --tenant, an id of another tenant's names nothing.
    let tenant_part = &name[..name.len() - own_part.len()];
    candidates.retain(|(_, id, _)| id.starts_with(tenant_part));
    candidates.sort_by_key(|(created_at, ..)| std::cmp::Reverse(*created_at));
    match &candidates[..] {
        [] if is_last => Err(error!(NotFound, "there is no run yet")),
        [] => Err(error!(NotFound, "there is no run `{}`", shorten(name, 128))),
        [(_, id, tenant), others @ ..] if is_last || others.is_empty() && !has_more => {
            Ok(((*tenant).clone(), id.clone()))
        }
        several => {
            let ids: Vec<_> = several.iter().take(MAX_CANDIDATES_SHOWN).map(|it| &*it.1).collect();
            Err(error!(
                Invalid,
                "several runs start with `{name}`; give more of the id:\n{}",
                ids.join("\n")
            ))
        }
    }
}
