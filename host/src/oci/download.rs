//! [`Download`].

use std::sync::Arc;

use bytes::Bytes;
use bytesize::ByteSize;

use super::authorization::Access;
use super::cache::Cache;
use super::manifest::{Manifest, PUSHED_TO};
use super::repository::Repository;
use super::search::Search;
use super::signature::{Signature, Verdict};
use super::trusted_keys::TrustedKeys;
use crate::config::{Config, Reference};
use crate::error::{Result, error};
use crate::hash::ContentDigest;
use crate::http::ProgressLine;

/// The parts of one pack: from the cache, or else from its registry.
pub(crate) struct Download<'a> {
    config: &'a Config,
    reference: &'a Reference,
    progress: Arc<dyn ProgressLine>,
    cache: Cache,
    /// Opened when the cache first lacks something.
    repository: Option<Repository>,
}

impl<'a> Download<'a> {
    pub(crate) fn new(
        config: &'a Config,
        reference: &'a Reference,
        progress: Arc<dyn ProgressLine>,
    ) -> Self {
        let cache = Cache::new(&config.cache_folder());
        Self { config, reference, progress, cache, repository: None }
    }

    /// Asks the registry which manifest the tag names now.
    pub(crate) async fn resolve(&mut self, tag: &str) -> Result<ContentDigest> {
        let bytes = self.repository().await?.tagged_manifest(tag).await?;
        let bytes = bytes.ok_or_else(|| {
            error!(NotFound, "the registry has no such pack; check its name and its tag")
        })?;
        let digest = ContentDigest::of(&bytes);
        self.cache.keep_content(digest, bytes).await;
        Ok(digest)
    }

    /// `None` if the registry does not have it.
    pub(crate) async fn manifest(&mut self, digest: ContentDigest) -> Result<Option<Manifest>> {
        if let Some(bytes) = self.cache.content(digest).await {
            return Manifest::read(&bytes).map(Some);
        }
        let Some(bytes) = self.repository().await?.manifest(digest).await? else { return Ok(None) };
        self.cache.keep_content(digest, bytes.clone()).await;
        Manifest::read(&bytes).map(Some)
    }

    /// Fails unless one of the keys has signed the manifest. Gives the repository that the pack
    /// was published in, if what was signed tells.
    pub(crate) async fn verify(
        &mut self,
        keys: &TrustedKeys,
        digest: ContentDigest,
        manifest: &Manifest,
    ) -> Result<Option<String>> {
        let is_trusted = |it: &Signature| matches!(it.judge(keys, digest), Verdict::Trusted { .. });
        let signature = match self.cache.signature(digest).await.filter(is_trusted) {
            Some(kept) => kept,
            None => {
                let found = Search::new(self.repository().await?, keys, digest).run().await?;
                self.cache.keep_signature(digest, &found).await;
                found
            }
        };
        Ok(match signature.judge(keys, digest) {
            Verdict::Trusted { repository: Some(signed_in) } => Some(signed_in),
            _ => manifest.annotations.get(PUSHED_TO).cloned(),
        })
    }

    pub(crate) async fn component(&mut self, manifest: &Manifest, limit: u64) -> Result<Bytes> {
        let layer = manifest.component()?;
        if layer.size > limit {
            return Err(error!(Pack, "it is larger than {}", ByteSize(limit)));
        }
        if let Some(bytes) = self.cache.content(layer.digest).await {
            return Ok(bytes);
        }
        let bytes = self.repository().await?.blob(layer).await?.ok_or_else(|| {
            error!(NotFound, "the registry has lost its layer; push the pack again")
        })?;
        self.cache.keep_content(layer.digest, bytes.clone()).await;
        Ok(bytes)
    }

    async fn repository(&mut self) -> Result<&mut Repository> {
        let repository = match self.repository.take() {
            Some(open) => open,
            None => {
                let progress = self.progress.clone();
                Repository::open(self.config, self.reference, Access::Pull, progress).await?
            }
        };
        Ok(self.repository.insert(repository))
    }
}
