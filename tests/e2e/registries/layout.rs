//! What `push` writes and `pull` reads, beside oras.

use packhost::{ErrorKind, PullPolicy};
use packhost_tests::*;
use serde_json::json;

use super::*;

#[test]
fn oras_reads_what_push_wrote() {
    let registry = Registry::open();
    let project = Project::empty();
    let reference = registry.reference("acme/probe:1");
    let pushed = project.json(&["push", &pack("probe"), &reference]);

    let manifest =
        tool(&project, "oras", &["manifest", "fetch", "--plain-http", &reference]).json();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let config =
        tool(&project, "oras", &["manifest", "fetch-config", "--plain-http", &reference]).json();
    assert_eq!([&config["architecture"], &config["os"]], ["wasm", "wasip2"]);
    assert_eq!(config["layerDigests"], json!([manifest["layers"][0]["digest"]]));
    assert_contains!(config["component"]["exports"], "packhost:pack/nodes");
    assert_contains!(config["component"]["imports"], "/mcp");

    tool(&project, "oras", &["pull", "--plain-http", &reference]);
    let pulled = std::fs::read(project.path("private.test.probe.wasm")).unwrap();
    assert!(pulled == std::fs::read(pack("probe")).unwrap());
    let again = project.json(&["push", &pack("probe"), &registry.reference("acme/probe:2")]);
    assert_eq!(again["digest"], pushed["digest"], "so that it keeps its signatures");
}

#[test]
fn pull_reads_what_oras_wrote_and_says_why_other_things_are_no_pack() {
    let registry = Registry::open();
    let project = machine("");
    let component = tiny_pack("private.a", "1.0.0");
    project.write("a.wasm", &component);
    project.write("b.wasm", "no component");
    project.write("policy.yaml", "a: 1");
    let pushed = |tag: &str, files: &[&str]| {
        let reference = registry.reference(&format!("acme/a:{tag}"));
        tool(&project, "oras", &[&["push", "--plain-http", &reference], files].concat());
        reference
    };

    for (tag, files) in [
        ("typed", &["a.wasm:application/wasm"][..]),
        ("untyped", &["a.wasm"]),
        ("older", &["policy.yaml", "a.wasm:application/vnd.module.wasm.content.layer.v1+wasm"]),
    ] {
        project.json(&["pull", &pushed(tag, files), "--out", &format!("{tag}.out")]);
        assert_eq!(std::fs::read(project.path(&format!("{tag}.out"))).unwrap(), component);
    }
    for (tag, files, cause) in [
        ("none", &["policy.yaml"][..], "no WebAssembly layer"),
        ("two", &["a.wasm", "b.wasm"], "2 WebAssembly layers"),
        ("text", &["b.wasm"], "pack_validation_failed"),
    ] {
        assert_contains!(refusal(&project, &["pull", &pushed(tag, files), "--out", "no"]), cause);
        assert!(
            !project.path("no").exists()
                && !project.read("packhost.lock").contains(&format!(":{tag}"))
        );
    }
    assert_contains!(refusal(&project, &["run", &registry.reference("acme/a:9")]), "no such pack");
    assert_contains!(refusal(&project, &["run", "oci://triage:1"]), "oci://HOST/NAME:TAG");
}

#[test]
fn a_reference_names_a_pack_in_the_config_and_in_every_command() {
    let registry = Registry::open();
    let server = Scripted::plain();
    let reference = registry.reference("acme/probe:1");
    let settings = "settings.'private.test.probe'.n = 1";
    let project = Project::new(format!(
        "listen = '127.0.0.1:0'\npacks = ['{reference}']\n{settings}\n{}",
        server.config()
    ));
    project.json(&["push", &pack("probe"), &reference]);

    assert_eq!(project.json(&["pull"])["packs"][0]["name"], "private.test.probe");
    drop(registry);
    let steps = json!(["settings", call("write", json!({}))]).to_string();
    for named in [reference.as_str(), "private.test.probe"] {
        assert_eq!(project.json(&["run", named, "--input", &steps])["output"][0], r#"{"n":1}"#);
    }
    project.json(&["replay", "last", "--pack", &reference]);
    assert_eq!(project.json(&["inspect", &reference])["name"], "private.test.probe");
    assert_eq!(project.json(&["check"])["ok"], true);
    let serving = Serving::start(&project);
    serving.send(&serving.key, "POST /invoke/private.test.probe.steps", &steps).is(200);
}

#[tokio::test]
async fn the_library_pushes_and_pulls_and_a_pulled_pack_is_compiled_in_a_child() {
    let registry = Registry::open();
    let reference = registry.reference("acme/a:1");
    let project = machine("");
    let host_with = |compiler: std::path::PathBuf| {
        let config = packhost::Config::load(project.path("packhost.toml")).unwrap();
        packhost::Host::builder(config).compiler(compiler).build()
    };
    let publisher = Project::empty().host_builder().build().await.unwrap();
    let local = publisher.load_pack(tiny_pack("private.a", "1.0.0")).await.unwrap();
    let digest = publisher.push(&local, &reference).await.unwrap();

    let failing = host_with("false".into()).await.unwrap();
    let why = failing.pull(&reference, PullPolicy::Pinned).await.unwrap_err();
    assert_eq!(why.kind(), ErrorKind::Pack);
    assert_contains!(why, "compile_memory");

    let host = host_with(binary("packhost")).await.unwrap();
    let pulled = host.pull(&reference, PullPolicy::Pinned).await.unwrap();
    assert_eq!((pulled.pack.digest(), &pulled.digest), (local.digest(), &digest));
    let run = host.tenant("local").await.unwrap().run(&pulled.pack, "n", json!({})).await.unwrap();
    host.shutdown().await;

    // The run itself says where its pack came from.
    std::fs::remove_dir_all(project.path("cache")).unwrap();
    let replayed = failing.tenant("local").await.unwrap().replay(&run.run_id, None).await;
    assert_contains!(replayed.unwrap_err(), "compile_memory");
}
