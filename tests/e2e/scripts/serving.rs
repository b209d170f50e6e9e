//! Scripts over HTTP, and in the library.

use packhost::{RunStatus, Script, TypeLanguage};
use packhost_tests::*;
use serde_json::json;

use super::{error_of, id_of, path_of, service_config};

const KEY: &str = "Idempotency-Key: 0123456789abcdef0123456789";

fn serve(server: &Scripted) -> (Project, Serving) {
    let top = "packs = ['own.js']\nsettings.own.secret = 1\nsettings.mine.secret = 2\nsettings.'(script)'.secret = 3";
    let project = Project::new(service_config(top, &server.config()));
    project.write("own.js", "if (input.fail) throw 1; ctx.settings");
    let host = Serving::start(&project);
    (project, host)
}

#[test]
fn a_submitted_script_answers_as_invoke_does_and_gets_no_settings() {
    let server = Scripted::plain();
    let (_project, host) = serve(&server);
    let body =
        r#"{"code": "await tools.s.write(); input", "input": [1.0, 1180591620717411303425]}"#;
    let [first, again] =
        [(); 2].map(|()| host.send("scripts", &format!("POST /scripts\n{KEY}"), body).is(200));
    assert_contains!(first.body, r#""output":[1.0, 1180591620717411303425]"#);
    assert_eq!((&again.body, &*again.headers["openwop-idempotent-replay"]), (&first.body, "true"));
    assert_eq!(server.calls("write"), 1);
    let other = host.send("scripts", &format!("POST /scripts\n{KEY}"), r#"{"code":"1"}"#);
    assert_eq!(other.refusal(), "409 idempotency_key_mismatch");

    for code in [
        "ctx.settings",
        "export const pack = { name: 'own' }; export const main = (ctx) => ctx.settings",
    ] {
        let run = host.send("scripts", "POST /scripts", json!({ "code": code }).to_string()).json();
        assert_eq!(run["output"], json!({}));
        assert_eq!(host.get("scripts", &format!("{}/details", path_of(&run)))["source"], code);
    }
    assert!(
        error_of(&host.send("scripts", "POST /scripts", r#"{"code":"("}"#).is(200).json())
            .starts_with("script_invalid")
    );
}

#[test]
fn each_scope_reaches_only_its_own_kind_of_run() {
    let (_project, host) = serve(&Scripted::plain());
    let script = host.send("scripts", "POST /scripts", r#"{"code":"throw 1"}"#).json();
    let of_pack = host.send("runs", "POST /invoke/own.main", r#"{"fail":true}"#).json();
    let retry = |key, run, body| host.send(key, &format!("POST {}/retry", path_of(run)), body);

    assert_eq!(host.send("runs", "POST /scripts", r#"{"code":"1"}"#).status, 403);
    assert_eq!(retry("runs", &script, "").status, 403);
    assert_eq!(retry("runs", &of_pack, r#"{"code":"1"}"#).status, 403);
    assert_eq!(retry("runs+scripts", &of_pack, r#"{"code":"1"}"#).status, 400);
    assert_eq!(retry("scripts", &script, r#"{"workflowId":"own.main"}"#).status, 403);
    assert_eq!(host.send("scripts", "POST /invoke/own.main", "").status, 403);

    for route in [
        "GET ",
        "GET /details",
        "GET /effects",
        "GET /events",
        "GET /events/poll",
        "POST /cancel",
        "POST /retry",
    ] {
        let (method, rest) = route.split_once(' ').unwrap();
        let status =
            |run| host.send("scripts", &format!("{method} {}{rest}", path_of(run)), "").status;
        assert_eq!(
            (status(&of_pack), status(&script)),
            (404, if rest == "/cancel" { 409 } else { 200 }),
            "{route}"
        );
    }
    let listed = |key| host.get(key, "/runs")["runs"].as_array().unwrap().len();
    assert_eq!([listed("scripts"), listed("runs")], [2, 3]);
    // The operator's source is not the tenant's to read.
    assert!(host.get("runs", &format!("{}/details", path_of(&of_pack)))["source"].is_null());
}

#[test]
fn a_key_retries_only_an_offered_pack_and_only_with_a_version_of_it() {
    let (project, host) = serve(&Scripted::plain());
    let retry =
        |run, body| host.send("runs+scripts", &format!("POST {}/retry", path_of(run)), body);
    project.write("admin.js", "throw 1");
    let operators = project.run(&["run", "admin.js", "--json"]).json();
    assert_eq!(retry(&operators, "").status, 403);

    host.send("packs", "PUT /packs?name=mine", "throw Math.random()").is(200);
    let of_own = host.send("runs", "POST /invoke/own.main", r#"{"fail":true}"#).json();
    let of_upload = host.send("runs", "POST /invoke/mine.main", "").json();
    assert_eq!(retry(&of_own, r#"{"workflowId":"mine.main"}"#).status, 400);
    assert_eq!(retry(&of_upload, r#"{"workflowId":"own.main"}"#).status, 400);
    host.send("packs", "DELETE /packs/mine", "").is(204);
    assert_eq!(retry(&of_upload, "").status, 403);

    let arguments = json!({ "retryOf": id_of(&of_own), "input": { "fail": false } });
    let execute = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "execute", "arguments": arguments } });
    assert_contains!(
        host.send("runs+scripts", "POST /mcp/agent", execute.to_string()).body,
        "only for a submitted script"
    );
}

#[test]
fn an_uploaded_script_is_a_tenants_pack_and_a_fixed_one_continues_its_run() {
    let server = Scripted::plain();
    let (_project, host) = serve(&server);
    let module = "export const pack = { name: 'mine' };\nexport const go = async (ctx: any) => [await tools.s.write(), ctx.settings, BUG];";
    host.send("packs", "PUT /packs", module).is(200);
    let failed = host.send("runs", "POST /invoke/mine.go", "").json();
    assert_contains!(error_of(&failed), "BUG is not defined");

    host.send("packs", "PUT /packs", module.replace("BUG", "1")).is(200);
    let retried = host.send(
        "runs",
        &format!("POST {}/retry", path_of(&failed)),
        r#"{"workflowId":"mine.go"}"#,
    );
    assert_eq!(retried.is(200).json()["output"], json!(["call 1", {}, 1]));

    assert_contains!(
        host.send("packs", "PUT /packs", "1 + 1").is(400).body,
        "a snippet has no name"
    );
    assert_eq!(
        host.send("packs", "PUT /packs?name=sum", "1 +").refusal(),
        "400 pack_validation_failed"
    );
    host.send("packs", "PUT /packs?name=sum", "1 + 1").is(200);
    assert_eq!(host.send("runs", "POST /invoke/sum.main", "").json()["output"], 2);
    host.send("packs", "PUT /packs", std::fs::read(pack("markdown")).unwrap()).is(200);
    assert_eq!(
        host.send("runs", "POST /invoke/private.test.markdown.render", r#"{"text":"a"}"#).json()["output"],
        "<p>a</p>\n"
    );
}

#[test]
fn a_retry_with_an_idempotency_key_can_be_asked_for_again() {
    let (_project, host) = serve(&Scripted::plain());
    let failed = host.send("scripts", "POST /scripts", r#"{"code":"throw 1"}"#).json();
    let retry = |headers: &str| {
        host.send(
            "scripts",
            &format!("POST {}/retry{headers}", path_of(&failed)),
            r#"{"code":"2"}"#,
        )
    };
    let [first, again] = [(); 2].map(|()| retry(&format!("\n{KEY}")).is(200).json());
    assert_eq!(first, again);
    assert_contains!(retry("").is(409).body, id_of(&first));
    assert_eq!(
        host.get("scripts", &format!("{}/details", path_of(&first)))["retryOf"],
        failed["runId"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_embedder_runs_retries_and_declares() {
    let server = Peer::start("chat", "http");
    let project = Project::new(server.config() + "[settings.named]\na = 1");
    let host = project.host_builder().build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    let post = "const { id } = await tools.s.post_message({ channel: 'c', text: input });";
    let failed =
        tenant.run_script(Script::new(format!("{post} throw id")), json!("hi")).await.unwrap();
    assert_eq!(failed.status, RunStatus::Failed);
    let fixed = tenant.submitted_script(Script::new(format!("{post} id"))).await.unwrap();
    let retried = tenant.retry(&failed.run_id, Some(&fixed)).await.unwrap();
    assert_eq!(retried.output.unwrap().as_str(), r#""message-1""#);

    let own = host.load_script(Script::new("ctx.settings.a").named("named")).await.unwrap();
    assert_eq!(tenant.run(&own, "main", json!({})).await.unwrap().output.unwrap().as_str(), "1");
    assert_contains!(tenant.declarations(TypeLanguage::TypeScript).await, "post_message");
    host.shutdown().await;
}
