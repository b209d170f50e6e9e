//! Ends a request, and its response, once its key is no longer what it was.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use super::reply::Refusal;
use crate::host::Host;
use crate::tenants::ApiKey;

const INTERVAL: Duration = Duration::from_secs(1);

/// The key that a request came with.
pub(super) struct Credential {
    pub host: Host,
    pub sha256: [u8; 32],
    pub key: ApiKey,
}

impl Credential {
    pub(super) async fn while_valid(self, respond: impl Future<Output = Response>) -> Response {
        let mut revoked = self.until_revoked().boxed();
        let response = tokio::select! {
            biased;
            response = respond => response,
            () = &mut revoked => return ended().into_response(),
        };
        if response.body().size_hint().exact().is_some() {
            return response;
        }
        let media_type = response.headers().get(CONTENT_TYPE);
        let is_events =
            media_type.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
        response.map(|body| Body::new(Revocable { body, revoked: Some(revoked), is_events }))
    }

    /// Asking again covers every way in which a key can end: by the API, a reload, its time, or an
    /// embedder's word.
    async fn until_revoked(self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let now = self.host.authenticate(&self.sha256).await;
            if now.is_ok_and(|now| !now.is_some_and(|now| now.covers(&self.key))) {
                return;
            }
        }
    }
}

fn ended() -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, "unauthenticated", "the key is no longer valid")
}

struct Revocable {
    body: Body,
    /// `None` once it has ended.
    revoked: Option<BoxFuture<'static, ()>>,
    /// A stream of events may simply end, but a list that is cut short must not look whole.
    is_events: bool,
}

impl HttpBody for Revocable {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        self.revoked.take_if(|revoked| revoked.poll_unpin(context).is_ready());
        match self.revoked {
            Some(_) => Pin::new(&mut self.body).poll_frame(context),
            None if self.is_events => Poll::Ready(None),
            None => Poll::Ready(Some(Err(axum::Error::new(ended().message)))),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
