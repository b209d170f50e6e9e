//! JavaScript and TypeScript that run with no toolchain, code mode for agents, and retries.

mod agents;
mod calls;
mod engine;
mod forms;
mod hostile;
mod retries;
mod serving;
mod types;

use packhost_tests::*;
use serde_json::Value;

/// The run of `packhost eval`, however it ended.
fn eval(project: &Project, code: &str) -> Value {
    project.write("code", code);
    project.shell(r#""$PACKHOST" eval - --json < code"#).wait().json()
}

/// The output of a script that must complete.
#[track_caller]
fn output(project: &Project, code: &str) -> Value {
    let mut run = eval(project, code);
    assert_eq!(run["status"], "completed", "{code:.300}\n{run}");
    run["output"].take()
}

/// The error of a script that must fail, as `code: message`.
#[track_caller]
fn error(project: &Project, code: &str) -> String {
    error_of(&eval(project, code))
}

#[track_caller]
fn error_of(run: &Value) -> String {
    assert!(run["error"].is_object(), "{run}");
    ["code", "message"].map(|part| run["error"][part].as_str().unwrap()).join(": ")
}

fn id_of(run: &Value) -> &str {
    run["runId"].as_str().unwrap()
}

/// A config for `serve` with the server `s` and the tenant `a`, whose keys are named after their scopes.
fn service_config(top: &str, server: &str) -> String {
    let key = |name: &str| {
        format!("{{ {}, scopes = {:?} }}", key_line(name), name.split('+').collect::<Vec<_>>())
    };
    let keys = ["scripts", "runs", "runs+scripts", "approve", "packs"].map(key).join(", ");
    format!(
        "listen = '127.0.0.1:0'\n{top}\n{server}\n[tenants.a]\nkeys = [{keys}]\nservers.s = {{}}\n"
    )
}

fn path_of(run: &Value) -> String {
    format!("/runs/{}", id_of(run).replace('/', "%2F"))
}
