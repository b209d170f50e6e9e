//! [`Pool`]: the host's connections, of which each lane has its own number.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::session::Session;
use crate::error::{Error, ErrorKind, Result, error};
use crate::store::backend::job::Lane;
use crate::store::libpq::{Settings, connect};
use crate::store::sql::Dialect;
use crate::sync::lock;
use crate::time::Moment;

/// Firewalls forget a quiet connection after some minutes, and tell nobody.
const LONGEST_IDLE: Duration = Duration::from_secs(120);

/// They come to 16.
fn connections_of(lane: Lane) -> usize {
    match lane {
        Lane::Lease => 1,
        Lane::Outcome => 4,
        Lane::Ordinary => 6,
        Lane::Read => 5,
    }
}

pub(super) struct Pool {
    settings: Settings,
    dialect: Arc<Dialect>,
    /// The server that answered last, which is tried first.
    server: AtomicUsize,
    room: [Arc<Semaphore>; Lane::ALL.len()],
    /// Each with when it was last used, the latest last.
    idle: Mutex<Vec<(Session, Moment)>>,
}

/// A connection in use. Dropping it closes it.
pub(super) struct Lent {
    pub session: Session,
    _room: OwnedSemaphorePermit,
}

impl Pool {
    pub(super) fn new(settings: Settings, dialect: Dialect, server: usize) -> Self {
        Self {
            settings,
            dialect: dialect.into(),
            server: server.into(),
            room: Lane::ALL.map(|lane| Semaphore::new(connections_of(lane)).into()),
            idle: Mutex::default(),
        }
    }

    pub(super) async fn lend(&self, lane: Lane) -> Result<Lent> {
        let room = self.room[lane as usize].clone().acquire_owned().await;
        let room = room.map_err(|_| error!(Stopped, "the host has shut down"))?;
        let session = match self.take_idle() {
            Some(session) => session,
            None => {
                let connected =
                    connect(&self.settings, self.server.load(Ordering::Relaxed)).await?;
                self.server.store(connected.server, Ordering::Relaxed);
                Session::new(connected, &self.settings, self.dialect.clone())
            }
        };
        Ok(Lent { session, _room: room })
    }

    /// After the store's own fault, the connection may be in mid-transaction, dead, or to a primary
    /// that has been demoted. The idle ones are then no better.
    pub(super) fn take_back(&self, lent: Lent, fault: Option<&Error>) {
        let mut idle = lock(&self.idle);
        match fault.map(Error::kind) {
            Some(ErrorKind::StoreUnavailable | ErrorKind::Store) => idle.clear(),
            _ => idle.push((lent.session, Moment::now())),
        }
    }

    pub(super) fn close(&self) {
        self.room.iter().for_each(|room| room.close());
        lock(&self.idle).clear();
    }

    fn take_idle(&self) -> Option<Session> {
        let mut idle = lock(&self.idle);
        idle.retain(|(session, since)| !session.is_closed() && since.elapsed() < LONGEST_IDLE);
        idle.pop().map(|(session, _)| session)
    }
}
