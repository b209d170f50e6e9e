//! Draining, probes, metrics, traces, and requests that are not what they should be.

use packhost_tests::*;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{PROBE, config, serve};

#[test]
fn a_restart_loses_nothing() {
    let (server, gate) = crate::ledger::holding_server();
    let (project, host) = serve("lease = '1h'\ndrain_timeout = '12s'", &server, "");
    let run = host.start_run(
        "a",
        PROBE,
        json!([call("write", json!({})), { "sleep": 5000 }, call("after", json!({}))]),
    );
    gate.await_arrivals(1);
    host.process.signal(Signal::TERM);
    host.process.wait_for("draining");
    gate.open();
    let log = host.process.wait().succeeded().stderr;
    assert!(
        log.lines().all(|line| line.parse::<Value>().is_ok_and(|entry| entry["level"].is_string())),
        "{log}"
    );
    assert_contains!(
        project.run(&["resume", &run[6..].replace("~2F", "/")]).exited(1).stderr,
        "started by the service"
    );

    let seen =
        Serving::start(&project).events("a", &run).pop().unwrap()["payload"]["outputs"]["value"]
            .take();
    assert_eq!(
        (seen[0].text(), server.calls("write"), server.calls("after")),
        ("call 1".into(), 1, 1)
    );
}

#[test]
fn readiness_follows_the_store_and_tenants_are_not_told_where_it_is() {
    let database = Database::postgres();
    let Database::Postgres(postgres) = &database else { unreachable!() };
    let project = database.project(config("store_timeout = '1ms'", &Scripted::plain(), ""));
    let host = Serving::start(&project);
    host.get("", "/readyz");
    postgres.crash();
    for (key, request) in [("", "GET /readyz".into()), ("a", format!("POST /invoke/{PROBE}"))] {
        assert!(!host.send(key, &request, "[]").is(503).body.contains("127.0.0.1"));
    }
    host.get("", "/healthz");
    assert_contains!(host.send("root", "GET /metrics", "").body, "packhost_store_up 0");
    postgres.resume();
    eventually("it is ready again", || host.send("", "GET /readyz", "").status == 200);
}

#[test]
fn metrics_count_without_naming_anything_and_a_trace_reaches_the_server() {
    const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let server = Scripted::on_call(|_| Act::close());
    let (_project, host) = serve("", &server, "");
    for trace in [TRACE, "00-not-a-trace"] {
        host.send(
            "a",
            &format!("POST /invoke/{PROBE}\ntraceparent: {trace}"),
            json!([call("secret-tool", json!({}))]).to_string(),
        )
        .is(200);
    }
    let traces: Vec<_> = server
        .requests("tools/call")
        .iter()
        .map(|request| request.params()["_meta"]["traceparent"].clone())
        .collect();
    assert_eq!(traces, [json!(TRACE), Value::Null]);
    let metrics = host.send("root", "GET /metrics", "").is(200).body;
    for expected in [
        "packhost_unknown_writes 2",
        "packhost_oldest_unknown_write_age_seconds ",
        "{status=\"completed\"} 2",
        "route=\"/invoke/{typeId}\",status=\"200\"} 2",
    ] {
        assert_contains!(metrics, expected);
    }
    assert!(!metrics.contains("secret-tool") && !metrics.contains("probe"));
}

#[test]
fn host_and_origin_are_checked_in_a_way_that_suits_an_ingress_and_probes() {
    let (_project, host) = serve(
        "allowed_hosts = ['packs.example.com']\nallowed_origins = ['https://app.example.com']",
        &Scripted::plain(),
        "",
    );
    for (request, status) in [
        ("GET /runs\nHost: rebound.example.net", 403),
        ("GET /.well-known/openwop\nHost: rebound.example.net", 403),
        ("GET /readyz\nHost: pod.cluster.local", 200),
        ("GET /runs\nHost: 10.1.2.3:7420", 200),
        ("GET /runs\nHost: Packs.example.com:443", 200),
        ("GET /runs\nHost: packs.example.com\nOrigin: https://packs.example.com", 200),
        ("GET /runs\nOrigin: https://app.example.com", 200),
        ("GET /runs\nOrigin: https://other.example.net", 403),
        ("GET /runs\nOrigin: null", 403),
    ] {
        assert_eq!(host.send("a", request, "").status, status, "{request}");
    }
}

