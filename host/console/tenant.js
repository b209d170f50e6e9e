// For operators: one tenant's usage, keys, table and audit.

import { get, request, withQuery } from "./api.js";
import { h, syncOne } from "./dom.js";
import { duration, indented, sentence, size } from "./format.js";
import { buttons, checkbox, field, form } from "./forms.js";
import { typedJson } from "./json-text.js";
import { keysOf } from "./keys.js";
import { go } from "./place.js";
import { table } from "./table.js";
import { tenantPath } from "./tenants.js";
import { badge, facts, link, section, time } from "./widgets.js";

const DAYS_SHOWN = 31;

const dayCells = ({ day, runs, calls, cpuMs, storedBytes }) => [day, runs.toLocaleString(), calls.toLocaleString(), duration(cpuMs), size(storedBytes)];

const changeCells = ({ action, subject, actor, at }) => [action, subject, actor, time(at)];

function overview({ name, status, isConfigured, createdAt, warnings }, usage) {
  const limit = usage?.storedBytesLimit;
  const views = ["attention", "runs", "ledger", "servers"].map((view) => link({ view, query: { tenant: name } }, sentence(view)));
  return h(
    "section.card.stack",
    h("div.row", badge(status), h("h2", name), status === "active" && h("div.row.end", views)),
    facts([
      ["Kept in", isConfigured ? "the config, where its table and keys are changed" : "the store"],
      ["Created", createdAt && time(createdAt)],
      ["Stores", usage && [size(usage.storedBytes), limit && ` of ${size(limit)}`]],
    ]),
    warnings.map((warning) => h("p.problem", sentence(warning))),
  );
}

function tableForm(name, definition) {
  const text = h("textarea.whole", { rows: 10, spellcheck: "false" });
  text.value = indented(definition.text);
  async function save() {
    await request("PUT", tenantPath(name), { body: typedJson(text.value, "Its table") });
    return `Saved the table of ${name}.`;
  }
  return form(save, field("As JSON", text, 'A secret is {"value": "…"}. Leave {"stored": true} to keep one.'), buttons(h("button", "Save")));
}

function deleteForm(name) {
  const typed = h("input", { required: true, autocomplete: "off" });
  const force = h("input", { type: "checkbox" });
  async function remove() {
    if (typed.value.trim() !== name) throw new Error(`Type ${name} to delete it.`);
    await request("DELETE", withQuery(tenantPath(name), { force: force.checked }));
    go({ view: "tenants" });
  }
  return form(
    remove,
    h("p", "This erases its runs, ledger, state, logins, schedules, packs and keys. It cannot be undone."),
    field("Its name, to be sure", typed),
    checkbox("Even if it has unfinished runs or unknown writes", force),
    buttons(h("button.danger", "Delete tenant")),
  );
}

export function tenant({ id: name }) {
  const head = h("div");
  const days = table(["Day (UTC).main", "Runs", "Calls", "CPU time", "Stored"], dayCells, "It has made no run.");
  const keys = keysOf(name);
  const definition = h("div");
  const editable = h("div.stack", keys.element, section("Its table", definition), section("Delete it", deleteForm(name)));
  const changes = table(["Change.name", "Of.main", "By.name", "When.tight"], changeCells, "None.");
  const audit = h("div.stack", h("h2", "Latest changes"), changes.element);

  async function refresh({ signal }) {
    const raw = await get(tenantPath(name), { signal });
    const record = raw.parse();
    const isActive = record.status === "active";
    // A tenant whose table no longer fits has no usage to give, and this page is where that is put right.
    const usage = isActive ? (await get("usage", { signal, tenant: name }).catch((error) => (error.status === 503 ? undefined : Promise.reject(error))))?.parse() : undefined;
    syncOne(head, [record.status, record.warnings, usage?.storedBytes], () => overview(record, usage));
    days.show(usage?.days.toReversed().slice(0, DAYS_SHOWN) ?? [], usage ? undefined : "None can be shown.");
    keys.show(record.keys);
    changes.show(record.changes);
    editable.hidden = record.isConfigured || !isActive;
    audit.hidden = record.isConfigured;
    if (!editable.hidden) syncOne(definition, raw.member("definition"), () => tableForm(name, raw.member("definition")));
  }
  return { title: "Tenant", element: [head, h("h2", "Usage"), days.element, editable, audit], refresh, intervalMs: 5000 };
}
