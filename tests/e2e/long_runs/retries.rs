//! A server's `retries` repeats what failed safely, and nothing else.

use packhost_tests::*;
use serde_json::json;

use super::{PROBE, await_sleep, await_status, config};

#[test]
fn only_a_safe_failure_is_repeated_and_only_so_often() {
    let server = Scripted::on_call(|request| match (request.tool(), request.count) {
        ("read" | "write", 1 | 2) | ("busy", _) => Act::status(429),
        ("lost", _) => Act::close(),
        ("refused", _) => Act::code(request, 200, -32602),
        _ => Act::Default,
    });
    let project = Project::new(server.config() + "retries = 2");
    let tools = ["read", "write", "busy", "lost", "refused"];
    let seen = project.step(batch(tools.map(|tool| call(tool, json!({})))));
    assert_eq!([seen[0].text(), seen[1].text()], ["call 3"; 2]);
    assert_eq!([seen[2].failure(), seen[3].failure()], [UNAVAILABLE, AMBIGUOUS]);
    assert_eq!(tools.map(|tool| server.calls(tool)), [3, 3, 3, 1, 1]);
}

#[test]
fn a_long_retry_after_parks_the_run_and_the_count_survives_a_kill() {
    let server = Scripted::on_call(|request| Act::status(429).header(request, "Retry-After", 2));
    let database = Database::sqlite();
    let project = database.project(config("park_after = '1s'", &(server.config() + "retries = 2")));
    let host = Serving::start(&project);
    let run = host.start_run("a", PROBE, json!(["now", keyed("write", json!({}), "k"), "now"]));
    await_sleep(&host, &run);
    host.process.kill();

    let seen = await_status(&Serving::start(&project), &run, "completed")["output"].take();
    assert_eq!((seen[1].failure(), server.calls("write")), (UNAVAILABLE.into(), 3));
    assert!(seen[2].as_u64().unwrap() - seen[0].as_u64().unwrap() >= 4000, "{seen}");
}
