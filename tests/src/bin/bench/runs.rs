//! What a whole run with one write costs.

use std::process::Command;
use std::sync::Arc;

use packhost_tests::{Database, Serving, in_repository};

use crate::api::{Api, write_on};
use crate::bare::Bare;
use crate::bare_tables::BareTables;
use crate::measure::{LONG_ROUNDS, ROUNDS, Series, table};
use crate::{Bench, work};

pub async fn sqlite(bench: &Bench) {
    let (database, folder) = (Database::sqlite(), tempfile::tempdir().unwrap());
    let (embedded, bare, input) =
        (bench.embed(&database, None).await, Bare::new(bench, 200), work("write", 1, 200, 0));
    let connection = rusqlite::Connection::open(folder.path().join("bare.db")).unwrap();
    connection
        .execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (payload BLOB)",
        )
        .unwrap();
    let connection = std::sync::Mutex::new(connection);
    let commit = || {
        connection
            .lock()
            .unwrap()
            .prepare_cached("INSERT INTO t VALUES (?)")
            .unwrap()
            .execute([&[0_u8; 200][..]])
            .unwrap()
    };
    let floor = || async {
        commit();
        commit();
        bare.call().await;
        commit();
    };
    let tables = BareTables::new(bench);
    let on_tables = || async {
        let ids = tables.claim();
        bare.call().await;
        tables.settle_and_finish(&ids);
    };
    let [mut ours, mut theirs, mut tables_alone] = <[Series; 3]>::default();
    for _ in 0..ROUNDS {
        // Long enough for each round to have a checkpoint.
        ours.round(350, || embedded.run("calls", &input)).await;
        theirs.round(350, floor).await;
        tables_alone.round(350, on_tables).await;
    }
    table(
        "A whole run with one write, serial, on SQLite",
        &[
            ("packhost", &ours),
            ("three commits and a call", &theirs),
            ("the same, on the store's tables", &tables_alone),
        ],
    );
    ours.over(&theirs).at_most("times the floor", 1.4);
    embedded.host.shutdown().await;
}

pub async fn postgres(bench: &Bench) {
    let database = Database::postgres();
    let Database::Postgres(server) = &database else { unreachable!() };
    let embedded = Arc::new(bench.embed(&database, None).await);
    let mut dbos = Command::new(in_repository(".tools/dbos/bin/python"));
    dbos.arg(in_repository("tests/peers/bench_dbos.py")).args([
        &bench.url,
        &server.url("127.0.0.1"),
        "640",
    ]);
    let [mut ours, mut theirs] = <[Series; 2]>::default();
    // DBOS's rounds differ a good deal.
    for _ in 0..2 * LONG_ROUNDS + 1 {
        let embedded = embedded.clone();
        let run = move |_| {
            let embedded = embedded.clone();
            async move { embedded.run("calls", &work("write", 1, 200, 0)).await }
        };
        ours.crowd(64, 3200, run).await;
        theirs.script(&mut dbos);
    }
    table(
        "Runs with one write, 64 at a time, on PostgreSQL",
        &[("packhost", &ours), ("DBOS", &theirs)],
    );
    theirs.over(&ours).at_least("times DBOS's rate", 12.0);
    embedded.host.shutdown().await;
}

pub async fn http(bench: &Bench) {
    let databases = [Database::sqlite(), Database::postgres()];
    let projects = databases.each_ref().map(|database| bench.project(database, ""));
    let hosts = [0, 1, 1].map(|index| Serving::start(&projects[index]));
    let apis = hosts.each_ref().map(|host| Api::new(host, &host.key));
    let mut series = <[Series; 3]>::default();
    for _ in 0..LONG_ROUNDS {
        for (series, apis) in series.iter_mut().zip([&apis[..1], &apis[1..2], &apis[1..]]) {
            series.crowd(64, 3200, write_on(apis)).await;
        }
    }
    let names = ["one host, SQLite", "one host, PostgreSQL", "two hosts, PostgreSQL"];
    table(
        "`POST /invoke` with one write, 64 at a time",
        &names.into_iter().zip(&series).collect::<Vec<_>>(),
    );
}
