//! [`TenantHistory`].

use super::listing::{Listed, collect, read_cursor};
use crate::error::{Result, error};
use crate::ledger::Settlement;
use crate::runs::{Interrupt, RunSummary};
use crate::store::{Cursor, FoundRuns, Owner, RunFilter, RunRow, RunSearch, Store};
use crate::tenants::Principal;

/// No id, node or tag is longer, in bytes.
const LONGEST_TERM: usize = 1024;

/// What one tenant or one of its users has run and decided, for as long as that is kept. See
/// [`TenantHost::history`](crate::TenantHost::history).
#[derive(Clone)]
pub struct TenantHistory {
    store: Store,
    principal: Principal,
}

impl TenantHistory {
    pub(super) fn new(store: Store, principal: Principal) -> Self {
        Self { store, principal }
    }

    /// The runs that match, newest first: the first page, or the one that a `cursor` names.
    ///
    /// A page of a search by id, node or tag looks through 100,000 runs. So it may be short or
    /// empty, and still have a `next_cursor`.
    pub async fn runs(
        &self,
        search: &RunSearch,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Listed<RunSummary>> {
        let Listed { items, next_cursor } = self.run_rows(search, cursor, limit).await?;
        Ok(Listed { items: items.iter().map(Into::into).collect(), next_cursor })
    }

    /// The approvals, questions and other interrupts that have ended, latest first.
    pub async fn decisions(&self, cursor: Option<&str>, limit: usize) -> Result<Listed<Interrupt>> {
        let page = self.store.waits.ended(self.owner(), self.after(cursor)?, limit as u64).await?;
        Ok(Listed::new(page, |wait| Cursor::at(wait.closed_at.unwrap_or_default(), &wait.id)))
    }

    /// Who settled which unknown write, and on what evidence, latest first.
    pub async fn settlements(
        &self,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Listed<Settlement>> {
        let after = self.after(cursor)?;
        let page = self.store.ledger.settlements(self.owner(), after, limit as u64).await?;
        Ok(Listed::new(page, |it| Cursor::at(it.event.at, &it.event.event_id.replace('-', ""))))
    }

    /// Like [`TenantHistory::runs`], through as many pages as it takes.
    pub(crate) async fn all_runs(
        &self,
        search: &RunSearch,
        limit: usize,
    ) -> Result<Vec<RunSummary>> {
        let page = |cursor: Option<String>, limit| async move {
            self.runs(search, cursor.as_deref(), limit).await
        };
        collect(limit, page).await
    }

    pub(crate) async fn run_rows(
        &self,
        search: &RunSearch,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Listed<RunRow>> {
        check_terms(search)?;
        let after = self.after(cursor)?;
        let filter = RunFilter { search: search.clone(), after, ..self.latest_runs(limit) };
        let found = self.store.runs.list(filter).await?;
        Ok(Listed { items: found.rows, next_cursor: found.next.as_ref().map(Cursor::to_text) })
    }

    /// The latest runs whose ids have these hex digits after the tenant.
    pub(crate) async fn runs_starting_with(&self, digits: &str, limit: usize) -> Result<FoundRuns> {
        let id_prefix = Some(digits.to_owned()).filter(|digits| !digits.is_empty());
        self.store.runs.list(RunFilter { id_prefix, ..self.latest_runs(limit) }).await
    }

    fn latest_runs(&self, limit: usize) -> RunFilter {
        RunFilter {
            owner: self.owner(),
            search: RunSearch::default(),
            only_submitted: self.principal.sees_only_scripts(),
            id_prefix: None,
            after: None,
            limit: limit as u64,
        }
    }

    fn owner(&self) -> Owner {
        Owner::of(&self.principal)
    }

    fn after(&self, cursor: Option<&str>) -> Result<Option<Cursor>> {
        read_cursor(&self.principal.tenant.name, cursor)
    }
}

fn check_terms(search: &RunSearch) -> Result<()> {
    for (name, term) in [("id", &search.id), ("node", &search.node), ("tag", &search.tag)] {
        let term = term.as_deref().unwrap_or_default();
        if term.len() > LONGEST_TERM || term.contains('\0') {
            return Err(error!(
                Invalid,
                "the `{name}` to search for has at most {LONGEST_TERM} bytes, and no NUL"
            ));
        }
    }
    Ok(())
}
