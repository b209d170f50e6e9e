// The page of one run.

import { tenantOf } from "./api.js";
import { h, syncOne } from "./dom.js";
import { go } from "./place.js";
import { runReport } from "./run-report.js";
import { can } from "./session.js";
import { lineOf, sourceBox } from "./source.js";
import { link, section } from "./widgets.js";

function sourceOf({ runId, source, error, isSubmitted }) {
  const box = sourceBox({ readonly: true, "aria-label": "Source" });
  box.setText(source);
  box.markLine(lineOf(error));
  const editor = { view: "script", query: { tenant: tenantOf(runId), run: runId } };
  return section("Source", box.element, isSubmitted && can("scripts") && h("p", link(editor, "Edit this script")));
}

export function run({ id }) {
  const report = runReport(id, { onStarted: (retryId) => go({ view: "run", id: retryId }) });
  const source = h("div");
  async function refresh(options) {
    const details = await report.refresh(options);
    if (details.source) syncOne(source, details.status, () => sourceOf(details));
  }
  return { title: "Run", element: [report.element, source], refresh };
}
