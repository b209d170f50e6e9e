//! [`PageWriter`]: a JSON response that is read from the store and sent a page at a time, so that
//! what it holds does not grow with its length.

use std::sync::Arc;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::extract::Within;
use super::held::held;
use super::reply::Reply;
use crate::error::{Error, Result, error};
use crate::host::{Listed, TenantHost};
use crate::json::Json;
use crate::runs::Quota;

/// Less than this is sent together with the next page.
const LEAST_SENT: usize = 64 << 10;

enum Sent {
    Part(Bytes),
    Last(Bytes),
    Failed(Error),
}

pub(super) struct PageWriter {
    quota: Arc<Quota>,
    sender: mpsc::Sender<Sent>,
    unsent: Vec<u8>,
    /// The array that is open has an item.
    has_item: bool,
}

/// Responds with what `write` writes. A fault after the first part can only cut the body short.
pub(super) async fn respond<F>(tenant: &TenantHost, write: impl FnOnce(PageWriter) -> F) -> Reply
where
    F: Future<Output = Result<PageWriter>> + Send + 'static,
{
    let quota = tenant.quota();
    let (sender, mut receiver) = mpsc::channel(1);
    let cpu = quota.share.cpu.clone();
    let written =
        write(PageWriter { quota, sender: sender.clone(), unsent: Vec::new(), has_item: false });
    let writing = AbortOnDropHandle::new(tokio::spawn(cpu.run(async move {
        let end = written.await.map_or_else(Sent::Failed, |mut writer| Sent::Last(writer.take()));
        let _ = sender.send(end).await;
    })));
    let body = match receiver.recv().await.ok_or_else(|| error!(Internal, "a listing broke off"))? {
        Sent::Failed(why) => return Err(why.into()),
        Sent::Last(whole) => Body::from(whole),
        Sent::Part(first) => {
            let rest = stream::poll_fn(move |context| {
                let _writing = &writing;
                receiver.poll_recv(context)
            });
            Body::from_stream(stream::iter([Sent::Part(first)]).chain(rest).map(
                |sent| match sent {
                    Sent::Part(bytes) | Sent::Last(bytes) => Ok(bytes),
                    Sent::Failed(why) => Err(why),
                },
            ))
        }
    };
    Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
}

impl PageWriter {
    /// Adds JSON text as it is.
    pub(super) fn text(&mut self, text: &str) {
        self.unsent.extend_from_slice(text.as_bytes());
        self.has_item = false;
    }

    /// Adds to the array that the last text opened.
    pub(super) fn items(&mut self, items: impl IntoIterator<Item = impl Serialize>) {
        for item in items {
            if std::mem::replace(&mut self.has_item, true) {
                self.unsent.push(b',');
            }
            self.unsent.extend_from_slice(Json::of(&item).as_str().as_bytes());
        }
    }

    /// Reads a page once the tenant has room for it, adds what `write` makes of it, and waits
    /// until the client has taken the page before.
    pub(super) async fn page<P, T>(
        &mut self,
        read: impl Future<Output = Result<P>>,
        write: impl FnOnce(&mut Self, P) -> T,
    ) -> Result<T> {
        let memory = self.quota.share.memory.clone();
        let turn = memory.turn_to_read().await;
        let output = write(self, read.await?);
        let part = self.take_if_large();
        drop(turn);
        self.send(part).await.map(|()| output)
    }

    /// Sends what has been added, unless that is little.
    pub(super) async fn flush(&mut self) -> Result<()> {
        let part = self.take_if_large();
        self.send(part).await
    }

    /// Writes `{"NAME": [up to limit items], "nextCursor": …}`. `read` is given a cursor and how
    /// many are still wanted. It ends early once it has come to `max_size` bytes, or to an empty page.
    pub(super) async fn listing<T: Serialize, F: Future<Output = Result<Listed<T>>>>(
        mut self,
        Wanted { name, mut cursor, mut limit, mut max_size }: Wanted,
        read: impl Fn(Option<String>, usize) -> F,
    ) -> Result<Self> {
        self.text(&format!("{{\"{name}\":["));
        loop {
            let page = read(cursor, limit);
            let wanted_before = limit;
            let write = |writer: &mut Self, page: Listed<T>| {
                let before = writer.unsent.len();
                limit -= page.items.len();
                writer.items(page.items);
                max_size = max_size.saturating_sub(writer.unsent.len() - before);
                page.next_cursor
            };
            cursor = self.page(page, write).await?;
            if cursor.is_none() || limit == 0 || limit == wanted_before || max_size == 0 {
                break;
            }
        }
        match cursor {
            Some(cursor) => self.text(&format!("],\"nextCursor\":{}}}", Json::of(&cursor))),
            None => self.text("]}"),
        }
        Ok(self)
    }

    fn take_if_large(&mut self) -> Option<Bytes> {
        (self.unsent.len() >= LEAST_SENT).then(|| self.take())
    }

    fn take(&mut self) -> Bytes {
        held(std::mem::take(&mut self.unsent).into(), &self.quota)
    }

    async fn send(&self, part: Option<Bytes>) -> Result<()> {
        let Some(part) = part else { return Ok(()) };
        let gone = || error!(Stopped, "the client has gone");
        self.sender.send(Sent::Part(part)).await.map_err(|_| gone())?;
        self.sender.reserve().await.map(drop).map_err(|_| gone())
    }
}

/// What a request asks of a listing.
pub(super) struct Wanted {
    /// Of the response's array.
    pub name: &'static str,
    pub cursor: Option<String>,
    pub limit: usize,
    pub max_size: usize,
}

pub(super) const MAX_LISTED: u64 = 1000;

/// The query of a list that has no filter.
#[derive(Deserialize)]
pub(super) struct PageQuery {
    limit: Option<Within<1, MAX_LISTED>>,
    cursor: Option<String>,
}

impl PageQuery {
    /// The list is the member `name` of the response, which ends once it has 16 MiB.
    pub(super) fn wanted(self, name: &'static str) -> Wanted {
        let limit = self.limit.map_or(100, |limit| limit.0 as usize);
        Wanted { name, cursor: self.cursor, limit, max_size: 16 << 20 }
    }
}
