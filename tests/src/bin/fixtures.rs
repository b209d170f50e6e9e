//! Writes what this release leaves on a user's disk into the given folder, for later releases to open.

use std::path::{Path, PathBuf};

use packhost_tests::*;
use serde_json::{Value, json};

const PROBE: &str = "private.test.probe.steps";

fn main() {
    let folder = PathBuf::from(std::env::args().nth(1).expect("usage: fixtures FOLDER"));
    std::fs::create_dir_all(folder.join("service")).unwrap();
    std::fs::copy(pack("probe"), folder.join("probe.wasm")).unwrap();
    for database in [Database::sqlite(), Database::postgres()] {
        use_command_line(&database);
        database.save(&folder);
    }
    for database in [Database::sqlite(), Database::postgres()] {
        use_service(&database);
        database.save(&folder.join("service"));
    }
    // Each holds the script engine.
    compress(&folder.join("service/sqlite.db"));
    compress(&folder.join("service/postgres.sql"));
}

fn compress(path: &Path) {
    let compressed = zstd::encode_all(std::fs::File::open(path).unwrap(), 19).unwrap();
    std::fs::write(path.with_added_extension("zst"), compressed).unwrap();
    std::fs::remove_file(path).unwrap();
}

/// Leaves a finished run, one for each kind of wait on a call, and one that was killed in a write.
fn use_command_line(database: &Database) {
    let gate = Gate::default();
    let held = gate.clone();
    let server = Scripted::on_call(move |request| match request.tool() {
        "lost" => Act::close(),
        "asks" => {
            let params = json!({ "message": "Sure?", "requestedSchema": { "type": "object" } });
            let requests = json!({ "q": { "method": "elicitation/create", "params": params } });
            Act::result(
                json!({ "resultType": "input_required", "inputRequests": requests, "requestState": "kept" }),
            )
        }
        "held" => {
            held.pass();
            Act::Default
        }
        _ => Act::Default,
    });
    let rules = "elicitation = 'ask'\non_unknown = 'wait'\ntools.guarded.approval = 'always'\nwait_timeout = '3650d'\ninput_timeout = '3650d'";
    let project = database.project(server.config() + rules);
    // Each run tells the server its clock and random bytes, which a resume has to repeat.
    let start = |tool: &str| {
        let steps = json!(["now", "random", call("read", json!({})), call("write", json!({})), { "report": { "server": "s", "tool": tool, "key": tool } }]);
        project.spawn_steps(steps, &[])
    };
    start("done").wait().succeeded();
    ["guarded", "asks", "lost"].into_iter().for_each(|tool| drop(start(tool).wait().exited(3)));
    let killed = start("held");
    gate.await_arrivals(1);
    killed.kill();
    project.run(&["runs"]).succeeded();
}

/// Leaves a stored tenant with a secret, a login, a schedule and state, and runs of its that are
/// failed, waiting, following a task, paused and asleep.
fn use_service(database: &Database) {
    let hosted = Hosted::start();
    let server = Scripted::start(|request| match request.method() {
        "tools/call" if request.tool() == "slow" => Act::task("id"),
        "tasks/get" => Act::result(json!({ "status": "working" })),
        _ => Act::Default,
    });
    let config = format!(
        "listen = '127.0.0.1:0'\npacks = [{:?}]\noperators = [{{ {} }}]\nencryption_key.env = 'KEY'
         park_after = '10ms'\nlimits.lifetime = '3650d'\nservers.hosted.url = '{}'\n{}",
        pack("probe"),
        key_line("root"),
        hosted.server.url(),
        server.config(),
    );
    let project = database.project(config).env("KEY", "a".repeat(64));
    let host = Serving::start(&project);
    let send = |request: &str, body: Value| host.send("acme", request, body.to_string());

    let mut key: Value = toml::from_str(&format!("key = {{ {} }}", key_line("acme"))).unwrap();
    key["key"]["scopes"] =
        json!(["runs", "scripts", "approve", "signals", "state", "schedules", "logins"]);
    let servers = json!({ "s": { "bearer": { "value": "stored-secret" } }, "hosted": {} });
    let table = json!({ "keys": [key["key"]], "servers": servers });
    host.send("root", "PUT /tenants/acme", table.to_string()).is(200);

    let begun = send("POST /logins", json!({ "serverId": "hosted" })).is(200).json();
    let page = visit(&hosted.consent(begun["url"].as_str().unwrap(), "person"));
    send("POST /logins/confirm", json!({ "code": code_on(page) })).is(200);
    send("PUT /schedules/rare", json!({ "every": "3000d", "node": PROBE, "input": [] })).is(200);

    let write = "await ctx.mcp.callTool({ serverId: 's', name: 'write', arguments: {} });";
    send("POST /scripts", json!({ "code": format!("{write} throw 1;") })).is(200);
    let waits = "await ctx.state.set('kept', 1.5);
        const timeoutMs = 3000 * 86400e3;
        const isApproved = await ctx.approve('Sure?', { timeoutMs });
        return [isApproved, await ctx.waitFor('paid', { timeoutMs }), await ctx.state.get('kept')];";
    let waiting = send("POST /scripts", json!({ "code": format!("{write} {waits}") })).is(202);
    let waiting = waiting.json()["runId"].as_str().unwrap().replace('/', "~2F");
    send(&format!("POST /runs/{waiting}/signals/paid"), json!({ "amount": 5 })).is(200);

    let start_and_park = |step: Value| {
        let run = host.start_run("acme", PROBE, json!([step, call("read", json!({}))]));
        eventually("the run sleeps", || {
            host.get("acme", &run)["extensions"]["packhost.sleep"]["wakeAt"].is_string()
        });
        run
    };
    start_and_park(call("slow", json!({})));
    let paused = start_and_park(json!({ "sleep": 5000 }));
    send(&format!("POST {paused}:pause"), json!({ "drainPolicy": "immediate" })).is(202);
    start_and_park(json!({ "sleep": 5000 }));
    host.process.signal(rustix::process::Signal::TERM);
    host.process.wait().succeeded();
}
