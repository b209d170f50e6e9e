//! Finds the urgent issues in a tracker and posts a digest to a chat channel.
//!
//! It pages through a listing, reads a resource, fans out, and ends with one write that
//! is safe to repeat: a second run with the same findings posts nothing.

use packhost_sdk::{Context, Result, ToolCall, data, json, node, pack};

pack! {
    name: "community.example.triage",
    servers: ["tracker", "chat"],
    nodes: [digest],
}

#[data]
struct Settings {
    /// Where the digest is posted.
    channel: String,
}

#[data]
#[serde(deny_unknown_fields)]
struct Input {
    /// The tracker's project.
    project: String,
}

#[data]
struct Digest {
    /// How many issues are open.
    open: usize,
    urgent: Vec<Issue>,
    /// The id of the chat message, if there was anything to post.
    message: Option<String>,
}

#[data]
struct Issue {
    id: u64,
    title: String,
    labels: Vec<String>,
}

/// Posts a digest of a project's urgent issues.
#[node]
fn digest(ctx: &Context<Settings>, input: Input) -> Result<Digest> {
    let open = open_issue_ids(ctx, &input.project)?;
    let policy = ctx.mcp.read_resource("tracker", "tracker://policy/urgent-labels")?.text();
    let is_urgent = |label: &String| policy.lines().any(|line| line == label);

    let lookups = open.iter().map(|id| ("tracker", "get_issue", json!({ "id": id })));
    let mut urgent = Vec::new();
    for answer in ctx.mcp.call_tools(lookups) {
        let issue: Issue = answer?.error_for_status()?.structured()?;
        if issue.labels.iter().any(is_urgent) {
            urgent.push(issue);
        }
    }
    ctx.info(format!("{} of {} open issues are urgent", urgent.len(), open.len()));

    let message = if urgent.is_empty() { None } else { Some(post(ctx, &input.project, &urgent)?) };
    Ok(Digest { open: open.len(), urgent, message })
}

fn open_issue_ids(ctx: &Context<Settings>, project: &str) -> Result<Vec<u64>> {
    #[data]
    struct Page {
        ids: Vec<u64>,
        next: Option<String>,
    }

    let (mut ids, mut cursor) = (Vec::new(), None);
    loop {
        let arguments = json!({ "project": project, "cursor": cursor });
        let answer = ctx.mcp.call_tool(("tracker", "list_issues", arguments))?;
        let page: Page = answer.error_for_status()?.structured()?;
        ids.extend(page.ids);
        cursor = page.next;
        if cursor.is_none() {
            return Ok(ids);
        }
    }
}

fn post(ctx: &Context<Settings>, project: &str, urgent: &[Issue]) -> Result<String> {
    #[data]
    struct Posted {
        id: String,
    }

    let channel = &ctx.settings.channel;
    let ids: Vec<u64> = urgent.iter().map(|issue| issue.id).collect();
    // The key names the operation, so everything in the message comes from the key.
    let key = format!("{channel} {project} {ids:?}");
    let text = format!("Urgent in {project}: issues {ids:?}");
    let call = ToolCall::new("chat", "post_message")
        .arguments(json!({ "channel": channel, "text": text }))
        .idempotency_key(key);
    let posted: Posted = ctx.mcp.call_tool(call)?.error_for_status()?.structured()?;
    Ok(posted.id)
}
