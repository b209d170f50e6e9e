//! The settings of PostgreSQL under which a commit can be lost, and so a write be sent twice.

use crate::error::Result;
use crate::store::libpq::Settings;
use crate::store::sql::{TABLES, Tx, damaged, params};

pub(super) const UNUSED_ROOTS: &str = "PostgreSQL's certificate was not verified, since the connection has no TLS; \
    write `sslmode=verify-full` to insist on it";

pub(super) const UNVERIFIED: &str = "PostgreSQL's certificate was not verified; write `sslmode=verify-full` to verify \
    it, or `sslmode=no-verify` if you mean not to";

/// A warning for each. `synchronous_commit = off` is none, since each transaction turns it on.
pub(super) async fn find(tx: &Tx, settings: &Settings, schema: &str) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    let mut warn = |cause: &str, event: &str, fix: &str| {
        warnings.push(format!(
            "PostgreSQL's {cause}, so {event} could let a write be sent twice; {fix}"
        ));
    };

    let select = "SELECT name FROM pg_settings WHERE name IN ('fsync', 'full_page_writes') AND setting = 'off'";
    for name in tx.column::<String>(select, &[]).await? {
        warn(&format!("`{name}` is off"), "a power cut", "turn it on");
    }
    if tx.value::<String>("SELECT current_setting('data_sync_retry')", &[]).await? == "on" {
        warn("`data_sync_retry` is on", "a fault of its disk", "turn it off");
    }

    let select =
        "SELECT relname::text FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = $1 AND relpersistence = 'u'";
    for table in tx.column::<String>(select, params![schema]).await? {
        if TABLES.contains(&&*table) {
            warn(&format!("table `{table}` is unlogged"), "a crash", "make it logged");
        }
    }

    // A subscriber to logical changes is no standby.
    let select = "SELECT current_setting('synchronous_commit'), current_setting('synchronous_standby_names'),
        (SELECT count(*) FROM pg_stat_replication WHERE pid NOT IN (
            SELECT active_pid FROM pg_replication_slots WHERE slot_type = 'logical' AND active))";
    let mut row = tx.query_one(select, &[]).await?.ok_or_else(damaged)?;
    let level: String = row.next()?;
    let has_synchronous_standby = !row.next::<String>()?.is_empty();
    let has_standby =
        row.next::<bool>()? || has_synchronous_standby || settings.has_several_servers();
    if has_standby && ["local", "remote_write"].contains(&&*level) {
        warn(&format!("`synchronous_commit` is `{level}`"), "a failover", "set it to `on`");
    }
    if has_standby && !has_synchronous_standby {
        let fix = "name the standby that would be promoted there";
        warn("`synchronous_standby_names` is empty", "a failover", fix);
    }
    Ok(warnings)
}
