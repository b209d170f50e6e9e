//! [`Principal`].

use std::sync::Arc;

use super::key::ApiKey;
use super::login_id::LoginId;
use super::tenant::Tenant;
use crate::config::{Scope, Server};
use crate::error::{Result, error};

/// Who is asking. It is made once, where a request comes in, and passed down from there.
#[derive(Clone, Debug)]
pub(crate) struct Principal {
    /// The tenant that it acts as.
    pub tenant: Arc<Tenant>,
    /// What it authenticated with, which holds its scopes. `None` for the command line, an
    /// embedder, and the host itself when it resumes a run.
    pub key: Option<ApiKey>,
    /// The end user for whom it acts. With none, it acts for the whole tenant.
    pub user: Option<String>,
}

impl Principal {
    /// Code in this process, which needs no key.
    pub(crate) fn in_process(tenant: Arc<Tenant>) -> Self {
        Self { tenant, key: None, user: None }
    }

    /// Whether it may see a record that was made for `owner`.
    pub(crate) fn sees(&self, owner: Option<&str>) -> bool {
        self.user.is_none() || self.user.as_deref() == owner
    }

    /// Its user, if users have their own logins and keys on this server.
    pub(crate) fn user_on(&self, server: &Server) -> Option<&str> {
        self.user.as_deref().filter(|_| server.is_per_user())
    }

    /// The login that its calls to this server carry. `None` if that takes a user and it has none.
    pub(crate) fn login_on(&self, server: &Server) -> Option<LoginId> {
        let user = self.user_on(server);
        (user.is_some() || !server.is_per_user())
            .then(|| LoginId::new(&self.tenant.name, user, server))
    }

    /// What runs and audits call its key.
    pub(crate) fn subject(&self) -> Option<String> {
        self.key.as_ref().map(ApiKey::subject)
    }

    /// Code in this process has every scope.
    pub(crate) fn has_scope(&self, scope: Scope) -> bool {
        self.key.as_ref().is_none_or(|key| key.has_any(&[scope]))
    }

    /// Fails unless it has the scope. `what` needs it.
    pub(crate) fn require(&self, scope: Scope, what: &str) -> Result<()> {
        if !self.has_scope(scope) {
            return Err(error!(
                Forbidden,
                "{what} needs a key with the scope `{}`",
                scope.as_str()
            ));
        }
        Ok(())
    }

    /// Whether the runs of packs are hidden from it.
    pub(crate) fn sees_only_scripts(&self) -> bool {
        self.has_scope(Scope::Scripts) && !self.has_scope(Scope::Runs)
    }

    /// Whether it is anyone but a tenant's key.
    pub(crate) fn is_operator(&self) -> bool {
        !matches!(self.key, Some(ApiKey::Tenant(_)))
    }

    /// Like [`Principal::subject`], where a key is required.
    pub(crate) fn actor(&self) -> String {
        self.subject().unwrap_or_default()
    }
}
