//! [`Verifier`]: checks a server's certificate as far as `sslmode` demands.

use std::sync::{Arc, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate::Certificate;
use crate::tls::system_roots;

/// Whose certificates are believed.
#[derive(Debug, Default)]
pub(super) struct Trust {
    /// Roots, or a server's own certificate.
    pub own: Vec<CertificateDer<'static>>,
    pub system: bool,
    pub revocations: Vec<CertificateRevocationListDer<'static>>,
}

/// What must be true of the certificate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Demand {
    Nothing,
    Issuer,
    IssuerAndName,
}

/// For one handshake.
#[derive(Debug)]
pub(super) struct Verifier {
    trust: Trust,
    demand: Demand,
    provider: Arc<CryptoProvider>,
    /// Set once the server has shown a certificate.
    passed: OnceLock<bool>,
}

impl Verifier {
    pub(super) fn new(trust: Trust, demand: Demand, provider: Arc<CryptoProvider>) -> Self {
        Self { trust, demand, provider, passed: OnceLock::new() }
    }

    /// What was verified, or `None` if there was no TLS.
    pub(super) fn verified(&self) -> Option<Demand> {
        self.passed.get().map(|_| self.demand)
    }

    pub(super) fn has_refused(&self) -> bool {
        self.passed.get() == Some(&false)
    }

    fn check(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        if self.demand == Demand::Nothing {
            return Ok(());
        }
        let Err(why) = self.webpki()?.verify_server_cert(shown, intermediates, host, &[], now)
        else {
            return Ok(());
        };
        let Some(certificate) = Certificate::read(shown) else { return Err(why) };
        // webpki looks at the name last.
        let has_issuer = matches!(
            why,
            Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }
            )
        );
        if !has_issuer {
            if !self.is_trusted_directly(shown, &certificate, now) {
                return Err(why);
            }
            if !certificate.is_valid_at(now) {
                return Err(CertificateError::Expired.into());
            }
        }
        if self.demand == Demand::Issuer || certificate.names(&host.to_str()) {
            return Ok(());
        }
        Err(if has_issuer { why } else { CertificateError::NotValidForName.into() })
    }

    fn webpki(&self) -> Result<Arc<WebPkiServerVerifier>, Error> {
        let mut roots = if self.trust.system { system_roots() } else { RootCertStore::empty() };
        roots.add_parsable_certificates(self.trust.own.iter().cloned());
        if roots.is_empty() {
            return Err(CertificateError::UnknownIssuer.into());
        }
        let builder =
            WebPkiServerVerifier::builder_with_provider(roots.into(), self.provider.clone());
        let builder = builder.with_crls(self.trust.revocations.clone());
        let verifier = builder.enforce_revocation_expiration().build();
        verifier.map_err(|why| Error::General(format!("`sslcrl`: {why}")))
    }

    /// Whether the operator named this very certificate, or the one that signed a version 1.
    /// Only webpki can look a certificate up in a revocation list.
    fn is_trusted_directly(
        &self,
        der: &CertificateDer<'_>,
        shown: &Certificate,
        now: UnixTime,
    ) -> bool {
        let algorithms = self.provider.signature_verification_algorithms.all;
        let has_issued =
            |root: Certificate| root.is_valid_at(now) && root.has_issued(shown, algorithms);
        self.trust.revocations.is_empty()
            && self.trust.own.iter().any(|own| {
                own == der || shown.is_version_1() && Certificate::read(own).is_some_and(has_issued)
            })
    }

    /// The verdict on a handshake's signature, if webpki cannot read the certificate.
    fn check_version_1(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, Error>> {
        let certificate = Certificate::read(der).filter(Certificate::is_version_1)?;
        let schemes = self.provider.signature_verification_algorithms.mapping;
        let (_, algorithms) = schemes.iter().find(|(scheme, _)| *scheme == signed.scheme)?;
        Some(match certificate.has_signed(message, signed.signature(), algorithms) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let checked = self.check(shown, intermediates, host, now);
        let _ = self.passed.set(checked.is_ok());
        checked.map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        self.check_version_1(message, der, signed)
            .unwrap_or_else(|| verify_tls12_signature(message, der, signed, algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        self.check_version_1(message, der, signed)
            .unwrap_or_else(|| verify_tls13_signature(message, der, signed, algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
