//! Finds the schema that the ledger is in, and refuses to begin an empty one beside another. From
//! an empty ledger, every write would be sent again.

use super::session::Session;
use crate::config::PostgresLocation;
use crate::error::{ErrorKind, Result, error};
use crate::store::backend::job::Pace;
use crate::store::libpq::{Settings, connect, may_be_listening};
use crate::store::sql::{Dialect, Tx, damaged, params};

/// Release 0.1.0 took `keyword=value` pairs for the name of a SQLite file.
pub(super) fn check_no_sqlite_file(location: &PostgresLocation, settings: &Settings) -> Result<()> {
    if !location.folder.join(location.connection.expose()).is_file() {
        return Ok(());
    }
    // The file's name may hold the password.
    Err(error!(
        Config,
        "`store` names PostgreSQL at {settings}, but packhost 0.1.0 took it for a path, and left a ledger in the \
         SQLite file of that name in {}. To keep that ledger, rename the file and give its path as `store`. To \
         start an empty one in PostgreSQL, from which writes can be sent again, move the file away",
        location.folder.display()
    ))
}

/// The schema that `store` names, or else the first of the `search_path`.
pub(super) async fn choose_schema(
    tx: &Tx,
    location: &PostgresLocation,
    settings: &Settings,
) -> Result<String> {
    let own = Place::find(tx, settings).await?;
    let Some(schema) = own.schema.clone() else {
        return Err(error!(
            Store,
            "no schema on the `search_path` of PostgreSQL at {settings} exists; create one, or name one with `schema=NAME`"
        ));
    };
    if let Some(former) =
        settings.as_first_released(&location.connection, location.ca_file.as_deref())
    {
        check_former_reading(&former, &own).await.map_err(|finding| {
            error!(
                Config,
                "`store` leads to PostgreSQL at {settings}, schema {schema}. But packhost 0.1.0, which read no PG* \
                 variable or service file, {finding}. Write the host, port, user, database and `options` of the one \
                 that you want in `store` itself, and unset the variables"
            )
        })?;
    }
    // Whoever has made the schema that `store` names wants a ledger there.
    let is_meant = settings.schema.is_some() && own.exists;
    if let Some(other) = own.ledger_on_path.filter(|_| !own.has_ledger && !is_meant) {
        return Err(error!(
            Config,
            "PostgreSQL at {settings} has a ledger in schema {other}, and `store` would start an empty one in schema \
             {schema}. To keep the ledger, write `schema={other}`. To start a second, create the schema yourself and \
             write `schema={schema}`"
        ));
    }
    Ok(schema)
}

/// Fails if the place that release 0.1.0 went to has another ledger, or if it may have the only one.
async fn check_former_reading(former: &Settings, own: &Place) -> Result<(), String> {
    match Place::connect_and_find(former).await {
        Ok(place) if place.has_ledger && !place.is_same_as(own) => {
            Err(format!("has a ledger at {former}, schema {}", place.schema.unwrap_or_default()))
        }
        Err(why)
            if why.kind() == ErrorKind::StoreUnavailable
                && !own.has_ledger
                && may_be_listening(former).await =>
        {
            Err(format!(
                "may have a ledger at {former}, which cannot be looked at just now ({why})"
            ))
        }
        _ => Ok(()),
    }
}

/// Where a connection string leads.
struct Place {
    /// Tells one database of one server from any other.
    database: String,
    schema: Option<String>,
    exists: bool,
    has_ledger: bool,
    /// A schema of the `search_path` that has one.
    ledger_on_path: Option<String>,
}

impl Place {
    async fn find(tx: &Tx, settings: &Settings) -> Result<Self> {
        let select = "WITH own AS (SELECT COALESCE($1, current_schema()::text) AS name),
                ledgers AS (SELECT schemaname::text AS name FROM pg_tables WHERE tablename = 'packhost_schema')
            SELECT extract(epoch FROM pg_postmaster_start_time())::text || ' ' || current_database(), own.name,
                (SELECT count(*) FROM pg_namespace WHERE nspname = own.name),
                (SELECT count(*) FROM ledgers WHERE name = own.name),
                (SELECT min(name) FROM ledgers WHERE name = ANY (current_schemas(false)::text[]))
            FROM own";
        let row = tx.query_one(select, params![settings.schema.as_ref()]).await?;
        let mut row = row.ok_or_else(damaged)?;
        Ok(Self {
            database: row.next()?,
            schema: row.next()?,
            exists: row.next()?,
            has_ledger: row.next()?,
            ledger_on_path: row.next()?,
        })
    }

    async fn connect_and_find(settings: &Settings) -> Result<Self> {
        let connected = connect(settings, 0).await?;
        let session = Session::new(connected, settings, Dialect::postgres(None).into());
        session.watch(Pace::Quick, Self::find(&session.tx(), settings)).await
    }

    fn is_same_as(&self, other: &Self) -> bool {
        self.database == other.database && self.schema == other.schema
    }
}
