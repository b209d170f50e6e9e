//! Gives a script's calls the exact names of their servers and tools, before they are planned. So
//! the journal, the policy and the ledger only ever see those.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;

use super::policy::Policy;
use crate::calls::{CallError, Request, ToolCall};
use crate::config::Grant;
use crate::json::Json;
use crate::mcp::LoginNeed;
use crate::scripts::identifier_of;
use crate::text::shorten;
use crate::tools::{KnownNames, Upstream, Upstreams, listing_with};

/// Of one step. A batch may have thousands of misspelt names, and a server thousands of tools.
const MAX_HINTS: usize = 4;

/// For the slots of a step whose names stand for nothing, why not.
pub(super) type Misnamed = BTreeMap<usize, CallError>;

/// Takes the names that the call had when it was journaled, so that a replay needs no listing.
/// False if the journal has another call.
pub(super) fn name_as_before(call: &mut ToolCall, before: Request) -> bool {
    let Request::CallTool(before) = before else { return false };
    let take = |name: &mut String, exact: String| {
        let stands_for_it = *name == exact || *name == identifier_of(&exact);
        if stands_for_it {
            *name = exact;
        }
        stands_for_it
    };
    take(&mut call.server_id, before.server_id) && take(&mut call.name, before.name)
}

/// What came of naming a step's calls.
#[derive(Default)]
pub(super) struct Named {
    pub misnamed: Misnamed,
    /// For each server that lists no tools until someone logs in: the slot of a call to it, and
    /// how to log in.
    pub lacking_login: Vec<(usize, String)>,
}

/// `calls` are given with their slots.
pub(super) async fn name_exactly(
    mut calls: Vec<(usize, &mut ToolCall)>,
    policy: &Policy,
    upstreams: &Upstreams,
) -> Named {
    let mut misnamed = Misnamed::new();
    let tenant = &policy.principal.tenant;
    let ids = tenant.grants.keys().map(String::as_str);
    let servers = KnownNames::new(ids.filter(|id| policy.grant(id).is_ok()));
    let mut by_server: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (slot, call) in &mut calls {
        match exact(&call.server_id, &servers, None, misnamed.len()) {
            Ok(server_id) => call.server_id = server_id,
            // It is the server's alias.
            Err(_) if policy.grant(&call.server_id).is_ok() => {}
            Err(why) => {
                misnamed.insert(*slot, why);
                continue;
            }
        }
        by_server.entry(call.server_id.clone()).or_default().push((*slot, &mut **call));
    }
    let servers = by_server.into_iter().filter_map(|(server_id, calls)| {
        let grant = policy.grant(&server_id).ok()?;
        Some(name_tools(calls, grant, upstreams.get(&policy.principal, &grant.server)))
    });
    let mut all = Named { misnamed, ..Named::default() };
    for named in join_all(servers).await {
        all.misnamed.extend(named.misnamed);
        all.lacking_login.extend(named.lacking_login);
    }
    all
}

/// For the calls to one server. If it gives no listing, their names are sent as they are.
async fn name_tools(
    calls: Vec<(usize, &mut ToolCall)>,
    grant: &Grant,
    upstream: Arc<Upstream>,
) -> Named {
    let mut misnamed = Misnamed::new();
    let asked: Vec<_> = calls.iter().map(|(_, call)| call.name.as_str()).collect();
    let listing = listing_with(&upstream, &asked).await;
    if listing.is_none() && upstream.client.wants_login() {
        let how =
            format!("server `{}`: {}", grant.server.id, LoginNeed::NoLogin.explain(&grant.server));
        let lacking_login = Vec::from_iter(calls.first().map(|(slot, _)| (*slot, how)));
        return Named { misnamed, lacking_login };
    }
    let Some(listing) = listing.filter(|listing| !listing.tools.is_empty()) else {
        return Named::default();
    };

    let listed = listing.tools.iter().map(|tool| tool.name.as_str());
    let (granted, withheld): (BTreeSet<_>, BTreeSet<_>) =
        listed.partition(|tool| grant.allows(tool));
    let granted = KnownNames::new(granted.into_iter());
    // The policy says why a withheld tool is refused.
    for (slot, call) in calls.into_iter().filter(|(_, call)| !withheld.contains(call.name.as_str()))
    {
        match exact(&call.name, &granted, Some(&grant.server.id), misnamed.len()) {
            Ok(name) => call.name = name,
            Err(why) => drop(misnamed.insert(slot, why)),
        }
    }
    Named { misnamed, ..Named::default() }
}

/// The name is a server's, or that of a tool of `server_id`. `mistakes` counts those before it.
fn exact(
    name: &str,
    known: &KnownNames<'_>,
    server_id: Option<&str>,
    mistakes: usize,
) -> Result<String, CallError> {
    let kind = if server_id.is_some() { "tool" } else { "server" };
    let shown = shorten(name, 128);
    match known.meanings(name) {
        [only] => Ok((*only).to_owned()),
        [] => {
            let mut message = match server_id {
                Some(server_id) => format!("server `{server_id}` has no tool `{shown}`"),
                None => format!("no MCP server `{shown}` is configured and granted"),
            };
            if mistakes < MAX_HINTS
                && let Some(nearest) = known.nearest(name)
            {
                message += &format!("; did you mean `{}`?", shorten(nearest, 128));
            }
            Err(CallError::refused("not_found", &format!("no-such-{kind}"), message))
        }
        several => {
            let written = |name: &&str| format!("[{}]", Json::of(&shorten(name, 128)));
            let forms: Vec<_> = several.iter().take(10).map(written).collect();
            let message =
                format!("`{shown}` could be more than one {kind}; write {}", forms.join(" or "));
            Err(CallError::refused("validation_error", &format!("ambiguous-{kind}"), message))
        }
    }
}
