//! `resources`.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use futures_util::future::join_all;

use super::context::Context;
use super::outcome::show_rejection;
use super::status::Status;
use crate::broker::check_resources_are_granted;
use crate::error::Result;
use crate::json::Json;
use crate::mcp::Resources;
use crate::text::{one_line, shorten};

/// Of all the servers, one that fails is left out with a warning.
pub(super) async fn list(context: &Context, server_id: Option<&str>) -> Result<Status> {
    let tenant = context.tenant().await?;
    let grants = tenant.principal().tenant.grants.iter();
    let granted = grants.filter(|(_, grant)| check_resources_are_granted(grant).is_ok());
    let ids: Vec<_> =
        server_id.map_or_else(|| granted.map(|(id, _)| id.as_str()).collect(), |id| vec![id]);
    let servers = ids.iter().map(|id| tenant.server(id)).collect::<Result<Vec<_>>>()?;
    let spinner = context.terminal.spinner("Listing resources");
    let listings = join_all(servers.iter().map(|server| server.resources())).await;
    drop(spinner);
    let mut by_server = BTreeMap::new();
    for (id, listing) in ids.into_iter().zip(listings) {
        match listing {
            Err(why) if server_id.is_none() => context.terminal.warning(&why.to_string()),
            listing => drop(by_server.insert(id, listing?)),
        }
    }
    let rows: Vec<_> = by_server.iter().flat_map(|(id, listing)| rows_of(id, listing)).collect();
    if context.options.json {
        context.terminal.print_json_under("servers", &by_server)?;
    } else if rows.is_empty() {
        context.terminal.note("There are no resources.");
    } else {
        let header = ["SERVER", "URI", "TYPE", "DESCRIPTION"];
        context.terminal.print_table(header, rows)?;
    }
    Ok(Status::Done)
}

fn rows_of(server_id: &str, listing: &Resources) -> Vec<[String; 4]> {
    let row = |entry: &Json| {
        let first_of = |names: &[&str]| -> String {
            names.iter().find_map(|name| entry.field(name)).unwrap_or_default()
        };
        let about = first_of(&["description", "title", "name"]);
        let about = shorten(about.trim().lines().next().unwrap_or_default(), 80).into();
        [server_id.into(), first_of(&["uri", "uriTemplate"]), first_of(&["mimeType"]), about]
    };
    listing.resources.iter().chain(&listing.resource_templates).map(row).collect()
}

/// Prints its text, or with `--json` the server's result as it is.
pub(super) async fn read(context: &Context, server_id: &str, uri: &str) -> Result<Status> {
    let result = match context.tenant().await?.server(server_id)?.read_resource(uri).await? {
        Ok(result) => result,
        Err(rejection) => return show_rejection(context, &rejection.into()),
    };
    let contents = result.member("contents").filter(|it| it.is_array() && !context.options.json);
    let Some(contents) = contents else {
        return context.terminal.print_raw(&result).map(|()| Status::Done);
    };
    let mut parts = Vec::new();
    contents.for_each(|_, part| parts.push(part));
    for part in parts {
        match part.field::<String>("text") {
            Some(text) => context.terminal.print(&text.replace("\r\n", "\n"))?,
            None => context.terminal.note(&describe_blob(&part)),
        }
    }
    Ok(Status::Done)
}

fn describe_blob(part: &Json) -> String {
    let base64 = part.field::<String>("blob").unwrap_or_default();
    let size = ByteSize(base64.trim_end_matches('=').len() as u64 * 3 / 4);
    let kind = part.field::<String>("mimeType").unwrap_or_else(|| "binary data".into());
    format!("{size} of {} is not shown; --json gives it in base64.", one_line(&shorten(&kind, 100)))
}
