// Logging in to a server. The browser does that in another tab, so that this one keeps its key.

import { request } from "./api.js";
import { announce, h } from "./dom.js";
import { form } from "./forms.js";

/** Carries a login's code from the tab that it ends in to the one that began it. */
const codes = new BroadcastChannel("login codes");
/** The login that this tab began. Without one, a code is ignored. */
let begun;

/** A button that turns into the link. `owner` gives the `tenant`, and any `user`. */
export function loginForm(serverId, owner, ...fields) {
  const link = h("p");
  async function begin() {
    const whose = owner();
    const returnUrl = new URL("console", location.href).href;
    const { url } = (await request("POST", "logins", { ...whose, body: { serverId, returnUrl } })).parse();
    begun = { whose, link };
    link.replaceChildren(h("a", { href: url, target: "_blank", rel: "noreferrer" }, `Continue at ${new URL(url).host}`));
  }
  return form(begin, h("div.row", fields, h("button.primary", "Log in"), link));
}

export function logoutForm({ serverId, tenant, user }) {
  async function logOut() {
    if (!confirm(`Log ${user ?? tenant} out of ${serverId}?`)) return;
    await request("DELETE", `logins/${encodeURIComponent(serverId)}`, { tenant, user });
    announce(`Logged out of ${serverId}`);
  }
  return form(logOut, h("button", "Log out"));
}

codes.addEventListener("message", async ({ data: code }) => {
  if (!begun) return;
  const { whose, link } = begun;
  try {
    const { serverId } = (await request("POST", "logins/confirm", { ...whose, body: { code } })).parse();
    begun = undefined;
    link.replaceChildren();
    announce(`Logged in to ${serverId}`);
    dispatchEvent(new Event("changed"));
  } catch (error) {
    announce(`The login did not succeed: ${error.message}`);
  }
});

/** If a login has ended in this tab, hands its code on and gives the page to show. */
export function endOfLogin() {
  const code = new URLSearchParams(location.search).get("login");
  if (!code) return undefined;
  history.replaceState(null, "", location.pathname);
  codes.postMessage(code);
  return h("div.card.stack.sign-in", h("h1", "Nearly done"), h("p", "Close this tab, and go back to the one in which you began the login."));
}
