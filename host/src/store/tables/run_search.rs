//! Lists and searches of the `runs` table.

use super::runs::{COLUMNS, RunRow, read};
use crate::error::Result;
use crate::json::Json;
use crate::run_state::RunStatus;
use crate::scripts::SUBMITTED_PACK;
use crate::store::sql::{Cursor, Listing, Owner, Param, Row, Tx, params};

/// One read looks through this many runs for what no index can find.
const MOST_SEARCHED: u64 = 100_000;
/// The hex digits of a run's id.
const ID_LENGTH: usize = 32;

/// Which runs to list. A run must match everything that is set.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunSearch {
    /// Its id, or any part of that.
    pub id: Option<String>,
    /// Any part of its `<pack name>.<node name>`, in either case.
    pub node: Option<String>,
    /// Where it stands.
    pub status: Option<RunStatus>,
    /// Only runs that are asleep.
    pub is_asleep: bool,
    /// One of its tags, whole.
    pub tag: Option<String>,
    /// It was started at this time or later, in milliseconds since the Unix epoch.
    pub since: Option<u64>,
    /// It was started before this time, likewise.
    pub until: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct RunFilter {
    pub owner: Owner,
    pub search: RunSearch,
    pub only_submitted: bool,
    /// Hex digits that the id has after its tenant.
    pub id_prefix: Option<String>,
    /// Where the page before ended.
    pub after: Option<Cursor>,
    pub limit: u64,
}

/// One page of a search. It may be empty although there is a next.
pub(crate) struct FoundRuns {
    pub rows: Vec<RunRow>,
    pub next: Option<Cursor>,
}

/// A `WHERE` clause that is being put together.
struct Conditions {
    sql: String,
    params: Vec<Param>,
}

impl Conditions {
    /// Each `?` takes the next of the values.
    fn and(&mut self, condition: &str, values: &[Param]) {
        let mut condition = condition.to_owned();
        for value in values {
            self.params.push(value.clone());
            condition = condition.replacen('?', &format!("${}", self.params.len()), 1);
        }
        self.sql += &format!(" AND {condition}");
    }

    fn newest_first(&self) -> String {
        format!("runs WHERE {} ORDER BY created_at DESC, id DESC", self.sql)
    }
}

/// Newest first.
pub(crate) async fn list(tx: &Tx, filter: &RunFilter) -> Result<FoundRuns> {
    let search = &filter.search;
    let mut conditions = indexed_conditions(filter);
    let mut last_searched = None;
    let whole_id = search.id.as_deref().and_then(|id| whole_id(&filter.owner.tenant, id));
    if let Some(id) = &whole_id {
        conditions.and("id = ?", params![id]);
    } else if search.id.is_some() || search.node.is_some() || search.tag.is_some() {
        last_searched = last_to_search(tx, &conditions).await?;
    }
    if let Some(last) = &last_searched {
        conditions.and("(created_at, id) >= (?, ?)", params![last.created_at, &last.id]);
    }
    add_unindexed(&mut conditions, filter);
    let listing = Listing {
        columns: COLUMNS,
        size: "length(labels) + CASE WHEN status = 'failed' THEN length(outcome) ELSE 0 END",
        from: &conditions.newest_first(),
    };
    let page = tx.page(listing, &conditions.params, filter.limit, read).await?;
    let last_listed = page.rows.last().filter(|_| page.has_more);
    let next = last_listed.map(|run| Cursor::at(run.created_at, &run.id)).or(last_searched);
    Ok(FoundRuns { rows: page.rows, next })
}

fn indexed_conditions(filter: &RunFilter) -> Conditions {
    let RunFilter { owner, search, after, .. } = filter;
    let mut conditions = Conditions { sql: owner.condition("runs"), params: owner.params(&[]) };
    let until = (search.until.unwrap_or(u64::MAX), "");
    let (time, id) = after.as_ref().map_or(until, |it| until.min((it.created_at, &it.id)));
    conditions.and("(created_at, id) < (?, ?)", params![time, id]);
    if let Some(since) = search.since {
        conditions.and("created_at >= ?", params![since]);
    }
    if let Some(status) = search.status {
        conditions.and(&has_status(status), &[]);
    }
    if search.is_asleep {
        conditions.and(&has_status(RunStatus::Running), &[]);
        conditions.and("parked = 1 AND lease_until > {now}", &[]);
    }
    conditions
}

fn has_status(status: RunStatus) -> String {
    match status {
        RunStatus::Completed => "status = 'completed'".into(),
        // The first half names the index.
        RunStatus::Paused => "status <> 'completed' AND pause IS NOT NULL".into(),
        _ => format!("status <> 'completed' AND status = '{}' AND pause IS NULL", status.as_str()),
    }
}

fn add_unindexed(conditions: &mut Conditions, filter: &RunFilter) {
    if filter.only_submitted {
        conditions.and("pack = ?", params![SUBMITTED_PACK]);
    }
    if let Some(prefix) = &filter.id_prefix {
        conditions.and("id LIKE ?", params![&format!("%/{prefix}%")]);
    }
    if let Some(part) = &filter.search.id {
        conditions.and("{position}(id, ?) > 0", params![part]);
    }
    if let Some(part) = &filter.search.node {
        conditions.and("{position}(lower(pack || '.' || node), lower(?)) > 0", params![part]);
    }
    if let Some(tag) = &filter.search.tag {
        // The tags are the only array in `labels`. PostgreSQL could not parse one with a NUL as JSON.
        let tag = Json::of(tag);
        let places = [('[', ']'), ('[', ','), (',', ','), (',', ']')];
        let forms = places.map(|(before, after)| format!("{before}{tag}{after}").as_bytes().into());
        let any = ["{position}(labels, ?) > 0"; 4].join(" OR ");
        conditions.and(&format!("({any})"), &forms);
    }
}

/// `None` if the text is only a part of an id.
fn whole_id(tenant: &str, text: &str) -> Option<String> {
    let digits = text.rsplit('/').next().unwrap_or_default();
    (digits.len() == ID_LENGTH).then(|| format!("{tenant}/{digits}"))
}

/// `None` if there are few enough to search them all.
async fn last_to_search(tx: &Tx, conditions: &Conditions) -> Result<Option<Cursor>> {
    let from = conditions.newest_first();
    let select = format!("SELECT created_at, id FROM {from} LIMIT 1 OFFSET {MOST_SEARCHED}");
    let read = |mut row: Row| Ok(Cursor::at(row.next()?, &row.next::<String>()?));
    tx.query_one_as(&select, &conditions.params, read).await
}
