//! `packhost check`: tries the store, every server and every pack, and says what to fix.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use serde::Serialize;

use super::parts::Parts;
use super::scheduler::Scheduler;
use crate::config::{Config, Grant};
use crate::error::Result;
use crate::mcp::{CallContext, HeaderPlan, Listing};
use crate::oci::TrustedKeys;
use crate::packs::{Pack, broken_workflows};
use crate::store::Store;
use crate::tenants::{Principal, Tenant};
use crate::text::{counted, nearest, shorten};
use crate::tools::{Binding, Upstream};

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

/// Findings about one subject.
type Notes = Vec<(Severity, String)>;

fn about(subject: &str, notes: Notes) -> impl Iterator<Item = Finding> {
    let subject = subject.to_owned();
    notes.into_iter().map(move |(severity, message)| Finding {
        severity,
        subject: subject.clone(),
        message,
    })
}

pub(super) async fn everything(parts: &Arc<Parts>, principals: &[&Principal]) -> Vec<Finding> {
    let tenants: Vec<_> = principals.iter().map(|principal| &*principal.tenant).collect();
    let mut findings: Vec<_> = about("store", check_store(&parts.store).await).collect();
    findings.extend(check_config(&parts.config.get()));
    findings.extend(about("logins", check_encryption_key(parts, &tenants).await));
    findings.extend(check_servers(parts, principals).await);
    match check_packs(parts, &tenants).await {
        Ok(found) => findings.extend(found),
        Err(why) => findings.extend(about("packs", vec![(Severity::Error, why.to_string())])),
    }
    findings
}

fn subject(config: &Config, kind: &str, name: &str, tenant: &Tenant) -> String {
    if config.tenants.is_empty() && tenant.name == crate::config::LOCAL_TENANT {
        format!("{kind} {name}")
    } else {
        format!("{kind} {name} (tenant {})", tenant.name)
    }
}

async fn check_store(store: &Store) -> Notes {
    if !store.exists() {
        return vec![(Severity::Ok, "SQLite, to be created by the first run or write".into())];
    }
    let mut notes = match store.describe().await {
        Ok(what) => vec![(Severity::Ok, what)],
        Err(why) => return vec![(Severity::Error, why.to_string())],
    };
    let warnings = store.warnings().await.unwrap_or_default();
    notes.extend(warnings.into_iter().map(|text| (Severity::Warning, text)));
    notes
}

async fn check_encryption_key(parts: &Parts, tenants: &[&Tenant]) -> Notes {
    let mut grants = tenants.iter().flat_map(|tenant| tenant.grants.values());
    let are_expected = grants.any(|grant| grant.server.login().is_some_and(|it| !it.is_optional));
    let problem = match parts.keeper.check_key(are_expected).await {
        Ok(()) if are_expected && parts.store.exists() => parts.keeper.check_stored().await.err(),
        checked => checked.err(),
    };
    Vec::from_iter(problem.map(|why| (Severity::Error, why.to_string())))
}

fn check_config(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    for skipped in config.skipped_servers() {
        let severity = if skipped.is_relied_on { Severity::Error } else { Severity::Warning };
        let message = format!("left out: {}", skipped.reason);
        findings.extend(about(&format!("server {}", skipped.name), vec![(severity, message)]));
    }
    let warnings = config.warnings().iter().map(|text| (Severity::Warning, text.clone()));
    findings.extend(about("config", warnings.collect()));
    if config.servers.are_expected && config.servers.by_id.is_empty() {
        let message = "no server is left of the editor's file; fix or enable one of its entries";
        findings.extend(about("config", vec![(Severity::Error, message.into())]));
    }
    // The first `[tenants]` table takes away `local`, which had every server.
    let is_granted = |id: &String| {
        config.tenants.is_empty()
            || config.tenants.values().any(|tenant| tenant.grants.contains_key(id))
    };
    for id in config.servers.by_id.keys().filter(|id| !is_granted(id)) {
        let message = format!(
            "no tenant has it in the config; grant it with the table [tenants.NAME.servers.{id:?}]"
        );
        findings.extend(about(&format!("server {id}"), vec![(Severity::Warning, message)]));
    }
    findings
}

async fn check_packs(parts: &Arc<Parts>, tenants: &[&Tenant]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let config = parts.config.get();
    TrustedKeys::read(&config.registries.trusted_keys).await?;
    let packs = parts.packs.configured().await?;
    for pack in &*packs {
        for tenant in tenants {
            let subject = subject(&config, "pack", pack.name(), tenant);
            findings.extend(about(&subject, check_pack(pack, tenant).await));
        }
    }
    for (name, problem) in broken_workflows(&config, &packs) {
        findings.extend(about(&format!("workflow {name}"), vec![(Severity::Error, problem)]));
    }
    for schedule in &config.schedules {
        if let Err(why) = Scheduler::new(parts.clone()).check(schedule).await {
            let subject = format!("schedule {}", schedule.name);
            findings.extend(about(&subject, vec![(Severity::Error, why.to_string())]));
        }
    }
    Ok(findings)
}

