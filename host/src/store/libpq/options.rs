//! [`Options`]: the keywords of a connection string, and what becomes of each.

use std::collections::BTreeMap;

use crate::text::nearest;

/// Those that are acted on, each with the variable that gives its default.
pub(super) const USED: [(&str, &str); 32] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("fallback_application_name", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("requiressl", "PGREQUIRESSL"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("gssencmode", "PGGSSENCMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("min_protocol_version", "PGMINPROTOCOLVERSION"),
    // These two are not libpq's, but Prisma has made them common.
    ("schema", ""),
    ("pgbouncer", ""),
];

/// Those that change nothing here. The host always speaks UTF-8, finds dead connections by
/// itself, and has only one writable server to choose.
const WITHOUT_EFFECT: [&str; 14] = [
    "client_encoding",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "keepalives_retries",
    "tcp_user_timeout",
    "load_balance_hosts",
    "max_protocol_version",
    "sslcompression",
    "sslpassword",
    "krbsrvname",
    "gsslib",
    "gssdelegation",
];

/// It holds a password, and so has no `Debug`.
#[derive(Clone, Default)]
pub(super) struct Options(BTreeMap<String, String>);

impl Options {
    /// Replaces an earlier value. Fails for a keyword that is not known.
    pub(super) fn set(&mut self, keyword: &str, value: String) -> Result<(), String> {
        let known = || USED.iter().map(|(name, _)| *name).chain(WITHOUT_EFFECT);
        if !known().any(|name| name == keyword) {
            // Anything but a plain word may be part of a password that was not quoted.
            let is_word = keyword.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
            if !is_word || keyword.len() > 40 {
                return Err("an option is malformed; quote or percent-encode the values".into());
            }
            let hint = nearest(&keyword.to_lowercase(), known())
                .map_or("remove it".into(), |name| format!("the nearest is `{name}`"));
            return Err(format!("the option `{keyword}` is not supported; {hint}"));
        }
        match keyword {
            // An old spelling.
            "requiressl" if value.starts_with('1') => {
                self.0.insert("sslmode".into(), "require".into())
            }
            // It must not hide a variable that asks for more.
            "sslmode" if value.is_empty() => None,
            _ => self.0.insert(keyword.to_owned(), value),
        };
        Ok(())
    }

    /// Takes from `defaults` what is not given here.
    pub(super) fn fill_from(&mut self, defaults: Self) {
        for (keyword, value) in defaults.0 {
            self.0.entry(keyword).or_insert(value);
        }
    }

    /// An empty value counts as none.
    pub(super) fn get(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The items of a list with commas, which may be empty.
    pub(super) fn list(&self, keyword: &str) -> Vec<&str> {
        self.get(keyword).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect())
    }

    /// What the option's value stands for, if it is given.
    pub(super) fn choice<T: Copy>(
        &self,
        keyword: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, String> {
        let Some(value) = self.get(keyword) else { return Ok(None) };
        match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value)) {
            Some((_, meaning)) => Ok(Some(*meaning)),
            None => {
                let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
                Err(format!("`{keyword}` must be one of these: {}", names.join(", ")))
            }
        }
    }

    /// Fails if the option has any value but these, since the host could not honour it.
    pub(super) fn allow_only(&self, keyword: &str, values: &[&str]) -> Result<(), String> {
        match self.get(keyword) {
            Some(value) if !values.contains(&value) => {
                let fix = match values {
                    [] => "remove it".into(),
                    _ => format!("remove it, or give one of these: {}", values.join(", ")),
                };
                Err(format!("the host cannot do what `{keyword}` asks for; {fix}"))
            }
            _ => Ok(()),
        }
    }
}
