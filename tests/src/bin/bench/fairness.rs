//! A quiet tenant beside a noisy one, which stays within its default limits.

use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use packhost_tests::{Answer, Database, Serving, SilentCollector, batch, call, pack};
use serde_json::{Value, json};

use crate::{Bench, CALLS, PROBE, STORES, tenant, work};

const MAX_MEMORY_MIB: f64 = 512.0;
/// For the binary, compiled packs, connections, and what the allocator keeps.
const BASE_MIB: f64 = 256.0;
const MOST_MORE: Duration = Duration::from_millis(500);
const LOAD_TIME: Duration = Duration::from_secs(10);
const LARGE: usize = 16_000_000;
/// It is tried on every call, and stops none.
const RULE: &str = "{ tool = '*', when = 'has(args.size) && args.size < 0', then = 'deny' }";

/// What each of the noisy tenant's clients does, again and again.
enum Act {
    Send(String, String),
    Upload,
    LeaveUnread,
}

fn invoke(node: &str, input: Value) -> Act {
    Act::Send(format!("POST /invoke/{node}"), input.to_string())
}

fn submit(code: &str) -> Act {
    Act::Send("POST /scripts".into(), json!({ "code": code }).to_string())
}

/// Each with how many clients make it.
fn loads() -> Vec<(&'static str, usize, Act)> {
    let nowhere = |args| json!({ "call": { "server": "nowhere", "tool": "t", "args": args } });
    let dense = json!([nowhere(
        json!({ "rows": vec![json!({ "id": 1234567, "name": "abcdef" }); 260_000] })
    )]);
    let by_mcp = json!({
        "jsonrpc": "2.0", "id": 1, "method": "tools/call",
        "params": { "name": PROBE, "arguments": { "value": dense } },
    });
    let by_stdio =
        json!({ "call": { "server": "piped", "tool": "read", "args": { "size": LARGE } } });
    vec![
        ("64 packs that spin", 64, invoke("private.test.bench.spin", work("", 0, 0, 0))),
        (
            "64 batches of 9,999 calls",
            64,
            invoke(PROBE, json!([batch(vec![nowhere(json!({})); 9999])])),
        ),
        (
            "4 batches of 64 16 MB reads",
            4,
            invoke("private.test.bench.fan-out", work("read", 64, LARGE, 0)),
        ),
        ("64 writes with 16 MB results", 64, invoke(CALLS, work("write", 1, LARGE, 0))),
        ("64 inputs of 8 MB", 64, invoke(PROBE, dense)),
        ("60 unread 16 MB responses", 60, Act::LeaveUnread),
        (
            "64 catalogs of 10,000 tools",
            64,
            Act::Send("GET /tools?view=compact".into(), String::new()),
        ),
        ("8 uploads", 8, Act::Upload),
        ("16 stdio results of 16 MB", 16, invoke(PROBE, json!([by_stdio]))),
        ("64 `/mcp` calls of 8 MB", 64, Act::Send("POST /mcp".into(), by_mcp.to_string())),
        ("64 scripts that spin", 64, submit("for (;;);")),
        ("64 scripts of 1 MB", 64, submit(&"{ const n: number = 1; }\n".repeat(40_000))),
        (
            "64 scripts that set 1 MB states",
            64,
            submit("for (let n = 0; n < 8; n++) await ctx.state.set(`${n}`, 'x'.repeat(1e6));"),
        ),
    ]
}

pub async fn fairness(bench: &Bench) {
    for (store, open) in STORES {
        println!(
            "\nA quiet tenant's runs with one write, on {store}, with `max_memory` = {MAX_MEMORY_MIB} MiB"
        );
        println!(
            "  {:32}{:>10}{:>10}{:>8}{:>9}{:>10}{:>14}",
            "beside", "slowest", "alone", "errors", "unknown", "peak", "noisy served"
        );
        for (name, clients, act) in loads() {
            if std::env::var("LOAD").is_ok_and(|part| !name.contains(&part)) {
                continue;
            }
            tokio::task::block_in_place(|| measure(bench, &open(), name, clients, &act));
        }
    }
}

