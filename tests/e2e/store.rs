//! A store that is down, full, read-only or too new sends no write, and loses no answer.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use packhost_tests::*;
use serde_json::json;

on_both_stores! {
    a_store_that_needs_a_newer_release_is_refused_untouched,
    no_write_is_sent_while_the_store_is_locked,
    an_answer_is_held_until_the_store_is_back,
}

fn a_store_that_needs_a_newer_release_is_refused_untouched(database: Database) {
    let server = Scripted::plain();
    let project = database.project(server.config());
    project.run(&["runs"]).succeeded();
    database.execute("UPDATE packhost_schema SET version = 99, release = '9.0.0'");
    project.run(&["call", "s", "write"]).succeeded();

    database.execute("UPDATE packhost_schema SET oldest_reader = 99, purged_at = 0");
    let file = || {
        if let Database::Sqlite(folder) = &database {
            std::fs::read(folder.path().join("store.db")).unwrap()
        } else {
            Vec::new()
        }
    };
    let before = file();
    assert_contains!(
        project.run(&["call", "s", "write"]).exited(1).stderr,
        "packhost 9.0.0 and needs a newer release"
    );
    assert!(file() == before);
    assert_eq!(
        (database.number("SELECT version + purged_at FROM packhost_schema"), server.calls("write")),
        (99, 1)
    );
}

fn no_write_is_sent_while_the_store_is_locked(database: Database) {
    let server = Scripted::plain();
    let project = database.project(format!("store_timeout = '1ms'\n{}", server.config()));
    project.run(&["runs"]).succeeded();
    let _blocked = database.block_writes();
    let error = project.run(&["call", "s", "write"]).exited(1).stderr;
    assert!(error.contains("the write was not sent") && error.contains("lock"), "{error}");
    project.run(&["call", "s", "read"]).succeeded();
    assert_eq!(server.calls("write"), 0);
}

fn an_answer_is_held_until_the_store_is_back(database: Database) {
    let (server, gate) = crate::ledger::holding_server();
    let project = database.project(format!("store_timeout = '1ms'\n{}", server.config()));
    let call = project.spawn(&["call", "s", "write"]);
    gate.await_arrivals(1);
    let blocked = database.block_writes();
    gate.open();
    call.wait_for("holding a write's answer");
    drop(blocked);
    assert_contains!(call.wait().succeeded().stdout, "call 1");
    assert_eq!(project.effects()[0]["state"], "answered");
}

#[test]
fn a_run_outlives_a_crash_of_postgresql() {
    let (database, (server, gate)) = (Database::postgres(), crate::ledger::holding_server());
    let Database::Postgres(postgres) = &database else { unreachable!() };
    // The host must insist on a synchronous commit, or this crash could lose the claim.
    postgres.query("ALTER DATABASE postgres SET synchronous_commit = off");
    postgres.query("ALTER SYSTEM SET wal_writer_delay = '10s'");
    postgres.query("SELECT pg_reload_conf()");
    let project = database.project(server.config());
    let run = project.spawn_steps(json!([call("write", json!({})), call("after", json!({}))]), &[]);
    gate.await_arrivals(1);
    postgres.crash();
    gate.open();
    run.wait_for("trying again");
    postgres.resume();
    assert_eq!(run.wait().succeeded().json()[1].text(), "call 1");
    assert_eq!(database.number("SELECT count(*) FROM effects WHERE state = 'answered'"), 2);
    assert_eq!([server.calls("write"), server.calls("after")], [1, 1]);
}

