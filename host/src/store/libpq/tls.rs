//! [`TlsSettings`]: `sslmode`, and the options that go with it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::{SslMode, SslNegotiation};

use super::defaults::in_home;
use super::options::Options;
use super::verifier::{Demand, Trust, Verifier};
use crate::tls::{certificates, read_pem};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    /// Encrypted, whoever the server is. libpq's `require` is this, and ours is not.
    NoVerify,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 7] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("no-verify", Mode::NoVerify),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

#[derive(Clone)]
pub(super) struct TlsSettings {
    mode: Mode,
    pub negotiation: SslNegotiation,
    /// The roots that the string or the config names.
    named_roots: Option<PathBuf>,
    /// `~/.postgresql/root.crt`, unless others are named.
    default_roots: Option<PathBuf>,
    trusts_system: bool,
    revocations: Option<PathBuf>,
    /// The client's certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
}

impl TlsSettings {
    pub(super) fn read(options: &Options, ca_file: Option<&Path>) -> Result<Self, String> {
        options.allow_only("sslcrldir", &[])?;
        options.allow_only("sslcertmode", &["allow", "disable"])?;
        let mode = mode(options)?;
        let negotiations =
            [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
        let negotiation = options.choice("sslnegotiation", &negotiations)?;
        if negotiation == Some(SslNegotiation::Direct) && mode.may_be_plain() {
            return Err("`sslnegotiation=direct` needs `sslmode=require` or more".into());
        }

        let root_option = options.get("sslrootcert");
        let root_file = root_option.filter(|roots| *roots != "system").map(Path::new);
        let named_roots = ca_file.or(root_file).map(Path::to_owned);
        let default_roots = in_home(".postgresql/root.crt")
            .filter(|_| named_roots.is_none() && root_option.is_none());
        let has_own_roots = named_roots.is_some() || default_roots.is_some();
        // Anybody can get a public root to sign, so then only the name tells who the server is.
        let skips_name = mode == Mode::VerifyCa && has_own_roots && root_option != Some("system");
        let revocations = options.get("sslcrl").map(PathBuf::from);
        let settings = Self {
            mode,
            negotiation: negotiation.unwrap_or(SslNegotiation::Postgres),
            named_roots,
            default_roots,
            trusts_system: root_file.is_none() && !skips_name,
            revocations: revocations.or_else(|| in_home(".postgresql/root.crl")),
            identity: identity(options)?,
            versions: versions(options)?,
            sends_name: options.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
        };
        settings.client_config()?;
        Ok(settings)
    }

    /// How to connect first, and how if the server refuses that.
    pub(super) fn tries(&self) -> (SslMode, Option<SslMode>) {
        match self.mode {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            _ => (SslMode::Require, None),
        }
    }

    /// Whether a connection without TLS would leave a setting unused.
    pub(super) fn expects_tls(&self) -> bool {
        self.mode != Mode::Disable && self.named_roots.is_some()
    }

    pub(super) fn may_be_plain(&self) -> bool {
        self.mode.may_be_plain()
    }

    /// For one connection. The files are read anew, since certificates are renewed.
    pub(super) fn client_config(&self) -> Result<(ClientConfig, Arc<Verifier>), String> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let is_used = self.mode != Mode::Disable;
        let trust = if is_used { self.trust()? } else { Trust::default() };
        let verifier = Arc::new(Verifier::new(trust, self.demand(), provider.clone()));
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.versions)
            .map_err(|why| why.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone());
        let mut config = match self.identity.as_ref().filter(|_| is_used) {
            Some((chain, key)) => {
                let identity = SingleCertAndKey::from(read_identity(chain, key, &provider)?);
                builder.with_client_cert_resolver(Arc::new(identity))
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok((config, verifier))
    }

    fn demand(&self) -> Demand {
        let has_lists = self.named_roots.is_some() || self.revocations.is_some();
        match self.mode {
            Mode::Require | Mode::VerifyFull => Demand::IssuerAndName,
            _ if self.mode != Mode::VerifyCa && !has_lists => Demand::Nothing,
            _ if self.trusts_system => Demand::IssuerAndName,
            _ => Demand::Issuer,
        }
    }

    fn trust(&self) -> Result<Trust, String> {
        let own = self.named_roots.as_ref().or(self.default_roots.as_ref());
        let own = own.map(|path| certificates(path)).transpose();
        let revocations = self.revocations.as_deref().map(read_revocations).transpose()?;
        Ok(Trust {
            own: own.map_err(|why| format!("`sslrootcert`: {why}"))?.unwrap_or_default(),
            system: self.trusts_system,
            revocations: revocations.unwrap_or_default(),
        })
    }
}

impl Mode {
    fn may_be_plain(self) -> bool {
        matches!(self, Self::Disable | Self::Allow | Self::Prefer)
    }
}

fn mode(options: &Options) -> Result<Mode, String> {
    let trusts_only_system = options.get("sslrootcert") == Some("system");
    match options.choice("sslmode", &MODES)? {
        Some(mode) if trusts_only_system && (mode.may_be_plain() || mode == Mode::NoVerify) => {
            Err("`sslrootcert=system` verifies the server, and this `sslmode` does not; write `sslmode=verify-full`".into())
        }
        Some(mode) => Ok(mode),
        None if trusts_only_system => Ok(Mode::VerifyFull),
        None => Ok(Mode::Prefer),
    }
}

fn identity(options: &Options) -> Result<Option<(PathBuf, PathBuf)>, String> {
    let file = |keyword, default| options.get(keyword).map(PathBuf::from).or(in_home(default));
    let chain = file("sslcert", ".postgresql/postgresql.crt");
    let Some(chain) = chain.filter(|_| options.get("sslcertmode") != Some("disable")) else {
        return Ok(None);
    };
    let key = file("sslkey", ".postgresql/postgresql.key");
    Ok(Some((chain, key.ok_or("`sslcert` needs its key; give that file as `sslkey`")?)))
}

fn versions(options: &Options) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let lowest = options.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2);
    let highest = options.choice("ssl_max_protocol_version", &minors[2..])?.unwrap_or(3);
    if lowest > highest {
        return Err("`ssl_min_protocol_version` is above `ssl_max_protocol_version`".into());
    }
    let spoken = [(2, &TLS12), (3, &TLS13)].into_iter();
    Ok(spoken.filter(|(minor, _)| (lowest..=highest).contains(minor)).map(|it| it.1).collect())
}

/// rustls's own way of loading these refuses a certificate of version 1, which OpenSSL makes.
fn read_identity(
    chain: &Path,
    key: &Path,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, String> {
    let chain = certificates(chain).map_err(|why| format!("`sslcert`: {why}"))?;
    // The parser's own error may quote a line of the key.
    let unreadable = || {
        let path = key.display();
        format!(
            "`sslkey`: cannot read a PEM private key from {path}; if it needs `sslpassword`, decrypt it with `openssl pkey`"
        )
    };
    let pem = read_pem(key).map_err(|why| format!("`sslkey`: {why}"))?;
    let key = PrivateKeyDer::from_pem_slice(&pem).map_err(|_| unreadable())?;
    let key = provider.key_provider.load_private_key(key).map_err(|_| unreadable())?;
    Ok(CertifiedKey::new(chain, key))
}

fn read_revocations(path: &Path) -> Result<Vec<CertificateRevocationListDer<'static>>, String> {
    let pem = read_pem(path).map_err(|why| format!("`sslcrl`: {why}"))?;
    match CertificateRevocationListDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(lists) if !lists.is_empty() => Ok(lists),
        _ => Err(format!("`sslcrl`: cannot read a PEM revocation list from {}", path.display())),
    }
}
