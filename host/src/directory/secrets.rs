//! [`TenantSecrets`]: encrypts the secrets of stored tenants.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::Definition;
use crate::error::{Result, error};
use crate::logins::{Keeper, Rekeyed};
use crate::store::{TenantRow, TenantStore};

#[derive(Clone)]
pub(crate) struct TenantSecrets {
    pub keeper: Arc<Keeper>,
    pub store: TenantStore,
}

impl TenantSecrets {
    /// `None` if it has no secret, and so needs no key.
    pub(crate) async fn seal(
        &self,
        name: &str,
        definition: &Definition,
    ) -> Result<Option<Vec<u8>>> {
        if definition.secrets.is_empty() {
            return Ok(None);
        }
        let cipher = self.keeper.cipher_for_new_secret().await?;
        cipher.seal(&context(name), &definition.secrets).map(Some)
    }

    pub(crate) async fn open(&self, row: &TenantRow) -> Result<Definition> {
        let secrets = match &row.sealed {
            None => BTreeMap::new(),
            Some(sealed) => {
                let opened = self.keeper.cipher().await?.open(&context(&row.name), sealed);
                opened.map_err(|_| {
                    error!(
                        Store,
                        "the secrets of tenant `{}` were encrypted with another key; add that to `encryption_key`, or put the tenant again with its secrets",
                        row.name
                    )
                })?
            }
        };
        Ok(Definition { shown: row.definition.parse()?, secrets })
    }

    /// Encrypts every tenant's secrets with the newest key, and counts them in `outcome`.
    pub(crate) async fn rekey_all(&self, outcome: &mut Rekeyed) -> Result<()> {
        let mut after = Some(String::new());
        while let Some(name) = after {
            let page = self.store.list(name, u64::MAX).await?;
            after = page.rows.last().filter(|_| page.has_more).map(|row| row.name.clone());
            for row in page.rows {
                let Some(sealed) = &row.sealed else { continue };
                let cipher = self.keeper.cipher().await?;
                if cipher.is_under_newest_key(sealed) {
                    continue;
                }
                let Ok(definition) = self.open(&row).await else {
                    outcome.locked += 1;
                    continue;
                };
                let sealed = cipher.seal(&context(&row.name), &definition.secrets)?;
                self.store.reseal(row, sealed).await?;
                outcome.rekeyed += 1;
            }
        }
        Ok(())
    }
}

fn context(name: &str) -> [&str; 2] {
    ["tenant", name]
}
