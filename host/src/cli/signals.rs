//! The signals that tell a command to stop, or a service to reload.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Result, error};

pub(super) struct Signals(Vec<Signal>);

impl Signals {
    /// Those that stop a command.
    pub(super) fn listen() -> Result<Self> {
        Self::of(&[SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()])
    }

    pub(super) fn of(kinds: &[SignalKind]) -> Result<Self> {
        let signals: std::io::Result<_> = kinds.iter().copied().map(signal).collect();
        signals.map(Self).map_err(|why| error!(Internal, "cannot listen for signals: {why}"))
    }

    pub(super) async fn next(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv())))
            .await;
    }
}
