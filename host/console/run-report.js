// All that is known of one run: its outcome, what it waits for, its calls and its log.

import { get, listOf, pathOf, postTo, tenantOf } from "./api.js";
import { board } from "./board.js";
import { cardsOf } from "./cards.js";
import { h, syncOne } from "./dom.js";
import { between, duration } from "./format.js";
import { confirmed } from "./forms.js";
import { retryPanel } from "./retry.js";
import { statusOf } from "./runs.js";
import { can } from "./session.js";
import { facts, labelled, runLink, section, time } from "./widgets.js";
import { showWaterfall } from "./waterfall.js";

/** The ledger has the forms of the rest. */
const MAX_UNKNOWN_WRITES = 20;
const SUBMITTED_TYPE = "(script).main";
const LOG_TONES = { warn: "warn", error: "bad", debug: "muted" };

function controls({ runId, typeId, status, finishedAt }) {
  if (finishedAt) return undefined;
  const name = `this run of ${typeId}`;
  const act = (verb, body) => () => postTo("runs", runId, verb, { body });
  return h(
    "div.row.end",
    status === "running" && confirmed("Pause", `Pause ${name}?`, act(":pause", { drainPolicy: "immediate" })),
    status === "paused" && confirmed("Resume", `Resume ${name}?`, act(":resume", {})),
    confirmed("Cancel run", `End ${name} for good?`, act("/cancel", {})),
  );
}

function overview(raw, run, retrying) {
  const { runId, status, typeId, user, createdAt, finishedAt, error, retryOf } = run;
  const about = facts([
    ["Tenant", h("strong", tenantOf(runId))],
    ["User", user],
    ["Started", time(createdAt)],
    ["Took", finishedAt && duration(between(createdAt, finishedAt))],
    ["Retries", retryOf && runLink(retryOf, "an earlier run")],
    ["Id", h("code", runId)],
  ]);
  return h(
    "section.card.stack",
    h("div.row", statusOf(run), h("h2", typeId), controls(run)),
    about,
    error && h("pre.problem", `${error.code}: ${error.message}`),
    h("div.columns", labelled("Input", raw.member("input")), labelled("Output", raw.member("output")), labelled("Details", raw.member("error")?.member("details"))),
    ["failed", "cancelled"].includes(status) && retryPanel(run, retrying),
  );
}

function logOf({ log, finishedAt }) {
  if (!log.length) return h("p.muted", finishedAt ? "Empty." : "Empty so far. A log is stored when its run ends or waits.");
  return h("pre", { tabindex: 0 }, log.map(({ level, message }) => h(`div.${LOG_TONES[level] ?? "plain"}`, message)));
}

async function unknownWritesOf({ calls }, options) {
  if (!can("runs", "reconcile-result", "reconcile-error")) return [];
  const ids = new Set(calls.filter((call) => call.effectState === "unknown").map((call) => call.effectId));
  const writes = [];
  for (const id of [...ids].slice(0, MAX_UNKNOWN_WRITES)) writes.push(await get(pathOf("effects", id), options));
  return writes.filter((raw) => raw.member("state").parse() === "unknown");
}

/** Gives `{ element, refresh }`, whose `refresh` gives the run's details. `retrying` is for `retryPanel`. */
export function runReport(id, retrying) {
  const head = h("div");
  const cards = board();
  const calls = h("div.stack");
  const log = h("div");
  /** Set once nothing of it can change any more. */
  let final;

  async function refresh({ signal }) {
    if (final) {
      cards.show([]);
      return final;
    }
    const options = { signal, tenant: tenantOf(id) };
    const raw = await get(`${pathOf("runs", id)}/details`, options);
    const run = raw.parse();
    run.isSubmitted = run.typeId === SUBMITTED_TYPE;
    run.inputText = raw.member("input")?.text ?? "null";
    const unknownWrites = await unknownWritesOf(run, options);
    syncOne(head, [run.status, run.wakeAt], () => overview(raw, run, retrying));
    cards.show(cardsOf(listOf(raw, "interrupts"), unknownWrites));
    showWaterfall(calls, raw);
    syncOne(log, [run.log.length, run.finishedAt], () => logOf(run));
    const isOpen = ({ effectState }) => ["unknown", "sending", "working", "awaiting_input"].includes(effectState);
    if (run.finishedAt && !run.calls.some(isOpen)) final = run;
    return run;
  }
  return { element: [head, cards.element, section("Calls", calls), section("Log", log)], refresh };
}
