//! SIGHUP.

use packhost_tests::*;
use rustix::process::Signal;
use serde_json::json;

use super::*;

/// Gives the line that the host logs about it.
fn reload(host: &Serving, project: &Project, config: String) -> String {
    let lines = || {
        let log = host.process.output(None).stderr;
        let is_outcome =
            |line: &&str| line.contains("reloaded the config") || line.contains("stays in force");
        log.lines().filter(is_outcome).map(str::to_owned).collect::<Vec<_>>()
    };
    let before = lines().len();
    project.configure(config);
    host.process.signal(Signal::HUP);
    eventually("it reloads", || lines().len() > before);
    lines().pop().unwrap()
}

fn tenant(name: &str, grant: &str) -> String {
    format!(
        "\n[tenants.{name}]\nkeys = [{{ {}, scopes = ['runs', 'tools', 'schedules'] }}]\n{grant}\n",
        key_line(name)
    )
}

fn start(config: String) -> (Project, Serving) {
    let project = Project::new(config).env("KEY", "a".repeat(64));
    let host = Serving::start(&project);
    (project, host)
}

#[test]
fn tenants_keys_packs_and_schedules_change_and_unchanged_servers_keep_their_processes() {
    let server = faulty_stdio(&[]);
    let a = tenant("a", "servers.s = {}");
    let (project, host) =
        start(config("", &format!("{server}{a}{}", tenant("b", "servers.s = {}"))));
    let pid = |key: &str| seen(&host, key, json!([call("pid", json!({}))]))[0].text();
    let stored = enrol(&host, "stored", json!({ "servers": { "s": {} } }));
    let pids = ["a", "b", &stored].map(pid);
    let run = host.start_run("b", PROBE, json!([{ "wait_for": ["never", null] }]));
    let stream = open_stream(&host, "b", &run);

    project.write("hello.js", "return 'first'");
    let schedule =
        format!("[schedules.hourly]\nevery = '1h'\nnode = '{PROBE}'\ninput = []\ntenant = 'a'");
    let more = format!("{server}tools.'p*'.safety_tier = 'read'{a}{}{schedule}", tenant("c", ""));
    let changed = config("", &more).replace("packs = [", "packs = ['hello.js', ");
    assert_contains!(reload(&host, &project, changed.clone()), "\"reloaded the config\"");
    assert_eq!(["b", "c"].map(|key| host.send(key, "GET /me", "").status), [401, 200]);
    await_end(stream);
    assert_eq!([pid("a"), pid(&stored)], [pids[0].clone(), pids[2].clone()]);
    assert_eq!(host.get("a", "/effects")["effects"].as_array().unwrap().len(), 1);
    eventually("the removed tenant's process ends", || !is_alive(&pids[1]));
    host.get("a", "/schedules/hourly");

    let nodes = host.get("c", "/tools");
    let hello = nodes
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["title"]))
        .find(|it| it.contains("hello"));
    let hello =
        || host.send("c", &format!("POST /invoke/{}", hello.unwrap()), "").json()["output"].take();
    assert_eq!(hello(), "first");
    project.write("hello.js", "return 'second'");
    reload(&host, &project, changed.replace("tools.'p*'", "env.A = 'b'\ntools.'p*'"));
    assert_eq!(hello(), "second");
    assert_ne!(pid("a"), pids[0]);
    assert_ne!(pid(&stored), pids[2]);
}

#[test]
fn a_bad_config_leaves_the_old_one_in_force_and_fixed_keys_are_named() {
    let (project, host) = start(config("", &tenant("a", "")));
    for (bad, why) in [
        (config("leese = '1s'", &tenant("b", "")), "line 5: unknown key `leese`"),
        (
            config("", &tenant("b", "")).replace("packs = [", "packs = ['absent.wasm', "),
            "absent.wasm",
        ),
        (config("workflows.w = 'no.such.node'", &tenant("b", "")), "workflow `w`"),
    ] {
        let line = reload(&host, &project, bad);
        assert_contains!(line, "the old config stays in force");
        assert_contains!(line, why);
        assert_eq!(["a", "b"].map(|key| host.send(key, "GET /me", "").status), [200, 401]);
    }
    let moved = config("store = 'other.db'\nmax_runs = 7", &tenant("b", ""))
        .replace("127.0.0.1:0", "127.0.0.1:9");
    assert_contains!(
        reload(&host, &project, moved),
        "only a restart can change `listen`, `store`, `max_runs`"
    );
    seen(&host, "b", json!([]));
    assert!(!project.path("other.db").exists());
}

