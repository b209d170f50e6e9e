//! [`Session`]: one connection, which runs one transaction at a time.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join;
use tokio_util::task::AbortOnDropHandle;

use crate::error::{Result, error};
use crate::store::backend::job::{Applied, Pace};
use crate::store::backend::work::{Output, Work};
use crate::store::libpq::{Connected, Settings, Traffic};
use crate::store::sql::{Dialect, PostgresConnection, Statement, Tx};
use crate::time::Moment;

/// Set for each transaction, and so also right behind a pooler. Without a synchronous
/// commit a crash can lose a claim whose write was sent, and without the idle limit a
/// paused host would keep its row locks.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; \
    SET LOCAL idle_in_transaction_session_timeout = '10s'; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/// A batch finds its rows by their keys. A plan is kept, and one that was made while a table was
/// small would otherwise scan it. The cost of a scan that is "off" must not start the JIT.
const BY_INDEX: &str = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; \
    SET LOCAL plan_cache_mode = force_generic_plan";

/// How long a transaction waits for another's lock.
#[derive(Clone, Copy)]
pub(super) enum LockWait {
    Alone,
    /// One member's wait must not hold up the others.
    InGroup,
}

impl LockWait {
    fn begin(self) -> String {
        let time = match self {
            Self::Alone => "5s",
            Self::InGroup => "100ms",
        };
        format!("{BEGIN}; SET LOCAL lock_timeout = '{time}'")
    }
}

pub(super) struct Session {
    connection: Arc<PostgresConnection>,
    traffic: Traffic,
    name: Arc<str>,
    _driver: AbortOnDropHandle<()>,
}

impl Session {
    pub(super) fn new(connected: Connected, settings: &Settings, dialect: Arc<Dialect>) -> Self {
        let Connected { client, traffic, is_pooled, driver, .. } = connected;
        let name: Arc<str> = settings.to_string().into();
        let connection = PostgresConnection::new(client, dialect, name.clone(), is_pooled);
        Self { connection: connection.into(), traffic, name, _driver: driver }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.connection.is_closed()
    }

    pub(super) fn tx(&self) -> Tx {
        Tx::Postgres(self.connection.clone())
    }

    /// Gives up once the server is silent for too long, as one that has lost power or its address
    /// is. Nothing else would say so for minutes.
    pub(super) async fn watch<T>(
        &self,
        pace: Pace,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let [limit, longest_delivery] = match pace {
            // The first is a little more than the longest wait for a lock.
            Pace::Quick => [7, 10],
            Pace::Slow => [30, 600],
            Pace::Migration => [3600, 600],
        }
        .map(Duration::from_secs);
        self.traffic.settle();
        tokio::select! {
            biased;
            outcome = work => outcome,
            () = self.traffic.silence(limit, longest_delivery) => {
                Err(error!(StoreUnavailable, "the store (PostgreSQL at {}) does not answer", self.name))
            }
        }
    }

    /// Commits the work, or rolls it back if it fails. BEGIN goes out with its first statement.
    pub(super) async fn transact(&self, work: &Work) -> Result<Output> {
        let begin = LockWait::Alone.begin();
        let (begun, outcome) = join(self.connection.command(&begin), work(self.tx())).await;
        let outcome = begun.and(outcome);
        let ended = self.connection.command(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" });
        ended.await.and(outcome)
    }

    /// Commits the batches in one round trip, and gives the counts of all in a row.
    pub(super) async fn commit(&self, batches: &[&[Statement]], wait: LockWait) -> Result<Applied> {
        let begun = Moment::now();
        let begin = format!("{}; {BY_INDEX}", wait.begin());
        let counts = self.connection.commit(&begin, batches).await?;
        Ok(Applied { counts, begun })
    }
}
