//! Runs that commit at the same time share their statements.

use std::time::Duration;

use packhost_tests::*;
use serde_json::json;

const RUNS: usize = 48;
const KEYS: usize = RUNS / 2;

/// Notes how many rows each statement of a kind changes, in a transaction that commits.
fn count_rows(postgres: &Postgres, kinds: &[(&str, &str)]) {
    postgres.query(
        "CREATE TABLE counts (kind text, n bigint);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO counts SELECT TG_OP || ' ' || TG_TABLE_NAME, count(*) FROM changed; RETURN NULL;
        END $$",
    );
    for (verb, table) in kinds {
        postgres.query(&format!(
            "CREATE TRIGGER on_{verb} AFTER {verb} ON {table} REFERENCING NEW TABLE AS changed EXECUTE FUNCTION note()"
        ));
    }
}

/// A write of the run's own, and one whose key it shares with its neighbour.
fn write_twice(host: &Serving, name: &str, key: &str) {
    let steps =
        json!([call("write", json!({ "n": name })), keyed("write", json!({ "n": key }), key)]);
    let invoke = "POST /invoke/private.test.probe.steps";
    let run = host.send(&host.key, invoke, steps.to_string()).is(200).json();
    assert_eq!(
        [0, 1].map(|step| run["output"][step].text()),
        [name, key].map(|n| json!({ "n": n }).to_string())
    );
}

/// Runs that have their component stored and their server connected, and so set off together.
fn write_together(host: &Serving) {
    std::thread::scope(|scope| {
        for run in 0..RUNS {
            scope.spawn(move || {
                write_twice(host, &format!("run {run}"), &format!("key {}", run / 2))
            });
        }
    });
}

fn serve(postgres: &Postgres, options: &str) -> (Serving, Scripted, (Project, Link)) {
    let server = Scripted::on_call(|request| Act::text(&request.params()["arguments"]));
    let link = Link::to(postgres.port(), Duration::from_millis(40), f64::MAX);
    let project = Project::new(format!(
        "store = '{}{options}'\nlisten = '127.0.0.1:0'\npacks = [{:?}]\n{}",
        link.store_url(),
        pack("probe"),
        server.config()
    ));
    let host = Serving::start(&project);
    write_twice(&host, "first", "first key");
    (host, server, (project, link))
}

#[test]
fn each_run_gets_its_own_answer_from_a_shared_statement_and_a_key_is_sent_once() {
    let kinds = [
        ("INSERT", "runs"),
        ("INSERT", "journal"),
        ("INSERT", "effects"),
        ("UPDATE", "effects"),
        ("UPDATE", "runs"),
    ];
    for options in ["", "?pgbouncer=true"] {
        let postgres = Postgres::start(&[]);
        let (host, server, _rest) = serve(&postgres, options);
        count_rows(&postgres, &kinds);
        write_together(&host);

        assert_eq!(server.calls("write"), 2 + RUNS + KEYS);
        let shared = postgres.query("SELECT count(DISTINCT kind) FROM counts WHERE n > 1");
        assert_eq!(shared, kinds.len().to_string());
        let answered = "SELECT count(*) FROM journal JOIN effects ON effects.id = effect_id WHERE journal.answer = effects.answer";
        assert_eq!(postgres.query(answered), (2 + 2 * RUNS).to_string());
    }
}

#[test]
fn a_shared_statement_scans_no_table_even_if_it_was_planned_while_they_were_small() {
    let explain = "session_preload_libraries = 'auto_explain'\nauto_explain.log_min_duration = 0
        logging_collector = on\nlog_directory = '.'\nlog_filename = 'plans.log'";
    let postgres = Postgres::start(&[("postgresql.auto.conf", explain)]);
    let (host, _server, _rest) = serve(&postgres, "");
    postgres.query("VACUUM ANALYZE");
    write_together(&host);

    let log = std::fs::read_to_string(postgres.socket_folder().join("plans.log")).unwrap();
    let plans: Vec<_> = log.split("Query Text:").filter(|it| it.contains("AS given")).collect();
    assert!(!plans.is_empty());
    for plan in plans {
        let lines: Vec<_> = plan.lines().take_while(|line| !line.contains("LOG:")).collect();
        let is_table_scan = |line: &str| {
            line.contains("Seq Scan") || line.contains("Index") && line.contains("Scan")
        };
        for pair in lines.windows(2).filter(|pair| is_table_scan(pair[0])) {
            assert!(pair[1].contains("Index Cond"), "{plan}");
        }
    }
}
