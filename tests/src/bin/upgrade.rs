//! `make upgrade-test`: replaces the hosts of an earlier release one at a time, on one PostgreSQL
//! and under load. The arguments are that release's binary and its folder of fixtures.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use packhost_tests::*;
use rustix::process::Signal;
use serde_json::{Value, json};

const HOSTS: usize = 3;
const CLIENTS: usize = 16;
/// How many runs are started with each mix of old and new hosts.
const RUNS_OF_STAGE: usize = 1000;
const WRITES_OF_RUN: usize = 3;

/// Starts runs on whichever host takes them.
#[derive(Default)]
struct Load {
    addresses: Mutex<Vec<String>>,
    next_job: AtomicUsize,
    accepted: Mutex<HashSet<String>>,
    is_over: AtomicBool,
}

impl Load {
    fn keep_up(&self) {
        while !self.is_over.load(SeqCst) {
            self.start_run(self.next_job.fetch_add(1, SeqCst));
        }
    }

    /// Each keyed write is asked for by two runs, which may be on hosts of different releases.
    fn start_run(&self, job: usize) {
        let shared = job / 2;
        let steps = json!([
            call("write", json!({ "job": job, "n": 1 })),
            keyed("write", json!({ "shared": shared }), &shared.to_string()),
            { "sleep": job % 8 * 50 },
            call("write", json!({ "job": job, "n": 2 })),
        ]);
        let body = json!({ "workflowId": "private.test.probe.steps", "inputs": steps }).to_string();
        let request = format!("POST /runs\nIdempotency-Key: {job:030}");
        let mut tries = job;
        eventually("a host accepts the run", || {
            tries += 1;
            let address = self.addresses.lock().unwrap()[tries % HOSTS].clone();
            let answer = Answer::fetch(&address, "a", &request, body.as_bytes()).ok();
            let run =
                answer.filter(|it| it.status == 201).and_then(|it| it.body.parse::<Value>().ok());
            let id = run.map(|run| run["runId"].as_str().unwrap().to_owned());
            id.map(|id| self.accepted.lock().unwrap().insert(id)).is_some()
        });
    }

    fn await_stage(&self) {
        let goal = self.next_job.load(SeqCst) + RUNS_OF_STAGE;
        eventually("the hosts take more runs", || self.next_job.load(SeqCst) >= goal);
    }
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).map(PathBuf::from).collect();
    let [old_binary, fixtures] = &arguments[..] else { panic!("usage: upgrade BINARY FIXTURES") };
    let old_binary = old_binary.canonicalize().unwrap();
    let database = Database::postgres();
    let server = Scripted::on_call(|request| {
        std::thread::sleep(Duration::from_millis(5));
        Act::text(request.args())
    });
    // A drain with little time to spare over `timeout` leaves runs for the other hosts to resume.
    let project = database.project(format!(
        "listen = '127.0.0.1:0'\nlease = '5s'\ndrain_timeout = '21s'\npacks = [{:?}]\n{}
        [tenants.a]\nkeys = [{{ {}, scopes = ['runs'] }}]\nservers.s = {{}}",
        fixtures.join("probe.wasm").canonicalize().unwrap(),
        server.config() + "timeout = '20s'",
        key_line("a")
    ));
    let start_old =
        |_| Serving::of(Running::start(project.command(&old_binary).args(["serve", "--json"])));
    let old_hosts: Vec<_> = (0..HOSTS).map(start_old).collect();
    let load = Load::default();
    *load.addresses.lock().unwrap() = old_hosts.iter().map(|it| it.address.clone()).collect();

    let replace = |(place, old): (usize, Serving)| {
        load.await_stage();
        old.process.signal(Signal::TERM);
        old.process.wait().succeeded();
        let new = Serving::start(&project);
        load.addresses.lock().unwrap()[place] = new.address.clone();
        new
    };
    let _new_hosts = std::thread::scope(|scope| {
        (0..CLIENTS).for_each(|_| drop(scope.spawn(|| load.keep_up())));
        // In a thread, so that the load also ends if this fails.
        let upgrade = scope.spawn(|| {
            let new_hosts: Vec<_> = old_hosts.into_iter().enumerate().map(replace).collect();
            load.await_stage();
            new_hosts
        });
        let new_hosts = upgrade.join();
        load.is_over.store(true, SeqCst);
        new_hosts.unwrap()
    });

    let count = |what: &str| database.number(&format!("SELECT count(*) FROM {what}")) as usize;
    // The clients start runs faster than they end, so the backlog may be long.
    let unfinished = || count("runs WHERE finished_at IS NULL");
    while let left @ 1.. = unfinished() {
        eventually("another run ends", || unfinished() < left);
    }
    let completed = database.texts("SELECT id FROM runs WHERE status = 'completed'");
    let accepted = load.accepted.into_inner().unwrap();
    assert!(accepted == completed.into_iter().collect(), "a run was lost or failed");
    let calls = server.requests("tools/call");
    let sent: HashSet<_> = calls.iter().map(|call| call.args().to_string()).collect();
    assert_eq!(sent.len(), calls.len(), "a write was sent twice");
    assert_eq!(
        count("journal WHERE effect_id IS NOT NULL AND failed = 0"),
        accepted.len() * WRITES_OF_RUN
    );
    println!(
        "{} runs, all completed, {} of them resumed; {} writes sent, none twice and none unknown",
        accepted.len(),
        count("runs WHERE epoch > 1"),
        sent.len()
    );
}
