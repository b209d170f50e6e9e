//! Statements on a SQLite connection.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::dialect::Dialect;
use super::param::Param;
use super::row::Cell;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

/// One try waits this many milliseconds for another process's transaction.
const BUSY_POLLS: i32 = 1000;

#[derive(Clone)]
pub(crate) struct SqliteConnection {
    connection: Arc<Mutex<rusqlite::Connection>>,
    path: Arc<Path>,
}

impl SqliteConnection {
    pub(crate) fn connect(path: &Arc<Path>) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connect = || {
            let mut connection = rusqlite::Connection::open_with_flags(path, flags)?;
            connection.busy_handler(Some(wait_while_busy))?;
            connection.set_prepared_statement_cache_capacity(128);
            // With less than FULL, a power cut can lose a claim whose write was sent.
            connection.execute_batch(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY",
            )?;
            Ok(connection)
        };
        let connection = connect().map_err(|why| classify(&why, path))?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), path: path.clone() })
    }

    fn with<T>(
        &self,
        action: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        action(&lock(&self.connection)).map_err(|why| classify(&why, &self.path))
    }

    pub(crate) fn script(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.execute_batch(&DIALECT.fill(sql)))
    }

    /// Returns how many rows it changed or found.
    pub(crate) fn execute(&self, sql: &str, params: &[Param]) -> Result<u64> {
        self.with(|connection| {
            let mut statement = connection.prepare_cached(&DIALECT.of(sql))?;
            let params = params_from_iter(params);
            if statement.column_count() == 0 {
                return Ok(statement.execute(params)? as u64);
            }
            statement.query_map(params, |_| Ok(1))?.sum()
        })
    }

    pub(crate) fn query(&self, sql: &str, params: &[Param]) -> Result<Vec<Vec<Cell>>> {
        let cell = |value: ValueRef<'_>| match value {
            ValueRef::Integer(number) => Cell::Int(number),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Cell::Bytes(bytes.to_vec()),
            ValueRef::Null | ValueRef::Real(_) => Cell::Null,
        };
        self.with(|connection| {
            let mut statement = connection.prepare_cached(&DIALECT.of(sql))?;
            let columns = statement.column_count();
            let rows = statement.query_map(params_from_iter(params), |row| {
                (0..columns).map(|column| row.get_ref(column).map(cell)).collect()
            });
            rows?.collect()
        })
    }

    /// Of the write-ahead log, which lies beside the file that any symbolic link leads to.
    pub(crate) fn log_path(&self) -> PathBuf {
        let mut path = self.path.canonicalize().unwrap_or_else(|_| self.path.to_path_buf());
        path.as_mut_os_string().push("-wal");
        path
    }

    pub(crate) fn is_in_transaction(&self) -> bool {
        !lock(&self.connection).is_autocommit()
    }
}

/// SQLite's own handler sleeps for up to 100 ms, while others wait for this process to take its turn.
fn wait_while_busy(polls: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    polls < BUSY_POLLS
}

static DIALECT: Dialect = Dialect::sqlite();

fn classify(error: &rusqlite::Error, path: &Path) -> Error {
    let (kind, problem) = match error.sqlite_error_code() {
        Some(
            ErrorCode::DatabaseBusy
            | ErrorCode::DatabaseLocked
            | ErrorCode::FileLockingProtocolFailed,
        ) => (ErrorKind::StoreUnavailable, "is locked by another process".into()),
        Some(ErrorCode::DiskFull) => {
            (ErrorKind::Store, "is full; free some space on its disk".into())
        }
        Some(ErrorCode::ReadOnly) => {
            (ErrorKind::Store, "is read-only; make it and its folder writable".into())
        }
        Some(ErrorCode::NotADatabase) => {
            (ErrorKind::Store, "is not a SQLite database; set `store` to another path".into())
        }
        Some(ErrorCode::SystemIoFailure) => {
            (ErrorKind::Store, "cannot be read or written; its disk may be full or failing".into())
        }
        _ => (ErrorKind::Store, format!("failed: {error}")),
    };
    Error::new(kind, format!("the store {} {problem}", path.display()))
}

impl ToSql for Param {
    fn to_sql(&self, place: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Int(number) => number.to_sql(place),
            Self::Text(text) => text.as_deref().to_sql(place),
            Self::Bytes(bytes) => bytes.as_deref().to_sql(place),
        }
    }
}
