//! A legacy server's question, which is asked over an open request. The run shows it and is
//! answered as for any wait, but keeps its instance and its lease, and the wait dies with them.

use std::time::Duration;

use tokio::sync::oneshot;

use super::Broker;
use super::gate::{Gate, answer_of};
use crate::error::Result;
use crate::mcp::{Question, QuestionAnswer};
use crate::store::{InterruptState, Tx, WaitRow};
use crate::time::Backoff;
use crate::waits::Wait;

impl Gate {
    /// If the caller gives up, the wait is still closed.
    pub(super) async fn hold(
        &self,
        broker: &Broker,
        question: &Question,
        timeout: Duration,
    ) -> Option<QuestionAnswer> {
        let wait = self.question(0, &uuid::Uuid::new_v4().to_string(), question, timeout);
        let (gate, (mut reply, answer)) = (self.clone(), oneshot::channel());
        broker.tasks.spawn(async move {
            let asked = async {
                gate.raise(wait.clone()).await?;
                tracing::warn!(
                    "the server's question is waiting; answer it with `packhost decide {}`",
                    wait.id
                );
                tokio::select! {
                    decided = gate.until_decided(&wait.id) => decided.map(Some),
                    () = reply.closed() => Ok(None),
                }
            };
            match asked.await {
                Ok(Some(decided)) => drop(reply.send(answer_of(&decided))),
                _ => drop(gate.withdraw(wait.id).await),
            }
        });
        answer.await.ok()
    }

    async fn raise(&self, wait: Wait) -> Result<()> {
        let (tenant, lease) = (self.tenant.clone(), self.journal.lease.clone());
        self.journal.note_held_wait();
        let raise = move |tx: Tx| async move {
            tx.admit(&lease).await?;
            tx.run(&tenant, &lease.run_id, true).await?;
            tx.fence(&lease).await?;
            // The write's own clock stands still meanwhile, so it must not be taken for lost.
            if let Some(id) = &wait.effect_id
                && let Some(mut row) = tx.effect(&tenant, id, true).await?
                && row.state.is_in_flight()
            {
                row.deadline += wait.timeout.as_millis() as u64;
                tx.update_effect(&row).await?;
            }
            tx.raise_wait(&lease.run_id, &wait, true).await?;
            tx.follow_waits(&lease.run_id).await.map(drop)
        };
        self.journal.store.write(raise).await
    }

    async fn until_decided(&self, id: &str) -> Result<WaitRow> {
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_millis(250));
        loop {
            backoff.wait().await;
            let (tenant, id) = (self.tenant.clone(), id.to_owned());
            let found =
                self.journal.store.read(move |tx| async move { tx.wait(&tenant, &id).await });
            if let Some(decided) = found.await?.filter(|wait| wait.state != InterruptState::Pending)
            {
                return Ok(decided);
            }
        }
    }

    async fn withdraw(&self, id: String) -> Result<()> {
        let (tenant, run_id) = (self.tenant.clone(), self.journal.lease.run_id.clone());
        let withdraw = move |tx: Tx| async move {
            tx.run(&tenant, &run_id, true).await?;
            tx.close_wait(&run_id, &id, &InterruptState::Expired.into()).await?;
            tx.follow_waits(&run_id).await.map(drop)
        };
        self.journal.store.write(withdraw).await
    }
}
