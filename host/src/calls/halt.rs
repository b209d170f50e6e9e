//! What stops a pack in place of an answer.

use super::run_error::RunError;
use super::underway::Underway;
use crate::error::{Error, error};
use crate::share::Shortage;
use crate::waits::Wait;

/// Why a pack is not given an answer, and goes no further.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Halt {
    /// The run has failed, for good.
    #[error(transparent)]
    Failed(#[from] RunError),
    /// The host cannot go on with it. It stays unfinished, and can be resumed.
    #[error(transparent)]
    HostError(#[from] Error),
    /// It needs a person. It is parked, and goes on from its journal.
    #[error("the run is waiting")]
    Waiting(Vec<Wait>),
    /// It has nothing to do for a long time, and is parked until then.
    #[error("the run is asleep")]
    Sleeping(Box<Underway>),
}

impl Halt {
    /// For work that is no run's, and so can neither fail one nor wait.
    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::HostError(why) => why,
            other => error!(Internal, "{other}"),
        }
    }
}

impl From<Shortage> for Halt {
    fn from(shortage: Shortage) -> Self {
        let failed = |what: &str| {
            let message = format!("{what} more than half of the host's `max_memory`");
            RunError::new("sandbox_memory_exceeded", message).into()
        };
        match shortage {
            Shortage::Sandboxes => failed("the tenant's runs together need"),
            Shortage::Run => failed("the run, with its calls and their replies, needs"),
            // These may pass, so the run is handed back, to be resumed from its journal.
            Shortage::Tenant => {
                error!(Limited, "the tenant has all of its share of `max_memory` just now").into()
            }
            Shortage::Host => {
                error!(Limited, "other tenants have all of `max_memory` just now").into()
            }
        }
    }
}
