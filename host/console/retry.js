// Retrying a failed or cancelled run. What would be reused is shown first.

import { get, pathOf, startRun, tenantOf } from "./api.js";
import { fill, h } from "./dom.js";
import { buttons, checkbox, form } from "./forms.js";
import { steady } from "./steady.js";
import { table } from "./table.js";
import { badge, runLink, writeLink } from "./widgets.js";

const MAX_ROWS = 1000;
const REUSE = {
  stored_answer: ["reused", "good", "It is not sent again. The retry gets its stored answer."],
  stored_error: ["reused", "plain", "It is not sent again. The retry gets the same error."],
  unknown: ["stays unknown", "bad", "It is not sent again. Settle it first, or the retry meets it too."],
  send: ["will be sent", "warn", "It failed, or was never sent."],
};

function cells({ effectId, serverId, tool, arguments: given, reuse }) {
  const [word, tone, explanation] = REUSE[reuse];
  const name = h("code", `${serverId} ${tool}`);
  return [reuse === "send" ? name : writeLink(effectId, name), h("code", given), [badge(word, tone), h("p.muted", explanation)]];
}

function planOf(writes) {
  const list = table(["Write.name", "Arguments.main", "In the retry"], cells, "The run made no write, so a retry repeats none.");
  list.show(writes.slice(0, MAX_ROWS));
  return [
    list.element,
    writes.length > MAX_ROWS && h("p.muted", `These are the first ${MAX_ROWS} of ${writes.length}.`),
    h("p.muted", "Reads get their earlier answers until a call differs from the earlier run's. Those that failed, and all after that call, are made afresh."),
  ];
}

/**
 * `run` is a run's details. `code` is given that, and gives the source to retry with, if that can be changed here.
 * `onStarted` gets the retry's id.
 */
export function retryPanel(run, { code, onStarted }) {
  const tenant = tenantOf(run.runId);
  const path = `${pathOf("runs", run.runId)}/retry`;
  const panel = h("div.stack", form(async () => draw(await readPlan()), buttons(h("button", "Retry…"))));
  const latest = h("input", { type: "checkbox" });

  const readPlan = () => get(path, { tenant });

  async function retry(shownPlan) {
    const body = { code: code?.(run), workflowId: latest.checked ? run.typeId : undefined };
    // Settling a write changes what a retry does with it.
    const plan = await readPlan();
    if (plan.text !== shownPlan.text) return draw(plan, "This has changed since it was shown. Read it again.");
    onStarted(await startRun(path, { tenant, body }));
  }

  function draw(plan, warning) {
    const { retriedAs, writes } = plan.parse();
    if (retriedAs) return fill(panel, h("p", "It was already retried, as ", runLink(retriedAs, "this run"), "."));
    const version = !run.isSubmitted && checkbox("Use the pack as it is today, and not the version that failed", latest);
    const confirmation = form(() => retry(plan), version, buttons(h("button.primary", code ? "Retry with the code above" : "Retry")));
    fill(panel, h("h2", "What a retry would reuse"), planOf(writes), h("p.problem", { role: "alert" }, warning), steady(confirmation));
  }
  return panel;
}
