//! `streamMode` and `bufferMs`.

use std::io::{BufRead, BufReader, Write};

use packhost_tests::*;
use serde_json::{Value, json};

use super::{STRICT, events, types};
use crate::long_runs::{PROBE, await_status, config};

/// Each frame's id, name and data.
fn frames(text: &str) -> Vec<(u64, String, Value)> {
    let field = |frame: &str, name| {
        frame.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned)
    };
    let read = |frame| {
        Some((
            field(frame, "id: ")?.parse().ok()?,
            field(frame, "event: ")?,
            field(frame, "data: ")?.parse().ok()?,
        ))
    };
    text.split("\n\n").filter_map(read).collect()
}

fn finished_run(top: &str) -> (Project, Serving, String) {
    let project = Project::new(config(top, &Scripted::plain().config()));
    let host = Serving::start(&project);
    let run = host.start_run("a", PROBE, json!([call("read", json!({}))]));
    await_status(&host, &run, "completed");
    (project, host, run)
}

#[test]
fn each_mode_has_its_events_and_a_list_has_their_union() {
    for top in ["", STRICT] {
        let (_project, host, run) = finished_run(top);
        let stream = |rest: &str| {
            let body = host.send("a", &format!("GET {run}/events{rest}"), "").is(200).body;
            frames(&body).into_iter().map(|(_, _, data)| data).collect::<Vec<_>>()
        };
        let all = events(&host, &run);
        assert_eq!(
            [stream("?streamMode=debug"), stream("?streamMode=updates,debug")],
            [all.clone(), all.clone()]
        );
        let updates = stream("");
        match top {
            STRICT => {
                assert_eq!(types(&updates), ["run.started", "node.completed", "run.completed"])
            }
            _ => assert_eq!(updates, all),
        }
        assert_eq!(stream("?streamMode=messages,updates"), updates);
        assert_eq!(stream("?streamMode=debug\nLast-Event-ID: 2"), all[3..]);
        assert!(
            stream("?streamMode=messages").is_empty() && stream("\nLast-Event-ID: 99").is_empty()
        );

        for mode in ["values", "values,updates", "updates,", "Updates", ""] {
            let request = format!("GET {run}/events?streamMode={mode}\nAccept: application/json");
            let refused = host.send("a", &request, "");
            assert_eq!(refused.refusal(), "400 unsupported_stream_mode");
            assert_eq!(
                refused.json()["details"]["supported"],
                json!(["updates", "messages", "debug"])
            );
        }
    }
}

#[test]
fn batches_flattened_are_the_plain_stream() {
    let (_project, host, run) = finished_run("");
    let stream = |query: &str| host.send("a", &format!("GET {run}/events?{query}"), "");
    let all = events(&host, &run);
    assert_eq!(
        frames(&stream("bufferMs=5000").body),
        [(all.len() as u64 - 1, "batch".into(), json!(all))]
    );
    assert_eq!(stream("bufferMs=0").body, stream("").body);
    for wrong in ["5001", "-1", "x"] {
        assert_eq!(stream(&format!("bufferMs={wrong}")).refusal(), "400 validation_error");
    }
}

#[test]
fn a_batch_goes_out_when_its_time_is_up_and_ends_at_a_suspension() {
    let server = Scripted::plain();
    let gate = server.hold_at("read");
    let project = Project::new(config("", &server.config()));
    let host = Serving::start(&project);
    let run = host.start_run("a", PROBE, json!([call("read", json!({})), { "approve": ["?", 1] }]));
    let mut socket = std::net::TcpStream::connect(&host.address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(socket, "GET {run}/events?bufferMs=1000 HTTP/1.0\r\nHost: localhost\r\nAuthorization: Bearer a\r\n\r\n").unwrap();
    let lines = BufReader::new(socket).lines().map(Result::unwrap);
    let mut batches = lines
        .filter_map(|line| serde_json::from_str::<Vec<Value>>(line.strip_prefix("data: ")?).ok());
    assert_eq!(types(&batches.next().unwrap()), ["run.started", "node.started"]);
    gate.open();
    let rest: Vec<_> = batches.collect();
    assert!(rest.iter().any(|batch| types(batch).last() == Some(&"node.suspended")), "{rest:?}");
    assert_eq!(rest.concat(), events(&host, &run)[2..]);
}
