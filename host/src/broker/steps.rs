//! [`Broker`]: answers a run's requests, step by step.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tracing::Instrument;

use super::context::{Dispatched, RunContext};
use super::dispatcher::Dispatcher;
use super::gathered::{Answered, Gathered};
use super::naming::{Misnamed, name_exactly};
use super::observer::{AnswerSource, Event};
use super::pack_state::PackState;
use super::past::{Journals, StoredJournal};
use super::planner::{LiveCall, Plan, PlannedCall, Planner};
use super::policy::Policy;
use crate::calls::{
    Answer, Bounds, CallError, Halt, Level, LogLine, Request, RunError, Underway, answer_size,
    is_tool_error,
};
use crate::config::Limits;
use crate::error::Result;
use crate::journal::{Entry, Negotiation, Recorded, Replayer, RunClock, Summary};
use crate::json::Json;
use crate::sandbox::Services;
use crate::sync::lock;
use crate::text::shorten;
use crate::time::{Deadline, millis, now_ms};
use crate::tools::mcp_tool_id;

/// How many calls of one batch are in flight at once.
const BATCH_WIDTH: usize = 64;
/// A request is held as it was made, as it is journaled, as checked JSON, and as it is sent.
const COPIES_OF_REQUEST: usize = 4;
/// Rules work this many times as long on arguments as all other checks do.
const WEIGHT_OF_RULES: usize = 16;
/// Before a sleep this long, the journal is made durable.
const LONG_SLEEP_MS: u64 = 100;

/// All that one running pack can reach. A step is one call, or the calls of one batch.
pub(crate) struct Broker {
    run: Arc<RunContext>,
    dispatcher: Dispatcher,
    pack_state: PackState,
    journals: Journals,
    limits: Limits,
    bounds: Bounds,
    state: Mutex<State>,
}

struct State {
    planner: Planner,
    clock: RunClock,
    calls: usize,
    tool_calls: u64,
    /// The long sleeps, and the waits of its own, that the run has asked for.
    parks: usize,
    journal_bytes: usize,
    /// Those that the journal has been told of.
    negotiations: HashSet<Negotiation>,
    log: Vec<LogLine>,
}

#[async_trait::async_trait]
impl Services for Broker {
    async fn step(
        &self,
        mut requests: Vec<Request>,
        by_name: Vec<usize>,
    ) -> Result<Vec<Answer>, Halt> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let policy = self.dispatcher.policy.latest().await?;
        self.admit(&requests, &policy).await?;
        lock(&self.state).planner.policy = policy;
        self.read_journals().await?;
        let misnamed = match by_name.is_empty() {
            true => Misnamed::new(),
            false => Box::pin(self.resolve_names(&mut requests, by_name)).await?,
        };
        let calls = self.plan(requests, misnamed)?;
        self.flush_journal_before(&calls).await?;
        let mut gathered = Gathered::new(calls.len(), self.limits.memory);
        match &calls[..] {
            [only] => gathered.add(0, self.answer(only).await)?,
            batch => Box::pin(self.answer_batch(batch, &mut gathered)).await?,
        }
        self.end_step(calls, &gathered)?;
        // The journal is charged for them from here on, and the sandbox for its own copies.
        lock(&self.run.step_charge).set(0);
        gathered.into_answers()
    }

    fn now_ms(&self) -> u64 {
        lock(&self.state).clock.now()
    }

    fn log(&self, level: Level, message: &str) {
        let is_repeat = lock(&self.state).planner.replayer.is_repeating();
        if !is_repeat {
            self.run.notify(Event::Log { level, message });
        }
        lock(&self.state).log.push(LogLine { level, message: message.to_owned() });
    }
}

impl Broker {
    pub(super) fn new(
        planner: Planner,
        dispatcher: Dispatcher,
        pack_state: PackState,
        journals: Journals,
        clock: RunClock,
        limits: Limits,
        bounds: Bounds,
    ) -> Self {
        let state = State {
            planner,
            clock,
            calls: 0,
            tool_calls: 0,
            parks: 0,
            journal_bytes: 0,
            negotiations: HashSet::new(),
            log: Vec::new(),
        };
        Self {
            run: dispatcher.run.clone(),
            dispatcher,
            pack_state,
            journals,
            limits,
            bounds,
            state: Mutex::new(state),
        }
    }

    /// The run's `wall_time`, which stands still while it waits for the store or a person.
    pub(crate) fn wall_time(&self) -> Deadline {
        self.run.wall_time.clone()
    }

    /// About what its requests and answers take in the store.
    pub(crate) fn stored_bytes(&self) -> usize {
        let state = lock(&self.state);
        2 * state.journal_bytes + state.calls * Entry::OVERHEAD
    }

