//! `packhost check`: tries the store, every server and every pack, and says what to fix.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde::Serialize;

use super::Host;
use super::tenant::TenantHost;
use crate::config::{Config, Grant, Server};
use crate::error::Result;
use crate::mcp::{Attempt, HeaderPlan, Listing, McpError};
use crate::packs::Pack;
use crate::text::{counted, nearest, shorten};
use crate::tools::{BindingProblem, Upstream};

/// One thing that a check found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// What it is about, such as `server tracker`.
    pub subject: String,
    /// What was found, and the fix. It may quote a server.
    pub message: String,
}

/// How bad a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// It works.
    Ok,
    /// It works, but perhaps not as was meant.
    Warning,
    /// It does not work.
    Error,
}

type Notes = Vec<(Severity, String)>;

fn about(subject: String, notes: Notes) -> impl Iterator<Item = Finding> {
    notes.into_iter().map(move |(severity, message)| Finding {
        severity,
        subject: subject.clone(),
        message,
    })
}

impl Host {
    /// Tries the store, the configured packs, and the servers as these tenants reach them.
    /// No tool is called.
    pub async fn check(&self, tenants: &[TenantHost]) -> Vec<Finding> {
        let mut findings: Vec<_> = about("store".into(), self.check_store().await).collect();
        for skipped in self.config().skipped_servers() {
            findings.extend(about(
                format!("server {}", skipped.name),
                vec![(
                    if skipped.is_relied_on { Severity::Error } else { Severity::Warning },
                    format!("left out: {}", skipped.reason),
                )],
            ));
        }
        findings.extend(self.check_grants());
        let grants = tenants
            .iter()
            .flat_map(|tenant| tenant.tenant.grants.values().map(move |grant| (tenant, grant)));
        let servers = grants.map(|(tenant, grant)| async move {
            about(
                self.subject("server", &grant.server.id, tenant),
                tenant.check_server(grant).await,
            )
        });
        findings.extend(join_all(servers).await.into_iter().flatten());
        match self.check_packs(tenants).await {
            Ok(found) => findings.extend(found),
            Err(why) => {
                findings.extend(about("packs".into(), vec![(Severity::Error, why.to_string())]))
            }
        }
        findings
    }

    /// The first `[tenants]` table takes away `local`, which had every server.
    fn check_grants(&self) -> impl Iterator<Item = Finding> {
        let Config { servers, tenants, .. } = self.config();
        let is_granted = |id: &String| {
            tenants.is_empty() || tenants.values().any(|tenant| tenant.grants.contains_key(id))
        };
        servers.keys().filter(move |id| !is_granted(id)).flat_map(|id| {
            let message =
                format!("no tenant has it; grant it with the table [tenants.NAME.servers.{id:?}]");
            about(format!("server {id}"), vec![(Severity::Warning, message)])
        })
    }

    fn subject(&self, kind: &str, name: &str, tenant: &TenantHost) -> String {
        if self.config().tenants.is_empty() {
            format!("{kind} {name}")
        } else {
            format!("{kind} {name} (tenant {})", tenant.name())
        }
    }

    async fn check_store(&self) -> Notes {
        let store = &self.0.runner.store;
        if !store.exists() {
            return vec![(Severity::Ok, "SQLite, to be created by the first run or write".into())];
        }
        match store.describe().await {
            Ok(what) => [(Severity::Ok, what)]
                .into_iter()
                .chain(
                    self.store_warnings().await.into_iter().map(|text| (Severity::Warning, text)),
                )
                .collect(),
            Err(why) => vec![(Severity::Error, why.to_string())],
        }
    }

    pub(crate) async fn store_warnings(&self) -> Vec<String> {
        let names = self.0.runner.store.unsafe_settings().await.unwrap_or_default().into_iter();
        names.map(|name| format!("PostgreSQL's `{name}` is off, so a power cut could let a write be sent twice; turn it on")).collect()
    }

    async fn check_packs(&self, tenants: &[TenantHost]) -> Result<Vec<Finding>> {
        let (packs, mut findings) = (self.packs().await?, Vec::new());
        for pack in packs {
            for tenant in tenants {
                findings.extend(about(
                    self.subject("pack", pack.name(), tenant),
                    tenant.check_pack(pack).await,
                ));
            }
        }
        let type_ids: Vec<_> =
            packs.iter().flat_map(Pack::tools).map(|node| node.type_id).collect();
        for (name, target) in
            self.config().workflows.iter().filter(|(_, target)| !type_ids.contains(target))
        {
            let message = format!("no pack in `packs` has the node `{target}`");
            findings.extend(about(format!("workflow {name}"), vec![(Severity::Error, message)]));
        }
        Ok(findings)
    }
}

