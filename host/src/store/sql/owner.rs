//! [`Owner`].

use super::param::Param;
use crate::tenants::Principal;

/// Whose rows a list has: all of a tenant's, only those of one of its end users, or everyone's.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    /// Empty for everyone, as no tenant has that name.
    pub tenant: String,
    user: Option<String>,
}

impl Owner {
    pub(crate) fn of(principal: &Principal) -> Self {
        Self { tenant: principal.tenant.name.clone(), user: principal.user.clone() }
    }

    pub(crate) fn whole_tenant(tenant: &str) -> Self {
        Self { tenant: tenant.to_owned(), user: None }
    }

    pub(crate) fn everyone() -> Self {
        Self::whole_tenant("")
    }

    pub(in crate::store) fn is_everyone(&self) -> bool {
        self.tenant.is_empty()
    }

    /// Takes the parameters `$1` and `$2`. It has several forms, so that each can use its own index.
    pub(in crate::store) fn condition(&self, table: &str) -> String {
        self.condition_with(table, "end_user = $2")
    }

    /// Like [`Owner::condition`], for rows that are so rare that the index of a user's rows is the wrong one.
    pub(in crate::store) fn condition_for_rare(&self, table: &str) -> String {
        self.condition_with(table, "end_user || '' = $2")
    }

    fn condition_with(&self, table: &str, is_users: &str) -> String {
        if self.is_everyone() {
            return "$1 = '' AND $2 IS NULL".into();
        }
        let user = if self.user.is_some() { is_users } else { "$2 IS NULL" };
        format!("{table}.tenant = $1 AND {user}")
    }

    /// Those of its condition, and then `more`.
    pub(in crate::store) fn params(&self, more: &[Param]) -> Vec<Param> {
        [&[(&self.tenant).into(), self.user.as_ref().into()], more].concat()
    }
}
