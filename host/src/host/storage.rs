//! [`TenantStorage`].

use super::parts::Parts;
use crate::error::{Result, error};
use crate::packs::Upload;
use crate::store::{StoredPack, Usage};
use crate::tenants::Principal;

/// Or one user could have their own code run with another's logins and state.
const PACKS_ARE_SHARED: &str = "all of a tenant's users run its packs, so change them with no user";

/// Changes a tenant's uploads, and reads its usage. Both are the whole tenant's, so an end user is
/// refused.
pub(super) struct TenantStorage<'a> {
    pub parts: &'a Parts,
    pub principal: &'a Principal,
}

impl TenantStorage<'_> {
    pub(super) async fn upload(&self, upload: Upload) -> Result<StoredPack> {
        self.check_no_user(PACKS_ARE_SHARED)?;
        let tenant = &self.principal.tenant;
        let quota = self.parts.quotas.of(tenant);
        let _alone = quota.begin_upload()?;
        quota.storage.check(tenant, &self.parts.store.tenants).await?;
        let size = upload.size();
        let stored = self.parts.packs.upload(tenant, upload).await?;
        quota.storage.add(size);
        Ok(stored)
    }

    pub(super) async fn delete_upload(&self, name: &str) -> Result<()> {
        self.check_no_user(PACKS_ARE_SHARED)?;
        self.parts.store.packs.delete_upload(&self.principal.tenant.name, name).await
    }

    pub(super) async fn usage(&self) -> Result<Usage> {
        self.check_no_user("usage is the whole tenant's, so ask for it with no user")?;
        let tenant = &self.principal.tenant;
        let usage = self.parts.store.tenants.usage(&tenant.name).await?;
        let stored_bytes_limit = tenant.limits.stored_bytes.map(|limit| limit as u64);
        Ok(Usage { stored_bytes_limit, ..usage })
    }

    fn check_no_user(&self, why: &str) -> Result<()> {
        if self.principal.user.is_some() { Err(error!(Forbidden, "{why}")) } else { Ok(()) }
    }
}
