//! One run's calls, step by step: from its journal where that has them, and otherwise live.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::stream;
use futures_util::stream::StreamExt;
use tokio_util::task::TaskTracker;

use super::Broker;
use super::admission::admit_tool;
use super::gathered::Gathered;
use super::journal::Journal;
use super::observer::{AnswerSource, CallListener, Event};
use super::plan::Slot;
use super::read::answer_of;
use super::summary::Negotiation;
use crate::calls::{Answer, CallError, Halt, Request, RunError, ToolCall, Writes};
use crate::config::{Elicitation, Limits, Server};
use crate::effects::DerivedKeys;
use crate::error::{Result, error};
use crate::json::Json;
use crate::mcp::Operation;
use crate::store::{Entry, Recorded};
use crate::sync::lock;
use crate::tenants::Tenant;
use crate::time::{Deadline, now_ms};

/// How many calls of one batch are in flight at once.
const BATCH_WIDTH: usize = 64;
/// Before a sleep this long, the journal is made durable.
const LONG_SLEEP: Duration = Duration::from_millis(100);

/// Whose calls these are, and what they may reach.
pub(crate) struct Caller0 {
    pub run_id: String,
    pub tenant: Arc<Tenant>,
    pub limits: Limits,
    /// The only servers that the pack asks for.
    pub servers: Option<Vec<String>>,
    /// Servers that the run was given on the command line, and this resume of it was not.
    pub missing_servers: Vec<String>,
    /// The W3C trace that the run is part of.
    pub traceparent: Option<String>,
    pub writes: Writes,
    pub started_at: u64,
    pub resumed: bool,
}

pub(crate) struct Session {
    pub(super) broker: Arc<Broker>,
    pub scope: Caller0,
    /// `None` for a direct call, which is no run.
    pub journal: Option<Arc<Journal>>,
    pub wall_time: Deadline,
    /// This session's writes in flight.
    pub writes: TaskTracker,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub step: u64,
    clock: u64,
    pub calls: usize,
    bytes: usize,
    pub keys: DerivedKeys,
    /// No step has been live since the run was resumed.
    catching_up: bool,
    /// The negotiations that the journal has been told of.
    noted: Vec<Negotiation>,
}

impl Session {
    pub(crate) fn new(broker: Arc<Broker>, scope: Caller0, journal: Option<Arc<Journal>>) -> Self {
        let keys = DerivedKeys::new(&scope.tenant.name, &scope.run_id);
        let state = State {
            step: 0,
            clock: scope.started_at,
            calls: 0,
            bytes: 0,
            keys,
            catching_up: scope.resumed,
            noted: Vec::new(),
        };
        let wall_time = Deadline::after(scope.limits.wall_time);
        Self {
            broker,
            scope,
            journal,
            wall_time,
            writes: TaskTracker::new(),
            state: Mutex::new(state),
        }
    }

    /// The run's clock, which moves only from step to step.
    pub(crate) fn now_ms(&self) -> u64 {
        lock(&self.state).clock
    }

    pub(crate) fn notify(&self, event: Event<'_>) {
        self.broker.notify(&self.scope.run_id, event);
    }