#[test]
fn an_oversize_deep_slow_or_malformed_request_gets_a_4xx() {
    let (_project, host) = serve("request_timeout = '2s'", &Scripted::plain(), "");
    let run = |more: &str| format!(r#"{{"workflowId":"{PROBE}"{more}}}"#);
    for (request, body, refusal) in [
        ("POST /runs\nContent-Length: 999999999", String::new(), "413 payload_too_large"),
        ("POST /runs\nContent-Length: 10", "{".into(), "408 validation_error"),
        (
            "POST /runs",
            run(&format!(r#","inputs":{}{}"#, "[".repeat(100_000), "]".repeat(100_000))),
            "400 validation_error",
        ),
        ("POST /runs", "{".into(), "400 validation_error"),
        ("POST /runs", "[]".into(), "400 validation_error"),
        ("POST /runs", run(r#","inputs":[],"extra":1"#), "400 validation_error"),
        ("POST /runs", run(r#","inputs":7"#), "400 validation_error"),
        ("POST /runs", r#"{"workflowId":"no\u0000.such"}"#.into(), "404 not_found"),
        ("POST /runs\nContent-Type: text/plain", run(""), "415 unsupported_media_type"),
        ("GET /runs?limit=0", String::new(), "400 validation_error"),
        ("GET /runs?cursor=1-%00", String::new(), "400 validation_error"),
        ("GET /runs/a%2F%FF", String::new(), "400 validation_error"),
        ("GET /runs/a%2F%00", String::new(), "404 not_found"),
        ("GET /effects?state=odd", String::new(), "400 validation_error"),
        ("DELETE /runs", String::new(), "405 validation_error"),
        ("GET /v1/runs", String::new(), "404 not_found"),
    ] {
        assert_eq!(host.send("a", request, body).refusal(), refusal, "{request}");
    }
}

#[test]
fn responses_are_as_the_openapi_document_says() {
    let (_project, host) =
        serve("servers.s.tools.guarded.approval = 'always'", &Scripted::plain(), "");
    let document = host.get("", "/openapi.json");
    let check = |method: &str, route: &str, path: &str, body: &str| {
        let answer = host.send("a", &format!("{} {path}", method.to_uppercase()), body);
        let responses = &document["paths"][route][method]["responses"];
        let declared = responses.get(answer.status.to_string()).unwrap_or(&responses["default"]);
        let schema = json!({ "allOf": [declared["content"]["application/json"]["schema"]], "components": document["components"] });
        jsonschema::validate(&schema, &answer.json())
            .unwrap_or_else(|why| panic!("{route}: {why}"));
        answer
    };
    let invoke = |tool| {
        check(
            "post",
            "/invoke/{typeId}",
            &format!("/invoke/{PROBE}"),
            &json!([call(tool, json!({}))]).to_string(),
        )
    };
    for run in [invoke("write").is(200), invoke("guarded").is(202)] {
        let id = run.json()["runId"].as_str().unwrap().replace('/', "~2F");
        for route in ["", "/details", "/effects", "/events/poll"]
            .map(|rest| format!("/runs/{{runId}}{rest}"))
        {
            check("get", &route, &route.replace("{runId}", &id), "").is(200);
        }
    }
    for route in [
        "/runs",
        "/effects",
        "/interrupts",
        "/stats",
        "/servers",
        "/tools",
        "/packs",
        "/me",
        "/attention",
        "/decisions",
        "/settlements",
    ] {
        check("get", route, route, "").is(200);
    }
    for route in ["/mcp", "/mcp/agent"] {
        assert_eq!(check("post", route, route, "null").is(400).json()["error"]["code"], -32600);
    }
    for route in ["/invoke/{typeId}", "/scripts", "/runs/{runId}/retry"] {
        let waiting = &document["paths"][route]["post"]["responses"]["202"]["content"];
        assert_eq!(waiting["application/json"]["schema"]["$ref"], "#/components/schemas/Run");
    }
    for (path, operations) in document["paths"].as_object().unwrap() {
        for operation in operations.as_object().unwrap().values() {
            let parameters = operation["parameters"].as_array().unwrap();
            let in_path = parameters.iter().filter(|parameter| parameter["in"] == "path");
            assert_eq!(in_path.count(), path.matches('{').count(), "{path}");
        }
    }
}

#[test]
fn a_run_that_was_never_stored_is_not_promised_a_resume() {
    let database = Database::postgres();
    let Database::Postgres(postgres) = &database else { unreachable!() };
    let project =
        database.project(super::config("store_timeout = '200ms'", &Scripted::plain(), ""));
    let host = Serving::start(&project);
    postgres.crash();
    let refusal = host.send("a", &format!("POST /invoke/{PROBE}"), "[]").is(503).json();
    assert!(refusal["details"].is_null() && !refusal.to_string().contains("resumed"), "{refusal}");
}
