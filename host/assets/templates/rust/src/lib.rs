use packhost_sdk::{Context, Result, data, json, node, pack};

pack! { name: "private.{{name}}", nodes: [greet] }

#[data]
struct Input {
    /// Whom to greet.
    name: Option<String>,
    /// Where to post the greeting, on the MCP server `chat`.
    channel: Option<String>,
}

#[data]
struct Output {
    greeting: String,
}

/// Greets someone, and posts that to a channel if one is given.
#[node]
fn greet(ctx: &Context, input: Input) -> Result<Output> {
    let greeting = format!("Hello, {}!", input.name.as_deref().unwrap_or("world"));
    if let Some(channel) = input.channel {
        let arguments = json!({ "channel": channel, "text": greeting });
        ctx.mcp.call_tool(("chat", "post_message", arguments))?.error_for_status()?;
    }
    Ok(Output { greeting })
}

#[cfg(test)]
mod tests {
    use packhost_sdk::testing::{FakeHost, text};

    use super::*;

    #[test]
    fn the_greeting_is_posted() {
        let host = FakeHost::new().on_tool("chat", "post_message", [text("sent")]);
        let input = Input { name: Some("Ada".into()), channel: Some("#hello".into()) };
        assert_eq!(greet(&host.context(), input).unwrap().greeting, "Hello, Ada!");
        assert_eq!(host.calls()[0].arguments, json!({ "channel": "#hello", "text": "Hello, Ada!" }));
    }
}
