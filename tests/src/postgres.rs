//! Real PostgreSQL servers, with standbys and PgBouncer.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::proxies::start_listening;
use crate::{Running, eventually, in_repository};

/// A real PostgreSQL server: 17, or the one that `POSTGRES_VERSION` names.
pub struct Postgres {
    folder: TempDir,
    port: u16,
    process: Mutex<Option<Child>>,
    /// PgBouncer, and its port.
    pooler: Option<(Running, u16)>,
}

const NOBODY: u32 = 65534;

impl Postgres {
    /// With `server.crt` and `server.key` among the files, it takes TLS connections only,
    /// unless they have a `pg_hba.conf` too.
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
        let has_tls = files.iter().any(|(name, _)| *name == "server.crt");
        for (name, content) in tls_only.iter().filter(|_| has_tls).chain(files) {
            write_for_server(&folder.path().join(name), content);
        }
        Self::run_in(folder)
    }

    fn run_in(folder: TempDir) -> Self {
        let postgres =
            Self { folder, port: unused_port(), process: Mutex::default(), pooler: None };
        postgres.resume();
        postgres
    }

    /// Starts a standby of this server, and waits until it streams.
    pub fn standby(&self) -> Self {
        let folder = tempfile::tempdir().unwrap();
        give_to_server(folder.path());
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o700)).unwrap();
        let mut backup = program("pg_basebackup");
        backup
            .args(["-R", "-N", "-c", "fast", "-d", &self.url("127.0.0.1"), "-D"])
            .arg(folder.path());
        Running::start(&mut backup).wait().succeeded();
        let standby = Self::run_in(folder);
        eventually("the standby streams", || {
            self.query("SELECT state FROM pg_stat_replication") == "streaming"
        });
        standby
    }

    /// Changes a setting, and waits until new sessions have it.
    pub fn set(&self, name: &str, value: &str) {
        self.query(&format!("ALTER SYSTEM SET {name} = '{value}'"));
        self.query("SELECT pg_reload_conf()");
        eventually("the setting is in force", || self.query(&format!("SHOW {name}")) == value);
    }

    /// In transaction mode, with so few sessions that each transaction may get another.
    pub(crate) fn behind_pgbouncer(mut self) -> Self {
        self.query(
            "CREATE ROLE app LOGIN; CREATE SCHEMA \"Pack host\" AUTHORIZATION app;
             ALTER ROLE packhost SET search_path = \"Pack host\"",
        );
        let port = unused_port();
        let file = self.folder.path().join("pgbouncer.ini");
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=app\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 8\nserver_round_robin = 1\n\
             server_login_retry = 1\nmax_client_conn = 1000",
            self.port
        );
        write_for_server(&file, &config);
        let mut command = as_server(&in_repository(".tools/pgbouncer").canonicalize().unwrap());
        self.pooler = Some((start_listening(command.arg(file), port), port));
        self
    }

    /// Behind PgBouncer, makes what was restored into `public` the role's own schema.
    pub(crate) fn adopt_public_tables(&self) {
        if self.pooler.is_some() {
            let tables = "SELECT string_agg('ALTER TABLE public.' || tablename || ' OWNER TO app;', '') FROM pg_tables WHERE schemaname = 'public'";
            self.query(&format!(
                "{} DROP SCHEMA \"Pack host\" CASCADE; ALTER SCHEMA public OWNER TO app; ALTER SCHEMA public RENAME TO \"Pack host\"",
                self.query(tables)
            ));
        }
    }

    /// The URL that a host is given.
    pub fn store_url(&self) -> String {
        match &self.pooler {
            Some((_, port)) => {
                format!("postgres://app@127.0.0.1:{port}/postgres?schema=Pack%20host")
            }
            None => self.url("127.0.0.1"),
        }
    }

    /// The folder of its Unix socket.
    pub fn socket_folder(&self) -> &Path {
        self.folder.path()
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
        command.arg("-D").arg(self.folder.path()).arg("-k").arg(self.folder.path()).args([
            "-h",
            "127.0.0.1",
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

    pub(crate) fn psql(&self) -> Command {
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

pub(crate) fn program(name: &str) -> Command {
    let version = std::env::var("POSTGRES_VERSION").unwrap_or_else(|_| "17".into());
    let installed: PathBuf =
        in_repository(&format!(".tools/postgres-{version}")).canonicalize().unwrap();
    as_server(&installed.join("bin").join(name))
}

/// PostgreSQL and PgBouncer refuse to run as root.
fn as_server(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("LC_ALL", "C").current_dir("/").stdin(Stdio::null());
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn write_for_server(path: &Path, content: &str) {
    std::fs::write(path, content).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o600)).unwrap();
    give_to_server(path);
}

fn give_to_server(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}
