//! `make soak`: a serving host, with good and hostile packs and scripts, rules, traces, a schedule,
//! tenants that come and go, and servers that flap. Its memory, descriptors and children must stay
//! flat. The argument is the number of minutes.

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
const HOSTILE_SCRIPTS: [&str; 4] = [
    "for (;;);",
    "for (const all = []; ; ) all.push(new Array(1e6).fill(1));",
    "const deeper = () => deeper() + 1; deeper();",
    "await new Promise(() => {});",
];
const ONE_WRITE: &str = "await ctx.mcp.callTool({ serverId: 's', name: 'write' }).catch(() => {});";
/// It makes a write that becomes a task, changes the state, parks, and waits in vain for a signal.
const GOOD_SCRIPT: &str = "
    await ctx.mcp.callTool({ serverId: 's', name: 'slow' }).catch(() => {});
    await ctx.state.update('runs', (count) => (count ?? 0) + 1);
    await ctx.sleep(30);
    await ctx.waitFor('never', { timeoutMs: 50 }).catch(() => {});";
const MEASURES: [&str; 4] = ["MiB resident", "descriptors", "threads", "children"];
/// How much more each may be at the end, beside a tenth.
const SLACK: [usize; 4] = [8, 4, 4, 1];

/// It is well for 7 seconds in 10, and fails in another way in each of the rest.
fn flapping(start: Instant) -> Scripted {
    Scripted::start(move |request| match start.elapsed().as_secs() % 10 {
        7 => Act::Reset,
        8 => Act::status(503),
        9 => Act::Hang,
        _ if request.tool() == "slow" => Act::task("id"),
        _ if request.method() == "tasks/get" => {
            Act::result(json!({ "status": "completed", "result": { "content": [] } }))
        }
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
    let collector = SilentCollector::start();
    let packs = ["probe", "hostile", "arithmetic"].map(pack);
    let project = Project::new(format!(
        "listen = '127.0.0.1:0'\nretention = '1m'\npacks = {:?}\nlimits = {{ cpu_time = '200ms', wall_time = '3s', memory = '64MiB' }}
         park_after = '20ms'\nencryption_key.env = 'KEY'
         schedules.often = {{ every = '1s', node = 'private.test.probe.steps', input = [{{ count = 'firings' }}] }}
         {}timeout = '500ms'\nwait_timeout = '1s'\ntools.guarded.approval = 'always'
         rules = [{{ tool = 'read', when = 'args.n == 7', then = 'deny' }}]\n{}timeout = '500ms'",
        &packs[..2],
        server.config(),
        faulty_stdio(&[]).replace("servers.s", "servers.child"),
    ))
    .env("KEY", "a".repeat(64));
    let project = collector.collect_from(project);
    let host = Serving::start(&project);
    let upload = std::fs::read(&packs[2]).unwrap();
    let stop = AtomicBool::new(false);
    let requests = AtomicUsize::new(0);
    let send = |request: &str, body: Value| host.send(&host.key, request, body.to_string());
    let invoke = |node: &str, input| send(&format!("POST /invoke/private.test.{node}"), input);
    let good = |round| invoke("probe.steps", good_steps(round, start));
    let hostile = |round: usize| invoke("hostile.misbehave", WAYS[round % WAYS.len()].into());
    let other = |round: usize| match round % 4 {
        0 => host.send(&host.key, "PUT /packs", &upload),
        1 => invoke("arithmetic.add", json!({ "terms": [1, 2] })),
        2 => host.send(&host.key, "GET /tools", ""),
        _ => host.send(&host.key, "GET /servers", ""),
    };
    let submit = |code: &str| send("POST /scripts", json!({ "code": code }));
    let script = |round: usize| match round % 8 {
        0 => submit(HOSTILE_SCRIPTS[round / 8 % HOSTILE_SCRIPTS.len()]),
        1 => {
            let failed = submit(&format!("{ONE_WRITE} throw 1;")).json();
            let run = failed["runId"].as_str().unwrap().replace('/', "~2F");
            send(&format!("POST /runs/{run}/retry"), json!({ "code": ONE_WRITE }))
        }
        // Each differs from the last, as an agent's do.
        _ => submit(&format!("{GOOD_SCRIPT} return {round};")),
    };
    let passing_tenant = |round: usize| {
        let path = format!("/tenants/t{round}");
        let table = json!({ "servers": { "s": { "bearer": { "value": "secret" } } } });
        send(&format!("PUT {path}"), table).is(200);
        let key = send(&format!("POST {path}/keys"), json!({ "name": "app", "scopes": ["runs"] }));
        let key = key.is(201).json()["key"].take();
        let steps = json!([call("write", json!({}))]).to_string();
        host.send(key.as_str().unwrap(), "POST /invoke/private.test.probe.steps", steps).is(200);
        host.send(&host.key, &format!("DELETE {path}?force=true"), "")
    };

    let mut medians = Vec::new();
    std::thread::scope(|scope| {
        let good = &good as &(dyn Fn(usize) -> Answer + Sync);
        for client in [good, good, good, good, &hostile, &other, &script, &passing_tenant] {
            let (stop, requests) = (&stop, &requests);
            scope.spawn(move || {
                for round in (0..).take_while(|_| !stop.load(Ordering::Relaxed)) {
                    let answer = client(round);
                    assert!(matches!(answer.status, 200 | 202 | 204), "{answer:?}");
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
