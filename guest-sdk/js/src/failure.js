// What a node threw, as the run's error.

import { NodeError } from "./errors.js";
import { stringify } from "./raw.js";

const MAX_FRAMES = 20;
const MAX_CAUSES = 5;

/**
 * The places in an error's stack that the pack's author wrote.
 * @typedef {(error: any) => string[]} FramesOf
 */

/** @param {string[]} frames */
export const traceOf = (frames) =>
  frames
    .slice(0, MAX_FRAMES)
    .map((place) => `\n  at ${place}`)
    .join("");

/**
 * @param {any} error
 * @param {FramesOf} framesOf
 * @returns {string}
 */
function explain(error, framesOf, causes = MAX_CAUSES) {
  if (typeof error?.message !== "string") return `it threw ${stringify(error)}`;
  const cause = error.cause && causes ? `\ncaused by ${explain(error.cause, framesOf, causes - 1)}` : "";
  return `${error.name ?? "Error"}: ${error.message}${traceOf(framesOf(error))}${cause}`;
}

/**
 * @param {unknown} error
 * @param {FramesOf} framesOf
 * @returns {{ code: string, message: string, details?: string }}
 */
export function failure(error, framesOf) {
  try {
    if (!(error instanceof NodeError)) return { code: "node_failed", message: explain(error, framesOf) };
    const details = error.details === undefined ? undefined : stringify(error.details);
    return { code: String(error.code), message: error.message, details };
  } catch (unwritable) {
    return { code: "node_failed", message: `what it threw cannot be written as JSON: ${unwritable}` };
  }
}
