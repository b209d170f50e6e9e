//! What a tenant makes the host hold is bounded, and costs nobody else.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use packhost_tests::*;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{PROBE, config, serve};

fn invoke(host: &Serving, key: &str, steps: serde_json::Value) -> serde_json::Value {
    host.send(key, &format!("POST /invoke/{PROBE}"), steps.to_string()).is(200).json()
}

#[test]
fn a_write_whose_reply_waits_for_room_does_not_time_out() {
    // There is room for one at a time. Each keeps it for 2 s, so the last ends after its `timeout`.
    let server = Scripted::on_call(|request| {
        let turn = request.args()["n"].as_u64().unwrap();
        let reply =
            request.answer(&json!({ "content": [], "text": "x".repeat(200_000) }).to_string());
        let (start, end) = reply.as_bytes().split_at(150_000);
        let parts = [(300 * turn, start.to_vec()), (2000 + 1700 * turn, end.to_vec())];
        let chunks = parts.into_iter().map(|(pause, chunk)| {
            std::thread::sleep(Duration::from_millis(pause));
            chunk
        });
        Act::Chunks { media_type: "application/json", chunks: Box::new(chunks) }
    });
    let (_project, host) = serve("max_memory = '64MiB'\nservers.s.timeout = '5s'", &server, "");
    let writes = batch((0..3).map(|n| call("write", json!({ "n": n }))));
    let run = invoke(&host, "a", json!([writes]));
    assert!(run["output"][0].as_array().unwrap().iter().all(|seen| seen["ok"].is_string()));
    assert_eq!(host.get("a", "/effects?state=unknown")["effects"], json!([]));
}

#[test]
fn runs_whose_calls_pass_the_tenants_share_together_all_complete() {
    let server = Scripted::on_call(|_| {
        std::thread::sleep(Duration::from_millis(500));
        Act::Default
    });
    let (_project, host) = serve("max_memory = '256MiB'\nlease = '3s'", &server, "");
    let runs: Vec<_> = (0..8)
        .map(|n| {
            host.start_run(
                "a",
                PROBE,
                json!([call("write", json!({ "n": n, "text": "x".repeat(4 << 20) }))]),
            )
        })
        .collect();
    assert_eq!(invoke(&host, "b", json!([call("read", json!({}))]))["status"], "completed");
    for run in runs {
        assert_eq!(host.events("a", &run).pop().unwrap()["type"], "run.completed");
    }
    assert_eq!(server.calls("write"), 8);
}

#[test]
fn a_refused_call_is_not_journaled_whole_and_still_replays() {
    let (project, host) = serve("limits.arguments_size = '1KiB'", &Scripted::plain(), "");
    let run = invoke(&host, "a", json!([call("write", json!({ "text": "x".repeat(1 << 20) }))]));
    assert_eq!(run["output"][0]["details"]["reason"], "arguments-too-large");
    let id = run["runId"].as_str().unwrap();
    assert!(project.json(&["runs", id])["calls"].to_string().len() < 4000);
    assert_eq!(project.json(&["replay", id])["output"], run["output"]);
}

#[test]
fn a_response_that_is_not_read_counts_as_open_until_the_host_gives_up_on_it() {
    let server = Scripted::on_call(|_| Act::text("x".repeat(12 << 20)));
    let (_project, host) =
        serve("request_timeout = '5s'", &server, "[tenants.a.limits]\nopen_requests = 1");
    let run = host.start_run("a", PROBE, json!([call("write", json!({}))]));
    eventually("the run ends", || host.get("a", &run)["status"] == "completed");
    let effect =
        host.get("a", "/effects")["effects"][0]["effectId"].as_str().unwrap().replace('/', "%2F");

    for path in [format!("/effects/{effect}"), format!("{run}/details")] {
        let mut unread = TcpStream::connect(&host.address).unwrap();
        write!(unread, "GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer a\r\n\r\n")
            .unwrap();
        unread.read_exact(&mut [0; 12]).unwrap();
        assert_eq!(["a", "b"].map(|key| host.send(key, "GET /runs", "").status), [429, 200]);
        eventually("`a` is served again", || host.send("a", "GET /runs", "").status == 200);
    }
}

#[test]
fn a_client_that_sends_its_whole_body_first_sees_the_refusal() {
    let (project, host) = serve("", &Scripted::plain(), "");
    let script = "import http.client, sys
for key in 'a', 'nobody':
    host = http.client.HTTPConnection(sys.argv[1])
    host.request('POST', '/runs', b' ' * (40 << 20), {'Authorization': 'Bearer ' + key})
    print(host.getresponse().status)";
    let mut python = project.command(in_repository(".tools/python/bin/python"));
    let printed = Running::start(python.args(["-c", script, &host.address])).wait().succeeded();
    assert_eq!(printed.stdout, "413\n401\n");
}

#[test]
fn a_host_whose_disk_is_full_is_not_ready() {
    let server = Scripted::plain();
    let project = Project::new(config("", &server, ""));
    invoke(&Serving::start(&project), "a", json!([]));
    let host = Serving::of(
        project.shell(r#"trap '' XFSZ; ulimit -f 4096; exec "$PACKHOST" serve --json"#),
    );
    host.send("", "GET /readyz", "").is(200);
    let steps = json!([{ "log": "x".repeat(50_000) }]).to_string();
    eventually("the disk is full", || {
        host.send("a", &format!("POST /invoke/{PROBE}"), &steps).status == 503
    });
    eventually("it is not ready", || host.send("", "GET /readyz", "").status == 503);
}

#[test]
fn a_run_that_keeps_killing_the_host_does_not_use_up_its_neighbours_resumes() {
    let pid = Arc::new(AtomicU32::new(0));
    let victim = pid.clone();
    let server = Scripted::on_call(move |request| {
        let is_killer = request.args()["kills"] == true;
        std::thread::sleep(Duration::from_millis(if is_killer { 1000 } else { 3000 }));
        if is_killer {
            let _ = kill_process(
                Pid::from_raw(victim.load(Ordering::SeqCst) as i32).unwrap(),
                Signal::KILL,
            );
        }
        Act::Default
    });
    let (project, mut host) = serve("lease = '1s'", &server, "");
    pid.store(host.process.id(), Ordering::SeqCst);
    let start = |key, kills| {
        (key, host.start_run(key, PROBE, json!([call("read", json!({ "kills": kills }))])))
    };
    let runs = [start("b", false), start("a", false), start("a", true)];

    for _ in 0..6 {
        eventually("the host dies", || host.process.has_ended());
        host = Serving::start(&project);
        pid.store(host.process.id(), Ordering::SeqCst);
    }
    let [other, own, killer] = runs.map(|(key, run)| host.events(key, &run).pop().unwrap());
    assert_eq!([&other["type"], &own["type"]], ["run.completed"; 2]);
    assert_eq!(killer["payload"]["error"]["code"], "resume_limit_exceeded");
}
