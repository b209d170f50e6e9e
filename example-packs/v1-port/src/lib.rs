//! A pack ported from OpenWOP v1, where the node read:
//!
//! ```js
//! const { status } = await ctx.mcp.serverStatus({ serverId: "tracker" });
//! if (status !== "connected") throw new Error("the tracker is down");
//! const { result, isError } = await ctx.mcp.invokeTool({
//!   serverId: "tracker", toolName: "get_issue", args: { id }, idempotencyKey,
//! });
//! return isError ? { found: false } : { found: true, issue: result };
//! ```

use packhost_sdk::v1::{McpV1, Status};
use packhost_sdk::{Context, Error, Raw, Result, data, node, pack};

pack! {
    name: "community.example.v1-port",
    servers: ["tracker"],
    nodes: [lookup],
}

#[data]
struct Input {
    /// The issue's number.
    id: u64,
}

#[data]
struct Output {
    found: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    issue: Option<Raw>,
}

/// Looks an issue up.
#[node]
fn lookup(ctx: &Context, input: Input) -> Result<Output> {
    if ctx.mcp.server_status("tracker")?.status != Status::Connected {
        return Err(Error::new("upstream_unavailable", "the tracker is down"));
    }
    let invoked = ctx.mcp.invoke_tool(("tracker", "get_issue", input))?;
    let found = !invoked.is_error;
    Ok(Output { found, issue: found.then_some(invoked.result) })
}
