//! [`Listed`].

use crate::error::{Error, Result, error};
use crate::ledger::EffectRow;
use crate::store::{Cursor, Page};
use crate::waits::WaitRow;

/// The most rows in one listing.
pub(super) const MAX_LISTED: usize = 100_000;

/// One page of a long list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed<T> {
    /// Up to the limit that was asked for, and fewer if they are large.
    pub items: Vec<T>,
    /// The `cursor` of the next page, if there is one.
    pub next_cursor: Option<String>,
}

impl<T> Listed<T> {
    pub(super) fn new<Row: Into<T>>(page: Page<Row>, place: impl Fn(&Row) -> Cursor) -> Self {
        let last = page.rows.last().filter(|_| page.has_more);
        let next_cursor = last.map(|row| place(row).to_text());
        Self { items: page.rows.into_iter().map(Into::into).collect(), next_cursor }
    }
}

/// In a list of pending waits.
pub(super) fn place_of_wait(wait: &WaitRow) -> Cursor {
    Cursor { mark: wait.raised_mark, ..Cursor::at(wait.created_at, &wait.id) }
}

pub(super) fn place_of_write(write: &EffectRow) -> Cursor {
    Cursor::at(write.created_at, &write.id)
}

pub(super) fn read_cursor(tenant: &str, text: Option<&str>) -> Result<Option<Cursor>> {
    text.map(|text| Cursor::from_text(tenant, text).ok_or_else(invalid_cursor)).transpose()
}

pub(super) fn invalid_cursor() -> Error {
    error!(Invalid, "`cursor` is not a page's `nextCursor`")
}

/// Reads page after page, given a cursor and how many are still wanted, until it has `limit`.
pub(crate) async fn collect<T, F>(
    limit: usize,
    read: impl Fn(Option<String>, usize) -> F,
) -> Result<Vec<T>>
where
    F: Future<Output = Result<Listed<T>>>,
{
    let limit = limit.min(MAX_LISTED);
    let mut all = Vec::new();
    let mut cursor = None;
    loop {
        let page = read(cursor, limit - all.len()).await?;
        all.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() || all.len() >= limit {
            return Ok(all);
        }
    }
}
