//! [`Puller`]: loads packs from registries, as the lock and the trusted keys allow.

use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::loader::{Loader, MAX_PACK_SIZE};
use super::pack::Pack;
use crate::config::{Config, PackLocation, Reference};
use crate::error::{Error, ErrorKind, Result, error};
use crate::hash::ContentDigest;
use crate::http::{Activity, ProgressLine};
use crate::oci::{Download, TrustedKeys, signature_invalid};
use crate::tenants::PackSource;
use crate::text::shorten;
use crate::tools::{LockFile, LockedPack};

/// What a pull does about a tag that `packhost.lock` has pinned. Any other tag is pinned now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PullPolicy {
    /// Takes the pinned pack, with no network if the cache has it.
    Pinned,
    /// Takes the pinned pack, but fails if the registry says that the tag has moved.
    Confirm,
    /// Takes and pins what the tag names now, if that is a version of the same pack.
    Update,
    /// Takes and pins what the tag names now, even if it is another pack, or was signed under
    /// another name. It must still be signed as the config requires.
    Replace,
}

/// What came of a pull.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pulled {
    /// The pack, loaded.
    pub pack: Pack,
    /// The digest of its manifest, which is what is pinned and signed.
    pub digest: String,
    /// Whether its signature was checked, as it is if the config has `trusted_keys`.
    pub is_verified: bool,
    /// Whether the registry said just now that the tag names this digest.
    pub is_confirmed: bool,
    /// How the lock file changed, as a unified diff. Empty if it did not.
    pub diff: String,
}

pub(crate) struct Puller {
    loader: Arc<Loader>,
    pub progress: Arc<dyn ProgressLine>,
}

impl Puller {
    pub(crate) fn new(loader: Arc<Loader>, progress: Arc<dyn ProgressLine>) -> Self {
        Self { loader, progress }
    }

    /// An operator's pack, wherever it is.
    pub(crate) async fn load(&self, config: &Config, location: &PackLocation) -> Result<Pack> {
        let reference = match location {
            PackLocation::File(path) => return self.loader.load_file(path, config.limits).await,
            PackLocation::Registry(reference) => reference,
        };
        let Pulled { pack, digest, diff, .. } =
            self.pull(config, reference, PullPolicy::Pinned).await?;
        if !diff.is_empty() {
            tracing::warn!(
                is_note = true,
                "{reference} is now pinned to {digest} in packhost.lock"
            );
        }
        Ok(pack)
    }

    pub(crate) async fn pull(
        &self,
        config: &Config,
        reference: &Reference,
        policy: PullPolicy,
    ) -> Result<Pulled> {
        let pulled = Box::pin(self.fetch(config, reference, policy)).await;
        pulled.map_err(|why| why.about(reference))
    }

    async fn fetch(
        &self,
        config: &Config,
        reference: &Reference,
        policy: PullPolicy,
    ) -> Result<Pulled> {
        let keys = TrustedKeys::read(&config.registries.trusted_keys).await?;
        let locked = locked_entry(config, reference).await?;
        let pinned = reference.digest.or(locked.as_ref().map(|entry| entry.digest));
        let mut download = Download::new(config, reference, self.progress.clone());
        let Choice { digest, is_confirmed } =
            choose(&mut download, reference, pinned, policy).await?;
        let manifest = download.manifest(digest).await?.ok_or_else(|| gone(reference, digest))?;

        let mut signed_as = locked.as_ref().and_then(|entry| entry.signed_as.clone());
        if let Some(keys) = &keys {
            let published_in = download.verify(keys, digest, &manifest).await?;
            let other_name = published_in.filter(|name| *name != reference.repository);
            match other_name {
                _ if policy == PullPolicy::Replace => signed_as = other_name,
                Some(name) if reference.digest.is_none() && signed_as.as_ref() != Some(&name) => {
                    return Err(signed_as_another(reference, &name));
                }
                _ => {}
            }
        }
        let component = download.component(&manifest, MAX_PACK_SIZE).await?;
        let compiling = Activity::begin(&self.progress, format!("Compiling {reference}"));
        let pack = self.loader.load(component, config.limits, PackSource::Registry).await?;
        drop(compiling);

        let mut diff = String::new();
        let is_as_locked =
            locked.is_some_and(|it| it.digest == digest && it.signed_as == signed_as);
        // A reference with a digest pins itself.
        if !is_as_locked && reference.digest.is_none() {
            let entry = LockedPack {
                digest,
                name: pack.name().into(),
                version: pack.version().into(),
                signed_as,
            };
            let path = config.lock_file();
            let reference = reference.clone();
            let update =
                move || LockFile::update(&path, |file| pin(file, &reference, entry, policy));
            diff = spawn_blocking(update).await??;
        }
        Ok(Pulled { pack, digest: digest.into(), is_verified: keys.is_some(), is_confirmed, diff })
    }
}

