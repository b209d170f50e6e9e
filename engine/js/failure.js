// What a script threw, as the run's error, with places in the source as it was written.

import { NodeError } from "../../guest-sdk/js/src/errors.js";
import { failure, traceOf } from "../../guest-sdk/js/src/failure.js";
import { stringify } from "../../guest-sdk/js/src/raw.js";
import { hintFor } from "./missing.js";
import { natives } from "./natives.js";

const FRAME = /^ {4}at (.+):(\d+):(\d+)$/gm;
const MAX_FRAMES = 30;

/** With the message first, as libraries and logs expect, and without the SDK's own frames. */
export function stackAsInNode(error, sites) {
  const own = sites.filter((site) => site.getFileName() && site.getFileName() !== "packhost-sdk");
  const frames = own.map((site) => `\n    at ${site.getFileName()}:${site.getLineNumber()}:${site.getColumnNumber()}`);
  return `${error.name}: ${error.message}${frames.join("")}`;
}

/** The engine marks what does not parse, but not an import of a name that nothing exports. */
const isInvalidScript = (error) =>
  error?.isInvalidScript || (error instanceof SyntaxError && error.message.startsWith("Could not find export"));

function placesOf(error) {
  if (error?.isInvalidScript && error.place) return [error.place];
  const found = [...String(error?.stack).toWellFormed().matchAll(FRAME)].slice(0, MAX_FRAMES);
  const frames = found.map(([, path, line, column]) => ({ path, line: Number(line), column: Number(column) }));
  return natives.placesOf(frames);
}

const framesOf = (error) => placesOf(error).map(({ path, line, column, text }) => `${path}:${line}:${column}: ${text}`);

/**
 * @param showsEveryPlace Whether a `NodeError` gets its place too. A module's does not, so that it
 *   fails alike in every language.
 */
export function failureOf(error, showsEveryPlace) {
  const hint = hintFor(error);
  if (hint) error.message += `: ${hint}`;
  const failed = failure(error, framesOf);
  if (error instanceof NodeError) {
    if (showsEveryPlace) failed.message += traceOf(framesOf(error));
  } else {
    const [place] = placesOf(error);
    if (place) failed.details = stringify({ line: place.line, column: place.column });
    if (isInvalidScript(error)) failed.code = "script_invalid";
  }
  return { ...failed, code: failed.code.toWellFormed(), message: failed.message.toWellFormed() };
}
