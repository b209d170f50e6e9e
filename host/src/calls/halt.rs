//! What stops a pack in place of an answer.

use super::run_error::RunError;
use crate::error::Error;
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
}
