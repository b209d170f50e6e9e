//! [`TrustedKeys`].

use std::path::{Path, PathBuf};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, ParsedPublicKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;

use crate::error::{Result, error};
use crate::tls::read_pem;

/// The public keys whose signatures count.
pub(crate) struct TrustedKeys(Vec<ParsedPublicKey>);

impl TrustedKeys {
    /// `None` if there are no files, so that no signature is needed.
    pub(crate) async fn read(paths: &[PathBuf]) -> Result<Option<Self>> {
        let mut keys = Vec::new();
        for path in paths {
            let path = path.clone();
            let read = tokio::task::spawn_blocking(move || keys_in(&path)).await?;
            keys.extend(read.map_err(|why| error!(Config, "`trusted_keys`: {why}"))?);
        }
        Ok((!paths.is_empty()).then_some(Self(keys)))
    }

    pub(super) fn have_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        self.0.iter().any(|key| key.verify_sig(message, signature).is_ok())
    }
}

fn keys_in(path: &Path) -> Result<Vec<ParsedPublicKey>, String> {
    let pem = read_pem(path)?;
    let path = path.display();
    let found: Result<Vec<_>, _> = SubjectPublicKeyInfoDer::pem_slice_iter(&pem).collect();
    // The parser's own error may quote a line, which could be of a private key.
    let found = found.ok().filter(|found| !found.is_empty()).ok_or_else(|| {
        format!("{path} holds no PEM public key; give the cosign.pub of `cosign generate-key-pair`")
    })?;
    let parse = |der| ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, der);
    found.iter().map(parse).collect::<Result<_, _>>().map_err(|_| {
        format!("{path} holds a key that is not ECDSA P-256, the kind that cosign makes by default")
    })
}
