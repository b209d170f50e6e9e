//! One tenant cannot starve another.

use packhost_tests::*;
use serde_json::json;

use super::{PROBE, serve};

const HOSTILE: &str = "private.test.hostile.misbehave";

#[test]
fn runs_queue_up_to_a_limit_and_other_tenants_go_on() {
    let (server, gate) = crate::ledger::holding_server();
    let (_project, host) =
        serve("", &server, "[tenants.a.limits]\nconcurrent_runs = 2\nqueued_runs = 1");
    let steps = json!([call("write", json!({}))]);
    let runs = [(); 3].map(|()| host.start_run("a", PROBE, steps.clone()));
    gate.await_arrivals(2);
    let refused = host.send("a", &format!("POST /invoke/{PROBE}"), steps.to_string());
    assert_eq!(
        (refused.refusal().as_str(), refused.headers["retry-after"].as_str()),
        ("429 rate_limited", "1")
    );
    host.send("b", &format!("POST /invoke/{PROBE}"), json!([call("read", json!({}))]).to_string())
        .is(200);
    assert_eq!(server.calls("write"), 2);
    gate.open();
    runs.iter()
        .for_each(|run| assert_eq!(host.events("a", run).pop().unwrap()["type"], "run.completed"));
}

#[test]
fn requests_are_limited_for_each_tenant() {
    let (_project, host) =
        serve("", &Scripted::plain(), "[tenants.a.limits]\nrequests_per_second = 1");
    eventually("`a` is refused", || host.send("a", "GET /runs", "").status == 429);
    (0..10).for_each(|_| drop(host.get("b", "/runs")));
    eventually("`a` is served again", || host.send("a", "GET /runs", "").status == 200);
}

#[test]
fn a_tenant_is_served_while_another_spins_and_a_cancel_stops_the_spinning() {
    let (_project, host) = serve("", &Scripted::plain(), "[tenants.a.limits]\ncpu_time = '1h'");
    let spinners: Vec<_> = (0..64).map(|_| host.start_run("a", HOSTILE, json!("spin"))).collect();
    let reads = json!(vec![call("read", json!({})); 20]).to_string();
    assert_eq!(
        host.send("b", &format!("POST /invoke/{PROBE}"), reads).json()["status"],
        "completed"
    );
    for run in &spinners {
        assert_eq!(
            host.send("a", &format!("POST {run}/cancel"), "").is(200).json()["status"],
            "cancelled"
        );
    }
    eventually("no run is held", || {
        host.send("root", "GET /metrics", "").body.contains("packhost_runs_held 0\n")
    });
    assert_eq!(
        host.send("a", &format!("POST {}/cancel", spinners[0]), "").refusal(),
        "409 run_terminal"
    );
}

#[test]
fn a_tenant_gets_half_of_the_hosts_memory_and_gives_it_back() {
    let (_project, host) = serve("max_memory = '32MiB'", &Scripted::plain(), "");
    for key in ["a", "b", "a"] {
        let invoke = |way: &str| {
            host.send(key, &format!("POST /invoke/{HOSTILE}"), json!(way).to_string()).json()
        };
        assert_contains!(invoke("hoard")["error"]["message"], "half of the host's `max_memory`");
        assert_eq!(invoke("behave")["output"], "done");
    }
}

#[test]
fn a_stream_counts_as_an_open_request_for_as_long_as_it_lasts() {
    use std::io::{Read, Write};

    let (_project, host) = serve("", &Scripted::plain(), "[tenants.a.limits]\nopen_requests = 1");
    let run = host.start_run("a", HOSTILE, json!("sleep_forever"));
    let mut stream = std::net::TcpStream::connect(&host.address).unwrap();
    write!(
        stream,
        "GET {run}/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer a\r\n\r\n"
    )
    .unwrap();
    stream.read_exact(&mut [0; 12]).unwrap();
    assert_eq!(
        [host.send("a", "GET /runs", "").status, host.send("b", "GET /runs", "").status],
        [429, 200]
    );
    drop(stream);
    eventually("`a` is served again", || host.send("a", "GET /runs", "").status == 200);
}

#[test]
fn runs_that_fill_the_hosts_memory_between_them_all_end() {
    let (_project, host) =
        serve("max_memory = '32MiB'\nlease = '1s'", &Scripted::plain(), "[tenants.c]\n[tenants.d]");
    std::thread::scope(|scope| {
        for tenant in ["a", "b", "c", "d"] {
            let (host, request) =
                (&host, format!("POST /invoke/{HOSTILE}\nPackhost-Tenant: {tenant}"));
            scope.spawn(move || {
                assert_eq!(
                    host.send("root", &request, "\"hoard\"").is(200).json()["error"]["code"],
                    "sandbox_memory_exceeded"
                )
            });
        }
    });
}
