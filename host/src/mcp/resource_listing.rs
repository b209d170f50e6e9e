//! All of a server's resources, for a person who explores it.

use std::collections::HashSet;

use serde::Serialize;

use super::client::Client;
use super::context::CallContext;
use super::fault::{Fault, METHOD_NOT_FOUND, McpError};
use super::listing::MAX_SIZE_FACTOR;
use super::wire::{Continuation, Operation};
use crate::json::Json;

/// What a server offers to be read, each entry as the server wrote it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Resources {
    /// MCP `Resource`s, each with a `uri`.
    pub resources: Vec<Json>,
    /// MCP `ResourceTemplate`s, each with a `uriTemplate`.
    pub resource_templates: Vec<Json>,
}

pub(crate) async fn list_resources(client: &Client) -> Result<Resources, McpError> {
    client.check_login().await?;
    client.connect(&CallContext::within(client.server.timeout)).await?;
    let resources = all_pages(client, "resources", |cursor| Operation::ListResources { cursor });
    let templates =
        all_pages(client, "resourceTemplates", |cursor| Operation::ListTemplates { cursor });
    Ok(Resources { resources: resources.await?, resource_templates: templates.await? })
}

/// `member` holds a page's entries.
async fn all_pages(
    client: &Client,
    member: &str,
    page_at: fn(Option<String>) -> Operation,
) -> Result<Vec<Json>, McpError> {
    let server = &client.server;
    let context = CallContext::within(server.timeout);
    let mut entries = Vec::new();
    let mut cursor = None;
    let mut cursors = HashSet::new();
    let mut bytes = 0;
    while cursors.insert(cursor.clone()) {
        if cursors.len() > server.max_pages || bytes > server.max_reply_size * MAX_SIZE_FACTOR {
            let message = "its list of resources has more than `max_pages` pages, or 4 times `max_reply_size` bytes";
            return Err(Fault::new("listing-too-large", message).into());
        }
        let page =
            match client.send(&page_at(cursor), &Continuation::default(), true, &context).await {
                Err(McpError::Rpc(error)) if error.code == Some(METHOD_NOT_FOUND) => break,
                page => page?.into_result(),
            };
        let listed = page.member(member).filter(Json::is_array);
        let listed = listed.ok_or_else(|| Fault::malformed(&format!("has no `{member}`")))?;
        listed.for_each(|_, entry| entries.extend(Some(entry).filter(Json::is_object)));
        bytes += page.as_str().len();
        // No cursor is that of the first page, and so ends the loop as a repeated one does.
        cursor = page.field("nextCursor");
    }
    Ok(entries)
}
