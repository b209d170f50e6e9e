//! Deleting a tenant, and the space that the store gives back.

use packhost_tests::*;
use serde_json::json;

use super::*;

on_both_stores!(
    nothing_of_an_erased_tenant_is_left_and_all_of_anothers_is,
    erasure_is_refused_while_something_is_unsettled_and_waits_for_a_write_in_flight,
    an_erasure_that_its_host_did_not_finish_is_taken_up_by_another,
);

fn granted() -> serde_json::Value {
    json!({ "servers": { "s": {} } })
}

/// Stores something of each kind, with the tenant's name and `mark` in it.
fn fill(host: &Serving, tenant: &str, mark: &str) -> String {
    let table = json!({ "settings": { "p": { "a": mark } }, "servers": { "s": { "bearer": { "value": mark } } } });
    let key = enrol(host, tenant, table);
    issue(host, tenant, json!({ "name": mark, "scopes": ["runs"], "user": mark }));
    let send = |request: &str, body: String| assert!(host.send(&key, request, body).status < 300);
    send("PUT /packs?name=private.test.own", format!("return '{mark}';"));
    send("POST /scripts", json!({ "code": format!("return '{mark}' + 1") }).to_string());
    let schedule = json!({ "every": "1h", "node": PROBE, "input": [{ "log": mark }] });
    send("PUT /schedules/hourly", schedule.to_string());
    let steps = json!([{ "set": [mark, mark] }, call("lost", json!({ "a": mark })), { "approve": [mark, null] }]);
    let waiting = invoke(host, &key, steps).is(202).json();
    let run = text(&waiting["runId"]).replace('/', "%2F");
    send(&format!("POST /runs/{run}/signals/early"), json!(mark).to_string());
    key
}

fn nothing_of_an_erased_tenant_is_left_and_all_of_anothers_is(database: Database) {
    let server = Scripted::on_call(|request| match request.tool() {
        "lost" => Act::close(),
        _ => Act::text(request.args()),
    });
    let project = project(&database, "lease = '30s'", &server.config());
    let host = Serving::start(&project);
    let marks = ["ERASED-MARK", "KEPT-MARK"];
    let keys = [fill(&host, "gone", marks[0]), fill(&host, "stays", marks[1])];
    // Rows of many sizes, of both tenants in turn, move between pages as those fill.
    for round in 0..6 {
        for (key, mark) in keys.iter().zip(marks) {
            let write = |n: usize| {
                keyed(
                    "write",
                    json!({ "a": mark.repeat(1 + n * n % 700) }),
                    &format!("{mark}{round}-{n}"),
                )
            };
            seen(&host, key, json!([batch((0..100).map(write))]));
        }
    }
    seen(
        &host,
        &keys[0],
        json!([batch((0..1200).map(|_| call("read", json!({ "a": marks[0] }))))]),
    );
    let kept =
        || ["/runs", "/effects", "/state", "/packs", "/usage"].map(|path| host.get(&keys[1], path));
    let before = kept();

    host.send("root", "DELETE /tenants/gone?force=true", "").is(204);
    let contents = database.contents();
    let has = |mark: &str| {
        let in_hex: String = mark.bytes().map(|byte| format!("{byte:02x}")).collect();
        contents.contains(mark) || contents.contains(&in_hex)
    };
    assert_eq!([marks[0], "gone/", marks[1]].map(has), [false, false, true]);
    assert_eq!(kept(), before);
    host.send(&keys[0], "GET /me", "").is(401);
    host.send("root", "DELETE /tenants/gone", "").is(404);

    // Its name can be used again, with nothing of the old one's.
    let key = enrol(&host, "gone", granted());
    host.send(&keys[0], "GET /me", "").is(401);
    assert_eq!(host.get(&key, "/usage"), json!({ "days": [], "storedBytes": 0 }));
    assert_eq!(host.get(&key, "/effects")["effects"], json!([]));
}

