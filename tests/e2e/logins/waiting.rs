//! Runs that wait for a login, and that keep their user while they wait.

use packhost_tests::*;
use serde_json::{Value, json};

use super::{Begun, Caller, LOGIN_REQUIRED, PROBE, in_path, project, read, service_config};

const WAITS: &str = "login = { per = 'user', wait = true }\n";

on_both_stores!(a_run_waits_across_a_restart_for_its_own_users_login);

fn output_of(caller: Caller<'_>, run: &Value) -> Value {
    let path = format!("/runs/{}", in_path(&run["runId"]));
    eventually("the run ends", || caller.get(&path)["status"] == "completed");
    caller.get(&format!("{path}/details"))["output"].take()
}

fn a_run_waits_across_a_restart_for_its_own_users_login(database: Database) {
    let hosted = Hosted::start();
    let rules = format!("{WAITS}tools.gated.approval = 'always'");
    let project = project(&database, service_config(&hosted, &rules));
    let host = Serving::start(&project);
    let steps = json!([call("write", json!({})), call("gated", json!({}))]);
    let run =
        Caller::user(&host, "ada").send(&format!("POST /invoke/{PROBE}"), steps).is(202).json();
    let interrupt = &run["interrupts"][0];
    assert_eq!([&interrupt["kind"], &interrupt["loginUser"]], ["login", "ada"]);
    host.process.kill();

    let host = Serving::start(&project);
    let (ada, backend) = (Caller::user(&host, "ada"), Caller::tenant(&host, "a"));
    Caller::user(&host, "bob").log_in(&hosted, "bob");
    assert_eq!(&ada.get("/interrupts")["interrupts"][0], interrupt);
    ada.log_in(&hosted, "ada");

    eventually("it asks for approval", || {
        backend.get("/interrupts")["interrupts"][0]["kind"] == "approval"
    });
    let id = backend.get("/interrupts")["interrupts"][0]["interruptId"].take();
    let decision = json!({ "resumeValue": { "interruptId": id, "action": "accept" } });
    backend
        .send(&format!("POST /runs/{}/interrupts/steps", in_path(&run["runId"])), decision)
        .is(200);
    let seen = output_of(ada, &run);
    assert_eq!([seen[0].text(), seen[1].text()], ["ada", "ada"]);
    assert_eq!(hosted.accounts().calls.len(), 2);
}

#[test]
fn a_wait_cannot_be_approved_and_when_declined_the_call_is_refused() {
    let hosted = Hosted::start();
    let project = Project::new(service_config(&hosted, WAITS));
    let host = Serving::start(&project);
    let ada = Caller::user(&host, "ada");
    let run = ada.send(&format!("POST /invoke/{PROBE}"), json!([read()])).is(202).json();
    let decide = |action| {
        let id = &run["interrupts"][0]["interruptId"];
        let decision = json!({ "resumeValue": { "interruptId": id, "action": action } });
        ada.send(&format!("POST /runs/{}/interrupts/steps", in_path(&run["runId"])), decision)
    };
    decide("accept").is(400);
    decide("decline").is(200);
    assert_eq!(output_of(ada, &run)[0].failure(), LOGIN_REQUIRED);

    // Nobody could end the wait of a run that is for no user.
    assert_eq!(Caller::tenant(&host, "a").step(read()).failure(), LOGIN_REQUIRED);
}

#[test]
fn a_script_waits_before_its_tools_are_named_and_goes_on_with_the_login() {
    let hosted = Hosted::start();
    let project = Project::new(hosted.server.config() + WAITS);
    let script = "await tools.s.of_a_b({}); return 'done'";
    let parked = project.run(&["eval", script, "--user", "ada", "--json"]).exited(3).json();
    let output = Begun::new(&project, &["--user", "ada"]).finish(&hosted, "a-b").succeeded();
    assert_contains!(output.stderr, "went on, and is completed");
    assert_eq!(project.json(&["runs", parked["runId"].as_str().unwrap()])["output"], "done");
    assert_eq!(hosted.accounts().calls, [("a-b".into(), "of_a-b".into())]);
}

#[test]
fn on_a_terminal_a_waiting_run_offers_the_login() {
    let hosted = Hosted::start();
    let project = Project::new(hosted.server.config() + "login.wait = true").env("BROWSER", "true");
    let mut running = project.on_terminal(r#""$PACKHOST" eval 'return await tools.s.write({})'"#);
    running.wait_for("Log in now?");
    running.type_in("y\n");
    Begun::of(running).finish(&hosted, "ada").succeeded();
    assert_eq!(hosted.accounts().calls, [("ada".into(), "write".into())]);
}

#[test]
fn a_retry_is_for_the_user_of_the_run_that_it_continues() {
    let hosted = Hosted::start();
    let project = Project::new(service_config(&hosted, "login.per = 'user'"));
    let host = Serving::start(&project);
    let ada = Caller::user(&host, "ada");
    let script = json!({ "code": "await tools.s.write({})" });
    let failed = ada.send("POST /scripts", script).is(200).json();
    assert_eq!(failed["error"]["code"], "login_required");
    ada.log_in(&hosted, "ada");
    let request = format!("POST /runs/{}/retry", in_path(&failed["runId"]));
    let retry = Caller::tenant(&host, "a").send(&request, json!({})).is(200).json();
    output_of(ada, &retry);
    assert_eq!(hosted.accounts().calls, [("ada".into(), "write".into())]);
}
