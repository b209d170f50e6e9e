//! Runs, journals, waits, the ledger, packs, logins, state, schedules and tenants, on SQLite or PostgreSQL.
//!
//! The rest of the host sees named operations, and no transaction or SQL. The rules that
//! they apply are in [`crate::run_state`] and [`crate::ledger`].

mod backend;
mod commit;
mod ledger_store;
#[cfg(feature = "postgres")]
mod libpq;
mod login_store;
mod pack_store;
mod run_store;
mod run_writer;
mod schedule_store;
mod sql;
mod state_store;
mod tables;
mod tenant_store;
mod wait_store;

use std::sync::Arc;

use self::backend::Database;
use crate::config::Config;
use crate::error::Result;
use crate::shutdown::Shutdown;

pub(crate) use commit::RunCommit;
pub(crate) use ledger_store::{Advance, Claim, KeyUse, LedgerStore};
pub(crate) use login_store::{LoginStore, SavedLogin};
pub(crate) use pack_store::PackStore;
pub(crate) use run_store::{History, LeaseRequest, RunStore, Standing, Takeover};
pub(crate) use run_writer::{Inserted, Parked, ParkedFor, RunWriter, StateCommit};
pub(crate) use schedule_store::{DueSchedules, ScheduleStore};
pub(crate) use sql::{Cursor, Owner, Page};
pub(crate) use state_store::StateStore;
pub(crate) use tables::activity::Minute;
pub(crate) use tables::effects::{EffectFilter, EffectStatus, StrayTask, UnknownWrites};
pub(crate) use tables::journal::{CallPlace, CallSummary, StoredEntry};
pub use tables::keys::KeyRecord;
pub(crate) use tables::keys::KeyRow;
pub(crate) use tables::login_attempts::AttemptRow;
pub(crate) use tables::logins::{LoginRow, RefreshFailure, StoredTokens};
pub(crate) use tables::oauth_clients::ClientRow;
pub use tables::packs::StoredPack;
pub(crate) use tables::pauses::PauseRow;
pub use tables::run_search::RunSearch;
pub(crate) use tables::run_search::{FoundRuns, RunFilter};
pub(crate) use tables::runs::{DueRun, NewRun, RunEnd, RunPayloads, RunRow};
pub(crate) use tables::schedules::{DueSchedule, ScheduleRow};
pub(crate) use tables::signals::Signal;
pub use tables::states::StateSummary;
pub(crate) use tables::states::{StateOwner, StateRoom};
pub(crate) use tables::tenant_changes::Editor;
pub use tables::tenant_changes::{TenantAction, TenantChange};
pub(crate) use tables::tenants::TenantRow;
pub use tables::tenants::TenantStatus;
pub use tables::usage::{DayUsage, Usage};
pub(crate) use tables::waits::ClosedWait;
pub use tenant_store::IfUnsettled;
pub(crate) use tenant_store::{ErasureStep, Put, TenantPut, TenantStore, no_such_tenant};
pub(crate) use wait_store::WaitStore;

/// The store's operations, by subject. Cloning it, or any part of it, is cheap.
#[derive(Clone)]
pub(crate) struct Store {
    pub runs: RunStore,
    /// For [`RunHandle`](crate::run_handle::RunHandle) alone.
    pub run_writer: RunWriter,
    pub ledger: LedgerStore,
    pub waits: WaitStore,
    pub packs: PackStore,
    pub logins: LoginStore,
    pub states: StateStore,
    pub schedules: ScheduleStore,
    pub tenants: TenantStore,
    database: Arc<Database>,
}

impl Store {
    /// The database is opened by the first operation.
    pub(crate) fn new(config: &Config, shutdown: Shutdown) -> Self {
        let database = Arc::new(Database::new(config));
        Self {
            runs: RunStore(database.clone()),
            run_writer: RunWriter(database.clone()),
            ledger: LedgerStore { database: database.clone(), lease: config.lease, shutdown },
            waits: WaitStore(database.clone()),
            packs: PackStore(database.clone()),
            logins: LoginStore(database.clone()),
            schedules: ScheduleStore(database.clone()),
            states: StateStore(database.clone()),
            tenants: TenantStore(database.clone()),
            database,
        }
    }

    /// False for a SQLite file that is yet to be made.
    pub(crate) fn exists(&self) -> bool {
        self.database.exists()
    }

    /// Whether any operation has opened it.
    pub(crate) fn is_open(&self) -> bool {
        self.database.is_open()
    }

    /// Opens the store, and says what and where it is.
    pub(crate) async fn describe(&self) -> Result<String> {
        self.database.describe().await
    }

    /// What the database's own settings put at risk.
    pub(crate) async fn warnings(&self) -> Result<Vec<String>> {
        self.database.warnings().await
    }

    /// Opens the store, and waits for up to `store_timeout` until it takes a commit.
    pub(crate) async fn wait_until_writable(&self) -> Result<()> {
        self.database.wait_until_writable().await
    }

    /// One try at a commit, with no patience.
    pub(crate) async fn probe(&self) -> Result<()> {
        self.database.probe().await
    }

    /// Tallies usage and purges what is past `retention`, if the store is in use.
    pub(crate) async fn purge(&self) -> Result<()> {
        self.database.purge().await
    }

    pub(crate) async fn close(&self) {
        self.database.close().await;
    }
}
