//! Parks a run that needs a person, and takes their decision.
//!
//! A parked run is only rows. Its lease lapses when it is decided or times out, and whoever
//! resumes lost runs then resumes it too.

use std::sync::Arc;

use super::Runner;
use super::interrupt::{Decision, Interrupt};
use super::record::Run;
use crate::broker::Event;
use crate::error::{Error, Result, error};
use crate::json::Json;
use crate::schema::Schema;
use crate::store::{Closing, EffectState, Entry, InterruptState, Lease, RunStatus, Tx, WaitRow};
use crate::waits::{InterruptKind, Wait};

const MAX_ANSWER_SIZE: usize = 1 << 20;

impl Runner {
    /// The run is `running` afterwards if what it waits for has happened meanwhile.
    pub(super) async fn park(
        &self,
        tenant: String,
        lease: Lease,
        waits: Vec<Wait>,
        entries: Arc<[Entry]>,
        log: Option<Json>,
    ) -> Result<Run> {
        let run_id = lease.run_id.clone();
        let park = move |tx: Tx| async move {
            // Effects are locked before the run, as a reconciliation locks them.
            let mut settled = Vec::new();
            for wait in waits.iter().filter(|wait| wait.kind == InterruptKind::External) {
                let effect =
                    tx.effect(&tenant, wait.effect_id.as_deref().unwrap_or_default(), true).await?;
                settled.extend(
                    effect
                        .is_none_or(|effect| effect.state != EffectState::Unknown)
                        .then_some(&wait.id),
                );
            }
            tx.park_run(&lease, log.as_ref()).await?;
            tx.append_journal(&lease.run_id, &entries).await?;
            for wait in &waits {
                tx.raise_wait(&lease.run_id, wait, false).await?;
            }
            for id in settled {
                tx.close_wait(&lease.run_id, id, &InterruptState::Reconciled.into()).await?;
            }
            Ok((tx.follow_waits(&lease.run_id).await?, tx.waits_of_run(&lease.run_id).await?))
        };
        let (status, waits) = self.store.write(park).await?;
        self.broker.notify(&run_id, Event::RunWaiting(status));
        Ok(Run::without_outcome(run_id, status, waits))
    }

    /// Oldest first.
    pub(crate) async fn interrupts(&self, tenant: &str, limit: u64) -> Result<Vec<Interrupt>> {
        let tenant = tenant.to_owned();
        let rows = self.store.read(move |tx| async move { tx.pending_waits(&tenant, limit).await });
        Ok(rows.await?.into_iter().map(Into::into).collect())
    }

    pub(crate) async fn interrupt(&self, tenant: &str, id: &str) -> Result<Interrupt> {
        let (tenant, id) = (tenant.to_owned(), id.to_owned());
        self.store
            .read(move |tx| async move { existing(&tx, &tenant, &id).await })
            .await
            .map(Into::into)
    }

    /// One decision wins. A repeat with the same `token` succeeds again.
    pub(crate) async fn decide(
        &self,
        tenant: &str,
        id: &str,
        decision: Decision,
        actor: &str,
        token: Option<String>,
    ) -> Result<Interrupt> {
        let interrupt = self.interrupt(tenant, id).await?;
        let (state, content) = checked(&interrupt, decision).await?;
        let token = token.or_else(|| Some(uuid::Uuid::new_v4().to_string()));
        let closing = Closing { state, content, token, actor: Some(actor.into()) };
        let (tenant, Interrupt { interrupt_id: id, run_id, .. }) = (tenant.to_owned(), interrupt);
        let decide = move |tx: Tx| async move {
            let run = tx.run(&tenant, &run_id, true).await?;
            let wait = existing(&tx, &tenant, &id).await?;
            if (&wait.token, wait.state, &wait.content) == (&closing.token, state, &closing.content)
            {
                return Ok(wait);
            } else if wait.state != InterruptState::Pending {
                let by = wait.actor.map(|actor| format!(" by {actor}")).unwrap_or_default();
                return Err(too_late(&id, &format!("is already {}{by}", wait.state.as_str())));
            } else if wait.expires_at <= run.now {
                return Err(too_late(&id, "has timed out"));
            }
            tx.close_wait(&run_id, &id, &closing).await?;
            tx.follow_waits(&run_id).await?;
            existing(&tx, &tenant, &id).await
        };
        let decided = self.store.write(decide).await?;
        tracing::info!(
            run = decided.run_id,
            interrupt = decided.id,
            by = actor,
            "{}",
            state.as_str()
        );
        self.woken.notify_one();
        Ok(decided.into())
    }
}

impl Run {
    pub(super) fn without_outcome(run_id: String, status: RunStatus, waits: Vec<WaitRow>) -> Self {
        let pending = waits.into_iter().filter(|wait| wait.state == InterruptState::Pending);
        Self {
            run_id,
            status,
            output: None,
            error: None,
            interrupts: pending.map(Into::into).collect(),
        }
    }
}

async fn existing(tx: &Tx, tenant: &str, id: &str) -> Result<WaitRow> {
    tx.wait(tenant, id).await?.ok_or_else(|| error!(NotFound, "there is no interrupt `{id}`"))
}

fn too_late(id: &str, why: &str) -> Error {
    error!(Conflict, "interrupt {id} {why}").with_code("interrupt_already_resolved")
}

async fn checked(
    interrupt: &Interrupt,
    decision: Decision,
) -> Result<(InterruptState, Option<Json>)> {
    let answer = match (interrupt.kind, decision) {
        (_, Decision::Decline) => return Ok((InterruptState::Declined, None)),
        (InterruptKind::Approval, Decision::Accept) => return Ok((InterruptState::Accepted, None)),
        (InterruptKind::Approval, Decision::Answer(_)) => {
            return Err(error!(
                Invalid,
                "an approval takes no content: the call is sent as it was shown"
            ));
        }
        (InterruptKind::External, _) => {
            let effect = interrupt.effect_id.as_deref().unwrap_or_default();
            return Err(error!(
                Invalid,
                "this run goes on once effect {effect} is reconciled; decline to let it go on with an unknown outcome"
            ));
        }
        (InterruptKind::Input, Decision::Accept) => Json::empty_object(),
        (InterruptKind::Input, Decision::Answer(answer)) => answer,
    };
    if !answer.is_object() || answer.as_str().len() > MAX_ANSWER_SIZE {
        return Err(error!(Invalid, "an answer is a JSON object of at most 1 MiB"));
    }
    let schema = Schema::compile(&interrupt.schema.clone().unwrap_or_else(Json::empty_object));
    let schema = schema
        .map_err(|why| error!(Invalid, "the server's schema is unusable, so decline: {why}"))?;
    schema
        .check(&answer)
        .await
        .map_err(|why| error!(Invalid, "the answer fails the server's schema {why}"))?;
    Ok((InterruptState::Accepted, Some(answer)))
}
