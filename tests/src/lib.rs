//! What the end-to-end tests are made of: projects to run `packhost` in, real peer servers,
//! a scripted server for faults and for counting calls, and real databases.

mod collector;
mod database;
mod hosted;
mod link;
mod peers;
mod postgres;
mod project;
mod proxies;
mod registry;
mod scripted;
mod serving;
mod tls;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use collector::SilentCollector;
pub use database::Database;
pub use hosted::{Accounts, Hosted, code_on, query_of};
pub use link::Link;
pub use peers::{Peer, faulty_stdio, node};
pub use postgres::Postgres;
pub use project::{Output, Project, Running};
pub use proxies::{Nginx, Socks, free_port, start_listening};
pub use registry::Registry;
pub use scripted::{Act, Gate, Received, Scripted};
use serde_json::{Value, json};
pub use serving::{Answer, Serving, key_line, visit};
pub use tls::Authority;

/// Only a test that is going to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A path in the repository, which must exist.
pub fn in_repository(path: &str) -> PathBuf {
    existing(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path))
}

/// The text of a file in the repository.
pub fn read_page(path: &str) -> String {
    std::fs::read_to_string(in_repository(path)).unwrap()
}

/// The first block of code in this language, of a page in Markdown.
pub fn code_block<'a>(page: &'a str, language: &str) -> &'a str {
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0
}

/// A program of this workspace, from the same build or else from the folder `BINARIES`.
pub fn binary(name: &str) -> PathBuf {
    if let Ok(folder) = std::env::var("BINARIES") {
        return in_repository(&format!("{folder}/{name}"));
    }
    let own = std::env::current_exe().unwrap();
    existing(own.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap().join(name))
}

/// A pack that `make packs` built.
pub fn pack(name: &str) -> String {
    in_repository(&format!("target/packs/{name}.wasm")).display().to_string()
}

fn existing(path: PathBuf) -> PathBuf {
    assert!(path.exists(), "{} is missing; run the tests with `make test`", path.display());
    path
}

/// Waits until the condition holds.
#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    within(PATIENCE, what, condition);
}

#[track_caller]
fn within(patience: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < patience, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process exists and is not a zombie.
pub fn is_alive(pid: &str) -> bool {
    let state =
        std::process::Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();
    state.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

/// The probe pack's step that calls a tool of server `s`.
pub fn call(tool: &str, args: Value) -> Value {
    json!({ "call": { "server": "s", "tool": tool, "args": args } })
}

/// Like [`call`], with an idempotency key.
pub fn keyed(tool: &str, args: Value, key: &str) -> Value {
    json!({ "call": { "server": "s", "tool": tool, "args": args, "key": key } })
}

/// The probe pack's step that makes these [`call`]s at once.
pub fn batch(calls: impl IntoIterator<Item = Value>) -> Value {
    json!({ "batch": calls.into_iter().map(|step| step["call"].clone()).collect::<Vec<_>>() })
}

/// What the probe pack reported of one step.
pub trait Seen {
    /// The result's exact text.
    fn raw(&self) -> &str;

    /// The result, parsed.
    fn result(&self) -> Value;

    /// The text of the result's first block.
    fn text(&self) -> String;

    /// A failure as `kind code effect retry`.
    fn failure(&self) -> String;
}

impl Seen for Value {
    #[track_caller]
    fn raw(&self) -> &str {
        let Some(raw) = self["ok"].as_str() else { panic!("expected a result, not {self}") };
        raw
    }

    #[track_caller]
    fn result(&self) -> Value {
        self.raw().parse().unwrap()
    }

    #[track_caller]
    fn text(&self) -> String {
        self.result()["content"][0]["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn failure(&self) -> String {
        assert!(self["kind"].is_string(), "expected a failure, not {self}");
        ["kind", "code", "effect", "retry"].map(|field| self[field].as_str().unwrap()).join(" ")
    }
}

/// A failure that is safe to retry, as [`Seen::failure`] gives it.
pub const UNAVAILABLE: &str = "transport upstream_unavailable none safe";
/// A write whose reply was lost.
pub const AMBIGUOUS: &str = "transport ambiguous_external_outcome unknown reconcile-first";

/// Asserts that the text contains the part.
#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $part:expr) => {{
        let (text, part) = ($text.to_string(), $part.to_string());
        assert!(text.contains(&part), "expected `{part}` in:\n{text}");
    }};
}
