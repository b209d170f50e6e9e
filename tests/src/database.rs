//! A store of either kind for one test, and a way to reach behind the host's back.

use std::path::Path;
use std::process::Stdio;

use tempfile::TempDir;

use crate::postgres::{Postgres, program};
use crate::{Project, Running};

/// The store of one test.
pub enum Database {
    /// A folder for the file.
    Sqlite(TempDir),
    /// A server of its own.
    Postgres(Postgres),
}

impl Database {
    /// An empty SQLite store.
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    /// An empty PostgreSQL store.
    pub fn postgres() -> Self {
        Self::Postgres(Postgres::start(&[]))
    }

    /// An empty PostgreSQL store behind PgBouncer, in a schema of its own, for a role that is no superuser.
    pub fn pgbouncer() -> Self {
        Self::Postgres(Postgres::start(&[]).behind_pgbouncer())
    }

    /// A config that uses it, with a short lease.
    pub fn config(&self, rest: impl AsRef<str>) -> String {
        let store = match self {
            Self::Sqlite(folder) => folder.path().join("store.db").display().to_string(),
            Self::Postgres(postgres) => postgres.store_url(),
        };
        let lease = if rest.as_ref().contains("lease =") { "" } else { "lease = '1s'\n" };
        format!("store = {store:?}\n{lease}{}", rest.as_ref())
    }

    /// A project with that config.
    pub fn project(&self, rest: impl AsRef<str>) -> Project {
        Project::new(self.config(rest))
    }

    /// A connection to a SQLite store.
    pub fn connection(&self) -> rusqlite::Connection {
        let Self::Sqlite(folder) = self else { panic!("the store is not SQLite") };
        connect(folder)
    }

    /// Runs statements.
    pub fn execute(&self, sql: &str) {
        match self {
            Self::Sqlite(folder) => connect(folder).execute_batch(sql).unwrap(),
            Self::Postgres(postgres) => drop(postgres.query(sql)),
        }
    }

    /// Runs a query for one number.
    pub fn number(&self, sql: &str) -> i64 {
        match self {
            Self::Sqlite(folder) => connect(folder).query_row(sql, [], |row| row.get(0)).unwrap(),
            Self::Postgres(postgres) => postgres.query(sql).parse().unwrap(),
        }
    }

    /// Runs a query for one column of text.
    pub fn texts(&self, sql: &str) -> Vec<String> {
        match self {
            Self::Sqlite(folder) => {
                let connection = connect(folder);
                let mut statement = connection.prepare(sql).unwrap();
                statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
            }
            Self::Postgres(postgres) => postgres.query(sql).lines().map(str::to_owned).collect(),
        }
    }

    /// All that it holds: SQLite's files as text, or PostgreSQL's dump, which has bytes in hex.
    pub fn contents(&self) -> String {
        match self {
            Self::Sqlite(folder) => {
                let files = folder.path().read_dir().unwrap().map(|file| file.unwrap().path());
                let bytes: Vec<_> = files.flat_map(|file| std::fs::read(file).unwrap()).collect();
                String::from_utf8_lossy(&bytes).into()
            }
            Self::Postgres(postgres) => {
                let mut dump = program("pg_dump");
                dump.args(["--no-owner", &postgres.url("127.0.0.1")]);
                Running::start(&mut dump).wait().succeeded().stdout
            }
        }
    }

    /// Writes all that it holds into a folder of fixtures.
    pub fn save(&self, into: &Path) {
        match self {
            Self::Sqlite(folder) => {
                std::fs::copy(folder.path().join("store.db"), into.join("sqlite.db")).unwrap();
            }
            Self::Postgres(_) => {
                let dump = self.contents();
                let statements = dump.lines().filter(|line| {
                    !["--", "\\restrict", "\\unrestrict", "SET "]
                        .iter()
                        .any(|start| line.starts_with(start))
                        && !line.is_empty()
                });
                std::fs::write(
                    into.join("postgres.sql"),
                    statements.collect::<Vec<_>>().join("\n") + "\n",
                )
                .unwrap();
            }
        }
    }

    /// Replaces all that it holds with what was saved.
    pub fn restore(&self, from: &Path) {
        match self {
            Self::Sqlite(folder) => {
                std::fs::copy(from.join("sqlite.db"), folder.path().join("store.db")).unwrap();
            }
            Self::Postgres(postgres) => {
                postgres.query("DROP SCHEMA IF EXISTS public CASCADE; CREATE SCHEMA public");
                let dump = std::fs::File::open(from.join("postgres.sql")).unwrap();
                Running::start(postgres.psql().args(["-v", "ON_ERROR_STOP=1"]).stdin(dump))
                    .wait()
                    .succeeded();
                postgres.adopt_public_tables();
            }
        }
    }

    /// Keeps every host from changing the ledger, until the guard is dropped.
    pub fn block_writes(&self) -> Box<dyn std::any::Any> {
        match self {
            Self::Sqlite(folder) => {
                let connection = connect(folder);
                connection.execute_batch("BEGIN IMMEDIATE").unwrap();
                Box::new(connection)
            }
            Self::Postgres(postgres) => {
                let mut session = Running::start(postgres.psql().stdin(Stdio::piped()));
                session.type_in("BEGIN; LOCK effects IN EXCLUSIVE MODE; SELECT 'locked';\n");
                session.wait_for("locked");
                Box::new(session)
            }
        }
    }

    /// Ends the writes that wait for that guard. PostgreSQL would go on to commit those of a killed host.
    pub fn end_blocked_writes(&self) {
        if let Self::Postgres(postgres) = self {
            postgres.query(
                "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE wait_event_type = 'Lock'",
            );
        }
    }
}

fn connect(folder: &TempDir) -> rusqlite::Connection {
    let connection = rusqlite::Connection::open(folder.path().join("store.db")).unwrap();
    connection.busy_timeout(crate::PATIENCE).unwrap();
    connection
}
