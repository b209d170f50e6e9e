// A run's calls and waits, each as a bar on one time line.

import { listOf } from "./api.js";
import { h, sync } from "./dom.js";
import { between, duration } from "./format.js";
import { Raw } from "./raw.js";
import { badge, folded, labelled, time, toneOf, writeLink } from "./widgets.js";

const MAX_ROWS = 1000;

function nameOf({ callTool, listTools, readResource, serverHealth, sleep, interrupt, state }) {
  if (callTool) return `${callTool.serverId} ${callTool.name}`;
  if (readResource) return `${readResource.serverId} ${readResource.uri}`;
  if (listTools) return `${listTools.serverId} (list tools)`;
  if (interrupt) return `(the pack's own ${Object.keys(interrupt.awaited)[0]})`;
  if (state) {
    const [[verb, { key, prefix }]] = Object.entries(state);
    return `(state: ${verb} ${key ?? prefix})`;
  }
  return serverHealth ? `${serverHealth.serverId} (health)` : `(sleep ${duration(sleep?.ms ?? 0)})`;
}

function outcomeOf({ result, error, endedMs }) {
  if (error) return error.code;
  if (endedMs === undefined) return "unanswered";
  return result?.isError === true ? "isError" : "ok";
}

function callDetails(raw) {
  const { request, effectId, effectState } = raw.parse();
  const given = request.callTool?.arguments ?? request.state?.compareAndSet?.value;
  return [
    effectId && h("p.muted", effectState ? [writeLink(effectId, "This write"), ` is ${effectState}.`] : "This write was not sent."),
    h("div.columns", labelled("Arguments", given && new Raw(given)), labelled("Result", raw.member("result")), labelled("Rejection", raw.member("error"))),
  ];
}

function callRows(raws) {
  const calls = raws.map((raw) => raw.parse());
  // The calls of a batch start together, and share the time at which the slowest ended.
  const longest = new Map();
  const batchOf = ({ step, endedMs }) => `${step} ${endedMs}`;
  for (const call of calls) longest.set(batchOf(call), Math.max(longest.get(batchOf(call)) ?? 0, call.durationMs ?? 0));
  return calls.map((call, index) => {
    const outcome = outcomeOf(call);
    const tone = call.error ? "bad" : toneOf(outcome);
    return {
      key: `${index} ${outcome} ${call.effectState}`,
      name: nameOf(call.request),
      from: call.endedMs === undefined ? undefined : Math.max(0, call.endedMs - longest.get(batchOf(call))),
      took: call.durationMs,
      outcome,
      tone,
      barTone: tone === "good" ? "busy" : tone,
      details: () => callDetails(raws[index]),
    };
  });
}

function decisionRow(raw, startedAt) {
  const { interruptId, kind, state, rule, createdAt, decidedAt, decidedBy } = raw.parse();
  const words = [state, decidedBy && ` by ${decidedBy}`, ", ", time(decidedAt), rule && `; asked for by ${rule}`];
  return {
    key: interruptId,
    name: `(wait: ${kind})`,
    from: between(startedAt, createdAt),
    took: between(createdAt, decidedAt),
    outcome: state,
    tone: toneOf(state),
    barTone: "warn",
    details: () => [h("p", words), labelled("Answer", raw.member("content"))],
  };
}

function drawRow({ name, took, outcome, tone, barTone, details }) {
  const hasEnded = took !== undefined;
  const track = h("span.track", hasEnded && h(`span.bar.${barTone}`));
  return folded("details.call", [h("code", name), track, h("span.took.muted", hasEnded && duration(took)), badge(outcome, tone)], details);
}

/** `run` is a run's details, as a `Raw`. */
export function showWaterfall(list, run) {
  const startedAt = run.member("createdAt").parse();
  const all = [...callRows(listOf(run, "calls")), ...listOf(run, "decisions").map((raw) => decisionRow(raw, startedAt))];
  const startOf = ({ from }) => from ?? Number.MAX_SAFE_INTEGER;
  const rows = all.sort((one, other) => startOf(one) - startOf(other)).slice(0, MAX_ROWS);
  const pairs = rows.map((row) => [row.key, () => drawRow(row)]);
  if (!all.length) pairs.push(["none", () => h("p.muted", "None.")]);
  if (all.length > MAX_ROWS) pairs.push([all.length, () => h("p.muted", `These are the first ${MAX_ROWS} of ${all.length}.`)]);
  sync(list, pairs);
  const total = Math.max(1, ...rows.map(({ from = 0, took = 0 }) => from + took));
  rows.forEach(({ from = 0, took = 0 }, index) => {
    list.children[index].style.setProperty("--from", `${(100 * from) / total}%`);
    list.children[index].style.setProperty("--width", `${(100 * took) / total}%`);
  });
}
