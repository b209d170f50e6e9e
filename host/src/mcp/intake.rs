//! [`Intake`]: holds a large message back until its tenant has room for it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::context::CallContext;
use super::inbox::Inbox;
use super::message::{Message, ReplyId};
use crate::share::{Room, Share};
use crate::sync::lock;

/// A message up to this size is read at once. `max_in_flight` bounds how many there are.
const SMALL_SIZE: usize = 64 << 10;
/// A message is held twice while it is parsed, and again while it is stored.
const COPIES: usize = 2;
/// A message that is still arriving after this goes on without its room, since it may never end.
const LONGEST_STAY: Duration = Duration::from_secs(20);
/// How often, while it waits, it looks for calls whose clocks must stand still.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// How much longer the ledger is told that a write may take, again and again.
const PROLONGATION: Duration = Duration::from_secs(30);

/// For the messages of one response or stream, one after another.
pub(super) struct Intake {
    share: Arc<Share>,
    inbox: Arc<Inbox>,
    /// The request whose response it is. With none, a message may be for any.
    request: Option<u64>,
    admitted: Mutex<Option<Admitted>>,
}

/// The message that is being read.
struct Admitted {
    room: Arc<Mutex<Option<Room>>>,
    _lapse: AbortOnDropHandle<()>,
}

impl Admitted {
    fn new(room: Room) -> Self {
        let room = Arc::new(Mutex::new(Some(room)));
        let lapsing = room.clone();
        let lapse = async move {
            tokio::time::sleep(LONGEST_STAY).await;
            lock(&lapsing).take();
        };
        Self { room, _lapse: AbortOnDropHandle::new(tokio::spawn(lapse)) }
    }
}

impl Intake {
    pub(super) fn new(share: Arc<Share>, inbox: Arc<Inbox>, request: Option<u64>) -> Arc<Self> {
        Arc::new(Self { share, inbox, request, admitted: Mutex::default() })
    }

    /// Call it before reading on, with the bytes that the message is known to have and the most
    /// that it can come to.
    pub(super) async fn admit(&self, known_size: usize, most: usize) {
        if known_size <= SMALL_SIZE {
            return;
        }
        if lock(&self.admitted).is_none() {
            let is_write = self.calls().iter().any(CallContext::is_write);
            let room = tokio::select! {
                biased;
                room = self.share.transit.reserve(most.saturating_mul(COPIES), is_write) => room,
                never = self.stop_clocks() => match never {},
            };
            *lock(&self.admitted) = Some(Admitted::new(room));
        }
    }

    /// Call it before parsing a message of this size.
    pub(super) async fn expect_parsing(&self, size: usize) {
        self.share.cpu.expect(size).await;
    }

    /// Ends a message. If it is a reply, its call keeps the room until the reply is accounted for.
    pub(super) fn hand_over(&self, messages: &[Message]) {
        let Some(admitted) = lock(&self.admitted).take() else { return };
        let id = messages.iter().find_map(|message| match message {
            Message::Response { id: ReplyId::Number(id), .. } => Some(*id),
            _ => None,
        });
        let call = id.and_then(|id| self.inbox.calls(Some(id)).pop());
        if let Some(listener) = call.and_then(|call| call.listener) {
            listener.keep_room(lock(&admitted.room).take());
        }
    }

    /// The wait is the host's doing, so it makes no call time out and no write unknown.
    async fn stop_clocks(&self) -> std::convert::Infallible {
        let mut prolonged_at = None::<Instant>;
        loop {
            let calls = self.calls();
            let _paused: Vec<_> = calls.iter().map(CallContext::pause).collect();
            tokio::time::sleep(LOOK_INTERVAL).await;
            if prolonged_at.is_none_or(|when| when.elapsed() > PROLONGATION / 3) {
                prolonged_at = Some(Instant::now());
                join_all(calls.iter().map(|call| call.prolong(PROLONGATION))).await;
            }
        }
    }

    fn calls(&self) -> Vec<CallContext> {
        self.inbox.calls(self.request)
    }
}
