//! [`Certificate`]: the checks that OpenSSL makes of a certificate which webpki does not take.
//!
//! The commands in PostgreSQL's manual make such certificates: a server's that is its own CA, one
//! of version 1, and one with only a common name.

use rustls::pki_types::{SignatureVerificationAlgorithm, UnixTime};
use x509_cert::der::asn1::Any;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifier;

type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

pub(super) struct Certificate(x509_cert::Certificate);

impl Certificate {
    pub(super) fn read(der: &[u8]) -> Option<Self> {
        x509_cert::Certificate::from_der(der).ok().map(Self)
    }

    pub(super) fn is_version_1(&self) -> bool {
        self.0.tbs_certificate.version == x509_cert::Version::V1
    }

    pub(super) fn is_valid_at(&self, now: UnixTime) -> bool {
        let validity = self.0.tbs_certificate.validity;
        let [from, to] = [validity.not_before, validity.not_after].map(|it| it.to_unix_duration());
        (from.as_secs()..=to.as_secs()).contains(&now.as_secs())
    }

    /// Whether this is a CA, with no constraints that would need checking, and signed `other`.
    pub(super) fn has_issued(&self, other: &Self, algorithms: Algorithms<'_>) -> bool {
        let own = &self.0.tbs_certificate;
        let is_authority = self.is_version_1()
            || matches!(own.get::<BasicConstraints>(), Ok(Some((_, basic))) if basic.ca);
        let is_unconstrained = matches!(own.get::<NameConstraints>(), Ok(None));
        let named = contents(&other.0.signature_algorithm);
        let mut algorithms = algorithms.to_vec();
        algorithms.retain(|algorithm| *algorithm.signature_alg_id() == *named);
        let signed = other.0.tbs_certificate.to_der().unwrap_or_default();
        is_authority
            && is_unconstrained
            && own.subject == other.0.tbs_certificate.issuer
            && self.has_signed(&signed, other.0.signature.raw_bytes(), &algorithms)
    }

    /// Whether its key made the signature, with one of the algorithms.
    pub(super) fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: Algorithms<'_>,
    ) -> bool {
        let key = &self.0.tbs_certificate.subject_public_key_info;
        let kind = contents(&key.algorithm);
        let key = key.subject_public_key.raw_bytes();
        algorithms.iter().any(|algorithm| {
            *algorithm.public_key_alg_id() == *kind
                && algorithm.verify_signature(key, message, signature).is_ok()
        })
    }

    /// libpq's rule: the common name counts unless there are alternative names of the host's kind.
    pub(super) fn names(&self, host: &str) -> bool {
        let own = &self.0.tbs_certificate;
        let Ok(alternatives) = own.get::<SubjectAltName>() else { return false };
        let address = host.parse().ok().map(|address| match address {
            std::net::IpAddr::V4(address) => address.octets().to_vec(),
            std::net::IpAddr::V6(address) => address.octets().to_vec(),
        });
        let mut has_own_kind = false;
        for name in alternatives.map_or(Vec::new(), |(_, names)| names.0) {
            match (name, &address) {
                (GeneralName::DnsName(name), _) if matches(name.as_bytes(), host) => return true,
                (GeneralName::IpAddress(named), Some(address)) if named.as_bytes() == address => {
                    return true;
                }
                (GeneralName::DnsName(_), None) | (GeneralName::IpAddress(_), Some(_)) => {
                    has_own_kind = true;
                }
                _ => {}
            }
        }
        let mut attributes = own.subject.0.iter().flat_map(|part| part.0.iter());
        let common_name = attributes.find(|attribute| attribute.oid == COMMON_NAME);
        !has_own_kind && common_name.is_some_and(|name| matches(name.value.value(), host))
    }
}

/// A leading `*` stands for one label.
fn matches(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, own))) => domain.eq_ignore_ascii_case(own.as_bytes()),
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}

/// The form in which rustls names an algorithm.
fn contents(algorithm: &AlgorithmIdentifier<Any>) -> Vec<u8> {
    let mut bytes = Vec::new();
    algorithm.encode_value(&mut bytes).map_or(Vec::new(), |()| bytes)
}
