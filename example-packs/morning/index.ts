// Every morning, posts what is new since yesterday, and asks first if it is large.
// packhost.toml has the schedule.

import { type Context, type Pack, node, throwIfError } from "packhost-sdk";

type Ctx = Context<{ channel: string; askAbove?: number }>;

const HOUR_MS = 3_600_000;

export const pack: Pack = {
  name: "community.example.morning",
  servers: ["tracker", "chat"],
  settings: {
    type: "object",
    properties: { channel: { type: "string" }, askAbove: { type: "integer", default: 3 } },
    required: ["channel"],
  },
};

export const news = node(
  {
    description: "Posts a project's new issues.",
    input: { type: "object", properties: { project: { type: "string" } }, required: ["project"] },
  },
  async (ctx: Ctx, { project }: { project: string }) => {
    const { channel, askAbove = 3 } = ctx.settings;
    const key = `last-posted/${project}`;
    const lastPosted: number = (await ctx.state.get(key)) ?? 0;
    const ids = (await issueIds(ctx, project)).filter((id) => id > lastPosted);
    if (ids.length === 0) return { posted: [] };

    if (ids.length > askAbove) {
      // The run is parked meanwhile. If it ends here, tomorrow's finds the same issues again.
      const question = `Post ${ids.length} new issues to ${channel}?`;
      if (!(await ctx.approve(question, { details: { ids }, timeoutMs: 8 * HOUR_MS }))) return { posted: [] };
    }

    const text = `New in ${project}: issues ${ids.join(", ")}`;
    const message = { serverId: "chat", name: "post_message", arguments: { channel, text } };
    throwIfError(await ctx.mcp.callTool({ ...message, idempotencyKey: `${channel} ${text}` }));
    await ctx.state.update(key, (last = 0) => Math.max(last, ...ids));
    return { posted: ids };
  },
);

async function issueIds(ctx: Ctx, project: string, cursor?: string): Promise<number[]> {
  const listed = await ctx.mcp.callTool({ serverId: "tracker", name: "list_issues", arguments: { project, cursor } });
  const page = throwIfError(listed).structuredContent;
  return page.next ? [...page.ids, ...(await issueIds(ctx, project, page.next))] : page.ids;
}