/// Passes PostgreSQL's protocol on, but cuts the connection in place of every other reply to a commit.
fn drop_commit_replies(port: u16) -> (u16, Arc<AtomicUsize>) {
    let (listener, commits) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let proxy = (listener.local_addr().unwrap().port(), commits.clone());
    std::thread::spawn(move || {
        for mut host in listener.incoming().flatten() {
            let (mut database, commits) =
                (TcpStream::connect(("127.0.0.1", port)).unwrap(), commits.clone());
            let (mut from_host, mut to_database) =
                (host.try_clone().unwrap(), database.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from_host, &mut to_database));
            std::thread::spawn(move || {
                let mut chunk = [0; 1 << 16];
                while let Ok(read @ 1..) = database.read(&mut chunk) {
                    let is_commit = chunk[..read].windows(7).any(|bytes| bytes == b"COMMIT\0");
                    if is_commit && commits.fetch_add(1, Ordering::SeqCst) % 2 == 0
                        || host.write_all(&chunk[..read]).is_err()
                    {
                        break;
                    }
                }
                let _ = (host.shutdown(Shutdown::Both), database.shutdown(Shutdown::Both));
            });
        }
    });
    proxy
}

#[test]
fn a_commit_whose_reply_is_lost_is_recognised() {
    let (postgres, server) = (Postgres::start(&[]), crate::input_rounds::asking_server(json!([])));
    let (port, commits) = drop_commit_replies(postgres.port());
    let project = Project::new(format!(
        "store = 'postgres://packhost@127.0.0.1:{port}/postgres'\n{}",
        server.config()
    ));
    assert_contains!(project.step(call("write", json!({}))).text(), "decline");
    assert_eq!(
        (server.calls("write"), postgres.query("SELECT state FROM effects")),
        (2, "answered".into())
    );
    // Migrate, admit, claim, two for the round, settle and finish, each twice.
    assert!(commits.load(Ordering::SeqCst) >= 12);
}

#[test]
fn an_unusable_store_says_why_and_no_write_is_sent() {
    let (server, postgres) = (Scripted::plain(), Postgres::start(&[]));
    let attempt = |store: &str| {
        let project =
            Project::new(format!("store = {store:?}\nstore_timeout = '1ms'\n{}", server.config()));
        project.write("text", "not a database, but long enough to be taken for the start of one");
        let output = project.run(&["call", "s", "write"]).exited(1);
        assert!(!output.stderr.contains("hunter2"));
        output.stderr
    };
    assert_contains!(attempt("text"), "is not a SQLite database");
    assert_contains!(attempt("text/store.db"), "cannot create the store");
    assert_contains!(
        attempt("postgres://me:hunter2@127.0.0.1:1/db"),
        "127.0.0.1:1/db) cannot be reached"
    );
    Project::new(format!("store = {:?}", postgres.url("127.0.0.1"))).run(&["runs"]).succeeded();
    postgres.query("ALTER DATABASE postgres SET default_transaction_read_only = on");
    assert_contains!(attempt(&postgres.url("127.0.0.1")), "is read-only");
    assert_eq!(server.calls("write"), 0);
}

#[test]
fn a_sqlite_store_that_is_full_or_read_only_says_so() {
    let server = Scripted::plain();
    let project = Project::new(server.config());
    project.run(&["runs"]).succeeded();
    project.write("args.json", json!({ "text": "x".repeat(1 << 20) }).to_string());
    let limited =
        project.shell(r#"trap '' XFSZ; ulimit -f 512; "$PACKHOST" call s write --args @args.json"#);
    assert_contains!(limited.wait().exited(1).stderr, "full");

    // Root ignores file modes, but not the header's byte that says "written by a later SQLite".
    project.run(&["runs"]).succeeded();
    let mut file = std::fs::read(project.path(".packhost/store.db")).unwrap();
    file[18] = 3;
    project.write(".packhost/store.db", file);
    assert_contains!(project.run(&["call", "s", "write"]).exited(1).stderr, "is read-only");
    assert_eq!(server.calls("write"), 0);
}

#[test]
fn an_outage_of_the_store_is_not_the_runs_time() {
    let (database, (server, gate)) = (Database::sqlite(), crate::ledger::holding_server());
    let project = database.project(server.config() + "[limits]\nwall_time = '3s'");
    let run = project.spawn_steps(json!([call("write", json!({})), call("after", json!({}))]), &[]);
    gate.await_arrivals(1);
    let blocked = database.block_writes();
    gate.open();
    std::thread::sleep(std::time::Duration::from_secs(4));
    drop(blocked);
    assert_eq!(run.wait().succeeded().json()[1].text(), "call 1");
}
