import { node, throwIfError } from "packhost-sdk";

export const pack = { name: "private.{{name}}" };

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
  async (ctx, { name = "world", channel }) => {
    const greeting = `Hello, ${name}!`;
    if (channel) {
      const call = { serverId: "chat", name: "post_message", arguments: { channel, text: greeting } };
      throwIfError(await ctx.mcp.callTool(call));
    }
    return { greeting };
  },
);
