//! Kills, pauses and partitions at seeded random moments. `CRASH_KILLS` and `CRASH_SEED` make them
//! more or different.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use packhost_tests::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::long_runs::{PROBE, await_status, config};

on_both_stores! {
    random_kills,
    random_pauses_leave_no_write_unknown_until_hosts_are_killed_too,
}

const WRITES_OF_JOB: i64 = 6;

/// The same work as [`pack_job`], up to the last write.
const SCRIPT: &str = r#"
const call = (name, args, idempotencyKey) =>
  ctx.mcp.callTool({ serverId: "s", name, arguments: args, idempotencyKey }).catch((error) => error.code);
const write = (n, key) => call("write", { job: input, n }, key);
await call("read", {});
await write(0);
await write(1, `${input}-1`);
await Promise.all([write(2), write(3, `${input}-3`), call("read", {})]);
await ctx.sleep(2);
await ctx.state.update("runs", (count) => (count ?? 0) + 1);
await ctx.sleep(25);
await write(4);
"#;

/// Six writes, of which the last becomes a task; a change of the state; and a sleep that parks.
fn pack_job(job: u64) -> Value {
    let write = |n: u64| json!({ "job": job, "n": n });
    let read = call("read", json!({}));
    json!([
        read,
        call("write", write(0)),
        keyed("write", write(1), &format!("{job}-1")),
        batch([call("write", write(2)), keyed("write", write(3), &format!("{job}-3")), read.clone()]),
        { "sleep": 2 },
        { "count": "runs" },
        { "sleep": 25 },
        call("write", write(4)),
        call("write", write(5)),
    ])
}

fn job_server() -> Scripted {
    Scripted::start(|request| match request.method() {
        "tools/call" if request.args()["n"] == 5 => Act::task("id"),
        "tools/call" => {
            std::thread::sleep(Duration::from_millis(4));
            Act::text(request.args())
        }
        "tasks/get" if request.count % 2 == 1 => Act::result(json!({ "status": "working" })),
        "tasks/get" => Act::result(json!({ "status": "completed", "result": { "content": [] } })),
        _ => Act::Default,
    })
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |set| set.parse().unwrap())
}

fn wanted_kills() -> u64 {
    setting("CRASH_KILLS", 30)
}

fn seeded() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(setting("CRASH_SEED", 1))
}

/// The arguments of each write that the server has had.
#[track_caller]
fn writes_sent_once(server: &Scripted) -> HashSet<String> {
    let mut sent = HashSet::new();
    for write in server.requests("tools/call").iter().filter(|it| it.tool() == "write") {
        assert!(sent.insert(write.args().to_string()), "{} was sent twice", write.args());
    }
    sent
}

/// Kills commands, and the resumes that follow them.
struct Killer<'a> {
    project: &'a Project,
    random: ChaCha8Rng,
    kills: u64,
    /// The runs whose id a command has printed.
    accepted: HashSet<String>,
    /// How many of those were killed in their first process.
    hit: u64,
}

impl Killer<'_> {
    /// Kills the process and up to three resumes, each at a random moment of its life. `lifetime`
    /// follows the machine's speed, so that kills fall on every part of a run.
    fn see_through(&mut self, mut process: Running, lifetime: &mut Duration) {
        for life in 0..4 {
            let start = Instant::now();
            let moment = lifetime.mul_f64(self.random.random_range(0.0..1.1));
            while start.elapsed() < moment && !process.has_ended() {
                std::thread::sleep(Duration::from_millis(1));
            }
            let ended = process.kill();
            let was_killed = ended.code.is_none();
            let ids = ended.stderr.lines().filter_map(|line| line.strip_prefix("run "));
            self.accepted.extend(ids.map(str::to_owned));
            self.kills += u64::from(was_killed);
            if life == 0 {
                self.hit += u64::from(was_killed && ended.stderr.contains("run "));
                *lifetime = if was_killed { lifetime.mul_f64(1.05) } else { start.elapsed() };
            }
            process = self.project.spawn(&["resume"]);
            if !was_killed {
                break;
            }
        }
        process.wait();
    }
}

