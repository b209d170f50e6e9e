// The workflows that the core scenarios of OpenWOP start. packhost.toml gives them their names.

import { type Context, NodeError, type Pack, node } from "packhost-sdk";

export const pack: Pack = { name: "core.conformance-fixtures", servers: [] };

export const noop = node({ description: "Completes at once." }, () => ({}));

export const fail = node({ description: "Fails at once." }, () => {
  // OpenWOP wants a code of its own list, or one under an organisation that it has registered.
  throw new NodeError("example.conformance_failure", "this workflow always fails");
});

export const wait = node(
  {
    description: "Sleeps, and then completes.",
    input: {
      type: "object",
      properties: { delayMs: { type: "integer", minimum: 0, maximum: 60_000 } },
      required: ["delayMs"],
    },
  },
  async (ctx: Context, { delayMs }: { delayMs: number }) => {
    await ctx.sleep(delayMs);
    return {};
  },
);

export const gate = node({ description: "Completes if a person accepts." }, async (ctx: Context) => {
  if (await ctx.approve("Go on?")) return {};
  throw new NodeError("approval_rejected", "the approval was rejected", { retryable: false });
});