    pub(crate) fn take_log(&self) -> Vec<LogLine> {
        std::mem::take(&mut lock(&self.state).log)
    }

    /// Fails if the pack has ended short of where its journal does.
    pub(crate) fn check_ended(&self) -> Result<(), RunError> {
        lock(&self.state).planner.replayer.check_ended()
    }

    pub(crate) fn has_writes_in_flight(&self) -> bool {
        !self.dispatcher.writes.is_empty()
    }

    /// Waits until every write in flight is recorded.
    pub(crate) async fn drain_writes(&self) {
        self.dispatcher.writes.close();
        self.dispatcher.writes.wait().await;
    }

    /// Counts and charges a step's requests, before anything is done with them.
    async fn admit(&self, requests: &[Request], policy: &Policy) -> Result<(), Halt> {
        let is_park = |request: &&Request| match request {
            Request::Sleep { ms } => self.run.parking.parks_for(Duration::from_millis(*ms)),
            other => matches!(other, Request::Interrupt(_)),
        };
        let (calls, parks) = {
            let mut state = lock(&self.state);
            state.calls += requests.len();
            state.parks += requests.iter().filter(is_park).count();
            let tool_calls = requests.iter().filter(|it| matches!(it, Request::CallTool(_)));
            state.tool_calls += tool_calls.count() as u64;
            self.bounds.check_tool_calls(state.tool_calls)?;
            (state.calls, state.parks)
        };
        if parks > self.limits.parks {
            let what = format!(
                "slept or waited more than {} times, and is executed again after each, so a job with no end needs a schedule",
                self.limits.parks
            );
            return Err(RunError::over_limit("sandbox_invocation_error", "parks", what).into());
        }
        if calls > self.limits.calls {
            let what = format!("made more than {} calls", self.limits.calls);
            return Err(RunError::over_limit("sandbox_invocation_error", "calls", what).into());
        }
        // One that is too large is refused, and not copied.
        let copies = |size| if size > self.limits.arguments_size { 1 } else { COPIES_OF_REQUEST };
        let sizes = requests.iter().map(Request::size);
        let bytes = sizes.map(|size| size * copies(size) + Entry::OVERHEAD).sum();
        lock(&self.run.step_charge).try_add(bytes)?;
        let has_rules = requests.iter().any(|request| policy.has_rules_for(request));
        self.run.cpu.expect(if has_rules { bytes * WEIGHT_OF_RULES } else { bytes }).await;
        Ok(())
    }

    /// Reads as much of each journal as the next step needs.
    async fn read_journals(&self) -> Result<(), Halt> {
        if let Some(own) = &self.journals.own {
            self.read_journal(own, |planner| &mut planner.replayer).await?;
        }
        for (index, earlier) in self.journals.earlier.iter().enumerate() {
            self.read_journal(earlier, |planner| &mut planner.precedents[index].journal).await?;
        }
        Ok(())
    }

    async fn read_journal(
        &self,
        journal: &StoredJournal,
        reader: impl Fn(&mut Planner) -> &mut Replayer,
    ) -> Result<(), Halt> {
        loop {
            let wanted = reader(&mut lock(&self.state).planner).wanted();
            let Some(from) = wanted else { return Ok(()) };
            let page = self.run.wall_time.excluding(journal.page(from)).await?;
            reader(&mut lock(&self.state).planner).extend(page.rows, page.has_more);
        }
    }

    /// Gives the calls in these slots their exact names: from the journal, and else from listings.
    async fn resolve_names(
        &self,
        requests: &mut [Request],
        slots: Vec<usize>,
    ) -> Result<Misnamed, Halt> {
        let mut unresolved = BTreeSet::from_iter(slots);
        lock(&self.state).planner.name_from_journals(requests, &mut unresolved)?;
        let calls = requests.iter_mut().enumerate().filter_map(|(slot, request)| match request {
            Request::CallTool(call) if unresolved.contains(&slot) => Some((slot, call)),
            _ => None,
        });
        let Dispatcher { policy, upstreams, .. } = &self.dispatcher;
        let named = name_exactly(calls.collect(), &policy.last(), upstreams).await;
        // The run waits before the step is journaled, since the journal would fix its names.
        let step = lock(&self.state).planner.replayer.next_step();
        let wait = |(slot, how): &(usize, String)| {
            let request = &requests[*slot];
            self.dispatcher.login_wait(request, &Entry::refused(step, *slot as u64, request), how)
        };
        let waits: Vec<_> = named.lacking_login.iter().filter_map(wait).collect();
        if waits.is_empty() { Ok(named.misnamed) } else { Err(Halt::Waiting(waits)) }
    }

