// Signs in, routes, and keeps the view fresh.

import { can, get, session } from "./api.js";
import { attention, needingAttention } from "./attention.js";
import { badge, h, nodes } from "./dom.js";
import { field, form } from "./forms.js";
import { endOfLogin } from "./logins.js";
import { packs } from "./packs.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { catalog, servers } from "./servers.js";

const REFRESH_MS = 1500;
const PAGES = [
  ["attention", "Attention", attention, ["runs", "approve", "reconcile-result", "reconcile-error"]],
  ["runs", "Runs", runs, ["runs"]],
  ["servers", "Servers", servers, ["tools"]],
  ["catalog", "Catalog", catalog, ["tools"]],
  ["packs", "Packs", packs, ["tools", "packs"]],
];

const [main, nav, count] = [h("main.stack"), h("nav", { "aria-label": "Views" }), h("span")];
const [problem, notice] = [h("p.problem", { role: "alert" }), h("p.notice", { role: "status" })];
const brand = () => h("span.brand", h("img", { src: "console/icon.svg", alt: "", width: 22, height: 22 }), "packhost");
let view;
/** Counts refreshes, so that only the latest schedules the next. */
let round = 0;

function signIn(why) {
  [view, session.key, session.tenant] = [undefined, "", ""];
  const key = h("input", { type: "password", required: true, autocomplete: "current-password" });
  async function enter() {
    session.key = key.value.trim();
    session.me = (await get("me").catch((error) => Promise.reject(error.status === 401 ? new Error("The host does not know this key.") : error))).parse();
    session.tenant = session.me.tenants[0] ?? "";
    frame();
  }
  const hint = h("p.muted", h("code", "packhost key"), " makes one. It stays in this page's memory, and goes only to this host.");
  const card = h("div.card.stack.sign-in", h("h1", brand()), why && h("p.problem", why), form(enter, field("API key", key), h("button.primary", "Sign in")), hint);
  document.body.replaceChildren(h("main", card));
  document.title = "packhost";
  key.focus();
}

function frame() {
  const { name, operator, tenants } = session.me;
  const attributes = { "aria-label": "Tenant", onchange: ({ target }) => ((session.tenant = target.value), route()) };
  // A platform that keeps its own tenants may not list them.
  const chooser = tenants.length ? h("select", attributes, tenants.map((tenant) => h("option", tenant))) : h("input", { ...attributes, placeholder: "Tenant" });
  const who = h("span.muted.wide", operator ? name : `${name} · ${session.tenant}`);
  const account = h("div.row", who, operator && tenants.length !== 1 && chooser, h("button", { onclick: () => signIn() }, "Sign out"));
  document.body.replaceChildren(h("header", h("div", brand(), nav, account)), main);
  route();
}

function route() {
  if (!session.key) return;
  const pages = PAGES.filter(([, , , scopes]) => can(...scopes));
  const [, name, id] = location.hash.split("/");
  const isRun = name === "run" && /^[\w.~-]+%2F[\w.~-]+$/.test(id);
  const current = pages.find(([path]) => path === (isRun ? "runs" : name)) ?? pages[0];
  const link = ([path, label]) => h("a", { href: `#/${path}`, "aria-current": path === current[0] && "page" }, label, path === "attention" && count);
  nav.replaceChildren(...pages.map(link));
  view = isRun ? run(decodeURIComponent(id)) : current[2]();
  const heading = h("h1", { tabindex: -1 }, view.title);
  for (const message of [problem, notice]) message.replaceChildren();
  main.replaceChildren(...nodes(heading, problem, notice, view.element));
  heading.focus();
  refresh();
}

async function refresh() {
  const [own, shown] = [++round, view];
  if (!shown) return;
  try {
    const needed = await needingAttention();
    if (own !== round) return;
    const open = needed.cards.filter(([key]) => !key.startsWith("waiter")).length;
    const number = open ? `${open}${needed.hasMore ? "+" : ""}` : "";
    count.replaceChildren(...nodes(number && [" ", badge(number, "warn")]));
    document.title = `${number && `(${number}) `}${shown.title} · packhost`;
    await shown.refresh(needed);
    problem.replaceChildren();
  } catch (error) {
    if (shown !== view) return;
    if (error.status === 401) return signIn("The key is no longer accepted.");
    if (problem.textContent !== error.message) problem.replaceChildren(...nodes(error.message));
  }
  setTimeout(() => own === round && refresh(), document.hidden ? 10 * REFRESH_MS : REFRESH_MS);
}

addEventListener("hashchange", route);
addEventListener("changed", refresh);
addEventListener("notice", ({ detail }) => {
  notice.replaceChildren(...nodes(detail));
  // The form that had the focus is about to go.
  main.querySelector("h1").focus({ preventScroll: true });
});
document.addEventListener("visibilitychange", refresh);
const lastPage = endOfLogin();
if (lastPage) document.body.replaceChildren(h("main", lastPage));
else signIn();
