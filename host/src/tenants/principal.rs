//! [`Principal`].

use std::sync::Arc;

use super::key::ApiKey;
use super::tenant::Tenant;

/// Who is asking. It is made once, where a request comes in, and passed down from there.
#[derive(Clone, Debug)]
pub(crate) struct Principal {
    /// The tenant that it acts as.
    pub tenant: Arc<Tenant>,
    /// What it authenticated with, which holds its scopes. `None` for the command line, an
    /// embedder, and the host itself when it resumes a run.
    pub key: Option<ApiKey>,
}

impl Principal {
    /// Code in this process, which needs no key.
    pub(crate) fn in_process(tenant: Arc<Tenant>) -> Self {
        Self { tenant, key: None }
    }

    /// What runs and audits call its key.
    pub(crate) fn subject(&self) -> Option<String> {
        Some(match self.key.as_ref()? {
            ApiKey::Operator { name } => format!("operator:{name}"),
            ApiKey::Tenant(key) => key.name.clone(),
        })
    }

    /// Like [`Principal::subject`], where a key is required.
    pub(crate) fn actor(&self) -> String {
        self.subject().unwrap_or_default()
    }
}