fn erasure_is_refused_while_something_is_unsettled_and_waits_for_a_write_in_flight(
    database: Database,
) {
    let server = Scripted::on_call(|_| Act::close());
    let project = project(&database, "", &server.config());
    let [one, other] = [(); 2].map(|()| Serving::start(&project));
    let key = enrol(&one, "acme", granted());
    let delete = |query: &str| one.send("root", &format!("DELETE /tenants/acme{query}"), "");
    assert_eq!(seen(&one, &key, json!([call("lost", json!({}))]))[0].failure(), AMBIGUOUS);
    assert_contains!(delete("").is(409).body, "0 unfinished runs and 1 unsettled write");

    let gate = server.hold_at("write");
    other.start_run(&key, PROBE, json!([call("write", json!({})), call("later", json!({}))]));
    gate.await_arrivals(1);
    assert_contains!(delete("?force=false").is(409).body, "1 unfinished run");
    std::thread::scope(|scope| {
        let deleting = scope.spawn(|| delete("?force=true"));
        eventually("its runs are gone", || database.number("SELECT count(*) FROM runs") == 0);
        other.send(&key, "GET /me", "").is(401);
        assert_eq!(other.get("root", "/tenants/acme")["status"], "erasing");
        put(&other, "acme", granted()).is(409);
        assert!(!deleting.is_finished());
        gate.open();
        deleting.join().unwrap().is(204);
    });
    assert_eq!(server.calls("later"), 0);
    for table in ["runs", "journal", "effects"] {
        assert_eq!(database.number(&format!("SELECT count(*) FROM {table}")), 0);
    }
}

fn an_erasure_that_its_host_did_not_finish_is_taken_up_by_another(database: Database) {
    let server = Scripted::plain();
    let project = project(&database, "", &(server.config() + "timeout = '8s'"));
    let [one, other] = [(); 2].map(|()| Serving::start(&project));
    let key = enrol(&one, "acme", granted());
    let gate = server.hold_at("write");
    other.start_run(&key, PROBE, json!([{ "count": "n" }, call("write", json!({}))]));
    gate.await_arrivals(1);
    let address = one.address.clone();
    let deleting = std::thread::spawn(move || {
        Answer::fetch(&address, "root", "DELETE /tenants/acme?force=true", b"")
    });
    eventually("it is disabled", || other.get("root", "/tenants/acme")["status"] == "erasing");
    one.process.kill();
    assert!(deleting.join().unwrap().is_err());
    gate.open();
    database.execute("UPDATE packhost_tenants SET sweep_at = 0");
    eventually("it is erased", || other.send("root", "GET /tenants/acme", "").status == 404);
    assert_eq!(database.number("SELECT count(*) FROM packhost_state_entries"), 0);
}

/// A new table must be erased too, or be known to hold nothing of a tenant's.
#[test]
fn every_table_is_erased_or_holds_nothing_of_a_tenants() {
    let database = Database::sqlite();
    database.project("").run(&["tenants", "put", "acme", "{}"]).succeeded();
    let source = ["erasure", "retention", "packs"]
        .map(|file| {
            std::fs::read_to_string(in_repository(&format!("host/src/store/tables/{file}.rs")))
                .unwrap()
        })
        .concat();
    let exempt = [
        "packhost_schema",
        "packhost_probe",
        "engines",
        "packhost_tenant_head",
        "packhost_tenant_changes",
        "packhost_tenants",
    ];
    let connection = database.connection();
    let select = "SELECT name FROM sqlite_schema WHERE type = 'table' AND sql NOT LIKE '%ON DELETE CASCADE%'";
    for table in
        connection.prepare(select).unwrap().query_map([], |row| row.get::<_, String>(0)).unwrap()
    {
        let table = table.unwrap();
        let is_erased = source.contains(&format!("DELETE FROM {table} "))
            || source.contains(&format!("(\"{table}\","));
        assert!(is_erased || exempt.contains(&&*table), "{table}");
    }
}

#[test]
fn the_file_shrinks_after_a_purge_also_if_an_earlier_release_made_it() {
    let server = Scripted::on_call(|_| Act::text("x".repeat(1 << 20)));
    for is_old in [false, true] {
        let project = Project::new(server.config());
        let file = project.path(".packhost/store.db");
        let size = || file.metadata().unwrap().len();
        project.steps(json!(vec![call("read", json!({})); 5]));
        if is_old {
            let connection = rusqlite::Connection::open(&file).unwrap();
            connection.execute_batch("PRAGMA auto_vacuum = NONE; VACUUM").unwrap();
        }
        assert!(size() > 5 << 20);
        project.configure(format!("retention = '1ms'\n{}", server.config()));
        project.run(&["runs"]).succeeded();
        assert!(size() < 1 << 20, "{}", size());
    }
}
