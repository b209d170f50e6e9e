//! A `[tenants.<name>.servers.<id>]` table.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use super::credentials::carries_own_credential;
use super::endpoint::OAuth;
use super::login::LoginSettings;
use super::secret::{Secret, Source};
use super::server::Server;
use super::server_entry::ServerEntry;
use super::tool_rules::Approval;
use crate::rules::{RuleList, ToolPattern};

/// A tenant's permission to use a server.
#[derive(Clone, Debug)]
pub(crate) struct Grant {
    /// The server as this tenant reaches it, with the tenant's own credentials.
    pub server: Arc<Server>,
    /// `None` grants every tool.
    tools: Option<Vec<ToolPattern>>,
    pub resources: bool,
    /// Beside the server's own.
    pub rules: RuleList,
    /// What seems to be a credential that tenants share without `shared_credential`.
    pub warning: Option<String>,
}

impl Grant {
    pub(crate) fn whole(server: Arc<Server>) -> Self {
        Self { server, tools: None, resources: true, rules: RuleList::default(), warning: None }
    }

    pub(crate) fn allows(&self, tool: &str) -> bool {
        let is_listed = |tools: &Vec<ToolPattern>| tools.iter().any(|it| it.matches(tool));
        self.server.allows(tool) && self.tools.as_ref().is_none_or(is_listed)
    }

    /// The server's rules and its own, each with what messages call their owner.
    pub(crate) fn rule_lists(&self) -> [(&'static str, &RuleList); 2] {
        [("server", &self.server.rules), ("grant", &self.rules)]
    }

    /// What the catalog says.
    pub(crate) fn approval_of(&self, tool: &str) -> Approval {
        let may_ask = || self.rule_lists().iter().any(|(_, rules)| rules.may_ask(tool));
        match self.server.tools.of(tool).approval {
            Approval::Never if may_ask() => Approval::Conditional,
            approval => approval,
        }
    }
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Grant")]
#[serde(default, deny_unknown_fields, expecting = "a table, which may be empty")]
pub(super) struct GrantEntry {
    url: Option<Secret>,
    bearer: Option<Source>,
    headers: BTreeMap<String, Source>,
    oauth: Option<OAuth>,
    login: Option<LoginSettings>,
    client_cert: Option<PathBuf>,
    client_key: Option<PathBuf>,
    args: Option<Vec<Secret>>,
    env: BTreeMap<String, Source>,
    shared_credential: bool,
    #[schemars(with = "Option<Vec<String>>")]
    tools: Option<Vec<ToolPattern>>,
    resources: Option<bool>,
    rules: RuleList,
}

impl GrantEntry {
    pub(super) fn validate(self, server: &Server) -> Result<Grant, String> {
        let mut entry = server.entry().clone();
        self.remove_replaced(&mut entry);
        if let Some(key) = entry.first_credential().filter(|_| !self.shared_credential) {
            return Err(format!(
                "the server's `{key}` is a credential; give this tenant its own, or set `shared_credential = true`"
            ));
        }
        // Releases have accepted these, so they are only warned of.
        let likely_secret = entry.first_likely_secret().filter(|_| !self.shared_credential);
        let warning = likely_secret.map(|found| {
            format!("its {found}, which looks like a credential that tenants share; give this tenant its own, or set `shared_credential = true`")
        });
        let inherits_client_secret =
            entry.login.as_ref().is_some_and(|it| it.client_secret.is_some());
        let is_elsewhere =
            self.url.as_ref().is_some_and(|url| !server.shares_origin_with(url.expose()));
        if inherits_client_secret && is_elsewhere && !self.shared_credential {
            return Err("its `url` would take the server's `login.client_secret`, a credential of the config's, to another origin; give this tenant its own `login`".into());
        }
        entry.url = self.url.or(entry.url);
        entry.bearer = self.bearer.or(entry.bearer);
        entry.oauth = self.oauth.or(entry.oauth);
        entry.login = self.login.or(entry.login);
        entry.client_cert = self.client_cert.or(entry.client_cert);
        entry.client_key = self.client_key.or(entry.client_key);
        entry.args = self.args.unwrap_or(entry.args);
        entry.headers.extend(self.headers);
        entry.env.extend(self.env);
        Ok(Grant {
            server: Arc::new(Server::new(&server.id, entry, &server.folder)?),
            warning,
            resources: self.resources.unwrap_or(self.tools.is_none()),
            tools: self.tools,
            rules: self.rules,
        })
    }

    /// Like [`GrantEntry::validate`], for a table that the tenant wrote. It may narrow the grant
    /// and bring the tenant's own credential as text, and nothing else.
    pub(super) fn validate_untrusted(mut self, server: &Server) -> Result<Grant, String> {
        // No `..`, so that a new key does not compile until it is judged here.
        let Self {
            url,
            bearer,
            headers,
            oauth,
            login,
            client_cert,
            client_key,
            args,
            env,
            shared_credential,
            tools: _,
            resources: _,
            rules,
        } = &self;
        let operators_keys = [
            ("url", url.is_some()),
            ("oauth", oauth.is_some()),
            ("login", login.is_some()),
            ("client_cert", client_cert.is_some()),
            ("client_key", client_key.is_some()),
            ("args", args.is_some()),
            ("env", !env.is_empty()),
            ("shared_credential", *shared_credential),
            ("rules", !rules.all().is_empty()),
        ];
        if let Some((key, _)) = operators_keys.iter().find(|(_, is_set)| *is_set) {
            return Err(format!("only the operator can set `{key}`; remove it"));
        }
        if !bearer.iter().chain(headers.values()).all(Source::is_literal) {
            return Err(
                "only the operator can look a secret up; write the tenant's own as text".into()
            );
        }
        if let Some(name) = headers.keys().find(|name| !carries_own_credential(name)) {
            return Err(format!(
                "only the operator can set the header `{name}`; a tenant's own is `Authorization`, or ends in `key`, `token` or `secret`"
            ));
        }
        // A config refuses a `bearer` that is written out, but a tenant has nowhere else to keep one.
        if let Some(token) = self.bearer.take().as_ref().and_then(Source::literal_text) {
            if self.has_header("authorization") {
                return Err("use only one of `bearer` and an `Authorization` header".into());
            }
            self.headers.insert(
                "Authorization".into(),
                Source::literal(format!("Bearer {}", token.expose())),
            );
        }
        let mut inherited = server.entry().clone();
        self.remove_replaced(&mut inherited);
        if inherited.first_credential().or_else(|| inherited.first_likely_secret()).is_some() {
            return Err("it would use the operator's credential; give the tenant's own as `bearer` or in `headers`".into());
        }
        self.validate(server)
    }

    fn has_header(&self, name: &str) -> bool {
        self.headers.keys().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Takes out of the server's entry whatever this grant brings its own of.
    fn remove_replaced(&self, entry: &mut ServerEntry) {
        let authorizes = self.bearer.is_some()
            || self.oauth.is_some()
            || self.login.is_some()
            || self.has_header("authorization");
        if authorizes {
            entry.bearer = None;
            entry.oauth = None;
            entry.login = None;
            entry.headers_helper = None;
        }
        if self.url.is_some() {
            entry.url = None;
        }
        if self.args.is_some() {
            entry.args.clear();
        }
        if self.client_key.is_some() {
            entry.client_key = None;
        }
        entry.headers.retain(|name, _| {
            !(self.has_header(name) || authorizes && name.eq_ignore_ascii_case("authorization"))
        });
        entry.env.retain(|name, _| !self.env.contains_key(name));
    }
}
