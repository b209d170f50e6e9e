//! [`Owner`].

use super::param::Param;
use crate::tenants::Principal;

/// Whose rows a list has: all of a tenant's, or only those of one of its end users.
#[derive(Clone, Debug)]
pub(crate) struct Owner {
    pub tenant: String,
    user: Option<String>,
}

impl Owner {
    pub(crate) fn of(principal: &Principal) -> Self {
        Self { tenant: principal.tenant.name.clone(), user: principal.user.clone() }
    }

    /// Takes the parameters `$1` and `$2`. It has two forms, so that each can use its own index.
    pub(in crate::store) fn condition(&self, table: &str) -> String {
        let user = if self.user.is_some() { "end_user = $2" } else { "$2 IS NULL" };
        format!("{table}.tenant = $1 AND {user}")
    }

    /// Those of its condition, and then `more`.
    pub(in crate::store) fn params(&self, more: &[Param]) -> Vec<Param> {
        [&[(&self.tenant).into(), self.user.as_ref().into()], more].concat()
    }
}
