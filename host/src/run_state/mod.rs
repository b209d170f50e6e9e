//! The states of a run, and the one function that moves it between them. No I/O.

mod host_kind;
mod lifecycle;
mod pause;
mod status;
#[cfg(test)]
mod tests;

pub(crate) use host_kind::HostKind;
pub(crate) use lifecycle::{Change, Lease, Lifecycle, PendingWaits, Refused, RunState};
pub use pause::DrainPolicy;
pub(crate) use pause::{Pause, PauseStep};
pub use status::RunStatus;
