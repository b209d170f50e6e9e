//! [`Checkpoints`]: copies SQLite's write-ahead log into the file, which lets the log start again.
//!
//! A commit is durable once it is in the log, so nothing depends on when this happens.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::sqlite_space::Writer;
use crate::error::Result;
use crate::store::sql::{Cell, SqliteConnection, damaged};

/// A log of this many pages, or 16 MiB, is due for a checkpoint.
const DUE_PAGES: i64 = 4000;
/// Commits can keep ahead of another thread for ever, so from here on they wait.
const MOST_PAGES: i64 = 16_000;
/// Whoever has waited this long for a transaction is not made to wait for a checkpoint too.
const LONG_TRANSACTION: Duration = Duration::from_millis(50);

/// The writer makes most checkpoints itself, since the log starts again only if no commit comes
/// between. After a long transaction another thread does, and leaves the writer little to copy.
pub(super) struct Checkpoints {
    path: Arc<Path>,
    in_background: Option<JoinHandle<()>>,
}

impl Checkpoints {
    pub(super) fn new(path: Arc<Path>) -> Self {
        Self { path, in_background: None }
    }

    /// A checkpoint that fails is tried again after the next transaction.
    pub(super) fn after_transaction(&mut self, writer: &Writer, took: Duration) {
        let connection = writer.blocking_lock();
        let pages = pages_in_log(&connection).unwrap_or_default();
        let is_underway = self.in_background.as_ref().is_some_and(|thread| !thread.is_finished());
        if pages < DUE_PAGES || is_underway && pages < MOST_PAGES {
            return;
        }
        self.await_background();
        if took >= LONG_TRANSACTION && pages < MOST_PAGES {
            self.start_in_background();
        } else {
            let _ = checkpoint(&connection);
        }
    }

    fn start_in_background(&mut self) {
        let path = self.path.clone();
        let work = move || {
            let _ = SqliteConnection::connect(&path).and_then(|own| checkpoint(&own));
        };
        let thread = std::thread::Builder::new().name("sqlite-checkpoint".into());
        self.in_background = thread.spawn(work).ok();
    }

    fn await_background(&mut self) {
        if let Some(thread) = self.in_background.take() {
            let _ = thread.join();
        }
    }
}

impl Drop for Checkpoints {
    fn drop(&mut self) {
        self.await_background();
    }
}

fn checkpoint(connection: &SqliteConnection) -> Result<()> {
    connection.query("PRAGMA wal_checkpoint(PASSIVE)", &[]).map(drop)
}

fn pages_in_log(connection: &SqliteConnection) -> Result<i64> {
    let rows = connection.query("PRAGMA wal_checkpoint(NOOP)", &[])?;
    match rows.first().and_then(|row| row.get(1)) {
        Some(Cell::Int(pages)) => Ok(*pages),
        _ => Err(damaged()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_bounded_whether_transactions_are_short_or_long() {
        for (took, most) in [(Duration::ZERO, DUE_PAGES), (LONG_TRANSACTION, MOST_PAGES)] {
            let folder = tempfile::tempdir().unwrap();
            let path: Arc<Path> = folder.path().join("store.db").into();
            std::fs::write(&path, "").unwrap();
            let connection = SqliteConnection::connect(&path).unwrap();
            let setup =
                "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; CREATE TABLE t (b)";
            connection.script(setup).unwrap();
            let writer = Writer::new(connection.clone());
            let mut checkpoints = Checkpoints::new(path);
            // Of about a thousand pages each.
            for _ in 0..24 {
                connection.script("INSERT INTO t VALUES (zeroblob(4000000))").unwrap();
                assert!((900..most + 1100).contains(&pages_in_log(&connection).unwrap()));
                checkpoints.after_transaction(&writer, took);
            }
        }
    }
}
