//! Gives a SQLite file's free space back, and rids it of deleted bytes.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::error::{Result, error};
use crate::store::sql::{Cell, SqliteConnection, damaged};

/// The writer's connection. Whoever has it has no transaction open but their own.
pub(super) type Writer = Mutex<SqliteConnection>;

/// What `PRAGMA auto_vacuum` gives for `INCREMENTAL`.
const INCREMENTAL: i64 = 2;
/// Less than a mebibyte is not worth giving back.
const FEW_PAGES: i64 = 256;
/// How long a reader may keep the log in use.
const CHECKPOINT_TIME: Duration = Duration::from_secs(30);

/// Writes the file anew, while commits wait. `secure_delete` would not do, since it misses the
/// copies that a row leaves behind when it moves between pages.
pub(super) fn rewrite(writer: &Writer) -> Result<()> {
    let connection = writer.blocking_lock();
    // The copy may be larger than the memory.
    connection.script("PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL")?;
    let rewritten = connection.script("VACUUM");
    connection.script("PRAGMA temp_store = MEMORY").and(rewritten)?;
    drop(connection);
    empty_log(writer)
}

/// Cuts the free pages off the file, a few at a time and with commits in between.
pub(super) fn shrink(writer: &Writer) -> Result<()> {
    let pragma = |name| number(&writer.blocking_lock(), name);
    let free = pragma("freelist_count")?;
    if free < FEW_PAGES {
        return Ok(());
    }
    if pragma("auto_vacuum")? != INCREMENTAL {
        // A file of an earlier release is converted once that is worth the pause.
        return if free * 2 >= pragma("page_count")? { rewrite(writer) } else { Ok(()) };
    }
    for _ in 0..=free / FEW_PAGES {
        writer.blocking_lock().query(&format!("PRAGMA incremental_vacuum({FEW_PAGES})"), &[])?;
    }
    empty_log(writer)
}

fn empty_log(writer: &Writer) -> Result<()> {
    let start = Instant::now();
    // The number is 1 if a reader is in the way.
    while number(&writer.blocking_lock(), "wal_checkpoint(TRUNCATE)")? != 0 {
        if start.elapsed() > CHECKPOINT_TIME {
            return Err(error!(
                Store,
                "another process keeps reading the store, so its log still holds deleted rows"
            ));
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    Ok(())
}

fn number(connection: &SqliteConnection, pragma: &str) -> Result<i64> {
    let rows = connection.query(&format!("PRAGMA {pragma}"), &[])?;
    match rows.first().and_then(|row| row.first()) {
        Some(Cell::Int(number)) => Ok(*number),
        _ => Err(damaged()),
    }
}
