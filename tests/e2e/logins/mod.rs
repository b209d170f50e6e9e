//! Logins to servers that take only OAuth.

mod boundaries;
mod browser;
mod command_line;
mod encryption;
mod library;
mod quirks;
mod refresh;
mod routes;
mod users;
mod waiting;

use std::process::Stdio;

use packhost_tests::*;
use serde_json::{Value, json};

const LOGIN_REQUIRED: &str = "refused login_required none safe";
const PROBE: &str = "private.test.probe.steps";
const KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

fn read() -> Value {
    call("read", json!({}))
}

/// A project whose key is in the file `key`.
fn project(database: &Database, config: impl AsRef<str>) -> Project {
    let project = database.project(format!("encryption_key.file = 'key'\n{}", config.as_ref()));
    project.write("key", KEY);
    project
}

/// The probe pack, the operator `root`, and the tenants `a` and `b` with the server `s`, whose
/// table ends with `more`. Each key's name is its secret, and the key `ada` is that user's of `a`.
fn service_config(hosted: &Hosted, more: &str) -> String {
    let all = "scopes = ['runs', 'scripts', 'tools', 'logins', 'approve', 'reconcile-error']";
    let [root, a, ada, b] = ["root", "a", "ada", "b"].map(key_line);
    format!(
        "listen = '127.0.0.1:0'\npacks = [{:?}]\noperators = [{{ {root} }}]
         tenants.a = {{ keys = [{{ {a}, {all} }}, {{ {ada}, {all}, user = 'ada' }}], servers.s = {{}}, return_urls = ['https://a.example/done?x=1'] }}
         tenants.b = {{ keys = [{{ {b}, {all} }}], servers.s = {{}} }}\n{}{more}",
        pack("probe"),
        hosted.server.config(),
    )
}

/// A `packhost login` that has printed its link.
struct Begun {
    process: Running,
    link: String,
}

impl Begun {
    #[track_caller]
    fn new(project: &Project, args: &[&str]) -> Self {
        let mut command = project.command(binary("packhost"));
        command.args(["login", "s", "--no-browser"]).args(args).stdin(Stdio::piped());
        Self::of(Running::start(&mut command))
    }

    #[track_caller]
    fn of(mut process: Running) -> Self {
        eventually("it prints a link", || {
            let output = process.output(None);
            (output.stdout + &output.stderr).contains("Paste that") || process.has_ended()
        });
        let output = process.output(None);
        let text = output.stdout + &output.stderr;
        let link = text.split_whitespace().find(|word| word.contains("code_challenge="));
        Self { link: link.unwrap_or_else(|| panic!("no link in:\n{text}")).into(), process }
    }

    /// The browser comes back to its port.
    #[track_caller]
    fn finish(self, hosted: &Hosted, person: &str) -> Output {
        visit(&hosted.consent(&self.link, person));
        self.process.wait()
    }
}

/// Logs in on the command line, and gives the link that it used.
#[track_caller]
fn log_in(project: &Project, hosted: &Hosted, person: &str, args: &[&str]) -> String {
    let begun = Begun::new(project, args);
    let link = begun.link.clone();
    begun.finish(hosted, person).succeeded();
    link
}

/// A backend's requests to a service, with one key and for one user or none.
#[derive(Clone, Copy)]
struct Caller<'a> {
    host: &'a Serving,
    key: &'a str,
    user: Option<&'a str>,
}

impl<'a> Caller<'a> {
    fn tenant(host: &'a Serving, key: &'a str) -> Self {
        Self { host, key, user: None }
    }

    /// Of the tenant `a`.
    fn user(host: &'a Serving, user: &'a str) -> Self {
        Self { host, key: "a", user: Some(user) }
    }

    #[track_caller]
    fn send(self, request: &str, body: impl ToString) -> Answer {
        let header = self.user.map(|user| format!("\nPackhost-User: {user}")).unwrap_or_default();
        self.host.send(self.key, &format!("{request}{header}"), body.to_string())
    }

    #[track_caller]
    fn get(self, path: &str) -> Value {
        self.send(&format!("GET {path}"), "").is(200).json()
    }

    /// What the probe pack saw at one step.
    #[track_caller]
    fn step(self, step: Value) -> Value {
        self.send(&format!("POST /invoke/{PROBE}"), json!([step])).is(200).json()["output"][0]
            .take()
    }

    /// The link of a new login.
    #[track_caller]
    fn begin(self) -> String {
        let begun = self.send("POST /logins", json!({ "serverId": "s" })).is(200).json();
        begun["url"].as_str().unwrap().into()
    }

    #[track_caller]
    fn confirm(self, code: &str) -> Answer {
        self.send("POST /logins/confirm", json!({ "code": code }))
    }

    #[track_caller]
    fn log_in(self, hosted: &Hosted, person: &str) {
        let page = visit(&hosted.consent(&self.begin(), person));
        self.confirm(&code_on(page)).is(200);
    }
}

/// A run's or an effect's id, as a path has it.
fn in_path(id: &Value) -> String {
    id.as_str().unwrap().replace('/', "~2F")
}
