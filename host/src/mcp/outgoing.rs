//! Proof of whether a request left the host.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};

use crate::sync::lock;

/// A request's bytes on their way out. Either the transport takes them or the caller
/// withdraws them, never both; so a successful withdrawal proves that nothing was or will be sent.
#[derive(Clone, Default)]
pub(super) struct OutgoingBody(Arc<Mutex<Option<Bytes>>>);

impl OutgoingBody {
    pub(super) fn new(bytes: Bytes) -> Self {
        Self(Arc::new(Mutex::new(Some(bytes))))
    }

    pub(super) fn take(&self) -> Option<Bytes> {
        lock(&self.0).take()
    }

    pub(super) fn withdraw(&self) -> bool {
        self.take().is_some()
    }

    pub(super) fn into_body(self) -> reqwest::Body {
        let length = lock(&self.0).as_ref().map_or(0, Bytes::len) as u64;
        reqwest::Body::wrap(HttpBody { outgoing: self, length })
    }
}

struct HttpBody {
    outgoing: OutgoingBody,
    length: u64,
}

impl Body for HttpBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let bytes = self.outgoing.take();
        self.length -= bytes.as_ref().map_or(0, Bytes::len) as u64;
        Poll::Ready(bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.length == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.length)
    }
}
