//! Whose a pack is, and what becomes of a run whose component cannot be loaded.

use std::os::unix::fs::PermissionsExt;

use packhost::{Config, Decision, Host, RunStatus, TenantHost};
use packhost_tests::*;
use rustix::process::Signal;
use serde_json::json;

const PROBE: &str = "private.test.probe.steps";

fn probe() -> Vec<u8> {
    std::fs::read(pack("probe")).unwrap()
}

#[tokio::test]
async fn the_same_bytes_get_the_operators_settings_only_as_the_operators_pack() {
    let project = Project::new("settings.'private.test.probe'.secret = 1\n[tenants.a]");
    let host = project.host_builder().compiler(binary("packhost")).build().await.unwrap();
    let tenant = host.tenant("a").await.unwrap();
    let operators = host.load_pack(probe()).await.unwrap();
    let run = tenant.run(&operators, "steps", json!(["settings"])).await.unwrap();
    assert_contains!(run.output.unwrap(), "secret");
    // This loads the component from the store, as an upload is loaded.
    tenant.replay(&run.run_id, None).await.unwrap();

    tenant.upload(probe()).await.unwrap();
    let (upload, node) = tenant.find_node(PROBE).await.unwrap();
    let run = tenant.run(&upload, &node, json!(["settings"])).await.unwrap();

    assert_eq!(run.output.unwrap().as_str(), r#"["{}"]"#);
    host.shutdown().await;
}

/// A host with an empty cache, whose compiler is this shell script.
async fn host_compiling_with(project: &Project, name: &str, script: &str) -> (Host, TenantHost) {
    project.write(name, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o700)).unwrap();
    let config = format!("cache = '{name}.cache'\n{}", project.read("packhost.toml"));
    let config = Config::from_toml(&config, project.folder()).unwrap();
    let host = Host::builder(config).compiler(project.path(name)).build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    (host, tenant)
}

#[tokio::test]
async fn an_upload_is_compiled_in_a_child_by_any_kind_of_host_and_a_killed_child_fails_no_run() {
    let server = Scripted::plain();
    let project = Project::new(server.config() + "tools.write.approval = 'always'");
    let host = project.host_builder().compiler(binary("packhost")).build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    tenant.upload(probe()).await.unwrap();
    let (upload, node) = tenant.find_node(PROBE).await.unwrap();
    let parked = tenant.run(&upload, &node, json!([call("write", json!({}))])).await.unwrap();
    tenant.decide(&parked.interrupts[0].interrupt_id, Decision::Accept, "a test").await.unwrap();
    // The run itself must say whose its pack was.
    tenant.delete_upload("private.test.probe").await.unwrap();
    host.shutdown().await;

    let (host, tenant) = host_compiling_with(&project, "killed", "kill -9 $$").await;
    let error = tenant.resume(&parked.run_id).await.unwrap_err();
    assert_eq!(error.unfinished_run(), Some(parked.run_id.as_str()), "{error}");
    assert_contains!(error, "compiling it failed");
    assert!(tenant.replay(&parked.run_id, None).await.is_err());
    host.shutdown().await;

    let script = format!("exec {:?} \"$@\"", binary("packhost"));
    let (host, tenant) = host_compiling_with(&project, "sound", &script).await;
    assert_eq!(tenant.resume(&parked.run_id).await.unwrap().status, RunStatus::Completed);
    assert_eq!(server.calls("write"), 1);
    host.shutdown().await;
}

/// Leaves a service's run of an upload approved, with no host serving. Gives the run's URL.
fn approved_run(project: &Project) -> String {
    let host = Serving::start(project);
    host.send(&host.key, "PUT /packs", probe()).is(200);
    let run = host.start_run(&host.key, PROBE, json!([call("write", json!({}))]));
    eventually("it waits", || host.get(&host.key, &run)["status"] == "waiting-approval");
    host.process.kill();
    let interrupt = project.json(&["waiting"])["interrupts"][0]["interruptId"].take();
    project.run(&["decide", interrupt.as_str().unwrap(), "--accept"]).succeeded();
    run
}

fn service_config(server: &Scripted) -> String {
    format!("listen = '127.0.0.1:0'\n{}tools.write.approval = 'always'", server.config())
}

#[test]
fn a_service_that_cannot_compile_a_run_leaves_it_for_one_that_can() {
    let server = Scripted::plain();
    let project = Project::new(service_config(&server));
    let run = approved_run(&project);

    project
        .configure(format!("cache = 'empty'\ncompile_time = '1ms'\n{}", service_config(&server)));
    let host = Serving::start(&project);
    eventually("it has tried", || {
        host.process.output(None).stderr.contains("handed back")
            || host.get(&host.key, &run)["status"] != "running"
    });
    assert_eq!(host.get(&host.key, &run)["status"], "running");
    host.process.signal(Signal::TERM);
    host.process.wait().succeeded();

    project.configure(service_config(&server));
    let host = Serving::start(&project);
    assert_eq!(host.events(&host.key, &run).pop().unwrap()["type"], "run.completed");
}

#[test]
fn a_run_whose_stored_component_is_damaged_fails() {
    let database = Database::sqlite();
    let server = Scripted::plain();
    let project = database.project(service_config(&server));
    let run = approved_run(&project);
    database.execute("UPDATE components SET bytes = substr(bytes, 1, 1000)");

    let host = Serving::start(&project);

    let end = host.events(&host.key, &run).pop().unwrap();
    assert_eq!(end["payload"]["error"]["code"], "pack_validation_failed");
    assert_eq!(server.calls("write"), 0);
}
