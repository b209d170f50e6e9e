//! Writes what this release leaves on a user's disk into the given folder, for later releases to open.

use std::path::PathBuf;

use packhost_tests::*;
use serde_json::json;

fn main() {
    let folder = PathBuf::from(std::env::args().nth(1).expect("usage: fixtures FOLDER"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::copy(pack("probe"), folder.join("probe.wasm")).unwrap();
    for database in [Database::sqlite(), Database::postgres()] {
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
        database.save(&folder);
    }
}
