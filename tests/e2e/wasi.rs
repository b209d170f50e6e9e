//! Components written by hand, for what the Rust SDK would never do: WASI, and broken contracts.

use packhost_tests::*;
use serde_json::{Value, json};

pub const MANIFEST: &str = r#"{"name":"private.test.wat","version":"1","nodes":[{"name":"n"}]}"#;

/// A pack in WebAssembly text. `imports` are the component's, and lower their functions with
/// `$memory` and `$realloc`; `core` are the module's. `body` leaves an `i64`, which is the output.
#[derive(Default)]
pub struct Wat<'a> {
    pub manifest: Option<&'a str>,
    pub imports: &'a str,
    pub exports: &'a str,
    pub core: &'a str,
    pub body: &'a str,
}

impl Wat<'_> {
    pub fn build(&self) -> Vec<u8> {
        let Self { imports, exports, core, body, .. } = self;
        let manifest = self.manifest.unwrap_or(MANIFEST);
        let text = format!(
            r#"(component
              (core module $base
                (memory (export "memory") 2)
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 32768))
              (core instance $base (instantiate $base))
              (alias core export $base "memory" (core memory $memory))
              (alias core export $base "realloc" (core func $realloc))
              {imports}
              (core module $main
                (import "base" "memory" (memory 2))
                {core}
                (data (i32.const 1024) {manifest:?})
                (func (export "describe") (result i32)
                  (i32.store (i32.const 0) (i32.const 1024))
                  (i32.store (i32.const 4) (i32.const {length}))
                  i32.const 0)
                (func (export "invoke") (param i32 i32 i32 i32) (result i32) (local $n i64) (local $at i32)
                  {body}
                  local.set $n
                  (local.set $at (i32.const 512))
                  (loop $digits
                    (local.set $at (i32.sub (local.get $at) (i32.const 1)))
                    (i64.store8 (local.get $at) (i64.add (i64.const 48) (i64.rem_u (local.get $n) (i64.const 10))))
                    (br_if $digits (i64.ne (local.tee $n (i64.div_u (local.get $n) (i64.const 10))) (i64.const 0))))
                  (i32.store (i32.const 0) (i32.const 0))
                  (i32.store (i32.const 4) (local.get $at))
                  (i32.store (i32.const 8) (i32.sub (i32.const 512) (local.get $at)))
                  i32.const 0))
              (core instance $main (instantiate $main (with "base" (instance $base)) (with "host" (instance {exports}))))
              (type $error (record (field "code" string) (field "message" string) (field "details" (option string))))
              (func $describe (result string) (canon lift (core func $main "describe") (memory $memory)))
              (func $invoke (param "node" string) (param "input" string) (result (result string (error $error)))
                (canon lift (core func $main "invoke") (memory $memory) (realloc $realloc)))
              (instance $nodes (export "node-error" (type $error)) (export "describe" (func $describe)) (export "invoke" (func $invoke)))
              (export "packhost:pack/nodes@0.1.0" (instance $nodes)))"#,
            length = manifest.len(),
        );
        wat::parse_str(text).unwrap()
    }

    fn run(&self, project: &Project) -> Value {
        project.write("p.wasm", self.build());
        let output = project.run(&["run", "p.wasm", "--json"]);
        assert_ne!(output.code, Some(2), "{}", output.stderr);
        output.json()
    }
}

const WASI_IMPORTS: &str = r#"
    (import "wasi:io/poll@0.2.0" (instance $poll
      (export "pollable" (type $p (sub resource)))
      (export "[method]pollable.block" (func (param "self" (borrow $p))))))
    (alias export $poll "pollable" (type $pollable))
    (import "wasi:clocks/monotonic-clock@0.2.0" (instance $clock
      (alias outer 1 $pollable (type $outer)) (export "pollable" (type $p (eq $outer)))
      (export "now" (func (result u64)))
      (export "subscribe-duration" (func (param "when" u64) (result (own $p))))))
    (import "wasi:random/random@0.2.3" (instance $random
      (export "get-random-u64" (func (result u64)))
      (export "get-random-bytes" (func (param "len" u64) (result (list u8))))))
    (import "wasi:cli/environment@0.2.0" (instance $environment
      (export "get-environment" (func (result (list (tuple string string)))))
      (export "get-arguments" (func (result (list string))))))
    (import "wasi:filesystem/types@0.2.0" (instance $files (export "descriptor" (type (sub resource)))))
    (alias export $files "descriptor" (type $descriptor))
    (import "wasi:filesystem/preopens@0.2.0" (instance $preopens
      (alias outer 1 $descriptor (type $outer)) (export "descriptor" (type $d (eq $outer)))
      (export "get-directories" (func (result (list (tuple (own $d) string)))))))
    (import "wasi:io/error@0.2.0" (instance $errors (export "error" (type (sub resource)))))
    (alias export $errors "error" (type $io-error))
    (import "wasi:io/streams@0.2.0" (instance $streams
      (alias outer 1 $io-error (type $outer)) (export "error" (type $e (eq $outer)))
      (export "output-stream" (type $o (sub resource)))
      (type $v (variant (case "last-operation-failed" (own $e)) (case "closed")))
      (export "stream-error" (type $s (eq $v)))
      (export "[method]output-stream.blocking-write-and-flush"
        (func (param "self" (borrow $o)) (param "contents" (list u8)) (result (result (error $s)))))))
    (alias export $streams "output-stream" (type $output))
    (import "wasi:cli/stderr@0.2.0" (instance $stderr
      (alias outer 1 $output (type $outer)) (export "output-stream" (type $o (eq $outer)))
      (export "get-stderr" (func (result (own $o))))))
    (core func $block (canon lower (func $poll "[method]pollable.block")))
    (core func $now (canon lower (func $clock "now")))
    (core func $timer (canon lower (func $clock "subscribe-duration")))
    (core func $random (canon lower (func $random "get-random-u64")))
    (core func $bytes (canon lower (func $random "get-random-bytes") (memory $memory) (realloc $realloc)))
    (core func $variables (canon lower (func $environment "get-environment") (memory $memory) (realloc $realloc)))
    (core func $arguments (canon lower (func $environment "get-arguments") (memory $memory) (realloc $realloc)))
    (core func $folders (canon lower (func $preopens "get-directories") (memory $memory) (realloc $realloc)))
    (core func $stderr (canon lower (func $stderr "get-stderr")))
    (core func $write (canon lower (func $streams "[method]output-stream.blocking-write-and-flush") (memory $memory)))"#;

