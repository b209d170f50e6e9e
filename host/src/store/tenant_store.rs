//! [`TenantStore`].

use std::sync::Arc;
use std::time::Duration;

use super::backend::{Access, Database};
use super::sql::{Page, Tx};
use super::tables::keys::{KeyEnd, KeyRow};
use super::tables::tenant_changes::{Editor, TenantAction, TenantChange};
use super::tables::tenants::{TenantRow, TenantStatus};
use super::tables::usage::Usage;
use super::tables::{erasure, keys, tenant_changes, tenants, usage};
use crate::error::{Error, Result, error};
use crate::json::Json;
use crate::text::counted;

const MAX_KEYS: u64 = 10_000;

/// Stored tenants, their keys and their audit, and any tenant's usage.
#[derive(Clone)]
pub(crate) struct TenantStore(pub(super) Arc<Database>);

/// A tenant's new table.
#[derive(Clone)]
pub(crate) struct TenantPut {
    /// Of the row that this was made from, or 0 if there was none.
    pub follows: u64,
    pub definition: Json,
    pub sealed: Option<Vec<u8>>,
    /// The parts that differ from before. `None` if only its keys may.
    pub changed_parts: Option<String>,
    pub listed_keys: Vec<KeyRow>,
}

/// What came of a [`TenantPut`].
#[derive(PartialEq)]
pub(crate) enum Put {
    Done,
    /// The tenant has changed since it was read.
    Overtaken,
}

/// Whether a tenant is deleted in spite of unfinished runs and unknown writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IfUnsettled {
    /// It is left as it is, and the deletion fails as a conflict.
    Refuse,
    /// They are erased with the rest.
    Erase,
}

/// The steps of an erasure, in order.
#[derive(Clone, Copy)]
pub(crate) enum ErasureStep {
    Runs,
    TheRest,
}

impl TenantStore {
    /// False for a SQLite file that is yet to be made.
    pub(crate) fn exists(&self) -> bool {
        self.0.exists()
    }

    /// The number of the last change to any tenant or key.
    pub(crate) async fn latest_change(&self) -> Result<u64> {
        self.0.read(Database::TENANTS, |tx| async move { tenant_changes::latest(&tx).await }).await
    }

    pub(crate) async fn tenants_changed_after(&self, revision: u64) -> Result<Page<TenantRow>> {
        let read = move |tx| async move { tenants::changed_after(&tx, revision).await };
        self.0.read(Database::TENANTS, read).await
    }

    pub(crate) async fn keys_changed_after(&self, revision: u64) -> Result<Page<KeyRow>> {
        let read = move |tx| async move { keys::changed_after(&tx, revision).await };
        self.0.read(Database::TENANTS, read).await
    }

    /// Also one that is erased.
    pub(crate) async fn find(&self, name: &str) -> Result<Option<TenantRow>> {
        let own = name.to_owned();
        self.0.read(name, move |tx| async move { tenants::find(&tx, &own).await }).await
    }

    pub(crate) async fn list(&self, after: String, limit: u64) -> Result<Page<TenantRow>> {
        let list = move |tx| async move { tenants::list(&tx, &after, limit).await };
        self.0.read(Database::HOST, list).await
    }

    pub(crate) async fn keys(&self, name: &str) -> Result<Vec<KeyRow>> {
        let own = name.to_owned();
        self.0.read(name, move |tx| async move { keys::of_tenant(&tx, &own).await }).await
    }

    /// Newest first.
    pub(crate) async fn audit(
        &self,
        name: &str,
        before: u64,
        limit: u64,
    ) -> Result<Page<TenantChange>> {
        let own = name.to_owned();
        let list = move |tx| async move { tenant_changes::list(&tx, &own, before, limit).await };
        self.0.read(name, list).await
    }

    pub(crate) async fn usage(&self, name: &str) -> Result<Usage> {
        if !self.exists() {
            return Ok(Usage::default());
        }
        let own = name.to_owned();
        self.0.read(name, move |tx| async move { usage::of_tenant(&tx, &own).await }).await
    }