async fn locked_entry(config: &Config, reference: &Reference) -> Result<Option<LockedPack>> {
    let path = config.lock_file();
    let mut file = spawn_blocking(move || LockFile::read(&path)).await??;
    Ok(file.packs.remove(&reference.to_string()))
}

/// The manifest to load.
struct Choice {
    digest: ContentDigest,
    is_confirmed: bool,
}

async fn choose(
    download: &mut Download<'_>,
    reference: &Reference,
    pinned: Option<ContentDigest>,
    policy: PullPolicy,
) -> Result<Choice> {
    let tag = reference.tag.as_deref().unwrap_or_default();
    let confirmed = |digest| Choice { digest, is_confirmed: true };
    let unconfirmed = |digest| Choice { digest, is_confirmed: false };
    match (pinned, policy) {
        (Some(pinned), _) if reference.digest.is_some() => Ok(unconfirmed(pinned)),
        (Some(pinned), PullPolicy::Pinned) => Ok(unconfirmed(pinned)),
        (Some(pinned), PullPolicy::Confirm) => match download.resolve(tag).await {
            Ok(current) if current == pinned => Ok(confirmed(pinned)),
            Ok(current) => Err(moved(reference, pinned, current)),
            Err(why) if why.kind() == ErrorKind::Server => {
                tracing::warn!("whether {reference} has moved is not known: {why}");
                Ok(unconfirmed(pinned))
            }
            Err(why) => Err(why),
        },
        (None, _) | (_, PullPolicy::Update | PullPolicy::Replace) => {
            download.resolve(tag).await.map(confirmed)
        }
    }
}

fn pin(
    file: &mut LockFile,
    reference: &Reference,
    entry: LockedPack,
    policy: PullPolicy,
) -> Result<()> {
    let key = reference.to_string();
    let earlier = file.packs.get(&key);
    // Another process has pinned it meanwhile.
    if let (Some(other), PullPolicy::Pinned | PullPolicy::Confirm) = (earlier, policy)
        && other.digest != entry.digest
    {
        return Err(moved(reference, other.digest, entry.digest));
    }
    let is_sibling = |key: &str| key.parse().is_ok_and(|it| reference.is_in_same_repository(&it));
    let known_names: Vec<_> = match earlier {
        Some(earlier) => vec![&earlier.name],
        None => {
            file.packs.iter().filter(|(key, _)| is_sibling(key)).map(|(_, it)| &it.name).collect()
        }
    };
    if let Some(known) = known_names.first()
        && !known_names.contains(&&entry.name)
        && policy != PullPolicy::Replace
    {
        return Err(not_as_locked(format!(
            "it is the pack `{}`, but packhost.lock has `{known}` from that repository; if that is meant, run `packhost pull --replace {reference}`",
            entry.name
        )));
    }
    file.packs.insert(key, entry);
    Ok(())
}

/// A key signs many packs, and whoever can push could put one of them in another's place.
fn signed_as_another(reference: &Reference, name: &str) -> Error {
    signature_invalid(&format!(
        "it was signed as `{}`, and not as `{}`; if this is a mirror of that, run `packhost pull --replace {reference}`",
        shorten(name, 255),
        reference.repository
    ))
}

fn moved(reference: &Reference, pinned: ContentDigest, current: ContentDigest) -> Error {
    not_as_locked(format!(
        "the tag has moved to {current}, but packhost.lock has {pinned}; to take the new version, run `packhost pull --update {reference}`"
    ))
}

fn gone(reference: &Reference, digest: ContentDigest) -> Error {
    match reference.digest {
        Some(_) => error!(NotFound, "the registry has no such pack; check its name and its digest"),
        None => not_as_locked(format!(
            "the registry no longer has {digest}, which packhost.lock pins; to take what the tag names now, run `packhost pull --update {reference}`"
        )),
    }
}

fn not_as_locked(message: String) -> Error {
    Error::new(ErrorKind::Pack, message).with_code("pack_integrity_mismatch")
}
