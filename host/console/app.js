// Signs in, and then hands the page to the frame. The place in the URL is kept throughout.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { field, form } from "./forms.js";
import { Frame } from "./frame.js";
import { endOfLogin } from "./login-flow.js";
import { forgetKey, rememberKey, session } from "./session.js";
import { brand, empty } from "./widgets.js";

const RECONNECT_MS = 2000;

async function enter() {
  session.me = (await get("me")).parse();
  rememberKey();
  return new Frame(signOut);
}

function signOut(reason) {
  forgetKey();
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  async function signIn() {
    session.key = key.value.trim();
    const unknown = new Error("The host does not know this key.");
    // A header could not carry it.
    if (!/^[ -~]+$/.test(session.key)) throw unknown;
    await enter().catch((error) => Promise.reject(error.status === 401 ? unknown : error));
  }
  const hint = h("p.muted", h("code", "packhost key"), " makes one. It is kept until this tab is closed, and goes only to this host.");
  const fields = form(signIn, field("API key", key), h("button.primary", "Sign in"));
  fill(document.body, h("main", h("div.card.stack.sign-in", h("h1", brand()), reason && h("p.problem", reason), fields, hint)));
  document.title = "packhost";
  key.focus();
}

/** After a reload. A host that is down does not cost the person their key. */
async function reenter() {
  try {
    await enter();
  } catch (error) {
    if (error.status === 401) return signOut("The key is no longer accepted.");
    fill(document.body, h("main", empty(h("span.problem", error.message), " Trying again…")));
    setTimeout(reenter, RECONNECT_MS);
  }
}

const lastPage = endOfLogin();
if (lastPage) {
  fill(document.body, h("main", lastPage));
} else if (session.key) {
  fill(document.body, h("main", empty("Loading…")));
  reenter();
} else {
  signOut();
}
