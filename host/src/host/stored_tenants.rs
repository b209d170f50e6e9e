//! [`StoredTenants`].

use std::sync::Arc;

use serde_json::json;

use super::erasure;
use super::listing::{Listed, invalid_cursor};
use super::parts::Parts;
use super::tenant_record::{IssuedKey, NewKey, TenantRecord, TenantSummary};
use crate::config::{Definition, Key, UnknownServers, check_keys, check_tenant_name};
use crate::error::{Error, ErrorKind, Result, error};
use crate::json::Json;
use crate::store::{
    Editor, IfUnsettled, KeyRecord, KeyRow, Put, TenantChange, TenantPut, TenantRow, TenantStatus,
    TenantStore, no_such_tenant,
};
use crate::tenants::{find_key, new_key};
use crate::text::is_control;
use crate::time::now_ms;

const CHANGES_SHOWN: u64 = 20;

/// The tenants that are kept in the store, beside those of the config. A change holds at once on
/// this host, and within a second on every other.
///
/// Each change takes an `actor` for the audit, whom the caller has authenticated.
#[derive(Clone)]
pub struct StoredTenants {
    parts: Arc<Parts>,
    store: TenantStore,
}

impl StoredTenants {
    pub(super) fn new(parts: Arc<Parts>) -> Self {
        Self { store: parts.store.tenants.clone(), parts }
    }

    /// Makes a tenant, or replaces its table. `table` is what would stand under `[tenants.<name>]`,
    /// with each secret as `{"value": "…"}`. It cannot name a variable, a file or a command.
    pub async fn put(
        &self,
        name: &str,
        table: impl Into<Json>,
        actor: &str,
    ) -> Result<TenantRecord> {
        let editor = self.editor(name, actor)?;
        let table = table.into();
        loop {
            let put = self.prepare(name, &table).await?;
            if self.store.put(editor.clone(), put).await? == Put::Done {
                break;
            }
        }
        self.announce(&editor, "a tenant was put").await;
        self.get(name).await
    }

    /// One tenant, of the store or the config.
    pub async fn get(&self, name: &str) -> Result<TenantRecord> {
        self.require_own_tenants()?;
        let mut record = TenantRecord {
            summary: TenantSummary::configured(name),
            definition: None,
            keys: Vec::new(),
            changes: Vec::new(),
            warnings: Vec::new(),
        };
        if self.parts.directory.configured().tenant(name).is_some() {
            return Ok(record);
        }
        let row = self.row(name).await?.filter(|row| row.status != TenantStatus::Erased);
        let row = row.ok_or_else(|| no_such_tenant(name))?;
        record.summary = TenantSummary::stored(&row);
        record.changes = self.store.audit(name, u64::MAX, CHANGES_SHOWN).await?.rows;
        if row.status == TenantStatus::Active {
            let keys = self.store.keys(name).await?;
            record.definition = Some(with_listed_keys(&row.definition, &keys));
            record.keys = keys.into_iter().map(|key| key.record).collect();
            record.warnings = self.warnings(&row).await;
        }
        Ok(record)
    }

    /// The config's tenants and then the store's: the first page, or the one that a `cursor` names.
    pub async fn list(&self, cursor: Option<&str>, limit: usize) -> Result<Listed<TenantSummary>> {
        self.require_own_tenants()?;
        // A cursor is the last name, after `c-` if that is the config's and `s-` if it is the store's.
        let (is_past_config, after) = match cursor.map(|cursor| cursor.split_once('-')) {
            None => (false, ""),
            Some(Some((list @ ("c" | "s"), name))) if check_tenant_name(name).is_ok() => {
                (list == "s", name)
            }
            Some(_) => return Err(invalid_cursor()),
        };
        let configured = self.parts.directory.configured();
        let of_config =
            configured.all().into_iter().filter(|it| !is_past_config && *it.name > *after);
        let mut items: Vec<_> =
            of_config.take(limit).map(|it| TenantSummary::configured(&it.name)).collect();
        let mut next_cursor = None;
        if items.len() == limit {
            next_cursor = items.last().map(|last| format!("c-{}", last.name));
        } else if self.store.exists() {
            let after = if is_past_config { after } else { "" };
            let page = self.store.list(after.to_owned(), (limit - items.len()) as u64).await?;
            next_cursor =
                page.rows.last().filter(|_| page.has_more).map(|it| format!("s-{}", it.name));
            let in_use = page.rows.iter().filter(|row| configured.tenant(&row.name).is_none());
            items.extend(in_use.map(TenantSummary::stored));
        }
        Ok(Listed { items, next_cursor })
    }

