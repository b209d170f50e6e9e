//! Schedules start runs.

use std::collections::HashSet;
use std::time::Duration;

use packhost_tests::*;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::{PROBE, PROBE_PACK, config, text};

on_both_stores! {
    a_tenant_makes_lists_and_deletes_its_schedules,
    a_firing_that_would_overlap_is_skipped_and_missed_ones_become_one,
    three_hosts_that_are_killed_start_one_run_for_each_firing,
}

fn put(host: &Serving, key: &str, name: &str, schedule: Value) -> Answer {
    host.send(key, &format!("PUT /schedules/{name}"), schedule.to_string())
}

fn outcomes(schedule: &Value) -> Vec<String> {
    let firings = schedule["firings"].as_array().unwrap().iter().rev();
    firings.map(|firing| text(&firing["outcome"]).into()).collect()
}

fn runs(project: &Project) -> Vec<Value> {
    let listed = project.json(&["runs", "--tenant", "a", "--limit", "10000"]);
    listed["runs"].as_array().unwrap().clone()
}

fn a_tenant_makes_lists_and_deletes_its_schedules(database: Database) {
    let configured = format!(
        "[schedules.fixed]\ncron = '0 9 * * MON'\nnode = '{PROBE}'\ninput = []\ntenant = 'a'"
    );
    let more = Scripted::plain().config() + &configured;
    let project = database.project(config("limits.schedules = 2", &more));
    let host = Serving::start(&project);
    let often = json!({ "every": "1s", "node": PROBE, "input": [{ "count": "n" }] });
    let daily =
        json!({ "cron": "30 9 * * *", "timezone": "Asia/Kolkata", "node": PROBE, "input": [] });
    assert_contains!(put(&host, "a", "daily", daily.clone()).is(200).json()["nextAt"], "T04:00:00");
    put(&host, "a", "often", often.clone()).is(200);
    assert_contains!(put(&host, "a", "fourth", daily.clone()).is(429).body, "`limits.schedules`");
    put(&host, "a", "daily", daily.clone()).is(200);
    assert_eq!(put(&host, "a", "fixed", daily.clone()).status, 409);
    assert_eq!(host.send("a", "DELETE /schedules/fixed", "").status, 409);
    assert_eq!(put(&host, "runner", "daily", daily).refusal(), "403 forbidden");
    assert_eq!(host.get("b", "/schedules"), json!({ "schedules": [] }));
    assert_eq!(host.send("b", "DELETE /schedules/often", "").refusal(), "404 not_found");

    eventually("it has fired twice", || outcomes(&host.get("a", "/schedules/often")).len() >= 2);
    let shown = project.run(&["schedules", "often"]).succeeded().stdout;
    let first =
        host.get("a", "/schedules/often")["firings"].as_array().unwrap().last().unwrap().clone();
    assert_contains!(shown, format!("started {}", text(&first["runId"])));
    host.send("a", "DELETE /schedules/often", "").is(204);
    assert_eq!(host.get("a", "/schedules")["schedules"].as_array().unwrap().len(), 2);

    host.process.kill();
    project.configure(database.config(config("", &Scripted::plain().config())));
    let left = Serving::start(&project).get("a", "/schedules")["schedules"].take();
    assert_eq!(json!([left.as_array().unwrap().len(), left[0]["name"]]), json!([1, "daily"]));
}

#[test]
fn a_schedule_that_could_not_fire_is_refused_with_the_cause() {
    let server = Scripted::plain();
    let project = Project::new(config("", &server.config()));
    let host = Serving::start(&project);
    for (mut schedule, cause) in [
        (json!({}), "one of `cron` and `every`"),
        (json!({ "cron": "0 9 * *" }), "`cron`"),
        (json!({ "cron": "0 9 30 2 *" }), "no time"),
        (json!({ "cron": "0 9 * * *", "timezone": "Mars/Olympus" }), "Mars/Olympus"),
        (json!({ "cron": "*/90 * * * *" }), "use `every`"),
        (json!({ "every": "1ms" }), "from 1s"),
        (json!({ "every": "1h", "timezone": "UTC" }), "takes no `timezone`"),
        (json!({ "every": "1h", "overlap": "queue" }), "allow"),
        (json!({ "every": "1h", "input": 5 }), "input"),
        (json!({ "every": "1h", "node": "absent.pack.node" }), "absent.pack.node"),
    ] {
        let fields = schedule.as_object_mut().unwrap();
        fields.entry("node").or_insert(PROBE.into());
        fields.entry("input").or_insert(json!([]));
        let refused = put(&host, "a", "x", schedule.clone());
        assert!(matches!(refused.status, 400 | 404), "{refused:?}");
        assert_contains!(refused.body, cause);

        let fields = schedule.as_object().unwrap().iter();
        let table: String = fields.map(|(key, value)| format!("{key} = {value}\n")).collect();
        let configured = Project::new(config(
            "",
            &format!("{}[schedules.x]\ntenant = 'a'\n{table}", server.config()),
        ));
        let checked = configured.run(&["check"]);
        assert_ne!(checked.code, Some(0), "{table}");
        assert_contains!(checked.stdout + &checked.stderr, cause);
    }
}

