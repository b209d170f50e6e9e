//! A store of either kind for one test, and a way to reach behind the host's back.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::{Project, Running, eventually, in_repository};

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

    /// A config that uses it, with a short lease.
    pub fn config(&self, rest: impl AsRef<str>) -> String {
        let store = match self {
            Self::Sqlite(folder) => folder.path().join("store.db").display().to_string(),
            Self::Postgres(postgres) => postgres.url("127.0.0.1"),
        };
        let lease = if rest.as_ref().contains("lease =") { "" } else { "lease = '1s'\n" };
        format!("store = {store:?}\n{lease}{}", rest.as_ref())
    }

    /// A project with that config.
    pub fn project(&self, rest: impl AsRef<str>) -> Project {
        Project::new(self.config(rest))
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

    /// Writes all that it holds into a folder of fixtures.
    pub fn save(&self, into: &Path) {
        match self {
            Self::Sqlite(folder) => {
                std::fs::copy(folder.path().join("store.db"), into.join("sqlite.db")).unwrap();
            }
            Self::Postgres(postgres) => {
                let dump = Running::start(
                    program("pg_dump").args(["--no-owner", &postgres.url("127.0.0.1")]),
                )
                .wait()
                .succeeded()
                .stdout;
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
                postgres.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
                let dump = std::fs::File::open(from.join("postgres.sql")).unwrap();
                Running::start(postgres.psql().args(["-v", "ON_ERROR_STOP=1"]).stdin(dump))
                    .wait()
                    .succeeded();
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
}

fn connect(folder: &TempDir) -> rusqlite::Connection {
    let connection = rusqlite::Connection::open(folder.path().join("store.db")).unwrap();
    connection.busy_timeout(crate::PATIENCE).unwrap();
    connection
}

/// A real PostgreSQL server: 17, or the one that `POSTGRES_VERSION` names.
pub struct Postgres {
    folder: TempDir,
    port: u16,
    process: Mutex<Option<Child>>,
}

const NOBODY: u32 = 65534;

impl Postgres {
    /// With `server.crt` and `server.key` among the files, it takes TLS connections only.
    pub fn start(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        give_to_server(folder.path());
        let mut initdb = program("initdb");
        initdb
            .args([
                "--no-sync",
                "--auth=trust",
                "--username=packhost",
                "--locale=C",
                "--encoding=UTF8",
            ])
            .arg(folder.path());
        Running::start(&mut initdb).wait().succeeded();
        let tls_only = [
            ("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust"),
            ("postgresql.auto.conf", "ssl = on"),
        ];
        for (name, content) in files.iter().chain(tls_only.iter().filter(|_| !files.is_empty())) {
            let path = folder.path().join(name);
            std::fs::write(&path, content).unwrap();
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
            give_to_server(&path);
        }
        let postgres = Self { folder, port: unused_port(), process: Mutex::default() };
        postgres.resume();
        postgres
    }

    /// Its URL, by this name for the loopback address.
    pub fn url(&self, host: &str) -> String {
        format!("postgres://packhost:hunter2-password@{host}:{}/postgres", self.port)
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Stops it as a crash would, with no checkpoint.
    pub fn crash(&self) {
        if let Some(mut process) = self.process.lock().unwrap().take() {
            let _ = kill_process(Pid::from_child(&process), Signal::QUIT);
            let _ = process.wait();
        }
    }

    /// Starts it, and waits until it takes connections.
    pub fn resume(&self) {
        let mut command = program("postgres");
        command.arg("-D").arg(self.folder.path()).args([
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-N",
            "300",
            "-p",
            &self.port.to_string(),
        ]);
        *self.process.lock().unwrap() =
            Some(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("PostgreSQL is up", || {
            self.psql().args(["-c", "SELECT 1"]).output().unwrap().status.success()
        });
    }

    /// Runs statements, and gives what they print.
    pub fn query(&self, sql: &str) -> String {
        Running::start(self.psql().args(["-c", sql]))
            .wait_up_to(10 * crate::PATIENCE)
            .succeeded()
            .stdout
            .trim()
            .to_owned()
    }

    fn psql(&self) -> Command {
        let mut command = program("psql");
        command.args(["-qAtX", &self.url("127.0.0.1")]);
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// Below the range that the system hands out, so that nothing takes it while the server restarts.
fn unused_port() -> u16 {
    static NEXT: std::sync::atomic::AtomicU16 = std::sync::atomic::AtomicU16::new(0);
    let next = || {
        20_000
            + (std::process::id() % 50) as u16 * 200
            + NEXT.fetch_add(1, std::sync::atomic::Ordering::SeqCst)
    };
    std::iter::repeat_with(next)
        .find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// PostgreSQL refuses to run as root.
fn program(name: &str) -> Command {
    let version = std::env::var("POSTGRES_VERSION").unwrap_or_else(|_| "17".into());
    let installed: PathBuf =
        in_repository(&format!(".tools/postgres-{version}")).canonicalize().unwrap();
    let mut command = Command::new(installed.join("bin").join(name));
    command.env_clear().env("LC_ALL", "C").current_dir("/").stdin(Stdio::null());
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn give_to_server(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
