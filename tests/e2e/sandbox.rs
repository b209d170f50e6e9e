//! A hostile pack ends with the right code, and harms nothing else.

use std::os::unix::fs::PermissionsExt;

use packhost_tests::*;
use serde_json::json;

const LIMITS: &str = "max_runs = 8
[limits]
memory = '16MiB'
cpu_time = '2s'
output_size = '1MiB'
arguments_size = '64KiB'
log_size = '64KiB'
calls = 100
[servers.allowed]
url = 'http://127.0.0.1:1'
[servers.s]
url = 'http://127.0.0.1:1'
";

#[tokio::test]
async fn each_fault_ends_its_own_run_and_the_next_is_unaffected() {
    let project = Project::new(LIMITS);
    let host = project.host_builder().build().await.unwrap();
    let (tenant, hostile) =
        (host.tenant("local").await.unwrap(), host.load_pack_file(pack("hostile")).await.unwrap());
    for (way, code, message) in [
        ("spin", "sandbox_timeout", "`limits.cpu_time`"),
        ("flood_log_forever", "sandbox_timeout", "`limits.cpu_time`"),
        ("hoard", "sandbox_memory_exceeded", "16.0 MiB"),
        ("random4_gib", "sandbox_memory_exceeded", "4294967295 random bytes"),
        ("recurse", "sandbox_invocation_error", "overflowed its stack"),
        ("panic", "sandbox_invocation_error", "the answer was 41"),
        ("panic", "sandbox_invocation_error", "hostile/src/lib.rs:"),
        ("call_forever", "sandbox_invocation_error", "`limits.calls`"),
        ("huge_batch", "sandbox_invocation_error", "`limits.calls`"),
        ("huge_output", "sandbox_invocation_error", "`limits.output_size`"),
        ("huge_arguments", "validation_error", "`limits.arguments_size`"),
        ("unlisted_server", "not_found", "`s`"),
    ] {
        let error = tenant.run(&hostile, "misbehave", json!(way)).await.unwrap().error.expect(way);
        assert_eq!(error.code, code, "{way}: {error}");
        assert_contains!(error.message, message);
        let next = tenant.run(&hostile, "misbehave", json!("behave")).await.unwrap();
        assert_eq!(next.output.unwrap().as_str(), "\"done\"", "after {way}");
    }
    let flooded = tenant.run(&hostile, "misbehave", json!("flood_log")).await.unwrap();
    let log = tenant.run_details(&flooded.run_id).await.unwrap().log;
    assert!(
        flooded.error.is_none()
            && log.iter().map(|line| line.message.len()).sum::<usize>() < 65 << 10
    );
    assert_contains!(log.last().unwrap().message, "`limits.log_size`");
    host.shutdown().await;
}

/// The runtime has one thread, so the other runs finish only if the spinners yield it.
#[tokio::test]
async fn spinning_packs_yield_and_runs_queue_for_a_full_pool() {
    let project = Project::new("max_runs = 8\n[limits]\ncpu_time = '1h'\nwall_time = '1h'");
    let host = project.host_builder().build().await.unwrap();
    let (tenant, hostile) =
        (host.tenant("local").await.unwrap(), host.load_pack_file(pack("hostile")).await.unwrap());
    let spinners = (0..4).map(|_| tenant.run(&hostile, "misbehave", json!("spin")));
    let others = (0..32).map(|_| tenant.run(&hostile, "misbehave", json!("behave")));
    tokio::select! {
        biased;
        _ = futures_util::future::join_all(spinners) => panic!("the spinners ended"),
        runs = futures_util::future::try_join_all(others) => assert!(runs.unwrap().iter().all(|run| run.output.is_some())),
    }
    host.shutdown().await;
}

#[test]
fn wall_time_ends_a_sleep_and_a_call_that_hangs() {
    let server = Scripted::on_call(|_| Act::Hang);
    let project = Project::new(server.config() + "timeout = '1h'\n[limits]\nwall_time = '1s'");
    let sleeper =
        project.spawn(&["run", &pack("hostile"), "--input", "\"sleep_forever\"", "--json"]);
    for run in [sleeper, project.spawn_steps(json!([call("read", json!({}))]), &["--json"])] {
        let error = run.wait().exited(1).json()["error"].take();
        assert_eq!(
            (&error["code"], &error["details"]["limit"]),
            (&json!("sandbox_timeout"), &json!("wall_time"))
        );
    }
}

