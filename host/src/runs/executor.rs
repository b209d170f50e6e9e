//! [`Executor`]: runs a node in a fresh sandbox, and commits what came of it.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::config::RunConfig;
use super::labels::new_run_id;
use super::lineage::Lineage;
use super::quota::{Quota, Quotas};
use super::record::Run;
use crate::broker::{
    Broker, BrokerFactory, BrokerSetup, Event, Heritage, Observers, Parking, Past,
};
use crate::calls::{Answer, Bounds, Halt, LogLine, Request, RunError, Writes};
use crate::config::Config;
use crate::error::{Result, error};
use crate::journal::{Entry, RunClock};
use crate::json::Json;
use crate::mcp::TraceContext;
use crate::packs::{Node, Pack};
use crate::run_handle::RunHandle;
use crate::sandbox::{Services, Setup};
use crate::share::{Account, Charge, Share, Use};
use crate::shutdown::Shutdown;
use crate::store::{Parked, ParkedFor, RunEnd, Store};
use crate::telemetry::{RunFacts, Span};
use crate::tenants::{PackSource, Principal};
use crate::time::now_ms;
use crate::waits::Wait;

pub(crate) struct Executor {
    pub config: Arc<Config>,
    pub store: Store,
    pub brokers: BrokerFactory,
    pub quotas: Arc<Quotas>,
    pub observers: Observers,
    pub shutdown: Shutdown,
}

/// One execution of a run, from its start. What the run has been through before is replayed.
pub(super) struct Execution {
    pub run_id: String,
    pub principal: Principal,
    pub pack: Pack,
    pub node: String,
    pub input: Json,
    pub config: RunConfig,
    pub started_at: u64,
    pub trace: Option<TraceContext>,
    pub bounds: Bounds,
    pub is_resumed: bool,
    /// `None` for a new run.
    pub past: Option<Past>,
    pub account: Arc<Account>,
}

/// A run's place among those that its tenant has executing.
pub(super) struct Turn {
    _place: Option<OwnedSemaphorePermit>,
    quota: Arc<Quota>,
}

/// How an execution came to its end.
struct Executed {
    ending: Ending,
    log: Vec<LogLine>,
    /// For its output, until that is stored.
    charge: Charge,
    /// About what its calls take in the store.
    stored_bytes: usize,
}

enum Ending {
    Finished(Result<Json, RunError>),
    Parked(ParkedFor),
}

