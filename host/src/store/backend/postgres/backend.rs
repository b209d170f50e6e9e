//! [`Postgres`].

use std::fmt;
use std::sync::Arc;

use super::groups::{Groups, Joined};
use super::pool::{Lent, Pool};
use super::session::{LockWait, Session};
use super::{ledger_search, risks};
use crate::config::PostgresLocation;
use crate::error::{Result, error};
use crate::store::backend::job::{Job, Lane, Pace, Task};
use crate::store::backend::work::Output;
use crate::store::libpq::{Connected, Settings, connect};
use crate::store::sql::Dialect;

pub(crate) struct Postgres {
    pool: Arc<Pool>,
    /// For each lane.
    groups: [Groups; Lane::ALL.len()],
    description: String,
    pub warnings: Vec<String>,
}

impl Postgres {
    pub(crate) async fn open(location: &PostgresLocation) -> Result<Self> {
        let settings = Settings::read(&location.connection, location.ca_file.as_deref());
        let settings = settings.map_err(|why| error!(Config, "`store`: {why}"))?;
        ledger_search::check_no_sqlite_file(location, &settings)?;

        let connected = connect(&settings, 0).await?;
        let protection = connected.protection;
        let pooling = if connected.is_pooled { ", through a pooler or a proxy" } else { "" };
        let tls_warning = match connected {
            Connected { lacks_expected_tls: true, .. } => Some(risks::UNUSED_ROOTS),
            Connected { is_unverified_by_default: true, .. } => Some(risks::UNVERIFIED),
            _ => None,
        };
        let server = connected.server;
        let first = Session::new(connected, &settings, Dialect::postgres(None).into());
        let look = async {
            let schema = ledger_search::choose_schema(&first.tx(), location, &settings).await?;
            let warnings = risks::find(&first.tx(), &settings, &schema).await?;
            Ok((schema, warnings))
        };
        let (schema, mut warnings) = first.watch(Pace::Slow, look).await?;
        warnings.extend(tls_warning.map(Into::into));

        let description = format!("PostgreSQL, {settings}, schema {schema}, {protection}{pooling}");
        let pool = Arc::new(Pool::new(settings, Dialect::postgres(Some(schema)), server));
        let groups = Lane::ALL.map(|lane| Groups::start(pool.clone(), lane));
        Ok(Self { pool, groups, description, warnings })
    }

    pub(crate) async fn run(&self, job: Job) -> Result<Output> {
        let job = match self.groups[job.lane as usize].join(job).await {
            Joined::Done(outcome) => return outcome,
            Joined::MustRunAlone(job) => job,
        };
        let lane = job.lane;
        let lent = self.pool.lend(lane).await?;
        // It goes on by itself, so that a caller that gives up leaves no transaction open.
        let run = run_alone(self.pool.clone(), lent, job);
        match lane {
            // Checking large rows takes too long for an async thread.
            Lane::Read => {
                let runtime = tokio::runtime::Handle::current();
                tokio::task::spawn_blocking(move || runtime.block_on(run)).await?
            }
            _ => tokio::spawn(run).await?,
        }
    }

    pub(crate) fn close(&self) {
        self.pool.close();
    }
}

async fn run_alone(pool: Arc<Pool>, lent: Lent, job: Job) -> Result<Output> {
    let session = &lent.session;
    let run = async {
        match &job.task {
            Task::Work(work) if job.lane == Lane::Read => work(session.tx()).await,
            Task::Work(work) => session.transact(work).await,
            Task::Batch(batch) => {
                Ok(Box::new(session.commit(&[batch], LockWait::Alone).await?) as Output)
            }
        }
    };
    let outcome = session.watch(job.pace, run).await;
    pool.take_back(lent, outcome.as_ref().err());
    outcome
}

impl fmt::Display for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(f)
    }
}
