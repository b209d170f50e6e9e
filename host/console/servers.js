// The tenant's servers, and the catalog of their tools.

import { get } from "./api.js";
import { badge, h, labelled, table } from "./dom.js";

const PROBE_INTERVAL_MS = 15_000;
const MAX_ROWS = 500;

export function servers() {
  const columns = ["Server", "Health", "Calls itself.wide", "MCP.tight", "Transport.tight.wide"];
  const list = table(columns, "This tenant has no servers. Add one under [servers] in packhost.toml.");
  const row = ({ serverId, state, serverInfo, revision, transport, profile }) => [
    h("code", serverId),
    badge(state),
    serverInfo && `${serverInfo.name} ${serverInfo.version}`,
    revision,
    profile === "strict" ? `${transport}, strict` : transport,
  ];
  let probedAt = 0;
  async function refresh() {
    if (Date.now() - probedAt < PROBE_INTERVAL_MS) return;
    list.show((await get("servers")).parse().servers.map((server) => [JSON.stringify(server), () => row(server)]));
    probedAt = Date.now();
  }
  return { title: "Servers", element: list.element, refresh };
}

function toolRow(raw) {
  const { toolId, description = "", safetyTier, approval } = raw.parse();
  const more = h("details", h("summary", h("code", toolId)));
  const schemas = () => h("div.stack", description && h("p", description), labelled("Input", raw.member("inputSchema")), labelled("Output", raw.member("outputSchema")));
  more.addEventListener("toggle", () => more.append(schemas()), { once: true });
  const summary = description.trim().split("\n")[0];
  return [more, h("div.row", badge(safetyTier), approval === "always" && badge("needs approval")), summary.length > 120 ? `${summary.slice(0, 120)}…` : summary];
}

export function catalog() {
  let tools;
  const search = h("input", { type: "search", placeholder: "Filter tools", "aria-label": "Filter tools", oninput: show });
  const [count, list] = [h("span.muted"), table(["Tool", "Tier", "Description.wide"], "No tools to show.")];
  function show() {
    const words = search.value.trim().toLowerCase();
    const matching = (tools ?? []).filter(({ text }) => text.includes(words));
    list.show(matching.slice(0, MAX_ROWS).map(({ raw }) => [raw, () => toolRow(raw)]));
    count.textContent = `${Math.min(matching.length, MAX_ROWS)} of ${tools?.length ?? 0}`;
  }
  async function refresh() {
    const searchable = ({ toolId, safetyTier, description = "" }) => `${toolId} ${safetyTier} ${description}`.toLowerCase();
    tools ??= (await get("tools")).elements().map((raw) => ({ raw, text: searchable(raw.parse()) }));
    show();
  }
  return { title: "Catalog", element: [h("div.row", search, count), list.element], refresh };
}
