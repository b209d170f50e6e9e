//! Lists and streams that are longer than a page.

use std::collections::HashSet;

use packhost_tests::*;
use serde_json::{Value, json};

use super::{PROBE, config};

on_both_stores! {
    cursors_reach_every_row_once,
    a_long_runs_events_and_details_are_whole_however_they_are_read,
}

/// The ids on every page.
fn walk(host: &Serving, list: &str, id: &str, limit: usize) -> Vec<String> {
    let mut ids = Vec::new();
    let mut path = format!("/{list}?limit={limit}");
    loop {
        let page = host.get("a", &path);
        ids.extend(page[list].as_array().unwrap().iter().map(|row| row[id].to_string()));
        let Some(cursor) = page["nextCursor"].as_str() else { return ids };
        assert_eq!(page[list].as_array().unwrap().len(), limit);
        path = format!("/{list}?limit={limit}&cursor={cursor}");
    }
}

fn cursors_reach_every_row_once(database: Database) {
    let server = Scripted::plain();
    let project = database.project(config("servers.s.tools.ask.approval = 'always'", &server, ""));
    let host = Serving::start(&project);
    let calls =
        |tool| batch((0..10).map(|n| call(tool, json!({ "n": n, "text": "x".repeat(100_000) }))));
    for _ in 0..3 {
        let steps = json!([calls("write"), calls("ask")]).to_string();
        host.send("a", &format!("POST /invoke/{PROBE}"), steps).is(202);
    }
    for (list, id, count) in
        [("effects", "effectId", 30), ("interrupts", "interruptId", 30), ("runs", "runId", 3)]
    {
        let whole = walk(&host, list, id, 100);
        assert_eq!(whole.iter().collect::<HashSet<_>>().len(), count);
        for limit in [1, 3, 17] {
            assert_eq!(walk(&host, list, id, limit), whole);
        }
        assert_eq!(
            host.send("a", &format!("GET /{list}?cursor=1-%00"), "").refusal(),
            "400 validation_error"
        );
        assert_eq!(host.get("b", &format!("/{list}"))[list], json!([]));
    }
    assert_eq!(project.effects().len(), 30);
}

fn a_long_runs_events_and_details_are_whole_however_they_are_read(database: Database) {
    const CALLS: usize = 1300;
    let server = Scripted::plain();
    let project = database.project(config("servers.s.tools.ask.approval = 'always'", &server, ""));
    let host = Serving::start(&project);
    let many = batch(vec![json!({ "call": { "server": "nowhere", "tool": "t" } }); CALLS]);
    let ask = call("ask", json!({}));
    let run = host.start_run("a", PROBE, json!([many, ask, many, ask]));

    let mut polled: Vec<Value> = Vec::new();
    let mut is_terminal = false;
    while !is_terminal {
        let after = polled.last().map(|last| format!("?afterSequence={}", last["sequence"]));
        let poll = host.get("a", &format!("{run}/events/poll{}", after.unwrap_or_default()));
        is_terminal = poll["isTerminal"] == true;
        for event in poll["events"].as_array().unwrap() {
            polled.push(event.clone());
            if event["type"] == "interrupt.requested" {
                let id = &event["payload"]["data"]["interruptId"];
                let accept = json!({ "resumeValue": { "interruptId": id, "action": "accept" } });
                host.send(
                    "a-approver",
                    &format!("POST {run}/interrupts/steps"),
                    accept.to_string(),
                )
                .is(200);
            }
        }
    }
    assert!(polled.iter().zip(0..).all(|(event, sequence)| event["sequence"] == sequence));
    let closed = polled.iter().filter(|event| event["type"] == "tool.session-closed");
    assert_eq!(closed.count(), 2 * CALLS + 2);

    let fresh = Serving::start(&project);
    assert!(fresh.events("a", &run) == polled);
    let stream = fresh.send("a", &format!("GET {run}/events\nLast-Event-ID: 2999"), "").body;
    let streamed =
        stream.lines().filter_map(|line| line.strip_prefix("data: ")?.parse::<Value>().ok());
    assert!(streamed.eq(polled[3000..].iter().cloned()));

    let details = fresh.get("a", &format!("{run}/details"));
    let lengths = ["calls", "decisions"].map(|list| details[list].as_array().unwrap().len());
    assert_eq!(lengths, [2 * CALLS + 2, 2]);
    assert!(details == project.json(&["runs", details["runId"].as_str().unwrap()]));
}
