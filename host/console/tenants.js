// For operators: the list of tenants.

import { get, request, withQuery } from "./api.js";
import { h } from "./dom.js";
import { buttons, field, form } from "./forms.js";
import { typedJson } from "./json-text.js";
import { go } from "./place.js";
import { PAGE_SIZE, pager, table } from "./table.js";
import { badge, link, section, time } from "./widgets.js";

export const tenantPath = (name) => `tenants/${encodeURIComponent(name)}`;

const cells = ({ name, status, isConfigured, createdAt }) => [
  link({ view: "tenant", id: name }, name),
  badge(status),
  isConfigured ? "the config" : "the store",
  createdAt && time(createdAt),
];

/** The route would replace the table of a tenant that exists. */
async function checkIsNew(name) {
  const found = await get(tenantPath(name)).catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));
  if (found) throw new Error(`There is a tenant ${name} already. Open it to change it.`);
}

function newTenantForm() {
  const name = h("input", { required: true });
  const definition = h("textarea", { rows: 3, spellcheck: "false" }, '{ "servers": {} }');
  async function create() {
    const id = name.value.trim();
    const body = typedJson(definition.value, "Its table");
    await checkIsNew(id);
    await request("PUT", tenantPath(id), { body });
    go({ view: "tenant", id });
  }
  const hint = "JSON: what would stand under [tenants.NAME] in the config";
  return form(create, field("Name", name), field("Its table", definition, hint), buttons(h("button.primary", "Create")));
}

export function tenants({ query }) {
  const list = table(["Tenant.main", "Status", "Kept in", "Created.tight"], cells, "No tenants.");
  const pages = pager();
  const name = h("input", { type: "search", required: true, placeholder: "Open a tenant by name", "aria-label": "Open a tenant by name" });

  async function refresh(options) {
    const page = (await get(withQuery("tenants", { limit: PAGE_SIZE, cursor: query.cursor }), options)).parse();
    list.show(page.tenants);
    pages.show(page.nextCursor);
  }
  return {
    title: "Tenants",
    tools: form(() => go({ view: "tenant", id: name.value.trim() }), name),
    element: [list.element, pages.element, section("New tenant", newTenantForm())],
    refresh,
    intervalMs: 3000,
  };
}