impl Executor {
    /// Waits until the tenant has room for one more run of this pack, unless `slot` is that room.
    pub(super) async fn turn(
        &self,
        principal: &Principal,
        pack: &Pack,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Result<Turn> {
        let quota = self.quotas.of(&principal.tenant);
        let places = pack.program().places;
        let slot = match slot.filter(|_| places == 1) {
            Some(slot) => Some(slot),
            None => self.shutdown.interrupt(quota.turn_to_execute(places)).await?,
        };
        Ok(Turn { _place: slot, quota: quota.clone() })
    }

    /// Executes a run whose lease this process holds, until it finishes or is parked.
    pub(super) async fn execute(
        self: &Arc<Self>,
        mut execution: Execution,
        turn: Turn,
        handle: &Arc<RunHandle>,
    ) -> Result<Run> {
        let facts = RunFacts {
            run_id: &execution.run_id,
            tenant: &execution.principal.tenant.name,
            pack: execution.pack.name(),
            node: &execution.node,
            is_resumed: execution.is_resumed,
        };
        let mut span =
            Span::of_run(&self.brokers.traces, execution.trace.as_ref(), facts).map(Box::new);
        execution.trace = span.as_ref().map(|span| span.context()).or(execution.trace);
        let run = self.execute_and_commit(execution, turn, handle).await;
        span.iter_mut().for_each(|span| describe(span, &run));
        run
    }

    async fn execute_and_commit(
        self: &Arc<Self>,
        execution: Execution,
        turn: Turn,
        handle: &Arc<RunHandle>,
    ) -> Result<Run> {
        let payload_bytes = execution.input.as_str().len()
            + execution.pack.component().script.as_ref().map_or(0, |it| it.size());
        let Executed { ending, log, charge: _charge, stored_bytes } =
            self.invoke_on_share(execution, &turn, Some(handle.clone())).await?;
        let log = (!log.is_empty()).then(|| Json::of(&log));
        let output = if let Ending::Finished(Ok(output)) = &ending { Some(output) } else { None };
        let result_bytes: usize = output.into_iter().chain(&log).map(|it| it.as_str().len()).sum();
        let run = self.commit(ending, log, handle).await;
        turn.quota.storage.add(Entry::OVERHEAD * 2 + payload_bytes + stored_bytes + result_bytes);
        run
    }

    async fn commit(&self, ending: Ending, log: Option<Json>, handle: &RunHandle) -> Result<Run> {
        match ending {
            Ending::Finished(outcome) => self.finish(handle, outcome, log).await,
            Ending::Parked(reason) => {
                let Parked { status, pending, wake_at } = handle.park(reason, log).await?;
                let event = wake_at
                    .map_or(Event::RunWaiting(status), |wake_at| Event::RunSleeping { wake_at });
                self.observers.notify(handle.run_id(), event);
                Ok(Run {
                    wake_at,
                    ..Run::without_outcome(handle.run_id().to_owned(), status, pending)
                })
            }
        }
    }

    /// Commits the outcome before anyone sees it.
    pub(super) async fn finish(
        &self,
        handle: &RunHandle,
        outcome: Result<Json, RunError>,
        log: Option<Json>,
    ) -> Result<Run> {
        let stored = outcome.clone().unwrap_or_else(|error| Json::of(&error));
        let run = Run::ended(handle.run_id().to_owned(), outcome);
        let status = handle.finish(RunEnd { status: run.status, outcome: stored, log }).await?;
        if !status.has_ended() {
            self.observers.notify(&run.run_id, Event::RunWaiting(status));
            return Ok(Run::without_outcome(run.run_id, status, Vec::new()));
        }
        self.observers.notify(&run.run_id, Event::RunFinished(run.status));
        Ok(run)
    }

    /// Executes a run against a closed journal. Nothing is sent or stored.
    pub(super) async fn replay(self: &Arc<Self>, execution: Execution, turn: Turn) -> Result<Run> {
        let run_id = execution.run_id.clone();
        match self.invoke_on_share(execution, &turn, None).await?.ending {
            Ending::Finished(outcome) => Ok(Run::ended(run_id, outcome)),
            Ending::Parked(_) => Err(error!(Internal, "a replay makes no call that could wait")),
        }
    }

    /// One call, on the same path as a pack's. It is no run, and has no journal.
    pub(crate) async fn call(
        &self,
        principal: Principal,
        request: Request,
        writes: Writes,
    ) -> Result<Answer> {
        let share = self.quotas.of(&principal.tenant).share.clone();
        let run_id = new_run_id(&principal.tenant);
        let broker = self.brokers.broker(BrokerSetup {
            first_run_id: run_id.clone(),
            run_id,
            limits: principal.tenant.limits,
            bounds: Bounds::default(),
            parking: Parking {
                park_after: None,
                lifetime: principal.tenant.limits.lifetime,
                started_at: now_ms(),
            },
            pack: String::new(),
            pack_in_rules: String::new(),
            principal,
            writes,
            has_throwaway_ledger: false,
            pack_servers: None,
            missing_servers: Vec::new(),
            trace: None,
            clock: RunClock::new(now_ms(), false),
            past: None,
            heritage: None,
            cpu: share.cpu.clone(),
            // A call has no journal to go on from, so its answer must never be refused.
            account: share.memory.unrefusable_account(),
            handle: None,
        });
        let mut step = broker.step(vec![request], Vec::new());
        let answers = match self.shutdown.interrupt(&mut step).await {
            Ok(answers) => answers,
            // A write in flight is seen through, since nothing else would show its answer.
            Err(_) if broker.has_writes_in_flight() => step.await,
            Err(_) => return Err(error!(Stopped, "the call was interrupted")),
        };
        match answers {
            Ok(mut answers) => {
                answers.pop().ok_or_else(|| error!(Internal, "the call went unanswered"))
            }
            Err(Halt::HostError(why)) => Err(why),
            Err(Halt::Waiting(_) | Halt::Sleeping(_)) => {
                Err(error!(Internal, "a direct call has nothing to wait for"))
            }
            Err(Halt::Failed(why)) => Err(error!(Invalid, "{}", why.message)),
        }
    }

    async fn invoke_on_share(
        self: &Arc<Self>,
        execution: Execution,
        turn: &Turn,
        handle: Option<Arc<RunHandle>>,
    ) -> Result<Executed> {
        let executor = self.clone();
        let share = turn.quota.share.clone();
        turn.quota
            .share
            .cpu
            .run(async move { executor.invoke(execution, &share, handle).await })
            .await
    }

    async fn invoke(
        &self,
        execution: Execution,
        share: &Share,
        handle: Option<Arc<RunHandle>>,
    ) -> Result<Executed> {
        let Execution {
            run_id, principal, pack, input, config, bounds, is_resumed, account, ..
        } = execution;
        let node = pack.node(Some(&execution.node))?;
        share.cpu.expect(input.as_str().len()).await;

        // A replay makes no call, so it needs nothing of the runs before it.
        let heritage = match config.lineage.as_ref().filter(|_| handle.is_some()) {
            Some(lineage) => self.heritage(&principal, lineage, &account).await.map(Some),
            None => Ok(None),
        };
        let heritage = match heritage {
            Err(Halt::Failed(error)) => {
                let ending = Ending::Finished(Err(error));
                return Ok(Executed {
                    ending,
                    log: Vec::new(),
                    charge: account.charge(Use::Calls),
                    stored_bytes: 0,
                });
            }
            read => read.map_err(Halt::into_error)?,
        };
        let (first_run_id, started_at) = match &config.lineage {
            Some(lineage) => (lineage.first_run_id.clone(), lineage.first_started_at),
            None => (run_id.clone(), execution.started_at),
        };
        // A retry's clock may be days behind, and says nothing of how long it has slept.
        let shortens_sleep = is_resumed && config.lineage.is_none();

        let cpu_meter = handle.as_ref().map(|handle| handle.cpu_meter.clone()).unwrap_or_default();
        let owner_of_state = config.lineage.as_ref().map_or(pack.name(), |it| &it.first_pack);
        let pack_in_rules = if pack.source() == PackSource::Submitted { "" } else { pack.name() };
        let broker_setup = BrokerSetup {
            run_id: run_id.clone(),
            first_run_id: first_run_id.clone(),
            limits: config.limits,
            bounds,
            parking: Parking {
                park_after: Some(self.config.park_after),
                lifetime: config.limits.lifetime,
                started_at: execution.started_at,
            },
            writes: config.writes,
            has_throwaway_ledger: config.has_throwaway_ledger,
            pack: owner_of_state.to_owned(),
            pack_in_rules: pack_in_rules.to_owned(),
            pack_servers: pack.servers().map(<[_]>::to_vec),
            missing_servers: config.missing_servers(&self.config, &principal.tenant),
            principal,
            trace: execution.trace,
            clock: RunClock::new(started_at, shortens_sleep),
            past: execution.past,
            heritage,
            cpu: share.cpu.clone(),
            account: account.clone(),
            handle,
        };
        let broker = Arc::new(self.brokers.broker(broker_setup));
        self.observers.notify(&run_id, Event::RunStarted { resumed: is_resumed });
        let setup = Setup {
            services: broker.clone(),
            run_id: first_run_id,
            settings: config.settings,
            seed: config.seed,
            limits: config.limits,
            wall_time: broker.wall_time(),
            cpu_meter,
            cpu: share.cpu.clone(),
            account: account.clone(),
        };
        let age = || now_ms().saturating_sub(execution.started_at);
        let invoke = Box::pin(pack.program().invoke(setup, node.name(), &input));
        let invoke = self.shutdown.interrupt(invoke);
        let invoked = tokio::select! {
            biased;
            error = until_timeout(bounds, age) => Ok(Err(error.into())),
            invoked = invoke => invoked,
        };

        let mut charge = account.charge(Use::Calls);
        let ending = match invoked.unwrap_or_else(|stopped| Err(stopped.into())) {
            Ok(output) => {
                let size = output.as_str().len();
                charge.set(size);
                Ending::Finished(share.cpu.check(size, check_output(&broker, node, output)).await)
            }
            Err(Halt::Failed(error)) => Ending::Finished(Err(error)),
            // A parked run wakes at its timeout at the latest, and then fails.
            Err(Halt::Waiting(waits)) => {
                let left = bounds.time_left(age());
                let shortened = |wait: Wait| Wait { timeout: wait.timeout.min(left), ..wait };
                Ending::Parked(ParkedFor::Waits(waits.into_iter().map(shortened).collect()))
            }
            Err(Halt::Sleeping(underway)) => {
                Ending::Parked(ParkedFor::Sleep(underway.time_left().min(bounds.time_left(age()))))
            }
            Err(Halt::HostError(why)) => {
                // The lease is kept until these are recorded, or a resume would take them for lost.
                broker.drain_writes().await;
                return Err(why);
            }
        };
        Ok(Executed { ending, log: broker.take_log(), charge, stored_bytes: broker.stored_bytes() })
    }

    /// Without all the runs before it, a retry could not tell what was written.
    async fn heritage(
        &self,
        principal: &Principal,
        lineage: &Lineage,
        account: &Arc<Account>,
    ) -> Result<Heritage, Halt> {
        let Some(runs) = lineage.read_earlier_runs(&self.store, &principal.tenant.name).await?
        else {
            let message =
                "a run that this one continues was purged, with what it wrote; start a new run";
            return Err(RunError::new("retry_conflict", message).into());
        };
        Heritage::read(&self.store, runs, account).await
    }
}

fn describe(span: &mut Span, run: &Result<Run>) {
    match run {
        Ok(run) => {
            span.set("packhost.run.status", run.status.as_str());
            run.error.iter().for_each(|error| span.fail_run(&error.code));
        }
        Err(why) => span.fail(why.code()),
    }
}

/// Never ends for a run that has no timeout.
async fn until_timeout(bounds: Bounds, age: impl Fn() -> u64) -> RunError {
    if bounds.timeout_ms.is_none() {
        return std::future::pending().await;
    }
    loop {
        if let Err(error) = bounds.check_age(age()) {
            return error;
        }
        tokio::time::sleep(bounds.time_left(age())).await;
    }
}

async fn check_output(broker: &Broker, node: &Node, output: Json) -> Result<Json, RunError> {
    broker.check_ended()?;
    let invalid = |why| {
        RunError::new("validation_error", format!("the node's output fails its own schema {why}"))
    };
    node.check_output(&output).await.map_err(invalid)?;
    Ok(output)
}
