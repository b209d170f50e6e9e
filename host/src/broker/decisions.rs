//! [`Decisions`].

use std::collections::HashMap;

use crate::journal::Entry;
use crate::ledger::OpenRound;
use crate::tenants::hashed_id;
use crate::waits::{InterruptKind, InterruptState, Wait, WaitRow};

/// The waits of one run that had ended when it was resumed.
pub(super) struct Decisions {
    tenant: String,
    run_id: String,
    by_id: HashMap<String, WaitRow>,
}

impl Decisions {
    pub(super) fn new(tenant: &str, run_id: &str, waits: Vec<WaitRow>) -> Self {
        let ended = waits.into_iter().filter(|wait| wait.closed_at.is_some());
        Self {
            tenant: tenant.to_owned(),
            run_id: run_id.to_owned(),
            by_id: ended.map(|wait| (wait.id.clone(), wait)).collect(),
        }
    }

    /// How the call's one wait of this kind ended, if it has.
    pub(super) fn outcome(&self, call: &Entry, kind: InterruptKind) -> Option<InterruptState> {
        if self.by_id.is_empty() {
            return None;
        }
        self.by_id.get(&self.wait_id(call, kind, 0, "")).map(|wait| wait.state)
    }

    /// The round at which a read was left. A write's is in the ledger.
    pub(super) fn open_round(&self, call: &Entry) -> Option<OpenRound> {
        let own =
            self.by_id.values().filter(|wait| wait.step == call.step && wait.slot == call.slot);
        let rounds = own.filter_map(|wait| {
            Some(OpenRound { number: wait.round, interim: wait.interim.clone()? })
        });
        rounds.max_by_key(|round| round.number)
    }

    /// The same whenever the run comes to this point. `name` tells the wait from the call's others
    /// of its kind and round.
    pub(super) fn wait_id(
        &self,
        call: &Entry,
        kind: InterruptKind,
        round: u64,
        name: &str,
    ) -> String {
        let place = [call.step, call.slot, round].map(u64::to_be_bytes).concat();
        let (run_id, kind) = (self.run_id.as_bytes(), kind.as_str().as_bytes());
        hashed_id(&self.tenant, &[b"wait", run_id, &place, kind, name.as_bytes()])
    }

    pub(super) fn of(&self, wait: &Wait) -> Option<&WaitRow> {
        self.by_id.get(&wait.id)
    }
}
