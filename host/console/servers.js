// The tenant's servers and its logins to them, and the catalog of their tools.

import { can, get, session } from "./api.js";
import { badge, h, labelled, sync, table, time } from "./dom.js";
import { loginForm, logoutForm } from "./logins.js";

const PROBE_INTERVAL_MS = 15_000;
const MAX_ROWS = 500;

function loginCard({ serverId, loginPer }) {
  const name = loginPer === "user" && !session.me.user && h("input", { required: true, placeholder: "User", "aria-label": `User of ${serverId}` });
  const owner = () => ({ tenant: session.tenant, user: name ? name.value.trim() : undefined });
  return h("section.card", loginForm(serverId, owner, h("code", serverId), name));
}

function loggedInCard(login) {
  const about = h("span", h("code", login.serverId), ` for ${login.user ?? "the whole tenant"}`);
  return h("article.card.row", about, badge(login.state), h("span.muted", time(login.createdAt)), h("div.end", logoutForm(login)));
}

export function servers() {
  const columns = ["Server", "Health", "Calls itself.wide", "MCP.tight", "Transport.tight.wide"];
  const list = table(columns, "This tenant has no servers. Add one under [servers] in packhost.toml.");
  const [forms, logins] = [h("div.stack"), h("div.stack")];
  const more = h("p.muted", { hidden: true }, `These are the newest ${MAX_ROWS}. `, h("code", "packhost logins"), " lists more.");
  const row = (server) => [
    h("code", server.serverId),
    server.needsLogin ? badge(server.loginPer === "user" ? "users log in" : "needs a login", "warn") : badge(server.state),
    server.serverInfo && `${server.serverInfo.name} ${server.serverInfo.version}`,
    server.revision,
    server.profile === "strict" ? `${server.transport}, strict` : server.transport,
  ];
  let probed = { at: 0, logins: "" };
  async function refresh() {
    const page = can("logins") ? (await get(`logins?limit=${MAX_ROWS}`)).parse() : { logins: [] };
    sync(logins, page.logins.map((login) => [JSON.stringify(login), () => loggedInCard(login)]));
    more.hidden = !page.nextCursor;
    // A login changes what a probe finds.
    const now = { at: Date.now(), logins: JSON.stringify(page.logins) };
    if (now.at - probed.at < PROBE_INTERVAL_MS && now.logins === probed.logins) return;
    const found = (await get("servers")).parse().servers;
    list.show(found.map((server) => [JSON.stringify(server), () => row(server)]));
    sync(forms, found.filter((server) => server.loginPer && can("logins")).map((server) => [server.serverId, () => loginCard(server)]));
    probed = now;
  }
  return { title: "Servers", element: [list.element, forms, logins, more], refresh };
}

function toolRow(raw) {
  const { toolId, description = "", safetyTier, approval } = raw.parse();
  const more = h("details", h("summary", h("code", toolId)));
  const schemas = () => h("div.stack", description && h("p", description), labelled("Input", raw.member("inputSchema")), labelled("Output", raw.member("outputSchema")));
  more.addEventListener("toggle", () => more.append(schemas()), { once: true });
  const summary = description.trim().split("\n")[0];
  return [more, h("div.row", badge(safetyTier), approval !== "never" && badge(approval === "always" ? "needs approval" : "may need approval")), summary.length > 120 ? `${summary.slice(0, 120)}…` : summary];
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
