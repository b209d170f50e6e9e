//! A real `packhost serve`, and a plain HTTP client for it.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{PATIENCE, Project, Running, eventually};

/// The fields of a key whose name is also its secret.
pub fn key_line(name: &str) -> String {
    let hash: String = Sha256::digest(name).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("name = '{name}', sha256 = '{hash}'")
}

/// Does what a browser would with a URL on this machine, but follows no redirect.
#[track_caller]
pub fn visit(url: &str) -> Answer {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    Answer::fetch(address, "", &format!("GET /{path}"), b"").unwrap()
}

/// A serving host. Its config should have `listen = '127.0.0.1:0'`.
pub struct Serving {
    /// The process.
    pub process: Running,
    /// Where it listens, as `host:port`.
    pub address: String,
    /// The key that it made, if the config has none.
    pub key: String,
}

impl Serving {
    /// Starts it, and waits until it listens.
    pub fn start(project: &Project) -> Self {
        Self::of(project.spawn(&["serve", "--json"]))
    }

    /// Waits until a `serve --json` listens.
    pub fn of(mut process: Running) -> Self {
        eventually("it listens", || {
            process.output(None).stdout.ends_with('\n') || process.has_ended()
        });
        let announced = process.output(None).json();
        let address = announced["url"]
            .as_str()
            .unwrap_or_else(|| panic!("{announced}"))
            .replace("http://", "");
        Self { key: announced["key"].as_str().unwrap_or_default().into(), address, process }
    }

    /// `request` is a method and a path, and then any header lines.
    #[track_caller]
    pub fn send(&self, key: &str, request: &str, body: impl AsRef<[u8]>) -> Answer {
        Answer::fetch(&self.address, key, request, body.as_ref()).unwrap()
    }

    /// A GET that must succeed.
    #[track_caller]
    pub fn get(&self, key: &str, path: &str) -> Value {
        self.send(key, &format!("GET {path}"), "").is(200).json()
    }

    /// Starts a run, and gives its URL.
    #[track_caller]
    pub fn start_run(&self, key: &str, workflow: &str, inputs: Value) -> String {
        let body = serde_json::json!({ "workflowId": workflow, "inputs": inputs }).to_string();
        self.send(key, "POST /runs", body).is(201).json()["statusUrl"].as_str().unwrap().to_owned()
    }

    /// Waits for a run to end, and gives its events.
    #[track_caller]
    pub fn events(&self, key: &str, run: &str) -> Vec<Value> {
        eventually("the run ends", || self.get(key, run)["status"] != "running");
        self.get(key, &format!("{run}/events/poll?timeout=1"))["events"].as_array().unwrap().clone()
    }
}

/// An HTTP response.
#[derive(Debug)]
pub struct Answer {
    /// Its status.
    pub status: u16,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    /// Its body.
    pub body: String,
}

impl Answer {
    /// Makes one request, over HTTP/1.0 so that the body simply ends with the connection.
    pub fn fetch(address: &str, key: &str, request: &str, body: &[u8]) -> io::Result<Self> {
        let (target, own) = request.split_once('\n').unwrap_or((request, ""));
        let usual = [
            ("Host", address.into()),
            ("Authorization", format!("Bearer {key}")),
            ("Content-Type", "application/json".into()),
            ("Content-Length", body.len().to_string()),
        ];
        let usual = usual
            .iter()
            .filter(|(name, _)| !own.contains(&format!("{name}:")))
            .map(|(name, value)| format!("{name}: {value}"));
        let headers: String =
            usual.chain(own.lines().map(str::to_owned)).map(|line| line + "\r\n").collect();
        let mut socket = TcpStream::connect(address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        // The host may refuse, and close, before it has read a large body.
        let _ = socket
            .write_all(&[format!("{target} HTTP/1.0\r\n{headers}\r\n").as_bytes(), body].concat());
        let mut bytes = Vec::new();
        let _ = socket.read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        let headers = head
            .lines()
            .filter_map(|line| line.split_once(": "))
            .map(|(name, value)| (name.to_lowercase(), value.into()));
        Ok(Self {
            status: head[9..12].parse().unwrap(),
            headers: headers.collect(),
            body: body.into(),
        })
    }

    /// Asserts the status.
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{:.2000}", self.body);
        self
    }

    /// The body, parsed.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.body.parse().unwrap_or_else(|why| panic!("{why} in {self:?}"))
    }

    /// The status and the error's code, as `404 not_found`.
    #[track_caller]
    pub fn refusal(&self) -> String {
        format!("{} {}", self.status, self.json()["error"].as_str().unwrap_or_default())
    }
}
