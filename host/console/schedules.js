// The tenant's schedules, with their next and latest firings.

import { get, listOf, request, withQuery } from "./api.js";
import { h, sync } from "./dom.js";
import { buttons, confirmed, field, form } from "./forms.js";
import { typedJson } from "./json-text.js";
import { can } from "./session.js";
import { PAGE_SIZE, pager } from "./table.js";
import { badge, empty, facts, folded, labelled, link, runLink, section, time } from "./widgets.js";

const pathOf = (name) => `schedules/${encodeURIComponent(name)}`;

const nameOf = (raw) => raw.member("name").parse();

const firingLine = ({ at, outcome, runId, error }) => h("div.row", time(at), badge(outcome), runId && runLink(runId), error && h("span.problem", error));

function scheduleCard(raw) {
  const { name, tenant, user, configured, cron, every, timezone, node, nextAt, firings } = raw.parse();
  async function remove() {
    await request("DELETE", pathOf(name), { tenant, user });
    return `Deleted the schedule ${name}.`;
  }
  const removal = configured ? h("span.muted", "in the config") : confirmed("Delete", `Delete the schedule ${name} of the tenant ${tenant}?`, remove);
  const about = facts([
    ["When", cron ? [h("code", cron), ` in ${timezone ?? "UTC"}`] : `every ${every}`],
    ["Node", h("code", node)],
    ["User", user],
    ["Next", nextAt ? time(nextAt) : "never"],
    ["Latest", firings.length ? firingLine(firings[0]) : "not yet"],
  ]);
  const more = folded("details", h("span.muted", "Its input and earlier firings"), () => [labelled("Input", raw.member("input")), firings.slice(1).map(firingLine)]);
  return h("article.card.stack", h("div.row", h("h2", name), h("div.end", removal)), about, more);
}

function scheduleForm(tenant) {
  const name = h("input", { required: true });
  const node = h("input", { required: true, placeholder: "community.acme.triage.main" });
  const when = h("input", { required: true, placeholder: "15m, or 0 9 * * MON-FRI" });
  const timezone = h("input", { placeholder: "UTC" });
  const input = h("textarea", { rows: 2, spellcheck: "false" }, "{}");
  async function save() {
    const times = when.value.trim();
    const isCron = times.startsWith("@") || times.split(/\s+/).length >= 5;
    const body = {
      [isCron ? "cron" : "every"]: times,
      timezone: timezone.value.trim() || undefined,
      node: node.value.trim(),
      input: typedJson(input.value, "The input"),
    };
    const saved = (await request("PUT", pathOf(name.value.trim()), { tenant, body })).parse();
    name.form.reset();
    return `Saved the schedule ${saved.name}.`;
  }
  const fields = h("div.filters", field("Name", name), field("Node", node), field("When", when), field("Time zone", timezone, "(for cron)"));
  return form(save, fields, field("Input", input, "JSON"), buttons(h("button.primary", "Save"), h("span.muted", "It replaces any schedule with its name.")));
}

export function schedules({ tenant, query }) {
  const list = h("div.stack");
  const nothing = empty("No schedules.");
  const pages = pager();

  async function refresh(options) {
    const page = await get(withQuery("schedules", { limit: PAGE_SIZE, cursor: query.cursor }), options);
    const found = listOf(page, "schedules").sort((one, other) => nameOf(one).localeCompare(nameOf(other)));
    sync(list, found.map((raw) => [raw.text, () => scheduleCard(raw)]));
    nothing.hidden = found.length > 0;
    pages.show(page.member("nextCursor")?.parse());
  }
  const sleepers = can("runs") && link({ view: "runs", query: { tenant, status: "asleep" } }, "Runs that are asleep");
  const element = [list, nothing, pages.element, section("New schedule", scheduleForm(tenant))];
  return { title: "Schedules", tools: sleepers, element, refresh, intervalMs: 3000 };
}
