//! [`Settings`]: a connection string, checked and with its defaults.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::config::{ChannelBinding, Host};

use super::options::Options;
use super::tls::TlsSettings;
use super::{defaults, syntax};
use crate::config::Secret;

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIME: Duration = Duration::from_secs(5);
/// Where the common builds of libpq look for the server's socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
/// PostgreSQL would cut a longer name short.
const MAX_NAME_SIZE: usize = 63;

/// Where the servers are, and how to log in to them. It shows itself without credentials.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) servers: Vec<Server>,
    login: tokio_postgres::Config,
    password_file: Option<PathBuf>,
    pub(super) tls: TlsSettings,
    pub(super) connect_time: Duration,
    /// Whether there is a pooler on the way, if the string says.
    pub(super) is_pooled: Option<bool>,
    /// Where the tables are, if the string says.
    pub schema: Option<String>,
}

/// One of the hosts of a connection string.
#[derive(Clone, PartialEq)]
pub(super) struct Server {
    /// A name, an address, or the folder of a socket.
    pub host: String,
    /// Saves looking the name up.
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Server {
    pub(super) fn socket_file(&self) -> Option<PathBuf> {
        let is_folder = self.host.starts_with('/') && self.address.is_none();
        is_folder.then(|| Path::new(&self.host).join(format!(".s.PGSQL.{}", self.port)))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl Settings {
    /// It reads files. `ca_file` is trusted beside the system's roots.
    pub(crate) fn read(text: &Secret, ca_file: Option<&Path>) -> Result<Self, String> {
        let mut options = syntax::parse(text.expose())?;
        defaults::fill(&mut options)?;
        options.allow_only("require_auth", &[])?;
        options.allow_only("requirepeer", &[])?;
        options.allow_only("gssencmode", &["disable", "prefer"])?;
        options.allow_only("min_protocol_version", &["3.0"])?;
        options.allow_only(
            "target_session_attrs",
            &["any", "read-write", "primary", "prefer-standby"],
        )?;
        let schema = options.get("schema");
        if schema.is_some_and(|name| name.len() > MAX_NAME_SIZE || name.contains('\0')) {
            return Err(format!("`schema` is a name of at most {MAX_NAME_SIZE} bytes"));
        }
        let password_file = options.get("passfile").map(PathBuf::from);
        Ok(Self {
            servers: servers(&options)?,
            login: login(&options)?,
            password_file: password_file.or_else(|| defaults::in_home(".pgpass")),
            tls: TlsSettings::read(&options, ca_file)?,
            connect_time: connect_time(&options)?,
            is_pooled: options.choice("pgbouncer", &[("true", true), ("false", false)])?,
            schema: schema.map(Into::into),
        })
    }

    /// Where release 0.1.0 went with the same text, if that is elsewhere. It read only URLs, with
    /// tokio-postgres's parser, and no variable or file.
    pub(crate) fn as_first_released(&self, text: &Secret, ca_file: Option<&Path>) -> Option<Self> {
        if !text.expose().contains("://") {
            return None;
        }
        let (base, query) = text.expose().split_once('?').unwrap_or((text.expose(), ""));
        let is_kept = |pair: &&str| {
            !pair.is_empty() && !pair.starts_with("sslrootcert=") && !pair.starts_with("sslmode=")
        };
        let kept = query.split('&').filter(is_kept).collect::<Vec<_>>().join("&");
        let url = if kept.is_empty() { base.to_owned() } else { format!("{base}?{kept}") };
        let mut login: tokio_postgres::Config = url.parse().ok()?;
        name_user_and_database(&mut login).ok()?;

        let ports = login.get_ports();
        let server = |(index, host): (usize, &Host)| Server {
            host: match host {
                Host::Tcp(name) => name.clone(),
                Host::Unix(folder) => folder.display().to_string(),
            },
            address: login.get_hostaddrs().get(index).copied(),
            port: *ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT),
        };
        let servers: Vec<_> = login.get_hosts().iter().enumerate().map(server).collect();
        let is_same = servers == self.servers
            && login.get_user() == self.login.get_user()
            && login.get_dbname() == self.login.get_dbname()
            && login.get_options() == self.login.get_options()
            && self.schema.is_none();
        if is_same || servers.is_empty() {
            return None;
        }
        let tls = TlsSettings::read(&syntax::parse(text.expose()).ok()?, ca_file);
        let tls = tls.unwrap_or_else(|_| self.tls.clone());
        Some(Self { servers, login, tls, password_file: None, schema: None, ..self.clone() })
    }

    pub(crate) fn has_several_servers(&self) -> bool {
        self.servers.len() > 1
    }

    /// What to tell this server, with the password that it needs.
    pub(super) fn login_for(&self, server: &Server) -> tokio_postgres::Config {
        let mut login = self.login.clone();
        let Some(file) = self.password_file.as_ref().filter(|_| login.get_password().is_none())
        else {
            return login;
        };
        let host = if SOCKET_FOLDERS.contains(&&*server.host) { "localhost" } else { &server.host };
        let dbname = self.login.get_dbname().unwrap_or_default();
        let user = self.login.get_user().unwrap_or_default();
        let port = server.port.to_string();
        if let Some(password) = defaults::stored_password(file, [host, &port, dbname, user]) {
            login.password(password);
        }
        login
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers: Vec<_> = self.servers.iter().map(Server::to_string).collect();
        write!(f, "{}/{}", servers.join(","), self.login.get_dbname().unwrap_or_default())
    }
}

fn servers(options: &Options) -> Result<Vec<Server>, String> {
    let [hosts, addresses, ports] = ["host", "hostaddr", "port"].map(|list| options.list(list));
    let count = hosts.len().max(addresses.len()).max(1);
    if !hosts.is_empty() && !addresses.is_empty() && hosts.len() != addresses.len() {
        return Err("`hostaddr` needs one address for each `host`".into());
    }
    if ports.len() > 1 && ports.len() != count {
        return Err("`port` needs one port, or one for each `host`".into());
    }
    let given = |item: Option<&&str>| item.filter(|it| !it.is_empty()).map(ToString::to_string);
    let server = |index: usize| {
        let port = given(ports.get(index).or(ports.first())).map(|port| port.parse());
        let port = port.unwrap_or(Ok(DEFAULT_PORT)).map_err(|_| "`port` is not a port's number")?;
        let address = given(addresses.get(index));
        let host = given(hosts.get(index)).or(address.clone());
        let address = address.map(|address| address.parse()).transpose();
        Ok(Server {
            host: host.unwrap_or_else(|| socket_folder(port)),
            address: address.map_err(|_| "`hostaddr` is not an IP address")?,
            port,
        })
    };
    (0..count).map(server).collect()
}

fn socket_folder(port: u16) -> String {
    let has_socket = |folder: &&str| Path::new(&format!("{folder}/.s.PGSQL.{port}")).exists();
    SOCKET_FOLDERS.into_iter().find(has_socket).unwrap_or(SOCKET_FOLDERS[0]).into()
}

fn login(options: &Options) -> Result<tokio_postgres::Config, String> {
    let mut login = tokio_postgres::Config::new();
    if let Some(user) = options.get("user") {
        login.user(user);
    }
    if let Some(dbname) = options.get("dbname") {
        login.dbname(dbname);
    }
    if let Some(password) = options.get("password") {
        login.password(password);
    }
    if let Some(server_options) = options.get("options") {
        login.options(server_options);
    }
    let name = options.get("application_name").or(options.get("fallback_application_name"));
    login.application_name(name.unwrap_or("packhost"));
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    let binding = options.choice("channel_binding", &bindings)?;
    login.channel_binding(binding.unwrap_or(ChannelBinding::Prefer));
    name_user_and_database(&mut login)?;
    Ok(login)
}

/// The user is this process's, and the database the user's, unless they are given.
fn name_user_and_database(login: &mut tokio_postgres::Config) -> Result<(), String> {
    let user = match login.get_user() {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(|_| "this process's user has no name; give `user`")?,
    };
    if login.get_dbname().is_none() {
        login.dbname(&user);
    }
    login.user(user);
    Ok(())
}

/// libpq takes zero for "for ever", which would stop a failover.
fn connect_time(options: &Options) -> Result<Duration, String> {
    let seconds = options.get("connect_timeout").map_or(Ok(0), |text| text.trim().parse::<i32>());
    match seconds.map_err(|_| "`connect_timeout` is a whole number of seconds")? {
        ..=0 => Ok(CONNECT_TIME),
        seconds => Ok(Duration::from_secs(seconds.unsigned_abs().into())),
    }
}
