//! Tells an MCP client that asks for progress how its call's run is doing.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::service::{Peer, RequestContext};

use super::mcp_tasks::status_of;
use super::mcp_transport::Caller;
use crate::text::counted;

const INTERVAL: Duration = Duration::from_secs(1);

/// Where one call's progress goes, if its client wants that.
pub(super) struct Reporter {
    caller: Caller,
    token: Option<ProgressToken>,
    client: Peer<RoleServer>,
}

impl Reporter {
    pub(super) fn new(caller: &Caller, context: &RequestContext<RoleServer>) -> Self {
        Self {
            caller: caller.clone(),
            token: context.meta.get_progress_token(),
            client: context.peer.clone(),
        }
    }

    /// Reports on the run for as long as the work takes.
    pub(super) async fn during<T>(&self, run_id: &str, work: impl Future<Output = T>) -> T {
        let Some(token) = &self.token else { return work.await };
        tokio::select! {
            biased;
            output = work => output,
            never = self.report_forever(run_id, token) => match never {},
        }
    }

    /// `progress` counts seconds, since it must rise and a run has no known end.
    async fn report_forever(
        &self,
        run_id: &str,
        token: &ProgressToken,
    ) -> std::convert::Infallible {
        let tenant = &self.caller.tenant;
        let mut seconds = 0.0;
        loop {
            tokio::time::sleep(INTERVAL).await;
            seconds += INTERVAL.as_secs_f64();
            let mut progress = ProgressNotificationParam::new(token.clone(), seconds);
            if let Ok(row) = tenant.run_row(run_id).await
                && let Ok(calls) = tenant.journal_length(&row).await
            {
                let calls = counted(calls as usize, "call");
                progress.message = Some(format!("{} It has made {calls}.", status_of(&row)));
            }
            self.caller.send_progress(&self.client, progress).await;
        }
    }
}
