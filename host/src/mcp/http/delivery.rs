//! How far a request has got.

use std::sync::Mutex;

use bytes::Bytes;

use crate::mcp::fault::Delivery;
use crate::mcp::outgoing::OutgoingBody;
use crate::sync::lock;

/// Tracks the copy of a request that is under way, across redirects and new credentials.
#[derive(Default)]
pub(super) struct DeliveryTracker(Mutex<Stage>);

#[derive(Default)]
enum Stage {
    #[default]
    NotSent,
    Handed(OutgoingBody),
    TurnedAway,
}

impl DeliveryTracker {
    pub(super) fn hand_over(&self, body: &Bytes) -> reqwest::Body {
        let outgoing = OutgoingBody::new(body.clone());
        *lock(&self.0) = Stage::Handed(outgoing.clone());
        outgoing.into_body()
    }

    pub(super) fn turned_away(&self) {
        *lock(&self.0) = Stage::TurnedAway;
    }

    /// The connection has refused the request unread.
    pub(super) fn refused(&self) {
        self.withdraw();
        *lock(&self.0) = Stage::NotSent;
    }

    /// Stops the request from leaving if it has not, and says how far it got.
    pub(super) fn withdraw(&self) -> Delivery {
        let mut stage = lock(&self.0);
        match &*stage {
            Stage::Handed(outgoing) if !outgoing.withdraw() => Delivery::Unknown,
            Stage::TurnedAway => Delivery::TurnedAway,
            Stage::Handed(_) | Stage::NotSent => {
                *stage = Stage::NotSent;
                Delivery::NotSent
            }
        }
    }
}