/// Jobs take turns at being a pack, and a script that fails before its last write and is retried.
fn random_kills(database: Database) {
    let server = job_server();
    let project =
        database.project(format!("lease = '50ms'\npark_after = '20ms'\n{}", server.config()));
    project.write("broken.js", format!("{SCRIPT}throw new Error('on purpose');"));
    project.write("fixed.js", format!("{SCRIPT}await write(5);"));
    let pack = |job| project.spawn_steps(pack_job(job), &[]);
    let script = |job: u64| project.spawn(&["run", "broken.js", "--input", &job.to_string()]);
    let retry = |run: &str| project.spawn(&["retry", run, "--pack", "fixed.js"]);
    let time = |process: Running, code| {
        let start = Instant::now();
        process.wait().exited(code);
        start.elapsed()
    };
    // The first of each kind stores its component.
    time(pack(0), 0);
    time(script(1), 1);
    let mut lifetimes = [time(pack(2), 0), time(script(3), 1), time(retry("last"), 0)];

    let mut killer =
        Killer { project: &project, random: seeded(), kills: 0, accepted: HashSet::new(), hit: 0 };
    let mut jobs = 4..;
    while killer.kills < wanted_kills() {
        killer.see_through(pack(jobs.next().unwrap()), &mut lifetimes[0]);
        killer.see_through(script(jobs.next().unwrap()), &mut lifetimes[1]);
        // The script may have been killed before it was stored.
        if project.json(&["runs", "--limit", "1"])["runs"][0]["status"] == "failed" {
            killer.see_through(retry("last"), &mut lifetimes[2]);
        }
    }
    // The last killed process may have had its admission on the way to the database.
    project.run(&["resume"]);
    let list = |what: &str| {
        let listed = project.json(&[what, "--limit", "100000"])[what].take();
        serde_json::from_value::<Vec<Value>>(listed).unwrap()
    };
    let never_retried = "runs WHERE status = 'failed' AND id NOT IN (SELECT first_run_id FROM runs WHERE first_run_id IS NOT NULL)";
    for id in database.texts(&format!("SELECT id FROM {never_retried}")) {
        retry(&id).wait().succeeded();
    }

    let sent = writes_sent_once(&server);
    let stored: HashSet<_> = database.texts("SELECT id FROM runs").into_iter().collect();
    assert_eq!(killer.accepted.difference(&stored).next(), None, "an accepted run was lost");
    let count = |what: &str| database.number(&format!("SELECT count(*) FROM {what}"));
    let jobs = count("runs WHERE first_run_id IS NULL");
    let retries = count("runs WHERE first_run_id IS NOT NULL");
    assert_eq!(count("runs WHERE status = 'completed'"), jobs);
    assert_eq!(
        count("runs WHERE status = 'failed' AND pack = 'broken' AND first_run_id IS NULL"),
        retries
    );
    let counter = |pack| project.json(&["state", pack, "runs"])["value"].as_i64().unwrap();
    assert_eq!([counter("private.test.probe"), counter("broken")], [jobs - retries, retries]);

    let mut answered = list("effects");
    answered.retain(|effect| effect["state"] == "answered");
    assert!(answered.iter().all(|effect| sent.contains(&effect["arguments"].to_string())));
    let unknown = count("effects WHERE state = 'unknown'");
    assert_eq!(answered.len() as i64 + unknown, jobs * WRITES_OF_JOB);
    let Killer { kills, hit, .. } = killer;
    assert!(hit >= kills / 20, "only {hit} runs were hit, which proves nothing");
    println!(
        "{kills} kills; {jobs} jobs, all completed, {retries} of them by a retry; {hit} runs killed; {} writes sent, none twice; {unknown} unknown",
        sent.len()
    );
}

