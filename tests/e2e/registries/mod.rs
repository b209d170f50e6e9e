//! Packs in a real registry, with the real cosign and oras, and `deploy`.

mod credentials;
mod deploy;
mod faults;
mod front;
mod layout;
mod lock;
mod signatures;

use packhost_tests::*;
use serde_json::Value;

/// A project with a cache and a Docker config of its own.
fn machine(config: &str) -> Project {
    let project = Project::new(format!("cache = 'cache'\n{config}"));
    let folder = project.folder().display().to_string();
    project.env("DOCKER_CONFIG", format!("{folder}/docker")).env("HOME", folder)
}

fn forget_cache(project: &Project) {
    std::fs::remove_dir_all(project.path("cache/pulled")).unwrap();
}

/// The smallest pack there is, which compiles at once. Its node gives its version.
fn tiny_pack(name: &str, version: &str) -> Vec<u8> {
    let described =
        format!(r#"{{"name":"{name}","version":"{version}","nodes":[{{"name":"n"}}]}}"#);
    let output = format!("{version:?}");
    let (described_size, output_size) = (described.len(), output.len());
    let source = format!(
        r#"(component
          (core module $m
            (memory (export "memory") 1)
            (data (i32.const 1024) {described:?})
            (data (i32.const 2048) {output:?})
            (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 4096))
            (func (export "describe") (result i32)
              (i32.store (i32.const 0) (i32.const 1024))
              (i32.store (i32.const 4) (i32.const {described_size}))
              (i32.const 0))
            (func (export "invoke") (param i32 i32 i32 i32) (result i32)
              (i32.store (i32.const 20) (i32.const 2048))
              (i32.store (i32.const 24) (i32.const {output_size}))
              (i32.const 16)))
          (core instance $i (instantiate $m))
          (alias core export $i "memory" (core memory $memory))
          (alias core export $i "realloc" (core func $realloc))
          (type $error (record (field "code" string) (field "message" string) (field "details" (option string))))
          (func $describe (result string) (canon lift (core func $i "describe") (memory $memory)))
          (func $invoke (param "node" string) (param "input" string) (result (result string (error $error)))
            (canon lift (core func $i "invoke") (memory $memory) (realloc $realloc)))
          (instance $nodes (export "node-error" (type $error)) (export "describe" (func $describe)) (export "invoke" (func $invoke)))
          (export "packhost:pack/nodes@0.1.0" (instance $nodes)))"#
    );
    wat::parse_str(source).unwrap()
}

/// Pushes a [`tiny_pack`], and gives its manifest's digest.
fn publish(publisher: &Project, name: &str, version: &str, reference: &str) -> String {
    publisher.write("tiny.wasm", tiny_pack(&format!("private.{name}"), version));
    publisher.json(&["push", "tiny.wasm", reference])["digest"].as_str().unwrap().to_owned()
}

/// What the pack gives, which for a [`tiny_pack`] is its version.
#[track_caller]
fn output_of(project: &Project, pack: &str) -> Value {
    project.run(&["run", pack]).succeeded().json()
}

/// The code and the message of a command that must fail.
#[track_caller]
fn refusal(project: &Project, args: &[&str]) -> String {
    let output = project.run(&[args, &["--json"]].concat());
    assert_ne!(output.code, Some(0), "{output:?}");
    let error = &output.json()["error"];
    format!("{}: {}", error["code"].as_str().unwrap(), error["message"].as_str().unwrap())
}

/// Runs `oras` or `cosign`, whose references have no scheme.
#[track_caller]
fn tool(project: &Project, program: &str, args: &[&str]) -> Output {
    let mut command = project.command(in_repository(&format!(".tools/{program}")));
    command.env("COSIGN_PASSWORD", "").args(args.iter().map(|it| it.trim_start_matches("oci://")));
    Running::start(&mut command).wait().succeeded()
}