    /// Who changed a tenant and its keys, newest first. It outlasts the tenant.
    pub async fn audit(
        &self,
        name: &str,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Listed<TenantChange>> {
        let before = cursor.map_or(Ok(u64::MAX), str::parse);
        let before = before.map_err(|_| invalid_cursor())?;
        self.row(name).await?.ok_or_else(|| no_such_tenant(name))?;
        let page = self.store.audit(name, before, limit as u64).await?;
        let next_cursor =
            page.rows.last().filter(|_| page.has_more).map(|it| it.number.to_string());
        Ok(Listed { items: page.rows, next_cursor })
    }

    /// Makes an API key for a tenant. This is the only time that the key can be seen.
    pub async fn issue_key(&self, name: &str, new: NewKey, actor: &str) -> Result<IssuedKey> {
        let editor = self.editor(name, actor)?;
        if new.expires_at.is_some_and(|at| at <= now_ms()) {
            return Err(error!(Invalid, "`expiresAt` has passed already"));
        }
        let (key, sha256) = new_key();
        let as_listed = Key { name: new.name, sha256, scopes: new.scopes, user: new.user };
        let mut row = KeyRow { is_listed: false, ..self.key_row(name, as_listed)? };
        row.record.expires_at = new.expires_at;
        self.store.add_key(editor.clone(), row.clone()).await?;
        self.announce(&editor, "a key was issued").await;
        Ok(IssuedKey { key, record: row.record })
    }

    /// Revokes one of a tenant's keys, by its name. Its open requests and streams end.
    pub async fn revoke_key(&self, name: &str, key_name: &str, actor: &str) -> Result<()> {
        let editor = self.editor(name, actor)?;
        self.store.revoke_key(editor.clone(), key_name.to_owned()).await?;
        self.announce(&editor, "a key was revoked").await;
        Ok(())
    }

    /// Disables a tenant on every host, waits for its writes in flight, and erases all that it
    /// stored, its ledger too. Dropping the future does not stop that.
    pub async fn delete(&self, name: &str, if_unsettled: IfUnsettled, actor: &str) -> Result<()> {
        let editor = self.editor(name, actor)?;
        let own = self.clone();
        let delete = async move {
            let revision =
                own.store.disable(editor.clone(), if_unsettled, erasure::SWEEP_AFTER).await?;
            own.announce(&editor, "a tenant was deleted").await;
            let erase = erasure::erase(&own.store, &editor.tenant, revision);
            own.parts.shutdown.interrupt(erase).await?
        };
        self.parts.shutdown.try_spawn(delete)?.await?
    }

    /// Checks a new table against the config, and against the one that it replaces.
    async fn prepare(&self, name: &str, table: &Json) -> Result<TenantPut> {
        let before = self.row(name).await?;
        let earlier = match &before {
            None => None,
            // Secrets that no key opens can still be replaced.
            Some(row) if row.status == TenantStatus::Active => {
                self.parts.secrets.open(row).await.ok()
            }
            Some(row) if row.status == TenantStatus::Erased => {
                erasure::sweep(&self.store, row).await?;
                None
            }
            Some(_) => {
                return Err(error!(
                    Conflict,
                    "tenant `{name}` is being erased; try again when that has ended"
                ));
            }
        };
        let config = self.parts.config.get();
        let table = table.clone();
        let own_name = name.to_owned();
        let was_read = earlier.is_some();
        let check = move || {
            let earlier = earlier.unwrap_or_default();
            let (definition, keys) = Definition::read(&table, &earlier)?;
            definition.validate(&config, &own_name, UnknownServers::Refuse).map_err(as_invalid)?;
            Ok::<_, Error>((definition.parts_changed_from(&earlier), definition, keys))
        };
        let (changed_parts, definition, keys) = tokio::task::spawn_blocking(check).await??;
        let is_unreadable = !was_read && before.as_ref().is_some_and(|it| it.sealed.is_some());
        let sealed = self.parts.secrets.seal(name, &definition).await;
        Ok(TenantPut {
            follows: before.map_or(0, |row| row.revision),
            definition: Json::of(&definition.shown),
            sealed: sealed.map_err(|why| {
                if why.code() == crate::logins::KEY_UNUSABLE { as_invalid(why) } else { why }
            })?,
            changed_parts: changed_parts.or(is_unreadable.then(|| "servers".into())),
            listed_keys: keys
                .into_iter()
                .map(|key| self.key_row(name, key))
                .collect::<Result<_>>()?,
        })
    }

    fn key_row(&self, tenant: &str, key: Key) -> Result<KeyRow> {
        check_keys(&[&key], &[]).map_err(|why| error!(Invalid, "{why}"))?;
        let Key { name, sha256, scopes, user } = key;
        // Audits call an operator's key `operator:NAME`, and a schedule `schedule:NAME`.
        let has_odd_character = name.contains(|c| is_control(c) || c == ':' || c == '/');
        if !(1..=128).contains(&name.len())
            || has_odd_character
            || name.trim_matches('.').trim().is_empty()
        {
            return Err(error!(
                Invalid,
                "a key's name is 1 to 128 bytes, with no colon, slash or control character"
            ));
        }
        let is_operators = find_key(&self.parts.config.get().service.operators, &sha256).is_some();
        if is_operators || self.parts.directory.configured().key(&sha256).is_some() {
            return Err(error!(
                Conflict,
                "the key `{name}` has the same `sha256` as another; give each its own"
            ));
        }
        Ok(KeyRow {
            sha256,
            tenant: tenant.to_owned(),
            revision: 0,
            is_revoked: false,
            is_listed: true,
            record: KeyRecord { name, scopes, user, created_at: now_ms(), expires_at: None },
        })
    }

    async fn warnings(&self, row: &TenantRow) -> Vec<String> {
        let config = self.parts.config.get();
        let name = row.name.clone();
        let check = async {
            let definition = self.parts.secrets.open(row).await?;
            let check = move || definition.validate(&config, &name, UnknownServers::Refuse);
            tokio::task::spawn_blocking(check).await?
        };
        match check.await {
            Ok(table) => {
                let of_grants = table.grants.into_iter();
                of_grants
                    .filter_map(|(id, it)| Some(format!("server `{id}`: {}", it.warning?)))
                    .collect()
            }
            Err(why) => vec![why.to_string()],
        }
    }

    async fn row(&self, name: &str) -> Result<Option<TenantRow>> {
        if check_tenant_name(name).is_err() || !self.store.exists() {
            return Ok(None);
        }
        self.store.find(name).await
    }

    /// Fails unless the name may be that of a stored tenant.
    fn editor(&self, name: &str, actor: &str) -> Result<Editor> {
        self.require_own_tenants()?;
        check_tenant_name(name).map_err(|why| error!(Invalid, "{why}"))?;
        if self.parts.directory.configured().tenant(name).is_some() {
            return Err(error!(
                Conflict,
                "tenant `{name}` comes from the config file; change it there, and reload"
            ));
        }
        Ok(Editor { tenant: name.to_owned(), actor: actor.to_owned() })
    }

    fn require_own_tenants(&self) -> Result<()> {
        if self.parts.directory.is_embedders() {
            return Err(error!(
                Conflict,
                "this host's tenants are kept by the program that embeds it"
            ));
        }
        Ok(())
    }

    /// Logs a change, and makes it hold on this host.
    async fn announce(&self, editor: &Editor, what: &str) {
        tracing::info!(tenant = editor.tenant, actor = editor.actor, "{what}");
        // The change is made, and a copy that is out of date is not trusted for long.
        let _ = self.parts.directory.catch_up().await;
    }
}

/// So that a table which is put back as it was shown keeps them.
fn with_listed_keys(definition: &Json, keys: &[KeyRow]) -> Json {
    let as_listed = |key: &KeyRow| {
        let KeyRecord { name, scopes, user, .. } = &key.record;
        json!({ "name": name, "sha256": hex::encode(key.sha256), "scopes": scopes, "user": user })
    };
    let listed: Vec<_> = keys.iter().filter(|key| key.is_listed).map(as_listed).collect();
    let mut table = definition.to_value();
    if let Some(table) = table.as_object_mut().filter(|_| !listed.is_empty()) {
        table.insert("keys".into(), listed.into());
    }
    table.into()
}

/// The operator can put it right, and so is told the cause.
fn as_invalid(why: Error) -> Error {
    Error::new(ErrorKind::Invalid, why.to_string())
}