async fn check_pack(pack: &Pack, tenant: &Tenant) -> Notes {
    let mut notes = vec![match pack.settings_of(tenant).await {
        Ok(_) => {
            (Severity::Ok, format!("{}, {}", pack.version(), counted(pack.nodes().len(), "node")))
        }
        Err(why) => (Severity::Error, why.to_string()),
    }];
    for id in pack.servers().unwrap_or_default() {
        if tenant.grant(id).is_none() {
            let message = format!("it uses server `{id}`, which is not configured and granted");
            notes.push((Severity::Warning, message));
        }
    }
    notes
}

async fn check_servers(parts: &Parts, principals: &[&Principal]) -> Vec<Finding> {
    let mut checks = Vec::new();
    for principal in principals {
        let grants = principal.tenant.grants.values();
        checks.extend(grants.map(|grant| check_server(parts, principal, grant)));
    }
    join_all(checks).await.into_iter().flatten().collect()
}

async fn check_server(parts: &Parts, principal: &Principal, grant: &Grant) -> Vec<Finding> {
    let upstream = parts.upstreams.get(principal, &grant.server);
    let found = match &upstream.binding {
        _ if principal.login_on(&grant.server).is_none() => {
            let message = "not tried, since each user has their own login; name one with --user";
            Ok(vec![(Severity::Warning, message.into())])
        }
        Some(binding) => check_strict(grant, binding).await,
        None => check_open(grant, &upstream).await,
    };
    let mut notes = found.unwrap_or_else(|problem| vec![(Severity::Error, problem)]);
    notes.extend(grant.warning.clone().map(|warning| (Severity::Warning, warning)));
    about(&subject(&parts.config.get(), "server", &grant.server.id, &principal.tenant), notes)
        .collect()
}

async fn check_open(grant: &Grant, upstream: &Upstream) -> Result<Notes, String> {
    let context = || CallContext::within(grant.server.timeout);
    let connection = upstream.client.connect(&context()).await.map_err(|why| why.to_string())?;
    let called = connection
        .server_info
        .as_ref()
        .map(|info| format!(", {} {}", shorten(&info.name, 100), shorten(&info.version, 100)));
    let greeting = format!("MCP {}{}", connection.revision.as_str(), called.unwrap_or_default());
    let listing = match upstream.client.list_offered(&connection, &context()).await {
        Ok(listing) => listing,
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
    notes.extend(check_tiers(grant, &listing, |name| grant.allows(name)));
    Ok(notes)
}

async fn check_strict(grant: &Grant, binding: &Binding) -> Result<Notes, String> {
    let listing = binding.verified().await.map_err(|why| why.with_fix(&grant.server.id))?;
    let is_callable = |name: &str| grant.allows(name) && binding.tool(name).is_some();
    let pinned = listing.tools.iter().filter(|tool| binding.tool(&tool.name).is_some()).count();
    let summary = format!(
        "MCP 2026-07-28, strict, matches its pin, {pinned} of {} pinned",
        counted(listing.tools.len(), "tool")
    );
    Ok([(Severity::Ok, summary)]
        .into_iter()
        .chain(check_tiers(grant, &listing, is_callable))
        .collect())
}

fn check_tiers(grant: &Grant, listing: &Listing, is_callable: impl Fn(&str) -> bool) -> Notes {
    let server = &grant.server;
    let listed: BTreeSet<&str> = listing.tools.iter().map(|tool| tool.name.as_str()).collect();
    let unclassified: Vec<&str> = listed
        .iter()
        .copied()
        .filter(|name| is_callable(name) && !server.tools.classifies(name))
        .collect();
    let mut notes = Notes::new();
    if !unclassified.is_empty() {
        let table = if server.id.contains('.') || !server.id.is_ascii() {
            format!("\"{}\"", server.id)
        } else {
            server.id.clone()
        };
        let names = shorten(&unclassified.join(", "), 1000).into_owned();
        let message = format!(
            "unclassified, so treated as writes: {names}; set `safety_tier` under [servers.{table}.tools.NAME], or see `packhost tools --suggest`"
        );
        notes.push((Severity::Warning, message));
    }
    let classified = server.tools.names().map(|name| (name, "is classified"));
    let rules = grant.rule_lists().into_iter().flat_map(|(_, rules)| rules.all());
    for (name, role) in classified.chain(rules.map(|rule| (rule.tool.clone(), "has a rule"))) {
        if listed.iter().any(|tool| name.matches(tool)) {
            continue;
        }
        let gone = name.as_str();
        let hint = nearest(gone, listed.iter().copied())
            .map(|name| format!("; the nearest is `{}`", shorten(name, 100)));
        notes.push((
            Severity::Warning,
            format!("`{gone}` {role}, but the server has no such tool{}", hint.unwrap_or_default()),
        ));
    }
    notes
}
