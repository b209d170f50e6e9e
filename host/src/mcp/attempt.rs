//! What accompanies one request: its deadline, its listener, and proof of whether it left.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use serde::Deserialize;

use super::elicitation::{Question, QuestionAnswer};
use crate::sync::lock;
use crate::time::Deadline;

#[derive(Clone)]
pub(crate) struct Attempt {
    pub deadline: Deadline,
    pub listener: Option<Arc<dyn Listener>>,
}

impl Attempt {
    /// An attempt that nobody watches.
    pub(crate) fn within(time: Duration) -> Self {
        Self { deadline: Deadline::after(time), listener: None }
    }
}

/// Whoever is waiting for a call.
#[async_trait::async_trait]
pub(crate) trait Listener: Send + Sync {
    /// Asking for progress makes some servers stream, so it is asked for only if it is shown.
    fn wants_progress(&self) -> bool;

    fn progress(&self, progress: &Progress);

    /// The W3C trace that the call is part of.
    fn traceparent(&self) -> Option<&str>;

    /// `None` if there is nobody to ask.
    async fn ask(&self, question: &Question) -> Option<QuestionAnswer>;
}

/// How far a call has come, as its server says.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Rises as the work goes on.
    pub progress: f64,
    /// What `progress` will reach, if known.
    pub total: Option<f64>,
    /// What the server is doing.
    pub message: Option<String>,
}

/// A request's bytes on their way out. Either the transport takes them or the caller
/// recalls them, never both; so a successful recall proves that nothing was or will be sent.
#[derive(Clone, Default)]
pub(super) struct Parcel(Arc<Mutex<Option<Bytes>>>);

impl Parcel {
    pub(super) fn new(bytes: Bytes) -> Self {
        Self(Arc::new(Mutex::new(Some(bytes))))
    }

    pub(super) fn take(&self) -> Option<Bytes> {
        lock(&self.0).take()
    }

    pub(super) fn recall(&self) -> bool {
        self.take().is_some()
    }

    pub(super) fn into_body(self) -> reqwest::Body {
        let length = lock(&self.0).as_ref().map_or(0, Bytes::len) as u64;
        reqwest::Body::wrap(ParcelBody { parcel: self, length })
    }
}

struct ParcelBody {
    parcel: Parcel,
    length: u64,
}

impl Body for ParcelBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let bytes = self.parcel.take();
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