fn measure(bench: &Bench, database: &Database, name: &str, clients: usize, act: &Act) {
    // The noisy tenant's server is itself slow under these loads, which is not what is measured.
    let quiet_server = Bench::start();
    let config = format!(
        "max_memory = '{MAX_MEMORY_MIB}MiB'\nservers.own.url = '{}'\nservers.many.url = '{}/many'
         servers.own.rules = [{RULE}]\nservers.s.rules = [{RULE}]
         servers.piped = {{ command = {:?}, args = ['--stdio'], tools.read.safety_tier = 'read' }}\n{}{}",
        quiet_server.url,
        bench.url,
        std::env::current_exe().unwrap(),
        tenant("quiet", &["own"]),
        tenant("noisy", &["s", "many", "piped"])
    );
    let collector = SilentCollector::start();
    let project = collector.collect_from(bench.project(database, &config));
    // Compiling the packs and the script engine would set the peak.
    Serving::start(&project).send("noisy", "POST /scripts", r#"{"code":"1"}"#).is(200);
    let host = Serving::start(&project);
    if let Act::LeaveUnread = act {
        let write = json!([call("write", json!({ "size": LARGE }))]).to_string();
        host.send("noisy", &format!("POST /invoke/{PROBE}"), write).is(200);
    }
    let (alone, _) = watch_quiet(&host, LOAD_TIME / 10);

    let is_over = AtomicBool::new(false);
    let served = AtomicU32::new(0);
    std::thread::scope(|scope| {
        for _ in 0..clients {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    match perform(&host, act, &is_over) {
                        Some(200) => drop(served.fetch_add(1, Relaxed)),
                        None | Some(202 | 429 | 503) => std::thread::sleep(Duration::from_secs(1)),
                        Some(status) => panic!("`{name}` is no load: it gets {status}"),
                    }
                }
            });
        }
        let (slowest, errors) = watch_quiet(&host, LOAD_TIME);
        let unknown =
            host.get("quiet", "/effects?state=unknown")["effects"].as_array().unwrap().len();
        let peak = host.process.memory("VmHWM");
        let is_met = errors + unknown == 0
            && slowest <= alone + MOST_MORE
            && peak <= MAX_MEMORY_MIB + BASE_MIB;
        println!(
            "  {name:32}{:>7} ms{:>7} ms{errors:>8}{unknown:>9}{peak:>6.0} MiB{:>14}  {}",
            slowest.as_millis(),
            alone.as_millis(),
            served.load(Relaxed),
            if is_met { "met" } else { "MISSED" }
        );
        is_over.store(true, Relaxed);
        host.process.signal(rustix::process::Signal::KILL);
    });
}

/// The quiet tenant's slowest request, and how many failed.
fn watch_quiet(host: &Serving, time: Duration) -> (Duration, usize) {
    let end = Instant::now() + time;
    let write = json!({ "call": { "server": "own", "tool": "write", "args": { "size": 200 } } });
    let input = json!([write]).to_string();
    let mut slowest = Duration::ZERO;
    let mut errors = 0;
    while Instant::now() < end {
        let start = Instant::now();
        let answer = host.send("quiet", &format!("POST /invoke/{PROBE}"), &input);
        slowest = slowest.max(start.elapsed());
        errors += usize::from(answer.status != 200 || !answer.body.contains("lorem ipsum"));
        std::thread::sleep(Duration::from_millis(20));
    }
    (slowest, errors)
}

/// The status of the noisy tenant's request, if it got one.
fn perform(host: &Serving, act: &Act, is_over: &AtomicBool) -> Option<u16> {
    let send =
        |request: &str, body: &[u8]| Answer::fetch(&host.address, "noisy", request, body).ok();
    match act {
        Act::Send(request, body) => Some(send(request, body.as_bytes())?.status),
        Act::Upload => {
            // A custom section makes it one that has not been compiled.
            let mut component = std::fs::read(pack("hostile")).unwrap();
            component.extend([0, 18, 1, b'x']);
            component.extend(uuid::Uuid::new_v4().as_bytes());
            Some(send("PUT /packs", &component)?.status)
        }
        Act::LeaveUnread => {
            let listed: Value = send("GET /effects", b"")?.body.parse().ok()?;
            let id = listed["effects"][0]["effectId"].as_str()?.replace('/', "%2F");
            let mut socket = TcpStream::connect(&host.address).ok()?;
            write!(socket, "GET /effects/{id} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer noisy\r\n\r\n").ok()?;
            while !is_over.load(Relaxed) {
                std::thread::sleep(Duration::from_millis(100));
            }
            None
        }
    }
}
