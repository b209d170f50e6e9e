//! `make soak`: a serving host, with good and hostile packs and servers that flap. Its memory,
//! descriptors and children must stay flat. The argument is the number of minutes.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use packhost_tests::*;
use serde_json::{Value, json};

const WAYS: [&str; 11] = [
    "spin",
    "hoard",
    "recurse",
    "panic",
    "flood_log",
    "random4_gib",
    "sleep_forever",
    "call_forever",
    "huge_batch",
    "huge_output",
    "escapes",
];
const MEASURES: [&str; 4] = ["MiB resident", "descriptors", "threads", "children"];
/// How much more each may be at the end, beside a tenth.
const SLACK: [usize; 4] = [8, 4, 4, 1];

/// It is well for 7 seconds in 10, and fails in another way in each of the rest.
fn flapping(start: Instant) -> Scripted {
    Scripted::start(move |_| match start.elapsed().as_secs() % 10 {
        7 => Act::Reset,
        8 => Act::status(503),
        9 => Act::Hang,
        _ => Act::Default,
    })
}

fn measure(process: &Running) -> [usize; 4] {
    let path = format!("/proc/{}", process.id());
    let list = |name| std::fs::read_dir(format!("{path}/{name}")).unwrap().flatten();
    let children =
        list("task").filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok());
    [
        process.memory("VmRSS") as usize,
        list("fd").count(),
        list("task").count(),
        children.map(|ids| ids.split_whitespace().count()).sum(),
    ]
}

fn good_steps(round: usize, start: Instant) -> Value {
    // A server that crashed more often would be left to back off, and hardly ever run.
    let on_stdio = match (start.elapsed().as_secs() % 15, round % 16) {
        (14, _) => "crash",
        (_, 3) => "grandchild",
        (_, 5 | 13) => "hang",
        _ => "pid",
    };
    let fan_out = batch((0..8).map(|n| call("read", json!({ "n": n }))));
    let guarded = round.is_multiple_of(10).then(|| call("guarded", json!({})));
    [fan_out, call("write", json!({})), json!({ "call": { "server": "child", "tool": on_stdio } })]
        .into_iter()
        .chain(guarded)
        .collect()
}

fn main() {
    let minutes: usize = std::env::args().nth(1).map_or(20, |text| text.parse().unwrap());
    let start = Instant::now();
    let server = flapping(start);
    let packs = ["probe", "hostile", "arithmetic"].map(pack);
    let project = Project::new(format!(
        "listen = '127.0.0.1:0'\nretention = '1m'\npacks = {:?}\nlimits = {{ cpu_time = '200ms', wall_time = '3s', memory = '64MiB' }}
         {}timeout = '500ms'\nwait_timeout = '1s'\ntools.guarded.approval = 'always'\n{}timeout = '500ms'",
        &packs[..2],
        server.config(),
        faulty_stdio(&[]).replace("servers.s", "servers.child"),
    ));
    let (host, upload) = (Serving::start(&project), std::fs::read(&packs[2]).unwrap());
    let (stop, requests) = (AtomicBool::new(false), AtomicUsize::new(0));
    let invoke = |node: &str, input: Value| {
        host.send(&host.key, &format!("POST /invoke/private.test.{node}"), input.to_string())
    };
    let good = |round| invoke("probe.steps", good_steps(round, start));
    let hostile = |round: usize| invoke("hostile.misbehave", WAYS[round % WAYS.len()].into());
    let other = |round: usize| match round % 4 {
        0 => host.send(&host.key, "PUT /packs", &upload),
        1 => invoke("arithmetic.add", json!({ "terms": [1, 2] })),
        2 => host.send(&host.key, "GET /tools", ""),
        _ => host.send(&host.key, "GET /servers", ""),
    };

    let mut medians = Vec::new();
    std::thread::scope(|scope| {
        for client in
            [&good as &(dyn Fn(usize) -> Answer + Sync), &good, &good, &good, &hostile, &other]
        {
            let (stop, requests) = (&stop, &requests);
            scope.spawn(move || {
                for round in (0..).take_while(|_| !stop.load(Ordering::Relaxed)) {
                    let answer = client(round);
                    assert!(matches!(answer.status, 200 | 202), "{answer:?}");
                    requests.fetch_add(1, Ordering::Relaxed);
                    std::thread::sleep(Duration::from_millis(50));
                }
            });
        }
        for minute in 1..=minutes {
            let pause = |_| std::thread::sleep(Duration::from_secs(1));
            let samples: Vec<_> = (0..60).map(pause).map(|()| measure(&host.process)).collect();
            let median: [usize; 4] = std::array::from_fn(|index| {
                *samples
                    .iter()
                    .map(|sample| sample[index])
                    .collect::<Vec<_>>()
                    .select_nth_unstable(30)
                    .1
            });
            println!(
                "minute {minute:2}: {} requests so far; {:?}",
                requests.load(Ordering::Relaxed),
                median.iter().zip(MEASURES).collect::<Vec<_>>()
            );
            medians.push(median);
        }
        stop.store(true, Ordering::Relaxed);
    });
    let (warm, last) = (medians[minutes / 4], medians[minutes - 1]);
    for (index, name) in MEASURES.iter().enumerate() {
        assert!(
            last[index] <= warm[index] + warm[index] / 10 + SLACK[index],
            "{name} grew from {} to {}",
            warm[index],
            last[index]
        );
    }
    println!("All stayed flat.");
}
