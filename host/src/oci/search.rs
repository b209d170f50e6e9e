//! Looks through a repository for a signature that counts.

use std::time::Duration;

use bytes::Bytes;

use super::manifest::{Descriptor, Manifest};
use super::repository::Repository;
use super::signature::{Flaw, Signature, Verdict};
use super::trusted_keys::TrustedKeys;
use crate::error::{Error, ErrorKind, Result, error};
use crate::hash::ContentDigest;

const LONGEST_SEARCH: Duration = Duration::from_secs(300);
/// In each place that is searched.
const MAX_CANDIDATES: usize = 100;
/// A signature has a few KiB. What is larger is an attestation.
const MAX_SIGNATURE_SIZE: u64 = 1 << 20;
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";

/// One search, for one manifest.
pub(super) struct Search<'a> {
    repository: &'a mut Repository,
    keys: &'a TrustedKeys,
    manifest: ContentDigest,
    /// The most telling so far.
    flaw: Flaw,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        repository: &'a mut Repository,
        keys: &'a TrustedKeys,
        manifest: ContentDigest,
    ) -> Self {
        Self { repository, keys, manifest, flaw: Flaw::Unsigned }
    }

    /// The first signature by a trusted key, or why there is none.
    pub(super) async fn run(self) -> Result<Signature> {
        let outcome = tokio::time::timeout(LONGEST_SEARCH, self.try_both_formats()).await;
        outcome
            .map_err(|_| error!(Server, "its signatures were not read in 5 minutes; try again"))?
    }

    async fn try_both_formats(mut self) -> Result<Signature> {
        // Some registries fail in odd ways when they are asked for referrers.
        let (listed, failure) = match self.repository.referrers(self.manifest).await {
            Ok(listed) => (listed, None),
            Err(why) => (Vec::new(), Some(why)),
        };
        if let Some(found) = self.among_bundles(&listed).await? {
            return Ok(found);
        }
        // Where there is no API for referrers, signers keep an index under a tag.
        let indexed = self.tagged("").await?.unwrap_or_default().manifests;
        if let Some(found) = self.among_bundles(&indexed).await? {
            return Ok(found);
        }
        if let Some(found) = self.among_layers().await? {
            return Ok(found);
        }
        if self.flaw == Flaw::Unsigned && self.tagged(".att").await?.is_some() {
            self.flaw = Flaw::OnlyAttested;
        }
        let refusal = refusal(self.flaw, self.manifest);
        Err(match failure {
            Some(why) => refusal.about(format!(
                "the registry did not list its referrers, so a signature may have been missed ({why})"
            )),
            None => refusal,
        })
    }

    async fn among_bundles(&mut self, referrers: &[Descriptor]) -> Result<Option<Signature>> {
        // The index does not always tell a referrer's type, so each is fetched.
        for referrer in referrers.iter().take(MAX_CANDIDATES) {
            let fetched = unless_damaged(self.repository.manifest(referrer.digest).await)?;
            let manifest = fetched.and_then(|it| Manifest::read(&it).ok()).unwrap_or_default();
            let Some(layer) = manifest.layers.iter().find(|it| it.media_type == BUNDLE) else {
                continue;
            };
            let bundle = self.content(layer).await?;
            if let Some(found) = self.first_trusted(Signature::in_bundle(&bundle)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn among_layers(&mut self) -> Result<Option<Signature>> {
        let layers = self.tagged(".sig").await?.unwrap_or_default().layers;
        let signed = layers.iter().filter(|layer| layer.media_type == SIMPLE_SIGNING);
        let signed: Vec<_> = signed.take(MAX_CANDIDATES).collect();
        for layer in signed {
            let Some(signature) = layer.annotations.get(SIGNATURE_ANNOTATION) else { continue };
            let payload = self.content(layer).await?;
            if let Some(found) = self.first_trusted([Signature::of_layer(&payload, signature)]) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// What cosign keeps under a tag that it makes of the digest.
    async fn tagged(&mut self, suffix: &str) -> Result<Option<Manifest>> {
        let tag = format!("sha256-{}{suffix}", self.manifest.hex());
        let fetched = unless_damaged(self.repository.tagged_manifest(&tag).await)?;
        Ok(fetched.and_then(|bytes| Manifest::read(&bytes).ok()))
    }

    /// Empty if it is too large, missing or damaged.
    async fn content(&mut self, layer: &Descriptor) -> Result<Bytes> {
        if layer.size > MAX_SIGNATURE_SIZE {
            return Ok(Bytes::new());
        }
        Ok(unless_damaged(self.repository.blob(layer).await)?.unwrap_or_default())
    }

    fn first_trusted(&mut self, found: impl IntoIterator<Item = Signature>) -> Option<Signature> {
        for signature in found {
            match signature.judge(self.keys, self.manifest) {
                Verdict::Trusted { .. } => return Some(signature),
                Verdict::Refused(flaw) => self.flaw = self.flaw.max(flaw),
            }
        }
        None
    }
}

/// One damaged entry must not hide a good signature beside it.
fn unless_damaged<T: Default>(fetched: Result<T>) -> Result<T> {
    fetched.or_else(|why| match why.kind() {
        ErrorKind::Pack => {
            tracing::warn!("a signature is left out: {why}");
            Ok(T::default())
        }
        _ => Err(why),
    })
}

fn refusal(flaw: Flaw, manifest: ContentDigest) -> Error {
    let cause = match flaw {
        Flaw::Unsigned => "it is not signed, and the config has `trusted_keys`",
        Flaw::OnlyAttested => "it has an attestation, but no signature",
        Flaw::OtherKey => "none of its signatures was made with one of the `trusted_keys`",
        Flaw::OtherPack => "its signature was made for other content",
    };
    signature_invalid(&format!("{cause}; have its publisher run `cosign sign` on {manifest}"))
}

/// The error for a pack whose signature does not count.
pub(crate) fn signature_invalid(message: &str) -> Error {
    const CODE: &str = "pack_signature_invalid";
    error!(Pack, "{CODE}: {message}").with_code(CODE)
}
