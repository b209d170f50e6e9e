//! Executes a recorded run again, against its journal alone.

use std::sync::Arc;

use super::execute::{Ending, Execution};
use super::record::Run;
use super::{Runner, trust_of};
use crate::broker::{JOURNAL_VERSION, Journal};
use crate::error::{Result, error};
use crate::packs::Pack;
use crate::store::Lease;
use crate::tenants::Tenant;

impl Runner {
    /// Takes no lease, sends nothing and stores nothing. With `pack`, that runs in the stored one's place.
    pub(crate) async fn replay(
        &self,
        tenant: Arc<Tenant>,
        run_id: &str,
        pack: Option<&Pack>,
    ) -> Result<Run> {
        let row = self.row(&tenant.name, run_id).await?;
        if row.journal_version > JOURNAL_VERSION {
            return Err(error!(
                Store,
                "run {run_id} was recorded by a newer release, which must replay it"
            ));
        }
        let (terms, input, past) = self.recorded(&row.id).await?;
        let pack = match pack {
            Some(pack) => pack.clone(),
            None => {
                self.loader.load_stored(&row.digest, terms.limits, trust_of(&row.origin)).await?
            }
        };
        // No run has epoch 0, so the store would refuse any write under it.
        let lease = Lease::new(row.id.clone(), 0);
        let journal = Arc::new(Journal::new(self.store.clone(), lease.clone(), past).closed());
        let execution = Execution {
            lease,
            tenant,
            pack,
            node: row.node,
            input,
            terms,
            started_at: row.created_at,
            traceparent: None,
        };
        match self.perform(execution, journal).await?.0 {
            Ending::Ended(outcome) => Ok(Run::ended(row.id, outcome)),
            Ending::Waiting(_) => Err(error!(Internal, "a replay makes no call that could wait")),
        }
    }
}
