//! Gives a script's calls the exact names of their servers and tools, before they are planned. So
//! the journal, the policy and the ledger only ever see those.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;

use super::policy::Policy;
use crate::calls::{CallError, Request, ToolCall};
use crate::json::Json;
use crate::scripts::identifier_of;
use crate::text::shorten;
use crate::tools::{Meaning, Upstreams, listing_with, meaning_of};

/// For the slots of a step whose names stand for nothing, why not.
pub(super) type Misnamed = BTreeMap<usize, CallError>;

/// Takes the names that the call had when it was journaled, so that a replay needs no listing.
pub(super) fn name_as_before(call: &mut ToolCall, before: Request) {
    let Request::CallTool(before) = before else { return };
    let stands_for = |name: &str, exact: &str| name == exact || name == identifier_of(exact);
    if stands_for(&call.server_id, &before.server_id) {
        call.server_id = before.server_id;
    }
    if stands_for(&call.name, &before.name) {
        call.name = before.name;
    }
}

/// `calls` are given with their slots.
pub(super) async fn name_exactly(
    calls: Vec<(usize, &mut ToolCall)>,
    policy: &Policy,
    upstreams: &Upstreams,
) -> Misnamed {
    let mut by_server: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (slot, call) in calls {
        by_server.entry(call.server_id.clone()).or_default().push((slot, call));
    }
    let servers = by_server.into_iter().map(|(server, mut calls)| async move {
        let asked: BTreeSet<_> = calls.iter().map(|(_, call)| call.name.clone()).collect();
        let server_id = server_named(&server, policy);
        let tools = match &server_id {
            Ok(server_id) => tools_named(server_id, &asked, policy, upstreams).await,
            Err(why) => asked.into_iter().map(|name| (name, Err(why.clone()))).collect(),
        };
        let mut misnamed = Misnamed::new();
        for (slot, call) in &mut calls {
            call.server_id = server_id.clone().unwrap_or_else(|_| server.clone());
            match tools.get(&call.name) {
                Some(Ok(name)) => call.name.clone_from(name),
                Some(Err(why)) => drop(misnamed.insert(*slot, why.clone())),
                None => {}
            }
        }
        misnamed
    });
    join_all(servers).await.into_iter().flatten().collect()
}

fn server_named(name: &str, policy: &Policy) -> Result<String, CallError> {
    let ids = policy.principal.tenant.grants.keys().map(String::as_str);
    let reachable: Vec<_> = ids.filter(|id| policy.grant(id).is_ok()).collect();
    match meaning_of(name, &reachable) {
        // It is the server's alias.
        Meaning::None { .. } if policy.grant(name).is_ok() => Ok(name.to_owned()),
        meaning => {
            exact(name, meaning, "server", "no MCP server of that name is configured and granted")
        }
    }
}

/// A name that is left out is sent as it is: its server gives no listing, or the policy will refuse it.
async fn tools_named(
    server_id: &str,
    asked: &BTreeSet<String>,
    policy: &Policy,
    upstreams: &Upstreams,
) -> BTreeMap<String, Result<String, CallError>> {
    let mut found = BTreeMap::new();
    let Ok(grant) = policy.grant(server_id) else { return found };
    let upstream = upstreams.get(&policy.principal.tenant.name, &grant.server);
    let asked: Vec<_> = asked.iter().map(String::as_str).collect();
    let listing = listing_with(&upstream, &asked).await;
    let Some(listing) = listing.filter(|listing| !listing.tools.is_empty()) else { return found };

    let listed = listing.tools.iter().map(|tool| tool.name.as_str());
    let (granted, withheld): (Vec<_>, Vec<_>) = listed.partition(|tool| grant.allows(tool));
    let missing = format!("server `{server_id}` has no tool of that name");
    for name in asked.into_iter().filter(|name| !withheld.contains(name)) {
        found.insert(name.to_owned(), exact(name, meaning_of(name, &granted), "tool", &missing));
        // A batch may have thousands of names, and a server thousands of tools.
        tokio::task::coop::consume_budget().await;
    }
    found
}

fn exact(name: &str, meaning: Meaning<'_>, kind: &str, missing: &str) -> Result<String, CallError> {
    let name = shorten(name, 128);
    match meaning {
        Meaning::One(exact) => Ok(exact.to_owned()),
        Meaning::Several(alike) => {
            let forms: Vec<_> = alike
                .iter()
                .take(10)
                .map(|it| format!("[{}]", Json::of(&shorten(it, 128))))
                .collect();
            let message =
                format!("`{name}` could be more than one {kind}; write {}", forms.join(" or "));
            Err(CallError::refused("validation_error", &format!("ambiguous-{kind}"), message))
        }
        Meaning::None { nearest } => {
            let hint =
                nearest.map(|nearest| format!("; did you mean `{}`?", shorten(nearest, 128)));
            let message = format!("`{name}`: {missing}{}", hint.unwrap_or_default());
            Err(CallError::refused("not_found", &format!("no-such-{kind}"), message))
        }
    }
}
