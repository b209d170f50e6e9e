//! [`RunStatus`].

use serde::{Deserialize, Serialize};

use crate::waits::InterruptKind;

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RunStatus {
    /// It is under way, queued or asleep. If its process is gone, it can be resumed.
    Running,
    /// Someone has paused it, and it does not end until it is resumed or cancelled.
    Paused,
    /// It waits for an approval.
    WaitingApproval,
    /// It waits for the answer to a question.
    WaitingInput,
    /// It waits for an unknown write to be reconciled, for a login, or for a signal.
    WaitingExternal,
    /// It has an output.
    Completed,
    /// It has an error.
    Failed,
    /// An operator ended it.
    Cancelled,
}

impl RunStatus {
    /// What the store has for a run that has not ended. A pause is kept beside it.
    pub(crate) const UNFINISHED: [Self; 4] =
        [Self::Running, Self::WaitingApproval, Self::WaitingInput, Self::WaitingExternal];

    /// Whether the run needs a person.
    pub fn is_waiting(self) -> bool {
        self.awaited_kind().is_some()
    }

    /// Whether the run has ended for good.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }

    /// Whether the run has ended in a way that a retry can continue.
    pub(crate) fn is_retryable(self) -> bool {
        matches!(self, Self::Failed | Self::Cancelled)
    }

    pub(crate) fn awaited_kind(self) -> Option<InterruptKind> {
        match self {
            Self::WaitingApproval => Some(InterruptKind::Approval),
            Self::WaitingInput => Some(InterruptKind::Input),
            Self::WaitingExternal => Some(InterruptKind::External),
            Self::Running | Self::Paused | Self::Completed | Self::Failed | Self::Cancelled => None,
        }
    }

    pub(crate) fn waiting_for(kind: InterruptKind) -> Self {
        match kind {
            InterruptKind::Approval => Self::WaitingApproval,
            InterruptKind::Input => Self::WaitingInput,
            // OpenWOP has no status for a login.
            InterruptKind::External | InterruptKind::Login | InterruptKind::Signal => {
                Self::WaitingExternal
            }
        }
    }

    /// The name that JSON has for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::WaitingApproval => "waiting-approval",
            Self::WaitingInput => "waiting-input",
            Self::WaitingExternal => "waiting-external",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}
