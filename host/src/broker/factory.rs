//! Makes the [`Broker`] of each run from what a host's runs share.

use std::sync::Arc;

use tokio_util::task::TaskTracker;

use super::context::RunContext;
use super::decisions::Decisions;
use super::dispatcher::Dispatcher;
use super::heritage::Heritage;
use super::live_policy::LivePolicy;
use super::observer::{Elicitor, Observers};
use super::pack_state::PackState;
use super::parking::Parking;
use super::past::{Journals, Past};
use super::planner::Planner;
use super::policy::Policy;
use super::steps::Broker;
use crate::calls::{Bounds, Writes};
use crate::config::Limits;
use crate::directory::Directory;
use crate::journal::{Precedent, Replayer, RunClock};
use crate::ledger::{ChainWrites, WriteNamer};
use crate::mcp::TraceContext;
use crate::rules::Budget;
use crate::run_handle::RunHandle;
use crate::share::{Account, Cpu, Use};
use crate::shutdown::Shutdown;
use crate::store::{LedgerStore, StateRoom, StateStore};
use crate::telemetry::Traces;
use crate::tenants::Principal;
use crate::time::Deadline;
use crate::tools::Upstreams;

pub(crate) struct BrokerFactory {
    pub directory: Arc<Directory>,
    pub traces: Traces,
    pub upstreams: Arc<Upstreams>,
    pub ledger: LedgerStore,
    pub states: StateStore,
    pub observers: Observers,
    pub elicitor: Option<Arc<dyn Elicitor>>,
    pub shutdown: Shutdown,
}

/// Whose calls a broker answers, what they may reach, and what they have been through.
pub(crate) struct BrokerSetup {
    pub run_id: String,
    /// What its keys are derived from: `run_id`, unless it is a retry.
    pub first_run_id: String,
    pub principal: Principal,
    pub limits: Limits,
    pub bounds: Bounds,
    pub parking: Parking,
    pub writes: Writes,
    pub has_throwaway_ledger: bool,
    /// The name of the pack, whose state it has.
    pub pack: String,
    /// What rules see as `pack`.
    pub pack_in_rules: String,
    /// The only servers that the pack asks for, if it lists them.
    pub pack_servers: Option<Vec<String>>,
    /// Servers that the run was given on the command line, and this resume of it was not.
    pub missing_servers: Vec<String>,
    pub trace: Option<TraceContext>,
    pub clock: RunClock,
    /// `None` for a run that has no past.
    pub past: Option<Past>,
    /// Set for a retry.
    pub heritage: Option<Heritage>,
    pub cpu: Arc<Cpu>,
    pub account: Arc<Account>,
    /// `None` if nothing of the run is to be stored.
    pub handle: Option<Arc<RunHandle>>,
}

impl BrokerFactory {
    /// The run's `wall_time` starts here.
    pub(crate) fn broker(&self, setup: BrokerSetup) -> Broker {
        let mut journals = Journals::default();
        let (replayer, waits) = match setup.past {
            Some(Past { replayer, waits, journal, charge }) => {
                journals.own = Some(journal);
                journals.charges.push(charge);
                (replayer, waits)
            }
            None => (Replayer::default(), Vec::new()),
        };
        let mut earlier_writes = ChainWrites::default();
        let mut state_history = None;
        if let Some(heritage) = setup.heritage {
            state_history = heritage.state.is_ahead().then_some(heritage.state);
            earlier_writes = heritage.writes;
            journals.earlier = heritage.journals;
            journals.charges.push(heritage.charge);
        }
        let decisions =
            Arc::new(Decisions::new(&setup.principal.tenant.name, &setup.run_id, waits));
        let policy = Arc::new(Policy {
            principal: setup.principal,
            pack: setup.pack_in_rules,
            budget: Budget::new(setup.limits.cpu_time).into(),
            pack_servers: setup.pack_servers,
            writes: setup.writes,
            keys_only_of: setup.has_throwaway_ledger.then(|| setup.first_run_id.clone()),
            max_arguments_size: setup.limits.arguments_size,
            can_wait: setup.handle.is_some(),
        });
        let planner = Planner {
            replayer,
            precedents: journals.earlier.iter().map(|_| Precedent::new()).collect(),
            namer: WriteNamer::new(
                &policy.principal.tenant.name,
                &setup.first_run_id,
                earlier_writes,
            ),
            state_history,
            is_after_failure: false,
            policy: policy.clone(),
            decisions: decisions.clone(),
        };
        let run = RunContext {
            run_id: setup.run_id,
            trace: setup.trace,
            traces: self.traces.clone(),
            wall_time: Deadline::after(setup.limits.wall_time),
            parking: setup.parking,
            handle: setup.handle,
            decisions,
            observers: self.observers.clone(),
            elicitor: self.elicitor.clone(),
            shutdown: self.shutdown.clone(),
            cpu: setup.cpu,
            step_charge: setup.account.charge(Use::Calls).into(),
        };
        let run = Arc::new(run);
        let Limits { state_keys, state_size, .. } = setup.limits;
        let state = PackState {
            run: run.clone(),
            store: self.states.clone(),
            policy: policy.clone(),
            pack: setup.pack,
            room: StateRoom { keys: state_keys as u64, size: state_size as u64 },
        };
        let dispatcher = Dispatcher {
            run,
            policy: LivePolicy::new(self.directory.clone(), policy),
            upstreams: self.upstreams.clone(),
            ledger: self.ledger.clone(),
            missing_servers: setup.missing_servers,
            writes: TaskTracker::new(),
        };
        Broker::new(planner, dispatcher, state, journals, setup.clock, setup.limits, setup.bounds)
    }
}