#[test]
fn a_running_packs_next_call_is_judged_by_the_new_config() {
    let server = Scripted::plain();
    let gate = server.hold_at("read");
    let with = |rules: &str| {
        config("", &format!("{}{rules}{}", server.config(), tenant("a", "servers.s = {}")))
    };
    let (project, host) = start(with(""));
    let run =
        host.start_run("a", PROBE, json!([call("read", json!({})), call("write", json!({}))]));
    gate.await_arrivals(1);
    reload(&host, &project, with("rules = [{ then = 'deny', reason = 'Frozen' }]"));
    gate.open();
    let seen = await_output(&host, "a", &run);
    seen[0].result();
    assert_contains!(text(&seen[1]["message"]), "Frozen");
    assert_eq!(server.calls("write"), 0);
}

#[test]
fn calls_that_wait_through_a_reload_reach_only_the_new_server_and_no_write_passes_for_a_read() {
    let [old, new] = [(); 2].map(|()| Scripted::plain());
    let gate = old.hold_at("write");
    let (project, host) = start(config("", &(old.config() + "max_in_flight = 1")));
    let write = |n| call("write", json!({ "n": n }));
    let calls = (0..100).map(write).chain([call("read", json!({}))]);
    let run = host.start_run("root", PROBE, json!([batch(calls)]));
    gate.await_arrivals(1);
    reload(&host, &project, config("", &format!("servers.s.url = {:?}", new.url())));
    let seen_by_old = old.received().len();
    gate.open();
    let seen = await_output(&host, "root", &run);
    assert_eq!(seen[0][100].failure(), "refused forbidden none safe");
    assert_eq!([old.received().len(), new.calls("write"), new.calls("read")], [seen_by_old, 99, 0]);
    assert_eq!(new.requests("server/discover").len(), 1);
}

#[test]
fn a_strict_server_is_bound_again_only_by_a_changed_pin() {
    let server = Scripted::plain();
    let describe = |required: &'static str| {
        server.rewrite(move |request| match request.method() {
            "tools/list" => Act::tools(json!([{
                "name": "read",
                "inputSchema": { "type": "object" },
                "outputSchema": { "type": "object", "required": [required] },
            }])),
            "tools/call" => {
                Act::result(json!({ "content": [], "structuredContent": { "a": 1, "b": 1 } }))
            }
            _ => Act::Default,
        });
    };
    let with = |more: &str| config("", &format!("{}profile = 'strict'\n{more}", server.config()));
    let project = Project::new(with("")).env("KEY", "a".repeat(64));
    describe("a");
    project.run(&["pin", "s"]).succeeded();
    describe("b");
    let host = Serving::start(&project);
    let read = || seen(&host, "root", json!([call("read", json!({}))]))[0].take();
    assert_eq!(read()["code"], "binding_drift");

    describe("a");
    for more in ["", "timeout = '9s'"] {
        reload(&host, &project, with(more));
        assert_eq!(read()["code"], "binding_drift");
    }
    describe("b");
    project.run(&["pin", "s"]).succeeded();
    reload(&host, &project, with(""));
    read().result();
    let listings = server.requests("tools/list").len();
    reload(&host, &project, with(""));
    read().result();
    assert_eq!(server.requests("tools/list").len(), listings);
}

#[test]
fn the_temporary_key_lasts_until_the_config_has_one() {
    let (project, host) = start("listen = '127.0.0.1:0'".into());
    reload(&host, &project, "listen = '127.0.0.1:0'\nlimits.calls = 5".into());
    host.get(&host.key, "/me");
    reload(&host, &project, config("", ""));
    assert_eq!([&host.key, "root"].map(|key| host.send(key, "GET /me", "").status), [401, 200]);
}
