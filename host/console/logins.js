// The tenant's logins to servers: connecting and disconnecting.

import { get, request, withQuery } from "./api.js";
import { h, syncOne } from "./dom.js";
import { confirmed, field } from "./forms.js";
import { loginForm } from "./login-flow.js";
import { can, session } from "./session.js";
import { PAGE_SIZE, pager, table } from "./table.js";
import { badge, choice, section, time } from "./widgets.js";

/** How often the servers are probed, to learn which take a login. */
const SERVERS_INTERVAL_MS = 60_000;

function cells({ serverId, tenant, user, state, issuer, scope, createdAt }) {
  async function disconnect() {
    await request("DELETE", `logins/${encodeURIComponent(serverId)}`, { tenant, user });
    return `Disconnected from ${serverId}.`;
  }
  const question = `Disconnect ${user ?? `the tenant ${tenant}`} from ${serverId}?`;
  const granted = [issuer, scope && h("p.muted", scope)];
  return [h("code", serverId), user ?? "the whole tenant", badge(state), granted, time(createdAt), confirmed("Disconnect", question, disconnect)];
}

/** `servers` is missing if the key may not list them. */
function connectForm(tenant, servers) {
  if (servers?.length === 0) return h("p.muted", "None of this tenant's servers takes a login.");
  const server = servers ? choice({}, servers.map(({ serverId }) => [serverId])) : h("input", { required: true });
  const asksForUser = !session.me.user && (!servers || servers.some(({ loginPer }) => loginPer === "user"));
  const user = h("input");
  const whose = () => ({ serverId: server.value, tenant, user: user.value.trim() || undefined });
  return loginForm(whose, h("div.columns", field("Server", server), asksForUser && field("User", user, "(if each user has a login)")));
}

export function logins({ tenant, query }) {
  const list = table(["Server", "For", "State", "Granted by", "Since.tight", ".tight"], cells, "No logins.");
  const pages = pager();
  const connect = h("div");
  let serversReadAt = -Infinity;

  async function refresh(options) {
    const page = (await get(withQuery("logins", { limit: PAGE_SIZE, cursor: query.cursor }), options)).parse();
    list.show(page.logins);
    pages.show(page.nextCursor);
    if (Date.now() - serversReadAt < SERVERS_INTERVAL_MS) return;
    const all = can("tools") ? (await get("servers", options)).parse().servers : undefined;
    const servers = all?.filter(({ loginPer }) => loginPer).map(({ serverId, loginPer }) => ({ serverId, loginPer }));
    syncOne(connect, [servers], () => connectForm(tenant, servers));
    serversReadAt = Date.now();
  }
  return { title: "Logins", element: [section("Connect to a server", connect), list.element, pages.element], refresh, slowestMs: 6000 };
}
