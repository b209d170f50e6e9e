//! [`Signature`]: cosign's two formats, and what a signature proves.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::trusted_keys::TrustedKeys;
use crate::config::{OCI_SCHEME, Reference};
use crate::hash::ContentDigest;

/// cosign writes one.
const MAX_SIGNATURES_IN_BUNDLE: usize = 8;
const IN_TOTO: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
/// Any other predicate makes the statement an attestation, which may say anything of a pack.
const SIGNING_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const SIMPLE_SIGNING_TYPE: &str = "cosign container image signature";

/// All that is needed to check a signature again, with no registry.
#[derive(Serialize, Deserialize)]
pub(super) struct Signature {
    format: Format,
    /// In base64, as is the signature.
    payload: String,
    signature: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Format {
    /// That of cosign 3: an in-toto statement in a DSSE envelope.
    Bundle,
    /// That of cosign 2.
    SimpleSigning,
}

/// What a signature says about a manifest.
pub(super) enum Verdict {
    /// With the repository that it was signed in, if the format tells.
    Trusted {
        repository: Option<String>,
    },
    Refused(Flaw),
}

/// Why a pack does not count as signed. The later ones tell a user more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flaw {
    Unsigned,
    OnlyAttested,
    OtherKey,
    OtherPack,
}

impl Signature {
    /// Those of a Sigstore bundle. It has none if it is malformed.
    pub(super) fn in_bundle(bundle: &[u8]) -> Vec<Self> {
        let bundle: Value = serde_json::from_slice(bundle).unwrap_or_default();
        let envelope = &bundle["dsseEnvelope"];
        let signature = |entry: &Value| {
            Some(Self {
                format: Format::Bundle,
                payload: envelope["payload"].as_str()?.into(),
                signature: entry["sig"].as_str()?.into(),
            })
        };
        let entries = envelope["signatures"].as_array().into_iter().flatten();
        entries.take(MAX_SIGNATURES_IN_BUNDLE).filter_map(signature).collect()
    }

    pub(super) fn of_layer(payload: &[u8], signature: &str) -> Self {
        let payload = BASE64_STANDARD.encode(payload);
        Self { format: Format::SimpleSigning, payload, signature: signature.into() }
    }

    pub(super) fn judge(&self, keys: &TrustedKeys, manifest: ContentDigest) -> Verdict {
        let payload = BASE64_STANDARD.decode(&self.payload).unwrap_or_default();
        let signature = BASE64_STANDARD.decode(&self.signature).unwrap_or_default();
        let claims: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let (message, claimed) = match self.format {
            Format::Bundle => (in_envelope(&payload), statement_claim(&claims, manifest)),
            Format::SimpleSigning => (payload, simple_claim(&claims, manifest)),
        };
        match claimed {
            Verdict::Refused(Flaw::OnlyAttested) => claimed,
            _ if keys.have_signed(&message, &signature) => claimed,
            _ => Verdict::Refused(Flaw::OtherKey),
        }
    }
}

/// What DSSE signs. With the type fixed here, a payload of another type has no valid signature.
fn in_envelope(payload: &[u8]) -> Vec<u8> {
    let prefix = format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len());
    [prefix.as_bytes(), payload].concat()
}

fn statement_claim(statement: &Value, manifest: ContentDigest) -> Verdict {
    if statement["_type"] != STATEMENT_TYPE || statement["predicateType"] != SIGNING_PREDICATE {
        return Verdict::Refused(Flaw::OnlyAttested);
    }
    let mut subjects = statement["subject"].as_array().into_iter().flatten();
    if subjects.any(|subject| subject["digest"]["sha256"] == manifest.hex()) {
        Verdict::Trusted { repository: None }
    } else {
        Verdict::Refused(Flaw::OtherPack)
    }
}

fn simple_claim(payload: &Value, manifest: ContentDigest) -> Verdict {
    let critical = &payload["critical"];
    if critical["type"] != SIMPLE_SIGNING_TYPE {
        return Verdict::Refused(Flaw::OnlyAttested);
    }
    if critical["image"]["docker-manifest-digest"] != manifest.to_string() {
        return Verdict::Refused(Flaw::OtherPack);
    }
    let signed_as = critical["identity"]["docker-reference"].as_str().unwrap_or_default();
    let signed_as = format!("{OCI_SCHEME}{signed_as}").parse::<Reference>();
    Verdict::Trusted { repository: signed_as.ok().map(|reference| reference.repository) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_signed_claims() {
        let manifest = ContentDigest::of(b"");
        let simple = serde_json::json!({ "critical": {
        "type": SIMPLE_SIGNING_TYPE,
        "image": { "docker-manifest-digest": manifest.to_string() },
        "identity": { "docker-reference": "r.test/a/b" },
    } });
        let statement = serde_json::json!({
            "_type": STATEMENT_TYPE,
            "predicateType": SIGNING_PREDICATE,
            "subject": [{ "digest": { "sha256": manifest.hex() } }],
        });
        crate::fuzz::run(&[&simple.to_string(), &statement.to_string()], |input| {
            Signature::in_bundle(input);
            let claims: Value = serde_json::from_slice(input).unwrap_or_default();
            let manifest = ContentDigest::of(b"");
            let verdicts = [simple_claim(&claims, manifest), statement_claim(&claims, manifest)];
            let is_trusted = verdicts.iter().any(|it| matches!(it, Verdict::Trusted { .. }));
            assert!(!is_trusted || claims.to_string().contains(&manifest.hex()));
            is_trusted
        });
    }
}
