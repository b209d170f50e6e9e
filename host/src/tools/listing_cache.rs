//! Keeps a server's list of tools for the catalog.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use tokio_util::task::AbortOnDropHandle;

use crate::config::Endpoint;
use crate::mcp::{CallContext, Client, Listing};
use crate::sync::lock;

/// How long a catalog waits for a server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    /// A few seconds. The listing goes on, for the next catalog to use.
    Brief,
    /// The server's `timeout` for its start, and again for its listing. A command has no next catalog.
    Whole,
}

pub(super) const BRIEF_WAIT: Duration = Duration::from_secs(3);

/// A process must be started first, and perhaps downloaded.
const BRIEF_STDIO_WAIT: Duration = Duration::from_secs(15);

/// How long a listing serves to look names up in. Most servers give a `ttlMs` of 0, and a listing
/// before each call of a script would double its cost.
const NAMES_TIME: Duration = Duration::from_secs(60);

/// The latest listing of a server, finished or not. Whoever asks meanwhile shares it.
#[derive(Default)]
pub(super) struct ListingCache(Mutex<Option<Fetch>>);

#[derive(Clone)]
struct Fetch {
    started: Instant,
    outcome: Shared<BoxFuture<'static, Fetched>>,
}

/// A listing, and when it came.
type Fetched = Result<(Arc<Listing>, Instant), String>;

impl ListingCache {
    /// The latest listing, if it came within [`NAMES_TIME`] or its own `ttlMs`.
    pub(super) fn recent(&self) -> Option<Arc<Listing>> {
        let (listing, received) = lock(&self.0).as_ref()?.outcome.clone().now_or_never()?.ok()?;
        (received.elapsed() < NAMES_TIME.max(listing.ttl.unwrap_or_default())).then_some(listing)
    }

    pub(super) fn forget(&self) {
        lock(&self.0).take();
    }

    pub(super) async fn get(
        &self,
        client: &Arc<Client>,
        patience: Patience,
    ) -> Result<Arc<Listing>, String> {
        let is_stdio = matches!(client.server.endpoint, Endpoint::Stdio(_));
        let brief_wait = if is_stdio { BRIEF_STDIO_WAIT } else { BRIEF_WAIT };
        let fetch = {
            let mut latest = lock(&self.0);
            let mut slow_but_done = None;
            latest.take_if(|fetch| match fetch.outcome.clone().now_or_never() {
                None => false,
                Some(Ok((listing, received))) => {
                    let expired = received.elapsed() >= listing.ttl.unwrap_or_default();
                    // Otherwise a slow server with no `ttlMs` would never be in a catalog.
                    slow_but_done =
                        (expired && received - fetch.started > brief_wait).then_some(listing);
                    expired
                }
                Some(Err(_)) => true,
            });
            let fetch = latest.get_or_insert_with(|| Fetch::start(client.clone())).clone();
            if let Some(listing) = slow_but_done {
                return Ok(listing);
            }
            fetch
        };
        if patience == Patience::Whole {
            return fetch.outcome.await.map(|(listing, _)| listing);
        }
        // Counted from the start, so that a server that hangs delays only the first catalog.
        let outcome =
            tokio::time::timeout_at((fetch.started + brief_wait).into(), fetch.outcome).await;
        outcome.unwrap_or_else(|_| Err(too_slow())).map(|(listing, _)| listing)
    }
}

impl Fetch {
    fn start(client: Arc<Client>) -> Self {
        let cpu = client.share.cpu.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(cpu.run(async move {
            let context = || CallContext::within(client.server.timeout);
            let connection = client.connect(&context()).await.map_err(|why| why.to_string())?;
            let listed = client.list_offered(&connection, &context()).await;
            let listing = listed.map_err(|why| why.to_string())?;
            Ok((Arc::new(listing), Instant::now()))
        })));
        let outcome = task.map(|ended| ended.unwrap_or_else(|why| Err(why.to_string())));
        Self { started: Instant::now(), outcome: outcome.boxed().shared() }
    }
}

pub(super) fn too_slow() -> String {
    "it is slow to list its tools; `packhost check` waits for its whole `timeout`".into()
}
