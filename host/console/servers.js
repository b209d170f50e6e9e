// Whether the tenant's servers work, and why not.

import { get } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { can } from "./session.js";
import { table } from "./table.js";
import { badge, link } from "./widgets.js";

export function servers({ tenant }) {
  function health({ state, reason, needsLogin, loginPer }) {
    if (!needsLogin) return [badge(state), reason && h("p.reason", sentence(reason))];
    const connect = can("logins") && link({ view: "logins", query: { tenant } }, "Connect");
    return h("div.row", badge(loginPer === "user" ? "users log in" : "needs a login", "warn"), connect);
  }
  const cells = (server) => [
    h("code", server.serverId),
    health(server),
    server.serverInfo && `${server.serverInfo.name} ${server.serverInfo.version}`,
    server.revision,
    server.profile === "strict" ? `${server.transport}, strict` : server.transport,
  ];
  const columns = ["Server.name", "Health", "Calls itself.name", "MCP.tight", "Transport.tight"];
  const list = table(columns, cells, "This tenant has no servers. An operator adds one to packhost.toml, and grants it to the tenant.");
  async function refresh(options) {
    list.show((await get("servers", options)).parse().servers);
  }
  return { title: "Servers", element: list.element, refresh, intervalMs: 10_000, slowestMs: 6000 };
}