    pub(crate) async fn put(&self, editor: Editor, put: TenantPut) -> Result<Put> {
        self.change("put_tenant", move |tx| async move {
            let name = &editor.tenant;
            let before = tenants::find(&tx, name).await?;
            if before.as_ref().map_or(0, |row| row.revision) != put.follows {
                return Ok(Put::Overtaken);
            }
            let is_new = before.is_none_or(|row| row.status != TenantStatus::Active);
            if is_new || put.changed_parts.is_some() {
                let action = if is_new { TenantAction::Created } else { TenantAction::Changed };
                let parts = put.changed_parts.as_deref();
                let revision = tenant_changes::record(&tx, &editor, action, parts).await?;
                tenants::put(&tx, name, revision, &put.definition, put.sealed.as_deref()).await?;
            }
            replace_listed_keys(&tx, &editor, &put.listed_keys).await?;
            Ok(Put::Done)
        })
        .await
    }

    pub(crate) async fn add_key(&self, editor: Editor, key: KeyRow) -> Result<()> {
        self.change("add_key", move |tx| async move {
            require_active(&tx, &editor.tenant).await?;
            add_key(&tx, &editor, &key).await
        })
        .await
    }

    pub(crate) async fn revoke_key(&self, editor: Editor, name: String) -> Result<()> {
        self.change("revoke_key", move |tx| async move {
            require_active(&tx, &editor.tenant).await?;
            let key = keys::named(&tx, &editor.tenant, &name).await?;
            let key = key.ok_or_else(|| error!(NotFound, "the tenant has no key `{name}`"))?;
            revoke_key(&tx, &editor, &key, KeyEnd::Revoked).await
        })
        .await
    }

    /// Begins a deletion, unless one has begun, and gives the tenant's last revision.
    pub(crate) async fn disable(
        &self,
        editor: Editor,
        if_unsettled: IfUnsettled,
        sweep_in: Duration,
    ) -> Result<u64> {
        self.change("disable_tenant", move |tx| async move {
            let name = &editor.tenant;
            match tenants::find(&tx, name).await? {
                Some(row) if row.status == TenantStatus::Active => {}
                Some(row) if row.status == TenantStatus::Erasing => return Ok(row.revision),
                _ => return Err(no_such_tenant(name)),
            }
            if if_unsettled == IfUnsettled::Refuse {
                require_settled(&tx, name).await?;
            }
            let revision =
                tenant_changes::record(&tx, &editor, TenantAction::Deleted, None).await?;
            tenants::disable(&tx, name, revision, sweep_in).await?;
            Ok(revision)
        })
        .await
    }

    /// Does the whole step, unless the tenant has changed since `revision`.
    pub(crate) async fn erase(&self, name: &str, revision: u64, step: ErasureStep) -> Result<()> {
        let own = name.to_owned();
        let erase_some = move |tx: Tx| async move {
            match step {
                _ if !tenants::lock_deleted(&tx, &own, revision).await? => Ok(false),
                ErasureStep::Runs => erasure::delete_runs(&tx, &own).await,
                ErasureStep::TheRest => erasure::delete_the_rest(&tx, &own).await,
            }
        };
        // All erasures share one turn, so that many at once leave the store to the other tenants.
        let access = Access::new(Database::ERASURES, "erase_tenant").alone();
        while self.0.write(access.clone(), erase_some.clone()).await? {}
        Ok(())
    }

    pub(crate) async fn has_write_in_flight(&self, name: &str) -> Result<bool> {
        let own = name.to_owned();
        let find = move |tx| async move { erasure::has_write_in_flight(&tx, &own).await };
        self.0.read(Database::ERASURES, find).await
    }

    pub(crate) async fn holds_anything_of(&self, name: &str) -> Result<bool> {
        let own = name.to_owned();
        let find = move |tx| async move { erasure::finds_anything(&tx, &own).await };
        self.0.read(Database::ERASURES, find).await
    }

    /// Leaves no byte of a deleted row in a SQLite file.
    pub(crate) async fn scrub(&self) -> Result<()> {
        self.0.scrub().await
    }

