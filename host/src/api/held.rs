//! Counts a response against its tenant until the client has taken it.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::Body;
use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use crate::runs::Quota;

/// The same bytes, charged to the tenant until they have been sent.
pub(super) fn held(bytes: Bytes, quota: &Quota) -> Bytes {
    let mut charge = quota.request_charge();
    charge.set(bytes.len());
    keeping(bytes, charge)
}

/// The same body, which keeps `guard` until its last byte has been sent.
pub(super) fn body_keeping(body: Body, guard: impl Clone + Send + Unpin + 'static) -> Body {
    Body::new(GuardedBody { body, guard })
}

/// hyper lets go of a body once it has the last bytes, however long those then take to send.
fn keeping(bytes: Bytes, guard: impl Send + 'static) -> Bytes {
    struct Guarded<G>(Bytes, G);

    impl<G> AsRef<[u8]> for Guarded<G> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }

    Bytes::from_owner(Guarded(bytes, guard))
}

struct GuardedBody<G> {
    body: Body,
    guard: G,
}

impl<G: Clone + Send + Unpin + 'static> HttpBody for GuardedBody<G> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        polled.map_ok(|frame| frame.map_data(|bytes| keeping(bytes, self.guard.clone())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