    fn plan(&self, requests: Vec<Request>, misnamed: Misnamed) -> Result<Vec<PlannedCall>, Halt> {
        let planner = &mut lock(&self.state).planner;
        let calls = planner.plan(requests, misnamed)?;
        if let Some(own) = &self.journals.own {
            own.keep(planner.replayer.size());
        }
        for (earlier, precedent) in self.journals.earlier.iter().zip(&planner.precedents) {
            earlier.keep(precedent.journal.size());
        }
        Ok(calls)
    }

    /// A lone write needs no flush, since its claim carries the journal.
    async fn flush_journal_before(&self, calls: &[PlannedCall]) -> Result<()> {
        let Some(handle) = &self.run.handle else { return Ok(()) };
        let writes = calls.iter().filter_map(PlannedCall::intent).count();
        // Parking carries it too.
        let is_long_sleep = matches!(calls[0].plan, Plan::Sleep { ms }
            if ms >= LONG_SLEEP_MS && !self.run.parking.parks_for(Duration::from_millis(ms)));
        // Each claim of a batch would otherwise carry the whole buffer.
        if writes > 1 || is_long_sleep || handle.needs_flush() {
            self.run.wall_time.excluding(handle.flush()).await?;
        } else if writes == 0 {
            handle.flush_in_background(&self.run.shutdown);
        }
        Ok(())
    }

    /// Calls with one key take turns, and none follows one that waits for a person.
    async fn answer_batch(
        &self,
        calls: &[PlannedCall],
        gathered: &mut Gathered,
    ) -> Result<(), Halt> {
        let mut last_with_key = HashMap::new();
        let mut followers = vec![None; calls.len()];
        let mut turn = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            match call.intent().and_then(|intent| last_with_key.insert(&intent.effect_id, index)) {
                Some(earlier) => followers[earlier] = Some(index),
                None => turn.push(index),
            }
        }
        while !turn.is_empty() {
            let answer = |index: usize| async move { (index, self.answer(&calls[index]).await) };
            let mut pending =
                stream::iter(std::mem::take(&mut turn)).map(answer).buffer_unordered(BATCH_WIDTH);
            while let Some((index, outcome)) = pending.next().await {
                turn.extend(followers[index].filter(|_| outcome.is_ok()));
                gathered.add(index, outcome)?;
            }
        }
        Ok(())
    }

    async fn answer(&self, planned: &PlannedCall) -> Result<Answered, Halt> {
        let request = &planned.request;
        let start = Instant::now();
        if !matches!(planned.plan, Plan::Replay(_) | Plan::Inherit(_)) {
            self.run.notify(Event::CallStarted(request));
        }
        let Dispatched { answer, source } = match &planned.plan {
            Plan::Replay(recorded) | Plan::Inherit(recorded) => {
                Dispatched { answer: recorded.answer.clone(), source: AnswerSource::Journal }
            }
            Plan::Sleep { ms } => {
                self.sleep(*ms, &planned.entry).await?;
                Dispatched::live(Ok(Value::Null.into()))
            }
            Plan::Interrupt(interrupt) => {
                Dispatched::live(Box::pin(interrupt.answer(&self.run, &planned.entry)).await?)
            }
            Plan::State(plan) => Dispatched::live(
                Box::pin(self.pack_state.answer(plan, &planned.entry, self.now_ms())).await?,
            ),
            Plan::Known(answer) => Dispatched::live(answer.clone()),
            Plan::Dispatch(call) => {
                self.dispatcher.dispatch(planned, call).instrument(call_span(planned)).await?
            }
        };
        let took = match &planned.plan {
            Plan::Replay(recorded) | Plan::Inherit(recorded) => recorded.took,
            Plan::Sleep { ms } => start.elapsed().max(Duration::from_millis(*ms)),
            _ => start.elapsed(),
        };
        lock(&self.run.step_charge).try_add(answer_size(&answer))?;
        self.run.notify(Event::CallFinished { request, answer: &answer, source, took });
        Ok(Answered { answer, took })
    }

    /// The journal has when a sleep ends, once the run has been parked for it.
    async fn sleep(&self, ms: u64, entry: &Entry) -> Result<(), Halt> {
        let RunContext { parking, shutdown, .. } = &*self.run;
        let left = Duration::from_millis(lock(&self.state).clock.left_of_sleep(ms, now_ms()));
        if let Some(underway) = &entry.underway {
            return self.run.wall_time.excluding(parking.wait_or_park(underway, shutdown)).await;
        }
        if !parking.parks_for(left) {
            Deadline::after(left).passed().await;
            return Ok(());
        }
        let underway = Underway::default().delayed_by(left);
        parking.check_lifetime(underway.wake_at)?;
        Err(Halt::Sleeping(underway.into()))
    }

    /// Moves the clock, and journals what is new. A call that waits is journaled with no answer.
    fn end_step(&self, calls: Vec<PlannedCall>, gathered: &Gathered) -> Result<(), Halt> {
        let mut state = lock(&self.state);
        move_clock(&mut state.clock, &calls);

        state.journal_bytes += gathered.answer_bytes;
        state.journal_bytes += calls.iter().map(|call| call.entry.size()).sum::<usize>();
        if state.journal_bytes > self.limits.journal_size {
            let what = "sent and received too many bytes";
            return Err(
                RunError::over_limit("sandbox_invocation_error", "journal_size", what).into()
            );
        }

        let mut answered_writes = Vec::new();
        let mut entries = Vec::new();
        for (index, (PlannedCall { request, mut entry, plan, .. }, answered)) in
            calls.into_iter().zip(&gathered.answers).enumerate()
        {
            if let (Request::State(request), Some(answered)) = (&request, answered) {
                state.planner.observe_state(request, &answered.answer);
            }
            if let Some(Answered { answer: Ok(_) | Err(CallError::Mcp(_)), .. }) = answered {
                answered_writes.extend(entry.effect_id.clone());
            }
            if !plan.is_journaled() {
                let is_live_read = matches!(plan, Plan::Dispatch(LiveCall { intent: None, .. }));
                let record = |answered| self.record(&mut state, &request, answered, is_live_read);
                entry.recorded = answered.as_ref().map(record);
                entry.underway = gathered.sleeping.get(&index).cloned();
                entries.push(entry);
            }
        }
        state.planner.end_step(answered_writes);
        if let Some(handle) = &self.run.handle {
            handle.record(entries);
        }
        Ok(())
    }

    fn record(
        &self,
        state: &mut State,
        request: &Request,
        answered: &Answered,
        is_live_read: bool,
    ) -> Recorded {
        let Answered { answer, took } = answered;
        let tool_id = match request {
            Request::CallTool(call) => {
                Some(mcp_tool_id(&shorten(&call.server_id, 512), &shorten(&call.name, 256)))
            }
            _ => None,
        };
        let failed = match answer {
            Ok(result) => tool_id.is_some() && is_tool_error(result),
            Err(_) => true,
        };
        let negotiation = self
            .dispatcher
            .negotiation(request, answer)
            .filter(|found| !state.negotiations.contains(found));
        state.negotiations.extend(negotiation.clone());
        let was_served =
            is_live_read && tool_id.is_some() && matches!(answer, Ok(_) | Err(CallError::Mcp(_)));
        let summary = Summary { tool_id, failed, took_ms: millis(*took), negotiation };
        Recorded {
            answer: answer.clone(),
            clock: state.clock.now(),
            took: *took,
            summary: Json::of(&summary),
            was_served,
        }
    }
}

