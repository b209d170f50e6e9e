// For operators: a stored tenant's API keys.

import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { buttons, checkbox, confirmed, field, form } from "./forms.js";
import { session } from "./session.js";
import { table } from "./table.js";
import { tenantPath } from "./tenants.js";
import { section, time } from "./widgets.js";

const MAX_ROWS = 200;

function issueForm(tenant) {
  const name = h("input", { required: true });
  const user = h("input");
  const expiry = h("input", { type: "datetime-local" });
  // An operator has every scope that there is.
  const boxes = session.me.scopes.map((scope) => h("input", { type: "checkbox", value: scope }));
  const secret = h("div.stack");
  async function issue() {
    const scopes = boxes.filter((box) => box.checked).map((box) => box.value);
    if (!scopes.length) throw new Error("Choose at least one scope.");
    const expiresAt = expiry.value ? new Date(expiry.value).toISOString() : undefined;
    const body = { name: name.value.trim(), scopes, user: user.value.trim() || undefined, expiresAt };
    const issued = (await request("POST", `${tenantPath(tenant)}/keys`, { body })).parse();
    name.form.reset();
    fill(secret, h("p", `This is the key ${issued.name}. Copy it now, since it is not shown again.`), h("pre.secret", issued.key));
  }
  const fields = h("div.filters", field("Key name", name), field("End user", user, "(optional)"), field("Expires", expiry, "(optional)"));
  const scopes = h("fieldset.row", h("legend", "Scopes"), boxes.map((box) => checkbox(box.value, box)));
  return form(issue, fields, scopes, buttons(h("button.primary", "Issue key")), secret);
}

/** Gives `{ element, show }`. */
export function keysOf(tenant) {
  function cells({ name, scopes, user, createdAt, expiresAt }) {
    async function revoke() {
      await request("DELETE", `${tenantPath(tenant)}/keys/${encodeURIComponent(name)}`);
      return `Revoked the key ${name}.`;
    }
    const question = `Revoke the key ${name} of the tenant ${tenant}, for good?`;
    return [name, scopes.join(", "), user, time(createdAt), expiresAt ? time(expiresAt) : "never", confirmed("Revoke", question, revoke)];
  }
  const list = table(["Key.name", "Scopes.main", "User", "Issued.tight", "Expires.tight", ".tight"], cells, "No keys.");
  const search = h("input", { type: "search", placeholder: "Search by name or user", "aria-label": "Search keys", oninput: draw });
  const count = h("span.muted");
  let keys = [];

  function draw() {
    const matching = keys.filter(({ name, user = "" }) => `${name} ${user}`.includes(search.value.trim()));
    list.show(matching.slice(0, MAX_ROWS));
    fill(count, `${Math.min(matching.length, MAX_ROWS)} of ${keys.length.toLocaleString()}`);
  }
  return {
    element: [section("New key", issueForm(tenant)), h("div.row", h("h2", "Keys"), search, count), list.element],
    show(found) {
      keys = found;
      draw();
    },
  };
}