fn a_firing_that_would_overlap_is_skipped_and_missed_ones_become_one(database: Database) {
    let project = database.project(config("", &Scripted::plain().config()));
    let host = Serving::start(&project);
    let steps = json!([{ "sleep": 3_600_000 }]);
    let schedule =
        |overlap| json!({ "every": "1s", "node": PROBE, "input": steps, "overlap": overlap });
    let fired = |host: &Serving| outcomes(&host.get("a", "/schedules/x"));
    put(&host, "a", "x", schedule("skip")).is(200);
    eventually("it has fired three times", || fired(&host).len() >= 3);
    assert_eq!(fired(&host)[..3], ["started", "skipped", "skipped"]);
    put(&host, "a", "x", schedule("allow")).is(200);
    eventually("a second run starts", || runs(&project).len() >= 2);
    host.process.kill();

    let times = || {
        let firings = project.json(&["schedules", "x"])["schedules"][0]["firings"].take();
        let time = |firing: &Value| humantime::parse_rfc3339(text(&firing["at"])).unwrap();
        firings.as_array().unwrap().iter().rev().map(time).collect::<Vec<_>>()
    };
    let before = times().len();
    std::thread::sleep(Duration::from_secs(6));
    let _host = Serving::start(&project);
    eventually("it fires again", || times().len() >= before + 4);
    let gaps = times().windows(2).map(|pair| pair[1].duration_since(pair[0]).unwrap()).max();
    assert!(gaps >= Some(Duration::from_secs(4)), "each missed firing was made up: {:?}", times());
}

fn three_hosts_that_are_killed_start_one_run_for_each_firing(database: Database) {
    let server = Scripted::plain();
    let top = "park_after = '100ms'";
    let project = database.project(config(top, &server.config()));
    let mut hosts: Vec<_> = (0..3).map(|_| Serving::start(&project)).collect();
    let report = json!({ "report": { "server": "s", "tool": "write" } });
    let steps = json!(["run_id", report, { "sleep": 150 }, { "count": "n" }]);
    let schedule =
        |every| json!({ "every": every, "node": PROBE, "input": steps, "overlap": "allow" });
    let names = ["p", "q", "r", "s", "t", "u"];
    for name in names {
        put(&hosts[0], "a", name, schedule("1s")).is(200);
        std::thread::sleep(Duration::from_millis(150));
    }
    let firings = |host: &Serving| {
        let all = names.iter().flat_map(|name| {
            let schedule = host.get("a", &format!("/schedules/{name}"));
            schedule["firings"].as_array().unwrap().clone()
        });
        all.map(|firing| text(&firing["runId"]).to_owned()).collect::<Vec<_>>()
    };

    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut fired = HashSet::new();
    // Schedules fire by the clock, so a busy machine would otherwise fall ever further behind.
    let end = std::time::Instant::now() + Duration::from_secs(15);
    for _ in (0..25).take_while(|_| std::time::Instant::now() < end) {
        std::thread::sleep(Duration::from_millis(random.random_range(0..400)));
        hosts.swap_remove(random.random_range(0..3)).process.kill();
        hosts.push(Serving::start(&project));
        // A schedule shows only its latest firings.
        fired.extend(firings(&hosts[0]));
    }
    for name in names {
        put(&hosts[0], "a", name, schedule("30d")).is(200);
    }
    eventually("each run is a firing's, and has completed", || {
        fired.extend(firings(&hosts[0]));
        let runs = runs(&project);
        assert!(runs.iter().all(|run| run["status"] != "failed"), "{runs:?}");
        let completed = runs.iter().filter(|run| run["status"] == "completed");
        let completed: HashSet<_> = completed.map(|run| text(&run["runId"]).to_owned()).collect();
        completed.len() == runs.len() && completed == fired
    });
    assert!(fired.len() >= 20, "only {} firings, which proves nothing", fired.len());
    assert_eq!(project.json(&["state", PROBE_PACK, "n", "--tenant", "a"])["value"], fired.len());
    let writes = server.requests("tools/call");
    let distinct: HashSet<_> = writes.iter().map(|write| write.args().to_string()).collect();
    assert_eq!(distinct.len(), writes.len(), "a write was sent twice");
}
