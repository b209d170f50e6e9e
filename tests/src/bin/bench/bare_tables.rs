//! [`BareTables`]: what the store's format alone costs a run with one write.

use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use packhost_tests::Database;
use rusqlite::{Connection, ToSql};
use uuid::Uuid;

use crate::{Bench, work};

/// Writes the rows of one real run again and again, with no host and on the caller's thread.
pub struct BareTables {
    connection: Mutex<Connection>,
    _database: Database,
}

pub struct Ids {
    run: String,
    effect: String,
}

const CLAIM: [&str; 3] = [
    "INSERT INTO runs (id, tenant, origin, pack, node, digest, journal_version, status, epoch, holder,
        lease_until, parked, crashes, journaled, created_at, labels, terms, input)
     SELECT :run, tenant, origin, pack, node, digest, 1, 'running', 1, holder, :now, 0, 0, 0, :now, labels, terms, input
     FROM first_run",
    "INSERT INTO journal (run_id, step, slot, effect_id, request) SELECT :run, 0, 0, :effect, request FROM first_entry",
    "INSERT INTO effects (id, tenant, server_id, state, attempt_id, run_id, deadline, vanished, rounds,
        explicit_key, created_at, updated_at, digest, tool, arguments)
     SELECT :effect, tenant, server_id, 'sending', attempt_id, :run, :now, 0, 0, 0, :now, :now, digest, tool, arguments
     FROM first_effect",
];
const SETTLE: [&str; 1] = ["UPDATE effects SET state = 'answered', failed = 0, updated_at = :now,
    answer = (SELECT answer FROM first_effect) WHERE id = :effect"];
const FINISH: [&str; 2] = [
    "UPDATE journal SET (summary, clock, took_us, failed, answer) =
        (SELECT summary, clock, took_us, failed, answer FROM first_entry) WHERE run_id = :run",
    "UPDATE runs SET status = 'completed', outcome = x'31', finished_at = :now WHERE id = :run",
];

impl BareTables {
    pub fn new(bench: &Bench) -> Self {
        let database = Database::sqlite();
        let input = work("write", 1, 200, 0).to_string();
        bench.project(&database, "").json(&[
            "run",
            "private.test.bench",
            "calls",
            "--input",
            &input,
        ]);
        let connection = database.connection();
        let setup = "PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 4000; PRAGMA temp_store = MEMORY;
            CREATE TEMP TABLE first_run AS SELECT * FROM runs;
            CREATE TEMP TABLE first_entry AS SELECT * FROM journal;
            CREATE TEMP TABLE first_effect AS SELECT * FROM effects";
        connection.execute_batch(setup).unwrap();
        Self { connection: connection.into(), _database: database }
    }

    pub fn claim(&self) -> Ids {
        let [run, effect] =
            [Uuid::now_v7(), Uuid::new_v4()].map(|id| format!("local/{}", id.simple()));
        let ids = Ids { run, effect };
        self.commit(&CLAIM, &ids);
        ids
    }

    pub fn settle_and_finish(&self, ids: &Ids) {
        self.commit(&SETTLE, ids);
        self.commit(&FINISH, ids);
    }

    fn commit(&self, statements: &[&str], ids: &Ids) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
        let known: [(&str, &dyn ToSql); 3] =
            [(":run", &ids.run), (":effect", &ids.effect), (":now", &now)];
        let mut connection = self.connection.lock().unwrap();
        let transaction = connection.transaction().unwrap();
        for sql in statements {
            let used: Vec<_> = known.into_iter().filter(|(name, _)| sql.contains(name)).collect();
            assert_eq!(transaction.prepare_cached(sql).unwrap().execute(&used[..]).unwrap(), 1);
        }
        transaction.commit().unwrap();
    }
}
