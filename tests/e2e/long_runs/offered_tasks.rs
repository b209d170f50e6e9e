//! The official TypeScript client gets a slow or waiting run as a task.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{PROBE, config, text};

/// What `task-client.mjs` saw. `at` is as its comment says.
fn client(project: &Project, at: &[&str], job: Value) -> Value {
    let mut client = project.command(node());
    client.arg(in_repository("tests/peers/task-client.mjs")).arg(job.to_string()).args(at);
    Running::start(&mut client).wait().succeeded().json()
}

fn probe(steps: Value) -> Value {
    json!({ "name": PROBE, "arguments": { "value": steps } })
}

fn output(seen: &Value) -> &Value {
    &seen["result"]["structuredContent"]["value"]
}

#[test]
fn a_quick_run_is_a_result_and_a_slow_one_a_task_that_any_host_answers() {
    let database = Database::postgres();
    let project = database.project(config("", &Scripted::plain().config()));
    let hosts = [(); 2].map(|()| Serving::start(&project));
    let [first, second] = hosts.each_ref().map(|host| format!("http://{}/mcp", host.address));
    let quick = client(&project, &[&first, "a"], json!({ "call": probe(json!([])) }));
    assert_eq!((&quick["taskId"], output(&quick)), (&Value::Null, &json!([])));

    let call = probe(json!([{ "sleep": 5000 }, { "count": "n" }]));
    let task =
        client(&project, &[&first, "a"], json!({ "call": call, "then": "leave" }))["taskId"].take();
    let follow = json!({ "taskId": task });
    assert_contains!(client(&project, &[&second, "b"], follow.clone())["error"], "-32602");
    let ended = client(&project, &[&second, "a"], follow);
    assert_eq!((text(&ended["status"]), output(&ended)), ("completed", &json!([null, 1])));
}

#[test]
fn a_runs_questions_come_through_its_task_to_a_key_that_may_approve() {
    let server = Scripted::plain();
    let project = Project::new(config("", &(server.config() + "tools.write.approval = 'always'")));
    let host = Serving::start(&project);
    let url = format!("http://{}/mcp", host.address);
    let steps = json!([{ "ask": ["How many?", null] }, call("write", json!({ "n": 1 }))]);
    let answer = json!({ "action": "accept", "content": { "count": 4 } });
    let binary = binary("packhost").display().to_string();
    for at in [&[&url, "a"][..], &["stdio", &binary, "serve", "--stdio", "--tenant", "a"]] {
        let seen = client(&project, at, json!({ "call": probe(steps.clone()), "answer": answer }));
        assert_eq!(output(&seen)[0], 4, "{seen}");
        assert_contains!(seen["asked"][0], "in its own words");
        assert_contains!(seen["asked"][1], "Allow the call of `write`");
    }
    assert_eq!(server.calls("write"), 2);

    let job = json!({ "call": probe(steps), "answer": answer, "then": "cancel" });
    let seen = client(&project, &[&url, "runner"], job);
    assert_eq!(json!([seen["first"], seen["status"]]), json!(["working", "cancelled"]));
}

#[test]
fn an_agents_script_becomes_a_task_and_a_failure_is_its_result() {
    let project = Project::new(config("park_after = '100ms'", &Scripted::plain().config()));
    let host = Serving::start(&project);
    let url = format!("http://{}/mcp/agent", host.address);
    let execute = |code: &str| {
        let arguments = json!({ "code": format!("await ctx.sleep(2500); {code}") });
        client(
            &project,
            &[&url, "a"],
            json!({ "call": { "name": "execute", "arguments": arguments } }),
        )
    };
    let (done, failed) = (execute("6 * 7"), execute("throw new Error('it broke')"));
    assert!(done["taskId"].is_string() && failed["status"] == "completed", "{done} {failed}");
    assert_contains!(done["result"]["content"][0]["text"], "42");
    assert_eq!(failed["result"]["isError"], true);
    assert_contains!(failed["result"]["content"][0]["text"], "it broke");
}

#[test]
fn a_client_that_asks_for_progress_gets_it() {
    let project = Project::new(config("", &Scripted::plain().config()));
    let host = Serving::start(&project);
    let url = format!("http://{}/mcp", host.address);
    let binary = binary("packhost").display().to_string();
    for at in [&[&url, "a"][..], &["stdio", &binary, "serve", "--stdio", "--tenant", "a"]] {
        let seen = client(
            &project,
            at,
            json!({ "call": probe(json!([{ "sleep": 3500 }])), "then": "watch" }),
        );
        assert_eq!(output(&seen), &json!([null]));
        assert_eq!([&seen["progress"][0]["progress"], &seen["progress"][1]["progress"]], [1, 2]);
        assert_contains!(seen["progress"][0]["message"], "status is `running`");
    }
}
