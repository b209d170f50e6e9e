//! Finds a registry's credentials where Docker keeps them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::config::{Reference, Secret};
use crate::text;

/// A helper may wait for a person to unlock a keychain.
const LONGEST_HELPER: Duration = Duration::from_secs(60);
const MAX_HELPER_OUTPUT: u64 = 1 << 20;
/// Docker files Docker Hub's credentials under this, and not under its host.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// The user's name with which a helper marks a refresh token.
const TOKEN_USER: &str = "<token>";

pub(super) enum Credentials {
    Password { user: String, password: Secret },
    RefreshToken(Secret),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: Option<BTreeMap<String, Entry>>,
    creds_store: Option<String>,
    cred_helpers: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: Secret,
}

/// The error says why there are none, and holds no secret.
pub(super) async fn find_credentials(reference: &Reference) -> Result<Credentials, String> {
    let key = if reference.is_on_docker_hub() { DOCKER_HUB_KEY } else { &reference.registry };
    let path = config_path().filter(|path| path.exists()).ok_or("there is no Docker config")?;
    let config: DockerConfig = serde_json::from_str(&text::read_file(&path)?)
        .map_err(|why| format!("{} is malformed on line {}", path.display(), why.line()))?;

    let own_helper = config.cred_helpers.and_then(|mut helpers| helpers.remove(key));
    if let Some(helper) = own_helper.or(config.creds_store).filter(|name| !name.is_empty()) {
        return ask_helper(&format!("docker-credential-{helper}"), key).await;
    }
    let mut entries = config.auths.unwrap_or_default();
    let entry = entries.remove(key).or_else(|| {
        entries.into_iter().find(|(other, _)| host_of(other) == host_of(key)).map(|(_, it)| it)
    });
    let credentials = entry.and_then(credentials_in);
    credentials.ok_or_else(|| format!("{} has none for it", path.display()))
}

fn config_path() -> Option<PathBuf> {
    let named = std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty());
    let folder = named.map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")));
    Some(folder?.join("config.json"))
}

/// Older clients wrote a URL as the key.
fn host_of(key: &str) -> &str {
    let address = key.split_once("://").map_or(key, |(_, rest)| rest);
    address.split('/').next().unwrap_or(address)
}

fn credentials_in(entry: Entry) -> Option<Credentials> {
    if !entry.identitytoken.is_empty() {
        return Some(Credentials::RefreshToken(Secret::new(entry.identitytoken)));
    }
    let pair = String::from_utf8(BASE64_STANDARD.decode(entry.auth.trim()).ok()?).ok()?;
    let (user, password) = pair.split_once(':').unwrap_or((&entry.username, &entry.password));
    (!user.is_empty())
        .then(|| Credentials::Password { user: user.into(), password: Secret::new(password) })
}

async fn ask_helper(program: &str, key: &str) -> Result<Credentials, String> {
    let mut child = tokio::process::Command::new(program)
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .map_err(|why| format!("`{program}` cannot be run: {why}"))?;
    let exchange = async {
        // If it has ended already, its answer says more than this would.
        let _ = child.stdin.take()?.write_all(key.as_bytes()).await;
        let mut output = Vec::new();
        child.stdout.take()?.take(MAX_HELPER_OUTPUT).read_to_end(&mut output).await.ok()?;
        serde_json::from_slice::<HelperAnswer>(&output).ok()
    };
    let answer = tokio::time::timeout(LONGEST_HELPER, exchange).await;
    let answer = answer.map_err(|_| format!("`{program}` gave no answer in a minute"))?;
    match answer.filter(|answer| !answer.secret.expose().is_empty()) {
        Some(answer) if answer.username == TOKEN_USER => {
            Ok(Credentials::RefreshToken(answer.secret))
        }
        Some(answer) => {
            Ok(Credentials::Password { user: answer.username, password: answer.secret })
        }
        None => Err(format!("`{program}` has none for it")),
    }
}