    pub(crate) async fn mark_erased(
        &self,
        name: &str,
        revision: u64,
        sweep_in: Option<Duration>,
    ) -> Result<()> {
        let name = name.to_owned();
        let mark =
            move |tx| async move { tenants::mark_erased(&tx, &name, revision, sweep_in).await };
        self.0.write(Access::new(Database::ERASURES, "mark_erased"), mark).await
    }

    pub(crate) async fn due_for_sweep(&self) -> Result<Vec<TenantRow>> {
        let list = |tx| async move { tenants::due_for_sweep(&tx).await };
        Ok(self.0.read(Database::ERASURES, list).await?.rows)
    }

    pub(crate) async fn reseal(&self, row: TenantRow, sealed: Vec<u8>) -> Result<()> {
        let reseal = move |tx| async move { tenants::reseal(&tx, &row, &sealed).await };
        self.0.write(Access::new(Database::HOST, "reseal_tenant"), reseal).await
    }

    /// Changes take turns in the database, so they wait here and not on a connection each.
    async fn change<T, F>(
        &self,
        operation: &'static str,
        work: impl FnOnce(Tx) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let locked = move |tx: Tx| async move {
            tenant_changes::lock(&tx).await?;
            work(tx).await
        };
        self.0.write(Access::new(Database::TENANTS, operation).alone(), locked).await
    }
}

pub(crate) fn no_such_tenant(name: &str) -> Error {
    error!(NotFound, "there is no tenant `{}`", crate::text::shorten(name, 128))
}

async fn require_active(tx: &Tx, name: &str) -> Result<()> {
    let row = tenants::find(tx, name).await?.filter(|row| row.status == TenantStatus::Active);
    row.map(drop).ok_or_else(|| no_such_tenant(name))
}

async fn require_settled(tx: &Tx, name: &str) -> Result<()> {
    match erasure::unsettled(tx, name).await? {
        erasure::Unsettled { runs: 0, writes: 0 } => Ok(()),
        erasure::Unsettled { runs, writes } => Err(error!(
            Conflict,
            "tenant `{name}` has {} and {}; cancel and settle them, or delete it with `force`",
            counted(runs as usize, "unfinished run"),
            counted(writes as usize, "unsettled write")
        )),
    }
}

/// Keys that were issued stay.
async fn replace_listed_keys(tx: &Tx, editor: &Editor, listed: &[KeyRow]) -> Result<()> {
    let mut before = keys::of_tenant(tx, &editor.tenant).await?;
    before.retain(|key| key.is_listed);
    for key in before.iter().filter(|old| !listed.iter().any(|new| new.is_like(old))) {
        revoke_key(tx, editor, key, KeyEnd::LeftTheTable).await?;
    }
    for key in listed.iter().filter(|new| !before.iter().any(|old| old.is_like(new))) {
        add_key(tx, editor, key).await?;
    }
    Ok(())
}

async fn add_key(tx: &Tx, editor: &Editor, key: &KeyRow) -> Result<()> {
    let name = &key.record.name;
    match keys::named(tx, &editor.tenant, name).await? {
        // A commit whose reply was lost.
        Some(same) if same.is_like(key) => return Ok(()),
        Some(_) => {
            return Err(error!(
                Conflict,
                "the tenant already has a key `{name}`; revoke it, or choose another name"
            ));
        }
        None => {}
    }
    if keys::count(tx, &editor.tenant).await? >= MAX_KEYS {
        return Err(error!(Conflict, "the tenant already has 10,000 keys; revoke some"));
    }
    let revision = tenant_changes::record(tx, editor, TenantAction::KeyAdded, Some(name)).await?;
    if !keys::insert(tx, key, revision).await? {
        return Err(error!(
            Conflict,
            "the key `{name}` was revoked, or has the same `sha256` as another; remove it, or make a new one"
        ));
    }
    Ok(())
}

async fn revoke_key(tx: &Tx, editor: &Editor, key: &KeyRow, end: KeyEnd) -> Result<()> {
    let name = Some(key.record.name.as_str());
    let revision = tenant_changes::record(tx, editor, TenantAction::KeyRevoked, name).await?;
    keys::revoke(tx, key, revision, end).await
}