const WASI_FUNCTIONS: [(&str, &str); 10] = [
    ("block", "(param i32)"),
    ("now", "(result i64)"),
    ("timer", "(param i64) (result i32)"),
    ("random", "(result i64)"),
    ("bytes", "(param i64 i32)"),
    ("variables", "(param i32)"),
    ("arguments", "(param i32)"),
    ("folders", "(param i32)"),
    ("stderr", "(result i32)"),
    ("write", "(param i32 i32 i32 i32)"),
];

fn with_wasi(project: &Project, body: &str) -> Value {
    let exports =
        WASI_FUNCTIONS.map(|(name, _)| format!(r#"(export "{name}" (func ${name}))"#)).concat();
    let core = WASI_FUNCTIONS
        .map(|(name, signature)| format!(r#"(import "host" "{name}" (func ${name} {signature}))"#))
        .concat();
    Wat { imports: WASI_IMPORTS, exports: &exports, core: &core, body, ..Wat::default() }
        .run(project)
}

#[test]
fn wasi_grants_no_variables_arguments_or_folders() {
    let lengths = "(call $variables (i32.const 16)) (call $arguments (i32.const 24)) (call $folders (i32.const 32))
        (i64.add (i64.load32_u (i32.const 20)) (i64.add (i64.load32_u (i32.const 28)) (i64.load32_u (i32.const 36))))";
    assert_eq!(with_wasi(&Project::empty().env("SECRET", "x"), lengths)["output"], 0);
}

#[test]
fn wasis_clock_sleep_and_random_bytes_are_the_runs_own() {
    let database = Database::sqlite();
    let project = database.project("");
    assert_eq!(with_wasi(&project, "(call $now)")["output"], 0);
    let sleep = "(call $block (call $timer (i64.const 50000000))) (call $now)";
    assert!(with_wasi(&project, sleep)["output"].as_u64() >= Some(50_000_000));
    let first = with_wasi(&project, &format!("{sleep} (call $random) i64.xor"));
    crate::resume::reopen(&database, first["runId"].as_str().unwrap(), 1);
    assert_eq!(project.json(&["resume", first["runId"].as_str().unwrap()]), first);
}

#[test]
fn stderr_is_the_runs_log_and_explains_a_trap() {
    let project = Project::empty();
    let run = with_wasi(
        &project,
        "(call $write (call $stderr) (i32.const 1033) (i32.const 16) (i32.const 16)) unreachable",
    );
    assert_eq!(
        run["error"],
        json!({ "code": "sandbox_invocation_error", "message": "private.test.wat" })
    );
    let log = project.json(&["runs", run["runId"].as_str().unwrap()])["log"].take();
    assert_eq!(log, json!([{ "level": "warn", "message": "private.test.wat" }]));
}

#[test]
fn wasi_cannot_be_used_to_exhaust_the_host() {
    for body in [
        "(call $bytes (i64.const 0x100000000) (i32.const 16))",
        "(loop $more (drop (call $timer (i64.const 1))) (br $more))",
    ] {
        assert_eq!(
            with_wasi(&Project::empty(), &format!("{body} i64.const 0"))["error"]["code"],
            "sandbox_memory_exceeded"
        );
    }
}

#[test]
fn memories_and_tables_are_summed() {
    let project = Project::new("[limits]\nmemory = '10MiB'");
    let grow = |memory| format!("(drop (memory.grow {memory} (i32.const 100)))");
    let run = |core, body: &str| {
        Wat { core, body: &format!("{body} i64.const 1"), ..Wat::default() }.run(&project)
    };
    assert_eq!(run("(memory 1)", &grow(1))["output"], 1);
    assert_eq!(run("(memory 1)", &(grow(0) + &grow(1)))["error"]["details"]["limit"], "memory");
    let tables = "(table 60000 funcref) (table 0 funcref)";
    assert_eq!(
        run(tables, "(drop (table.grow 1 (ref.null func) (i32.const 60000)))")["error"]["details"]
            ["limit"],
        "table_elements"
    );
}

#[test]
fn output_is_checked_against_json_and_the_nodes_schema() {
    let project = Project::empty();
    let manifest = Some(
        r#"{"name":"p","version":"1","future":1,"nodes":[{"name":"n","outputSchema":{"maximum":5}}]}"#,
    );
    let error =
        Wat { manifest, body: "i64.const 6", ..Wat::default() }.run(&project)["error"].take();
    assert_eq!(error["code"], "validation_error");
    let not_json = "(i64.store (i32.const 0) (i64.const 0x40000000000)) (i32.store (i32.const 8) (i32.const 3)) (return (i32.const 0))";
    assert_contains!(
        Wat { body: not_json, ..Wat::default() }.run(&project)["error"]["message"],
        "output is not JSON"
    );
}