#[test]
fn replies_count_against_the_runs_limits() {
    let server = Scripted::on_call(|_| Act::text("x".repeat(1 << 20)));
    let reads = || (0..20).map(|_| call("read", json!({})));
    for (limit, value, steps) in
        [("memory", "8MiB", json!([batch(reads())])), ("journal_size", "3MiB", reads().collect())]
    {
        let project = Project::new(format!("{}[limits]\n{limit} = '{value}'", server.config()));
        assert_eq!(
            project.spawn_steps(steps, &["--json"]).wait().exited(1).json()["error"]["details"]["limit"],
            limit
        );
    }
}

#[test]
fn it_runs_where_address_space_is_short() {
    let project = Project::empty().env("PACK", pack("arithmetic"));
    let output = project
        .shell(r#"ulimit -v 3000000 && "$PACKHOST" run "$PACK" add --input '{"terms":[1,2]}' -v"#)
        .wait()
        .succeeded();
    assert_eq!(output.stdout, "3\n");
    assert_contains!(output.stderr, "allocated on demand");
}

#[test]
fn the_compile_cache_is_reused_repaired_and_trusted_only_if_private() {
    let project = Project::new("cache = 'cache'");
    let load = || project.run(&["inspect", &pack("arithmetic")]).succeeded();
    load();
    let entry = std::fs::read_dir(project.path("cache")).unwrap().next().unwrap().unwrap().path();
    let written = || entry.metadata().unwrap().modified().unwrap();
    let first = written();
    load();
    assert_eq!(written(), first);
    std::fs::write(&entry, "damaged").unwrap();
    load();
    assert!(entry.metadata().unwrap().len() > 1000);
    std::fs::set_permissions(project.path("cache"), PermissionsExt::from_mode(0o777)).unwrap();
    assert_contains!(load().stderr, "other users can write to it");
}

#[test]
fn no_text_from_a_pack_or_a_server_reaches_the_terminal_as_a_control() {
    const EVIL: &str = "\x1b[2J\u{9b}1m\x07";
    let server = Scripted::start(|request| match request.method() {
        "tools/list" => Act::tools(json!([{ "name": EVIL, "description": EVIL }])),
        "tools/call" if request.tool() == "read" => Act::text(EVIL),
        "tools/call" => Act::error(request, 200, json!({ "code": 1, "message": EVIL })),
        _ => Act::discover(json!({ "serverInfo": { "name": EVIL, "version": EVIL }, "_meta": {} })),
    });
    let project = Project::new(server.config())
        .env("PACK", pack("hostile"))
        .env("EVIL", EVIL)
        .env("NO_COLOR", 1);
    let script = r#"p() { TERM=dumb "$PACKHOST" "$@"; }; p run "$PACK" --input '"escapes"'; p call s read; p call s "$EVIL" --key "$EVIL"
        p tools; p tools --json; p check; p effects; p runs "$(p runs | sed -n '2s/ .*//p')""#;
    let shown = project.on_terminal(script).wait().succeeded().stdout.replace("\r\n", "\n");
    assert!(shown.matches("\\u001b").count() > 10, "{shown}");
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
}

#[test]
fn a_terminal_shows_a_spinner_progress_and_each_call() {
    let gate = Gate::default();
    let held = gate.clone();
    let server = Scripted::on_call(move |request| {
        let params = json!({ "progressToken": request.params()["_meta"]["progressToken"], "progress": 1, "total": 2, "message": "halfway" });
        let progress =
            json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params })
                .to_string();
        let (held, answer) = (held.clone(), request.answer("{}"));
        let last = std::iter::once_with(move || (held.pass(), answer).1);
        let chunks = std::iter::once(progress)
            .chain(last)
            .map(|data| format!("data: {data}\n\n").into_bytes());
        Act::Chunks { media_type: "text/event-stream", chunks: Box::new(chunks) }
    });
    let project = Project::new(server.config());
    let terminal = project.on_terminal(r#"stty cols 100 rows 30; "$PACKHOST" call s read"#);
    terminal.wait_for("s 1/2 halfway");
    gate.open();
    assert_contains!(terminal.wait().succeeded().stdout, " ms  ok");
}