    /// Answers one call, or the calls of one batch, in order.
    pub(crate) async fn step(&self, requests: Vec<Request>) -> Result<Vec<Answer>, Halt> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let slots = self.plan(requests)?;
        if let Some(journal) = &self.journal {
            // Each claim of a batch would otherwise carry the whole buffer.
            let writes = slots.iter().filter(|slot| slot.intent.is_some()).count();
            let long_sleep = matches!(slots[0].request, Request::Sleep { ms } if Duration::from_millis(ms) >= LONG_SLEEP);
            if writes > 1 || long_sleep || journal.is_due() {
                self.wall_time.excluding(journal.flush()).await?;
            } else if writes == 0 {
                journal.flush_ahead(&self.broker.tasks);
            }
        }
        let mut gathered = Gathered::new(slots.len());
        if let [only] = &slots[..] {
            gathered.add(0, self.answer(only).await, self.scope.limits.memory)?;
        } else {
            Box::pin(self.answer_batch(&slots, &mut gathered)).await?;
        }
        let Gathered { answers, bytes, mut waits, .. } = gathered;
        let answers = self.conclude(slots, answers, bytes)?;
        waits.sort_by_key(|wait| wait.slot);
        if waits.is_empty() { Ok(answers) } else { Err(Halt::Waiting(waits)) }
    }

    /// Calls with one key take turns, and none follows one that waits for a person.
    async fn answer_batch(&self, slots: &[Slot], gathered: &mut Gathered) -> Result<(), Halt> {
        let mut by_effect = HashMap::new();
        let (mut turn, mut followers) = (Vec::new(), vec![None; slots.len()]);
        for (index, slot) in slots.iter().enumerate() {
            match slot.intent.as_ref().and_then(|intent| by_effect.insert(&intent.effect_id, index))
            {
                Some(earlier) => followers[earlier] = Some(index),
                None => turn.push(index),
            }
        }
        while !turn.is_empty() {
            let answer = |index: usize| async move { (index, self.answer(&slots[index]).await) };
            let mut pending =
                stream::iter(std::mem::take(&mut turn)).map(answer).buffer_unordered(BATCH_WIDTH);
            while let Some((index, answered)) = pending.next().await {
                turn.extend(followers[index].filter(|_| answered.is_ok()));
                gathered.add(index, answered, self.scope.limits.memory)?;
            }
        }
        Ok(())
    }

    async fn answer(&self, slot: &Slot) -> Result<(Answer, Duration), Halt> {
        let (request, start) = (&slot.request, Instant::now());
        let (answer, source, took) = match &slot.entry.recorded {
            Some(recorded) => (recorded.answer.clone(), AnswerSource::Journal, recorded.took),
            None => {
                self.notify(Event::CallStarted(request));
                let (answer, source) = self.answer_anew(slot).await?;
                let answer = self.unless_left_between_rounds(slot, answer).await?;
                self.await_reconciliation(slot, &answer)?;
                (answer, source, start.elapsed())
            }
        };
        self.notify(Event::CallFinished { request, answer: &answer, source, took });
        Ok((answer, took))
    }

    async fn answer_anew(&self, slot: &Slot) -> Result<(Answer, AnswerSource), Halt> {
        // The ledger comes before today's grants: the run may have sent this already.
        if let Some(intent) =
            slot.intent.as_ref().filter(|_| slot.is_stored && !self.was_declined(slot))
            && let Some(answer) = self.recall(intent).await?
        {
            return Ok((answer, AnswerSource::Ledger));
        }
        self.require_ad_hoc_server(&slot.request)?;
        let answer = match &slot.request {
            Request::CallTool(call) => return self.call_tool(call, slot).await,
            Request::ListTools { server_id, cursor } => {
                answer_of(self.list_tools(server_id, cursor.as_deref(), slot).await)?
            }
            Request::ReadResource { server_id, uri } => {
                answer_of(self.read_resource(server_id, uri, slot).await)?
            }
            Request::ServerHealth { server_id } => self.server_health(server_id).await,
            Request::Sleep { ms } => self.sleep(*ms).await,
        };
        Ok((answer, AnswerSource::Live))
    }

    async fn call_tool(
        &self,
        call: &ToolCall,
        slot: &Slot,
    ) -> Result<(Answer, AnswerSource), Halt> {
        let admitted = async {
            let grant = self.grant(&call.server_id)?;
            let arguments = slot.arguments.clone().unwrap_or_else(|| Ok(Json::empty_object()))?;
            let upstream = self.upstream(grant);
            let pinned = admit_tool(grant, &upstream, &call.name, &arguments).await?;
            Ok((upstream, arguments, pinned))
        };
        let (upstream, arguments, pinned) = match admitted.await {
            Ok(admitted) => admitted,
            Err(rejected) => return Ok((Err(rejected), AnswerSource::Live)),
        };
        if let Some(answered) = self.withhold(&upstream.client.server, call, slot).await? {
            return Ok(answered);
        } else if let Some(intent) = &slot.intent {
            return Box::pin(self.write(upstream, intent, pinned, slot)).await;
        }
        let operation = Operation::CallTool { name: call.name.clone(), arguments };
        Ok((
            answer_of(self.read(&upstream, operation, pinned.as_ref(), slot).await)?,
            AnswerSource::Live,
        ))
    }

    /// A rejection says that nothing happened, which is not so of a write that the run began earlier.
    async fn unless_left_between_rounds(&self, slot: &Slot, answer: Answer) -> Result<Answer> {
        let Some(intent) = slot.intent.as_ref().filter(|_| slot.is_stored && answer.is_err())
        else {
            return Ok(answer);
        };
        let abandoned =
            self.wall_time.excluding(self.broker.ledger.abandon_round(intent, &self.scope.run_id));
        Ok(abandoned.await?.unwrap_or(answer))
    }

    /// A forgotten flag must not fail a resumed run for good, or send its writes elsewhere.
    fn require_ad_hoc_server(&self, request: &Request) -> Result<()> {
        match request
            .server_id()
            .filter(|id| self.scope.missing_servers.iter().any(|missing| missing == id))
        {
            Some(id) => Err(error!(
                Config,
                "the run was given server `{id}` on the command line; pass the same --server or --mcp-config again"
            )),
            None => Ok(()),
        }
    }

    /// The sleep that a crash interrupted lasts only for what was left of it.
    async fn sleep(&self, ms: u64) -> Answer {
        let (clock, catching_up) = (self.now_ms(), lock(&self.state).catching_up);
        let left = if catching_up {
            clock.saturating_add(ms).saturating_sub(now_ms()).min(ms)
        } else {
            ms
        };
        tokio::time::sleep(Duration::from_millis(left)).await;
        Ok(serde_json::Value::Null.into())
    }

    /// Gives the step its clock value, and buffers what is new for the journal. A call that
    /// waits has no answer, and is journaled as an intent.
    fn conclude(
        &self,
        slots: Vec<Slot>,
        answers: Vec<Option<(Answer, Duration)>>,
        answer_bytes: usize,
    ) -> Result<Vec<Answer>, Halt> {
        let mut state = lock(&self.state);
        let recorded_clock =
            slots.iter().filter_map(|slot| Some(slot.entry.recorded.as_ref()?.clock)).max();
        let slept = if let Request::Sleep { ms } = slots[0].request { ms } else { 0 };
        let is_live = slots.iter().any(|slot| slot.entry.recorded.is_none());
        state.clock = match recorded_clock {
            Some(clock) if !is_live => clock,
            // The rest of a batch that waited comes after its first part, in time and in its events.
            Some(clock) => now_ms().max(clock + 1),
            None => now_ms().max(state.clock.saturating_add(slept)),
        };
        state.catching_up &= !is_live;
        state.step += 1;
        let bytes = answer_bytes
            + slots.iter().map(|slot| slot.entry.request.as_str().len()).sum::<usize>();
        state.bytes += bytes;
        if state.bytes > self.scope.limits.journal_size {
            return Err(RunError::over_limit(
                "sandbox_invocation_error",
                "journal_size",
                "sent and received too many bytes",
            )
            .into());
        }
        let answered = slots
            .iter()
            .zip(&answers)
            .filter(|(_, answer)| matches!(answer, Some((Ok(_) | Err(CallError::Mcp(_)), _))));
        state.keys.end_step(answered.filter_map(|(slot, _)| slot.entry.effect_id.clone()));

        let clock = state.clock;
        let new = slots.into_iter().zip(&answers).filter(|(slot, _)| slot.entry.recorded.is_none());
        let new = new.map(|(slot, answered)| Entry {
            recorded: answered.as_ref().map(|(answer, took)| Recorded {
                answer: answer.clone(),
                clock,
                took: *took,
                summary: Json::of(&self.summarize(&slot.request, answer, *took, &mut state.noted)),
            }),
            ..slot.entry
        });
        if let Some(journal) = &self.journal {
            journal.record(new.collect(), bytes);
        }
        Ok(answers.into_iter().flatten().map(|(answer, _)| answer).collect())
    }

    pub(super) fn listener(&self, server: &Arc<Server>, slot: &Slot) -> Arc<CallListener> {
        let (broker, run_id, wall_time) =
            (self.broker.clone(), self.scope.run_id.clone(), self.wall_time.clone());
        Arc::new(CallListener {
            broker,
            run_id,
            server: server.clone(),
            gate: (server.elicitation == Elicitation::Ask || slot.is_stored)
                .then(|| self.gate(slot))
                .flatten(),
            wall_time,
            traceparent: self.scope.traceparent.clone(),
        })
    }
}
