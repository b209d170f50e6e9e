//! [`TenantState`].

use super::listing::{Listed, collect, invalid_cursor, read_cursor};
use crate::calls::StateEntry;
use crate::error::Result;
use crate::store::{Cursor, Owner, StateOwner, StateStore, StateSummary};
use crate::tenants::Principal;

/// What packs keep for one tenant or for one of its users, from
/// [`TenantHost::state`](crate::TenantHost::state). Only a pack's runs can set a key.
#[derive(Clone)]
pub struct TenantState {
    store: StateStore,
    principal: Principal,
}

impl TenantState {
    pub(super) fn new(store: StateStore, principal: Principal) -> Self {
        Self { store, principal }
    }

    /// The first page of the packs that keep something, or the one that a `cursor` names. For no
    /// user, it also has what they keep for each of the tenant's users.
    pub async fn packs(&self, cursor: Option<&str>, limit: usize) -> Result<Listed<StateSummary>> {
        let after = read_cursor(&self.principal.tenant.name, cursor)?.map(|cursor| cursor.id);
        let owner = Owner::of(&self.principal);
        let page = self.store.summaries(owner, after.unwrap_or_default(), limit as u64).await?;
        Ok(Listed::new(page, |state| Cursor::at_id(&state.id)))
    }

    /// The first page of a pack's keys, in the order of their bytes, or the one that a `cursor` names.
    pub async fn entries(
        &self,
        pack: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Listed<StateEntry>> {
        let read_key = |cursor| String::from_utf8(hex::decode(cursor).ok()?).ok();
        let after = cursor.map(|cursor| read_key(cursor).ok_or_else(invalid_cursor)).transpose()?;
        let page = self.store.list(&self.owner(pack), "", after.as_deref(), limit as u64).await?;
        let next_cursor = page.rows.last().filter(|_| page.has_more).map(|it| hex::encode(&it.key));
        Ok(Listed { items: page.rows, next_cursor })
    }

    /// One key.
    pub async fn get(&self, pack: &str, key: &str) -> Result<Option<StateEntry>> {
        self.store.get(&self.owner(pack), key).await
    }

    /// Deletes one of a pack's keys, or with no `key` all of them. Says how many there were.
    pub async fn clear(&self, pack: &str, key: Option<&str>) -> Result<u64> {
        self.store.clear(&self.owner(pack), key).await
    }

    pub(crate) async fn packs_up_to(&self, limit: usize) -> Result<Vec<StateSummary>> {
        let page = |cursor: Option<String>, limit| async move {
            self.packs(cursor.as_deref(), limit).await
        };
        collect(limit, page).await
    }

    pub(crate) async fn entries_up_to(&self, pack: &str, limit: usize) -> Result<Vec<StateEntry>> {
        let page = |cursor: Option<String>, limit| async move {
            self.entries(pack, cursor.as_deref(), limit).await
        };
        collect(limit, page).await
    }

    fn owner(&self, pack: &str) -> StateOwner {
        StateOwner::new(&self.principal, pack)
    }
}
