//! The tables `packhost_states` and `packhost_state_entries`.

use serde::Serialize;

use crate::calls::{StateChange, StateEntry};
use crate::error::Result;
use crate::hash::hash_parts;
use crate::store::sql::{Listing, Owner, Page, Row, Tx, damaged, params};
use crate::tenants::Principal;

/// Whose a state is: one pack's, for a tenant or for one of its end users.
#[derive(Clone, Debug)]
pub(crate) struct StateOwner {
    pub tenant: String,
    user: Option<String>,
    pack: String,
    id: String,
}

impl StateOwner {
    pub(crate) fn new(principal: &Principal, pack: &str) -> Self {
        let tenant = principal.tenant.name.clone();
        let parts = ["state", principal.user.as_deref().unwrap_or_default(), pack];
        let id = format!("{tenant}/{}", hex::encode(hash_parts(&parts.map(str::as_bytes))));
        Self { tenant, user: principal.user.clone(), pack: pack.to_owned(), id }
    }
}

/// The most that one state may hold.
#[derive(Clone, Copy)]
pub(crate) struct StateRoom {
    pub keys: u64,
    pub size: u64,
}

/// How much one pack keeps, for a tenant or for one of its end users.
#[derive(Clone, Debug, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct StateSummary {
    #[serde(skip)]
    pub(crate) id: String,
    /// The tenant.
    pub tenant: String,
    /// The end user, unless it is the tenant's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The pack's name.
    pub pack: String,
    /// How many keys it has.
    pub keys: u64,
    /// The bytes of its keys and values.
    pub size: u64,
}