fn random_pauses_leave_no_write_unknown_until_hosts_are_killed_too(database: Database) {
    let mut random = seeded();
    let server = Scripted::on_call(|request| {
        std::thread::sleep(Duration::from_millis(40));
        Act::text(request.args())
    });
    let project =
        database.project(config("park_after = '20ms'", &(server.config() + "timeout = '10s'")));
    let mut hosts = vec![Serving::start(&project), Serving::start(&project)];
    let (mut jobs, mut pauses) = (0, 0);
    for kills in [0, wanted_kills().min(1000) / 5] {
        for round in 0..kills.max(4) {
            let runs = [(); 4].map(|()| {
                jobs += 1;
                let write = |n: u64| call("write", json!({ "job": jobs, "n": n }));
                let steps = json!([write(0), batch([write(1), write(2)]), { "count": "runs" }, { "sleep": 25 }, write(3)]);
                hosts[0].start_run("a", PROBE, steps)
            });
            for _ in 0..24 {
                std::thread::sleep(Duration::from_millis(random.random_range(0..15)));
                let (host, run) =
                    (&hosts[random.random_range(0..2)], &runs[random.random_range(0..4)]);
                let policy =
                    ["immediate", "immediate", "drain-current-node"][random.random_range(0..3)];
                let body = json!({ "drainPolicy": policy }).to_string();
                match host.send("a", &format!("POST {run}:pause"), body).status {
                    202 => pauses += 1,
                    _ => drop(host.send("a", &format!("POST {run}:resume"), "")),
                }
            }
            if round < kills {
                hosts.swap_remove(random.random_range(0..2)).process.kill();
                hosts.push(Serving::start(&project));
            }
            for run in &runs {
                hosts[0].send("a", &format!("POST {run}:resume"), "");
            }
        }
        for run in hosts[0].get("a", "/runs?status=running&limit=500")["runs"].as_array().unwrap() {
            let path = format!("/runs/{}", run["runId"].as_str().unwrap().replace('/', "~2F"));
            await_status(&hosts[0], &path, "completed");
        }
        let count = |what: &str| database.number(&format!("SELECT count(*) FROM {what}"));
        assert_eq!(count("runs WHERE status = 'completed'"), jobs);
        assert_eq!(hosts[0].get("a", "/state/private.test.probe")["entries"][0]["value"], jobs);
        assert_eq!(count("effects WHERE state IN ('answered', 'unknown')"), jobs * 4);
        assert!(kills > 0 || count("effects WHERE state = 'unknown'") == 0);
    }
    let writes = writes_sent_once(&server);
    assert!(pauses >= jobs, "only {pauses} pauses, which proves nothing");
    println!(
        "{pauses} pauses of {jobs} runs, all completed; {} writes sent, none twice",
        writes.len()
    );
}

/// A host that is cut off lives on, and what it had sent arrives when the partition heals.
#[test]
fn random_partitions_from_postgresql() {
    let mut random = seeded();
    let server = job_server();
    let postgres = Postgres::start(&[]);
    let links = [(); 2].map(|()| Link::to(postgres.port(), Duration::from_millis(2), f64::MAX));
    let projects = links.each_ref().map(|link| {
        let top = format!("store = '{}'\nlease = '300ms'\npark_after = '20ms'", link.store_url());
        Project::new(config(&top, &server.config()))
    });
    let mut hosts = projects.each_ref().map(Serving::start);
    let count = |what: &str| -> i64 {
        postgres.query(&format!("SELECT count(*) FROM {what}")).parse().unwrap()
    };
    let rounds = (wanted_kills() / 100).max(4);
    let mut jobs = 0;
    for round in 0..rounds {
        let cut_off = random.random_range(0..2);
        for _ in 0..8 {
            jobs += 1;
            hosts[cut_off].start_run("a", PROBE, pack_job(jobs as u64));
        }
        let partition = links[cut_off].partition();
        if round % 2 == 0 {
            eventually("the other host finishes its runs", || {
                count("runs WHERE finished_at IS NULL") == 0
            });
        } else {
            std::thread::sleep(Duration::from_millis(random.random_range(0..2500)));
        }
        if round % 4 >= 2 {
            hosts[cut_off].process.signal(rustix::process::Signal::KILL);
            drop(partition);
            hosts[cut_off] = Serving::start(&projects[cut_off]);
        }
    }
    eventually("every run completes", || count("runs WHERE status = 'completed'") == jobs);

    let sent = writes_sent_once(&server);
    eventually("every write is at rest", || {
        count("effects WHERE state IN ('answered', 'unknown', 'not_sent')") == jobs * WRITES_OF_JOB
    });
    assert_eq!(hosts[0].get("a", "/state/private.test.probe")["entries"][0]["value"], jobs);
    println!(
        "{rounds} partitions; {jobs} runs, all completed; {} writes sent, none twice; {} unknown",
        sent.len(),
        count("effects WHERE state = 'unknown'")
    );
}
