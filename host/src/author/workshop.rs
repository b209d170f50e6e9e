//! [`Workshop`].

use std::path::PathBuf;
use std::sync::Arc;

use super::cache::CacheEntry;
use super::tool::BuildProgress;
use crate::error::Result;

/// What every build works with, whatever its pack.
pub(crate) struct Workshop {
    /// The folder for what is installed and built.
    pub cache: PathBuf,
    pub progress: Arc<dyn BuildProgress>,
}

impl Workshop {
    pub(super) async fn entry(&self, name: &str, inputs: &[&[u8]]) -> Result<CacheEntry> {
        CacheEntry::take(&self.cache, name, inputs).await
    }
}
