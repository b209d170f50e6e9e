//! [`Turnstile`]: makes the processes that share a SQLite file take turns at writing.
//!
//! SQLite keeps no queue: whoever waits tries again now and then. A busy process begins its next
//! transaction the moment the last one ends, so another could wait for as long as it stays busy.

use std::fs::{File, TryLockError};
use std::time::Duration;

use crate::error::{Result, error};
use crate::store::sql::SqliteConnection;

const POLL_TIME: Duration = Duration::from_millis(1);
/// Whoever holds the turnstile for longer may be suspended, so the others go on without it.
const MOST_POLLS: u32 = 100;

/// A lock that a process holds while it waits for the write lock. The process that has just
/// written must pass it too, and so goes after the one that is waiting.
pub(super) struct Turnstile {
    log: File,
}

impl Turnstile {
    /// The lock is on the write-ahead log, which SQLite itself never locks, and which stays in
    /// place while `connection` is open.
    pub(super) fn of(connection: &SqliteConnection) -> Result<Self> {
        // The first read makes the log.
        connection.query("PRAGMA schema_version", &[])?;
        let path = connection.log_path();
        let log = File::open(&path).map_err(|why| {
            error!(Store, "cannot open the store's log {}: {why}", path.display())
        })?;
        Ok(Self { log })
    }

    /// Begins a transaction that writes.
    pub(super) fn begin(&self, connection: &SqliteConnection) -> Result<()> {
        for _ in 0..MOST_POLLS {
            if !matches!(self.log.try_lock(), Err(TryLockError::WouldBlock)) {
                break;
            }
            std::thread::sleep(POLL_TIME);
        }
        let begun = connection.execute("BEGIN IMMEDIATE", &[]);
        let _ = self.log.unlock();
        begun.map(drop)
    }
}