fn move_clock(clock: &mut RunClock, calls: &[PlannedCall]) {
    let mut recorded = None;
    let mut is_live = false;
    let mut slept = 0;
    for call in calls {
        match &call.plan {
            Plan::Replay(replayed) => recorded = recorded.max(Some(replayed.clock)),
            Plan::Sleep { ms } => {
                is_live = true;
                slept = *ms;
            }
            Plan::Dispatch(_) | Plan::Interrupt(_) | Plan::Inherit(_) => is_live = true,
            // A change of the state is journaled with its commit, and so with the time before it.
            Plan::State(_) | Plan::Known(_) => return,
        }
    }
    let earlier = calls.iter().try_fold(0, |latest, call| Some(call.earlier_clock?.max(latest)));
    match (recorded, earlier) {
        (Some(recorded), _) if !is_live => clock.end_replayed_step(recorded),
        (None, Some(earlier)) => clock.end_inherited_step(earlier),
        _ => clock.end_live_step(recorded, slept, now_ms()),
    }
}

/// It names the call, and holds no arguments.
fn call_span(call: &PlannedCall) -> tracing::Span {
    let tool = match &call.request {
        Request::CallTool(tool) => Some(shorten(&tool.name, 128)),
        _ => None,
    };
    tracing::info_span!(
        "call",
        step = call.entry.step,
        server = call.request.server_id().map(|id| shorten(id, 128)).as_deref(),
        tool = tool.as_deref(),
        effect = call.entry.effect_id,
    )
}
