// The view that is open: its heading, its data while that loads or fails, and whose it is.

import { tenantOf } from "./api.js";
import { fill, h, syncOne } from "./dom.js";
import { sentence } from "./format.js";
import { currentPlace, go, noteInPlace } from "./place.js";
import { Poller } from "./poller.js";
import { session } from "./session.js";
import { findView } from "./views.js";
import { choice, empty } from "./widgets.js";

/** The tenant that an operator last looked at. */
let lastTenant;

/** The tenant that a view shows, if it shows just one. */
function tenantFor({ tenancy }, { id, query }) {
  const { operator, tenants } = session.me;
  if (tenancy === "host") return undefined;
  if (tenancy === "in its id") return tenantOf(id);
  if (tenancy === "any") return query.tenant;
  // A platform that keeps its own tenants may not list them.
  const isStillThere = operator && (tenants.includes(lastTenant) || !tenants.length);
  return query.tenant ?? (isStillThere ? lastTenant : tenants[0]);
}

function tenantChooser({ name, tenancy }, id, tenant) {
  const { tenants } = session.me;
  const attributes = { "aria-label": "Tenant", onchange: ({ target }) => go({ view: name, id, query: { tenant: target.value.trim() } }) };
  if (!tenants.length) return h("input", { ...attributes, value: tenant, placeholder: "Tenant" });
  const all = tenancy === "any" ? [["", "All tenants"]] : [];
  const unlisted = tenant && !tenants.includes(tenant) ? [[tenant, `${tenant} (not found)`]] : [];
  return choice(attributes, [...all, ...unlisted, ...tenants.map((one) => [one])], tenant ?? "");
}

/** Stands in for a view that cannot be opened. */
function refusal(error) {
  return { name: "", tenancy: "host", open: () => ({ title: "Not available", element: empty(error.message), refresh: async () => {} }) };
}

export class Page {
  #view;
  #place = currentPlace();
  #tenant;
  #content;
  #heading;
  #drawnTenants;
  #chooser = h("div");
  #placeholder = h("p.card.empty", { role: "status" }, h("progress"), " Loading…");
  #body = h("div.stack", { hidden: true });
  poller;
  element;

  /** Opens the view that the URL names. `onRead` is called after each of its refreshes. */
  constructor(onRead) {
    try {
      this.#view = findView(this.#place.view);
    } catch (error) {
      this.#view = refusal(error);
    }
    const tenant = tenantFor(this.#view, this.#place);
    this.#tenant = tenant;
    lastTenant = tenant ?? lastTenant;
    // So that the link means the same to anyone.
    if (this.#view.tenancy === "chosen" && this.#place.view) noteInPlace({ tenant });
    this.#content = this.#view.open({ ...this.#place, tenant });
    this.#heading = h("h1", { tabindex: -1 }, this.title);
    fill(this.#body, this.#content.element);
    this.element = h("main.stack", h("div.row.heading", this.#heading, this.#chooser, h("div.end", this.#content.tools)), this.#placeholder, this.#body);
    this.poller = new Poller((signal) => this.#content.refresh({ signal, tenant }), onRead, this.#content);
  }

  get title() {
    return this.#content.title;
  }

  /** The name of its entry in the navigation. */
  get section() {
    return this.#view.under ?? this.#view.name;
  }

  /** False until it has loaded, and once its subject is gone or is no longer this key's to see. */
  get showsData() {
    const { error, freshAt } = this.poller;
    return Boolean(freshAt) && ![400, 403, 404].includes(error?.status);
  }

  focus() {
    this.#heading.focus({ preventScroll: true });
  }

  /** Brings all but the view's own data up to date. */
  draw(isStale) {
    const { error } = this.poller;
    this.#body.hidden = !this.showsData;
    this.#placeholder.hidden = !this.#body.hidden;
    if (error && this.#body.hidden) fill(this.#placeholder, h("span.problem", sentence(error.message)));
    this.#body.classList.toggle("stale", isStale);
    if (isStale) this.#content.onStale?.();
    const mayChoose = session.me.operator && ["chosen", "any"].includes(this.#view.tenancy);
    const isChoosing = this.#chooser.contains(document.activeElement);
    if (mayChoose && !isChoosing && this.#drawnTenants !== session.me.tenants) {
      this.#drawnTenants = session.me.tenants;
      syncOne(this.#chooser, session.me.tenants, () => tenantChooser(this.#view, this.#place.id, this.#tenant));
    }
  }
}