impl TenantHost {
    async fn check_pack(&self, pack: &Pack) -> Notes {
        let mut notes =
            vec![match pack.check_settings(&self.tenant.settings_for(pack.name(), false)).await {
                Ok(()) => (
                    Severity::Ok,
                    format!("{}, {}", pack.version(), counted(pack.nodes().len(), "node")),
                ),
                Err(why) => (Severity::Error, why.to_string()),
            }];
        for id in pack
            .servers()
            .unwrap_or_default()
            .iter()
            .filter(|id| !self.tenant.grants.contains_key(*id))
        {
            notes.push((
                Severity::Warning,
                format!("it uses server `{id}`, which is not configured and granted"),
            ));
        }
        notes
    }

    async fn check_server(&self, grant: &Grant) -> Notes {
        let upstream = self.runner().broker.upstreams.get(self.name(), &grant.server);
        let found = if upstream.binding.is_some() {
            check_strict(grant, &upstream).await
        } else {
            check_open(grant, &upstream).await
        };
        found.unwrap_or_else(|problem| vec![(Severity::Error, problem)])
    }
}

async fn check_open(grant: &Grant, upstream: &Upstream) -> Result<Notes, String> {
    let attempt = Attempt::within(grant.server.timeout);
    let connection = upstream.client.connect(&attempt).await.map_err(|why| why.to_string())?;
    let called = connection
        .server_info
        .as_ref()
        .map(|info| format!(", {} {}", shorten(&info.name, 100), shorten(&info.version, 100)));
    let greeting = format!("MCP {}{}", connection.revision.as_str(), called.unwrap_or_default());
    let listing = match upstream.client.list_all(&attempt).await {
        Ok(listing) => listing,
        Err(McpError::Rpc(_)) if !connection.offers_tools => Listing::default(),
        Err(why) => return Err(format!("{greeting}, but its tools cannot be listed: {why}")),
    };
    let mut notes =
        vec![(Severity::Ok, format!("{greeting}, {}", counted(listing.tools.len(), "tool")))];
    notes.extend(
        listing
            .irregularity
            .iter()
            .map(|what| (Severity::Warning, format!("its list of tools {what}"))),
    );
    for tool in listing.tools.iter().filter(|_| connection.mirrors_arguments()) {
        if let Err(why) = HeaderPlan::of(&tool.json) {
            notes.push((
                Severity::Warning,
                format!("the tool `{}` cannot be called: {why}", shorten(&tool.name, 100)),
            ));
        }
    }
    notes.extend(check_tiers(&grant.server, &listing, |name| grant.allows(name)));
    Ok(notes)
}

async fn check_strict(grant: &Grant, upstream: &Upstream) -> Result<Notes, String> {
    let (Some(binding), id) = (&upstream.binding, &grant.server.id) else {
        return Ok(Notes::new());
    };
    let listing = binding.verified().await.map_err(|why| match why {
        BindingProblem::NotPinned => format!("{why}; run `packhost pin {id}`"),
        BindingProblem::Drifted(_) => format!(
            "it no longer matches its pin: {why}; review the change with `packhost pin {id}`"
        ),
        _ => why.to_string(),
    })?;
    let is_callable = |name: &str| grant.allows(name) && binding.tool(name).is_some();
    let pinned = listing.tools.iter().filter(|tool| binding.tool(&tool.name).is_some()).count();
    let summary = format!(
        "MCP 2026-07-28, strict, matches its pin, {pinned} of {} pinned",
        counted(listing.tools.len(), "tool")
    );
    Ok([(Severity::Ok, summary)]
        .into_iter()
        .chain(check_tiers(&grant.server, &listing, is_callable))
        .collect())
}

fn check_tiers(server: &Server, listing: &Listing, is_callable: impl Fn(&str) -> bool) -> Notes {
    let listed: BTreeSet<&str> = listing.tools.iter().map(|tool| tool.name.as_str()).collect();
    let unclassified: Vec<&str> = listed
        .iter()
        .copied()
        .filter(|name| is_callable(name) && !server.tools.contains_key(*name))
        .collect();
    let mut notes = Notes::new();
    if !unclassified.is_empty() {
        let table =
            if server.id.contains('.') { format!("\"{}\"", server.id) } else { server.id.clone() };
        let names = shorten(&unclassified.join(", "), 1000).into_owned();
        notes.push((Severity::Warning, format!("unclassified, so treated as writes: {names}; set `safety_tier` under [servers.{table}.tools.NAME]")));
    }
    for gone in server.tools.keys().filter(|name| !listed.contains(name.as_str())) {
        let hint = nearest(gone, listed.iter().copied())
            .map(|name| format!("; the nearest is `{}`", shorten(name, 100)));
        notes.push((
            Severity::Warning,
            format!(
                "`{gone}` is classified, but the server has no such tool{}",
                hint.unwrap_or_default()
            ),
        ));
    }
    notes
}
