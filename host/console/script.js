// Writing a script and running it. The URL names its latest run, and the tab keeps the draft.

import { startRun, tenantOf } from "./api.js";
import { fill, h } from "./dom.js";
import { indented } from "./format.js";
import { buttons, field, form } from "./forms.js";
import { typedJson } from "./json-text.js";
import { noteInPlace } from "./place.js";
import { runReport } from "./run-report.js";
import { lineOf, sourceBox } from "./source.js";
import { link } from "./widgets.js";

const DRAFT = "packhost draft";
const EXAMPLE = `// Call a tool as: await tools.SERVER.TOOL({ … })
console.log("The input is", input);
return { answer: 6 * 7 };
`;

export function script({ tenant, query }) {
  const editor = sourceBox({ required: true, "aria-label": "Script" });
  const input = h("textarea", { rows: 2, spellcheck: "false" });
  const progress = h("span.muted", { role: "status" });
  const outcome = h("div.stack");
  /** The run that is shown: `{ id, report, hasEnded }`. */
  let shown;

  const draft = JSON.parse(sessionStorage.getItem(DRAFT));
  /** A link to a run brings that run's source, unless the draft began from it. */
  let wantsRunsSource = query.run && draft?.run !== query.run;
  editor.setText(draft?.code ?? EXAMPLE);
  input.value = draft?.input ?? "{}";

  function saveDraft() {
    sessionStorage.setItem(DRAFT, JSON.stringify({ code: editor.input.value, input: input.value, run: shown?.id }));
  }

  const typedInput = () => typedJson(input.value.trim() || "{}", "The input");

  function codeForRetry(run) {
    const isSameInput = indented(typedInput().text) === indented(run.inputText);
    if (!isSameInput) throw new Error("A retry keeps the run's own input, and the input above differs. Put it back, or press Run.");
    return editor.input.value;
  }

  function show(id) {
    const report = runReport(id, { code: codeForRetry, onStarted: showStarted });
    shown = { id, report, hasEnded: false };
    fill(outcome, report.element);
  }

  function showStarted(id) {
    if (!outcome.isConnected) return;
    show(id);
    fill(progress);
    noteInPlace({ run: id });
    saveDraft();
  }

  async function submit() {
    const body = { code: editor.input.value, input: typedInput() };
    // The last run's outcome must not pass for this one's.
    shown = undefined;
    fill(outcome);
    noteInPlace({ run: undefined });
    fill(progress, "Running… To stop it, open it under ", link({ view: "runs", query: { tenant, status: "running" } }, "Runs"), ".");
    showStarted(await startRun("scripts", { tenant, body }).finally(() => fill(progress)));
  }

  async function refresh(options) {
    const own = shown;
    const run = await own?.report.refresh(options);
    if (!run || own !== shown) return;
    if (wantsRunsSource && run.source) {
      editor.setText(run.source);
      input.value = run.inputText;
    }
    wantsRunsSource = false;
    if (!run.finishedAt || own.hasEnded) return;
    own.hasEnded = true;
    if (run.source === editor.input.value) editor.markLine(lineOf(run.error));
    const hasWritten = run.calls.some((call) => call.effectId);
    if (run.error && hasWritten) fill(progress, "Running it again repeats its writes that have no key. A retry, below, does not.");
  }

  if (query.run && tenantOf(query.run) === tenant) show(query.run);
  const hint = h("p.muted", "JavaScript or TypeScript. It runs as the tenant ", h("strong", tenant), ", and its writes are real. ", link({ view: "catalog", query: { tenant } }, "See the tools"), ".");
  const element = form(submit, hint, editor.element, field("Input", input, "JSON"), buttons(h("button.primary", "Run"), progress));
  element.addEventListener("input", saveDraft);
  return { title: "Script", element: [h("section.card", element), outcome], refresh };
}
