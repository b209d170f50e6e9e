//! A tenant's own packs.

use packhost_tests::*;
use serde_json::json;

use super::serve;
use crate::wasi::Wat;

fn wat_pack(name: &str, body: &str) -> Vec<u8> {
    let manifest = json!({ "name": name, "version": "1", "nodes": [{ "name": "n" }] }).to_string();
    Wat { manifest: Some(&manifest), body, ..Wat::default() }.build()
}

#[test]
fn a_new_version_takes_new_runs_while_old_runs_finish_on_theirs() {
    let (server, gate) = crate::ledger::holding_server();
    let (project, host) = serve("lease = '1s'", &server, "");
    host.send("a", "PUT /packs", std::fs::read(pack("conformance")).unwrap()).is(200);
    let old = host.start_run(
        "a",
        "core.conformance.mcp-client",
        json!({ "method": "callTool", "serverId": "s", "name": "write" }),
    );
    gate.await_arrivals(1);
    host.send("a", "PUT /packs", wat_pack("core.conformance", "i64.const 2")).is(200);
    assert_eq!(host.send("a", "POST /invoke/core.conformance.n", "").json()["output"], 2);
    host.send("a", "DELETE /packs/core.conformance", "").is(204);
    assert_eq!(host.send("a", "POST /invoke/core.conformance.n", "").refusal(), "404 not_found");

    host.process.kill();
    let host = Serving::start(&project);
    assert_eq!(
        host.events("a", &old).pop().unwrap()["payload"]["error"]["code"],
        "ambiguous_external_outcome"
    );
}

#[test]
fn what_must_not_be_stored_is_refused() {
    let (project, host) = serve(
        "cache = 'cache'\nmax_upload_size = '1MiB'",
        &Scripted::plain(),
        "[tenants.a.limits]\nstored_packs = 1\ncpu_time = '1s'",
    );
    let compiled = std::fs::read(
        std::fs::read_dir(project.path("cache")).unwrap().next().unwrap().unwrap().path(),
    )
    .unwrap();
    let spinner = Wat {
        core: "(func $spin (loop (br 0))) (start $spin)",
        body: "i64.const 0",
        ..Wat::default()
    }
    .build();
    for (component, refusal) in [
        (compiled[..compiled.len().min(1 << 20)].to_vec(), "400 pack_validation_failed"),
        (std::fs::read(pack("probe")).unwrap()[..5000].to_vec(), "400 pack_validation_failed"),
        (spinner, "400 pack_validation_failed"),
        (wat_pack("private.test.probe", "i64.const 0"), "409 run_state_conflict"),
    ] {
        assert_eq!(host.send("a", "PUT /packs", component).refusal(), refusal);
    }
    assert_eq!(
        host.send("a", "PUT /packs\nContent-Length: 2000000", "").refusal(),
        "413 payload_too_large"
    );
    assert_eq!(
        ["one", "one", "two"]
            .map(|name| host.send("a", "PUT /packs", wat_pack(name, "i64.const 0")).status),
        [200, 200, 429]
    );
}

#[test]
fn a_compile_past_its_time_or_memory_harms_only_its_upload() {
    for (limit, named) in
        [("compile_time = '1ms'", "`compile_time`"), ("compile_memory = '1MiB'", "")]
    {
        let project = Project::new(format!("listen = '127.0.0.1:0'\ncache = 'cache'\n{limit}"));
        let host = Serving::start(&project);
        assert_contains!(
            host.send(&host.key, "PUT /packs", std::fs::read(pack("triage")).unwrap()).is(400).body,
            named
        );
        assert_eq!(host.get(&host.key, "/packs"), json!({ "packs": [] }));
    }
}

#[test]
fn an_upload_gets_only_its_own_tenants_settings() {
    let name = "'community.example.triage'";
    let settings = format!(
        "[settings.{name}]\nchannel = 'shared'\n[tenants.a.settings.{name}]\nchannel = 'own'"
    );
    let (_project, host) = serve("", &Scripted::plain(), &settings);
    let statuses = ["a", "b"].map(|key| {
        host.send(key, "PUT /packs", std::fs::read(pack("triage")).unwrap()).is(200);
        host.send(key, "POST /invoke/community.example.triage.digest", r#"{"project":"api"}"#)
            .status
    });
    assert_eq!(statuses, [200, 400]);
}