/// What came of a [`StateChange`].
pub(crate) enum Changed {
    Made {
        version: u64,
    },
    /// The key has another version.
    Lost,
    /// The state would grow past the limit with this name.
    Full(&'static str),
}

const ENTRIES: &str = "packhost_state_entries WHERE state_id = $1";

fn read_entry(mut row: Row) -> Result<StateEntry> {
    Ok(StateEntry { key: row.next()?, value: row.next()?, version: row.next()? })
}

pub(crate) async fn get(tx: &Tx, owner: &StateOwner, key: &str) -> Result<Option<StateEntry>> {
    let select = format!("SELECT name, content, version FROM {ENTRIES} AND name = $2");
    tx.query_one_as(&select, params![&owner.id, key.as_bytes()], read_entry).await
}

/// In the order of the keys' bytes.
pub(crate) async fn list(
    tx: &Tx,
    owner: &StateOwner,
    prefix: &str,
    after: Option<&str>,
    limit: u64,
) -> Result<Page<StateEntry>> {
    // No key lies between `after` and this, and UTF-8 has no byte 0xff.
    let next = after.map(|key| [key.as_bytes(), &[0]].concat()).unwrap_or_default();
    let first = prefix.as_bytes().max(&next);
    let end = [prefix.as_bytes(), &[0xff]].concat();
    let listing = Listing {
        columns: "name, content, version",
        size: "length(name) + length(content)",
        from: &format!("{ENTRIES} AND name >= $2 AND name < $3 ORDER BY name"),
    };
    tx.page(listing, params![&owner.id, first, &*end], limit, read_entry).await
}

/// Those that have keys, after the one with this id.
pub(crate) async fn summaries(
    tx: &Tx,
    owner: &Owner,
    after: &str,
    limit: u64,
) -> Result<Page<StateSummary>> {
    let condition = owner.condition("packhost_states");
    let listing = Listing {
        columns: "id, tenant, end_user, pack, key_count, size",
        size: "1",
        from: &format!(
            "packhost_states WHERE {condition} AND id > $3 AND key_count > 0 ORDER BY id"
        ),
    };
    let read = |mut row: Row| {
        Ok(StateSummary {
            id: row.next()?,
            tenant: row.next()?,
            user: row.next()?,
            pack: row.next()?,
            keys: row.next()?,
            size: row.next()?,
        })
    };
    tx.page(listing, &owner.params(params![after]), limit, read).await
}

/// What a locked state holds.
struct Totals {
    keys: u64,
    size: u64,
    last_version: u64,
}

async fn lock(tx: &Tx, owner: &StateOwner) -> Result<Option<Totals>> {
    let select =
        "SELECT key_count, size, last_version FROM packhost_states WHERE id = $1 {for_update}";
    let read = |mut row: Row| {
        Ok(Totals { keys: row.next()?, size: row.next()?, last_version: row.next()? })
    };
    tx.query_one_as(select, params![&owner.id], read).await
}

async fn save_totals(tx: &Tx, owner: &StateOwner, totals: &Totals) -> Result<()> {
    let update =
        "UPDATE packhost_states SET key_count = $2, size = $3, last_version = $4 WHERE id = $1";
    tx.execute(update, params![&owner.id, totals.keys, totals.size, totals.last_version])
        .await
        .map(drop)
}

pub(crate) async fn change(
    tx: &Tx,
    owner: &StateOwner,
    change: &StateChange,
    room: StateRoom,
) -> Result<Changed> {
    let insert =
        "INSERT INTO packhost_states VALUES ($1, $2, $3, $4, 0, 0, 0) ON CONFLICT DO NOTHING";
    tx.execute(insert, params![&owner.id, &owner.tenant, owner.user.as_ref(), &owner.pack]).await?;
    let before = lock(tx, owner).await?.ok_or_else(damaged)?;

    let key = change.key.as_bytes();
    let select = format!(
        "SELECT version, CAST(length(name) + length(content) AS BIGINT) FROM {ENTRIES} AND name = $2"
    );
    let read = |mut row: Row| Ok((row.next::<u64>()?, row.next::<u64>()?));
    let (version, old_size) =
        tx.query_one_as(&select, params![&owner.id, key], read).await?.unwrap_or_default();
    if version != change.version {
        return Ok(Changed::Lost);
    }
    let new_size = change.value.as_ref().map_or(0, |value| key.len() + value.as_str().len());
    let after = Totals {
        keys: (before.keys + u64::from(change.value.is_some()))
            .saturating_sub((version != 0).into()),
        size: (before.size + new_size as u64).saturating_sub(old_size),
        last_version: before.last_version + 1,
    };
    // A state that is past a limit which was lowered can still shrink.
    if after.keys > room.keys.max(before.keys) {
        return Ok(Changed::Full("state_keys"));
    }
    if after.size > room.size.max(before.size) {
        return Ok(Changed::Full("state_size"));
    }
    match &change.value {
        Some(value) => {
            let upsert = "INSERT INTO packhost_state_entries VALUES ($1, $2, $3, $4)
                ON CONFLICT (state_id, name) DO UPDATE SET version = excluded.version, content = excluded.content";
            tx.execute(upsert, params![&owner.id, key, after.last_version, value]).await?
        }
        None => {
            tx.execute(&format!("DELETE FROM {ENTRIES} AND name = $2"), params![&owner.id, key])
                .await?
        }
    };
    save_totals(tx, owner, &after).await?;
    Ok(Changed::Made { version: after.last_version })
}

/// Deletes one key, or else up to `limit` of them, and says how many went. Versions go on rising.
pub(crate) async fn clear(
    tx: &Tx,
    owner: &StateOwner,
    key: Option<&str>,
    limit: u64,
) -> Result<u64> {
    let Some(before) = lock(tx, owner).await? else { return Ok(0) };
    let delete = format!(
        "DELETE FROM {ENTRIES} AND name IN (SELECT name FROM {ENTRIES} AND ($2 IS NULL OR name = $2) LIMIT $3)
        RETURNING CAST(length(name) + length(content) AS BIGINT)"
    );
    let sizes: Vec<u64> =
        tx.column(&delete, params![&owner.id, key.map(str::as_bytes), limit]).await?;
    let after = Totals {
        keys: before.keys.saturating_sub(sizes.len() as u64),
        size: before.size.saturating_sub(sizes.iter().sum()),
        ..before
    };
    save_totals(tx, owner, &after).await?;
    Ok(sizes.len() as u64)
}
