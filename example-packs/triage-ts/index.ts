// Finds the urgent issues in a tracker and posts a digest to a chat channel.

import { type Context, type Pack, node, textOf, throwIfError } from "packhost-sdk";
import { z } from "zod";

const Settings = z.object({ channel: z.string().describe("Where the digest is posted.") });
const Issue = z.object({ id: z.int(), title: z.string(), labels: z.array(z.string()) });
type Ctx = Context<z.infer<typeof Settings>>;

export const pack: Pack = { name: "community.example.triage", servers: ["tracker", "chat"], settings: Settings };

export const digest = node(
  {
    description: "Posts a digest of a project's urgent issues.",
    input: z.object({ project: z.string().describe("The tracker's project.") }),
    output: z.object({ open: z.int(), urgent: z.array(Issue), message: z.string().nullable() }),
  },
  async (ctx: Ctx, { project }) => {
    const ids = await openIssueIds(ctx, project);
    const policy = await ctx.mcp.readResource({ serverId: "tracker", uri: "tracker://policy/urgent-labels" });
    const urgentLabels = textOf(policy).split("\n");

    // Calls that are started together are sent concurrently.
    const issues = await Promise.all(ids.map(async (id) => Issue.parse(await tracker(ctx, "get_issue", { id }))));
    const urgent = issues.filter(({ labels }) => labels.some((label) => urgentLabels.includes(label)));
    console.log(`${urgent.length} of ${ids.length} open issues are urgent`);

    const message = urgent.length ? await post(ctx, project, urgent.map(({ id }) => id)) : null;
    return { open: ids.length, urgent, message };
  },
);

async function tracker(ctx: Ctx, name: string, args: object) {
  return throwIfError(await ctx.mcp.callTool({ serverId: "tracker", name, arguments: args })).structuredContent;
}

async function openIssueIds(ctx: Ctx, project: string, cursor?: string): Promise<number[]> {
  const page = await tracker(ctx, "list_issues", { project, cursor });
  return page.next ? [...page.ids, ...(await openIssueIds(ctx, project, page.next))] : page.ids;
}

async function post(ctx: Ctx, project: string, ids: number[]): Promise<string> {
  const [{ channel }, list] = [ctx.settings, `[${ids.join(", ")}]`];
  const posted = await ctx.mcp.callTool({
    serverId: "chat",
    name: "post_message",
    arguments: { channel, text: `Urgent in ${project}: issues ${list}` },
    // The key names the operation, so everything in the message comes from the key.
    idempotencyKey: `${channel} ${project} ${list}`,
  });
  return throwIfError(posted).structuredContent.id;
}
