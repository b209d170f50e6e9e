//! [`Attention`]: what needs a person, in one tenant or in all.

use std::collections::HashMap;

use serde::Serialize;

use super::listing::{Listed, invalid_cursor, place_of_wait, place_of_write};
use super::parts::Parts;
use crate::config::Scope;
use crate::error::Result;
use crate::ledger::{EffectRecord, EffectState};
use crate::runs::Interrupt;
use crate::store::{Cursor, EffectFilter, Owner, Page};
use crate::tenants::{Principal, tenant_of_id};

/// How many pages are passed over that hold only what is left of removed tenants.
const MOST_SKIPPED: usize = 100;

/// Which pages of [`Attention`] to read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AttentionQuery {
    /// The most interrupts, and the most writes.
    pub limit: usize,
    /// An earlier answer's `next_interrupts_cursor`.
    pub interrupts_cursor: Option<String>,
    /// An earlier answer's `next_effects_cursor`.
    pub effects_cursor: Option<String>,
}

impl AttentionQuery {
    /// For the first pages.
    pub fn new(limit: usize) -> Self {
        Self { limit, interrupts_cursor: None, effects_cursor: None }
    }
}

/// What needs a person. Both lists are oldest first.
#[derive(Clone, Debug, Default, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Attention {
    /// What runs wait for.
    pub interrupts: Vec<Interrupt>,
    /// Names the next page of those, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_interrupts_cursor: Option<String>,
    /// The writes whose outcome is unknown.
    pub effects: Vec<EffectRecord>,
    /// Names the next page of those, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_effects_cursor: Option<String>,
}

/// What `reader` may see, or with none that of every tenant that there is.
pub(super) async fn read(
    parts: &Parts,
    reader: Option<&Principal>,
    query: &AttentionQuery,
) -> Result<Attention> {
    let owner = &reader.map_or_else(Owner::everyone, Owner::of);
    let limit = query.limit as u64;
    let may = |scopes: &[Scope]| {
        reader.is_none_or(|reader| scopes.iter().any(|scope| reader.has_scope(*scope)))
    };
    let mut attention = Attention::default();
    if may(&[Scope::Runs, Scope::Approve]) {
        let read = |after| parts.store.waits.pending(owner.clone(), after, limit);
        let cursor = query.interrupts_cursor.as_deref();
        let listed = first_page(parts, cursor, read, place_of_wait).await?;
        attention.interrupts = listed.items;
        attention.next_interrupts_cursor = listed.next_cursor;
    }
    if may(&[Scope::Runs, Scope::ReconcileResult, Scope::ReconcileError]) {
        let state = Some(EffectState::Unknown);
        let read = |after| {
            let owner = owner.clone();
            parts.store.ledger.list(EffectFilter {
                owner,
                state,
                is_oldest_first: true,
                after,
                limit,
            })
        };
        let cursor = query.effects_cursor.as_deref();
        let listed = first_page(parts, cursor, read, place_of_write).await?;
        attention.effects = listed.items;
        attention.next_effects_cursor = listed.next_cursor;
    }
    Ok(attention)
}

/// Leaves out the rows of tenants that are gone, since nobody could decide those.
async fn first_page<Row: Into<T>, T, F: Future<Output = Result<Page<Row>>>>(
    parts: &Parts,
    cursor: Option<&str>,
    read: impl Fn(Option<Cursor>) -> F,
    place: fn(&Row) -> Cursor,
) -> Result<Listed<T>> {
    let parse = |text| Cursor::from_text_with_tenant(text).ok_or_else(invalid_cursor);
    let mut after = cursor.map(parse).transpose()?;
    let mut items = Vec::new();
    // Looking a tenant up may take a trip to the store, or to an embedder's database.
    let mut exists: HashMap<String, bool> = HashMap::new();
    for _ in 0..MOST_SKIPPED {
        let page = read(after).await?;
        after = page.rows.last().filter(|_| page.has_more).map(place);
        for row in page.rows {
            let id = place(&row).id;
            let tenant = tenant_of_id(&id);
            if !exists.contains_key(tenant) {
                // A tenant whose table no longer loads is still there.
                let is_gone = matches!(parts.directory.tenant(tenant).await, Ok(None));
                exists.insert(tenant.to_owned(), !is_gone);
            }
            if exists[tenant] {
                items.push(row.into());
            }
        }
        if !items.is_empty() || after.is_none() {
            break;
        }
    }
    Ok(Listed { items, next_cursor: after.as_ref().map(Cursor::to_text_with_tenant) })
}
