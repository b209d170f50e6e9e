//! `GET /servers` trusts no earlier answer.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{bank, config};

/// A host whose tenant `a` has servers in each kind of trouble.
pub(super) struct Troubled {
    pub host: Serving,
    pub project: Project,
    _servers: [Scripted; 3],
}

fn listing(schema: Value) -> impl Fn(&Received) -> Act {
    move |request| match request.method() {
        "server/discover" => Act::discover(json!({ "ttlMs": 3_600_000 })),
        "tools/list" => Act::result(json!({
            "tools": [{ "name": "t", "inputSchema": schema, "outputSchema": { "type": "object" } }],
            "ttlMs": 3_600_000,
            "cacheScope": "private",
        })),
        _ => Act::Default,
    }
}

impl Troubled {
    /// `dead` and `drifted` were well when they were last asked. `starting` waits for the file `go`.
    pub(super) fn start() -> Self {
        let well = bank();
        let [dead, drifted] =
            [(); 2].map(|()| Scripted::start(listing(json!({ "type": "object" }))));
        let script = in_repository("tests/peers/faulty-stdio.mjs");
        let late = format!("while [ ! -e go ]; do sleep 0.2; done; exec {:?} {script:?}", node());
        let more = format!(
            "servers.dead = {{}}\nservers.drifted = {{}}\nservers.crashing = {{}}\nservers.starting = {{}}
             [servers.dead]\nurl = {:?}
             [servers.drifted]\nurl = {:?}\nprofile = 'strict'
             [servers.crashing]\ncommand = 'sh'\nargs = ['-c', 'echo the password is wrong >&2; sleep 0.2; exit 3']
             [servers.starting]\ncommand = 'sh'\nargs = ['-c', {late:?}]\ntimeout = '5m'",
            dead.url(),
            drifted.url(),
        );
        let project = Project::new(config(&well.config(), &more));
        project.run(&["pin", "drifted", "--tenant", "a"]).succeeded();
        let host = Serving::start(&project);
        for id in ["dead", "drifted"] {
            eventually("it is well", || status(&host, "a", id)["state"] == "reachable");
        }
        dead.rewrite(|_| Act::close());
        drifted.rewrite(listing(json!({ "type": "object", "required": ["more"] })));
        Self { host, project, _servers: [well, dead, drifted] }
    }
}

fn status(host: &Serving, key: &str, id: &str) -> Value {
    let all = host.send(key, "GET /servers\nPackhost-Tenant: a", "").is(200).json();
    all["servers"].as_array().unwrap().iter().find(|it| it["serverId"] == id).unwrap().clone()
}

#[test]
fn a_slow_server_is_reachable_once_it_has_started() {
    let Troubled { host, project, _servers } = Troubled::start();
    assert_eq!(status(&host, "a", "starting")["state"], "slow");
    project.write("go", "");
    eventually("it has started", || status(&host, "a", "starting")["state"] == "reachable");
    let catalog = host.send("a", "GET /tools", "").is(200);
    assert_contains!(catalog.headers["packhost-left-out"], "crashing");
}

#[test]
fn a_server_that_hangs_is_slow_and_then_stays_unreachable() {
    let server = Scripted::plain();
    let gate = server.hold_at("tools/list");
    let project = Project::new(config(&(server.config() + "timeout = '12s'\n"), ""));
    let host = Serving::start(&project);
    assert_eq!(status(&host, "a", "s")["state"], "slow");
    eventually("it has timed out", || status(&host, "a", "s")["state"] == "unreachable");
    assert_eq!(status(&host, "a", "s")["state"], "unreachable");
    gate.open();
    eventually("it is back", || status(&host, "a", "s")["state"] == "reachable");
    assert!(!host.send("a", "GET /tools", "").is(200).headers.contains_key("packhost-left-out"));
}

#[test]
fn a_server_that_always_takes_long_is_reachable() {
    let server = Scripted::start(|request| {
        if request.method() == "tools/list" {
            std::thread::sleep(std::time::Duration::from_secs(12));
        }
        Act::Default
    });
    let project = Project::new(config(&server.config(), ""));
    let host = Serving::start(&project);
    assert_eq!(status(&host, "a", "s")["state"], "slow");
    // Nobody is asking when the answer comes.
    std::thread::sleep(std::time::Duration::from_secs(10));
    eventually("it is reachable", || status(&host, "a", "s")["state"] == "reachable");
}
