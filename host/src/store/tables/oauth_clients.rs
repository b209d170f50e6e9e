//! The `packhost_oauth_clients` table.

use std::time::Duration;

use crate::error::Result;
use crate::store::sql::{Statement, Tx, params};

/// What is known of one client of one authorization server.
#[derive(Clone)]
pub(crate) struct ClientRow {
    pub id: String,
    pub tenant: String,
    pub issuer: String,
    /// Set for one that was registered.
    pub sealed: Option<Vec<u8>>,
}

/// `None` if a login began with it `patience` ago, and none has finished since. An authorization
/// server that has forgotten a client says so only to the browser.
pub(crate) async fn find(tx: &Tx, id: &str, patience: Duration) -> Result<Option<ClientRow>> {
    let select = "SELECT id, tenant, issuer, sealed FROM packhost_oauth_clients
        WHERE id = $1 AND (in_doubt_since IS NULL OR in_doubt_since + $2 > {now})";
    let Some(mut row) = tx.query_one(select, params![id, patience]).await? else { return Ok(None) };
    Ok(Some(ClientRow {
        id: row.next()?,
        tenant: row.next()?,
        issuer: row.next()?,
        sealed: row.next()?,
    }))
}

pub(crate) fn save(client: &ClientRow) -> Statement {
    let upsert = "INSERT INTO packhost_oauth_clients (id, tenant, issuer, sealed) VALUES ($1, $2, $3, $4)
        ON CONFLICT (id) DO UPDATE SET issuer = excluded.issuer, sealed = excluded.sealed, in_doubt_since = NULL";
    let ClientRow { id, tenant, issuer, sealed } = client;
    Statement::new(upsert, params![id, tenant, issuer.as_bytes(), sealed.as_deref()])
}

/// A login begins with it.
pub(crate) fn doubt(id: &str) -> Statement {
    let update = "UPDATE packhost_oauth_clients SET in_doubt_since = {now} WHERE id = $1 AND in_doubt_since IS NULL";
    Statement::new(update, params![id])
}

/// A login has finished with it.
pub(crate) fn trust(id: &str) -> Statement {
    Statement::new(
        "UPDATE packhost_oauth_clients SET in_doubt_since = NULL WHERE id = $1",
        params![id],
    )
}

pub(crate) fn delete(id: &str) -> Statement {
    Statement::new("DELETE FROM packhost_oauth_clients WHERE id = $1", params![id])
}
