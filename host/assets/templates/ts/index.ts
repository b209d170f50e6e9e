import { type Context, type Pack, node, throwIfError } from "packhost-sdk";

export const pack: Pack = { name: "private.{{name}}" };

interface Greeting {
  name?: string;
  channel?: string;
}

export const greet = node(
  {
    description: "Greets someone, and posts that to a channel if one is given.",
    input: {
      type: "object",
      properties: {
        name: { type: "string", description: "Whom to greet." },
        channel: { type: "string", description: "Where to post the greeting, on the MCP server `chat`." },
      },
    },
  },
  async (ctx: Context, { name = "world", channel }: Greeting) => {
    const greeting = `Hello, ${name}!`;
    if (channel) {
      const call = { serverId: "chat", name: "post_message", arguments: { channel, text: greeting } };
      throwIfError(await ctx.mcp.callTool(call));
    }
    return { greeting };
  },
);
