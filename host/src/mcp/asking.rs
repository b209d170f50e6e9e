//! Puts a server's question to a person while the calls that it may be about stay open.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::context::Listener;
use super::question::{Question, QuestionAnswer};
use crate::schema::Schema;
use crate::sync::lock;
use crate::time::Deadline;

const NOBODY: &str = "`elicitation` is \"ask\", but there is nobody to ask";
const ENDED: &str = "its call has ended";

/// A call that a question may be about.
pub(super) struct OpenCall {
    pub deadline: Deadline,
    pub listener: Arc<dyn Listener>,
    /// Cancelled when the call has its outcome, or is given up.
    pub ended: CancellationToken,
}

/// The calls that a question may be about.
#[derive(Default)]
pub(super) struct Candidates {
    pub calls: Vec<OpenCall>,
    /// The question is known to be about the only one of them.
    pub is_certain: bool,
    /// Those of its connection, unless it came on one call's own stream.
    pub abandoned: Option<Arc<Abandoned>>,
}

/// When calls on one connection were last given up with no reply. The server may still be working on them.
#[derive(Default)]
pub(super) struct Abandoned {
    call: Mutex<Option<Instant>>,
    write: Mutex<Option<Instant>>,
}

impl Abandoned {
    pub(super) fn note(&self, listener: &dyn Listener) {
        *lock(&self.call) = Some(Instant::now());
        if listener.is_write() {
            *lock(&self.write) = Some(Instant::now());
        }
    }

    pub(super) fn has_call_within(&self, time: Duration) -> bool {
        lock(&self.call).is_some_and(|when| when.elapsed() < time)
    }
}

impl Candidates {
    /// An unknown write can be reconciled as not applied at any moment, so no answer may apply it.
    fn check_no_write_is_lost(&self, since: Option<Instant>) -> Result<(), &'static str> {
        let lost = self.abandoned.as_ref().and_then(|abandoned| *lock(&abandoned.write));
        if lost.is_some() && lost >= since {
            return Err("it may be about a write that was given up, and is unknown");
        }
        Ok(())
    }
}

/// `Err` says why there is no answer.
pub(super) async fn ask(
    question: &Question,
    about: &Candidates,
    timeout: Duration,
) -> Result<QuestionAnswer, String> {
    let calls = &about.calls;
    let since = Instant::now().checked_sub(timeout);
    about.check_no_write_is_lost(since)?;
    if calls.is_empty() {
        return Err(NOBODY.into());
    }
    let schema = Schema::compile(&question.schema).await?;
    let asked = async {
        // A write must not be taken for lost, and then for not applied, while an answer can still apply it.
        prolong(calls, timeout).await?;
        let answer = tokio::time::timeout(timeout, ask_through_any(question, calls)).await;
        let answer = answer.map_err(|_| "nobody answered within `input_timeout`")??;
        if let QuestionAnswer::Accept(content) = &answer {
            schema
                .check(content)
                .await
                .map_err(|why| format!("the answer fails its schema {why}"))?;
        }
        prolong(calls, Duration::ZERO).await?;
        about.check_no_write_is_lost(since)?;
        Ok(answer)
    };
    tokio::select! {
        biased;
        _ = join_all(calls.iter().map(pause_until_ended)) => Err(ENDED.into()),
        answer = asked => answer,
    }
}

async fn pause_until_ended(call: &OpenCall) {
    let _own_clock = call.deadline.pause();
    let _callers_clock = call.listener.pause();
    call.ended.cancelled().await;
}

/// Keeps each call open for `extra`, and then for what is left of its own time.
async fn prolong(calls: &[OpenCall], extra: Duration) -> Result<(), &'static str> {
    let prolonged = calls.iter().map(|call| async move {
        call.listener.prolong(extra + call.deadline.left()).await || call.ended.is_cancelled()
    });
    if join_all(prolonged).await.contains(&false) {
        return Err("its write is no longer in flight in the ledger");
    }
    Ok(())
}

/// A question outlives a call that ends, as long as it may be about another.
async fn ask_through_any(
    question: &Question,
    calls: &[OpenCall],
) -> Result<QuestionAnswer, &'static str> {
    let mut problem = ENDED;
    for call in calls {
        match call.ended.run_until_cancelled(call.listener.ask(question)).await {
            Some(Some(answer)) => return Ok(answer),
            Some(None) => problem = NOBODY,
            None => {}
        }
    }
    Err(problem)
}
