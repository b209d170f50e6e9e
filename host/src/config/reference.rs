//! [`Reference`]: a pack's address in a registry.

use std::fmt;
use std::str::FromStr;

use url::Url;

use super::names::is_plain;
use crate::hash::ContentDigest;

/// What every reference begins with.
pub(crate) const OCI_SCHEME: &str = "oci://";
const MAX_REPOSITORY_SIZE: usize = 255;
const MAX_TAG_SIZE: usize = 128;
const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

/// `oci://HOST/NAME`, with a tag, a digest or both.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reference {
    /// A host, with its port if it was given.
    pub registry: String,
    pub repository: String,
    /// `latest`, if there is neither a tag nor a digest.
    pub tag: Option<String>,
    pub digest: Option<ContentDigest>,
}

impl Reference {
    pub(crate) fn is_on_docker_hub(&self) -> bool {
        self.registry == DOCKER_HUB[0]
    }

    /// The registry's API, over HTTPS.
    pub(crate) fn api_host(&self) -> &str {
        if self.is_on_docker_hub() { DOCKER_HUB[2] } else { &self.registry }
    }

    pub(crate) fn is_in_same_repository(&self, other: &Self) -> bool {
        self.registry == other.registry && self.repository == other.repository
    }

    /// The reference that can only ever name this manifest.
    pub(crate) fn at(&self, digest: &str) -> String {
        format!("{OCI_SCHEME}{}/{}@{digest}", self.registry, self.repository)
    }
}

impl FromStr for Reference {
    type Err = String;

    /// The error does not quote the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, String> {
        let form = "write a reference as oci://HOST/NAME:TAG, or oci://HOST/NAME@sha256:HEX";
        let address = text.trim().strip_prefix(OCI_SCHEME).ok_or(form)?;
        let (registry, rest) = address.split_once('/').ok_or(form)?;
        if registry.contains('@') {
            return Err("a reference has no user or password; use `docker login`".into());
        }
        if !is_host(registry) {
            return Err(form.into());
        }
        let (rest, digest) = match rest.split_once('@') {
            Some((rest, digest)) => (rest, Some(digest.parse()?)),
            None => (rest, None),
        };
        let (repository, tag) = match rest.split_once(':') {
            Some((repository, tag)) => (repository, Some(tag)),
            None => (rest, digest.is_none().then_some("latest")),
        };
        if !is_repository(repository) {
            return Err("a repository's name is up to 255 lower-case letters and digits, with `.`, `_`, `-` or `/` between them".into());
        }
        if !tag.is_none_or(is_tag) {
            return Err("a tag is 1 to 128 letters, digits, `.`, `_` and `-`, and begins with neither `.` nor `-`".into());
        }
        let mut registry = registry.to_ascii_lowercase();
        let mut repository = repository.to_owned();
        if DOCKER_HUB.contains(&registry.as_str()) {
            registry = DOCKER_HUB[0].into();
            if !repository.contains('/') {
                repository.insert_str(0, "library/");
            }
        }
        Ok(Self { registry, repository, tag: tag.map(str::to_owned), digest })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OCI_SCHEME}{}/{}", self.registry, self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(f, "@{digest}"))
    }
}

/// With a port or without.
pub(super) fn is_host(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c))
        && Url::parse(&format!("https://{text}")).is_ok()
}

fn is_repository(text: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_part = |part: &str| {
        part.starts_with(is_letter)
            && part.ends_with(is_letter)
            && part.chars().all(|c| is_letter(c) || "._-".contains(c))
    };
    text.len() <= MAX_REPOSITORY_SIZE && text.split('/').all(is_part)
}

fn is_tag(text: &str) -> bool {
    (1..=MAX_TAG_SIZE).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_reference_has_one_form() {
        let digest = ContentDigest::of(b"");
        for (typed, written) in [
            ("oci://GHCR.io/acme/triage", "oci://ghcr.io/acme/triage:latest"),
            (" oci://[::1]:5000/a_b.c:V1.0 ", "oci://[::1]:5000/a_b.c:V1.0"),
            ("oci://index.docker.io/triage:1", "oci://docker.io/library/triage:1"),
            (&format!("oci://r.test/a@{digest}"), &format!("oci://r.test/a@{digest}")),
        ] {
            assert_eq!(typed.parse::<Reference>().unwrap().to_string(), written);
        }
    }

    #[test]
    fn a_malformed_reference_is_explained() {
        for (typed, cause) in [
            ("r.test/a:1", "oci://HOST/NAME:TAG"),
            ("oci://triage:1", "oci://HOST/NAME:TAG"),
            ("oci://https://r.test/a", "lower-case"),
            ("oci://me:hunter2@r.test/a", "docker login"),
            ("oci://r.test/Acme/a", "lower-case"),
            ("oci://r.test/a/../b", "lower-case"),
            ("oci://r.test/a:1.0+build", "a tag is"),
            ("oci://r.test/a@sha256:12", "64 hex digits"),
        ] {
            let why = typed.parse::<Reference>().unwrap_err();
            assert!(why.contains(cause) && !why.contains("hunter2"), "{typed}: {why}");
        }
    }

    #[test]
    fn fuzz_reference() {
        let seed = format!("oci://r.test:5000/acme/a-b:1.0@{}", ContentDigest::of(b""));
        crate::fuzz::run(&[&seed, "oci://docker.io/a"], |input| {
            let read = String::from_utf8_lossy(input).parse::<Reference>();
            read.inspect(|read| assert_eq!(read.to_string().parse().as_ref(), Ok(read))).is_ok()
        });
    }
}
