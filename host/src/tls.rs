//! Client-side TLS that always verifies its peer, and the certificates that it needs.

use std::path::Path;
use std::sync::LazyLock;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use crate::text::read_file_bytes;

/// Whom to trust, and who we are.
#[derive(Default)]
pub(crate) struct Tls<'a> {
    /// Reading the system's roots takes milliseconds, which a plain connection skips.
    pub system_roots: bool,
    pub ca_file: Option<&'a Path>,
    /// A certificate chain and its key.
    pub identity: Option<(&'a Path, &'a Path)>,
}

static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

pub(crate) fn system_roots() -> RootCertStore {
    SYSTEM_ROOTS.clone()
}

impl Tls<'_> {
    pub(crate) fn client_config(&self) -> Result<ClientConfig, String> {
        let mut roots = if self.system_roots { system_roots() } else { RootCertStore::empty() };
        if let Some(path) = self.ca_file {
            for certificate in certificates(path)? {
                roots.add(certificate).map_err(|why| format!("{}: {why}", path.display()))?;
            }
        }
        let builder = ClientConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .map_err(|why| why.to_string())?
        .with_root_certificates(roots);
        let Some((chain, key)) = self.identity else { return Ok(builder.with_no_client_auth()) };
        // The parser's own error may quote a line of the key.
        let private_key = PrivateKeyDer::from_pem_slice(&read_pem(key)?)
            .map_err(|_| format!("cannot read a PEM private key from {}", key.display()))?;
        builder
            .with_client_auth_cert(certificates(chain)?, private_key)
            .map_err(|why| format!("{} does not go with {}: {why}", key.display(), chain.display()))
    }
}

/// The certificates of a PEM file.
pub(crate) fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(&read_pem(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(format!("{} holds no PEM certificate", path.display())),
    }
}

/// A PEM file, whether or not it was saved with a BOM, as UTF-16 or indented. The comments between
/// its sections may be in any encoding.
pub(crate) fn read_pem(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = read_file_bytes(path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.lines().map(str::trim).collect::<Vec<_>>().join("\n").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_without_end_is_refused() {
        assert!(read_pem(Path::new("/dev/zero")).unwrap_err().contains("larger than 64 MiB"));
    }

    #[test]
    fn every_way_of_saving_a_certificate_reads_the_same() {
        let pem = "-----BEGIN CERTIFICATE-----\nAQID\n-----END CERTIFICATE-----\n";
        let with_bom = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
        let file = tempfile::NamedTempFile::new().unwrap();
        for saved in [
            with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            with_bom.into_bytes(),
            pem.replace('\n', "\n  ").into_bytes(),
            [b"# caf\xe9\n", pem.as_bytes()].concat(),
        ] {
            std::fs::write(&file, saved).unwrap();
            assert_eq!(certificates(file.path()).unwrap(), [CertificateDer::from(vec![1, 2, 3])]);
        }
    }
}
