// Logging in to a server. The browser does that in another tab, which has no key.

import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { buttons, form } from "./forms.js";
import { announce, refreshNow } from "./notices.js";

const BEGUN = "packhost login";

/** Carries a login's code from the tab that it ends in to the one that began it. */
const codes = new BroadcastChannel("login codes");

/** A button that gives the link. `whose` gives the `serverId`, the `tenant`, and any `user`. */
export function loginForm(whose, ...fields) {
  const link = h("p.login-link");
  async function begin() {
    const { serverId, tenant, user } = whose();
    const returnUrl = new URL("console", location.href).href;
    const { url } = (await request("POST", "logins", { tenant, user, body: { serverId, returnUrl } })).parse();
    sessionStorage.setItem(BEGUN, JSON.stringify({ tenant, user }));
    fill(link, h("a", { href: url, target: "_blank", rel: "noreferrer" }, `Continue at ${new URL(url).host}`));
  }
  return form(begin, fields, buttons(h("button.primary", "Connect"), link));
}

codes.addEventListener("message", async ({ data: code }) => {
  const owner = JSON.parse(sessionStorage.getItem(BEGUN));
  if (!owner) return;
  try {
    const { serverId } = (await request("POST", "logins/confirm", { ...owner, body: { code } })).parse();
    sessionStorage.removeItem(BEGUN);
    for (const link of document.querySelectorAll(".login-link")) fill(link);
    announce(`Connected to ${serverId}.`);
    refreshNow();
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
