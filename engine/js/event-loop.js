// Runs promise jobs, sends the calls that they have started, and sleeps until the next timer.

import { NodeError } from "../../guest-sdk/js/src/errors.js";
import { natives } from "./natives.js";

/** The latest first, so that the next to fire is the last. */
const timers = [];
/** The ids of those that were not cleared. */
const liveTimers = new Set();
let nextTimerId = 1;
/** What is done once no job is left, which is how calls come to share a batch. */
const idleTasks = [];
/** For each rejected promise that has no handler yet, its reason. */
const unhandled = new Map();
/** `{value}` or `{error}`, once there is one. */
let outcome;

const fail = (error) => void (outcome = outcome && "error" in outcome ? outcome : { error });

export const whenIdle = (task) => void idleTasks.push(task);

export function trackRejection(promise, reason, isHandled) {
  if (isHandled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
}

function guarded(callback) {
  try {
    callback();
  } catch (error) {
    fail(error);
  }
}

function schedule(timer) {
  const due = natives.nowMs() + timer.delay;
  let [low, high] = [0, timers.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (timers[middle].due > due) low = middle + 1;
    else high = middle;
  }
  timers.splice(low, 0, { ...timer, due });
}

function startTimer(repeats, callback, ms, values) {
  if (typeof callback !== "function") throw new TypeError("a timer takes a function");
  // The clock moves only in a sleep or a call, so an interval must sleep.
  const delay = Math.max(Math.ceil(ms) || 0, repeats ? 1 : 0);
  const id = nextTimerId++;
  liveTimers.add(id);
  schedule({ id, delay, repeats, fire: () => callback(...values) });
  return id;
}

function nextTimer() {
  while (timers.length > 0 && !liveTimers.has(timers.at(-1).id)) timers.pop();
  return timers.at(-1);
}

/** One that is started meanwhile waits a turn, so that timers cannot starve calls. */
function fireDueTimers() {
  const firstNewId = nextTimerId;
  while (outcome === undefined) {
    const timer = nextTimer();
    if (!timer || timer.id >= firstNewId || timer.due > natives.nowMs()) return;
    timers.pop();
    if (timer.repeats) schedule(timer);
    else liveTimers.delete(timer.id);
    guarded(timer.fire);
    natives.runJobs();
  }
}

/**
 * Gives the value of `main`, once the calls that nothing awaited have been made too. Timers that
 * are still pending then are dropped.
 */
export function runToEnd(main) {
  main().then((value) => void (outcome ??= { value }), fail);
  for (;;) {
    natives.runJobs();
    fireDueTimers();
    if (outcome && "error" in outcome) throw outcome.error;
    if (idleTasks.length > 0) {
      idleTasks.splice(0).forEach(guarded);
    } else if (outcome || !nextTimer()) {
      break;
    } else {
      natives.sleepMs(Math.max(0, nextTimer().due - natives.nowMs()));
    }
  }
  if (unhandled.size > 0) throw unhandled.values().next().value;
  if (!outcome) {
    throw new NodeError("sandbox_invocation_error", "the script awaits a promise that nothing will ever settle");
  }
  if (nextTimer()) natives.log("warn", "the script ended with a timer pending, which never fires; await or clear it");
  return outcome.value;
}

export function installTimers() {
  const enqueue = globalThis.queueMicrotask;
  const clear = (id) => void liveTimers.delete(id);
  Object.assign(globalThis, {
    setTimeout: (callback, ms, ...values) => startTimer(false, callback, ms, values),
    setInterval: (callback, ms, ...values) => startTimer(true, callback, ms, values),
    clearTimeout: clear,
    clearInterval: clear,
    queueMicrotask: (callback) => enqueue(() => guarded(callback)),
  });
}
